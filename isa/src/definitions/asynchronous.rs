//! Copies that go on in the background, and the mbarriers that wait for them.

use super::memory::{PREFETCH_SIZES, SCOPES, cache_policy};
use super::{Definition, Group, lanewise};
use crate::Space::{Generic, Global, Shared};
use crate::Type::{B64, Pred, U32};
use crate::spelling::{Decoded, Spelling};
use crate::{Action, Mbarrier, Opcode, Order, Refusal, Role, Scope, Semantics, Shape, Unit};

pub const GROUP: Group = Group {
    title: "Asynchronous copies and barriers",
    definitions: &[
        Definition {
            opcode: Opcode::Cp,
            syntax: "cp.async.{ca,cg}.shared.global{.hints} [to], [from], size {, source_size}\ncp.async.{ca,cg}.shared.global{.hints} [to], [from], size, ignore_source\ncp.async{.bulk}.commit_group\ncp.async{.bulk}.wait_group n\ncp.async.wait_all\ncp.async.mbarrier.arrive{.noinc}{.shared}.b64 [mbarrier]\ncp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [to], [from], size, [mbarrier]\ncp.async.bulk.global.shared::cta.bulk_group [to], [from], size\ncp.async.bulk.prefetch.L2.global [from], size",
            summary: "Starts copying 4, 8 or 16 bytes to shared memory, with zeros past the source's size. `commit_group` closes a group of copies, and `wait_group` waits until at most `n` groups are in flight. `mbarrier.arrive` lets an mbarrier's phase wait for them instead. `.bulk` copies any multiple of 16 bytes, to or from shared memory.",
            example: "cp.async.wait_group 0;",
            mini: false,
            decode: cp,
        },
        Definition {
            opcode: Opcode::Mbarrier,
            syntax: "mbarrier.init{.shared}.b64 [address], count\nmbarrier.inval{.shared}.b64 [address]\nmbarrier.{arrive,arrive_drop}{.noComplete}{.order.scope}{.shared}.b64 state, [address] {, count}\nmbarrier.{arrive,arrive_drop}.expect_tx{.order.scope}{.shared}.b64 state, [address], bytes\nmbarrier.{expect_tx,complete_tx}{.relaxed.scope}{.shared}.b64 [address], bytes\nmbarrier.{test_wait,try_wait}{.order.scope}{.shared}.b64 p, [address], state\nmbarrier.{test_wait,try_wait}.parity{.order.scope}{.shared}.b64 p, [address], parity\nmbarrier.pending_count.b64 d, state",
            summary: "A barrier in 8 bytes of shared memory, at which arriving and waiting are separate steps. A phase ends once `count` arrivals and all expected bytes have come. `test_wait` and `try_wait` say at once whether it has, so they go in a loop.",
            example: "mbarrier.arrive.shared.b64 %state, [%address];",
            mini: false,
            decode: mbarrier,
        },
    ],
};

fn cp(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["async"])?;
    let is_bulk = s.flag("bulk");
    match s.any_of(&["commit_group", "wait_group", "wait_all", "mbarrier"]) {
        Some("commit_group") => Ok(Semantics::new(Unit::Control, [], Action::AsyncCommit)),
        Some("wait_group") => {
            if is_bulk {
                s.flag("read");
            }
            Ok(Semantics::new(Unit::Control, [Role::read(U32)], Action::AsyncWait))
        }
        Some("wait_all") => Ok(Semantics::new(Unit::Control, [], Action::AsyncWait)),
        Some(_) => {
            s.one_of(&["arrive"])?;
            let operation = Mbarrier::ArriveAfterCopies { counts: s.flag("noinc") };
            let order = Order { release: true, ..RELAXED };
            Ok(Semantics::new(Unit::Memory, [place(s)?], Action::Mbarrier(operation, order)))
        }
        None if is_bulk => bulk_copy(s),
        None => small_copy(s),
    }
}

