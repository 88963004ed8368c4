//! A function's loops, and which of them count towards a bound, as in `for (i = a; i < n; i += s)`.

use std::cmp::Ordering;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::Operator;
use warpstep_isa::{Action, Kind, Space, Type};

use super::{finishes, targets};
use crate::ir::{Function, Instruction, Read, RegisterId, Value, VariableId};

/// A loop's condition is followed back through this many `and`, `or` and `not` instructions.
const DEEPEST_CONDITION: usize = 4;
/// A value is followed back through this many `mov`s, which unoptimised code is full of.
const MOST_COPIES: usize = 8;

pub struct Loop {
    /// The ranks of its instructions, with those of the loops inside it.
    pub ranks: Range<u32>,
    /// Any one of these ends it. There is none if it is not a counted loop.
    pub counters: Vec<Counter>,
}

/// A register that moves by the same step in each turn of a loop, and is compared with a bound.
pub struct Counter {
    pub register: RegisterId,
    pub step: Invariant,
    pub bound: Invariant,
    subtracts: bool,
    ty: Type,
    /// Whether the loop goes on when the register is below, at and above the bound.
    goes_on: [bool; 3],
}

/// What a loop reads and does not change.
#[derive(Clone, Copy)]
pub enum Invariant {
    Value(Value),
    /// What lies at an offset into one of the kernel's parameters.
    Loaded {
        parameter: VariableId,
        offset: i64,
        ty: Type,
    },
}

impl Counter {
    /// `None` if it will miss the bound, as `i -= 2` misses 0 from an odd number, or wrap round first.
    pub fn turns_left(&self, value: u64, step: u64, bound: u64) -> Option<u64> {
        let range = 1_i128 << self.ty.bits();
        let signed = |bits: u64| (i128::from(bits) + range / 2).rem_euclid(range) - range / 2;
        let lowest = if self.ty.kind() == Kind::Signed { -range / 2 } else { 0 };
        let number = |bits: u64| (i128::from(bits) - lowest).rem_euclid(range) + lowest;
        let step = if self.subtracts { -signed(step) } else { signed(step) };
        let [below, at, above] = self.goes_on;
        let (before_bound, past_bound, last_value) = match step.cmp(&0) {
            Ordering::Greater => (below, above, lowest + range - 1),
            Ordering::Less => (above, below, lowest),
            Ordering::Equal => return None,
        };
        let distance = (number(bound) - number(value)) * step.signum();
        let turns = match (before_bound, at, past_bound) {
            (true, false, true) => {
                // From more than half of its range away, it has most likely missed the bound once.
                let distance = distance.rem_euclid(range);
                (distance % step == 0 && distance < range / 2).then(|| distance / step.abs())?
            }
            (true, _, false) => {
                let turns = ((distance + i128::from(at)).max(0) + step.abs() - 1) / step.abs();
                let room = (last_value - number(value)).abs();
                (turns * step.abs() <= room).then_some(turns)?
            }
            _ => return None,
        };
        turns.try_into().ok()
    }
}

/// Each loop comes before those inside it.
pub fn loops(function: &Function) -> Vec<Loop> {
    let flow = function.flow();
    let rank = |block: usize| flow.ranks[flow.blocks[block].start as usize];
    let mut blocks: Vec<_> = (0..flow.blocks.len()).filter(|&it| flow.is_reachable(it)).collect();
    blocks.sort_by_key(|&block| rank(block));
    let mut loops = Vec::new();
    for (first, &header) in blocks.iter().enumerate() {
        let Some(end) = flow.loop_ends[header] else { continue };
        let length = blocks[first..].partition_point(|&block| rank(block) < end);
        let ranks = rank(header)..end;
        let counters = Body::new(function, &blocks[first..][..length], &ranks).counters();
        loops.push(Loop { ranks, counters });
    }
    loops
}

struct Body<'a> {
    function: &'a Function,
    ranks: &'a Range<u32>,
    /// The blocks that run exactly once in each turn.
    every_turn: Vec<usize>,
    /// For each register that the loop writes: its only write, if that happens once in each turn.
    writes: FxHashMap<RegisterId, Option<Write<'a>>>,
}

