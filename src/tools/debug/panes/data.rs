//! Registers, memory, and the lines or banks of the last access.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use warpstep_isa::Space;
use warpstep_isa::lanes::{Mask, each};

use super::{Contents, Debugger, Line, Tone, cut, line, printable};
use crate::base::counters::{LINE_BYTES, SECTOR_BYTES};
use crate::base::diagnostic::plural;
use crate::base::number::show;
use crate::engine::coalesce::{BANK_BYTES, BANKS};
use crate::engine::{Access, Target, coalesce, lane_list};
use crate::ir::RegisterId;
use crate::tools::debug::values::{Array, Register};

/// A changed value is starred, so that it shows without colour too.
fn cell(text: &str, width: usize, tone: Tone) -> [(String, Tone); 2] {
    let star = if tone == Tone::Changed { "*" } else { " " };
    [(" ".repeat(width - text.chars().count()), Tone::Plain), (format!("{text}{star}"), tone)]
}

/// A name, and a cell for each lane.
pub struct Row {
    pub name: String,
    pub cells: Line,
}

impl Debugger {
    /// If not all fit: those of the last and the next instruction, then those written just above.
    fn registers_shown(&self, most: usize) -> Vec<Register> {
        let launch = self.launch();
        let last = self.state.trails[self.warp].step.map(|(pc, _)| pc);
        let (function, index) = launch.site(self.path().map(|path| path.pc).or(last).unwrap_or(0));
        let code = &launch.module.function(function).code;
        let last =
            last.filter(|&pc| launch.site(pc).0 == function).map(|pc| launch.instruction(pc));
        let (above, below) = code.split_at(index as usize);
        let written =
            above.iter().rev().chain(below).flat_map(|instruction| instruction.written_registers());
        let wanted = last
            .into_iter()
            .flat_map(|last| last.written_registers())
            .chain(below[0].read_registers())
            .chain(written);
        let mut ids: Vec<RegisterId> =
            wanted.collect::<IndexSet<_>>().into_iter().take(most).collect();
        ids.sort_unstable();
        ids.into_iter().map(|id| Register { function, id }).collect()
    }

    pub(super) fn registers_pane(&self, width: usize, height: usize) -> Contents {
        let launch = self.launch();
        let title = format!("registers ({})", self.type_name());
        let Some(block) = &self.state.block else { return Contents { title, lines: Vec::new() } };
        let active = self.path().map_or(0, |path| path.lanes);
        let row = |register: Register| {
            let wrote = |&(pc, _): &(u32, Mask)| {
                launch.site(pc).0 == register.function
                    && launch.instruction(pc).written_registers().any(|id| id == register.id)
            };
            let changed =
                self.state.trails[self.warp].step.filter(wrote).map_or(0, |(_, lanes)| lanes);
            let tone = |lane: usize| match (changed >> lane & 1, active >> lane & 1) {
                (1, _) => Tone::Changed,
                (_, 1) => Tone::Plain,
                _ => Tone::Faint,
            };
            let ty = self.settings.ty.unwrap_or_else(|| register.natural_type(launch));
            let values = register.values(launch, block, self.warp).into_iter().enumerate();
            let cells = values.map(|(lane, bits)| (show(bits, ty), tone(lane))).collect();
            Row { name: register.name(launch).into(), cells }
        };
        let rows: Vec<_> =
            self.registers_shown(height.saturating_sub(1)).into_iter().map(row).collect();
        Contents { title, lines: self.lane_table(&rows, width) }
    }

