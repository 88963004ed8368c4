//! `.snapshot`: what is kept, how a difference is explained, and what becomes of the files.

#[cfg(target_os = "linux")]
mod cuda;
mod edits;
mod review;

use std::fs;

use crate::harness::{Folder, SAXPY, assert_mentions, repository};

const STENCIL: &str = include_str!("snapshotting/stencil.sasm");

/// Lanes under `limit` jump in turn `when`, in one warp.
const LOOP: &str = "\
.kernel k(.ptr out, .u32 limit, .u32 when) {
    mov.u32 %turn, 0;
    mad.u32 %warp, %ctaid.x, 2, %warpid;
again:
    add.u32 %turn, %turn, 1;
    setp.lt.u32 %low, %laneid, limit;
    setp.eq.and.u32 %low, %turn, when, %low;
    setp.eq.and.u32 %low, %warp, 1, %low;
    @%low bra next;
    st.global.u32 [out + %warp*128 + %laneid*4], 7;
next:
    setp.lt.u32 %more, %turn, 5;
    @%more bra again;
}
.buffer out = u32[128];
.launch k<<<2, 64>>>(out, 8, 3);
.snapshot;
";

/// A folder with `k.sasm` and its snapshots.
fn stored(source: &str) -> Folder {
    let folder = Folder::with(&[("k.sasm", source)]);
    folder.run_line("test k.sasm --update").exits(0).says("1 updated");
    folder
}

fn snapshot(source: &str) -> String {
    stored(source).read("k.sasm.snapshot")
}

#[track_caller]
fn explanation(source: &str, old: &str, new: &str) -> String {
    assert!(source.contains(old));
    let folder = stored(source);
    folder.write("k.sasm", source.replacen(old, new, 1));
    let report = folder.run_line("test k.sasm --json").exits(1).json();
    report["tests"][0]["snapshots"][0]["explanation"]
        .as_str()
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .into()
}

#[test]
fn a_stencil_takes_a_screen_or_two_whatever_its_size() {
    let small = snapshot(STENCIL);
    insta::assert_snapshot!("stencil", small);
    let large = snapshot(&STENCIL.replace("N = 32", "N = 256"));
    assert!(large.lines().count() < 90, "{large}");
    assert_mentions(&large, &["block x 1-14 y 0 warp 0"]);
}

#[test]
fn the_earliest_difference_is_named() {
    for (old, new, wanted) in [
        ("8, 3)", "16, 3)", "block 0, warp 1, at line 9: lanes 8-15 now jump, in turn 3"),
        ("8, 3)", "7, 3)", "block 0, warp 1, at line 9: lane 7 no longer jumps, in turn 3"),
        // The masks are the same, and only their order is not.
        ("8, 3)", "8, 2)", "block 0, warp 1, at line 9: lanes 0-7 now jump, in turn 2"),
        (
            "%warp, 1,",
            "%warp, 9,",
            "block 0, warp 1, at line 9: lanes 0-7 no longer jump, in turn 3",
        ),
        ("%turn, 5", "%turn, 6", "block 0, warp 0, at line 13: lanes 0-31 now jump, in turn 5"),
        ("next:", "next: neg.s32 %x, 1;", "block 0, warp 0, at line 11: this did not run before"),
        (
            "add.u32 %turn, %turn, 1",
            "sub.u32 %turn, %turn, -1",
            "block 0, warp 0, at line 5: this runs in place of `add.u32`",
        ),
        ("], 7", "], 9", "out[0] is now 9; it was 7"),
        (
            "<<<2, 64",
            "<<<1, 64",
            "the launch is now `k<<<1, 64>>>  reconvergence: stack`; it was `k<<<2, 64>>>  reconvergence: stack`",
        ),
        (
            ".snapshot",
            ".launch k<<<1, 1>>>(out, 0, 0); .snapshot",
            "there is a further launch: k<<<1, 1>>>  reconvergence: stack",
        ),
    ] {
        assert_eq!(explanation(LOOP, old, new), wanted);
    }
    let padded = LOOP.replace("next:", "next: neg.s32 %x, 1;");
    assert!(
        explanation(&padded, "neg.s32 %x, 1;", "")
            .ends_with("the `neg.s32` before this no longer runs")
    );
    assert!(explanation(STENCIL, "random 1", "random 2").starts_with("image[0] is now "));
}

#[test]
fn an_earlier_turn_of_a_later_line_comes_first() {
    let source = ".kernel k(.u32 a, .u32 b) {
        mov.u32 %i, 0;
    again:
        add.u32 %i, %i, 1;
        setp.eq.u32 %p, %i, a;
        @%p neg.s32 %x, 1;
        setp.eq.u32 %p, %i, b;
        @%p neg.s32 %x, 1;
        setp.lt.u32 %p, %i, 9;
        @%p bra again;
    } .launch k<<<1, 1>>>(1, 1); .launch k<<<1, 1>>>(7, 3); .snapshot;";
    let wanted = "launch 2 (k), block 0, warp 0, at line 8: lane 0 now executes it, in turn 2";
    assert_eq!(explanation(source, "(7, 3)", "(6, 2)"), wanted);
}

