//! The bytes that follow from a faulty launch, and so can earn no points.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use warpstep_isa::lanes::WARP;

use crate::base::host_memory;
use crate::engine::{AccessKind, BufferId, Memory, Observer, Step, Target};

#[derive(Default)]
pub struct Taint(BTreeMap<BufferId, Vec<bool>>);

impl Taint {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, buffer: BufferId, memory: &Memory) {
        let length = memory.buffer(buffer).bytes.len();
        host_memory::require(length);
        self.0.insert(buffer, vec![true; length]);
    }

    pub fn covers_any(&self, buffer: BufferId, bytes: Range<usize>) -> bool {
        self.0.get(&buffer).is_some_and(|tainted| tainted[bytes].contains(&true))
    }
}

/// Watches a later launch. What it overwrites is clean again, unless it reads tainted bytes.
pub struct Inheritance<'a> {
    pub taint: &'a mut Taint,
    pub has_read_taint: bool,
}

impl Observer for Inheritance<'_> {
    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        for access in step.accesses {
            let Target::Buffer(id) = access.target else { continue };
            let Some(tainted) = self.taint.0.get_mut(&id) else { continue };
            for lane in (0..WARP).filter(|lane| access.lanes >> lane & 1 == 1) {
                let bytes = &mut tainted[access.offsets[lane] as usize..][..access.bytes as usize];
                match access.kind {
                    AccessKind::Store => bytes.fill(false),
                    AccessKind::Load | AccessKind::Atomic => {
                        self.has_read_taint |= bytes.contains(&true)
                    }
                }
            }
        }
        if self.has_read_taint { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
