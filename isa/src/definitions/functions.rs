//! Roots, reciprocals, transcendental functions and the parts of a float.
//!
//! An `.approx` form is within about an ulp of the true result, and the same on every host.

use super::floats::{floatwise, flushing, rounded, unit};
use super::{Definition, Group, lanewise, vectorized};
use crate::Opcode;
use crate::Type::{Bf16, Bf16x2, F16, F16x2, F32, F64, Pred};
use crate::Unit;
use crate::float::estimate::{self, Cosine, Exp2, Sine, Tanh};
use crate::float::{Format, Mode, Native, double};
use crate::lanes::{LaneFn, binary, unary};
use crate::spelling::{Decoded, Spelling};

pub const GROUP: Group = Group {
    title: "Floating-point functions",
    definitions: &[
        Definition {
            opcode: Opcode::Sqrt,
            syntax: "sqrt.rnd{.ftz}.{f32,f64} d, a\nsqrt.approx{.ftz}.f32 d, a",
            summary: "The square root.",
            example: "sqrt.f32 %d, %a;",
            mini: true,
            decode: sqrt,
        },
        Definition {
            opcode: Opcode::Rcp,
            syntax: "rcp.rnd{.ftz}.{f32,f64} d, a\nrcp.approx{.ftz}.f32 d, a\nrcp.approx.ftz.f64 d, a",
            summary: "`d = 1 / a`. The approximate `.f64` form reads and writes only the upper 32 bits.",
            example: "rcp.f32 %d, %a;",
            mini: false,
            decode: rcp,
        },
        Definition {
            opcode: Opcode::Rsqrt,
            syntax: "rsqrt.approx{.ftz}.{f32,f64} d, a",
            summary: "`d = 1 / sqrt(a)`. `.ftz.f64` reads and writes only the upper 32 bits.",
            example: "rsqrt.approx.f32 %d, %a;",
            mini: false,
            decode: rsqrt,
        },
        Definition {
            opcode: Opcode::Sin,
            syntax: "sin.approx{.ftz}.f32 d, a",
            summary: "The sine of an angle in radians.",
            example: "sin.approx.f32 %d, %a;",
            mini: false,
            decode: |s| single(s, |ftz| estimate::work(Sine, ftz)),
        },
        Definition {
            opcode: Opcode::Cos,
            syntax: "cos.approx{.ftz}.f32 d, a",
            summary: "The cosine of an angle in radians.",
            example: "cos.approx.f32 %d, %a;",
            mini: false,
            decode: |s| single(s, |ftz| estimate::work(Cosine, ftz)),
        },
        Definition {
            opcode: Opcode::Lg2,
            syntax: "lg2.approx{.ftz}.f32 d, a",
            summary: "The logarithm to base 2.",
            example: "lg2.approx.f32 %d, %a;",
            mini: false,
            decode: |s| single(s, logarithm),
        },
        Definition {
            opcode: Opcode::Ex2,
            syntax: "ex2.approx{.ftz}.f32 d, a\nex2.approx.{f16,f16x2} d, a\nex2.approx.ftz.{bf16,bf16x2} d, a",
            summary: "2 to the power `a`.",
            example: "ex2.approx.f32 %d, %a;",
            mini: false,
            decode: ex2,
        },
        Definition {
            opcode: Opcode::Tanh,
            syntax: "tanh.approx.{f32,half} d, a",
            summary: "The hyperbolic tangent.",
            example: "tanh.approx.f32 %d, %a;",
            mini: false,
            decode: tanh,
        },
        Definition {
            opcode: Opcode::Copysign,
            syntax: "copysign.{f32,f64} d, a, b",
            summary: "`b` with the sign of `a`.",
            example: "copysign.f32 %d, %a, %b;",
            mini: false,
            decode: copysign,
        },
        Definition {
            opcode: Opcode::Testp,
            syntax: "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64} p, a",
            summary: "Whether `a` is of that class. Zero counts as normal.",
            example: "testp.finite.f32 %p, %a;",
            mini: false,
            decode: testp,
        },
    ],
};

fn sqrt(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[F32, F64])?;
    let (unit, mode) = match ty {
        F32 if s.flag("approx") => (Unit::Special, flushing(s, ty)),
        _ => (Unit::FloatDivide, rounded(s, ty)?),
    };
    let work = match (ty, mode) {
        (F32, Mode::PLAIN) => unary(|a: f32| a.sqrt().canonical()),
        (F32, Mode::FTZ) => unary(|a: f32| a.flushed().sqrt().canonical()),
        (F64, Mode::PLAIN) => unary(|a: f64| a.sqrt().canonical()),
        (F64, _) => return floatwise(unit, ty, mode, move |[a]| double::sqrt(a, mode.rounding)),
        _ => return floatwise(unit, ty, mode, |[a]| a.sqrt()),
    };
    vectorized(unit, ty, &[ty], work)
}

