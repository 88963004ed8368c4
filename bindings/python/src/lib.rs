//! `warpstep::embed` for Python. `warpstep/_native.pyi` describes it, and the package builds on that.

use std::cell::Cell;
use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyFloat};
use warpstep::embed::{self, Argument, Array, Call, Interrupted, Tool, TraceOptions};

pyo3::import_exception!(warpstep._errors, InputError);

/// Runs `work` without the GIL. An exception from a signal's handler, as for Ctrl-C, ends it.
fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&Interrupted<'_>) -> Result<T, warpstep::Error> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let raised = Cell::new(None);
        let result = work(&|| {
            let signal = Python::try_attach(|py| py.check_signals().err()).flatten();
            signal.map(|error| raised.set(Some(error))).is_some()
        });
        match raised.take() {
            Some(error) => Err(error),
            None => result.map_err(|error| InputError::new_err(error.to_string())),
        }
    })
}

/// A name, a type, a shape and the bytes.
type Parts<Bytes> = (String, String, Vec<u64>, Bytes);

fn parts(py: Python<'_>, arrays: Vec<Array>) -> Vec<Parts<Bound<'_, PyByteArray>>> {
    let each = |it: Array| (it.name, it.element, it.shape, PyByteArray::new(py, &it.bytes));
    arrays.into_iter().map(each).collect()
}

#[derive(FromPyObject)]
enum Passed<'py> {
    Address(String, u64),
    Typed(String, Vec<u8>),
    Float(Bound<'py, PyFloat>),
    Integer(i128),
    Struct(Vec<Passed<'py>>),
}

fn arguments(all: Vec<Passed<'_>>) -> Vec<Argument> {
    let each = |passed| match passed {
        Passed::Address(name, offset) => Argument::Address(name, offset),
        Passed::Typed(element, bytes) => Argument::Typed(element, bytes),
        Passed::Float(value) => Argument::Float(value.value()),
        Passed::Integer(value) => Argument::Integer(value),
        Passed::Struct(fields) => Argument::Struct(arguments(fields)),
    };
    all.into_iter().map(each).collect()
}

/// A kernel, a grid, a block, the bytes of shared memory and the arguments.
type Launch<'py> = (String, [u32; 3], [u32; 3], u32, Vec<Passed<'py>>);

#[pyclass(frozen, module = "warpstep._native")]
struct Module(embed::Module);

#[pymethods]
impl Module {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, flags: Vec<String>) -> PyResult<Self> {
        detached(py, |_| embed::Module::load(&path, &flags)).map(Self)
    }

    #[staticmethod]
    fn assemble(
        py: Python<'_>,
        name: &str,
        text: &str,
        flags: Vec<String>,
        origins: Vec<(String, String)>,
    ) -> PyResult<Self> {
        detached(py, |_| embed::Module::assemble(name, text, &flags, &origins)).map(Self)
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    fn has_launches(&self) -> bool {
        self.0.has_launches()
    }

    fn kernels(&self) -> Vec<String> {
        self.0.kernels()
    }

    fn kernel(&self, py: Python<'_>, name: &str) -> PyResult<(Vec<String>, u32)> {
        detached(py, |_| self.0.kernel(name)).map(|it| (it.parameters, it.widest_element))
    }

    fn variables<'py>(&self, py: Python<'py>) -> PyResult<Vec<Parts<Bound<'py, PyByteArray>>>> {
        Ok(parts(py, detached(py, |_| self.0.variables())?))
    }

    fn job(
        &self,
        py: Python<'_>,
        arrays: Vec<Parts<PyBuffer<u8>>>,
        launch: Option<Launch<'_>>,
    ) -> PyResult<Job> {
        let array = |(name, element, shape, bytes): Parts<PyBuffer<u8>>| {
            Ok(Array::new(&name, &element, shape, bytes.to_vec(py)?))
        };
        let call = launch.map(|(kernel, grid, block, shared_bytes, passed)| {
            Call::new(&kernel, grid, block, shared_bytes, arguments(passed))
        });
        Ok(Job(self.0.job(arrays.into_iter().map(array).collect::<PyResult<_>>()?, call)))
    }
}

#[pyclass(frozen, module = "warpstep._native")]
struct Job(embed::Job);

/// The report's JSON, its summary, its findings, its warnings and the arrays that changed.
type Outcome<'py> = (String, String, Vec<String>, Vec<String>, Vec<Parts<Bound<'py, PyByteArray>>>);

#[pymethods]
impl Job {
    fn run<'py>(&self, py: Python<'py>, tool: &str) -> PyResult<Outcome<'py>> {
        let tool = match tool {
            "plain" => Tool::Plain,
            "check" => Tool::Check,
            "time" => Tool::Time,
            "branches" => Tool::Branches,
            _ => return Err(InputError::new_err(format!("there is no tool `{tool}`"))),
        };
        let it = detached(py, |interrupted| self.0.run(tool, interrupted))?;
        let json = serde_json::json!(it.report).to_string();
        Ok((json, it.summary, it.findings, it.warnings, parts(py, it.changed)))
    }

    fn trace(
        &self,
        py: Python<'_>,
        shown: [bool; 3],
        only: [Option<String>; 3],
    ) -> PyResult<String> {
        let mut options = TraceOptions::default();
        [options.values, options.addresses, options.jsonl] = shown;
        [options.block, options.warp, options.line] = only;
        detached(py, |interrupted| self.0.trace(&options, interrupted))
    }

    fn page(
        &self,
        py: Python<'_>,
        title: &str,
        block: Option<&str>,
        warp: Option<&str>,
    ) -> PyResult<String> {
        detached(py, |interrupted| self.0.page(title, (block, warp), interrupted))
    }

    fn snapshot(&self, py: Python<'_>, options: &str) -> PyResult<String> {
        detached(py, |interrupted| self.0.snapshot(options, interrupted))
    }

    fn test(
        &self,
        py: Python<'_>,
        program: PathBuf,
        name: &str,
        options: &str,
        update: bool,
    ) -> PyResult<Option<String>> {
        detached(py, |interrupted| self.0.test((&program, name), options, update, interrupted))
    }
}

#[pyfunction]
fn command(start: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    embed::command(start, arguments)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Module>()?;
    module.add_class::<Job>()?;
    module.add_function(wrap_pyfunction!(command, module)?)
}
