//! The files that make up a program, each with the dialect and the prefix of its names.

use warpstep_isa::Dialect;

use crate::base::diagnostic::{Diagnostic, Fallible, SourceFile, Sources};
use crate::base::{host_memory, limits};
use crate::ir::RESERVED_SHARED;
use crate::syntax;

/// About the most host memory that the tree and the module take, for each letter of a source.
const BYTES_PER_LETTER: usize = 40;

/// Reads an included file. It is given the including file's name and the path as written, and
/// returns the included file's name and text.
pub type Loader<'a> = dyn FnMut(&str, &str) -> Result<(String, String), String> + 'a;

/// What to assemble.
pub struct Input<'a> {
    pub name: &'a str,
    pub text: &'a str,
    /// Directives that win over the file's, each with the name of the flag that it came from.
    pub overrides: &'a [(String, String)],
}

/// One source file.
#[derive(Clone)]
pub struct Unit {
    pub dialect: Dialect,
    /// Files with the same prefix see each other's names. In `.sasm` it is the name after `as`.
    pub prefix: Option<String>,
    pub is_override: bool,
}

/// The ending of a file's name says which it is, or else a `.version` line does.
pub fn dialect(name: &str, text: &str) -> Dialect {
    let name = name.to_lowercase();
    let versioned = || text.lines().any(|line| line.trim_start().starts_with(".version"));
    let is_ptx = name.ends_with(".ptx") || (!name.ends_with(".sasm") && versioned());
    if is_ptx { Dialect::Ptx } else { Dialect::Sasm }
}

#[derive(Default)]
pub struct Units {
    pub sources: Sources,
    /// One for each of the sources.
    pub units: Vec<Unit>,
    /// Whether a function's name goes without its file's prefix.
    pub has_bare_names: bool,
    total_bytes: usize,
    included: usize,
}

impl Units {
    pub fn add(&mut self, name: &str, text: &str, prefix: Option<String>) -> Fallible<&mut Unit> {
        self.total_bytes += text.len();
        if self.total_bytes > limits::SOURCE_BYTES {
            let limit = limits::SOURCE_BYTES >> 20;
            return Err(Diagnostic::new(format!(
                "{name} takes the source past the limit of {limit} MiB"
            )));
        }
        host_memory::require(self.total_bytes * BYTES_PER_LETTER);
        self.sources.add(name, text);
        let dialect = dialect(name, text);
        Ok(self.units.push_mut(Unit { dialect, prefix, is_override: false }))
    }

    /// Loads the main file, then what it includes, then the overrides.
    pub fn gather(&mut self, input: &Input<'_>, load: &mut Loader<'_>) -> Fallible<()> {
        self.add(input.name, input.text, None)?;
        self.add_needed(load)?;
        for (flag, directive) in input.overrides {
            self.add(flag, directive, None)?.is_override = true;
        }
        Ok(())
    }

    /// Adds what the files so far include or rely on, and so on for those.
    pub fn add_needed(&mut self, load: &mut Loader<'_>) -> Fallible<()> {
        let mut scanned = 0;
        while let Some(file) = self.sources.files.get(scanned) {
            let own_prefix = &self.units[scanned].prefix;
            let mut needed = Vec::new();
            for (path, prefix) in syntax::includes(&file.text, scanned as u32) {
                if self.included + needed.len() >= limits::NESTING {
                    let message = format!("more than {} files are included", limits::NESTING);
                    return Err(Diagnostic::at(path.span, message));
                }
                let (name, text) =
                    load(&file.name, path.text).map_err(|why| Diagnostic::at(path.span, why))?;
                needed.push((name, text, prefix.map(str::to_owned).or(own_prefix.clone())));
            }
            if file.text.contains(RESERVED_SHARED) && file.name != RESERVED_SHARED {
                let text = format!(
                    ".version 8.0\n.visible .shared .align 128 .b8 {RESERVED_SHARED}[384];"
                );
                needed.push((RESERVED_SHARED.into(), text, own_prefix.clone()));
            }
            for (name, text, prefix) in needed {
                let is_same =
                    |(file, unit): (&SourceFile, &Unit)| file.name == name && unit.prefix == prefix;
                if !self.sources.files.iter().zip(&self.units).any(is_same) {
                    self.add(&name, &text, prefix)?;
                    self.included += 1;
                }
            }
            scanned += 1;
        }
        Ok(())
    }
}
