//! `-D`, `.print`, `.repeat`, indices of arrays, and `.waive`.

use serde_json::json;

use crate::harness::{Folder, Run};

const ADD: &str = ".const STEP = 1;
.kernel add(.ptr x, .u32 by) { red.global.add.u32 [x], by; }
.buffer x = u32[1] fill 0;";

fn sum(steps: &str) -> u32 {
    Run::sasm(&format!("{ADD} {steps}")).save("x").run().passes().words("x")[0]
}

#[test]
fn a_flag_sets_a_constant_and_what_follows_from_it() {
    let source = format!("{ADD} .const TWICE = 2 * STEP; .launch add<<<1, STEP>>>(x, TWICE);");
    let folder = Folder::with(&[("k.sasm", &source)]);
    folder
        .run_line("run k.sasm -q -D STEP=3 --print x")
        .exits(0)
        .says("[0]  18")
        .never_says("warning");
    folder.run_line("run k.sasm -q -D STEP=2 -D STEP=1+2 --print x").exits(0).says("[0]  18");
    folder.run_line("run k.sasm -D STPE=3").exits(0).says("`-D STPE` has no effect");
    folder.run_line("run k.sasm -D STEP=").exits(2).says("`-D STEP` needs a number");
    folder.run_line("run k.sasm -D STEP=many").exits(2).says("undefined name `many`");
}

#[test]
fn a_buffer_is_printed_in_its_shape() {
    let source = format!(
        "{ADD} .buffer cube = s16[2][2][3] iota -2; .buffer long = u8[2000] fill 7; .buffer odd = f32 {{0.5, nan}};
        .print x; .launch add<<<1, 1>>>(x, 5); .print x; .print cube; .print long;"
    );
    insta::assert_snapshot!(
        Run::sasm(&source).flag("print", "odd").execute(&["run", "-q"]).exits(0).stdout
    );
    let printed = &Run::sasm(&source).flag("print", "odd").run().passes().json()["printed"];
    assert_eq!(
        printed[4],
        json!({"name": "odd", "type": "f32", "shape": [2], "values": [0.5, "NaN"]})
    );
    Run::sasm(&source).flag("print", "cub").execute(&["run"]).exits(2).says("did you mean `cube`");
}

#[test]
fn blocks_repeat_by_count_by_range_and_until() {
    assert_eq!(sum(".repeat 5 { .launch add<<<1, 1>>>(x, 2); }"), 10);
    assert_eq!(sum(".repeat 0 { .launch add<<<1, 1>>>(x, 2); }"), 0);
    assert_eq!(sum(".repeat i = 3..6 { .launch add<<<1, 1>>>(x, i); }"), 3 + 4 + 5);
    assert_eq!(
        sum(
            ".repeat i = 3 { .repeat j = 10..12 { .launch add<<<1, 1>>>(x, i); .launch add<<<1, 1>>>(x, j); } }"
        ),
        6 + 63
    );
    assert_eq!(sum(".repeat { .launch add<<<1, 1>>>(x, 3); } .until x[0] >= 10;"), 12);
    assert_eq!(sum(".repeat 2 { .launch add<<<1, 1>>>(x, 3); } .until x[0] >= 10;"), 6);
}

#[test]
fn a_block_survives_flags_that_drop_the_expectations_above_it() {
    let source = format!(
        "{ADD} .expect x = 0; .repeat i = 4 {{ .launch add<<<1, 1>>>(x, i); }} .expect x = 6;"
    );
    assert_eq!(
        Run::sasm(&source).flag("buffer", "x=u32{100}").save("x").run().passes().words("x"),
        [106]
    );
}

#[test]
fn a_block_that_cannot_end_is_an_error_and_no_hang() {
    let run = |steps: &str| Run::sasm(&format!("{ADD} {steps}")).execute(&["run", "-q"]);
    let launch = ".launch add<<<1, 1>>>(x, 2);";
    run(&format!(".repeat {{ {launch} }}")).exits(2).says("nothing ends this block");
    run(&format!(".repeat 1000 {{ .repeat 1000 {{ {launch} }} }}"))
        .exits(2)
        .says("at most 100000 times");
    run(&format!(".repeat {{ {launch} }} .until x[0] = 1;"))
        .exits(1)
        .says("does not hold after 10000 passes");
    run(&format!(".repeat 2 {{ {launch} .expect x = 2; }}")).exits(2).says("can be repeated");
    run(".repeat i = 2 { .launch add<<<1, 1>>>(x, 1 << i); };")
        .exits(2)
        .says("only be a whole argument");
    run(".repeat i = 5..2 { }").exits(2).says("only counts up");
    run(&format!("{launch} .until x = 2;")).exits(2).says("right after");
    run(&format!(".repeat 2 {{ {launch}")).exits(2).says("or `}`");
}

