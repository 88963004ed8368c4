//! Instructions that no recording has, since Hopper lacks them or their results depend on the launch.
//! Each is held against older instructions that PTX defines it by.

use crate::harness::{Folder, Run};

/// Bit patterns of floats: zeros, subnormals, ties, large values, infinities and a NaN.
const FLOATS: [u32; 16] = [
    0,
    0x8000_0000,
    1,
    0x807f_ffff,
    0x0080_0000,
    0x3f80_0000,
    0xbf80_0001,
    0x3380_0000,
    0x3eaa_aaab,
    0x4b7f_ffff,
    0x7f7f_ffff,
    0x7f80_0000,
    0xff80_0000,
    0x7fc0_7e00,
    0x1f80_3c01,
    0xc249_c900,
];

/// Runs two pieces of code on every three of those, as `%a`, `%b` and `%c`. Both write `%d` and `%e`.
fn assert_same(new: &str, old: &str) {
    let results = |code: &str| {
        let source = format!(
            ".kernel k(.ptr floats, .ptr out) {{
                .reg .b32 %a, %b, %c, %d, %e;
                .reg .b16 %x, %y;
                .reg .b64 %p, %q, %r;
                ld.global.b32 %a, [floats + %tid.x*4];
                ld.global.b32 %b, [floats + %tid.y*4];
                ld.global.b32 %c, [floats + %ctaid.x*4];
                mov.b64 %p, {{%a, %b}}; mov.b64 %q, {{%b, %c}}; mov.b64 %r, {{%c, %a}};
                mov.b32 {{%x, _}}, %a; mov.b32 {{_, %y}}, %b;
                mov.b32 %e, 0;
                {code}
                st.global.v2.b32 [out + %tid.x*8 + %tid.y*128 + %ctaid.x*2048], {{%d, %e}};
            }}
            .buffer floats = u32[16] {{{}}};
            .buffer out = u32[8192];
            .launch k<<<16, (16, 16)>>>(floats, out);",
            FLOATS.map(|bits| bits.to_string()).join(", ")
        );
        Run::sasm(&source).save("out").run().passes().words("out")
    };
    assert!(results(new) == results(old), "{new}");
}

#[test]
fn a_pair_of_floats_is_two_floats() {
    for form in ["add", "add.rz", "sub.rm.ftz", "mul.rp", "mul.ftz", "fma.rn", "fma.rm.ftz"] {
        let [r, c, a] = if form.starts_with("fma") { [", %r", ", %c", ", %a"] } else { [""; 3] };
        assert_same(
            &format!("{form}.f32x2 %p, %p, %q{r}; mov.b64 {{%d, %e}}, %p;"),
            &format!("{form}.f32 %d, %a, %b{c}; {form}.f32 %e, %b, %c{a};"),
        );
    }
}

#[test]
fn an_extreme_of_three_is_two_extremes_of_two() {
    for form in ["min", "max", "min.NaN", "max.ftz"] {
        let two = format!("{form}.f32 %d, %a, %b; {form}.f32 %d, %d, %c;");
        assert_same(&format!("{form}.f32 %d, %a, %b, %c;"), &two);
        let magnitudes = "abs.f32 %a, %a; abs.f32 %b, %b; abs.f32 %c, %c;";
        assert_same(&format!("{form}.abs.f32 %d, %a, %b, %c;"), &format!("{magnitudes} {two}"));
    }
}

#[test]
fn mixed_precision_converts_first() {
    for narrow in ["f16", "bf16"] {
        let widen = format!("cvt.f32.{narrow} %a, %x; cvt.f32.{narrow} %b, %y;");
        for form in ["add", "sub.rz.sat", "fma.rn", "fma.rp.sat"] {
            let [y, b] = if form.starts_with("fma") { ["%y, ", "%b, "] } else { [""; 2] };
            assert_same(
                &format!("{form}.f32.{narrow} %d, %x, {y}%c;"),
                &format!("{widen} {form}.f32 %d, %a, {b}%c;"),
            );
        }
    }
}

