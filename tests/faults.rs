//! A kernel that goes wrong is stopped with a finding that names the cause and the place.

use serde_json::json;

use crate::harness::{MODELS, Ran, Run, assert_mentions};

/// `body` starts on line 2. Every space has an array of 40 bytes, between two others.
fn kernel(body: &str, shape: &str) -> Run {
    Run::sasm(&format!(
        ".kernel k(.ptr before, .ptr global_array, .ptr after) {{
            {body}
            .shared .align 8 .u8 s0[8], shared_array[40], s1[8];
            .local .align 8 .u8 local_array[40];
        }}
        .const .align 8 .u8 c0[8], const_array[40], c1[8];
        .buffer before = u8[256] fill 0;
        .buffer global_array = u8[40] fill 0;
        .buffer after = u8[256] fill 0;
        .launch k<<<{shape}>>>(before, global_array, after);"
    ))
}

fn run(body: &str) -> Ran {
    kernel(body, "1, 32").run()
}

/// A load, a store and an atomic, where the space has them.
fn accesses(space: &str, ty: &str, address: &str) -> Vec<String> {
    let mut all = vec![format!("ld.{space}.{ty} %x, [{space}_array + {address}];")];
    if space != "const" {
        all.push(format!("st.{space}.{ty} [{space}_array + {address}], 1;"));
    }
    if matches!(space, "global" | "shared") && ty == "u32" {
        all.push(format!("red.{space}.add.u32 [{space}_array + {address}], 1;"));
        all.push(format!(
            "atom.{space}.exch.b32 %x, [{space}_array + {address}], 1; st.global.u32 [after], %x;"
        ));
    }
    all
}

const SPACES: [&str; 4] = ["global", "shared", "local", "const"];

#[test]
fn bounds_are_exact_to_the_byte_in_every_space() {
    // Each pattern of addresses has a path of its own: uniform, contiguous, backwards and strided.
    for (pattern, span) in [("0", 0), ("%tid.x", 7), ("7 - %tid.x", 7), ("%tid.x*3", 21)] {
        for space in SPACES {
            for (first, fits) in [(-1, false), (0, true), (39 - span, true), (40 - span, false)] {
                for access in accesses(space, "u8", &format!("{pattern} + {first}")) {
                    let report = kernel(&access, "1, 8").run();
                    if fits {
                        report.passes();
                    } else {
                        assert_mentions(
                            report.faults("out-of-bounds"),
                            &[&format!("{space}_array")],
                        );
                        assert_eq!(report.finding()["line"], 2);
                    }
                }
            }
        }
    }
}

#[test]
fn a_wide_access_must_fit_whole() {
    for space in SPACES {
        accesses(space, "u32", "36").iter().for_each(|access| drop(run(access).passes()));
        for access in accesses(space, "u32", "40") {
            run(&access).faults("out-of-bounds");
        }
    }
    run("ld.global.v4.u32 {%a, %b, %c, %d}, [global_array + 32];").faults("out-of-bounds");
}

#[test]
fn a_misaligned_access_is_a_fault() {
    for space in SPACES {
        for access in [
            accesses(space, "u32", "2"),
            accesses(space, "u64", "4"),
            accesses(space, "u16", "%tid.x"),
        ]
        .concat()
        {
            run(&access).faults("misaligned");
        }
    }
}

#[test]
fn generic_addresses_are_checked_too() {
    for space in SPACES {
        let load = |at| {
            format!("mov.u64 %p, {space}_array; cvta.{space}.u64 %p, %p; ld.u8 %x, [%p + {at}];")
        };
        run(&load(39)).passes();
        run(&load(40)).faults("out-of-bounds");
    }
}

#[test]
fn dynamic_shared_memory_ends_where_the_launch_says() {
    let store = ".extern .shared .u8 dynamic[]; st.shared.u8 [dynamic + %tid.x], 1;";
    kernel(store, "1, 32, 32").run().passes();
    let report = kernel(store, "1, 32, 31").run();
    assert_mentions(report.faults("out-of-bounds"), &["dynamic[31]"]);
}

#[test]
fn a_parameter_cannot_be_read_past_its_end() {
    let source = ".visible .entry k(.param .u32 n) { .reg .b32 r; ld.param.u32 r, [n+4]; ret; }";
    Run::ptx(source).flag("launch", "k<<<1,1>>>(1)").run().faults("out-of-bounds");
}

#[test]
fn a_null_pointer_is_out_of_bounds() {
    run("mov.u64 %p, 0; ld.global.u32 %x, [%p];").faults("out-of-bounds");
    run("mov.u64 %p, 0; st.u32 [%p], 1;").faults("out-of-bounds");
}

