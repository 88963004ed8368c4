//! Syntax trees to a typed [`Module`] and its [`Script`].

mod addresses;
mod advice;
mod body;
mod calls;
mod constant;
mod declarations;
pub mod dwarf;
mod frames;
mod host;
mod instruction;
mod joins;
mod lint;
mod names;
mod operands;
mod roles;
mod settings;
mod symbols;
#[cfg(test)]
mod tests;
mod units;
mod variables;

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_isa::{Dialect, Form, Shape};

use crate::base::diagnostic::{Diagnostic, Fallible, Sources, Span};
use crate::base::limits;
use crate::ir::script::Script;
use crate::ir::{Function, FunctionId, Module, OriginFile, Resources, VariableId};
use crate::syntax;
use crate::syntax::ast::{self, Item, Name};
use names::Names;
use symbols::{Symbol, Symbols, Wanted};
use units::{Unit, Units};

pub use names::{Definition, NameKind};
pub use settings::DEFINE;
pub use units::{Input, Loader, dialect};

/// Everything that is wrong with a program, and the text that it points into.
#[derive(Debug)]
pub struct Rejection {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// What was understood of a program, and what is wrong with it.
pub struct Assembly {
    /// It has the sources. Where there are diagnostics it is only a part, and must not be run.
    pub module: Module,
    pub script: Script,
    pub diagnostics: Vec<Diagnostic>,
    /// Only [`analyze`] fills this in.
    pub definitions: Vec<Definition>,
}

impl Assembly {
    /// The program, if nothing is wrong with it.
    pub fn accept(self) -> Result<(Module, Script), Rejection> {
        let Self { module, script, diagnostics, .. } = self;
        if diagnostics.is_empty() {
            Ok((module, script))
        } else {
            Err(Rejection { sources: module.sources, diagnostics })
        }
    }
}

pub fn assemble(input: &Input<'_>, load: &mut Loader<'_>) -> Assembly {
    let mut units = Units::default();
    let gathered = units.gather(input, load);
    assemble_units(units, gathered, None)
}

/// The same, and also says where each name is defined and used.
pub fn analyze(input: &Input<'_>, load: &mut Loader<'_>) -> Assembly {
    let mut units = Units::default();
    let gathered = units.gather(input, load);
    assemble_units(units, gathered, Some(Names::default()))
}

/// A file of PTX from a compiler.
pub struct Compiled<'a> {
    pub name: String,
    pub text: &'a str,
    /// Only the files of one group see each other's names.
    pub group: usize,
}

