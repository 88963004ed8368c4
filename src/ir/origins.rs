//! The source files that a compiler made a module from.

use super::{Instruction, Module};
use crate::base::diagnostic::Span;
use crate::base::files;

/// A file that `.loc` lines point into.
pub struct OriginFile {
    pub path: String,
    /// Into the module's sources, once it has been read.
    pub source: Option<u32>,
}

/// A line of the source that a compiler made the PTX from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    /// Into [`Module::origin_files`].
    pub file: u32,
    pub line: u32,
}

impl Module {
    /// `kernel.cu:12`, for an instruction that a compiler made from that line.
    pub fn origin(&self, instruction: &Instruction) -> Option<String> {
        let origin = instruction.origin?;
        Some(format!("{}:{}", self.origin_files[origin.file as usize].path, origin.line))
    }

    /// That line, without its indent, if its file has been read.
    pub fn origin_span(&self, origin: Origin) -> Option<Span> {
        let file = self.origin_files[origin.file as usize].source?;
        let range = self.sources.files[file as usize].trimmed_line(origin.line)?;
        Some(Span::new(file, range.start, range.end))
    }

    /// Reads the files from where they were compiled, or else from beside the PTX.
    pub fn read_origins(&mut self) {
        let neighbours: Vec<_> = self.sources.files.iter().map(|it| it.name.clone()).collect();
        self.add_origins(|path| files::origin(path, &neighbours));
    }

    /// From then on, messages about an instruction show the line that it was made from. `read` gives
    /// the name and the text of a file.
    pub fn add_origins(&mut self, read: impl Fn(&str) -> Option<(String, String)>) {
        let mut is_used = vec![false; self.origin_files.len()];
        let code = self.functions.iter().flat_map(|function| &function.code);
        code.filter_map(|it| it.origin).for_each(|origin| is_used[origin.file as usize] = true);
        let mut is_own = Vec::new();
        for (file, is_used) in self.origin_files.iter_mut().zip(is_used) {
            let found = is_used.then(|| read(&file.path)).flatten();
            file.source = found.map(|(name, text)| self.sources.add_once(&name, &text));
            is_own.push(file.source.is_some() && !files::is_library(&file.path));
        }
        if self.origin_files.iter().all(|file| file.source.is_none()) {
            return;
        }
        for index in 0..self.functions.len() {
            let code = &self.functions[index].code;
            let first = code.iter().find_map(|it| it.origin);
            let is_library = first.is_none_or(|origin| !is_own[origin.file as usize]);
            // What is inlined from a header goes with the user's line before it.
            let line = |it: &Instruction| {
                self.origin_span(it.origin.filter(|at| is_library || is_own[at.file as usize])?)
            };
            let mut latest = code.iter().find_map(line);
            let mut lines = Vec::new();
            for instruction in code {
                latest = line(instruction).or(latest);
                lines.extend(latest.map(|line| (instruction.span, line)));
            }
            self.sources.origins.extend(lines);
            self.functions[index].is_library = is_library;
        }
    }
}
