//! The timing model: the figures that courses work out on paper, then its other behaviour.

mod compiler;
mod course;
mod memory;
mod recorded;

use serde_json::{Value, json};

use crate::harness::{Folder, SAXPY};

/// The `timing` of a program's last launch.
fn time(source: &str, flags: &str) -> Value {
    let mut report = command("time", source, flags).exits(0).json();
    report["launches"].as_array_mut().unwrap().pop().unwrap()["timing"].take()
}

fn command(name: &str, source: &str, flags: &str) -> crate::harness::Ran {
    let words = [name, "k.sasm", "--json"].into_iter().chain(flags.split_whitespace());
    Folder::with(&[("k.sasm", source)]).run(&words.collect::<Vec<_>>())
}

fn cycles(source: &str, flags: &str) -> u64 {
    time(source, flags)["cycles"].as_u64().unwrap()
}

/// A kernel over a buffer `x` and a shared array `s`.
fn kernel(body: &str, shape: &str) -> String {
    format!(
        ".kernel k(.ptr x) {{ .shared .u32 s[1024];\n{body}\n}}
        .buffer x = u32[65536] fill 0; .launch k<<<{shape}>>>(x);"
    )
}

/// The warp that issues in each cycle that is not idle.
fn issue_order(source: &str, flags: &str) -> Vec<(u64, u64)> {
    let report = command("time", source, &format!("--timeline {flags}")).exits(0).json();
    let issue = |row: &Value| Some((row["cycle"].as_u64()?, row["issued"][0]["warp"].as_u64()?));
    report["timeline"].as_array().unwrap().iter().filter_map(issue).collect()
}

#[test]
fn transactions_conflicts_paths_and_barriers_cost_cycles() {
    let load = |space: &str, stride| {
        let base = if space == "global" { "x" } else { "s" };
        let body = format!("ld.{space}.u32 %v, [{base} + %tid.x*{stride}]; add.u32 %v, %v, 1;");
        cycles(&kernel(&body, "1, 32"), "")
    };
    assert_eq!([load("global", 4), load("global", 128)], [7, 7 + 31]);
    assert_eq!([load("shared", 4), load("shared", 8), load("shared", 128)], [2, 3, 33]);

    let branch = |bound| {
        let body = format!(
            "setp.lt.u32 %p, %tid.x, {bound}; @%p bra other; mov.u32 %a, 1; mov.u32 %a, 2; bra end;
            other: mov.u32 %a, 3; end:"
        );
        cycles(&kernel(&body, "1, 32"), "")
    };
    assert_eq!([branch(32), branch(0), branch(16)], [3, 5, 6]);

    let late = "setp.eq.u32 %p, %warpid, 0; mov.u32 %v, 0; @%p ld.global.u32 %v, [x];
        add.u32 %v, %v, 1; bar.sync 0; add.u32 %v, %v, 1;";
    let timing = time(&kernel(late, "1, 64"), "--set latency.global_load=100");
    assert_eq!((&timing["cycles"], &timing["stalls"]["barrier"]), (&json!(108), &json!(98)));
}

#[test]
fn each_policy_has_its_own_order() {
    let body = "mov.u32 %a, 1; ld.global.u32 %v, [x]; add.u32 %v, %v, 1;";
    let warps = |flags| {
        let order = issue_order(&kernel(body, "1, 128"), flags);
        order.iter().map(|(_, warp)| warp.to_string()).collect::<String>()
    };
    assert_eq!(warps(""), "012301230123");
    assert_eq!(warps("--set scheduler.policy=greedy-then-oldest"), "001122330123");
    let two_level = "--set scheduler.policy=two-level --set scheduler.active_warps=2";
    assert_eq!(warps(two_level), "010123230123");
}

#[test]
fn blocks_are_admitted_as_others_retire() {
    let source = kernel("ld.global.u32 %v, [x]; add.u32 %v, %v, 1;", "6, 32");
    let timing = time(&source, "--set sm.blocks=1 --set sms=2");
    assert_eq!((&timing["cycles"], &timing["waves"]), (&json!(3 * 7), &json!(3)));
    assert_eq!(timing["achieved_occupancy"], 1.0 / 64.0);
}

