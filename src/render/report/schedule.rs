//! The first cycles of the first SM, for the page's timeline.

use std::io::Sink;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use crate::engine::Launch;
use crate::render::time::{Filter, Timeline};
use crate::timing::{Moment, State, Watcher};
use crate::tools::Selection;

const MOST_CYCLES: u64 = 4000;
const MOST_SPANS: usize = 12_000;
const MOST_WARPS: usize = 96;
const TABLE_CYCLES: u64 = 200;

/// Its first cycle, its length, the key of what it waits for or `issue`, and its source line.
type Span = (u64, u64, String, u32);

#[derive(Serialize)]
pub struct Schedule {
    /// By block and warp.
    #[serde(serialize_with = "as_list")]
    warps: IndexMap<(u64, usize), Vec<Span>>,
    cycles: u64,
    #[serde(skip)]
    spans: usize,
    /// The rows that `time --timeline` prints for its first cycles.
    #[serde(serialize_with = "as_rows")]
    table: Timeline<Sink>,
    table_cycles: u64,
}

impl Default for Schedule {
    fn default() -> Self {
        let all = Selection::default;
        let cycles = (0..=TABLE_CYCLES - 1).into();
        let filter = Filter { sms: all(), blocks: all(), warps: all(), cycles };
        let table = Timeline::tabulating(filter);
        Self { warps: IndexMap::new(), cycles: 0, spans: 0, table, table_cycles: 0 }
    }
}

fn as_rows<S: Serializer>(timeline: &Timeline<Sink>, to: S) -> Result<S::Ok, S::Error> {
    // The first names the launch, which the page does too.
    to.collect_seq(timeline.table().iter().skip(1))
}

fn as_list<S: Serializer>(
    warps: &IndexMap<(u64, usize), Vec<Span>>,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_seq(warps.iter().map(|(&(block, warp), spans)| (block, warp, spans)))
}

impl Schedule {
    fn is_full(&self) -> bool {
        self.cycles >= MOST_CYCLES || self.spans >= MOST_SPANS || self.warps.len() > MOST_WARPS
    }
}

impl Watcher for Schedule {
    fn watches(&self, sm: u64, _: u64, _: u64) -> bool {
        sm == 0 && !self.is_full()
    }

    fn cycle(&mut self, launch: &Launch, moment: &Moment<'_>) {
        if self.is_full() {
            return;
        }
        self.cycles = moment.cycle + 1;
        self.table_cycles = self.cycles.min(TABLE_CYCLES);
        self.table.cycle(launch, moment);
        for state in moment.warps {
            let doing =
                if let State::Waits(reason) = state.state { reason.key() } else { "issue".into() };
            let spans = self.warps.entry((state.block, state.warp)).or_default();
            let line = launch.shown_line(state.pc);
            match spans.last_mut().filter(|span| (&span.2, span.3) == (&doing, line)) {
                Some(span) => span.1 += 1,
                None => {
                    spans.push((moment.cycle, 1, doing, line));
                    self.spans += 1;
                }
            }
        }
    }

    fn end_launch(&mut self, launch: &Launch) {
        self.table.end_launch(launch);
    }
}
