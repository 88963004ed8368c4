//! The example programs: each meets its own expectations and is under a snapshot.

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::Value;

use crate::harness::{MODELS, Run, assert_mentions, entries, repository};

const TRACE_LINES: usize = 14;

fn programs() -> Vec<PathBuf> {
    entries("programs")
        .into_iter()
        .filter(|path| path.extension().is_some_and(|kind| kind == "sasm"))
        .collect()
}

/// The counters that the command line's contract names, leaving out memory that was not used.
fn summary(launch: &Value) -> String {
    let counters = &launch["counters"];
    let mut text = format!("launch {}\n", launch["kernel"]);
    for name in ["warp_instructions", "thread_instructions", "divergent_branches"] {
        writeln!(text, "  {name} {}", counters[name]).unwrap();
    }
    for name in ["global_load", "global_store", "shared_load", "shared_store"] {
        let costs = ["requests", "transactions", "sectors", "wavefronts"].into_iter();
        let costs: Vec<_> = costs
            .filter_map(|cost| Some(format!("{} {cost}", counters[name].get(cost)?)))
            .collect();
        if counters[name]["requests"] != 0 {
            writeln!(text, "  {name} {}", costs.join(", ")).unwrap();
        }
    }
    text
}

#[test]
fn programs_pass_and_match_their_snapshots() {
    for path in programs() {
        let report = Run::file(&path).run().passes();
        let mut text: String =
            report.json()["launches"].as_array().unwrap().iter().map(summary).collect();
        let trace = Run::file(&path).flag("block", 0).flag("warp", 0).execute(&["trace"]).passes();
        trace.stdout.lines().take(TRACE_LINES).for_each(|line| write!(text, "\n{line}").unwrap());
        insta::with_settings!({ snapshot_path => "programs", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), text);
        });
    }
}

#[test]
fn programs_are_numbered_summarised_and_check_themselves() {
    for (path, number) in programs().iter().zip(1..) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let source = std::fs::read_to_string(path).unwrap();
        assert!(name.starts_with(&format!("{number:02}-")), "{name}");
        assert!(
            source.starts_with("// ") && source.lines().nth(1) == Some("//"),
            "{name} has no summary line"
        );
        assert!(source.contains("\n.expect "), "{name} expects nothing");
    }
}

#[test]
fn short_circuit_costs_what_the_manual_says() {
    let run = |model| Run::file(repository("programs/22-short-circuit.sasm")).model(model).run();
    assert_eq!(MODELS.map(|model| run(model).count("warp_instructions")), [12, 10, 14]);
}

#[test]
fn the_spin_lock_deadlocks_on_a_stack() {
    Run::file(repository("programs/21-spin-lock.sasm")).model("stack").run().faults("deadlock");
}

/// Each run of lines between two `...` of a transcript must be in what its command prints.
#[test]
fn the_manual_shows_real_output() {
    for page in ["debugging", "divergence", "timing"] {
        let page = std::fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap();
        let transcripts: Vec<_> = page.split("```console\n$ warpstep ").skip(1).collect();
        assert!(!transcripts.is_empty());
        transcripts.into_iter().for_each(replay);
    }
}

fn replay(transcript: &str) {
    let transcript = transcript.split("```").next().unwrap().replace("\\\n", "");
    let (command, shown) = transcript.split_once('\n').unwrap();
    let mut warpstep = std::process::Command::new(env!("CARGO_BIN_EXE_warpstep"));
    let words = command.split('\'').enumerate().flat_map(|(at, part)| match at % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    warpstep.args(words).current_dir(repository("")).env("NO_COLOR", "1");
    let output = warpstep.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let parts = shown.split("\n...\n").map(|part| part.trim_start_matches("...\n"));
    assert_mentions(&printed, &parts.collect::<Vec<_>>());
}
