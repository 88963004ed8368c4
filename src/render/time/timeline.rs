//! The table of cycles: who issues what, and who waits for what. It is written as the cycles pass.

use std::io::{self, Write};

use serde_json::json;

use crate::base::diagnostic::plural;
use crate::base::show::visible;
use crate::engine::Launch;
use crate::runner::kernel::title;
use crate::timing::{Moment, Reason, State, WarpState, Watcher};
use crate::tools::Selection;

/// More idle cycles in a row than this are shown as one range.
const IDLE_ROWS: u64 = 8;
/// More warps than this that wait for one reason are only counted.
const WARPS_NAMED: usize = 6;
const INSTRUCTION_WIDTH: usize = 44;

/// Which part of a timeline is wanted.
#[derive(Clone)]
pub struct Filter {
    pub sms: Selection,
    pub blocks: Selection,
    pub warps: Selection,
    pub cycles: Selection,
}

impl Filter {
    pub fn watches(&self, sm: u64, block: u64) -> bool {
        let is_default = self.sms.is_all() && self.blocks.is_all();
        if is_default { sm == 0 } else { self.sms.contains(sm) && self.blocks.contains(block) }
    }

    pub fn warps(&self, moment: &Moment<'_>) -> Vec<WarpState> {
        let is_wanted = |state: &&WarpState| {
            self.blocks.contains(state.block) && self.warps.contains(state.warp as u64)
        };
        let is_shown = self.cycles.contains(moment.cycle);
        moment.warps.iter().filter(|_| is_shown).filter(is_wanted).copied().collect()
    }
}

/// Cycles in a row of one SM in which its warps do the same.
struct Span {
    sm: u64,
    first: u64,
    count: u64,
    warps: Vec<WarpState>,
}

pub struct Timeline<W> {
    filter: Filter,
    /// Then it writes the inside of a JSON array.
    is_json: bool,
    out: W,
    pending: Option<Span>,
    /// The SM whose heading was written last in this launch.
    heading: Option<u64>,
    launch: usize,
    rows: u64,
    failure: Option<io::Error>,
    /// For a page, which lays them out itself.
    table: Option<Vec<Cells>>,
}

/// The cycle, the warp that issues, its line, its instruction, and who waits for what.
pub type Cells = [String; 5];

impl Timeline<io::Sink> {
    /// One that keeps its rows, and writes nothing.
    pub fn tabulating(filter: Filter) -> Self {
        Self { table: Some(Vec::new()), ..Self::new(filter, false, io::sink()) }
    }

    pub fn table(&self) -> &[Cells] {
        self.table.as_deref().unwrap_or_default()
    }
}

impl<W: Write> Timeline<W> {
    pub fn new(filter: Filter, is_json: bool, out: W) -> Self {
        Self {
            filter,
            is_json,
            out,
            pending: None,
            heading: None,
            launch: 0,
            rows: 0,
            failure: None,
            table: None,
        }
    }

    /// Returns how many rows passed the filter.
    pub fn finish(self) -> io::Result<u64> {
        self.failure.map_or(Ok(self.rows), Err)
    }

    fn flush(&mut self, launch: &Launch) {
        if let Some(span) = self.pending.take().filter(|_| self.failure.is_none()) {
            let written =
                if self.is_json { self.object(&span, launch) } else { self.text(&span, launch) };
            (self.failure, self.rows) = (written.err(), self.rows + 1);
        }
    }

    fn object(&mut self, span: &Span, launch: &Launch) -> io::Result<()> {
        let mut issued = Vec::new();
        let mut waiting = Vec::new();
        for &WarpState { block, warp, pc, state } in &span.warps {
            let line = launch.line(pc);
            match state {
                State::Issues { active } => {
                    issued.push(
                        json!({ "block": block, "warp": warp, "line": line, "active": active }),
                    );
                }
                State::Waits(reason) => {
                    waiting.push(json!({ "block": block, "warp": warp, "line": line, "reason": reason.key() }));
                }
            }
        }
        let row = json!({
            "launch": self.launch, "sm": span.sm, "cycle": span.first, "cycles": span.count,
            "issued": issued, "waiting": waiting,
        });
        writeln!(self.out, "{}{row}", if self.rows > 0 { "," } else { "" })
    }

