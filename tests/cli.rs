//! `run`, `asm`, `isa` and `examples`, and the contract that scripts rely on.

use serde_json::json;

use crate::harness::{Folder, IDLE, SAXPY};

fn saxpy() -> Folder {
    Folder::with(&[("k.sasm", SAXPY)])
}

#[test]
fn json_has_the_counts_that_can_be_worked_out_on_paper() {
    let report = saxpy().run(&["run", "k.sasm", "--json"]).exits(0).json();
    let launch = &report["launches"][0];
    assert_eq!(
        (&report["output"], &report["findings"], &launch["kernel"]),
        (&json!(""), &json!([]), &json!("saxpy"))
    );
    assert!(launch["seconds"].as_f64().unwrap() > 0.0);
    for (path, count) in [
        ("/counters/warp_instructions", 224),
        ("/counters/thread_instructions", 7072),
        ("/counters/divergent_branches", 1),
        ("/counters/global_load/transactions", 64),
        ("/counters/global_load/sectors", 250),
        ("/counters/global_store/sectors", 125),
        ("/counters/shared_load/wavefronts", 0),
        ("/lines/3/line", 5),
        ("/lines/3/global_load/requests", 32),
    ] {
        assert_eq!(launch.pointer(path), Some(&json!(count)), "{path}");
    }
}

#[test]
fn the_summary_and_the_profile() {
    insta::assert_snapshot!(saxpy().run(&["run", "k.sasm", "--profile"]).exits(0).stdout);
}

#[test]
fn json_is_the_only_output_whatever_goes_wrong() {
    let folder = saxpy();
    let fault = folder
        .run(&["run", "k.sasm", "--json", "--launch=saxpy<<<4,256>>>(2.0, x, y, 1001)"])
        .exits(1)
        .json();
    assert_eq!(
        (&fault["findings"][0]["kind"], &fault["findings"][0]["line"]),
        (&json!("out-of-bounds"), &json!(5))
    );
    for command in ["run", "trace"] {
        for mistake in
            [["missing.sasm", "-j1"], ["k.sasm", "--nonsense"], ["k.sasm", "--buffer=x=no.npy"]]
        {
            let refusal = folder.run(&[command, mistake[0], mistake[1], "--json"]).exits(2).json();
            assert!(refusal["errors"][0]["message"].is_string());
        }
    }
}

#[test]
fn flags_win_over_directives() {
    let folder = saxpy();
    let run =
        |claim| folder.run(&["run", "k.sasm", "--buffer=y=f32[1000] fill 5", "--expect", claim]);
    run("y[1] = 7").exits(0).says(".expect lines are skipped");
    run("y[1] = 3").exits(1).says("y[1] is 7.0, but should be 3.0");
}

#[test]
fn a_files_paths_start_beside_it_and_a_flags_at_the_current_directory() {
    let program = format!("{IDLE}.buffer a = u8 \"d.txt\";");
    let folder = Folder::with(&[("sub/k.sasm", &program), ("sub/d.txt", "1"), ("d.txt", "2")]);
    folder
        .run(&["run", "sub/k.sasm", "--buffer=b=u8 d.txt", "--expect=a = 1", "--expect=b = 2"])
        .exits(0);
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    let program =
        ".kernel hi() { printf \"ran\"; }\n.kernel k(.u32 n, .ptr p) { exit; }\n.buffer x = u8[4];";
    let folder = Folder::with(&[("k.sasm", program)]);
    for (flag, words) in [
        ("--launch=kk<<<1,1>>>(1, x)", "did you mean `k`?"),
        ("--launch=k<<<1,1>>>(1)", "takes 2 arguments, but is given 1"),
        ("--launch=k<<<1,1>>>(1.5, x)", "1.5 is a float"),
        ("--launch=k<<<1,1>>>(4294967296, x)", "does not fit"),
        ("--launch=k<<<1,1>>>(x, x)", "cannot hold an address"),
        ("--launch=k<<<1,1>>>(1, y)", "there is no buffer `y`"),
        ("--launch=k<<<1,1025>>>(1, x)", "1024"),
        ("--expect=x[2..5] = 0", "has only 4 elements"),
        ("--expect=x[2..2] = 0", "holds no elements"),
        ("--expect=x = {1, 2}", "the right side has 2"),
        ("--expect=global_load.sector = 1", "did you mean `global_load.sectors`?"),
        ("--expect=fault = out-of-bound", "did you mean `out-of-bounds`?"),
        ("--buffer=z=f64[1 << 40]", "too large"),
        ("--buffer=z=u8[300] iota", "256 does not fit"),
        ("--buffer=z=.", "it is a directory"),
        ("--save=z=z.npy", "there is no buffer `z`"),
        ("--save=x=nowhere/x.npy", "cannot write"),
        ("--save=x=x.png", "must end in .npy"),
    ] {
        let ran =
            folder.run(&["run", "k.sasm", "--launch=hi<<<1,1>>>()", flag]).exits(2).says(words);
        assert_eq!(ran.stdout, "", "{flag}");
    }
    folder.run(&["run", "k.sasm"]).exits(2).says("nothing is launched");
}

#[test]
#[cfg(unix)]
fn an_endless_input_is_refused() {
    saxpy().run(&["run", "/dev/zero"]).exits(2).says("longer than the limit");
}

