//! The commands that look, and set breakpoints, without moving.

use std::ops::Range;

use warpstep_isa::Type;

use super::breakpoints::{Breakpoint, Catch, Stop};
use super::calls::CallSite;
use super::command::{Command, Verb};
use super::expression::Context;
use super::panes::Pane;
use super::state::State;
use super::values::{Array, Register};
use super::{Debugger, Patience, Reply, command, panes, values};
use crate::base::number::element_type;
use crate::engine::{Block, Path, Peek, Thread};

/// An array, and the indices if any are given.
type Elements = (Array, Option<Range<usize>>);

/// What `type` goes through when it is given none.
const TYPES: [Option<Type>; 5] =
    [None, Some(Type::B64), Some(Type::S32), Some(Type::U32), Some(Type::F32)];

/// `None` for each value's own type.
fn parse_type(name: &str) -> Result<Option<Type>, String> {
    match name {
        "auto" => Ok(None),
        "x" | "hex" => Ok(Some(Type::B64)),
        "d" => Ok(Some(Type::S32)),
        "u" => Ok(Some(Type::U32)),
        "f" => Ok(Some(Type::F32)),
        _ => element_type(name)
            .map(Some)
            .ok_or(format!("`{name}` is no type; write auto, hex, or one such as s32 or f32")),
    }
}

impl Debugger {
    pub(super) fn inspect(
        &mut self,
        Command { verb, format, rest }: Command<'_>,
        patience: &mut Patience<'_>,
    ) -> Result<Reply, String> {
        let text = match verb {
            Verb::Break => self.set_breakpoint(rest)?,
            Verb::Watch => {
                let catches = Catch::Write(self.watched(rest)?);
                self.add_breakpoint(catches, rest.into())
            }
            Verb::Delete => {
                let breakpoints = &mut self.settings.breakpoints;
                let before = rest.parse::<usize>();
                if !rest.is_empty()
                    && !breakpoints.iter().any(|breakpoint| Ok(breakpoint.number) == before)
                {
                    return Err(format!("there is no breakpoint or watchpoint `{rest}`"));
                }
                breakpoints.retain(|breakpoint| {
                    before.as_ref().is_ok_and(|&number| number != breakpoint.number)
                });
                format!("deleted {}", if rest.is_empty() { "all" } else { rest })
            }
            Verb::Who => self.who(rest, patience)?,
            Verb::Print => self.print(
                rest,
                format.map_or(Ok(self.settings.ty), parse_type)?,
                format.is_some(),
            )?,
            Verb::Examine => {
                let (array, range) = values::elements(rest, self.arrays())?;
                self.examined = Some((array.name, range.map_or(0, |range| range.start)));
                return Ok(Reply::Text(panes::plain(&self.pane(Pane::Memory, (80, 4)))));
            }
            Verb::Type => {
                let listed = TYPES.iter().position(|ty| *ty == self.settings.ty);
                self.settings.ty = match rest {
                    "" => listed.and_then(|at| TYPES[(at + 1) % TYPES.len()]),
                    name => parse_type(name)?,
                };
                format!("registers are shown as {}", self.type_name())
            }
            Verb::Info
                if "breakpoints".starts_with(rest) && !rest.is_empty() || rest == "breaks" =>
            {
                let lines: Vec<_> = self.settings.breakpoints.iter().map(describe).collect();
                if lines.is_empty() {
                    "there are no breakpoints or watchpoints".into()
                } else {
                    lines.join("\n")
                }
            }
            Verb::Backtrace => {
                let text = |pane| panes::plain(&self.pane(pane, (80, u16::MAX.into())));
                [Pane::Calls, Pane::Stack].map(text).join("\n")
            }
            Verb::Info => {
                let pane = Pane::named(rest).ok_or("`info` shows source, stack, calls, variables, registers, memory, access, warps, output or breaks")?;
                let height = match pane {
                    Pane::Source => 11,
                    Pane::Memory => 4,
                    _ => usize::from(u16::MAX),
                };
                panes::plain(&self.pane(pane, (80, height)))
            }
            Verb::Layout => {
                let by_origin = match rest {
                    "" => !self.settings.by_origin,
                    "cuda" | "src" => true,
                    "asm" => false,
                    _ => return Err("the layouts are `cuda` and `asm`".into()),
                };
                if by_origin && self.launch().module.sources.origins.is_empty() {
                    return Err(
                        "there is no CUDA source: it needs `nvcc -lineinfo`, and the file".into()
                    );
                }
                self.settings.by_origin = by_origin;
                self.look_at_innermost();
                return Ok(Reply::Moved(String::new()));
            }
            Verb::Screen => return screen(rest),
            _ => command::help(),
        };
        Ok(Reply::Text(text))
    }

