//! The timeline in the Trace Event format: a process for each SM, and a track for each warp.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::Filter;
use crate::engine::Launch;
use crate::timing::{Moment, State, WarpState, Watcher};

/// What one warp has been doing since `first`.
struct Slice {
    process: usize,
    track: usize,
    first: u64,
    count: u64,
    state: WarpState,
}

pub struct Perfetto<W> {
    filter: Filter,
    out: W,
    /// By SM, block and warp.
    open: BTreeMap<(u64, u64, usize), Slice>,
    /// By SM, for this launch.
    processes: BTreeMap<u64, usize>,
    /// Where this launch starts, and where the last one so far ends.
    cycles: (u64, u64),
    identifiers: usize,
    is_started: bool,
    failure: Option<io::Error>,
}

impl<W: Write> Perfetto<W> {
    pub fn new(filter: Filter, out: W) -> Self {
        let (open, processes) = Default::default();
        Self {
            filter,
            out,
            open,
            processes,
            cycles: (0, 0),
            identifiers: 0,
            is_started: false,
            failure: None,
        }
    }

    /// Says whether any cycle passed the filter.
    pub fn finish(mut self) -> io::Result<bool> {
        let start = if self.is_started { "" } else { "{\"traceEvents\":[" };
        self.failure.map_or(Ok(()), Err)?;
        writeln!(self.out, "{start}\n]}}")?;
        self.out.flush().map(|()| self.is_started)
    }

    fn write(&mut self, event: &Value) {
        let before =
            if std::mem::replace(&mut self.is_started, true) { "," } else { "{\"traceEvents\":[" };
        if self.failure.is_none() {
            self.failure = write!(self.out, "{before}\n{event}").err();
        }
    }

    /// Names a new process, or a new track of one.
    fn declare(&mut self, process: Option<usize>, name: String) -> usize {
        self.identifiers += 1;
        let id = self.identifiers;
        let kind = if process.is_some() { "thread_name" } else { "process_name" };
        self.write(&json!({ "ph": "M", "name": kind, "pid": process.unwrap_or(id), "tid": id, "args": { "name": name } }));
        id
    }

    fn close(&mut self, Slice { process, track, first, count, state }: Slice, launch: &Launch) {
        let instruction = launch.module.sources.compact(launch.instruction(state.pc).span);
        let (category, name) = match state.state {
            State::Issues { .. } => ("issue", instruction.as_str()),
            State::Waits(reason) => ("stall", reason.name()),
        };
        self.write(&json!({
            "ph": "X", "cat": category, "name": name, "pid": process, "tid": track,
            "ts": self.cycles.0 + first, "dur": count,
            "args": { "line": launch.line(state.pc), "instruction": instruction },
        }));
    }

    /// Closes the slices for which `is_over` holds.
    fn close_all(&mut self, launch: &Launch, is_over: impl Fn(u64, &Slice) -> bool) {
        let over: Vec<_> = self.open.extract_if(.., |key, slice| is_over(key.0, slice)).collect();
        over.into_iter().for_each(|(_, slice)| self.close(slice, launch));
    }
}

impl<W: Write> Watcher for Perfetto<W> {
    fn watches(&self, sm: u64, block: u64, cycle: u64) -> bool {
        self.failure.is_none()
            && cycle <= self.filter.cycles.last()
            && self.filter.watches(sm, block)
    }

    fn cycle(&mut self, launch: &Launch, moment: &Moment<'_>) {
        let Moment { sm, cycle, .. } = *moment;
        for state in self.filter.warps(moment) {
            let key = (sm, state.block, state.warp);
            let mut known = None;
            if let Some(slice) = self.open.get_mut(&key) {
                if slice.state == state && slice.first + slice.count == cycle {
                    slice.count += 1;
                    continue;
                }
                known = Some((slice.process, slice.track));
            }
            let (process, track) = known.unwrap_or_else(|| {
                let name = format!("{}, SM {sm}", launch.function().display_name());
                let process =
                    self.processes.get(&sm).copied().unwrap_or_else(|| self.declare(None, name));
                self.processes.insert(sm, process);
                (
                    process,
                    self.declare(
                        Some(process),
                        format!("block {} warp {}", state.block, state.warp),
                    ),
                )
            });
            let new = Slice { process, track, first: cycle, count: 1, state };
            self.open.insert(key, new).into_iter().for_each(|old| self.close(old, launch));
        }
        self.cycles.1 = self.cycles.1.max(self.cycles.0 + cycle + 1);
        if cycle.is_multiple_of(1024) {
            let is_resident =
                |old: &WarpState| moment.warps.iter().any(|state| state.block == old.block);
            self.close_all(launch, |on, slice| on == sm && !is_resident(&slice.state));
        }
    }

    fn end_launch(&mut self, launch: &Launch) {
        self.close_all(launch, |_, _| true);
        self.processes.clear();
        self.cycles.0 = self.cycles.1;
    }
}
