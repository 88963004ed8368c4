//! What the study needs to know of each instruction, and of where its lanes go.

use warpstep_isa::Action;
use warpstep_isa::lanes::Mask;

use crate::device::Cause;
use crate::engine::{Change, Launch, Pc, Step};
use crate::ir::{Callee, Detail, Instruction, flow};

/// In the order of a table's columns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Way {
    To(Pc),
    /// Of the function, or of the thread.
    Out,
    Next,
}

pub struct Site {
    pub issues: u64,
    pub cause: Cause,
    /// Whether its lanes can go different ways.
    pub is_choice: bool,
    pub join: Option<Pc>,
    /// The post-dominator, if lanes that miss the branch's own join stop there.
    pub outer_join: Option<Pc>,
    /// For a jump with no guard.
    pub jumps_to: Option<Pc>,
    /// If a stretch with no control flow starts here: the instructions that it issues.
    pub stretch: Option<u64>,
}

fn cause(instruction: &Instruction) -> Cause {
    match (instruction.action(), &instruction.detail) {
        (Action::Branch | Action::Switch, _) => Cause::Branch,
        (_, Detail::Call(call)) if matches!(call.callee, Callee::Direct(_) | Callee::Indirect) => {
            Cause::Call
        }
        (Action::Return | Action::Exit, _) => Cause::Exit,
        _ => Cause::Wait,
    }
}

/// By [`Pc`].
pub fn sites(launch: &Launch) -> Vec<Site> {
    let site = |pc: Pc| {
        let (function, index) = launch.site(pc);
        let (entry, flow) = (pc - index, launch.module.function(function).flow());
        let instruction = launch.instruction(pc);
        let block = flow.block_of(index);
        let cause = cause(instruction);
        let is_indirect =
            matches!(&instruction.detail, Detail::Call(call) if call.callee == Callee::Indirect);
        let is_choice = instruction.is_choice()
            || is_indirect
            || (cause != Cause::Wait && instruction.guard.is_some());
        let starts = flow.blocks[block].start == index
            || self::cause(launch.instruction(pc - 1)) == Cause::Call;
        Site {
            issues: instruction.issues().into(),
            cause,
            is_choice,
            join: match cause {
                Cause::Branch => flow.joins[block].meant().map(|join| entry + join),
                Cause::Call => Some(pc + 1),
                Cause::Exit | Cause::Wait => None,
            },
            outer_join: flow.joins[block]
                .at
                .filter(|_| {
                    cause == Cause::Branch && flow.joins[block].own.is_some_and(|own| own.is_early)
                })
                .map(|join| entry + join),
            jumps_to: flow::targets(instruction)
                .first()
                .filter(|_| !is_choice)
                .map(|target| entry + target),
            stretch: starts.then_some(0),
        }
    };
    let mut sites: Vec<_> = (0..launch.code_len() as Pc).map(site).collect();
    let mut length = 0;
    for site in sites.iter_mut().rev() {
        length += site.issues;
        if let Some(stretch) = &mut site.stretch {
            *stretch = std::mem::take(&mut length);
        }
    }
    sites
}

/// Each way that some of a step's lanes go, once.
pub fn ways(step: &Step<'_>, cause: Cause) -> Vec<(Way, Mask)> {
    let mut ways: Vec<(Way, Mask)> = Vec::new();
    let mut add = |way, lanes| match ways.iter_mut().find(|(known, _)| *known == way) {
        Some((_, known)) => *known |= lanes,
        None => ways.extend((lanes != 0).then_some((way, lanes))),
    };
    match cause {
        Cause::Branch => {
            let is_list = matches!(step.instruction().action(), Action::Switch);
            for (target, lanes) in step.successors() {
                let falls = target == step.pc + 1 && !(is_list && lanes & step.executed != 0);
                add(if falls { Way::Next } else { Way::To(target) }, lanes);
            }
            return ways;
        }
        Cause::Call => {
            for change in step.changes {
                if let Change::Called { function, lanes, .. } = change {
                    add(step.launch.pc(*function, 0).map_or(Way::Out, Way::To), *lanes);
                }
            }
        }
        Cause::Exit => add(Way::Out, step.executed),
        Cause::Wait => add(Way::Next, step.executed),
    }
    add(Way::Next, step.active & !step.executed);
    ways
}
