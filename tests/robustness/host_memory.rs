//! Running out of the host's memory is an error of that run, or of that one submission.

use std::process::Command;

use crate::harness::process::Running;
use crate::harness::{Folder, IDLE, Ran};

/// With 600 MB of address space.
fn run_cramped(folder: &Folder, line: &str) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -v 600000 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_warpstep")]);
    shell.args(line.split(' ')).arg("-j1").current_dir(folder.path(""));
    Running::start(&mut shell).finish()
}

#[test]
fn every_command_says_that_it_ran_out() {
    let in_buffer = format!("{IDLE}.buffer big = u8[2000000000];");
    let in_variable = format!("{IDLE}.global .u8 big[2000000000];");
    let in_stacks =
        ".kernel k() { .local .u8 big[500000]; st.local.u8 [big + 499999], 1; bar.sync 0; }
        .launch k<<<1, 1024>>>(); .buffer ballast = u8[200000000];";
    let commands = [
        "run",
        "trace",
        "check",
        "compare",
        "time",
        "report",
        "debug -e c",
        "test",
        "sweep --vary warps=32",
    ];
    for program in [&in_buffer, &in_variable, in_stacks] {
        let folder = Folder::with(&[("k.sasm", program)]);
        for command in commands {
            run_cramped(&folder, &format!("{command} k.sasm")).exits(2).says("out of memory");
        }
        let report = run_cramped(&folder, "run k.sasm --json").exits(2).json();
        assert!(report["errors"][0]["message"].to_string().contains("out of memory"));
    }
}

#[test]
fn the_checkers_own_memory_counts_too() {
    let fill = ".kernel k(.ptr big) { mad.u32 %i, %ctaid.x, 256, %tid.x; st.global.u8 [big + %i*4096], 1; }
        .buffer big = u8[1 << 28]; .launch k<<<256, 256>>>(big);";
    let folder = Folder::with(&[("k.sasm", fill)]);
    run_cramped(&folder, "run k.sasm").exits(0);
    run_cramped(&folder, "check k.sasm").exits(2).says("out of memory");
}

#[test]
fn a_small_launch_copies_no_large_buffer() {
    let touch = |bytes: u32| {
        let source = format!(
            ".kernel k(.ptr big) {{ st.global.u8 [big + %tid.x*4096], 1; }}
            .buffer big = u8[{bytes}]; .repeat 3 {{ .launch k<<<1, 32>>>(big); }}"
        );
        Folder::with(&[("k.sasm", &source)])
    };
    run_cramped(&touch(350_000_000), "time k.sasm").exits(0);
    run_cramped(&touch(350_000_000), "report --no-check k.sasm").exits(0);
    // It holds the results of two runs while it makes a third.
    run_cramped(&touch(150_000_000), "compare k.sasm").exits(0);
}

#[test]
fn the_register_estimate_does_not_list_every_register_at_every_branch() {
    let each = |line: fn(u32) -> String| (0..14_000).map(line).collect::<String>();
    let source = format!(
        ".kernel k() {{ setp.eq.u32 %p, %tid.x, 0; mov.u32 %sum, 0; {} {} {} }} .launch k<<<1, 1>>>();",
        each(|n| format!("mov.u32 %r{n}, {n};\n")),
        each(|n| format!("@%p bra L{n}; L{n}:\n")),
        each(|n| format!("add.u32 %sum, %sum, %r{n};\n")),
    );
    let ran = run_cramped(&Folder::with(&[("k.sasm", &source)]), "time k.sasm --json").exits(0);
    assert_eq!(ran.json()["launches"][0]["timing"]["limits"]["registers"], 255);
}

#[test]
fn a_greedy_submission_fails_alone() {
    let kernel = ".kernel one(.ptr out) { st.global.u32 [out], 1; }";
    let grader = ".include \"b.sasm\" as student;
        .buffer out = u32[1]; .launch student.one<<<1, 1>>>(out); .expect out = 1;";
    let greedy = format!(".global .u32 hoard[500000000]; {kernel}");
    let folder = Folder::with(&[("grader.sasm", grader), ("a.sasm", &greedy), ("b.sasm", kernel)]);
    let ran = run_cramped(&folder, "test grader.sasm --submissions a.sasm b.sasm").exits(1);
    ran.says("FAILED  a.sasm").says("out of memory").says("ok      b.sasm");
}
