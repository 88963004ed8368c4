//! The debugger, without a terminal: commands go in, and text and screens come out.

mod breakpoints;
mod calls;
mod command;
mod expression;
mod inspect;
mod launches;
mod look_ahead;
mod motion;
mod panes;
mod print;
mod replay;
#[cfg(feature = "cli")]
pub mod screen;
mod state;
pub mod values;
mod watch;
mod watched;

use std::sync::Arc;

use warpstep_isa::Type;
use warpstep_isa::lanes::each;

use super::check::Checker;
use crate::engine::Finding;
use crate::engine::Jobs;
use crate::engine::Launch;
use crate::engine::Memory;
use crate::engine::Outcome;
use crate::engine::Path;
use breakpoints::{Breakpoint, Catch};
use command::{Command, Motion, Verb};
use launches::{Launches, Start};
use look_ahead::LookAhead;
use motion::Miss;
use replay::{Direction, Position, Replay};
use state::State;

pub use command::motion_for;

/// In a launch of more warps than this, findings show only once `continue` has come by.
const CHECKED_AT_ONCE: u64 = 256;

/// Asked between the rounds of a long run, with the round's number. False interrupts it.
pub type Patience<'a> = dyn FnMut(usize) -> bool + 'a;

/// What lasts from one launch to the next.
#[derive(Default)]
pub struct Settings {
    breakpoints: Vec<Breakpoint>,
    breakpoints_made: usize,
    /// Of registers and untyped memory; `None` for each one's own.
    ty: Option<Type>,
    /// Whether the compiler's source is shown and stepped, rather than the instructions.
    by_origin: bool,
    launches: Launches,
}

impl Settings {
    pub fn new(by_origin: bool) -> Self {
        Self { by_origin, ..Self::default() }
    }
}

/// What a command asks of whoever runs the debugger.
pub enum Reply {
    /// It has stopped somewhere else, for this reason, which may be empty.
    Moved(String),
    Text(String),
    Screen {
        size: (u16, u16),
        file: Option<String>,
    },
    NextLaunch,
    Quit,
}

pub struct Debugger {
    replay: Replay,
    /// Until the look-ahead takes it.
    checker: Option<Checker>,
    look_ahead: Option<LookAhead>,
    settings: Settings,
    position: Position,
    state: State,
    /// That of the stop before, if it was in the same block.
    previous: Option<State>,
    /// The chosen call, counted from the innermost.
    frame: usize,
    warp: usize,
    lane: usize,
    /// A warp's first step after it was chosen, and the moment at which it was. Stepping back to
    /// the one returns to the other, so that other warps are where they were too.
    entry: Option<(Position, Position)>,
    /// The array that the memory pane shows, and from which element; by default the last accessed.
    examined: Option<(String, usize)>,
    /// How many lines the source pane's cursor is from the current one.
    cursor: i64,
}

impl Debugger {
    /// It explores the launch on a copy of the memory, and borrows nothing.
    pub fn new(
        launch: &Launch,
        memory: &Memory,
        jobs: &Jobs,
        checker: Option<Checker>,
        mut settings: Settings,
    ) -> Self {
        settings.launches.add(Start {
            launch: launch.inspectable(),
            memory: memory.clone(),
            checker,
        });
        Self::open(jobs.clone(), settings)
    }

    /// At the start of the launch that the settings have open.
    fn open(jobs: Jobs, mut settings: Settings) -> Self {
        // The others name a block or a warp of another launch.
        settings
            .breakpoints
            .retain(|it| !matches!(&it.catches, Catch::Write(it) if it.block.is_some()));
        let Start { launch, memory, checker } = settings.launches.current();
        let (launch, memory, checker) = (Arc::new(launch.clone()), memory.clone(), checker.clone());
        let has_source = !launch.module.sources.origins.is_empty();
        settings.by_origin = has_source && settings.by_origin;
        let mut debugger = Self {
            replay: Replay::new(launch.clone(), memory, jobs),
            checker,
            look_ahead: None,
            settings,
            position: Position::END,
            state: State::default(),
            previous: None,
            frame: 0,
            warp: 0,
            lane: 0,
            entry: None,
            examined: None,
            cursor: 0,
        };
        if launch.blocks() * launch.warps_per_block() as u64 <= CHECKED_AT_ONCE {
            debugger.check_up_to(0);
        }
        let start = debugger.first_from(0);
        debugger.go(start);
        debugger
    }

