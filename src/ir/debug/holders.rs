//! Which register has a variable's value at each instruction.
//!
//! A compiler lists ranges of the text, and those are wrong wherever control jumps into one: after a
//! loop, they name the register of its last line. So only the start of a range is believed, and the
//! value is followed from there through copies and branches.

use std::ops::Range;

use smallvec::SmallVec;
use warpstep_isa::Action;

use crate::ir::{Function, Instruction, RegisterId, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Register(RegisterId),
    Constant(u64),
}

pub struct Binding {
    /// `None` for the whole function, in which the register has the value once it is written.
    pub range: Option<Range<u32>>,
    /// `None` for a place that cannot be read.
    pub holder: Option<Holder>,
}

/// By instruction.
pub struct Holders {
    pub before: Vec<Option<Holder>>,
    pub assigns: Vec<bool>,
}

/// All that have the value.
type Copies = SmallVec<[Holder; 4]>;

pub fn follow(function: &Function, bindings: &[Binding]) -> Holders {
    let flow = function.flow();
    let count = function.code.len();
    let mut holders = Holders { before: vec![None; count], assigns: vec![false; count] };
    let mut entries = vec![None::<Copies>; flow.blocks.len()];
    entries[0] = Some(Copies::new());
    let mut pending = std::collections::BTreeSet::from([0]);
    while let Some(block) = pending.pop_first() {
        let mut copies = entries[block].clone().unwrap_or_default();
        let range = flow.blocks[block].clone();
        for index in range.clone() {
            let at = index as usize;
            let starts_block = index == range.start;
            if arrive(&mut copies, bindings, index, starts_block) && !starts_block {
                holders.assigns[at - 1] = true;
            }
            holders.before[at] = copies.last().copied();
            holders.assigns[at] = execute(&mut copies, bindings, index, &function.code[at]);
        }
        for &next in &flow.successors[block] {
            let known = entries[next].as_ref().map(Copies::len);
            let entry = entries[next].get_or_insert_with(|| copies.clone());
            entry.retain(|holder| copies.contains(holder));
            pending.extend((known != Some(entry.len())).then_some(next));
        }
    }
    holders
}

/// Takes in the ranges that start or end at an instruction. Says whether the value is a new one.
fn arrive(copies: &mut Copies, bindings: &[Binding], index: u32, starts_block: bool) -> bool {
    let ranges = || bindings.iter().filter_map(|it| Some((it.range.as_ref()?, it.holder)));
    match ranges().rfind(|(range, _)| range.start == index) {
        Some((_, Some(holder))) if copies.contains(&holder) => false,
        Some((_, holder)) => {
            *copies = holder.into_iter().collect();
            holder.is_some()
        }
        None => {
            if !starts_block && ranges().any(|(range, _)| range.end == index) {
                copies.clear();
            }
            false
        }
    }
}

/// Says whether the instruction gives the variable a new value.
fn execute(
    copies: &mut Copies,
    bindings: &[Binding],
    index: u32,
    instruction: &Instruction,
) -> bool {
    let is_copy = matches!(instruction.action(), Action::Copy) && instruction.guard.is_none();
    let copies_it = is_copy
        && match instruction.reads[0].value {
            Value::Register(source) => copies.contains(&Holder::Register(source)),
            Value::Immediate(bits) => copies.contains(&Holder::Constant(bits)),
            _ => false,
        };
    let mut assigns = false;
    for written in instruction.written_registers().map(Holder::Register) {
        let lists_it = |it: &Binding| {
            it.holder == Some(written) && it.range.as_ref().is_none_or(|it| it.contains(&index))
        };
        copies.retain(|holder| *holder != written);
        if copies_it {
            copies.push(written);
        } else if bindings.iter().any(lists_it) {
            *copies = [written].into_iter().collect();
            assigns = true;
        }
    }
    assigns
}
