//! Floating-point arithmetic. The forms that round to nearest have vector loops; most others go
//! through [`Mode::apply`].

use super::{lanewise, vectorized};
use crate::Type::{self, B64, Bf16, Bf16x2, F16, F16x2, F32, F64};
use crate::float::half::{Arithmetic, Brain, Ieee};
use crate::float::{Mode, Native, Rounding, double, sum, sum_error};
use crate::lanes::{LaneFn, binary, ternary, unary};
use crate::spelling::{Decoded, Spelling};
use crate::{Opcode, Refusal, Unit, float_value};

pub const FLOATS: &[Type] = &[F32, F64, F16, F16x2, Bf16, Bf16x2];

/// Takes `.ftz`, if the type has it.
pub fn flushing(s: &mut Spelling<'_>, ty: Type) -> Mode {
    Mode { ftz: matches!(ty.element(), F32 | F16) && s.flag("ftz"), ..Mode::PLAIN }
}

/// Takes the rounding, `.ftz` and `.sat`, as far as the type has them.
fn mode(s: &mut Spelling<'_>, ty: Type, needs_rounding: bool) -> Result<Mode, Refusal> {
    let directed = matches!(ty, F32 | F64);
    let rounding = s.any_from(if directed { Rounding::TO_FLOAT } else { &Rounding::TO_FLOAT[..1] });
    if needs_rounding && rounding.is_none() {
        s.one_of_or_first(if directed { &["rn", "rz", "rm", "rp"] } else { &["rn"] })?;
    }
    let sat = matches!(ty.element(), F32 | F16) && s.flag("sat");
    Ok(Mode { rounding: rounding.unwrap_or(Rounding::Nearest), sat, ..flushing(s, ty) })
}

/// Takes the rounding and `.ftz` of a division or root.
pub fn rounded(s: &mut Spelling<'_>, ty: Type) -> Result<Mode, Refusal> {
    let rounding = s.any_from(Rounding::TO_FLOAT);
    if rounding.is_none() {
        s.one_of_or_first(&["rn", "rz", "rm", "rp"])?;
    }
    Ok(Mode { rounding: rounding.unwrap_or(Rounding::Nearest), ..flushing(s, ty) })
}

pub fn unit(ty: Type) -> Unit {
    if ty == F64 { Unit::Double } else { Unit::Float }
}

/// A form whose `function` is exact, or so near that rounding it to `ty` gives the same.
pub fn floatwise<const N: usize>(
    unit: Unit,
    ty: Type,
    mode: Mode,
    function: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
) -> Decoded {
    lanewise(unit, ty, [ty; N], move |inputs| mode.apply(ty, inputs, &function))
}

/// The loop for a type of 16-bit elements.
fn on_halves(ty: Type, arithmetic: Arithmetic) -> LaneFn {
    match ty.element() {
        F16 => arithmetic.on::<Ieee>(ty == F16x2),
        _ => arithmetic.on::<Brain>(ty == Bf16x2),
    }
}

/// Takes a second type, which is that of the first operands of a mixed-precision form.
fn narrower(s: &mut Spelling<'_>, ty: Type) -> Option<Type> {
    s.any_from(if ty == F32 { &[("f16", F16), ("bf16", Bf16)] } else { &[] })
}

/// A form on `.f32` whose operands are all of a `narrow` type, but for the last.
fn mixed<const N: usize>(
    s: &mut Spelling<'_>,
    narrow: Type,
    function: fn([f64; N], Rounding) -> f64,
) -> Decoded {
    let mode = mode(s, F32, N == 3)?;
    let types: [Type; N] = std::array::from_fn(|at| if at + 1 < N { narrow } else { F32 });
    lanewise(Unit::Float, F32, types, move |inputs| {
        let widen = |at: usize| (float_value(inputs[at], types[at]) as f32).to_bits().into();
        mode.apply(F32, std::array::from_fn(widen), |values| function(values, mode.rounding))
    })
}