#[derive(Clone, Copy)]
struct Write<'a> {
    /// Its place in the turn.
    rank: u32,
    instruction: &'a Instruction,
}

impl<'a> Write<'a> {
    fn operation(self) -> Option<(Operator, &'a [Read])> {
        let Action::Lanes(work) = self.instruction.action() else { return None };
        Some((work.operator?, &self.instruction.reads))
    }
}

impl<'a> Body<'a> {
    /// `blocks` are in the order of their ranks, so the header is the first.
    fn new(function: &'a Function, blocks: &[usize], ranks: &'a Range<u32>) -> Self {
        let flow = function.flow();
        let header = blocks[0];
        let goes_round = |block: &usize| flow.successors[*block].contains(&header);
        let latches: Vec<_> = blocks.iter().copied().filter(goes_round).collect();
        let has_one_entry = blocks.iter().all(|&block| flow.dominates(header, block));
        let mut body = Self { function, ranks, every_turn: Vec::new(), writes: Default::default() };
        let mut end_of_inner_loops = 0;
        for &block in blocks {
            let code = flow.blocks[block].clone();
            let inner_loop = flow.loop_ends[block].filter(|_| block != header);
            end_of_inner_loops = end_of_inner_loops.max(inner_loop.unwrap_or(0));
            let runs_once = has_one_entry
                && flow.ranks[code.start as usize] >= end_of_inner_loops
                && latches.iter().all(|&latch| flow.dominates(block, latch));
            body.every_turn.extend(runs_once.then_some(block));
            for index in code {
                let instruction = &function.code[index as usize];
                let write = Some(Write { rank: flow.ranks[index as usize], instruction })
                    .filter(|_| runs_once && instruction.guard.is_none());
                for register in instruction.written_registers() {
                    body.writes.entry(register).and_modify(|only| *only = None).or_insert(write);
                }
            }
        }
        body
    }

    fn counters(&self) -> Vec<Counter> {
        let flow = self.function.flow();
        let is_inside = |index: u32| self.ranks.contains(&flow.ranks[index as usize]);
        let mut counters = Vec::new();
        for &block in &self.every_turn {
            let next = flow.blocks[block].end;
            let last = &self.function.code[next as usize - 1];
            let Some(guard) = last.guard else { continue };
            let stays_if_taken = match (last.action(), targets(last)) {
                (Action::Branch, &[target]) => is_inside(target),
                _ if finishes(last) => false,
                _ => continue,
            };
            if stays_if_taken != is_inside(next) {
                let needed = stays_if_taken != guard.negated;
                self.find_counters(Value::Register(guard.register), needed, 0, &mut counters);
            }
        }
        counters
    }

    /// The loop only goes on while `predicate` has the `needed` value.
    fn find_counters(
        &self,
        predicate: Value,
        needed: bool,
        depth: usize,
        found: &mut Vec<Counter>,
    ) {
        let needed = needed != matches!(predicate, Value::Not(_));
        let Some((operator, reads)) = self.write(predicate).and_then(Write::operation) else {
            return;
        };
        match (operator, reads, needed) {
            _ if depth > DEEPEST_CONDITION => {}
            (Operator::Not, [inner], _) => {
                self.find_counters(inner.value, !needed, depth + 1, found)
            }
            (Operator::And, both, true) | (Operator::Or, both, false) => {
                both.iter().for_each(|it| self.find_counters(it.value, needed, depth + 1, found));
            }
            (Operator::Compare { below, at, above }, &[left, right], _) => {
                let [below, at, above] = [below, at, above].map(|holds| holds == needed);
                found.extend(self.counter(left, right.value, [below, at, above]));
                found.extend(self.counter(right, left.value, [above, at, below]));
            }
            _ => {}
        }
    }

