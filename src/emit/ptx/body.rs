//! A function's declarations and instructions.

use indexmap::IndexMap;
use warpstep_isa::{Action, Opcode, Operand, Role, Space, Type};

use super::names::Names;
use super::{File, untyped};
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::emit::{commas, labels, mnemonic};
use crate::ir::{Detail, Function, Guard, Instruction, Read, RegisterId, Value, VariableId, Write};

const REGISTERS_PER_LINE: usize = 8;

pub struct Body<'a, 'b> {
    pub file: &'b mut File<'a>,
    pub function: &'a Function,
    names: Names,
    /// The name in PTX of each register, and of each label's instruction.
    registers: Vec<String>,
    labels: Vec<Option<String>>,
    /// The registers to declare, by type.
    declared: IndexMap<Type, Vec<String>>,
    /// The registers that a kernel's parameters are loaded into.
    parameters: IndexMap<VariableId, String>,
    /// The size of the buffer that holds the arguments of a `printf`.
    pub printf_bytes: u32,
    code: String,
    pub depth: usize,
}

impl<'a, 'b> Body<'a, 'b> {
    pub fn new(file: &'b mut File<'a>, function: &'a Function) -> Self {
        let mut names = Names::default();
        let labels = labels(function).into_iter().map(|name| Some(names.label(name?))).collect();
        let (registers, declared, parameters, code) = Default::default();
        let printf_bytes = 0;
        let depth = 1;
        let mut body = Self {
            file,
            function,
            names,
            registers,
            labels,
            declared,
            parameters,
            printf_bytes,
            code,
            depth,
        };
        body.registers =
            function.registers.iter().map(|one| body.declare(&one.name, one.ty)).collect();
        body
    }

    /// What stands between the braces. `variables` are the declarations of its memory.
    pub fn text(mut self, mut variables: Vec<String>) -> Fallible<String> {
        if let Some(refusal) = &self.function.refusal {
            return Err(refusal.clone());
        }
        self.receive_arguments();
        for (at, instruction) in self.function.code.iter().enumerate() {
            if let Some(label) = self.labels[at].clone() {
                self.place(&label);
            }
            self.instruction(instruction)?;
        }
        let code = std::mem::take(&mut self.code);
        for (ty, names) in std::mem::take(&mut self.declared) {
            let lines = names.chunks(REGISTERS_PER_LINE);
            lines.for_each(|names| self.line(format!(".reg .{ty} {};", names.join(", "))));
        }
        if self.printf_bytes > 0 {
            variables.push(format!(".local .align 8 .b8 $values[{}]", self.printf_bytes));
        }
        variables.iter().for_each(|variable| self.line(format!("{variable};")));
        self.code += "\n";
        for (id, register) in std::mem::take(&mut self.parameters) {
            let ty = untyped(self.file.module.variable(id).element);
            self.line(format!("ld.param.{ty} {register}, [{}];", self.file.variables[id.index()]));
        }
        Ok(self.code + &code)
    }

    pub fn line(&mut self, text: String) {
        self.code += &format!("{}{text}\n", "    ".repeat(self.depth));
    }

    fn place(&mut self, label: &str) {
        self.code += &format!("{label}:\n");
    }

    fn declare(&mut self, wanted: &str, ty: Type) -> String {
        let name = self.names.register(wanted);
        self.declared.entry(untyped(ty)).or_default().push(name.clone());
        name
    }

    pub fn temporary(&mut self, ty: Type) -> String {
        self.declare("tmp", ty)
    }

    /// Puts the result of one instruction in a new register.
    pub fn compute(&mut self, ty: Type, mnemonic: &str, operands: &str) -> String {
        let result = self.temporary(ty);
        self.line(format!("{mnemonic} {result}, {operands};"));
        result
    }

    pub fn fresh_label(&mut self, purpose: &str) -> String {
        self.names.label(purpose)
    }

    pub fn register(&self, id: RegisterId) -> String {
        self.registers[id.index()].clone()
    }

