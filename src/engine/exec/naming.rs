//! Places in memory, as the source would name them.

use std::ops::Range;

use warpstep_isa::{Space, Type};

use crate::base::diagnostic::plural;
use crate::base::number::from_bytes;
use crate::engine::compile::linked::Linked;
use crate::engine::memory::global::Memory;
use crate::engine::results::event::{BufferId, Target};
use crate::engine::results::place::Pc;
use crate::ir::debug::{CType, CVariable, DebugInfo, Location};
use crate::ir::{Parameter, VariableId, demangle};

/// A compiler may leave a gap of less than this after a local array.
const WIDEST_ALIGNMENT: u64 = 16;

/// An array or a variable, in its own type as far as that is known.
pub struct NamedArray<'a> {
    /// A local array of optimised code may have several that it could be, or none.
    names: Vec<String>,
    ty: CType,
    /// `None` where the type has no struct in it.
    info: Option<&'a DebugInfo>,
    /// Where it starts in what it was asked for by.
    start: i64,
    bytes: u64,
}

/// A variable's name in its source: `tile`, where the compiler wrote `_ZZ6matmulE4tile`.
pub fn variable_name(launch: &Linked, id: VariableId) -> String {
    let name = demangle(&launch.module.variable(id).name);
    name.rsplit("::").next().unwrap_or(&name).to_owned()
}

/// What the source says of a buffer or a shared array that the PTX has only as bytes.
pub fn declared_type(launch: &Linked, memory: &Memory, target: Target) -> Option<CType> {
    let info = launch.source_info()?;
    let of_variable = |id| info.stored_at(id, 0).map(|(variable, _)| variable.ty.clone());
    match target {
        Target::Shared(id) => of_variable(id),
        Target::Buffer(buffer) => {
            let mut variables = (0..launch.module.variables.len() as u32).map(VariableId);
            match variables.find(|&id| launch.addresses.buffer(id) == Some(buffer)) {
                Some(id) => of_variable(id),
                None => info.variables.iter().find_map(|it| pointee(launch, memory, it, buffer)),
            }
        }
        Target::Local | Target::Parameters => None,
    }
}

/// An array of what a variable points to, if it is a parameter of the kernel's that points at an
/// element of this buffer.
fn pointee(launch: &Linked, memory: &Memory, variable: &CVariable, id: BufferId) -> Option<CType> {
    let position =
        variable.parameter.filter(|_| variable.scope.function() == Some(launch.config.kernel));
    let (CType::Pointer(element), Parameter::Memory(parameter)) =
        (&variable.ty, launch.function().parameters.get(position?)?)
    else {
        return None;
    };
    let bytes =
        launch.config.parameters.get(launch.module.variable(*parameter).offset as usize..)?;
    let (buffer, offset) = memory.locate(from_bytes(bytes.get(..8)?))?;
    let is_at_element = (offset as u64).checked_rem(element.bytes())? == 0;
    (buffer == id && is_at_element).then(|| CType::Array(element.clone(), None))
}

/// A compiler declares every array as bytes, so there what an instruction moves is the better unit.
fn guessed_type(launch: &Linked, pc: Pc, declared: Type) -> CType {
    let instruction = launch.instruction(pc);
    let written = instruction.writes.first().map(|write| write.ty);
    let moved = written.or(instruction.reads.first().map(|read| read.ty));
    let element = moved.filter(|_| declared == Type::B8).unwrap_or(declared);
    CType::Array(CType::number(element).into(), None)
}

impl<'a> NamedArray<'a> {
    /// What an instruction accesses, which has so many bytes. For the stack, see [`Self::local`].
    pub fn new(launch: &'a Linked, memory: &Memory, pc: Pc, target: Target, bytes: u32) -> Self {
        let (name, element) = match target {
            Target::Buffer(id) => (memory.buffer(id).name.clone(), memory.buffer(id).element),
            Target::Shared(id) => (variable_name(launch, id), launch.module.variable(id).element),
            Target::Local => (format!("{} memory", Space::Local), Type::B8),
            Target::Parameters => (format!("{} memory", Space::Param), Type::B8),
        };
        // A compiler declares a lone number in its own type, and all else as bytes.
        let is_news = |ty: &CType| element == Type::B8 || matches!(ty, CType::Scalar(..));
        let declared = declared_type(launch, memory, target).filter(is_news);
        Self {
            names: vec![name],
            info: declared.as_ref().and_then(|_| launch.source_info()),
            ty: declared.unwrap_or_else(|| guessed_type(launch, pc, element)),
            start: 0,
            bytes: bytes.into(),
        }
    }