/// A form on `.f32x2`, which is two floats in 64 bits.
fn paired<const N: usize>(
    s: &mut Spelling<'_>,
    function: fn([f64; N], Rounding) -> f64,
) -> Decoded {
    let mode = mode(s, F32, N == 3)?;
    lanewise(Unit::Float, B64, [B64; N], move |inputs| {
        let half = |shift: u32| {
            let halves = inputs.map(|input| F32.truncate(input >> shift));
            F32.truncate(mode.apply(F32, halves, |values| function(values, mode.rounding)))
        };
        half(32) << 32 | half(0)
    })
}

fn plus([a, b]: [f64; 2], rounding: Rounding) -> f64 {
    sum(a, b, rounding)
}

fn minus([a, b]: [f64; 2], rounding: Rounding) -> f64 {
    sum(a, -b, rounding)
}

fn fused([a, b, c]: [f64; 3], rounding: Rounding) -> f64 {
    sum(a * b, c, rounding)
}

pub fn add(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("f32x2") {
        return paired(s, plus);
    }
    let ty = s.ty(FLOATS)?;
    if let Some(narrow) = narrower(s, ty) {
        return mixed(s, narrow, plus);
    }
    let work = match (ty, mode(s, ty, false)?) {
        (F32, Mode::PLAIN) => binary(|a: f32, b: f32| (a + b).canonical()),
        (F32, Mode::FTZ) => {
            binary(|a: f32, b: f32| (a.flushed() + b.flushed()).flushed().canonical())
        }
        (F64, Mode::PLAIN) => binary(|a: f64, b: f64| (a + b).canonical()),
        (_, Mode::PLAIN) => on_halves(ty, Arithmetic::Add),
        (_, mode) => return any_sum(ty, mode, 1.0),
    };
    vectorized(unit(ty), ty, &[ty; 2], work)
}

pub fn sub(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("f32x2") {
        return paired(s, minus);
    }
    let ty = s.ty(FLOATS)?;
    if let Some(narrow) = narrower(s, ty) {
        return mixed(s, narrow, minus);
    }
    let work = match (ty, mode(s, ty, false)?) {
        (F32, Mode::PLAIN) => binary(|a: f32, b: f32| (a - b).canonical()),
        (F32, Mode::FTZ) => {
            binary(|a: f32, b: f32| (a.flushed() - b.flushed()).flushed().canonical())
        }
        (F64, Mode::PLAIN) => binary(|a: f64, b: f64| (a - b).canonical()),
        (_, Mode::PLAIN) => on_halves(ty, Arithmetic::Subtract),
        (_, mode) => return any_sum(ty, mode, -1.0),
    };
    vectorized(unit(ty), ty, &[ty; 2], work)
}

fn any_sum(ty: Type, mode: Mode, sign: f64) -> Decoded {
    let add = if ty == F64 { double::add } else { sum };
    floatwise(unit(ty), ty, mode, move |[a, b]| add(a, sign * b, mode.rounding))
}

/// [`Mode::FTZ`] for a vector loop. `function` gets the factors, and the scale of any addend.
#[inline(always)]
fn flushed_product(a: f32, b: f32, function: impl Fn(f32, f32, f32) -> f32) -> f32 {
    let a = a.flushed();
    let b = b.flushed();
    let result = function(a, b, 1.0);
    let doubled = function(2.0 * a, b, 2.0);
    if doubled.abs() < 2.0 * f32::MIN_POSITIVE { 0f32.copysign(result) } else { result.canonical() }
}

