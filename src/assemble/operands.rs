//! Values and destinations, checked against the types that an instruction wants.

use warpstep_isa::{Dialect, Kind, Operand, Space, Special, Type};

use super::body::Body;
use super::symbols::{Symbol, Wanted};
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::ir::{Read, RegisterId, Value, Write};
use crate::syntax::ast::{Expr, ExprKind, Name, Number, Prefix};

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

/// The integer type that arithmetic on a register of this type has.
fn integer(ty: Type) -> String {
    format!("{}{}", if ty.kind() == Kind::Signed { 's' } else { 'u' }, ty.bits())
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
    pub fn check_register(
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

    /// The parts of a special register such as `%tid`, whose fourth is 0.
    pub fn special_vector(expr: &Expr<'a>, operand: &Operand) -> Option<[Read; 4]> {
        let name =
            expr.name().filter(|_| operand.count == 4 && accepts(operand.ty, Type::U32, false))?;
        let part = |axis| Special::parse(&format!("{}.{axis}", name.text)).map(Value::Special);
        let values = [part("x")?, part("y")?, part("z")?, Value::Immediate(0)];
        Some(values.map(|value| Read { value, ty: operand.ty }))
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

    /// The value of PTX's `%r+4` or `x[%r]`, if that is what `expr` is.
    fn computed(&mut self, expr: &Expr<'a>, ty: Type, loose: bool) -> Fallible<Option<Value>> {
        if self.dialect != Dialect::Ptx {
            return Ok(None);
        } else if let Some((array, index, step)) = self.indexed(expr)? {
            let index_type = if ty.is_wide() && !index.ty.is_wide() { index.ty } else { ty };
            let product = if index_type == ty { "lo" } else { "wide" };
            let mnemonic = format!("mad.{product}.{}", integer(index_type));
            let step = Read { value: Value::Immediate(step), ty: index_type };
            let reads = [Read { ty: index_type, ..index }, step, Read { value: array, ty }];
            return self.prelude(mnemonic, expr.span, ty, &reads).map(Some);
        }
        let Some((base, offset)) = self.register_and_offset(expr)? else { return Ok(None) };
        self.value(base.1, ty, loose)?;
        let Read { ty: own, .. } = base.0;
        let offset = Read { value: Value::Immediate(own.truncate(offset as u64)), ty: own };
        self.prelude(format!("add.{}", integer(own)), expr.span, own, &[base.0, offset]).map(Some)
    }

    /// The parts of `%r` or of `%r+4`, for an integer register. The register comes with its text.
    fn register_and_offset<'e>(
        &mut self,
        expr: &'e Expr<'a>,
    ) -> Fallible<Option<((Read, &'e Expr<'a>), i64)>> {
        let mut base = expr;
        while let ExprKind::Binary(_, sides) = &base.kind {
            base = &sides[0];
        }
        let Some(Symbol::Register(id)) = base.name().and_then(|name| self.find(name)) else {
            return Ok(None);
        };
        let ty = self.function().register(id).ty;
        let rest = self.assembler.sources.text(Span { start: base.span.end, ..expr.span }).trim();
        if matches!(ty.kind(), Kind::Float | Kind::Predicate)
            || !(rest.is_empty() || rest.starts_with('+'))
        {
            return Ok(None);
        }
        match self.assembler.symbols.ptx_constant(expr, self.assembler.sources, Some(base.span))? {
            Number::Integer(offset) => {
                Ok(Some(((Read { value: Value::Register(id), ty }, base), offset as i64)))
            }
            _ => Err(Diagnostic::at(expr.span, "an offset must be an integer")),
        }
    }

    /// The parts of PTX's `x[%r+1]`: the address of `x[1]`, the register, and an element's size.
    pub fn indexed(&mut self, expr: &Expr<'a>) -> Fallible<Option<(Value, Read, u64)>> {
        let ExprKind::Index(parts) = &expr.kind else { return Ok(None) };
        let Some(((index, _), more)) = self.register_and_offset(&parts[1])? else {
            return Ok(None);
        };
        let Some(Value::Variable { id, offset, generic }) =
            self.assembler.address_constant(&parts[0])?
        else {
            return Ok(None);
        };
        let step = self.assembler.module.variable(id).element.bytes();
        let offset = offset.wrapping_add(more.wrapping_mul(step.into()));
        // A GPU takes even a signed index of 32 bits for an unsigned one.
        let index = if index.ty == Type::S32 { Read { ty: Type::U32, ..index } } else { index };
        Ok(Some((Value::Variable { id, offset, generic }, index, step.into())))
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
        if let Some(value) = self.computed(expr, ty, loose)? {
            return Ok(value);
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
