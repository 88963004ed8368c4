//! Values, destinations and addresses, checked against the types that an instruction wants.

use warpstep_isa::{Action, Dialect, Kind, Operand, Space, Special, Type};

use super::body::Body;
use super::symbols::{Symbol, Wanted};
use crate::base::diagnostic::{Diagnostic, Fallible, Span, plural};
use crate::ir::{Address, Read, RegisterId, Value, Variable, VariableId, Write};
use crate::syntax::ast::{Expr, ExprKind, Name, Operator, Prefix};

/// PTX's rule: widths agree, untyped bits go with anything, and integers with each other.
fn accepts(wanted: Type, given: Type, loose: bool) -> bool {
    let kinds = match (wanted.kind(), given.kind()) {
        (Kind::Predicate, _) | (_, Kind::Predicate) => return wanted == given,
        (Kind::Bits, _) | (_, Kind::Bits) => true,
        (Kind::Float, Kind::Float) => wanted == given || (wanted, given) == (Type::Tf32, Type::F32),
        (Kind::Float, _) | (_, Kind::Float) => false,
        _ => true,
    };
    kinds && (given.bits() == wanted.bits() || (loose && given.bits() > wanted.bits()))
}

fn check(
    name: Name<'_>,
    wanted: Type,
    given: Type,
    loose: bool,
    typed_at: Option<Span>,
) -> Fallible<()> {
    if accepts(wanted, given, loose) {
        return Ok(());
    }
    let mut error =
        Diagnostic::new(format!("type mismatch: `{}` is {given}, not {wanted}", name.text))
            .label(name.span, format!("expected {wanted}"));
    if let Some(span) = typed_at.filter(|span| *span != name.span) {
        error = error.label(span, format!("it gets the type {given} here"));
    }
    let rounding = match (wanted.kind(), given.kind()) {
        (Kind::Predicate, _) => return Err(error.help("`setp` makes a predicate by comparing")),
        (_, Kind::Predicate) => return Err(error.help("`selp` turns a predicate into a number")),
        (Kind::Float, Kind::Float) if wanted.bits() > given.bits() => "",
        (Kind::Float, _) => ".rn",
        (_, Kind::Float) => ".rzi",
        _ => "",
    };
    let typed =
        |ty: Type| ty.name().replace("b16", "u16").replace("b32", "u32").replace("b64", "u64");
    let to = typed(wanted);
    let from = typed(given);
    Err(error.help(format!("use another register, or convert with `cvt{rounding}.{to}.{from}`")))
}