fn rcp(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[F32, F64])?;
    let (unit, mode) = match (ty, s.flag("approx")) {
        (F64, true) => return s.one_of(&["ftz"]).and_then(|_| coarse(f64::recip)),
        (_, true) => (Unit::Special, flushing(s, ty)),
        (_, false) => (Unit::FloatDivide, rounded(s, ty)?),
    };
    // A rounded `rcp.f64` accepts `.ftz`, and keeps subnormals all the same.
    s.flag("ftz");
    let work = match (ty, mode) {
        (F32, Mode::PLAIN) => unary(|a: f32| a.recip().canonical()),
        (F32, Mode::FTZ) => unary(|a: f32| a.flushed().recip().flushed().canonical()),
        (F64, Mode::PLAIN) => unary(|a: f64| a.recip().canonical()),
        (F64, _) => {
            return floatwise(unit, ty, mode, move |[a]| double::div(1.0, a, mode.rounding));
        }
        _ => return floatwise(unit, ty, mode, |[a]| a.recip()),
    };
    vectorized(unit, ty, &[ty], work)
}

fn rsqrt(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["approx"])?;
    let ty = s.ty(&[F32, F64])?;
    let work = match (ty, s.flag("ftz")) {
        (F32, false) => unary(|a: f32| a.sqrt().recip().canonical()),
        (F32, true) => unary(|a: f32| a.flushed().sqrt().recip().canonical()),
        (_, false) => unary(|a: f64| a.sqrt().recip().canonical()),
        (_, true) => return coarse(|a| a.sqrt().recip()),
    };
    vectorized(Unit::Special, ty, &[ty], work)
}

/// The seed of a Newton iteration: a function of the upper word of an `f64`, to as many bits.
fn coarse(function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Decoded {
    const UPPER: u64 = u64::MAX << 32;
    let work = unary(move |a: u64| {
        let result = function(f64::from_bits(a & UPPER).flushed()).flushed();
        UPPER & if result.is_nan() { u64::MAX >> 1 } else { result.to_bits() + (1 << 31) }
    });
    vectorized(Unit::Special, F64, &[F64], work)
}

/// An approximate function of `f32`, whose `work` is told whether it flushes subnormals.
fn single(s: &mut Spelling<'_>, work: fn(bool) -> LaneFn) -> Decoded {
    s.one_of(&["approx"])?;
    let work = work(flushing(s, F32).ftz);
    vectorized(Unit::Special, s.ty(&[F32])?, &[F32], work)
}

/// No result is subnormal.
fn logarithm(ftz: bool) -> LaneFn {
    unary(move |a: f32| libm::log2f(if ftz { a.flushed() } else { a }).canonical())
}

fn ex2(s: &mut Spelling<'_>) -> Decoded {
    if s.peek_type() == Some(F32) {
        return single(s, |ftz| estimate::work(Exp2, ftz));
    }
    s.one_of(&["approx"])?;
    let ty = s.ty(&[F32, F16, F16x2, Bf16, Bf16x2])?;
    let mode = if ty.element() == Bf16 { s.one_from(&[("ftz", Mode::FTZ)])? } else { Mode::PLAIN };
    floatwise(Unit::Special, ty, mode, |[a]| libm::exp2(a))
}

fn tanh(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["approx"])?;
    let ty = s.ty(&[F32, F16, F16x2, Bf16, Bf16x2])?;
    match ty {
        F32 => vectorized(Unit::Special, ty, &[ty], estimate::work(Tanh, false)),
        _ => floatwise(Unit::Special, ty, Mode::PLAIN, |[a]| libm::tanh(a)),
    }
}

fn copysign(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[F32, F64])?;
    let work = match ty {
        F32 => binary(|a: f32, b: f32| b.copysign(a)),
        _ => binary(|a: f64, b: f64| b.copysign(a)),
    };
    vectorized(Unit::Integer, ty, &[ty; 2], work)
}

fn testp(s: &mut Spelling<'_>) -> Decoded {
    let test = s.one_from::<fn(f64, bool) -> bool>(&[
        ("finite", |a, _| a.is_finite()),
        ("infinite", |a, _| a.is_infinite()),
        ("number", |a, _| !a.is_nan()),
        ("notanumber", |a, _| a.is_nan()),
        ("normal", |a, subnormal| a.is_finite() && !subnormal),
        ("subnormal", |_, subnormal| subnormal),
    ])?;
    let ty = s.ty(&[F32, F64])?;
    let format = Format::of(ty);
    lanewise(unit(ty), Pred, [ty], move |[a]| {
        let value = format.value(a);
        test(value, value != 0.0 && format.is_tiny(a)).into()
    })
}
