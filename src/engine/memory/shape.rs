//! How a warp's words lie in memory, and the quickest way to move each arrangement.

use bytemuck::{cast, cast_slice, pod_read_unaligned as read};
use warpstep_isa::lanes::{ALL, Mask, SharedMemory, WARP, blend, for_each};

/// In a block that is 16 threads wide, each half of a warp is a row.
pub const HALF: usize = WARP / 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    /// Lane `n` has word `n`.
    Run,
    /// Each half has a run of its own.
    HalfRuns,
    /// Each half has one word.
    HalfWords,
    #[default]
    Other,
}

impl Shape {
    /// From each lane's distance to lane 0, in bytes.
    pub fn of(steps: &[i32; WARP]) -> Self {
        let halves_step_by = |size| {
            (0..WARP)
                .all(|lane| steps[lane] - steps[lane / HALF * HALF] == size * (lane % HALF) as i32)
        };
        match () {
            _ if halves_step_by(4) && steps[HALF] == 4 * HALF as i32 => Self::Run,
            _ if halves_step_by(4) => Self::HalfRuns,
            _ if halves_step_by(0) => Self::HalfWords,
            _ => Self::Other,
        }
    }

    /// What all 32 lanes load, given each lane's offset.
    #[inline(always)]
    pub fn read(self, source: &[u8], offset: impl Fn(usize) -> u32) -> [u32; WARP] {
        let bytes = |lane, length| &source[offset(lane) as usize..offset(lane) as usize + length];
        if self == Self::Run {
            read(bytes(0, 4 * WARP))
        } else if self == Self::HalfRuns {
            cast([read::<[u32; HALF]>(bytes(0, 4 * HALF)), read(bytes(HALF, 4 * HALF))])
        } else if self == Self::HalfWords {
            cast([[read::<u32>(bytes(0, 4)); HALF], [read(bytes(HALF, 4)); HALF]])
        } else {
            let (words, _) = source.as_chunks::<4>();
            let mut values = [0; WARP];
            for (lane, value) in values.iter_mut().enumerate() {
                *value = u32::from_le_bytes(words[offset(lane) as usize / 4]);
            }
            values
        }
    }

    /// Where lanes write the same word, the highest wins. Idle lanes must be in bounds too.
    #[inline(always)]
    pub fn write(
        self,
        shared: &mut SharedMemory,
        offset: impl Fn(usize) -> u32,
        values: &[u32; WARP],
        lanes: Mask,
    ) {
        shared.was_written = true;
        if self == Self::Run {
            let run = &mut shared.bytes[offset(0) as usize..offset(0) as usize + 4 * WARP];
            let mut words = *values;
            if lanes != ALL {
                words = read(run);
                blend(&mut words, *values, lanes);
            }
            run.copy_from_slice(cast_slice(&words));
        } else {
            let (words, _) = shared.bytes.as_chunks_mut::<4>();
            for_each(lanes, |lane| words[offset(lane) as usize / 4] = values[lane].to_le_bytes());
        }
    }
}
