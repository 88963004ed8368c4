//! The short cuts for accesses, against the general path that an observed launch takes.

mod affine;
mod cells;

use proptest::prelude::*;
use warpstep::{Device, Launch, Program};

use crate::harness::seeded;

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

/// A global access as compilers write it, in registers of its own, which `#` numbers. The index is
/// from the middle of the buffer, and may change or be jumped over before the address is used.
fn indexed_access() -> impl Strategy<Value = String> {
    let select = |choices: &[&'static str]| prop::sample::select(choices.to_vec());
    let scalings = select(&[
        "mul.wide.s32 %bytes#, %i#, 4; add.s64 %p#, %base#, %bytes#;",
        "mul.wide.u32 %bytes#, %i#, 4; add.s64 %p#, %bytes#, %base#;",
        "cvt.s64.s32 %long#, %i#; shl.b64 %bytes#, %long#, 2; add.s64 %p#, %base#, %bytes#;",
        "cvt.u64.u32 %long#, %i#; mul.lo.s64 %bytes#, %long#, 4; add.s64 %p#, %base#, %bytes#;",
        "mad.wide.s32 %q#, %i#, 4, %base#; add.s64 %p#, %q#, 8;",
        "mul.wide.s32 %bytes#, %i#, 2; add.s64 %q#, %base#, %bytes#; add.s64 %p#, %q#, %bytes#;",
    ]);
    let middles = prop_oneof![3 => Just(0), 1 => Just(384), 1 => Just(390)];
    let between = select(&[
        "",
        "",
        "add.s32 %i#, %i#, 1;",
        "bar.sync 0;",
        "@!%on bra past#;",
        "add.s32 %i#, %i#, 1; bar.sync 0;",
    ]);
    let accesses = select(&[
        "ld.global.u32 %v, [%p#]",
        "ld.global.u32 %v, [%p# + 4]",
        "st.global.u32 [%p#], %sum",
    ]);
    (offset(), guard(), select(&["a", "b"]), middles, scalings, between, accesses).prop_map(
        |(offset, guard, array, middle, scaling, between, access)| {
            format!(
                "{offset} {guard} shr.s32 %i#, %at, 2; sub.s32 %i#, %i#, {middle};
                add.s64 %base#, {array}, {}; {scaling} {between} @%on {access};
                past#: mad.u32 %sum, %sum, 31, %v;\n",
                4 * middle
            )
        },
    )
}

/// A shared access whose address depends on the thread alone.
fn settled_access() -> impl Strategy<Value = String> {
    let steps = prop::sample::select(vec![0, 4, 4, 4, -4, 8, 132, 2]);
    let rows = prop::sample::select(vec![0, 4, 64, 64, 128, 1200, -64]);
    (steps, rows, guard(), any::<[bool; 2]>()).prop_map(|(step, row, guard, [loads, jumps])| {
        let access =
            if loads { "ld.shared.u32 %v, [s + %at#]" } else { "st.shared.u32 [s + %at#], %sum" };
        format!(
            "mad.s32 %left#, %column, {step}, 1536; mad.s32 %at#, %row, {row}, %left#;
            {guard} {} {access}; past#: mad.u32 %sum, %sum, 31, %v;\n",
            if jumps { "@!%on bra past#;" } else { "" }
        )
    })
}

fn accesses() -> impl Strategy<Value = String> {
    let any = prop_oneof![2 => access(), 2 => indexed_access(), 1 => settled_access()];
    prop::collection::vec(any, 1..5).prop_map(numbered)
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
    #![proptest_config(seeded::config(1, 1024))]

    #[test]
    fn results_counters_and_faults_are_the_same(accesses in accesses(), threads in 20..97_u32) {
        let program = Program::assemble(&format!(
            ".kernel k(.ptr a, .ptr b, .ptr out) {{
                .shared .u32 s[2049]; .shared .u32 t[1500];
                and.b32 %column, %tid.x, 15; shr.s32 %row, %tid.x, 4;
                mov.u32 %sum, %tid.x; mov.u32 %v, 1; mov.s32 %n, 0;
            again:
                {accesses}
                add.s32 %n, %n, 1; setp.lt.s32 %more, %n, 7; @%more bra again;
                ld.shared.u32 %v, [s + %tid.x*4 + 1536]; add.u32 %sum, %sum, %v;
                ld.shared.u32 %v, [t + %tid.x*4 + 1536]; add.u32 %sum, %sum, %v;
                st.global.u32 [out + %tid.x*4], %sum;
            }}
            .buffer a = u32[2048] random 1; .buffer b = u32[1400] random 2; .buffer out = u32[96];"
        )).unwrap();
        let launch = Launch::new("k", 2, threads).buffer("a").buffer("b").buffer("out");
        both_ways_agree(&program, &launch)?;
    }
}

/// The program has the buffers `a`, `b` and `out`.
fn both_ways_agree(program: &Program, launch: &Launch) -> Result<(), TestCaseError> {
    let [quick, general] = [false, true].map(|is_observed| {
        let mut device = Device::new(program).unwrap();
        let report =
            if is_observed { device.observe(launch, |_| {}) } else { device.launch(launch) };
        let report = report.unwrap();
        let lines: Vec<_> = report.launches[0].lines.iter().map(|line| line.counters).collect();
        (report.findings, lines, ["a", "b", "out"].map(|name| device.read::<u32>(name).unwrap()))
    });
    prop_assert_eq!(&quick.0, &general.0);
    prop_assert_eq!(&quick.1, &general.1);
    prop_assert!(quick.2 == general.2, "the results differ");
    Ok(())
}

/// Joins pieces of code, and gives each its number in place of `#`.
fn numbered(pieces: Vec<String>) -> String {
    let number = |(number, piece): (usize, &String)| piece.replace('#', &number.to_string());
    pieces.iter().enumerate().map(number).collect()
}

/// Just below an unsigned index of 0 lies no word of the buffer, but one 16 GiB on.
#[test]
fn an_index_that_wraps_round_is_out_of_bounds() {
    let program = Program::assemble(
        ".kernel k(.ptr a) {
            sub.u32 %i, 94, %tid.x;
        again:
            ld.global.u32 %v, [a + %i*4 + 1024];
            sub.u32 %i, %i, 32; setp.gt.s32 %more, %i, -33; @%more bra again;
        }
        .buffer a = u32[1024];",
    )
    .unwrap();
    let launch = Launch::new("k", 1, 32).buffer("a");
    let report = Device::new(&program).unwrap().launch(&launch).unwrap();
    assert!(report.findings[0].message.contains("out of bounds"), "{:?}", report.findings);
    assert_eq!(report.launches[0].counters.global_load.requests, 2);
}
