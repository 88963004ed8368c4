//! What the model supposes that `ptxas` does. Most tests turn on one key of the teaching machine.

use super::{command, cycles, kernel, time};

const FUSE: &str = "--set compiler.fuse=true";

/// The issue slots that one warp takes.
fn issued(body: &str, flags: &str) -> u64 {
    time(&kernel(body, "1, 32"), flags)["issued"].as_u64().unwrap()
}

#[test]
fn instructions_are_dropped_fused_and_split() {
    let after_two_loads = [
        (1, "mov.u32 %c, %a; mov.u32 %d, 7; min.u32 %e, %c, %d;"),
        (1, "add.u32 %c, %a, 8; ld.shared.u32 %d, [s + %c];"),
        (1, "shl.b32 %c, %a, 2; add.u32 %d, %c, %b;"),
        (1, "add.u32 %c, %a, %b; add.u32 %d, %c, %b;"),
        (2, "add.u32 %c, %a, %b; add.u32 %c, %c, %b; add.u32 %c, %c, %b; add.u32 %c, %c, %b;"),
        (3, "add.u32 %c, %a, %b; add.u32 %d, %c, %b; min.u32 %e, %c, %b;"),
        (1, "xor.b32 %c, %a, %b; and.b32 %d, %c, 5;"),
        (2, "setp.lt.u32 %p, %a, 1; setp.lt.u32 %q, %b, 1; and.pred %r, %p, %q;"),
        (1, "mov.b32 %f, %a; mul.f32 %g, %f, %f; add.f32 %h, %g, %f;"),
        (2, "mov.b32 %f, %a; mul.rn.f32 %g, %f, %f; add.f32 %h, %g, %f;"),
        (2, "cvt.u64.u32 %w, %a; xor.b64 %v, %w, 5;"),
        (1, "mov.b32 %f, %a; ex2.approx.ftz.f32 %g, %f;"),
        (4, "mov.b32 %f, %a; ex2.approx.f32 %g, %f;"),
        (3, "div.u32 %c, %a, 7;"),
        (19 + 10, "div.u32 %c, 9, %tid.x; rem.u32 %d, 8, %tid.x;"),
        (19 + 19, "div.u32 %c, %a, %tid.x; rem.u32 %d, %a, %ntid.x;"),
    ];
    for (slots, body) in after_two_loads {
        let body = format!("ld.global.u32 %a, [x]; ld.global.u32 %b, [x + 4]; {body}");
        assert_eq!(issued(&body, FUSE), 2 + slots, "{body}");
    }
}

#[test]
fn a_dropped_instruction_passes_on_what_it_waited_for() {
    let body = "ld.global.u32 %a, [x]; mov.u32 %b, %a; shl.b32 %c, %b, 2; add.u32 %d, %c, 1;";
    let flags = format!("{FUSE} --set latency.global_load=100");
    assert_eq!(cycles(&kernel(body, "1, 32"), &flags), 101);
}

#[test]
fn shared_loads_merge_where_their_alignment_is_proven() {
    let loads = |stride, between| {
        let load = |at| format!("ld.shared.u32 %v{at}, [s + %i + {at}*4];");
        let body = [load(0), load(1), String::from(between), load(2), load(3)].concat();
        issued(&format!("mul.u32 %i, %tid.x, {stride}; {body}"), FUSE) - 1
    };
    assert_eq!([loads(16, ""), loads(8, ""), loads(4, "")], [1, 2, 4]);
    assert_eq!(loads(16, "st.shared.u32 [s], 1;"), 2 + 1);
}

#[test]
fn a_short_side_is_issued_whether_or_not_lanes_take_it() {
    let slots = |lanes, length| {
        let side = "min.u32 %a, %a, 3;".repeat(length);
        let body = format!(
            "mov.u32 %a, 0; setp.ge.u32 %p, %tid.x, {lanes}; @%p bra end; {side} end: min.u32 %a, %a, 1;"
        );
        issued(&body, "--set compiler.predicate=4") - 3
    };
    assert_eq!([0, 16, 32].map(|lanes| slots(lanes, 4)), [4, 4, 4]);
    assert_eq!([0, 16, 32].map(|lanes| slots(lanes, 5)), [1, 6, 6]);
}

#[test]
fn skipped_sides_are_not_taken_for_an_endless_loop() {
    let side = "ld.global.u32 %v, [x];".repeat(20);
    let body = format!(
        "mov.u32 %i, 0; turn: setp.ne.u32 %p, %tid.x, 99; @%p bra next; {side}
        next: add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 2000; @%p bra turn;"
    );
    assert!(issued(&body, "--machine hopper --max-steps 100000") > 20 * 2000);
}

#[test]
fn only_a_branch_that_can_diverge_pays_for_a_join() {
    let slots = |index| {
        let body = format!("setp.eq.u32 %p, {index}, 99; @%p bra end; bar.sync 0; end: work 1;");
        issued(&body, FUSE)
    };
    assert_eq!([slots("%ctaid.x"), slots("%tid.x")], [4, 6]);
}

#[test]
fn an_unrolled_loop_waits_once_for_the_loads_of_its_turns() {
    let waits = |pragma, turns| {
        let body = format!(
            "mov.u32 %i, 0; mov.u32 %sum, 0;
            turn: {pragma} ld.global.u32 %v, [x + %i*4]; add.u32 %sum, %sum, %v;
            add.u32 %i, %i, 1; setp.lt.u32 %p, %i, {turns}; @%p bra turn;"
        );
        let flags =
            "--set compiler.unroll=4 --set scheduler.reorder=true --set latency.global_load=1000";
        cycles(&kernel(&body, "1, 32"), flags) / 1000
    };
    assert_eq!([1, 4, 5, 8, 11].map(|turns| waits("", turns)), [1, 1, 2, 2, 3]);
    assert_eq!(waits(".pragma \"nounroll\";", 8), 8);
}

#[test]
fn registers_bound_the_loads_in_flight() {
    let body: String =
        (0..40).map(|at| format!("ld.global.u32 %v, [x + {at}*4]; min.u32 %m, %m, %v;")).collect();
    let waits = |registers| {
        let flags = format!(
            "{FUSE} --set scheduler.reorder=true --set latency.global_load=1000 --registers {registers}"
        );
        cycles(&kernel(&format!("mov.u32 %m, 0; {body}"), "1, 32"), &flags) / 1000
    };
    assert_eq!([waits(32), waits(64)], [2, 1]);
}

#[test]
fn the_counters_describe_the_source_on_any_machine() {
    let source = include_str!("../../programs/19-matmul.sasm");
    let counters =
        |name, flags| command(name, source, flags).json()["launches"][0]["counters"].take();
    assert_eq!(counters("time", "--machine hopper"), counters("run", ""));
}
