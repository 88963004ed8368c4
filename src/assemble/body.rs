//! A function's statements: scopes, labels, and the registers that `.sasm` leaves undeclared.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpstep_isa::{Dialect, Form, Kind, Role, Special, Type};

use super::Assembler;
use super::declarations::{Frame, new_register};
use super::roles::{pair_with_roles, parts};
use super::symbols::{self, Symbol};
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::ir::{
    Detail, Function, FunctionId, Instruction, Origin, Read, RegisterId, Value, Waiver, Write,
};
use crate::syntax::ast::{self, Expr, Name, Statement};
use crate::syntax::unescape;

pub struct Body<'a, 'b> {
    pub assembler: &'b mut Assembler<'a>,
    pub frame: Frame,
    pub dialect: Dialect,
    /// The labels of each `.branchtargets`.
    pub target_lists: Vec<&'a [Name<'a>]>,
    carry: Option<RegisterId>,
    /// Each label's name and place.
    labels: Vec<(String, u32)>,
    code: Vec<Instruction>,
    /// Branches, each with the label of its own join.
    own_joins: Vec<(u32, u32)>,
    origin: Option<Origin>,
    /// Where the last label stands.
    label_at: Option<usize>,
    /// Where code of no line starts, if it is right after a label. It goes with the next line.
    lineless_from: Option<usize>,
    /// The user's line for each line and column that a `.loc` has named.
    inlined: FxHashMap<(Origin, u32), Origin>,
}

pub fn assemble<'a>(
    assembler: &mut Assembler<'a>,
    id: FunctionId,
    parameters: symbols::Scope<'a>,
    written: &'a ast::Scope<'a>,
) {
    let mut body = Body {
        frame: Frame { function: id, bytes: assembler.module.function(id).frame_bytes },
        dialect: assembler.dialect(written.end),
        assembler,
        target_lists: Vec::new(),
        carry: None,
        labels: Vec::new(),
        code: Vec::with_capacity(written.statements.len() + 1),
        own_joins: Vec::new(),
        origin: None,
        label_at: None,
        lineless_from: None,
        inlined: FxHashMap::default(),
    };
    body.scope(written, parameters);
    let end = body.placeholder("ret", written.end, Detail::End);
    let Body { mut code, labels, own_joins, .. } = body;
    code.push(end);
    for instruction in &mut code {
        if let Detail::Targets(targets) = &mut instruction.detail {
            targets.iter_mut().for_each(|target| *target = labels[*target as usize].1);
        }
    }
    let function = &mut assembler.module.functions[id.index()];
    function.code = code;
    function.own_joins =
        own_joins.into_iter().map(|(branch, label)| (branch, labels[label as usize].1)).collect();
    function.labels = labels;
}

