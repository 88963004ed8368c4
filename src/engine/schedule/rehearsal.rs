//! The ways to run a launch under an observer, none of which watches an endless one for minutes.
//!
//! The watchdog's verdict does not depend on who watches, so under a slow observer it would come
//! late. Runs repeat exactly, though. Once watching has taken a while, a copy of the launch runs
//! ahead with no observer. If the watchdog stops the copy, the launch ends as the copy did.

use std::collections::BTreeSet;

use super::grid::Grid;
use super::outcome::{OnProgress, Outcome};
use super::pool::Jobs;
use crate::base::limits;
use crate::engine::compile::launch::Launch;
use crate::engine::exec::observer::{Observer, ParallelObserver};
use crate::engine::memory::global::Memory;
use crate::engine::results::event::BufferId;
use crate::engine::results::finding::Finding;

/// The steps that the copy may take for each that the watched launch has cost.
const LEAD: u64 = 8;

/// What is known of how a watched launch will end.
#[derive(Default)]
pub enum Rehearsal {
    #[default]
    NotStarted,
    Running(Box<(Grid, Memory)>),
    Finishes,
    /// The watchdog stops it, in this state.
    Stalls(Box<(Grid, Memory)>),
    /// It faults after this many steps, unless the observer lets the fault pass.
    Faults(Box<Finding>, u64),
}

impl Rehearsal {
    /// Of a launch that has been run to its end with no observer. `memory` matters only if it stalled.
    fn of_ended(grid: Grid, memory: Memory) -> Self {
        match grid.fault {
            None => Self::Finishes,
            Some(_) if grid.has_stalled => Self::Stalls(Box::new((grid, memory))),
            Some(fault) => Self::Faults(Box::new(fault), grid.steps),
        }
    }

    /// Follows a watched round that left more to do. Says whether that is still so.
    pub fn after_round(
        &mut self,
        launch: &Launch,
        grid: &mut Grid,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> bool {
        let cost = grid.steps + grid.watching;
        if cost <= patience(launch) {
            return true;
        }
        if let Self::NotStarted = self {
            *self = Self::Running(Box::new((grid.clone(), memory.clone())));
        }
        while let Self::Running(copy) = self
            && copy.0.steps < LEAD.saturating_mul(cost)
        {
            if !copy.0.round(launch, &mut copy.1, jobs, None) {
                let (grid, memory) = std::mem::take(&mut **copy);
                *self = Self::of_ended(grid, memory);
            }
            grid.tell(launch, progress);
        }
        match self {
            Self::Stalls(end) => {
                *grid = std::mem::take(&mut end.0);
                memory.replace(std::mem::take(&mut end.1));
            }
            // The launch has failed, and nothing says that what follows the fault will ever end.
            Self::Faults(fault, steps)
                if grid.steps > *steps && grid.cost_since_finish > patience(launch) =>
            {
                grid.fault = Some((**fault).clone());
            }
            _ => {}
        }
        grid.is_running()
    }
}

/// The buffers that a launch writes, if it is known to end without a fault.
pub type Writes = Option<BTreeSet<BufferId>>;

/// Runs a launch at full speed, for at most so many rounds, to see what it writes and how it ends.
/// It leaves memory as it was.
pub fn rehearse(
    launch: &Launch,
    memory: &mut Memory,
    jobs: &Jobs,
    most_rounds: usize,
    progress: &mut OnProgress<'_>,
) -> (Writes, Rehearsal) {
    let mut grid = Grid::default();
    let (ends, changes) = memory.trial(|memory| {
        let ends = (0..most_rounds).any(|_| {
            grid.tell(launch, progress);
            !grid.round(launch, memory, jobs, None)
        });
        (ends, grid.has_stalled.then(|| memory.changes()))
    });
    if !ends {
        return (None, Rehearsal::NotStarted);
    }
    let end = changes.map_or_else(Memory::default, |changes| {
        let mut end = memory.clone();
        end.restore(&changes);
        end
    });
    (grid.fault.is_none().then(|| grid.written().clone()), Rehearsal::of_ended(grid, end))
}

/// What watching a launch may cost before it matters whether the launch ends.
fn patience(launch: &Launch) -> u64 {
    launch.config.max_steps.unwrap_or(limits::STALLED_WORK / 2)
}

/// Shows an observer a launch that has been run before, or only its start if it `stalls`.
/// It leaves memory as it was.
pub fn replay(
    launch: &Launch,
    memory: &mut Memory,
    jobs: &Jobs,
    observer: &mut dyn Observer,
    stalls: bool,
    progress: &mut OnProgress<'_>,
) {
    let most = if stalls { patience(launch) / 4 } else { u64::MAX };
    let mut grid = Grid::default();
    memory.trial(|memory| {
        while grid.round(launch, memory, jobs, Some(observer)) && grid.steps + grid.watching < most
        {
            grid.tell(launch, progress);
        }
    });
}

/// Runs a launch until the observer has seen enough. Unless the launch is `known_to_end`,
/// it also stops once no block has finished for a good while. `None` says that it stopped early.
pub fn observe_in_parallel(
    launch: &Launch,
    memory: &mut Memory,
    jobs: &Jobs,
    observer: &dyn ParallelObserver,
    known_to_end: bool,
    progress: &mut OnProgress<'_>,
) -> Option<Outcome> {
    let most = if known_to_end { u64::MAX } else { patience(launch) / 8 };
    let mut grid = Grid::default();
    let mut finished = 0;
    let mut steps_at_finish = 0;
    while grid.parallel_round(launch, memory, jobs, observer) {
        if grid.finished_blocks() > finished {
            finished = grid.finished_blocks();
            steps_at_finish = grid.steps;
        }
        if observer.has_seen_enough() || grid.steps - steps_at_finish > most {
            return None;
        }
        grid.tell(launch, progress);
    }
    Some(grid.outcome(launch))
}

/// Runs a launch to its end under an observer. It sees only the start of a launch that never ends.
pub fn observe(
    launch: &Launch,
    memory: &mut Memory,
    jobs: &Jobs,
    observer: &mut dyn Observer,
    mut rehearsal: Rehearsal,
    progress: &mut OnProgress<'_>,
) -> Outcome {
    let mut grid = Grid::default();
    while grid.round(launch, memory, jobs, Some(observer))
        && rehearsal.after_round(launch, &mut grid, memory, jobs, progress)
    {
        grid.tell(launch, progress);
    }
    grid.outcome(launch)
}
