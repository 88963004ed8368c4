//! Values and destinations, checked against the types that an instruction wants.

use warpstep_isa::{Dialect, Kind, Operand, Space, Special, Type};

use super::body::Body;
use super::symbols::{Symbol, Wanted};
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::ir::{RegisterId, Value, Write};
use crate::syntax::ast::{Expr, ExprKind, Name, Prefix};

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
}
