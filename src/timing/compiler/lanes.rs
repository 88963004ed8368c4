//! What a compiler can prove of a value in all lanes: that it is uniform, and how it is aligned.

use warpstep_isa::{Action, Opcode, Space, Special};

use super::Body;
use crate::engine::{Launch, Uniformity, uniformity};
use crate::ir::{Instruction, Value};

/// No access is wider than 16 bytes, so more zeros than this tell nothing.
const MOST_ZEROS: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub struct Fact {
    /// Whether all lanes of a warp have the same.
    pub is_uniform: bool,
    /// How many of its lowest bits are zero.
    pub zeros: u32,
}

const BEST: Fact = Fact { is_uniform: true, zeros: MOST_ZEROS };
const NOTHING: Fact = Fact { is_uniform: false, zeros: 0 };

impl Fact {
    fn of_constant(bits: u64) -> Self {
        Self { is_uniform: true, zeros: bits.trailing_zeros().min(MOST_ZEROS) }
    }

    /// What holds of either, and so of their sum.
    fn meet(self, other: Self) -> Self {
        Self { is_uniform: self.is_uniform && other.is_uniform, zeros: self.zeros.min(other.zeros) }
    }
}

pub struct Knowledge<'a> {
    launch: &'a Launch,
    /// By value.
    facts: Vec<Fact>,
}

impl<'a> Knowledge<'a> {
    /// It supposes the best of every value, and takes that back until nothing changes.
    pub(super) fn new(body: &Body<'_>, launch: &'a Launch) -> Self {
        let is_written = |value| body.values.writers(value).len() > 0;
        let facts =
            (0..body.values.len() as u32).map(|it| if is_written(it) { BEST } else { NOTHING });
        let mut known = Self { launch, facts: facts.collect() };
        let mut pending: Vec<_> = (0..body.nodes.len()).rev().collect();
        while let Some(at) = pending.pop() {
            let result = known.result(body, at);
            for &value in &body.nodes[at].writes {
                let fact = &mut known.facts[value as usize];
                if fact.meet(result) != *fact {
                    *fact = fact.meet(result);
                    pending.extend(body.values.readers(value));
                }
            }
        }
        known
    }

    pub fn of(&self, value: u32) -> Fact {
        self.facts[value as usize]
    }

    /// Of an instruction's first address, without its offset.
    pub(super) fn of_address(&self, body: &Body<'_>, at: usize) -> Fact {
        let instruction = &body.function.code[at];
        let terms = self.operands(body, at).skip(instruction.reads.len());
        let scales = instruction.addresses.iter().take(1).flat_map(|it| &it.terms);
        let scaled = terms
            .zip(scales)
            .map(|(term, (_, scale))| Fact { zeros: term.zeros + scale.trailing_zeros(), ..term });
        scaled.fold(BEST, Fact::meet)
    }

    /// Of each of its [`Instruction::values`].
    fn operands(&self, body: &Body<'_>, at: usize) -> impl Iterator<Item = Fact> {
        let mut registers = body.values.operands(at).iter();
        body.function.code[at].values().map(move |operand| match operand {
            Value::Register(_) | Value::Not(_) => {
                registers.next().map_or(NOTHING, |&it| self.of(it))
            }
            Value::Immediate(bits) => Fact::of_constant(bits),
            Value::Variable { id, offset, .. } => Fact::of_constant(
                u64::from(self.launch.shared_start(id)).wrapping_add_signed(offset),
            ),
            Value::Part { start, .. } => Fact::of_constant(start.into()),
            Value::Special(special) => Fact { is_uniform: is_uniform(special), zeros: 0 },
            Value::Parameter(_) | Value::Function(_) => Fact { is_uniform: true, zeros: 0 },
        })
    }

    fn result(&self, body: &Body<'_>, at: usize) -> Fact {
        let instruction = &body.function.code[at];
        let operands: Vec<_> = self.operands(body, at).collect();
        let is_uniform = keeps_uniformity(instruction, body.function.is_kernel)
            && operands.iter().all(|operand| operand.is_uniform)
            && body.values.operands(at).iter().all(|&value| self.of(value).is_uniform);
        let is_high = instruction.form.modifiers.has("hi");
        let zeros = match (instruction.form.opcode, &operands[..]) {
            (Opcode::Mov | Opcode::Cvt | Opcode::Cvta, [a]) => a.zeros,
            (Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::Xor | Opcode::Selp, [a, b, ..]) => {
                a.zeros.min(b.zeros)
            }
            (Opcode::And, [a, b]) => a.zeros.max(b.zeros),
            (Opcode::Mul, [a, b]) if !is_high => a.zeros + b.zeros,
            (Opcode::Mad, [a, b, c]) if !is_high => (a.zeros + b.zeros).min(c.zeros),
            (Opcode::Shl, [a, _]) => match instruction.reads[1].value {
                Value::Immediate(bits) => a.zeros + bits.min(MOST_ZEROS.into()) as u32,
                _ => a.zeros,
            },
            _ => 0,
        };
        Fact { is_uniform, zeros }
    }
}

fn is_uniform(special: Special) -> bool {
    matches!(uniformity(special), Uniformity::Launch | Uniformity::Block)
}

/// Whether uniform operands give it a uniform result.
fn keeps_uniformity(instruction: &Instruction, is_in_kernel: bool) -> bool {
    match instruction.action() {
        Action::Lanes(_) | Action::Copy => true,
        Action::Load(_) => match instruction.addresses[0].space {
            Space::Param => is_in_kernel,
            space => !matches!(space, Space::Local | Space::Generic),
        },
        _ => false,
    }
}
