//! A class's folder, with all that students put into one.

use std::fs;
use std::os::unix::fs::symlink;

use super::{SOLUTION, assignment, grade};
use crate::harness::terminal::Screen;

#[test]
fn everyone_gets_a_row_and_nothing_is_passed_over_in_silence() {
    let folder = assignment();
    let solution = folder.path("assignment/solution.sasm");
    folder.write("private.txt", "the first line of a private file");
    for name in [
        "ann/hw.sasm",
        "ann/notes.pdf",
        "ann/build/log",
        "bo/hw.sasm.txt",
        "cy/.hw.sasm",
        "di.zip",
        "year2/ed/src/hw.SASM",
    ] {
        folder.write(&format!("class/{name}"), SOLUTION);
    }
    for name in ["fay", "gus", "hal", "ida", "year2/jo"] {
        fs::create_dir(folder.path(&format!("class/{name}"))).unwrap();
    }
    symlink(&solution, folder.path("class/fay/hw.sasm")).unwrap();
    symlink(folder.path("private.txt"), folder.path("class/gus/hw.ptx")).unwrap();
    fs::hard_link(&solution, folder.path("class/hal/hw.sasm")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path("class/ida/hw.sasm"), 0o600.into()).unwrap();
    symlink(folder.path("assignment"), folder.path("class/kim")).unwrap();

    let ran =
        grade(&folder, &["class", "--marks", "marks.csv"]).exits(1).never_says("private file");
    insta::assert_snapshot!("class", format!("{}\n{}", ran.stdout, folder.read("marks.csv")));
    // As a shell's `class/*/hw.sasm` or `class/*/` would name them.
    for path in ["class/fay/hw.sasm", "class/kim/solution.sasm", "class/kim/"] {
        grade(&folder, &[path]).exits(1).says("is a symbolic link");
    }
    grade(&folder, &["assignment/solution.sasm", "class/ann"]).exits(0);
}

#[test]
fn each_submission_has_its_own_memory_limit() {
    let folder = assignment();
    let with =
        |declaration: &str| SOLUTION.replacen(".shared", &format!("{declaration} .shared"), 1);
    folder.write("class/a.sasm", format!(".global .u8 hoard[3500000000]; {SOLUTION}"));
    folder
        .write("class/b.sasm", with(".local .u8 stack[500000]; st.local.u8 [stack + 499999], 1;"));
    folder.write("class/c.sasm", SOLUTION);
    grade(&folder, &["class/a.sasm"]).exits(1).says("out of memory").says("--max-memory");
    let ran = grade(&folder, &["class", "--max-memory", "200"]).exits(1);
    assert_eq!(ran.stdout.matches("out of memory").count(), 2, "{}", ran.said());
    ran.says("ok      class/c.sasm");

    let grader = folder.read("assignment/grader.sasm") + ".buffer ballast = u8[300000000];";
    folder.write("assignment/grader.sasm", grader);
    grade(&folder, &["class", "--max-memory", "200"])
        .exits(2)
        .says("ERROR   assignment/grader.sasm");
}

#[test]
fn results_come_in_order_for_any_number_of_jobs_and_a_terminal_sees_progress() {
    let folder = assignment();
    let with_jobs =
        |jobs| grade(&folder, &["assignment/submissions", "--json", "-j", jobs]).exits(1).stdout;
    assert_eq!(with_jobs("1"), with_jobs("4"));

    let line = "test assignment/grader.sasm --max-steps 1e6 --submissions assignment/submissions";
    let mut screen = Screen::open(folder.command(&line.split(' ').collect::<Vec<_>>()));
    assert!(screen.read_until("1 passed, 3 failed").contains("/4 files"));
}

#[test]
fn a_stray_file_beside_the_students_folders_excuses_no_empty_one() {
    let folder = assignment();
    for student in ["ann", "bo", "__MACOSX"] {
        fs::create_dir_all(folder.path(&format!("class/{student}"))).unwrap();
    }
    folder.write("class/ann/k.sasm", SOLUTION);
    folder.write("class/stray.sasm", SOLUTION);
    grade(&folder, &["class", "--marks", "marks.csv"]).exits(1);
    let marks = folder.read("marks.csv");
    assert!(marks.contains("bo,failed,0") && !marks.contains("MACOSX"), "{marks}");
}
