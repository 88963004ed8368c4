//! Finds the integers that have a [`Formula`], and the addresses that are made of them.
//!
//! Most indices are such, as `ctaid.x * ntid.x + tid.x` is. They are worked out here, once for the
//! launch. An address or a comparison that is made of them needs none of the instructions that
//! compute them, so those are dropped unless something else reads them.

use warpstep_isa::lanes::{Algebra, Operator, Rows, Values, WARP, per_lane};
use warpstep_isa::{Action, Space, Type};

use super::formula::Formula;
use super::state::Lowering;
use crate::engine::compile::special::block_axis;
use crate::engine::compile::uniformity::Uniformity;
use crate::engine::memory::address::{Affine, Spread};
use crate::engine::memory::inline_cache::LONGEST_STEP;
use crate::ir::{Address, Instruction, Read, Value};

/// Each takes 256 bytes a warp while its function is lowered.
const MOST_FORMULAS: usize = 1024;

fn is_integer(ty: Type) -> bool {
    use Type::{B32, B64, S32, S64, U32, U64};
    matches!(ty, B32 | U32 | S32 | B64 | U64 | S64)
}

impl Lowering<'_> {
    /// The formulas of all these operands, if each has one.
    pub(super) fn formulas(&mut self, reads: &[Read]) -> Option<Vec<Formula>> {
        let may_have_one = |read: &Read| match read.value.register() {
            Some(id) => {
                let slot = self.placement.slots[id.index()];
                self.invariants.formulas.contains_key(&id)
                    || slot.is_some_and(|slot| self.uniformity(slot) != Uniformity::Time)
            }
            None => true,
        };
        let are_likely = reads.iter().all(|read| is_integer(read.ty) && may_have_one(read));
        (are_likely && !self.plan.is_plain).then_some(())?;
        reads.iter().map(|&read| self.formula(read)).collect()
    }

    fn formula(&mut self, read: Read) -> Option<Formula> {
        if let Value::Register(id) = read.value
            && let Some(formula) = self.invariants.formulas.get(&id)
        {
            return (self.is_wide(id) || !read.ty.is_wide()).then(|| formula.clone());
        }
        let operand = self.operand(read);
        let mut strides = [0; 3];
        if self.uniformity(operand.slot) > Uniformity::Thread {
            let (special, _) = self.plan.specials.iter().find(|(_, slot)| *slot == operand.slot)?;
            strides[block_axis(*special)?] = 1;
        }
        let first_block =
            self.plan.warps.iter_mut().map(|rows| operand.read(&Rows(rows))).collect();
        Some(Formula { first_block, strides })
    }

    /// Takes note of an instruction's result, if that is affine and changes with the block.
    pub(super) fn note_formula(&mut self, instruction: &Instruction) {
        if let [write] = instruction.writes[..]
            && let Some(id) = self.only_write(write)
            && is_integer(write.ty)
            && self.invariants.formulas.len() < MOST_FORMULAS
            && let Some(formula) = self.result(instruction, write.ty)
            && formula.strides != [0; 3]
        {
            self.invariants.formulas.insert(id, formula);
        }
    }

    fn result(&mut self, instruction: &Instruction, ty: Type) -> Option<Formula> {
        let algebra = match instruction.action() {
            Action::Copy => Algebra::Sum,
            Action::Lanes(work) if work.operator == Some(Operator::Or) => {
                let [a, b] = &self.formulas(&instruction.reads)?[..] else { return None };
                return a.or(b, ty).or_else(|| b.or(a, ty));
            }
            Action::Lanes(work) => work.algebra?,
            _ => return None,
        };
        let mut formulas = self.formulas(&instruction.reads)?;
        formulas.iter().any(|formula| formula.strides != [0; 3]).then_some(())?;
        for (formula, read) in formulas.iter_mut().zip(&instruction.reads).filter(|_| ty.is_wide())
        {
            *formula = formula.extended(read.ty, self.launch.config.grid)?;
        }
        let (first, added) = match (algebra, &formulas[..]) {
            (Algebra::Sum, [first, added @ ..]) => (first.clone(), added),
            (Algebra::Difference, [a, b]) => (a.plus(&b.times(u64::MAX)), &[][..]),
            (Algebra::Product, [a, b, added @ ..]) => match b.constant() {
                Some(factor) => (a.times(factor), added),
                None => (b.times(a.constant()?), added),
            },
            (Algebra::Shift, [a, count]) => {
                (a.times(1_u64.unbounded_shl(count.constant()? as u32)), &[][..])
            }
            _ => return None,
        };
        Some(added.iter().fold(first, |sum, formula| sum.plus(formula)))
    }

    /// A 64-bit address, if it is affine and its lanes are the same distances apart in every warp.
    pub(super) fn affine_address(&mut self, address: &Address) -> Option<Affine> {
        matches!(address.space, Space::Global | Space::Generic).then_some(())?;
        let reads: Vec<_> = address.terms.iter().map(|&(read, _)| read).collect();
        let mut sum: Option<Formula> = None;
        for (formula, &(read, scale)) in self.formulas(&reads)?.iter().zip(&address.terms) {
            let term = formula.extended(read.ty, self.launch.config.grid)?.times(scale as u64);
            sum = Some(sum.map_or_else(|| term.clone(), |sum| sum.plus(&term)));
        }
        let Formula { first_block, strides } = sum?;
        let step = |warp: usize, lane: usize| {
            first_block[warp][lane].wrapping_sub(first_block[warp][0]) as i64
        };
        let is_alike =
            |warp| (0..self.launch.threads_of(warp)).all(|lane| step(warp, lane) == step(0, lane));
        let is_near = (0..WARP).all(|lane| step(0, lane).unsigned_abs() < LONGEST_STEP);
        (is_near && (1..first_block.len()).all(is_alike)).then_some(())?;
        let first = |warp: &Values| warp[0].wrapping_add_signed(address.offset);
        let firsts: Box<_> = first_block.iter().map(first).collect();
        let steps = per_lane(|lane| step(0, lane) as i32);
        Some(Affine { steps, spread: Spread::of(&firsts), firsts, strides })
    }
}