    /// A heading, and the rows under it.
    pub(super) fn lane_table(&self, rows: &[Row], width: usize) -> Vec<Line> {
        let names = rows.iter().map(|row| row.name.chars().count()).fold(4, usize::max);
        let letters = |lane: usize| rows.iter().map(move |row| row.cells[lane].0.chars().count());
        let widths: Vec<_> = (0..self.launch().threads_of(self.warp))
            .map(|lane| letters(lane).fold(2, usize::max) + 1)
            .collect();

        // The page of lanes that the current one is on.
        let mut lanes = 0..0;
        let mut used = names;
        for (lane, cell) in widths.iter().enumerate() {
            used += cell + 1;
            if used > width && lane > self.lane {
                break;
            } else if used > width {
                lanes.start = lane;
                used = names + cell + 1;
            }
            lanes.end = lane + 1;
        }
        let heading = |lane: usize| {
            cell(
                &lane.to_string(),
                widths[lane],
                if lane == self.lane { Tone::Current } else { Tone::Faint },
            )
        };
        let title = (format!("{:names$}", "lane"), Tone::Faint);
        let mut lines = vec![[title].into_iter().chain(lanes.clone().flat_map(heading)).collect()];
        for Row { name, cells } in rows {
            let value = |lane: usize| cell(&cells[lane].0, widths[lane], cells[lane].1);
            let name = (format!("{name:names$}"), Tone::Plain);
            lines.push([name].into_iter().chain(lanes.clone().flat_map(value)).collect());
        }
        lines
    }

    fn accesses(&self) -> &[Access] {
        self.state.trails[self.warp].access.as_ref().map_or(&[], |(_, accesses)| accesses)
    }

    /// The array that the memory pane shows, and from which element.
    fn examined(&self) -> Option<(Array, usize)> {
        let mut arrays = self.arrays();
        let chosen = self.examined.as_ref().and_then(|(name, start)| {
            Some((arrays.iter().rposition(|array| array.name == *name)?, *start))
        });
        let accessed = self.accesses().iter().find_map(|access| {
            let at = arrays.iter().position(|array| array.target == access.target)?;
            let lane = if access.lanes >> self.lane & 1 == 1 {
                self.lane
            } else {
                each(access.lanes).next()?
            };
            let index = (access.offsets[lane] as usize - arrays[at].bytes.start)
                / arrays[at].element.bytes() as usize;
            Some((at, index / 4 * 4))
        });
        let (at, start) = chosen.or(accessed).unwrap_or((0, 0));
        (at < arrays.len())
            .then(|| arrays.swap_remove(at))
            .map(|array| (array.clone(), start.min(array.len() - 1)))
    }

    /// The command that shows memory so many elements further on, or else the next array.
    pub fn memory_command(&self, elements: Option<isize>) -> Option<String> {
        let (array, start) = self.examined()?;
        let arrays = self.arrays();
        Some(match elements {
            Some(by) => format!(
                "x {}[{}]",
                array.name,
                start.saturating_add_signed(by).min(array.len() - 1)
            ),
            None => format!(
                "x {}",
                arrays[(arrays.iter().position(|other| *other == array)? + 1) % arrays.len()].name
            ),
        })
    }

    pub(super) fn memory_pane(&self, width: usize, height: usize) -> Contents {
        let Some((array, start)) = self.examined() else {
            return Contents { title: "memory".into(), lines: Vec::new() };
        };
        let read = |index| {
            Some(show(
                array.read(index, &self.state.memory, self.state.block.as_ref())?,
                array.element,
            ))
        };
        let texts: Vec<_> = (start..array.len().min(start + 8 * height)).map_while(read).collect();
        let cells = texts.iter().map(String::len).max().unwrap_or(0) + 1;
        let digits = (start + texts.len()).to_string().len();
        let columns = [8, 4, 2]
            .into_iter()
            .find(|count| digits + 2 + count * (cells + 1) <= width)
            .unwrap_or(1);
        let value = |(text, index): (&String, usize)| {
            let is_touched = self.accesses().iter().any(|access| array.is_touched(index, access));
            cell(text, cells, if is_touched { Tone::Changed } else { Tone::Plain })
        };
        let row = |(texts, first): (&[String], usize)| -> Line {
            [(format!("[{first:digits$}]"), Tone::Faint)]
                .into_iter()
                .chain(texts.iter().zip(first..).flat_map(value))
                .collect()
        };
        Contents {
            title: format!(
                "{} {}: {}[{}]",
                array.space(),
                printable(&array.name),
                array.element.name(),
                array.len()
            ),
            lines: texts.chunks(columns).zip((start..).step_by(columns)).map(row).collect(),
        }
    }

