//! The instruction table. Each file holds one family: its rows, and the semantics that they bind.

mod arithmetic;
mod asynchronous;
mod atomics;
mod bits;
mod compare;
mod control;
mod convert;
mod floats;
mod functions;
mod integer;
mod matrix;
mod memory;
mod video;
mod warp;

use crate::lanes::{LaneFn, scalar};
use crate::spelling::{Decoded, Spelling};
use crate::{Dialect, Form, Opcode, Refusal, Semantics, Shape, Type, Unit, unsupported};

/// One instruction: all that the assembler, the emulator and the manual know of it.
pub struct Definition {
    /// The word before the first dot.
    pub opcode: Opcode,
    /// Its forms, one a line, with optional parts in braces.
    pub syntax: &'static str,
    /// What it does.
    pub summary: &'static str,
    /// A line of `.sasm` that uses it.
    pub example: &'static str,
    /// Whether it belongs to the mini-ISA.
    pub mini: bool,
    decode: fn(&mut Spelling<'_>) -> Decoded,
}

/// A family of instructions: a section of the manual.
pub struct Group {
    /// The section's heading.
    pub title: &'static str,
    /// Its instructions.
    pub definitions: &'static [Definition],
}

const GROUPS: &[Group] = &[
    arithmetic::GROUP,
    integer::GROUP,
    functions::GROUP,
    bits::GROUP,
    compare::GROUP,
    convert::GROUP,
    memory::GROUP,
    atomics::GROUP,
    asynchronous::GROUP,
    control::GROUP,
    warp::GROUP,
    matrix::GROUP,
    video::GROUP,
];

/// The families, in the manual's order.
pub fn groups() -> &'static [Group] {
    GROUPS
}

/// Every instruction, in the manual's order.
pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    GROUPS.iter().flat_map(|group| group.definitions)
}

/// The instruction with this opcode.
pub fn find(opcode: &str) -> Option<&'static Definition> {
    definitions().find(|definition| definition.opcode.name() == opcode)
}

/// Resolves a dotted word, whose operands are written in these shapes.
pub fn decode(mnemonic: &str, shapes: &[Shape], dialect: Dialect) -> Result<Form, Refusal> {
    if let Some(feature) = unsupported::feature(mnemonic) {
        return Err(Refusal::Unsupported(feature));
    }
    let mut words = mnemonic.split('.');
    let definition = words.next().and_then(find).ok_or(Refusal::UnknownOpcode)?;
    let mut spelling = Spelling::new(definition.opcode, words.collect(), shapes, dialect);
    let semantics = (definition.decode)(&mut spelling)?;
    spelling.finish(semantics)
}

/// A form with one result, whose work is already bound to a vector loop.
fn vectorized(unit: Unit, result: Type, inputs: &[Type], work: LaneFn) -> Decoded {
    Ok(Semantics::lanes(unit, result, inputs, work))
}

/// A form with one result, computed a lane at a time from inputs extended to 64 bits.
fn lanewise<const N: usize>(
    unit: Unit,
    result: Type,
    inputs: [Type; N],
    lane: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Decoded {
    vectorized(unit, result, &inputs, scalar([result], inputs, move |values| [lane(values)]))
}
