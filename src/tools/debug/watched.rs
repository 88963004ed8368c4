//! What can be watched, and which steps write it.

use warpstep_isa::lanes::{ALL, Mask};

use super::values::{self, Register};
use crate::engine::{AccessKind, Spot, Step};
use crate::ir::debug::CType;

#[derive(Clone)]
pub struct Watched {
    pub what: What,
    /// For what each block has its own of.
    pub block: Option<u64>,
    /// The same for each warp, with the lanes that count.
    pub warp: Option<(usize, Mask)>,
}

#[derive(Clone)]
pub enum What {
    Memory(Spot, CType),
    Register(Register),
    /// Into the module's debug information.
    Variable(usize),
}

impl Watched {
    /// The lanes in which a step wrote it. Of several that write one place, the last wins.
    pub fn written_by(&self, step: &Step<'_>) -> Mask {
        let (warp, lanes) = self.warp.unwrap_or((step.warp, ALL));
        if warp != step.warp || self.block.is_some_and(|block| block != step.block.index()) {
            return 0;
        }
        lanes
            & match &self.what {
                What::Register(register) => register.written_by(step),
                What::Variable(index) => {
                    let module = &step.launch.module;
                    let (variable, (id, at)) =
                        (&module.debug.variables[*index], step.launch.site(step.pc));
                    let is_own = variable.scope.function() == Some(id);
                    if is_own && variable.is_assigned_by(module.function(id), at) {
                        step.executed
                    } else {
                        0
                    }
                }
                What::Memory(spot, ty) => {
                    let bytes = spot.offset as usize..spot.offset as usize + ty.bytes() as usize;
                    let writes = step.accesses.iter().filter(|it| it.kind != AccessKind::Load);
                    let own = writes.filter(|access| access.target == spot.target);
                    let writers = own.flat_map(|access| values::lanes_at(access, bytes.clone()));
                    writers.filter(|lane| lanes >> lane & 1 == 1).last().map_or(0, |it| 1 << it)
                }
            }
    }
}