    fn reopen(&mut self) {
        *self = Self::open(self.replay.jobs.clone(), std::mem::take(&mut self.settings));
    }

    /// If the user has gone back to an earlier launch, it stands at the start of the latest again.
    pub fn return_to_latest(&mut self) {
        if !self.settings.launches.is_at_latest() {
            self.settings.launches.turn_to_latest();
            self.reopen();
        }
    }

    /// From one end of a launch, `continue` goes to the nearer end of its neighbour.
    fn cross(&mut self, direction: Direction) -> Option<Reply> {
        let is_forward = direction == Direction::Forward;
        let edge = if is_forward { Position::END } else { self.first_from(0) };
        (self.position == edge).then_some(())?;
        if !self.settings.launches.turn(if is_forward { 1 } else { -1 }) {
            let lost = "the launches before this one are not kept, to save memory";
            let is_lost = self.settings.launches.has_forgotten;
            return if is_forward {
                Some(Reply::NextLaunch)
            } else {
                is_lost.then(|| Reply::Moved(lost.into()))
            };
        }
        self.reopen();
        if is_forward {
            return Some(Reply::Moved(self.title()));
        }
        self.go(Position::END);
        Some(Reply::Moved(format!("back at the end of {}", self.title())))
    }

    /// Whether the screen has the source's variables in place of the registers.
    pub fn shows_variables(&self) -> bool {
        self.settings.by_origin
            && self.context(&[]).info().is_some_and(|it| !it.variables.is_empty())
    }

    /// Has the checker go one round nearer to this one. Says whether it had any to go.
    fn check_up_to(&mut self, round: usize) -> bool {
        if let Some(checker) = self.checker.take() {
            let start = self.replay.checkpoint(0);
            self.look_ahead =
                Some(LookAhead::new(self.launch(), &start.memory, &self.replay.jobs, checker));
        }
        self.look_ahead.as_mut().is_some_and(|look_ahead| {
            look_ahead.approach(round, &self.replay.launch, &self.replay.jobs)
        })
    }

    pub fn launch(&self) -> &Launch {
        &self.replay.launch
    }

    pub fn title(&self) -> String {
        let launch = self.launch();
        let config = &self.launch().config;
        crate::runner::kernel::title(&launch.function().display_name(), config.grid, config.block)
    }

    /// The one that it has stopped at.
    pub fn fault(&self) -> Option<Finding> {
        self.state.fault.clone()
    }

    pub fn is_at_end(&self) -> bool {
        self.position == Position::END
    }

    /// How the launch ended and the memory that it left, if it has been taken to its end.
    pub fn end(&mut self) -> Option<(Outcome, Memory)> {
        let end = self.is_at_end().then(|| self.replay.checkpoint(usize::MAX))?;
        Some((end.grid.clone().outcome(self.launch()), end.memory.clone()))
    }

    /// What the checker has found so far, the checker if it kept up, and the user's settings.
    pub fn finish(mut self) -> (Vec<Finding>, Option<Checker>, Settings) {
        while self.is_at_end() && self.check_up_to(usize::MAX) {}
        let Some(look_ahead) = self.look_ahead else { return (Vec::new(), None, self.settings) };
        let kept_up = !look_ahead.gave_up;
        let (findings, checker) = look_ahead.finish();
        (findings, kept_up.then_some(checker), self.settings)
    }

    /// The current block's linear index, the current warp, and its next instruction and lanes.
    pub fn current(&self) -> Option<(u64, usize, &Path)> {
        Some((self.state.block.as_ref()?.index(), self.warp, self.path()?))
    }

    /// The current warp's lanes that run next, or wait to.
    fn path(&self) -> Option<&Path> {
        self.state.block.as_ref()?.warps[self.warp].paths().last()
    }

    fn go(&mut self, position: Position) {
        let left = std::mem::replace(&mut self.state, State::at(position, &mut self.replay));
        let is_near = self.position.block == position.block && self.settings.by_origin;
        (self.position, self.previous) = (position, is_near.then_some(left));
        let is_entry = self.entry.is_some_and(|(_, from)| from == position);
        self.warp = if is_entry { self.warp } else { self.state.warp };
        self.look_at_innermost();
    }

