//! Finds the separate arrays in a compiler's frame.
//!
//! nvcc packs a function's local variables into one `__local_depot`, and takes the address of each with
//! `add.u64 %rd, %SP, START`. Such an address is given bounds of its own, so that running off one array
//! is not taken for an access to the next.

use warpstep_isa::{Opcode, Type};

use crate::ir::{Function, Instruction, Module, Value, VariableId};

pub fn separate_arrays(module: &mut Module) {
    for (id, index) in (0..).map(VariableId).zip(0..module.variables.len()) {
        let frame = &module.variables[index];
        let (Some(owner), Some(bytes)) = (frame.owner.filter(|_| frame.is_frame()), frame.bytes)
        else {
            continue;
        };
        let function = module.function(owner);
        let start_of = |it| start(function, it).filter(|&start| u64::from(start) < bytes);
        let sites: Vec<_> = function.code.iter().map(start_of).collect();
        let mut starts: Vec<_> = sites.iter().flatten().copied().collect();
        starts.sort_unstable();
        starts.dedup();
        let part = |(at, &start): (usize, &u32)| {
            let next = starts.get(at + 1).map_or(bytes, |&next| next.into());
            // Variables whose scopes do not meet may share a place.
            let sizes = module.debug.variables.iter().filter_map(|it| match it.location {
                crate::ir::debug::Location::Memory(own, at) if (own, at) == (id, start) => {
                    Some(it.ty.bytes()).filter(|&size| size > 0)
                }
                _ => None,
            });
            start
                ..sizes.max().map_or(next, |size| next.min(size.saturating_add(start.into())))
                    as u32
        };
        let parts: Vec<_> = starts.iter().enumerate().map(part).collect();
        if parts.iter().all(|part| part.len() as u64 == bytes) {
            continue;
        }
        module.variables[index].parts = parts;
        for (instruction, start) in module.functions[owner.index()].code.iter_mut().zip(sites) {
            if let Some(start) = start {
                instruction.reads[1].value = Value::Part { id, start };
            }
        }
    }
}

/// Where in the frame the variable starts whose address an instruction takes.
fn start(function: &Function, instruction: &Instruction) -> Option<u32> {
    let [base, added] = &instruction.reads[..] else { return None };
    let Value::Immediate(start) = added.value else { return None };
    let is_frame = matches!(&*function.register(base.value.register()?).name, "%SP" | "%SPL");
    (is_frame && instruction.form.opcode == Opcode::Add && base.ty == Type::U64).then_some(())?;
    start.try_into().ok()
}
