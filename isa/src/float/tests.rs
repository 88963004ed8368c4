//! Holds the float instructions, as decoded and run, against a soft-float library.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::half::{Half as _, Ieee};
use super::{Format, Rounding, double, float_bits, float_value};
use crate::lanes::{ALL, Row, Rows, WARP};
use crate::{Action, Dialect, Role, Type, decode};

fn run(mnemonic: &str, inputs: &[u64]) -> u64 {
    let form = decode(mnemonic, &[], Dialect::Ptx).expect(mnemonic);
    let (Action::Lanes(work), [Role::Write(result), reads @ ..]) = (&form.action, &form.roles[..])
    else {
        panic!("{mnemonic} is no function of each lane")
    };
    let slots = [0, 2, 4, 6, 0, 0, 0, 0];
    let mut rows = Rows(&mut [Row::default(); 8]);
    for ((role, &value), &slot) in reads.iter().zip(inputs).zip(&slots[1..]) {
        let Role::Read(operand) = role else { panic!("{mnemonic} has a {role:?}") };
        rows.set_values(slot, operand.ty, &[value; WARP], ALL);
    }
    work.on(slots)(rows.0, ALL, &mut Default::default());
    rows.values(0, result.ty)[WARP - 1]
}

/// Numbers of every class, many of them near enough to each other to tie or cancel.
fn number(format: Format) -> impl Strategy<Value = u64> {
    let top = (1u64 << format.exponent) - 1;
    let exponent = prop_oneof![0..=top, top / 2 - 3..top / 2 + 3, 0..2u64, top - 1..=top];
    let fraction = (any::<u64>(), 0..=format.fraction, any::<bool>()).prop_map(
        move |(bits, zeros, invert)| {
            (if invert { !(bits << zeros) } else { bits << zeros }) % (1 << format.fraction)
        },
    );
    (any::<bool>(), exponent, fraction).prop_map(move |(negative, exponent, fraction)| {
        format.signed(negative, exponent << format.fraction | fraction)
    })
}

fn three(format: Format) -> impl Strategy<Value = [u64; 3]> {
    [number(format), number(format), number(format)]
}

fn bits(value: impl Float, format: Format) -> u64 {
    if value.is_nan() { format.nan() } else { value.to_bits() as u64 }
}

fn convert<T: Float>(value: impl FloatConvert<T>, round: Round) -> T {
    value.convert_r(round, &mut false).value
}

fn check_arithmetic<F: Float>(ty: Type, inputs: [u64; 3]) {
    let [a, b, c] = inputs.map(|bits| F::from_bits(bits.into()));
    let full = ty.bits() > 16;
    for &(name, rounding) in &Rounding::TO_FLOAT[..if full { 4 } else { 1 }] {
        let round = double::round(rounding);
        let results = [
            ("add", a.add_r(b, round)),
            ("sub", a.sub_r(b, round)),
            ("mul", a.mul_r(b, round)),
            ("fma", a.mul_add_r(b, c, round)),
            ("div", a.div_r(b, round)),
        ];
        for (opcode, want) in &results[..if full { 5 } else { 4 }] {
            let mnemonic = format!("{opcode}.{name}.{ty}");
            assert_eq!(run(&mnemonic, &inputs), bits(want.value, Format::of(ty)), "{mnemonic}");
        }
    }
}

