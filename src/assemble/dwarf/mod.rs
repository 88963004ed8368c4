//! Reads the DWARF that `nvcc -G` writes at the end of its PTX.

mod sections;
mod tree;
mod types;

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{AttributeValue, LittleEndian, Reader as _};
use rustc_hash::FxHashMap;

use crate::ir::debug::{Binding, CVariable, DebugInfo, Holder, Inlined, Location, Scope};
use crate::ir::{FunctionId, Module, RegisterId, VariableId};
use sections::Sections;
use tree::{Reader, Tree};
use types::Types;

/// That of the module's own files.
pub fn read(module: &Module) -> DebugInfo {
    let mut info = DebugInfo::default();
    for (file, source) in (0..).zip(&module.sources.files) {
        add_file(&mut info, module, &source.text, Some(file));
    }
    info
}

/// What a debug build of the same sources tells of an optimised module: names and types, and the
/// places of parameters and of global and shared variables.
#[cfg(feature = "cuda")]
pub fn read_debug_build(module: &Module, files: &[String]) -> DebugInfo {
    let mut info = DebugInfo::default();
    files.iter().for_each(|text| add_file(&mut info, module, text, None));
    info
}

fn add_file(info: &mut DebugInfo, module: &Module, text: &str, file: Option<u32>) {
    if !text.contains(".debug_info") {
        return;
    }
    let added = Sections::new(text).and_then(|sections| {
        File::new(module, &sections, file).add_to(info).map_err(|error| error.to_string())
    });
    info.problem = info.problem.take().or(added.err());
}

struct File<'a> {
    sections: &'a Sections<'a>,
    /// Whether its code is the module's, and not another build's.
    is_own: bool,
    labels: FxHashMap<&'a str, (FunctionId, u32)>,
    functions: FxHashMap<&'a str, FunctionId>,
    variables: FxHashMap<&'a str, VariableId>,
    registers: FxHashMap<(FunctionId, &'a str), RegisterId>,
}

/// What a location's expression names.
enum Place {
    Memory(VariableId, u32),
    Held(Holder),
}

impl<'a> File<'a> {
    fn new(module: &'a Module, sections: &'a Sections<'a>, file: Option<u32>) -> Self {
        let (labels, functions, variables, registers) = Default::default();
        let is_own = file.is_some();
        let mut this = Self { sections, is_own, labels, functions, variables, registers };
        for (id, function) in module.function_ids().zip(&module.functions) {
            if Some(function.span.file) == file {
                let labels = function.labels.iter();
                this.labels.extend(labels.map(|(name, index)| (name.as_str(), (id, *index))));
                let registers = (0..).map(RegisterId).zip(&function.registers);
                this.registers.extend(registers.map(|(own, it)| ((id, it.name.as_str()), own)));
            } else if function.has_body {
                this.functions.insert(module.sources.text(function.span), id);
            }
        }
        for (id, variable) in (0..).map(VariableId).zip(&module.variables) {
            let name = module.sources.text(variable.span);
            // Another build's frames are laid out differently.
            if Some(variable.span.file) == file {
                this.variables.insert(name, id);
            } else if variable.space != warpstep_isa::Space::Local {
                this.variables.entry(name).or_insert(id);
            }
        }
        this
    }

