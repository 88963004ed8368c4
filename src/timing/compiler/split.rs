//! Instructions that a GPU does in several operations, or on another unit than the ISA names.
//!
//! The counts are those of `ptxas` for `sm_90`.

use rustc_hash::FxHashSet;
use warpstep_isa::{Action, AtomicOperation, Kind, Opcode, Space, Type, Unit};

use super::lanes::Knowledge;
use super::{Body, Node};
use crate::ir::{Instruction, Value};
use crate::timing::GpuDescription;

/// The steps that refine an estimate of a float's reciprocal or root.
const FLOAT_DIVISION: u8 = 9;
/// Half of these work out the divisor's reciprocal.
const INTEGER_DIVISION: u8 = 18;
/// A vote, a count and a choice of the lane that acts for all.
const AGGREGATION: u8 = 5;

impl Body<'_> {
    pub(super) fn split(&mut self, known: &Knowledge<'_>) {
        let machine = self.machine;
        let mut divisors = FxHashSet::default();
        for (at, instruction) in self.function.code.iter().enumerate() {
            let is_uniform = known.of_address(self, at).is_uniform;
            let is_used = self.nodes[at].writes.iter().any(|&it| self.values.readers(it).len() > 0);
            let node = &mut self.nodes[at];
            match node.unit {
                Unit::Move => node.is_flexible = true,
                Unit::Integer => integer(node, instruction),
                Unit::Float => float(node, instruction, machine),
                Unit::Special => special(node, instruction, machine),
                Unit::FloatDivide => float_division(node, instruction),
                Unit::IntegerDivide => {
                    let divisor = instruction.reads[1].value;
                    let value = divisor.register().and(self.values.operands(at).last().copied());
                    integer_division(
                        node,
                        instruction,
                        !divisors.insert((divisor, value)),
                        machine,
                    );
                }
                Unit::Shuffle if instruction.form.opcode == Opcode::Vote => {
                    node.move_to(Unit::Integer, machine);
                }
                Unit::Memory => access(node, instruction, (is_uniform, is_used)),
                _ => {}
            }
        }
    }
}

fn is_wide(instruction: &Instruction) -> bool {
    instruction.reads.first().is_some_and(|read| read.ty.is_wide())
}

fn integer(node: &mut Node, instruction: &Instruction) {
    let opcode = instruction.form.opcode;
    if is_wide(instruction) && opcode != Opcode::Cvt {
        // One operation for each half. A multiply-add can take a sum's carry.
        node.add_helpers(1, if opcode == Opcode::Add { Unit::Float } else { Unit::Integer });
        node.latency += node.interval;
    } else {
        let by_constant = instruction.reads.last().is_some_and(|it| it.value.register().is_none());
        node.is_flexible =
            matches!(opcode, Opcode::Add | Opcode::Sub) || opcode == Opcode::Shl && by_constant;
    }
}

fn float(node: &mut Node, instruction: &Instruction, machine: &GpuDescription) {
    if matches!(instruction.form.opcode, Opcode::Min | Opcode::Max) {
        node.move_to(Unit::Integer, machine);
    } else if instruction.reads.iter().all(|read| read.ty.kind() != Kind::Float) {
        // Only half of the float unit multiplies integers.
        node.interval = machine.interval.integer;
        if is_wide(instruction) {
            node.add_helpers(3, Unit::Float);
            node.latency *= 3;
        }
    }
}

fn special(node: &mut Node, instruction: &Instruction, machine: &GpuDescription) {
    let latency = &machine.latency;
    let modifiers = &instruction.form.modifiers;
    let types = (instruction.writes[0].ty, instruction.reads[0].ty);
    match (instruction.form.opcode, types) {
        (Opcode::Cvt, (Type::F32, Type::S32 | Type::U32 | Type::F16 | Type::Bf16))
        | (Opcode::Cvt, (Type::F16 | Type::Bf16 | Type::F16x2 | Type::Bf16x2, Type::F32)) => {
            node.move_to(Unit::Integer, machine);
        }
        (Opcode::Cvt | Opcode::Tanh, _) => {}
        (Opcode::Sin | Opcode::Cos, _) => {
            node.add_helpers(1, Unit::Float);
            node.latency += latency.float;
        }
        // The unit flushes subnormals, so a test guards a scaling before it and another after it.
        (_, (Type::F32, _)) if !modifiers.has("ftz") => {
            node.add_helpers(3, Unit::Float);
            node.latency += latency.predicate + 2 * latency.float;
        }
        _ => {}
    }
}

/// It ends in a branch to the rare hard cases, so nothing is moved across it.
fn float_division(node: &mut Node, instruction: &Instruction) {
    let times = 1 + u8::from(is_wide(instruction));
    node.add_helpers(times * FLOAT_DIVISION, Unit::Float);
    node.latency *= u64::from(times);
    node.interval *= u64::from(times);
    node.blocks = true;
}

fn integer_division(
    node: &mut Node,
    instruction: &Instruction,
    has_reciprocal: bool,
    machine: &GpuDescription,
) {
    if let Value::Immediate(_) = instruction.reads[1].value {
        // A multiplication and a shift, and for a remainder another multiplication.
        node.move_to(Unit::Float, machine);
        node.add_helpers(2, Unit::Integer);
        node.latency *= 3;
        return;
    }
    let halves = if has_reciprocal { 1 } else { 2 } << u8::from(is_wide(instruction));
    node.add_helpers(INTEGER_DIVISION / 2 * halves, Unit::Move);
    node.latency = (node.latency * u64::from(halves)).div_ceil(2);
    node.interval = (node.interval * u64::from(halves)).div_ceil(2);
}

fn access(node: &mut Node, instruction: &Instruction, (is_uniform, is_used): (bool, bool)) {
    let Some(space) = instruction.addresses.first().map(|address| address.space) else { return };
    let modifiers = &instruction.form.modifiers;
    match instruction.action() {
        Action::Load(order) => {
            node.traffic.skips_l1 = order.strong || modifiers.has("cg") || modifiers.has("cv");
        }
        Action::Atomic(atomic) => {
            use AtomicOperation::{Add, And, Max, Min, Or, Xor};
            let amount = instruction.reads[0];
            let is_float = amount.ty.kind() == Kind::Float;
            let is_aggregated = is_uniform
                && !is_float
                && space != Space::Shared
                && matches!(atomic.operation, Add | Min | Max | And | Or | Xor);
            node.traffic.is_float = is_float;
            node.traffic.lanes_take_turns = !is_aggregated;
            node.traffic.counts_lanes =
                atomic.operation == Add && amount.value == Value::Immediate(1) && !is_used;
            if is_aggregated {
                node.add_helpers(AGGREGATION << u8::from(is_used), Unit::Integer);
            } else if space == Space::Shared && (is_float || amount.ty.is_wide()) {
                node.traffic.is_swap_loop = true;
                node.add_helpers(4, Unit::Move);
                node.blocks = true;
            }
        }
        _ => {}
    }
}
