//! `run --branches`, and the advice that rests on the same analysis.

use serde_json::{Value, json};

use super::program;
use crate::harness::{Folder, Run};

fn studied(run: Run) -> Vec<Value> {
    let json = run.execute(&["run", "--branches", "--json"]).passes().json();
    json["launches"].as_array().unwrap().iter().map(|launch| launch["divergence"].clone()).collect()
}

/// The line, the kind and the lost slots of each row.
fn losses(source: &str) -> Value {
    let rows = studied(Run::sasm(source)).remove(0)["branches"].take();
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["line"], row["kind"], row["lost_slots"]]))
        .collect()
}

#[test]
fn the_table_has_the_figures_of_the_course() {
    let table = program("27-path-costs").execute(&["run", "--branches"]).exits(0).stdout;
    let rows = table.lines().filter(|line| line.contains(" bra ") || line.contains(" brx."));
    let rows: Vec<_> =
        rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let figures = [
        "30 + 10 = 40 50.0%",
        "20 + 30 = 50 50.0%",
        "1 0 0 / 32",
        " 320 3.1%",
        "0 + 40 = 40 62.5%",
        "100 + 100 = 200 50.0%",
    ];
    assert_eq!(rows.len(), figures.len());
    rows.iter().zip(figures).for_each(|(row, figure)| assert!(row.contains(figure), "{row}"));
}

const NESTED: &str = ".warp_size 4;
.kernel k() {
    setp.eq.u32 %p, %tid.x, 0;
    @%p bra end;
    setp.eq.u32 %q, %tid.x, 1;
    @%q bra inner;
    work 100;
inner:
    setp.eq.u32 %r, %tid.x, 2;
    @%r exit;
    work 10;
end:
    work 1;
}
.launch k<<<1, 4>>>();";

#[test]
fn each_idle_slot_has_the_one_cause_that_parted_its_lane() {
    // Lane 0 waits for all 114 between, lane 1 for 100, and lane 2 is gone for the last 11.
    assert_eq!(losses(NESTED), json!([[4, "branch", 114], [6, "branch", 100], [10, "exit", 11]]));
    insta::assert_snapshot!(
        Run::sasm(&NESTED.replace("1, 4", "1, 7")).execute(&["run", "--branches"]).stdout
    );
}

const CALLS: &str = ".warp_size 4;
.func f() {
    setp.eq.u32 %p, %tid.x, 1;
    @%p ret;
    work 100;
}
.kernel k() {
    setp.ne.u32 %p, %tid.x, 0;
    @%p call f;
    work 1;
}
.launch k<<<1, 4>>>();";

#[test]
fn a_guarded_call_and_a_guarded_return_are_causes_too() {
    assert_eq!(losses(CALLS), json!([[4, "exit", 100], [9, "call", 102]]));
}

#[test]
fn the_report_charges_the_same_lines() {
    let folder = Folder::with(&[("calls.sasm", CALLS), ("nested.sasm", NESTED)]);
    for (file, advice) in [
        ("calls.sasm", ["wait for it to return take 24.2%", "have left take 23.8%"]),
        ("nested.sasm", ["reconverge take 24.3%", "reconverge take 21.3%"]),
    ] {
        folder.run(&["report", file]).exits(0);
        let page = folder.read("report.html");
        advice.iter().for_each(|advice| assert!(page.contains(advice), "{advice}"));
    }
}

#[test]
fn the_csv_has_a_row_for_each_cause_and_keeps_text_as_text() {
    let source = NESTED.replace("1, 4", "1, 7").replace("work 1;", r#"printf "noise\n";"#);
    let folder = Folder::with(&[("=k.sasm", &source)]);
    insta::assert_snapshot!(folder.run_line("run =k.sasm --branches --csv").exits(0).stdout);
}

#[test]
fn compaction_needs_the_threads_in_different_lanes() {
    let issued = |split: &str| {
        let source = format!(
            ".warp_size 4; .kernel k() {{ {split}; setp.eq.u32 %p, %bit, 0; @%p bra end; work 100; end: }}
            .launch k<<<3, 8>>>();"
        );
        let regrouping = &studied(Run::sasm(&source))[0]["regrouping"];
        ["compaction", "ideal"]
            .map(|how| regrouping[how]["warp_instructions"].as_u64().unwrap() / 3)
    };
    // Both warps want lanes 1 and 3; and then one wants those, and the other lanes 0 and 2.
    assert_eq!(issued("mov.u32 %i, %tid.x; and.u32 %bit, %i, 1"), [8 + 200, 8 + 100]);
    assert_eq!(issued("add.u32 %i, %tid.x, %warpid; and.u32 %bit, %i, 1"), [8 + 100, 8 + 100]);
}

#[test]
fn ideal_packing_foretells_what_sorting_gains() {
    let json = program("28-sorted-work").execute(&["run", "--branches", "--json"]).passes().json();
    let foretold = &json["launches"][1]["divergence"]["regrouping"]["ideal"]["warp_instructions"];
    assert_eq!(*foretold, json["launches"][3]["counters"]["warp_instructions"]);
}

#[test]
fn time_and_the_gauge_name_divergence() {
    let verdicts = program("08-switch").execute(&["time"]).exits(0).stdout;
    assert_eq!(verdicts.matches("divergence leaves").count(), 1, "{verdicts}");
    program("08-switch").execute(&["run"]).says("  0.0%  1 of 1 divergent");
}

#[test]
fn work_takes_a_cycle_for_each_instruction() {
    let json = program("27-path-costs").execute(&["time", "--json"]).passes().json();
    assert_eq!(json["launches"][0]["timing"]["cycles"], 43);
    assert_eq!(json["launches"][5]["timing"]["cycles"], 8 * 203);
}

#[test]
fn atomic_counters_tell_a_crowd_on_one_address_from_one_lane() {
    let lanes = |code: &str| {
        let source = format!(
            ".kernel k(.ptr c) {{ {code}; }} .buffer c = u32[32] fill 0; .launch k<<<2, 32>>>(c);"
        );
        let ran = Run::sasm(&source).run().passes();
        ["operations", "conflicts"].map(|counter| ran.count(&format!("global_atomic.{counter}")))
    };
    assert_eq!(lanes("red.global.add.u32 [c], 1"), [64, 62]);
    assert_eq!(lanes("red.global.add.u32 [c + %tid.x*4], 1"), [64, 0]);
    assert_eq!(lanes("setp.eq.u32 %p, %laneid, 0; @%p red.global.add.u32 [c], 32"), [2, 0]);
}

#[test]
fn a_side_ends_where_its_lanes_miss_the_join() {
    let divergence =
        studied(program("22-short-circuit").flag("join", "10=then").flag("buffer", "out=u32[32]"))
            .remove(0);
    let sides = |row: usize| {
        [0, 1].map(|side| divergence["branches"][row]["sides"][side]["instructions"].clone())
    };
    assert_eq!([sides(0), sides(1)], [[0, 5], [0, 1]]);
    assert_eq!(divergence["regrouping"]["compaction"]["warp_instructions"], 10);
}
