//! What earns a mark, and where marks are written.

use serde_json::{Value, json};

use crate::harness::{Folder, Ran};

/// `out[i] = values[i] + 1`. With `slip` set, it also reads past the end.
const KERNEL: &str = ".kernel next(.ptr values, .ptr out, .u32 slip) {
    setp.ne.u32 %p, slip, 0;
    ld.global.u32 %v, [values + %tid.x*4];
    add.u32 %v, %v, 1;
    st.global.u32 [out + %tid.x*4], %v;
    // SLIP
}";

fn folder(script: &str, slip: &str) -> Folder {
    let start = ".include \"model.sasm\" as student; .include \"model.sasm\" as reference;
        .buffer x = u32[4] iota; .buffer a = u32[4] fill 0; .buffer b = u32[4] fill 0;\n";
    let mine = KERNEL.replace("// SLIP", slip);
    Folder::with(&[
        ("g.sasm", &format!("{start}{script}")),
        ("model.sasm", KERNEL),
        ("mine.sasm", &mine),
    ])
}

fn grade(folder: &Folder, flags: &str) -> Ran {
    folder.run_line(format!("test g.sasm --max-steps 1e5 --submissions mine.sasm {flags}").trim())
}

fn outcomes(folder: &Folder, flags: &str) -> Vec<Value> {
    let report = grade(folder, &format!("--json {flags}")).json();
    report["tests"][0]["marks"].as_array().unwrap().iter().map(|it| it["outcome"].clone()).collect()
}

#[test]
fn a_fault_voids_what_follows_from_its_launch_and_nothing_else() {
    let script = ".launch student.next<<<1, 4>>>(x, a, 1);
        .expect a = {1, 2, 3, 4}; .expect x[0] = 0; .expect global_store.requests = 1;
        .launch reference.next<<<1, 4>>>(a, b, 0); .expect b = {2, 3, 4, 5};
        .launch student.next<<<1, 4>>>(x, b, 0); .expect b = {1, 2, 3, 4}; .expect x[0] = 0;
        .expect a[3] = 4;
        .launch student.next<<<1, 4>>>(a, b, 0); .expect global_store.requests = 1;";
    let wanted = ["void", "void", "void", "void", "met", "met", "void", "void"];
    let slips = ["@%p ld.global.u32 %v, [values + 16];", "@%p trap;", "again: @%p bra again;"];
    for slip in slips {
        assert_eq!(outcomes(&folder(script, slip), ""), wanted, "{slip}");
        assert_eq!(outcomes(&folder(script, slip), "--no-check"), wanted, "{slip}");
    }
    let report = grade(&folder(script, slips[0]), "--json").exits(1).json();
    let result = &report["tests"][0];
    assert_eq!([&result["expectations_met"], &result["total"]], [&json!(2), &json!(2.0)]);
    assert_eq!(result["launches"][1]["counters"]["global_store"]["requests"], 1);
    assert_eq!(outcomes(&folder(script, ""), ""), ["met"; 8]);
}

#[test]
fn an_answer_that_is_written_out_fails_on_another_seed() {
    let script = ".buffer r = u32[1] random 5, 0..1000000;
        .launch reference.next<<<1, 1>>>(r, a, 0); .launch student.next<<<1, 1>>>(r, b, 0); .expect b = a;";
    let folder = folder(script, "st.global.u32 [out], 0;");
    let told = grade(&folder, "").exits(1).stdout;
    let answer = told.split("should be ").nth(1).unwrap().lines().next().unwrap();
    folder
        .write("mine.sasm", KERNEL.replace("// SLIP", &format!("st.global.u32 [out], {answer};")));
    grade(&folder, "").exits(0);
    grade(&folder, "--seeds 2").exits(1).says("set 2 of 2");
    grade(&folder, "--seeds 0,987654").exits(1).never_says("987654");
    folder.run_line("test g.sasm --seeds 4").exits(0).says("4 seeds");
    folder.write("g.sasm", folder.read("g.sasm").replace("random 5, 0..1000000", "fill 1"));
    grade(&folder, "--seeds 2").exits(2).says("only `random` buffers");
}

#[test]
fn the_student_is_told_nothing_of_what_is_hidden() {
    let script =
        ".launch student.next<<<1, 4>>>(x, a, 0); .expect a[0] = 1, name \"open\", points 0.1;
        .expect a[1] = 31337, name \"secret\", points 5, hidden;
        .launch student.next<<<1, 4>>>(x, b, 1); .expect b[0] = 1, points 0.2, hidden;";
    let folder = folder(script, "@%p ld.global.u32 %v, [values + 31337*4];");
    let ran = grade(&folder, "--junit j.xml --gradescope results.json --marks m.csv").exits(1);
    let results: Value = serde_json::from_str(&folder.read("results.json")).unwrap();
    let tests = results["tests"].as_array().unwrap();
    let seen: Vec<_> = tests.iter().filter(|test| test["visibility"] == "visible").collect();
    assert_eq!((seen.len(), &seen[0]["name"], &results["output"]), (1, &json!("open"), &json!("")));
    assert_eq!((&results["score"], &tests[1]["max_score"]), (&json!(0.1), &json!(5.0)));
    for feedback in [&ran.stdout, &ran.stderr, &folder.read("j.xml"), &folder.read("results.json")]
    {
        assert!(!feedback.contains("31337"), "{feedback}");
    }
    ran.says("0.1 of 5.3 points").says("fails a hidden check").never_says("secret");
    assert_eq!(
        folder.read("m.csv"),
        "submission,result,open,secret,b[0] = 1,total\nmine.sasm,failed,0.1,0,0,0.1\n"
    );
    grade(&folder, "--json").says("should be 31337");
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let script = ".launch student.next<<<1, 4>>>(x, a, 0);
        .expect a[0] = 1, name \"=1+1\"; .expect a[1] = 2, name \"total\"; .expect a[2] = 3, name \"a, \\\"b\\\";@c\";";
    let folder = folder(script, "");
    ["+Zoë.sasm", "@a.sasm"].iter().for_each(|name| folder.write(name, KERNEL));
    folder.run_line("test g.sasm --marks m.csv --submissions +Zoë.sasm @a.sasm").exits(0);
    let wanted = "\u{feff}submission,result,'=1+1,total (mark),\"a, \"\"b\"\";'@c\",total\n\
        '+Zoë.sasm,passed,1,1,1,3\n'@a.sasm,passed,1,1,1,3\n";
    assert_eq!(folder.read("m.csv"), wanted);
}