pub fn mul(s: &mut Spelling<'_>) -> Decoded {
    if s.flag("f32x2") {
        return paired(s, |[a, b], _| a * b);
    }
    let ty = s.ty(FLOATS)?;
    let work = match (ty, mode(s, ty, false)?) {
        (F32, Mode::PLAIN) => binary(|a: f32, b: f32| (a * b).canonical()),
        (F32, Mode::FTZ) => binary(|a: f32, b: f32| flushed_product(a, b, |a, b, _| a * b)),
        (F64, Mode::PLAIN) => binary(|a: f64, b: f64| (a * b).canonical()),
        (_, Mode::PLAIN) => on_halves(ty, Arithmetic::Multiply),
        (F64, mode) => {
            return floatwise(unit(ty), ty, mode, move |[a, b]| double::mul(a, b, mode.rounding));
        }
        (_, mode) => return floatwise(unit(ty), ty, mode, |[a, b]| a * b),
    };
    vectorized(unit(ty), ty, &[ty; 2], work)
}

pub fn fma(s: &mut Spelling<'_>) -> Decoded {
    if s.opcode == Opcode::Fma && s.flag("f32x2") {
        return paired(s, fused);
    }
    let ty = s.ty(if s.opcode == Opcode::Mad { &[F32, F64] } else { FLOATS })?;
    if let Some(narrow) = narrower(s, ty) {
        return mixed(s, narrow, fused);
    }
    let mut mode = mode(s, ty, true)?;
    mode.relu = ty.element().bits() == 16 && !mode.sat && s.flag("relu");
    let rounding = mode.rounding;
    let work = match (ty, mode) {
        (F32, Mode::PLAIN) => ternary(|a: f32, b: f32, c: f32| a.mul_add(b, c).canonical()),
        (F32, Mode::FTZ) => ternary(|a: f32, b: f32, c: f32| {
            flushed_product(a, b, |a, b, scale| a.mul_add(b, scale * c.flushed()))
        }),
        // Every call of CUDA's `expf` has one of these.
        (F32, Mode { rounding: Rounding::Down, ftz: false, sat: false, .. }) => ternary(fma_down),
        (F64, Mode::PLAIN) => ternary(|a: f64, b: f64, c: f64| a.mul_add(b, c).canonical()),
        (_, Mode::PLAIN) => on_halves(ty, Arithmetic::Fused),
        (F64, _) => {
            return floatwise(unit(ty), ty, mode, move |[a, b, c]| double::fma(a, b, c, rounding));
        }
        _ => return floatwise(unit(ty), ty, mode, move |values| fused(values, rounding)),
    };
    vectorized(unit(ty), ty, &[ty; 3], work)
}

/// `a * b + c`, rounded down.
#[inline(always)]
fn fma_down(a: f32, b: f32, c: f32) -> f32 {
    let product = f64::from(a) * f64::from(b);
    let addend = f64::from(c);
    // Negating twice gives an exact zero the sign that it has when rounding down.
    let sum = -(-product - addend);
    let nearest = sum as f32;
    let is_too_high = f64::from(nearest) - sum > sum_error(product, addend);
    let step = if nearest.is_sign_negative() { 1 } else { -1 };
    let bits = nearest.to_bits().wrapping_add_signed(if is_too_high { step } else { 0 });
    f32::from_bits(bits).canonical()
}

/// `div.approx` multiplies by a reciprocal, which is zero where it would be subnormal.
#[inline(always)]
fn limited(divisor: f32) -> f32 {
    if divisor.abs() > f32::MIN_POSITIVE.recip() { divisor * f32::INFINITY } else { divisor }
}

pub fn div(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(&[F32, F64])?;
    let approximation = if ty == F32 { s.any_of(&["approx", "full"]) } else { None };
    let (unit, mode) = match approximation {
        Some(_) => (Unit::Special, flushing(s, ty)),
        None => (Unit::FloatDivide, rounded(s, ty)?),
    };
    let work = match (ty, mode) {
        (_, Mode::PLAIN) if approximation == Some("approx") => {
            binary(|a: f32, b| (a / limited(b)).canonical())
        }
        (_, Mode::FTZ) if approximation == Some("approx") => {
            binary(|a, b| flushed_product(a, b, |a, b, _| a / limited(b)))
        }
        (F32, Mode::FTZ) => binary(|a, b| flushed_product(a, b, |a, b, _| a / b)),
        (F32, Mode::PLAIN) => binary(|a: f32, b: f32| (a / b).canonical()),
        (F64, Mode::PLAIN) => binary(|a: f64, b: f64| (a / b).canonical()),
        (F64, _) => {
            return floatwise(unit, ty, mode, move |[a, b]| double::div(a, b, mode.rounding));
        }
        _ => return floatwise(unit, ty, mode, |[a, b]| a / b),
    };
    vectorized(unit, ty, &[ty; 2], work)
}

