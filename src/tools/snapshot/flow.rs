//! Records the control flow of one launch, and lists it by instruction.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use warpstep_isa::Type;

use super::choice;
use super::fold::Folded;
use super::table::{self, History};
use super::text::{commented, line, without_file_names};
use super::turn::{Aspect, Turn, is_branch};
use super::warps::{self, WarpAt};
use crate::base::host_memory;
use crate::base::show::{last_part, visible};
use crate::emit::mnemonic;
use crate::engine::{AccessKind, BufferId, Launch, Memory, Observer, Pc, Step, Target};
use crate::ir::script::SnapshotSpec;
use crate::ir::{Callee, Detail};

/// Of the blocks that have not finished. This many take about half a gigabyte.
const MOST_RUNS: usize = 16 << 20;

type Slot = (Pc, Aspect);

/// Each of a warp's histories, as an index among all of them.
type Conduct = Vec<(Slot, usize)>;

/// The element type that each buffer was accessed with, and whether that was a write.
pub type Types = BTreeMap<BufferId, (bool, Type)>;

pub struct Flow<'a> {
    spec: &'a SnapshotSpec,
    launch: &'a Launch,
    types: &'a mut Types,
    /// By block and warp.
    running: BTreeMap<(u64, usize), FxHashMap<Slot, Folded<Turn>>>,
    running_runs: usize,
    histories: IndexSet<History, FxBuildHasher>,
    /// Few warps differ, so the finished ones take little room.
    finished: FxHashMap<Conduct, Vec<WarpAt>>,
    /// By `Pc`.
    sites: Vec<Site>,
    /// Other blocks finish their round after a fault, but what they do has no bearing on it.
    has_faulted: bool,
}

#[derive(Clone, Default)]
struct Site {
    has_passed_lanes: bool,
    has_stopped_lanes: bool,
    buffers: BTreeSet<BufferId>,
}

