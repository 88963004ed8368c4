//! Random programs: whole warps must compute what one thread at a time does.

mod generate;
mod reference;

use generate::{Program, program};
use proptest::prelude::*;

use crate::harness::seeded::config;
use crate::harness::{MODELS, Run};

fn prepare(program: &Program, model: &str) -> Run {
    Run::sasm(&program.source()).model(model).save("out")
}

/// The first word that differs, so that a failure does not print whole buffers.
fn first_difference(got: &[u32], wanted: &[u32]) -> Option<(usize, u32, u32)> {
    assert_eq!(got.len(), wanted.len());
    (0..got.len()).map(|at| (at, got[at], wanted[at])).find(|(_, got, wanted)| got != wanted)
}

proptest! {
    #![proptest_config(config(1, 96))]

    #[test]
    fn every_model_agrees_with_the_reference(program in program()) {
        let wanted = reference::run(&program);
        for model in MODELS {
            let report = prepare(&program, model).run().passes();
            prop_assert_eq!(first_difference(&report.words("out"), &wanted.out), None, "under {}", model);
            prop_assert_eq!(report.count("thread_instructions"), wanted.instructions, "under {}", model);
        }
    }
}

proptest! {
    #![proptest_config(config(2, 96))]

    /// `run` may optimise, while `trace` must issue the instructions as written.
    #[test]
    fn tracing_changes_nothing(program in program(), model in prop::sample::select(&MODELS[..])) {
        let run = prepare(&program, model).run().passes();
        let trace = prepare(&program, model).execute(&["trace", "--json"]).passes();
        prop_assert_eq!(first_difference(&run.words("out"), &trace.words("out")), None);
        prop_assert_eq!(run.counters(), trace.counters());
    }
}
