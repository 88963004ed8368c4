//! What is said of an undefined value, once it is used.

use warpstep_isa::lanes::each;

use super::{Cause, Source, Visit};
use crate::engine::{Finding, FindingKind, Launch, Pc, Step, Target};
use crate::ir::RegisterId;
use crate::ir::debug::Holder;
use crate::tools::check::findings::Element;
use crate::tools::check::shadow::Taint;

impl Visit<'_> {
    /// `what` is a phrase that "an uninitialised value" completes.
    pub(super) fn report(&mut self, taint: &Taint, what: &str) {
        let step = self.step;
        for lane in each(taint.lanes) {
            let source = self.state.sources[taint.origin(lane) as usize];
            let kind = match source.cause {
                Cause::AbsentLane(_) => FindingKind::InactiveLane,
                _ => FindingKind::Uninitialized,
            };
            let first = || describe(step, lane, (kind, what), source);
            self.findings.add(step.launch, kind, [step.pc, source.user_pc], 1, first);
        }
    }
}

fn describe(
    step: &Step<'_>,
    lane: usize,
    (kind, what): (FindingKind, &str),
    source: Source,
) -> Box<Finding> {
    let launch = step.launch;
    let Source { pc, user_pc, thread, cause } = source;
    let found = |message, did: String| {
        let finding =
            launch.finding(kind, step.pc, step.block.thread(step.warp, 1 << lane), message);
        finding.with_other(launch, user_pc, thread, &did)
    };
    match cause {
        Cause::Register(id) => {
            let name = register_name(launch, pc, id);
            let message = match &name {
                Some(name) => format!("{what} {name}, which is uninitialised"),
                None => format!("{what} a variable that is uninitialised"),
            };
            found(
                message,
                format!("reads {} without having written it", name.as_deref().unwrap_or("it")),
            )
            .with_help("give it a value on every path, for example before the branch")
        }
        Cause::Memory { target, offset, bytes, frame, .. } => {
            let element = frame
                .and_then(|frame| Element::in_frame(launch, pc, frame, offset, bytes))
                .unwrap_or_else(|| Element::new(launch, step.memory, pc, (target, offset), bytes));
            let shown = &element.shown;
            let help = match target {
                Target::Buffer(id) if step.memory.is_heap(id) => {
                    "write it first; `malloc` and `new` do not clear it"
                }
                Target::Buffer(_) => "clear or fill the buffer before the launch",
                _ => {
                    "write every element that is read; this memory does not start as zeros on a GPU"
                }
            };
            let message = format!("{what} a value from {shown}, which is uninitialised");
            found(message, format!("reads {shown} before anything writes it"))
                .about(&element)
                .with_help(help)
        }
        Cause::AbsentLane(source) => {
            let message = format!("{what} a value shuffled from an inactive lane");
            found(message, format!("reads lane {source}, which takes no part"))
                .with_help("let every lane take part, with a neutral value where it has no data")
        }
    }
}

/// In backquotes. To a reader of its source, a register is the variable that it holds, if any is known.
fn register_name(launch: &Launch, pc: Pc, id: RegisterId) -> Option<String> {
    let (own, index) = launch.site(pc);
    let (function, instruction) = (launch.module.function(own), launch.instruction(pc));
    if launch.module.sources.origin(instruction.span).is_none() {
        return Some(format!("`{}`", function.register(id).name));
    }
    // A compiler first copies the register that it never wrote into the variable's.
    let is_copy = matches!(instruction.action(), warpstep_isa::Action::Copy);
    let registers: Vec<_> =
        instruction.written_registers().filter(|_| is_copy).chain([id]).collect();
    let visible = launch.module.debug.visible(own, index);
    let holds = |it: &&&crate::ir::debug::CVariable| {
        registers.iter().any(|&id| it.is_ever_in(Holder::Register(id)))
    };
    visible.iter().rfind(holds).map(|variable| format!("`{}`", variable.name))
}
