//! `trace` and `test`.

use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Folder, IDLE, SAXPY};

const BRANCHY: &str = "\
.kernel k(.ptr out) {
    setp.lt.u32   %low, %tid.x, 2;
    @%low bra     low;
    mov.f32       %v, 0.5;
    bra           join;
low:
    cvt.rn.f32.u32 %v, %tid.x;
    printf        \"low %d\\n\", %tid.x;
join:
    bar.sync      0;
    st.global.f32 [out + %tid.x*4], %v;
}
.buffer out = f32[5];
.launch k<<<1, 5>>>(out);
.expect out = {0, 1, 0.5, 0.5, 0.5};
";

#[test]
fn a_trace_with_values_and_addresses() {
    let folder = Folder::with(&[("k.sasm", BRANCHY)]);
    insta::assert_snapshot!(
        folder.run(&["trace", "k.sasm", "--values", "--addresses"]).exits(0).stdout
    );
}

#[test]
fn filters_pick_steps_in_json_lines_and_in_json() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    let run = |format| {
        folder.run(&["trace", "k.sasm", "--block=3", "--warp=6-7", "--line=4", format]).exits(0)
    };
    let records: Vec<Value> =
        run("--jsonl").stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let steps: Vec<_> = records[1..]
        .iter()
        .map(|step| json!([step["block"], step["warp"], step["executed"]]))
        .collect();
    assert_eq!(steps, [json!([3, 6, 0]), json!([3, 7, 0xffff_ff00_u32])]);
    assert_eq!(run("--json").json()["trace"], json!(records));
    folder.run(&["trace", "k.sasm", "--block=4"]).exits(0).says("no instruction that ran matches");
}

#[test]
fn a_trace_ends_at_the_first_fault() {
    let folder = Folder::with(&[("k.sasm", ".kernel k() {\n trap;\n}\n.launch k<<<8, 64>>>();")]);
    let trace = folder.run(&["trace", "k.sasm"]).exits(1).stdout;
    assert_eq!(trace.lines().filter(|line| line.starts_with('b')).count(), 1);
    assert!(trace.ends_with("fault: trap at line 2\n"));
}

#[test]
fn a_closed_pipe_ends_an_endless_trace_quietly() {
    let folder = Folder::with(&[(
        "k.sasm",
        ".kernel k() { mov.u32 %i, 0; l: add.u32 %i, %i, 1; bra l; }\n.launch k<<<1,1>>>();",
    )]);
    let mut child = folder
        .command(&["trace", "k.sasm"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn snapshots_are_made_compared_and_updated() {
    let folder = Folder::with(&[("k.sasm", BRANCHY)]);
    folder.run(&["test", ".", "--update"]).exits(0);
    assert!(!folder.path("k.trace").exists());
    folder.run(&["test", "k.sasm", "--update"]).exits(0).says("1 updated");
    assert_eq!(folder.read("k.trace"), folder.run(&["trace", "k.sasm"]).stdout);

    folder.write("k.trace", folder.read("k.trace").replace('\n', "\r\n"));
    folder.run(&["test", "."]).exits(0).says("(1 expectation, trace)");
    folder.write("k.sasm", BRANCHY.replace("bar.sync      0", "bar.sync 1"));
    folder.run(&["test", "."]).exits(1).says("\n-b0 w0  10").says("\n+b0 w0  10");
    folder.run(&["test", ".", "--update"]).exits(0);
    folder.run(&["test", "."]).exits(0);

    let accepted = folder.read("k.trace");
    folder.write("k.sasm", BRANCHY.replace("%v, 0.5", "%v, 0.25"));
    folder.run(&["test", ".", "--update"]).exits(1);
    assert_eq!(folder.read("k.trace"), accepted);
}

#[test]
fn a_batch_goes_on_past_a_broken_file() {
    let failing = BRANCHY.replace("%v, 0.5", "%v, 0.25");
    let folder = Folder::with(&[
        ("a.sasm", "nonsense"),
        ("b.sasm", &failing),
        ("c/d.sasm", SAXPY),
        ("e.sasm", IDLE),
    ]);
    let report = folder.run(&["test", ".", "--json"]).exits(2).json();
    let verdicts: Vec<_> =
        report["tests"].as_array().unwrap().iter().map(|test| &test["verdict"]).collect();
    assert_eq!(verdicts, ["error", "failed", "passed", "passed"]);
    folder.run(&["test", "b.sasm", "c"]).exits(1).says("1 passed, 1 failed");
    folder.run(&["test", "e.sasm", "--no-check"]).exits(2).says("nothing to check");
}
