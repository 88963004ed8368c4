//! Integer arithmetic.
//!
//! Bits above a value's width are undefined, so where the low bits of a result depend only on the
//! low bits of its inputs, 16-bit types share the 32-bit loop.

use super::{Definition, Group, lanewise, vectorized};
use crate::Type::{self, Pred, S16, S16x2, S32, S64, U16, U16x2, U32, U64};
use crate::float::INTEGER_GRID;
use crate::lanes::{Algebra, Operator, binary, scalar, ternary, unary};
use crate::spelling::{Decoded, Spelling};
use crate::types::{Extension, field};
use crate::{Action, Opcode, Refusal, Role, Semantics, Unit};

pub const GROUP: Group = Group {
    title: "Extended integer arithmetic",
    definitions: &[
        Definition {
            opcode: Opcode::Addc,
            syntax: "addc{.cc}.{u32,s32,u64,s64} d, a, b",
            summary: "`d = a + b + carry`. `.cc` writes the carry flag.",
            example: "addc.u32 %d, %a, %b;",
            mini: false,
            decode: |s| carried_sum(s, Carry::continued, false),
        },
        Definition {
            opcode: Opcode::Subc,
            syntax: "subc{.cc}.{u32,s32,u64,s64} d, a, b",
            summary: "`d = a - b - borrow`, where the borrow is the opposite of the carry flag.",
            example: "subc.u32 %d, %a, %b;",
            mini: false,
            decode: |s| carried_sum(s, Carry::continued, true),
        },
        Definition {
            opcode: Opcode::Madc,
            syntax: "madc.{lo,hi}{.cc}.{u32,s32,u64,s64} d, a, b, c",
            summary: "Half of `a * b`, plus `c` and the carry flag.",
            example: "madc.hi.u32 %d, %a, %b, %c;",
            mini: false,
            decode: |s| carried_product(s, Carry::continued),
        },
        Definition {
            opcode: Opcode::Mul24,
            syntax: "mul24.{lo,hi}.{u32,s32} d, a, b",
            summary: "The low or high 32 bits of the 48-bit product of two 24-bit integers.",
            example: "mul24.lo.u32 %d, %a, %b;",
            mini: false,
            decode: mul24,
        },
        Definition {
            opcode: Opcode::Mad24,
            syntax: "mad24.{lo,hi}.{u32,s32} d, a, b, c\nmad24.hi.sat.s32 d, a, b, c",
            summary: "`mul24`, plus `c`.",
            example: "mad24.lo.u32 %d, %a, %b, %c;",
            mini: false,
            decode: mad24,
        },
        Definition {
            opcode: Opcode::Sad,
            syntax: "sad.int d, a, b, c",
            summary: "`d = abs(a - b) + c`.",
            example: "sad.u32 %d, %a, %b, %c;",
            mini: false,
            decode: sad,
        },
        Definition {
            opcode: Opcode::Dp4a,
            syntax: "dp4a.{u32,s32}.{u32,s32} d, a, b, c",
            summary: "The dot product of the four bytes of `a` and of `b`, plus `c`.",
            example: "dp4a.s32.s32 %d, %a, %b, %c;",
            mini: false,
            decode: |s| dot_product(s, 8, 0),
        },
        Definition {
            opcode: Opcode::Dp2a,
            syntax: "dp2a.{lo,hi}.{u32,s32}.{u32,s32} d, a, b, c",
            summary: "The dot product of the halves of `a` and two bytes of `b`, plus `c`.",
            example: "dp2a.lo.s32.s32 %d, %a, %b, %c;",
            mini: false,
            decode: |s| {
                s.one_from(&[("lo", 0), ("hi", 16)]).and_then(|start| dot_product(s, 16, start))
            },
        },
    ],
};

const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
const WITH_PAIRS: &[Type] = &[U16, U32, U64, S16, S32, S64, U16x2, S16x2];

/// A form on the integers that its operands stand for, with no overflow before the result wraps.
fn exact<const N: usize>(
    unit: Unit,
    ty: Type,
    function: impl Fn([i128; N]) -> i128 + Send + Sync + 'static,
) -> Decoded {
    lanewise(unit, ty, [ty; N], move |inputs| {
        ty.elementwise(inputs, |bits| function(bits.map(|bits| ty.element().integer(bits))) as u64)
    })
}