impl<'a> Body<'a, '_> {
    fn check_register(
        &self,
        name: Name<'_>,
        id: RegisterId,
        ty: Type,
        loose: bool,
    ) -> Fallible<RegisterId> {
        let register = self.function().register(id);
        check(name, ty, register.ty, loose, Some(register.span)).map(|()| id)
    }

    pub fn register(&mut self, name: Name<'a>, ty: Type, loose: bool) -> Fallible<RegisterId> {
        match self.find(name) {
            Some(Symbol::Register(id)) => self.check_register(name, id, ty, loose),
            found => Err(self.not_a_register(name, found)),
        }
    }

    fn not_a_register(&mut self, name: Name<'a>, found: Option<Symbol>) -> Box<Diagnostic> {
        let Name { text, span } = name;
        let selected = text.split_once('.').and_then(|(text, _)| self.find(Name { text, span }));
        let symbols = &self.assembler.symbols;
        match found {
            Some(Symbol::Unsupported(why)) => {
                Diagnostic::at(span, format!("`{text}` cannot be used: {why}"))
            }
            Some(Symbol::Parameter(_)) => {
                Diagnostic::at(span, format!("`{text}` is a parameter, not a register"))
                    .help("copy it to a register with `mov` first")
            }
            Some(_) => Diagnostic::at(span, format!("`{text}` is not a register")),
            None if Special::parse(text).is_some() => {
                Diagnostic::at(span, format!("`{text}` is read-only"))
            }
            None if selected.is_some() => {
                Diagnostic::at(span, "selectors on registers are not supported")
            }
            None if self.dialect == Dialect::Ptx => symbols.unknown(
                name,
                Wanted::Operand,
                format!("`{text}` is not declared, and is no supported special register"),
            ),
            None if symbols.buffers.contains(text) => Diagnostic::at(
                span,
                format!("`{text}` is a buffer, which a kernel sees only if it is passed"),
            )
            .help(format!("add a parameter `.ptr {text}`, and give `{text}` in the `.launch`")),
            None if text.starts_with('%') => symbols.unknown(
                name,
                Wanted::Operand,
                format!("register `{text}` is never written"),
            ),
            None => symbols.unknown(
                name,
                Wanted::Operand,
                format!("undefined name `{text}`; registers start with `%`"),
            ),
        }
    }

    pub fn write(&mut self, expr: &Expr<'a>, ty: Type, loose: bool) -> Fallible<Write> {
        let register = match expr.name() {
            Some(Name { text: "_", .. }) => None,
            Some(name) => Some(self.register(name, ty, loose)?),
            None => return Err(Diagnostic::at(expr.span, "the destination must be a register")),
        };
        Ok(Write { register, ty })
    }

    /// The parts of a `.v2` or `.v4` register, if `expr` names one.
    pub fn vector_register(
        &mut self,
        expr: &Expr<'a>,
        operand: &Operand,
    ) -> Fallible<Option<Vec<RegisterId>>> {
        let Some(name) = expr.name().filter(|_| operand.count > 1) else { return Ok(None) };
        match self.find(name) {
            Some(Symbol::Vector(first, count)) if count as usize == operand.count => {
                self.check_register(name, first, operand.ty, operand.loose)?;
                Ok(Some((first.0..first.0 + count).map(RegisterId).collect()))
            }
            _ => Ok(None),
        }
    }

    /// The type of a register or parameter; a constant has none of its own.
    pub fn natural_type(&mut self, expr: &Expr<'a>) -> Option<Type> {
        let name = expr.name()?;
        match self.find(name) {
            Some(Symbol::Register(id)) => Some(self.function().register(id).ty),
            Some(Symbol::Parameter(id)) => Some(self.assembler.module.variable(id).element),
            _ => Special::parse(name.text).map(Special::ty),
        }
    }

    pub fn value(&mut self, expr: &Expr<'a>, ty: Type, loose: bool) -> Fallible<Value> {
        if let ExprKind::Unary(Prefix::Not, inner) = &expr.kind
            && let Some(name) = inner.name().filter(|_| ty == Type::Pred)
        {
            return self.register(name, ty, false).map(Value::Not);
        }
        if let Some(name) = expr.name() {
            match (self.find(name), Special::parse(name.text)) {
                (Some(Symbol::Register(id)), _) => {
                    return self.check_register(name, id, ty, loose).map(Value::Register);
                }
                (Some(Symbol::Parameter(id)), _) => {
                    let parameter = self.assembler.module.variable(id);
                    check(name, ty, parameter.element, loose, Some(parameter.span))?;
                    return Ok(Value::Parameter(id));
                }
                (None, Some(special)) => {
                    return check(name, ty, special.ty(), true, None)
                        .map(|()| Value::Special(special));
                }
                (Some(Symbol::Variable(_) | Symbol::Function(_)), _) => {}
                _ if self.assembler.symbols.named_constant(name).is_some() => {}
                (found, _) => return Err(self.not_a_register(name, found)),
            }
        }
        let Some(address) = self.assembler.address_constant(expr)? else {
            return self.assembler.literal(expr, ty).map(Value::Immediate);
        };
        let is_short = matches!(address, Value::Variable { id, generic: false, .. }
            if self.assembler.module.variable(id).space != Space::Global);
        if accepts(ty, Type::U64, false) || (is_short && accepts(ty, Type::U32, false)) {
            return Ok(address);
        }
        Err(Diagnostic::at(expr.span, format!("this is an address, which does not fit in {ty}"))
            .help("`ld` reads what a variable holds"))
    }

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
