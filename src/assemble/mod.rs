//! Syntax trees to a typed [`Module`] and its [`Script`].

mod advice;
mod body;
mod calls;
mod constant;
mod declarations;
mod host;
mod instruction;
mod operands;
mod symbols;
#[cfg(test)]
mod tests;
mod variables;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_isa::{Dialect, Form, Shape};

use crate::base::diagnostic::{Diagnostic, Fallible, Sources, Span};
use crate::base::limits;
use crate::ir::script::Script;
use crate::ir::{Function, FunctionId, Module, VariableId};
use crate::syntax;
use crate::syntax::ast::{self, Item, Name};
use symbols::{Symbol, Symbols, Wanted};

/// The address of the shared memory that a GPU sets aside for cooperative groups. Here it is an
/// array, of a size that moves no other to different banks.
const RESERVED_SHARED: &str = "%reserved_smem_offset_1";

/// About the most host memory that the tree and the module take, for each letter of a source.
const BYTES_PER_LETTER: usize = 40;

/// Reads an included file. It is given the including file's name and the path as written, and
/// returns the included file's name and text.
pub type Loader<'a> = dyn FnMut(&str, &str) -> Result<(String, String), String> + 'a;

/// What to assemble.
pub struct Input<'a> {
    pub name: &'a str,
    pub text: &'a str,
    /// Directives that win over the file's, each with the name of the flag that it came from.
    pub overrides: &'a [(String, String)],
}

