//! The source lines of a launch's functions, with the counts of each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::access::Touch;
use super::sampling::SamplingPass;
use crate::base::counters::Counters;
use crate::base::show::short_place;
use crate::engine::{Launch, Pc, Profile};
use crate::timing::Timing;

/// Beyond this many, only the lines that ran most often are kept.
const MOST_ROWS: usize = 6000;
const MOST_LETTERS: usize = 200;

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(skip)]
    place: (u32, u32),
    /// Into [`Listing::files`].
    file: usize,
    line: u32,
    text: String,
    /// The compiler's source line, as `kernel.cu:12`, and its text where it could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cuda: Option<String>,
    /// Executions, thread instructions, transactions, bank conflicts and stall cycles.
    counts: [u64; 5],
    /// Its costliest access.
    #[serde(skip_serializing_if = "Option::is_none")]
    touch: Option<Touch>,
    /// The first block and warp to run it.
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<(u64, usize)>,
}

#[derive(Serialize)]
pub struct Listing {
    files: Vec<String>,
    rows: Vec<Row>,
    rows_left_out: usize,
    /// By [`Pc`].
    #[serde(skip)]
    row_of: Vec<Option<usize>>,
}

fn shorten(text: &str) -> String {
    text.trim_end().chars().take(MOST_LETTERS).collect()
}

impl Listing {
    pub fn new(launch: &Launch, profile: &Profile, sampling: &SamplingPass) -> Self {
        let module = &launch.module;
        let mut rows = BTreeMap::<_, Row>::new();
        let place = |pc: Pc| (launch.instruction(pc).span.file, launch.line(pc));
        for function in launch.functions().map(|id| module.function(id)) {
            let source = module.sources.file(function.span);
            let end = function.code.last().map_or(function.span, |end| end.span);
            let is_compiled = function.target.is_some();
            for line in module.sources.line(function.span)..=module.sources.line(end) {
                // A compiler's declarations and notes would bury its instructions.
                let text = source.line(line).trim();
                if !is_compiled
                    || text.ends_with(':') && !text.starts_with("$L__tmp")
                    || line == module.sources.line(function.span)
                {
                    rows.entry((function.span.file, line)).or_default();
                }
            }
        }
        for (pc, counters) in (0..).zip(&profile.instructions) {
            let row = rows.entry(place(pc)).or_default();
            let instruction = launch.instruction(pc);
            let Counters {
                global_load,
                global_store,
                global_atomic,
                shared_load,
                shared_store,
                shared_atomic,
                ..
            } = counters;
            let transactions = [global_load, global_store, global_atomic].map(|it| it.transactions);
            let conflicts = [shared_load, shared_store, shared_atomic].map(|it| it.bank_conflicts);
            let own = [
                counters.warp_instructions,
                counters.thread_instructions,
                transactions.iter().sum(),
                conflicts.iter().sum(),
            ];
            row.counts.iter_mut().zip(own).for_each(|(sum, count)| *sum += count);
            let line = module.sources.origin(instruction.span);
            let name = |line| short_place(&module.sources, line);
            row.origin = line.map(name).or(module.origin(instruction));
            row.cuda =
                line.map(|line| shorten(module.sources.file(line).line(launch.shown_line(pc))));
            row.touch = row.touch.take().or(sampling.costliest.get(&pc).cloned());
            row.first = row.first.or(sampling.firsts[pc as usize]);
        }
        let mut rows: Vec<_> = rows.into_iter().map(|(place, row)| Row { place, ..row }).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.counts[0]));
        let rows_left_out = rows.split_off(rows.len().min(MOST_ROWS)).len();
        rows.sort_by_key(|row| row.place);
        for row in &mut rows {
            (row.file, row.line) = (row.place.0 as usize, row.place.1);
            row.text = shorten(module.sources.files[row.file].line(row.line));
        }
        let row_of = (0..launch.code_len() as Pc)
            .map(|pc| rows.binary_search_by_key(&place(pc), |row| row.place).ok());
        let files = module.sources.files.iter().map(|file| file.name.clone()).collect();
        Self { files, row_of: row_of.collect(), rows, rows_left_out }
    }

    pub fn row_of(&self, pc: Pc) -> Option<usize> {
        self.row_of[pc as usize]
    }

    pub fn costliest(&self, pc: Pc) -> Option<&Touch> {
        self.rows[self.row_of(pc)?].touch.as_ref()
    }

    /// Adds what is only known once the launch has been timed.
    pub fn annotate(&mut self, timing: Option<&Timing>) {
        for line in timing.iter().flat_map(|timing| &timing.lines) {
            if let Ok(at) =
                self.rows.binary_search_by_key(&(line.span.file, line.line), |row| row.place)
            {
                self.rows[at].counts[4] = line.stalls.total();
            }
        }
    }
}
