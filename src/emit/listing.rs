//! The IR, with every name resolved and every operand typed.

use super::{commas, defined, keyword, labels, mnemonic};
use crate::base::diagnostic::plural;
use crate::base::number::show;
use crate::ir::{
    Address, Callee, Detail, Function, Instruction, Module, Parameter, Passed, Read, Value,
    Variable, Write,
};

/// The module's variables, then each function's registers and numbered instructions.
pub fn ir(module: &Module) -> String {
    let variables = module.variables.iter().map(|variable| describe(module, variable) + "\n");
    let functions = defined(module).map(|function| Listing { module, function }.text());
    let sections = std::iter::once(variables.collect::<String>()).chain(functions);
    sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn describe(module: &Module, variable: &Variable) -> String {
    let Variable { name, space, element, align, .. } = variable;
    let size = variable.bytes.map_or("dynamic size".into(), |bytes| plural(bytes, "byte"));
    let owner = variable.owner.map(|id| format!(", in {}", module.function(id).name));
    let initialized = if variable.initial.is_empty() { "" } else { ", initialised" };
    let owner = owner.unwrap_or_default();
    format!("{space} {name}: {element}, {size}, aligned to {align}{initialized}{owner}")
}

struct Listing<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Listing<'_> {
    fn text(&self) -> String {
        let Self { module, function } = *self;
        let list = |list: &[Parameter]| commas(list.iter().map(|&one| self.parameter(one)));
        let keyword = keyword(function);
        let parameters = list(&function.parameters);
        let mut text = format!("{keyword} {}({parameters})", function.name);
        if !function.results.is_empty() {
            text += &format!(" -> ({})", list(&function.results));
        }
        text += "\n";
        for register in &function.registers {
            text += &format!("  register {}: {}\n", register.name, register.ty);
        }
        for (at, (instruction, label)) in function.code.iter().zip(labels(function)).enumerate() {
            text.extend(label.map(|label| format!("{label}:\n")));
            let line = format!("line {}", module.sources.line(instruction.span));
            let place = commas([line].into_iter().chain(module.origin(instruction)));
            text += &format!("{at:>5}  {:<64} // {place}\n", self.instruction(instruction));
        }
        text
    }

    fn parameter(&self, parameter: Parameter) -> String {
        match parameter {
            Parameter::Register(id) => self.function.register(id).name.clone(),
            Parameter::Memory(id) => self.module.variable(id).name.clone(),
        }
    }

    fn instruction(&self, instruction: &Instruction) -> String {
        let mut writes: Vec<_> = instruction.writes.iter().map(|&one| self.write(one)).collect();
        let mut reads: Vec<_> = instruction.reads.iter().map(|&one| self.read(one)).collect();
        match &instruction.detail {
            Detail::End => return "end".into(),
            Detail::Refused(why) => return format!("refused: {}", why.message),
            Detail::Targets(targets) => reads.extend(targets.iter().map(|at| format!("#{at}"))),
            Detail::Format(format) => reads.insert(0, format!("{format:?}")),
            Detail::Call(call) => {
                let pass = |passed: &Passed, operands: &[String]| match *passed {
                    Passed::Operand(at) => operands[at].clone(),
                    Passed::Memory(id) => self.module.variable(id).name.clone(),
                };
                let callee = match call.callee {
                    Callee::Direct(id) => &self.module.function(id).name,
                    Callee::Indirect => reads.last().map_or("", String::as_str),
                    Callee::Vprintf => "vprintf",
                    Callee::AssertFail => "__assertfail",
                    Callee::Malloc => "malloc",
                    Callee::Free => "free",
                };
                let arguments = commas(call.arguments.iter().map(|one| pass(one, &reads)));
                reads = vec![format!("{callee}({arguments})")];
                writes = call.results.iter().map(|one| pass(one, &writes)).collect();
            }
            Detail::Work(count) => reads.push(count.to_string()),
            Detail::None | Detail::Prelude(_) | Detail::Hints(_) => {}
        }
        let guard = instruction.guard.map(|guard| {
            let not = if guard.negated { "!" } else { "" };
            format!("@{not}{}", self.function.register(guard.register).name)
        });
        let results = (!writes.is_empty()).then(|| commas(writes) + " =");
        let addresses = instruction.addresses.iter().map(|address| self.address(address));
        let rest = [mnemonic(self.module, instruction), commas(addresses.chain(reads))];
        guard.into_iter().chain(results).chain(rest).collect::<Vec<_>>().join(" ")
    }

    fn write(&self, Write { register, ty }: Write) -> String {
        format!("{}:{ty}", register.map_or("_", |id| &self.function.register(id).name))
    }

    fn read(&self, Read { value, ty }: Read) -> String {
        let text = match value {
            Value::Register(id) => self.function.register(id).name.clone(),
            Value::Not(id) => format!("!{}", self.function.register(id).name),
            Value::Immediate(bits) => show(bits, ty),
            Value::Special(special) => special.name().into(),
            Value::Parameter(id) => self.module.variable(id).name.clone(),
            Value::Part { start, .. } => start.to_string(),
            Value::Function(id) => format!("&{}", self.module.function(id).name),
            Value::Variable { id, offset, generic } => {
                let offset = if offset == 0 { String::new() } else { format!("{offset:+}") };
                let address = format!("&{}{offset}", self.module.variable(id).name);
                if generic { format!("generic({address})") } else { address }
            }
        };
        format!("{text}:{ty}")
    }

    fn address(&self, address: &Address) -> String {
        let terms = address.terms.iter().map(|&(read, scale)| match scale {
            1 => self.read(read),
            _ => format!("{}*{scale}", self.read(read)),
        });
        let has_offset = address.offset != 0 || address.terms.is_empty();
        let parts: Vec<_> = terms.chain(has_offset.then(|| address.offset.to_string())).collect();
        format!("{}[{}]", address.space, parts.join(" + "))
    }
}
