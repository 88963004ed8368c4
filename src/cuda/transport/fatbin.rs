//! The PTX inside the container that nvcc embeds in a program.

use std::io::Read;

use crate::base::limits;
use crate::base::number::from_bytes;

pub const HEADER_BYTES: u64 = 16;
const MAGIC: u64 = 0xba55_ed50;
const PTX: u64 = 1;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const NEWEST_TARGET: u64 = 90;

fn field(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    bytes.get(at..at + size).map(from_bytes)
}

/// How many bytes of entries follow this header.
pub fn length(header: &[u8]) -> Option<u64> {
    field(header, 8, 8).filter(|&length| field(header, 0, 4) == Some(MAGIC) && length < 1 << 31)
}

pub struct Ptx {
    pub text: String,
    /// Those that a GPU's driver would compile it with.
    pub options: String,
}

fn options(header: &[u8]) -> Option<&[u8]> {
    let at = field(header, 20, 4).filter(|&at| at != 0)? as usize;
    header.get(field(header, at, 4)? as usize..)?.get(..field(header, at + 4, 4)? as usize)
}

/// That for the newest target up to Hopper, or else for the oldest.
pub fn ptx(mut entries: &[u8]) -> Option<Ptx> {
    let mut found = Vec::new();
    while let Some((header, payload)) = field(entries, 4, 4).zip(field(entries, 8, 8)) {
        let (entry, rest) =
            entries.split_at_checked(usize::try_from(header.checked_add(payload)?).ok()?.max(1))?;
        found.extend(
            (field(entry, 0, 2)? == PTX)
                .then_some((field(entry, 28, 4)?, entry.split_at(header as usize))),
        );
        entries = rest;
    }
    let (_, (header, payload)) = found
        .into_iter()
        .min_by_key(|(target, _)| (*target > NEWEST_TARGET, target.abs_diff(NEWEST_TARGET)))?;
    let flags = field(header, 40, 8)?;
    let size = field(header, 56, 8)?.min(limits::SOURCE_BYTES as u64);
    let packed = payload.get(..field(header, 16, 4)? as usize)?;
    let mut text = Vec::new();
    match flags & (LZ4 | ZSTD) {
        0 => text.extend(payload),
        LZ4 => text = lz4_flex::block::decompress(packed, size as usize).ok()?,
        _ => {
            _ = ruzstd::decoding::StreamingDecoder::new(packed)
                .ok()?
                .take(size)
                .read_to_end(&mut text)
                .ok()?
        }
    }
    Some(Ptx {
        text: String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned(),
        options: String::from_utf8_lossy(options(header).unwrap_or_default()).into_owned(),
    })
}
