//! Reading sources and data from disk, for the command line and for `Program::from_path`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::host::text;
use crate::limits;

/// Room for a `.npy` header above the largest buffer.
const DATA_BYTES: u64 = limits::BUFFER_BYTES + (64 << 10);
/// A pipe or a device does not say how long it is, and may never end.
const STREAM_BYTES: u64 = 256 << 20;

/// `path` as the file `referrer` means it.
pub fn beside(referrer: &str, path: &str) -> PathBuf {
    Path::new(referrer).parent().unwrap_or(Path::new("")).join(path)
}

pub fn source(path: &Path) -> Result<String, String> {
    let bytes = read(path, limits::SOURCE_BYTES as u64)?;
    text::decode(&bytes).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

/// An [`assemble::Loader`](crate::assemble::Loader).
pub fn include(referrer: &str, path: &str) -> Result<(String, String), String> {
    let path = beside(referrer, path);
    Ok((path.display().to_string(), source(&path)?))
}

pub fn data(path: &Path) -> Result<Vec<u8>, String> {
    read(path, DATA_BYTES)
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    read_bounded(path, limit)
        .map_err(|error| format!("cannot read {}: {}", path.display(), reason(&error)))
}

fn read_bounded(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a directory"));
    }
    let limit = if metadata.is_file() { limit } else { limit.min(STREAM_BYTES) };
    let mut bytes = Vec::new();
    if metadata.len() <= limit {
        bytes.try_reserve_exact(metadata.len() as usize)?;
        File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if metadata.len().max(bytes.len() as u64) > limit {
        return Err(io::Error::other(format!(
            "it is longer than the limit of {} MiB",
            limit >> 20
        )));
    }
    Ok(bytes)
}

/// Without the system's error number, and the same on every system where it can be.
pub fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no such file or directory".into(),
        io::ErrorKind::PermissionDenied => "permission denied".into(),
        _ => error.to_string(),
    }
}
