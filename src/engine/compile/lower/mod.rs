//! Lowering: from linked instructions to micro-operations on rows.

mod access;
mod affine;
mod code;
mod flags;
mod fold;
mod formula;
mod instructions;
mod lifetimes;
mod rows;
mod state;

use std::borrow::Cow;

use crate::base::host_memory;
use crate::engine::compile::linked::Linked;
use crate::engine::compile::micro::Lowered;
use crate::engine::compile::plan::{Decoded, Placement};
use code::{Code, Rewrites};
use lifetimes::{Lifetime, lifetimes};
use state::{Allocator, Invariants, Lowering};

/// About what a plan and its counts take in host memory.
const BYTES_PER_INSTRUCTION: usize = 2048;

/// What the optimiser works out of one function. It depends on no argument of a launch.
pub struct Analysis {
    rewrites: Rewrites,
    lifetimes: Vec<Lifetime>,
}

/// For each function of the image.
pub fn analyze(launch: &Linked) -> Vec<Analysis> {
    host_memory::require(launch.code_len().saturating_mul(BYTES_PER_INSTRUCTION));
    let mut analyses = Vec::new();
    for (&id, linked) in &launch.image.functions {
        let sites = &launch.image.sites[linked.entry as usize..];
        let mut code = Code::as_written(launch.module.function(id));
        code.fold(sites, &lifetimes(&code, sites));
        let lifetimes = lifetimes(&code, sites);
        analyses.push(Analysis { rewrites: code.rewrites.into_owned(), lifetimes });
    }
    analyses
}

/// Without `analyses` it gives the plain plan, which has the code as written.
pub fn lower(launch: &Linked, analyses: Option<&[Analysis]>) -> Lowered {
    host_memory::require(launch.code_len().saturating_mul(BYTES_PER_INSTRUCTION));
    let mut lowered = Lowered::default();
    let Lowered { plan, ops, instructions } = &mut lowered;
    plan.is_plain = analyses.is_none();
    plan.warps = vec![Vec::new(); launch.warps_per_block()];
    plan.decoded.resize_with(launch.code_len(), Decoded::default);
    let mut rows = Allocator::default();
    for (index, (&id, linked)) in launch.image.functions.iter().enumerate() {
        let function = launch.module.function(id);
        let analysis = analyses.map(|analyses| &analyses[index]);
        let code = match analysis {
            Some(analysis) => Code { function, rewrites: Cow::Borrowed(&analysis.rewrites) },
            None => Code::as_written(function),
        };
        let placement = Placement {
            slots: vec![None; function.registers.len()],
            frame: plan.new_rows(false),
            saved: Vec::new(),
        };
        let mut lowering = Lowering {
            launch,
            code: &code,
            plan,
            rows: &mut rows,
            placement,
            lifetimes: analysis.map_or(&[], |analysis| &analysis.lifetimes),
            ops,
            instructions,
            pc: 0,
            invariants: Invariants::default(),
        };
        let first = lowering.instructions.len();
        lowering.function(linked.entry);
        lowering.drop_needless(linked.entry, first);
        let placement = lowering.placement;
        plan.functions.push(placement);
    }
    if analyses.is_some() {
        lowered.forget_unread_specials();
    }
    lowered
}