    fn counter(&self, compared: Read, bound: Value, goes_on: [bool; 3]) -> Option<Counter> {
        let (_, addition) = self.copies(compared.value).last()?;
        let (operator, &[left, right]) = addition.operation()? else { return None };
        let counted = |old: Read, step: Read| Some((self.carried(old.value, addition)?, step));
        let (register, step) = match operator {
            Operator::Add => counted(left, right).or_else(|| counted(right, left))?,
            Operator::Subtract => counted(left, right)?,
            _ => return None,
        };
        Some(Counter {
            register,
            step: self.invariant(step.value)?,
            bound: self.invariant(bound)?,
            subtracts: operator == Operator::Subtract,
            ty: compared.ty,
            goes_on,
        })
    }

    fn write(&self, value: Value) -> Option<Write<'a>> {
        *self.writes.get(&value.register()?)?
    }

    /// A value and those that it was copied from, each with its write, for as long as they have one.
    fn copies(&self, value: Value) -> impl Iterator<Item = (Value, Write<'a>)> {
        let with_write = |value: Value| Some((value, self.write(value)?));
        let source = move |(_, write): &(Value, Write<'a>)| match write.instruction.action() {
            Action::Copy => with_write(write.instruction.reads[0].value),
            _ => None,
        };
        std::iter::successors(with_write(value), source).take(MOST_COPIES)
    }

    /// If `operand` is what `addition` gave in the turn before: the register that kept it meanwhile.
    fn carried(&self, operand: Value, addition: Write<'a>) -> Option<RegisterId> {
        let mut reader = addition.rank;
        let mut carried = Vec::new();
        for (value, write) in self.copies(operand) {
            // What is read before it is written comes from the turn before.
            carried.extend(value.register().filter(|_| write.rank >= reader));
            reader = write.rank;
        }
        let [register] = carried[..] else { return None };
        (reader == addition.rank).then_some(register)
    }

    /// Compilers often copy a special register, or load a parameter, anew in each turn.
    fn invariant(&self, value: Value) -> Option<Invariant> {
        let write_of = |value: Value| self.writes.get(&value.register()?).copied();
        let Some(write) = write_of(value) else { return Some(Invariant::Value(value)) };
        let write = write?.instruction;
        match (write.action(), &write.addresses[..], &write.writes[..]) {
            (Action::Copy, ..) => {
                let source = write.reads[0].value;
                write_of(source).is_none().then_some(Invariant::Value(source))
            }
            (Action::Load(_), [address], [loaded]) if address.space == Space::Param => {
                let [(Read { value: Value::Variable { id, offset, .. }, .. }, 1)] =
                    address.terms[..]
                else {
                    return None;
                };
                let offset = offset.wrapping_add(address.offset);
                Some(Invariant::Loaded { parameter: id, offset, ty: loaded.ty })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against running the loop, for every 8-bit start and bound.
    #[test]
    fn the_turns_that_are_promised_are_the_turns_that_happen() {
        let unread = Invariant::Value(Value::Immediate(0));
        for (ty, relation) in
            [Type::U8, Type::S8].into_iter().flat_map(|ty| (0..8).map(move |it| (ty, it)))
        {
            let goes_on = [4, 2, 1].map(|bit| relation & bit != 0);
            let number = |bits: u8| ty.extend(bits.into()) as i64;
            let register = RegisterId(0);
            let counter =
                Counter { register, step: unread, bound: unread, subtracts: false, ty, goes_on };
            let mut promises = 0;
            for (start, bound) in (0..=u16::MAX).map(|both| both.to_le_bytes().into()) {
                for step in [0_u8, 1, 2, 7, 128, 253, 255] {
                    let values =
                        (0..=256).map(|turn| step.wrapping_mul(turn as u8).wrapping_add(start));
                    let holds = |&value: &u8| {
                        goes_on[(number(value).cmp(&number(bound)) as i8 + 1) as usize]
                    };
                    if let Some(turns) =
                        counter.turns_left(start.into(), step.into(), u64::from(bound))
                    {
                        let happen = values.take_while(holds).count() as u64;
                        assert_eq!(
                            turns, happen,
                            "{ty:?} {goes_on:?}: {start} to {bound} by {step}"
                        );
                        promises += 1;
                    }
                }
            }
            // All of `<`, `<=`, `>`, `>=` and `!=` can end a counted loop.
            assert_eq!(promises > 0, matches!(relation, 1 | 3 | 4 | 5 | 6), "{goes_on:?}");
        }
    }
}
