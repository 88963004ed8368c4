//! The program's device code: what it registers as it starts, and the modules that makes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::calls::calls;
use super::memory_kind::Kind;
use super::{Answer, Call, Error, Runtime};
use crate::assemble;
use crate::assemble::{Compiled, Rejection};
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::number::from_bytes;
use crate::base::show::last_part;
use crate::cuda::toolchain::ptxas;
use crate::cuda::transport::fatbin::{self, Ptx};
use crate::engine::{BufferId, Bytes, FindingKind, Launch, LoadedModule};
use crate::ir::{Function, FunctionId, Module, VariableId};

#[derive(Clone)]
struct Symbol {
    /// Into [`Modules::units`].
    unit: usize,
    name: String,
    /// Where the program has that name.
    name_address: u64,
}

/// A module, and those of its sources that one unit became.
type Loaded = (Arc<LoadedModule>, Range<u32>);

/// A source file, or a group that `-rdc` has linked.
struct Unit {
    handle: u64,
    ptx: Vec<String>,
    loaded: Option<Loaded>,
}

#[derive(Default)]
pub struct Modules {
    units: Vec<Unit>,
    /// How many of them have been loaded, or refused.
    tried: usize,
    /// By the address of the host's stand-in for each.
    symbols: HashMap<u64, Symbol>,
    /// Each with the host's pointer to it.
    managed: Vec<(u64, Symbol)>,
    /// What each variable started as.
    initial: Vec<(BufferId, Bytes)>,
}

pub struct Kernel {
    pub loaded: Arc<LoadedModule>,
    pub id: FunctionId,
    /// Those of its stand-in and of its name, in the program.
    pub address: u64,
    pub name: u64,
}

impl Kernel {
    pub fn function(&self) -> &Function {
        self.loaded.module.function(self.id)
    }
}

impl Modules {
    /// The newest that any unit was compiled for.
    pub fn target(&self) -> Option<u32> {
        let number =
            |target: &str| target.trim_matches(|it: char| !it.is_ascii_digit()).parse().ok();
        self.units
            .iter()
            .flat_map(|unit| &unit.ptx)
            .filter_map(|ptx| number(ptxas::target(ptx)?))
            .max()
    }
}

/// Without namespaces and template arguments, which in a library's kernels fill several lines.
pub fn short_name(function: &Function) -> String {
    let name = function.display_name();
    let plain = name.split('<').next().unwrap_or(&name);
    plain.rsplit("::").next().unwrap_or(plain).to_owned()
}

fn find_variable(module: &Module, files: &Range<u32>, name: &str) -> Option<VariableId> {
    let mut variables = module.variables.iter();
    let at = variables
        .position(|it| it.owner.is_none() && it.name == name && files.contains(&it.span.file))?;
    Some(VariableId(at as u32))
}

/// A file of host code alone has PTX with nothing in it.
fn has_device_code(ptx: &str) -> bool {
    [".entry", ".func", ".global", ".const"].iter().any(|word| ptx.contains(word))
}

