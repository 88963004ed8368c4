//! A source that has been assembled under some flags.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use clap::Parser;
use warpstep_isa::Space;

use super::inputs::Array;
use crate::api::Error;
use crate::assemble::{self, Input};
use crate::base::diagnostic::Span;
use crate::cli::flags::directives::Directive;
use crate::cli::io::console::{self, Refusal, within_memory};
use crate::cli::running::execute::Flags;
use crate::ir::script::Script;
use crate::ir::{self, Parameter, VariableId};
use crate::runner::kernel;

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Words {
    #[command(flatten)]
    flags: Flags,
}

/// `.sasm`, PTX or CUDA kernels, with the flags that they run under. A clone shares its code.
#[derive(Clone)]
pub struct Module {
    source: Arc<Source>,
    pub(super) code: Arc<ir::Module>,
    pub(super) script: Arc<Script>,
}

struct Source {
    name: String,
    /// That of a CUDA file is its PTX.
    text: String,
    flags: Flags,
    origins: Vec<(String, String)>,
}

/// What a caller needs to know of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its parameters' names.
    pub parameters: Vec<String>,
    /// The bytes of the widest type that its module loads, stores or updates in global memory.
    pub widest_element: u32,
}

impl Module {
    /// Reads a `.sasm`, `.ptx` or `.cu` file. `flags` are those for running, such as `--shuffle=3`.
    pub fn load(path: &Path, flags: &[String]) -> Result<Self, Error> {
        Ok(within_memory(|| {
            let flags = parse(flags)?;
            let (name, text) = flags.cuda.source(path)?;
            Self::new(Arc::new(Source { name, text, flags, origins: Vec::new() }), None)
        })?)
    }

    /// The same for a text, as if it were the file `name`. `origins` are the paths and the texts of
    /// the files that its `.loc` lines mean. With none, those are read from the disk.
    pub fn assemble(
        name: &str,
        text: &str,
        flags: &[String],
        origins: &[(String, String)],
    ) -> Result<Self, Error> {
        let (name, text, origins) = (name.into(), text.into(), origins.into());
        Ok(within_memory(|| {
            Self::new(Arc::new(Source { name, text, flags: parse(flags)?, origins }), None)
        })?)
    }

    fn new(source: Arc<Source>, more: Option<Directive>) -> Result<Self, Refusal> {
        let Source { name, text, flags, origins } = &*source;
        let overrides = Vec::from_iter(flags.overrides()?.into_iter().chain(more));
        let load = &mut |from: &str, path: &str| flags.cuda.include(from, path);
        let (mut code, script) =
            assemble::assemble(&Input { name, text, overrides: &overrides }, load).accept()?;
        match origins[..] {
            [] => flags.cuda.show_source(&mut code),
            _ => code.add_origins(|path| origins.iter().find(|it| it.0 == path).cloned()),
        }
        let module = Self { source, code: Arc::new(code), script: Arc::new(script) };
        // A wrong machine is told of now, and not at the first launch.
        module.flags().open(&module.code, &module.script)?;
        Ok(module)
    }

    /// The same text with one more directive.
    pub(super) fn with(&self, directive: Directive) -> Result<Self, Refusal> {
        Self::new(self.source.clone(), Some(directive))
    }

    pub(super) fn flags(&self) -> &Flags {
        &self.source.flags
    }

    /// What assembles and is hardly ever meant, and each `-D` that had no effect.
    pub fn warnings(&self) -> Vec<String> {
        let sources = &self.code.sources;
        let lints = self.script.warnings.iter().map(|lint| console::as_text(lint, sources));
        let unset = self.flags().cuda.unset_constants(sources, &self.script);
        lints.chain(unset.map(|name| format!("warning: there is no `.const` `{name}`"))).collect()
    }

    /// Whether it has a `.launch` of its own.
    pub fn has_launches(&self) -> bool {
        self.script.launches().next().is_some()
    }

    /// Their names as their source spells them.
    pub fn kernels(&self) -> Vec<String> {
        self.code.kernels().map(|id| self.code.function(id).display_name()).collect()
    }

    /// Finds one by any name that a launch could give it.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let id = kernel::resolve(&self.code, name, Span::default());
        let function = self.code.function(id.map_err(Refusal::within(&self.code.sources))?);
        let name_of = |parameter: &Parameter| match *parameter {
            Parameter::Memory(id) => self.code.variable(id).name.clone(),
            Parameter::Register(id) => function.register(id).name.clone(),
        };
        let accesses = self.code.functions.iter().flat_map(|it| &it.code).filter(|it| {
            it.addresses
                .iter()
                .any(|address| matches!(address.space, Space::Global | Space::Generic))
        });
        let types = accesses.flat_map(|it| {
            it.reads.iter().map(|read| read.ty).chain(it.writes.iter().map(|it| it.ty))
        });
        Ok(Kernel {
            parameters: function.parameters.iter().map(name_of).collect(),
            widest_element: types.map(|ty| ty.bytes()).max().unwrap_or(0),
        })
    }

    /// Its `.global` and `.const` variables, as they start.
    pub fn variables(&self) -> Result<Vec<Array>, Error> {
        Ok(within_memory(|| {
            let session = self.flags().open(&self.code, &self.script)?;
            let all = (0..self.code.variables.len() as u32).map(VariableId);
            let buffers = all.filter_map(|id| session.loaded.addresses.buffer(id));
            Ok(buffers.map(|id| Array::of(session.device.memory.buffer(id))).collect())
        })?)
    }
}

fn parse(words: &[String]) -> Result<Flags, Refusal> {
    Ok(Words::try_parse_from(words).map_err(|error| Refusal::of_flags(&error))?.flags)
}

impl fmt::Debug for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Module").field("name", &self.source.name).finish_non_exhaustive()
    }
}
