//! Whoever gives CUDA source is answered in its terms: its lines, its variables and its types.

use std::collections::BTreeSet;

use crate::cuda::{copy_of, with};
use crate::harness::Folder;

const RACE: &str = "__device__ void count(int *total) {
    atomicAdd(total, 1);
}
__global__ void k(int *out) {
    if (threadIdx.x % 2 == 0) count(out);
    out[1 + threadIdx.x] = out[0];
}
";
const LAUNCH: [&str; 4] = ["--buffer", "out=s32[65] fill 0", "--launch", "k<<<1,64>>>(out)"];

#[test]
fn each_pitfall_is_explained_and_its_twin_is_clean() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let source = folder.read("pitfalls.cu");
    let line = |text| source.lines().position(|line| line.contains(text)).unwrap() + 1;
    for (name, heading, words) in [
        ("mask", "warning[inactive-lane]", "if (t & 1) v = work(t);"),
        ("carve", "error[misaligned]", "8-byte store at pool[3]\n"),
        ("padded", "error[misaligned]", "16-byte load at rows[3][0]\n"),
        ("fields", "error[race]", "race on out[2].y between"),
        ("overrun", "error[out-of-bounds]", "stack[8] is out of bounds: `stack` has 8 elements"),
        ("return", "error[uninitialized]", &format!("return at line {}", line("t >= n) return"))),
        ("one-warp", "warning[barrier-divergence]", "if (!Right) __syncthreads();"),
        ("trips", "warning[barrier-divergence]", "out[threadIdx.x] = sum;"),
        ("last-block", "warning[race]", "read with no fence"),
        ("volatile", "error[race]", "parts[blockIdx.x] = 1;"),
        ("reset", "error[race]", "race on tickets"),
        ("argmax", "error[race]", "`__threadfence()` is no barrier"),
        ("restrict", "error[stale-read]", "drop `__restrict__`"),
        ("ampersand", "error[host-pointer]", "the pointer `out`: drop the `&`"),
        ("symbol", "error[host-pointer]", "cudaGetSymbolAddress"),
        ("tail", "warning[uninitialized]", "16 bytes of `fresh` that nothing has written"),
        (
            "short-copy",
            "error[uninitialized]",
            &format!("line {} copied 100 of 400 bytes", line("cudaMemcpy(to")),
        ),
        ("null", "error[out-of-bounds]", &format!("cudaMalloc at line {} failed", line("(&huge"))),
    ] {
        let status = i32::from(heading.starts_with("error"));
        let told = folder.run_line(&format!("check pitfalls.cu -- {name} wrong")).exits(status);
        told.says(heading).says(words).never_says(".ptx").never_says("no findings");
        let twin = folder.run_line(&format!("check pitfalls.cu -- {name} right")).exits(0);
        twin.says("no findings").never_says("warning");
    }
    // A debug build calls a function for each atomic, and keeps more in its frames.
    let debug = |rest: &str| folder.run_line(&format!("check -X -G pitfalls.cu -- {rest}"));
    debug("overrun wrong").exits(1).says("`stack` has 8 elements");
    debug("argmax wrong").exits(1).says("atomicMax(top, i);").never_says(".hpp");
    debug("volatile wrong").exits(1).says("parts[blockIdx.x] = 1;");
    debug("reset wrong").exits(1).says("race on tickets");
    debug("struct wrong").exits(1).says("own.mass");
    let fault = folder.run_line("run -X -G pitfalls.cu -- counter wrong");
    fault.says("atomicMax(top, i);").never_says(".ptx");
    for name in ["overrun", "argmax", "last-block", "one-warp", "return", "reset", "struct"] {
        debug(&format!("{name} right")).exits(0).says("no findings");
    }
}

#[test]
fn libraries_that_work_in_place_are_clean() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let ran = folder.run_line("check in_place.cu").exits(0).says("no findings");
    assert_eq!(ran.stdout, "0x780 16385\n16000\n16000\n");
}

#[test]
fn the_debugger_prints_what_the_kernel_does() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let printed = folder.run_line("run --quiet variables.cu").exits(0).stdout;
    let source = folder.read("variables.cu");
    let shows = (1..).zip(source.lines()).filter_map(|(number, line)| {
        Some((number, line.trim().strip_prefix("SHOW(")?.strip_suffix(");")?.split_once(", ")?))
    });
    let mut told = Vec::new();
    for (number, (a, b)) in shows {
        let stop = format!("continue\nprint {a}\nprint {b}\n");
        folder.write("commands", format!("break {number}\n{}", stop.repeat(12)));
        let transcript = folder.run_line("debug variables.cu --script commands").stdout;
        for stop in transcript.split("(warpstep) continue\nbreakpoint").skip(1) {
            let lanes = stop.lines().nth(1).unwrap().split_whitespace().nth(3).unwrap();
            let answers: Vec<Vec<_>> = (stop.split("(warpstep) ").skip(1).take(2))
                .map(|answer| {
                    answer.rsplit_once(['=', ':']).unwrap().1.split_whitespace().collect()
                })
                .collect();
            for (lane, _) in lanes.chars().enumerate().filter(|(_, mark)| *mark != '·') {
                let [x, y] = [0, 1].map(|at| answers[at][lane % answers[at].len()]);
                told.push(format!("{number} {lane} {a} {x} {b} {y}"));
            }
        }
    }
    let mut printed: Vec<_> = printed.lines().collect();
    assert!(printed.iter().map(|line| line.split(' ').next()).collect::<BTreeSet<_>>().len() > 10);
    printed.sort_unstable();
    told.sort_unstable();
    assert_eq!(told, printed);
}

