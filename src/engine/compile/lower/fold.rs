//! Folds 64-bit address arithmetic into the accesses that use it, and drops what is then unread.
//!
//! `a[i]` compiles to a widening product, a sum and a load. As one load with a 32-bit index, it has
//! two instructions fewer to run, and half as much of an address to look at.

use smallvec::{SmallVec, smallvec};
use warpstep_isa::lanes::Algebra;
use warpstep_isa::{Action, Space, Type};

use super::code::Code;
use super::lifetimes::Lifetime;
use crate::engine::compile::image::{Kind, Site};
use crate::engine::compile::uniformity::{Uniformity, uniformity};
use crate::engine::memory::address::Scale;
use crate::ir::{Address, Instruction, Read, RegisterId, Value};

/// Longer sums are left alone, which keeps the work linear.
const MOST_TERMS: usize = 12;

type Terms = SmallVec<[(Read, i64); 1]>;

impl Code<'_> {
    /// `lifetimes` are those of the code as written.
    pub fn fold(&mut self, sites: &[Site], lifetimes: &[Lifetime]) {
        let mut sums = Sums { lifetimes, known: vec![Known::default(); lifetimes.len()], block: 0 };
        for (block, index) in self.in_order() {
            let instruction = &self.function.code[index as usize];
            let is_straight = sites[index as usize].kind == Kind::Straight;
            sums.block = block;
            if let Some(address) = sums.address(instruction) {
                self.rewrites.to_mut().folded.insert(index, address);
            }
            sums.follow(instruction, is_straight);
        }
        self.drop_unread(sites);
    }
}

#[derive(Clone, Default)]
struct Known {
    writes: u32,
    is_constant: bool,
    sum: Option<Sum>,
}

/// Constants, and one term that varies.
#[derive(Clone)]
struct Sum {
    terms: Terms,
    /// If that term's register is written again: the block, and the count of its writes so far,
    /// for which the sum holds.
    holds: Option<(usize, RegisterId, u32)>,
}

/// What the registers are known to hold, at one point of a walk through the code.
struct Sums<'a> {
    lifetimes: &'a [Lifetime],
    known: Vec<Known>,
    block: usize,
}

impl Sums<'_> {
    /// Whether it is the same for the whole launch.
    fn is_constant(&self, value: Value) -> bool {
        match value {
            Value::Register(id) | Value::Not(id) => self.known[id.index()].is_constant,
            Value::Special(special) => uniformity(special) == Uniformity::Launch,
            _ => true,
        }
    }

    /// `read` times `scale`, in terms of what it was made from.
    fn expand(&self, read: Read, scale: i64) -> Terms {
        let register = read.value.register().filter(|_| read.ty.is_wide());
        let still_holds = |(block, id, writes): (usize, RegisterId, u32)| {
            block == self.block && self.known[id.index()].writes == writes
        };
        match register.and_then(|id| self.known[id.index()].sum.as_ref()) {
            Some(sum) if sum.holds.is_none_or(still_holds) => {
                sum.terms.iter().map(|&(read, own)| (read, own.wrapping_mul(scale))).collect()
            }
            _ => smallvec![(read, scale)],
        }
    }

    fn only_varying(&self, terms: &Terms) -> Option<(Read, i64)> {
        let mut varying = terms.iter().filter(|(read, _)| !self.is_constant(read.value));
        varying.next().copied().filter(|_| varying.next().is_none() && terms.len() <= MOST_TERMS)
    }

    /// A global address, as constants and either a pointer or an index.
    fn address(&self, access: &Instruction) -> Option<Address> {
        matches!(access.action(), Action::Load(_) | Action::Store(_) | Action::Atomic(_))
            .then_some(())?;
        let address = &access.addresses[0];
        let terms = address.terms.iter().flat_map(|&(read, scale)| self.expand(read, scale));
        let terms = terms.collect();
        let (Read { ty, .. }, scale) = self.only_varying(&terms)?;
        let fits = Scale::of(ty, scale as u64).is_some() || (ty.is_wide() && scale == 1);
        (fits && address.space == Space::Global).then_some(Address { terms, ..*address })
    }

    fn sum(&self, instruction: &Instruction) -> Option<Sum> {
        instruction.writes.first().filter(|write| write.ty.is_wide())?;
        let algebra = match instruction.action() {
            Action::Copy => Algebra::Sum,
            Action::Lanes(work) => work.algebra?,
            _ => return None,
        };
        let immediate = |Read { value, ty }| match value {
            Value::Immediate(bits) => Some(Type::extend(ty, bits)),
            _ => None,
        };
        let (scale, added) = match (algebra, &instruction.reads[..]) {
            (Algebra::Sum, [_, added @ ..]) => (1, added),
            (Algebra::Product, [_, factor, added @ ..]) => (immediate(*factor)?, added),
            (Algebra::Shift, [_, count, added @ ..]) => {
                (1_u64.unbounded_shl(immediate(*count)? as u32), added)
            }
            _ => return None,
        };
        let mut terms = self.expand(instruction.reads[0], scale as i64);
        terms.extend(added.iter().flat_map(|&read| self.expand(read, 1)));
        let changes = |id: &RegisterId| !self.lifetimes[id.index()].is_set_once;
        let register = self.only_varying(&terms)?.0.value.register().filter(changes);
        let holds = register.map(|id| (self.block, id, self.known[id.index()].writes));
        Some(Sum { terms, holds })
    }

    fn follow(&mut self, instruction: &Instruction, is_straight: bool) {
        let is_pure = match instruction.action() {
            Action::Lanes(_) | Action::Copy => true,
            Action::Load(_) => instruction.addresses[0].space == Space::Param,
            _ => false,
        };
        let is_constant = is_pure && instruction.values().all(|value| self.is_constant(value));
        let mut sum = self.sum(instruction).filter(|_| is_straight);
        for id in instruction.written_registers() {
            let known = &mut self.known[id.index()];
            known.writes += 1;
            if self.lifetimes[id.index()].is_set_once {
                known.is_constant = is_constant;
                known.sum = sum.take();
            }
        }
    }
}