#[test]
fn arrays_take_an_index_for_each_dimension() {
    let source = ".kernel k(.ptr out) {
        .shared .u32 tile[3][5];
        .local .u16 own[2];
        mad.u32 %i, %tid.y, 5, %tid.x;
        st.shared.u32 [tile[%tid.y][%tid.x]], %i;
        st.local.u16 own[1], 7;
        bar.sync 0;
        ld.shared.u32 %flat, [tile + %i*4];
        ld.shared.u32 %mirrored, tile[2 - %tid.y][4 - %tid.x];
        ld.local.u16 %seven, [own + 2];
        cvt.u32.u16 %base, %seven;
        mad.u32 %both, %flat, 100, %mirrored;
        mad.u32 %all, %base, 10000, %both;
        st.global.u32 [out + %i*4], %all;
    }
    .buffer out = u32[15];
    .launch k<<<1, (5, 3)>>>(out);";
    let wanted = Vec::from_iter((0..15).map(|i| 70_000 + 100 * i + (14 - i)));
    assert_eq!(Run::sasm(source).save("out").run().passes().words("out"), wanted);
    Run::sasm(&source.replace("[%tid.y][%tid.x]", "[%i]"))
        .execute(&["run"])
        .exits(2)
        .says("`tile` has 2 dimensions");
}

#[test]
fn logic_and_shifts_take_integer_types_only_in_sasm() {
    let code = "and.s32 %a, -1, -4; shl.s32 %b, %a, 1; or.u32 %c, %b, 1; not.s32 %d, %c; xor.u32 %e, %d, 1;";
    let source =
        format!(r#".kernel k() {{ {code} printf "%d %d", %c, %e; }} .launch k<<<1, 1>>>();"#);
    assert_eq!(Run::sasm(&source).run().passes().output(), "-7 7");
    Run::sasm(&source).execute(&["asm", "--emit", "ptx"]).says("shl.b32").never_says("and.s32");
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { .reg .b32 %a; and.u32 %a, 1, 1; }";
    Run::ptx(ptx).execute(&["asm"]).exits(2);
}

const RACY: &str = r#".kernel k(.ptr x) {
    .waive race, "any thread's number will do";
    st.global.u32 [x], %tid.x;
    MORE
}
.buffer x = u32[2] fill 0;
.launch k<<<1, 64>>>(x);"#;

#[test]
fn a_waiver_covers_one_kind_at_one_line() {
    let check = |source: String| Run::sasm(&source).execute(&["check"]);
    let waived = RACY.replace("MORE", "");
    check(waived.clone()).exits(0).says("is waived: any thread's number will do");
    assert_eq!(
        Run::sasm(&waived).execute(&["check", "--json"]).json()["warnings"][0]["kind"],
        "race"
    );
    check(RACY.replace("MORE", "st.global.u32 [x + 4], %tid.x;"))
        .exits(1)
        .says("race on x[1]")
        .never_says("race on x[0]");
    check(waived.replace(".waive race", ".waive uninitialized"))
        .exits(1)
        .says("no `uninitialized` here to waive");
    check(waived.replace(".waive race", ".waive out-of-bounds")).exits(2).says("cannot be waived");
    check(waived.replace("any thread's number will do", " ")).exits(2).says("needs a reason");
}

#[test]
fn a_waived_store_hides_no_race_between_two_other_lines() {
    let source = r#".kernel k(.ptr x) {
        setp.eq.u32 %writes, %tid.x, 0;
        setp.eq.u32 %reads, %tid.x, 32;
        @%writes st.global.u32 [x], 1;
        @%writes st.global.u32 [x], 2;  .waive race, "known";
        @%reads ld.global.u32 _, [x];
    }
    .buffer x = u32[1] fill 0;
    .launch k<<<1, 64>>>(x);"#;
    let ran = Run::sasm(source).execute(&["check", "--json"]);
    ran.faults("race");
    assert_eq!((&ran.finding()["line"], &ran.finding()["other"]["line"]), (&json!(6), &json!(4)));
}

#[test]
fn a_submission_cannot_waive_its_own_race() {
    let grader = r#".include "k.sasm" as student; .buffer x = u32[2] fill 0; .launch student.k<<<1, 64>>>(x);"#;
    let folder = Folder::with(&[("k.sasm", &RACY.replace("MORE", "")), ("grader.sasm", grader)]);
    folder.run_line("check grader.sasm").exits(1);
}

#[test]
fn a_float_constant_stays_a_float_and_no_work_is_no_instruction() {
    let source = r#".const SCALE = 1.0; .const COST = 5;
        .kernel k() { work COST; printf "%.1f", SCALE / 4; } .launch k<<<1, 1>>>();"#;
    let ran = Run::sasm(source).flag("define", "SCALE=2").flag("define", "COST=0").run().passes();
    assert_eq!((ran.output(), ran.count("warp_instructions")), ("0.5", 1));
}

#[test]
fn the_debugger_does_not_stop_for_what_is_waived() {
    let debug = |source: &str| Run::sasm(source).execute(&["debug", "-e", "continue"]);
    debug(&RACY.replace("MORE", "")).exits(0).never_says("error[race]");
    debug(&RACY.replace("MORE", "st.global.u32 [x + 4], %tid.x;")).says("race on x[1]");
}
