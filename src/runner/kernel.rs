//! Finding a kernel by the name that a person would call it.

use crate::base::diagnostic::{Diagnostic, Fallible, Span, closest};
use crate::ir::script::Script;
use crate::ir::{Function, FunctionId, Module};

const MOST_LISTED: usize = 12;

/// By its exact name, or else by its C++ name, with or without namespaces and template arguments.
pub fn resolve(module: &Module, name: &str, span: Span) -> Fallible<FunctionId> {
    if let Some(id) = module.kernels().find(|&id| module.function(id).name == name) {
        return Ok(id);
    }
    let wanted = squeeze(name);
    let plain: Vec<_> =
        module.kernels().map(|id| (id, squeeze(&module.function(id).display_name()))).collect();
    let from_strict_to_loose: [&dyn Fn(&str) -> bool; 2] =
        [&|full| full == wanted, &|full| is_short_for(&wanted, full)];
    for matches in from_strict_to_loose {
        match plain.iter().filter(|(_, full)| matches(full)).map(|&(id, _)| id).collect::<Vec<_>>()
            [..]
        {
            [] => {}
            [only] => return Ok(only),
            ref several => {
                return Err(Diagnostic::at(
                    span,
                    format!("`{name}` could mean {} kernels", several.len()),
                )
                .help(format!(
                    "name one of them in full:\n{}",
                    list(module, several.iter().copied())
                )));
            }
        }
    }
    if let Some(function) = module.functions.iter().find(|function| function.display_name() == name)
    {
        let why = if function.is_kernel {
            "has no body"
        } else {
            "is a function, and only a kernel can be launched"
        };
        return Err(
            Diagnostic::at(span, format!("`{name}` {why}")).label(function.span, "declared here")
        );
    }
    let short =
        |(_, full): &(_, String)| without_templates(full).rsplit("::").next().map(str::to_owned);
    let unknown = Diagnostic::at(span, format!("there is no kernel `{name}`"));
    Err(match closest(name, plain.iter().filter_map(short)) {
        Some(near) => unknown.did_you_mean(name, &near),
        None => unknown.note(inventory(module)),
    })
}

fn is_short_for(wanted: &str, full: &str) -> bool {
    let (prefix, wanted) = split_prefix(wanted);
    let (own_prefix, full) = split_prefix(full);
    let ends_with = |full: &str| {
        full.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    };
    prefix == own_prefix && (ends_with(full) || ends_with(&without_templates(full)))
}

/// The `student` of `student.sum`, if an include gave it a prefix, and the rest.
pub fn split_prefix(name: &str) -> (Option<&str>, &str) {
    match name.split_once('.') {
        Some((prefix, rest)) if !prefix.contains(['<', ':']) => (Some(prefix), rest),
        _ => (None, name),
    }
}

/// Whether a name could mean this kernel, among others.
pub fn is_named(kernel: &Function, name: &str) -> bool {
    kernel.name == name || is_short_for(&squeeze(name), &squeeze(&kernel.display_name()))
}

/// A run that launches nothing must not pass for a success.
pub fn require_launch(module: &Module, script: &Script) -> Fallible<()> {
    match script.launches().next() {
        Some(_) => Ok(()),
        None => Err(Diagnostic::new("nothing is launched")
            .note(inventory(module))
            .help("add `.launch NAME<<<GRID, BLOCK>>>(ARGUMENTS);`, or the flag `--launch`")),
    }
}

fn inventory(module: &Module) -> String {
    match module.kernels().next() {
        Some(_) => format!("the kernels are:\n{}", list(module, module.kernels())),
        None => "the file defines no kernel".into(),
    }
}

fn list(module: &Module, kernels: impl Iterator<Item = FunctionId>) -> String {
    let entry = |(at, id)| match (module.function(id).display_name(), &module.function(id).name) {
        _ if at == MOST_LISTED => "  and more".into(),
        (plain, name) if plain == *name => format!("  {name}"),
        (plain, name) => format!("  {plain}, or {name}"),
    };
    kernels.take(MOST_LISTED + 1).enumerate().map(entry).collect::<Vec<_>>().join("\n")
}

fn squeeze(name: &str) -> String {
    name.replace(' ', "")
}

fn without_templates(name: &str) -> String {
    let mut depth = 0_i32;
    let is_outside = |&letter: &char| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        depth == 0 && letter != '>'
    };
    name.chars().filter(is_outside).collect()
}

/// `saxpy<<<4, 256>>>`. A library's kernel may have lines of template arguments, which are left out.
pub fn title(name: &str, grid: [u32; 3], block: [u32; 3]) -> String {
    let plain = without_templates(name);
    let name = if name.len() > plain.len() + 60 { &format!("{plain}<…>") } else { name };
    let size = |axes: [u32; 3]| match axes {
        [x, 1, 1] => format!("{x}"),
        [x, y, 1] => format!("({x},{y})"),
        [x, y, z] => format!("({x},{y},{z})"),
    };
    format!("{name}<<<{}, {}>>>", size(grid), size(block))
}
