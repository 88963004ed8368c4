//! When the work of streams is done, and how the host waits for it.
//!
//! Work is done as soon as it is given, as if the GPU were endlessly fast, so a run is repeatable. Two
//! things stay in a queue, with all that comes after them. One is a launch that waits for something
//! else. The other is a callback, which is held until something needs it: once it has run, the host may
//! know through it that its stream has got that far, and a missing wait could no longer be seen.
//!
//! While anything is queued, a thread in the program makes the call "tick", so that the queue moves
//! even if the host code makes no call.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::footprint::{Footprint, Use};
use super::in_flight::Work;
use super::modules::short_name;
use super::order::{Clock, Stamp, Stream};
use super::suspended::{State, Suspended};
use super::transfer::Transfer;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::engine::{BufferId, Launch};

/// A callback starts anyway once the host has given no work for this long: it may be waiting for it.
const HOLD: Duration = Duration::from_millis(500);
/// A host that goes on giving work may be waiting too, so nothing is held for longer than this.
const LONGEST_HOLD: Duration = Duration::from_secs(3);
/// Calls wait this long for a running callback, which may itself be waiting for the host.
const CALLBACK_PATIENCE: Duration = Duration::from_secs(1);
/// A launch that waits is given this long for help from the host's other threads.
const LAUNCH_PATIENCE: Duration = Duration::from_secs(10);
/// A wait gives busy launches this many slices before it takes one to its end.
const BUSY_SLICES: u32 = 16;
const TURNS_AT_ONCE: u64 = 64;

pub enum Task {
    Launch(Box<Launch>),
    Suspended(Box<Suspended>),
    Transfer(Transfer),
    /// Of the event with this handle.
    Record(u64),
    /// A prefetch. It changes nothing, but orders other work as any task does.
    Hint,
    Allocate(BufferId),
    Free(BufferId),
    Callback {
        function: u64,
        data: u64,
        runs_after_fault: bool,
    },
    RunningCallback,
}

pub struct Operation {
    pub work: Work,
    pub task: Task,
}

pub struct Queue {
    streams: BTreeMap<Stream, VecDeque<Operation>>,
    /// What the host or later work has needed.
    needed: Clock,
    /// The stream whose callback is running, and since when.
    callback: Option<(Stream, Instant)>,
    /// False once the host has been seen to wait for a callback by its own means.
    holds_callbacks: bool,
    /// When work was last given, or got anywhere.
    last_progress: Instant,
    /// Since when a callback or a busy launch could have gone on.
    held_since: Option<Instant>,
    /// Freed memory that the replay of a waiting launch still needs.
    kept_for_replay: Vec<(BufferId, Frames)>,
    /// How often a task has been done or resumed.
    turns: u64,
    has_ticker: bool,
    has_told_of_waiting: bool,
}

impl Queue {
    pub fn new() -> Self {
        Self {
            streams: BTreeMap::new(),
            needed: Clock::default(),
            callback: None,
            holds_callbacks: true,
            last_progress: Instant::now(),
            held_since: None,
            kept_for_replay: Vec::new(),
            turns: 0,
            has_ticker: false,
            has_told_of_waiting: false,
        }
    }

    fn heads(&self) -> impl Iterator<Item = &Operation> {
        self.streams.values().filter_map(VecDeque::front)
    }

    fn is_done(&self, clock: &Clock) -> bool {
        self.heads().all(|it| !clock.covers(it.work.stamp))
    }

    fn take(&mut self, stream: Stream) -> Option<Operation> {
        let operation = self.streams.get_mut(&stream)?.pop_front();
        self.streams.retain(|_, rest| !rest.is_empty());
        operation
    }

    fn put_back(&mut self, operation: Operation) {
        self.streams.entry(operation.work.stamp.stream).or_default().push_front(operation);
    }

    /// The launches that wait: the busy ones first, and then the oldest.
    fn suspended(&self) -> Vec<(State, Stamp)> {
        let state = |it: &Operation| match &it.task {
            Task::Suspended(launch) => Some((launch.state, it.work.stamp)),
            _ => None,
        };
        let mut all: Vec<_> = self.heads().filter_map(state).collect();
        all.sort_by_key(|(state, stamp)| (*state, stamp.number));
        all
    }

    /// Whether calls should wait for a callback, so that the two do not race.
    pub fn awaits_callback(&self) -> bool {
        self.callback.is_some_and(|(_, since)| since.elapsed() < CALLBACK_PATIENCE)
    }

    pub fn clocks_mut(&mut self) -> impl Iterator<Item = &mut Clock> {
        self.streams.values_mut().flatten().map(|it| &mut it.work.before)
    }

    pub fn held_callback(&self) -> Option<&Work> {
        self.heads().find(|it| matches!(it.task, Task::Callback { .. })).map(|it| &it.work)
    }
}

