//! Cuts a plan's operations into straight runs.

use warpstep_isa::Action;

use crate::base::limits;
use crate::engine::compile::image::{Edge, Kind};
use crate::engine::compile::linked::Linked;
use crate::engine::compile::plan::{Closer, Plan, Run, Work};
use crate::engine::results::place::Pc;
use crate::ir::{Read, Value, flow};

impl Plan {
    /// Needs the run of the instruction after.
    pub(super) fn run(&self, kernel: &Linked, pc: Pc) -> Run {
        let (site, decoded) = (&kernel.image.sites[pc as usize], &self.decoded[pc as usize]);
        let (instruction, next) = (kernel.instruction(pc), kernel.image.edge(pc, pc + 1));
        let ops = decoded.ops.clone();
        let counter = pc + if self.is_plain { kernel.code_len() as u32 } else { 0 };
        let empty = Run {
            ops: ops.start..ops.start,
            counter,
            stop: pc,
            computes_until: pc,
            ways: [Edge::NOWHERE; 2],
            ..Run::default()
        };
        if site.kind == Kind::Straight && site.ends_block {
            return Run {
                ops,
                cost: site.cost,
                stop: pc + 1,
                closer: Closer::Fall,
                ways: [next; 2],
                ..empty
            };
        } else if site.kind == Kind::Straight {
            let rest = &self.runs[pc as usize + 1];
            let own = &self.ops[ops.start as usize..ops.end as usize];
            let computes = instruction.guard.is_none()
                && !instruction.writes.is_empty()
                && own.iter().all(|op| matches!(op.work, Work::Lanes(..)));
            let computes_until = if computes { rest.computes_until } else { pc };
            let (ops, cost) = (ops.start..rest.ops.end, site.cost + rest.cost);
            return Run { ops, cost, counter, computes_until, ..*rest };
        }
        let closer = match (instruction.action(), instruction.reads.as_slice()) {
            (Action::Branch, _) => {
                let target = pc - site.index + flow::targets(instruction)[0];
                let ways = [next, kernel.image.edge(pc, target)];
                return Run {
                    cost: 3,
                    closer: Closer::Branch,
                    guard: decoded.guard,
                    ways,
                    ..empty
                };
            }
            _ if instruction.guard.is_some() => Closer::Other,
            (Action::Barrier(_), &[Read { value: Value::Immediate(barrier), .. }])
                if barrier < limits::BARRIERS as u64 =>
            {
                Closer::Barrier { barrier: barrier as usize, next }
            }
            (Action::Exit, _) => Closer::Exit { issued: true },
            (Action::Return, _) if site.function == kernel.launch.kernel => {
                Closer::Exit { issued: !instruction.is_end() }
            }
            _ => Closer::Other,
        };
        let cost = match closer {
            Closer::Barrier { .. } => 4,
            Closer::Exit { .. } => 1,
            _ => 0,
        };
        Run { cost, closer, ..empty }
    }
}
