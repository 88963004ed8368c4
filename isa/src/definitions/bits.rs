//! Logic, shifts and bit fields.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::{Definition, Group, lanewise, vectorized};
use crate::Type::{self, B16, B32, B64, Pred, S16, S32, S64, U16, U32, U64};
use crate::lanes::{Algebra, LaneFn, Operator, binary, quaternary, scalar, ternary, unary};
use crate::spelling::{Decoded, Spelling};
use crate::types::field;
use crate::{Action, Kind, Opcode, Role, Semantics, Unit};

pub const GROUP: Group = Group {
    title: "Logic and bits",
    definitions: &[
        Definition {
            opcode: Opcode::And,
            syntax: "and.{pred,bits} d, a, b",
            summary: "Bitwise and, also of predicates. In `.sasm`, it and the other logic and shifts take `.u` and `.s` types too.",
            example: "and.b32 %d, %a, 31;",
            mini: true,
            decode: |s| {
                let narrow = binary(<u32 as BitAnd>::bitand).applies(Operator::And);
                logic::<2>(s, narrow, binary(<u64 as BitAnd>::bitand))
            },
        },
        Definition {
            opcode: Opcode::Or,
            syntax: "or.{pred,bits} d, a, b",
            summary: "Bitwise or, also of predicates.",
            example: "or.pred %p, %q, %r;",
            mini: true,
            decode: |s| {
                let narrow = binary(<u32 as BitOr>::bitor).applies(Operator::Or);
                logic::<2>(s, narrow, binary(<u64 as BitOr>::bitor))
            },
        },
        Definition {
            opcode: Opcode::Xor,
            syntax: "xor.{pred,bits} d, a, b",
            summary: "Bitwise exclusive or, also of predicates.",
            example: "xor.b32 %d, %a, %b;",
            mini: true,
            decode: |s| {
                let narrow = binary(<u32 as BitXor>::bitxor).applies(Operator::Xor);
                logic::<2>(s, narrow, binary(<u64 as BitXor>::bitxor))
            },
        },
        Definition {
            opcode: Opcode::Not,
            syntax: "not.{pred,bits} d, a",
            summary: "Inverts every bit, or a predicate.",
            example: "not.pred %p, %q;",
            mini: true,
            decode: |s| logic::<1>(s, unary(u32::not).applies(Operator::Not), unary(u64::not)),
        },
        Definition {
            opcode: Opcode::Cnot,
            syntax: "cnot.bits d, a",
            summary: "1 if `a` is zero, and otherwise 0.",
            example: "cnot.b32 %d, %a;",
            mini: false,
            decode: |s| {
                s.bits(BITS).and_then(|ty| lanewise(Unit::Integer, ty, [ty], |[a]| (a == 0).into()))
            },
        },
        Definition {
            opcode: Opcode::Lop3,
            syntax: "lop3.b32 d, a, b, c, table\nlop3.{and,or}.b32 d|p, a, b, c, table, q",
            summary: "Any bitwise function of three inputs; `table` is its value on `0xf0`, `0xcc` and `0xaa`. `p` combines `d != 0` with `q`.",
            example: "lop3.b32 %d, %a, %b, %c, 0x96;",
            mini: false,
            decode: lop3,
        },
        Definition {
            opcode: Opcode::Shl,
            syntax: "shl.bits d, a, count",
            summary: "Shifts left. A count beyond the width gives 0.",
            example: "shl.b32 %d, %a, 2;",
            mini: true,
            decode: shl,
        },
        Definition {
            opcode: Opcode::Shr,
            syntax: "shr.{bits,int} d, a, count",
            summary: "Shifts right, filling with the sign if the type is signed. A count beyond the width shifts every bit out.",
            example: "shr.u32 %d, %a, 1;",
            mini: true,
            decode: shr,
        },
        Definition {
            opcode: Opcode::Shf,
            syntax: "shf.{l,r}.{wrap,clamp}.b32 d, low, high, count",
            summary: "Shifts a 64-bit pair, and keeps its upper (`.l`) or lower (`.r`) half. The count is taken modulo 32, or limited to 32.",
            example: "shf.l.wrap.b32 %d, %a, %a, 5;",
            mini: false,
            decode: shf,
        },
        Definition {
            opcode: Opcode::Popc,
            syntax: "popc.{b32,b64} d, a",
            summary: "The number of set bits, as a `.u32`.",
            example: "popc.b32 %d, %a;",
            mini: false,
            decode: |s| count(s, unary(u32::count_ones), unary(u64::count_ones)),
        },
        Definition {
            opcode: Opcode::Clz,
            syntax: "clz.{b32,b64} d, a",
            summary: "The number of leading zeros, as a `.u32`.",
            example: "clz.b32 %d, %a;",
            mini: false,
            decode: |s| count(s, unary(u32::leading_zeros), unary(u64::leading_zeros)),
        },
        Definition {
            opcode: Opcode::Brev,
            syntax: "brev.{b32,b64} d, a",
            summary: "Reverses the bits.",
            example: "brev.b32 %d, %a;",
            mini: false,
            decode: brev,
        },
        Definition {
            opcode: Opcode::Bfind,
            syntax: "bfind{.shiftamt}.{u32,s32,u64,s64} d, a",
            summary: "The position of the highest bit that is no sign bit, or its distance from the top; `0xffffffff` if there is none.",
            example: "bfind.u32 %d, %a;",
            mini: false,
            decode: bfind,
        },
        Definition {
            opcode: Opcode::Fns,
            syntax: "fns.b32 d, mask, base, n",
            summary: "The position of the `n`th set bit from `base` upwards, or downwards for a negative `n`; `0xffffffff` if there is none.",
            example: "fns.b32 %d, %a, 0, 2;",
            mini: false,
            decode: fns,
        },
        Definition {
            opcode: Opcode::Bfe,
            syntax: "bfe.{u32,s32,u64,s64} d, a, start, length",
            summary: "Extracts a bit field, and extends it by the type's signedness.",
            example: "bfe.u32 %d, %a, 8, 4;",
            mini: false,
            decode: bfe,
        },
        Definition {
            opcode: Opcode::Bfi,
            syntax: "bfi.{b32,b64} d, a, b, start, length",
            summary: "`b`, with a field replaced by the low bits of `a`.",
            example: "bfi.b32 %d, %a, %b, 8, 4;",
            mini: false,
            decode: bfi,
        },
        Definition {
            opcode: Opcode::Bmsk,
            syntax: "bmsk.{wrap,clamp}.b32 d, start, length",
            summary: "A mask of consecutive bits.",
            example: "bmsk.clamp.b32 %d, %a, 4;",
            mini: false,
            decode: bmsk,
        },
        Definition {
            opcode: Opcode::Szext,
            syntax: "szext.{wrap,clamp}.{u32,s32} d, a, length",
            summary: "Extends the low bits of `a` by the type's signedness.",
            example: "szext.clamp.s32 %d, %a, 12;",
            mini: false,
            decode: szext,
        },
        Definition {
            opcode: Opcode::Prmt,
            syntax: "prmt.b32{.f4e,.b4e,.rc8,.ecl,.ecr,.rc16} d, a, b, selector",
            summary: "Picks four of the eight bytes of `a` and `b`, one for each nibble of the selector; a nibble's top bit spreads the byte's sign. With a mode, two bits of the selector choose a fixed pattern.",
            example: "prmt.b32 %d, %a, %b, 0x5410;",
            mini: false,
            decode: prmt,
        },
    ],
};

