//! Branches, calls, barriers and the ways to stop.

use super::{Definition, Group};
use crate::Type::{Pred, U32};
use crate::spelling::{Decoded, Spelling};
use crate::{Action, Barrier, Opcode, Reduction, Role, Semantics, Unit};

pub const GROUP: Group = Group {
    title: "Control flow and barriers",
    definitions: &[
        Definition {
            opcode: Opcode::Bra,
            syntax: "bra{.uni} label {, join(label)}",
            summary: "Jumps. Under a guard that lanes disagree on, the warp diverges. In `.sasm`, `join` names where it reconverges.",
            example: "@%p bra done;",
            mini: true,
            decode: |s| jump(s, &[], Action::Branch),
        },
        Definition {
            opcode: Opcode::Brx,
            syntax: "brx.idx{.uni} index, {label, ...} {, join(label)}\nbrx.idx{.uni} index, branchtargets",
            summary: "Jumps to the label that each lane's index picks. An index past the end is a fault.",
            example: "brx.idx %i, {zero, one, two};",
            mini: true,
            decode: |s| {
                s.one_of(&["idx"])?;
                jump(s, &[Role::read(U32)], Action::Switch)
            },
        },
        Definition {
            opcode: Opcode::Call,
            syntax: "call{.uni} {(results),} function {, (arguments)}\ncall{.uni} {(results),} pointer {, (arguments)}, prototype",
            summary: "Calls a `.func`. Each lane has its own call stack, so calls may diverge and recurse.",
            example: "call (%r), square, (%a);",
            mini: true,
            decode: |s| jump(s, &[], Action::Call),
        },
        Definition {
            opcode: Opcode::Ret,
            syntax: "ret{.uni}",
            summary: "Returns from a function. In a kernel it ends the thread.",
            example: "@%p ret;",
            mini: true,
            decode: |s| jump(s, &[], Action::Return),
        },
        Definition {
            opcode: Opcode::Exit,
            syntax: "exit",
            summary: "Ends the thread. Barriers stop waiting for it.",
            example: "@%p exit;",
            mini: true,
            decode: |_| control(&[], Action::Exit),
        },
        Definition {
            opcode: Opcode::Bar,
            syntax: "bar{.cta}.sync id {, threads}\nbar{.cta}.arrive id, threads\nbar{.cta}.red.popc.u32 d, id, {threads,} {!}p\nbar{.cta}.red.{and,or}.pred d, id, {threads,} {!}p\nbar.warp.sync mask",
            summary: "Waits until every thread of the block (or that many, or the lanes of the mask) has arrived, and orders their memory accesses.",
            example: "bar.sync 0;",
            mini: true,
            decode: |s| if s.flag("warp") { warp_barrier(s) } else { barrier(s, true) },
        },
        Definition {
            opcode: Opcode::Barrier,
            syntax: "barrier{.cta}.{sync,arrive,red...}{.aligned} ...",
            summary: "`bar`, except that without `.aligned` threads may arrive at different instructions.",
            example: "barrier.sync 0;",
            mini: false,
            decode: |s| {
                let aligned = s.flag("aligned");
                barrier(s, aligned)
            },
        },
        Definition {
            opcode: Opcode::Printf,
            syntax: "printf \"format\" {, argument}...",
            summary: "Prints as C's `printf` does, lane by lane. Only in `.sasm`; PTX calls `vprintf`.",
            example: "printf \"thread %u\\n\", %tid.x;",
            mini: true,
            decode: |_| control(&[], Action::Printf),
        },
        Definition {
            opcode: Opcode::Assert,
            syntax: "assert {!}p",
            summary: "Stops the launch with a fault where the predicate is false. Only in `.sasm`.",
            example: "assert %p;",
            mini: true,
            decode: |_| control(&[Role::read(Pred)], Action::Assert),
        },
        Definition {
            opcode: Opcode::Work,
            syntax: "work count",
            summary: "Stands for that many one-cycle instructions that do nothing, and is one line of a trace. Only in `.sasm`.",
            example: "work 30;",
            mini: true,
            decode: |_| control(&[Role::Ignored(U32)], Action::Nothing),
        },
        Definition {
            opcode: Opcode::Trap,
            syntax: "trap",
            summary: "Stops the launch with a fault.",
            example: "@%p trap;",
            mini: false,
            decode: |_| control(&[], Action::Trap),
        },
        Definition {
            opcode: Opcode::Brkpt,
            syntax: "brkpt",
            summary: "The same as `trap`.",
            example: "@%p brkpt;",
            mini: false,
            decode: |_| control(&[], Action::Trap),
        },
        Definition {
            opcode: Opcode::Nanosleep,
            syntax: "nanosleep.u32 nanoseconds",
            summary: "Sleeps for no time, which PTX allows.",
            example: "nanosleep.u32 100;",
            mini: false,
            decode: |s| control(&[Role::read(s.ty(&[U32])?)], Action::Nothing),
        },
        Definition {
            opcode: Opcode::GridDepControl,
            syntax: "griddepcontrol.{launch_dependents,wait}",
            summary: "Does nothing, since launches never overlap.",
            example: "griddepcontrol.wait;",
            mini: false,
            decode: |s| {
                s.one_of(&["launch_dependents", "wait"])?;
                control(&[], Action::Nothing)
            },
        },
        Definition {
            opcode: Opcode::PmEvent,
            syntax: "pmevent{.mask} event",
            summary: "Does nothing, since only a hardware profiler sees the event.",
            example: "pmevent 7;",
            mini: false,
            decode: |s| {
                s.flag("mask");
                control(&[Role::Ignored(U32)], Action::Nothing)
            },
        },
    ],
};

fn control(roles: &[Role], action: Action) -> Decoded {
    Ok(Semantics::new(Unit::Control, roles, action))
}

fn jump(s: &mut Spelling<'_>, roles: &[Role], action: Action) -> Decoded {
    s.flag("uni");
    control(roles, action)
}

fn barrier(s: &mut Spelling<'_>, aligned: bool) -> Decoded {
    s.flag("cta");
    let kind = s.one_of(&["sync", "arrive", "red"])?;
    let mut roles = Vec::new();
    let mut reduction = None;
    if kind == "red" {
        let (operation, ty) = match s.one_of(&["popc", "and", "or"])? {
            "popc" => (Reduction::Count, U32),
            "and" => (Reduction::All, Pred),
            _ => (Reduction::Any, Pred),
        };
        reduction = Some(operation);
        roles.push(Role::write(s.ty(&[ty])?));
    }
    let counted = kind == "arrive" || s.shapes.len() > if kind == "red" { 3 } else { 1 };
    roles.push(Role::read(U32));
    roles.extend(counted.then_some(Role::read(U32)));
    roles.extend(reduction.map(|_| Role::read(Pred)));
    let waits = kind != "arrive";
    control(&roles, Action::Barrier(Barrier { waits, aligned, counted, reduction }))
}

fn warp_barrier(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["sync"])?;
    let collective = crate::Collective {
        members: crate::Members::Named,
        exchange: std::sync::Arc::new(|_, _, _| {}),
        source: None,
        orders_memory: true,
    };
    control(&[Role::read(crate::Type::B32)], Action::Collective(collective))
}
