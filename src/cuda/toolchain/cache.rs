//! Build products, kept for as long as every file that went into them is unchanged.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use crate::base::cleanup::Cleanup;
use crate::base::{cleanup, files};

/// A file, with its length and when it was last changed.
type Stamp = (PathBuf, u64, SystemTime);

pub fn stamp(path: &Path) -> Option<Stamp> {
    files::note_input(path);
    let metadata = path.metadata().ok()?;
    Some((std::path::absolute(path).ok()?, metadata.len(), metadata.modified().ok()?))
}

fn root() -> Result<PathBuf, String> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let root = set("WARPSTEP_CACHE").or(caches.map(|caches| caches.join("warpstep")));
    let root = root.and_then(|root| std::path::absolute(root).ok());
    let root = root.ok_or("there is no home folder to keep builds in; set WARPSTEP_CACHE")?;
    // nvcc hands its paths to a shell, within double quotes.
    if root.to_string_lossy().contains(['$', '`']) {
        let why = "nvcc cannot take a path with `$` or a backquote; set WARPSTEP_CACHE";
        return Err(format!("cannot keep builds in {}: {why}", root.display()));
    }
    Ok(root)
}

/// The file `name` that `key` stands for. If it is stale, `build` makes it in an empty folder, and
/// returns the files that it read.
pub fn get(
    key: impl Hash,
    name: &str,
    build: impl FnOnce(&Path) -> Result<Vec<PathBuf>, String>,
) -> Result<PathBuf, String> {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), key, name).hash(&mut hasher);
    let folder = root()?.join(format!("{:016x}", hasher.finish()));
    let product = folder.join(name);
    let record = folder.join("inputs.json");
    let known: Option<Vec<Stamp>> =
        fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok());
    if known.is_some_and(|known| known.iter().all(|old| stamp(&old.0).as_ref() == Some(old))) {
        return Ok(product);
    }

    let fail = |error| {
        format!(
            "cannot keep a build in {}: {}; set WARPSTEP_CACHE",
            folder.display(),
            files::reason(&error)
        )
    };
    fs::create_dir_all(&folder).map_err(fail)?;
    let (_cleanup, scratch) = cleanup::uninterrupted(|| {
        let scratch = tempfile::tempdir_in(&folder).map_err(fail)?;
        let path = scratch.path().to_owned();
        Ok::<_, String>((Cleanup::new(move |_| _ = fs::remove_dir_all(path)), scratch))
    })?;
    let started = SystemTime::now();
    let inputs = build(scratch.path())?;
    fs::rename(scratch.path().join(name), &product).map_err(fail)?;
    // A file that was saved during the build may not be the one that was compiled.
    let stamps = inputs.iter().map(|path| {
        stamp(path).filter(|(.., changed)| !(started..SystemTime::now()).contains(changed))
    });
    let stamps: Option<Vec<_>> = stamps.chain([stamp(&product)]).collect();
    let json = serde_json::to_vec(&stamps).unwrap_or_default();
    let draft = scratch.path().join("inputs.json");
    fs::write(&draft, json).and_then(|()| fs::rename(draft, record)).map_err(fail)?;
    Ok(product)
}