/// Makes one module of any number of files. They are its first sources, in this order.
pub fn link(files: &[Compiled<'_>]) -> Assembly {
    let mut units = Units::default();
    units.has_bare_names = true;
    let gathered = files
        .iter()
        .try_for_each(|file| {
            units.add(&file.name, file.text, Some(file.group.to_string())).map(drop)
        })
        .and_then(|()| {
            units.add_needed(&mut |_, _| Err("a compiled file has an `.include`".into()))
        });
    assemble_units(units, gathered, None)
}

fn assemble_units(units: Units, gathered: Fallible<()>, names: Option<Names>) -> Assembly {
    let mut diagnostics = Vec::from_iter(gathered.err().map(|error| *error));
    let mut is_whole = diagnostics.is_empty();
    // Where a part of the program is missing, further errors may be none of the user's making.
    let mut doubtful = Vec::new();
    let mut trees = Vec::new();
    let mut defines = Vec::new();
    let syntax_errors = if is_whole { &mut diagnostics } else { &mut doubtful };
    for (file, source) in (0..).zip(&units.sources.files) {
        if units.units[file as usize].is_override && source.name == DEFINE {
            // Its value may be for nvcc, and no expression of ours.
            let tree = syntax::parse(&source.text, file, &mut Vec::new());
            defines.push((file, tree.unwrap_or_default()));
            trees.push(Vec::new());
            continue;
        }
        let tree = syntax::parse(&source.text, file, syntax_errors);
        is_whole &= tree.is_some();
        trees.push(tree.unwrap_or_else(|| syntax::salvage(&source.text, file)));
    }
    let errors = if is_whole { &mut diagnostics } else { &mut doubtful };
    let (module, script, definitions) = build(&units, &trees, &defines, names, errors);
    drop((trees, defines));

    if !diagnostics.iter().all(symbols::is_consequence) {
        diagnostics.retain(|error| !symbols::is_consequence(error));
    }
    diagnostics.sort_by_key(Diagnostic::span);
    diagnostics.dedup();
    if diagnostics.len() > limits::ERRORS_SHOWN {
        diagnostics.truncate(limits::ERRORS_SHOWN);
        diagnostics.push(*Diagnostic::new("there are more errors; these are the first"));
    }
    let mut module = Module { sources: units.sources, ..module };
    if diagnostics.is_empty() {
        module.debug = dwarf::read(&module);
        frames::separate_arrays(&mut module);
    }
    Assembly { module, script, diagnostics, definitions }
}

fn build(
    Units { sources, units, has_bare_names, .. }: &Units,
    trees: &[Vec<Item<'_>>],
    defines: &[(u32, Vec<Item<'_>>)],
    names: Option<Names>,
    errors: &mut Vec<Diagnostic>,
) -> (Module, Script, Vec<Definition>) {
    let mut assembler = Assembler {
        sources,
        units,
        has_bare_names: *has_bare_names,
        errors,
        module: Module::default(),
        symbols: Symbols::new(units, names),
        forms: FxHashMap::default(),
        origin_files: FxHashMap::default(),
        locals: FxHashSet::default(),
        defines: FxHashMap::default(),
        constants_set: Vec::new(),
    };
    defines.iter().for_each(|(file, items)| assembler.note_define(*file, items));
    let warp_size_at = assembler.set_warp_size(trees);
    let warp_size_at = assembler.report(warp_size_at).flatten();

    // Names come before bodies, so that the order of definitions does not matter.
    let mut definitions = Vec::new();
    for has_body in [true, false] {
        for items in trees {
            definitions.extend(assembler.declare_functions(items, has_body));
        }
    }
    for item in trees.iter().flatten() {
        if let Item::Host(host) = item
            && let ast::Host::Buffer(buffer) = &**host
        {
            assembler.symbols.buffers.insert(buffer.name.text);
        }
    }
    for item in trees.iter().rev().flatten() {
        let declared = assembler.declare_item(item);
        assembler.report(declared);
    }
    let scopes: Vec<_> =
        definitions.iter().map(|&(id, written)| assembler.signature(id, written)).collect();
    for ((id, written), parameters) in definitions.into_iter().zip(scopes) {
        if let Some(scope) = &written.body {
            body::assemble(&mut assembler, id, parameters, scope);
        }
    }
    let mut script = assembler.script(trees);
    script.constants_set = std::mem::take(&mut assembler.constants_set);
    // These would only repeat an error in other words.
    if assembler.errors.is_empty() {
        assembler.report(warp_size_at.map_or(Ok(()), |at| assembler.check_warp_size(at)));
        assembler.report(assembler.module.functions.iter().try_for_each(joins::check));
        script.warnings =
            lint::lint(&assembler.module, sources, |span| assembler.dialect(span) == Dialect::Sasm);
    }
    if script.settings.get("reconvergence").is_some_and(|(model, _)| model == "independent") {
        // What the file asks for is a property of the target, which emitted PTX must then name.
        let untargeted = assembler.module.functions.iter_mut().map(|function| &mut function.target);
        untargeted.for_each(|target| *target = target.or(Some(70)));
    }
    let names = assembler.symbols.names.map(RefCell::into_inner);
    let definitions = names.map(|names| names.into_definitions(&assembler.module, &script));
    (assembler.module, script, definitions.unwrap_or_default())
}

/// All that decides an instruction's form.
type Spelling<'a> = (&'a str, smallvec::SmallVec<[Shape; 6]>, Dialect);

struct Assembler<'a> {
    sources: &'a Sources,
    units: &'a [Unit],
    has_bare_names: bool,
    errors: &'a mut Vec<Diagnostic>,
    module: Module,
    symbols: Symbols<'a>,
    /// Decoding is slow next to the rest, and a file uses few spellings.
    forms: FxHashMap<Spelling<'a>, Arc<Form>>,
    /// From a source file and the number in its `.file` line, into `Module::origin_files`.
    origin_files: FxHashMap<(u32, u32), u32>,
    /// The variables declared `.local`, which the IR does not tell from `.param` ones.
    locals: FxHashSet<VariableId>,
    /// By name: the value of each `-D`, if it is an expression, and the whole flag.
    defines: FxHashMap<&'a str, (Option<&'a ast::Expr<'a>>, Span)>,
    constants_set: Vec<String>,
}

impl<'a> Assembler<'a> {
    fn dialect(&self, span: Span) -> Dialect {
        self.units[span.file as usize].dialect
    }

    fn report<T>(&mut self, result: Fallible<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(*error)).ok()
    }

    /// Names the functions that a file defines, or those that it declares and none defines.
    fn declare_functions(
        &mut self,
        items: &'a [Item<'a>],
        has_body: bool,
    ) -> Vec<(FunctionId, &'a ast::Function<'a>)> {
        let target = items.iter().find_map(|item| match item {
            Item::Line(line) if line.text.starts_with(".target") => {
                let digits = line.text.split(['_', ',']).nth(1)?;
                digits.trim_end_matches(char::is_alphabetic).parse().ok()
            }
            _ => None,
        });
        let functions = items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(&**function),
            _ => None,
        });
        let mut found = Vec::new();
        for written in functions.filter(|written| written.body.is_some() == has_body) {
            let Name { text, span } = written.name;
            if !has_body && self.symbols.global(written.name).is_some() {
                continue;
            }
            let id = FunctionId(self.module.functions.len() as u32);
            let name = match &self.units[span.file as usize].prefix {
                Some(prefix) if !self.has_bare_names => format!("{prefix}.{text}"),
                _ => text.to_owned(),
            };
            let declared = self.symbols.declare_global(written.name, Symbol::Function(id));
            if self.report(declared).is_some() {
                let is_kernel = written.is_kernel;
                let is_ptx = self.dialect(span) == Dialect::Ptx;
                let function = Function {
                    name,
                    span,
                    is_kernel,
                    has_body,
                    is_ptx,
                    target,
                    ..Function::default()
                };
                self.module.functions.push(function);
                found.push((id, written));
            }
        }
        found
    }

    fn declare_item(&mut self, item: &'a Item<'a>) -> Fallible<()> {
        match item {
            Item::Variables(declaration) => self.declare(declaration, None),
            Item::Alias(alias, original) => {
                let symbol = self.symbols.resolve(*original, Wanted::Function)?;
                self.symbols.replace_global(*alias, symbol);
                Ok(())
            }
            Item::Line(line) => self.line(*line),
            Item::Broken(span) => {
                self.symbols.excuse(self.sources.text(*span));
                Ok(())
            }
            Item::Function(_) | Item::Include | Item::Host(_) => Ok(()),
        }
    }

    fn line(&mut self, line: Name<'a>) -> Fallible<()> {
        let mut words = line.text.split_whitespace();
        match (words.next(), words.next().and_then(|word| word.parse::<u32>().ok())) {
            (Some(".address_size"), size) if size != Some(64) => {
                return Err(Diagnostic::at(line.span, "only 64-bit addresses are supported"));
            }
            (Some(".file"), Some(number)) => {
                let path = line.text.split('"').nth(1).unwrap_or_default();
                self.origin_files
                    .insert((line.span.file, number), self.module.origin_files.len() as u32);
                let path = path.replace("\\\\", "\\");
                self.module.origin_files.push(OriginFile { path, source: None });
            }
            (Some(".pragma"), _) => _ = self.note_resources(line),
            _ => {}
        }
        Ok(())
    }

    /// `.pragma "resources FUNCTION REGISTERS STACK_BYTES";`
    fn note_resources(&mut self, line: Name<'a>) -> Option<()> {
        let mut words = line.text.split('"').nth(1)?.split(' ').skip(1);
        let Symbol::Function(id) = self.symbols.global(Name { text: words.next()?, ..line })?
        else {
            return None;
        };
        let mut number = || words.next()?.parse().ok();
        let resources = Resources { registers: number()?, stack_bytes: number()? };
        self.module.functions[id.index()].resources = Some(resources);
        Some(())
    }
}