    /// Whether the last access is news: made by the last instruction, or on the last line.
    pub(in crate::tools::debug) fn has_just_accessed(&self) -> bool {
        let trail = &self.state.trails[self.warp];
        trail
            .access
            .as_ref()
            .zip(trail.step)
            .is_some_and(|((access, _), (step, _))| self.line_of(*access) == self.line_of(step))
    }

    pub(super) fn access_pane(&self, height: usize) -> Contents {
        let Some((pc, accesses)) = &self.state.trails[self.warp].access else {
            return Contents { title: "no access yet".into(), lines: Vec::new() };
        };
        let mut costs = Vec::new();
        let mut lines = Vec::new();
        for access in accesses {
            let Access { offsets, lanes, bytes, kind, .. } = access;
            match (access.space, access.target) {
                (Space::Global, Target::Buffer(id)) => {
                    let cost = coalesce::global(offsets, *lanes, *bytes);
                    costs.push(format!(
                        "{}, {}",
                        plural(cost.transactions, "transaction"),
                        plural(cost.sectors, "sector")
                    ));
                    lines.extend(cache_lines(
                        access,
                        &printable(&self.state.memory.buffer(id).name),
                    ));
                }
                (Space::Shared, _) => {
                    costs.push(plural(
                        coalesce::shared(offsets, *lanes, *bytes, *kind).wavefronts,
                        "wavefront",
                    ));
                    lines.extend(banks(access));
                }
                (space, _) => costs.push(format!("{space} memory")),
            }
        }
        let title =
            format!("{} at {}: {}", accesses[0].kind.name(), self.line_of(*pc), costs.join("; "));
        Contents { title, lines: cut(lines, height) }
    }
}

/// A row for each 128-byte line: its four sectors, and the lanes that want it.
fn cache_lines(access: &Access, name: &str) -> Vec<Line> {
    let mut lines = BTreeMap::<u32, (u8, Mask)>::new();
    for lane in each(access.lanes) {
        let (sectors, lanes) =
            lines.entry(access.offsets[lane] / LINE_BYTES * LINE_BYTES).or_default();
        *sectors |= 1 << (access.offsets[lane] % LINE_BYTES / SECTOR_BYTES);
        *lanes |= 1 << lane;
    }
    let digits = lines.keys().next_back().map_or(0, |last| last.to_string().len());
    let row = |(start, (sectors, lanes)): (u32, (u8, Mask))| {
        let sectors = (0..4).map(|sector| if sectors >> sector & 1 == 1 { '■' } else { '□' });
        vec![
            (format!(" {name} + {start:<digits$} "), Tone::Plain),
            (sectors.collect(), Tone::Current),
            (format!(" {}", lane_list(lanes)), Tone::Plain),
        ]
    };
    lines.into_iter().map(row).collect()
}

/// For each bank, how many of the wavefronts it is busy in.
fn banks(&Access { ref offsets, lanes, bytes, kind, .. }: &Access) -> Vec<Line> {
    let wavefronts = coalesce::wavefronts(offsets, lanes, bytes, kind);
    let bank = |bank: u32| {
        let wants_it = |lane: usize| {
            bank.wrapping_sub(offsets[lane] / BANK_BYTES) % BANKS < bytes.div_ceil(BANK_BYTES)
        };
        let busy = wavefronts.iter().filter(|wavefront| each(wavefront.lanes).any(wants_it));
        let tone = if busy.clone().any(|it| it.is_conflict) { Tone::Alert } else { Tone::Current };
        match busy.count() {
            0 => ("·".into(), Tone::Faint),
            count @ 1..10 => (count.to_string(), tone),
            _ => ("#".into(), tone),
        }
    };
    let counts = [("words ".into(), Tone::Faint)].into_iter().chain((0..BANKS).map(bank));
    vec![line("bank  0       8       16      24", Tone::Faint), counts.collect()]
}
