//! The assembled program: plain data with typed indices.

use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use warpstep_isa::{Action, Form, Space, Special, Type};

use crate::base::diagnostic::{Diagnostic, Sources, Span};
use crate::base::warp_size::WarpSize;
use crate::ir::debug::DebugInfo;
use crate::ir::flow::Flow;
use crate::ir::flow::loops::{self, Loop};
use crate::ir::{Origin, OriginFile};

/// The address of the shared memory that a GPU sets aside for cooperative groups. Here it is an
/// array, of a size that moves no other to different banks.
pub const RESERVED_SHARED: &str = "%reserved_smem_offset_1";

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// Into [`Module::functions`].
    FunctionId;
    /// Into [`Module::variables`].
    VariableId;
    /// Into its function's [`Function::registers`].
    RegisterId;
}

#[derive(Default)]
pub struct Module {
    pub sources: Sources,
    pub functions: Vec<Function>,
    /// Every named piece of memory, whatever its space and scope.
    pub variables: Vec<Variable>,
    pub origin_files: Vec<OriginFile>,
    pub warp_size: WarpSize,
    pub waivers: Vec<Waiver>,
    /// What its own PTX has.
    pub debug: DebugInfo,
    /// Gets what optimised code lacks, by compiling its source once more.
    pub debug_build: Option<(DebugBuild, OnceLock<DebugInfo>)>,
}

pub type DebugBuild = Box<dyn Fn(&Module) -> DebugInfo + Send + Sync + UnwindSafe + RefUnwindSafe>;

/// A `.waive`: one kind of the checker's findings does not count at one instruction.
pub struct Waiver {
    pub span: Span,
    pub kind: String,
    pub reason: String,
    pub function: FunctionId,
    /// Into that function's code.
    pub instruction: u32,
}

impl Module {
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }

    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.index()]
    }

    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub fn kernels(&self) -> impl Iterator<Item = FunctionId> {
        self.function_ids().filter(|&id| self.function(id).is_kernel && self.function(id).has_body)
    }

    /// A function's parameters and local memory, without what it passes to others.
    pub fn local_variables(&self, id: FunctionId) -> Vec<VariableId> {
        let function = self.function(id);
        let passed: Vec<_> = function.code.iter().flat_map(Instruction::passed_in_memory).collect();
        let is_result = |own| {
            function.results.iter().any(|it| matches!(it, Parameter::Memory(id) if *id == own))
        };
        let all = (0..).map(VariableId).zip(&self.variables);
        let own = all.filter(|(_, it)| {
            it.owner == Some(id) && matches!(it.space, Space::Local | Space::Param)
        });
        own.map(|(own, _)| own).filter(|own| !passed.contains(own) && !is_result(*own)).collect()
    }

    /// The variable that holds a byte of a function's frame, and the byte's offset in that.
    pub fn local_at(&self, function: FunctionId, offset: u32) -> Option<(VariableId, u32)> {
        self.local_variables(function).into_iter().find_map(|id| {
            let variable = self.variable(id);
            let byte = offset.checked_sub(variable.offset)?;
            (variable.space == Space::Local && u64::from(byte) < variable.bytes?)
                .then_some((id, byte))
        })
    }

    /// Whether its kernels may need a heap.
    pub fn declares_malloc(&self) -> bool {
        self.functions.iter().any(|it| !it.has_body && it.name.rsplit('.').next() == Some("malloc"))
    }

    /// What cannot run, in all of it. A launch is stopped only by those that it can reach.
    pub fn refusals(&self) -> impl Iterator<Item = &Diagnostic> {
        self.functions.iter().flat_map(|function| {
            let instructions =
                function.code.iter().filter_map(|instruction| match &instruction.detail {
                    Detail::Refused(why) => Some(&**why),
                    _ => None,
                });
            function.refusal.as_deref().into_iter().chain(instructions)
        })
    }

    /// What is known of its source's variables. The first call may take a compiler's time.
    pub fn source_info(&self) -> &DebugInfo {
        match &self.debug_build {
            Some((build, built)) if self.debug.variables.is_empty() => {
                built.get_or_init(|| build(self))
            }
            _ => &self.debug,
        }
    }
}

