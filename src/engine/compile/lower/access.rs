//! Addresses, and the loads, stores and atomics that use them.

use warpstep_isa::lanes::{LaneFn, Rows, binary, unary};
use warpstep_isa::{Space, Type};

use super::state::Lowering;
use crate::engine::compile::image::Kind;
use crate::engine::compile::memory_operation::{MemoryOperation, Source};
use crate::engine::compile::micro::{MicroOp, Purpose};
use crate::engine::compile::proven::prove;
use crate::engine::compile::uniformity::Uniformity;
use crate::engine::memory::address::{Pointer, Scale, Unit};
use crate::engine::results::event::AccessKind;
use crate::ir::{Address, Instruction, Read, Value};

/// How many operations may lie between the load of an index and its use.
const LOOK_BACK: usize = 32;

impl Lowering<'_> {
    pub(super) fn address(&mut self, address: &Address) -> Pointer {
        let wide = matches!(address.space, Space::Global | Space::Generic);
        let mut varying = Vec::new();
        let mut offset = address.offset as u64;
        for &(read, scale) in &address.terms {
            let ty = if wide || !read.ty.is_wide() { read.ty } else { Type::U32 };
            let slot = self.source(Read { ty, ..read });
            if self.uniformity(slot) == Uniformity::Launch {
                let value = Rows(&mut self.plan.warps[0]).values(slot, ty)[0];
                offset = offset.wrapping_add(value.wrapping_mul(scale as u64));
            } else {
                varying.push((slot, ty, scale as u64));
            }
        }
        // The plain plan is the reference for this short cut, and so goes the long way.
        if let [(slot, ty, factor)] = varying[..]
            && let Some(scale) = Scale::of(ty, factor)
            && address.space == Space::Global
            && !self.plan.is_plain
        {
            let offset = offset.wrapping_sub(scale.bytes(0));
            return Pointer { slot, unit: Unit::Index(scale), offset };
        }
        let mut sum = None;
        for (slot, ty, scale) in varying {
            let term = self.scaled(slot, ty, scale, wide);
            let add = || if wide { binary(u64::wrapping_add) } else { binary(u32::wrapping_add) };
            sum = Some(
                sum.map_or(term, |sum| self.compute(Purpose::Address, wide, add(), &[sum, term])),
            );
        }
        let slot = sum.unwrap_or_else(|| self.constant(0, wide));
        Pointer { slot, unit: if wide { Unit::Long } else { Unit::Short }, offset }
    }

    fn scaled(&mut self, slot: u32, ty: Type, scale: u64, wide: bool) -> u32 {
        let work = match (wide, ty.bits()) {
            (true, 64) | (false, 32) if scale == 1 => return slot,
            (true, 64) => unary(move |a: u64| a.wrapping_mul(scale)),
            (true, _) => unary(move |a: u32| ty.extend(a.into()).wrapping_mul(scale)),
            (false, _) => {
                unary(move |a: u32| (ty.extend(a.into()) as u32).wrapping_mul(scale as u32))
            }
        };
        self.compute(Purpose::Address, wide, work, &[slot])
    }

    pub(super) fn memory_operation(&mut self, kind: AccessKind, instruction: &Instruction) {
        let site = &self.launch.image.sites[self.pc as usize];
        let address = self.code.address(site.index);
        let address = match self.affine_address(address) {
            Some(affine) => {
                self.invariants.addressed.push(site.index);
                Source::Affine(affine)
            }
            None => Source::Row(self.address(address)),
        };
        self.note_indirection(&address);
        let reads = instruction.reads.iter().map(|&read| self.source(read)).collect();
        let guard = self.plan.decoded[self.pc as usize].guard;
        let apart =
            if self.plan.is_plain { self.launch.image.memory_sites.len() as u32 } else { 0 };
        let mut operation = MemoryOperation::new(
            kind,
            instruction,
            (site, site.memory_site + apart),
            address,
            reads,
        );
        operation.in_frame = self.place_in_frame(self.code.address(site.index), operation.bytes);
        let is_simple = site.kind == Kind::Straight && instruction.guard.is_none();
        let proven = if is_simple { self.prove(&operation) } else { None };
        self.emit_writing(&instruction.writes, |this, rows| match proven {
            Some((work, address)) => {
                this.plan.proven.push((this.pc, kind));
                let reads = Vec::from_iter(operation.reads.iter().copied().chain([address]));
                this.emit_lanes(Purpose::ProvenAccess, &work, rows, &reads);
            }
            None => this.ops.push(MicroOp::Memory(guard, Box::new(operation.writing(rows)))),
        });
    }

    /// For a fixed place within a local variable, as an argument's is: its offset in the frame.
    fn place_in_frame(&self, address: &Address, bytes: u32) -> Option<u32> {
        let &[(Read { value, .. }, 1)] = &address.terms[..] else { return None };
        let Value::Variable { id, offset, generic: false } = value else { return None };
        let variable = self.launch.module.variable(id);
        let is_local = address.space == Space::Local && variable.space == Space::Local;
        (is_local && !self.plan.is_plain).then_some(())?;
        let within = u32::try_from(offset.checked_add(address.offset)?).ok()?;
        let place = variable.offset.checked_add(within)?;
        let is_aligned = place.is_multiple_of(bytes) && bytes <= self.launch.layout.local_align;
        (is_aligned && u64::from(within) + u64::from(bytes) <= variable.bytes?).then_some(place)
    }

    /// Tells the load that gave this index, if there is one just before, what the index is for.
    fn note_indirection(&mut self, address: &Source) {
        let &Source::Row(Pointer { slot, unit: Unit::Index(scale), offset }) = address else {
            return;
        };
        for op in self.ops.iter_mut().rev().take(LOOK_BACK) {
            if let MicroOp::Memory(_, load) = op
                && load.writes.contains(&slot)
            {
                load.indexes = Some((offset.wrapping_add(scale.bytes(0)), scale.shift));
                return;
            }
        }
    }

    /// The work of a statically proven access, and the row of its addresses.
    fn prove(&self, operation: &MemoryOperation) -> Option<(LaneFn, u32)> {
        let Source::Row(Pointer { slot, offset, .. }) = operation.address else { return None };
        let is_fixed = !self.plan.is_plain && self.uniformity(slot) <= Uniformity::Thread;
        (is_fixed && operation.is_word && operation.space == Space::Shared).then_some(())?;
        let warps = self.plan.warps.iter().map(|rows| &rows[slot as usize].0);
        Some((prove(operation.kind, warps, offset as u32, &self.launch.layout)?, slot))
    }
}
