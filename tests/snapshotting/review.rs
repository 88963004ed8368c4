//! A new or changed snapshot waits until someone has looked at it.

use std::fs::{self, File};

use super::{LOOP, snapshot, stored};
use crate::harness::{Folder, Ran};

fn answer(folder: &Folder, arguments: &[&str], answers: &str) -> Ran {
    folder.write(".answers", answers);
    let mut command = folder.command(arguments);
    command.stdin(File::open(folder.path(".answers")).unwrap()).output().unwrap().into()
}

/// `a` and `b` are new, and `k` has changed.
fn three_waiting() -> Folder {
    let folder = stored(LOOP);
    ["a.sasm", "b.sasm"].iter().for_each(|name| folder.write(name, LOOP));
    folder.write("k.sasm", LOOP.replace("8, 3)", "16, 3)"));
    folder.run_line("test .").exits(1).says("a.sasm.snapshot is missing").says("3 failed");
    folder
}

fn snapshots(folder: &Folder) -> Vec<String> {
    folder.names().into_iter().filter(|name| name.contains(".snapshot")).collect()
}

#[test]
fn a_failure_is_explained_and_then_shown() {
    let shown = three_waiting().run_line("test k.sasm").exits(1).stdout;
    insta::assert_snapshot!("failure", shown);
}

#[test]
fn each_is_accepted_rejected_or_skipped() {
    let folder = three_waiting();
    let ran = answer(&folder, &["review"], "r\nskip\na\n").exits(0);
    ran.says("lanes 8-15 now jump")
        .says("// line 9: @%low bra next")
        .says("1 accepted, 1 rejected, 1 still");
    assert_eq!(snapshots(&folder), ["b.sasm.snapshot.new", "k.sasm.snapshot"]);
    assert_eq!(folder.read("k.sasm.snapshot"), snapshot(&folder.read("k.sasm")));

    answer(&folder, &["review", "k.sasm"], "a\n").exits(0).says("No snapshot is waiting");
    answer(&folder, &["review", "b.sasm"], "").exits(0).says("1 still waiting");
    answer(&folder, &["review"], "all of them?\n").exits(2).says("none of a, r, s and q");
    fs::rename(folder.path("b.sasm.snapshot.new"), folder.path("b.sasm.snapshot")).unwrap();
    folder.run_line("test b.sasm k.sasm").exits(0);
}

#[test]
fn nothing_waits_under_ci_or_after_a_failure_or_once_it_is_out_of_date() {
    let folder = Folder::with(&[("k.sasm", LOOP)]);
    let ran = Ran::from(folder.command(&["test", "."]).env("CI", "true").output().unwrap());
    ran.exits(1).says("is missing");
    folder.write("k.sasm", format!("{LOOP}.expect out = 1;"));
    folder.run_line("test .").exits(1);
    folder.run_line("test . --update").exits(1).says("is not stored");
    assert_eq!(folder.names(), ["k.sasm"]);

    let folder = three_waiting();
    folder.write("k.sasm", LOOP);
    folder.run_line("test . --update").exits(0).says("1 passed, 2 updated");
    assert_eq!(snapshots(&folder), ["a.sasm.snapshot", "b.sasm.snapshot", "k.sasm.snapshot"]);
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_one_key_answers() {
    use std::io::Write;

    let folder = three_waiting();
    let mut screen = crate::harness::terminal::Screen::open(folder.command(&["review"]));
    for keys in ["x\ra", "r", "\x03"] {
        screen.read_until("]uit? ");
        screen.user.write_all(keys.as_bytes()).unwrap();
    }
    screen.read_until("1 accepted, 1 rejected, 1 still waiting");
    assert!(screen.process.wait().success() && !screen.is_raw());
    assert_eq!(snapshots(&folder), ["a.sasm.snapshot", "k.sasm.snapshot", "k.sasm.snapshot.new"]);
}
