//! The assembler through the binary: its errors, and the PTX that is easy to misread.

use crate::harness::{Run, assert_mentions, entries};

#[test]
fn errors_match_their_snapshots() {
    for path in entries("tests/assembler/errors") {
        let name = path.file_name().unwrap().to_str().unwrap();
        let source = std::fs::read_to_string(&path).unwrap();
        let report = Run::file(name).beside(name, &source).execute(&["asm"]);
        assert_eq!((report.status, report.stdout.as_str()), (Some(2), ""), "{}", report.said());
        insta::assert_snapshot!(name.trim_end_matches(".sasm"), report.stderr);
    }
}

/// Runs `body` in four threads, and returns what each left in `%r`. `%t` is the thread's index.
fn results(functions: &str, body: &str) -> Vec<u32> {
    let source = format!(
        "{functions}
        .visible .entry k(.param .u64 .ptr .align 4 out, .param .align 8 .u64 .ptr unused) {{
            .reg .b32 %r, %t; .reg .b64 %out; .reg .pred %p, %q;
            mov.u32 %t, %tid.x;
            ld.param.u64 %out, [out];
            mad.wide.u32 %out, %t, 4, %out;
            {body}
            st.global.u32 [%out], %r;
        }}"
    );
    let under = |model| {
        let run = Run::ptx(&source).model(model).flag("buffer", "out=u32[4] fill 77");
        run.flag("launch", "k<<<1, 4>>>(out, 0)").save("out").run().passes().words("out")
    };
    let results = under("independent");
    assert_eq!(under("stack"), results);
    results
}

#[test]
fn pointer_parameters_need_no_state_space() {
    assert_eq!(results("", "mov.u32 %r, %t;"), [0, 1, 2, 3]);
}

#[test]
fn argument_lists_may_be_empty_or_absent() {
    let functions = ".global .u32 count;
        .func a() { red.global.add.u32 [count], 1; }
        .func b { red.global.add.u32 [count], 10; }";
    let body = "call a, (); call.uni b; call (), a, ( ); bar.sync 0; ld.global.u32 %r, [count];";
    assert_eq!(results(functions, body), [48; 4]);
}

#[test]
fn barriers_have_many_spellings() {
    let spellings = "bar.sync bar.cta.sync barrier.sync barrier.cta.sync barrier.cta.sync.aligned";
    for barrier in spellings.split(' ') {
        let body = format!(
            ".shared .u32 sum; st.shared.u32 [sum], 0; {barrier} 0;
            red.shared.add.u32 [sum], %t; {barrier} 1; ld.shared.u32 %r, [sum];"
        );
        assert_eq!(results("", &body), [6; 4], "{barrier}");
    }
}

#[test]
fn modifiers_come_in_any_order() {
    let body = "ld.u32.global.volatile %r, [%out]; mad.u32.lo %r, %t, 2, %r;
        atom.u32.add.global.gpu.relaxed _, [%out], 1; setp.u32.eq %p, %t, 3; @%p mul.u32.hi %r, %r, -1;";
    assert_eq!(results("", body), [77, 79, 81, 82]);
}

#[test]
fn untyped_registers_take_any_type() {
    let body = "sub.s32 %r, %t, 2; shr.s32 %r, %r, 1; cvt.rn.f32.s32 %r, %r; abs.f32 %r, %r;";
    assert_eq!(results("", body), [1.0_f32, 1.0, 0.0, 0.0].map(f32::to_bits));
}

#[test]
fn a_called_function_may_exit() {
    let function = ".func leave(.reg .b32 %n) { .reg .pred %p; setp.lt.u32 %p, %n, 2; @%p exit; }";
    assert_eq!(results(function, "call leave, (%t); mov.u32 %r, %t;"), [77, 77, 2, 3]);
}

#[test]
fn predicate_operands_may_be_negated() {
    let body = "setp.eq.u32 %p, %t, 1; setp.lt.and.u32 %q, %t, 3, !%p;
        vote.sync.ballot.b32 %r, !%q, 15;";
    assert_eq!(results("", body), [0b1010; 4]);
}

#[test]
fn instructions_may_have_two_destinations() {
    let body = "shfl.sync.up.b32 %r|%p, %t, 1, 0, 15; @!%p mov.u32 %r, 9;
        setp.eq.u32 %p|%q, %t, 3; @%q add.u32 %r, %r, 10;";
    assert_eq!(results("", body), [19, 10, 11, 2]);
}

#[test]
fn scopes_have_their_own_labels_and_registers() {
    let count_to = |end| {
        format!(
            "{{ .reg .b32 i; .reg .pred %p; mov.u32 i, 0;
            LOOP: add.u32 i, i, 1; add.u32 %r, %r, 1; setp.lt.u32 %p, i, {end}; @%p bra LOOP; }}"
        )
    };
    let body = format!("mov.u32 %r, %t; {} {}", count_to(3), count_to(7));
    assert_eq!(results("", &body), [10, 11, 12, 13]);
}

#[test]
fn a_call_that_never_returns_holds_up_no_barrier() {
    let body = "setp.eq.u32 %p, %t, 0; @!%p bra GO; call leave;
        GO: bar.red.popc.u32 %r, 0, !%p;";
    assert_eq!(results(".func leave() .noreturn { exit; }", body), [77, 3, 3, 3]);
}

#[test]
fn a_local_variable_passed_to_a_pointer_is_its_address() {
    let source = ".func (.u32 %r) second(.ptr p) { ld.local.u32 %r, [p + 4]; }
        .kernel k(.ptr out) {
            .local .u32 pair[2];
            st.local.u32 [pair], 5; st.local.u32 [pair + 4], 6;
            call (%r), second, (pair);
            st.global.u32 [out], %r;
        }
        .buffer out = u32[1]; .launch k<<<1, 1>>>(out);";
    assert_eq!(Run::sasm(source).save("out").run().passes().words("out"), [6]);
}

#[test]
fn an_unsupported_instruction_stops_only_a_launch_that_can_reach_it() {
    let source = ".global .texref image;
        .entry plain() { ret; }
        .entry textured() { .reg .f32 %f<5>; tex.1d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [image, {%f0}]; }";
    Run::ptx(source).flag("launch", "plain<<<1, 1>>>()").run().passes();
    let report = Run::ptx(source).flag("launch", "textured<<<1, 1>>>()").execute(&["run"]);
    assert_eq!(report.status, Some(2));
    assert_mentions(&report.stderr, &["tex.1d.v4.f32.f32", "textures", "kernel.ptx:6"]);
}
