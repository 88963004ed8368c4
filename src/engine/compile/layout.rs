//! Where a launch's variables are.
//!
//! Shared arrays are packed as on a GPU, which fixes their banks. But each array's addresses are
//! in a slot of their own, so running off one never lands in its neighbour. Local arrays likewise.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpstep_isa::Space;

use super::config::LaunchConfig;
use super::image::Image;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::limits;
use crate::engine::memory::global::{ModuleAddresses, SHORT_SLOTS, short_address};
use crate::ir::{Instruction, Module, Value, VariableId};

#[derive(Clone, Default)]
pub struct Layout {
    /// Each in its own space; a local one as if its frame were the first.
    pub addresses: FxHashMap<VariableId, u64>,
    /// By slot.
    pub shared: Vec<(VariableId, Range<u32>)>,
    pub shared_bytes: u32,
    /// By slot. The variables that find none share the slot after these, which is the whole stack.
    pub local: Vec<(VariableId, Range<u32>)>,
    /// What each [`Value::Part`] stands for, if it has a slot.
    pub parts: FxHashMap<(VariableId, u32), u64>,
    /// What the start of every frame is a multiple of.
    pub local_align: u32,
}

impl Layout {
    pub fn new(
        module: &Module,
        placed: &ModuleAddresses,
        image: &Image,
        config: &LaunchConfig,
    ) -> Fallible<Self> {
        let code = image.functions.keys().flat_map(|&id| &module.function(id).code);
        let used: BTreeSet<_> = code
            .flat_map(Instruction::values)
            .filter_map(|value| match value {
                Value::Variable { id, .. } => Some(id),
                _ => None,
            })
            .collect();
        let mut layout = Self { local_align: 16, ..Self::default() };
        let mut dynamic = Vec::new();
        let mut end = 0_u64;
        for id in used {
            let variable = module.variable(id);
            let address = match (variable.space, variable.bytes) {
                (Space::Shared, None) => {
                    dynamic.push(id);
                    continue;
                }
                (Space::Shared, Some(bytes)) => {
                    let start = end.next_multiple_of(variable.align.into());
                    end = start + bytes;
                    layout.place_shared(id, start..end)?
                }
                (Space::Local, _) => {
                    let slot = layout.local.len();
                    layout.local_align = layout.local_align.max(variable.align);
                    let whole = 0..variable.bytes.unwrap_or(0) as u32;
                    layout.local.extend((slot < SHORT_SLOTS - 1).then_some((id, whole)));
                    short_address(slot, variable.offset).into()
                }
                (Space::Param, _) => short_address(0, variable.offset).into(),
                _ => placed.variable(id).expect("memory holds the module's variables"),
            };
            layout.addresses.insert(id, address);
        }
        layout.place_parts(module);
        // Every array without a length is the launch's dynamic shared memory.
        let align = dynamic.iter().map(|&id| module.variable(id).align.max(16)).max();
        let start = end.next_multiple_of(align.unwrap_or(1).into());
        let range = start..start + u64::from(config.shared_bytes);
        check_shared(range.end)?;
        layout.shared_bytes = range.end as u32;
        if let Some(&first) = dynamic.first() {
            let address = layout.place_shared(first, range)?;
            layout.addresses.extend(dynamic.into_iter().map(|id| (id, address)));
        }
        Ok(layout)
    }

    fn place_parts(&mut self, module: &Module) {
        for slot in 0..self.local.len() {
            let id = self.local[slot].0;
            for part in module.variable(id).parts.iter().take(SHORT_SLOTS - 1 - self.local.len()) {
                let distance = short_address(self.local.len(), part.start) - short_address(slot, 0);
                self.parts.insert((id, part.start), distance.into());
                self.local.push((id, part.clone()));
            }
        }
    }

    fn place_shared(&mut self, id: VariableId, range: Range<u64>) -> Fallible<u64> {
        check_shared(range.end)?;
        if self.shared.len() == SHORT_SLOTS {
            return Err(Diagnostic::new(format!(
                "the kernel has more than {SHORT_SLOTS} shared variables"
            )));
        }
        self.shared.push((id, range.start as u32..range.end as u32));
        Ok(short_address(self.shared.len() - 1, range.start as u32).into())
    }
}

fn check_shared(bytes: u64) -> Fallible<()> {
    let limit = limits::SHARED_BYTES;
    if bytes > limit.into() {
        return Err(Diagnostic::new(format!(
            "a block needs {bytes} bytes of shared memory; the limit is {limit}"
        )));
    }
    Ok(())
}