/// Everything that is wrong with a program, and the text that it points into.
#[derive(Debug)]
pub struct Rejection {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// One source file.
struct Unit {
    dialect: Dialect,
    /// The name after `as` in its `.include`.
    prefix: Option<String>,
    is_override: bool,
}

pub fn assemble(input: &Input<'_>, load: &mut Loader<'_>) -> Result<(Module, Script), Rejection> {
    let mut sources = Sources::default();
    let mut diagnostics = Vec::new();
    let built = match gather(input, load, &mut sources) {
        Ok(units) => build(&sources, &units, &mut diagnostics),
        Err(error) => {
            diagnostics.push(*error);
            None
        }
    };
    if !diagnostics.iter().all(symbols::is_consequence) {
        diagnostics.retain(|error| !symbols::is_consequence(error));
    }
    diagnostics.sort_by_key(Diagnostic::span);
    diagnostics.dedup();
    if diagnostics.len() > limits::ERRORS_SHOWN {
        diagnostics.truncate(limits::ERRORS_SHOWN);
        diagnostics.push(*Diagnostic::new("there are more errors; these are the first"));
    }
    match built {
        Some((module, script)) if diagnostics.is_empty() => {
            Ok((Module { sources, ..module }, script))
        }
        _ => Err(Rejection { sources, diagnostics }),
    }
}

/// Loads the main file, then what it includes, then the overrides.
fn gather(input: &Input<'_>, load: &mut Loader<'_>, sources: &mut Sources) -> Fallible<Vec<Unit>> {
    let mut units = Vec::new();
    let add = |sources: &mut Sources, name: &str, text: &str, prefix, is_override| {
        let total = text.len() + sources.files.iter().map(|file| file.text.len()).sum::<usize>();
        if total > limits::SOURCE_BYTES {
            let limit = limits::SOURCE_BYTES >> 20;
            return Err(Diagnostic::new(format!(
                "{name} takes the source past the limit of {limit} MiB"
            )));
        }
        crate::base::host_memory::require(total * BYTES_PER_LETTER);
        sources.add(name, text);
        let name = name.to_lowercase();
        let versioned = || text.lines().any(|line| line.trim_start().starts_with(".version"));
        let is_ptx = name.ends_with(".ptx") || (!name.ends_with(".sasm") && versioned());
        let dialect = if is_ptx { Dialect::Ptx } else { Dialect::Sasm };
        Ok(Unit { dialect, prefix, is_override })
    };
    units.push(add(sources, input.name, input.text, None, false)?);
    let mut scanned = 0;
    while let Some(file) = sources.files.get(scanned) {
        let mut loaded = Vec::new();
        for (path, prefix) in syntax::includes(&file.text, scanned as u32) {
            if units.len() + loaded.len() > limits::NESTING {
                let message = format!("more than {} files are included", limits::NESTING);
                return Err(Diagnostic::at(path.span, message));
            }
            let (name, text) =
                load(&file.name, path.text).map_err(|why| Diagnostic::at(path.span, why))?;
            loaded.push((name, text, prefix.map(str::to_owned).or(units[scanned].prefix.clone())));
        }
        if file.text.contains(RESERVED_SHARED) && file.name != RESERVED_SHARED {
            let text =
                format!(".version 8.0\n.visible .shared .align 128 .b8 {RESERVED_SHARED}[384];");
            loaded.push((RESERVED_SHARED.into(), text, units[scanned].prefix.clone()));
        }
        for (name, text, prefix) in loaded {
            let same = |(file, unit): (&crate::base::diagnostic::SourceFile, &Unit)| {
                file.name == name && unit.prefix == prefix
            };
            if !sources.files.iter().zip(&units).any(same) {
                units.push(add(sources, &name, &text, prefix, false)?);
            }
        }
        scanned += 1;
    }
    for (flag, directive) in input.overrides {
        units.push(add(sources, flag, directive, None, true)?);
    }
    Ok(units)
}

fn build(
    sources: &Sources,
    units: &[Unit],
    errors: &mut Vec<Diagnostic>,
) -> Option<(Module, Script)> {
    let parse = |file: usize| syntax::parse(&sources.files[file].text, file as u32, errors);
    let trees: Vec<_> = (0..units.len()).map(parse).collect();
    let trees: Vec<_> = trees.into_iter().collect::<Option<_>>()?;
    let mut assembler = Assembler {
        sources,
        units,
        errors,
        module: Module::default(),
        symbols: Symbols::new(units),
        forms: FxHashMap::default(),
        origin_files: FxHashMap::default(),
        locals: FxHashSet::default(),
    };

    // Names come before bodies, so that the order of definitions does not matter.
    let mut definitions = Vec::new();
    for has_body in [true, false] {
        for items in &trees {
            definitions.extend(assembler.declare_functions(items, has_body));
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
    let script = assembler.script(&trees);
    if script.settings.get("reconvergence").is_some_and(|(model, _)| model == "independent") {
        // What the file asks for is a property of the target, which emitted PTX must then name.
        let untargeted = assembler.module.functions.iter_mut().map(|function| &mut function.target);
        untargeted.for_each(|target| *target = target.or(Some(70)));
    }
    Some((assembler.module, script))
}

/// All that decides an instruction's form.
type Spelling<'a> = (&'a str, smallvec::SmallVec<[Shape; 6]>, Dialect);

struct Assembler<'a> {
    sources: &'a Sources,
    units: &'a [Unit],
    errors: &'a mut Vec<Diagnostic>,
    module: Module,
    symbols: Symbols<'a>,
    /// Decoding is slow next to the rest, and a file uses few spellings.
    forms: FxHashMap<Spelling<'a>, Arc<Form>>,
    /// From a source file and the number in its `.file` line, into `Module::origin_files`.
    origin_files: FxHashMap<(u32, u32), u32>,
    /// The variables declared `.local`, which the IR does not tell from `.param` ones.
    locals: FxHashSet<VariableId>,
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
                Some(prefix) => format!("{prefix}.{text}"),
                None => text.to_owned(),
            };
            let declared = self.symbols.declare_global(written.name, Symbol::Function(id));
            if self.report(declared).is_some() {
                let is_kernel = written.is_kernel;
                let function =
                    Function { name, span, is_kernel, has_body, target, ..Function::default() };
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
                self.module.origin_files.push(path.replace("\\\\", "\\"));
            }
            _ => {}
        }
        Ok(())
    }
}