    fn add_to(&self, info: &mut DebugInfo) -> gimli::Result<()> {
        let section = gimli::DebugInfo::new(self.sections.bytes(".debug_info"), LittleEndian);
        let mut units = section.units();
        while let Some(header) = units.next()? {
            let tree = Tree::new(&header, self.sections.bytes(".debug_abbrev"))?;
            let mut types = Types::new(&tree, &mut info.structs);
            let mut scopes = Vec::<Scope>::with_capacity(tree.nodes.len());
            for node in 0..tree.nodes.len() {
                let parent = tree.nodes[node].parent;
                let outer = parent.map_or(Scope::Global, |parent| scopes[parent].clone());
                let scope = scopes.push_mut(self.scope(&tree, node, outer)).clone();
                match (tree.tag(node), tree.name(node), scope) {
                    (
                        gimli::DW_TAG_inlined_subroutine,
                        Some(name),
                        Scope::Code { function, range, .. },
                    ) if self.is_own => {
                        let line = tree.number(node, gimli::DW_AT_call_line).unwrap_or(0) as u32;
                        info.inlined.push(Inlined { name, function, range, line });
                    }
                    (
                        gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter,
                        Some(name),
                        scope,
                    ) => {
                        let function =
                            parent.filter(|&it| tree.tag(it) == gimli::DW_TAG_subprogram);
                        let parameter = function.and_then(|function| {
                            let mut all = tree.children(function, gimli::DW_TAG_formal_parameter);
                            all.position(|other| other == node)
                        });
                        let location = self.location(&tree, node, header.encoding(), &scope);
                        let ty = types.of(node);
                        info.variables.push(CVariable { name, ty, scope, parameter, location });
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// That of what an entry holds.
    fn scope(&self, tree: &Tree<'_>, node: usize, outer: Scope) -> Scope {
        let address = |name| match tree.own(node, name)? {
            AttributeValue::Addr(address) => Some(address),
            _ => None,
        };
        let ends = address(gimli::DW_AT_low_pc).zip(address(gimli::DW_AT_high_pc));
        let code = ends.and_then(|(start, end)| self.range(start, end));
        match (tree.tag(node), outer) {
            (gimli::DW_TAG_subprogram, _) => {
                let named = || {
                    let names = [gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
                    let name = names.into_iter().find_map(|it| tree.text(node, it))?;
                    self.functions.get(&*name).copied().filter(|_| !self.is_own && ends.is_some())
                };
                let function = code.map(|(function, _)| function).or_else(named);
                let whole = |function| Scope::Code { function, range: 0..u32::MAX, depth: 1 };
                function.map_or(Scope::Elsewhere, whole)
            }
            (gimli::DW_TAG_inlined_subroutine, _) if code.is_none() => Scope::Elsewhere,
            (
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine,
                Scope::Code { function, range, depth },
            ) => {
                let range = code.filter(|(own, _)| *own == function).map_or(range, |(_, own)| own);
                Scope::Code { function, range, depth: depth + 1 }
            }
            (gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type, _) => Scope::Elsewhere,
            (_, outer) => outer,
        }
    }

    fn range(&self, start: u64, end: u64) -> Option<(FunctionId, Range<u32>)> {
        let label = |address| self.labels.get(self.sections.symbol(address)?.0).copied();
        let ((function, start), (other, end)) = label(start).zip(label(end))?;
        (function == other).then_some((function, start..end))
    }

    fn location(
        &self,
        tree: &Tree<'_>,
        node: usize,
        encoding: gimli::Encoding,
        scope: &Scope,
    ) -> Location {
        let function = scope.function();
        let held = |bindings| Location::Held(bindings, OnceLock::new());
        match tree.own(node, gimli::DW_AT_location) {
            Some(AttributeValue::LocationListsRef(offset)) if self.is_own => function
                .and_then(|function| self.list(offset, encoding, function).ok())
                .map_or(Location::Gone, held),
            Some(value) => match value.exprloc_value().and_then(|it| self.place(it.0, function)) {
                Some(Place::Memory(id, offset)) => Location::Memory(id, offset),
                Some(Place::Held(Holder::Constant(bits))) => Location::Constant(bits),
                Some(Place::Held(it)) => held(vec![Binding { range: None, holder: Some(it) }]),
                None => Location::Gone,
            },
            None => match tree.own(node, gimli::DW_AT_const_value) {
                Some(AttributeValue::Block(bytes)) if bytes.len() <= 8 => {
                    Location::Constant(crate::base::number::from_bytes(&bytes))
                }
                _ => tree
                    .number(node, gimli::DW_AT_const_value)
                    .map_or(Location::Gone, Location::Constant),
            },
        }
    }

    fn list(
        &self,
        offset: gimli::LocationListsOffset,
        encoding: gimli::Encoding,
        function: FunctionId,
    ) -> gimli::Result<Vec<Binding>> {
        let lists = gimli::LocationLists::new(
            gimli::DebugLoc::new(self.sections.bytes(".debug_loc"), LittleEndian),
            gimli::DebugLocLists::new(&[], LittleEndian),
        );
        let mut entries = lists.raw_locations(offset, encoding)?;
        let mut bindings = Vec::new();
        while let Some(entry) = entries.next()? {
            if let gimli::RawLocListEntry::AddressOrOffsetPair { begin, end, data } = entry
                && let Some((_, range)) = self.range(begin, end).filter(|it| it.0 == function)
            {
                let holder = match self.place(data.0, Some(function)) {
                    Some(Place::Held(holder)) => Some(holder),
                    _ => None,
                };
                bindings.push(Binding { range: Some(range), holder });
            }
        }
        Ok(bindings)
    }

    /// gimli's own evaluator has no room for a PTX register's number, which spells out its name.
    fn place(&self, mut code: Reader<'_>, function: Option<FunctionId>) -> Option<Place> {
        let constant = |bits| Place::Held(Holder::Constant(bits));
        let mut place = None;
        while let Ok(operation) = code.read_u8() {
            place = match (gimli::DwOp(operation), place) {
                (gimli::DW_OP_addr, None) => {
                    let (name, offset) = self.sections.symbol(code.read_u64().ok()?)?;
                    Some(Place::Memory(*self.variables.get(name)?, offset))
                }
                (gimli::DW_OP_plus_uconst, Some(Place::Memory(id, offset))) => {
                    Some(Place::Memory(id, offset.checked_add(code.read_uleb128_u32().ok()?)?))
                }
                (gimli::DW_OP_regx, None) => {
                    let letters = code.read_uleb128().ok()?.to_be_bytes();
                    let name = str::from_utf8(&letters).ok()?.trim_start_matches('\0');
                    let id = self.registers.get(&(function?, name))?;
                    Some(Place::Held(Holder::Register(*id)))
                }
                (gimli::DW_OP_constu, None) => Some(constant(code.read_uleb128().ok()?)),
                (gimli::DW_OP_consts, None) => Some(constant(code.read_sleb128().ok()? as u64)),
                (_, None)
                    if let Some(small @ 0..32) = operation.checked_sub(gimli::DW_OP_lit0.0) =>
                {
                    Some(constant(small.into()))
                }
                (gimli::DW_OP_not, Some(Place::Held(Holder::Constant(bits)))) => {
                    Some(constant(!bits))
                }
                (gimli::DW_OP_stack_value, Some(held @ Place::Held(_))) => Some(held),
                _ => return None,
            };
        }
        place
    }
}