    fn text(&mut self, span: &Span, launch: &Launch) -> io::Result<()> {
        let names_blocks = launch.blocks() > 1;
        let name = |state: &WarpState| match names_blocks {
            true => format!("b{}.w{}", state.block, state.warp),
            false => format!("w{}", state.warp),
        };
        let width = if names_blocks { launch.blocks().to_string().len() + 5 } else { 4 };
        let mut row = |cycle: &str, warp: &str, line: &str, instruction: &str, waiting: &str| {
            if let Some(table) = &mut self.table {
                table.push([cycle, warp, line, instruction, waiting].map(str::to_owned));
            }
            let text = format!(
                "{cycle:>11}  {warp:width$}  {line:>4}  {instruction:INSTRUCTION_WIDTH$}  {waiting}"
            );
            writeln!(self.out, "{}", visible(text.trim_end()))
        };
        if self.heading.replace(span.sm) != Some(span.sm) {
            let title =
                title(&launch.function().display_name(), launch.config.grid, launch.config.block);
            row(&format!("{title}, SM {}", span.sm), "", "", "", "")?;
            row("cycle", "warp", "line", "instruction", "waiting")?;
        }
        let group = |reason: Reason| {
            let warps = span.warps.iter().filter(|state| state.state == State::Waits(reason));
            let names = match warps.clone().count() {
                0 => return None,
                count if count > WARPS_NAMED => plural(count, "warp"),
                _ => warps.map(name).collect::<Vec<_>>().join(" "),
            };
            Some(format!("{}: {names}", reason.name()))
        };
        let mut waiting = Reason::ALL.into_iter().filter_map(group).collect::<Vec<_>>().join("; ");
        let issuing = span.warps.iter().filter(|state| matches!(state.state, State::Issues { .. }));
        let cycles = span.first..span.first + span.count;
        let is_idle = issuing.clone().count() == 0;
        if is_idle && span.count > IDLE_ROWS {
            return row(&format!("{}-{}", cycles.start, cycles.end - 1), "-", "", "", &waiting);
        } else if is_idle {
            return cycles
                .into_iter()
                .try_for_each(|cycle| row(&cycle.to_string(), "-", "", "", &waiting));
        }
        for state in issuing {
            let instruction = launch.module.sources.compact(launch.instruction(state.pc).span);
            let cycle = span.first.to_string();
            let line = launch.shown_line(state.pc).to_string();
            row(&cycle, &name(state), &line, &instruction, &std::mem::take(&mut waiting))?;
        }
        Ok(())
    }
}

impl<W: Write> Watcher for Timeline<W> {
    fn watches(&self, sm: u64, block: u64, cycle: u64) -> bool {
        self.failure.is_none()
            && cycle <= self.filter.cycles.last()
            && self.filter.watches(sm, block)
    }

    fn cycle(&mut self, launch: &Launch, moment: &Moment<'_>) {
        let warps = self.filter.warps(moment);
        let is_idle = warps.iter().all(|state| matches!(state.state, State::Waits(_)));
        match &mut self.pending {
            _ if warps.is_empty() => {}
            Some(span)
                if is_idle
                    && (span.sm, span.first + span.count, &span.warps)
                        == (moment.sm, moment.cycle, &warps) =>
            {
                span.count += 1;
            }
            _ => {
                self.flush(launch);
                self.pending = Some(Span { sm: moment.sm, first: moment.cycle, count: 1, warps });
            }
        }
    }

    fn end_launch(&mut self, launch: &Launch) {
        self.flush(launch);
        let gap = if self.heading.take().is_some() { "\n" } else { "" };
        let flushed = self.out.write_all(gap.as_bytes()).and_then(|()| self.out.flush());
        self.failure = self.failure.take().or(flushed.err());
        self.launch += 1;
    }
}
