//! The program's device code: what it registers as it starts, and the one module that makes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::allocations::Kind;
use super::calls::calls;
use super::{Answer, Call, Error, Runtime};
use crate::assemble;
use crate::assemble::{Compiled, Rejection};
use crate::base::diagnostic::{Diagnostic, Span};
use crate::base::show::last_part;
use crate::cuda::transport::fatbin;
use crate::engine::{BufferId, Bytes};
use crate::ir::{FunctionId, Module, VariableId};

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

/// A file of host code alone has PTX with nothing in it.
fn has_device_code(ptx: &str) -> bool {
    [".entry", ".func", ".global", ".const"].iter().any(|word| ptx.contains(word))
}

/// `k.cu.ptx`, for the file that it was compiled from.
fn ptx_name(ptx: &str) -> String {
    let source =
        ptx.lines().find_map(|line| line.trim_start().strip_prefix(".file")?.split('"').nth(1));
    format!("{}.ptx", source.map_or("program", last_part))
}

calls! {
    enum Registration {
        "__cudaRegisterFatBinary" => Unit { handle: u64 },
        "__cudaInitModule" => Load {},
        "__cudaRegisterFunction" | "__cudaRegisterVar" => Symbol {
            handle: u64, host: u64, _device: u64, name: u64,
        },
        "__cudaRegisterManagedVar" => Managed {
            handle: u64, pointer: u64, _device: u64, name: u64,
        },
    }
}

impl Runtime<'_> {
    pub(super) fn registration(&mut self, call: &Call) -> Answer {
        match Registration::decode(&call.name, &call.words) {
            Some(Registration::Unit { handle }) => {
                let ptx = self.read_unit(handle).unwrap_or_default();
                self.modules.units.push((handle, ptx));
            }
            Some(Registration::Load {}) => self.load(call)?,
            Some(Registration::Symbol { handle, host, name, .. }) => {
                let symbol = self.read_symbol(handle, name)?;
                self.modules.symbols.insert(host, symbol);
            }
            Some(Registration::Managed { handle, pointer, name, .. }) => {
                let symbol = self.read_symbol(handle, name)?;
                self.modules.managed.push((pointer, symbol));
            }
            // The others only mark the end of a unit.
            None => {}
        }
        Ok(())
    }

    fn read_symbol(&mut self, handle: u64, name: u64) -> Answer<Symbol> {
        let unit = self.modules.units.iter().rposition(|unit| unit.0 == handle);
        unit.zip(self.link.read_string(name)).ok_or(Error::INVALID_VALUE)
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

    /// Links all units, when the first is needed. Each has names of its own, as in CUDA. They make
    /// one module, so that a function's address from one unit can be called in another.
    fn load(&mut self, call: &Call) -> Answer {
        if self.modules.loaded.is_some() {
            return Ok(());
        }
        let mut compiled = Vec::<Compiled>::new();
        let mut files = Vec::new();
        for (group, (_, own)) in self.modules.units.iter().enumerate() {
            let first = compiled.len() as u32;
            for text in own.iter().filter(|ptx| has_device_code(ptx)) {
                let mut name = ptx_name(text);
                if compiled.iter().any(|earlier| earlier.name == name) {
                    name = format!("{}-{name}", compiled.len());
                }
                compiled.push(Compiled { name, text, group });
            }
            files.push(first..compiled.len() as u32);
        }
        match assemble::link(&compiled).accept() {
            Ok((module, _)) => {
                self.modules.loaded = Some(Loaded { files, initial: Vec::new() });
                self.lines.start_from(&module.sources);
                self.place_module(call, Arc::new(module))
            }
            Err(Rejection { sources, diagnostics }) => {
                diagnostics.iter().for_each(|error| self.sink.tell(error, &sources));
                self.modules.loaded = Some(Loaded::default());
                self.refuse(call, Diagnostic::new("the program's PTX cannot be assembled"))
            }
        }
    }

    fn place_module(&mut self, call: &Call, module: Arc<Module>) -> Answer {
        let managed = self
            .modules
            .managed
            .iter()
            .filter_map(|(pointer, symbol)| Some((self.variable(&module, symbol)?, *pointer)));
        let managed: HashMap<_, _> = managed.collect();
        let loaded = self.device.load(module.clone(), &|id| managed.contains_key(&id));
        self.loaded = loaded.or_else(|why| self.refuse(call, why))?;
        for variable in (0..module.variables.len() as u32).map(VariableId) {
            let Some(id) = self.loaded.addresses.buffer(variable) else { continue };
            let address = self.device.memory.address(id);
            let bytes = self.device.memory.buffer(id).bytes.clone();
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
            self.device.memory.buffer_mut(*id).bytes = bytes.clone();
            self.executor.host_wrote(&self.device.memory, *id, 0..bytes.len());
            if self.allocations.all[id].kind == Kind::Managed {
                // If this fails, the program has ended.
                let _ = self.link.write(self.device.memory.address(*id), bytes);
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
        let module = &self.loaded.module;
        let mut kernels = module.kernels();
        kernels
            .find(|&id| self.is_at(&symbol, &module.function(id).name, module.function(id).span))
            .ok_or(Error::INVALID_FUNCTION)
    }

    /// A `__managed__` variable goes by its own address.
    pub(super) fn symbol(&mut self, call: &Call, address: u64) -> Answer<BufferId> {
        let variable = self
            .registered(call, address)?
            .and_then(|symbol| self.variable(&self.loaded.module, &symbol));
        let managed = self.allocation_at(address).filter(|(_, it, offset)| {
            it.kind == Kind::Managed && it.made.is_none() && *offset == 0
        });
        let found = variable
            .and_then(|variable| self.loaded.addresses.buffer(variable))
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
