//! The debugger, through its scripts and its screens.

use std::io::Write;
use std::process::Stdio;

use crate::harness::{Folder, Ran, SAXPY};

/// Runs the commands, which `;` separates, on an example or on a program's text.
fn debug(program: &str, commands: &str) -> Ran {
    let folder = Folder::with(&[("k.sasm", program), ("commands", &commands.replace(';', "\n"))]);
    let mut file = "k.sasm";
    if program.ends_with(".sasm") {
        folder.run(&["examples", "--write", "."]).exits(0);
        file = program;
    }
    folder.run(&["debug", file, "--script", "commands"])
}

/// What each command answered.
fn answers(ran: &Ran) -> Vec<&str> {
    ran.stdout.split("(warpstep) ").skip(1).map(|part| part.split_once('\n').unwrap().1).collect()
}

/// The block, the warp and the line of each stop.
fn stops(ran: &Ran) -> Vec<String> {
    let stop = |answer: &&str| {
        let line = answer.lines().find(|line| line.starts_with('b') && line.contains(" w"))?;
        Some(line.split_whitespace().take(3).collect::<Vec<_>>().join(" "))
    };
    answers(ran).iter().filter_map(stop).collect()
}

#[test]
fn screens() {
    for (name, program, commands) in [
        ("nested", "06-nested-if.sasm", "step 5; screen"),
        ("banks", "12-bank-conflicts.sasm", "c; c; next 3; screen; type hex; screen 120x34"),
        ("barrier", "15-reduce-sequential.sasm", "barrier; step; warp 1; lane 20; screen"),
        ("printed", "01-hello.sasm", "step; screen; screen 30x5"),
        ("race", "bugs/race-between-warps.sasm", "continue; screen"),
    ] {
        insta::assert_snapshot!(name, debug(program, commands).stdout);
    }
}

#[test]
fn a_scripted_session() {
    let commands = "break 5 if block == 3 && %i >= 992; watch y[999]; info breaks; continue; print %i;
        step; info access; print/x %x; continue; who y[999]; who y[5]; who %i; print y[996..1000];
        reverse-continue; where; delete; thread 40; info warps; block 1; x x[256]; continue; continue";
    let ran = debug(SAXPY, commands).exits(0);
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn mistakes_are_answered_and_the_script_goes_on() {
    let commands = "stpe; break 99; break don; break 5 if %j > 1; break 5 if i; watch y; watch z[0]; print y[1000];
        warp 8; block (1,1); delete 3; finish; step x; type f33; info; layout cuda; screen 9x9 a.png; rs; step";
    insta::assert_snapshot!(debug(SAXPY, commands).exits(2).stdout);
}

#[test]
fn steps_forward_and_as_many_back_restore_the_state() {
    let state = "screen 200x70; info registers; info warps; info output";
    for (program, start) in [
        ("07-loop-divergence.sasm", "step"),
        ("10-calls.sasm", "step 2"),
        ("15-reduce-sequential.sasm", "warp 1"),
        ("18-histogram.sasm", "block 1"),
        ("19-matmul.sasm", "barrier"),
        ("21-spin-lock.sasm", "step"),
    ] {
        for count in [1, 3, 6] {
            let ran = debug(
                program,
                &format!("{start}; {state}; step {count}; {state}; rs {count}; {state}"),
            );
            let said = answers(&ran);
            assert!(!said[5].contains("exited"), "{program}");
            assert_ne!(said[1..5], said[6..10], "{program}");
            assert_eq!(said[1..5], said[11..15], "{program}, {count} steps");
        }
    }
}

/// Enough work that each block spans several rounds, and takes part in their serial phases.
const LONG: &str = ".kernel long(.ptr total, .ptr out) {
    mov.u32 %n, 0;
again:
    add.u32 %n, %n, 1;
    st.global.u32 [out + %ctaid.x*4], %n;
    setp.lt.u32 %p, %n, 9000;
    @%p bra again;
    atom.global.add.u32 %before, [total], %n;
    printf \"%u\\n\", %before;
}
.buffer total = u32[1] fill 0;
.buffer out = u32[3] fill 0;
.launch long<<<3, 1>>>(total, out);";

#[test]
fn time_runs_both_ways_across_rounds() {
    let commands = "break 8 if block == 2; continue; print total; step; print %before; print total; who total[0];
        delete; break 5 if %n == 17 && block == 1; reverse-continue; print out[1]; step; print out[1];
        delete; continue; info output; reverse-step; restart; print %n";
    let ran = debug(LONG, commands).exits(0);
    let said = answers(&ran);
    assert_eq!(
        [said[2], said[4], said[5]],
        ["total = 18000\n", "%before = 18000\n", "total = 27000\n"]
    );
    assert!(said[6].contains("by block 2, thread 0 at line 8"), "{}", said[6]);
    assert_eq!([said[10], said[12]], ["out[1] = 16\n", "out[1] = 17\n"]);
    assert_eq!((said[15], said[18]), ("output:\n0\n9000\n18000\n", "%n = 0\n"));
}

