//! Nothing but the elapsed time depends on `--jobs`, even where a GPU's results would vary.

use crate::harness::{Ran, Run};

const BLOCKS: u32 = 600;
const THREADS: u32 = BLOCKS * 64;

/// Every thread first works for a while that depends on its block, so that the launch is worth
/// sharing among host threads and takes several rounds. It leaves `%i`, its index, and `%hash`.
fn kernel(body: &str) -> Run {
    Run::sasm(&format!(
        ".kernel k(.ptr out) {{
            mad.u32 %i, %ctaid.x, %ntid.x, %tid.x;
            mov.u32 %hash, %i;
            rem.u32 %turns, %ctaid.x, 7;
            mad.u32 %turns, %turns, 60, 20;
        stir:
            mad.u32 %hash, %hash, 1664525, 1013904223;
            sub.u32 %turns, %turns, 1;
            setp.ne.u32 %more, %turns, 0;
            @%more bra stir;
            {body}
        }}
        .buffer out = u32[{THREADS}] fill 0;
        .launch k<<<{BLOCKS}, 64>>>(out);"
    ))
}

#[track_caller]
fn same_for_all_jobs(body: &str) -> Ran {
    let run = |jobs: u32| kernel(body).flag("jobs", jobs).save("out").run();
    let first = run(1);
    for jobs in [2, 7] {
        let other = run(jobs);
        assert_eq!(other.status, first.status);
        assert!(other.timeless() == first.timeless(), "the report differs with {jobs} jobs");
        assert!(
            first.status != Some(0) || other.bytes("out") == first.bytes("out"),
            "memory differs with {jobs} jobs"
        );
    }
    first
}

#[test]
fn stores_that_race() {
    let out = same_for_all_jobs("shr.u32 %at, %hash, 24; st.global.u32 [out + %at*4], %i;")
        .passes()
        .words("out");
    assert!(
        out[..256].iter().any(|&winner| winner != 0) && out.iter().all(|&winner| winner < THREADS)
    );
}

#[test]
fn updates_that_race() {
    let body = "shr.u32 %at, %hash, 28; ld.global.u32 %n, [out + %at*4]; add.u32 %n, %n, 1; st.global.u32 [out + %at*4], %n;";
    let total: u32 = same_for_all_jobs(body).passes().words("out").iter().sum();
    assert!((16..THREADS).contains(&total), "a racy count loses updates, but this is {total}");
}

#[test]
fn bytes_of_one_word_from_different_blocks_all_land() {
    let body =
        format!("mad.u32 %at, %tid.x, {BLOCKS}, %ctaid.x; st.global.u8 [out + %at], %ctaid.x;");
    let out = same_for_all_jobs(&body).passes().bytes("out");
    assert!((0..THREADS).all(|at| out[at as usize] == (at % BLOCKS) as u8));
}

#[test]
fn float_atomics() {
    for add in [
        "red.global.add.f32 [out], %x;",
        "atom.global.add.f32 %old, [out], %x; st.global.f32 [out + 4], %old;",
    ] {
        let report =
            same_for_all_jobs(&format!("cvt.rn.f32.u32 %x, %i; sqrt.f32 %x, %x; {add}")).passes();
        let exact: f64 = (0..THREADS).map(|i| f64::from(i).sqrt()).sum();
        let sum = f64::from(f32::from_bits(report.words("out")[0]));
        assert!((sum / exact - 1.0).abs() < 1e-3, "{sum} is far from {exact}");
    }
}

#[test]
fn tickets_from_an_atomic_counter() {
    let body = ".global .u32 next; atom.global.add.u32 %ticket, [next], 1; st.global.u32 [out + %i*4], %ticket;";
    let mut tickets = same_for_all_jobs(body).passes().words("out");
    tickets.sort_unstable();
    assert!(tickets.into_iter().eq(0..THREADS));
}

#[test]
fn printf_text() {
    let report = same_for_all_jobs(
        r#"setp.eq.u32 %first, %laneid, 0; @%first printf "%u %x\n", %i, %hash;"#,
    )
    .passes();
    assert_eq!(report.output().lines().count() as u32, THREADS / 32);
}

#[test]
fn the_first_of_many_faults() {
    let body = r#"setp.eq.u32 %first, %tid.x, 0; @%first printf "%u\n", %ctaid.x;
        setp.ge.u32 %late, %ctaid.x, 400; @%late st.global.u32 [out + %i*8], 1;"#;
    same_for_all_jobs(body).faults("out-of-bounds");
}

#[test]
fn a_step_limit() {
    let run = |jobs: u32| {
        kernel("forever: add.u32 %i, %i, 1; bra forever;")
            .flag("max-steps", 2_000_000)
            .flag("jobs", jobs)
            .run()
    };
    let first = run(1);
    first.faults("step-limit");
    assert_eq!(run(7).timeless(), first.timeless());
}

#[test]
fn traces() {
    let trace = |jobs: u32| {
        let body = "ld.global.u32 %seen, [out]; st.global.u32 [out], %i; and.b32 %seen, %seen, 64;
            setp.eq.u32 %skip, %seen, 0; @%skip bra end; add.u32 %i, %i, 1; end:";
        kernel(body).flag("jobs", jobs).flag("block", 595).execute(&["trace"]).passes().stdout
    };
    let first = trace(1);
    assert!(first.contains("st.global.u32"));
    assert!(trace(2) == first && trace(7) == first);
}
