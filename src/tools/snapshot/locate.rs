//! Runs a launch beside its stored listing, and stops at the first turn that differs.
//!
//! A listing is in the order of the code, so it takes a run to tell which difference comes first.

use std::collections::hash_map::Entry::Vacant;
use std::ops::ControlFlow;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag};
use warpstep_isa::lanes::Mask;

use super::flow::place;
use super::stored::Listed;
use super::table::Entry;
use super::turn::{Aspect, Turn, is_branch};
use super::{choice, warps};
use crate::device::{Execution, Executor, Observed, Plain};
use crate::engine::{Jobs, Launch, Memory, Observer, OnProgress, Pc, Step, lane_list};
use crate::ir::script::SnapshotSpec;

const DOUBT: &str = "\nA digest may hide an earlier difference; `block` and `full` keep more.";

/// How an instruction of the new listing stands to the old one.
enum Match<'a> {
    Same { old: &'a Listed<'a>, new: &'a Listed<'a>, removed_before: Option<&'a str> },
    New { in_place_of: Option<&'a str> },
}

/// The stored turns that a warp has yet to take at one instruction.
struct Cursor<'a> {
    turns: Option<Box<dyn Iterator<Item = &'a Turn> + 'a>>,
    taken: u64,
}

pub struct Locator<'a> {
    spec: &'a SnapshotSpec,
    matches: FxHashMap<Pc, Match<'a>>,
    /// The kept launches that come before the one that differs.
    launches_to_pass: usize,
    launched: u64,
    /// By block.
    cursors: FxHashMap<u64, FxHashMap<(usize, Pc, Aspect), Cursor<'a>>>,
    /// Whether a turn has gone by that could not be compared, since only a digest is kept of it.
    was_blind: bool,
    pub found: Option<String>,
}

impl<'a> Locator<'a> {
    /// `code` has the instructions of the new listing.
    pub fn new(
        spec: &'a SnapshotSpec,
        launch: usize,
        [old, new]: [&'a [Listed<'a>]; 2],
        code: &[Pc],
    ) -> Self {
        let [old_opcodes, new_opcodes] =
            [old, new].map(|listing| listing.iter().map(Listed::opcode).collect::<Vec<_>>());
        let edits = similar::capture_diff_slices(Algorithm::Myers, &old_opcodes, &new_opcodes);
        let mut matches = FxHashMap::default();
        let mut removed: Option<&Listed<'_>> = None;
        for (tag, olds, news) in edits.iter().map(|edit| edit.as_tag_tuple()) {
            for (offset, at) in news.enumerate() {
                let old = old[olds.clone()].get(offset);
                let found = match old {
                    Some(old) if tag == DiffTag::Equal => {
                        // With other lanes, it may only have been on a path that is now not taken.
                        let removed = removed.take().filter(|removed| {
                            Rc::ptr_eq(
                                &removed.tables[&Aspect::Active],
                                &old.tables[&Aspect::Active],
                            )
                        });
                        Match::Same {
                            old,
                            new: &new[at],
                            removed_before: removed.map(Listed::opcode),
                        }
                    }
                    _ => Match::New { in_place_of: old.map(Listed::opcode) },
                };
                matches.insert(code[at], found);
            }
            removed = old[olds].last().filter(|_| tag == DiffTag::Delete);
        }
        let cursors = FxHashMap::default();
        Self {
            spec,
            matches,
            launches_to_pass: launch,
            launched: 0,
            cursors,
            was_blind: false,
            found: None,
        }
    }

    /// How a step differs from the stored listing, if it does.
    fn compare(&mut self, step: &Step<'_>) -> Option<String> {
        let (old, new) = match *self.matches.get(&step.pc)? {
            Match::New { in_place_of: None } => return Some("this did not run before".into()),
            Match::New { in_place_of: Some(old) } => {
                return Some(format!("this runs in place of `{old}`"));
            }
            Match::Same { removed_before: Some(old), .. } => {
                return Some(format!("the `{old}` before this no longer runs"));
            }
            Match::Same { old, new, .. } => (old, new),
        };
        Aspect::ALL.into_iter().find_map(|aspect| self.compare_aspect(step, aspect, [old, new]))
    }

    fn compare_aspect(
        &mut self,
        step: &Step<'_>,
        aspect: Aspect,
        [old, new]: [&'a Listed<'a>; 2],
    ) -> Option<String> {
        let Step { active, executed, .. } = *step;
        let size = step.launch.warp_size;
        let verb = if is_branch(step.instruction()) { "jump" } else { "execute it" };
        let now = match aspect {
            Aspect::Guard => Turn::Lanes { active, executed, size },
            _ => Turn::of(step, aspect, self.spec)?,
        };
        let cursors = self.cursors.entry(step.block.index()).or_default();
        let key = (step.warp, step.pc, aspect);
        let table = old.tables.get(&aspect);
        if let Vacant(place) = cursors.entry(key) {
            let warp = warps::locate(step.launch, step.block.index(), step.warp);
            let turns = match table.map(|table| table.entry(warp)) {
                Some(Entry::In(group)) if let Some(turns) = &group.turns => Some(turns.unfold()),
                Some(Entry::In(was)) => match new.tables.get(&aspect).map(|it| it.entry(warp)) {
                    // Other active lanes follow from some branch, which says more.
                    Some(Entry::In(is))
                        if is.summary != was.summary && aspect != Aspect::Active =>
                    {
                        self.was_blind = true;
                        return Some(in_some_turn(aspect, verb));
                    }
                    Some(Entry::In(is)) if is.summary == was.summary => None,
                    _ => {
                        self.was_blind = true;
                        None
                    }
                },
                Some(Entry::Absent) => return Some("this warp did not run this before".into()),
                Some(Entry::Unknown) => {
                    self.was_blind = true;
                    None
                }
                None => None,
            };
            place.insert(Cursor { turns, taken: 0 });
        }
        let cursor = cursors.get_mut(&key)?;
        cursor.taken += 1;
        let was = match cursor.turns.as_mut().map(Iterator::next) {
            Some(Some(was)) => was.clone(),
            Some(None) => return Some(format!("it now takes a turn {}", cursor.taken)),
            None if aspect == Aspect::Guard && table.is_none() => {
                Turn::Lanes { active, executed: if old.never_passes { 0 } else { active }, size }
            }
            None => return None,
        };
        let change = match (&was, &now) {
            _ if was == now => return None,
            (&Turn::Lanes { executed: was, .. }, &Turn::Lanes { executed: now, .. }) => {
                lanes_that_changed(
                    was,
                    now,
                    if aspect == Aspect::Active { "reach it" } else { verb },
                )
            }
            _ => format!("the {}s are now {now}; they were {was}", aspect.key(false)),
        };
        Some(if cursor.taken == 1 { change } else { format!("{change}, in turn {}", cursor.taken) })
    }
}

