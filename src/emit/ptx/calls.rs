//! The calling convention, and `printf` and `assert`, which are calls in PTX.
//!
//! Every argument and result travels in a `.param` slot of its own. The IR keeps a function's
//! `.param` variables in its frame, so they are printed as `.local` and copied to and from slots.

use warpstep_isa::{Kind, Type};

use super::body::Body;
use super::{displaced, names, untyped};
use crate::emit::commas;
use crate::ir::{
    Call, Callee, Function, Instruction, Module, Parameter, Passed, Read, Value, VariableId, Write,
};

/// A function that the CUDA runtime defines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum BuiltIn {
    Vprintf,
    AssertFail,
    Malloc,
    Free,
}

impl BuiltIn {
    pub fn declared_by(function: &Function) -> Option<Self> {
        let name = function.name.rsplit('.').next().filter(|_| !function.has_body)?;
        [Self::Vprintf, Self::AssertFail, Self::Malloc, Self::Free]
            .into_iter()
            .find(|built_in| built_in.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Vprintf => "vprintf",
            Self::AssertFail => "__assertfail",
            Self::Malloc => "malloc",
            Self::Free => "free",
        }
    }

    fn slots(self) -> (Vec<Slot>, Vec<Slot>) {
        let int = Slot::of(Type::B32);
        let pointer = Slot::of(Type::B64);
        match self {
            Self::Malloc => (vec![pointer], vec![pointer]),
            Self::Free => (Vec::new(), vec![pointer]),
            Self::Vprintf => (vec![int], vec![pointer; 2]),
            Self::AssertFail => (Vec::new(), vec![pointer, pointer, int, pointer, pointer]),
        }
    }

    pub fn prototype(self) -> String {
        let (results, parameters) = self.slots();
        format!(".extern .func {};\n", signature(&results, self.name(), &parameters))
    }
}

#[derive(Clone, Copy)]
pub struct Slot {
    bytes: u32,
    align: u32,
    is_scalar: bool,
}

impl Slot {
    fn of(ty: Type) -> Self {
        let bytes = if ty == Type::Pred { 4 } else { ty.bytes() };
        Self { bytes, align: bytes, is_scalar: true }
    }

    fn holding(module: &Module, id: VariableId) -> Self {
        let variable = module.variable(id);
        match variable.bytes.unwrap_or(0) as u32 {
            bytes if bytes == variable.element.bytes() => Self::of(variable.element),
            bytes => Self { bytes, align: variable.align, is_scalar: false },
        }
    }

    pub fn all(module: &Module, function: &Function, list: &[Parameter]) -> Vec<Self> {
        let slot = |parameter: &Parameter| match *parameter {
            Parameter::Register(id) => Self::of(function.register(id).ty),
            Parameter::Memory(id) => Self::holding(module, id),
        };
        list.iter().map(slot).collect()
    }

    fn declare(self, name: &str) -> String {
        match self {
            // The convention widens what is smaller than 32 bits.
            Self { is_scalar: true, bytes, .. } => format!(".param .b{} {name}", bytes.max(4) * 8),
            Self { bytes, align, .. } => {
                format!(".param .align {align} .b8 {name}[{}]", bytes.max(1))
            }
        }
    }
}

pub fn signature(results: &[Slot], name: &str, parameters: &[Slot]) -> String {
    let list = |slots: &[Slot], stem: &str| {
        commas(slots.iter().enumerate().map(|(at, slot)| slot.declare(&format!("{stem}{at}"))))
    };
    let parameters = list(parameters, "$in");
    match Packed::new(results) {
        Some(packed) => format!("({}) {name}({parameters})", packed.whole.declare("$out")),
        None => format!("{name}({parameters})"),
    }
}

/// A function may have one result only, so several share a slot.
struct Packed {
    whole: Slot,
    offsets: Vec<u32>,
}

impl Packed {
    fn new(results: &[Slot]) -> Option<Self> {
        let mut whole = *results.first()?;
        let mut offsets = vec![0];
        for slot in &results[1..] {
            let offset = whole.bytes.next_multiple_of(slot.align);
            whole = Slot {
                bytes: offset + slot.bytes,
                align: whole.align.max(slot.align),
                is_scalar: false,
            };
            offsets.push(offset);
        }
        Some(Self { whole, offsets })
    }
}

/// What fills a slot.
enum Source {
    /// A register or literal.
    Operand(String, Type),
    Memory(VariableId),
}

/// What a slot is emptied into.
enum Sink {
    Register(Write),
    Memory(VariableId),
}

/// A slot, its name, and an offset from that.
type Place<'a> = (Slot, &'a str, u32);

