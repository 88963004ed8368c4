//! Loads, stores, addresses and the stack.

use super::{Definition, Group, lanewise, vectorized};
use crate::Space::{self, Const, Generic, Global, Local, Param, Shared};
use crate::Type::{self, B8, B16, B32, B64, F32, F64, Pred, S8, S16, S32, S64, U8, U16, U32, U64};
use crate::lanes::{scalar, unary};
use crate::spelling::{Decoded, Spelling, invalid};
use crate::{Action, Opcode, Order, Refusal, Role, Scope, Semantics, StackOperation, Unit};

pub const GROUP: Group = Group {
    title: "Memory",
    definitions: &[
        Definition {
            opcode: Opcode::Ld,
            syntax: "ld{.weak,.volatile}{.space}{.nc}{.hints}{.v2,.v4,.v8}.type d, [address]\nld{.mmio}.{relaxed,acquire}.scope{.space}{.hints}{.v2,.v4}.type d, [address]",
            summary: "Loads from `.global`, `.shared`, `.local`, `.const` or `.param` memory. With no space the address is generic. It must be a multiple of the size, which is 1 to 16 bytes, or 32 in global memory. A wider register gets the value extended. The type may be `.b128`.",
            example: "ld.global.f32 %d, [%address + 4];",
            mini: true,
            decode: ld,
        },
        Definition {
            opcode: Opcode::St,
            syntax: "st{.weak,.volatile}{.space}{.hints}{.v2,.v4,.v8}.type [address], a\nst{.mmio}.{relaxed,release}.scope{.space}{.hints}{.v2,.v4}.type [address], a",
            summary: "Stores to memory. The spaces are those of `ld`, except `.const`.",
            example: "st.global.f32 [%address], %a;",
            mini: true,
            decode: st,
        },
        Definition {
            opcode: Opcode::Ldu,
            syntax: "ldu{.global}{.v2,.v4}.type d, [address]",
            summary: "`ld` of read-only data at an address that is the same in every lane.",
            example: "ldu.global.u32 %d, [%address];",
            mini: false,
            decode: ldu,
        },
        Definition {
            opcode: Opcode::Cvta,
            syntax: "cvta.space.u64 d, a\ncvta.to.space.u64 d, a",
            summary: "Makes a generic address from one in a space, or with `.to` the reverse.",
            example: "cvta.to.global.u64 %d, %a;",
            mini: false,
            decode: cvta,
        },
        Definition {
            opcode: Opcode::IsSpaceP,
            syntax: "isspacep.space p, a",
            summary: "Whether a generic address points into that space.",
            example: "isspacep.shared %p, %a;",
            mini: false,
            decode: isspacep,
        },
        Definition {
            opcode: Opcode::Alloca,
            syntax: "alloca.{u32,u64} d, size {, alignment}",
            summary: "Takes memory from the thread's stack until the function returns, and gives its `.local` address.",
            example: "alloca.u32 %d, 64;",
            mini: false,
            decode: |s| stack(s, StackOperation::Allocate),
        },
        Definition {
            opcode: Opcode::StackSave,
            syntax: "stacksave.{u32,u64} d",
            summary: "Where the top of the stack is.",
            example: "stacksave.u32 %d;",
            mini: false,
            decode: |s| stack(s, StackOperation::Save),
        },
        Definition {
            opcode: Opcode::StackRestore,
            syntax: "stackrestore.{u32,u64} a",
            summary: "Gives back what `alloca` has taken since the `stacksave` that gave `a`.",
            example: "stackrestore.u32 %a;",
            mini: false,
            decode: |s| stack(s, StackOperation::Restore),
        },
        Definition {
            opcode: Opcode::Prefetch,
            syntax: "prefetch{.global,.local}.{L1,L2,L2::evict_last,L2::evict_normal} [address]",
            summary: "A hint, with no effect.",
            example: "prefetch.global.L2 [%address];",
            mini: false,
            decode: |s| hint(s, &["L1", "L2", "L2::evict_last", "L2::evict_normal"], &[]),
        },
        Definition {
            opcode: Opcode::Prefetchu,
            syntax: "prefetchu.L1 [address]",
            summary: "A hint, with no effect.",
            example: "prefetchu.L1 [%address];",
            mini: false,
            decode: |s| hint(s, &["L1"], &[]),
        },
        Definition {
            opcode: Opcode::ApplyPriority,
            syntax: "applypriority{.global}.L2::evict_normal [address], size",
            summary: "A hint, with no effect.",
            example: "applypriority.global.L2::evict_normal [%address], 128;",
            mini: false,
            decode: |s| hint(s, &["L2::evict_normal"], &[Role::Ignored(U32)]),
        },
        Definition {
            opcode: Opcode::Discard,
            syntax: "discard{.global}.L2 [address], size",
            summary: "Allows the GPU to lose the data; warpstep keeps it.",
            example: "discard.global.L2 [%address], 128;",
            mini: false,
            decode: |s| hint(s, &["L2"], &[Role::Ignored(U32)]),
        },
        Definition {
            opcode: Opcode::CreatePolicy,
            syntax: "createpolicy.fractional.priority{.priority}.b64 d {, fraction}\ncreatepolicy.range{.global}.priority{.priority}.b64 d, [address], size, total\ncreatepolicy.cvt.L2.b64 d, property",
            summary: "Makes a policy for `.L2::cache_hint`. It is always 0.",
            example: "createpolicy.fractional.L2::evict_last.b64 %d, 1.0;",
            mini: false,
            decode: createpolicy,
        },
    ],
};