/// The two directed roots are equal or neighbours, and their exact squares enclose `a`.
fn check_root(ty: Type, a: u64) {
    let exact = |bits| -> Quad {
        convert(Double::from_bits(float_value(bits, ty).to_bits().into()), Round::TowardZero)
    };
    let a = Format::of(ty).magnitude(a);
    let [low, high] = ["rz", "rp"].map(|name| run(&format!("sqrt.{name}.{ty}"), &[a]));
    let [below, above] = [low, high].map(|root| (exact(root) * exact(root)).value);
    if low == high {
        assert!(below == exact(a) || exact(a).is_nan());
    } else {
        assert!(high == low + 1 && below < exact(a) && exact(a) < above);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arithmetic_rounds_once(
        single in three(Format::F32),
        double in three(Format::F64),
        half in three(Format::F16),
        brain in three(Format::BF16),
    ) {
        check_arithmetic::<Single>(Type::F32, single);
        check_arithmetic::<Double>(Type::F64, double);
        check_arithmetic::<Half>(Type::F16, half);
        check_arithmetic::<BFloat>(Type::Bf16, brain);
    }

    #[test]
    fn directed_roots_enclose_the_true_one(single in number(Format::F32), double in number(Format::F64)) {
        check_root(Type::F32, single);
        check_root(Type::F64, double);
    }

    #[test]
    fn narrowing_rounds_once(single in number(Format::F32), tail in number(Format::F64)) {
        let wide = float_value(single, Type::F32).to_bits() | (tail % (1 << 29));
        let soft = Double::from_bits(wide.into());
        for &(name, rounding) in Rounding::TO_FLOAT {
            let round = double::round(rounding);
            let got = |ty| run(&format!("cvt.{name}.{ty}.f64"), &[wide]);
            assert_eq!(got("f32"), bits(convert::<Single>(soft, round), Format::F32));
            assert_eq!(got("f16"), bits(convert::<Half>(soft, round), Format::F16));
            assert_eq!(got("bf16"), bits(convert::<BFloat>(soft, round), Format::BF16));
        }
    }

    #[test]
    fn integers_round_once(whole: i64, shift in 0..64u32) {
        let value: i64 = whole >> shift;
        for &(name, rounding) in Rounding::TO_FLOAT {
            let round = double::round(rounding);
            let got = |ty| u128::from(run(&format!("cvt.{name}.{ty}.s64"), &[value as u64]));
            assert_eq!(got("f16"), Half::from_i128_r(value.into(), round).value.to_bits());
            assert_eq!(got("f32"), Single::from_i128_r(value.into(), round).value.to_bits());
            assert_eq!(got("f64"), Double::from_i128_r(value.into(), round).value.to_bits());
        }
    }
}

#[test]
fn every_small_float_has_its_value() {
    fn check<F: FloatConvert<Double>>(format: Format) {
        for encoded in 0..1u64 << format.bits() {
            let want: Double = convert(F::from_bits(encoded.into()), Round::TowardZero);
            let got = format.value(encoded);
            assert_eq!(
                format.round(got, Rounding::Up),
                if want.is_nan() { format.nan() } else { encoded }
            );
            assert!(want.is_nan() || u128::from(got.to_bits()) == want.to_bits(), "{encoded:x}");
        }
    }
    check::<Half>(Format::F16);
    check::<BFloat>(Format::BF16);
    check::<Float8E4M3FN>(Format::E4M3);
    check::<Float8E5M2>(Format::E5M2);
}

#[test]
fn vector_half_conversions_follow_the_general_rule() {
    for half in 0..=u64::from(u16::MAX) {
        let single = float_bits(float_value(half, Type::F16), Type::F32);
        assert_eq!(run("cvt.f32.f16", &[half]), single);
        let tie = (float_value(half, Type::F16) + float_value(half ^ 1, Type::F16)) / 2.0;
        let tie = float_bits(tie, Type::F32);
        for near in [single, single + 0x1000, single + 0xfff, tie - 1, tie, tie + 1, half << 16] {
            let want = float_bits(float_value(near, Type::F32), Type::F16);
            assert_eq!(u64::from(Ieee::narrow(f32::from_bits(near as u32))), want, "{near:x}");
        }
    }
}

#[test]
fn literals_round_to_nearest() {
    assert_eq!(float_bits(1.0 + 2f64.powi(-11) + 2f64.powi(-40), Type::F16), 0x3c01);
    assert_eq!(float_bits(0.1, Type::Tf32), 0.1f32.to_bits().into());
    assert_eq!(float_bits(-1e39, Type::Bf16), 0xff80);
}

#[test]
fn ftz_flushes_what_is_tiny_at_full_precision() {
    let just_below_normal = [0x0080_0000, 0x3f7f_ffff, 0];
    assert_eq!(run("mul.rn.f32", &just_below_normal), 0x0080_0000);
    for mnemonic in ["mul.rn.ftz.f32", "fma.rn.ftz.f32", "mul.rp.ftz.f32"] {
        assert_eq!(run(mnemonic, &just_below_normal), 0, "{mnemonic}");
        assert_eq!(run(mnemonic, &[0x0080_0001, 0x3f7f_fffe, 0]), 0x0080_0000, "{mnemonic}");
    }
}
