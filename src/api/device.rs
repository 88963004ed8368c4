use std::fmt;

use warpstep_isa::{Kind, Type};

use super::program::NO_FILES;
use super::step::Watcher;
use super::{Error, Launch, Program, Step, within_memory};
use crate::base::diagnostic::Diagnostic;
use crate::base::number::{element_type, from_bytes};
use crate::base::{files, host_memory};
use crate::ir::script;
use crate::runner::data::{Array, Layout};
use crate::runner::{Executor, NoopSink, Observed, Plain, Report, Session};

mod sealed {
    pub trait Sealed: Copy {
        const NAME: &str;
        fn to_raw(self) -> u64;
        fn from_raw(bits: u64) -> Self;
    }
}

/// A number that a buffer can hold: `u8` to `u64`, `i8` to `i64`, `f32` or `f64`.
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($($element:ident as $bits:ident),*) => {$(
        impl Element for $element {}

        impl sealed::Sealed for $element {
            const NAME: &str = stringify!($element);

            fn to_raw(self) -> u64 {
                from_bytes(&self.to_le_bytes())
            }

            fn from_raw(bits: u64) -> Self {
                Self::from_le_bytes((bits as $bits).to_le_bytes())
            }
        }
    )*};
}

elements!(
    u8 as u8, u16 as u16, u32 as u32, u64 as u64, i8 as u8, i16 as u16, i32 as u32, i64 as u64,
    f32 as u32, f64 as u64
);

pub(super) fn type_of<T: Element>() -> Type {
    element_type(T::NAME).expect("every element is named as a buffer's type is")
}

/// An emulated GPU with one program loaded, and the named buffers that its launches share.
pub struct Device {
    pub(super) session: Session,
}

impl Device {
    /// Starts with the program's module variables and `.buffer`s, and launches nothing.
    pub fn new(program: &Program) -> Result<Self, Error> {
        let sources = &program.module.sources;
        let fail = |error: Box<Diagnostic>| Error::render([*error], sources);
        let mut session =
            Session::new(program.module.clone(), &program.script, program.options.clone())
                .map_err(fail)?;
        let mut read = |span, path: &str| match program.has_path {
            true => files::data(&files::beside(&sources.file(span).name, path)),
            false => Err(NO_FILES.into()),
        };
        within_memory(|| session.load_machine(&program.script, &mut read).map_err(fail))?;
        within_memory(|| session.make_buffers(&program.script, &mut read).map_err(fail))?;
        Ok(Self { session })
    }

    /// Makes a buffer that reads as zeros, and counts as uninitialised.
    pub fn allocate<T: Element>(&mut self, name: &str, length: usize) -> Result<(), Error> {
        if self.session.memory.find(name).is_some() {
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

    /// The values of a buffer or a module variable. `T` must be its element type, except that
    /// untyped (`.b8`) variables read as anything, and 16-bit floats read as `u16`.
    pub fn read<T: Element>(&self, name: &str) -> Result<Vec<T>, Error> {
        let buffer = self
            .session
            .memory
            .buffer(self.session.find(name).map_err(|error| self.explain(error))?);
        let fits = match buffer.element {
            Type::F16 | Type::Bf16 => type_of::<T>() == Type::U16,
            untyped if untyped.kind() == Kind::Bits => {
                buffer.bytes.len().is_multiple_of(size_of::<T>())
            }
            element => element == type_of::<T>(),
        };
        if !fits {
            return Err(Error::new(format!(
                "`{name}` holds {}, which does not read as {}",
                buffer.element.name(),
                T::NAME
            )));
        }
        within_memory(|| {
            host_memory::require(buffer.bytes.len());
            let elements = buffer.bytes.chunks_exact(size_of::<T>());
            Ok(elements.map(|bytes| T::from_raw(from_bytes(bytes))).collect())
        })
    }

    /// Runs a kernel to its end. A fault is among the report's findings; an error means that the
    /// launch could not start.
    pub fn launch(&mut self, launch: &Launch) -> Result<Report, Error> {
        self.execute(launch, &mut Plain)
    }

    /// The same, with a call to `watch` after each instruction of each warp, in a repeatable order.
    pub fn observe(
        &mut self,
        launch: &Launch,
        watch: impl FnMut(&Step<'_>),
    ) -> Result<Report, Error> {
        self.execute(launch, &mut Observed(&mut Watcher(watch)))
    }

    fn execute(&mut self, launch: &Launch, executor: &mut dyn Executor) -> Result<Report, Error> {
        let steps = [script::Step::Launch(launch.spec.clone())];
        self.session.run(&steps, executor, &mut NoopSink).map_err(|error| self.explain(error))
    }

    #[expect(clippy::boxed_local, reason = "errors arrive boxed")]
    fn explain(&self, error: Box<Diagnostic>) -> Error {
        Error::render([*error], &self.session.module.sources)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.session.memory.buffers.iter().map(|buffer| &buffer.name).collect();
        out.debug_struct("Device").field("buffers", &names).finish_non_exhaustive()
    }
}
