//! Each rule and exemption of the checker, as a kernel that breaks it and a twin that does not.

use warpstep::Program;

/// What is found in three blocks of two warps. A warning has a `?` after its kind.
fn found(body: &str) -> Vec<String> {
    let source = format!(
        ".kernel k(.ptr a, .ptr b, .ptr flag) {{
            .shared .align 16 .u32 s[64];
            mad.u32 %i, %ctaid.x, 64, %tid.x; mov.u32 %v, 0;
            setp.eq.u32 %first, %i, 0; setp.eq.u32 %second, %i, 64; setp.eq.u32 %third, %i, 128;
            setp.eq.u32 %leader, %tid.x, 0; setp.lt.u32 %low, %tid.x, 32;
            {body}
        }}
        .buffer a = u32[192] iota; .buffer b = u32[192] fill 0; .buffer flag = u32[3] fill 0;
        .reconvergence independent; .launch k<<<3, 64>>>(a, b, flag);"
    );
    let report = Program::assemble(&source).unwrap().check().unwrap();
    let warnings = report.warnings().map(|it| format!("{}?", it.kind));
    let mut all: Vec<_> =
        report.findings.iter().map(|it| it.kind.to_string()).chain(warnings).collect();
    all.dedup();
    all
}

/// `HOLE` in the body is filled with each of the right texts, and with each of the wrong ones.
#[track_caller]
fn twins(body: &str, right: &[&str], kind: &str, wrong: &[&str]) {
    for text in right {
        assert_eq!(found(&body.replace("HOLE", text)), [""; 0], "{text}");
    }
    for text in wrong {
        assert_eq!(found(&body.replace("HOLE", text)), [kind], "{text}");
    }
}

fn wait(thread: &str, order: &str, value: u32) -> String {
    format!(
        "@!%{thread} bra {thread}_;
        {thread}: ld.{order}.gpu.global.u32 %f, [flag]; setp.ne.u32 %p, %f, {value}; @%p bra {thread};
        {thread}_:"
    )
}

#[test]
fn a_read_is_excused_only_if_it_prepares_an_atomic_on_its_array() {
    let test = "ld.global.u32 %top, [flag]; setp.le.u32 %p, %i, %top;";
    let max = "red.global.max.u32 [flag], %i;";
    let right = [
        &format!("{test} @!%p {max}"),
        &format!("{test} @%p bra done; {max} done:"),
        &format!("{test} @%p exit; {max}"),
        &format!("atom.global.add.u32 %v, [flag], 0; {test} @!%p {max}"),
        "ld.global.u32 %old, [flag];
         again: mov.u32 %was, %old; add.u32 %new, %was, 1;
         atom.global.cas.b32 %old, [flag], %was, %new; setp.ne.u32 %p, %old, %was; @%p bra again;",
    ];
    let wrong = [
        &format!("{max} {test} @%p bra done; st.global.u32 [b + %i*4], 1; done:"),
        &format!("{max} {test} @%p bra done; atom.global.exch.b32 %v, [b], %i; done:"),
        &format!("{test} @%p bra done; st.global.u32 [b + %i*4], 1; done: {max}"),
        "ld.global.u32 %top, [flag]; add.u32 %top, %top, 1; red.global.max.u32 [flag], %top;",
    ];
    twins("HOLE", &right, "race", &wrong);
}

#[test]
fn a_racing_read_counts_once_its_value_is_used() {
    let body =
        "@%leader st.shared.u32 [s], 7; ld.shared.u32 %x, [s]; HOLE st.global.u32 [b + %i*4], %v;";
    let right = [
        "selp.u32 %v, %x, 1, %leader;",
        "add.u32 %y, %x, 1; selp.u32 %v, 1, %y, !%leader;",
        "@%leader mov.u32 %v, %x;",
        "@!%leader bra on; add.u32 %v, %v, %x; on:",
        "setp.eq.u32 %p, %x, 7; and.pred %q, %p, %leader; selp.u32 %v, 1, 2, %q;",
    ];
    let wrong = [
        "selp.u32 %v, %x, 1, %low;",
        "selp.u32 %v, 1, %x, %leader;",
        "@%low mov.u32 %v, %x;",
        "bar.sync 0; @%low mov.u32 %v, %x;",
    ];
    // The others read what nothing has written, too.
    let body = &format!("st.shared.u32 [s + %tid.x*4], 0; bar.sync 0; {body}");
    twins(body, &right, "race", &wrong);
    // Here the read comes first.
    let body = "st.shared.u32 [s + %tid.x*4], 0; bar.sync 0; ld.shared.u32 %x, [s + 252];
        selp.u32 %v, %x, 1, HOLE; st.shared.u32 [s + %tid.x*4], %v;";
    twins(&format!("setp.eq.u32 %last, %tid.x, 63; {body}"), &["%last"], "race", &["%leader"]);
}

