//! `f64` arithmetic in any rounding mode. There is no wider host type, so it is done in software.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round, StatusAnd};

use super::{Rounding, power_of_two};

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn native(result: StatusAnd<Double>) -> f64 {
    f64::from_bits(result.value.to_bits() as u64)
}

pub(super) fn round(rounding: Rounding) -> Round {
    match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

pub fn add(a: f64, b: f64, rounding: Rounding) -> f64 {
    native(soft(a).add_r(soft(b), round(rounding)))
}

pub fn mul(a: f64, b: f64, rounding: Rounding) -> f64 {
    native(soft(a).mul_r(soft(b), round(rounding)))
}

pub fn div(a: f64, b: f64, rounding: Rounding) -> f64 {
    native(soft(a).div_r(soft(b), round(rounding)))
}

pub fn fma(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    native(soft(a).mul_add_r(soft(b), soft(c), round(rounding)))
}

/// The nearest root, moved a step if the sign of its residual says so.
pub fn sqrt(a: f64, rounding: Rounding) -> f64 {
    let root = a.sqrt();
    // Scaling keeps the residual of a tiny number from underflowing.
    let scale = power_of_two(if a < 1.0 { 200 } else { 0 });
    let excess = (root * scale).mul_add(root * scale, -(a * scale * scale));
    match rounding {
        Rounding::Zero | Rounding::Down if excess > 0.0 => root.next_down(),
        Rounding::Up if excess < 0.0 => root.next_up(),
        _ => root,
    }
}
