//! Addresses and predicates that the optimiser works out from the indices of the thread and the block.

use proptest::prelude::*;
use proptest::sample::select;
use warpstep::{Launch, Program};

use super::{both_ways_agree, numbered};
use crate::harness::seeded;

const INDICES: [&str; 9] =
    ["%gx", "%gy", "%linear", "%linear", "%tid.x", "%tid.y", "%ctaid.x", "%ctaid.y", "%ctaid.z"];

/// Sets `register` to a sum of multiples of indices. Some of the sums wrap round within the grid.
fn index(register: &'static str) -> impl Strategy<Value = String> {
    let first = prop_oneof![
        4 => select(&[1, 1, 1, 2, -1, 0, 17]).prop_map(|factor| format!("mul.s32 $0, $1, {factor};")),
        1 => select(&[0, 1, 3, 4, 5]).prop_map(|count| format!("shl.b32 $0, $1, {count};")),
        1 => Just("mul.s32 $0, $1, n;".to_string()),
    ];
    let second = select(&[
        "mov.s32 $0b, $0;",
        "add.s32 $0b, $0, $2;",
        "sub.s32 $0b, $0, $2;",
        "or.b32 $0b, $0, $2;",
        "mad.s32 $0b, $2, 40, $0;",
        "mad.s32 $0b, $2, %tid.x, $0;",
    ]);
    let constants = prop_oneof![8 => -40..40, 1 => i32::MAX - 60..=i32::MAX];
    (first, second, select(&INDICES), select(&INDICES), constants).prop_map(
        move |(first, second, a, b, constant)| {
            format!("{first} {second} add.s32 {register}, $0b, {constant};")
                .replace("$0", &format!("{register}a"))
                .replace("$1", a)
                .replace("$2", b)
        },
    )
}

/// Sets `%on#`.
fn condition() -> impl Strategy<Value = String> {
    let comparison = || {
        let relations = select(&["lt", "le", "gt", "ge", "eq", "ne"]);
        (relations, select(&["s32", "s32", "u32"])).prop_map(|(how, ty)| format!("setp.{how}.{ty}"))
    };
    let bounds = select(&["n", "0", "7", "33", "150", "%right#"]);
    let joins = select(&[
        "mov.pred %on#, %p#;",
        "not.pred %on#, %p#;",
        "and.pred %on#, %p#, %q#;",
        "or.pred %on#, %p#, %q#;",
        "xor.pred %on#, %p#, %q#;",
        "not.pred %r#, %q#; or.pred %on#, %r#, %p#;",
    ]);
    (index("%left#"), index("%right#"), [comparison(), comparison()], bounds, joins).prop_map(
        |(left, right, [p, q], bound, join)| {
            format!("{left} {right} {p} %p#, %left#, {bound}; {q} %q#, %right#, 20; {join}")
        },
    )
}

fn access() -> impl Strategy<Value = String> {
    let scalings = select(&[
        "mul.wide.s32 %bytes#, %i#, $size; add.s64 %at#, %base#, %bytes#;",
        "mul.wide.s32 %bytes#, %i#, $size; add.s64 %at#, %bytes#, %base#;",
        "cvt.s64.s32 %long#, %i#; mad.lo.s64 %at#, %long#, $size, %base#;",
        "add.s32 %j#, %i#, 30; mad.wide.u32 %at#, %j#, $size, %base#;",
    ]);
    let accesses = select(&[
        (1, "ld.global.u8 %v, [%at#]"),
        (2, "ld.global.s16 %v, [%at# + 2]"),
        (4, "ld.global.u32 %v, [%at#]"),
        (4, "ld.u32 %v, [%at# + -4]"),
        (16, "ld.global.v4.u32 {%unused#, %v, %unused#b, %unused#c}, [%at#]"),
        (1, "st.global.u8 [%at#], %sum"),
        (4, "st.global.u32 [%at#], %sum"),
        (8, "st.global.v2.u32 [%at#], {%sum, %v}"),
        (4, "red.global.add.u32 [%at#], %sum"),
        (4, "atom.global.add.u32 %v, [%at#], %sum"),
    ]);
    let uses = select(&[
        "$access;",
        "@%on# $access;",
        "@!%on# $access;",
        "@%on# bra past#; $access; past#:",
        "@%on# $access; selp.u32 %kept#, 3, 5, %on#; add.u32 %sum, %sum, %kept#;",
        "@%on# $access; add.u32 %sum, %sum, %i#;",
        "@%on# $access; bar.sync 0;",
    ]);
    (condition(), index("%i#"), select(&["a", "b"]), scalings, accesses, uses).prop_map(
        |(condition, index, buffer, scaling, (size, access), used)| {
            format!(
                "{condition} {index} add.s64 %base#, {buffer}, 16384; {scaling}
                {used} mad.u32 %sum, %sum, 31, %v;\n"
            )
            .replace("$size", &size.to_string())
            .replace("$access", access)
        },
    )
}

