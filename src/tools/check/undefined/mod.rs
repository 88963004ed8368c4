//! Follows undefined values through copies and arithmetic, and reports them where they matter: at a
//! branch, in an address, in a global store or in `printf`. Compilers move them harmlessly elsewhere.

mod calls;
mod code;
mod memory;
mod padding;
mod report;
mod rules;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{Mask, each, mask_of};
use warpstep_isa::{Action, Unit};

use super::findings::Findings;
use super::shadow::{BlockShadow, Origin, SharedShadow, Taint, UNWRITTEN, WarpShadow};
use super::written::Written;
use crate::engine::{Change, Launch, Pc, Step, Target, Thread};
use crate::ir::{FunctionId, RegisterId, Value};
pub use code::Code;
use code::Site;
use rules::Rule;

/// Past this many, a new origin goes by the first of its instruction, which bounds the memory.
const MOST_ORIGINS: usize = 1 << 20;

/// Where an undefined value first entered a computation.
#[derive(Clone, Copy)]
struct Source {
    pc: Pc,
    /// The same, or the user's call if that is in a library.
    user_pc: Pc,
    thread: Thread,
    cause: Cause,
}

#[derive(Clone, Copy)]
enum Cause {
    Register(RegisterId),
    /// A byte of the stack comes with its function, and the start of that one's frame.
    Memory {
        target: Target,
        offset: u32,
        bytes: u32,
        may_be_padding: bool,
        frame: Option<(FunctionId, u32)>,
    },
    AbsentLane(u8),
}

pub struct Undefined {
    /// `None` where the caller sees to it that no unwritten byte of global memory is read.
    pub written: Option<Written>,
    sources: Vec<Source>,
    first_sources: FxHashMap<Pc, Origin>,
    code: Arc<Code>,
}

/// The checks of one step.
struct Visit<'a> {
    state: &'a mut Undefined,
    warp: &'a mut WarpShadow,
    shared: &'a mut SharedShadow,
    step: &'a Step<'a>,
    findings: &'a mut Findings,
}

impl Undefined {
    pub fn new(code: Arc<Code>, written: Option<Written>) -> Self {
        Self { written, sources: Vec::new(), first_sources: FxHashMap::default(), code }
    }

    /// Only for when no block is under way.
    pub fn forget_origins(&mut self) {
        self.sources.clear();
        self.first_sources.clear();
    }

    /// `block` may be that of a finished block.
    pub fn start_block(&self, launch: &Launch, block: &mut BlockShadow) {
        block.shared.reset(launch.shared_bytes() as usize);
        block.warps.resize_with(launch.warps_per_block(), WarpShadow::default);
        for warp in &mut block.warps {
            warp.stacks.iter_mut().for_each(Vec::clear);
            warp.frames.iter_mut().for_each(Vec::clear);
            warp.registers.clear();
            if self.code.may_read_unwritten {
                warp.registers.resize(self.code.register_count, Taint::UNWRITTEN);
            }
        }
    }

    /// Follows instructions that only compute or branch, up to the first that reads an undefined value.
    #[inline]
    pub fn absorb(&self, warp: &mut WarpShadow, pcs: Range<Pc>, active: Mask) -> u32 {
        if warp.registers.is_empty() {
            return pcs.len() as u32;
        }
        let follow = |site: &&Site| {
            let is_clean = site.is_clean(warp, active);
            if is_clean {
                site.define_writes(warp, active);
            }
            is_clean
        };
        let sites = &self.code.sites[pcs.start as usize..pcs.end as usize];
        sites.iter().take_while(follow).count() as u32
    }

    pub fn step(&mut self, block: &mut BlockShadow, step: &Step<'_>, findings: &mut Findings) {
        let warp = &mut block.warps[step.warp];
        let mut visit = Visit { state: self, warp, shared: &mut block.shared, step, findings };
        if !visit.run_if_defined() {
            visit.warp.registers.resize_with(visit.state.code.register_count, Taint::default);
            visit.run();
        }
    }
}

