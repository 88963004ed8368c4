//! How far a thread has got through the counted loops around it.

use smallvec::SmallVec;

use crate::base::number;
use crate::engine::compile::launch::Launch;
use crate::engine::compile::uniformity::{Uniformity, uniformity};
use crate::engine::results::place::Pc;
use crate::engine::warp::block::Block;
use crate::ir::flow::loops::{Counter, Invariant};
use crate::ir::{FunctionId, Value};

/// Loops that are nested very deep are not known as loops, so a position ends well above them.
const MOST_LEVELS: usize = 16;

/// A thread's loops and calls from the outermost inwards, up to the first loop that is not sure to
/// end. A thread never comes back to a position that it has left, so a change is progress.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Position(SmallVec<[Level; 2]>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    /// `index` is into the function's loops.
    Loop {
        index: usize,
        turns_left: Option<u64>,
    },
    Call(Pc),
}

impl Position {
    /// For the outermost loop that has turned since `earlier`: the turns done, and those left.
    pub fn turns_since(&self, earlier: &Self) -> Option<(u64, u64)> {
        match earlier.0.iter().zip(&self.0).find(|(then, now)| then != now)? {
            (
                Level::Loop { index: same, turns_left: Some(before) },
                Level::Loop { index, turns_left: Some(left) },
            ) if index == same && left < before => Some((before - left, *left)),
            _ => None,
        }
    }
}

impl Block {
    /// `None` if the thread has exited.
    pub fn position(&self, launch: &Launch, warp: usize, lane: usize) -> Option<Position> {
        let path = self.warps[warp].path_of(1 << lane)?;
        let mut levels = SmallVec::new();
        for (depth, pc) in path.calls.iter().map(|frame| frame.call).chain([path.pc]).enumerate() {
            let (id, index) = launch.site(pc);
            // Its registers hold the values of its innermost call alone.
            if launch.image.functions[&id].is_recursive {
                break;
            }
            let function = launch.module.function(id);
            let rank = function.flow().ranks[index as usize];
            let thread = Reader { block: self, launch, function: id, warp, lane };
            let loops = function.loops().iter().enumerate();
            for (index, around) in loops.filter(|(_, it)| it.ranks.contains(&rank)) {
                let turns_left = around.counters.iter().filter_map(|it| thread.turns(it)).min();
                levels.push(Level::Loop { index, turns_left });
                if turns_left.is_none() || levels.len() >= MOST_LEVELS {
                    return Some(Position(levels));
                }
            }
            levels.extend((depth < path.calls.len()).then_some(Level::Call(pc)));
        }
        Some(Position(levels))
    }
}

/// Reads one thread's values in one function.
struct Reader<'a> {
    block: &'a Block,
    launch: &'a Launch,
    function: FunctionId,
    warp: usize,
    lane: usize,
}

impl Reader<'_> {
    fn turns(&self, counter: &Counter) -> Option<u64> {
        let value = self.read(Invariant::Value(Value::Register(counter.register)))?;
        counter.turns_left(value, self.read(counter.step)?, self.read(counter.bound)?)
    }

    fn read(&self, what: Invariant) -> Option<u64> {
        let Self { block, launch, function, warp, lane } = *self;
        match what {
            Invariant::Value(Value::Immediate(bits)) => Some(bits),
            // It is live all through the loop, so both plans keep it in a row of its own.
            Invariant::Value(Value::Register(id)) => {
                Some(block.row_of_register(launch, warp, function, id)[lane])
            }
            Invariant::Value(Value::Special(special))
                if uniformity(special) != Uniformity::Time =>
            {
                Some(block.special(launch, warp, special)[lane])
            }
            Invariant::Value(Value::Parameter(parameter)) => {
                let ty = launch.module.variable(parameter).element;
                self.read(Invariant::Loaded { parameter, offset: 0, ty })
            }
            Invariant::Value(_) => None,
            Invariant::Loaded { parameter, offset, ty } => {
                let start =
                    i64::from(launch.module.variable(parameter).offset).checked_add(offset)?;
                let bytes = launch.config.parameters.get(usize::try_from(start).ok()?..)?;
                Some(ty.extend(number::from_bytes(bytes.get(..ty.bytes() as usize)?)))
            }
        }
    }
}