/// The file that it was compiled from.
fn source_name(ptx: &str) -> &str {
    let mut files =
        ptx.lines().filter_map(|line| line.trim_start().strip_prefix(".file")?.split('"').nth(1));
    // A library's header may come first.
    files.clone().find(|path| path.ends_with(".cu")).or(files.next()).map_or("program", last_part)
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
                let files = self.read_unit(handle).unwrap_or_default();
                let ptx = files.into_iter().map(|file| self.ask_ptxas(file)).collect();
                self.modules.units.push(Unit { handle, ptx, loaded: None });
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

    /// A program that does not build for a GPU is not run.
    fn ask_ptxas(&mut self, Ptx { text, options }: Ptx) -> String {
        if !has_device_code(&text) {
            return text;
        }
        ptxas::annotate(self.compiler, source_name(&text), &text, &options).unwrap_or_else(|why| {
            self.tell_refusal(Diagnostic::new(why));
            self.report.abandoned = true;
            text
        })
    }

    fn read_symbol(&mut self, handle: u64, name_address: u64) -> Answer<Symbol> {
        let unit = self.modules.units.iter().rposition(|unit| unit.handle == handle);
        let (unit, name) =
            unit.zip(self.link.read_string(name_address)).ok_or(Error::INVALID_VALUE)?;
        Ok(Symbol { unit, name, name_address })
    }

    fn read_unit(&mut self, wrapper: u64) -> Option<Vec<Ptx>> {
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

    /// Links the units so far, when one of them is needed. Each has names of its own, as in CUDA. They
    /// make one module, so that a function's address from one unit can be called in another. Units that
    /// come later, after a global constructor's launch or from `dlopen`, make another.
    fn load(&mut self, call: &Call) -> Answer {
        let first = std::mem::replace(&mut self.modules.tried, self.modules.units.len());
        if first == self.modules.tried {
            return Ok(());
        }
        // A later module starts with an empty file for each that is known, so all share one numbering.
        let known = if first == 0 { &[][..] } else { &self.lines.sources.files };
        // Under its own name, an empty file would pass for a source that has been read.
        let stand_in =
            |name: &String| Compiled { name: format!("{name}.known"), text: "", group: 0 };
        let mut compiled: Vec<_> = known.iter().map(|file| stand_in(&file.name)).collect();
        let mut files = Vec::new();
        for (group, unit) in self.modules.units.iter().enumerate().skip(first) {
            let start = compiled.len() as u32;
            for text in unit.ptx.iter().filter(|ptx| has_device_code(ptx)) {
                let mut name = format!("{}.ptx", source_name(text));
                if compiled.iter().any(|it| it.name.trim_end_matches(".known") == name) {
                    name = format!("{}-{name}", compiled.len());
                }
                compiled.push(Compiled { name, text, group });
            }
            files.push(start..compiled.len() as u32);
        }
        match assemble::link(&compiled).accept() {
            Ok((mut module, _)) => {
                module.read_origins();
                self.compiler.offer_debug_build(&mut module, self.sources);
                match first {
                    0 => self.lines.start_from(&module.sources),
                    _ => self.lines.extend(&module.sources),
                }
                self.place_module(Arc::new(module), first, files)
                    .or_else(|why| self.refuse(call, why))
            }
            Err(Rejection { sources, diagnostics }) => {
                diagnostics.iter().for_each(|error| self.sink.tell(error, &sources));
                self.refuse(call, Diagnostic::new("the program's PTX cannot be assembled"))
            }
        }
    }

    /// `files` are those of each unit from the `first` on.
    fn place_module(
        &mut self,
        module: Arc<Module>,
        first: usize,
        files: Vec<Range<u32>>,
    ) -> Fallible<()> {
        let managed = self.modules.managed.iter().filter_map(|(pointer, symbol)| {
            let files = files.get(symbol.unit.checked_sub(first)?)?;
            Some((find_variable(&module, files, &symbol.name)?, *pointer))
        });
        let managed: HashMap<_, _> = managed.collect();
        let had_heap = self.device.memory.heap().is_some();
        let loaded = self.device.load(module.clone(), &|id| managed.contains_key(&id))?;
        if !had_heap {
            self.resize_heap().map_err(Diagnostic::new)?;
        }
        for variable in (0..module.variables.len() as u32).map(VariableId) {
            let Some(id) = loaded.addresses.buffer(variable) else { continue };
            let bytes = self.device.memory.buffer(id).bytes.clone();
            let pointer = managed.get(&variable);
            self.adopt(id, if pointer.is_some() { Kind::Managed } else { Kind::Device }, None, 0);
            if let Some(&pointer) = pointer {
                self.share(id, &bytes).map_err(Diagnostic::new)?;
                // If this fails, the program has ended.
                let _ = self.put(pointer, self.device.memory.address(id));
            }
            self.modules.initial.push((id, bytes));
        }
        for (unit, files) in self.modules.units[first..].iter_mut().zip(files) {
            unit.loaded = Some((loaded.clone(), files));
        }
        Ok(())
    }

    /// The first that was loaded, or else an empty one.
    pub fn main_module(&self) -> Arc<Module> {
        let first = self.modules.units.iter().find_map(|unit| unit.loaded.as_ref());
        first.map(|(loaded, _)| loaded.module.clone()).unwrap_or_default()
    }

    pub(super) fn reset_variables(&mut self) {
        for (id, bytes) in &self.modules.initial {
            self.device.memory.buffer_mut(*id).bytes.copy_from_slice(bytes);
            self.executor.host_wrote(&self.device.memory, *id, 0..bytes.len());
        }
    }

    /// What the host's stand-in at this address stands for, with its module and its files there.
    fn registered(&mut self, call: &Call, address: u64) -> Answer<Option<(Symbol, Loaded)>> {
        self.load(call)?;
        let Some(symbol) = self.modules.symbols.get(&address).cloned() else { return Ok(None) };
        let unit = &self.modules.units[symbol.unit];
        if unit.ptx.is_empty() {
            let why = Diagnostic::new("the program has machine code for this, and no PTX");
            return self
                .refuse(call, why.help("build it with `-arch=sm_80` or `-arch=compute_80`"));
        }
        // If it could not be loaded, that has been said.
        Ok(Some((symbol, unit.loaded.clone().ok_or(Error::NOT_SUPPORTED)?)))
    }

    pub(super) fn kernel(&mut self, call: &Call, address: u64) -> Answer<Kernel> {
        let (symbol, (loaded, files)) =
            self.registered(call, address)?.ok_or(Error::INVALID_HANDLE)?;
        let is_it = |it: &Function| it.name == symbol.name && files.contains(&it.span.file);
        let id = loaded.module.kernels().find(|&id| is_it(loaded.module.function(id)));
        Ok(Kernel {
            id: id.ok_or(Error::INVALID_FUNCTION)?,
            loaded,
            address,
            name: symbol.name_address,
        })
    }

    /// Whether a launch is given the host's stand-in for a variable.
    pub(super) fn passes_symbol(&self, launch: &Launch) -> bool {
        let mut words = launch.config.parameters.chunks_exact(8).map(from_bytes);
        words.any(|address| self.modules.symbols.contains_key(&address))
    }

    /// A `__managed__` variable goes by its own address.
    pub(super) fn symbol(&mut self, call: &Call, address: u64) -> Answer<BufferId> {
        let variable = self.registered(call, address)?.and_then(|(symbol, (loaded, files))| {
            loaded.addresses.buffer(find_variable(&loaded.module, &files, &symbol.name)?)
        });
        let managed = self.allocation_at(address).filter(|(_, it, offset)| {
            it.kind == Kind::Managed && it.made.is_none() && *offset == 0
        });
        let found = variable.or(managed.map(|(id, ..)| id));
        found.ok_or_else(|| {
            let wrong = Diagnostic::new(format!(
                "{} is given no `__device__` or `__constant__` variable",
                call.name
            ));
            self.blame(
                FindingKind::InvalidCopy,
                &call.frames,
                wrong.help("pass the variable itself, not its address or its name"),
                &[],
            );
            Error::INVALID_SYMBOL
        })
    }
}
