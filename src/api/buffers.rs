//! A device's named buffers.

use std::sync::Arc;

use warpstep_isa::{Kind, Type};

use super::device::Device;
use super::element::{Element, type_of};
use super::error::{Error, within_memory};
use crate::base::host_memory;
use crate::base::number::from_bytes;
use crate::device::Executor;
use crate::engine::BufferId;
use crate::ir::VariableId;
use crate::runner::data::{Array, Layout};

impl Device {
    /// Makes a buffer that reads as zeros, and counts as uninitialised.
    pub fn allocate<T: Element>(&mut self, name: &str, length: usize) -> Result<(), Error> {
        if self.session.device.memory.find(name).is_some() {
            return Err(Error::new(format!("there is a buffer `{name}` already")));
        }
        let array = Array::zeroed(Layout { element: type_of::<T>(), shape: vec![length as u64] });
        array.and_then(|array| self.session.define(name, array, false)).map_err(Error::new)
    }

    /// Makes a buffer with these values, or overwrites a buffer or module variable of their size.
    pub fn write<T: Element>(&mut self, name: &str, values: &[T]) -> Result<(), Error> {
        let layout = Layout { element: type_of::<T>(), shape: vec![values.len() as u64] };
        let array = Array::tabulate(layout, |index| Ok(values[index].to_raw()));
        array.and_then(|array| self.session.define(name, array, true)).map_err(Error::new)
    }

    /// Overwrites a part of a buffer or a module variable, from the element `first` on. `T` is as
    /// for [`Self::read`].
    pub fn write_at<T: Element>(
        &mut self,
        name: &str,
        first: usize,
        values: &[T],
    ) -> Result<(), Error> {
        let id = self.find_as::<T>(name)?;
        let memory = &mut self.session.device.memory;
        let size = size_of::<T>();
        let length = memory.buffer(id).bytes.len() / size;
        if first.checked_add(values.len()).is_none_or(|end| end > length) {
            let count = values.len();
            return Err(Error::new(format!(
                "`{name}` has {length} elements, so {count} from element {first} on do not fit"
            )));
        }
        let range = first * size..(first + values.len()) * size;
        within_memory(|| {
            let cells = memory.buffer_mut(id).bytes[range.clone()].chunks_exact_mut(size);
            for (cell, value) in cells.zip(values) {
                cell.copy_from_slice(&value.to_raw().to_le_bytes()[..size]);
            }
            self.checker.host_wrote(memory, id, range);
            Ok(())
        })
    }

    /// The values of a buffer or a module variable. `T` must be its element type, except that
    /// untyped (`.b8`) variables read as anything, and 16-bit floats read as `u16`.
    pub fn read<T: Element>(&self, name: &str) -> Result<Vec<T>, Error> {
        let bytes = &self.session.device.memory.buffer(self.find_as::<T>(name)?).bytes;
        within_memory(|| {
            host_memory::require(bytes.len());
            let elements = bytes.chunks_exact(size_of::<T>());
            Ok(elements.map(|bytes| T::from_raw(from_bytes(bytes))).collect())
        })
    }

    /// Gives a buffer's memory back. Its name can be used again, and its address never is, so a
    /// kernel that still has the address faults. No [`Running`](crate::Running) launch can go on.
    pub fn free(&mut self, name: &str) -> Result<(), Error> {
        let id = self.session.find(name).map_err(|error| self.explain(error))?;
        let is_variable = self.session.device.modules.iter().any(|loaded| {
            let mut variables = (0..loaded.module.variables.len() as u32).map(VariableId);
            variables.any(|variable| loaded.addresses.buffer(variable) == Some(id))
        });
        if is_variable {
            return Err(Error::new(format!("`{name}` is a module variable, and cannot be freed")));
        }
        let memory = &mut self.session.device.memory;
        memory.release(id);
        memory.rename(id, format!("{name} (freed)"));
        self.checker.forget(id);
        self.buffers = Arc::new(());
        Ok(())
    }

    fn find_as<T: Element>(&self, name: &str) -> Result<BufferId, Error> {
        let id = self.session.find(name).map_err(|error| self.explain(error))?;
        let buffer = self.session.device.memory.buffer(id);
        let fits = match buffer.element {
            Type::F16 | Type::Bf16 => type_of::<T>() == Type::U16,
            untyped if untyped.kind() == Kind::Bits => {
                buffer.bytes.len().is_multiple_of(size_of::<T>())
            }
            element => element == type_of::<T>(),
        };
        if !fits {
            let held = buffer.element.name();
            return Err(Error::new(format!(
                "`{name}` holds {held}, which does not read as {}",
                T::NAME
            )));
        }
        Ok(id)
    }
}