    /// Some bytes of a local variable. Offsets count from the first of them.
    pub fn local(launch: &'a Linked, pc: Pc, id: VariableId, part: Range<u32>) -> Self {
        let variable = launch.module.variable(id);
        let ty = guessed_type(launch, pc, variable.element);
        let bytes = part.len() as u64;
        let unnamed = Self { names: Vec::new(), ty, info: None, start: 0, bytes };
        if !variable.is_frame() {
            return Self { names: vec![variable_name(launch, id)], ..unnamed };
        }
        let Some(info) = launch.source_info() else { return unnamed };
        let (found, start) = match info.stored_at(id, part.start) {
            Some((found, start)) => (vec![found], i64::from(start) - i64::from(part.start)),
            None => (candidates(launch, info, pc, bytes), 0),
        };
        let mut names: Vec<_> = found.iter().map(|it| it.name.clone()).collect();
        names.sort();
        names.dedup();
        match found.first().filter(|first| found.iter().all(|it| it.ty == first.ty)) {
            Some(CVariable { ty, .. }) => {
                Self { names, ty: ty.clone(), info: Some(info), start, bytes: ty.bytes() }
            }
            None => Self { names, ..unnamed },
        }
    }

    /// The same for whichever of its arrays holds a byte. Also gives that byte's offset.
    pub fn around(launch: &'a Linked, pc: Pc, id: VariableId, byte: u32) -> (Self, i64) {
        let variable = launch.module.variable(id);
        let declared = launch.module.debug.stored_at(id, byte);
        let part = declared
            .map(|(it, start)| start..start.saturating_add(it.ty.bytes() as u32))
            .or(variable.parts.iter().find(|part| part.contains(&byte)).cloned())
            .unwrap_or(0..variable.bytes.unwrap_or(0) as u32);
        (Self::local(launch, pc, id, part.clone()), (byte - part.start).into())
    }

    pub fn name(&self) -> String {
        match &self.names[..] {
            [name] => name.clone(),
            _ => "local memory".into(),
        }
    }

    /// An array of several dimensions counts as a flat one.
    pub fn index(&self, offset: i64) -> i64 {
        (offset - self.start).div_euclid(self.element_bytes() as i64)
    }

    fn element_bytes(&self) -> u64 {
        self.ty.element().bytes().clamp(1, u32::MAX.into())
    }

    /// `x[5]`, `tile[2][7]`, `points[3].y` or `x[5] + 2 bytes`, for an access of so many bytes.
    pub fn element(&self, offset: i64, bytes: u32) -> String {
        let bare = DebugInfo::default();
        let info = self.info.unwrap_or(&bare);
        let (path, past) = info.path_to(&self.ty, offset - self.start, bytes.into());
        let past = match past {
            0 => String::new(),
            1.. => format!(" + {}", plural(past, "byte")),
            _ => format!(" - {}", plural(-past, "byte")),
        };
        let each: Vec<_> = self.names.iter().map(|name| format!("{name}{path}{past}")).collect();
        match each.is_empty() {
            true => format!("element {}{past} of a local array", self.index(offset)),
            false => each.join(" or "),
        }
    }

    /// Such as "`tile` has 4 by 33 elements".
    pub fn extent(&self) -> String {
        let subject = match &self.names[..] {
            [] => "it".into(),
            [name] => format!("`{name}`"),
            _ => "each".into(),
        };
        let CType::Array(row, _) = &self.ty else {
            return format!("{subject} has {}", plural(self.bytes, "byte"));
        };
        let rows = self.bytes / row.bytes().max(1);
        let inner = std::iter::successors(Some(&**row), |ty| match ty {
            CType::Array(element, _) => Some(element),
            _ => None,
        });
        let lengths = inner.filter_map(|ty| match ty {
            CType::Array(_, length) => Some(format!(" by {}", length.unwrap_or(0))),
            _ => None,
        });
        match lengths.collect::<String>() {
            flat if flat.is_empty() => format!("{subject} has {}", plural(rows, "element")),
            lengths => format!("{subject} has {rows}{lengths} elements"),
        }
    }
}

/// Optimised code does not say which local array is where. But it is of this size, and is named on
/// the instruction's line.
fn candidates<'a>(launch: &Linked, info: &'a DebugInfo, pc: Pc, bytes: u64) -> Vec<&'a CVariable> {
    let sources = &launch.module.sources;
    let line = sources.origin(launch.instruction(pc).span).map_or("", |line| sources.text(line));
    let words: Vec<_> = line.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    let fits = |it: &&CVariable| {
        matches!((&it.location, &it.ty), (Location::Gone, CType::Array(..) | CType::Struct { .. }))
            && bytes.checked_sub(it.ty.bytes()).is_some_and(|gap| gap < WIDEST_ALIGNMENT)
            && words.contains(&it.name.as_str())
    };
    info.variables.iter().filter(fits).collect()
}
