//! Literals to bits, and bits to text.

use warpstep_isa::{Kind, Type, float_bits, float_value};

/// The value of a literal or of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    /// The bits of an `0f` literal, which may be a NaN with a payload.
    Single(u32),
    Double(f64),
}

/// The types that a buffer's elements may have.
pub const ELEMENT_TYPES: &str = "u8, u16, u32, u64, s8, s16, s32, s64, f16, bf16, f32 and f64";

pub fn element_type(name: &str) -> Option<Type> {
    use Type::*;
    let ty = Type::parse(&name.replacen('i', "s", 1))?;
    matches!(ty, U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64 | F16 | Bf16 | F32 | F64).then_some(ty)
}

/// Whether the type is one floating-point number.
pub fn is_float(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::Bf16 | Type::Tf32 | Type::F32 | Type::F64)
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(value) => value,
        }
    }

    /// The bits of an operand. An integer may be in the signed or the unsigned range of the width.
    pub fn to_bits(self, ty: Type) -> Result<u64, String> {
        match (self, ty) {
            (Self::Integer(value), Type::Pred) => Ok((value != 0).into()),
            (Self::Single(bits), Type::F32 | Type::Tf32 | Type::B32) => Ok(bits.into()),
            _ if is_float(ty) => Ok(float_bits(self.to_f64(), ty)),
            (Self::Integer(value), _)
                if (-1 << (ty.bits() - 1)..1 << ty.bits()).contains(&value) =>
            {
                Ok(ty.truncate(value as u64))
            }
            (Self::Integer(value), _) => Err(format!("{value} does not fit in {ty}")),
            (_, Type::B16) => self.to_bits(Type::F16),
            (_, Type::B32) => self.to_bits(Type::F32),
            (_, Type::B64) => self.to_bits(Type::F64),
            _ => Err(format!("{:?} is a float, but the type here is {ty}", self.to_f64())),
        }
    }

    /// The bits of a buffer's element, which must hold the value itself, sign and all.
    pub fn to_element(self, ty: Type) -> Result<u64, String> {
        let whole = |value: f64| value.fract() == 0.0 && value.abs() <= (1_u64 << 53) as f64;
        let number = match self {
            Self::Double(value) if !is_float(ty) && whole(value) => Self::Integer(value as i128),
            other => other,
        };
        let bits = number.to_bits(ty)?;
        match (number, Self::from_bits(bits, ty)) {
            (Self::Integer(value), Self::Integer(kept)) if value != kept => {
                Err(format!("{value} does not fit in {ty}"))
            }
            (_, Self::Double(kept)) if kept.is_infinite() && number.to_f64().is_finite() => {
                Err(format!("{:?} does not fit in {ty}", number.to_f64()))
            }
            _ => Ok(bits),
        }
    }

    pub fn from_bits(bits: u64, ty: Type) -> Self {
        match ty.kind() {
            _ if is_float(ty) => Self::Double(float_value(ty.truncate(bits), ty)),
            Kind::Signed => Self::Integer((ty.extend(bits) as i64).into()),
            _ => Self::Integer(ty.truncate(bits).into()),
        }
    }
}

/// A value as people read it: decimal for numbers, hexadecimal for untyped bits.
pub fn show(bits: u64, ty: Type) -> String {
    match Number::from_bits(bits, ty) {
        Number::Double(value) if ty == Type::F64 => format!("{value:?}"),
        Number::Integer(value) if matches!(ty.kind(), Kind::Bits | Kind::Float) => {
            format!("{value:#x}")
        }
        Number::Integer(value) => value.to_string(),
        float => format!("{:?}", float.to_f64() as f32),
    }
}

/// Up to eight little-endian bytes as a number.
#[inline(always)]
pub fn from_bytes(bytes: &[u8]) -> u64 {
    let mut padded = [0; 8];
    padded[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(padded)
}