pub struct Variable {
    pub name: String,
    pub span: Span,
    /// A function's `.param` variables are in its frame, so they are local.
    pub space: Space,
    pub element: Type,
    /// `None` for the dynamic shared array.
    pub bytes: Option<u64>,
    /// The bytes from one index to the next, for each of its dimensions.
    pub strides: Vec<u64>,
    pub align: u32,
    /// In its function's frame, or among its kernel's parameters.
    pub offset: u32,
    /// The function that declares it.
    pub owner: Option<FunctionId>,
    /// Its first bytes; the rest are zero.
    pub initial: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The arrays in a compiler's frame, each of which has bounds of its own.
    pub parts: Vec<Range<u32>>,
}

impl Variable {
    /// Whether it is where a compiler keeps all of a function's local variables.
    pub fn is_frame(&self) -> bool {
        self.space == Space::Local && self.name.starts_with("__local_depot")
    }
}

/// Bytes of an initialiser that hold an address.
pub struct Relocation {
    pub at: usize,
    /// Which of the address's bytes.
    pub bytes: Range<usize>,
    /// A [`Value::Variable`] or a [`Value::Function`].
    pub target: Value,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub span: Span,
    pub is_kernel: bool,
    /// False if it is only declared.
    pub has_body: bool,
    pub is_ptx: bool,
    /// Whether it comes from a header of the toolkit's, in a module whose own source has been read.
    pub is_library: bool,
    /// The 80 of `.target sm_80`.
    pub target: Option<u32>,
    pub parameters: Vec<Parameter>,
    pub results: Vec<Parameter>,
    pub registers: Vec<Register>,
    /// The last is [`Detail::End`].
    pub code: Vec<Instruction>,
    pub labels: Vec<(String, u32)>,
    /// Branches that name their joins, and those joins, as indices into the code.
    pub own_joins: Vec<(u32, u32)>,
    /// The size of its local variables and call parameters.
    pub frame_bytes: u32,
    /// `.maxntid`.
    pub max_threads: Option<u32>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// `.maxnreg`.
    pub max_registers: Option<u32>,
    /// What `ptxas` made of it, if that was asked.
    pub resources: Option<Resources>,
    /// Why it cannot be launched.
    pub refusal: Option<Box<Diagnostic>>,
    pub flow: OnceLock<Flow>,
    pub loops: OnceLock<Vec<Loop>>,
}

/// What a thread needs for a function on a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    /// Of a kernel, with all that it calls; else 0.
    pub registers: u32,
    /// Its own frame, with the registers that it saves or spills.
    pub stack_bytes: u32,
}

impl Function {
    /// Worked out on first use, since a launch reaches little of a large module.
    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::new(&self.code, &self.own_joins))
    }

    pub fn loops(&self) -> &[Loop] {
        self.loops.get_or_init(|| loops::loops(self))
    }

    pub fn register(&self, id: RegisterId) -> &Register {
        &self.registers[id.index()]
    }

    /// What it takes of a thread's stack on a GPU, or 0 if that is not known.
    pub fn gpu_frame_bytes(&self) -> u32 {
        self.resources.map_or(0, |it| it.stack_bytes)
    }

    pub fn display_name(&self) -> String {
        demangle(&self.name)
    }
}