/// `lanes 8-15 now jump, and lane 3 no longer jumps`.
fn lanes_that_changed(was: Mask, now: Mask, verb: &str) -> String {
    let clause = |lanes: Mask, when: &str| {
        let (word, object) = verb.split_at(verb.find(' ').unwrap_or(verb.len()));
        let ending = match (lanes.count_ones(), word) {
            (1, "reach") => "es",
            (1, _) => "s",
            _ => "",
        };
        (lanes != 0).then(|| format!("{} {when} {word}{ending}{object}", lane_list(lanes)))
    };
    let clauses = [clause(now & !was, "now"), clause(was & !now, "no longer")];
    match clauses.into_iter().flatten().collect::<Vec<_>>() {
        none if none.is_empty() => "other lanes reach it".into(),
        clauses => clauses.join(", and "),
    }
}

fn in_some_turn(aspect: Aspect, verb: &str) -> String {
    let what = match aspect {
        Aspect::Guard => format!("other lanes {verb}"),
        _ => format!("the {}s differ", aspect.key(false)),
    };
    format!("{what} in some turn, of which only a digest is kept")
}

/// The locator, for the time of one launch.
struct Watch<'a, 'b>(&'b mut Locator<'a>, &'b Launch);

impl Observer for Watch<'_, '_> {
    fn watches(&self, block: u64) -> bool {
        choice::keeps_block(self.0.spec, self.1, block)
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let Self(locator, launch) = self;
        let block = step.block.index();
        if choice::keeps_warp(locator.spec, step.warp)
            && let Some(change) = locator.compare(step)
        {
            let place = place(launch, step.pc);
            let (line, instruction) = place.split_once(": ").unwrap_or((&place, ""));
            let block = launch.block_name(block);
            let warp = step.warp;
            let doubt = if locator.was_blind { DOUBT } else { "" };
            locator.found = Some(format!(
                "{block}, warp {warp}, at {line}: {change}\n    {instruction}{doubt}"
            ));
        }
        if step.block.is_finished() {
            locator.cursors.remove(&block);
        }
        match locator.found.is_some() || step.fault.is_some() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}

impl Executor for Locator<'_> {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        self.launched += 1;
        let is_kept = choice::keeps_launch(self.spec, self.launched, launch);
        if !is_kept || self.launches_to_pass > 0 {
            self.launches_to_pass -= usize::from(is_kept);
            return Plain.execute(launch, memory, jobs, progress);
        }
        let mut execution =
            Observed(&mut Watch(self, launch)).execute(launch, memory, jobs, progress);
        execution.outcome.abandoned = true;
        execution
    }
}
