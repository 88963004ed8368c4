//! The source, with the current line, the pending paths and the breakpoints marked.

use super::{Contents, Debugger, Tone, printable};
use crate::base::diagnostic::Span;
use crate::engine::{Path, Pc};
use crate::tools::debug::breakpoints::Catch;
use crate::tools::debug::calls::CallSite;

/// The file that the source pane shows.
pub struct Listing<'a> {
    pub name: &'a str,
    text: &'a str,
    /// Into the module's sources.
    file: u32,
    pub cursor: u32,
}

impl Debugger {
    pub fn listing(&self) -> Listing<'_> {
        let sources = &self.launch().module.sources;
        let span = self.span_of(self.site().pc);
        let source = sources.file(span);
        let last = source.text.lines().count().max(1) as i64;
        let cursor = (i64::from(sources.line(span)) + self.cursor).clamp(1, last) as u32;
        Listing { name: &source.name, text: &source.text, file: span.file, cursor }
    }

    /// Where the current layout has an instruction.
    fn span_of(&self, pc: Pc) -> Span {
        let launch = self.launch();
        if self.settings.by_origin { launch.shown_span(pc) } else { launch.instruction(pc).span }
    }

    pub(in crate::tools::debug) fn line_of(&self, pc: Pc) -> u32 {
        self.launch().module.sources.line(self.span_of(pc))
    }

    /// An instruction's text, or its line's in the CUDA layout.
    pub(in crate::tools::debug) fn statement(&self, pc: Pc) -> String {
        let sources = &self.launch().module.sources;
        match self.span_of(pc) {
            own if own == self.launch().instruction(pc).span => sources.compact(own),
            line => printable(sources.text(line)),
        }
    }

    /// Where a path is shown. The CUDA layout has one that is in a library at the user's call.
    pub(in crate::tools::debug) fn shown_pc(&self, path: &Path) -> Pc {
        CallSite::all(path).nth(self.first_frame(path)).map_or(path.pc, |site| site.pc)
    }

    pub(super) fn source_pane(&self, width: usize, height: usize) -> Contents {
        let launch = self.launch();
        let Listing { name, text, file, cursor } = self.listing();
        let line_of = |pc: Pc| (self.span_of(pc).file == file).then(|| self.line_of(pc));
        let paths: &[Path] =
            self.state.block.as_ref().map_or(&[], |block| block.warps[self.warp].paths());
        let current = paths.last().and_then(|_| line_of(self.site().pc));
        let pending: Vec<_> =
            paths.iter().filter_map(|path| line_of(self.shown_pc(path))).collect();
        let joins: Vec<_> = paths.iter().filter_map(|path| line_of(path.join?)).collect();
        let sites =
            self.settings.breakpoints.iter().flat_map(|breakpoint| match &breakpoint.catches {
                Catch::Instruction(stop) if stop.is_for(launch) => &stop.sites[..],
                _ => &[],
            });
        let breaks: Vec<_> =
            sites.filter_map(|&(function, index)| line_of(launch.pc(function, index)?)).collect();

        let count = text.lines().count();
        let first =
            (cursor as usize).saturating_sub(height / 2 + 1).min(count.saturating_sub(height));
        let digits = count.min(first + height).to_string().len();
        let row = |(text, number): (&str, u32)| {
            let (mark, tone) = match () {
                _ if current == Some(number) => {
                    ('▶', if self.findings().is_empty() { Tone::Current } else { Tone::Alert })
                }
                _ if joins.contains(&number) => ('◆', Tone::Pending),
                _ if pending.contains(&number) => ('▷', Tone::Pending),
                _ => (
                    ' ',
                    if text.trim_start().starts_with("//") { Tone::Faint } else { Tone::Plain },
                ),
            };
            let is_pointed_at = self.cursor != 0 && number == cursor;
            let text = if width < 64 { squeeze(&printable(text)) } else { printable(text) };
            vec![
                (if breaks.contains(&number) { "●" } else { " " }.into(), Tone::Alert),
                (
                    format!("{number:digits$}"),
                    if is_pointed_at { Tone::Changed } else { Tone::Faint },
                ),
                (format!("{mark} {text}"), tone),
            ]
        };
        let mut title = printable(crate::base::show::last_part(name));
        if let Some(frame) = self.site().calls.last() {
            let name = printable(&launch.module.function(frame.callee).display_name());
            title += &format!(": {name}, called at line {}", self.line_of(frame.call));
        }
        Contents { title, lines: text.lines().zip(1..).skip(first).take(height).map(row).collect() }
    }

    /// The current warp, its line and its lanes, as a trace would show them.
    pub fn whereabouts(&self) -> String {
        let (launch, Some(block)) = (self.launch(), &self.state.block) else {
            return "the launch has ended".into();
        };
        let place = format!("b{} w{}", block.index(), self.warp);
        let Some(path) = self.path() else { return format!("{place} has exited") };
        let pc = self.site().pc;
        let is_compiled = self.span_of(pc) != launch.instruction(pc).span;
        let origin = launch.module.origin(launch.instruction(pc)).filter(|_| !is_compiled);
        let text = self.statement(pc) + &origin.map_or(String::new(), |it| format!(" ({it})"));
        format!("{place} {:>3}  {}  {}", self.line_of(pc), self.lanes_of(path), printable(&text))
    }
}

/// For a narrow pane: a quarter of the indent, and single spaces.
fn squeeze(text: &str) -> String {
    let indent = text.len() - text.trim_start().len();
    " ".repeat(indent.div_ceil(4)) + &text.split_whitespace().collect::<Vec<_>>().join(" ")
}