/// A C++ symbol as its source spells it, without parameters, and behind its include's prefix if it
/// has one. Any other name stays as it is.
pub fn demangle(name: &str) -> String {
    if let Some(dot) = name.find("._Z") {
        return format!("{}.{}", &name[..dot], demangle(&name[dot + 1..]));
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or(name.into())
}

pub struct Register {
    pub name: String,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Register(RegisterId),
    Memory(VariableId),
}

pub struct Instruction {
    pub form: Arc<Form>,
    /// The dotted word.
    pub mnemonic: Span,
    /// The whole statement, without its semicolon.
    pub span: Span,
    pub origin: Option<Origin>,
    pub guard: Option<Guard>,
    pub writes: SmallVec<[Write; 2]>,
    pub reads: SmallVec<[Read; 3]>,
    pub addresses: Vec<Address>,
    pub detail: Detail,
}

impl Instruction {
    pub fn action(&self) -> &Action {
        &self.form.action
    }

    pub fn is_end(&self) -> bool {
        matches!(self.detail, Detail::End)
    }

    /// Whether it is a branch at which lanes can go different ways.
    pub fn is_choice(&self) -> bool {
        matches!((self.action(), self.guard), (Action::Branch, Some(_)) | (Action::Switch, _))
    }

    /// How many instructions it counts as. Only `work` is more than one, and a closing brace is none.
    pub fn issues(&self) -> u32 {
        match self.detail {
            Detail::End => 0,
            Detail::Work(count) => count,
            _ => 1,
        }
    }

    pub fn written_registers(&self) -> impl Iterator<Item = RegisterId> {
        self.writes.iter().filter_map(|write| write.register)
    }

    /// The variables that hold a call's arguments and results.
    fn passed_in_memory(&self) -> impl Iterator<Item = VariableId> {
        let call = if let Detail::Call(call) = &self.detail { Some(call) } else { None };
        let all = call.into_iter().flat_map(|call| call.arguments.iter().chain(&call.results));
        all.filter_map(|passed| if let Passed::Memory(id) = passed { Some(*id) } else { None })
    }

    /// Its operands, the parts of its addresses, and its guard.
    pub fn read_registers(&self) -> impl Iterator<Item = RegisterId> {
        let guard = self.guard.map(|guard| guard.register);
        self.values().filter_map(Value::register).chain(guard)
    }

    /// Its operands and the parts of its addresses.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let terms = self.addresses.iter().flat_map(|address| &address.terms);
        self.reads.iter().chain(terms.map(|(read, _)| read)).map(|read| read.value)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub register: RegisterId,
    pub negated: bool,
}

/// The register may be wider than the type.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// `None` for `_`.
    pub register: Option<RegisterId>,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub value: Value,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Register(RegisterId),
    /// A negated predicate.
    Not(RegisterId),
    Immediate(u64),
    Special(Special),
    /// The contents of a kernel's parameter.
    Parameter(VariableId),
    /// An address in the variable's own space, or a generic one.
    Variable {
        id: VariableId,
        offset: i64,
        generic: bool,
    },
    /// What to add to a variable's address, for that of its part which starts at this byte.
    Part {
        id: VariableId,
        start: u32,
    },
    Function(FunctionId),
}

impl Value {
    pub fn register(self) -> Option<RegisterId> {
        match self {
            Self::Register(register) | Self::Not(register) => Some(register),
            _ => None,
        }
    }
}

/// The sum of each term times its scale, plus the offset.
#[derive(Clone, Debug)]
pub struct Address {
    pub space: Space,
    /// Each is extended to 64 bits by its type.
    pub terms: SmallVec<[(Read, i64); 1]>,
    pub offset: i64,
}

/// What an instruction needs beyond its operands.
pub enum Detail {
    None,
    /// Where a branch may go, as indices into the function's code.
    Targets(Vec<u32>),
    Call(Box<Call>),
    /// The format string of a `printf`, whose arguments are the reads.
    Format(String),
    /// The operands that change no result, such as a cache policy.
    Hints(Vec<Read>),
    /// How many instructions a `work` stands for.
    Work(u32),
    /// It computes an operand such as `%r1+4` for the instruction after, and has this dotted word.
    Prelude(String),
    /// The closing brace: it returns, and is not counted.
    End,
    /// PTX that cannot run. It stops only a launch that could reach it.
    Refused(Box<Diagnostic>),
}

pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(FunctionId),
    /// Through the pointer that is the instruction's last read.
    Indirect,
    Vprintf,
    AssertFail,
    Malloc,
    Free,
}

/// The caller's side of an argument or result.
#[derive(Clone, Copy, Debug)]
pub enum Passed {
    /// Into the instruction's reads (for an argument) or writes (for a result).
    Operand(usize),
    Memory(VariableId),
}
