//! The example programs: each meets its own expectations and is under a snapshot.

use crate::harness::{Folder, MODELS, Run, assert_mentions, course, has_tool, repository};

#[test]
fn programs_pass_and_match_their_snapshots() {
    let folder = Folder::with(&[]);
    folder.run_line("examples --write .").exits(0);
    let ran = folder.run_line("test .").exits(0);
    assert_eq!(
        ran.stdout.lines().filter(|it| it.contains(", snapshot")).count(),
        course().len(),
        "{}",
        ran.said()
    );
}

#[test]
fn an_example_is_written_with_its_snapshot_unless_the_user_has_changed_it() {
    let folder = Folder::with(&[("01-hello.sasm", "// mine")]);
    folder.run_line("examples 01 --write .").exits(0);
    folder.run_line("examples 05 --write .").exits(0);
    assert_eq!(folder.names(), ["01-hello.sasm", "05-if-else.sasm", "05-if-else.sasm.snapshot"]);
}

#[test]
fn programs_are_numbered_summarised_and_check_themselves() {
    for (path, number) in course().iter().zip(1..) {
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
        let can_run = |it: &&str| !it.lines().next().unwrap().contains(".cu ") || has_tool("nvcc");
        transcripts.into_iter().filter(can_run).for_each(replay);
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