    /// The fault and the findings of the step that comes next.
    pub fn findings(&self) -> Vec<&Finding> {
        let found = self
            .look_ahead
            .iter()
            .flat_map(LookAhead::found)
            .filter(|(at, _)| *at == self.position);
        found.map(|(_, finding)| finding).chain(&self.state.fault).collect()
    }

    /// An error is a sentence for the user.
    pub fn execute(&mut self, line: &str, patience: &mut Patience<'_>) -> Result<Reply, String> {
        let command = Command::parse(line.trim())?;
        let Command { verb, rest, .. } = command;
        let launch = self.launch();
        let moved = Ok(Reply::Moved(String::new()));
        match verb {
            Verb::Move(motion, direction) => {
                let count = if rest.is_empty() { Ok(1) } else { rest.parse() };
                let count = count.map_err(|_| format!("`{rest}` is not a count"))?;
                return self.repeat(motion, direction, count, patience);
            }
            Verb::Restart => {
                let start = self.first_from(0);
                self.entry = None;
                self.go(start);
            }
            Verb::Block => match self
                .find_block(index(rest, launch.config.grid, "block")?, patience)
            {
                Ok(position) => {
                    self.entry = None;
                    self.go(position);
                }
                Err(Miss::NoMore) => return Err("the launch ends before that block runs".into()),
                Err(Miss::Interrupted(_)) => return Err("interrupted".into()),
            },
            Verb::Warp => {
                self.warp = index(rest, [launch.warps_per_block() as u32, 1, 1], "warp")? as usize;
                self.entry = None;
                self.look_at_innermost();
            }
            Verb::Lane => {
                self.lane = index(rest, [launch.warp_size.lanes() as u32, 1, 1], "lane")? as usize
            }
            Verb::Thread => {
                let thread = index(rest, launch.config.block, "thread")? as usize;
                let lanes = launch.warp_size.lanes();
                (self.warp, self.lane) = (thread / lanes, thread % lanes);
                self.entry = None;
                self.look_at_innermost();
            }
            Verb::Frame | Verb::Up(_) => {
                let frames = self.path().ok_or("this warp has exited")?.calls.len() + 1;
                self.frame = match verb {
                    Verb::Up(true) => Some(self.frame + 1)
                        .filter(|&next| next < frames)
                        .ok_or("the kernel has no caller")?,
                    Verb::Up(false) => {
                        self.frame.checked_sub(1).ok_or("this is the innermost call")?
                    }
                    _ => index(rest, [frames as u32, 1, 1], "frame")? as usize,
                };
                self.cursor = 0;
            }
            Verb::Quit => return Ok(Reply::Quit),
            _ => return self.inspect(command, patience),
        }
        moved
    }

    fn repeat(
        &mut self,
        motion: Motion,
        direction: Direction,
        count: u64,
        patience: &mut Patience<'_>,
    ) -> Result<Reply, String> {
        if motion == Motion::Continue
            && let Some(reply) = self.cross(direction)
        {
            return Ok(reply);
        } else if motion == Motion::Finish && self.path().is_none_or(|path| path.calls.is_empty()) {
            return Err("this warp is in no function but the kernel".into());
        }
        let mut reason = String::new();
        for done in 1..=count {
            let has_moved;
            (has_moved, reason) = self.travel(motion, direction, patience);
            let is_stopped = motion != Motion::Continue
                && !self.findings().is_empty()
                && direction == Direction::Forward;
            if !has_moved || is_stopped || (done < count && !patience(self.position.round)) {
                break;
            }
        }
        Ok(Reply::Moved(reason))
    }

