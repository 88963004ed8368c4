//! PTX that `ptxas` accepts: everything that `.sasm` leaves unsaid, spelled out.

mod body;
mod calls;
mod names;
mod operands;
mod target;

use indexmap::IndexSet;
use warpstep_isa::{Kind, Space, Type};

use super::commas;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::number::from_bytes;
use crate::base::warp_size::WarpSize;
use crate::ir::{FunctionId, Module, Parameter, Relocation, Value, VariableId};
use body::Body;
use calls::{BuiltIn, Slot};
use names::Names;

/// The whole module as one PTX file. It fails on PTX that the assembler refused.
pub fn ptx(module: &Module) -> Fallible<String> {
    if module.warp_size != WarpSize::FULL {
        let lanes = module.warp_size.lanes();
        return Err(Diagnostic::new(format!(
            "PTX assumes warps of 32 lanes, and this program's have {lanes}"
        )));
    }
    let mut names = Names::default();
    let functions = module.functions.iter().map(|function| match BuiltIn::declared_by(function) {
        Some(built_in) => built_in.name().to_owned(),
        None => names.unique(&function.name),
    });
    let functions = functions.collect();
    let variables = module.variables.iter().map(|variable| match variable.owner {
        Some(owner) => {
            let owner = module.function(owner).name.as_str();
            let own = variable.name.strip_prefix(owner).and_then(|rest| rest.strip_prefix('_'));
            names.unique(&format!("{owner}_{}", own.unwrap_or(&variable.name)))
        }
        None => names.unique(&variable.name),
    });
    let variables = variables.collect();
    let (strings, built_ins) = Default::default();
    File { module, functions, variables, strings, built_ins }.text()
}

struct File<'a> {
    module: &'a Module,
    /// The name in PTX of each of the module's functions.
    functions: Vec<String>,
    variables: Vec<String>,
    /// The strings and built-in functions that the bodies written so far need.
    strings: IndexSet<String>,
    built_ins: IndexSet<BuiltIn>,
}

impl File<'_> {
    fn text(mut self) -> Fallible<String> {
        let module = self.module;
        let mut owned = vec![Vec::new(); module.functions.len()];
        let mut variables = String::new();
        for (id, variable) in (0..).map(VariableId).zip(&module.variables) {
            let is_private = !matches!(variable.space, Space::Global | Space::Const);
            match variable.owner.filter(|_| is_private && variable.bytes.is_some()) {
                Some(_) if variable.space == Space::Param => {}
                Some(owner) => owned[owner.index()].push(self.variable(id)),
                None => variables += &format!("{};\n", self.variable(id)),
            }
        }
        let mut prototypes = String::new();
        let mut bodies = String::new();
        for (id, declarations) in module.function_ids().zip(owned) {
            let function = module.function(id);
            let signature = self.signature(id);
            if function.has_body {
                let body = Body::new(&mut self, function).text(declarations)?;
                bodies += &format!("\n{signature}\n{{\n{body}}}\n");
            }
            if !function.is_kernel && BuiltIn::declared_by(function).is_none() {
                prototypes += &format!("{signature};\n");
            }
        }
        prototypes.extend(self.built_ins.iter().map(|built_in| built_in.prototype()));
        for (number, text) in self.strings.iter().enumerate() {
            let bytes = commas(text.bytes().chain([0]).map(|byte| byte.to_string()));
            let name = names::string(number);
            let length = text.len() + 1;
            variables += &format!("// {}\n", text.as_bytes().escape_ascii());
            variables += &format!(".global .b8 {name}[{length}] = {{{bytes}}};\n");
        }
        let sections = [target::header(module)?, prototypes, variables];
        let sections: Vec<_> = sections.into_iter().filter(|text| !text.is_empty()).collect();
        Ok(sections.join("\n") + &bodies)
    }

    fn signature(&self, id: FunctionId) -> String {
        let function = self.module.function(id);
        let name = &self.functions[id.index()];
        if !function.is_kernel {
            let slots = |list| Slot::all(self.module, function, list);
            let results = slots(&function.results);
            let parameters = slots(&function.parameters);
            let linkage = if function.has_body { "" } else { ".extern " };
            return format!("{linkage}.func {}", calls::signature(&results, name, &parameters));
        }
        let parameters =
            commas(function.parameters.iter().filter_map(|parameter| match parameter {
                Parameter::Memory(id) => Some(self.variable(*id)),
                Parameter::Register(_) => None,
            }));
        let mut text = format!(".visible .entry {name}({parameters})");
        text.extend(function.max_threads.map(|threads| format!(" .maxntid {threads}")));
        text.extend(function.required_block.map(|[x, y, z]| format!(" .reqntid {x}, {y}, {z}")));
        text.extend(function.max_registers.map(|registers| format!(" .maxnreg {registers}")));
        text
    }

    /// A declaration, without its semicolon.
    fn variable(&self, id: VariableId) -> String {
        let variable = self.module.variable(id);
        let name = &self.variables[id.index()];
        let space = variable.space;
        let align = variable.align;
        let size = variable.element.bytes();
        let element = match variable.element {
            Type::F16 if space == Space::Param => Type::F16,
            other if has_literals(other) => other,
            other => untyped(other),
        };
        let declared = match variable.bytes.map(|bytes| bytes / u64::from(size)) {
            None => return format!(".extern .shared .align {} .b8 {name}[]", align.max(16)),
            Some(1) if space == Space::Param => return format!(".param .{element} {name}"),
            Some(length) => format!(".{space} .align {align} .{element} {name}[{}]", length.max(1)),
        };
        let values = variable.initial.chunks(size as usize);
        let mut values: Vec<_> = values.map(|bytes| literal(from_bytes(bytes), element)).collect();
        for relocation in &variable.relocations {
            values[relocation.at / size as usize] = self.relocation(relocation);
        }
        if values.is_empty() { declared } else { format!("{declared} = {{{}}}", commas(values)) }
    }

    fn relocation(&self, Relocation { bytes, target, .. }: &Relocation) -> String {
        let address = match *target {
            Value::Variable { id, offset, generic } => {
                let name = &self.variables[id.index()];
                displaced(&if generic { format!("generic({name})") } else { name.clone() }, offset)
            }
            Value::Function(id) => self.functions[id.index()].clone(),
            _ => unreachable!("only variables and functions have addresses"),
        };
        match bytes.len() {
            1 => format!("{:#X}({address})", 0xff_u64 << (8 * bytes.start)),
            _ => address,
        }
    }
}

fn displaced(base: &str, offset: i64) -> String {
    if offset == 0 { base.to_owned() } else { format!("{base}+{offset}") }
}

/// The type of the same width that goes with every other.
fn untyped(ty: Type) -> Type {
    match ty.bits() {
        1 => Type::Pred,
        8 => Type::B8,
        16 => Type::B16,
        32 => Type::B32,
        _ => Type::B64,
    }
}

fn has_literals(ty: Type) -> bool {
    match ty.kind() {
        Kind::Float => matches!(ty, Type::F32 | Type::F64),
        _ => !matches!(ty, Type::Pred | Type::U16x2 | Type::S16x2),
    }
}

/// Floats are written as their bits, so that nothing is rounded twice.
fn literal(bits: u64, ty: Type) -> String {
    match (ty, ty.kind()) {
        (Type::F32, _) => format!("0f{bits:08X}"),
        (Type::F64, _) => format!("0d{bits:016X}"),
        (_, Kind::Signed) => (ty.extend(bits) as i64).to_string(),
        (_, Kind::Bits) if bits > 0xff => format!("{bits:#x}"),
        _ => bits.to_string(),
    }
}
