//! Memory that both processes map.

use std::fs::File;
use std::io;

use memmap2::MmapOptions;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::engine::Mapping;

pub fn page_bytes() -> u64 {
    rustix::param::page_size() as u64
}

/// So many zeros, `offset` bytes into a new file of whole pages, which the program can map too.
#[expect(unsafe_code, reason = "a copy for each launch takes 21 ms for 64 MB, and loses writes")]
pub fn zeroed(offset: u64, bytes: u64) -> io::Result<(Mapping, File)> {
    let file = File::from(memfd_create("warpstep", MemfdFlags::CLOEXEC)?);
    file.set_len((offset + bytes).next_multiple_of(page_bytes()))?;
    // SAFETY: the file has no name, and nothing shortens it. Only the program maps it too, and that
    // is paused while a launch uses the bytes. At other times they are only copied and compared,
    // so a host thread that races with a copy can change nothing but the values that are copied.
    let mapping = unsafe { MmapOptions::new().offset(offset).len(bytes as usize).map_mut(&file)? };
    Ok((Box::new(mapping), file))
}
