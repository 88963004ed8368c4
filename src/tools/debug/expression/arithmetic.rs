//! C's operators on numbers, with its conversions.

use std::cmp::Ordering;

use warpstep_isa::{Kind, Type};

use crate::base::number::{Number, is_float};

/// A number's bits, and their type.
#[derive(Clone, Copy)]
pub struct Scalar(pub u64, pub Type);

impl Scalar {
    pub fn literal(number: Number) -> Self {
        match number {
            Number::Integer(value) if i32::try_from(value).is_ok() => Self(value as u64, Type::S32),
            Number::Integer(value) if i64::try_from(value).is_ok() => Self(value as u64, Type::S64),
            Number::Integer(value) => Self(value as u64, Type::U64),
            float => Self(float.to_f64().to_bits(), Type::F64),
        }
    }

    pub fn truth(holds: bool) -> Self {
        Self(holds.into(), Type::S32)
    }

    pub fn number(self) -> Number {
        Number::from_bits(self.0, self.1)
    }

    pub fn is_true(self) -> bool {
        self.number().to_f64() != 0.0
    }

    pub fn whole(self) -> Option<i128> {
        match self.number() {
            Number::Integer(value) => Some(value),
            _ => None,
        }
    }

    pub fn convert(self, ty: Type) -> Self {
        match self.whole() {
            Some(value) if !is_float(ty) => Self(ty.truncate(value as u64), ty),
            _ => Self(warpstep_isa::float_bits(self.number().to_f64(), ty), ty),
        }
    }

    pub fn as_signed(self) -> Self {
        let signed = Type::parse(&format!("s{}", self.1.bits()));
        Self(self.0, signed.filter(|_| !is_float(self.1)).unwrap_or(self.1))
    }
}

fn promoted(ty: Type) -> Type {
    match (ty.bits(), ty.kind()) {
        _ if ty == Type::F64 => ty,
        _ if is_float(ty) => Type::F32,
        (..32, _) | (32, Kind::Signed) => Type::S32,
        (32, _) => Type::U32,
        (_, Kind::Signed) => Type::S64,
        _ => Type::U64,
    }
}

/// The type that C gives the result of two operands.
fn common(left: Type, right: Type) -> Type {
    use Type::*;
    let both = [left, right].map(promoted);
    [F64, F32, U64, S64, U32].into_iter().find(|ty| both.contains(ty)).unwrap_or(S32)
}

pub fn unary(operator: char, operand: Scalar) -> Result<Scalar, String> {
    match operator {
        '!' => Ok(Scalar::truth(!operand.is_true())),
        '~' => binary("^", operand, Scalar(u64::MAX, Type::S32)),
        '-' => binary("*", operand, Scalar(u64::MAX, Type::S32)),
        _ => Ok(operand),
    }
}

pub fn binary(operator: &str, left: Scalar, right: Scalar) -> Result<Scalar, String> {
    let is_shift = matches!(operator, "<<" | ">>") && !is_float(right.1);
    let ty = if is_shift { promoted(left.1) } else { common(left.1, right.1) };
    let (left, right) = (left.convert(ty), right.convert(ty));
    let whole = left.whole().zip(right.whole());
    let (x, y) = (left.number().to_f64(), right.number().to_f64());
    let order = whole.map_or(x.partial_cmp(&y), |(left, right)| Some(left.cmp(&right)));
    let compared = |test: fn(Ordering) -> bool| Ok(Scalar::truth(order.is_some_and(test)));
    let result = match (operator, whole) {
        ("==", _) => return compared(Ordering::is_eq),
        ("!=", _) => return Ok(Scalar::truth(order != Some(Ordering::Equal))),
        ("<", _) => return compared(Ordering::is_lt),
        ("<=", _) => return compared(Ordering::is_le),
        (">", _) => return compared(Ordering::is_gt),
        (">=", _) => return compared(Ordering::is_ge),
        (_, Some((left, right))) => {
            return Ok(Scalar(ty.truncate(integer(operator, left, right)?), ty));
        }
        ("+", None) => x + y,
        ("-", None) => x - y,
        ("*", None) => x * y,
        ("/", None) => x / y,
        _ => return Err(format!("`{operator}` takes integers")),
    };
    Ok(Scalar(result.to_bits(), Type::F64).convert(ty))
}

fn integer(operator: &str, left: i128, right: i128) -> Result<u64, String> {
    let places = right.clamp(0, 64) as u32;
    let result = match operator {
        "/" | "%" if right == 0 => return Err("it divides by zero".into()),
        "/" => left / right,
        "%" => left % right,
        "+" => left + right,
        "-" => left - right,
        "*" => left.wrapping_mul(right),
        "&" => left & right,
        "|" => left | right,
        "^" => left ^ right,
        "<<" => left << places,
        _ => left >> places,
    };
    Ok(result as u64)
}
