//! Each flag takes effect, or says that it did not.

use crate::harness::{Folder, SAXPY};

fn saxpy() -> Folder {
    Folder::with(&[("k.sasm", SAXPY)])
}

#[test]
fn a_flag_that_cannot_apply_is_named() {
    let folder = saxpy();
    let runners = ["run", "trace", "check", "compare", "debug -e c", "test"];
    let timers = ["time", "report", "sweep --vary warps=8", "occupancy"];
    for (commands, flag) in [
        (&[&runners[..], &timers].concat()[..], "-D N=8"),
        (&["run", "test", "occupancy"], "-I include"),
        (&["run", "test", "occupancy"], "-X -G"),
        (&["run", "test", "occupancy"], "--nvcc other"),
        (&runners, "--machine hopper"),
        (&runners, "--set sm.warps=8"),
        (&["run", "sweep --vary warps=8"], "--registers 32"),
        (&["sweep --vary warps=8"], "--set sm.warps=16"),
        (&["trace", "report", "time --timeline"], "--block 4"),
        (&["trace", "report", "time --timeline"], "--warp 8-9"),
        (&["trace"], "--line 99"),
        (&["time --timeline"], "--sm 500"),
        (&["time --timeline"], "--cycle 1000000"),
        (&["occupancy"], "--max-steps 9"),
        (&["occupancy"], "--reconvergence none"),
        (&["occupancy"], "--expect y=0"),
    ] {
        let name = flag.split(' ').next().unwrap();
        for command in commands {
            let ran = folder.run_line(&format!("{command} k.sasm {flag}")).exits(0);
            ran.says(&format!("warning: `{name}")).says("` has no effect: ");
        }
    }
    folder.run_line("test . --update").exits(0).says("`--update` has no effect");
    folder.run_line("run k.sasm --jobs 100").exits(0).says("counts as 64");
    folder.run_line("debug k.sasm -e c -e c -e step").exits(0).says("with 1 command left");
}

#[test]
fn a_flag_that_applies_gets_no_warning() {
    let folder = saxpy();
    for line in [
        "run --machine hopper --registers 32 --expect timing.cycles>0",
        "trace --block 3 --warp 7-100 --line 4",
        "time --timeline --sm 0 --cycle 5 --set sm.warps=8",
        "report --block 3 --warp 7 --machine hopper",
        "sweep --vary warps=8,16 --machine hopper",
        "occupancy --registers 32",
        "test --update",
    ] {
        folder.run_line(&format!("{line} k.sasm")).exits(0).never_says("warning");
    }
}

#[test]
fn a_sweep_names_what_it_leaves_out() {
    let ran = saxpy().run_line("sweep k.sasm --vary warps=7-9,16 --expect branches=32").exits(0);
    ran.says("leaves out 7, 9: an SM holds whole blocks, of 8 warps")
        .says("1 expectation on counters");
}