impl<'a> Body<'a, '_> {
    pub fn function(&self) -> &Function {
        self.assembler.module.function(self.frame.function)
    }

    /// For the branch that is being assembled.
    pub fn join_next(&mut self, label: u32) {
        self.own_joins.push((self.code.len() as u32, label));
    }

    /// It is for the instruction before it on its line, or else for the next one.
    fn waive(&mut self, written: &ast::Waiver<'_>) -> Fallible<()> {
        let reason = unescape(written.reason.text, written.reason.span)?;
        if reason.trim().is_empty() {
            return Err(Diagnostic::at(written.reason.span, "a waiver needs a reason"));
        }
        // A grader includes a student's file with `as`, and it is not for the student to waive.
        if self.assembler.units[written.span.file as usize].prefix.is_some() {
            return Ok(());
        }
        let line = |span| self.assembler.sources.line(span);
        let follows = self.code.last().is_some_and(|last| line(last.span) == line(written.span));
        let waiver = Waiver {
            span: written.span,
            kind: self.assembler.words(&written.kind),
            reason,
            function: self.frame.function,
            instruction: self.code.len() as u32 - u32::from(follows),
        };
        self.assembler.module.waivers.push(waiver);
        Ok(())
    }

    pub fn carry(&mut self, span: Span) -> RegisterId {
        let name = Name { text: "%carry", span };
        *self.carry.get_or_insert_with(|| {
            self.assembler.add_register(self.frame.function, name, Type::Pred)
        })
    }

    /// Adds an instruction that computes an operand of the one being assembled, and gives its result.
    pub fn prelude(
        &mut self,
        mnemonic: String,
        span: Span,
        ty: Type,
        reads: &[Read],
    ) -> Fallible<Value> {
        let form = warpstep_isa::decode(&mnemonic, &[], Dialect::Ptx).map_err(|_| {
            Diagnostic::at(span, format!("this sum cannot be an operand of type {ty}"))
        })?;
        let name = Name { text: "%operand", span };
        let register = self.assembler.add_register(self.frame.function, name, ty);
        self.code.push(Instruction {
            origin: self.origin,
            writes: [Write { register: Some(register), ty }].into_iter().collect(),
            reads: reads.into(),
            detail: Detail::Prelude(mnemonic),
            ..bare(form.into(), span, span)
        });
        Ok(Value::Register(register))
    }

    pub fn find(&mut self, name: Name<'a>) -> Option<Symbol> {
        let registers = &mut self.assembler.module.functions[self.frame.function.index()].registers;
        let found = self.assembler.symbols.find_or_create(name, |range| {
            new_register(registers, Name { span: range.span, ..name }, range.ty, range.vector)
        });
        found.or_else(|| {
            let (text, part) = name.text.split_once('.')?;
            let Symbol::Vector(first, count) = self.find(Name { text, ..name })? else {
                return None;
            };
            let index = ["xr", "yg", "zb", "wa"]
                .iter()
                .position(|names| part.len() == 1 && names.contains(part))?;
            ((index as u32) < count).then_some(Symbol::Register(RegisterId(first.0 + index as u32)))
        })
    }

    fn scope(&mut self, written: &'a ast::Scope<'a>, names: symbols::Scope<'a>) {
        let frame_bytes = self.frame.bytes;
        self.assembler.symbols.scopes.push(names);
        // PTX may use an outer register before an inner one of the same name is declared.
        let declares_first = self.dialect == Dialect::Sasm;
        let mut next_label = self.labels.len();
        for statement in &written.statements {
            let hoisted = self.hoist(statement, declares_first);
            self.assembler.report(hoisted);
        }
        if declares_first {
            for statement in &written.statements {
                if let Statement::Instruction(instruction) = statement {
                    self.declare_written(instruction);
                }
            }
        }
        for statement in &written.statements {
            match statement {
                Statement::Instruction(instruction) => self.add(instruction),
                Statement::Label(_) => {
                    self.labels[next_label].1 = self.code.len() as u32;
                    next_label += 1;
                    self.label_at = Some(self.code.len());
                    self.lineless_from = None;
                }
                Statement::Variables(declaration) if !declares_first => {
                    let declared = self.assembler.declare(declaration, Some(&mut self.frame));
                    self.assembler.report(declared);
                }
                Statement::Waiver(waiver) => {
                    let added = self.waive(waiver);
                    self.assembler.report(added);
                }
                Statement::Line(line) => self.line(*line),
                Statement::Scope(inner) => self.scope(inner, symbols::Scope::default()),
                _ => {}
            }
        }
        self.assembler.symbols.scopes.pop();
        self.frame.bytes = frame_bytes;
    }

    /// Declares what may be used above the statement that defines it.
    fn hoist(&mut self, statement: &'a Statement<'a>, variables: bool) -> Fallible<()> {
        let symbols = &mut self.assembler.symbols;
        match statement {
            Statement::Label(name) => {
                self.labels.push((name.text.to_owned(), 0));
                symbols.declare(*name, Symbol::Label(self.labels.len() as u32 - 1))
            }
            Statement::Targets(name, labels) => {
                self.target_lists.push(labels);
                symbols.declare(*name, Symbol::Targets(self.target_lists.len() - 1))
            }
            Statement::Variables(declaration) if variables => {
                self.assembler.declare(declaration, Some(&mut self.frame))
            }
            Statement::Broken(span) => {
                symbols.excuse(self.assembler.sources.text(*span));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A `.sasm` register takes the type of its first write.
    fn declare_written(&mut self, written: &'a ast::Instruction<'a>) {
        let Ok(destinations) = self.destinations(written) else {
            return self.excuse_registers(written);
        };
        for (expr, ty) in destinations {
            let is_new = |name: &Name<'_>| name.text.starts_with('%') && !name.text.contains('.');
            let Some(name) = expr.name().filter(is_new) else {
                // With its operands swapped, a load still means to write its register.
                if expr.name().is_none() {
                    self.excuse_registers(written);
                }
                continue;
            };
            if Special::parse(name.text).is_none() && self.find(name).is_none() {
                // There is no 8-bit arithmetic, so bytes land in a register that has some.
                let ty = match (ty.bits(), ty.kind()) {
                    (8, Kind::Signed) => Type::S32,
                    (8, _) => Type::U32,
                    _ => ty,
                };
                let id = self.assembler.add_register(self.frame.function, name, ty);
                let declared = self.assembler.symbols.declare(name, Symbol::Register(id));
                self.assembler.report(declared);
            }
        }
    }

    /// An instruction with an error may have meant to write any register that it names.
    fn excuse_registers(&mut self, written: &ast::Instruction<'_>) {
        let words =
            self.assembler.sources.text(written.span).split([',', '(', '{', '|', ' ', '\t', '\n']);
        words
            .filter(|word| word.starts_with('%'))
            .for_each(|word| self.assembler.symbols.excuse(word));
    }

    fn destinations(
        &mut self,
        written: &'a ast::Instruction<'a>,
    ) -> Fallible<Vec<(&'a Expr<'a>, Type)>> {
        let form = self.form(written)?;
        if matches!(form.action, warpstep_isa::Action::Call) {
            return self.call_destinations(written);
        }
        let mut found = Vec::new();
        for (role, expr) in pair_with_roles(&form, written)? {
            match (role, expr) {
                (Role::Write(operand), Some(expr)) => {
                    found.extend(parts(expr).iter().map(|part| (part, operand.ty)))
                }
                (Role::Second(ty), Some(expr)) => found.push((expr, ty)),
                _ => {}
            }
        }
        Ok(found)
    }

    fn add(&mut self, written: &'a ast::Instruction<'a>) {
        let instruction = match self.instruction(written) {
            Ok(Instruction { detail: Detail::Work(0), .. }) => return,
            Ok(instruction) => instruction,
            Err(error) if self.dialect == Dialect::Ptx && !symbols::is_consequence(&error) => {
                self.placeholder("trap", written.span, Detail::Refused(error))
            }
            Err(error) => {
                // An undefined name is reported once in a function.
                let blamed = error.span().map(|span| self.assembler.sources.text(span));
                self.assembler.symbols.excuse(blamed.unwrap_or_default());
                return self.assembler.errors.push(*error);
            }
        };
        self.code.push(Instruction { origin: self.origin, ..instruction });
    }

    fn placeholder(&self, opcode: &str, span: Span, detail: Detail) -> Instruction {
        let form = warpstep_isa::decode(opcode, &[], Dialect::Ptx).expect("a built-in opcode");
        Instruction { detail, origin: self.origin, ..bare(form.into(), span, span) }
    }

    /// `.loc FILE LINE COLUMN`. Code inlined from another file is put down to the line that called
    /// it, since the user's line says more than a line of a system header.
    fn line(&mut self, line: Name<'a>) {
        let Some(text) = line.text.strip_prefix(".loc") else { return };
        let place = |text: &str| {
            let mut numbers =
                text.split([' ', '\t', ',']).filter_map(|word| word.parse::<u32>().ok());
            let file = *self.assembler.origin_files.get(&(line.span.file, numbers.next()?))?;
            let line = numbers.next().filter(|&line| line != 0)?;
            Some((Origin { file, line }, numbers.next().unwrap_or(0)))
        };
        let (text, caller) = text.split_once("inlined_at").unwrap_or((text, ""));
        let own = place(text);
        // The caller may itself be inlined, in which case an earlier `.loc` says where.
        let caller = place(caller).map(|at| self.inlined.get(&at).copied().unwrap_or(at.0));
        // nvcc leaves out `inlined_at` when it comes back to a place.
        let caller = caller.or_else(|| self.inlined.get(&own?).copied());
        let at_home = |own: &Origin| caller.is_none_or(|caller| caller.file == own.file);
        self.origin = own.map(|(own, _)| own).filter(at_home).or(caller).or(self.origin);
        self.inlined.extend(own.zip(self.origin));
        if own.is_none() {
            self.lineless_from =
                self.lineless_from.or(self.label_at.filter(|&at| at == self.code.len()));
        } else if let Some(from) = self.lineless_from.take() {
            self.code[from..].iter_mut().for_each(|lineless| lineless.origin = self.origin);
        }
    }
}

/// An instruction with no operands yet.
pub fn bare(form: Arc<Form>, mnemonic: Span, span: Span) -> Instruction {
    Instruction {
        form,
        mnemonic,
        span,
        origin: None,
        guard: None,
        writes: SmallVec::new(),
        reads: SmallVec::new(),
        addresses: Vec::new(),
        detail: Detail::None,
    }
}
