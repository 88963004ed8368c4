//! The program's device code: what it registers as it starts, and the one module that makes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::allocations::Kind;
use super::{Answer, Call, Error, Runtime};
use crate::assemble::{self, Input};
use crate::base::diagnostic::{Diagnostic, Span};
use crate::cuda::fatbin;
use crate::engine::{BufferId, Bytes};
use crate::ir::{FunctionId, Module, VariableId};
use crate::tools::show::last_part;

/// Which unit, and a name in it.
type Symbol = (usize, String);

#[derive(Default)]
pub struct Modules {
    /// For each source file, or each group that `-rdc` has linked: its handle, and its files' PTX.
    units: Vec<(u64, Vec<String>)>,
    /// By the address of the host's stand-in for each.
    symbols: HashMap<u64, Symbol>,
    /// Each with the host's pointer to it.
    managed: Vec<(u64, Symbol)>,
    loaded: Option<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// The module's sources that each unit became.
    files: Vec<Range<u32>>,
    /// What each variable started as.
    initial: Vec<(BufferId, Bytes)>,
}

impl Modules {
    /// The newest that any unit was compiled for.
    pub fn target(&self) -> Option<u32> {
        let target = |ptx: &String| {
            ptx.split_once(".target sm_")?
                .1
                .split(|letter: char| !letter.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        self.units.iter().flat_map(|(_, files)| files).filter_map(target).max()
    }
}

/// `k.cu.ptx`, for the file that it was compiled from.
fn ptx_name(ptx: &str) -> String {
    let source =
        ptx.lines().find_map(|line| line.trim_start().strip_prefix(".file")?.split('"').nth(1));
    format!("{}.ptx", source.map_or("program", last_part))
}

impl Runtime<'_> {
    pub(super) fn registration(&mut self, call: &Call) -> Answer {
        let [handle, host, _, name, ..] = call.words;
        if call.name == "__cudaRegisterFatBinary" {
            let ptx = self.read_unit(handle).unwrap_or_default();
            self.modules.units.push((handle, ptx));
        } else if call.name == "__cudaInitModule" {
            return self.load(call);
        } else if let "__cudaRegisterFunction" | "__cudaRegisterVar" | "__cudaRegisterManagedVar" =
            &*call.name
        {
            let unit = self.modules.units.iter().rposition(|unit| unit.0 == handle);
            let symbol = unit.zip(self.link.read_string(name)).ok_or(Error::INVALID_VALUE)?;
            match call.name.ends_with("ManagedVar") {
                true => self.modules.managed.push((host, symbol)),
                false => _ = self.modules.symbols.insert(host, symbol),
            }
        }
        Ok(())
    }

    fn read_unit(&mut self, wrapper: u64) -> Option<Vec<String>> {
        let is_linked = self.link.read_word(wrapper)? >> 32 == 2;
        let starts = match is_linked {
            true => {
                let list = self.link.read_word(wrapper + 16)?;
                (0..)
                    .map_while(|at| self.link.read_word(list + 8 * at).filter(|&start| start != 0))
                    .collect()
            }
            false => vec![self.link.read_word(wrapper + 8)?],
        };
        let read = |start| {
            let length =
                fatbin::length(&self.link.read_vec(start, fatbin::HEADER_BYTES as usize)?)?;
            fatbin::ptx(&self.link.read_vec(start + fatbin::HEADER_BYTES, length as usize)?)
        };
        Some(starts.into_iter().filter_map(read).collect())
    }

    /// Assembles all units, when the first is needed. Each has names of its own, as in CUDA.
    fn load(&mut self, call: &Call) -> Answer {
        if self.modules.loaded.is_some() {
            return Ok(());
        }
        let mut text = String::new();
        let mut texts = Vec::<(String, String)>::new();
        let mut files = Vec::new();
        for (unit, (_, own)) in self.modules.units.iter().enumerate() {
            let first = 1 + texts.len() as u32;
            // A file of host code alone has PTX with nothing in it.
            for ptx in own.iter().filter(|ptx| {
                [".entry", ".func", ".global", ".const"].iter().any(|word| ptx.contains(word))
            }) {
                let name = ptx_name(ptx);
                let is_taken = texts.iter().any(|(earlier, _)| *earlier == name);
                text += &format!(".include \"{}\" as unit{unit};\n", texts.len());
                texts.push((
                    if is_taken { format!("{}-{name}", texts.len()) } else { name },
                    ptx.clone(),
                ));
            }
            files.push(first..1 + texts.len() as u32);
        }
        let mut texts = texts.into_iter();
        let mut include = |_: &str, _: &str| {
            texts.next().ok_or_else(|| "a compiled file has an `.include`".to_owned())
        };
        let mut module = match assemble::assemble(
            &Input { name: "program.sasm", text: &text, overrides: &[] },
            &mut include,
        ) {
            Ok((module, _)) => module,
            Err(rejection) => {
                rejection
                    .diagnostics
                    .iter()
                    .for_each(|error| self.sink.tell(error, &rejection.sources));
                self.modules.loaded = Some(Default::default());
                return self.refuse(call, Diagnostic::new("the program's PTX cannot be assembled"));
            }
        };
        for function in &mut module.functions {
            function.name =
                function.name.split_once('.').map_or(&*function.name, |(_, name)| name).to_owned();
        }
        self.modules.loaded = Some(Loaded { files, initial: Vec::new() });
        self.lines.start_from(&module.sources);
        self.session.module = Arc::new(module);
        self.place_variables(call)
    }

    fn place_variables(&mut self, call: &Call) -> Answer {
        let module = self.session.module.clone();
        let managed = self
            .modules
            .managed
            .iter()
            .filter_map(|(pointer, symbol)| Some((self.variable(&module, symbol)?, *pointer)));
        let managed: HashMap<_, _> = managed.collect();
        if let Err(why) =
            self.session.memory.add_variables(&module, &|id| managed.contains_key(&id))
        {
            return self.refuse(call, why);
        }
        for variable in (0..module.variables.len() as u32).map(VariableId) {
            let Some(id) = self.session.memory.variable_buffer(variable) else { continue };
            let address = self.session.memory.address(id);
            let bytes = self.session.memory.buffer(id).bytes.clone();
            let pointer = managed.get(&variable);
            self.adopt(id, if pointer.is_some() { Kind::Managed } else { Kind::Device }, None)?;
            if let Some(&pointer) = pointer.filter(|_| self.link.write(address, &bytes)) {
                self.put(pointer, address)?;
            }
            self.modules
                .loaded
                .iter_mut()
                .for_each(|loaded| loaded.initial.push((id, bytes.clone())));
        }
        Ok(())
    }

    pub(super) fn reset_variables(&mut self) {
        for (id, bytes) in self.modules.loaded.iter().flat_map(|loaded| &loaded.initial) {
            self.session.memory.buffer_mut(*id).bytes = bytes.clone();
            if self.allocations.all[id].kind == Kind::Managed {
                // If this fails, the program has ended.
                let _ = self.link.write(self.session.memory.address(*id), bytes);
            }
        }
    }

    fn files(&self, unit: usize) -> Option<&Range<u32>> {
        self.modules.loaded.as_ref()?.files.get(unit)
    }

    fn is_at(&self, (unit, wanted): &Symbol, name: &str, span: Span) -> bool {
        name == wanted && self.files(*unit).is_some_and(|files| files.contains(&span.file))
    }

    fn variable(&self, module: &Module, symbol: &Symbol) -> Option<VariableId> {
        let at = module
            .variables
            .iter()
            .position(|it| it.owner.is_none() && self.is_at(symbol, &it.name, it.span))?;
        Some(VariableId(at as u32))
    }

    /// What the host's stand-in at this address stands for.
    fn registered(&mut self, call: &Call, address: u64) -> Answer<Option<Symbol>> {
        self.load(call)?;
        let Some(symbol) = self.modules.symbols.get(&address).cloned() else { return Ok(None) };
        let why = match self.files(symbol.0) {
            _ if self.modules.units[symbol.0].1.is_empty() => {
                Diagnostic::new("the program has machine code for this, and no PTX")
                    .help("build it with `-arch=sm_80` or `-arch=compute_80`")
            }
            None => Diagnostic::new(
                "device code that is loaded after the first launch is not supported",
            ),
            Some(_) => return Ok(Some(symbol)),
        };
        self.refuse(call, why)
    }

    pub(super) fn kernel(&mut self, call: &Call, address: u64) -> Answer<FunctionId> {
        let symbol = self.registered(call, address)?.ok_or(Error::INVALID_HANDLE)?;
        let module = &self.session.module;
        let mut kernels = module.kernels();
        kernels
            .find(|&id| self.is_at(&symbol, &module.function(id).name, module.function(id).span))
            .ok_or(Error::INVALID_FUNCTION)
    }

    /// A `__managed__` variable goes by its own address.
    pub(super) fn symbol(&mut self, call: &Call, address: u64) -> Answer<BufferId> {
        let variable = self
            .registered(call, address)?
            .and_then(|symbol| self.variable(&self.session.module, &symbol));
        let managed = self.allocation_at(address).filter(|(_, it, offset)| {
            it.kind == Kind::Managed && it.made.is_none() && *offset == 0
        });
        let found = variable
            .and_then(|variable| self.session.memory.variable_buffer(variable))
            .or(managed.map(|(id, ..)| id));
        found.ok_or_else(|| {
            let wrong = Diagnostic::new(format!(
                "{} is given no `__device__` or `__constant__` variable",
                call.name
            ));
            self.blame(
                crate::engine::FindingKind::InvalidCopy,
                &call.frames,
                wrong.help("pass the variable itself, not its address or its name"),
                &[],
            );
            Error::INVALID_SYMBOL
        })
    }
}
