//! Finds the predicates that depend on the thread and the block alone, and gives each a flag.

use warpstep_isa::lanes::{Mask, Operator, WARP, mask_of};
use warpstep_isa::{Action, Kind, Type};

use super::formula::Formula;
use super::state::Lowering;
use crate::engine::compile::conditions::{Combination, Comparison, Flag, Side};
use crate::engine::compile::uniformity::Uniformity;
use crate::ir::{Instruction, Read, RegisterId, Value};

/// Every block pays a little for each, whether it gets to the instruction or not.
const MOST_CONDITIONS: usize = 256;

impl Lowering<'_> {
    fn new_flag(&mut self) -> Flag {
        let flag = match self.rows.latest_flag {
            Some(Flag { slot, word }) if usize::from(word) + 1 < WARP => {
                Flag { slot, word: word + 1 }
            }
            _ => Flag { slot: self.plan.new_rows(false), word: 0 },
        };
        *self.rows.latest_flag.insert(flag)
    }

    /// That of a predicate register, if it has one or is the same in every block.
    pub(super) fn flag(&mut self, id: RegisterId) -> Option<Flag> {
        if let Some(&flag) = self.invariants.flags.get(&id) {
            return Some(flag);
        }
        let slot = self.placement.slots[id.index()]?;
        (self.uniformity(slot) <= Uniformity::Thread).then_some(())?;
        let flag = self.new_flag();
        for rows in &mut self.plan.warps {
            *flag.of(rows) = mask_of(|lane| (rows[slot as usize].0[lane] as i32) < 0);
        }
        self.invariants.flags.insert(id, flag);
        Some(flag)
    }

    /// Takes note of an instruction's result, if that is such a predicate and changes with the block.
    pub(super) fn note_condition(&mut self, instruction: &Instruction) -> Option<()> {
        let (Action::Lanes(work), &[write]) = (instruction.action(), &instruction.writes[..])
        else {
            return None;
        };
        let conditions = &self.plan.conditions;
        let has_room =
            conditions.comparisons.len() + conditions.combinations.len() < MOST_CONDITIONS;
        let id = self.only_write(write).filter(|_| write.ty == Type::Pred && has_room)?;
        let reads = &instruction.reads[..];
        let flag = match work.operator? {
            Operator::Compare { below, at, above } => self.compare(reads, [below, at, above]),
            Operator::And => self.combine(reads, |a, b| a & b),
            Operator::Or => self.combine(reads, |a, b| a | b),
            Operator::Xor => self.combine(reads, |a, b| a ^ b),
            Operator::Not => self.combine(reads, |a, _| !a),
            Operator::Add | Operator::Subtract => None,
        };
        self.invariants.flags.insert(id, flag?);
        Some(())
    }

    fn compare(&mut self, reads: &[Read], holds: [bool; 3]) -> Option<Flag> {
        let [a, b] = &self.formulas(reads)?[..] else { return None };
        (a.strides != [0; 3] || b.strides != [0; 3]).then_some(())?;
        let ty = reads[0].ty;
        let flip = u64::from(ty.kind() == Kind::Signed) << 63;
        let sides = [a, b].map(|formula| {
            let Formula { first_block, strides } = formula.times(1 << (64 - ty.bits()));
            Side::new(first_block.iter().map(|warp| warp.map(|it| it ^ flip)).collect(), strides)
        });
        let flag = self.new_flag();
        self.plan.conditions.comparisons.push(Comparison { flag, sides, holds });
        Some(flag)
    }

    fn combine(&mut self, reads: &[Read], function: fn(Mask, Mask) -> Mask) -> Option<Flag> {
        let register = |read: &Read| match read.value {
            Value::Register(id) => Some(id),
            _ => None,
        };
        let ids = [register(reads.first()?)?, register(reads.last()?)?];
        // What no block changes is computed for the launch instead.
        let changes = |id: &RegisterId| {
            let slot = self.placement.slots[id.index()];
            slot.is_none_or(|slot| self.uniformity(slot) > Uniformity::Thread)
        };
        ids.iter().any(changes).then_some(())?;
        let operands = [self.flag(ids[0])?, self.flag(ids[1])?];
        let flag = self.new_flag();
        self.plan.conditions.combinations.push(Combination { flag, operands, function });
        Some(flag)
    }
}
