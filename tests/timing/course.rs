//! The scheduler, latency and occupancy figures of GPU courses, each through the command line.

use serde_json::{Value, json};

use super::{Folder, command, cycles, issue_order, kernel, time};

pub fn load_multiply_store(warps: u32) -> String {
    let once =
        "ld.global.u32 %v, [x + %tid.x*4]; mul.u32 %v, %v, 2; st.global.u32 [x + %tid.x*4], %v;";
    kernel(&once.repeat(2), &format!("1, {}", 32 * warps))
}

#[test]
fn the_teaching_scheduler() {
    for (warps, latency, wanted) in
        [(1, 6, [16, 6, 10]), (2, 6, [20, 12, 8]), (4, 6, [28, 24, 4]), (1, 1, [6, 6, 0])]
    {
        let timing =
            time(&load_multiply_store(warps), &format!("--set latency.global_load={latency}"));
        assert_eq!(
            ["cycles", "issued", "idle"].map(|key| &timing[key]),
            wanted.map(Value::from).each_ref()
        );
    }
    assert_eq!(time(&load_multiply_store(2), "")["slots_used"], 0.6);
}

#[test]
fn the_two_cycle_by_cycle_tables() {
    assert_eq!(
        issue_order(&load_multiply_store(1), ""),
        [0, 6, 7, 8, 14, 15].map(|cycle| (cycle, 0))
    );
    let order = issue_order(&load_multiply_store(2), "");
    let order: Vec<_> = order.iter().map(|(cycle, warp)| format!("{cycle}:{warp}")).collect();
    assert_eq!(order.join(" "), "0:0 1:1 6:0 7:1 8:0 9:1 10:0 11:1 16:0 17:1 18:0 19:1");
}

#[test]
fn the_rule_of_thumb_stands_beside_the_simulation() {
    for (schedulers, latency, between, warps, cap) in [
        (1, 400, 4, 100, "more than the 64"),
        (1, 400, 8, 50, "of the 64"),
        (1, 400, 25, 16, "25% of the 64"),
        (4, 300, 1, 1200, "more than the 64"),
        (4, 300, 20, 60, "93.75% of the 64"),
    ] {
        // Each load needs the one before it, and the first has no register to wait for.
        let rest = "add.u32 %v, %v, 0;".repeat(between - 1);
        let body = format!("ld.global.u32 %v, [x]; {rest}")
            + &format!("ld.global.u32 %v, [x + %v]; {rest}").repeat(7);
        let source = kernel(&body, "1, 32");
        let flags = format!(
            "--set scheduler.count={schedulers} --set latency.global_load={latency} --set memory.queue=64
            --set scheduler.policy=greedy-then-oldest --vary warps={},{warps}",
            warps / 4
        );
        let sweep = command("sweep", &source, &flags).exits(0).json();
        assert_eq!(sweep["estimate"]["warps"], warps);
        let used = |row: usize| sweep["rows"][row]["slots_used"].as_f64().unwrap();
        // Four schedulers share one memory port, so loads alone fill a quarter of the slots.
        let most = (between as f64 / f64::from(schedulers)).min(1.0);
        assert!(used(0) <= 0.25 && used(1) > 0.9 * most, "{sweep}");

        let words = ["sweep", "k.sasm"].into_iter().chain(flags.split_whitespace());
        let text = Folder::with(&[("k.sasm", &source)]).run(&words.collect::<Vec<_>>());
        text.says(&format!("= {warps} warps, ")).says(cap).says("simulated");
    }
}

#[test]
fn accesses_that_are_waited_for_in_turn() {
    let flags = "--set scheduler.blocking=true --set latency.global_load=300
        --set latency.global_store=300 --set latency.shared_load=5";
    let run = |body: &str| cycles(&kernel(body, "1, 32"), flags);
    let global = "ld.global.u32 %a, [x + %tid.x*4];";
    let shared = "ld.shared.u32 %a, [s + %tid.x*4];";
    let add = "ld.global.u32 %b, [x]; add.u32 %a, %a, %b; st.global.u32 [x + %tid.x*4], %a;";
    assert_eq!(run(&format!("{global}{add}")), 901);
    assert_eq!(run(&global.repeat(8)), 2400);
    assert_eq!(run(&format!("{global}{}", shared.repeat(8))), 340);
}

fn occupancy(flags: &str) -> Value {
    let words = ["occupancy", "--json"].into_iter().chain(flags.split_whitespace());
    Folder::with(&[]).run(&words.collect::<Vec<_>>()).exits(0).json()
}

#[test]
fn the_tightest_resource_decides() {
    assert_eq!(occupancy("--block 768 --registers 40")["occupancy"], 0.75);
    let tight = occupancy(
        "--set sm.threads=1024 --set sm.shared_bytes=65536 --block 256 --registers 64 --shared 16384",
    );
    assert_eq!((&tight["warps_per_sm"], &tight["occupancy"]), (&json!(32), &json!(0.5)));
    let binding = tight["limits"].as_array().unwrap().iter().filter(|limit| limit["binds"] == true);
    assert_eq!(
        binding.map(|limit| &limit["resource"]).collect::<Vec<_>>(),
        ["threads", "registers", "shared"]
    );
    assert_eq!(occupancy("--block 32 --registers 32")["warps_per_sm"], 64);
    assert_eq!(occupancy("--block 32 --registers 40")["warps_per_sm"], 51);
    assert_eq!(occupancy("--block 64 --registers 40 --machine hopper")["warps_per_sm"], 48);
}

#[test]
fn waves() {
    let warps = occupancy("--set sms=80 --set sm.warps=16 --block 256 --grid 1000");
    assert_eq!(
        ["warps_at_once", "waves", "warps_in_last_wave"].map(|key| &warps[key]),
        [1280, 7, 320].map(Value::from).each_ref()
    );
    let blocks = occupancy("--set sms=80 --set sm.blocks=8 --block 256 --grid 3907");
    assert_eq!((&blocks["blocks_at_once"], &blocks["waves"]), (&json!(640), &json!(7)));
    let timing = time(&kernel("mov.u32 %a, 0;", "1000, 256"), "--set sms=80 --set sm.warps=16");
    assert_eq!(timing["waves"], 7);
}