impl Visit<'_> {
    fn register(&mut self, pc: Pc, id: RegisterId) -> &mut Taint {
        &mut self.warp.registers[self.state.code.sites[pc as usize].first + id.index()]
    }

    fn new_origin(&mut self, pc: Pc, lane: usize, cause: Cause) -> Origin {
        let sources = &mut self.state.sources;
        let next = sources.len() as Origin;
        let first = *self.state.first_sources.entry(pc).or_insert(next);
        if first != next && sources.len() >= MOST_ORIGINS {
            return first;
        }
        sources.push(Source {
            pc,
            user_pc: if pc == self.step.pc { self.step.user_pc() } else { pc },
            thread: self.step.block.thread(self.step.warp, 1 << lane),
            cause,
        });
        next
    }

    fn read(&mut self, pc: Pc, value: Value, lanes: Mask) -> Taint {
        let mut taint = Taint::default();
        let Some(id) = value.register() else { return taint };
        taint.assign(self.register(pc, id), lanes);
        for lane in each(taint.lanes) {
            if taint.origin(lane) == UNWRITTEN {
                taint.set(lane, self.new_origin(pc, lane, Cause::Register(id)), false);
            }
        }
        taint
    }

    fn reads(&mut self, pc: Pc, lanes: Mask) -> Vec<Taint> {
        self.step
            .launch
            .instruction(pc)
            .reads
            .iter()
            .map(|read| self.read(pc, read.value, lanes))
            .collect()
    }

    fn write_all(&mut self, pc: Pc, taint: &Taint, lanes: Mask) {
        for id in self.step.launch.instruction(pc).written_registers() {
            self.register(pc, id).assign(taint, lanes);
        }
    }

    /// The short way for a step that meets no undefined value. Says whether this one is such.
    fn run_if_defined(&mut self) -> bool {
        let step = self.step;
        let are_all_defined = self.warp.registers.is_empty();
        let is_harmless = |change: &Change| match change {
            Change::Exchanged { parties, members, sources: Some(sources) } => {
                let mut lanes = parties.iter().flat_map(|&(_, lanes)| each(lanes));
                are_all_defined && lanes.all(|lane| members[lane] >> sources[lane] & 1 == 1)
            }
            Change::Exchanged { .. } => are_all_defined,
            Change::Returned { .. } => false,
            _ => true,
        };
        let site = &self.state.code.sites[step.pc as usize];
        if !step.changes.iter().all(is_harmless)
            || !(are_all_defined || site.is_clean(self.warp, step.active))
        {
            return false;
        }
        let is_done = match step.instruction().action() {
            Action::Load(_)
            | Action::Store(_)
            | Action::Atomic(_)
            | Action::AsyncCopy
            | Action::BulkCopy
            | Action::Mbarrier(..)
            | Action::MatrixRows(_)
            | Action::Fragment(_) => self.transfer_if_defined(),
            Action::Lanes(_) | Action::Copy | Action::ActiveMask | Action::Branch => true,
            Action::Call => false,
            _ => are_all_defined,
        };
        if is_done && !are_all_defined {
            self.state.code.sites[step.pc as usize].define_writes(self.warp, step.executed);
        }
        is_done
    }

    fn run(&mut self) {
        let step = self.step;
        let instruction = self.step.instruction();
        let pc = step.pc;
        let lanes = step.executed;
        let site = &self.state.code.sites[pc as usize];
        let is_clean = site.is_clean(self.warp, step.active);
        let computes = site.computes;
        let guard = instruction.guard.map_or_else(Taint::default, |guard| {
            self.read(pc, Value::Register(guard.register), step.active)
        });
        if computes {
            let result = self.compute(lanes);
            self.write_all(pc, &result, lanes);
            return self.write_all(pc, &guard, guard.lanes);
        }
        let reads = if is_clean { Vec::new() } else { self.reads(pc, lanes) };
        if !is_clean {
            self.report(&guard, "a branch or guard depends on");
            for (term, _) in instruction.addresses.iter().flat_map(|address| &address.terms) {
                let taint = self.read(pc, term.value, lanes);
                self.report(&taint, "an address depends on");
            }
        }
        match instruction.action() {
            Action::Switch | Action::Assert => {
                reads.iter().for_each(|read| self.report(read, "a branch depends on"))
            }
            Action::Printf => reads.iter().for_each(|read| self.report(read, "printf prints")),
            Action::Barrier(_) => {
                reads.iter().for_each(|read| self.report(read, "a barrier depends on"));
                self.write_all(pc, &Taint::default(), lanes);
            }
            Action::Call => self.call(&reads),
            Action::Load(_) | Action::Store(_) | Action::Atomic(_) => self.transfer(&reads),
            Action::AsyncCopy | Action::BulkCopy => self.copy(),
            Action::Mbarrier(..) => {
                reads.iter().for_each(|read| self.report(read, "an mbarrier depends on"));
                self.mbarrier();
            }
            Action::Stack(_) => {
                reads.iter().for_each(|read| self.report(read, "an address depends on"));
                self.write_all(pc, &Taint::default(), lanes);
            }
            _ => {}
        }
        self.matrices();
        for change in step.changes {
            match change {
                Change::Exchanged { parties, members, sources } => {
                    self.exchange(parties, members, sources.as_ref())
                }
                &Change::Returned { function, lanes, call, frame } => {
                    self.ret(function, lanes, call, frame)
                }
                Change::Allocated { buffer, bytes }
                    if let Some(written) = &mut self.state.written =>
                {
                    written.undefine(step.memory, *buffer, bytes.clone())
                }
                _ => {}
            }
        }
    }

    fn compute(&mut self, lanes: Mask) -> Taint {
        let step = self.step;
        let reads = self.reads(self.step.pc, lanes);
        // Read afterwards: a predicate that the result overwrote can only excuse more.
        let holds = |index: usize, value: u64| {
            let register =
                |id| step.block.register(step.launch, step.warp, step.launch.site(step.pc).0, id);
            let values = match step.instruction().reads[index].value {
                Value::Register(id) => register(id),
                Value::Not(id) => register(id).map(|truth| truth ^ 1),
                Value::Immediate(truth) => [truth; 32],
                _ => return 0,
            };
            mask_of(|lane| values[lane] == value)
        };
        let mut result = Taint::default();
        let counted = match self.state.code.sites[step.pc as usize].rule {
            Rule::Any => lanes,
            Rule::Copy => return reads[0].clone(),
            Rule::Extract => reads.iter().fold(0, |all, read| all | read.lanes),
            Rule::Bits => {
                let registers = reads
                    .iter()
                    .zip(&step.instruction().reads)
                    .filter(|(_, read)| read.value.register().is_some());
                registers.fold(lanes, |all, (read, _)| all & read.lanes)
            }
            Rule::Settled(value) => {
                (0..2).fold(lanes, |all, index| all & !(holds(index, value) & !reads[index].lanes))
            }
            Rule::Select => {
                result.assign(&reads[0], holds(2, 1));
                result.assign(&reads[1], holds(2, 0));
                result.spread(&reads[2], lanes);
                0
            }
        };
        reads.iter().for_each(|read| result.spread(read, counted));
        result
    }

    fn exchange(
        &mut self,
        parties: &[(Pc, Mask)],
        members: &[Mask; 32],
        sources: Option<&[u8; 32]>,
    ) {
        // A shuffle passes on its first read; anything else mixes all of its reads.
        let mut given = Taint::default();
        let mut everywhere = false;
        for &(pc, lanes) in parties {
            for read in
                self.reads(pc, lanes).iter().take(if sources.is_some() { 1 } else { usize::MAX })
            {
                given.spread(read, read.lanes);
                everywhere |= read.lanes == lanes;
            }
        }
        for &(pc, lanes) in parties {
            let instruction = self.step.launch.instruction(pc);
            let mut result = Taint::default();
            for lane in each(lanes) {
                let origin = match sources.map(|sources| sources[lane]) {
                    Some(source) if members[lane] >> source & 1 == 0 => {
                        self.new_origin(pc, lane, Cause::AbsentLane(source))
                    }
                    Some(source) => given.origin(source.into()),
                    // Undefined rows of a matrix leave the other rows of a product alone.
                    None if instruction.form.unit == Unit::Tensor && !everywhere => continue,
                    None => given
                        .origin((given.lanes & members[lane] | 1 << 31).trailing_zeros() as usize),
                };
                if sources.is_some() || given.lanes & members[lane] != 0 {
                    result.set(lane, origin, false);
                }
            }
            self.write_all(pc, &result, lanes);
            if let Some(in_range) = instruction
                .writes
                .get(1)
                .and_then(|write| write.register)
                .filter(|_| sources.is_some())
            {
                self.register(pc, in_range).clear(lanes);
            }
        }
    }
}