#[test]
fn every_resident_cycle_is_an_issue_or_a_stall() {
    let source = include_str!("../programs/19-matmul.sasm");
    for flags in
        ["", "--machine hopper", "--set scheduler.policy=two-level --set latency.barrier=9"]
    {
        let report = command("time", source, &format!("--timeline --sm 0-131 {flags}")).json();
        let mut waited = std::collections::BTreeMap::new();
        let mut issued = 0;
        for row in report["timeline"].as_array().unwrap().iter().filter(|row| row["launch"] == 0) {
            issued += row["issued"].as_array().unwrap().len();
            for warp in row["waiting"].as_array().unwrap() {
                *waited.entry(warp["reason"].as_str().unwrap()).or_insert(0) +=
                    row["cycles"].as_u64().unwrap();
            }
        }
        let launch = &report["launches"][0];
        let is_compiled = flags.contains("hopper");
        assert_eq!(launch["counters"]["warp_instructions"] != issued, is_compiled, "{flags}");
        assert_eq!(launch["timing"]["issued"], issued, "{flags}");
        let stalls = launch["timing"]["stalls"].as_object().unwrap();
        let total: u64 = stalls.values().filter_map(Value::as_u64).sum();
        assert_eq!(total, waited.values().sum::<u64>(), "{flags}: {stalls:?} {waited:?}");
        assert_eq!(stalls["global_memory"], waited["global_memory"], "{flags}");
    }
}

#[test]
fn timing_changes_nothing_else_and_repeats_for_any_jobs() {
    let folder = Folder::with(&[]);
    folder.run(&["examples", "--write", "."]).exits(0);
    for name in ["10-calls", "16-reduce-shuffle", "18-histogram", "20-bitonic-sort", "21-spin-lock"]
    {
        let report = |words: &[&str]| {
            let file = format!("{name}.sasm");
            let mut report = folder.run(&[words, &[&file, "--json"]].concat()).exits(0).json();
            let launches = report["launches"].as_array_mut().unwrap().iter_mut();
            let timings: Vec<_> = launches
                .map(|launch| launch.as_object_mut().unwrap())
                .map(|launch| launch.shift_remove("seconds").and(launch.shift_remove("timing")))
                .collect();
            (report, timings)
        };
        let timed = report(&["time", "--machine=hopper", "--jobs=1"]);
        assert_eq!(timed, report(&["time", "--machine=hopper", "--jobs=3"]), "{name}");
        assert_eq!(timed.0, report(&["run"]).0, "{name}");
        assert_eq!(timed.0, report(&["time", "--set=scheduler.policy=greedy-then-oldest"]).0);
    }
}

#[test]
fn blocks_that_wait_for_blocks_with_no_room_are_a_deadlock() {
    let body = "atom.global.add.u32 _, [x], 1;
        wait: ld.volatile.global.u32 %v, [x]; setp.lt.u32 %p, %v, 3; @%p bra wait;";
    let flags =
        "--max-steps 1e7 --set scheduler.policy=greedy-then-oldest --set latency.global_load=1";
    command("time", &kernel(body, "3, 1"), flags).exits(0);
    let stuck = command("time", &kernel(body, "3, 1"), &format!("{flags} --set sm.blocks=2"));
    assert_eq!(
        stuck.exits(1).says("1 block with no room").json()["findings"][0]["kind"],
        "deadlock"
    );
}

#[test]
fn an_expectation_bounds_cycles_in_any_command() {
    let bounded = format!("{SAXPY}.expect timing.cycles <= 300;");
    command("run", &bounded, "").exits(0);
    command("test", &bounded, "--set latency.global_load=400").exits(1).says("timing.cycles is");
    command("run", &format!("{SAXPY}.expect timing.cyles = 1;"), "")
        .exits(2)
        .says("`timing.cycles`");
}

#[test]
fn a_machine_file_changes_its_base() {
    let folder = Folder::with(&[
        ("k.sasm", SAXPY),
        ("sub/named.sasm", &format!("{SAXPY}.machine \"slow.toml\";")),
    ]);
    folder
        .write("whole.toml", folder.run(&["machine", "hopper", "--set", "sms=2"]).exits(0).stdout);
    folder.write("sub/slow.toml", "\u{feff}base = 'hopper'\r\nsms = 2\r\n");
    let cycles = |words: &[&str]| {
        folder.run(&[&["time", "--json"], words].concat()).exits(0).json()["launches"][0]["timing"]
            ["cycles"]
            .take()
    };
    let wanted = cycles(&["k.sasm", "--machine", "hopper", "--set", "sms=2"]);
    assert_ne!(wanted, cycles(&["k.sasm", "--machine", "hopper"]));
    assert_eq!(wanted, cycles(&["k.sasm", "--machine", "whole.toml"]));
    assert_eq!(wanted, cycles(&["sub/named.sasm"]));
}

