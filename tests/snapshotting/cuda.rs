//! Snapshots of CUDA source. These tests need nvcc.

use std::fs;

use crate::harness::{Folder, assert_mentions, has_tool};

const PROGRAM: &str = r#"#include <cassert>
#include <cstdio>
// warpstep: .snapshot;
static __device__ __noinline__ float twice(float x) { return 2 * x; }

namespace {
__global__ void scale(float *x, int n) {
    assert(n > 0);
    if (threadIdx.x < n) x[threadIdx.x] = twice(x[threadIdx.x]);
}
}

int main() {
    float *data, host[4] = {1, 2, 3, 4};
    cudaMalloc(&data, sizeof host);
    cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice);
    for (int i = 0; i < 5; i++) scale<<<1, 32>>>(data, 3);
    cudaFree(data);
    puts("the host's last words");
    return 0;
}
"#;

#[test]
fn a_whole_programs_launches_are_kept_whatever_its_file_is_called() {
    if !has_tool("nvcc") {
        return;
    }
    let folder = Folder::with(&[("a.cu", PROGRAM), ("unasked.cu", "not even CUDA")]);
    folder.run_line("test . --update").exits(0).says("1 updated").never_says("last words");
    let text = folder.read("a.cu.snapshot");
    assert_mentions(&text, &["the last launch ×5", "call.uni twice", "32.0, 64.0, 96.0, 4.0"]);

    fs::remove_file(folder.path("a.cu")).unwrap();
    fs::rename(folder.path("a.cu.snapshot"), folder.path("other.cu.snapshot")).unwrap();
    let reformatted =
        PROGRAM.replace("cudaMalloc(&data, ", "cudaMalloc( // not cudaMallocManaged(&x\n&data,\n");
    folder.write("other.cu", format!("// A comment.\n\n{reformatted}"));
    folder.run_line("test .").exits(0);

    folder.write(
        "other.cu",
        PROGRAM.replace("(data, 3)", "(data, 4)").replace("return 0", "return 3"),
    );
    let ran = folder.run_line("test .").exits(1).says("exited with status 3").says("last words");
    ran.says("launch 1 (").says("block 0, warp 0, at other.cu:9: lane 3 no longer jumps");
}

#[test]
fn buffers_are_kept_with_what_the_host_wrote_between_launches_and_not_after() {
    if !has_tool("nvcc") {
        return;
    }
    let program = "// warpstep: .snapshot;
        __global__ void bump(int *x) { x[0] += 1; }
        int main() {
            int *plain, *managed;
            cudaMalloc(&plain, 40000);
            cudaMallocManaged(&managed, 40000);
            cudaMemset(plain, 0, 40000);
            for (int i = 0; i < 3; i++) {
                bump<<<1, 1>>>(plain);
                bump<<<1, 1>>>(managed);
                cudaDeviceSynchronize();
                managed[9999 - i] = 70 + i;
                cudaMemcpy(plain + 9999 - i, managed + 9999 - i, 4, cudaMemcpyDefault);
            }
            cudaFree(plain);
            cudaFree(managed);
        }";
    let folder = Folder::with(&[("k.cu", program)]);
    folder.run_line("test . --update").exits(0);
    let text = folder.read("k.cu.snapshot");
    for name in ["plain", "managed"] {
        let first = format!("{name}[0..8] = 3, 0,");
        assert_mentions(
            &text,
            &[&first, &format!("{name}[9992..10000] = 0, 0, 0, 0, 0, 0, 71, 70")],
        );
    }
}

#[test]
fn a_sasm_file_can_include_cuda_source() {
    if !has_tool("nvcc") {
        return;
    }
    let kernel = "__global__ void fill(int *x) { x[threadIdx.x] = BY * threadIdx.x; }";
    let driver = ".include \"fill.cu\"; .buffer x = s32[4]; .launch fill<<<1, 4>>>(x); .snapshot;";
    let folder = Folder::with(&[("fill.cu", kernel), ("k.sasm", driver)]);
    folder.run_line("test . -D BY=-5 --update").exits(0).never_says("no effect");
    assert_mentions(&folder.read("k.sasm.snapshot"), &["x[0..4] = 0, -5, -10, -15"]);
}

#[test]
fn allocations_on_one_line_keep_their_names() {
    if !has_tool("nvcc") {
        return;
    }
    let source = "// warpstep: .snapshot;
        __global__ void k(int *a, int *b) { *a = 1; *b = 2; }
        int main() { int *one, *two;
            cudaMalloc(&one, 4); cudaMalloc((void **)&two, 4);
            k<<<1, 1>>>(one, two); cudaDeviceSynchronize(); cudaFree(one); cudaFree(two); }";
    let folder = Folder::with(&[("k.cu", source)]);
    folder.run_line("test k.cu --update").exits(0);
    assert_mentions(&folder.read("k.cu.snapshot"), &["one[0..1] = 1", "two[0..1] = 2"]);
}
