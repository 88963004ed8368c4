//! The checker: it finds each kind of bug, and nothing in code that is right.

mod random;
mod reference;
mod rules;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use warpstep::{FindingKind, Program, Report};

use crate::harness::Folder;

/// The name and the text of each `.sasm` file in a folder of the repository.
fn sources(folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut found: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "sasm"))
        .map(|path| {
            let name = path.file_name().unwrap().to_str().unwrap().to_owned();
            (name, fs::read_to_string(path).unwrap())
        })
        .collect();
    assert!(!found.is_empty(), "{folder}");
    found.sort();
    found
}

fn check(source: &str) -> Report {
    Program::assemble(source).unwrap().check().unwrap()
}

/// Then only the checker can fail it.
fn without_expectations(source: &str) -> String {
    source.split_inclusive('\n').filter(|line| !line.starts_with(".expect")).collect()
}

#[test]
fn each_bug_is_found_and_explained() {
    let mut shown = String::new();
    for (name, source) in sources("programs/bugs") {
        assert!(source.contains("\n.expect fault = "), "{name}");
        let ran = Folder::with(&[(&name, &source)]).run(&["check", &name]).exits(0);
        shown += &format!("$ warpstep check {name}\n{}{}\n", ran.stderr, ran.stdout);
    }
    insta::assert_snapshot!("bugs", shown);
}

#[test]
fn what_only_the_checker_finds_is_skipped_without_it() {
    for (name, source) in sources("programs/bugs") {
        assert!(Program::assemble(&source).unwrap().run().unwrap().passed(), "{name}");
    }
    let lucky = include_str!("../programs/bugs/race-within-a-warp.sasm");
    let mended = lucky.replace("    xor.b32", "    bar.warp.sync 0xffffffff;\n    xor.b32");
    let folder = Folder::with(&[("mended.sasm", &mended)]);
    folder.run(&["run", "mended.sasm"]).exits(0).says("1 expectation skipped");
    folder.run(&["test", "mended.sasm"]).exits(1).says("should fail with `race`, but did not");
}

#[test]
fn a_lucky_kernel_fails_its_test() {
    let lucky = include_str!("../programs/bugs/race-within-a-warp.sasm");
    let folder = Folder::with(&[("k.sasm", &lucky.replace(".expect fault = race;", ""))]);
    folder.run(&["test", "k.sasm"]).exits(1).says("error[race]");
    folder.run(&["test", "k.sasm", "--no-check", "--update"]).exits(0).says("1 updated");
    folder.run(&["test", "k.sasm"]).exits(1).says("error[race]");
}

#[test]
fn the_examples_pass_their_tests() {
    let folder = Folder::with(&[]);
    folder.run(&["examples", "--write", "programs"]).exits(0);
    folder.run(&["test", "programs"]).exits(0).says("grader.sasm (8 expectations, 3 seeds)");
}

#[test]
fn correct_patterns_give_no_finding() {
    let findings = |(name, source): (String, String)| {
        let report = check(&source);
        assert!(report.expectations_met > 0 || !report.passed(), "{name} expects nothing");
        let all = report.findings.iter().chain(report.warnings());
        all.map(|finding| format!("{name}: {}", finding.message)).collect::<Vec<_>>()
    };
    let found: Vec<_> = sources("tests/check/correct").into_iter().flat_map(findings).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn every_barrier_and_fence_is_missed_when_it_is_taken_out() {
    let mut tried = 0;
    let mut unnoticed = Vec::new();
    for (name, source) in ["programs", "tests/check/correct"].into_iter().flat_map(sources) {
        let source = without_expectations(&source);
        let lines: Vec<_> = source.lines().collect();
        let orders = |line: &str| {
            ["bar.sync", "bar.warp.sync", "fence."].iter().any(|op| line.trim().starts_with(op))
        };
        for at in (0..lines.len()).filter(|&at| orders(lines[at])) {
            tried += 1;
            let report = check(&[&lines[..at], &lines[at + 1..]].concat().join("\n"));
            if report.passed() && report.warnings().count() == 0 {
                unnoticed.push(format!("{name}: {}", lines[at]));
            }
        }
    }
    assert!(tried >= 20, "{tried}");
    assert!(unnoticed.is_empty(), "{unnoticed:#?}");
}

#[test]
fn a_lock_needs_its_release() {
    let source = include_str!("check/correct/lock-with-acquire-and-release.sasm");
    let report = check(&source.replace(".release", ".relaxed"));
    assert!(report.findings.iter().any(|found| found.kind == FindingKind::Race));
}

#[test]
fn json_has_both_places_of_a_race() {
    let source = without_expectations(include_str!("../programs/bugs/race-within-a-warp.sasm"));
    let line = |text| source.lines().position(|line| line.contains(text)).unwrap() + 1;
    let report = Folder::with(&[("k.sasm", &source)]).run(&["check", "k.sasm", "--json"]);
    let report = report.exits(1).json();
    let [race] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&race["kind"], &race["buffer"]), (&json!("race"), &json!("shown")));
    for (place, instruction) in [(race, "ld.shared"), (&race["other"], "st.shared")] {
        assert_eq!((&place["file"], &place["line"]), (&json!("k.sasm"), &json!(line(instruction))));
        assert_eq!(place["block"], json!([0, 0, 0]));
    }
    let lane = |place: &Value| place["thread"][0].as_u64().unwrap();
    assert_eq!(lane(race) ^ 1, lane(&race["other"]));
    assert_eq!(race["index"], lane(&race["other"]));
}

