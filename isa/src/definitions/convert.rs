//! Moves, packing and conversions.

use super::{Definition, Group, lanewise, vectorized};
use crate::Type::{
    self, B8, B16, B32, B64, Bf16, Bf16x2, E4m3x2, E5m2x2, F16, F16x2, F32, F64, Pred, S8, S16,
    S32, S64, Tf32, U8, U16, U32, U64,
};
use crate::float::half::{Brain, Half, Ieee};
use crate::float::{Format, INTEGER_GRID, Mode, Native, Rounding};
use crate::lanes::{
    Algebra, LaneFn, LaneWork, Mask, Operands, SharedMemory, binary, blend, per_lane, scalar, unary,
};
use crate::spelling::{Decoded, Spelling, invalid};
use crate::types::saturate;
use crate::{Action, Extension, Kind, Opcode, Refusal, Role, Semantics, Shape, Unit};

pub const GROUP: Group = Group {
    title: "Moves and conversions",
    definitions: &[
        Definition {
            opcode: Opcode::Mov,
            syntax: "mov.{pred,bits,int,f32,f64} d, a\nmov.bits d, {a, b, ...}\nmov.bits {d, e, ...}, a\nmov.{v2,v4}.type {d, e, ...}, {a, b, ...}",
            summary: "Copies a value, or a variable's address. With braces it packs or unpacks two or four parts, lowest first. A `.b128` is made of two parts.",
            example: "mov.u32 %d, %tid.x;",
            mini: true,
            decode: mov,
        },
        Definition {
            opcode: Opcode::Cvt,
            syntax: "cvt{.sat}.int.int d, a\ncvt.irnd{.ftz}{.sat}.int.float d, a\ncvt.rnd{.ftz}{.sat}.float.int d, a\ncvt{.rnd,.irnd}{.ftz}{.sat}.float.float d, a\ncvt.{rn,rz}{.relu}{.satfinite}.{f16,bf16,tf32}.f32 d, a\ncvt.{rn,rz}{.relu}{.satfinite}.{f16x2,bf16x2}.f32 d, high, low\ncvt.rna{.satfinite}.tf32.f32 d, a\ncvt.rn.satfinite{.relu}.{e4m3x2,e5m2x2}.f32 d, high, low\ncvt.rn.satfinite{.relu}.{e4m3x2,e5m2x2}.f16x2 d, a\ncvt.rn{.relu}.f16x2.{e4m3x2,e5m2x2} d, a\ncvt.pack.sat.{u16,s16}.s32 d, high, low\ncvt.pack.sat.{u8,s8,u4,s4,u2,s2}.s32.b32 d, high, low, rest",
            summary: "Converts from the second type to the first, rounding by `.rn` to a float or by `.rzi` to an integer. Here `.int` includes `.u8` and `.s8`, and `.float` is `.f16`, `.bf16`, `.f32` or `.f64`. A float out of an integer's range gives the nearest end. A NaN gives 0, or only the top bit when either type has 64 bits.",
            example: "cvt.rn.f32.u32 %d, %a;",
            mini: true,
            decode: cvt,
        },
    ],
};