pub fn add(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("cc") {
        return carried_sum(s, Carry::started, false);
    }
    let ty = s.ty(WITH_PAIRS)?;
    let work = match ty {
        S32 if s.flag("sat") => binary(i32::saturating_add),
        U16x2 | S16x2 => return exact(Unit::Integer, ty, |[a, b]| a + b),
        U64 | S64 => binary(u64::wrapping_add).is(Algebra::Sum).applies(Operator::Add),
        _ => binary(u32::wrapping_add).is(Algebra::Sum).applies(Operator::Add),
    };
    vectorized(Unit::Integer, ty, &[ty; 2], work)
}

pub fn sub(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("cc") {
        return carried_sum(s, Carry::started, true);
    }
    let ty = s.ty(INTEGERS)?;
    let work = match ty {
        S32 if s.flag("sat") => binary(i32::saturating_sub),
        U64 | S64 => binary(u64::wrapping_sub).is(Algebra::Difference).applies(Operator::Subtract),
        _ => binary(u32::wrapping_sub).is(Algebra::Difference).applies(Operator::Subtract),
    };
    vectorized(Unit::Integer, ty, &[ty; 2], work)
}

/// The type of a product, the type of its factors, and which part of it is kept.
fn product(s: &mut Spelling<'_>) -> Result<(Type, Type, &'static str), Refusal> {
    let part = s.one_of_or_first(&["lo", "hi", "wide"])?;
    let ty = s.ty(if part == "wide" { &[U16, U32, S16, S32] } else { INTEGERS })?;
    let result = match (part, ty) {
        ("wide", U16) => U32,
        ("wide", S16) => S32,
        ("wide", U32) => U64,
        ("wide", _) => S64,
        _ => ty,
    };
    Ok((result, ty, part))
}

/// The low or high half of a product, with undefined bits above it.
fn half_product(ty: Type, high: bool, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> if high { ty.bits() } else { 0 }) as u64
}

pub fn mul(s: &mut Spelling<'_>) -> Decoded {
    let (result, ty, part) = product(s)?;
    let work = match (part, ty) {
        ("lo", U64 | S64) => binary(u64::wrapping_mul).is(Algebra::Product),
        ("lo", _) => binary(u32::wrapping_mul).is(Algebra::Product),
        ("wide", U16) => binary(|a: u16, b: u16| u32::from(a) * u32::from(b)),
        ("wide", S16) => binary(|a: i16, b: i16| i32::from(a) * i32::from(b)),
        ("wide", U32) => binary(|a: u32, b: u32| u64::from(a) * u64::from(b)).is(Algebra::Product),
        ("wide", _) => binary(|a: i32, b: i32| i64::from(a) * i64::from(b)).is(Algebra::Product),
        (_, U32) => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        (_, S32) => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        (_, U64) => binary(|a: u64, b: u64| ((u128::from(a) * u128::from(b)) >> 64) as u64),
        (_, S64) => binary(|a: i64, b: i64| ((i128::from(a) * i128::from(b)) >> 64) as i64),
        _ => scalar([ty], [ty; 2], move |[a, b]| [half_product(ty, true, a, b)]),
    };
    vectorized(Unit::Float, result, &[ty; 2], work)
}

pub fn mad(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("cc") {
        return carried_product(s, Carry::started);
    }
    let (result, ty, part) = product(s)?;
    let inputs = [ty, ty, result];
    let work =
        match (part, ty) {
            ("lo", U64 | S64) => {
                ternary(|a: u64, b: u64, c: u64| a.wrapping_mul(b).wrapping_add(c))
                    .is(Algebra::Product)
            }
            ("lo", _) => ternary(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c))
                .is(Algebra::Product),
            ("wide", U32) => {
                ternary(|a: u32, b: u32, c: u64| c.wrapping_add(u64::from(a) * u64::from(b)))
                    .is(Algebra::Product)
            }
            ("wide", S32) => {
                ternary(|a: i32, b: i32, c: i64| c.wrapping_add(i64::from(a) * i64::from(b)))
                    .is(Algebra::Product)
            }
            ("hi", S32) if s.flag("sat") => {
                return exact(Unit::Float, ty, |[a, b, c]| S32.saturate(((a * b) >> 32) + c));
            }
            _ => {
                let high = part == "hi";
                scalar([result], inputs, move |[a, b, c]| {
                    [half_product(ty, high, a, b).wrapping_add(c)]
                })
            }
        };
    vectorized(Unit::Float, result, &inputs, work)
}

