//! No output replaces a source or an input, and a closed pipe hides no verdict.

use std::io::Read;
use std::process::Stdio;

use crate::harness::process::Running;
use crate::harness::{Folder, SAXPY};

/// Each way to write a file, without the file's name.
const WRITERS: [&str; 6] = [
    "test k.sasm --junit",
    "time k.sasm --perfetto",
    "sweep k.sasm --vary warps=8,16 --plot",
    "report k.sasm -o",
    "report k.sasm --graph",
    "report k.sasm --lanes",
];

#[test]
fn a_source_is_never_replaced() {
    for source in ["k.sasm", "other.sasm", "other.PTX", "main.cu", "common.h", "gpu.toml"] {
        let folder = Folder::with(&[("k.sasm", SAXPY), (source, SAXPY)]);
        let before = folder.names();
        for writer in WRITERS {
            folder.run_line(&format!("{writer} {source}")).exits(2).says("is a source");
        }
        folder.run(&["debug", "k.sasm", "-e", &format!("screen {source}")]).exits(2);
        assert_eq!((folder.read(source).as_str(), folder.names()), (SAXPY, before));
    }
}

#[test]
fn an_input_is_never_replaced_whatever_its_name() {
    let program = format!("{SAXPY}.include \"part.inc\"; .buffer extra = u8 \"data.txt\";");
    let inputs = [("part.inc", ".const N = 1;"), ("data.txt", "1 2 3")];
    let folder = Folder::with(&[("k.sasm", &program), inputs[0], inputs[1], ("sub/file", "")]);
    for (input, text) in inputs {
        for writer in WRITERS {
            folder.run_line(&format!("{writer} sub/../{input}")).exits(2).says("an input of this");
        }
        assert_eq!(folder.read(input), text);
    }
    folder.run_line("run k.sasm --save y=data.txt").exits(2).says("an input of this run");
}

#[test]
fn a_buffer_can_be_saved_to_the_file_that_it_came_from() {
    let double = ".kernel k(.ptr a) { ld.global.u32 %x, [a]; red.global.add.u32 [a], %x; }
        .buffer a = u32 \"a.txt\"; .launch k<<<1, 1>>>(a);";
    let folder = Folder::with(&[("k.sasm", double), ("a.txt", "21")]);
    folder.run_line("run k.sasm --save a=a.txt").exits(0);
    assert_eq!(folder.read("a.txt"), "42\n");
}

#[test]
fn two_outputs_cannot_share_a_file() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    for line in ["run k.sasm --save x=o.npy --save y=./o.npy", "report k.sasm -o o --graph o"] {
        folder.run_line(line).exits(2).says("two outputs");
    }
    assert_eq!(folder.names(), ["k.sasm"]);
}

#[test]
#[cfg(unix)]
fn a_link_is_followed_and_stays_a_link() {
    let folder = Folder::with(&[("k.sasm", SAXPY), ("old.xml", "")]);
    for (link, target) in [("harmless.xml", "k.sasm"), ("latest.xml", "old.xml")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    folder.run_line("test k.sasm --junit harmless.xml").exits(2).says("is a source");
    folder.run_line("test k.sasm --junit latest.xml").exits(0);
    assert!(folder.path("latest.xml").is_symlink() && folder.read("old.xml").contains("testcase"));
    assert_eq!(folder.read("k.sasm"), SAXPY);
}

/// Reads one byte of a long trace, as `head` might, and gives the exit status.
fn trace_into_closed_pipe(folder: &Folder, flags: &[&str]) -> Option<i32> {
    let mut command = folder.command(&[&["trace", "k.sasm"], flags].concat());
    let mut running = Running::start_as_it_is(command.stdout(Stdio::piped()).stderr(Stdio::null()));
    running.child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    running.wait().code()
}

#[test]
fn a_closed_pipe_ends_only_a_trace_that_has_nothing_left_to_do() {
    let count = ".kernel k(.ptr total) { red.global.add.u32 [total], 1; }
        .buffer total = u32[1] fill 0; .launch k<<<20000, 32>>>(total);";
    let folder = Folder::with(&[("k.sasm", count)]);
    assert_eq!(trace_into_closed_pipe(&folder, &["--expect=total = 7"]), Some(1));
    assert_eq!(trace_into_closed_pipe(&folder, &["--expect=total = 640000"]), Some(0));
    assert_eq!(trace_into_closed_pipe(&folder, &["--save=total=total.txt"]), Some(0));
    assert_eq!(folder.read("total.txt"), "640000\n");
    let for_days = "--launch=k<<<2000000000, 32>>>(total)";
    assert_eq!(trace_into_closed_pipe(&folder, &[for_days]), Some(0));
}

#[test]
fn leaving_the_debugger_early_is_no_success_for_a_flag() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    folder.run_line("debug k.sasm -e step").exits(0);
    folder.run_line("debug k.sasm -e step --expect y[0]=9").exits(2).says("left before its end");
    folder.run_line("debug k.sasm -e step --save y=y.npy").exits(2).says("nothing was saved");
}