fn mov(s: &mut Spelling<'_>) -> Decoded {
    const TYPES: &[Type] = &[Pred, B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
    let shapes = s.shapes;
    match *shapes {
        _ if s.flag("b128") => copy_vector::<2>(B64),
        _ if s.flag("v2") => copy_vector::<2>(s.ty(TYPES)?),
        _ if s.flag("v4") => copy_vector::<4>(s.ty(TYPES)?),
        [Shape::Vector(count), ..] if count > 1 => unpack(s, count),
        [_, Shape::Vector(count)] if count > 1 => pack(s, count),
        _ => {
            let ty = s.ty(TYPES)?;
            Ok(Semantics::new(Unit::Move, [Role::write(ty), Role::read(ty)], Action::Copy))
        }
    }
}

fn copy_vector<const N: usize>(ty: Type) -> Decoded {
    let roles = [Role::write(ty).times(N), Role::read(ty).times(N)];
    Ok(Semantics::new(Unit::Move, roles, Action::Lanes(scalar([ty; N], [ty; N], |parts| parts))))
}

/// The type of a packed value, and that of each of its parts.
fn parts(s: &mut Spelling<'_>, count: usize) -> Result<(Type, Type), Refusal> {
    match (s.ty(&[B16, B32, B64])?, count) {
        (whole @ B16, 2) | (whole @ B32, 4) => Ok((whole, B8)),
        (whole @ B32, 2) | (whole @ B64, 4) => Ok((whole, B16)),
        (B64, 2) => Ok((B64, B32)),
        (whole, _) => invalid(format!("a `.{whole}` cannot be made of {count} parts")),
    }
}

fn pack(s: &mut Spelling<'_>, count: usize) -> Decoded {
    let (whole, part) = parts(s, count)?;
    let join = move |parts: &[u64]| [parts.iter().rfold(0, |high, low| high << part.bits() | low)];
    let work = match (part, count) {
        (B32, _) => binary(|low: u32, high: u32| u64::from(high) << 32 | u64::from(low)),
        (B16, 2) => binary(|low: u16, high: u32| high << 16 | u32::from(low)),
        (_, 2) => scalar([whole], [part; 2], move |parts| join(&parts)),
        _ => scalar([whole], [part; 4], move |parts| join(&parts)),
    };
    let roles = [Role::write(whole), Role::read(part).times(count)];
    Ok(Semantics::new(Unit::Move, roles, Action::Lanes(work)))
}

/// Splits 64 bits in two, as all double-precision library code does.
struct Halves;

impl LaneWork for Halves {
    #[inline(always)]
    fn run(&self, operands: &mut Operands<'_>, mask: Mask, _: &mut SharedMemory) {
        let whole = *operands.wide(2);
        blend(operands.narrow_mut(0), per_lane(|lane| whole[lane] as u32), mask);
        blend(operands.narrow_mut(1), per_lane(|lane| (whole[lane] >> 32) as u32), mask);
    }
}

/// The same for 32 bits, which are mostly a pair of 16-bit floats.
struct Shorts;

impl LaneWork for Shorts {
    #[inline(always)]
    fn run(&self, operands: &mut Operands<'_>, mask: Mask, _: &mut SharedMemory) {
        let whole = *operands.narrow(2);
        blend(operands.narrow_mut(0), per_lane(|lane| whole[lane] & 0xffff), mask);
        blend(operands.narrow_mut(1), per_lane(|lane| whole[lane] >> 16), mask);
    }
}

fn unpack(s: &mut Spelling<'_>, count: usize) -> Decoded {
    let (whole, part) = parts(s, count)?;
    let pick = move |a: u64, index: u32| a >> (index * part.bits());
    let work = match (part, count) {
        (B32, _) => LaneFn::vector(Halves),
        (B16, 2) => LaneFn::vector(Shorts),
        (_, 2) => scalar([part; 2], [whole], move |[a]| [0, 1].map(|index| pick(a, index))),
        _ => scalar([part; 4], [whole], move |[a]| [0, 1, 2, 3].map(|index| pick(a, index))),
    };
    let roles = [Role::write(part).times(count), Role::read(whole)];
    Ok(Semantics::new(Unit::Move, roles, Action::Lanes(work)))
}

fn cvt(s: &mut Spelling<'_>) -> Decoded {
    const TYPES: &[Type] = &[
        U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64, Tf32, F16x2, Bf16x2, E4m3x2,
        E5m2x2,
    ];
    if s.flag("pack") {
        return pack_integers(s);
    }
    let to = s.ty(TYPES)?;
    let from = s.ty(TYPES)?;
    let plain = |ty| !matches!(ty, Tf32 | F16x2 | Bf16x2 | E4m3x2 | E5m2x2);
    if !plain(to) || !plain(from) {
        return compact_float(s, to, from);
    }
    let (unit, work) = match (to.kind() == Kind::Float, from.kind() == Kind::Float) {
        (false, false) => (Unit::Integer, between_integers(s, to, from)),
        (false, true) => (Unit::Special, to_integer(s, to, from)?),
        (true, false) => (Unit::Special, from_integer(s, to, from)?),
        (true, true) => (Unit::Special, between_floats(s, to, from)?),
    };
    Ok(Semantics::new(
        unit,
        [Role::write(to).loose(), Role::read(from).loose()],
        Action::Lanes(work),
    ))
}

fn between_integers(s: &mut Spelling<'_>, to: Type, from: Type) -> LaneFn {
    let [read, write] = [from, to].map(Extension::of);
    match (to, from) {
        _ if s.flag("sat") => {
            scalar([to], [from], move |[a]| [to.saturate(from.integer(a)) as u64])
        }
        (U64 | S64, U64 | S64) => unary(|a: u64| a).is(Algebra::Sum),
        (U64 | S64, U32) => unary(|a: u32| u64::from(a)).is(Algebra::Sum),
        (U64 | S64, S32) => unary(|a: i32| i64::from(a)).is(Algebra::Sum),
        (U64 | S64, _) => unary(move |a: u32| i64::from(read.apply(a) as i32)),
        (_, U64 | S64) => unary(move |a: u64| write.apply(a as u32)).is(Algebra::Sum),
        _ => unary(move |a: u32| write.apply(read.apply(a))),
    }
}

/// Rounds to an integer of at most 32 bits, without a branch.
#[derive(Clone, Copy)]
struct ToWord {
    least: f64,
    most: f64,
    /// Numbers above this are rounded down, and those below the other are rounded up.
    down_above: f64,
    up_below: f64,
    nan: u32,
}

impl ToWord {
    fn new(to: Type, rounding: Rounding, nan: u64) -> Self {
        let (down_above, up_below) = match rounding {
            Rounding::Zero => (0.0, 0.0),
            Rounding::Down => (f64::MIN, f64::MIN),
            Rounding::Up => (f64::MAX, f64::MAX),
            _ => (f64::MAX, f64::MIN),
        };
        let [least, most] = [i128::MIN, i128::MAX].map(|end| to.saturate(end) as f64);
        Self { least, most, down_above, up_below, nan: to.extend(nan) as u32 }
    }

    #[inline(always)]
    fn of(self, value: f64) -> u32 {
        let within = if value < self.least { self.least } else { value };
        let within = if within > self.most { self.most } else { within };
        let shifted = within + INTEGER_GRID;
        let nearest = shifted - INTEGER_GRID;
        let lowered = (nearest > within) & (within > self.down_above);
        let raised = (nearest < within) & (within < self.up_below);
        let word = shifted.to_bits().wrapping_add(raised.into()).wrapping_sub(lowered.into());
        if value.is_nan() { self.nan } else { word as u32 }
    }
}

fn to_integer(s: &mut Spelling<'_>, to: Type, from: Type) -> Result<LaneFn, Refusal> {
    let Some(rounding) = s.any_from(Rounding::TO_INTEGER) else {
        return invalid(
            "say how to round to an integer: `.rzi` cuts off as C does, `.rni` is nearest, `.rmi` down and `.rpi` up",
        );
    };
    let mode = Mode { ftz: from == F32 && s.flag("ftz"), ..Mode::PLAIN };
    s.flag("sat");
    let nan = if to.is_wide() || from.is_wide() { 1 << (to.bits() - 1) } else { 0 };
    let word = ToWord::new(to, rounding, nan);
    Ok(match (from, to.is_wide()) {
        (F32, false) => unary(move |a: f32| word.of(if mode.ftz { a.flushed() } else { a }.into())),
        (F64, false) => unary(move |a: f64| word.of(a)),
        _ => scalar([to], [from], move |[a]| match mode.read(Format::of(from), a) {
            value if value.is_nan() => [nan],
            value => [to.saturate(rounding.to_integer(value) as i128) as u64],
        }),
    })
}

fn from_integer(s: &mut Spelling<'_>, to: Type, from: Type) -> Result<LaneFn, Refusal> {
    let rounding = s.one_from(Rounding::TO_FLOAT)?;
    let sat = s.flag("sat");
    if to == F32 {
        s.flag("ftz");
    }
    let small = Extension::of(from);
    Ok(match (to, from, rounding, sat) {
        (F32, U8 | S8 | U16 | S16, _, false) => unary(move |a: u32| small.apply(a) as i32 as f32),
        (F32, S64, Rounding::Nearest, false) => unary(|a: i64| a as f32),
        (F32, U64, Rounding::Nearest, false) => unary(|a: u64| a as f32),
        (F64, S64, Rounding::Nearest, false) => unary(|a: i64| a as f64),
        (F64, U64, Rounding::Nearest, false) => unary(|a: u64| a as f64),
        (F32, S32, Rounding::Nearest, false) => unary(|a: i32| a as f32),
        (F32, U32, Rounding::Nearest, false) => unary(|a: u32| a as f32),
        (F64, S32, _, false) => unary(|a: i32| f64::from(a)),
        (F64, U32, _, false) => unary(|a: u32| f64::from(a)),
        _ => scalar([to], [from], move |[a]| {
            let value = if sat { from.integer(a).clamp(0, 1) } else { from.integer(a) };
            [Format::of(to).encode(value < 0, value.unsigned_abs() as u64, 0, rounding)]
        }),
    })
}

fn between_floats(s: &mut Spelling<'_>, to: Type, from: Type) -> Result<LaneFn, Refusal> {
    let integral = if to == from { s.any_from(Rounding::TO_INTEGER) } else { None };
    let rounding = if to.bits() < from.bits() {
        s.one_from(Rounding::TO_FLOAT)?
    } else {
        let optional = to != from && (to == Bf16 || from == Bf16);
        optional.then(|| s.any_from(Rounding::TO_FLOAT)).flatten().unwrap_or(Rounding::Nearest)
    };
    // On the way to `f16` the GPU accepts `.ftz` but flushes nothing.
    let ftz = (to == F32 || from == F32) && s.flag("ftz") && to != F16;
    let to_half = from == F32 && to.bits() == 16;
    let sat = s.flag("sat");
    let relu = to_half && s.flag("relu");
    let finite = to_half && s.flag("satfinite");
    let mode = Mode { rounding, ftz, sat, relu };
    Ok(match (to, from, mode, integral) {
        (F64, F32, Mode::PLAIN, _) => unary(|a: f32| f64::from(a).canonical()),
        (F32, F64, Mode::PLAIN, _) => unary(|a: f64| (a as f32).canonical()),
        (F32, F16, Mode::PLAIN, _) => unary(|a| Ieee::widen(a).canonical()),
        (F16, F32, Mode::PLAIN, _) if !finite => unary(Ieee::narrow),
        (Bf16, F32, Mode::PLAIN, _) if !finite => unary(Brain::narrow),
        (F32, Bf16, Mode::PLAIN, _) => unary(|a: u32| a << 16),
        (F32, F32, Mode::PLAIN, Some(Rounding::Nearest)) => {
            unary(|a: f32| a.round_ties_even().canonical())
        }
        (F32, F32, Mode::PLAIN, Some(Rounding::Zero)) => unary(|a: f32| a.trunc().canonical()),
        (F32, F32, Mode::PLAIN, Some(Rounding::Down)) => unary(|a: f32| a.floor().canonical()),
        (F32, F32, Mode::PLAIN, Some(Rounding::Up)) => unary(|a: f32| a.ceil().canonical()),
        (F64, F64, Mode::PLAIN, Some(Rounding::Nearest)) => {
            unary(|a: f64| a.round_ties_even().canonical())
        }
        (F64, F64, Mode::PLAIN, Some(Rounding::Down)) => unary(|a: f64| a.floor().canonical()),
        (F32, F32, Mode { ftz: false, sat: true, .. }, None) => {
            unary(|a: f32| if a > 0.0 { a.min(1.0) } else { 0.0 })
        }
        _ => scalar([to], [from], move |[a]| {
            let value = Mode { ftz: ftz && from == F32, ..mode }.read(Format::of(from), a);
            let value = integral.map_or(value, |rounding| rounding.to_integer(value));
            [narrow(Format::of(to), Mode { ftz: ftz && to == F32, ..mode }, finite, value)]
        }),
    })
}

fn narrow(format: Format, mode: Mode, finite: bool, value: f64) -> u64 {
    if finite {
        format.round_finite(mode.clamp(value), mode.rounding)
    } else {
        mode.write(format, value)
    }
}

#[inline(always)]
fn narrow_pair<H: Half>(high: f32, low: f32) -> u32 {
    u32::from(H::narrow(high)) << 16 | u32::from(H::narrow(low))
}

/// Conversions to and from `tf32` and the pairs.
fn compact_float(s: &mut Spelling<'_>, to: Type, from: Type) -> Decoded {
    use Rounding::{Nearest, NearestAway, Zero};
    let rounding = s.one_from(match (to, from) {
        (Tf32, F32) => &[("rna", NearestAway), ("rn", Nearest), ("rz", Zero)],
        (F16x2 | Bf16x2, F32) => &[("rn", Nearest), ("rz", Zero)],
        (E4m3x2 | E5m2x2, F32 | F16x2) | (F16x2, E4m3x2 | E5m2x2) => &[("rn", Nearest)],
        _ => return invalid(format!("there is no conversion from `.{from}` to `.{to}`")),
    })?;
    let mode = Mode { rounding, relu: rounding != NearestAway && s.flag("relu"), ..Mode::PLAIN };
    let finite = match to {
        E4m3x2 | E5m2x2 => s.one_from(&[("satfinite", true)])?,
        _ => from == F32 && s.flag("satfinite"),
    };
    let source = Format::of(from);
    let target = if to == Tf32 { Format::TF32 } else { Format::of(to) };
    let convert = move |bits| narrow(target, mode, finite, source.value(bits));
    let pair = move |high, low| convert(high) << target.bits() | convert(low);
    let pairs = |work| vectorized(Unit::Special, to, &[from; 2], work);
    match (to, from) {
        (F16x2, F32) if mode == Mode::PLAIN && !finite => pairs(binary(narrow_pair::<Ieee>)),
        (Bf16x2, F32) if mode == Mode::PLAIN && !finite => pairs(binary(narrow_pair::<Brain>)),
        // `.rna` is integer arithmetic on the GPU: it cuts a NaN off, and `.satfinite` steps it down.
        (Tf32, _) if rounding == NearestAway => lanewise(Unit::Special, to, [from], move |[a]| {
            (if source.value(a).is_nan() { (a >> 13) - u64::from(finite) } else { convert(a) })
                << 13
        }),
        (Tf32, _) => lanewise(Unit::Special, to, [from], move |[a]| convert(a) << 13),
        (_, F32) => lanewise(Unit::Special, to, [from; 2], move |[a, b]| pair(a, b)),
        _ => lanewise(Unit::Special, to, [from], move |[a]| pair(a >> source.bits(), a)),
    }
}

fn pack_integers(s: &mut Spelling<'_>) -> Decoded {
    s.one_of(&["sat"])?;
    let (bits, signed) = s.one_from(&[
        ("u16", (16, false)),
        ("s16", (16, true)),
        ("u8", (8, false)),
        ("s8", (8, true)),
        ("u4", (4, false)),
        ("s4", (4, true)),
        ("u2", (2, false)),
        ("s2", (2, true)),
    ])?;
    s.ty(&[S32])?;
    let clamp = move |a| saturate(S32.integer(a), bits, signed) as u64 & ((1 << bits) - 1);
    let pair = move |a, b| clamp(a) << bits | clamp(b);
    if bits == 16 {
        return lanewise(Unit::Integer, U32, [S32; 2], move |[a, b]| pair(a, b));
    }
    let inputs = [S32, S32, s.ty(&[B32])?];
    lanewise(Unit::Integer, U32, inputs, move |[a, b, c]| c << (2 * bits) | pair(a, b))
}