const BITS: &[Type] = &[B16, B32, B64];

/// A predicate is a row of all ones or all zeros, so it shares the 32-bit loop.
fn logic<const N: usize>(s: &mut Spelling<'_>, narrow: LaneFn, wide: LaneFn) -> Decoded {
    let ty = s.bits(&[Pred, B16, B32, B64])?;
    vectorized(Unit::Integer, ty, &[ty; N], if ty.is_wide() { wide } else { narrow })
}

fn count(s: &mut Spelling<'_>, narrow: LaneFn, wide: LaneFn) -> Decoded {
    let ty = s.ty(&[B32, B64])?;
    vectorized(Unit::Special, U32, &[ty], if ty.is_wide() { wide } else { narrow })
}

#[inline(always)]
fn look_up(a: u32, b: u32, c: u32, table: u32) -> u32 {
    let entry = |row: u32| (table >> row & 1).wrapping_neg();
    let choose = |bits: u32, if_set: u32, if_clear: u32| bits & if_set | !bits & if_clear;
    let by_c = |row: u32| choose(c, entry(row + 1), entry(row));
    choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)))
}

fn lop3(s: &mut Spelling<'_>) -> Decoded {
    s.ty(&[B32])?;
    let Some(combine) =
        s.any_from::<fn(u64, u64) -> u64>(&[("and", u64::bitand), ("or", u64::bitor)])
    else {
        return vectorized(Unit::Integer, B32, &[B32; 4], quaternary(look_up));
    };
    let inputs = [B32, B32, B32, B32, Pred];
    let work = scalar([B32, Pred], inputs, move |[a, b, c, table, q]| {
        let d = look_up(a as u32, b as u32, c as u32, table as u32);
        [d.into(), combine((d != 0).into(), q)]
    });
    let mut roles = vec![Role::write(B32), Role::Second(Pred)];
    roles.extend(inputs.map(Role::read));
    Ok(Semantics::new(Unit::Integer, roles, Action::Lanes(work)))
}

