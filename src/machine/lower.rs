//! Instructions to the operations of a [`Plan`].

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_isa::lanes::{ALL, Binding, LaneFn, Row, Slots, WARP, binary, unary};
use warpstep_isa::{Action, Kind as TypeKind, Space, Special, Type};

use super::image::{Kind, Pc};
use super::memory::{function_address, short_slot};
use super::plan::{Closer, Decoded, Guard, Op, Operand, Placement, Plan, Run, UNGUARDED, Work};
use super::registers::{Lifetime, blocks_in_order, lifetimes};
use super::special::{self, Variation};
use super::transfer::Transfer;
use super::{AccessKind, Kernel};
use crate::ir::{Address, Function, Instruction, Parameter, Read, RegisterId, Value, Write};
use crate::{flow, limits, number};

/// Where the compiler makes a chain's jumps calls, as in a debug build, this bounds the stack.
const LONGEST_CHAIN: usize = 32;

static COPY: LazyLock<[LaneFn; 2]> = LazyLock::new(|| [unary(|a: u32| a), unary(|a: u64| a)]);

impl Plan {
    pub fn new(kernel: &Kernel, optimize: bool) -> Self {
        let mut plan = Self { is_plain: !optimize, ..Self::default() };
        plan.decoded.resize_with(kernel.code_len(), Decoded::default);
        let mut rows = Allocator::default();
        for (&id, linked) in &kernel.image.functions {
            let function = kernel.module.function(id);
            let sites = &kernel.image.sites[linked.entry as usize..];
            let placement = Placement {
                slots: vec![None; function.registers.len()],
                frame: plan.new_rows(false),
                saved: Vec::new(),
            };
            let lifetimes = if optimize { lifetimes(function, sites) } else { Vec::new() };
            let mut lowering = Lowering {
                kernel,
                function,
                plan: &mut plan,
                rows: &mut rows,
                placement,
                lifetimes,
                chain: Vec::new(),
                pc: 0,
            };
            lowering.function(linked.entry);
            let placement = lowering.placement;
            plan.functions.push(placement);
        }
        plan.runs = vec![Run::default(); kernel.code_len()];
        (0..kernel.code_len() as Pc)
            .rev()
            .for_each(|pc| plan.runs[pc as usize] = plan.run(kernel, pc));
        plan
    }

    fn new_rows(&mut self, wide: bool) -> u32 {
        let slot = self.rows.len();
        self.rows.resize(slot + 1 + usize::from(wide), Row::default());
        slot as u32
    }

    /// Needs the run of the instruction after.
    fn run(&self, kernel: &Kernel, pc: Pc) -> Run {
        let (site, decoded) = (&kernel.image.sites[pc as usize], &self.decoded[pc as usize]);
        let (instruction, next) = (kernel.instruction(pc), kernel.image.edge(pc, pc + 1));
        let ops = decoded.ops.clone();
        if site.kind == Kind::Straight && site.ends_block {
            let closer = Closer::Fall(next);
            return Run { ops, cost: site.cost, stop: pc + 1, computes_until: pc, closer };
        } else if site.kind == Kind::Straight {
            let rest = &self.runs[pc as usize + 1];
            let own = &self.ops[ops.start as usize..ops.end as usize];
            let computes = instruction.guard.is_none()
                && !instruction.writes.is_empty()
                && own.iter().all(|op| matches!(op.work, Work::Lanes(..)));
            let computes_until = if computes { rest.computes_until } else { pc };
            let (ops, cost) = (ops.start..rest.ops.end, site.cost + rest.cost);
            return Run { ops, cost, computes_until, ..*rest };
        }
        let closer = match (instruction.action(), instruction.reads.as_slice()) {
            (Action::Branch, _) => {
                let target = pc - site.index + flow::targets(instruction)[0];
                Closer::Branch { guard: decoded.guard, taken: kernel.image.edge(pc, target), next }
            }
            _ if instruction.guard.is_some() => Closer::Other,
            (Action::Barrier(_), &[Read { value: Value::Immediate(barrier), .. }])
                if barrier < limits::BARRIERS as u64 =>
            {
                Closer::Barrier { barrier: barrier as usize, next }
            }
            (Action::Exit, _) => Closer::Exit { issued: true },
            (Action::Return, _) if site.function == kernel.launch.kernel => {
                Closer::Exit { issued: !instruction.is_end() }
            }
            _ => Closer::Other,
        };
        let cost = match closer {
            Closer::Branch { .. } => 3,
            Closer::Barrier { .. } => 4,
            Closer::Exit { .. } => 1,
            Closer::Fall(_) | Closer::Other => 0,
        };
        Run { ops: ops.start..ops.start, cost, stop: pc, computes_until: pc, closer }
    }
}

