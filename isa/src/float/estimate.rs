//! Transcendental functions in vector loops, with the very results that `libm` gives.
//!
//! These of `libm`'s functions are all but correctly rounded. So a good estimate in `f64` rounds to
//! the same `f32`, unless it lies close to a tie. The few lanes where it does call `libm`.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E, PI};

use super::{INTEGER_GRID, Native};
use crate::lanes::{
    LaneFn, LaneWork, Mask, Operands, SharedMemory, WARP, blend, each, mask_of, per_lane,
};

/// A function of `f32`.
pub trait Estimated: Send + Sync + 'static {
    /// Its definition.
    fn exact(x: f32) -> f32;
    /// Right to about 35 bits, or else NaN.
    fn estimate(x: f64) -> f64;
}

/// The function on every lane.
pub fn work(function: impl Estimated, ftz: bool) -> LaneFn {
    LaneFn::vector(Work { _function: function, ftz })
}

struct Work<F> {
    _function: F,
    ftz: bool,
}

/// The bits of an `f64` that an `f32` lacks.
const EXTRA_BITS: u32 = 29;
/// How near a tie is too near, in those bits: 1/512 of an `f32`'s last place.
const MARGIN: u32 = 1 << (EXTRA_BITS - 9);

impl<F: Estimated> LaneWork for Work<F> {
    #[inline(always)]
    fn run(&self, operands: &mut Operands<'_>, mask: Mask, _: &mut SharedMemory) {
        let flush = |x: f32| if self.ftz { x.flushed() } else { x };
        let row = operands.narrow(1);
        let inputs = per_lane(|lane| flush(f32::from_bits(row[lane])));
        let mut results = [0.0; WARP];
        let mut from_ties = [0; WARP];
        for lane in 0..WARP {
            let estimate = F::estimate(inputs[lane].into());
            results[lane] = estimate as f32;
            from_ties[lane] =
                (estimate.to_bits() as u32).wrapping_add(MARGIN + (1 << (EXTRA_BITS - 1)));
        }
        let is_unsure = |lane: usize| {
            (from_ties[lane] % (1 << EXTRA_BITS) < 2 * MARGIN) | results[lane].is_nan()
        };
        for lane in each(mask_of(is_unsure) & mask) {
            results[lane] = F::exact(inputs[lane]).canonical();
        }
        blend(operands.narrow_mut(0), per_lane(|lane| flush(results[lane]).to_bits()), mask);
    }
}

/// `1 / n!` for each `n`.
const TAYLOR: [f64; 16] = {
    let mut terms = [1.0; 16];
    let mut n = 1;
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// `2^x` as a power of two, and what is added to 1 before it is multiplied by that.
#[inline(always)]
fn exponential(x: f64) -> (f64, f64) {
    let shifted = x + INTEGER_GRID;
    let y = (x - (shifted - INTEGER_GRID)) * LN_2;
    let square = y * y;
    let pair = |n: usize| TAYLOR[n] + y * TAYLOR[n + 1];
    let rest =
        pair(1) + square * (pair(3) + square * (pair(5) + square * (pair(7) + square * TAYLOR[9])));
    (f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52), y * rest)
}

pub struct Exp2;

impl Estimated for Exp2 {
    fn exact(x: f32) -> f32 {
        libm::exp2f(x)
    }

    #[inline(always)]
    fn estimate(x: f64) -> f64 {
        let (power, fraction) = exponential(x);
        let beyond = if x < -151.0 { 0.0 } else { f64::NAN };
        if x.abs() <= 126.0 { power + power * fraction } else { beyond }
    }
}

pub struct Tanh;

impl Estimated for Tanh {
    fn exact(x: f32) -> f32 {
        libm::tanh(x.into()) as f32
    }

    #[inline(always)]
    fn estimate(x: f64) -> f64 {
        // Beyond this it rounds to 1.
        let size = if x.abs() > 20.0 { 20.0 } else { x.abs() };
        let (power, fraction) = exponential(size * (2.0 * LOG2_E));
        let less_one = power * fraction + (power - 1.0);
        (less_one / (less_one + 2.0)).copysign(x)
    }
}

/// The leading bits of pi, few enough for their multiples to be exact, and the rest of it.
const PI_HIGH: f64 = f64::from_bits(PI.to_bits() >> 20 << 20);
const PI_LOW: f64 = (PI - PI_HIGH) + 1.224_646_799_147_353_2e-16;

/// `sin(x + phase * pi)`.
#[inline(always)]
fn wave(x: f64, phase: f64) -> f64 {
    let shifted = (x * FRAC_1_PI + phase) + INTEGER_GRID;
    let half_turns = (shifted - INTEGER_GRID) - phase;
    let angle = (x - half_turns * PI_HIGH) - half_turns * PI_LOW;
    let square = angle * angle;
    let fourth = square * square;
    let pair = |n: usize| TAYLOR[n] - square * TAYLOR[n + 2];
    let sine = angle * (pair(1) + fourth * (pair(5) + fourth * (pair(9) + fourth * pair(13))));
    // Near a root other than zero, `libm` has too few digits of pi to round correctly.
    let is_sure = (x.abs() < 65536.0) & ((angle.abs() > 1e-4) | (half_turns == 0.0));
    if is_sure { f64::from_bits(sine.to_bits() ^ shifted.to_bits() << 63) } else { f64::NAN }
}

pub struct Sine;

impl Estimated for Sine {
    fn exact(x: f32) -> f32 {
        libm::sinf(x)
    }

    #[inline(always)]
    fn estimate(x: f64) -> f64 {
        wave(x, 0.0)
    }
}

pub struct Cosine;

impl Estimated for Cosine {
    fn exact(x: f32) -> f32 {
        libm::cosf(x)
    }

    #[inline(always)]
    fn estimate(x: f64) -> f64 {
        wave(x, 0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::{ALL, Row};

    /// Tries one in so many of all warps of consecutive inputs.
    fn check<F: Estimated>(function: F, one_in: usize) {
        let work = work(function, false).on([0, 1, 0, 0, 0, 0, 0, 0]);
        let mut rows = [Row::default(); 3];
        for first in (0..=u32::MAX).step_by(WARP * one_in) {
            rows[1].0 = per_lane(|lane| first + lane as u32);
            work(&mut rows, ALL, &mut SharedMemory::default());
            let exact = rows[1].0.map(|bits| F::exact(f32::from_bits(bits)).canonical().to_bits());
            assert_eq!(rows[0].0, exact, "from {:e}", f32::from_bits(first));
        }
    }

    fn check_all(one_in: usize) {
        check(Exp2, one_in);
        check(Tanh, one_in);
        check(Sine, one_in);
        check(Cosine, one_in);
    }

    #[test]
    fn a_sample_of_inputs_give_what_libm_gives() {
        check_all(2048);
    }

    #[test]
    #[ignore = "it takes minutes; run it in a release build after a change here or to libm"]
    fn all_inputs_give_what_libm_gives() {
        check_all(1);
    }
}