const TYPES: &[Type] = &[B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const SPACES: &[Space] = &[Global, Shared, Local, Const, Param];
const L1_PRIORITIES: &[&str] = &[
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
];
const L2_PRIORITIES: &[&str] =
    &["L2::evict_normal", "L2::evict_unchanged", "L2::evict_first", "L2::evict_last"];
pub const PREFETCH_SIZES: &[&str] = &["L2::64B", "L2::128B", "L2::256B"];
/// Every cluster is one block.
pub const SCOPES: &[(&str, Scope)] = &[
    ("cta", Scope::Block),
    ("cluster", Scope::Block),
    ("gpu", Scope::Device),
    ("sys", Scope::Device),
];

/// Takes `.L2::cache_hint`, and gives the role of its operand.
pub fn cache_policy(s: &mut Spelling<'_>) -> Option<Role> {
    s.flag("L2::cache_hint").then_some(Role::Ignored(B64))
}

/// Takes the type and one of the vector sizes, which together have at most `most` bytes. A `.b128`
/// is two halves.
pub fn elements(
    s: &mut Spelling<'_>,
    types: &[Type],
    most: usize,
) -> Result<(Type, usize), Refusal> {
    if types.contains(&B64) && s.flag("b128") {
        return Ok((B64, 2));
    }
    let count = s.any_from(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    match s.ty(types)? {
        ty if ty.bytes() as usize * count <= most => Ok((ty, count)),
        ty => invalid(format!(
            "{count} of `.{ty}` are more than the {most} bytes that this access can have"
        )),
    }
}

/// The most bytes of one lane's load or store.
fn widest(space: Space) -> usize {
    if matches!(space, Generic | Global) { 32 } else { 16 }
}

/// Takes the ordering of a load or store; `strongest` is `acquire` or `release`.
fn order(s: &mut Spelling<'_>, strongest: &'static str) -> Result<Order, Refusal> {
    Ok(match s.any_of(&["weak", "volatile", "relaxed", strongest]) {
        None | Some("weak") => Order::default(),
        Some("volatile") => Order { strong: true, volatile: true, ..Order::default() },
        Some(word) => {
            s.flag("mmio");
            let acquire = word == "acquire";
            let release = word == "release";
            Order { strong: true, volatile: false, acquire, release, scope: s.one_from(SCOPES)? }
        }
    })
}

fn ld(s: &mut Spelling<'_>) -> Decoded {
    let order = order(s, "acquire")?;
    let space = s.space(&[Generic, Global, Shared, Local, Const, Param])?;
    if space == Global {
        s.flag("nc");
    }
    for hints in [&["ca", "cg", "cs", "lu", "cv"], L1_PRIORITIES, L2_PRIORITIES, PREFETCH_SIZES] {
        s.any_of(hints);
    }
    let (ty, count) = elements(s, TYPES, widest(space))?;
    let mut roles = vec![Role::write(ty).times(count).loose(), Role::Address(space)];
    roles.extend(cache_policy(s));
    Ok(Semantics::new(Unit::Memory, roles, Action::Load(order)))
}

fn ldu(s: &mut Spelling<'_>) -> Decoded {
    let space = s.space(&[Generic, Global])?;
    let (ty, count) = elements(s, TYPES, 16)?;
    let roles = [Role::write(ty).times(count).loose(), Role::Address(space)];
    Ok(Semantics::new(Unit::Memory, roles, Action::Load(Order::default())))
}

fn st(s: &mut Spelling<'_>) -> Decoded {
    let order = order(s, "release")?;
    let space = s.space(&[Generic, Global, Shared, Local, Param])?;
    for hints in [&["wb", "cg", "cs", "wt"], L1_PRIORITIES, L2_PRIORITIES] {
        s.any_of(hints);
    }
    let (ty, count) = elements(s, TYPES, widest(space))?;
    let mut roles = vec![Role::Address(space), Role::read(ty).times(count).loose()];
    roles.extend(cache_policy(s));
    Ok(Semantics::new(Unit::Memory, roles, Action::Store(order)))
}

fn cvta(s: &mut Spelling<'_>) -> Decoded {
    let to_space = s.flag("to");
    let space = s.space(SPACES)?;
    s.ty(&[U64])?;
    if space == Global {
        return Ok(Semantics::new(Unit::Move, [Role::write(U64), Role::read(U64)], Action::Copy));
    }
    let offset = if to_space { space.window().wrapping_neg() } else { space.window() };
    vectorized(Unit::Integer, U64, &[U64], unary(move |a: u64| a.wrapping_add(offset)))
}

fn isspacep(s: &mut Spelling<'_>) -> Decoded {
    let space = s.space(SPACES)?;
    lanewise(Unit::Integer, Pred, [U64], move |[a]| (Space::of(a) == space).into())
}

fn stack(s: &mut Spelling<'_>, operation: StackOperation) -> Decoded {
    let ty = s.ty(&[U32, U64])?;
    let roles = match operation {
        StackOperation::Allocate if s.shapes.len() > 2 => {
            vec![Role::write(ty), Role::read(ty), Role::read(U32)]
        }
        StackOperation::Allocate => vec![Role::write(ty), Role::read(ty)],
        StackOperation::Save => vec![Role::write(ty)],
        StackOperation::Restore => vec![Role::read(ty)],
    };
    Ok(Semantics::new(Unit::Integer, roles, Action::Stack(operation)))
}

fn hint(s: &mut Spelling<'_>, levels: &[&'static str], more: &[Role]) -> Decoded {
    s.one_of(levels)?;
    let address = Role::Address(s.space(&[Generic, Global, Local])?);
    Ok(Semantics::new(Unit::Memory, [&[address], more].concat(), Action::Nothing))
}

fn createpolicy(s: &mut Spelling<'_>) -> Decoded {
    let mut roles = vec![Role::write(s.ty(&[B64])?)];
    let kind = s.one_of(&["fractional", "range", "cvt"])?;
    s.one_of(if kind == "cvt" { &["L2"] } else { L2_PRIORITIES })?;
    s.any_of(L2_PRIORITIES);
    match kind {
        "fractional" => roles.extend((s.shapes.len() > 1).then_some(Role::Ignored(F32))),
        "range" => {
            let address = Role::Address(s.space(&[Generic, Global])?);
            roles.extend([address, Role::Ignored(U32), Role::Ignored(U32)]);
        }
        _ => roles.push(Role::Ignored(B64)),
    }
    Ok(Semantics::new(Unit::Move, roles, Action::Lanes(scalar([B64], [], |[]| [0]))))
}
