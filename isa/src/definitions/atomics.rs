//! Atomic updates and fences.

use super::memory::{SCOPES, cache_policy, elements};
use super::{Definition, Group};
use crate::AtomicOperation::{self, Add, And, Cas, Dec, Exch, Inc, Max, Min, Or, Xor};
use crate::Space::{Generic, Global, Shared};
use crate::Type::{self, B16, B32, B64, Bf16, Bf16x2, F16, F16x2, F32, F64, S32, S64, U32, U64};
use crate::float::{Mode, Native, Rounding, sum};
use crate::lanes::for_each;
use crate::spelling::{Decoded, Spelling, invalid};
use crate::{
    Action, Atomic, Kind, Opcode, Order, Role, Scope, Semantics, Unit, Update, UpdateWords,
};

pub const GROUP: Group = Group {
    title: "Atomics and fences",
    definitions: &[
        Definition {
            opcode: Opcode::Atom,
            syntax: "atom{.order}{.scope}{.space}.{and,or,xor,exch}.{b32,b64} d, [address], b\natom{.order}{.scope}{.space}.cas.{b16,b32,b64,b128} d, [address], expected, new\natom{.order}{.scope}{.space}.exch.b128 d, [address], b\natom{.order}{.scope}{.space}.{add,min,max}.{u32,s32,u64,s64} d, [address], b\natom{.order}{.scope}{.space}.{inc,dec}.u32 d, [address], limit\natom{.order}{.scope}{.space}.add{.v2,.v4}.{f32,f64} d, [address], b\natom{.order}{.scope}{.space}.{add,min,max}.noftz{.v2,.v4,.v8}.half d, [address], b",
            summary: "Updates a location in one indivisible step, by `.add`, `.min`, `.max`, `.exch`, `.cas` and others, and gives its old value. The space is `.global` or `.shared`, and `.order` is `.relaxed`, `.acquire`, `.release` or `.acq_rel`. In global memory, `.add.f32` flushes subnormals.",
            example: "atom.global.add.u32 %old, [%address], 1;",
            mini: true,
            decode: |s| atomic(s, true),
        },
        Definition {
            opcode: Opcode::Red,
            syntax: "red{.relaxed,.release}{.scope}{.space}.operation.type [address], b",
            summary: "`atom` without the old value, and so without `.exch` and `.cas`.",
            example: "red.global.add.f32 [%address], %a;",
            mini: false,
            decode: |s| atomic(s, false),
        },
        Definition {
            opcode: Opcode::Fence,
            syntax: "fence{.sc,.acq_rel,.acquire,.release}.scope\nfence.proxy.{alias,async}\nfence.mbarrier_init.release.cluster",
            summary: "Orders this thread's earlier accesses before its later ones, as seen from the scope. A proxy fence has no effect.",
            example: "fence.acq_rel.gpu;",
            mini: false,
            decode: fence,
        },
        Definition {
            opcode: Opcode::Membar,
            syntax: "membar.{cta,gl,sys}\nmembar.proxy.alias",
            summary: "The older spelling of `fence.sc`.",
            example: "membar.gl;",
            mini: false,
            decode: membar,
        },
    ],
};

fn atomic(s: &mut Spelling<'_>, returns: bool) -> Decoded {
    const OPERATIONS: &[(&str, AtomicOperation)] = &[
        ("add", Add),
        ("min", Min),
        ("max", Max),
        ("inc", Inc),
        ("dec", Dec),
        ("and", And),
        ("or", Or),
        ("xor", Xor),
        ("exch", Exch),
        ("cas", Cas),
    ];
    const ORDERS: &[(&str, (bool, bool))] = &[
        ("relaxed", (false, false)),
        ("release", (false, true)),
        ("acquire", (true, false)),
        ("acq_rel", (true, true)),
    ];
    let (acquire, release) =
        s.any_from(if returns { ORDERS } else { &ORDERS[..2] }).unwrap_or_default();
    let scope = s.any_from(SCOPES).unwrap_or_default();
    let space = s.space(&[Generic, Global, Shared])?;
    let operation = s.one_from(if returns { OPERATIONS } else { &OPERATIONS[..8] })?;
    let (ty, count) = elements(s, types(operation), 16)?;
    let is_b128 = s.has("b128");
    if ty.element().bits() == 16 && ty != B16 {
        s.one_of(&["noftz"])?;
    }
    if is_b128 && !operation.swaps() {
        return invalid("only `.exch` and `.cas` take `.b128`");
    } else if count > 1 && !is_b128 && (ty.kind() != Kind::Float || ty == F64 || space == Shared) {
        return invalid("a vector atomic needs global memory, and `.f32` or a half-precision type");
    }
    let (shared, shared_words) = update(operation, ty);
    let flushing: Update = |old, b, _| {
        (single(old).flushed() + single(b).flushed()).flushed().canonical().to_bits().into()
    };
    let atomic = Atomic {
        global: if ty == F32 { flushing } else { shared },
        shared,
        shared_words,
        operation,
        order: Order { strong: true, volatile: false, acquire, release, scope },
    };
    let mut roles = Vec::from_iter(returns.then_some(Role::write(ty).times(count)));
    roles.extend([Role::Address(space), Role::read(ty).times(count)]);
    roles.extend((operation == Cas).then_some(Role::read(ty).times(count)));
    roles.extend(cache_policy(s));
    Ok(Semantics::new(Unit::Memory, roles, Action::Atomic(atomic)))
}

