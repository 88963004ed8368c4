//! Comparison and selection.

use super::floats::flushing;
use super::{Definition, Group, lanewise, vectorized};
use crate::Type::{
    self, B16, B32, B64, Bf16, Bf16x2, F16, F16x2, F32, F64, Pred, S16, S32, S64, U16, U32, U64,
};
use crate::float::half::{Brain, Half, Ieee};
use crate::float::{Format, Mode, Native};
use crate::lanes::{Lane, LaneFn, Operator, binary, scalar, ternary};
use crate::spelling::{Decoded, Spelling, invalid};
use crate::{Action, Extension, Kind, Opcode, Refusal, Role, Semantics, Unit, float_bits};

pub const GROUP: Group = Group {
    title: "Comparison and selection",
    definitions: &[
        Definition {
            opcode: Opcode::Setp,
            syntax: "setp.cmp{.ftz}.type p{|q}, a, b\nsetp.cmp.{and,or,xor}{.ftz}.type p{|q}, a, b, {!}c",
            summary: "Compares `a` with `b` by `.eq`, `.ne`, `.lt`, `.le`, `.gt` or `.ge`. Unsigned types also have `.lo` `.ls` `.hi` `.hs`. For floats, `.equ` `.neu` `.ltu` `.leu` `.gtu` `.geu` and `.nan` hold when either is NaN, and `.num` when neither is. `q` gets the opposite, or the result for the upper halves of pairs; both are then combined with `c`.",
            example: "setp.lt.u32 %p, %a, %b;",
            mini: true,
            decode: setp,
        },
        Definition {
            opcode: Opcode::Set,
            syntax: "set.cmp{.ftz}.dtype.type d, a, b\nset.cmp.{and,or,xor}{.ftz}.dtype.type d, a, b, {!}c",
            summary: "`setp` into a number: true is all ones in an integer, and 1.0 in a float.",
            example: "set.lt.u32.f32 %d, %a, %b;",
            mini: false,
            decode: set,
        },
        Definition {
            opcode: Opcode::Selp,
            syntax: "selp.{bits,int,f32,f64} d, a, b, p",
            summary: "`a` where `p` holds and `b` elsewhere, with no branch.",
            example: "selp.u32 %d, %a, %b, %p;",
            mini: true,
            decode: selp,
        },
        Definition {
            opcode: Opcode::Slct,
            syntax: "slct{.ftz}.{bits,int,f32,f64}.{s32,f32} d, a, b, c",
            summary: "`a` where `c >= 0`, and `b` elsewhere.",
            example: "slct.u32.s32 %d, %a, %b, %c;",
            mini: false,
            decode: slct,
        },
    ],
};

const SELECTED: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
const COMPARED: &[Type] =
    &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, F16x2, Bf16, Bf16x2];

/// A comparison is the set of these outcomes for which it holds.
pub type Outcomes = u8;
const LT: Outcomes = 1;
const EQ: Outcomes = 2;
const GT: Outcomes = 4;
const NAN: Outcomes = 8;
const LE: Outcomes = LT | EQ;
const GE: Outcomes = GT | EQ;
const NE: Outcomes = LT | GT;

pub const ORDERED: &[(&str, Outcomes)] =
    &[("eq", EQ), ("ne", NE), ("lt", LT), ("le", LE), ("gt", GT), ("ge", GE)];
const UNSIGNED: &[(&str, Outcomes)] = &[("lo", LT), ("ls", LE), ("hi", GT), ("hs", GE)];
const UNORDERED: &[(&str, Outcomes)] = &[
    ("equ", EQ | NAN),
    ("neu", NE | NAN),
    ("ltu", LT | NAN),
    ("leu", LE | NAN),
    ("gtu", GT | NAN),
    ("geu", GE | NAN),
    ("num", LE | GT),
    ("nan", NAN),
];