impl Body<'_, '_> {
    fn store(&mut self, place @ (_, name, offset): Place<'_>, source: &Source) {
        let to = displaced(name, offset.into());
        match source {
            Source::Memory(id) => self.copy(place, *id, true),
            Source::Operand(predicate, Type::Pred) => {
                let number = self.compute(Type::B32, "selp.b32", &format!("1, 0, {predicate}"));
                self.line(format!("st.param.b32 [{to}], {number};"));
            }
            Source::Operand(value, ty) => {
                self.line(format!("st.param.{} [{to}], {value};", untyped(*ty)))
            }
        }
    }

    fn load(&mut self, place @ (_, name, offset): Place<'_>, sink: &Sink) {
        let from = format!("[{}]", displaced(name, offset.into()));
        let write = match *sink {
            Sink::Memory(id) => return self.copy(place, id, false),
            Sink::Register(write) => write,
        };
        let register = self.destination(write);
        if write.ty == Type::Pred {
            let number = self.compute(Type::B32, "ld.param.b32", &from);
            self.line(format!("setp.ne.b32 {register}, {number}, 0;"));
        } else {
            self.line(format!("ld.param.{} {register}, {from};", untyped(write.ty)));
        }
    }

    fn copy(&mut self, (slot, name, start): Place<'_>, id: VariableId, into_slot: bool) {
        let variable = self.file.module.variable(id);
        let bytes = variable.bytes.unwrap_or(0) as u32;
        let step = 1 << (slot.align | variable.align | bytes | 8).trailing_zeros();
        let bits = step * 8;
        let register = self.temporary(if step == 8 { Type::B64 } else { Type::B32 });
        for offset in (0..bytes).step_by(step) {
            let slot = ("param", displaced(name, (start + offset).into()));
            let frame = ("local", displaced(&self.file.variables[id.index()], offset.into()));
            let (from, to) = if into_slot { (frame, slot) } else { (slot, frame) };
            self.line(format!("ld.{}.b{bits} {register}, [{}];", from.0, from.1));
            self.line(format!("st.{}.b{bits} [{}], {register};", to.0, to.1));
        }
    }

    pub fn receive_arguments(&mut self) {
        let function = self.function;
        let parameters = if function.is_kernel { &[][..] } else { &function.parameters };
        let slots = Slot::all(self.file.module, function, parameters);
        for (at, (parameter, slot)) in parameters.iter().zip(slots).enumerate() {
            let sink = match *parameter {
                Parameter::Register(id) => {
                    Sink::Register(Write { register: Some(id), ty: function.register(id).ty })
                }
                Parameter::Memory(id) => Sink::Memory(id),
            };
            self.load((slot, &format!("$in{at}"), 0), &sink);
        }
    }

    pub fn return_results(&mut self) {
        let function = self.function;
        let slots = Slot::all(self.file.module, function, &function.results);
        let offsets = Packed::new(&slots).into_iter().flat_map(|packed| packed.offsets);
        for ((result, slot), offset) in function.results.iter().zip(slots).zip(offsets) {
            let source = match *result {
                Parameter::Register(id) => {
                    Source::Operand(self.register(id), function.register(id).ty)
                }
                Parameter::Memory(id) => Source::Memory(id),
            };
            self.store((slot, "$out", offset), &source);
        }
        self.line("ret;".into());
    }

    pub fn call(&mut self, instruction: &Instruction, call: &Call) {
        let module = self.file.module;
        let reads = &instruction.reads;
        let writes = &instruction.writes;
        let source = |passed: &Passed| match *passed {
            Passed::Operand(at) => Source::Operand(self.in_register(reads[at]), reads[at].ty),
            Passed::Memory(id) => Source::Memory(id),
        };
        let sources: Vec<_> = call.arguments.iter().map(source).collect();
        let sink = |passed: &Passed| match *passed {
            Passed::Operand(at) => Sink::Register(writes[at]),
            Passed::Memory(id) => Sink::Memory(id),
        };
        let sinks: Vec<_> = call.results.iter().map(sink).collect();
        match call.callee {
            Callee::Vprintf => self.call_built_in(BuiltIn::Vprintf, &sources, &sinks),
            Callee::AssertFail => self.call_built_in(BuiltIn::AssertFail, &sources, &sinks),
            Callee::Malloc => self.call_built_in(BuiltIn::Malloc, &sources, &sinks),
            Callee::Free => self.call_built_in(BuiltIn::Free, &sources, &sinks),
            Callee::Direct(id) => {
                let callee = module.function(id);
                let slots = |list| Slot::all(module, callee, list);
                let slots = (slots(&callee.results), slots(&callee.parameters));
                self.sequence(
                    &self.file.functions[id.index()].clone(),
                    "",
                    slots,
                    &sources,
                    &sinks,
                );
            }
            Callee::Indirect => {
                let slots = |list: &[Passed], ty: &dyn Fn(usize) -> Type| -> Vec<_> {
                    let slot = |passed: &Passed| match *passed {
                        Passed::Operand(at) => Slot::of(ty(at)),
                        Passed::Memory(id) => Slot::holding(module, id),
                    };
                    list.iter().map(slot).collect()
                };
                let slots = (
                    slots(&call.results, &|at| writes[at].ty),
                    slots(&call.arguments, &|at| reads[at].ty),
                );
                let pointer = self.in_register(reads[reads.len() - 1]);
                let prototype = self.fresh_label("prototype");
                self.line(format!(
                    "{prototype}: .callprototype {};",
                    signature(&slots.0, "_ ", &slots.1)
                ));
                self.sequence(&pointer, &format!(", {prototype}"), slots, &sources, &sinks);
            }
        }
    }

