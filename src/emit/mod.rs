//! An assembled module as text: its IR, its control-flow graphs, or PTX for a real GPU.

mod graph;
mod listing;
mod ptx;

pub use graph::{dot, graph};
pub use listing::ir;
pub use ptx::ptx;

use crate::ir::{Detail, Function, Instruction, Module};

fn defined(module: &Module) -> impl Iterator<Item = &Function> {
    module.functions.iter().filter(|function| function.has_body)
}

fn keyword(function: &Function) -> &'static str {
    if function.is_kernel { "kernel" } else { "func" }
}

/// The dotted word, with the modifier that `.sasm` left out.
pub fn mnemonic(module: &Module, instruction: &Instruction) -> String {
    let written = match &instruction.detail {
        Detail::Prelude(mnemonic) => mnemonic,
        _ => module.sources.text(instruction.mnemonic),
    };
    match (instruction.form.implied, written.split_once('.')) {
        (Some(implied), Some((opcode, rest))) => format!("{opcode}.{implied}.{rest}"),
        _ => written.to_owned(),
    }
}

/// For each instruction, the first label in front of it.
fn labels(function: &Function) -> Vec<Option<&str>> {
    let mut labels = vec![None; function.code.len()];
    for (name, at) in function.labels.iter().rev() {
        labels[*at as usize] = Some(name.as_str());
    }
    labels
}

fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