#[inline(always)]
pub fn holds<T: PartialOrd>(outcomes: Outcomes, a: T, b: T) -> bool {
    let wants = |outcome| outcomes & outcome != 0;
    // Testing for the outcomes that are not wanted makes each case one vector comparison.
    let inverted = wants(NAN);
    let any = ((wants(LT) != inverted) & (a < b))
        | ((wants(EQ) != inverted) & (a == b))
        | ((wants(GT) != inverted) & (a > b));
    any != inverted
}

#[derive(Clone, Copy)]
struct Comparison {
    ty: Type,
    outcomes: Outcomes,
    mode: Mode,
    combine: Option<fn(bool, bool) -> bool>,
}

impl Comparison {
    fn take(s: &mut Spelling<'_>) -> Result<Self, Refusal> {
        let ty = s.ty(COMPARED)?;
        let (usual, more) = match ty.kind() {
            Kind::Bits => (&ORDERED[..2], &[][..]),
            Kind::Unsigned => (ORDERED, UNSIGNED),
            Kind::Float => (ORDERED, UNORDERED),
            _ => (ORDERED, &[][..]),
        };
        let outcomes = s.any_from(more).map_or_else(|| s.one_from(usual), Ok)?;
        let combine = s.any_from::<fn(bool, bool) -> bool>(&[
            ("and", |a, b| a & b),
            ("or", |a, b| a | b),
            ("xor", |a, b| a ^ b),
        ]);
        Ok(Self { ty, outcomes, mode: flushing(s, ty), combine })
    }

    /// Compares whole values, or the lower halves of pairs.
    fn test(self, a: u64, b: u64) -> bool {
        if self.ty.kind() != Kind::Float {
            return holds(self.outcomes, self.ty.integer(a), self.ty.integer(b));
        }
        let [a, b] = [a, b].map(|bits| self.mode.read(Format::of(self.ty), bits));
        holds(self.outcomes, a, b)
    }

    /// The form whose `results` come from the two truths that `setp` calls `p` and `q`.
    fn form<const N: usize>(
        self,
        mut roles: Vec<Role>,
        types: [Type; N],
        results: impl Fn([bool; 2]) -> [u64; N] + Send + Sync + 'static,
    ) -> Decoded {
        let ty = self.ty;
        let truths = move |a, b| {
            let first = self.test(a, b);
            [first, if ty.element() == ty { !first } else { self.test(a >> 16, b >> 16) }]
        };
        roles.extend([Role::read(ty); 2]);
        roles.extend(self.combine.map(|_| Role::read(Pred)));
        let work = match self.combine {
            None => scalar(types, [ty; 2], move |[a, b]| results(truths(a, b))),
            Some(combine) => scalar(types, [ty, ty, Pred], move |[a, b, c]| {
                results(truths(a, b).map(|truth| combine(truth, c != 0)))
            }),
        };
        Ok(Semantics::new(unit_of(ty), roles, Action::Lanes(work)))
    }

    fn vector_loop(self) -> Option<LaneFn> {
        fn bind<T: Lane + PartialOrd, const OUTCOMES: Outcomes>() -> LaneFn {
            binary(|a: T, b: T| holds(OUTCOMES, a, b))
        }
        macro_rules! among {
            ($ty:ty: $($outcomes:expr),*) => {
                match self.outcomes {
                    $(outcomes if outcomes == $outcomes => Some(bind::<$ty, { $outcomes }>()),)*
                    _ => None,
                }
            };
        }
        match (self.ty, matches!(self.outcomes, EQ | NE)) {
            _ if self.mode.ftz || self.combine.is_some() => None,
            (B16 | U16 | S16, true) => among!(u16: EQ, NE),
            (B32 | U32, _) | (S32, true) => among!(u32: EQ, NE, LT, LE, GT, GE),
            (B64 | U64, _) | (S64, true) => among!(u64: EQ, NE, LT, LE, GT, GE),
            (S32, _) => among!(i32: LT, LE, GT, GE),
            (S64, _) => among!(i64: LT, LE, GT, GE),
            (F32, _) => {
                among!(f32: EQ, NE, LT, LE, GT, GE, NE | NAN, LT | NAN, LE | NAN, GT | NAN, GE | NAN)
            }
            (F64, _) => {
                among!(f64: EQ, LT, LE, GT, GE, NE | NAN, LT | NAN, LE | NAN, GT | NAN, GE | NAN)
            }
            _ => None,
        }
    }

