//! One function's instructions, each to its operations.

use std::sync::LazyLock;

use warpstep_isa::lanes::{ALL, LaneFn, SharedMemory, unary};
use warpstep_isa::{Action, Kind as TypeKind, Space, Type};

use super::code::Code;
use super::state::{Invariants, Lowering};
use crate::base::number;
use crate::engine::compile::conditions::Flag;
use crate::engine::compile::image::Kind;
use crate::engine::compile::micro::{MicroOp, Purpose, slots};
use crate::engine::compile::plan::{Guard, Operand};
use crate::engine::compile::uniformity::Uniformity;
use crate::engine::memory::global::short_slot;
use crate::engine::results::event::AccessKind;
use crate::engine::results::place::Pc;
use crate::ir::{Address, Instruction, Parameter, Read, RegisterId, Value, Write};

static COPY: LazyLock<[LaneFn; 2]> = LazyLock::new(|| [unary(|a: u32| a), unary(|a: u64| a)]);

impl Lowering<'_> {
    pub(super) fn function(&mut self, entry: Pc) {
        let function = self.code.function;
        self.placement.saved.push(Operand::new(self.placement.frame, Type::U32));
        for parameter in function.parameters.iter().chain(&function.results) {
            if let Parameter::Register(id) = parameter {
                self.register(*id);
            }
        }
        for (_, index) in self.code.in_order() {
            self.pc = entry + index;
            let start = self.ops.len();
            let instruction = self.code.instruction(index);
            if let Some(instruction) = instruction {
                self.instruction(instruction);
            }
            self.instructions.push((self.pc, start..self.ops.len()));
            let written = instruction.into_iter().flat_map(Instruction::written_registers);
            for id in self.code.read_registers(index).into_iter().chain(written) {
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

    /// Drops the operations that only served affine addresses and flags. The function's instructions
    /// start at `first` among those lowered.
    pub(super) fn drop_needless(&mut self, entry: Pc, first: usize) {
        let Invariants { addressed, flagged, .. } = std::mem::take(&mut self.invariants);
        if addressed.is_empty() && flagged.is_empty() {
            return;
        }
        let mut code = Code { function: self.code.function, rewrites: self.code.rewrites.clone() };
        let rewrites = code.rewrites.to_mut();
        rewrites.flagged = flagged;
        for index in addressed {
            let address = Address { terms: Default::default(), ..*self.code.address(index) };
            rewrites.folded.insert(index, address);
        }
        code.drop_unread(&self.launch.image.sites[entry as usize..]);

        let mut ops = self.ops.split_off(self.instructions[first].1.start).into_iter();
        for (pc, own) in &mut self.instructions[first..] {
            let start = self.ops.len();
            let is_kept = code.instruction(*pc - entry).is_some();
            self.ops.extend(ops.by_ref().take(own.len()).filter(|_| is_kept));
            *own = start..self.ops.len();
        }
    }

    pub(super) fn instruction(&mut self, instruction: &Instruction) {
        let site = &self.launch.image.sites[self.pc as usize];
        if let Some(guard) = instruction.guard {
            let flip = 0_u32.wrapping_sub(guard.negated.into());
            self.plan.decoded[self.pc as usize].guard = match self.flag(guard.register) {
                Some(Flag { slot, word }) => {
                    self.invariants.flagged.insert(site.index);
                    Guard { slot, flip, word }
                }
                None => Guard { slot: self.register(guard.register), flip, word: Guard::ROW },
            };
        } else if site.kind == Kind::Straight {
            self.note_formula(instruction);
            self.note_condition(instruction);
        }
        match instruction.action() {
            Action::Copy => self.copy(instruction.writes[0], instruction.reads[0]),
            Action::Lanes(work) => self.lanes(work, instruction),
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
            Action::Load(_) => self.memory_operation(AccessKind::Load, instruction),
            Action::Store(_) => self.memory_operation(AccessKind::Store, instruction),
            Action::Atomic(_) => self.memory_operation(AccessKind::Atomic, instruction),
            Action::Nothing | Action::AsyncCommit | Action::AsyncWait | Action::Fence(_) => {}
            // The interpreter carries these out itself.
            Action::AsyncCopy
            | Action::BulkCopy
            | Action::Mbarrier(..)
            | Action::Stack(_)
            | Action::MatrixRows(_)
            | Action::Fragment(_)
            | Action::Collective(_)
            | Action::ActiveMask
            | Action::Barrier(_)
            | Action::Branch
            | Action::Switch
            | Action::Call
            | Action::Return
            | Action::Exit
            | Action::Trap
            | Action::Printf
            | Action::Assert => {
                let addresses =
                    instruction.addresses.iter().map(|address| self.address(address)).collect();
                self.plan.decoded[self.pc as usize].addresses = addresses;
            }
        }
        if self.plan.is_plain || site.kind != Kind::Straight {
            let reads = instruction.reads.iter().map(|&read| self.operand(read)).collect();
            let written = |write: &Write| {
                Some(self.operand(Read { value: Value::Register(write.register?), ty: write.ty }))
            };
            let writes = instruction.writes.iter().map(written).collect();
            let decoded = &mut self.plan.decoded[self.pc as usize];
            decoded.reads = reads;
            decoded.writes = writes;
        }
    }

    /// The value, if it is the same for the whole launch.
    pub(super) fn known(&self, value: Value) -> Option<u64> {
        match value {
            Value::Immediate(bits) => Some(bits),
            Value::Part { id, start } => {
                Some(self.launch.layout.parts.get(&(id, start)).copied().unwrap_or(start.into()))
            }
            Value::Function(id) => Some(self.launch.addresses.function(id)),
            Value::Parameter(id) => {
                let parameter = self.launch.module.variable(id);
                self.parameter_bytes(parameter.offset as usize, parameter.element)
            }
            Value::Variable { .. } => {
                self.variable(value).filter(|(_, in_frame)| !in_frame).map(|(at, _)| at)
            }
            _ => None,
        }
    }

    /// A variable's address, and whether the start of this function's frame must be added.
    pub(super) fn variable(&self, value: Value) -> Option<(u64, bool)> {
        let Value::Variable { id, offset, generic } = value else { return None };
        let space = self.launch.module.variable(id).space;
        let address = self.launch.layout.addresses[&id].wrapping_add_signed(offset);
        let window = if generic { space.window() } else { 0 };
        Some((address.wrapping_add(window), space == Space::Local && !self.code.function.is_kernel))
    }

    pub(super) fn parameter_bytes(&self, at: usize, ty: Type) -> Option<u64> {
        self.launch.config.parameters.get(at..)?.get(..ty.bytes() as usize).map(number::from_bytes)
    }

    /// What a load gives, if it is from a fixed place among the kernel's parameters.
    pub(super) fn parameter_values(&self, load: &Instruction) -> Option<Vec<u64>> {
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

    pub(super) fn operand(&mut self, Read { value, ty }: Read) -> Operand {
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

    pub(super) fn emit_lanes(
        &mut self,
        purpose: Purpose,
        work: &LaneFn,
        writes: &[u32],
        reads: &[u32],
    ) {
        // A scratch row lives within one basic block, so nothing reads its idle lanes.
        let is_scratch =
            !writes.is_empty() && writes.iter().all(|slot| self.rows.scratch.contains(slot));
        self.ops.push(MicroOp::Compute {
            purpose,
            work: work.clone(),
            guard: self.plan.decoded[self.pc as usize].guard,
            writes: writes.into(),
            reads: reads.into(),
            may_write_all: work.is_vector && is_scratch,
        });
    }

    /// Does `work` now into a row of its own, if no block changes its sources.
    pub(super) fn precompute(&mut self, wide: bool, work: &LaneFn, sources: &[u32]) -> Option<u32> {
        let uniformity = sources.iter().map(|&slot| self.uniformity(slot)).max();
        let uniformity = uniformity.unwrap_or(Uniformity::Launch);
        let slot = (uniformity <= Uniformity::Thread).then(|| self.plan.new_rows(wide))?;
        self.rows.fixed.insert(slot, uniformity);
        let work = work.on(slots(&[slot], sources));
        self.plan.warps.iter_mut().for_each(|rows| work(rows, ALL, &mut SharedMemory::default()));
        Some(slot)
    }

    /// A row for the result of `work`, which this instruction alone reads.
    pub(super) fn compute(
        &mut self,
        purpose: Purpose,
        wide: bool,
        work: LaneFn,
        sources: &[u32],
    ) -> u32 {
        if !self.plan.is_plain
            && let Some(slot) = self.precompute(wide, &work, sources)
        {
            return slot;
        }
        let slot = self.temporary(wide);
        self.emit_lanes(purpose, &work, &[slot], sources);
        slot
    }

    /// A row that holds the value as its type.
    pub(super) fn source(&mut self, read: Read) -> u32 {
        let Operand { slot, ty, is_wide, negated, plus } = self.operand(read);
        let work = match (is_wide, ty.is_wide()) {
            _ if negated => unary(|p: bool| !p),
            (true, false) => unary(|a: u64| a as u32),
            (false, true) => unary(move |a: u32| u64::from(a).wrapping_add(plus)),
            (false, false) if plus != 0 => unary(move |a: u32| a.wrapping_add(plus as u32)),
            _ => return slot,
        };
        self.compute(Purpose::Convert, ty.is_wide(), work, &[slot])
    }

    /// Has `emit` write the destination rows, then widens where needed.
    pub(super) fn emit_writing(&mut self, writes: &[Write], emit: impl FnOnce(&mut Self, &[u32])) {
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
                self.emit_lanes(Purpose::Convert, &widen, &[slot], &[row]);
            }
        }
    }

    /// The register, if this write is all that it ever holds.
    pub(super) fn only_write(&self, write: Write) -> Option<RegisterId> {
        write.register.filter(|&id| {
            self.lifetime(id).is_set_once
                && self.is_wide(id) == write.ty.is_wide()
                && self.placement.slots[id.index()].is_none()
        })
    }

    pub(super) fn copy(&mut self, write: Write, read: Read) {
        let source = self.source(read);
        match (self.only_write(write), self.rows.fixed.get(&source)) {
            (Some(id), Some(&uniformity)) if uniformity != Uniformity::Time => {
                self.placement.slots[id.index()] = Some(source)
            }
            _ => {
                let work = &COPY[usize::from(write.ty.is_wide())];
                self.emit_writing(&[write], |this, rows| {
                    this.emit_lanes(Purpose::Copy, work, rows, &[source])
                });
            }
        }
    }

    pub(super) fn lanes(
        &mut self,
        work: &LaneFn,
        Instruction { form, writes, reads, .. }: &Instruction,
    ) {
        let purpose = Purpose::Instruction(form.opcode);
        let sources: smallvec::SmallVec<[u32; 4]> =
            reads.iter().map(|&read| self.source(read)).collect();
        if let [write] = writes[..]
            && let Some(id) = self.only_write(write)
            && let Some(slot) = self.precompute(write.ty.is_wide(), work, &sources)
        {
            self.placement.slots[id.index()] = Some(slot);
            return;
        }
        self.emit_writing(writes, |this, rows| this.emit_lanes(purpose, work, rows, &sources));
    }
}