/// A NaN comes through `abs.f64` and `neg.f64` quietened, with its sign unchanged.
#[inline(always)]
fn unless_nan(a: f64, result: f64) -> f64 {
    f64::from_bits(if a.is_nan() { a.to_bits() | 1 << 51 } else { result.to_bits() })
}

pub fn abs(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(FLOATS)?;
    let work = match (ty, flushing(s, ty)) {
        (F32, Mode::PLAIN) => unary(|a: f32| a.abs().canonical()),
        (F32, _) => unary(|a: f32| a.flushed().abs().canonical()),
        (F64, _) => unary(|a: f64| unless_nan(a, a.abs())),
        (_, mode) => return floatwise(unit(ty), ty, mode, |[a]| a.abs()),
    };
    vectorized(unit(ty), ty, &[ty], work)
}

pub fn neg(s: &mut Spelling<'_>) -> Decoded {
    let ty = s.ty(FLOATS)?;
    let work = match (ty, flushing(s, ty)) {
        (F32, Mode::PLAIN) => unary(|a: f32| (-a).canonical()),
        (F32, _) => unary(|a: f32| (-a.flushed()).canonical()),
        (F64, _) => unary(|a: f64| unless_nan(a, -a)),
        (_, mode) => return floatwise(unit(ty), ty, mode, |[a]| -a),
    };
    vectorized(unit(ty), ty, &[ty], work)
}

pub fn extreme(s: &mut Spelling<'_>, larger: bool) -> Decoded {
    let ty = s.ty(FLOATS)?;
    let mode = flushing(s, ty);
    let nan_wins = ty != F64 && s.flag("NaN");
    let pick = if larger { f64::larger } else { f64::smaller };
    if ty == F32 && s.shapes.len() == 4 {
        let by_magnitude = s.flag("abs");
        return floatwise(unit(ty), ty, mode, move |values: [f64; 3]| {
            let [a, b, c] = if by_magnitude { values.map(f64::abs) } else { values };
            if nan_wins && values.iter().any(|it| it.is_nan()) {
                f64::NAN
            } else {
                pick(pick(a, b), c)
            }
        });
    }
    let xorsign = ty != F64 && s.flag("xorsign");
    if xorsign {
        s.one_of(&["abs"])?;
    }
    let plain = !(mode.ftz || nan_wins || xorsign);
    let work = match (ty, larger) {
        (F32, false) if plain => binary(f32::smaller),
        (F32, true) if plain => binary(f32::larger),
        (F64, false) => binary(f64::smaller),
        (F64, true) => binary(f64::larger),
        (_, false) if plain => on_halves(ty, Arithmetic::Smaller),
        (_, true) if plain => on_halves(ty, Arithmetic::Larger),
        (F32, false) if !(nan_wins || xorsign) => binary(|a: f32, b| a.smaller(b).flushed()),
        (F32, true) if !(nan_wins || xorsign) => binary(|a: f32, b| a.larger(b).flushed()),
        _ => {
            return floatwise(unit(ty), ty, mode, move |[a, b]| {
                if nan_wins && (a.is_nan() || b.is_nan()) {
                    f64::NAN
                } else if xorsign {
                    let magnitude = pick(a.abs(), b.abs());
                    if a.is_sign_negative() == b.is_sign_negative() {
                        magnitude
                    } else {
                        -magnitude
                    }
                } else {
                    pick(a, b)
                }
            });
        }
    };
    vectorized(unit(ty), ty, &[ty; 2], work)
}
