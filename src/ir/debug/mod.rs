//! What a compiler's debug information says of the source: its variables, and their types.

mod holders;
mod types;

use std::ops::Range;
use std::sync::OnceLock;

pub use holders::{Binding, Holder};
pub use types::{CType, Field, Notation, Struct};

use super::{Function, FunctionId, VariableId};

#[derive(Default)]
pub struct DebugInfo {
    pub variables: Vec<CVariable>,
    pub structs: Vec<Struct>,
    pub inlined: Vec<Inlined>,
    /// Why some of it could not be read.
    pub problem: Option<String>,
}

pub struct CVariable {
    pub name: String,
    pub ty: CType,
    pub scope: Scope,
    /// Its position, if it is a parameter of its scope's function.
    pub parameter: Option<usize>,
    pub location: Location,
}

#[derive(Clone, PartialEq)]
pub enum Scope {
    Global,
    /// Instructions of a function. A name hides the same one at a lesser depth.
    Code {
        function: FunctionId,
        range: Range<u32>,
        depth: u32,
    },
    /// A function that has no code of its own here.
    Elsewhere,
}

pub enum Location {
    /// With its offset there.
    Memory(VariableId, u32),
    Constant(u64),
    /// It moves from register to register.
    Held(Vec<Binding>, OnceLock<holders::Holders>),
    /// The optimiser has left no trace of it.
    Gone,
}

/// A call that the compiler has replaced with the callee's code.
pub struct Inlined {
    pub name: String,
    pub function: FunctionId,
    pub range: Range<u32>,
    /// That of the call.
    pub line: u32,
}

impl DebugInfo {
    /// Those that can be named at an instruction, the outermost first.
    pub fn visible(&self, function: FunctionId, index: u32) -> Vec<&CVariable> {
        let depth = |variable: &CVariable| variable.scope.depth_at(function, index);
        let mut found: Vec<_> = self.variables.iter().filter(|it| depth(it).is_some()).collect();
        found.sort_by_key(|it| depth(it));
        found
    }

    /// The one that a name means at an instruction.
    pub fn find(&self, name: &str, function: FunctionId, index: u32) -> Option<usize> {
        let named = self.variables.iter().enumerate().filter(|(_, it)| it.name == name);
        let visible = named.filter_map(|(at, it)| Some((it.scope.depth_at(function, index)?, at)));
        visible.max().map(|(_, at)| at)
    }

    /// The one that holds a byte of some memory, and where in there it starts.
    pub fn stored_at(&self, memory: VariableId, byte: u32) -> Option<(&CVariable, u32)> {
        self.variables.iter().find_map(|variable| match variable.location {
            Location::Memory(id, start) if id == memory && start <= byte => {
                (u64::from(byte - start) < variable.ty.bytes().max(1)).then_some((variable, start))
            }
            _ => None,
        })
    }

    /// The inlined calls that an instruction is in, the outermost first.
    pub fn inlined_at(&self, function: FunctionId, index: u32) -> impl Iterator<Item = &Inlined> {
        self.inlined.iter().filter(move |it| it.function == function && it.range.contains(&index))
    }
}

impl Scope {
    pub fn function(&self) -> Option<FunctionId> {
        match self {
            Self::Code { function, .. } => Some(*function),
            _ => None,
        }
    }

    /// `None` if the instruction is outside it.
    pub fn depth_at(&self, own: FunctionId, index: u32) -> Option<u32> {
        match self {
            Self::Global => Some(0),
            Self::Code { function, range, depth } => {
                (*function == own && range.contains(&index)).then_some(*depth)
            }
            Self::Elsewhere => None,
        }
    }
}

impl CVariable {
    /// What has its value just before an instruction of its function.
    pub fn holder(&self, function: &Function, index: u32) -> Option<Holder> {
        self.holders(function)?.before[index as usize]
    }

    /// Whether an instruction of its function gives it a value, in a register.
    pub fn is_assigned_by(&self, function: &Function, index: u32) -> bool {
        self.holders(function).is_some_and(|it| it.assigns[index as usize])
    }

    pub fn is_ever_in(&self, holder: Holder) -> bool {
        matches!(&self.location, Location::Held(all, _) if all.iter().any(|it| it.holder == Some(holder)))
    }

    fn holders(&self, function: &Function) -> Option<&holders::Holders> {
        let Location::Held(bindings, found) = &self.location else { return None };
        Some(found.get_or_init(|| holders::follow(function, bindings)))
    }
}

/// Where a function that has debug information is done with putting its parameters in place.
pub fn prologue_end(function: &Function) -> u32 {
    let is_marked = function.labels.first().is_some_and(|(name, _)| name.contains("func_begin"));
    let next = function.labels.get(1).filter(|(name, _)| is_marked && name.contains("tmp"));
    let is_early = |index: &u32| {
        let before = &function.code[..*index as usize];
        before.iter().all(|it| it.origin == before[0].origin && super::flow::targets(it).is_empty())
    };
    next.map(|(_, index)| *index).filter(is_early).unwrap_or(0)
}
