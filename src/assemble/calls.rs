//! `call`: its callee, and its arguments and results matched to the callee's signature.

use warpstep_isa::{Space, Type};

use super::body::Body;
use super::roles::parts;
use super::symbols::{Symbol, Wanted};
use crate::base::diagnostic::{Diagnostic, Fallible, plural};
use crate::ir::{
    Call, Callee, Detail, FunctionId, Instruction, Parameter, Passed, Read, RegisterId, Value,
    Write,
};
use crate::syntax::ast::{self, Expr, ExprKind, Name};

struct Written<'a> {
    results: &'a [Expr<'a>],
    callee: &'a Expr<'a>,
    arguments: &'a [Expr<'a>],
}

fn split<'a>(written: &'a ast::Instruction<'a>) -> Fallible<Written<'a>> {
    fn list<'a>(operands: &'a [Expr<'a>]) -> (&'a [Expr<'a>], &'a [Expr<'a>]) {
        match operands {
            [Expr { kind: ExprKind::Parentheses(list), .. }, rest @ ..] => (list, rest),
            _ => (&[], operands),
        }
    }
    let (results, rest) = list(&written.operands);
    match rest.split_first().map(|(callee, rest)| (callee, list(rest))) {
        // The last may be the prototype of an indirect call; the callee's own signature is used.
        Some((callee, (arguments, [] | [Expr { kind: ExprKind::Name(_), .. }])))
            if callee.name().is_some() =>
        {
            Ok(Written { results, callee, arguments })
        }
        _ => Err(Diagnostic::at(
            written.span,
            "a call is written `call (results), function, (arguments)`",
        )),
    }
}

impl<'a> Body<'a, '_> {
    fn direct_callee(&mut self, callee: &Expr<'a>) -> Fallible<Option<FunctionId>> {
        let name =
            callee.name().ok_or_else(|| Diagnostic::at(callee.span, "expected a function"))?;
        match self.find(name) {
            Some(Symbol::Function(id)) => Ok(Some(id)),
            Some(_) => Ok(None),
            None => Err(self.assembler.symbols.undefined(name, Wanted::Function)),
        }
    }

    /// The size of a callee's parameter, and the type of an operand that fits it.
    fn layout(&self, callee: FunctionId, parameter: Parameter) -> (u64, Type) {
        let module = &self.assembler.module;
        match parameter {
            Parameter::Register(id) => {
                let ty = module.function(callee).register(id).ty;
                (ty.bytes().into(), ty)
            }
            Parameter::Memory(id) => {
                (module.variable(id).bytes.unwrap_or(0), module.variable(id).element)
            }
        }
    }

    pub fn call_destinations(
        &mut self,
        written: &'a ast::Instruction<'a>,
    ) -> Fallible<Vec<(&'a Expr<'a>, Type)>> {
        let call = split(written)?;
        // A pointer's register may get its first write further down.
        let callee = self.direct_callee(call.callee).or_else(|error| match call.callee.name() {
            Some(name) if name.text.starts_with('%') => Ok(None),
            _ => Err(error),
        })?;
        let ty = |at: usize| {
            let result = self.assembler.module.function(callee?).results.get(at)?;
            Some(self.layout(callee?, *result).1)
        };
        Ok(call
            .results
            .iter()
            .enumerate()
            .map(|(at, expr)| (expr, ty(at).unwrap_or(Type::B32)))
            .collect())
    }

    pub fn call(
        &mut self,
        written: &'a ast::Instruction<'a>,
        into: &mut Instruction,
    ) -> Fallible<()> {
        let call = split(written)?;
        let id = self.direct_callee(call.callee)?;
        let callee = id.map_or(Ok(Callee::Indirect), |id| self.classify(id, call.callee))?;
        let mut pass = |given: &'a [Expr<'a>], is_result: bool| {
            let given = self.flatten(given);
            let wanted = id.map(|id| {
                let function = self.assembler.module.function(id);
                let list = if is_result { &function.results } else { &function.parameters };
                (list.clone(), function.span)
            });
            if let Some((wanted, defined)) =
                wanted.as_ref().filter(|(wanted, _)| wanted.len() != given.len())
            {
                let count = plural(wanted.len(), if is_result { "result" } else { "parameter" });
                let message = format!("this function has {count}, not {}", given.len());
                return Err(
                    Diagnostic::at(call.callee.span, message).label(*defined, "defined here")
                );
            }
            let parameter = |at: usize| Some((id?, wanted.as_ref()?.0[at]));
            given
                .iter()
                .enumerate()
                .map(|(at, &one)| self.passed(one, parameter(at), is_result, into))
                .collect()
        };
        let results = pass(call.results, true)?;
        let arguments = pass(call.arguments, false)?;
        if callee == Callee::Indirect {
            into.reads
                .push(Read { value: self.value(call.callee, Type::U64, false)?, ty: Type::U64 });
        }
        into.detail = Detail::Call(Box::new(Call { callee, arguments, results }));
        Ok(())
    }

    /// A vector is passed part by part. A part of a vector register comes with that register's name.
    fn flatten(&mut self, given: &'a [Expr<'a>]) -> Vec<(&'a Expr<'a>, Option<RegisterId>)> {
        let mut flat = Vec::new();
        for expr in given.iter().flat_map(parts) {
            match expr.name().and_then(|name| self.find(name)) {
                Some(Symbol::Vector(first, count)) => {
                    flat.extend((first.0..first.0 + count).map(|id| (expr, Some(RegisterId(id)))))
                }
                _ => flat.push((expr, None)),
            }
        }
        flat
    }

    fn classify(&self, id: FunctionId, written: &Expr<'a>) -> Fallible<Callee> {
        let function = self.assembler.module.function(id);
        let fail = |message: String| Err(Diagnostic::at(written.span, message));
        let sizes: Vec<_> = function.parameters.iter().map(|&one| self.layout(id, one).0).collect();
        match (written.name().map(|Name { text, .. }| text), sizes.as_slice()) {
            _ if function.is_kernel => {
                fail(format!("`{}` is a kernel, and only a `.func` can be called", function.name))
            }
            _ if function.has_body => Ok(Callee::Direct(id)),
            (Some("vprintf"), [8, 8]) => Ok(Callee::Vprintf),
            (Some("__assertfail"), [8, 8, 4, 8, 8]) => Ok(Callee::AssertFail),
            (Some("malloc"), [8]) => Ok(Callee::Malloc),
            (Some("free"), [8]) => Ok(Callee::Free),
            (Some(name), _) if name.starts_with("cuda") || name.starts_with("__cudaCDP") => {
                Err(Diagnostic::at(written.span, "dynamic parallelism is not supported").note(
                    "that is a launch from a kernel, or any other call of CUDA's runtime there",
                ))
            }
            (name, _) => {
                let name = crate::ir::demangle(name.unwrap_or(&function.name));
                let message =
                    format!("`{name}` is not supported: it is declared, but defined elsewhere");
                let help = "`.include` the file that defines it, or build a CUDA program with `-X -rdc=true`";
                Err(Diagnostic::at(written.span, message).help(help))
            }
        }
    }

    fn passed(
        &mut self,
        (expr, part): (&'a Expr<'a>, Option<RegisterId>),
        parameter: Option<(FunctionId, Parameter)>,
        is_result: bool,
        into: &mut Instruction,
    ) -> Fallible<Passed> {
        let layout = parameter.map(|(callee, parameter)| self.layout(callee, parameter));
        let takes_memory = matches!(parameter, Some((_, Parameter::Memory(_))));
        let mismatch = |given: u64, wanted: u64| {
            Err(Diagnostic::at(
                expr.span,
                format!("this has {}, but the function wants {wanted}", plural(given, "byte")),
            ))
        };
        if let Some(Symbol::Variable(id)) = expr.name().and_then(|name| self.find(name))
            && let variable = self.assembler.module.variable(id)
            && variable.space == Space::Local
            // Otherwise a `.local` variable stands for its address, as it does everywhere else.
            && (takes_memory || !self.assembler.locals.contains(&id))
        {
            let given = variable.bytes.unwrap_or(0);
            return match layout {
                Some((wanted, _)) if wanted != given => mismatch(given, wanted),
                _ => Ok(Passed::Memory(id)),
            };
        }
        let ty = match layout {
            Some((wanted, ty)) if wanted != u64::from(ty.bytes()) => {
                return mismatch(ty.bytes().into(), wanted);
            }
            Some((_, ty)) => ty,
            None if let Some(id) = part => self.function().register(id).ty,
            None => self.natural_type(expr).unwrap_or(Type::B32),
        };
        let part = expr.name().zip(part).map(|(name, id)| self.check_register(name, id, ty, false));
        if is_result {
            into.writes.push(match part {
                Some(id) => Write { register: Some(id?), ty },
                None => self.write(expr, ty, false)?,
            });
            Ok(Passed::Operand(into.writes.len() - 1))
        } else {
            let value = match part {
                Some(id) => Value::Register(id?),
                None => self.value(expr, ty, false)?,
            };
            into.reads.push(Read { value, ty });
            Ok(Passed::Operand(into.reads.len() - 1))
        }
    }
}