fn shl(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.bits(BITS)?;
    let work = if ty.is_wide() {
        binary(u64::unbounded_shl).is(Algebra::Shift)
    } else {
        binary(u32::unbounded_shl).is(Algebra::Shift)
    };
    vectorized(Unit::Integer, ty, &[ty, U32], work)
}

fn shr(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[B16, B32, B64, U16, U32, U64, S16, S32, S64])?;
    let work = match ty {
        B16 | U16 => binary(|a: u16, count: u32| u32::from(a).unbounded_shr(count)),
        B32 | U32 => binary(u32::unbounded_shr),
        B64 | U64 => binary(u64::unbounded_shr),
        S16 => binary(|a: i16, count: u32| i32::from(a) >> count.min(31)),
        S32 => binary(|a: i32, count: u32| a >> count.min(31)),
        _ => binary(|a: i64, count: u32| a >> count.min(63)),
    };
    vectorized(Unit::Integer, ty, &[ty, U32], work)
}

type Limit = fn(u64) -> u32;

/// What a count of 32 or more means.
pub const LIMITS: &[(&str, Limit)] =
    &[("wrap", |count| (count % 32) as u32), ("clamp", |count| count.min(32) as u32)];

fn shf(s: &mut Spelling<'_>) -> Decoded {
    #[inline(always)]
    fn right(low: u32, high: u32, count: u32) -> u32 {
        low.unbounded_shr(count) | high.unbounded_shl(32 - count)
    }
    let work = match (s.one_of(&["l", "r"])?, s.one_of(&["wrap", "clamp"])?) {
        ("l", "wrap") => ternary(|a, b, count: u32| right(a, b, 32 - count % 32)),
        ("l", _) => ternary(|a, b, count: u32| right(a, b, 32 - count.min(32))),
        (_, "wrap") => ternary(|a, b, count: u32| right(a, b, count % 32)),
        _ => ternary(|a, b, count: u32| right(a, b, count.min(32))),
    };
    vectorized(Unit::Integer, s.ty(&[B32])?, &[B32, B32, U32], work)
}

fn brev(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[B32, B64])?;
    let work = if ty.is_wide() { unary(u64::reverse_bits) } else { unary(u32::reverse_bits) };
    vectorized(Unit::Special, ty, &[ty], work)
}

fn bfind(s: &mut Spelling<'_>) -> Decoded {
    let from_top = s.flag("shiftamt");
    let ty = s.ty(&[U32, S32, U64, S64])?;
    lanewise(Unit::Special, U32, [ty], move |[a]| {
        let bits = if ty.integer(a) < 0 { !a } else { a };
        let position = |top| if from_top { ty.bits() - 1 - top } else { top };
        bits.checked_ilog2().map_or(u32::MAX, position).into()
    })
}