#[test]
fn a_failed_run_leaves_the_save_target_alone() {
    let folder = Folder::with(&[("k.sasm", SAXPY), ("y.txt", "precious")]);
    folder
        .run(&["run", "k.sasm", "--save=y=y.txt", "--expect=y[0] = 0"])
        .exits(1)
        .says("nothing was saved");
    assert_eq!(folder.read("y.txt"), "precious");
    folder.run(&["run", "k.sasm", "--save=y=y.txt"]).exits(0);
    assert!(folder.read("y.txt").starts_with("1.0\n3.0\n"));
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn expectations_hold_and_fail() {
    let program = ".kernel k() { printf \"a\\nb\\n\"; }\n.launch k<<<1,1>>>();
        .buffer f = f32 {1000.0, 0.001, nan, inf};
        .buffer n = u64 {9007199254740993};";
    let folder = Folder::with(&[("k.sasm", program)]);
    for (claim, status) in [
        ("f = {1000.5, 0, nan, inf} within 0.002", 0),
        ("f[0] = 1003 within 0.002", 1),
        ("f[1] = 0.001", 0),
        ("f[2] = 0 within 1e30", 1),
        ("f[0] = inf within 1", 1),
        ("n = 9007199254740992", 1),
        ("output = \"a\\nb\\n\"", 0),
        ("output = \"a\\n\"", 1),
        ("output contains \"b\\n\"", 0),
        ("output contains \"c\"", 1),
        ("warp_instructions < 2", 0),
        ("warp_instructions < 1", 1),
        ("lane_efficiency = 0.03 within 0.01", 0),
        ("fault = trap", 1),
    ] {
        assert_eq!(
            folder.run(&["run", "k.sasm", "--expect", claim]).status,
            Some(status),
            "{claim}"
        );
    }
}

#[test]
fn only_the_expected_fault_is_a_success() {
    let folder = Folder::with(&[("k.sasm", ".kernel k() { trap; }\n.launch k<<<1,1>>>();")]);
    folder.run(&["run", "k.sasm", "--expect=fault = trap"]).exits(0).says("as expected");
    folder.run(&["run", "k.sasm", "--expect=fault = deadlock"]).exits(1).says("error[trap]");
}

const CPP: &str = "\
.version 8.0
.target sm_80
.address_size 64
.const .align 4 .b8 bias[4];
.entry _ZN2ns4pickIfEEv4Args(.param .align 8 .b8 args[24], .param .b32 scale) {
    .reg .b64 p; .reg .f32 a, b, c; .reg .f64 d;
    ld.param.u64 p, [args + 8];
    ld.param.f64 d, [args + 16];
    cvt.rn.f32.f64 a, d;
    ld.param.f32 b, [scale];
    ld.const.f32 c, [bias];
    fma.rn.f32 a, a, b, c;
    st.f32 [p], a;
}
.entry _Z4twinIiEvv() { ret; }
.entry _Z4twinIfEvv() { ret; }
";

#[test]
fn cpp_kernels_go_by_their_plain_names_and_take_structs() {
    let folder = Folder::with(&[("k.ptx", CPP)]);
    let launch = |call: &str, more: &[&str]| {
        folder.run(&[&["run", "k.ptx", "--buffer=x=f32[1]", "--launch", call], more].concat())
    };
    for name in ["pick", "ns::pick", "pick<float>", "ns::pick<float>", "_ZN2ns4pickIfEEv4Args"] {
        launch(
            &format!("{name}<<<1,1>>>({{7, x, f64(1.5)}}, 2.0)"),
            &["--buffer=bias=f32{10}", "--expect=x = 13"],
        )
        .exits(0);
    }
    launch("pick<<<1,1>>>({7, x}, 2.0)", &[])
        .exits(2)
        .says("this is 16 bytes, but the parameter takes 24");
    launch("twin<<<1,1>>>()", &[]).exits(2).says("twin<int>").says("twin<float>");
    launch("twin<int><<<1,1>>>()", &[]).exits(0);
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let folder = saxpy();
    let is_coloured = |variables: &[(&str, &str)]| {
        let output = folder
            .command(&["run", "k.sasm", "--expect=y = 0"])
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        [output.stdout.contains(&0x1b), output.stderr.contains(&0x1b)]
    };
    assert_eq!(is_coloured(&[]), [false; 2]);
    assert_eq!(is_coloured(&[("CLICOLOR_FORCE", "1")]), [true; 2]);
    assert_eq!(is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), [false; 2]);
}

#[test]
fn asm_reports_what_a_launch_might_never_reach() {
    let ptx = format!("{CPP}.entry other() {{ wgmma.fence.sync.aligned; }}");
    let folder = Folder::with(&[("k.sasm", SAXPY), ("k.ptx", &ptx)]);
    folder.run(&["asm", "k.sasm"]).exits(0).says("1 kernel, 7 instructions");
    folder.run(&["asm", "k.sasm", "--emit=dot"]).exits(0).says("digraph");
    folder.run(&["asm", "k.ptx"]).exits(2).says("wgmma");
    folder.run(&["run", "k.ptx", "--launch=twin<int><<<1,1>>>()"]).exits(0);
}

#[test]
fn isa_explains_and_suggests() {
    let folder = Folder::with(&[]);
    folder.run(&["isa"]).exits(0).says("shfl");
    folder.run(&["isa", "ld.global.f32"]).exits(0).says("Example: ld");
    folder.run(&["isa", "%tid"]).exits(0).says("%tid.y");
    folder.run(&["isa", "shlf"]).exits(2).says("did you mean");
    folder.run(&["isa", "tex"]).exits(2).says("out of scope");
}

#[test]
fn examples_are_written_out_without_overwriting() {
    let folder = Folder::with(&[("mine/01-hello.sasm", "my changes")]);
    folder.run(&["examples"]).exits(0).says("05-if-else");
    folder.run(&["examples", "--write", "mine"]).exits(0).says("kept 1");
    assert_eq!(folder.read("mine/01-hello.sasm"), "my changes");
    assert_eq!(
        folder.run(&["examples", "if-else"]).exits(0).stdout,
        folder.read("mine/05-if-else.sasm")
    );
}
