//! The calls that a warp is in.

use crate::base::show::short_place;
use crate::engine::{Frame, Launch, Path, Pc};

/// Where a thread is in one of its calls: at its next instruction, or at the call that it has made.
#[derive(Clone, Copy, Default)]
pub struct CallSite<'a> {
    pub pc: Pc,
    /// Those that led to this function.
    pub calls: &'a [Frame],
}

impl<'a> CallSite<'a> {
    /// From the innermost outwards.
    pub fn all(path: &'a Path) -> impl Iterator<Item = Self> {
        (0..=path.calls.len()).rev().map(|depth| Self {
            pc: path.calls.get(depth).map_or(path.pc, |frame| frame.call),
            calls: &path.calls[..depth],
        })
    }
}

/// How many calls a path is in, with those that were inlined.
pub fn depth(launch: &Launch, path: &Path) -> usize {
    let inlined = |site: CallSite<'_>| {
        let (function, index) = launch.site(site.pc);
        launch.module.debug.inlined_at(function, index).count()
    };
    path.calls.len() + CallSite::all(path).map(inlined).sum::<usize>()
}

/// `file.cu:12`, or `line 12` where an instruction is its own source.
pub fn place(launch: &Launch, pc: Pc) -> String {
    let sources = &launch.module.sources;
    match sources.origin(launch.instruction(pc).span) {
        Some(line) => short_place(sources, line),
        None => format!("line {}{}", launch.line(pc), launch.origin_suffix(pc)),
    }
}