    pub(super) fn type_name(&self) -> &'static str {
        self.settings.ty.map_or("auto", |ty| if ty == Type::B64 { "hex" } else { ty.name() })
    }

    /// Memory that is declared as bytes has the chosen type, or else that of the kernel's accesses.
    pub(super) fn arrays(&self) -> Vec<Array> {
        let launch = self.launch();
        let last =
            self.state.trails[self.warp].access.as_ref().map(|(pc, _)| launch.instruction(*pc));
        let mut all = launch.function().code.iter().filter(|instruction| {
            instruction.addresses.iter().any(|at| at.space == warpstep_isa::Space::Global)
        });
        let accessed = last.or(all.next()).and_then(|it| {
            it.writes.first().map(|write| write.ty).or(it.reads.first().map(|read| read.ty))
        });
        let ty = self.settings.ty.map(|ty| if ty == Type::B64 { Type::B32 } else { ty });
        Array::all(launch, &self.state.memory, ty, accessed.unwrap_or(Type::U32))
    }

    /// `x`, `x[5]` or `x[2..8]`, where `x` is a buffer or a shared array and no variable of the source.
    pub(super) fn elements(&self, text: &str) -> Result<Option<Elements>, String> {
        let (arrays, name) = (self.arrays(), values::array_name(text));
        let is_array = arrays.iter().any(|array| array.name == name)
            && self.context(&arrays).find_variable(name).is_none();
        is_array.then(|| values::elements(text, arrays)).transpose()
    }

    pub(super) fn peek<'a>(&'a self, state: &'a State) -> Peek<'a> {
        let State { memory, block, writes, .. } = state;
        Peek { launch: self.launch(), memory, writes, block: block.as_ref(), warp: self.warp }
    }

    /// For the current lane, in the chosen call.
    pub(super) fn context<'a>(&'a self, arrays: &'a [Array]) -> Context<'a> {
        Context { peek: self.peek(&self.state), arrays, site: self.site(), lane: self.lane }
    }

    /// Where the current warp is in the chosen call, or where it was last.
    pub(super) fn site(&self) -> CallSite<'_> {
        let last = self.state.trails[self.warp].step.map_or(0, |(pc, _)| pc);
        let chosen = self.path().and_then(|path| CallSite::all(path).nth(self.frame));
        chosen.unwrap_or(CallSite { pc: last, calls: &[] })
    }

    /// The innermost of a path's calls that the layout shows.
    pub(super) fn first_frame(&self, path: &Path) -> usize {
        let is_shown =
            |site: CallSite<'_>| !self.settings.by_origin || !self.launch().is_library(site.pc);
        CallSite::all(path).position(is_shown).unwrap_or(0)
    }

    pub(super) fn look_at_innermost(&mut self) {
        (self.frame, self.cursor) = (self.path().map_or(0, |path| self.first_frame(path)), 0);
    }

    pub(super) fn block(&self) -> Result<&Block, String> {
        self.state
            .block
            .as_ref()
            .ok_or("no block is running; go back, or choose one with `block N`".into())
    }

    /// Of the function that the current warp is in.
    pub(super) fn register(&self, name: &str) -> Result<Register, String> {
        let launch = self.launch();
        self.block()?;
        Register::find(
            launch,
            self.path().map_or(launch.config.kernel, |_| launch.site(self.site().pc).0),
            name,
        )
    }

    fn add_breakpoint(&mut self, catches: Catch, text: String) -> String {
        self.settings.breakpoints_made += 1;
        let breakpoint = Breakpoint { number: self.settings.breakpoints_made, text, catches };
        let told = describe(&breakpoint);
        self.settings.breakpoints.push(breakpoint);
        told
    }

    /// With no place, it sets one at the cursor, or deletes the one that is there.
    fn set_breakpoint(&mut self, text: &str) -> Result<String, String> {
        let listing = self.listing();
        let at_cursor = format!("{}:{}", listing.name, listing.cursor);
        let written = if text.is_empty() { &at_cursor } else { text };
        let (stop, name) = Stop::new(written, self.context(&self.arrays()), listing.name)?;
        let is_same = |it: &Breakpoint| matches!(&it.catches, Catch::Instruction(old) if old.sites == stop.sites);
        match self.settings.breakpoints.iter().position(is_same).filter(|_| text.is_empty()) {
            Some(at) => Ok(format!("deleted {}", describe(&self.settings.breakpoints.remove(at)))),
            None => Ok(self.add_breakpoint(Catch::Instruction(stop), name)),
        }
    }

    pub(super) fn describe_catch(&self, breakpoint: &Breakpoint) -> String {
        let Catch::Write(watched) = &breakpoint.catches else { return describe(breakpoint) };
        let Some(value) = self.value_of(watched) else { return describe(breakpoint) };
        let thread = Thread { block: self.position.block, warp: self.warp, lane: self.lane };
        let step = self.state.trails[self.warp].step;
        let pc = step.map(|(pc, _)| if self.launch().is_library(pc) { self.site().pc } else { pc });
        let line = pc.map_or(String::new(), |pc| format!(" at {}", self.place_of(pc)));
        format!(
            "watchpoint {}: {} = {value}, by {}{line}",
            breakpoint.number,
            breakpoint.text,
            self.launch().thread_name(thread)
        )
    }
}

