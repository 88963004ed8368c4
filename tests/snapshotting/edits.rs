//! Seeded edits to every example. A snapshot holds if behaviour does, and fails if it does not.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use warpstep::{Analysis, NameKind, Program};

use crate::harness::{Folder, course, seeded};

/// Each example's source, and the text of each of the snapshots that it has stored.
fn examples() -> impl Iterator<Item = (String, Vec<(String, String)>)> {
    course().into_iter().map(|path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        let files = crate::harness::entries("programs").into_iter().filter_map(|other| {
            let ending = other.file_name()?.to_str()?.strip_prefix(name)?.to_owned();
            ending.ends_with(".snapshot").then(|| (ending, fs::read_to_string(other).unwrap()))
        });
        (fs::read_to_string(&path).unwrap(), files.collect())
    })
}

fn check(cases: u32, length: usize, test: impl Fn(&[Index]) -> Result<(), TestCaseError>) {
    let choices = prop::collection::vec(any::<Index>(), length).no_shrink();
    TestRunner::new(seeded::config(13, cases)).run(&choices, |choices| test(&choices)).unwrap();
}

/// Gives every label and register another name.
fn renamed(source: &str, suffix: usize) -> String {
    let analysis = Analysis::new("k.sasm", source, |_, _| Err("no files".into()));
    let names = analysis
        .definitions
        .iter()
        .filter(|it| matches!(it.kind, NameKind::Label | NameKind::Register));
    let places = names.flat_map(|name| name.uses.iter().chain([&name.location]));
    let ends: BTreeSet<_> = places.map(|place| (place.line as usize, place.columns.end)).collect();
    let mut lines: Vec<_> = source.lines().map(str::to_owned).collect();
    for (line, end) in ends.into_iter().rev() {
        lines[line - 1].insert_str(end, &format!("_{suffix}"));
    }
    lines.join("\n")
}

/// Puts comments and blank space after some of the marks that part tokens.
fn reformatted(source: &str, choices: &[Index]) -> String {
    let fillers = ["", "", " ", "\t", "\n", "\n\n", " /* bra */ ", " // ret;\n", "\r\n"];
    let mut choices = choices.iter().cycle();
    let mut text = String::from("// A new first line.\n");
    for line in source.lines() {
        let (code, string) = line.split_at(line.find('"').unwrap_or(line.len()));
        let (code, string) = code.split_once("//").map_or((code, string), |(code, _)| (code, ""));
        for letter in code.chars() {
            text.push(letter);
            if ",;[(+{".contains(letter) {
                text += fillers[choices.next().unwrap().index(fillers.len())];
            }
        }
        text = text + string + "\n";
    }
    text.replace("mad.u32", "mad.lo.u32").replace("*4", " * 0x4")
}

#[test]
fn a_harmless_edit_changes_no_snapshot() {
    for (source, stored) in examples() {
        check(3, 40, |choices| {
            let edited = reformatted(&renamed(&source, choices[0].index(1000)), choices);
            let folder = Folder::with(&[("other name.sasm", &edited)]);
            stored
                .iter()
                .for_each(|(ending, text)| folder.write(&format!("other name.sasm{ending}"), text));
            folder.run_line("test .").exits(0).says("snapshot");
            // The library gives the same text.
            prop_assert_eq!(
                &Program::assemble(&edited).unwrap().snapshot().unwrap(),
                &stored.last().unwrap().1
            );
            Ok(())
        });
    }
}

/// Its lines, with a bare `.snapshot;` as all that could fail.
fn bare(source: &str) -> Vec<String> {
    let code = source.lines().map(|line| line.split("//").next().unwrap().to_owned());
    let kept = code.filter(|line| !line.starts_with(".expect") && !line.starts_with(".snapshot"));
    kept.chain([".snapshot;".into()]).collect()
}

fn is_instruction(line: &str) -> bool {
    line.strip_prefix("    ")
        .is_some_and(|rest| !rest.starts_with([' ', '.']) && rest.contains(';'))
}

