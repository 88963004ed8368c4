//! A launch that is put together by hand.

use std::fmt;

use super::element::{Element, type_of};
use crate::base::diagnostic::Span;
use crate::base::number::Number;
use crate::ir::script::{Argument, LaunchSpec};
use crate::runner::kernel::title;

/// The size of a grid or a block. It is made from `x`, `(x, y)` or `(x, y, z)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size([u32; 3]);

impl From<u32> for Size {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32, u32)> for Size {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Size {
    fn from(axes: (u32, u32, u32)) -> Self {
        Self(axes.into())
    }
}

/// A kernel, its grid and its arguments, for [`Device::launch`](crate::Device::launch).
#[derive(Clone)]
#[must_use]
pub struct Launch {
    pub(super) spec: LaunchSpec,
    pub(super) is_checked: bool,
    pub(super) is_timed: bool,
}

impl Launch {
    /// A C++ kernel may go by its plain name, where that is unambiguous.
    pub fn new(kernel: &str, grid: impl Into<Size>, block: impl Into<Size>) -> Self {
        let span = Span::default();
        let grid = grid.into().0;
        let block = block.into().0;
        Self {
            spec: LaunchSpec {
                span,
                kernel: (kernel.into(), span),
                grid,
                block,
                shared_bytes: 0,
                arguments: Vec::new(),
            },
            is_checked: false,
            is_timed: false,
        }
    }

    /// Has it checked as by `warpstep check`. A buffer that an unchecked launch has written to counts
    /// as initialised throughout.
    pub fn checked(self) -> Self {
        Self { is_checked: true, ..self }
    }

    /// Has its cycles counted on the device's machine, for [`LaunchReport::timing`](crate::LaunchReport::timing).
    pub fn timed(self) -> Self {
        Self { is_timed: true, ..self }
    }

    /// Sets the bytes of dynamic shared memory.
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.spec.shared_bytes = bytes;
        self
    }

    /// Adds the address of a buffer or a module variable as the next argument.
    pub fn buffer(self, name: &str) -> Self {
        self.with(Argument::Buffer(name.into()))
    }

    /// Adds a number as the next argument. It must have the size of its parameter.
    pub fn value<T: Element>(self, value: T) -> Self {
        self.with(number(value))
    }

    /// Adds a struct, as its bytes, as the next argument.
    pub fn bytes(self, bytes: &[u8]) -> Self {
        self.with(Argument::Fields(
            bytes.iter().map(|&byte| (number(byte), Span::default())).collect(),
        ))
    }

    fn with(mut self, argument: Argument) -> Self {
        self.spec.arguments.push((argument, Span::default()));
        self
    }
}

fn number<T: Element>(value: T) -> Argument {
    let ty = type_of::<T>();
    Argument::Number(Number::from_bits(value.to_raw(), ty), Some(ty))
}

impl fmt::Debug for Launch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&title(&self.spec.kernel.0, self.spec.grid, self.spec.block))
    }
}