    /// For the rarer comparisons: one loop for each type, which is told the outcomes.
    fn shared_loop(self) -> Option<LaneFn> {
        fn bind<T: Lane, V: PartialOrd>(
            outcomes: Outcomes,
            value: impl Fn(T) -> V + Send + Sync + 'static,
        ) -> Option<LaneFn> {
            Some(binary(move |a: T, b: T| holds(outcomes, value(a), value(b))))
        }
        let extension = Extension::of(self.ty);
        match (self.ty, self.mode.ftz) {
            _ if self.combine.is_some() => None,
            (U16 | S16, _) => bind(self.outcomes, move |a| extension.apply(a) as i32),
            (F32, true) => bind(self.outcomes, f32::flushed),
            (F16, false) => bind(self.outcomes, Ieee::widen),
            (Bf16, _) => bind(self.outcomes, Brain::widen),
            _ => None,
        }
    }
}

fn unit_of(ty: Type) -> Unit {
    if ty == F64 { Unit::Double } else { Unit::Integer }
}

fn setp(s: &mut Spelling<'_>) -> Decoded {
    let comparison = Comparison::take(s)?;
    let ty = comparison.ty;
    if s.has_second_destination() || ty.element() != ty {
        let roles = vec![Role::write(Pred), Role::Second(Pred)];
        return comparison.form(roles, [Pred; 2], |truths| truths.map(u64::from));
    }
    let [below, at, above] = [LT, EQ, GT].map(|it| comparison.outcomes & it != 0);
    let named = |work: LaneFn| match ty.kind() {
        Kind::Float => work,
        _ => work.applies(Operator::Compare { below, at, above }),
    };
    match comparison.vector_loop().map(named).or_else(|| comparison.shared_loop()) {
        Some(work) => vectorized(unit_of(ty), Pred, &[ty; 2], work),
        None => comparison.form(vec![Role::write(Pred)], [Pred], |[p, _]| [p.into()]),
    }
}

fn set(s: &mut Spelling<'_>) -> Decoded {
    let result = s.ty(&[U32, S32, F32, U16, S16, F16, F16x2, Bf16, Bf16x2])?;
    let comparison = Comparison::take(s)?;
    let ty = comparison.ty;
    let paired = ty.element() != ty;
    let fits = match result {
        U32 | S32 => true,
        F16x2 | Bf16x2 => result == ty,
        U16 | S16 => matches!(ty, F16 | Bf16),
        _ => !paired,
    };
    if !fits {
        return invalid(format!("`set` cannot make a `.{result}` from comparing `.{ty}`"));
    }
    let truth = if result.kind() == Kind::Float { float_bits(1.0, result) } else { u64::MAX };
    comparison.form(vec![Role::write(result)], [result], move |truths| {
        let [low, high] = truths.map(|holds| if holds { truth } else { 0 });
        [if paired { high << 16 | low & 0xffff } else { low }]
    })
}

fn selp(s: &mut Spelling<'_>) -> Decoded {
    fn select<T: Lane>() -> LaneFn {
        ternary(|a: T, b: T, p: bool| if p { a } else { b })
    }
    let ty = s.ty(SELECTED)?;
    let work = if ty.is_wide() { select::<u64>() } else { select::<u32>() };
    vectorized(Unit::Integer, ty, &[ty, ty, Pred], work)
}

fn slct(s: &mut Spelling<'_>) -> Decoded {
    let result = s.ty(SELECTED)?;
    let ty = s.ty(&[S32, F32])?;
    let comparison = Comparison { ty, outcomes: GE, mode: flushing(s, ty), combine: None };
    lanewise(
        Unit::Integer,
        result,
        [result, result, ty],
        move |[a, b, c]| {
            if comparison.test(c, 0) { a } else { b }
        },
    )
}
