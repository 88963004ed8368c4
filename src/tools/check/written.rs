//! Which bytes of global memory have been written. It lasts from launch to launch.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{WARP, for_each};

use crate::base::host_memory;
use crate::engine::{Access, BufferId, Memory};

/// For the buffers that started uninitialised: a flag for each byte, or `None` once all are written.
#[derive(Clone, Default)]
pub struct Written(FxHashMap<BufferId, Option<Vec<bool>>>);

impl Written {
    pub fn forget(&mut self, id: BufferId) {
        self.0.remove(&id);
    }

    /// `None` for a buffer that is defined throughout, and empty for one that nothing has written.
    pub fn flags(&self, memory: &Memory, id: BufferId) -> Option<&[bool]> {
        if memory.buffer(id).initialized {
            return None;
        }
        self.0.get(&id).map_or(Some(&[]), Option::as_deref)
    }

    /// `None` for a buffer that is defined throughout.
    pub fn flags_mut(&mut self, memory: &Memory, id: BufferId) -> Option<&mut [bool]> {
        let buffer = Some(memory.buffer(id)).filter(|buffer| !buffer.initialized)?;
        self.0
            .entry(id)
            .or_insert_with(|| Some(new_flags(buffer.bytes.len(), false)))
            .as_deref_mut()
    }

    pub fn define(&mut self, memory: &Memory, id: BufferId, bytes: Range<usize>) {
        let buffer = memory.buffer(id);
        if bytes.len() == buffer.bytes.len() && !buffer.initialized {
            self.0.insert(id, None);
        } else if let Some(flags) = self.flags_mut(memory, id) {
            flags[bytes].fill(true);
        }
    }

    /// It does nothing to a buffer that started with contents.
    pub fn undefine(&mut self, memory: &Memory, id: BufferId, bytes: Range<usize>) {
        if let Some(flags @ None) = self.0.get_mut(&id) {
            *flags = Some(new_flags(memory.buffer(id).bytes.len(), true));
        }
        if let Some(flags) = self.flags_mut(memory, id) {
            flags[bytes].fill(false);
        }
    }
}

fn new_flags(length: usize, value: bool) -> Vec<bool> {
    host_memory::require(length);
    vec![value; length]
}

/// Runs `$body` with the commonest sizes as constants, which spares a library call for each lane.
macro_rules! with_size {
    ($bytes:expr, $size:ident => $body:expr) => {
        with_size!($bytes, $size => $body; 1 2 4 8 16)
    };
    ($bytes:expr, $size:ident => $body:expr; $($known:literal)*) => {
        match $bytes as usize {
            $($known => {
                let $size: usize = $known;
                $body
            })*
            $size => $body,
        }
    };
}

/// Whether each byte of an access has its flag set. One past the end of `flags` has not.
pub fn are_set(flags: &[bool], access: &Access) -> bool {
    const SET: [bool; 32] = [true; 32];
    let mut all = true;
    with_size!(access.bytes, size => match access.half_runs() {
        Some(halves) => {
            for (_, start) in halves {
                let flags = flags.get(start as usize..start as usize + size * WARP / 2);
                all &= flags.is_some_and(|flags| flags.iter().fold(true, |all, flag| all & flag));
            }
        }
        None => for_each(access.telling_lanes(), |lane| {
            let start = access.offsets[lane] as usize;
            all &= flags.get(start..start + size).is_some_and(|flags| Some(flags) == SET.get(..size));
        }),
    });
    all
}

/// Sets the flag of each byte of an access.
pub fn set(flags: &mut [bool], access: &Access) {
    with_size!(access.bytes, size => match access.half_runs() {
        Some(halves) => {
            for (_, start) in halves {
                flags[start as usize..][..size * WARP / 2].fill(true);
            }
        }
        None => for_each(access.telling_lanes(), |lane| {
            let start = access.offsets[lane] as usize;
            flags[start..start + size].fill(true);
        }),
    });
}
