//! Variables: their sizes, places, initial values and addresses.

use warpstep_isa::{Dialect, Space, Type};

use super::Assembler;
use super::declarations::{Attributes, Frame};
use super::symbols::Symbol;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::limits;
use crate::ir::{Relocation, Value, Variable, VariableId};
use crate::syntax::ast::{Declarator, Expr, ExprKind, Name, Number, Operator};

impl Assembler<'_> {
    /// Makes a variable. Local ones and parameters take their place in the frame.
    pub fn variable(
        &mut self,
        attributes: &Attributes,
        written: &Declarator<'_>,
        space: Space,
        frame: Option<&mut Frame>,
    ) -> Fallible<VariableId> {
        let name = written.name;
        let element = attributes.ty(written.name)?;
        let fail = |message: String| Err(Diagnostic::at(name.span, message));
        if element == Type::Pred || written.range.is_some() {
            return fail(format!("`{}` can only be declared like this as a register", name.text));
        } else if written.initial.is_some() && !matches!(space, Space::Global | Space::Const) {
            return fail(format!("{space} memory cannot have an initial value"));
        }
        let unit = element.bytes() * attributes.vector.unwrap_or(1);
        let bytes = self
            .dimensions(written)?
            .map(|sizes| sizes.into_iter().fold(unit.into(), u64::saturating_mul));
        let limit = match space {
            Space::Shared => limits::SHARED_BYTES.into(),
            Space::Const => limits::CONST_BYTES.into(),
            Space::Local => limits::LOCAL_BYTES.into(),
            Space::Param => limits::PARAM_BYTES.into(),
            _ => limits::BUFFER_BYTES,
        };
        let align = attributes.align.unwrap_or(1).max(unit);
        let owner = frame.as_ref().map(|frame| frame.function);
        let frame = frame.filter(|_| matches!(space, Space::Local | Space::Param));
        let offset = frame.as_ref().map_or(0, |frame| frame.bytes.next_multiple_of(align));
        let end = bytes.unwrap_or(0).saturating_add(offset.into());
        if bytes.is_none() && space != Space::Shared {
            return fail(format!("`{}` needs a length", name.text));
        } else if end > limit {
            return fail(format!(
                "`{}` takes {space} memory to {end} bytes; the limit is {limit}",
                name.text
            ));
        }
        if let Some(frame) = frame {
            frame.bytes = end as u32;
            let function = &mut self.module.functions[frame.function.index()];
            if space == Space::Local {
                function.frame_bytes = function.frame_bytes.max(frame.bytes);
            }
        }
        self.module.variables.push(Variable {
            name: name.text.to_owned(),
            span: name.span,
            space,
            element,
            bytes,
            strides: self.strides(written, unit)?,
            align,
            offset,
            owner,
            initial: Vec::new(),
            relocations: Vec::new(),
            parts: Vec::new(),
        });
        Ok(VariableId(self.module.variables.len() as u32 - 1))
    }

    /// `None` if a dimension is left open and no initialiser closes it.
    fn dimensions(&self, written: &Declarator<'_>) -> Fallible<Option<Vec<u64>>> {
        let size = |(at, size): (usize, &Option<Expr<'_>>)| match (size, written.initial.as_deref())
        {
            (Some(size), _) => self.symbols.count(size, u32::MAX.into(), "a length").map(Some),
            (None, Some(Expr { kind: ExprKind::Braces(items), .. })) if at == 0 => {
                Ok(Some(items.len() as u64))
            }
            (None, _) => Ok(None),
        };
        written.dimensions.iter().enumerate().map(size).collect()
    }

    /// Only the first dimension can be left open, and no stride depends on it.
    fn strides(&self, written: &Declarator<'_>, unit: u32) -> Fallible<Vec<u64>> {
        let mut strides = Vec::new();
        let mut stride = u64::from(unit);
        for size in written.dimensions.iter().rev() {
            strides.insert(0, stride);
            let size =
                size.as_ref().map(|size| self.symbols.count(size, u32::MAX.into(), "a length"));
            stride = stride.saturating_mul(size.transpose()?.unwrap_or(0));
        }
        Ok(strides)
    }

    pub fn initialize(
        &mut self,
        id: VariableId,
        written: &Declarator<'_>,
        vector: Option<u32>,
    ) -> Fallible<()> {
        let Some(initial) = &written.initial else { return Ok(()) };
        let mut shape = self.dimensions(written)?.unwrap_or_default();
        shape.extend(vector.map(u64::from));
        self.fill(id, initial, &shape, 0)
    }

    /// Writes an initialiser of this shape, starting at element `first`.
    fn fill(
        &mut self,
        id: VariableId,
        value: &Expr<'_>,
        shape: &[u64],
        first: u64,
    ) -> Fallible<()> {
        if let Some((&length, inner)) = shape.split_first() {
            let ExprKind::Braces(items) = &value.kind else {
                return Err(Diagnostic::at(value.span, "an array's values go in braces"));
            };
            if let Some(extra) = usize::try_from(length).ok().and_then(|length| items.get(length)) {
                return Err(Diagnostic::at(
                    extra.span,
                    format!("there is only room for {length} values"),
                ));
            }
            let stride = inner.iter().fold(1, |all: u64, &size| all.saturating_mul(size));
            return (0..)
                .zip(items)
                .try_for_each(|(at, item)| self.fill(id, item, inner, first + at * stride));
        }
        let element = self.module.variable(id).element;
        let size = element.bytes() as usize;
        let at = first as usize * size;
        if at > limits::SOURCE_BYTES {
            let message =
                format!("initial values may fill at most {} MiB", limits::SOURCE_BYTES >> 20);
            return Err(Diagnostic::at(value.span, message));
        }
        // `0xFF00(address)` is one byte of an address.
        let (value, bytes) = match &value.kind {
            ExprKind::Apply(parts)
                if let ExprKind::Number(Number::Integer(mask)) = parts[0].kind =>
            {
                let byte = (mask.trailing_zeros() as usize / 8).min(7);
                (&parts[1], byte..byte + 1)
            }
            _ => (value, 0..size),
        };
        let address = self.address_constant(value)?;
        let bits = match address {
            Some(_) => 0,
            None if bytes.len() < size || bytes.start > 0 => {
                self.literal(value, Type::U64)? >> (8 * bytes.start) & 0xff
            }
            None => self.literal(value, element)?,
        };
        let variable = &mut self.module.variables[id.index()];
        variable.relocations.extend(address.map(|target| Relocation { at, bytes, target }));
        variable.initial.resize(at, 0);
        variable.initial.extend(&bits.to_le_bytes()[..size]);
        Ok(())
    }

    /// The bits of a constant expression. PTX drops the bits that do not fit; `.sasm` objects.
    pub fn literal(&self, expr: &Expr<'_>, ty: Type) -> Fallible<u64> {
        let is_ptx = self.dialect(expr.span) == Dialect::Ptx;
        let number = match is_ptx {
            true => self.symbols.ptx_constant(expr, self.sources, None)?,
            false => self.symbols.constant(expr)?,
        };
        match number {
            Number::Integer(value)
                if is_ptx && !crate::base::number::is_float(ty) && ty != Type::Pred =>
            {
                Ok(ty.truncate(value as u64))
            }
            number => number.to_bits(ty).map_err(|why| Diagnostic::at(expr.span, why)),
        }
    }

    /// The parts of PTX such as `%rd1 + 1 << 2`, whose base is not a constant.
    pub fn base_and_offset<'e, 't>(
        &self,
        expr: &'e Expr<'t>,
    ) -> Fallible<Option<(&'e Expr<'t>, i64)>> {
        let base = expr.base_before_offset().filter(|base| {
            self.dialect(expr.span) == Dialect::Ptx && self.literal(base, Type::S64).is_err()
        });
        let Some(base) = base else { return Ok(None) };
        match self.symbols.ptx_constant(expr, self.sources, Some(base.span))? {
            Number::Integer(offset) => Ok(Some((base, offset as i64))),
            _ => Err(Diagnostic::at(expr.span, "an offset must be an integer")),
        }
    }

    /// `x`, `generic(x)`, `x + 4`, `x[1]` or a function's name, if that is what `expr` is.
    pub fn address_constant(&self, expr: &Expr<'_>) -> Fallible<Option<Value>> {
        let moved = |base: &Expr<'_>, by: &dyn Fn(VariableId) -> Fallible<i64>| {
            Ok(match self.address_constant(base)? {
                Some(Value::Variable { id, offset, generic }) => {
                    Some(Value::Variable { id, offset: offset.wrapping_add(by(id)?), generic })
                }
                _ => None,
            })
        };
        let times = |expr: &Expr<'_>, step: i64| {
            self.literal(expr, Type::S64).map(|count| (count as i64).wrapping_mul(step))
        };
        match &expr.kind {
            ExprKind::Name(text) => Ok(match self.symbols.find(Name { text, span: expr.span }) {
                Some(Symbol::Variable(id)) => {
                    Some(Value::Variable { id, offset: 0, generic: false })
                }
                Some(Symbol::Function(id)) => Some(Value::Function(id)),
                _ => None,
            }),
            ExprKind::Apply(parts) if matches!(parts[0].kind, ExprKind::Name("generic")) => {
                Ok(self.address_constant(&parts[1])?.map(|value| match value {
                    Value::Variable { id, offset, .. } => {
                        Value::Variable { id, offset, generic: true }
                    }
                    function => function,
                }))
            }
            ExprKind::Binary(Operator::Add, sides) => moved(&sides[0], &|_| times(&sides[1], 1)),
            ExprKind::Binary(Operator::Subtract, sides) => {
                moved(&sides[0], &|_| times(&sides[1], -1))
            }
            ExprKind::Index(parts) if matches!(parts[0].kind, ExprKind::Index(_)) => {
                Err(Diagnostic::at(
                    expr.span,
                    "several indices can only be in the address of a load, a store or an atomic in .sasm",
                ))
            }
            ExprKind::Index(parts) => moved(&parts[0], &|id| {
                times(&parts[1], self.module.variable(id).element.bytes().into())
            }),
            _ if let Some((base, offset)) = self.base_and_offset(expr)? => {
                moved(base, &|_| Ok(offset))
            }
            _ => Ok(None),
        }
    }
}
