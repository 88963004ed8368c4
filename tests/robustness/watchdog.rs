//! A slow launch finishes, and an endless one is stopped.
//!
//! Each launch here takes more than the work that is allowed without progress.

use serde_json::Value;

use crate::harness::Folder;
use crate::harness::process::Running;

/// `body` has the parameters `data` and `n`.
fn program(body: &str, directives: &str) -> Folder {
    let source = format!(".kernel k(.ptr data, .u32 n) {{\n{body}\n}}\n{directives}");
    Folder::with(&[("k.sasm", &source)])
}

/// Many steps that are quick to emulate.
fn ballast() -> String {
    "mov.u32 %unused, 0;".repeat(200)
}

/// Counts to `n`, and stores how far it got.
fn counted_loop() -> String {
    format!(
        "mov.u32 %i, 0;
        again: {}
        add.u32 %i, %i, 1; setp.lt.u32 %more, %i, n; @%more bra again;
        st.global.u32 [data + %ctaid.x*4], %i;",
        ballast()
    )
}

fn findings(folder: &Folder, line: &str, status: i32) -> Value {
    let arguments: Vec<_> = line.split(' ').chain(["k.sasm", "--json"]).collect();
    Running::start(&mut folder.command(&arguments)).finish().exits(status).json()["findings"].take()
}

#[test]
fn resident_blocks_do_not_share_a_budget() {
    // Nothing says when this loop will end, but each block does end.
    let body = format!(
        "mov.u32 %x, 0;
        again: {}
        add.u32 %x, %x, 1; xor.b32 %rest, %x, n; setp.ne.u32 %more, %rest, 0; @%more bra again;
        st.global.u32 [data + %ctaid.x*4], %x;",
        ballast()
    );
    let launch = ".buffer out = u32[64]; .launch k<<<64, 1>>>(out, 150000); .expect out = 150000;";
    program(&body, launch).run_line("run k.sasm").exits(0).says("1 expectation met");
}

#[test]
fn a_counted_loop_runs_to_its_end() {
    let launch = ".buffer out = u32[1]; .launch k<<<1, 1>>>(out, 9000000); .expect out = 9000000;";
    program(&counted_loop(), launch).run_line("run k.sasm").exits(0).says("1 expectation met");
}

#[test]
fn a_block_that_keeps_reaching_new_memory_runs_to_its_end() {
    let body = format!(
        "mov.u32 %at, 0;
        again: {}
        ld.global.u32 %at, [data + %at*4]; setp.lt.u32 %more, %at, n; @%more bra again;
        st.global.u32 [data], %at;",
        ballast()
    );
    let launch = ".buffer next = u32[9000000] iota 1;
        .launch k<<<1, 1>>>(next, 9000000); .expect next[0] = 9000000;";
    program(&body, launch).run_line("run k.sasm").exits(0).says("1 expectation met");
}

#[test]
fn storing_whole_rows_is_little_work() {
    // Its stores alone are 2 billion steps, and nothing says when it will end.
    let body = "mov.u32 %x, 0;
        again: add.u32 %x, %x, 1; st.global.u64 [data + %tid.x*8], 7;
        xor.b32 %rest, %x, n; setp.ne.u32 %more, %rest, 0; @%more bra again;";
    let launch = ".buffer out = u64[32]; .launch k<<<1, 32>>>(out, 8000000); .expect out = 7;";
    program(body, launch).run_line("run k.sasm").exits(0).says("1 expectation met");
}

#[test]
fn an_endless_loop_is_stopped_in_any_grid_by_every_command() {
    // The counter steps over its bound, and the store only goes over old memory again.
    let body = format!(
        "mov.u32 %i, 1;
        again: {}
        and.b32 %at, %i, 1023; st.global.u32 [data + %at*4], %i;
        add.u32 %i, %i, 2; setp.ne.u32 %more, %i, n; @%more bra again;",
        ballast()
    );
    let launch = ".buffer out = u32[1024]; .launch k<<<100000, 1>>>(out, 10);";
    let folder = program(&body, launch);
    let of_run = findings(&folder, "run", 1);
    assert_eq!(of_run[0]["kind"], "step-limit");
    assert_eq!(
        of_run[0]["message"],
        "block 0 makes no progress, and seems to loop for ever; warp 0 at line 3: looping"
    );
    assert_eq!(findings(&folder, "check", 1).as_array().unwrap().last(), Some(&of_run[0]));
}

#[test]
fn max_steps_is_a_hard_limit_that_no_observer_uses_up() {
    let launch = ".buffer out = u32[1]; .launch k<<<1, 32>>>(out, 2000);";
    let body =
        counted_loop().replace("st.global", "setp.eq.u32 %first, %tid.x, 0; @%first st.global");
    let folder = program(&body, launch);
    let stopped = findings(&folder, "run --max-steps 200000", 1);
    assert_eq!(stopped[0]["kind"], "step-limit");
    for command in ["run -j1", "check", "report", "time", "trace --line 1", "debug -e continue"] {
        assert_eq!(findings(&folder, &format!("{command} --max-steps 200000"), 1), stopped);
        findings(&folder, &format!("{command} --max-steps 500000"), 0);
    }
}