#[test]
fn findings_are_the_same_for_any_number_of_jobs() {
    let source = without_expectations(include_str!("../programs/bugs/race-between-blocks.sasm"));
    let source = source.replace("[4]", "[300]").replace("<<<4, 1>>>", "<<<300, 40>>>");
    let folder = Folder::with(&[("k.sasm", &source)]);
    let [one, two, eight] = ["1", "2", "8"].map(|jobs| {
        folder.run(&["check", "k.sasm", "--json", "--jobs", jobs]).exits(1).json()["findings"]
            .take()
    });
    assert_eq!(one[0]["kind"], "race");
    assert_eq!((&one, &one), (&two, &eight));
}

/// The blocks are many enough to be shared among threads, and only the last two can race.
#[test]
fn one_late_race_is_found_by_any_number_of_jobs() {
    let run = |stride: u32, jobs: &str| {
        let source = format!(
            ".kernel k(.ptr a) {{
                mad.u32 %i, %ctaid.x, %ntid.x, %tid.x;
                setp.eq.u32 %last, %i, 255999;
                @%last sub.u32 %i, %i, {stride};
                ld.global.u32 %v, [a + %i*4]; add.u32 %v, %v, 1; st.global.u32 [a + %i*4], %v;
            }}
            .buffer a = u32[256000] fill 0; .launch k<<<2000, 128>>>(a);"
        );
        Folder::with(&[("k.sasm", &source)]).run(&["check", "k.sasm", "--json", "--jobs", jobs])
    };
    let [one, two, eight] = ["1", "2", "8"].map(|jobs| {
        run(0, jobs).exits(0);
        run(128, jobs).exits(1).json()["findings"].take()
    });
    assert_eq!((&one[0]["kind"], &one[0]["index"]), (&json!("race"), &json!(255871)));
    assert_eq!((&one, &one), (&two, &eight));
}

#[test]
fn a_copied_gap_is_padding_only_in_a_struct_and_until_it_is_used() {
    // Each thread writes the first word of a pair, and leaves the second.
    let findings = |rest: &str| {
        let report = check(&format!(
            ".kernel k(.ptr out) {{
                .shared .align 8 .u32 s[64];
                st.shared.u32 [s + %tid.x*8], %tid.x;
                ld.shared.u32 %field, [s + %tid.x*8];
                ld.shared.u32 %gap, [s + %tid.x*8 + 4];
                {rest}
            }}
            .buffer out = u32[64]; .launch k<<<1, 32>>>(out);"
        ));
        report.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>()
    };
    let field = "st.global.u32 [out + %tid.x*8], %field;";
    let gap = "st.global.u32 [out + %tid.x*8 + 4], %gap;";
    assert_eq!(findings(&format!("{field} {gap}")), []);
    assert_eq!(findings("st.global.v2.u32 [out + %tid.x*8], {%field, %gap};"), []);
    for wrong in [
        gap.to_owned(),
        format!("add.u32 %gap, %gap, 1; {field} {gap}"),
        format!("ld.shared.u32 %gap, [s + 4]; bar.sync 0; {field} {gap}"),
        format!("{field} {gap} ld.global.u32 %back, [out + %tid.x*8 + 4]; printf \"%u\", %back;"),
    ] {
        assert_eq!(findings(&wrong), [FindingKind::Uninitialized], "{wrong}");
    }
}
