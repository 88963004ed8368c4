//! Expressions over a thread's variables, registers and memory.

mod arithmetic;
mod names;
mod parse;
mod show;

use warpstep_isa::Type;

use super::values::suggestion;
use crate::base::diagnostic::{closest, plural};
use crate::base::limits;
use crate::base::number::is_float;
use crate::engine::Spot;
use crate::ir::debug::{CType, Field, Notation};
use arithmetic::Scalar;
pub use names::Context;
pub use parse::Expr;

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: CType,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// In a register, or worked out.
    Bits(u64),
    Memory(Spot),
    /// A bit field, with its lowest bit and how many it has.
    Field(Spot, (u32, u32)),
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    /// The lane has not come to where a variable gets one, or is somewhere else altogether.
    Absent(String),
    Wrong(String),
}

impl From<String> for Trouble {
    fn from(why: String) -> Self {
        Self::Wrong(why)
    }
}

impl From<Trouble> for String {
    fn from((Trouble::Absent(why) | Trouble::Wrong(why)): Trouble) -> Self {
        why
    }
}

pub type Evaluated<T = Value> = Result<T, Trouble>;

impl Value {
    fn of(Scalar(bits, ty): Scalar) -> Self {
        Self { ty: CType::number(ty), place: Place::Bits(bits) }
    }

    /// A part that starts so many bytes in.
    fn part(&self, ty: CType, offset: i128) -> Evaluated {
        let place = match self.place {
            Place::Memory(spot) | Place::Field(spot, _) => {
                let offset = (offset + i128::from(spot.offset)).clamp(-1 << 62, 1 << 62) as i64;
                Place::Memory(Spot { offset, ..spot })
            }
            Place::Bits(bits) if (0..8).contains(&offset) => Place::Bits(bits >> (8 * offset)),
            Place::Bits(_) => return Err(Trouble::Wrong("this part of it is kept nowhere".into())),
        };
        Ok(Self { ty, place })
    }
}

