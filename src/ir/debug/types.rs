//! C's types, as far as reading a value needs them.

use std::sync::Arc;

use warpstep_isa::Type;

use super::DebugInfo;
use crate::base::limits;

/// Qualifiers and typedefs are left out.
#[derive(Clone, Debug, PartialEq)]
pub enum CType {
    Scalar(Type, Notation),
    Pointer(Box<CType>),
    Reference(Box<CType>),
    /// With its length, which an `extern` one lacks.
    Array(Box<CType>, Option<u64>),
    /// A union or a class too. The index is into [`DebugInfo::structs`].
    Struct {
        index: usize,
        bytes: u64,
    },
    /// `void`, a function, or another type of so many bytes that cannot be looked into.
    Opaque(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notation {
    Number,
    Bool,
    Char,
    Enum(Arc<[(String, u64)]>),
}

#[derive(Default)]
pub struct Struct {
    pub fields: Vec<Field>,
}

pub struct Field {
    /// Empty for a base class or an anonymous union, whose fields count as the struct's own.
    pub name: String,
    pub ty: CType,
    pub offset: u64,
    /// Of a bit field: its lowest bit, and how many it has.
    pub bits: Option<(u32, u32)>,
}

impl CType {
    pub fn number(ty: Type) -> Self {
        Self::Scalar(ty, Notation::Number)
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Scalar(ty, _) => ty.bytes().into(),
            Self::Pointer(_) | Self::Reference(_) => 8,
            Self::Array(element, length) => element.bytes().saturating_mul(length.unwrap_or(0)),
            Self::Struct { bytes, .. } | Self::Opaque(bytes) => *bytes,
        }
    }

    /// What an array of any number of dimensions is made of. Any other type is its own.
    pub fn element(&self) -> &Self {
        match self {
            Self::Array(element, _) => element.element(),
            other => other,
        }
    }
}

impl DebugInfo {
    /// Whether a byte of a value lies between or after a struct's fields.
    pub fn is_padding(&self, ty: &CType, offset: u64) -> bool {
        let (mut ty, mut offset) = (ty, offset);
        for _ in 0..limits::NESTING {
            let element = ty.element();
            let (CType::Struct { index, .. }, Some(inside)) =
                (element, offset.checked_rem(element.bytes()))
            else {
                break;
            };
            let Some(field) = self.field_at(*index, inside) else { return true };
            (ty, offset) = (&field.ty, inside - field.offset);
        }
        false
    }

    fn field_at(&self, of: usize, offset: u64) -> Option<&Field> {
        let holds = |field: &&Field| {
            offset.checked_sub(field.offset).is_some_and(|it| it < field.ty.bytes())
        };
        self.structs[of].fields.iter().find(holds)
    }

    /// The way to the part of a value that an access of so many bytes starts in, as in `[3].x`, and
    /// how far into that part it starts. The first index may be out of bounds.
    pub fn path_to(&self, ty: &CType, mut offset: i64, bytes: u64) -> (String, i64) {
        let mut path = String::new();
        let mut ty = ty;
        for _ in 0..limits::NESTING {
            match ty {
                CType::Array(element, _) if let Ok(size @ 1..) = i64::try_from(element.bytes()) => {
                    path += &format!("[{}]", offset.div_euclid(size));
                    offset = offset.rem_euclid(size);
                    ty = element;
                }
                CType::Struct { index, bytes: size } if bytes < *size || offset != 0 => {
                    let Some(field) = self.field_at(*index, offset as u64) else { break };
                    path.extend((!field.name.is_empty()).then(|| format!(".{}", field.name)));
                    offset -= field.offset as i64;
                    ty = &field.ty;
                }
                _ => break,
            }
        }
        (path, offset)
    }
}
