//! Addresses: a sum in brackets, or an element of a declared array.

use warpstep_isa::{Action, Dialect, Kind, Space, Type};

use super::body::Body;
use super::symbols::Symbol;
use crate::base::diagnostic::{Diagnostic, Fallible, plural};
use crate::ir::{Address, Read, Value, Variable, VariableId};
use crate::syntax::ast::{Expr, ExprKind, Operator};

impl<'a> Body<'a, '_> {
    pub fn address(
        &mut self,
        expr: &'a Expr<'a>,
        space: Space,
        action: &Action,
    ) -> Fallible<Address> {
        let mut address = Address { space, terms: Default::default(), offset: 0 };
        match &expr.kind {
            ExprKind::Brackets(inside) if inside.len() == 1 => {
                self.add_terms(&inside[0], 1, &mut address)?
            }
            ExprKind::Index(_) if self.dialect == Dialect::Ptx || self.array(expr).is_some() => {
                self.add_terms(expr, 1, &mut address)?
            }
            _ => {
                return Err(Diagnostic::at(expr.span, "expected an address in brackets")
                    .help("for example `[x + %i*4]`, which counts in bytes"));
            }
        }
        let fail = |message: String| Err(Diagnostic::at(expr.span, message));
        let mut named = None;
        for (read, _) in &mut address.terms {
            if let Value::Variable { id, generic, .. } = &mut read.value {
                *generic |= space == Space::Generic;
                named = Some(self.assembler.module.variable(*id));
            }
        }
        // Only a kernel's own parameters are in param space; those of calls are in the frame.
        let in_frame =
            named.map_or(!self.function().is_kernel, |variable| variable.space == Space::Local);
        if space == Space::Param && in_frame {
            address.space = Space::Local;
        }
        if let Some(variable) =
            named.filter(|named| space != Space::Generic && named.space != address.space)
        {
            return fail(format!(
                "`{}` is in {} memory, not {space}",
                variable.name, variable.space
            ));
        }
        if matches!(address.space, Space::Const | Space::Param)
            && !matches!(action, Action::Load(_) | Action::Nothing)
        {
            return fail(format!("{} memory is read-only", address.space));
        }
        if matches!(space, Space::Global | Space::Generic)
            && !address.terms.is_empty()
            && !address.terms.iter().any(|(read, _)| read.ty.is_wide())
        {
            return fail(format!(
                "a {space} address needs a 64-bit base, such as a `.ptr` parameter"
            ));
        }
        Ok(address)
    }

    /// The declared array that `tile[y][x]` of `.sasm` is an element of.
    fn array(&mut self, mut expr: &'a Expr<'a>) -> Option<VariableId> {
        while let ExprKind::Index(parts) = &expr.kind {
            expr = &parts[0];
        }
        match self.find(expr.name()?)? {
            Symbol::Variable(id) if self.dialect == Dialect::Sasm => Some(id),
            _ => None,
        }
    }

    fn add_element(
        &mut self,
        expr: &'a Expr<'a>,
        array: VariableId,
        scale: i64,
        into: &mut Address,
    ) -> Fallible<()> {
        let mut base = expr;
        let mut indices = Vec::new();
        while let ExprKind::Index(parts) = &base.kind {
            base = &parts[0];
            indices.insert(0, &parts[1]);
        }
        let Variable { name, element, strides, .. } = self.assembler.module.variable(array);
        let strides = match indices[..] {
            // As in PTX, one constant counts the elements of the whole array.
            [only] if self.assembler.symbols.constant(only).is_ok() => vec![element.bytes().into()],
            _ if indices.len() == strides.len() => strides.clone(),
            _ => {
                let why = format!(
                    "`{name}` has {}, so it takes as many indices",
                    plural(strides.len(), "dimension")
                );
                return Err(Diagnostic::at(expr.span, why));
            }
        };
        self.add_terms(base, scale, into)?;
        let mut terms = indices.into_iter().zip(strides);
        terms.try_for_each(|(index, stride)| {
            self.add_terms(index, scale.wrapping_mul(stride as i64), into)
        })
    }

    fn add_terms(&mut self, expr: &'a Expr<'a>, scale: i64, into: &mut Address) -> Fallible<()> {
        let constant =
            |body: &Self, expr| body.assembler.literal(expr, Type::S64).map(|bits| bits as i64);
        match &expr.kind {
            _ if let Some((base, offset)) = self.assembler.base_and_offset(expr)? => {
                into.offset = into.offset.wrapping_add(offset.wrapping_mul(scale));
                self.add_terms(base, scale, into)
            }
            ExprKind::Binary(operator @ (Operator::Add | Operator::Subtract), sides) => {
                self.add_terms(&sides[0], scale, into)?;
                let scale = if *operator == Operator::Add { scale } else { scale.wrapping_neg() };
                self.add_terms(&sides[1], scale, into)
            }
            ExprKind::Binary(Operator::Multiply, sides) => match constant(self, &sides[1]) {
                Ok(factor) => self.add_terms(&sides[0], scale.wrapping_mul(factor), into),
                Err(error) => {
                    let factor = constant(self, &sides[0]).map_err(|_| error)?;
                    self.add_terms(&sides[1], scale.wrapping_mul(factor), into)
                }
            },
            ExprKind::Parentheses(inner) if inner.len() == 1 => {
                self.add_terms(&inner[0], scale, into)
            }
            ExprKind::Index(_) if let Some(array) = self.array(expr) => {
                self.add_element(expr, array, scale, into)
            }
            _ if let Some((value, index, step)) = self.indexed(expr)? => {
                into.terms.push((Read { value, ty: Type::U64 }, scale));
                into.terms.push((index, scale.wrapping_mul(step as i64)));
                Ok(())
            }
            _ => {
                let own = self.natural_type(expr);
                let ty = own.unwrap_or(Type::U64);
                if matches!(ty.kind(), Kind::Float | Kind::Predicate) {
                    return Err(Diagnostic::at(
                        expr.span,
                        format!("an address is made of integers, and this is {ty}"),
                    ));
                }
                match self.value(expr, ty, false)? {
                    Value::Immediate(bits) => {
                        into.offset = into.offset.wrapping_add((bits as i64).wrapping_mul(scale))
                    }
                    Value::Parameter(id) if into.space == Space::Param => {
                        let value = Value::Variable { id, offset: 0, generic: false };
                        into.terms.push((Read { value, ty: Type::U64 }, scale));
                    }
                    value => into.terms.push((Read { value, ty }, scale)),
                }
                Ok(())
            }
        }
    }
}