#[test]
fn lanes_that_are_off_cannot_fault() {
    for space in SPACES {
        for access in accesses(space, "u8", "%tid.x*2") {
            run(&format!("setp.lt.u32 %p, %tid.x, 20; @%p {access}")).passes();
            run(&format!("setp.lt.u32 %p, %tid.x, 21; @%p {access}")).faults("out-of-bounds");
        }
    }
}

#[test]
fn a_bad_access_names_its_block_thread_buffer_and_index() {
    let body =
        "mad.u32 %i, %ctaid.y, 4, %tid.y;\n ld.global.u8 %x, [global_array + %i*4 + %tid.x];";
    let report = kernel(body, "(1, 3), (2, 4)").run();
    report.faults("out-of-bounds");
    let found =
        ["line", "block", "thread", "buffer", "index"].map(|field| report.finding()[field].clone());
    assert_eq!(
        found,
        [json!(3), json!([0, 2, 0]), json!([0, 2, 0]), json!("global_array"), json!(40)]
    );
}

#[test]
fn text_printed_before_a_fault_is_kept() {
    let report = kernel(r#"printf "before\n"; trap; printf "after\n";"#, "1, 1").run();
    report.faults("trap");
    assert_eq!(report.output(), "before\n");
}

#[test]
fn a_failed_assertion_names_the_first_thread() {
    let report = run("setp.lt.u32 %p, %tid.x, 13; assert %p;");
    report.faults("assertion");
    assert_eq!(report.finding()["thread"], json!([13, 0, 0]));
}

#[test]
fn operands_out_of_range_are_faults() {
    for body in [
        "brx.idx %tid.x, {a, b}; a: b:",
        "mov.u32 %id, 16; bar.sync %id;",
        "mov.u64 %f, 8; call %f, ();",
    ] {
        run(body).faults("invalid-operand");
    }
}

#[test]
fn calls_nest_to_the_limit_and_no_further() {
    let source = ".func down(.u32 %n) { sub.u32 %n, %n, 1; setp.ne.u32 %more, %n, 0; @%more call down, (%n); }
        .kernel k(.u32 depth) { call down, (depth); }";
    for model in MODELS {
        let nest = |depth: u32| {
            Run::sasm(source).model(model).flag("launch", format!("k<<<1, 32>>>({depth})")).run()
        };
        nest(1024).passes();
        assert_mentions(nest(1025).faults("stack-overflow"), &["1024"]);
    }
}

#[test]
fn large_frames_overflow_sooner() {
    let source = ".func down() { .local .u8 big[100000]; st.local.u8 [big], 1; call down, (); }
        .kernel k() { call down, (); }
        .launch k<<<1, 1>>>();";
    Run::sasm(source).run().faults("stack-overflow");
}

#[test]
fn launches_beyond_the_limits_are_refused() {
    for shape in [
        "1, 1025",
        "1, (32, 33)",
        "1, (1, 1, 65)",
        "0, 32",
        "1, 0",
        "(1, 65536), 1",
        "(2000000000, 65535), 1024",
        "1, 32, 300000",
    ] {
        let report = kernel("", shape).run();
        assert_eq!(report.status, Some(2), "{shape}: {}", report.said());
    }
    kernel("", "1, (16, 1, 64)").run().passes();
}

#[test]
fn memory_beyond_the_limits_is_refused() {
    let huge_buffer = kernel("", "1, 1").flag("buffer", "after=u64[1000000000000]").run();
    for (report, limit) in [
        (huge_buffer, "4 GiB"),
        (run(".shared .u8 big[300000];"), "232448"),
        (run(".local .u8 big[600000];"), "524288"),
    ] {
        assert_eq!(report.status, Some(2), "{}", report.said());
        assert_mentions(&report.stderr, &[limit]);
    }
}

#[test]
fn an_endless_loop_is_stopped_and_shown() {
    let body = "mov.u32 %n, 0; setp.lt.u32 %leaves, %tid.x, 30; @%leaves exit;\n forever: add.u32 %n, %n, 1; bra forever;";
    for model in MODELS {
        let report = kernel(body, "1, 32").model(model).flag("max-steps", 100_000).run();
        report.faults("step-limit");
        assert_eq!(report.finding()["line"], 3);
        assert_mentions(&report.finding().to_string(), &["30", "--max-steps"]);
    }
}

#[test]
fn the_step_limit_can_be_raised() {
    let count =
        "mov.u32 %n, 0; again: add.u32 %n, %n, 1; setp.lt.u32 %more, %n, 500000; @%more bra again;";
    kernel(count, "1, 1").flag("max-steps", 100_000).run().faults("step-limit");
    kernel(count, "1, 1").flag("max-steps", 100_000_000).run().passes();
}

#[test]
fn an_expected_fault_passes_and_a_missing_one_fails() {
    let source =
        |body| format!(".kernel k() {{ {body} }} .launch k<<<1, 1>>>(); .expect fault = trap;");
    Run::sasm(&source("trap;")).run().passes();
    Run::sasm(&source("")).run().faults("expectation");
}
