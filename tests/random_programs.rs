//! Random programs: whole warps must compute what one thread at a time does.

mod generate;
mod reference;
mod rules;

use generate::{Program, program};
use proptest::prelude::*;
use rules::rules;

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
        let wanted = reference::run(&program, 32);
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

proptest! {
    #![proptest_config(config(3, 96))]

    #[test]
    fn every_rule_agrees_with_the_reference(program in program(), rules in rules()) {
        let wanted = reference::run(&program, rules.warp_size);
        for model in MODELS {
            let report = rules.prepare(&program, model).run().passes();
            prop_assert_eq!(first_difference(&report.words("out"), &wanted.out), None, "under {}", model);
            prop_assert_eq!(report.count("thread_instructions"), wanted.instructions, "under {}", model);
        }
    }
}

proptest! {
    #![proptest_config(config(4, 96))]

    #[test]
    fn lost_lane_slots_add_up(program in program(), rules in rules(), model in prop::sample::select(&MODELS[..])) {
        let run = rules.prepare(&program, model).run().passes();
        let studied = rules.prepare(&program, model).execute(&["run", "--json", "--branches"]).passes();
        prop_assert_eq!(run.counters(), studied.counters());
        let json = studied.json();
        let divergence = &json["launches"][0]["divergence"];
        let sum = |key: &str, kind: Option<&str>| -> u64 {
            let rows = divergence["branches"].as_array().unwrap().iter();
            rows.filter(|row| kind.is_none_or(|kind| row["kind"] == kind)).map(|row| row[key].as_u64().unwrap()).sum()
        };
        let idle = rules.warp_size * run.count("warp_instructions") - run.count("thread_instructions");
        prop_assert_eq!(sum("lost_slots", None) + divergence["lost_to_partial_warps"].as_u64().unwrap(), idle);
        prop_assert_eq!(&divergence["lost_slots"], idle);
        prop_assert_eq!(sum("divergent", Some("branch")), run.count("divergent_branches"));
    }
}

proptest! {
    #![proptest_config(config(5, 96))]

    /// A block of one warp has nothing to regroup, so there the analysis must find the stack's own count.
    #[test]
    fn regrouping_never_issues_more_than_the_stack(program in program(), rules in rules()) {
        let rules = rules.without_joins();
        let ran = rules.prepare(&program, "stack").execute(&["run", "--json", "--branches"]).passes();
        let json = ran.json();
        let issued = |how: &str| json["launches"][0]["divergence"]["regrouping"][how]["warp_instructions"].as_u64().unwrap();
        let (stack, compacted, ideal) = (ran.count("warp_instructions"), issued("compaction"), issued("ideal"));
        prop_assert!(ran.count("thread_instructions") <= ideal * rules.warp_size);
        prop_assert!(ideal <= compacted && compacted <= stack, "{}, {}, {}", ideal, compacted, stack);
        if u64::from(program.threads) <= rules.warp_size {
            prop_assert_eq!(ideal, stack);
        }
    }
}

proptest! {
    #![proptest_config(config(6, 96))]

    /// The timing model takes the plain plan, an instruction at a time, if any basic block is too long
    /// to be reordered whole. One that never runs changes nothing else.
    #[test]
    fn timing_is_the_same_on_both_plans(
        program in program(),
        model in prop::sample::select(&MODELS[..]),
        policy in prop::sample::select(&["round-robin", "greedy-then-oldest", "two-level"][..]),
    ) {
        let [optimized, plain] = [1, 300].map(|length| {
            let unreached = format!("exit; {}}}\n.buffer in", "mov.u32 %r0, 1; ".repeat(length));
            let source = program.source().replace("}\n.buffer in", &unreached);
            assert!(source.contains(&unreached));
            let run = Run::sasm(&source).model(model).flag("machine", "hopper").flag("set", "sms=2");
            let run = run.flag("set", format!("scheduler.policy={policy}"));
            run.execute(&["time", "--json"]).passes().json()["launches"][0]["timing"].take()
        });
        prop_assert!(optimized["cycles"].as_u64() > Some(0));
        prop_assert_eq!(optimized, plain);
    }
}
