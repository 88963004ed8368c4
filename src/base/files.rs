//! Reading sources and data from disk, for the command line and for `Program::from_path`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use crate::base::{limits, show, text};

/// Room for a `.npy` header above the largest buffer.
const DATA_BYTES: u64 = limits::BUFFER_BYTES + (64 << 10);
/// A pipe or a device does not say how long it is, and may never end.
const STREAM_BYTES: u64 = 256 << 20;

/// The files that have been read, if anyone keeps track. The command line does, so that it never
/// writes over one.
static INPUTS: OnceLock<Mutex<BTreeSet<PathBuf>>> = OnceLock::new();

pub fn keep_track_of_inputs() {
    INPUTS.get_or_init(Mutex::default);
}

/// [`read`] does this. It is also for the files that another program reads for us.
pub fn note_input(path: &Path) {
    if let Some(Ok(mut inputs)) = INPUTS.get().map(Mutex::lock) {
        inputs.insert(path.into());
    }
}

/// `target` is a canonical path.
pub fn is_input(target: &Path) -> bool {
    let is_it = |input: &PathBuf| input.canonicalize().is_ok_and(|input| input == target);
    let is_among =
        |inputs: &Mutex<BTreeSet<_>>| inputs.lock().is_ok_and(|all| all.iter().any(is_it));
    target.exists() && INPUTS.get().is_some_and(is_among)
}

/// `path` as the file `referrer` means it.
pub fn beside(referrer: &str, path: &str) -> PathBuf {
    Path::new(referrer).parent().unwrap_or(Path::new("")).join(path)
}

pub fn source(path: &Path) -> Result<String, String> {
    let bytes = read(path, limits::SOURCE_BYTES as u64)?;
    text::decode(&bytes).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

/// The name and the text of a file that `referrer` includes.
pub fn include(referrer: &str, path: &str) -> Result<(String, String), String> {
    let path = beside(referrer, path);
    Ok((path.display().to_string(), source(&path)?))
}

/// The name and the text of a file that a compiler has read: where it was, or else beside one of the
/// `neighbours`.
pub fn origin(path: &str, neighbours: &[String]) -> Option<(String, String)> {
    let moved = neighbours.iter().map(|name| beside(name, show::last_part(path)));
    let path = [PathBuf::from(path)].into_iter().chain(moved).find(|path| path.is_file())?;
    let here = std::env::current_dir().unwrap_or_default();
    let name = path.strip_prefix(here).unwrap_or(&path).display().to_string();
    Some((name, source(&path).ok()?))
}

/// Headers of the CUDA toolkit and the system, and what nvcc generates.
pub fn is_library(path: &str) -> bool {
    let is_toolkit = |folder: &Path| folder.join("cuda_runtime.h").exists();
    path.starts_with("/usr/include")
        || path.contains("/include/c++/")
        || path.contains("tmpxft_")
        || Path::new(path).ancestors().any(is_toolkit)
}

pub fn data(path: &Path) -> Result<Vec<u8>, String> {
    read(path, DATA_BYTES)
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    note_input(path);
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