#[test]
fn what_is_too_long_is_a_digest_that_still_tells() {
    let source = ".kernel k(.ptr x) {
        mad.u32 %i, %ctaid.x, 32, %tid.x;
        ld.global.u32 %n, [x + %i*4];
        mov.u32 %k, 0;
    again:
        mad.u32 %n, %n, 1664525, 1013904223;
        setp.lt.s32 %p, %n, 0;
        @%p neg.s32 %unused, 1;
        add.u32 %k, %k, 1;
        setp.lt.u32 %p, %k, 100;
        @%p bra again;
        printf \"%u\\n\", %i;
    } .buffer x = u32[3200] random; .launch k<<<100, 32>>>(x); .snapshot;";
    let text = snapshot(source);
    assert_mentions(
        &text,
        &["100 turns, digest", "the other 84 warps", "3,168 more lines, digest"],
    );
    assert!(text.lines().count() < 80, "{text}");
    assert!(
        explanation(source, "1664525", "1664527")
            .starts_with("block 0, warp 0, at line 8: other lanes")
    );
    let last_block =
        "setp.eq.u32 %q, %i, 3199; selp.u32 %s, 0, 0, %q; add.u32 %n, %n, %s; mov.u32 %k, 0;";
    let source = source.replace("mov.u32 %k, 0;", last_block);
    assert!(explanation(&source, "%s, 0, 0", "%s, 1, 0").starts_with("some warps differ"));
    assert!(!snapshot(&source.replace(".snapshot", ".snapshot full")).contains("digest"));
}

#[test]
fn the_order_of_a_switchs_cases_counts() {
    let source = ".kernel k(.u32 first) {
        mov.u32 %case, first; mov.u32 %turn, 0;
    again: brx.idx %case, {zero, one};
    zero: bra next;
    one: bra next;
    next: xor.b32 %case, %case, 1; add.u32 %turn, %turn, 1; setp.lt.u32 %p, %turn, 2; @%p bra again;
    } .launch k<<<1, 1>>>(0); .snapshot;";
    assert!(
        explanation(source, ">>>(0)", ">>>(1)").ends_with("the targets are now 1; they were 0")
    );
}

#[test]
fn options_choose_what_is_kept() {
    let source = format!(
        "{SAXPY}.launch saxpy<<<1, 4>>>(0.5, y, x, 3);
        .snapshot name \"edge\", launch 1, block 3, warp 7, part flow, addresses;
        .snapshot name first, launch 1, buffer y, part buffers;
        .snapshot name \"last\", launch 2, values, reconvergence none, part {{flow, counters}};"
    );
    let folder = stored(&source);
    let texts =
        ["edge", "first", "last"].map(|name| folder.read(&format!("k.sasm.{name}.snapshot")));
    insta::assert_snapshot!("options", texts.join("\n"));
    let program = warpstep::Program::from_path(folder.path("k.sasm")).unwrap();
    assert_eq!(program.named_snapshot("last").unwrap(), texts[2]);
    assert!(program.named_snapshot("other").is_err());
}

#[test]
fn equal_launches_are_written_once() {
    let two = ".launch a<<<1, 1>>>(); .launch b<<<1, 1>>>(); .launch b<<<1, 1>>>();";
    let source =
        format!(".kernel a() {{ ret; }} .kernel b() {{ exit; }} {} .snapshot;", two.repeat(20));
    let text = snapshot(&source);
    assert_mentions(&text, &["the last launch ×2", "the last 2 launches ×20"]);
    assert!(text.lines().count() < 16, "{text}");
    let last = explanation(&source, ".launch b<<<1, 1>>>(); .snapshot", ".snapshot");
    assert!(last.starts_with("a launch is gone"), "{last}");
}

#[test]
fn a_fault_that_is_foreseen_or_under_another_model_is_kept() {
    let lock = fs::read_to_string(repository("programs/21-spin-lock.sasm")).unwrap();
    let text = snapshot(&lock.replace(".snapshot;", ".snapshot reconvergence stack;"));
    assert_mentions(&text, &["fault   deadlock"]);
}

#[test]
fn a_choice_that_keeps_nothing_is_refused() {
    for (options, words) in [
        ("block 4", "no such block"),
        ("block (0, 1)", "no such block"),
        ("warp {0, 8}", "no such warp"),
        ("launch 0", "no such launch"),
        ("launch 2", "no such launch"),
        ("launch other", "no such launch"),
        ("buffer z", "no buffer `z`"),
        ("block 0-3", "a range is written `0..4`"),
        ("block 2..2", "range is empty"),
        ("blocks 1", "did you mean `block`"),
        ("values 1", "takes no value"),
        ("part trace", "not a part"),
        ("part buffers, values", "which is not kept"),
        ("reconvergence volta", "not a reconvergence model"),
        ("name \"../up\"", "part of a file's name"),
        ("name a; .snapshot name A", "stored in one file"),
    ] {
        let folder = Folder::with(&[("k.sasm", &format!("{SAXPY}.snapshot {options};"))]);
        folder.run_line("test k.sasm --update").exits(2).says(words);
        assert_eq!(folder.names(), ["k.sasm"]);
    }
}