/// What is known of the rows handed out so far.
#[derive(Default)]
struct Allocator {
    constants: FxHashMap<(u64, bool), u32>,
    /// The rows that no instruction writes, and what they differ by.
    fixed: FxHashMap<u32, Variation>,
    scratch: FxHashSet<u32>,
    /// Free scratch rows: narrow, then wide.
    free: [Vec<u32>; 2],
    /// Scratch rows to free after this instruction.
    borrowed: FxHashSet<(u32, bool)>,
}

struct Lowering<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    plan: &'a mut Plan,
    rows: &'a mut Allocator,
    placement: Placement,
    /// Empty for the plain plan.
    lifetimes: Vec<Lifetime>,
    chain: Vec<(LaneFn, Slots, u32)>,
    pc: Pc,
}

impl Lowering<'_> {
    fn function(&mut self, entry: Pc) {
        let function = self.function;
        self.placement.saved.push(Operand::new(self.placement.frame, Type::U32));
        for parameter in function.parameters.iter().chain(&function.results) {
            if let Parameter::Register(id) = parameter {
                self.register(*id);
            }
        }
        for index in blocks_in_order(function)
            .into_iter()
            .flat_map(|block| function.flow().blocks[block].clone())
        {
            let instruction = &function.code[index as usize];
            self.pc = entry + index;
            let start = self.plan.ops.len() as u32;
            if let Some(guard) = instruction.guard {
                let guard = Guard {
                    slot: self.register(guard.register),
                    flip: 0_u32.wrapping_sub(guard.negated.into()),
                };
                self.plan.decoded[self.pc as usize].guard = guard;
            }
            self.instruction(instruction);
            let [own, following] =
                [self.pc, self.pc + 1].map(|pc| self.kernel.image.sites.get(pc as usize));
            let is_within_run = own.zip(following).is_some_and(|(own, following)| {
                !own.ends_block && [own.kind, following.kind] == [Kind::Straight; 2]
            });
            if self.plan.is_plain || !is_within_run {
                self.end_chain();
            }
            self.plan.decoded[self.pc as usize].ops = start..self.plan.ops.len() as u32;
            for id in instruction.read_registers().chain(instruction.written_registers()) {
                let slot = self.placement.slots[id.index()]
                    .filter(|slot| !self.rows.fixed.contains_key(slot));
                if let Some(slot) = slot.filter(|_| self.lifetime(id).dies_at == Some(index)) {
                    self.rows.borrowed.insert((slot, self.is_wide(id)));
                }
            }
            for (slot, wide) in self.rows.borrowed.drain() {
                self.rows.free[usize::from(wide)].push(slot);
            }
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        match instruction.action() {
            Action::Copy => self.copy(instruction.writes[0], instruction.reads[0]),
            Action::Lanes(work) => self.lanes(work, &instruction.writes, &instruction.reads),
            Action::Load(_) if let Some(values) = self.parameter_values(instruction) => {
                for (&write, bits) in instruction.writes.iter().zip(values) {
                    let wide = write.register.is_some_and(|id| self.is_wide(id));
                    let ty = if wide { Type::B64 } else { Type::B32 };
                    self.copy(
                        Write { ty, ..write },
                        Read { value: Value::Immediate(write.ty.extend(bits)), ty },
                    );
                }
            }
            Action::Load(_) => self.transfer(AccessKind::Load, instruction),
            Action::Store(_) => self.transfer(AccessKind::Store, instruction),
            Action::Atomic(_) => self.transfer(AccessKind::Atomic, instruction),
            Action::Nothing | Action::AsyncCommit | Action::AsyncWait | Action::Fence(_) => {}
            _ => {
                let addresses =
                    instruction.addresses.iter().map(|address| self.address(address)).collect();
                self.plan.decoded[self.pc as usize].addresses = addresses;
            }
        }
        if self.plan.is_plain || self.kernel.image.sites[self.pc as usize].kind != Kind::Straight {
            let reads = instruction.reads.iter().map(|&read| self.operand(read)).collect();
            let written = |write: &Write| {
                Some(self.operand(Read { value: Value::Register(write.register?), ty: write.ty }))
            };
            let writes = instruction.writes.iter().map(written).collect();
            let decoded = &mut self.plan.decoded[self.pc as usize];
            (decoded.reads, decoded.writes) = (reads, writes);
        }
    }

    fn lifetime(&self, id: RegisterId) -> Lifetime {
        self.lifetimes
            .get(id.index())
            .copied()
            .unwrap_or(Lifetime { may_be_unset: true, ..Lifetime::default() })
    }

    fn is_wide(&self, id: RegisterId) -> bool {
        self.function.register(id).ty.is_wide()
    }

    fn register(&mut self, id: RegisterId) -> u32 {
        if let Some(slot) = self.placement.slots[id.index()] {
            return slot;
        }
        let (wide, lifetime) = (self.is_wide(id), self.lifetime(id));
        let slot =
            if lifetime.dies_at.is_some() { self.scratch(wide) } else { self.plan.new_rows(wide) };
        if lifetime.dies_at.is_none() {
            self.placement.saved.push(Operand::new(slot, if wide { Type::B64 } else { Type::B32 }));
        }
        if lifetime.may_be_unset {
            self.plan.zeroed.extend(slot..=slot + u32::from(wide));
        }
        *self.placement.slots[id.index()].insert(slot)
    }

    fn scratch(&mut self, wide: bool) -> u32 {
        let slot =
            self.rows.free[usize::from(wide)].pop().unwrap_or_else(|| self.plan.new_rows(wide));
        self.rows.scratch.insert(slot);
        slot
    }

    /// A row for this instruction only.
    fn temporary(&mut self, wide: bool) -> u32 {
        let slot = self.scratch(wide);
        self.rows.borrowed.insert((slot, wide));
        slot
    }

    fn constant(&mut self, bits: u64, wide: bool) -> u32 {
        let bits = if wide { bits } else { Type::B32.truncate(bits) };
        *self.rows.constants.entry((bits, wide)).or_insert_with(|| {
            let slot = self.plan.new_rows(wide);
            match &mut self.plan.rows[slot as usize..] {
                [row] => row.0 = [bits as u32; WARP],
                rows => bytemuck::cast_slice_mut(rows).fill(bits),
            }
            self.rows.fixed.insert(slot, Variation::Launch);
            slot
        })
    }

    fn special(&mut self, special: Special) -> u32 {
        if let Some(&(_, slot)) = self.plan.specials.iter().find(|(known, _)| *known == special) {
            return slot;
        }
        let (variation, wide) = (special::variation(special), special.ty().is_wide());
        let slot = self.plan.new_rows(wide);
        self.rows.fixed.insert(slot, variation);
        self.plan.specials.push((special, slot));
        slot
    }

    /// The value, if it is the same for the whole launch.
    fn known(&self, value: Value) -> Option<u64> {
        match value {
            Value::Immediate(bits) => Some(bits),
            Value::Function(id) => Some(function_address(id)),
            Value::Parameter(id) => {
                let parameter = self.kernel.module.variable(id);
                self.parameter_bytes(parameter.offset as usize, parameter.element)
            }
            Value::Variable { .. } => {
                self.variable(value).filter(|(_, in_frame)| !in_frame).map(|(at, _)| at)
            }
            _ => None,
        }
    }

    /// A variable's address, and whether the start of this function's frame must be added.
    fn variable(&self, value: Value) -> Option<(u64, bool)> {
        let Value::Variable { id, offset, generic } = value else { return None };
        let space = self.kernel.module.variable(id).space;
        let address = self.kernel.layout.addresses[&id].wrapping_add_signed(offset);
        let window = if generic { space.window() } else { 0 };
        Some((address.wrapping_add(window), space == Space::Local && !self.function.is_kernel))
    }

    fn parameter_bytes(&self, at: usize, ty: Type) -> Option<u64> {
        self.kernel.launch.parameters.get(at..)?.get(..ty.bytes() as usize).map(number::from_bytes)
    }

    /// What a load gives, if it is from a fixed place among the kernel's parameters.
    fn parameter_values(&self, load: &Instruction) -> Option<Vec<u64>> {
        let address = Some(&load.addresses[0]).filter(|address| address.space == Space::Param)?;
        let &[(Read { value, .. }, 1)] = address.terms.as_slice() else { return None };
        let (0, start @ 0..) =
            short_slot(self.known(value)?.wrapping_add_signed(address.offset) as u32)
        else {
            return None;
        };
        let ty = load.writes[0].ty;
        let at = |element: usize| start as usize + element * ty.bytes() as usize;
        let is_aligned = (start as u32).is_multiple_of(ty.bytes());
        is_aligned.then(|| {
            (0..load.writes.len()).map(|element| self.parameter_bytes(at(element), ty)).collect()
        })?
    }

    fn operand(&mut self, Read { value, ty }: Read) -> Operand {
        match (value, self.known(value)) {
            (_, Some(bits)) if ty == Type::Pred => {
                Operand::new(self.constant(0_u64.wrapping_sub(bits & 1), false), ty)
            }
            (_, Some(bits)) => Operand::new(self.constant(bits, ty.is_wide()), ty),
            (Value::Register(id) | Value::Not(id), _) => Operand {
                is_wide: self.is_wide(id),
                negated: matches!(value, Value::Not(_)),
                ..Operand::new(self.register(id), ty)
            },
            (Value::Special(special), _) => Operand {
                is_wide: special.ty().is_wide(),
                ..Operand::new(self.special(special), ty)
            },
            _ => {
                let plus = self.variable(value).map_or(0, |(address, _)| address);
                Operand { is_wide: false, plus, ..Operand::new(self.placement.frame, ty) }
            }
        }
    }

    fn emit(&mut self, work: Work) {
        self.end_chain();
        self.plan.ops.push(Op { work, pc: self.pc });
    }

    fn emit_lanes(&mut self, work: &LaneFn, writes: &[u32], reads: &[u32]) {
        let (guard, slots) = (self.plan.decoded[self.pc as usize].guard, slots(writes, reads));
        if guard.slot != UNGUARDED {
            return self.emit(Work::Guarded(guard, work.on(slots)));
        }
        // A scratch row lives within one run, so nothing reads its idle lanes. A full write is cheaper.
        let is_scratch = writes.iter().all(|slot| self.rows.scratch.contains(slot));
        self.chain.push((work.clone(), slots, if work.is_vector && is_scratch { ALL } else { 0 }));
        if self.chain.len() == LONGEST_CHAIN {
            self.end_chain();
        }
    }

    /// Makes one operation of the unguarded arithmetic so far.
    fn end_chain(&mut self) {
        let link = |next, (work, slots, also): (LaneFn, _, _)| {
            Some(work.bind(Binding { slots, also, next }))
        };
        let chain = self.chain.drain(..).rev().fold(None, link);
        self.plan.ops.extend(chain.map(|chain| Op { work: Work::Lanes(chain), pc: self.pc }));
    }

    /// Emits `work` into a temporary row.
    fn compute(&mut self, wide: bool, work: LaneFn, sources: &[u32]) -> u32 {
        let slot = self.temporary(wide);
        self.emit_lanes(&work, &[slot], sources);
        slot
    }

    /// A row that holds the value as its type.
    fn source(&mut self, read: Read) -> u32 {
        let Operand { slot, ty, is_wide, negated, plus } = self.operand(read);
        let work = match (is_wide, ty.is_wide()) {
            _ if negated => unary(|p: bool| !p),
            (true, false) => unary(|a: u64| a as u32),
            (false, true) => unary(move |a: u32| u64::from(a).wrapping_add(plus)),
            (false, false) if plus != 0 => unary(move |a: u32| a.wrapping_add(plus as u32)),
            _ => return slot,
        };
        self.compute(ty.is_wide(), work, &[slot])
    }

    /// Has `emit` write the destination rows, then widens where needed.
    fn emit_writing(&mut self, writes: &[Write], emit: impl FnOnce(&mut Self, &[u32])) {
        let direct = |this: &Self, write: &Write| {
            write.register.filter(|&id| this.is_wide(id) == write.ty.is_wide())
        };
        let row = |write: &Write| match direct(self, write) {
            Some(id) => self.register(id),
            None => self.temporary(write.ty.is_wide()),
        };
        let rows: smallvec::SmallVec<[u32; 4]> = writes.iter().map(row).collect();
        emit(self, &rows);
        for (write, row) in writes.iter().zip(rows) {
            if let Some(id) = write.register.filter(|_| direct(self, write).is_none()) {
                let signed = write.ty.kind() == TypeKind::Signed;
                let widen = if signed {
                    unary(|a: i32| i64::from(a))
                } else {
                    unary(|a: u32| u64::from(a))
                };
                let slot = self.register(id);
                self.emit_lanes(&widen, &[slot], &[row]);
            }
        }
    }

    /// The register, if this write is all that it ever holds.
    fn only_write(&self, write: Write) -> Option<RegisterId> {
        write.register.filter(|&id| {
            self.lifetime(id).is_set_once
                && self.is_wide(id) == write.ty.is_wide()
                && self.placement.slots[id.index()].is_none()
        })
    }

    fn copy(&mut self, write: Write, read: Read) {
        let source = self.source(read);
        match (self.only_write(write), self.rows.fixed.get(&source)) {
            (Some(id), Some(&variation)) if variation != Variation::Time => {
                self.placement.slots[id.index()] = Some(source)
            }
            _ => {
                let work = &COPY[usize::from(write.ty.is_wide())];
                self.emit_writing(&[write], |this, rows| this.emit_lanes(work, rows, &[source]));
            }
        }
    }

    fn lanes(&mut self, work: &LaneFn, writes: &[Write], reads: &[Read]) {
        let sources: smallvec::SmallVec<[u32; 4]> =
            reads.iter().map(|&read| self.source(read)).collect();
        let varies = |slot| self.rows.fixed.get(slot).copied().unwrap_or(Variation::Time);
        let variation = sources.iter().map(varies).max().unwrap_or(Variation::Launch);
        if let &[write] = writes
            && let Some(id) = self.only_write(write).filter(|_| variation <= Variation::Thread)
        {
            let slot = self.plan.new_rows(write.ty.is_wide());
            self.rows.fixed.insert(slot, variation);
            self.placement.slots[id.index()] = Some(slot);
            return self.plan.setup.push(work.on(slots(&[slot], &sources)));
        }
        self.emit_writing(writes, |this, rows| this.emit_lanes(work, rows, &sources));
    }

    /// A row, 64 bits wide for a global or generic address, and what to add to it.
    fn address(&mut self, address: &Address) -> (u32, u64) {
        let wide = matches!(address.space, Space::Global | Space::Generic);
        let (mut sum, mut offset) = (None, address.offset as u64);
        for &(read, scale) in &address.terms {
            let scale = scale as u64;
            if let Some(bits) = self.known(read.value) {
                offset = offset.wrapping_add(read.ty.extend(bits).wrapping_mul(scale));
                continue;
            }
            let ty = if wide || !read.ty.is_wide() { read.ty } else { Type::U32 };
            let mut term = self.source(Read { ty, ..read });
            if scale != 1 || ty.bits() != if wide { 64 } else { 32 } {
                let work = match (wide, ty.is_wide()) {
                    (true, true) => unary(move |a: u64| a.wrapping_mul(scale)),
                    (true, false) => unary(move |a: u32| ty.extend(a.into()).wrapping_mul(scale)),
                    (false, _) => {
                        unary(move |a: u32| (ty.extend(a.into()) as u32).wrapping_mul(scale as u32))
                    }
                };
                term = self.compute(wide, work, &[term]);
            }
            let add = || if wide { binary(u64::wrapping_add) } else { binary(u32::wrapping_add) };
            sum = Some(sum.map_or(term, |sum| self.compute(wide, add(), &[sum, term])));
        }
        (sum.unwrap_or_else(|| self.constant(0, wide)), offset)
    }

    fn transfer(&mut self, kind: AccessKind, instruction: &Instruction) {
        let address = self.address(&instruction.addresses[0]);
        let reads = instruction.reads.iter().map(|&read| self.source(read)).collect();
        let site = &self.kernel.image.sites[self.pc as usize];
        let guard = self.plan.decoded[self.pc as usize].guard;
        let transfer = Transfer::new(kind, instruction, site, address, reads);
        self.emit_writing(&instruction.writes, |this, rows| {
            this.emit(Work::Transfer(guard, Box::new(transfer.writing(rows))));
        });
    }
}

fn slots(writes: &[u32], reads: &[u32]) -> Slots {
    let mut slots = Slots::default();
    slots.iter_mut().zip(writes.iter().chain(reads)).for_each(|(slot, row)| *slot = *row);
    slots
}