impl Runtime<'_> {
    /// Gives a stream a task. A wait for the returned clock is a wait for that.
    pub(super) fn enqueue(&mut self, call: &Call, stream: Stream, task: Task) -> Clock {
        let (stamp, before) = self.order.append(stream);
        let clock = before.with(stamp);
        if !matches!(task, Task::Record(_) | Task::Callback { .. }) {
            self.queue.needed.merge(&before);
        }
        let name = match &task {
            Task::Launch(launch) => format!("the launch of `{}`", short_name(launch.function())),
            _ => call.name.clone(),
        };
        let seems_blocking = matches!(task, Task::Transfer(_)) && !name.ends_with("Async");
        let work = Work { stamp, before, frames: call.frames, name, seems_blocking };
        self.queue.streams.entry(stream).or_default().push_back(Operation { work, task });
        self.advance();
        self.queue.last_progress = Instant::now();
        clock
    }

    /// Does all that can be done, the oldest first.
    fn advance(&mut self) {
        while !self.report.abandoned {
            if !self.queue.suspended().is_empty() {
                self.fetch_copied(&self.latest_call.clone());
            }
            let queue = &self.queue;
            let has_faulted = self.errors.fault().is_some();
            let is_ready = |it: &&Operation| match &it.task {
                _ if !queue.is_done(&it.work.before) => false,
                Task::Suspended(launch) => has_faulted || launch.has_news(&self.device.memory),
                Task::Callback { .. } => {
                    queue.callback.is_none()
                        && (!queue.holds_callbacks || queue.needed.covers(it.work.stamp))
                }
                Task::RunningCallback => false,
                _ => true,
            };
            let ready = queue.heads().filter(is_ready).map(|it| it.work.stamp);
            let Some(next) = ready.min_by_key(|stamp| stamp.number) else { return };
            self.perform(next.stream);
            self.queue.last_progress = Instant::now();
            // Two launches could go on answering each other until the host tells them to stop.
            self.queue.turns += 1;
            if self.queue.turns.is_multiple_of(TURNS_AT_ONCE) && self.queue.suspended().len() > 1 {
                return;
            }
        }
    }

    /// Does a stream's next task, or as much of it as can be done now.
    fn perform(&mut self, stream: Stream) {
        let Some(Operation { work, task }) = self.queue.take(stream) else { return };
        let fault = self.errors.fault();
        let rest = match task {
            // A device that has faulted runs nothing more, though the host may not know yet.
            Task::Launch(_) | Task::Suspended(_) if fault.is_some() => None,
            Task::Callback { runs_after_fault: false, .. } if fault.is_some() => None,
            Task::Launch(launch) => self.start(work, *launch),
            Task::Suspended(launch) => self.resume(work, launch),
            Task::Transfer(transfer) => return self.transfer(work, &transfer),
            Task::Record(event) => return self.streams.reach(event, work.stamp),
            Task::Allocate(id) => return self.claim_whole(work, id),
            Task::Free(id) => return self.free(work, id),
            Task::Callback { function, data, .. } => {
                self.host_has_seen(&work.before);
                self.print_output();
                self.queue.callback = Some((stream, Instant::now()));
                if !self.link.spawn(function, data, fault.map_or(0, |error| error.0)) {
                    self.tell_refusal(Diagnostic::new(
                        "the program has no room for a callback's thread",
                    ));
                    self.report.abandoned = true;
                }
                Some(Operation { work, task: Task::RunningCallback })
            }
            Task::Hint | Task::RunningCallback => None,
        };
        rest.into_iter().for_each(|rest| self.queue.put_back(rest));
    }

    fn free(&mut self, work: Work, id: BufferId) {
        let frames = work.frames;
        let may_be_done_with =
            |it: &Operation| matches!(&it.task, Task::Suspended(it) if it.may_have_handed_over(id));
        if self.queue.heads().any(may_be_done_with) {
            self.queue.kept_for_replay.push((id, frames));
        } else {
            self.claim_whole(work, id);
            self.release(id, frames);
        }
    }

    /// Frees what was kept for a replay. If a slice has `used` it again, the replay then finds that.
    pub(super) fn release_kept(&mut self, used: Option<&Footprint>) {
        let is_due = |id| used.map_or(self.queue.suspended().is_empty(), |it| it.uses(id));
        let (due, kept): (Vec<_>, _) =
            self.queue.kept_for_replay.iter().partition(|it| is_due(it.0));
        self.queue.kept_for_replay = kept;
        due.into_iter().for_each(|(id, frames)| self.release(id, frames));
    }

    /// Stream-ordered allocation and freeing count as writing all of the memory.
    fn claim_whole(&mut self, work: Work, id: BufferId) {
        if self.executor.checks() {
            let mut footprint = Footprint::default();
            footprint.add(id, Use::Write, 0..self.device.memory.buffer(id).bytes.len() as u64);
            self.check_order(work, &footprint);
        }
    }

    pub(super) fn host_has_seen(&mut self, clock: &Clock) {
        if !self.order.host.covers_all(clock) {
            self.order.host_has_seen(clock);
            self.in_flight.retire(&self.order.host);
            self.lift_guards();
        }
    }

    /// The host waits for some work, and learns of any fault. [`Error::REPEAT`] has it ask again.
    pub(super) fn wait(&mut self, clock: &Clock) -> Answer {
        let threads = || self.link.process().threads().saturating_sub(self.queue.has_ticker.into());
        let is_alone = self.queue.is_done(clock) || threads() <= 1;
        self.try_wait(clock, is_alone)
    }

    /// If the host `is_alone`, nothing that it does from now on can help a launch that waits.
    pub(super) fn try_wait(&mut self, clock: &Clock, is_alone: bool) -> Answer {
        if self.executor.checks() {
            self.fetch_copied(&self.latest_call.clone());
        }
        if !self.queue.is_done(clock) {
            self.queue.needed.merge(clock);
        }
        let mut slices = 0;
        while !self.queue.is_done(clock) && !self.report.abandoned {
            let turns = self.queue.turns;
            self.advance();
            let may_give_up = is_alone || self.queue.last_progress.elapsed() > LAUNCH_PATIENCE;
            match self.queue.suspended()[..] {
                _ if self.queue.is_done(clock) => break,
                _ if self.queue.callback.is_some() || !may_give_up => return Err(Error::REPEAT),
                _ if self.queue.turns > turns => {}
                [(State::Busy, _), _, ..] if slices < BUSY_SLICES => {
                    self.run_busy_launches();
                    slices += 1;
                }
                [(_, stamp), ..] => self.give_up_waiting(stamp.stream),
                [] => break,
            }
        }
        self.host_has_seen(clock);
        self.errors.sticky = self.errors.sticky.or(self.errors.pending.take());
        self.errors.sticky.map_or(Ok(()), Err)
    }

    fn run_busy_launches(&mut self) {
        let busy = self.queue.suspended().into_iter().filter(|(state, _)| *state == State::Busy);
        busy.for_each(|(_, stamp)| self.perform(stamp.stream));
    }

    fn give_up_waiting(&mut self, stream: Stream) {
        if let Some(Operation { work, task: Task::Suspended(launch) }) = self.queue.take(stream) {
            self.replay(work, *launch);
        }
    }

    pub(super) fn callback_returned(&mut self) {
        if let Some((stream, _)) = self.queue.callback.take() {
            self.perform(stream);
            self.advance();
        }
    }

    /// Comes before the program goes on.
    pub(super) fn keep_queue_moving(&mut self) {
        if !self.queue.streams.is_empty() && !self.queue.has_ticker {
            self.queue.has_ticker = self.link.spawn(0, 0, 0);
        }
    }

    /// Says whether more ticks are needed.
    pub(super) fn tick(&mut self) -> bool {
        let queue = &mut self.queue;
        let idle = queue.last_progress.elapsed();
        let is_ready = |it: &Operation| {
            matches!(it.task, Task::Callback { .. }) && queue.is_done(&it.work.before)
        };
        let has_callback = queue.heads().any(is_ready);
        let is_holding = has_callback || matches!(queue.suspended()[..], [(State::Busy, _), ..]);
        queue.held_since = is_holding.then(|| queue.held_since.unwrap_or_else(Instant::now));
        let is_overdue =
            idle > HOLD || queue.held_since.is_some_and(|since| since.elapsed() > LONGEST_HOLD);
        queue.holds_callbacks &= !(is_overdue && has_callback);
        self.advance();
        if is_overdue {
            self.run_busy_launches();
        }
        let waiting = self.queue.heads().find(|it| matches!(it.task, Task::Suspended(_)));
        if let Some(Operation { work, .. }) =
            waiting.filter(|_| idle > 2 * LAUNCH_PATIENCE && !self.queue.has_told_of_waiting)
        {
            let (frames, message) =
                (work.frames, format!("{} still waits for the host or for other work", work.name));
            self.queue.has_told_of_waiting = true;
            self.warn(&frames, Diagnostic::new(message));
        }
        self.queue.has_ticker = !self.queue.streams.is_empty();
        self.queue.has_ticker
    }

    /// The program has ended, so a launch that still waits gets no more help.
    pub(super) fn end_launches(&mut self) {
        self.queue.holds_callbacks = true;
        self.queue.needed = Clock::default();
        self.advance();
        while let Some(&(_, stamp)) =
            self.queue.suspended().first().filter(|_| !self.report.abandoned)
        {
            self.give_up_waiting(stamp.stream);
            self.advance();
        }
    }
}