    /// Says whether it got where it was going, and what there is to tell.
    fn travel(
        &mut self,
        motion: Motion,
        direction: Direction,
        patience: &mut Patience<'_>,
    ) -> (bool, String) {
        let is_forward = direction == Direction::Forward;
        let found = match self.state.fault {
            Some(_) if is_forward => Err(Miss::NoMore),
            _ => self.locate(motion, direction, patience),
        };
        let is_stuck = self.state.fault.is_some()
            || (found == Err(Miss::NoMore)
                && self.replay.rounds.is_some()
                && self.ends_while_running());
        let (position, reason) = match found {
            Ok(position) => {
                self.entry.take_if(|_| motion == Motion::Continue);
                self.go(position);
                return (true, self.explain_stop());
            }
            Err(Miss::Interrupted(round)) => (self.first_from(round), "interrupted"),
            Err(Miss::NoMore) if is_forward && (motion == Motion::Continue || is_stuck) => {
                (Position::END, "")
            }
            Err(Miss::NoMore) if motion == Motion::Continue => {
                (self.first_from(0), "the start of the launch")
            }
            Err(Miss::NoMore) => return (false, self.explain_miss(motion, is_forward)),
        };
        self.entry = None;
        self.go(position);
        let gave_up = self.look_ahead.as_ref().is_some_and(|look_ahead| look_ahead.gave_up)
            && self.state.fault.is_none();
        (
            false,
            if gave_up {
                "the checker saw only the start of the launch, so findings may be missing"
            } else {
                reason
            }
            .into(),
        )
    }

    /// Whether the launch, whose end is known, faults while the current warp still has lanes.
    fn ends_while_running(&mut self) -> bool {
        let end = self.replay.checkpoint(usize::MAX);
        let mut blocks = end.grid.resident().filter(|block| block.index() == self.position.block);
        blocks.any(|block| block.warps[self.warp].live != 0)
    }

    fn explain_miss(&self, motion: Motion, is_forward: bool) -> String {
        let warp = self.warp;
        let when = if is_forward { "after" } else { "before" };
        match motion {
            _ if self.is_at_end() && is_forward => "the launch has ended".into(),
            Motion::Join => format!("warp {warp} does not reconverge {when} this"),
            Motion::Diverge => format!("warp {warp} does not diverge {when} this"),
            Motion::Barrier => format!("warp {warp} meets no barrier {when} this"),
            _ if is_forward => format!("warp {warp} has exited; choose another, or `continue`"),
            _ => format!("this is the first instruction of warp {warp}"),
        }
    }

    /// Names the breakpoint that was just set off, and looks at the lane that did it or at an active one.
    fn explain_stop(&mut self) -> String {
        let position = self.position;
        let breakpoints = &self.settings.breakpoints;
        let mut caught = None;
        if !breakpoints.is_empty() {
            self.replay.scan(position.round, Some(position.block), &mut |here, event| {
                if here != position {
                    return std::ops::ControlFlow::Continue(());
                }
                caught = breakpoints.iter().find_map(|breakpoint| {
                    let lane = breakpoint.catches.lane(event)?;
                    let trouble = match &breakpoint.catches {
                        Catch::Instruction(stop) => stop.test(&event.scene())?.1,
                        Catch::Write(_) => None,
                    };
                    Some((breakpoint.clone(), lane, trouble))
                });
                std::ops::ControlFlow::Break(())
            });
        }
        let thread = self.findings().first().and_then(|finding| finding.place.thread);
        let culprit = (0..self.launch().warp_size.lanes())
            .find(|&lane| Some(self.launch().thread_index(self.warp, lane)) == thread);
        self.lane = culprit.unwrap_or(self.lane);
        let Some((breakpoint, lane, trouble)) = caught else { return String::new() };
        let active = self.path().map_or(0, |path| path.lanes);
        let is_free =
            matches!(&breakpoint.catches, Catch::Instruction(stop) if !stop.has_condition());
        self.lane =
            if is_free && each(active).any(|lane| lane == self.lane) { self.lane } else { lane };
        let trouble = trouble.map(|why| format!(", which lane {lane} cannot work out: {why}"));
        self.describe_catch(&breakpoint) + &trouble.unwrap_or_default()
    }
}

/// `5` or `(1,2)`, as a linear index into a shape.
fn index(text: &str, shape: [u32; 3], what: &str) -> Result<u64, String> {
    let parts: Option<Vec<u64>> =
        text.trim_matches(['(', ')']).split(',').map(|part| part.trim().parse().ok()).collect();
    let [width, height, depth] = shape.map(u64::from);
    let found = match parts.as_deref() {
        Some(&[linear]) => Some(linear),
        Some(&[x, y]) if x < width && y < height => Some(x + width * y),
        Some(&[x, y, z]) if x < width && y < height && z < depth => {
            Some(x + width * (y + height * z))
        }
        _ => None,
    };
    let count = width * height * depth;
    found
        .filter(|&linear| linear < count)
        .ok_or(format!("`{text}` is no {what}; they go from 0 to {}", count - 1))
}
