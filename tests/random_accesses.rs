//! The short cuts for word accesses, against the general path that an observed launch takes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use warpstep::{Device, Launch, Program};

/// Sets `%at` to a byte offset that depends on the lane, and moves with the loop's count `%n`.
fn offset() -> impl Strategy<Value = String> {
    let steps = prop::sample::select(vec![0, 4, 4, 4, -4, 8, 12, 128, 132]);
    let rows = prop::sample::select(vec![0, 4, 64, 64, 256, -64]);
    let shifts = prop::sample::select(vec![0, 4, 4, 128, 128, 36, -128, 1000, 2]);
    let regular = (steps, rows, shifts).prop_map(|(step, row, shift)| {
        format!("mad.s32 %at, %column, {step}, 1536; mad.s32 %at, %row, {row}, %at; mad.s32 %at, %n, {shift}, %at;")
    });
    let scattered = (any::<u32>(), prop::sample::select(vec![12, 252, 4092, 8188])).prop_map(|(seed, mask)| {
        format!("mad.u32 %h, %n, 77, %tid.x; mul.u32 %h, %h, {seed}; shr.u32 %h, %h, 9; and.b32 %at, %h, {mask};")
    });
    let ascending = (1..60).prop_map(|spread| {
        format!("mul.s32 %at, %tid.x, %tid.x; mad.s32 %at, %at, {spread}, %n; shr.s32 %at, %at, 8; shl.b32 %at, %at, 2;")
    });
    prop_oneof![4 => regular, 1 => scattered, 1 => ascending]
}

/// Sets `%on`: all lanes, a fixed set, or one that changes with the count.
fn guard() -> impl Strategy<Value = String> {
    let masks = prop_oneof![3 => Just(u32::MAX), 2 => any::<u32>(), 1 => (0..32).prop_map(|lanes| u32::MAX >> lanes)];
    (masks, 0..2).prop_map(|(mask, turn)| {
        format!("mad.u32 %h, %n, {turn}, %laneid; and.b32 %h, %h, 31; shr.u32 %h, {mask}, %h; and.b32 %h, %h, 1; setp.ne.u32 %on, %h, 0;")
    })
}

fn access() -> impl Strategy<Value = String> {
    let places = prop::sample::select(vec![
        ("global", "a"),
        ("global", "b"),
        ("shared", "s"),
        ("shared", "t"),
    ]);
    (offset(), guard(), places, 0..6).prop_map(|(offset, guard, (space, array), kind)| {
        let access = match kind {
            0..3 => format!("ld.{space}.u32 %v, [{array} + %at]"),
            3..5 => format!("st.{space}.u32 [{array} + %at], %sum"),
            _ => format!("red.{space}.add.u32 [{array} + %at], %sum"),
        };
        format!("{offset} {guard}\n@%on {access};\nmad.u32 %sum, %sum, 31, %v;\n")
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2 * Config::default().cases, ..Config::default() })]

    #[test]
    fn results_counters_and_faults_are_the_same(accesses in prop::collection::vec(access(), 1..5), threads in 20..97_u32) {
        let program = Program::assemble(&format!(
            ".kernel k(.ptr a, .ptr b, .ptr out) {{
                .shared .u32 s[2049]; .shared .u32 t[1500];
                and.b32 %column, %tid.x, 15; shr.s32 %row, %tid.x, 4;
                mov.u32 %sum, %tid.x; mov.u32 %v, 1; mov.s32 %n, 0;
            again:
                {}
                add.s32 %n, %n, 1; setp.lt.s32 %more, %n, 7; @%more bra again;
                ld.shared.u32 %v, [s + %tid.x*4 + 1536]; add.u32 %sum, %sum, %v;
                ld.shared.u32 %v, [t + %tid.x*4 + 1536]; add.u32 %sum, %sum, %v;
                st.global.u32 [out + %tid.x*4], %sum;
            }}
            .buffer a = u32[2048] random 1; .buffer b = u32[1400] random 2; .buffer out = u32[96];",
            accesses.concat()
        )).unwrap();
        let launch = Launch::new("k", 2, threads).buffer("a").buffer("b").buffer("out");
        let [quick, general] = [false, true].map(|is_observed| {
            let mut device = Device::new(&program).unwrap();
            let report = if is_observed { device.observe(&launch, |_| {}) } else { device.launch(&launch) }.unwrap();
            let lines: Vec<_> = report.launches[0].lines.iter().map(|line| line.counters).collect();
            (report.findings, lines, ["a", "b", "out"].map(|name| device.read::<u32>(name).unwrap()))
        });
        prop_assert_eq!(&quick.0, &general.0);
        prop_assert_eq!(&quick.1, &general.1);
        prop_assert!(quick.2 == general.2, "the results differ");
    }
}