/// The low 32 bits of a quotient of 32-bit integers. `f64` holds it exactly, and unlike integer
/// division it has vector instructions.
#[inline(always)]
fn quotient(a: f64, b: f64) -> u32 {
    ((a / b).trunc() + INTEGER_GRID).to_bits() as u32
}

#[inline(always)]
fn unless_zero(divisor: u32, result: u32) -> u32 {
    if divisor == 0 { u32::MAX } else { result }
}

pub fn div(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(INTEGERS)?;
    let work = match ty {
        U32 => binary(|a: u32, b: u32| unless_zero(b, quotient(a.into(), b.into()))),
        S32 => binary(|a: i32, b: i32| unless_zero(b as u32, quotient(a.into(), b.into()))),
        U64 => binary(|a: u64, b: u64| a.checked_div(b).unwrap_or(u64::MAX)),
        S64 => binary(|a: i64, b: i64| if b == 0 { -1 } else { a.wrapping_div(b) }),
        _ => return exact(Unit::IntegerDivide, ty, |[a, b]| a.checked_div(b).unwrap_or(-1)),
    };
    vectorized(Unit::IntegerDivide, ty, &[ty; 2], work)
}

pub fn rem(s: &mut Spelling<'_>) -> Decoded {
    #[inline(always)]
    fn rest(a: u32, b: u32, quotient: u32) -> u32 {
        unless_zero(b, a.wrapping_sub(quotient.wrapping_mul(b)))
    }
    let ty = s.ty(INTEGERS)?;
    let work = match ty {
        U32 => binary(|a: u32, b: u32| rest(a, b, quotient(a.into(), b.into()))),
        S32 => binary(|a: i32, b: i32| rest(a as u32, b as u32, quotient(a.into(), b.into()))),
        U64 => binary(|a: u64, b: u64| a.checked_rem(b).unwrap_or(u64::MAX)),
        S64 => binary(|a: i64, b: i64| if b == 0 { -1 } else { a.wrapping_rem(b) }),
        _ => return exact(Unit::IntegerDivide, ty, |[a, b]| a.checked_rem(b).unwrap_or(-1)),
    };
    vectorized(Unit::IntegerDivide, ty, &[ty; 2], work)
}

pub fn abs(s: &mut Spelling<'_>) -> Decoded {
    match s.ty(&[S16, S32, S64])? {
        S32 => vectorized(Unit::Integer, S32, &[S32], unary(i32::wrapping_abs)),
        ty => exact(Unit::Integer, ty, |[a]| a.abs()),
    }
}

pub fn neg(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[S16, S32, S64])?;
    let work = if ty.is_wide() { unary(u64::wrapping_neg) } else { unary(u32::wrapping_neg) };
    vectorized(Unit::Integer, ty, &[ty], work)
}

pub fn extreme(s: &mut Spelling<'_>, larger: bool) -> Decoded {
    let ty = s.ty(WITH_PAIRS)?;
    let relu = matches!(ty, S32 | S16x2) && s.flag("relu");
    let work = match (ty, larger, relu) {
        (U16, false, _) => binary(u16::min),
        (U16, true, _) => binary(u16::max),
        (S16, false, _) => binary(i16::min),
        (S16, true, _) => binary(i16::max),
        (U32, false, _) => binary(u32::min),
        (U32, true, _) => binary(u32::max),
        (S32, false, false) => binary(i32::min),
        (S32, true, false) => binary(i32::max),
        (U64, false, _) => binary(u64::min),
        (U64, true, _) => binary(u64::max),
        (S64, false, _) => binary(i64::min),
        (S64, true, _) => binary(i64::max),
        _ => {
            let pick = if larger { i128::max } else { i128::min };
            let floor = if relu { 0 } else { i128::MIN };
            return exact(Unit::Integer, ty, move |[a, b]| pick(a, b).max(floor));
        }
    };
    vectorized(Unit::Integer, ty, &[ty; 2], work)
}

fn sad(s: &mut Spelling<'_>) -> Decoded {
    exact(Unit::Integer, s.ty(INTEGERS)?, |[a, b, c]| (a - b).abs() + c)
}

fn product24(ty: Type, high: bool, a: i128, b: i128) -> i128 {
    let [a, b] = [a, b].map(|factor| field(factor as u64, 24, ty == S32));
    ((a * b) >> if high { 16 } else { 0 }).into()
}

