//! The commands that look, and set breakpoints, without moving.

use warpstep_isa::lanes::each;
use warpstep_isa::{Special, Type};

use super::breakpoints::{Breakpoint, Catch};
use super::command::{Command, Verb};
use super::motion::Miss;
use super::panes::Pane;
use super::replay::{Direction, Event};
use super::values::{Array, Register};
use super::{Debugger, Patience, Reply, command, panes, values};
use crate::base::number::{element_type, show};
use crate::engine::{Block, Thread};

const MOST_PRINTED: usize = 4096;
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
                let catches = self.watched(rest)?;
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
            Verb::Info => {
                let pane = Pane::named(rest).ok_or("`info` shows source, stack, registers, memory, access, warps, output or breaks")?;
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
                if by_origin && self.settings.origins.iter().all(Option::is_none) {
                    return Err(
                        "there is no CUDA source: it needs `nvcc -lineinfo`, and the file".into()
                    );
                }
                self.settings.by_origin = by_origin;
                self.cursor = 0;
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
        Array::all(launch, &self.state.memory, ty.or(accessed).unwrap_or(Type::U32))
    }

    fn block(&self) -> Result<&Block, String> {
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
            self.path().map_or(launch.config.kernel, |path| launch.site(path.pc).0),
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
        let file = Some(listing.name.to_owned());
        let (catches, name) = Catch::breakpoint(
            if text.is_empty() { &at_cursor } else { text },
            self.launch(),
            file.as_deref(),
        )?;
        let is_same = |breakpoint: &Breakpoint| matches!((&breakpoint.catches, &catches), (Catch::Instruction { sites: old, .. }, Catch::Instruction { sites, .. }) if old == sites);
        match self.settings.breakpoints.iter().position(is_same).filter(|_| text.is_empty()) {
            Some(at) => Ok(format!("deleted {}", describe(&self.settings.breakpoints.remove(at)))),
            None => Ok(self.add_breakpoint(catches, name)),
        }
    }

    fn watched(&self, text: &str) -> Result<Catch, String> {
        if text.starts_with('%') {
            return Ok(Catch::Register {
                register: self.register(text)?,
                block: self.block()?.index(),
                warp: self.warp,
            });
        }
        let (array, range) = values::elements(text, self.arrays())?;
        let range = Some(range.unwrap_or(0..array.len())).filter(|range| range.len() == 1);
        let index = range.ok_or(format!("name one element, as in `{}[0]`", array.name))?.start;
        let is_shared = array.space() == warpstep_isa::Space::Shared;
        Ok(Catch::Element {
            array,
            index,
            block: is_shared.then(|| self.block().map(Block::index)).transpose()?,
        })
    }

    /// What a watched place holds now.
    fn value_of(&self, catch: &Catch) -> Option<String> {
        let launch = self.launch();
        let block = self.state.block.as_ref();
        match catch {
            Catch::Element { array, index, .. } => {
                Some(show(array.read(*index, &self.state.memory, block)?, array.element))
            }
            Catch::Register { register, .. } => {
                let ty = self.settings.ty.unwrap_or(register.natural_type(launch));
                Some(show(register.values(launch, block?, self.warp)[self.lane], ty))
            }
            Catch::Instruction { .. } => None,
        }
    }

    pub(super) fn describe_catch(&self, breakpoint: &Breakpoint) -> String {
        let (launch, Some(value)) = (self.launch(), self.value_of(&breakpoint.catches)) else {
            return describe(breakpoint);
        };
        let thread = Thread { block: self.position.block, warp: self.warp, lane: self.lane };
        let line = self.state.trails[self.warp].step.map_or(String::new(), |(pc, _)| {
            format!(" at line {}{}", launch.line(pc), launch.origin_suffix(pc))
        });
        format!(
            "watchpoint {}: {} = {value}, by {}{line}",
            breakpoint.number,
            breakpoint.text,
            launch.thread_name(thread)
        )
    }

    fn who(&mut self, text: &str, patience: &mut Patience<'_>) -> Result<String, String> {
        let catch = self.watched(text)?;
        let launch = &*self.replay.launch.clone();
        let own_lane = self.lane;
        let only = match catch {
            Catch::Element { block, .. } => block,
            _ => Some(self.block()?.index()),
        };
        let lane = |event: Event<'_>| match (&catch, event) {
            (Catch::Register { register, .. }, Event::After(step)) => catch
                .lane(event)
                .and(each(register.written_by(step)).find(|&lane| lane == own_lane)),
            _ => catch.lane(event),
        };
        // A step that has just been taken counts too.
        let here = self.position;
        let mut writer = None;
        let mut test = |_, event: Event<'_>| {
            let (Some(lane), Event::After(step)) = (lane(event), event) else { return false };
            writer = Some((step.block.thread(step.warp, 1 << lane), step.pc));
            true
        };
        let is_last = here.tick % 2 == 1
            && self.replay.search(
                here.round,
                (here.before(), Direction::Forward),
                Some(here.block),
                &mut |at, event| at != here || test(at, event),
            ) == Some(here);
        let found = if is_last {
            Ok(here)
        } else {
            self.find((here, Direction::Backward), only, patience, &mut test)
        };
        let value = self.value_of(&catch).map_or(String::new(), |value| format!(" = {value}"));
        let (thread, pc) = match (found, writer) {
            (Ok(_), Some(writer)) => writer,
            (Err(Miss::Interrupted(_)), _) => return Err("interrupted".into()),
            _ => return Ok(format!("{text}{value}: nothing in this launch has written it")),
        };
        let is_pending = found.is_ok_and(|at| at.round == here.round && at.block != here.block);
        Ok(format!(
            "{text}{value}: last written by {} at line {}{}: {}{}",
            launch.thread_name(thread),
            launch.line(pc),
            launch.origin_suffix(pc),
            launch.module.sources.compact(launch.instruction(pc).span),
            if is_pending {
                "\nthat block runs beside this one, which may not see the write yet"
            } else {
                ""
            },
        ))
    }

    /// The chosen type is only for untyped arrays, unless it `is_forced`.
    fn print(&self, text: &str, ty: Option<Type>, is_forced: bool) -> Result<String, String> {
        let launch = self.launch();
        let (label, start, cells): (_, _, Vec<_>) = if text.starts_with('%') {
            let (values, natural) = match Special::parse(text) {
                Some(special) => (self.block()?.special(launch, self.warp, special), special.ty()),
                None => self.register(text).and_then(|it| {
                    Ok((it.values(launch, self.block()?, self.warp), it.natural_type(launch)))
                })?,
            };
            let lanes = launch.threads_of(self.warp);
            (
                "lane ",
                0,
                values[..lanes].iter().map(|&bits| show(bits, ty.unwrap_or(natural))).collect(),
            )
        } else {
            let (array, range) = values::elements(text, self.arrays())?;
            let range = range.unwrap_or(0..array.len().min(32));
            if range.len() > MOST_PRINTED {
                return Err(format!("that is more than {MOST_PRINTED} elements"));
            }
            let ty = ty.filter(|_| is_forced).unwrap_or(array.element);
            let read = |index| {
                array
                    .read(index, &self.state.memory, self.state.block.as_ref())
                    .map(|bits| show(bits, ty))
            };
            (
                "",
                range.start,
                range
                    .map(read)
                    .collect::<Option<_>>()
                    .ok_or("no block is running, so there is no shared memory")?,
            )
        };
        if let [only] = &cells[..] {
            return Ok(format!("{text} = {only}"));
        }
        let row = |(row, cells): (usize, &[String])| {
            [vec![format!("{label}{:>2}:", start + 8 * row)], cells.to_vec()].concat()
        };
        let rows =
            crate::base::show::align(&cells.chunks(8).enumerate().map(row).collect::<Vec<_>>());
        Ok(format!("{text} =\n{}", rows.join("\n")))
    }
}

fn describe(Breakpoint { number, text, catches }: &Breakpoint) -> String {
    match catches {
        Catch::Instruction { .. } => format!("breakpoint {number} at {text}"),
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
        let sources = &self.launch().module.sources;
        let texts: Vec<_> = self
            .findings()
            .iter()
            .map(|finding| finding.diagnostic.render(sources, false))
            .collect();
        texts.join("\n\n")
    }
}