#[test]
fn the_read_only_cache_is_for_what_the_launch_has_not_written() {
    let body = "st.global.u32 [a + %i*4], 1; bar.sync 0; xor.b32 %j, %i, 32; HOLE st.global.u32 [a + %i*4], 1;";
    let right = ["ld.global.u32 %v, [a + %i*4];", "ld.global.nc.u32 %v, [b + %j*4];"];
    twins(body, &right, "stale-read", &["ld.global.nc.u32 %v, [a + %i*4];"]);
    assert!(found("ld.global.nc.u32 %v, [a + %i*4]; st.global.u32 [a + %i*4], 1;").is_empty());
}

#[test]
fn a_copy_reads_its_source_until_it_is_waited_for() {
    let body = "cp.async.ca.shared.global [s + %tid.x*4], [a + %i*4], 4; HOLE
        st.global.u32 [a + %i*4], 0; cp.async.wait_all;";
    twins(body, &["cp.async.wait_all;"], "race", &["", "bar.sync 0;", "cp.async.commit_group;"]);
}

#[test]
fn a_hand_over_needs_a_release_and_is_warned_of_without_an_acquire() {
    let hand_over = |release: &str, order: &str, acquire: &str| {
        format!(
            "@%first st.global.u32 [a], 5; {release} @%first st.relaxed.gpu.global.u32 [flag], 1;
            {} {acquire} @%second ld.global.u32 %v, [a];",
            wait("second", order, 1)
        )
    };
    let releases = ["fence.acq_rel.gpu;", "fence.release.gpu;", "membar.gl;"];
    twins(
        &hand_over("HOLE", "acquire", ""),
        &releases,
        "race",
        &["fence.acquire.gpu;", "membar.cta;", ""],
    );
    let acquires = ["fence.acquire.gpu;", "membar.gl;"];
    twins(
        &hand_over("membar.gl;", "relaxed", "HOLE"),
        &acquires,
        "race?",
        &["", "membar.cta;", "fence.release.gpu;"],
    );
}

#[test]
fn another_threads_store_ends_a_release_sequence() {
    let body = format!(
        "@%first st.global.u32 [a], 5; @%first st.release.gpu.global.u32 [flag], 1;
        {} HOLE {} @%third ld.global.u32 %v, [a];",
        wait("second", "relaxed", 1),
        wait("third", "acquire", 2),
    );
    let store = "@%second st.relaxed.gpu.global.u32 [flag], 2;";
    let right = ["@%second red.global.add.u32 [flag], 1;", &format!("@%second membar.gl; {store}")];
    twins(&body, &right, "race", &[store]);
    let own = format!(
        "@%first st.global.u32 [a], 5; @%first st.release.gpu.global.u32 [flag], 1;
        @%first st.relaxed.gpu.global.u32 [flag], 2; {} @%third ld.global.u32 %v, [a];",
        wait("third", "acquire", 2)
    );
    assert!(found(&own).is_empty());
}

#[test]
fn a_reduction_acquires_nothing() {
    let body = "@%first st.global.u32 [a], 5; @%first st.release.gpu.global.u32 [flag], 1;
        @!%second exit; again: ld.relaxed.gpu.global.u32 %f, [flag + 4]; HOLE membar.gl;
        ld.global.u32 %v, [a];";
    let waits = "atom.global.add.u32 %f, [flag], 0; setp.eq.u32 %p, %f, 0; @%p bra again;";
    twins(body, &[waits], "race", &["red.global.add.u32 [flag], 0;"]);
}

#[test]
fn the_last_ticket_may_reset_its_counter() {
    let body = "@!%leader exit; atom.global.add.u32 %ticket, [flag], 1; HOLE @%p bra done;
        st.global.u32 [flag], 0; done:";
    let wrong = ["setp.ne.u32 %p, %ticket, 0;", "setp.ne.u32 %p, %ctaid.x, 2;"];
    twins(body, &["setp.ne.u32 %p, %ticket, 2;"], "race", &wrong);
    // The verdict goes through shared memory, and another thread acts on it.
    let body = "@!%leader bra on; atom.global.add.u32 %ticket, [flag], 1; st.shared.u32 [s], %ticket;
        on: bar.sync 0; ld.shared.u32 %last, [s]; setp.ne.u32 %p, %last, 2; @%p bra other; mov.u32 %v, 1;
        other: setp.ne.u32 %q, HOLE, 2; @%q exit; @!%low st.global.u32 [flag], 0;";
    twins(body, &["%last"], "race", &["%ctaid.x"]);
}