#[test]
fn wrong_machines_and_sweeps_are_refused_by_name() {
    let folder = Folder::with(&[
        ("k.sasm", SAXPY),
        ("a.toml", "[sm]\nwraps = 3"),
        ("b.toml", "sms = 1\nsms"),
    ]);
    let refusals = [
        "time k.sasm --machine hoper",
        "time k.sasm --machine a.toml",
        "time k.sasm --machine b.toml",
        "time k.sasm --machine c.toml",
        "time k.sasm --set global_load=3",
        "time k.sasm --set latency.global_load=0",
        "time k.sasm --set scheduler.policy=fair",
        "time k.sasm --set sms",
        "time k.sasm --set sm.warps=4",
        "time k.sasm --registers 300",
        "sweep k.sasm --vary warp=1-8",
        "sweep k.sasm --vary warps=1-7",
        "occupancy --block 2048",
    ]
    .map(|line| {
        format!("$ {line}\n{}", folder.run(&line.split(' ').collect::<Vec<_>>()).exits(2).stderr)
    });
    insta::assert_snapshot!(refusals.join("\n"));
}

#[test]
fn registers_are_estimated_from_liveness() {
    let registers = |live: usize| {
        let loads = (0..live).map(|at| format!("ld.global.u64 %v{at}, [x + {at}*8];"));
        let stores = (0..live).map(|at| format!("st.global.u64 [x], %v{at};"));
        let body = loads.chain(["bra far; far:".into()]).chain(stores).collect::<String>();
        command("occupancy", &kernel(&body, "1, 64"), "").exits(0).json()
    };
    assert_eq!([1, 20].map(|live| registers(live)["registers"].take()), [2 + 4, 40 + 4]);
    assert_eq!(registers(1)["shared_bytes"], 0, "an array that nothing uses takes no room");
}

#[test]
fn a_sweep_gives_a_table_and_a_plot() {
    let folder = Folder::with(&[("k.sasm", include_str!("../programs/23-latency.sasm"))]);
    let launch = "--launch=twice<<<1,32>>>(x, y)";
    let words = [
        "sweep",
        "k.sasm",
        launch,
        "--vary",
        "latency.global_load=1,6-8+2",
        "--csv",
        "--plot",
        "p.svg",
    ];
    let table = folder.run(&words).exits(0).stdout;
    let starts: Vec<_> =
        table.lines().map(|line| line.split(',').take(2).collect::<Vec<_>>().join(",")).collect();
    assert_eq!(starts, ["latency.global_load,cycles", "1,6", "6,16", "8,20"]);
    assert_eq!(folder.read("p.svg").matches("<circle").count(), 3);

    // The kernel ignores `%ctaid`, so a smaller block gives a wrong result, and no figures.
    let rows =
        command("sweep", include_str!("../programs/24-warps-to-hide.sasm"), "--vary block=16,32")
            .exits(0)
            .json();
    assert!(rows["rows"][0]["failure"].as_str().unwrap().starts_with("expectation"), "{rows}");
    assert_eq!(rows["rows"][1]["issued"], 803);
}

#[test]
fn the_perfetto_trace_has_a_slice_for_each_issue_and_wait() {
    let folder = Folder::with(&[("k.sasm", &course::load_multiply_store(2))]);
    folder.run(&["time", "k.sasm", "--perfetto", "t.json", "--warp", "1"]).exits(0);
    let trace: Value = serde_json::from_str(&folder.read("t.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let issues = events.clone().filter(|event| event["cat"] == "issue");
    assert_eq!(issues.map(|event| &event["ts"]).collect::<Vec<_>>(), [1, 7, 9, 11, 17, 19]);
    assert_eq!(events.filter_map(|event| event["dur"].as_u64()).sum::<u64>(), 20);
}
