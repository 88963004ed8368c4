//! A cache's tags: set-associative, least recently used, and filled a sector at a time.

use crate::base::counters::LINE_BYTES;

/// With four, a set is one line of the host's own cache.
const WAYS: usize = 4;

/// How many of a line's four sectors these are. Not every host can count bits in one instruction.
#[inline(always)]
pub fn count(sectors: u8) -> u64 {
    [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4][usize::from(sectors) % 16]
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    /// When its latest fill, or atomic, is done.
    pub ready: u64,
    /// Its number plus one, so that a fresh way matches nothing.
    tag: u32,
    pub present: u8,
    pub dirty: u8,
    /// How many of its set's lines have been used since it was.
    age: u8,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Set([Line; WAYS]);

impl Default for Set {
    fn default() -> Self {
        Self(std::array::from_fn(|way| Line { age: way as u8, ..Line::default() }))
    }
}

#[derive(Default)]
pub struct Cache {
    /// For each set: its place in `sets` plus one, or 0 while it is empty.
    places: Vec<u32>,
    /// In the order of their first use, so that a launch pays only for those that it uses.
    sets: Vec<Set>,
    /// The sectors that loads asked for, and those that it had.
    pub asked: u64,
    pub hits: u64,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let sets = (bytes / u64::from(LINE_BYTES)) as usize / WAYS;
        crate::base::host_memory::require(sets.saturating_mul(size_of::<Set>()));
        Self { places: vec![0; sets], sets: Vec::with_capacity(sets), ..Self::default() }
    }

    /// GPUs hash addresses too, so that a stride does not crowd one set.
    #[inline(always)]
    fn index(&self, number: u32) -> usize {
        ((u64::from(number.wrapping_mul(0x9e37_79b9)) * self.places.len() as u64) >> 32) as usize
    }

    /// Some tag of the line's set.
    #[inline(always)]
    pub fn peek(&self, number: u32) -> u32 {
        let place = self.places.get(self.index(number)).map_or(0, |&place| place as usize);
        self.sets.get(place.wrapping_sub(1)).map_or(0, |Set(lines)| lines[0].tag)
    }

    /// Makes room for the line if need be. `None` if the machine has no such cache.
    #[inline(always)]
    pub fn line(&mut self, number: u32) -> Option<&mut Line> {
        let index = self.index(number);
        let tag = number + 1;
        let place = self.places.get_mut(index)?;
        if *place == 0 {
            self.sets.push(Set::default());
            *place = self.sets.len() as u32;
        }
        let Set(lines) = &mut self.sets[*place as usize - 1];
        // The host cannot predict which way it is, so nothing here branches on that.
        let ways = |holds: &dyn Fn(&Line) -> bool| {
            (0..WAYS).fold(0, |all, way| all | u32::from(holds(&lines[way])) << way)
        };
        let matching = ways(&|line| line.tag == tag);
        let oldest = ways(&|line| usize::from(line.age) == WAYS - 1);
        let way = (matching | oldest << WAYS).trailing_zeros() as usize % WAYS;
        let age = lines[way].age;
        lines.iter_mut().for_each(|line| line.age += u8::from(line.age < age));
        let line = &mut lines[way];
        line.age = 0;
        if matching == 0 {
            *line = Line { tag, ..Line::default() };
        }
        Some(line)
    }

    /// When the sectors are here, given when a hit is and how to get those that are missing.
    #[inline(always)]
    pub fn load(
        &mut self,
        number: u32,
        sectors: u8,
        hit: u64,
        fetch: impl FnOnce(u8) -> u64,
    ) -> u64 {
        let Some(line) = self.line(number) else { return fetch(sectors) };
        let found = sectors & line.present;
        let mut done = if found == 0 { 0 } else { hit.max(line.ready) };
        if found != sectors {
            done = done.max(fetch(sectors & !found));
            (line.present, line.ready) = (line.present | sectors, line.ready.max(done));
        }
        self.asked += count(sectors);
        self.hits += count(found);
        done
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_line_is_replaced() {
        let mut cache = Cache::new(u64::from(LINE_BYTES) * WAYS as u64);
        let hits = |line| cache.load(line, 1, 1, |_| 0) == 1;
        let wanted = [false, false, false, false, true, false, true, true, false];
        assert_eq!([0, 1, 2, 3, 0, 4, 0, 2, 1].map(hits), wanted);
    }
}
