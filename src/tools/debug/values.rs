//! Registers and array elements, by the names that a person types.

use std::ops::Range;

use warpstep_isa::lanes::{Mask, Values, each};
use warpstep_isa::{Kind, Space, Type};

use crate::base::diagnostic::{closest, plural};
use crate::engine::{
    Access, Block, BufferId, Launch, Memory, Spot, Step, Target, declared_type, variable_name,
};
use crate::ir::debug::CType;
use crate::ir::{FunctionId, RegisterId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Register {
    pub function: FunctionId,
    pub id: RegisterId,
}

impl Register {
    pub fn find(launch: &Launch, function: FunctionId, name: &str) -> Result<Self, String> {
        let registers = &launch.module.function(function).registers;
        let at = registers.iter().position(|register| register.name == name);
        at.map(|at| Self { function, id: RegisterId(at as u32) }).ok_or_else(|| {
            let near = closest(name, registers.iter().map(|register| &register.name));
            format!("there is no register `{name}` here{}", suggestion(near))
        })
    }

    pub fn name(self, launch: &Launch) -> &str {
        &launch.module.function(self.function).register(self.id).name
    }

    /// Compilers declare most registers as bits, so the instructions that use one say more.
    pub fn natural_type(self, launch: &Launch) -> Type {
        let function = launch.module.function(self.function);
        let declared = function.register(self.id).ty;
        let uses = function.code.iter().flat_map(|instruction| {
            let writes = instruction.writes.iter().map(|write| (write.register, write.ty));
            writes.chain(instruction.reads.iter().map(|read| (read.value.register(), read.ty)))
        });
        let mut types = uses.filter(|(register, _)| *register == Some(self.id)).map(|(_, ty)| ty);
        let is_telling = |ty: &Type| ty.kind() != Kind::Bits && ty.bits() == declared.bits();
        match declared.bits() {
            _ if declared.kind() != Kind::Bits => declared,
            32 => types.find(is_telling).unwrap_or(Type::U32),
            // Most wide integers are addresses.
            _ => types.find(is_telling).filter(|ty| ty.kind() == Kind::Float).unwrap_or(declared),
        }
    }

    pub fn values(self, launch: &Launch, block: &Block, warp: usize) -> Values {
        block.register(launch, warp, self.function, self.id)
    }

    /// The lanes in which a step wrote it.
    pub fn written_by(self, step: &Step<'_>) -> Mask {
        let writes = step.instruction().written_registers().any(|id| id == self.id);
        if writes && step.launch.site(step.pc).0 == self.function { step.executed } else { 0 }
    }
}

pub fn suggestion(near: Option<String>) -> String {
    near.map_or(String::new(), |near| format!("; did you mean `{near}`?"))
}

/// A buffer, a module variable or a shared array.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub name: String,
    pub target: Target,
    pub element: Type,
    /// Within the target.
    pub bytes: Range<usize>,
}

impl Array {
    /// Those that are declared as bytes have the `chosen` type, their source's, or else the `guessed`.
    pub fn all(launch: &Launch, memory: &Memory, chosen: Option<Type>, guessed: Type) -> Vec<Self> {
        let in_source = |target| match declared_type(launch, memory, target)?.element() {
            CType::Scalar(ty, _) => Some(*ty),
            _ => None,
        };
        let untyped = |target| chosen.or_else(|| in_source(target)).unwrap_or(guessed);
        let array = |name, target, element, bytes: Range<usize>| Self {
            name,
            target,
            element: if element == Type::B8 && !bytes.is_empty() {
                untyped(target)
            } else {
                element
            },
            bytes,
        };
        let global = (0..).zip(&memory.buffers).map(|(id, buffer)| {
            array(
                buffer.name.clone(),
                Target::Buffer(BufferId(id)),
                buffer.element,
                0..buffer.bytes.len(),
            )
        });
        let shared = launch.shared_arrays().map(|(id, range)| {
            let element = launch.module.variable(id).element;
            let bytes = range.start as usize..range.end as usize;
            array(variable_name(launch, id), Target::Shared(id), element, bytes)
        });
        global.chain(shared).filter(|array| array.len() > 0).collect()
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.element.bytes() as usize
    }

    pub fn space(&self) -> Space {
        if matches!(self.target, Target::Shared(_)) { Space::Shared } else { Space::Global }
    }

    fn cell(&self, index: usize) -> Range<usize> {
        let size = self.element.bytes() as usize;
        self.bytes.start + index * size..self.bytes.start + (index + 1) * size
    }

    /// `None` for shared memory when no block is running.
    pub fn read(&self, index: usize, memory: &Memory, block: Option<&Block>) -> Option<u64> {
        let bytes = match self.target {
            Target::Buffer(id) => &memory.buffer(id).bytes[..],
            _ => &block?.shared.bytes,
        };
        Some(crate::base::number::from_bytes(&bytes[self.cell(index)]))
    }

    pub fn spot(&self, index: usize) -> Spot {
        let [offset, start, end] =
            [self.cell(index).start, self.bytes.start, self.bytes.end].map(|it| it as i64);
        Spot { target: self.target, offset, start, end }
    }

    pub fn is_touched(&self, index: usize, access: &Access) -> bool {
        access.target == self.target && lanes_at(access, self.cell(index)).next().is_some()
    }
}

/// The lanes of an access that touch some bytes of its target.
pub fn lanes_at(access: &Access, bytes: Range<usize>) -> impl Iterator<Item = usize> {
    each(access.lanes).filter(move |&lane| {
        let start = access.offsets[lane] as usize;
        start < bytes.end && bytes.start < start + access.bytes as usize
    })
}

/// The name before an index or a range of plain numbers, or else the whole text.
pub fn array_name(text: &str) -> &str {
    let is_plain = |(_, inside): &(&str, &str)| {
        inside.chars().all(|it| it.is_ascii_digit() || ". ".contains(it))
    };
    let parts = text.strip_suffix(']').and_then(|open| open.rsplit_once('[')).filter(is_plain);
    parts.map_or(text, |(name, _)| name).trim()
}

/// `x`, `x[5]` or `x[2..8]`: an array, and the indices if any are given.
pub fn elements(text: &str, arrays: Vec<Array>) -> Result<(Array, Option<Range<usize>>), String> {
    const MOST_LISTED: usize = 6;
    let (name, inside) = text.strip_suffix(']').and_then(|open| open.rsplit_once('[')).unzip();
    let name = name.unwrap_or(text).trim();
    let near = closest(name, arrays.iter().map(|array| &array.name));
    let names: Vec<_> = arrays.iter().take(MOST_LISTED).map(|array| array.name.as_str()).collect();
    let hint = match suggestion(near) {
        none if none.is_empty() && !names.is_empty() => format!("; try {}", names.join(", ")),
        near => near,
    };
    let array = arrays.into_iter().rfind(|array| array.name == name);
    let array = array.ok_or(format!("there is no buffer or shared array `{name}`{hint}"))?;
    let Some(inside) = inside else { return Ok((array, None)) };
    let number =
        |text: &str| text.trim().parse::<usize>().map_err(|_| format!("`{text}` is not an index"));
    let range = match inside.split_once("..") {
        Some((start, end)) => number(start)?..number(end)?,
        None => number(inside)?..number(inside)?.saturating_add(1),
    };
    if range.is_empty() || range.end > array.len() {
        return Err(format!(
            "`{name}` has {}, so there is no `{text}`",
            plural(array.len(), "element")
        ));
    }
    Ok((array, Some(range)))
}