#[test]
fn a_snapshot_without_a_program_that_asks_for_it_fails_by_name() {
    let folder = stored(&format!("{SAXPY}.snapshot; .snapshot name edge, block 3;"));
    folder.write("database.snapshot", "of some other tool");
    folder.run_line("test .").exits(0);
    folder.write("k.sasm", format!("{SAXPY}.snapshot;"));
    for command in ["test k.sasm", "test .", "test . --update"] {
        folder.run_line(command).exits(1).says("does not ask for").says("k.sasm.edge.snapshot");
    }
    fs::remove_file(folder.path("k.sasm")).unwrap();
    folder.run_line("test .").exits(1).says("k.sasm.snapshot is gone").says("2 failed");
}

#[test]
fn a_stored_file_survives_an_editor_and_a_later_version_survives_us() {
    let folder = stored(LOOP);
    let text = folder.read("k.sasm.snapshot");
    folder.write("k.sasm.snapshot", format!("\u{feff}{}\r\n", text.replace('\n', " \r\n")));
    folder.run_line("test .").exits(0);
    for cut in (0..text.len()).step_by(97).filter(|&cut| text.is_char_boundary(cut)) {
        folder.write("k.sasm.snapshot", format!("{}<<<<<<< ×0\n{}", &text[..cut], &text[cut..]));
        assert!(matches!(folder.run_line("test k.sasm").status, Some(1 | 2)));
    }
    folder.write("k.sasm.snapshot", text.replace("snapshot 1", "snapshot 2"));
    folder.run_line("test . --update").exits(2).says("reads only `warpstep snapshot 1`");
    assert!(folder.read("k.sasm.snapshot").starts_with("warpstep snapshot 2"));
}

#[test]
fn what_is_skipped_is_never_ok() {
    let folder = stored(&format!("{SAXPY}.snapshot;"));
    let before = folder.read("k.sasm.snapshot");
    let ran =
        folder.run(&["test", "k.sasm", "--update", "--buffer", "y=f32[1000] fill 3.0"]).exits(2);
    ran.says("skipped k.sasm (1 expectation not judged").says("1 snapshot not judged");
    assert_eq!((folder.names().len(), folder.read("k.sasm.snapshot")), (2, before));
    let racy = repository("programs/bugs/race-between-warps.sasm");
    folder.run(&["test", racy.to_str().unwrap(), "--no-check"]).exits(2).says("the checker is off");
}

#[test]
fn ptx_is_kept_by_flags_or_by_a_file_that_includes_it() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    folder.write("k.ptx", folder.run_line("asm k.sasm --emit ptx").exits(0).stdout);
    let script = ".buffer x = f32[8] iota; .launch saxpy<<<1, 8>>>(2.0, x, x, 5); .snapshot;";
    folder.write("k.sasm", format!(".include \"k.ptx\"; {script}"));
    let flags = ["--buffer", "x=f32[8] iota", "--launch", "saxpy<<<1,8>>>(2.0,x,x,5)", "--update"];
    folder.run(&[&["test", "--snapshot", "k.ptx"], &flags[..]].concat()).exits(0);
    folder.run_line("test k.sasm --update").exits(0);
    assert_eq!(folder.read("k.ptx.snapshot"), folder.read("k.sasm.snapshot"));
    assert_mentions(&folder.read("k.ptx.snapshot"), &["0.0, 3.0, 6.0, 9.0, 12.0, 5.0"]);
}

/// The steps are those of `docs/testing.md`.
#[test]
fn a_released_trace_moves_over() {
    let read = |ending| {
        fs::read_to_string(repository(&format!("tests/released/v0_1/calls.{ending}"))).unwrap()
    };
    let folder =
        Folder::with(&[("k.sasm", &(read("sasm") + ".snapshot;\n")), ("k.trace", &read("trace"))]);
    folder.run_line("test . --update").exits(0).says("trace, snapshot");
    assert_eq!(folder.read("k.trace"), read("trace"));
    fs::remove_file(folder.path("k.trace")).unwrap();
    folder.run_line("test k.sasm --update").exits(0).says("1 passed");
    assert_eq!(folder.names(), ["k.sasm", "k.sasm.snapshot"]);
}

#[test]
fn a_nan_is_kept_with_its_bits() {
    let source = ".kernel k(.ptr x) { st.global.b32 [x], 0x7fc00001; } .buffer x = f32[1]; .launch k<<<1, 1>>>(x); .snapshot;";
    assert_mentions(
        &explanation(source, "0x7fc00001", "0x7fc00002"),
        &["x[0] is now nan(0x7fc00002)"],
    );
}