fn small_copy(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["ca", "cg"])?;
    s.any_of(PREFETCH_SIZES);
    let to = s.space(&[Shared])?;
    let from = s.space(&[Global])?;
    let mut roles = vec![Role::Address(to), Role::Address(from), Role::read(U32)];
    let policy = cache_policy(s);
    if s.shapes.len() > 3 + usize::from(policy.is_some()) {
        roles.push(Role::read(if s.shapes[3] == Shape::Predicate { Pred } else { U32 }));
    }
    roles.extend(policy);
    Ok(Semantics::new(Unit::Memory, roles, Action::AsyncCopy))
}

fn bulk_copy(s: &mut Spelling<'_>) -> Decoded {
    let to = s.space(&[Shared, Global])?;
    let (mut roles, action) = if to == Global && s.flag("prefetch") {
        s.one_of(&["L2"])?;
        (vec![Role::Address(Global), Role::Ignored(U32)], Action::Nothing)
    } else {
        let from = s.space(if to == Shared { &[Shared, Global] } else { &[Shared] })?;
        s.one_of(if to == Shared { &["mbarrier::complete_tx::bytes"] } else { &["bulk_group"] })?;
        let mut roles = vec![Role::Address(to), Role::Address(from), Role::read(U32)];
        roles.extend((to == Shared).then_some(Role::Address(Shared)));
        (roles, Action::BulkCopy)
    };
    roles.extend(cache_policy(s));
    Ok(Semantics::new(Unit::Memory, roles, action))
}

const RELAXED: Order =
    Order { strong: true, volatile: false, acquire: false, release: false, scope: Scope::Block };

/// Takes an mbarrier's space and type.
fn place(s: &mut Spelling<'_>) -> Result<Role, Refusal> {
    s.ty(&[B64])?;
    s.space(&[Generic, Shared]).map(Role::Address)
}

/// Takes an ordering, and says whether it is `strongest`, which is the default.
fn is_ordered(s: &mut Spelling<'_>, strongest: &'static str) -> bool {
    s.any_from(SCOPES);
    s.any_of(&["relaxed", strongest]) != Some("relaxed")
}

fn mbarrier(s: &mut Spelling<'_>) -> Decoded {
    const KINDS: &[&str] = &[
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
        "pending_count",
    ];
    let kind = s.one_of(KINDS)?;
    if kind == "pending_count" {
        s.ty(&[B64])?;
        return lanewise(Unit::Integer, U32, [B64], |[state]| Mbarrier::pending_count(state));
    }
    let place = place(s)?;
    let number = Role::read(U32);
    let (operation, order, roles) = match kind {
        "init" => (Mbarrier::Init, Order::default(), vec![place, number]),
        "inval" => (Mbarrier::Invalidate, RELAXED, vec![place]),
        "expect_tx" | "complete_tx" => {
            is_ordered(s, "relaxed");
            let operation =
                if kind == "expect_tx" { Mbarrier::ExpectBytes } else { Mbarrier::CompleteBytes };
            (operation, RELAXED, vec![place, number])
        }
        "arrive" | "arrive_drop" => {
            let expects_bytes = s.any_of(&["expect_tx", "noComplete"]) == Some("expect_tx");
            let mut roles = vec![Role::write(B64), place];
            roles.extend((expects_bytes || s.shapes.len() > 2).then_some(number));
            let order = Order { release: is_ordered(s, "release"), ..RELAXED };
            (Mbarrier::Arrive { drops: kind == "arrive_drop", expects_bytes }, order, roles)
        }
        _ => {
            let by_parity = s.flag("parity");
            let phase = if by_parity { number } else { Role::read(B64) };
            let mut roles = vec![Role::write(Pred), place, phase];
            // How long a GPU may sleep before it answers.
            roles.extend((kind == "try_wait" && s.shapes.len() > 3).then_some(Role::Ignored(U32)));
            let order = Order { acquire: is_ordered(s, "acquire"), ..RELAXED };
            (Mbarrier::Test { by_parity }, order, roles)
        }
    };
    Ok(Semantics::new(Unit::Memory, roles, Action::Mbarrier(operation, order)))
}
