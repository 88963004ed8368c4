//! A grader run over a batch of submissions.

#[cfg(target_os = "linux")]
mod class;
#[cfg(target_os = "linux")]
mod cuda;
mod marks;

use serde_json::{Value, json};

use crate::harness::{Folder, Ran};

const GRADER: &str = include_str!("../programs/assignment/grader.sasm");
const SOLUTION: &str = include_str!("../programs/assignment/solution.sasm");

fn assignment() -> Folder {
    let folder = Folder::with(&[]);
    folder.run(&["examples", "--write", "."]).exits(0);
    // It needs nvcc.
    std::fs::remove_file(folder.path("assignment/submissions/in-cuda.cu")).unwrap();
    folder
}

fn grade(folder: &Folder, flags: &[&str]) -> Ran {
    let command = ["test", "assignment/grader.sasm", "--max-steps", "1e7", "--submissions"];
    folder.run(&[&command, flags].concat())
}

/// The JSON result of one submission.
fn submit(source: &str, status: i32) -> Value {
    let folder = assignment();
    folder.write("mine.sasm", source);
    grade(&folder, &["mine.sasm", "--json"]).exits(status).json()["tests"][0].take()
}

/// Each `time` attribute must be a number of seconds, which differs from run to run.
fn without_times(xml: &str) -> String {
    let mut parts = xml.split(" time=\"");
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |before, part| {
        let (seconds, rest) = part.split_once('"').unwrap();
        assert!(seconds.parse::<f64>().unwrap() >= 0.0);
        format!("{before} time=\"SECONDS\"{rest}")
    })
}

#[test]
fn a_batch_has_one_result_for_each_submission() {
    let folder = assignment();
    let ran = grade(&folder, &["assignment/submissions", "--junit", "out.xml"]).exits(1);
    insta::assert_snapshot!("batch", ran.stdout.replace('\\', "/"));
    insta::assert_snapshot!("junit", without_times(&folder.read("out.xml").replace('\\', "/")));

    let report = grade(&folder, &["assignment/submissions", "--json"]).exits(1).json();
    let tests = report["tests"].as_array().unwrap();
    let verdicts: Vec<_> = tests.iter().map(|test| &test["verdict"]).collect();
    assert_eq!(verdicts, ["passed", "failed", "failed", "failed"]);
    assert_eq!(tests[0]["grader"], "assignment/grader.sasm");
    assert_eq!(tests[3]["errors"][0]["file"], tests[3]["file"]);
    grade(&folder, &["assignment/submissions/lucky.sasm", "--no-check"]).exits(0);
}

#[test]
fn a_slow_a_misnamed_and_an_empty_submission_fail() {
    let slow = submit(include_str!("../programs/assignment/reference.sasm"), 1);
    assert!(slow["findings"][0]["message"].to_string().contains("global_load.transactions"));
    for source in [&SOLUTION.replace("moving_sum", "other"), ""] {
        let message = &submit(source, 1)["errors"][0]["message"];
        assert_eq!(message, "there is no kernel `student.moving_sum`");
    }
}

#[test]
fn a_submissions_own_directives_and_names_change_nothing() {
    let extras = ".const WARPS = 0;\n.global .u32 wanted[3];\n.global .u32 sums[512];\n\
                  .buffer values = u32[1];\n.expect values = 7;\n";
    assert_eq!(submit(&format!("{extras}{SOLUTION}"), 0)["expectations_met"], 8);
}

#[test]
fn a_submission_cannot_borrow_the_references_answer() {
    let included = submit(".include \"assignment/solution.sasm\";", 1);
    assert!(included["errors"][0]["message"].to_string().contains("may not `.include`"));

    let copy = |declaration: &str, find: &str| {
        let source = format!(
            "{declaration}
            .kernel moving_sum(.ptr values, .ptr sums) {{
                {find}
                mad.u32       %i, %ctaid.x, %ntid.x, %tid.x;
                ld.global.u32 %sum, [%wanted + %i*4];
                st.global.u32 [sums + %i*4], %sum;
            }}"
        );
        submit(&source, 1)["findings"][0].take()
    };
    let by_name = copy(".global .u32 wanted[512];", "mov.u64 %wanted, wanted;");
    assert_eq!(by_name["kind"], "expectation");
    let guess = "sub.u64 %gap, sums, values; div.u64 %gap, %gap, 3; sub.u64 %wanted, sums, %gap;";
    let by_address = copy("", guess);
    assert_eq!(
        (&by_address["kind"], &by_address["buffer"]),
        (&json!("out-of-bounds"), &json!("wanted"))
    );
}

#[test]
fn one_file_can_be_the_reference_and_be_replaced() {
    let kernel = |value| {
        format!(
            ".const .u32 step[1];
            .kernel k(.ptr y) {{ ld.const.u32 %s, [step]; add.u32 %s, %s, {value}; st.global.u32 [y], %s; }}"
        )
    };
    let grader = ".include \"model.sasm\" as theirs;\n.include \"model.sasm\" as reference;
        .buffer a = u32[1];\n.buffer b = u32[1];
        .launch reference.k<<<1, 1>>>(a);\n.launch theirs.k<<<1, 1>>>(b);\n.expect b = a;";
    let folder = Folder::with(&[
        ("grader.sasm", grader),
        ("model.sasm", &kernel(1)),
        ("right.sasm", &kernel(1)),
        ("wrong.sasm", &kernel(2)),
    ]);
    let command = ["test", "grader.sasm", "--submissions", "right.sasm", "wrong.sasm"];
    folder.run(&command).exits(2).says("as student");
    let ran = folder.run(&[&command[..], &["--as", "theirs"]].concat()).exits(1);
    ran.says("ok      right.sasm").says("b[0] is 2, but should be 1");
}

#[test]
fn the_instructors_mistakes_are_not_the_students() {
    let folder = assignment();
    grade(&folder, &["absent.sasm"]).exits(2).says("no such file");
    folder.write("assignment/grader.sasm", GRADER.replace("sums = wanted", "sums = wonted"));
    let report = grade(&folder, &["assignment/submissions", "--json"]).exits(2).json();
    let [only] = &report["tests"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(only["file"], "assignment/grader.sasm");
}

#[test]
fn junit_holds_no_markup_or_control_character_of_a_file() {
    let folder = Folder::with(&[("a&b.sasm", "<x> \"]]>\" \u{1}\u{1b}[31m \u{ffff}")]);
    folder.run(&["test", "a&b.sasm", "--junit", "out.xml"]).exits(2);
    let xml = folder.read("out.xml");
    assert!(
        xml.contains("name=\"a&amp;b.sasm\"") && xml.contains("&lt;x&gt; &quot;]]&gt;"),
        "{xml}"
    );
    assert!(!xml.contains(['\u{1}', '\u{1b}', '\u{ffff}']), "{xml}");
}