#[test]
fn an_access_may_have_256_bits() {
    let source = ".kernel k(.ptr x) {
            ld.global.v8.u32 {%a, %b, %c, %d, %e, %f, %g, %h}, [x + %tid.x*32];
            st.global.v8.u32 [x + %tid.x*32], {%h, %g, %f, %e, %d, %c, %b, %a};
            ld.global.v4.u64 {%p, %q, %r, %s}, [x + %tid.x*32];
            st.global.v4.u64 [x + %tid.x*32], {%q, %p, %s, %r};
        }
        .buffer x = u32[256] iota;
        .launch k<<<1, 32>>>(x);
        .expect x[248..256] = {253, 252, 255, 254, 249, 248, 251, 250};
        .expect global_load.sectors = 64;";
    for command in ["run", "check", "time"] {
        let ran = Run::sasm(source).execute(&[command, "--json"]).passes();
        assert_eq!(ran.json()["expectations_met"], 2);
    }
    Run::sasm(&source.replace("*32]", "*16]")).run().faults("misaligned");
    Run::sasm(&source.replace("ld.global", "ld.shared")).run().exits(2).says("16 bytes");
}

#[test]
fn launches_are_numbered_and_clocks_have_halves() {
    let source = ".kernel k(.ptr x) {
            st.global.u64 [x + %gridid*8], %gridid;
            mov.b64 %whole, {%clock_hi, %globaltimer_hi};
            st.global.u64 [x], %whole;
        }
        .buffer x = u64[4] fill 9;
        .repeat 3 { .launch k<<<1, 1>>>(x); }
        .expect x = {0, 1, 2, 3};";
    Run::sasm(source).execute(&["run"]).passes().says("1 expectation met");
}

#[test]
fn an_mbarrier_orders_only_those_who_wait() {
    let phases = include_str!("check/correct/mbarrier-phases.sasm");
    let copies = include_str!("check/correct/copies-on-an-mbarrier.sasm");
    let relaxed =
        phases.replace("arrive.shared.b64 %state", "arrive.relaxed.cta.shared.b64 %state");
    for (source, kind, words) in [
        (phases.replace("@!%done bra written;", ""), "race", "slot["),
        (relaxed, "race", "slot["),
        (copies.replace("@!%done bra wait;", ""), "race", "copies to it"),
        (
            copies.replace(
                "cp.async.mbarrier.arrive.noinc.shared.b64",
                "mbarrier.arrive.shared.b64 _,",
            ),
            "race",
            "right[",
        ),
        (copies.replace("], 65;", "], 66;"), "deadlock", "spin"),
        (copies.replace("@%first mbarrier.init", "//"), "invalid-operand", "not initialised"),
        (copies.replace("[a], 256", "[a], 250"), "invalid-operand", "multiple of 16"),
    ] {
        let ran = Run::sasm(&source).flag("max-steps", "1e6").execute(&["check"]).exits(1);
        ran.says(&format!("error[{kind}]")).says(words);
    }
}

#[test]
fn the_heap_is_the_same_under_every_tool_and_can_run_out() {
    let source = ".extern .func (.u64 %memory) malloc(.u64 %bytes);
        .extern .func free(.u64 %memory);
        .kernel k(.ptr got, .u64 bytes) {
            call (%own), malloc, (bytes);
            setp.eq.u64 %none, %own, 0;
            @%none ret;
            st.u32 [%own], 1;
            ld.u32 %one, [%own];
            red.global.add.u32 [got], %one;
            setp.eq.u32 %odd, %tid.x, 1;
            @%odd call free, (%own);
        }
        .buffer got = u32[1] fill 0;
        .launch k<<<100, 2>>>(got, 40);
        .expect got[0] = 200;
        .launch k<<<1, 32>>>(got, 9 << 20);
        .expect got[0] = 200;";
    let folder = Folder::with(&[("k.sasm", source)]);
    for command in ["run --jobs 1", "run --shuffle 3", "check", "time"] {
        assert_eq!(
            folder.run_line(&format!("{command} --json k.sasm")).passes().json()["expectations_met"],
            2
        );
    }
    folder.write("k.sasm", source.replace("[%own], 1", "[%own + 40], 1"));
    folder
        .run_line("run k.sasm")
        .exits(1)
        .says("at byte 40 is out of bounds")
        .says("allocated here");
}

#[test]
fn an_array_from_alloca_ends_at_the_top_of_the_stack() {
    let source =
        include_str!("emit/vectors.sasm").replace("[%end - 4], %length", "[%end], %length");
    Run::sasm(&source).run().faults("out-of-bounds");
}