fn mul24(s: &mut Spelling<'_>) -> Decoded {
    let high = s.one_of(&["lo", "hi"])? == "hi";
    let ty = s.ty(&[U32, S32])?;
    exact(Unit::Float, ty, move |[a, b]| product24(ty, high, a, b))
}

fn mad24(s: &mut Spelling<'_>) -> Decoded {
    let high = s.one_of(&["lo", "hi"])? == "hi";
    let ty = s.ty(&[U32, S32])?;
    let saturates = high && ty == S32 && s.flag("sat");
    exact(Unit::Float, ty, move |[a, b, c]| {
        let sum = product24(ty, high, a, b) + c;
        if saturates { ty.saturate(sum) } else { sum }
    })
}

/// Multiplies the `width`-bit fields of `a` by the bytes of `b` from bit `start` on.
fn dot_product(s: &mut Spelling<'_>, width: u32, start: u32) -> Decoded {
    let left = s.ty(&[U32, S32])?;
    let right = s.ty(&[U32, S32])?;
    let result = if left == right { left } else { S32 };
    let of_a = Extension::new(width, left == S32);
    let of_b = Extension::new(8, right == S32);
    // A field past the end of `a` is zero.
    let work = ternary(move |a: u32, b: u32, c: u32| {
        let term = |i: u32| {
            let factor = of_a.apply(a.unbounded_shr(i * width));
            factor.wrapping_mul(of_b.apply(b.unbounded_shr(start + i * 8)))
        };
        c.wrapping_add(term(0)).wrapping_add(term(1)).wrapping_add(term(2)).wrapping_add(term(3))
    });
    vectorized(Unit::Float, result, &[left, right, result], work)
}

/// How an instruction uses the carry flag.
#[derive(Clone, Copy)]
struct Carry {
    reads: bool,
    writes: bool,
}

impl Carry {
    fn started(_: &mut Spelling<'_>) -> Self {
        Self { reads: false, writes: true }
    }

    fn continued(s: &mut Spelling<'_>) -> Self {
        Self { reads: true, writes: s.flag("cc") }
    }

    /// A form that adds the two `terms` of its `N` inputs, and the flag or else `initial`.
    /// `WITH_FLAG` is `N + 1`.
    fn form<const N: usize, const WITH_FLAG: usize>(
        self,
        ty: Type,
        initial: u64,
        terms: impl Fn(&[u64]) -> [u64; 2] + Send + Sync + 'static,
    ) -> Decoded {
        let add = move |inputs: &[u64]| {
            let [a, b] = terms(inputs).map(|term| u128::from(ty.truncate(term)));
            let sum = a + b + u128::from(*inputs.get(N).unwrap_or(&initial));
            [sum as u64, (sum >> ty.bits()) as u64]
        };
        let with_flag: [Type; WITH_FLAG] = std::array::from_fn(|i| if i < N { ty } else { Pred });
        let work = match (self.reads, self.writes) {
            (false, _) => scalar([ty, Pred], [ty; N], move |inputs| add(&inputs)),
            (true, true) => scalar([ty, Pred], with_flag, move |inputs| add(&inputs)),
            (true, false) => scalar([ty], with_flag, move |inputs| [add(&inputs)[0]]),
        };
        let mut roles = vec![Role::write(ty)];
        roles.extend([Role::read(ty); N]);
        roles.extend(self.reads.then_some(Role::CarryIn));
        roles.extend(self.writes.then_some(Role::CarryOut));
        Ok(Semantics::new(Unit::Integer, roles, Action::Lanes(work)))
    }
}

const CARRYING: &[Type] = &[U32, S32, U64, S64];

/// The GPU subtracts as `a + !b + 1`, which shows when a chain mixes `sub.cc` and `addc`.
fn carried_sum(
    s: &mut Spelling<'_>,
    carry: fn(&mut Spelling<'_>) -> Carry,
    subtracts: bool,
) -> Decoded {
    let flip = if subtracts { u64::MAX } else { 0 };
    carry(s).form::<2, 3>(s.ty(CARRYING)?, subtracts.into(), move |x| [x[0], x[1] ^ flip])
}

fn carried_product(s: &mut Spelling<'_>, carry: fn(&mut Spelling<'_>) -> Carry) -> Decoded {
    let high = s.one_of_or_first(&["lo", "hi"])? == "hi";
    let ty = s.ty(CARRYING)?;
    carry(s).form::<3, 4>(ty, 0, move |x| [half_product(ty, high, x[0], x[1]), x[2]])
}