fn describe(Breakpoint { number, text, catches }: &Breakpoint) -> String {
    match catches {
        Catch::Instruction(_) => format!("breakpoint {number} at {text}"),
        _ => format!("watchpoint {number} on {text}"),
    }
}

fn screen(text: &str) -> Result<Reply, String> {
    let (first, others) = text.split_once(' ').unwrap_or((text, ""));
    let size = first
        .split_once('x')
        .and_then(|(width, height)| width.parse().ok().zip(height.parse().ok()));
    let file =
        Some(if size.is_some() { others.trim() } else { text }).filter(|file| !file.is_empty());
    if size.is_some_and(|(width, height): (u16, u16)| width.max(height) > 500)
        || file.is_some_and(|file| !file.ends_with(".svg"))
    {
        return Err(
            "write a size up to 500x500, and a file that ends in .svg: `screen 100x30 out.svg`"
                .into(),
        );
    }
    Ok(Reply::Screen { size: size.unwrap_or((80, 24)), file: file.map(str::to_owned) })
}

impl Debugger {
    /// The command that looks at a neighbouring `lane`, `warp` or `block`.
    pub fn neighbour_command(&self, what: &str, is_next: bool) -> String {
        let (here, count) = match what {
            "lane" => (self.lane as u64, self.launch().warp_size.times(1)),
            "warp" => (self.warp as u64, self.launch().warps_per_block() as u64),
            _ => (self.state.block.as_ref().map_or(0, Block::index), self.launch().blocks()),
        };
        format!("{what} {}", (here + if is_next { 1 } else { count - 1 }) % count)
    }

    /// Moves the source pane's cursor, but not off the file.
    pub fn move_cursor(&mut self, lines: i64) {
        let before = self.listing().cursor;
        self.cursor += lines;
        self.cursor += i64::from(self.listing().cursor) - i64::from(before) - lines;
    }

    /// The fault and findings of the next step, as `warpstep check` prints them.
    pub fn explanation(&self) -> String {
        let launch = self.launch();
        let explain = |mut finding: crate::engine::Finding| {
            if let Some(path) = self.path() {
                launch.move_to_call(&mut finding, path.pc, self.shown_pc(path));
            }
            finding.diagnostic.render(&launch.module.sources, false)
        };
        let texts: Vec<_> = self.findings().into_iter().cloned().map(explain).collect();
        texts.join("\n\n")
    }
}
