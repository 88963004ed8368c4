//! A beginner's slips get the message that a teaching assistant would give.

use crate::harness::{Ran, Run, course};

fn run(code: &str, more: &str) -> Ran {
    let host = ".buffer x = u32[64] iota;\n.buffer y = u32[64];\n.launch k<<<1, 32>>>(x);";
    let source = format!(".kernel k(.ptr x) {{\n{code}\n}}\n{host}\n{more}");
    Run::sasm(&source).flag("max-steps", 100_000).execute(&["run", "-q"])
}

#[test]
fn each_slip_is_named() {
    for (code, status, words) in [
        (
            "st.shared.u32 [x + %tid.x*4], 1;",
            1,
            "`x` is a buffer, and buffers are in global memory",
        ),
        ("st.global.u32 [y], 1;", 2, "`y` is a buffer, which a kernel sees only if it is passed"),
        ("if (%tid.x < 16) {\nret;\n} else {\nexit;\n}", 2, "there is no `if`"),
        ("if (%tid.x < 16) ret;", 2, "@!%p bra skip"),
        ("for (i = 0; i < 3; i++) { }", 2, "there is no `for`"),
        ("while (%p) { }", 2, "there is no `while`"),
        (".repeat 3 { work 1; }", 2, "`.repeat` goes outside any kernel"),
        ("shfl.sync.bfly.b32 _, 1, 32, 31, -1;", 0, "a shuffle by 32 is one by 0"),
        ("cvt.s32.f64 _, 1.5;", 2, "write `cvt.rzi.s32.f64`"),
        ("sub.u32 %i, %tid.x, 1; st.global.u32 [x + %i*4], 1;", 1, "this is really x[-1]"),
        ("sub.u32 %i, %tid.x, 3; st.global.u32 [x + %i*8 + 4], 1;", 1, "this is really x[-5]"),
        ("setp.lt.u32 %p, %tid.x, 0; @%p ret;", 0, "always false"),
        ("setp.le.u64 %p, 0, x; @%p ret;", 0, "always true"),
        ("shfl.sync.up.b32 _, 1, 1, 31, -1;", 0, "moves nothing"),
        ("shfl.sync.down.b32 _, 1, 1, 0, -1;", 0, "write 31"),
        ("mov.u32 %total, 0; add.u32 %totl, %total, 1;", 0, "did you mean `%total`"),
    ] {
        let ran = run(code, "").exits(status).says(words);
        assert_eq!(ran.stderr.matches("-->").count(), 1, "{}", ran.stderr);
    }
    run("", ".expect divergence = 0;").exits(2).says("did you mean `divergent_branches`");
}

#[test]
fn what_is_meant_gets_no_warning() {
    for code in [
        "setp.ge.s32 %p, %tid.x, 0; @%p ret;",
        "shfl.sync.up.b32 _, 1, 1, 0, -1; shfl.sync.down.b32 _, 1, 1, 0x181f, -1;",
        ".const LOWEST = 0; setp.ge.u32 %p, %tid.x, LOWEST; @%p ret;",
        "atom.global.add.u32 %old, [x], 1;",
    ] {
        assert_eq!(run(code, "").exits(0).stderr, "");
    }
    for path in course() {
        assert_eq!(Run::file(&path).execute(&["asm"]).exits(0).stderr, "");
    }
}

#[test]
fn warnings_are_in_the_json_and_in_an_analysis() {
    let source = ".kernel k() {\nmov.u32 %a, 1;\n}\n.launch k<<<1, 1>>>();";
    assert_eq!(Run::sasm(source).run().passes().json()["lints"][0]["line"], 2);
    let analysis = warpstep::Analysis::new("k.sasm", source, |_, _| unreachable!());
    assert!(analysis.diagnostics.is_empty());
    assert_eq!(analysis.warnings[0].message, "`%a` is written, and never read");
}
