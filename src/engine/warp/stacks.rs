//! The stacks of a warp's threads.
//!
//! They are interleaved word by word, as on a GPU. Lanes mostly use the same place in their stacks,
//! and that is then one row.

use warpstep_isa::lanes::{ALL, Mask, Row, Values, WARP, blend, each, mask_of, per_lane};

use crate::base::host_memory;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stacks {
    /// As deep as any lane has been.
    words: Vec<Row>,
    /// The registers of the recursive calls in progress, and how many each lane has there.
    saved: Vec<Values>,
    saved_counts: [u32; WARP],
    /// Once `alloca` has run: where what it gave each lane ends.
    tops: Option<Box<[u32; WARP]>>,
}

/// The bits of a word that `bytes` bytes at `offset` take.
#[inline(always)]
fn field(offset: u32, bytes: u32) -> (u32, u32) {
    let shift = offset % 4 * 8;
    (shift, u32::MAX >> (32 - 8 * bytes) << shift)
}

impl Stacks {
    /// Leaves each lane with only the kernel's frame, of zeros.
    #[inline(always)]
    pub fn reset(&mut self, frame_bytes: u32) {
        if frame_bytes > 0 || !self.words.is_empty() {
            self.words.clear();
            self.words.resize(frame_bytes.div_ceil(4) as usize, Row::default());
        }
        self.tops = None;
        if !self.saved.is_empty() {
            self.saved.clear();
            self.saved_counts = [0; WARP];
        }
    }

    /// Gives lanes a frame of zeros. It starts on a word.
    #[inline(always)]
    pub fn enter(&mut self, start: u32, bytes: u32, lanes: Mask) {
        let end = (start + bytes).div_ceil(4) as usize;
        host_memory::reserve(&mut self.words, end);
        self.words.resize(self.words.len().max(end), Row::default());
        for row in &mut self.words[start as usize / 4..end] {
            blend(&mut row.0, [0; WARP], lanes);
        }
    }

    /// The highest end of what `alloca` has given these lanes, or 0.
    #[inline(always)]
    pub fn top(&self, lanes: Mask) -> u32 {
        self.tops.as_ref().and_then(|tops| each(lanes).map(|lane| tops[lane]).max()).unwrap_or(0)
    }

    pub fn set_top(&mut self, lane: usize, top: u32) {
        self.enter(top.next_multiple_of(4), 0, 0);
        self.tops.get_or_insert_default()[lane] = top;
    }

    /// Gives back what `alloca` has given in the frame that starts here.
    #[inline(always)]
    pub fn leave(&mut self, start: u32, lanes: Mask) {
        if let Some(tops) = &mut self.tops {
            each(lanes).for_each(|lane| tops[lane] = tops[lane].min(start));
        }
    }

    /// How deep any lane's stack has been.
    pub fn bytes(&self) -> u32 {
        4 * self.words.len() as u32
    }

    /// Up to four bytes of one word, at the same offset in every lane.
    #[inline(always)]
    pub fn read(&self, offset: u32, bytes: u32) -> [u32; WARP] {
        let (shift, bits) = field(offset, bytes);
        let row = &self.words[offset as usize / 4].0;
        per_lane(|lane| (row[lane] & bits) >> shift)
    }

    #[inline(always)]
    pub fn write(&mut self, offset: u32, bytes: u32, values: &[u32; WARP], lanes: Mask) {
        let (shift, bits) = field(offset, bytes);
        let row = &mut self.words[offset as usize / 4].0;
        let merged = per_lane(|lane| row[lane] & !bits | values[lane] << shift & bits);
        blend(row, merged, lanes);
    }

    /// Copies whole words to a place that does not overlap them.
    #[inline(always)]
    pub fn copy(&mut self, from: u32, to: u32, bytes: u32, lanes: Mask) {
        for word in 0..bytes as usize / 4 {
            let row = self.words[from as usize / 4 + word].0;
            blend(&mut self.words[to as usize / 4 + word].0, row, lanes);
        }
    }

    /// Like [`Self::read`], at `past` bytes after each lane's own offset.
    #[inline(always)]
    pub fn gather(&self, offsets: &[u32; WARP], past: u32, bytes: u32) -> [u32; WARP] {
        if mask_of(|lane| offsets[lane] == offsets[0]) == ALL {
            return self.read(offsets[0] + past, bytes);
        }
        let words = per_lane(|lane| self.words[(offsets[lane] + past) as usize / 4].0[lane]);
        per_lane(|lane| {
            let (shift, bits) = field(offsets[lane], bytes);
            (words[lane] & bits) >> shift
        })
    }

    #[inline(always)]
    pub fn scatter(
        &mut self,
        (offsets, lanes): (&[u32; WARP], Mask),
        past: u32,
        bytes: u32,
        values: &[u32; WARP],
    ) {
        if mask_of(|lane| offsets[lane] == offsets[0]) == ALL {
            return self.write(offsets[0] + past, bytes, values, lanes);
        }
        for lane in each(lanes) {
            let (shift, bits) = field(offsets[lane], bytes);
            let word = &mut self.words[(offsets[lane] + past) as usize / 4].0[lane];
            *word = *word & !bits | values[lane] << shift & bits;
        }
    }

    /// Room for lanes to save `count` registers in. They are in the same calls, so they have saved
    /// equally many before.
    #[inline(always)]
    pub fn push_saved(&mut self, count: usize, lanes: Mask) -> &mut [Values] {
        let start = self.saved_counts[lanes.trailing_zeros() as usize % WARP] as usize;
        let end = start + count;
        blend(&mut self.saved_counts, [end as u32; WARP], lanes);
        host_memory::reserve(&mut self.saved, end);
        self.saved.resize(self.saved.len().max(end), [0; WARP]);
        &mut self.saved[start..end]
    }

    /// The last `count` registers that the lanes saved.
    #[inline(always)]
    pub fn pop_saved(&mut self, count: usize, lanes: Mask) -> &[Values] {
        let start = self.saved_counts[lanes.trailing_zeros() as usize % WARP] as usize - count;
        blend(&mut self.saved_counts, [start as u32; WARP], lanes);
        &self.saved[start..start + count]
    }

    /// About how much host memory they take.
    pub fn footprint(&self) -> usize {
        size_of_val(&self.words[..]) + size_of_val(&self.saved[..])
    }
}
