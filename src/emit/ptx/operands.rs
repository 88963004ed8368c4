//! Values and addresses, moved into registers where PTX has no operand for them.

use warpstep_isa::{Kind, Space, Type};

use super::body::Body;
use super::{displaced, has_literals, literal, untyped};
use crate::ir::{Address, Read, Value, Write};

impl Body<'_, '_> {
    pub fn destination(&mut self, write: Write) -> String {
        match write.register {
            Some(id) => self.register(id),
            None => self.temporary(write.ty),
        }
    }

    /// A register or a literal.
    pub fn value(&mut self, read: Read) -> String {
        match read.value {
            Value::Immediate(bits) if has_literals(read.ty) => literal(bits, read.ty),
            _ => self.in_register(read),
        }
    }

    pub fn in_register(&mut self, Read { value, ty }: Read) -> String {
        match value {
            Value::Register(id) => self.register(id),
            Value::Parameter(id) => self.parameter(id),
            Value::Not(id) => self.compute(ty, "not.pred", &self.register(id)),
            // There is no `mov` of a byte.
            Value::Immediate(bits) if ty.bits() == 8 => {
                self.compute(ty, "cvt.u8.u32", &bits.to_string())
            }
            Value::Immediate(bits) => {
                self.compute(ty, &format!("mov.{}", untyped(ty)), &literal(bits, untyped(ty)))
            }
            Value::Special(special) => {
                let own = special.ty();
                let whole = self.compute(own, &format!("mov.{own}"), special.name());
                match ty.bits() {
                    bits if bits == own.bits() => whole,
                    bits => self.compute(ty, &format!("cvt.u{bits}.{own}"), &whole),
                }
            }
            Value::Part { start, .. } => start.to_string(),
            Value::Function(id) => {
                self.compute(ty, "mov.u64", &self.file.functions[id.index()].clone())
            }
            Value::Variable { id, offset, generic } => {
                let name = self.file.variables[id.index()].clone();
                let bits = ty.bits();
                let mut address = self.compute(ty, &format!("mov.u{bits}"), &name);
                if generic {
                    let space = self.file.module.variable(id).space;
                    address = self.compute(ty, &format!("cvta.{space}.u64"), &address);
                }
                match offset {
                    0 => address,
                    _ => self.compute(ty, &format!("add.s{bits}"), &format!("{address}, {offset}")),
                }
            }
        }
    }

    /// PTX has only `[base+offset]`, with an offset of 32 bits.
    pub fn address(&mut self, address: &Address) -> String {
        let is_short = |offset: i64| i32::try_from(offset).is_ok();
        let is_narrow = !matches!(address.space, Space::Global | Space::Generic);
        let (base, offset) = match address.terms[..] {
            [(Read { value: Value::Variable { id, offset: 0, generic: false }, .. }, 1)]
                if is_short(address.offset) =>
            {
                (self.file.variables[id.index()].clone(), address.offset)
            }
            [(read, 1)] if is_narrow && read.ty.bits() == 32 && is_short(address.offset) => {
                (self.in_register(read), address.offset)
            }
            _ => {
                let mut terms = address.terms.to_vec();
                // Starting from the pointer saves a conversion.
                terms.sort_by_key(|(read, scale)| !(read.ty.is_wide() && *scale == 1));
                let mut offset = address.offset;
                if terms.is_empty() || !is_short(offset) {
                    let value = Value::Immediate(std::mem::take(&mut offset) as u64);
                    terms.push((Read { value, ty: Type::U64 }, 1));
                }
                let add = |sum, (read, scale)| Some(self.add_term(sum, read, scale));
                (terms.into_iter().fold(None, add).unwrap_or_default(), offset)
            }
        };
        format!("[{}]", displaced(&base, offset))
    }

    fn add_term(&mut self, sum: Option<String>, read: Read, scale: i64) -> String {
        let mut term = self.in_register(read);
        let sign = if read.ty.kind() == Kind::Signed { 's' } else { 'u' };
        let bits = read.ty.bits();
        let widens = bits == 32 && (0..=i32::MAX.into()).contains(&scale);
        if bits < 64 && !widens {
            term = self.compute(Type::U64, &format!("cvt.{sign}64.{sign}{bits}"), &term);
        }
        let product = if widens { format!("wide.{sign}32") } else { "lo.s64".into() };
        let (mnemonic, operands) = match (sum, scale == 1 && !widens) {
            (None, true) => return term,
            (None, false) => (format!("mul.{product}"), format!("{term}, {scale}")),
            (Some(sum), true) => ("add.s64".into(), format!("{sum}, {term}")),
            (Some(sum), false) => (format!("mad.{product}"), format!("{term}, {scale}, {sum}")),
        };
        self.compute(Type::U64, &mnemonic, &operands)
    }
}