impl Context<'_> {
    pub fn evaluate(&self, expr: &Expr) -> Evaluated {
        match expr {
            Expr::Number(number) => Ok(Value::of(Scalar::literal(*number))),
            Expr::Name(name) => self.name(name),
            Expr::Position(name) => self.position(name),
            Expr::Brackets(inner) => self.evaluate(inner),
            Expr::Field(base, axis)
                if let Expr::Name(name) = &**base
                    && let Some(index) = self.built_in(name, axis) =>
            {
                index
            }
            Expr::Field(base, name) => self.field(self.evaluate(base)?, name),
            Expr::Index(array, index) => self.element(&self.evaluate(array)?, self.whole(index)?),
            Expr::Slice(array, ends) => {
                let array = self.evaluate(array)?;
                let (start, end) = (self.whole(&ends[0])?, self.whole(&ends[1])?);
                if start >= end {
                    return Err(format!("{start}..{end} has no elements").into());
                }
                self.element(&array, end - 1)?;
                let Value { ty, place } = self.element(&array, start)?;
                Ok(Value { ty: CType::Array(ty.into(), Some((end - start) as u64)), place })
            }
            Expr::Unary('*', pointer) => self.element(&self.evaluate(pointer)?, 0),
            Expr::Unary(operator, operand) => {
                Ok(Value::of(arithmetic::unary(*operator, self.scalar(&self.evaluate(operand)?)?)?))
            }
            Expr::Binary(operator @ ("&&" | "||"), sides) => {
                let first = self.holds(&sides[0])?;
                let is_settled = first == (*operator == "||");
                Ok(Value::of(Scalar::truth(if is_settled {
                    first
                } else {
                    self.holds(&sides[1])?
                })))
            }
            Expr::Binary(operator, sides) => self.binary(operator, sides),
        }
    }

    pub fn holds(&self, condition: &Expr) -> Evaluated<bool> {
        Ok(self.scalar(&self.evaluate(condition)?)?.is_true())
    }

    pub fn whole(&self, expr: &Expr) -> Evaluated<i128> {
        let index = self.scalar(&self.evaluate(expr)?)?.whole();
        index.ok_or(Trouble::Wrong("an index is a whole number".into()))
    }

    fn binary(&self, operator: &str, sides: &[Expr; 2]) -> Evaluated {
        let values = [self.evaluate(&sides[0])?, self.evaluate(&sides[1])?];
        let mut operands = [self.scalar(&values[0])?, self.scalar(&values[1])?];
        let stride = |side: usize| match &values[side].ty {
            CType::Pointer(element) => Some(Scalar(element.bytes().max(1), Type::S64)),
            _ => None,
        };
        match (operator, stride(0), stride(1)) {
            ("-", Some(stride), Some(_)) => {
                let bytes = arithmetic::binary("-", operands[0], operands[1])?.as_signed();
                return Ok(Value::of(arithmetic::binary("/", bytes, stride)?));
            }
            ("+" | "-", Some(stride), None) | ("+", None, Some(stride)) => {
                let pointer = usize::from(!matches!(values[0].ty, CType::Pointer(_)));
                let bytes = arithmetic::binary("*", operands[1 - pointer], stride)?;
                let Scalar(address, _) = arithmetic::binary(operator, operands[pointer], bytes)?;
                return Ok(Value { ty: values[pointer].ty.clone(), place: Place::Bits(address) });
            }
            _ => {}
        }
        for (own, other) in [(0, 1), (1, 0)] {
            let is_literal =
                sides[own].parts().iter().all(|it| matches!(it, Expr::Number(_) | Expr::Unary(..)));
            let is_register = matches!(&sides[other], Expr::Name(name) if name.starts_with('%'));
            if is_literal && is_float(operands[other].1) && operands[own].1 == Type::F64 {
                // 0.1 means a `float`'s nearest value to it.
                operands[own] = operands[own].convert(operands[other].1);
            } else if is_register && operands[own].number().to_f64() < 0.0 {
                // Compilers call an `int` unsigned wherever the sign makes no difference.
                operands[other] = operands[other].as_signed();
            }
        }
        Ok(Value::of(arithmetic::binary(operator, operands[0], operands[1])?))
    }

    /// A pointer counts as its address.
    fn scalar(&self, value: &Value) -> Evaluated<Scalar> {
        let ty = match value.ty {
            CType::Scalar(ty, _) => ty,
            CType::Pointer(_) | CType::Reference(_) => Type::U64,
            CType::Array(..) => return Err(Trouble::Wrong("an array needs an index here".into())),
            _ => return Err(Trouble::Wrong("only a number or a pointer will do here".into())),
        };
        let read = |spot: Spot| {
            let bits = self.peek.read(spot, ty.bytes() as usize, self.lane);
            bits.ok_or_else(|| match self.peek.block {
                None if spot.room() > 0 => Trouble::Absent(names::NO_BLOCK.into()),
                _ => Trouble::Wrong("that is out of bounds".into()),
            })
        };
        let bits = match value.place {
            Place::Bits(bits) => bits,
            Place::Memory(spot) => read(spot)?,
            Place::Field(spot, (lowest, count)) => {
                let at_top = read(spot)? << (64 - lowest - count);
                match ty.kind() {
                    warpstep_isa::Kind::Signed => (at_top as i64 >> (64 - count)) as u64,
                    _ => at_top >> (64 - count),
                }
            }
        };
        Ok(Scalar(ty.truncate(bits), ty))
    }

    /// The array that a pointer starts, up to the end of the one that it points into.
    pub fn pointed_at(&self, pointer: &Value) -> Evaluated {
        let (CType::Pointer(element) | CType::Reference(element)) = &pointer.ty else {
            return Ok(pointer.clone());
        };
        let Scalar(address, _) = self.scalar(pointer)?;
        let spot = self.peek.locate(address).ok_or_else(|| match address {
            0 => "the pointer is null".into(),
            _ => format!("the pointer is {address:#x}, which is in no array"),
        })?;
        Ok(Value { ty: CType::Array(element.clone(), None), place: Place::Memory(spot) })
    }

    /// What a reference stands for. Any other value is its own.
    fn referent(&self, value: Value) -> Evaluated {
        if matches!(value.ty, CType::Reference(_)) { self.element(&value, 0) } else { Ok(value) }
    }

    pub fn element(&self, array: &Value, index: i128) -> Evaluated {
        let array = self.pointed_at(array)?;
        let CType::Array(element, length) = &array.ty else {
            return Err(Trouble::Wrong("only an array or a pointer has elements".into()));
        };
        match length {
            Some(length) if !(0..i128::from(*length)).contains(&index) => {
                Err(format!("index {index} is outside an array of {}", plural(*length, "element"))
                    .into())
            }
            _ => array.part((**element).clone(), index * i128::from(element.bytes().min(1 << 32))),
        }
    }

    pub fn fields(&self, value: &Value) -> &[Field] {
        match (&value.ty, self.info()) {
            (CType::Struct { index, .. }, Some(info)) => &info.structs[*index].fields,
            _ => &[],
        }
    }

    pub fn member(&self, whole: &Value, field: &Field) -> Evaluated {
        let mut part = whole.part(field.ty.clone(), field.offset.into())?;
        match (part.place, field.bits) {
            (Place::Memory(spot), Some(bits)) => part.place = Place::Field(spot, bits),
            (_, Some(_)) => return Err(Trouble::Wrong("this bit field cannot be read".into())),
            _ => {}
        }
        Ok(part)
    }

    /// A dot will do for a pointer too.
    fn field(&self, base: Value, name: &str) -> Evaluated {
        let is_pointer = matches!(base.ty, CType::Pointer(_));
        let mut bases = vec![if is_pointer { self.element(&base, 0)? } else { base }];
        let mut known = Vec::new();
        for _ in 0..limits::NESTING {
            let Some(base) = bases.pop() else { break };
            for field in self.fields(&base) {
                match &*field.name {
                    "" => bases.push(self.member(&base, field)?),
                    own if own == name => return self.referent(self.member(&base, field)?),
                    other => known.push(other),
                }
            }
        }
        Err(format!("there is no field `{name}`{}", suggestion(closest(name, known))).into())
    }
}

/// The type of a declaration that is not C's.
fn plain_type(element: Type, bytes: u64, strides: &[u64]) -> CType {
    let element = CType::Scalar(element, Notation::Number);
    let sizes: Vec<_> = [bytes].into_iter().chain(strides.iter().copied()).collect();
    let lengths = sizes.windows(2).map(|pair| pair[0] / pair[1].max(1));
    lengths.rfold(element, |of, length| CType::Array(of.into(), Some(length)))
}
