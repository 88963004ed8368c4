//! What `ptxas` would make of the PTX, as far as cycles go.
//!
//! No machine code is made. Each instruction has a [`Node`] that says what it costs and waits for,
//! and the passes edit those. The engine still executes the PTX, so a pass can only make a time
//! wrong, never a result. A machine turns each pass on with a key of its `[compiler]`.

mod control;
mod fuse;
mod lanes;
mod merge;
mod node;
mod order;
mod split;
mod unroll;
mod values;

use warpstep_isa::{Action, Space};

use super::GpuDescription;
use crate::engine::{Launch, Pc};
use crate::ir::flow::targets;
use crate::ir::{Function, Instruction};
pub use node::{Node, Traffic};
pub use order::{balance, reorder};
pub use unroll::unroll;
use values::Values;

/// One function, while the passes work on it. All indices are into its code.
struct Body<'a> {
    function: &'a Function,
    machine: &'a GpuDescription,
    nodes: Vec<Node>,
    values: Values,
}

/// A node for each `Pc`, and how many values they use. Those are numbered from `first_value`.
pub fn compile(launch: &Launch, machine: &GpuDescription, first_value: u32) -> (Vec<Node>, u32) {
    let mut all = Vec::new();
    crate::base::host_memory::reserve(&mut all, launch.code_len());
    let mut next_value = first_value;
    for function in launch.functions().map(|id| launch.module.function(id)) {
        let mut body = Body::new(function, (launch, all.len() as Pc), machine);
        if machine.compiler.fuse {
            let known = lanes::Knowledge::new(&body, launch);
            body.split(&known);
            body.fuse();
            body.merge_shared_loads(&known);
            body.predicate();
            body.add_joins(&known);
        } else {
            body.predicate();
        }
        body.choose_loops(&launch.module.sources);
        body.delay_guards();
        body.find_users_of_loads();
        for mut node in body.nodes {
            node.reads.iter_mut().chain(&mut node.writes).for_each(|value| *value += next_value);
            all.push(node);
        }
        next_value += body.values.len() as u32;
    }
    (all, next_value)
}

fn is_global_load(instruction: &Instruction) -> bool {
    matches!(instruction.action(), Action::Load(_))
        && instruction.addresses[0].space == Space::Global
}

impl<'a> Body<'a> {
    fn new(
        function: &'a Function,
        (launch, entry): (&Launch, Pc),
        machine: &'a GpuDescription,
    ) -> Self {
        let pcs = entry..entry + function.code.len() as Pc;
        let mut nodes: Vec<_> = pcs.map(|pc| Node::new(pc, launch, machine)).collect();
        let joins = function.own_joins.iter().map(|(_, join)| join);
        for &target in function.code.iter().flat_map(targets).chain(joins) {
            nodes[target as usize].control.entries += 1;
        }
        let values = Values::new(function, &mut nodes, machine.compiler.fuse);
        Self { function, machine, nodes, values }
    }

    fn find_users_of_loads(&mut self) {
        let mut is_loaded = vec![false; self.values.len()];
        for (node, instruction) in self.nodes.iter().zip(&self.function.code) {
            let mut spaces = instruction.addresses.iter().map(|address| address.space);
            if spaces.any(|space| matches!(space, Space::Global | Space::Generic)) {
                node.writes.iter().for_each(|&value| is_loaded[value as usize] = true);
            }
        }
        for node in &mut self.nodes {
            node.may_await_load = node.reads.iter().any(|&value| is_loaded[value as usize]);
        }
    }
}
