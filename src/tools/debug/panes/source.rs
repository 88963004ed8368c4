//! The source, with the current line, the pending paths and the breakpoints marked.

use super::{Contents, Debugger, Tone, printable};
use crate::engine::{Path, Pc};
use crate::tools::debug::breakpoints::Catch;

/// The file that the source pane shows.
pub struct Listing<'a> {
    pub name: &'a str,
    text: &'a str,
    /// Which of the compiler's sources it is, or else which of ours.
    file: Result<u32, u32>,
    pub cursor: u32,
}

impl Debugger {
    /// The instruction that the view is centred on.
    fn centre(&self) -> Pc {
        let last = self.state.trails[self.warp].step.map(|(pc, _)| pc);
        self.path().map(|path| path.pc).or(last).unwrap_or(0)
    }

    pub fn listing(&self) -> Listing<'_> {
        let launch = self.launch();
        let centre = self.centre();
        let origin = self.shown_origin(centre);
        let (name, text, file, line) = match origin
            .and_then(|at| Some((at, self.settings.origins[at.file as usize].as_ref()?)))
        {
            Some((at, text)) => {
                (&launch.module.origin_files[at.file as usize], text, Ok(at.file), at.line)
            }
            None => {
                let span = launch.instruction(centre).span;
                let source = launch.module.sources.file(span);
                (&source.name, &source.text, Err(span.file), launch.line(centre))
            }
        };
        let last = text.lines().count().max(1) as i64;
        Listing { name, text, file, cursor: (i64::from(line) + self.cursor).clamp(1, last) as u32 }
    }

    /// In the CUDA layout, the line that an instruction is shown at. One from an unreadable header,
    /// or from no line, goes by the nearest instruction before it that has a better one.
    fn shown_origin(&self, pc: Pc) -> Option<crate::ir::Origin> {
        let launch = self.launch();
        let index = self.launch().site(pc).1;
        let code = &launch.module.function(launch.site(pc).0).code;
        let nearby = code[..=index as usize].iter().rev().chain(&code[index as usize..]);
        let mut origins = nearby
            .filter_map(|instruction| instruction.origin)
            .take_while(|_| self.settings.by_origin);
        origins
            .find(|origin| origin.line > 0 && self.settings.origins[origin.file as usize].is_some())
    }

    /// The number that an instruction's line has in the current layout.
    pub(in crate::tools::debug) fn line_of(&self, pc: Pc) -> u32 {
        self.shown_origin(pc).map_or(self.launch().line(pc), |origin| origin.line)
    }

    pub(super) fn source_pane(&self, width: usize, height: usize) -> Contents {
        let launch = self.launch();
        let Listing { name, text, file, cursor } = self.listing();
        let line_of = |pc: Pc| {
            let own = Err(launch.instruction(pc).span.file);
            (self.shown_origin(pc).map_or(own, |origin| Ok(origin.file)) == file)
                .then(|| self.line_of(pc))
        };
        let paths: &[Path] =
            self.state.block.as_ref().map_or(&[], |block| block.warps[self.warp].paths());
        let current = paths.last().and_then(|path| line_of(path.pc));
        let pending: Vec<_> = paths.iter().filter_map(|path| line_of(path.pc)).collect();
        let joins: Vec<_> = paths.iter().filter_map(|path| line_of(path.join?)).collect();
        let sites =
            self.settings.breakpoints.iter().flat_map(|breakpoint| match &breakpoint.catches {
                Catch::Instruction { sites, .. } => &sites[..],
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
        let title = printable(crate::base::show::last_part(name));
        Contents { title, lines: text.lines().zip(1..).skip(first).take(height).map(row).collect() }
    }

    /// The current warp, its line and its lanes, as a trace would show them.
    pub fn whereabouts(&self) -> String {
        let (launch, Some(block)) = (self.launch(), &self.state.block) else {
            return "the launch has ended".into();
        };
        let place = format!("b{} w{}", block.index(), self.warp);
        let Some(path) = self.path() else { return format!("{place} has exited") };
        let instruction = launch.instruction(path.pc);
        let text = match self.shown_origin(path.pc) {
            Some(origin) => self
                .listing()
                .text
                .lines()
                .nth(origin.line as usize - 1)
                .unwrap_or("")
                .trim()
                .to_owned(),
            None => {
                launch.module.sources.compact(instruction.span) + &launch.origin_suffix(path.pc)
            }
        };
        format!(
            "{place} {:>3}  {}  {}",
            self.line_of(path.pc),
            self.lanes_of(path),
            printable(&text)
        )
    }
}

/// For a narrow pane: a quarter of the indent, and single spaces.
fn squeeze(text: &str) -> String {
    let indent = text.len() - text.trim_start().len();
    " ".repeat(indent.div_ceil(4)) + &text.split_whitespace().collect::<Vec<_>>().join(" ")
}