#[test]
fn an_inserted_instruction_changes_only_its_own_lines() {
    let snapshot =
        |lines: &[String]| Program::assemble(&lines.join("\n")).unwrap().snapshot().unwrap();
    for (source, _) in examples() {
        let lines = bare(&source);
        let before = snapshot(&lines);
        let places: Vec<_> = (0..lines.len()).filter(|&at| is_instruction(&lines[at])).collect();
        check(3, 1, |choices| {
            let mut lines = lines.clone();
            lines.insert(*choices[0].get(&places), "popc.b32 %unused, 1;".into());
            let after = snapshot(&lines);
            let others = |text: &str| {
                let is_own =
                    |line: &&str| line.contains("popc.b32") || line.contains("warp_instructions");
                text.lines().filter(|line| !is_own(line)).collect::<Vec<_>>().join("\n")
            };
            prop_assert_eq!(others(&before), others(&after));
            Ok(())
        });
    }
}

/// Each line, changed in one of the ways that may or may not matter.
fn mutants(lines: &[String]) -> Vec<(usize, String)> {
    let swaps = [
        ("@%", "@!%"),
        (".lt.", ".le."),
        (".eq.", ".ne."),
        (".ge.", ".gt."),
        ("add.", "sub."),
        ("mul.", "add."),
        ("%tid.x", "%laneid"),
        ("%tid.x", "%ctaid.x"),
        (", 1;", ", 2;"),
        (", 0;", ", 1;"),
        ("iota;", "iota 1;"),
        ("fill 0", "fill 1"),
        ("32>>>", "31>>>"),
        ("4>>>", "3>>>"),
        ("Hello", "Goodbye"),
    ];
    let all = lines
        .iter()
        .enumerate()
        .flat_map(|(at, line)| swaps.map(|(old, new)| (at, line.replacen(old, new, 1))));
    all.filter(|(at, line)| *line != lines[*at]).collect()
}

/// All that a run did, as other commands than `test` tell it. `None` if it does not assemble.
fn behaviour(folder: &Folder, lines: &[String]) -> Option<Value> {
    let buffers: Vec<_> =
        lines.iter().filter_map(|line| line.strip_prefix(".buffer ")?.split(' ').next()).collect();
    let saves: String = buffers.iter().map(|name| format!(" --save {name}={name}.npy")).collect();
    let plain = folder.run_line("run k.sasm --max-steps 1e6 --json");
    if plain.status != Some(0) {
        return (plain.status == Some(1)).then(|| json!("fault"));
    }
    let ran = folder.run_line(&format!("trace k.sasm{saves}")).exits(0);
    let mut warps: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in ran.stdout.lines().filter(|line| line.contains(['█', '░']) && line.starts_with('b'))
    {
        let words: Vec<_> = line.split_whitespace().filter(|word| !word.starts_with('@')).collect();
        warps.entry(words[..2].concat()).or_default().push(words[3..5].concat());
    }
    let counters: Vec<_> =
        plain.json()["launches"].as_array()?.iter().map(|it| it["counters"].clone()).collect();
    Some(json!([
        warps,
        counters,
        plain.output(),
        buffers.iter().map(|name| ran.bytes(name)).collect::<Vec<_>>()
    ]))
}

#[test]
fn a_snapshot_fails_exactly_when_behaviour_changes() {
    let changed = Cell::new(0);
    let unchanged = Cell::new(0);
    for (source, _) in examples() {
        let lines = bare(&source);
        let folder = super::stored(&lines.join("\n"));
        let before = behaviour(&folder, &lines);
        let mutants = mutants(&lines);
        check(5, 1, |choices| {
            let (at, mutant) = choices[0].get(&mutants);
            let mut lines = lines.clone();
            lines[*at].clone_from(mutant);
            folder.write("k.sasm", lines.join("\n"));
            let Some(after) = behaviour(&folder, &lines) else { return Ok(()) };
            let has_changed = Some(after) != before;
            let report = folder.run_line("test k.sasm --no-check --max-steps 1e6 --json").json();
            let result = &report["tests"][0]["snapshots"][0];
            prop_assert_eq!(
                &result["state"],
                if has_changed { "differs" } else { "matches" },
                "{}",
                lines.join("\n")
            );
            prop_assert!(
                !result["explanation"].to_string().contains("not as warpstep wrote"),
                "{}",
                lines.join("\n")
            );
            if has_changed { &changed } else { &unchanged }.update(|count| count + 1);
            Ok(())
        });
    }
    assert!(changed.get() > 50 && unchanged.get() > 5, "{changed:?} and {unchanged:?}");
}