fn fns(s: &mut Spelling<'_>) -> Decoded {
    lanewise(Unit::Special, s.ty(&[B32])?, [B32, U32, S32], |[mask, base, n]| {
        let set = |position: &u64| *position < 32 && mask >> position & 1 == 1;
        let skipped = (n as i64).unsigned_abs().saturating_sub(1) as usize;
        let found = match (n as i64).signum() {
            _ if base >= 32 => None,
            0 => Some(base).filter(set),
            1 => (base..32).filter(set).nth(skipped),
            _ => (0..=base).rev().filter(set).nth(skipped),
        };
        found.unwrap_or(u64::MAX)
    })
}

/// `length` bits from `start` on.
fn mask(start: u32, length: u32) -> u64 {
    (!u64::MAX.unbounded_shl(length)).unbounded_shl(start)
}

/// A field's start or length.
fn extent(ty: Type, operand: u64) -> u32 {
    if ty.is_wide() { operand as u32 } else { operand as u32 & 0xff }
}

fn bfe(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[U32, S32, U64, S64])?;
    if ty == U32 {
        let work = ternary(|a: u32, start: u32, length: u32| {
            a.unbounded_shr(start & 0xff) & !u32::MAX.unbounded_shl(length & 0xff)
        });
        return vectorized(Unit::Integer, ty, &[U32; 3], work);
    } else if ty == S32 {
        let work = ternary(|a: i32, start: u32, length: u32| {
            let unused = 32 - (length & 0xff).min(32);
            let at_top = (a >> (start & 0xff).min(31)).unbounded_shl(unused);
            at_top >> unused.min(31)
        });
        return vectorized(Unit::Integer, ty, &[S32, U32, U32], work);
    }
    lanewise(Unit::Integer, ty, [ty, U32, U32], move |[a, start, length]| {
        let shifted = (ty.integer(a) >> extent(ty, start).min(64)) as u64;
        match extent(ty, length).min(64) {
            0 => 0,
            length => field(shifted, length, ty.kind() == Kind::Signed) as u64,
        }
    })
}

fn bfi(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[B32, B64])?;
    if ty == B32 {
        let work = quaternary(|a: u32, b: u32, start: u32, length: u32| {
            let mask = (!u32::MAX.unbounded_shl(length & 0xff)).unbounded_shl(start & 0xff);
            a.unbounded_shl(start & 0xff) & mask | b & !mask
        });
        return vectorized(Unit::Integer, ty, &[ty, ty, U32, U32], work);
    }
    lanewise(Unit::Integer, ty, [ty, ty, U32, U32], move |[a, b, start, length]| {
        let mask = mask(extent(ty, start), extent(ty, length));
        a.unbounded_shl(extent(ty, start)) & mask | b & !mask
    })
}

fn bmsk(s: &mut Spelling<'_>) -> Decoded {
    let limit = s.one_from(LIMITS)?;
    lanewise(Unit::Integer, s.ty(&[B32])?, [U32; 2], move |[start, length]| {
        mask(limit(start), limit(length))
    })
}

fn szext(s: &mut Spelling<'_>) -> Decoded {
    let limit = s.one_from(LIMITS)?;
    let ty = s.ty(&[U32, S32])?;
    lanewise(Unit::Integer, ty, [ty, U32], move |[a, length]| match limit(length) {
        0 => 0,
        length => field(a, length, ty == S32) as u64,
    })
}

fn prmt(s: &mut Spelling<'_>) -> Decoded {
    let patterns = s.any_from(&[
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ]);
    let work = match patterns {
        None => ternary(permute),
        Some(patterns) => ternary(move |a, b, c: u32| permute(a, b, patterns[c as usize % 4])),
    };
    vectorized(Unit::Integer, s.ty(&[B32])?, &[B32; 3], work)
}

#[inline(always)]
fn permute(a: u32, b: u32, selector: u32) -> u32 {
    let pick = |nibble: u32| {
        let byte = (if nibble & 4 == 0 { a } else { b }) >> (nibble % 4 * 8) & 0xff;
        if nibble & 8 == 0 { byte } else { (byte >> 7) * 0xff }
    };
    pick(selector)
        | pick(selector >> 4) << 8
        | pick(selector >> 8) << 16
        | pick(selector >> 12) << 24
}
