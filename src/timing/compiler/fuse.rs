//! Instructions that a GPU does not issue, because their readers do the work.

use smallvec::SmallVec;
use warpstep_isa::{Action, Kind, Opcode, Space, Unit};

use super::Body;
use crate::ir::{Instruction, Value};

/// A node waits for at most this many values in place of one. That bounds the work on long chains.
const MOST_SOURCES: usize = 4;

impl Body<'_> {
    pub(super) fn fuse(&mut self) {
        // An operation has room for one more step, whether as its first or its second.
        let mut is_fused = vec![false; self.nodes.len()];
        // For the result of a dropped node: the values that it stands for.
        let mut sources = vec![None::<SmallVec<[u32; 4]>>; self.values.len()];
        let resolve = |sources: &[Option<SmallVec<_>>], reads: &[u32]| {
            let each = reads.iter().flat_map(|it| {
                sources[*it as usize].as_deref().unwrap_or(std::slice::from_ref(it))
            });
            each.copied().collect::<SmallVec<[u32; 4]>>()
        };
        for (at, instruction) in self.function.code.iter().enumerate() {
            let reads = resolve(&sources, &self.nodes[at].reads);
            let results = self.nodes[at].writes.clone();
            if instruction.guard.is_some() || results.is_empty() || reads.len() > MOST_SOURCES {
                continue;
            } else if results.iter().any(|&value| self.values.only_writer(value).is_none()) {
                self.coalesce(at, &reads);
            } else if is_free(instruction)
                || self.is_operand(at)
                || !is_fused[at] && self.join_readers(at, &mut is_fused)
            {
                self.nodes[at].is_dropped = true;
                results.iter().for_each(|&value| sources[value as usize] = Some(reads.clone()));
            }
        }
        self.nodes.iter_mut().for_each(|node| node.reads = resolve(&sources, &node.reads));
    }

    /// A copy into a variable is dropped if the source could have been written there at once.
    fn coalesce(&mut self, at: usize, reads: &[u32]) {
        let (&[source], &[variable]) = (reads, &self.nodes[at].writes[..]) else { return };
        let flow = self.function.flow();
        if let Action::Copy = self.function.code[at].action()
            && let Some(writer) = self.values.only_writer(source)
            && writer < at
            && flow.block_of(writer as u32) == flow.block_of(at as u32)
            && !self.values.is_named_between(variable, writer, at)
        {
            self.nodes[writer].writes.push(variable);
            self.nodes[at].is_dropped = true;
        }
    }

    /// Whether each of its readers has a way to say it in an operand.
    fn is_operand(&self, at: usize) -> bool {
        let code = &self.function.code;
        let instruction = &code[at];
        let value = self.nodes[at].writes[0];
        let all_readers = |test: &dyn Fn(usize) -> bool| {
            self.values.readers(value).len() > 0 && self.values.readers(value).all(test)
        };
        match instruction.form.opcode {
            Opcode::Add if self.values.operands(at).len() == 1 => {
                all_readers(&|reader| self.values.address(self.function, reader) == Some(value))
            }
            Opcode::Neg | Opcode::Abs if is_float(instruction) => {
                all_readers(&|reader| is_float(&code[reader]) && code[reader].addresses.is_empty())
            }
            Opcode::Neg => all_readers(&|reader| is_sum(&code[reader])),
            Opcode::Not => kind(instruction) == Some(Kind::Predicate),
            Opcode::Ld => {
                instruction.addresses[0].space == Space::Const && self.nodes[at].reads.is_empty()
            }
            _ => false,
        }
    }

    /// Makes it a step of each of its readers, if they all have room for it.
    fn join_readers(&mut self, at: usize, is_fused: &mut [bool]) -> bool {
        let code = &self.function.code;
        let [value] = self.nodes[at].writes[..] else { return false };
        let readers = self.values.readers(value);
        let is_only = readers.len() == 1;
        let has_room = |reader: usize| {
            reader > at && !is_fused[reader] && fuses(&code[at], &code[reader], is_only)
        };
        if readers.len() == 0 || !readers.clone().all(has_room) {
            return false;
        }
        let first = self.nodes[at].clone();
        for reader in readers {
            is_fused[reader] = true;
            let second = &mut self.nodes[reader];
            second.is_flexible &= code[at].form.opcode == Opcode::Shl;
            if matches!(code[at].form.opcode, Opcode::Mul | Opcode::Setp) {
                (second.unit, second.helpers) = (first.unit, first.helpers);
                (second.latency, second.interval) = (first.latency, first.interval);
            }
        }
        true
    }
}

/// Whether it only gives bits another name, or names a constant.
fn is_free(instruction: &Instruction) -> bool {
    let is_plain = |value| !matches!(value, Value::Special(_));
    match (instruction.form.opcode, &instruction.writes[..], &instruction.reads[..]) {
        (Opcode::Mov | Opcode::Cvta, ..) if instruction.form.unit == Unit::Move => {
            instruction.values().all(is_plain)
        }
        (Opcode::Cvt, [to], [from]) if instruction.form.unit == Unit::Integer => {
            to.ty.bits() <= from.ty.bits() || from.ty.kind() == Kind::Unsigned
        }
        _ => false,
    }
}

/// Whether one operation can do `first` and then `second`. A sum takes a product from every reader,
/// and the rest only pays if `second` is the only one.
fn fuses(first: &Instruction, second: &Instruction, is_only: bool) -> bool {
    use Opcode::{Add, And, Mul, Not, Or, Setp, Shl, Sub, Xor};
    let by_constant = |it: &Instruction| matches!(it.reads[1].value, Value::Immediate(_));
    let has = |it: &Instruction, word| it.form.modifiers.has(word);
    match (first.form.opcode, second.form.opcode) {
        (Mul, Add | Sub) if is_float(first) => !has(first, "rn") && !has(second, "rn") && is_only,
        (Mul, _) => is_sum(second) && !has(first, "hi"),
        (Shl, _) => is_sum(second) && by_constant(first),
        (Add | Sub, _) => is_sum(first) && is_sum(second) && is_only,
        (And | Or | Xor | Not, And | Or | Xor | Not) | (Setp, And | Or | Xor) => is_only,
        (And, Setp) => is_only && second.reads[1].value == Value::Immediate(0),
        _ => false,
    }
}

fn kind(instruction: &Instruction) -> Option<Kind> {
    instruction.reads.first().map(|read| read.ty.kind())
}

fn is_float(instruction: &Instruction) -> bool {
    kind(instruction) == Some(Kind::Float)
}

/// Of integers.
fn is_sum(instruction: &Instruction) -> bool {
    matches!(instruction.form.opcode, Opcode::Add | Opcode::Sub) && !is_float(instruction)
}
