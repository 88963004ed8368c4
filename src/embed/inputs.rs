//! What a job is given: arrays, and a call of a kernel.

use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::number::{ELEMENT_TYPES, Number, element_type, from_bytes};
use crate::engine::Buffer;
use crate::ir::script::{self, LaunchSpec};
use crate::runner::Session;
use crate::runner::data::{self, Layout};

/// A buffer or a module variable, with its contents.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Array {
    /// What messages call it.
    pub name: String,
    /// A type such as `f32`. A module variable may have one like `b8`, which says only a size.
    pub element: String,
    /// The last axis is the contiguous one.
    pub shape: Vec<u64>,
    /// Little-endian.
    pub bytes: Vec<u8>,
}

impl Array {
    /// With the name of a module variable, it sets that.
    pub fn new(name: &str, element: &str, shape: Vec<u64>, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), element: element.into(), shape, bytes }
    }

    pub(super) fn of(buffer: &Buffer) -> Self {
        crate::base::host_memory::require(buffer.bytes.len());
        Self::new(&buffer.name, buffer.element.name(), buffer.shape.clone(), buffer.bytes.to_vec())
    }

    pub(super) fn define(&self, session: &mut Session) -> Result<(), String> {
        let layout = Layout { element: known_type(&self.element)?, shape: self.shape.clone() };
        if layout.bytes()? != self.bytes.len() {
            return Err(format!(
                "`{}` has {} bytes, which is no {layout}",
                self.name,
                self.bytes.len()
            ));
        }
        crate::base::host_memory::require(self.bytes.len());
        session.define(&self.name, data::Array { layout, bytes: self.bytes.clone() }, true)
    }
}

fn known_type(name: &str) -> Result<warpstep_isa::Type, String> {
    element_type(name).ok_or_else(|| format!("`{name}` is not one of {ELEMENT_TYPES}"))
}

/// What is passed for one of a kernel's parameters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Argument {
    /// That of a buffer or a module variable, and so many bytes into it.
    Address(String, u64),
    /// It takes the parameter's type, and must fit that.
    Integer(i128),
    /// It takes the parameter's type, which must not be an integer's.
    Float(f64),
    /// A type such as `f16`, and the value's little-endian bytes.
    Typed(String, Vec<u8>),
    /// Its fields, which are laid out as in C.
    Struct(Vec<Argument>),
}

impl Argument {
    fn resolve(&self, session: &Session) -> Fallible<(script::Argument, Span)> {
        use script::Argument::{Buffer, Fields, Number as Literal};
        let argument = match self {
            Self::Address(name, 0) => Buffer(name.clone()),
            Self::Address(name, offset) => {
                let address = session.device.memory.address(session.find(name)?);
                let address = Number::Integer(address.wrapping_add(*offset).into());
                Literal(address, Some(warpstep_isa::Type::U64))
            }
            Self::Integer(value) => Literal(Number::Integer(*value), None),
            Self::Float(value) => Literal(Number::Double(*value), None),
            Self::Typed(element, bytes) => {
                let ty = known_type(element).map_err(Diagnostic::new)?;
                if bytes.len() != ty.bytes() as usize {
                    return Err(Diagnostic::new(format!(
                        "{ty} does not have {} bytes",
                        bytes.len()
                    )));
                }
                Literal(Number::from_bits(from_bytes(bytes), ty), Some(ty))
            }
            Self::Struct(fields) => Fields(resolve_all(fields, session)?),
        };
        Ok((argument, Span::default()))
    }
}

fn resolve_all(all: &[Argument], session: &Session) -> Fallible<Vec<(script::Argument, Span)>> {
    all.iter().map(|argument| argument.resolve(session)).collect()
}

/// A launch of one kernel.
#[derive(Clone, Debug)]
pub struct Call {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    arguments: Vec<Argument>,
}

impl Call {
    /// As in `kernel<<<grid, block, shared_bytes>>>(arguments)`.
    pub fn new(
        kernel: &str,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        arguments: Vec<Argument>,
    ) -> Self {
        Self { kernel: kernel.into(), grid, block, shared_bytes, arguments }
    }

    pub(super) fn resolve(&self, session: &Session) -> Fallible<LaunchSpec> {
        let Self { grid, block, shared_bytes, .. } = *self;
        let span = Span::default();
        let arguments = resolve_all(&self.arguments, session)?;
        Ok(LaunchSpec {
            span,
            kernel: (self.kernel.clone(), span),
            grid,
            block,
            shared_bytes,
            arguments,
        })
    }
}