#[test]
fn a_logic_bug_shows_on_the_screen() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let commands =
        "break 11 if threadIdx.x == 0 && j == 2; continue; print best; next; screen; who best[2];
        print in[row * per..row * per + 3]; print k; reverse-next; watch best[2]; continue; who pos;
        delete; break 12 if best[pos] > 0; continue; break 14 if total > 0; print best[; print v.x";
    folder.write("commands", commands.replace(';', "\n"));
    insta::assert_snapshot!(folder.run_line("debug top_three.cu -x commands").exits(2).stdout);

    let optimised = folder.run(&[
        "debug",
        "top_three.cu",
        "-X",
        "-lineinfo",
        "-e",
        "info variables",
        "-e",
        "p pos",
    ]);
    optimised
        .says("per = 8\noptimised out: best, row, j, v, pos, k")
        .says("`pos` is optimised out");
    // Scripts that name registers were written for the optimised code.
    let register = |flags: &[&str]| {
        let commands = ["debug", "top_three.cu", "-e", "break 14", "-e", "c", "-e", "print %r3"];
        folder.run(&[&commands, flags].concat()).stdout
    };
    assert_eq!(register(&[]), register(&["-X", "-lineinfo"]));
    assert_ne!(register(&[]), register(&["-X", "-G"]));
}

#[test]
fn findings_calls_and_pictures_go_by_the_source() {
    let Some(folder) = with(&[("k.cu", RACE)]) else { return };
    let run = |words: &[&str]| folder.run(&[words, &LAUNCH].concat());
    run(&["check", "k.cu"])
        .exits(1)
        .says("--> k.cu:")
        .says("atomicAdd(total, 1);")
        .never_says("ptx");
    let commands = [
        "-e",
        "break count",
        "-e",
        "c",
        "-e",
        "bt",
        "-e",
        "up",
        "-e",
        "p out[0]",
        "-e",
        "delete",
        "-e",
        "c",
    ];
    let session = run(&[&["debug", "k.cu"], &commands[..]].concat());
    session
        .says("▶#0  count at k.cu:2\n #1  k at k.cu:5")
        .says("error[race]")
        .never_says("ptx")
        .never_says(".hpp");

    run(&["report", "k.cu", "--graph", "graph.svg", "--lanes", "lanes.svg"]).exits(1);
    for picture in ["graph.svg", "lanes.svg"] {
        let svg = folder.read(picture);
        let labels =
            svg.split("</text>").filter(|it| picture == "graph.svg" || it.contains("\"middle\""));
        let numbers = labels.flat_map(|it| it.rsplit('>').next().unwrap().split([' ', '–']));
        let lines: BTreeSet<u32> = numbers.filter_map(|it| it.parse().ok()).collect();
        assert!(lines.contains(&6) && lines.last() <= Some(&7), "{picture}: {lines:?}");
    }
}

/// As Numba and Triton write it.
#[test]
fn any_ptx_goes_by_its_source_if_that_can_be_read() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"/elsewhere/fill.py\"
        .visible .entry k(.param .u64 out) { .reg .b64 %rd1;
        .loc 1 2 4
        ld.param.u64 %rd1, [out];
        st.global.u32 [%rd1+400], 1;
        ret; }";
    let folder = Folder::with(&[("k.ptx", ptx)]);
    let run = || folder.run(&[&["run", "k.ptx"], &LAUNCH[..]].concat()).exits(1);
    run().says("--> k.ptx:8").says("(/elsewhere/fill.py:2)");
    folder.write("fill.py", "def k(out):\n    out[100] = 1\n");
    run()
        .says("--> fill.py:2")
        .says("out[100] = 1")
        .says("k.ptx:8 has `st.global.u32 [%rd1+400], 1;`");
    // Broken debug information takes only the variables away.
    folder.write("k.ptx", format!("{ptx}\n.section .debug_info\n{{\n.b32 900\n.b8 2, 0\n}}\n"));
    let session =
        folder.run(&[&["debug", "k.ptx", "-e", "p i", "-e", "p out[1]"], &LAUNCH[..]].concat());
    session.says("the debug information is broken").says("out[1] = 0");
}
