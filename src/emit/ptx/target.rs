//! The oldest target that has what a module uses, so that the PTX runs on the most GPUs.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use warpstep_isa::{Action, Members, OLDEST_GPU};

use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::ir::{Instruction, Module, Value};

/// From here on, shuffles and votes must name their lanes.
const VOLTA: u32 = 70;

fn names_no_lanes(instruction: &Instruction) -> bool {
    matches!(instruction.action(), Action::Collective(work) if work.members == Members::Active)
}

fn is_relaxed_mbarrier(instruction: &Instruction) -> bool {
    matches!(instruction.action(), Action::Mbarrier(..))
        && instruction.form.modifiers.has("relaxed")
}

pub fn header(module: &Module) -> Fallible<String> {
    let code = || module.functions.iter().flat_map(|function| &function.code);
    // Instructions share their forms, and each form is looked up only once.
    let mut seen = FxHashSet::default();
    let forms = code().map(|it| &it.form).filter(|form| seen.insert(Arc::as_ptr(form)));
    let declared = module.functions.iter().filter_map(|function| function.target);
    let specials = code().flat_map(Instruction::values).filter_map(|value| match value {
        Value::Special(special) => Some(special.first_gpu()),
        _ => None,
    });
    let target = forms
        .map(|form| form.first_gpu())
        .chain(specials)
        .chain(declared)
        .fold(OLDEST_GPU, u32::max);
    if let Some(old) = code().find(|instruction| target >= VOLTA && names_no_lanes(instruction)) {
        let message = format!("the rest of the file needs sm_{target}, which lacks this form");
        return Err(Diagnostic::at(old.mnemonic, message).help("add `.sync` and a mask of lanes"));
    }
    let version = match target {
        ..VOLTA => "7.8",
        // These orderings of an mbarrier are newer than its first GPU.
        VOLTA..=90 if !code().any(is_relaxed_mbarrier) => "8.5",
        _ => "8.8",
    };
    Ok(format!(".version {version}\n.target sm_{target}\n.address_size 64\n"))
}
