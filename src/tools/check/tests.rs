//! The screen must not give up on ordinary kernels. Only the time would show it if it did.

use std::sync::Arc;

use super::*;
use crate::assemble::{Input, assemble};
use crate::device::{NoopSink, Options};
use crate::runner::Session;

/// Keeps whether the screen proves each launch clean.
#[derive(Default)]
struct Verdicts(Checker, Vec<bool>);

impl Executor for Verdicts {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let Self(checker, verdicts) = self;
        let verdict = memory.trial(|it| checker.screen(launch, it, jobs, &mut None, progress));
        verdicts.push(matches!(verdict, Verdict::Clean(_)));
        checker.execute(launch, memory, jobs, progress)
    }
}

/// `%i` is the thread's index in the grid. Of the buffers, only `fresh` starts undefined.
fn is_proven_clean(body: &str) -> bool {
    let text = &format!(
        ".kernel k(.ptr a, .ptr b, .ptr c, .ptr fresh) {{
            .shared .align 16 .u32 s[64];
            mad.u32 %i, %ctaid.x, %ntid.x, %tid.x; xor.b32 %mate, %tid.x, 1; xor.b32 %far, %tid.x, 32;
            {body}
        }}
        .buffer a = u32[1024] iota; .buffer b = u32[1024] iota; .buffer c = u32[1024] iota;
        .buffer fresh = u32[1024];
        .launch k<<<4, 64>>>(a, b, c, fresh);"
    );
    let input = Input { name: "k.sasm", text, overrides: &[] };
    let (module, script) = assemble(&input, &mut |_, _| unreachable!()).accept().unwrap();
    let mut session = Session::new(Arc::new(module), &script, Options::default()).unwrap();
    session.make_buffers(&script, &mut |_, _| unreachable!()).unwrap();
    let mut verdicts = Verdicts::default();
    let report = session.run(&script.steps, &mut verdicts, &mut NoopSink).unwrap();
    assert!(report.passed(), "{body}: {:?}", report.findings);
    verdicts.1 == [true]
}

#[test]
fn the_screen_proves_ordinary_kernels_clean() {
    let update = |buffer: &str| {
        format!("ld.global.u32 %v, [{buffer} + %i*4]; st.global.u32 [{buffer} + %i*4], %v;")
    };
    // Each of these buffers is first updated by a later block than the one before.
    let late = |block, buffer| {
        format!(
            "setp.ne.u32 %p, %ctaid.x, {block}; @%p bra {buffer}_; {} {buffer}_:",
            update(buffer)
        )
    };
    for body in [
        "ld.global.u32 %v, [a + %far*4]; st.global.u32 [fresh + %i*4], %v;",
        &update("a"),
        &[late(0, "a"), late(1, "b"), late(2, "c")].join(" "),
        "st.global.u8 [fresh + %i], %i; ld.global.u8 %v, [fresh + %i]; st.global.u8 [b + %i], %v;",
        "st.global.v4.u32 [fresh + %i*16], {%i, %i, %i, %i};",
        "atom.global.add.u32 %t, [a], 1; st.global.u32 [fresh + %t*4], %t;",
        "st.shared.u32 [s + %tid.x*4], %i; bar.sync 0; ld.shared.u32 %v, [s + %far*4];",
        "st.shared.u32 [s + %tid.x*4], %i; bar.warp.sync -1; ld.shared.u32 %v, [s + %mate*4];",
        "st.shared.u32 [s + %tid.x*4], 0; bar.sync 0; red.shared.add.u32 [s], 1;",
        "cp.async.ca.shared.global [s + %tid.x*4], [a + %i*4], 4; cp.async.wait_all; bar.sync 0;
         ld.shared.u32 %v, [s + %far*4];",
        "ld.shared.u32 %undefined, [s]; add.u32 %unused, %undefined, 1;",
    ] {
        assert!(is_proven_clean(body), "{body}");
    }
    assert!(!is_proven_clean("st.global.u32 [a], 1;"), "it keeps no values to compare");
}
