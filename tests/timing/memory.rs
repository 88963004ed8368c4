//! Caches, links and atomic units.

use serde_json::json;

use super::{cycles, kernel, time};

/// `hopper` with nothing that depends on where a buffer lies.
const PLAIN: &str = "--machine hopper --set launch_cycles=0 --set latency.block_start=0
    --set latency.far_partition=0 --set memory.dram_refresh=0";

const THREAD: &str = "mad.u32 %i, %ctaid.x, 256, %tid.x;";

fn bound(body: &str, shape: &str, flags: &str) -> String {
    time(&kernel(body, shape), flags)["bound"].as_str().unwrap().into()
}

#[test]
fn caches_serve_what_was_loaded_before() {
    let again = |second: &str, flags: &str| {
        let body = format!("ld.global.u32 %v, [x]; {second}.u32 %v, [x + %v]; add.u32 %v, %v, 1;");
        time(&kernel(&body, "1, 32"), &format!("{PLAIN} {flags}"))
    };
    let timing = again("ld.global", "");
    assert_eq!((&timing["cycles"], &timing["l1_hit_rate"]), (&json!(535 + 32 + 1), &json!(0.5)));
    for timing in [again("ld.global", "--set memory.l1_bytes=0"), again("ld.global.cg", "")] {
        let wanted = (&json!(535 + 281 + 1), &json!(0.5));
        assert_eq!((&timing["cycles"], &timing["l2_hit_rate"]), wanted);
    }
}

#[test]
fn a_copy_is_bound_by_bandwidth() {
    let copy = format!("{THREAD} ld.global.u32 %v, [x + %i*4]; st.global.u32 [x + %i*4], %v;");
    let timing =
        time(&kernel(&copy, "256, 256"), "--set sms=4 --set memory.dram_bytes_per_cycle=16");
    let least = 2 * 4 * 65536 / 16;
    assert!((least..least + least / 50).contains(&timing["cycles"].as_u64().unwrap()), "{timing}");
    assert!(timing["bound"].as_str().unwrap().starts_with("Bound by DRAM bandwidth"), "{timing}");
}

#[test]
fn dram_moves_bursts_and_fills_what_a_store_leaves_out() {
    let bytes = |access: &str, flags: &str| {
        time(&kernel(access, "1, 32"), &format!("{PLAIN} {flags}"))["dram_bytes"].take()
    };
    assert_eq!(bytes("ld.global.u32 %v, [x + %tid.x*128];", ""), 32 * 64);
    assert_eq!(bytes("st.global.u32 [x + %tid.x*4], 1;", ""), 0);
    assert_eq!(bytes("st.global.u32 [x + %tid.x*4], 1;", "--set memory.l2_dirty_bytes=0"), 128);
    assert_eq!(bytes("st.global.u32 [x + %tid.x*8], 1;", ""), 256);
}

#[test]
fn l1_looks_up_four_lines_at_once_unless_their_banks_conflict() {
    let passes = |stride| {
        let load = format!("ld.global.u32 %v, [x + %v + %tid.x*{stride}];");
        let time = |count| {
            cycles(&kernel(&format!("mov.u32 %v, 0; {}", load.repeat(count)), "1, 32"), PLAIN)
        };
        time(4) - time(3) - 31
    };
    assert_eq!([4, 132, 128].map(passes), [1, 8, 32]);
}

#[test]
fn lanes_on_one_word_take_turns_unless_the_compiler_can_combine_them() {
    let each = |atomic: &str| {
        let body = format!("ld.global.u32 %zero, [x + 8]; {atomic}");
        let time = |blocks| cycles(&kernel(&body, &format!("{blocks}, 256")), PLAIN);
        ((time(500) - time(250)) as f64 / (250.0 * 8.0) * 2.0).round() / 2.0
    };
    assert_eq!(each("red.global.add.u32 [x], 1;"), 1.5);
    assert_eq!(each("and.b32 %at, %tid.x, %zero; red.global.add.u32 [x + %at], 1;"), 32.0 * 1.5);
    assert_eq!(each("red.global.add.f32 [x], 1.0;"), 1.5 + 31.0 * 3.0);
}

#[test]
fn the_verdict_names_stores_atomics_and_block_starts() {
    let scatter = "st.global.u32 [x + %tid.x*128], 1;".repeat(8);
    for (body, shape, wanted) in [
        (&scatter[..], "264, 256", "Bound by the path of stores to L2"),
        ("red.global.add.f32 [x], 1.0;", "64, 256", "Bound by an atomic unit"),
        ("work 1;", "20000, 32", "Bound by the start of blocks"),
    ] {
        let bound = bound(body, shape, "--machine hopper");
        assert!(bound.starts_with(wanted), "{bound}");
    }
}
