//! `warpstep compare`.

use crate::harness::Folder;

#[test]
fn short_circuit_parts_from_the_stack() {
    let folder = Folder::with(&[("k.sasm", include_str!("../programs/22-short-circuit.sasm"))]);
    insta::assert_snapshot!(folder.run(&["compare", "k.sasm"]).exits(0).stdout);
}

#[test]
fn a_spin_lock_deadlocks_only_on_the_stack() {
    let folder = Folder::with(&[("k.sasm", include_str!("../programs/21-spin-lock.sasm"))]);
    let json = folder.run(&["compare", "k.sasm", "--json", "--max-steps=1e7"]).exits(0).json();
    let faults: Vec<_> =
        json["models"].as_array().unwrap().iter().map(|row| row["fault"].as_str()).collect();
    assert_eq!(faults, [Some("deadlock"), None, None]);
}

#[test]
fn results_that_depend_on_the_model_are_named() {
    let source = ".kernel k(.ptr out) {
        setp.lt.u32 %low, %tid.x, 4;
        @%low bra join;
        mov.u32 %unused, 0;
    join:
        activemask.b32 %mask;
        st.global.b32 [out + %tid.x*4], %mask;
    }
    .buffer out = u32[32];
    .launch k<<<1, 32>>>(out);";
    let json =
        Folder::with(&[("k.sasm", source)]).run(&["compare", "k.sasm", "--json"]).exits(0).json();
    assert!(json["models"][1]["differs_at"].is_null());
    assert_eq!(json["models"][2]["differs_at"], "out[0]");
    assert_eq!(json["models"][2]["parting"]["after"], 3);
}

const TURNS: &str = ".const TURNS = 2;
.kernel k(.ptr out) {
    mov.u32 %i, 0;
again:
    add.u32 %i, %i, 1;
    setp.lt.u32 %more, %i, TURNS;
    @%more bra again;
    st.global.u32 [out + %tid.x*4], %i;
}
.buffer out = u32[8];
.launch k<<<1, 4>>>(out);
.launch k<<<1, 8>>>(out);";

#[test]
fn settings_are_shown_launch_by_launch() {
    let folder = Folder::with(&[("k.sasm", TURNS)]);
    insta::assert_snapshot!(
        folder.run_line("compare k.sasm --vary TURNS=2,3 --warp-size 8").exits(0).stdout
    );
    let json = folder
        .run_line("compare k.sasm --json --vary warp-size=4,8 --vary first=taken,most")
        .exits(0)
        .json();
    assert_eq!(json["runs"][1]["label"], "warp-size=8, most");
    assert_eq!(
        [0, 1].map(|run| json["runs"][run]["launches"][1]["cycles"].as_u64()),
        [Some(16), Some(8)]
    );
}

#[test]
fn two_files_part_where_they_do_something_else_and_not_where_they_only_look_different() {
    let renamed = format!("// A remark.\n{}", TURNS.replace("%i", "%turn"));
    let longer = TURNS.replace("%i;\n}", "%i;\nwork 1;\n}");
    let folder = Folder::with(&[("a.sasm", TURNS), ("b.sasm", &renamed), ("c.sasm", &longer)]);
    let ran = folder.run_line("compare a.sasm b.sasm c.sasm").exits(0);
    ran.says("a.sasm and b.sasm issue the same")
        .says("after 8 instructions")
        .says("issues no more");
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let folder = Folder::with(&[("k.sasm", TURNS)]);
    folder.run_line("compare k.sasm --vary TURN=1,2").exits(2).says("there is no `TURN` to vary");
    folder.run_line("compare k.sasm --vary TURNS=1").exits(2).says("two values");
    folder.run_line("compare k.sasm --vary TURNS=1,2 --vary shuffle=1-3").exits(2).says("in step");
    folder.run_line("compare k.sasm --vary first=left,right").exits(2).says("the sides are");
}

#[test]
fn seeds_are_sorted_into_outcomes() {
    let folder = Folder::with(&[
        ("hello.sasm", include_str!("../programs/01-hello.sasm")),
        ("race.sasm", include_str!("../programs/bugs/race-between-warps.sasm")),
        ("scan.sasm", include_str!("../programs/17-scan.sasm")),
    ]);
    insta::assert_snapshot!(
        folder.run_line("compare hello.sasm --vary shuffle=1-6").exits(0).stdout
    );
    folder.run_line("compare race.sasm --vary shuffle=1-20").says("depends on the order");
    folder.write(
        "told.sasm",
        r#".kernel k() { .shared .u32 s; st.shared.u32 [s], %tid.x; ld.shared.u32 %s, [s];
        printf "%u\n", %s; } .launch k<<<1, 4>>>();"#,
    );
    folder
        .run_line("compare told.sasm --vary shuffle=1-9")
        .says("The output or the ending depends");
    folder.run_line("compare scan.sasm --vary shuffle=1-20").exits(0).says("20 seeds, 1 outcome.");
}

#[test]
fn sweep_varies_a_constant_the_model_and_the_warp_size() {
    let folder = Folder::with(&[
        ("k.sasm", TURNS),
        ("or.sasm", include_str!("../programs/22-short-circuit.sasm")),
    ]);
    let issued = |line: &str| {
        let json = folder.run_line(&format!("sweep --json {line}")).exits(0).json();
        Vec::from_iter(
            json["rows"].as_array().unwrap().iter().map(|row| row["issued"].as_u64().unwrap()),
        )
    };
    assert_eq!(issued("k.sasm --vary TURNS=1-3"), [10, 16, 22]);
    assert_eq!(issued("or.sasm --vary join=none,10=then"), [12, 10]);
    assert_eq!(issued("k.sasm --vary warp-size=4-16*2"), [24, 16, 16]);
    assert_eq!(issued("or.sasm --vary reconvergence=stack,independent,none"), [12, 10, 14]);
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn whole_cuda_programs_are_compared_too() {
    if !crate::harness::has_tool("nvcc") {
        return;
    }
    let source = "#include <cstdio>
        __global__ void k(int *x) { x[threadIdx.x] = threadIdx.x % 2 ? VALUE : 0; printf(\"%d\\n\", threadIdx.x); }
        int main() { int *x; cudaMalloc(&x, 16); k<<<1, 4>>>(x); cudaDeviceSynchronize(); cudaFree(x); }";
    let folder = Folder::with(&[("k.cu", source)]);
    folder
        .run_line("compare k.cu --vary VALUE=1,2")
        .exits(0)
        .says("differ at byte 4 of x: 0x2, not 0x1, and at 1 more");
    folder
        .run_line("compare k.cu -D VALUE=1")
        .exits(0)
        .says("stack and none issue the same instructions");
    folder
        .run_line("compare k.cu -D VALUE=1 --vary shuffle=1-4")
        .exits(0)
        .says("Memory is the same");
    folder.run_line("run k.cu -D VALUE=1 --branches").exits(0).says("lanes of a partial warp");
}