    fn call_built_in(&mut self, callee: BuiltIn, sources: &[Source], sinks: &[Sink]) {
        self.file.built_ins.insert(callee);
        self.sequence(callee.name(), "", callee.slots(), sources, sinks);
    }

    fn sequence(
        &mut self,
        callee: &str,
        prototype: &str,
        (results, parameters): (Vec<Slot>, Vec<Slot>),
        sources: &[Source],
        sinks: &[Sink],
    ) {
        self.line("{".into());
        self.depth += 1;
        let names: Vec<_> = (0..parameters.len()).map(|at| format!("$argument{at}")).collect();
        for ((name, slot), source) in names.iter().zip(parameters).zip(sources) {
            self.line(slot.declare(name) + ";");
            self.store((slot, name, 0), source);
        }
        let call = format!("{callee}, ({}){prototype}", names.join(", "));
        if let Some(Packed { whole, offsets }) = Packed::new(&results) {
            self.line(whole.declare("$result") + ";");
            self.line(format!("call ($result), {call};"));
            for ((slot, offset), sink) in results.into_iter().zip(offsets).zip(sinks) {
                self.load((slot, "$result", offset), sink);
            }
        } else {
            self.line(format!("call {call};"));
        }
        self.depth -= 1;
        self.line("}".into());
    }

    fn string(&mut self, text: &str) -> Source {
        let (number, _) = self.file.strings.insert_full(text.to_owned());
        Source::Operand(
            self.compute(Type::U64, "cvta.global.u64", &names::string(number)),
            Type::U64,
        )
    }

    pub fn printf(&mut self, format: &str, arguments: &[Read]) {
        let mut end: u32 = 0;
        for &argument in arguments {
            let (register, ty) = self.promoted(argument);
            let offset = end.next_multiple_of(ty.bytes());
            self.line(format!(
                "st.local.{ty} [{}], {register};",
                displaced("$values", offset.into())
            ));
            end = offset + ty.bytes();
        }
        self.printf_bytes = self.printf_bytes.max(end);
        let values = match end {
            0 => "0".into(),
            _ => self.compute(Type::U64, "cvta.local.u64", "$values"),
        };
        let sources = [self.string(format), Source::Operand(values, Type::U64)];
        self.call_built_in(BuiltIn::Vprintf, &sources, &[]);
    }

    /// As C promotes a variadic argument.
    fn promoted(&mut self, read: Read) -> (String, Type) {
        let value = self.in_register(read);
        let (ty, mnemonic, operands) = match (read.ty, read.ty.kind()) {
            (Type::Pred, _) => (Type::B32, "selp.b32".into(), format!("1, 0, {value}")),
            (Type::Bf16, _) => {
                let zero = self.in_register(Read { value: Value::Immediate(0), ty: Type::B16 });
                let single = self.compute(Type::F32, "mov.b32", &format!("{{{zero}, {value}}}"));
                (Type::B64, "cvt.f64.f32".into(), single)
            }
            (Type::F16, _) => (Type::B64, "cvt.f64.f16".into(), value),
            (Type::F32 | Type::Tf32, _) => (Type::B64, "cvt.f64.f32".into(), value),
            (ty, _) if ty.bits() >= 32 => return (value, untyped(ty)),
            (ty, Kind::Signed) => (Type::B32, format!("cvt.s32.{ty}"), value),
            (ty, _) => (Type::B32, format!("cvt.u32.u{}", ty.bits()), value),
        };
        (self.compute(ty, &mnemonic, &operands), ty)
    }

    pub fn assert(&mut self, instruction: &Instruction) {
        let sources = &self.file.module.sources;
        let span = instruction.span;
        let holds = self.in_register(instruction.reads[0]);
        self.unless(&holds, |body| {
            let arguments = [
                body.string(&sources.compact(span)),
                body.string(&sources.file(span).name),
                Source::Operand(sources.line(span).to_string(), Type::U32),
                body.string(&body.function.name),
                Source::Operand("1".into(), Type::U64),
            ];
            body.call_built_in(BuiltIn::AssertFail, &arguments, &[]);
            // Says that the call never returns, so that it delays no reconvergence.
            body.line("trap;".into());
        });
    }
}