impl Observer for Flow<'_> {
    fn watches(&self, block: u64) -> bool {
        !self.has_faulted && choice::keeps_block(self.spec, self.launch, block)
    }

    fn cost(&self) -> u64 {
        if self.spec.has_values || self.spec.has_addresses { 600 } else { 40 }
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if !self.has_faulted && step.is_issued() && choice::keeps_warp(self.spec, step.warp) {
            self.record(step);
        }
        self.has_faulted |= step.fault.is_some();
        if step.block.is_finished() {
            (0..self.launch.warps_per_block())
                .for_each(|warp| self.finish((step.block.index(), warp)));
        }
        if self.running_runs > MOST_RUNS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl<'a> Flow<'a> {
    pub fn new(spec: &'a SnapshotSpec, launch: &'a Launch, types: &'a mut Types) -> Self {
        Self {
            spec,
            launch,
            types,
            running: BTreeMap::new(),
            running_runs: 0,
            histories: IndexSet::default(),
            finished: FxHashMap::default(),
            sites: vec![Site::default(); launch.code_len()],
            has_faulted: false,
        }
    }

    fn record(&mut self, step: &Step<'_>) {
        let slots = self.running.entry((step.block.index(), step.warp)).or_default();
        for aspect in Aspect::ALL {
            if let Some(turn) = Turn::of(step, aspect, self.spec) {
                let turns = slots.entry((step.pc, aspect)).or_default();
                let before = turns.size();
                turns.push(turn);
                self.running_runs = self.running_runs + turns.size() - before;
                if turns.size() > before {
                    host_memory::note_use(256);
                }
            }
        }
        let site = &mut self.sites[step.pc as usize];
        site.has_passed_lanes |= step.executed != 0;
        site.has_stopped_lanes |= step.executed != step.active;
        let instruction = step.instruction();
        for access in step.accesses {
            let Target::Buffer(id) = access.target else { continue };
            let written = instruction.writes.first().map(|write| write.ty);
            if site.buffers.insert(id)
                && let Some(ty) = written.or(instruction.reads.first().map(|read| read.ty))
            {
                let is_write = access.kind != AccessKind::Load;
                let known = self.types.entry(id).or_insert((is_write, ty));
                if is_write && !known.0 {
                    *known = (is_write, ty);
                }
            }
        }
    }

    fn finish(&mut self, (block, warp): (u64, usize)) {
        let Some(slots) = self.running.remove(&(block, warp)) else { return };
        // The instructions of a basic block have one history, which is written out only once.
        let mut known = FxHashMap::default();
        let mut conduct = Conduct::new();
        for (slot, mut turns) in slots.into_iter().collect::<BTreeMap<_, _>>() {
            self.running_runs -= turns.size();
            turns.close();
            let index = known.entry(turns).or_insert_with_key(|turns| {
                self.histories.insert_full(History::new(turns, self.spec.is_full)).0
            });
            conduct.push((slot, *index));
        }
        self.finished.entry(conduct).or_default().push(warps::locate(self.launch, block, warp));
    }

    /// The listing, and the instructions in it.
    pub fn write(mut self, memory: &Memory) -> (String, Vec<Pc>) {
        self.running.keys().copied().collect::<Vec<_>>().into_iter().for_each(|at| self.finish(at));
        let mut classes: Vec<_> = std::mem::take(&mut self.finished).into_iter().collect();
        classes.sort_by_cached_key(|(_, warps)| warps.iter().min().copied());
        // For each slot, the classes of warps that reached it, each with its history.
        let mut slots: BTreeMap<Slot, Vec<(usize, usize)>> = BTreeMap::new();
        for (class, (conduct, _)) in classes.iter().enumerate() {
            for &(slot, history) in conduct {
                slots.entry(slot).or_default().push((class, history));
            }
        }
        let table = |key: &str, members: &[(usize, usize)]| {
            let mut groups: IndexMap<usize, Vec<WarpAt>> = IndexMap::new();
            for &(class, history) in members {
                groups.entry(history).or_default().extend(&classes[class].1);
            }
            groups.values_mut().for_each(|warps| warps.sort_unstable());
            let groups: Vec<_> =
                groups.into_iter().map(|(at, it)| (&self.histories[at], it)).collect();
            let rows = table::write(&groups, self.launch, self.spec.is_full);
            rows.iter().map(|row| line(key, row)).collect::<String>()
        };

        let code =
            self.in_order(slots.keys().filter(|slot| slot.1 == Aspect::Active).map(|slot| slot.0));
        let mut text = String::new();
        let mut function = self.launch.config.kernel;
        let mut active = None;
        for &pc in &code {
            if std::mem::replace(&mut function, self.launch.site(pc).0) != function {
                text += &line("func", self.launch.module.function(function).display_name());
                active = None;
            }
            let members = &slots[&(pc, Aspect::Active)];
            if active.replace(members) != Some(members) {
                text += &table(Aspect::Active.key(false), members);
            }
            text += &line("", commented(&self.describe(pc, memory), &place(self.launch, pc)));
            let site = &self.sites[pc as usize];
            for (&(_, aspect), members) in slots.range((pc, Aspect::Guard)..=(pc, Aspect::Value)) {
                let key = aspect.key(is_branch(self.launch.instruction(pc)));
                match aspect {
                    Aspect::Guard if !site.has_stopped_lanes => {}
                    Aspect::Guard if !site.has_passed_lanes => text += &line(key, table::NEVER),
                    _ => text += &table(key, members),
                }
            }
        }
        (text, code)
    }

    /// The kernel's, and then the functions' by name, wherever the source has them.
    fn in_order(&self, code: impl Iterator<Item = Pc>) -> Vec<Pc> {
        let mut code: Vec<_> = code.collect();
        code.sort_by_cached_key(|&pc| {
            let function = self.launch.module.function(self.launch.site(pc).0);
            (!function.is_kernel, without_file_names(&function.display_name()), pc)
        });
        code
    }

    /// Its opcode, and what it reached. Operands are left out: how they are spelled is no behaviour,
    /// and a compiler renumbers its registers after any edit.
    fn describe(&self, pc: Pc, memory: &Memory) -> String {
        let module = &self.launch.module;
        let instruction = self.launch.instruction(pc);
        let reached = match &instruction.detail {
            Detail::Call(call) => match call.callee {
                Callee::Direct(id) => module.function(id).display_name(),
                Callee::Indirect => String::new(),
                Callee::Vprintf => "printf".into(),
                Callee::AssertFail => "assert".into(),
                Callee::Malloc => "malloc".into(),
                Callee::Free => "free".into(),
            },
            Detail::Work(count) => count.to_string(),
            Detail::Targets(targets) if matches!(targets[..], [only] if only <= self.launch.site(pc).1) => {
                "back".into()
            }
            _ => {
                let ids = self.sites[pc as usize].buffers.iter();
                let names: BTreeSet<_> = ids.map(|&id| memory.buffer(id).name.as_str()).collect();
                Vec::from_iter(names).join(", ")
            }
        };
        format!("{} {reached}", mnemonic(module, instruction)).trim_end().into()
    }
}

/// `line 12: add.u32 %i, %i, 1`. It has the compiler's source line where there is one.
pub fn place(launch: &Launch, pc: Pc) -> String {
    let instruction = launch.instruction(pc);
    let sources = &launch.module.sources;
    let line = match (launch.module.origin(instruction), instruction.span.file) {
        (Some(origin), _) => last_part(&origin).into(),
        (None, 0) => format!("line {}", launch.line(pc)),
        _ => format!("{}:{}", last_part(&sources.file(instruction.span).name), launch.line(pc)),
    };
    let text = format!("{line}: {}", sources.compact(instruction.span));
    visible(&text).replace('\n', " ")
}