#[test]
fn a_swap_of_a_word_conflicts_with_a_byte_only_if_it_changes_it() {
    let body = "@%first HOLE @!%second exit; ld.relaxed.gpu.global.u32 %old, [flag];
        again: mov.u32 %was, %old; or.b32 %new, %was, 1;
        atom.global.cas.b32 %old, [flag], %was, %new; setp.ne.u32 %p, %old, %was; @%p bra again;";
    let right = ["st.global.u8 [flag + 1], 3;", "ld.global.u16 %v, [flag + 2];"];
    twins(body, &right, "race", &["st.global.u8 [flag], 2;", "st.global.u32 [flag], 256;"]);
}

#[test]
fn a_tile_may_be_overwritten_once_its_block_has_passed_a_barrier_and_signalled() {
    let body = format!(
        "ld.global.u32 %x, [a + %i*4]; HOLE @%first st.relaxed.gpu.global.u32 [flag], 1;
        st.global.u32 [b + %i*4], %x; {} bar.sync 0;
        setp.eq.u32 %q, %ctaid.x, 1; @%q st.global.u32 [a + %tid.x*4], %i;",
        wait("second", "relaxed", 1)
    );
    twins(&body, &["bar.sync 0;"], "race", &["", "bar.warp.sync -1;"]);
}

#[test]
fn a_volatile_read_is_data_unless_it_steers() {
    let body = "@%first st.volatile.global.u32 [flag], 1; @%leader ld.volatile.global.u32 %v, [flag]; HOLE";
    let through_shared = "@%leader st.shared.u32 [s], %v; bar.sync 0; ld.shared.u32 %v, [s];";
    let test = "setp.eq.u32 %p, %v, 0; @%p exit;";
    let store = "st.global.u32 [b + %i*4], %v;";
    let right = [test, &format!("{through_shared} {test}")];
    let wrong = [store, "red.global.add.u32 [b], %v;", &format!("{through_shared} {store}")];
    twins(body, &right, "race", &wrong);
}

#[test]
fn threads_may_return_before_a_barrier_but_not_work_on_after_it() {
    let write = "st.global.u32 [b + %i*4], 1;";
    let turns = "mov.u32 %n, %tid.x; again:";
    let more = "add.u32 %n, %n, 64; setp.lt.u32 %p, %n, 80; @%p bra again;";
    let right = [
        &format!("@!%low exit; bar.sync 0; {write}") as &str,
        &format!("{write} @!%low bra end; bar.sync 0; {write} end:"),
        &format!("{turns} bar.sync 0; {write} {more}"),
        &format!("@!%low bra on; bar.sync 1, 32; on: {write}"),
    ];
    let wrong = [
        &format!("@!%low bra on; bar.sync 0; on: {write}") as &str,
        &format!("{turns} bar.sync 0; {more} {write}"),
    ];
    twins("HOLE", &right, "barrier-divergence?", &wrong);
}

#[test]
fn a_mask_is_not_to_be_guessed_after_a_branch() {
    let body =
        "and.b32 %bit, %i, 1; setp.eq.u32 %odd, %bit, 1; @%odd bra on; add.u32 %v, %v, 1; on: HOLE
        shfl.sync.bfly.b32 %v, %v, 1, 31, %mask; st.global.u32 [b + %i*4], %v;";
    let guess = "activemask.b32 %mask;";
    let right = [
        "mov.b32 %mask, -1;",
        &format!("bar.warp.sync -1; {guess}"),
        &format!("{guess} popc.b32 %v, %mask;"),
    ];
    twins(body, &right, "inactive-lane?", &[guess]);
    assert!(found(&body.replace("%bit, 1;", "%bit, 2;").replace("HOLE", guess)).is_empty());
}

#[test]
fn a_grid_barrier_needs_a_gpu_that_holds_all_its_blocks() {
    let warnings = |blocks: u32| {
        let source = format!(
            ".kernel k(.ptr count) {{
                .shared .u8 large[200000];
                st.shared.u8 [large], 0; red.global.add.u32 [count], 1;
            wait: ld.relaxed.gpu.global.u32 %n, [count]; setp.lt.u32 %p, %n, %nctaid.x; @%p bra wait;
            }} .buffer count = u32[1] fill 0; .launch k<<<{blocks}, 1>>>(count);"
        );
        let report = Program::assemble(&source).unwrap().check().unwrap();
        assert!(report.passed());
        report.warnings().map(|it| it.message.clone()).collect::<Vec<_>>()
    };
    assert!(warnings(132).is_empty());
    assert_eq!(
        warnings(133),
        ["133 blocks wait for each other, and an H100 holds only 132 of them at once"]
    );
}
