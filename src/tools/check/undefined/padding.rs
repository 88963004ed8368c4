//! Tells a struct's padding from a value that the program forgot to write.
//!
//! A compiler copies a struct whole, and PTX has no fields. But padding is a short gap after data,
//! it is there for every lane, and it goes unchanged from a load into a run of stores.

use warpstep_isa::Action;
use warpstep_isa::lanes::{Mask, each, mask_of};

use super::{Cause, Visit};
use crate::engine::{Access, Target};
use crate::ir::{Function, FunctionId, Instruction};
use crate::tools::check::shadow::{DEFINED, Taint};

/// A gap ends at the next multiple of this, if not before.
const WIDEST_ALIGNMENT: u32 = 16;

/// For each instruction: whether it stores only what was loaded, as a vector or beside another store.
pub fn copies_of_fields(function: &Function) -> impl Iterator<Item = bool> {
    let mut is_computed = vec![false; function.registers.len()];
    for instruction in function.code.iter().filter(|it| !matches!(it.action(), Action::Load(_))) {
        instruction.written_registers().for_each(|id| is_computed[id.index()] = true);
    }
    let stores = |at| {
        function
            .code
            .get(at)
            .is_some_and(|it: &Instruction| matches!(it.action(), Action::Store(_)))
    };
    function.code.iter().enumerate().map(move |(at, instruction)| {
        let mut values = instruction.reads.iter().filter_map(|read| read.value.register());
        stores(at)
            && (instruction.reads.len() > 1 || stores(at.wrapping_sub(1)) || stores(at + 1))
            && values.all(|id| !is_computed[id.index()])
    })
}

impl Visit<'_> {
    /// Whether every lane finds a gap after data, `skipped` bytes into an access.
    pub(super) fn reads_padding(&mut self, access: &Access, skipped: u32, size: u32) -> bool {
        // One element that lanes read alone is more likely the end of an array.
        let first = access.offsets[access.lanes.trailing_zeros() as usize];
        let is_repeated = each(access.lanes).any(|lane| access.offsets[lane] != first);
        (is_repeated || size < access.bytes)
            && each(access.lanes).all(|lane| {
                let gap = access.offsets[lane] + skipped;
                let mut before = gap - gap % WIDEST_ALIGNMENT..gap;
                !self.is_written(access.target, lane, gap)
                    && before.any(|at| self.is_written(access.target, lane, at))
            })
    }

    /// Whether debug information shows a byte of a function's frame to be padding.
    pub(super) fn is_declared_padding(&self, function: FunctionId, offset: u32) -> bool {
        let module = &self.step.launch.module;
        module.local_at(function, offset).is_some_and(|(id, byte)| {
            let declared = module.debug.stored_at(id, byte);
            declared
                .is_some_and(|(it, start)| module.debug.is_padding(&it.ty, (byte - start).into()))
        })
    }

    fn is_written(&mut self, target: Target, lane: usize, offset: u32) -> bool {
        let at = offset as usize;
        match target {
            Target::Shared(_) => self.shared.is_defined[at],
            Target::Local => self.warp.stack(lane, at..at + 1)[0] == DEFINED,
            Target::Buffer(id) => self.global_flags(id).is_none_or(|flags| flags[at]),
            Target::Parameters => true,
        }
    }

    /// The lanes in which this step's store only passes padding on.
    pub(super) fn copied_padding(&self, stored: &Taint) -> Mask {
        if stored.lanes == 0 || !self.state.code.sites[self.step.pc as usize].copies_fields {
            return 0;
        }
        let cause = |lane| self.state.sources.get(stored.origin(lane) as usize).map(|it| it.cause);
        stored.lanes
            & mask_of(|lane| {
                matches!(cause(lane), Some(Cause::Memory { may_be_padding: true, .. }))
            })
    }
}