proptest! {
    #![proptest_config(seeded::config(3, 1024))]

    #[test]
    fn results_counters_and_faults_are_the_same(
        accesses in prop::collection::vec(access(), 1..4).prop_map(numbered),
        grid in (1..6_u32, 1..4_u32, 1..3_u32),
        block in (select(&[1, 5, 8, 16, 16, 32, 32, 40]), 1..5_u32),
        n in 0..40_i32,
    ) {
        let program = Program::assemble(&format!(
            ".kernel k(.ptr a, .ptr b, .ptr out, .s32 n) {{
                mad.s32 %gx, %ctaid.x, %ntid.x, %tid.x; mad.s32 %gy, %ctaid.y, %ntid.y, %tid.y;
                mul.s32 %width, %nctaid.x, %ntid.x; mad.s32 %linear, %gy, %width, %gx;
                mov.u32 %sum, 1; mov.u32 %v, 1;
                {accesses}
                mad.s32 %own, %ctaid.z, 2400, %linear; st.global.u32 [out + %own*4], %sum;
            }}
            .buffer a = u32[20000] random 1; .buffer b = u32[4400] random 2; .buffer out = u32[4800];"
        )).unwrap();
        let launch = Launch::new("k", grid, block).buffer("a").buffer("b").buffer("out").value(n);
        both_ways_agree(&program, &launch)?;
    }
}

/// Rounds end between the warps of a block here, and other SMs then write what the later warps load.
#[test]
fn a_load_sees_the_round_in_which_its_warp_runs() {
    for (distance, buffer) in [(40, "a"), (128 * 150, "a"), (-128 * 7, "a"), (128 * 150, "b")] {
        let program = Program::assemble(&format!(
            ".kernel k(.ptr a, .ptr b, .ptr out) {{
                mad.s32 %i, %ctaid.x, %ntid.x, %tid.x;
                setp.gt.s32 %never, %tid.x, 999; @%never mov.u32 %sum, 1;
                ld.global.u32 %v, [a + %i*4 + 4096 + 4 * {distance}];
                add.u32 %sum, %sum, %v;
                st.global.u32 [{buffer} + %i*4 + 4096], %sum;
                st.global.u32 [out + %i*4], %sum;
            }}
            .buffer a = u32[1700000] random 1; .buffer b = u32[1700000]; .buffer out = u32[1700000];"
        ))
        .unwrap();
        let launch = Launch::new("k", 13_000, 128).buffer("a").buffer("b").buffer("out");
        both_ways_agree(&program, &launch).unwrap();
    }
}

/// Wide, scattered stores use up a warp's slice just before its exit, and others fault in a late warp.
#[test]
fn the_last_stores_of_a_kernel_take_their_turns() {
    for (stride, guard) in [(16, ""), (48, ""), (48, "@%past bra done;"), (304, "@%past bra done;")]
    {
        let program = Program::assemble(&format!(
            ".kernel k(.ptr a, .ptr b, .ptr out) {{
                mad.s32 %i, %ctaid.x, %ntid.x, %tid.x; setp.ge.s32 %past, %i, 40000; {guard}
                ld.global.u32 %v, [a + %i*4];
                st.global.v4.u32 [b + %i*{stride}], {{%v, %v, %v, %i}};
                st.global.v4.u32 [out + %i*32], {{%v, %v, %v, %i}};
                st.global.v4.u32 [out + %i*32 + 4112], {{%i, %v, %v, %i}};
                st.global.u32 [a + %i*4 + 100000], %i;
            done:
                exit;
            }}
            .buffer a = u32[70000] random 1; .buffer b = u32[500000]; .buffer out = u32[330000];"
        ))
        .unwrap();
        let launch = Launch::new("k", 320, 128).buffer("a").buffer("b").buffer("out");
        both_ways_agree(&program, &launch).unwrap();
    }
}