    pub fn parameter(&mut self, id: VariableId) -> String {
        if !self.parameters.contains_key(&id) {
            let variable = self.file.module.variable(id);
            let register = self.declare(&variable.name, variable.element);
            self.parameters.insert(id, register);
        }
        self.parameters[&id].clone()
    }

    fn guard(&self, guard: Option<Guard>) -> String {
        let text = |Guard { register, negated }| {
            format!("@{}{} ", if negated { "!" } else { "" }, self.register(register))
        };
        guard.map(text).unwrap_or_default()
    }

    /// Jumps over what `write` writes where the predicate holds.
    pub fn unless(&mut self, predicate: &str, write: impl FnOnce(&mut Self)) {
        let skip = self.fresh_label("skip");
        self.line(format!("@{predicate} bra {skip};"));
        write(self);
        self.place(&skip);
    }

    /// The steps of a call or a return cannot have guards, so they get a branch.
    fn guarded(&mut self, guard: Option<Guard>, write: impl FnOnce(&mut Self)) {
        let Some(Guard { register, negated }) = guard else { return write(self) };
        self.unless(
            &format!("{}{}", if negated { "" } else { "!" }, self.register(register)),
            write,
        );
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Fallible<()> {
        let guard = instruction.guard;
        match (&instruction.detail, instruction.action()) {
            (Detail::Refused(why), _) => return Err(why.clone()),
            (Detail::Work(count), _) => self.line(format!("// work {count}")),
            (Detail::Call(call), _) => self.guarded(guard, |body| body.call(instruction, call)),
            (Detail::Format(format), _) => {
                check_printf(instruction)?;
                self.guarded(guard, |body| body.printf(format, &instruction.reads));
            }
            (_, Action::Assert) => self.guarded(guard, |body| body.assert(instruction)),
            (_, Action::Return) if instruction.is_end() || !self.function.results.is_empty() => {
                self.guarded(guard, Self::return_results);
            }
            _ if instruction.form.modifiers.has("b128") => {
                self.guarded(guard, |body| body.on_128_bits(instruction))
            }
            _ => {
                let (mnemonic, operands) = self.operands(instruction);
                let text = format!("{}{mnemonic} {}", self.guard(guard), operands.join(", "));
                self.line(format!("{};", text.trim_end()));
            }
        }
        Ok(())
    }

    /// The IR has each `.b128` as two halves, and PTX wants one register.
    fn on_128_bits(&mut self, instruction: &Instruction) {
        let (mnemonic, mut operands) = self.operands(instruction);
        let mut unpacking = None;
        for (at, operand) in operands.iter_mut().enumerate().filter(|(_, it)| it.starts_with('{')) {
            let whole = self.names.register("whole");
            self.line(format!(".reg .b128 {whole};"));
            match at == 0 && !instruction.writes.is_empty() {
                true => unpacking = Some(format!("mov.b128 {operand}, {whole};")),
                false => self.line(format!("mov.b128 {whole}, {operand};")),
            }
            *operand = whole;
        }
        self.line(format!("{mnemonic} {};", operands.join(", ")));
        unpacking.into_iter().for_each(|line| self.line(line));
    }

    /// The parts of a vector must be equally wide, so its registers set the type of the rest.
    fn holder(&self, parts: impl Iterator<Item = Option<RegisterId>>) -> Option<Type> {
        parts.flatten().next().map(|id| self.function.register(id).ty)
    }

    /// The dotted word and its operands, after writing the instructions that prepare them.
    fn operands(&mut self, instruction: &Instruction) -> (String, Vec<String>) {
        let mut mnemonic = mnemonic(self.file.module, instruction);
        if instruction.addresses.iter().any(|address| address.space == Space::Local) {
            let local =
                |word| if Space::parse(word) == Some(Space::Param) { "local" } else { word };
            mnemonic = mnemonic.split('.').map(local).collect::<Vec<_>>().join(".");
        }
        let opcode = instruction.form.opcode;
        if let Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Not | Opcode::Cnot | Opcode::Shl =
            opcode
        {
            mnemonic = format!("{opcode}.{}", untyped(instruction.writes[0].ty));
        }
        let mut reads = instruction.reads.iter();
        let mut writes = instruction.writes.iter();
        let mut addresses = instruction.addresses.iter();
        let mut hints = match &instruction.detail {
            Detail::Hints(hints) => hints.iter(),
            _ => [].iter(),
        };
        let mut operands: Vec<String> = Vec::new();
        for (at, role) in instruction.form.roles.iter().enumerate() {
            let parts: Vec<_> = match *role {
                Role::CarryIn | Role::CarryOut => continue,
                Role::Second(_) => {
                    let second = writes.next().map(|&write| self.destination(write));
                    let first = operands.pop();
                    vec![first.into_iter().chain(second).collect::<Vec<_>>().join("|")]
                }
                Role::Address(_) => {
                    addresses.next().map(|one| self.address(one)).into_iter().collect()
                }
                Role::Ignored(_) => {
                    hints.next().map(|&hint| self.value(hint)).into_iter().collect()
                }
                // An arrival at another block's mbarrier can have no result.
                Role::Write(_)
                    if instruction.form.modifiers.has("shared::cluster")
                        && opcode == Opcode::Mbarrier =>
                {
                    vec!["_".into()]
                }
                Role::Write(Operand { count, .. }) => {
                    let parts: Vec<_> = writes.by_ref().take(count).collect();
                    let held = self.holder(parts.iter().map(|write| write.register));
                    parts
                        .into_iter()
                        .map(|&write| {
                            self.destination(Write { ty: held.unwrap_or(write.ty), ..write })
                        })
                        .collect()
                }
                Role::Read(Operand { count, .. }) => {
                    let parts: Vec<_> = reads.by_ref().take(count).collect();
                    let held = self.holder(parts.iter().map(|read| read.value.register()));
                    let one = |read: &Read| match (read.value, opcode) {
                        (
                            Value::Not(id),
                            Opcode::Setp
                            | Opcode::Set
                            | Opcode::Vote
                            | Opcode::Bar
                            | Opcode::Barrier,
                        ) => {
                            format!("!{}", self.register(id))
                        }
                        (Value::Special(special), Opcode::Mov)
                            if count == 1 && read.ty == special.ty() =>
                        {
                            special.name().into()
                        }
                        _ if count > 1 || needs_registers(opcode) => {
                            self.in_register(Read { ty: held.unwrap_or(read.ty), ..*read })
                        }
                        _ => self.value(*read),
                    };
                    parts.into_iter().map(one).collect()
                }
            };
            let braces = parts.len() > 1 || is_fragment(opcode, *role, at);
            operands.push(if braces { format!("{{{}}}", commas(parts)) } else { commas(parts) });
        }
        if let Detail::Targets(targets) = &instruction.detail {
            let labels = commas(targets.iter().filter_map(|&at| self.labels[at as usize].clone()));
            if matches!(instruction.action(), Action::Switch) {
                let list = self.fresh_label("cases");
                self.line(format!("{list}: .branchtargets {labels};"));
                operands.push(list);
            } else {
                operands.push(labels);
            }
        }
        (mnemonic, operands)
    }
}

fn needs_registers(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Brx
            | Opcode::Mma
            | Opcode::StMatrix
            | Opcode::MovMatrix
            | Opcode::IsSpaceP
            | Opcode::Cvta
    )
}

/// A matrix's registers are in braces even when there is only one.
fn is_fragment(opcode: Opcode, role: Role, position: usize) -> bool {
    let is_value = matches!(role, Role::Read(_) | Role::Write(_));
    is_value
        && (matches!(opcode, Opcode::Mma | Opcode::LdMatrix | Opcode::StMatrix)
            || opcode == Opcode::Wmma && position < 2)
}

fn check_printf(instruction: &Instruction) -> Fallible<()> {
    const MOST_ARGUMENTS: usize = 32;
    if instruction.reads.len() > MOST_ARGUMENTS {
        let message = format!("on a GPU, `printf` takes at most {MOST_ARGUMENTS} arguments");
        return Err(Diagnostic::at(instruction.mnemonic, message));
    }
    Ok(())
}