fn types(operation: AtomicOperation) -> &'static [Type] {
    match operation {
        Add => &[U32, S32, U64, S64, F32, F64, F16, F16x2, Bf16, Bf16x2],
        Min | Max => &[U32, S32, U64, S64, F16, F16x2, Bf16, Bf16x2],
        Inc | Dec => &[U32],
        Cas => &[B16, B32, B64],
        And | Or | Xor | Exch => &[B32, B64],
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// An update, and the loop that applies it to words with no call for each.
macro_rules! updates {
    ($update:expr) => {{
        const UPDATE: Update = $update;
        (UPDATE, |words, offsets, [b, c], lanes, old| {
            let mut changed = 0;
            for_each(lanes, |lane| {
                let word = &mut words[offsets[lane] as usize / 4];
                old[lane] = u32::from_le_bytes(*word);
                let new = UPDATE(old[lane].into(), b[lane].into(), c[lane].into()) as u32;
                *word = new.to_le_bytes();
                changed |= old[lane] ^ new;
            });
            changed != 0
        })
    }};
}

/// The update for an operation and one of its [`types`].
fn update(operation: AtomicOperation, ty: Type) -> (Update, UpdateWords) {
    // An `Update` captures nothing, so each type needs a function of its own.
    macro_rules! halves {
        ($function:expr) => { halves!($function; F16 F16x2 Bf16) };
        ($function:expr; $($ty:ident)*) => {
            match ty {
                $($ty => updates!(|old, b, _| Mode::PLAIN.apply($ty, [old, b], $function)),)*
                _ => updates!(|old, b, _| Mode::PLAIN.apply(Bf16x2, [old, b], $function)),
            }
        };
    }
    match (operation, ty) {
        (Add, U32 | S32 | U64 | S64) => updates!(|old, b, _| old.wrapping_add(b)),
        (Add, F32) => {
            updates!(|old, b, _| (single(old) + single(b)).canonical().to_bits().into())
        }
        (Add, F64) => {
            updates!(|old, b, _| (f64::from_bits(old) + f64::from_bits(b)).canonical().to_bits())
        }
        (Add, _) => halves!(|[a, b]| sum(a, b, Rounding::Nearest)),
        (Min, U32) => updates!(|old, b, _| (old as u32).min(b as u32).into()),
        (Min, S32) => updates!(|old, b, _| (old as i32).min(b as i32) as u64),
        (Min, U64) => updates!(|old, b, _| old.min(b)),
        (Min, S64) => updates!(|old, b, _| (old as i64).min(b as i64) as u64),
        (Min, _) => halves!(|[a, b]| a.smaller(b)),
        (Max, U32) => updates!(|old, b, _| (old as u32).max(b as u32).into()),
        (Max, S32) => updates!(|old, b, _| (old as i32).max(b as i32) as u64),
        (Max, U64) => updates!(|old, b, _| old.max(b)),
        (Max, S64) => updates!(|old, b, _| (old as i64).max(b as i64) as u64),
        (Max, _) => halves!(|[a, b]| a.larger(b)),
        (Inc, _) => updates!(|old, limit, _| if old as u32 >= limit as u32 {
            0
        } else {
            old.wrapping_add(1)
        }),
        (Dec, _) => {
            updates!(|old, limit, _| (old as u32).wrapping_sub(1).min(limit as u32).into())
        }
        (And, _) => updates!(|old, b, _| old & b),
        (Or, _) => updates!(|old, b, _| old | b),
        (Xor, _) => updates!(|old, b, _| old ^ b),
        (Exch, _) => updates!(|_, b, _| b),
        (Cas, B16) => {
            updates!(|old, expected, new| if old as u16 == expected as u16 { new } else { old })
        }
        (Cas, B32) => {
            updates!(|old, expected, new| if old as u32 == expected as u32 { new } else { old })
        }
        (Cas, _) => updates!(|old, expected, new| if old == expected { new } else { old }),
    }
}

fn fence(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("proxy") {
        s.space(&[Generic, Global, Shared])?;
        return proxy(s, &["alias", "async"]);
    }
    s.flag("mbarrier_init");
    let kind = s.any_of(&["sc", "acq_rel", "acquire", "release"]);
    ordering(s.one_from(SCOPES)?, kind != Some("release"), kind != Some("acquire"))
}

fn membar(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("proxy") {
        return proxy(s, &["alias"]);
    }
    let levels = [("cta", Scope::Block), ("gl", Scope::Device), ("sys", Scope::Device)];
    ordering(s.one_from(&levels)?, true, true)
}

fn proxy(s: &mut Spelling<'_>, kinds: &[&'static str]) -> Decoded {
    s.one_of(kinds)?;
    Ok(Semantics::new(Unit::Control, [], Action::Nothing))
}

fn ordering(scope: Scope, acquire: bool, release: bool) -> Decoded {
    let order = Order { strong: true, volatile: false, acquire, release, scope };
    Ok(Semantics::new(Unit::Control, [], Action::Fence(order)))
}