#[test]
fn several_graders_share_a_row_and_a_broken_one_writes_none() {
    let folder = folder(
        ".launch student.next<<<1, 4>>>(x, a, 0); .expect a[0] = 1, name one, points 2;",
        "",
    );
    folder.write("h.sasm", folder.read("g.sasm").replace("= 1,", "= 9,"));
    let line = "test g.sasm h.sasm --submissions mine.sasm absent.sasm --marks m.csv";
    folder.run_line(line).exits(2);
    let wanted =
        "submission,result,g: one,h: one,total\nmine.sasm,failed,2,0,2\nabsent.sasm,error,,,\n";
    assert_eq!(folder.read("m.csv"), wanted);
    folder.write("h.sasm", "broken");
    folder.run_line(line).exits(2).says("m.csv is not written");
    assert_eq!(folder.read("m.csv"), wanted);

    folder
        .run_line("test g.sasm --submissions mine.sasm model.sasm --gradescope r.json")
        .exits(2)
        .says("takes one");
    assert!(folder.read("r.json").contains("could not be graded"));
}

#[test]
fn a_grader_whose_expectations_would_be_skipped_is_refused() {
    let folder = folder(".launch student.next<<<1, 4>>>(x, a, 0); .expect a[0] = 1;", "");
    grade(&folder, "--buffer a=u32[4]").exits(2).says("would be skipped").never_says("ok ");
    folder.write("g.sasm", folder.read("g.sasm") + ".expect fault = race;");
    grade(&folder, "--no-check").exits(2).says("`--no-check` turns off");
}

#[test]
fn elements_compare_by_any_relation_and_in_any_order() {
    let buffers =
        ".buffer y = s32 {3, -1, 3, 7}; .buffer z = s32 {7, 3, 3, -1}; .buffer n = u32 {3, 9, 0};
        .buffer f = f32 {nan, 1.0, -0.0}; .buffer big = u64 {0xffffffffffffffff};";
    for (claim, status, words) in [
        ("y < 8", 0, ""),
        ("y < 7", 1, "y[3] is 7, but should be under 7"),
        ("y[1] >= -1", 0, ""),
        ("y[0..2] <= z[0..2]", 0, ""),
        ("y > {2, -2, 3, 6}", 1, "y[2] is 3, but should be over 3"),
        ("y != 0", 0, ""),
        ("f[0] < 1", 1, "is NaN"),
        ("big > 0xfffffffffffffffe", 0, ""),
        ("y = z unordered", 0, ""),
        ("y = {7, 7, 3, -1}, unordered", 1, "has the value 3 2 times, but should have it 1 time"),
        ("f = {0, 1.001, nan} within 0.01, unordered", 0, ""),
        ("y[0..n[0]] = z[1..4] unordered", 0, ""),
        ("y[0..n[0]] = z unordered", 1, "left side has 3 elements"),
        ("y[0..n[1]] = 3", 1, "the range is 0..9, but `y` has 4 elements"),
        ("y[0..n[0..2]] = 3", 2, "is one element"),
        ("y < z unordered", 2, "compared with `=`"),
        ("y = z, point 2", 2, "did you mean `points`"),
        ("y = z, points -1", 2, "points are from 0"),
        ("divergent_brnches < 1", 2, "did you mean `divergent_branches`"),
    ] {
        let folder = Folder::with(&[(
            "k.sasm",
            &format!("{}{buffers} .expect {claim};", crate::harness::IDLE),
        )]);
        folder.run_line("run k.sasm").exits(status).says(words);
    }
}

#[test]
fn a_launch_cannot_reach_the_buffers_of_the_submissions_other_launches() {
    let script = ".launch student.next<<<1, 4>>>(x, a, 1); .expect a[0] = 1;
        .launch student.next<<<1, 4>>>(x, b, 0); .expect b[0] = 1;";
    // Buffers lie at equal distances, so the third is as far from the second as that is from the first.
    let guess = "sub.u64 %gap, out, values; @%p st.global.u32 [out + %gap + %tid.x*4], 0;";
    assert_eq!(outcomes(&folder(script, guess), ""), ["void", "met"]);
    grade(&folder(script, guess), "").says("`b` has 0 elements");
}

#[test]
fn a_fault_of_the_reference_is_no_students() {
    let script = ".launch reference.next<<<1, 8>>>(x, a, 0); .launch student.next<<<1, 4>>>(x, b, 0); .expect b = a;";
    grade(&folder(script, ""), "").exits(2).says("the grader's own").never_says("FAILED");
}

#[test]
fn a_block_that_a_submission_never_ends_earns_nothing() {
    let script =
        ".repeat { .launch student.next<<<1, 1>>>(a, a, 0); } .until a[0] = 3; .expect a[1] = 0;";
    assert_eq!(outcomes(&folder(script, ""), ""), ["met"]);
    assert_eq!(outcomes(&folder(script, "st.global.u32 [out], 0;"), ""), ["void"]);
}