#[test]
fn each_motion_has_its_reverse() {
    let nested = debug("06-nested-if.sasm", "d; d; j; j; rj; rd; rd");
    assert_eq!(stops(&nested), [10, 12, 17, 22, 17, 12, 10].map(|line| format!("b0 w0 {line}")));

    let calls = ".func (.u32 %r) twice(.u32 %v) {
        add.u32 %r, %v, %v;
        add.u32 %r, %r, 0;
    }
    .kernel k() {
        call (%a), twice, (%tid.x);
        bar.sync 0;
        call (%b), twice, (%a);
        bar.sync 0;
    }
    .launch k<<<1, 64>>>();";
    let ran = debug(calls, "n; rn; s; finish; y; ry; rs; reverse-finish").exits(0);
    assert_eq!(stops(&ran), [7, 6, 2, 7, 9, 7, 3, 6].map(|line| format!("b0 w0 {line}")));
}

#[test]
fn a_fault_stops_at_the_culprit_with_its_state_intact() {
    let unguarded = SAXPY.replace("@%past bra    done;", "");
    let ran =
        debug(&unguarded, "continue; print %i; info stack; rs; step 5; continue; rc").exits(1);
    let said = answers(&ran);
    assert!(
        said[0].starts_with("b3 w7   5") && said[0].contains("x[1000] is out of bounds"),
        "{}",
        said[0]
    );
    assert!(said[1].contains("lane  8:  1000"), "{}", said[1]);
    assert_eq!([said[4], said[6]], [said[0]; 2]);

    let deadlock =
        debug("bugs/deadlock.sasm", "step 50; info warps").exits(0).says("error[deadlock]");
    assert!(answers(&deadlock)[1].contains("at barrier"), "{}", deadlock.stdout);
}

#[test]
fn commands_come_from_a_pipe_and_launches_follow_each_other() {
    let folder = Folder::with(&[("k.sasm", include_str!("../programs/23-latency.sasm"))]);
    let mut command = folder.command(&["debug", "k.sasm", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"# a comment\r\nc\r\nc\r\nprint x[31..33]").unwrap();
    let report: serde_json::Value =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    let transcript = report["transcript"].as_str().unwrap();
    assert!(
        transcript.contains("twice<<<1, 64>>>") && transcript.ends_with("31:  2.0  1.0\n"),
        "{transcript}"
    );
}

const TWO_LAUNCHES: &str = ".func (.u32 %doubled) twice(.u32 %n) {
    add.u32 %doubled, %n, %n;
}
.kernel k(.ptr out, .u32 base) {
    .local .u32 pair[2];
    add.u32 %v, base, %tid.x;
    st.local.u32 [pair + 4], %v;
    call (%w), twice, (%v);
    st.global.u32 [out + %tid.x*4], %w;
}
.buffer out = u32[2] fill 0;
.launch k<<<1, 2>>>(out, 10);
.launch k<<<1, 2>>>(out, 20);
.expect out = {40, 42};
";

#[test]
fn parameters_local_memory_and_calls_can_be_looked_at() {
    let commands = "break twice; continue; backtrace; print base; up; print base; print pair; print pair[1] * 2 - %v;
        lane 1; who pair[1]; info variables; up; down; down; delete; break 9 if pair[1] == base + 1; continue";
    insta::assert_snapshot!(debug(TWO_LAUNCHES, commands).stdout);
}

#[test]
fn it_goes_back_into_an_earlier_launch_and_on_again() {
    let commands =
        "c; c; p base; rc; p out; break 9; rc; p base; p out; delete; c; c; p base; c; c";
    let ran = debug(TWO_LAUNCHES, commands).exits(0);
    let printed: Vec<_> = answers(&ran).into_iter().filter(|it| it.contains(" =")).collect();
    let values = |answer: &&str| answer.rsplit(['=', ':']).next().unwrap().trim().to_owned();
    assert_eq!(
        printed.iter().map(values).collect::<Vec<_>>(),
        ["20", "20  22", "10", "0  0", "20"]
    );
    // To leave from an earlier launch does not count as having run the latest.
    let left = debug(&TWO_LAUNCHES.replace("40, 42", "1, 1"), "c; c; rc; quit").exits(0);
    left.never_says("error[expectation]");
}
