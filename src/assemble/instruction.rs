//! One instruction: its form, and its operands matched to the form's roles.

use std::sync::Arc;

use warpstep_isa::{Action, Dialect, Form, Kind, Opcode, Role, Shape, Type};

use super::advice::{refuse, with_example};
use super::body::{Body, bare};
use super::roles::{operands, own_join, pair_with_roles, parts};
use super::symbols::{Symbol, Wanted};
use crate::base::diagnostic::{Diagnostic, Fallible, Span, plural};
use crate::base::format::{Argument, Format};
use crate::base::limits;
use crate::base::number::is_float;
use crate::ir::{Detail, Guard, Instruction, Read, Value, Write};
use crate::syntax::ast::{self, Expr, ExprKind, Name, Number, Operator, Prefix};
use crate::syntax::{missing_semicolon, unescape};

impl<'a> Body<'a, '_> {
    pub fn form(&mut self, written: &'a ast::Instruction<'a>) -> Fallible<Arc<Form>> {
        let shapes = written.operands.iter().map(|operand| self.shape(operand)).collect();
        let key = (written.mnemonic.text, shapes, self.dialect);
        if let Some(form) = self.assembler.forms.get(&key) {
            return Ok(form.clone());
        }
        let form = warpstep_isa::decode(key.0, &key.1, key.2)
            .map_err(|why| refuse(why, written.mnemonic))?;
        Ok(self.assembler.forms.entry(key).or_insert(Arc::new(form)).clone())
    }

    fn shape(&mut self, operand: &'a Expr<'a>) -> Shape {
        match &operand.kind {
            ExprKind::Braces(parts) => Shape::Vector(parts.len()),
            ExprKind::Binary(Operator::Or, _)
                if self.assembler.symbols.constant(operand).is_err() =>
            {
                Shape::Pair
            }
            ExprKind::Unary(Prefix::Not, inner) => self.shape(inner),
            ExprKind::Name(text) => match self.find(Name { text, span: operand.span }) {
                Some(Symbol::Register(id)) if self.function().register(id).ty == Type::Pred => {
                    Shape::Predicate
                }
                Some(Symbol::Vector(_, count)) => Shape::Vector(count as usize),
                _ => Shape::Single,
            },
            _ => Shape::Single,
        }
    }

    pub fn instruction(&mut self, written: &'a ast::Instruction<'a>) -> Fallible<Instruction> {
        let form = self.form(written)?;
        self.check_operand_order(&form, written)?;
        let mut instruction = bare(form.clone(), written.mnemonic.span, written.span);
        if let Some((name, negated)) = written.guard {
            instruction.guard =
                Some(Guard { register: self.register(name, Type::Pred, false)?, negated });
        }
        match form.action {
            _ if self.dialect == Dialect::Ptx
                && matches!(form.opcode, Opcode::Printf | Opcode::Assert | Opcode::Work) =>
            {
                return Err(Diagnostic::at(
                    written.mnemonic.span,
                    "this instruction exists only in .sasm",
                ));
            }
            Action::Call => self.call(written, &mut instruction)?,
            Action::Printf => self.printf(written, &mut instruction)?,
            _ => {
                for (role, expr) in pair_with_roles(&form, written)? {
                    self.operand(role, expr, &mut instruction)?;
                }
            }
        }
        match (&form.action, operands(&form, written).last()) {
            (_, Some(count)) if form.opcode == Opcode::Work => {
                instruction.detail = Detail::Work(self.work(count, written)?)
            }
            (Action::Branch, Some(label)) => {
                instruction.detail = Detail::Targets(vec![self.label_in(label)?])
            }
            (Action::Switch, Some(list)) => {
                instruction.detail = Detail::Targets(self.label_list(list)?)
            }
            _ => {}
        }
        if let Some(join) = own_join(&form, written) {
            if self.dialect == Dialect::Ptx {
                return Err(Diagnostic::at(join.span, "only .sasm can name a join here")
                    .help("use `--join LINE=LABEL`"));
            }
            let label = self.label_in(join)?;
            self.join_next(label);
        }
        Ok(instruction)
    }

    fn work(&self, count: &Expr<'_>, written: &ast::Instruction<'_>) -> Fallible<u32> {
        match self.assembler.symbols.constant(count)? {
            Number::Integer(count) if (0..=limits::WORK.into()).contains(&count) => {
                Ok(count as u32)
            }
            _ => Err(Diagnostic::at(
                written.span,
                format!("`work` stands for 0 to {} instructions", limits::WORK),
            )),
        }
    }

    /// Names two slips whose symptoms would mislead.
    fn check_operand_order(&self, form: &Form, written: &ast::Instruction<'_>) -> Fallible<()> {
        let Name { text, span } = written.mnemonic;
        let is_address = |expr: &Expr<'_>| matches!(expr.kind, ExprKind::Brackets(_));
        match (&form.action, written.operands.as_slice()) {
            (Action::Call | Action::Printf | Action::Branch, _) => Ok(()),
            (_, [next, ..])
                if form.roles.is_empty()
                    && self.assembler.sources.line(next.span)
                        > self.assembler.sources.line(span) =>
            {
                Err(missing_semicolon(Span { start: span.end, ..span }))
            }
            (Action::Store(_), [other, address]) | (Action::Load(_), [address, other])
                if is_address(address) && !is_address(other) =>
            {
                let error = Diagnostic::at(address.span, "the operands are in the wrong order");
                Err(with_example(error.note("the destination comes first"), text))
            }
            _ => Ok(()),
        }
    }

    fn operand(
        &mut self,
        role: Role,
        expr: Option<&'a Expr<'a>>,
        into: &mut Instruction,
    ) -> Fallible<()> {
        match (role, expr) {
            (Role::Address(space), Some(expr)) => {
                into.addresses.push(self.address(expr, space, into.action())?)
            }
            (Role::Ignored(ty), Some(expr)) => {
                let hint = Read { value: self.value(expr, ty, false)?, ty };
                match &mut into.detail {
                    Detail::Hints(hints) => hints.push(hint),
                    detail => *detail = Detail::Hints(vec![hint]),
                }
            }
            (Role::Second(ty), Some(expr)) => into.writes.push(self.write(expr, ty, false)?),
            (Role::Second(ty), None) => into.writes.push(Write { register: None, ty }),
            (Role::Read(operand) | Role::Write(operand), Some(expr)) => {
                let ty = operand.ty;
                let is_read = matches!(role, Role::Read(_));
                if let Some(registers) = self.vector_register(expr, &operand)? {
                    for register in registers {
                        into.reads.extend(
                            is_read.then_some(Read { value: Value::Register(register), ty }),
                        );
                        into.writes
                            .extend((!is_read).then_some(Write { register: Some(register), ty }));
                    }
                    return Ok(());
                }
                if let Some(reads) = Self::special_vector(expr, &operand).filter(|_| is_read) {
                    into.reads.extend(reads);
                    return Ok(());
                }
                if parts(expr).len() != operand.count {
                    let wanted = plural(operand.count, "value");
                    let braces = if operand.count > 1 { " in braces" } else { "" };
                    return Err(Diagnostic::at(expr.span, format!("expected {wanted}{braces}")));
                }
                for part in parts(expr) {
                    if is_read {
                        into.reads.push(Read { value: self.value(part, ty, operand.loose)?, ty });
                    } else {
                        into.writes.push(self.write(part, ty, operand.loose)?);
                    }
                }
            }
            (Role::CarryOut, _) => {
                into.writes.push(Write { register: Some(self.carry(into.span)), ty: Type::Pred })
            }
            _ => into
                .reads
                .push(Read { value: Value::Register(self.carry(into.span)), ty: Type::Pred }),
        }
        Ok(())
    }

    fn label_in(&mut self, expr: &Expr<'a>) -> Fallible<u32> {
        self.label(expr.name().ok_or_else(|| Diagnostic::at(expr.span, "expected a label"))?)
    }

    fn label(&mut self, name: Name<'a>) -> Fallible<u32> {
        match self.assembler.symbols.resolve(name, Wanted::Label)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(Diagnostic::at(name.span, format!("`{}` is not a label", name.text))),
        }
    }

    fn label_list(&mut self, list: &'a Expr<'a>) -> Fallible<Vec<u32>> {
        let labels: Vec<_> = match list.name().and_then(|name| self.find(name)) {
            Some(Symbol::Targets(index)) => self.target_lists[index]
                .iter()
                .map(|&name| self.label(name))
                .collect::<Fallible<_>>()?,
            _ => parts(list).iter().map(|label| self.label_in(label)).collect::<Fallible<_>>()?,
        };
        if labels.is_empty() {
            Err(Diagnostic::at(list.span, "there are no labels to jump to"))
        } else {
            Ok(labels)
        }
    }

    fn printf(
        &mut self,
        written: &'a ast::Instruction<'a>,
        into: &mut Instruction,
    ) -> Fallible<()> {
        let Some((&Expr { kind: ExprKind::Text(text), span }, given)) =
            written.operands.split_first()
        else {
            return Err(with_example(
                Diagnostic::at(written.span, "`printf` needs a format string first"),
                "printf",
            ));
        };
        let text = unescape(text, span)?;
        let format = Format::parse(text.as_bytes());
        let wanted: Vec<_> = format.arguments().collect();
        if let Some(why) = format.slip {
            return Err(Diagnostic::at(span, why));
        }
        if wanted.len() != given.len() {
            let message = format!(
                "the format takes {}, not {}",
                plural(wanted.len(), "argument"),
                given.len()
            );
            return Err(Diagnostic::at(span, message));
        }
        for (argument, expr) in wanted.into_iter().zip(given) {
            let own = self.natural_type(expr);
            let is_integer = |ty: Type| ty.kind() != Kind::Float;
            let ty = match (argument, own) {
                (Argument::Float, None | Some(Type::B64)) => Type::F64,
                (Argument::Float, Some(Type::B32)) => Type::F32,
                (Argument::Float, Some(ty)) if is_float(ty) => ty,
                (Argument::Int32, None) => Type::S32,
                (Argument::Int32, Some(ty)) if is_integer(ty) && !ty.is_wide() => ty,
                (Argument::Int64 | Argument::Text, None) => Type::U64,
                (Argument::Int64 | Argument::Text, Some(ty)) if is_integer(ty) && ty.is_wide() => {
                    ty
                }
                (_, Some(ty)) => {
                    let fitting = if is_float(ty) {
                        "%f"
                    } else if ty.is_wide() {
                        "%lld"
                    } else {
                        "%d"
                    };
                    return Err(Diagnostic::new("this argument does not suit its conversion")
                        .label(expr.span, format!("this is {ty}"))
                        .help(format!("print it with `{fitting}`")));
                }
            };
            let mut value = self.value(expr, ty, false)?;
            if let Value::Variable { generic, .. } = &mut value {
                *generic |= argument == Argument::Text;
            }
            into.reads.push(Read { value, ty });
        }
        into.detail = Detail::Format(text);
        Ok(())
    }
}
