//! A CUDA program that passes here must pass on a GPU: streams, shared memory, limits and libraries.

use rayon::prelude::*;

use crate::cuda::{copy_of, with};
use crate::harness::{Folder, Ran};

/// The numbers of the lines whose comments list this word.
fn marked(source: &str, word: &str) -> Vec<u64> {
    let has = |line: &str| {
        line.split_once("  // ").is_some_and(|(_, all)| all.split(' ').any(|it| it == word))
    };
    (1..).zip(source.lines()).filter(|(_, line)| has(line)).map(|(number, _)| number).collect()
}

fn findings(folder: &Folder, line: &str) -> Vec<serde_json::Value> {
    folder.run_line(&format!("check --json {line}")).json()["findings"].as_array().unwrap().clone()
}

#[test]
fn edge_arguments_and_printf_text_are_as_on_a_gpu() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    assert_eq!(folder.run_line("run -q edges.cu").exits(0).stdout, folder.read("edges.txt"));
}

#[test]
fn a_wait_is_missing_after_just_the_calls_that_a_gpu_does_not_wait_in() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let recorded = folder.read("blocking.txt");
    let found = findings(&folder, "blocking.cu -- 10");
    assert!(
        found.iter().all(|it| it["kind"] == "missing-wait" && it["buffer"] == "done"),
        "{found:#?}"
    );
    let printed = folder.run_line("run -q blocking.cu -- 10").exits(0).stdout;
    let verdict = |line: &str| {
        let number: u64 = line.split(' ').next().unwrap().parse().unwrap();
        let waits = found.iter().all(|it| it["line"] != number);
        line.replace(", waits", if waits { ", waits\n" } else { ", does not wait\n" })
    };
    assert_eq!(printed.lines().map(verdict).collect::<String>(), recorded);
}

#[test]
fn each_missing_wait_is_named_with_both_lines() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let correct = folder.run_line("check waits.cu -- none").exits(0).says("no findings");
    assert_eq!(correct.stdout, folder.read("waits.txt"));
    for (name, wait) in [
        ("managed", "cudaDeviceSynchronize"),
        ("atomic", "cudaDeviceSynchronize"),
        ("pinned", "cudaStreamSynchronize"),
        ("default", "cudaStreamWaitEvent"),
        ("streams", "cudaStreamWaitEvent"),
        ("constant", "cudaStreamWaitEvent"),
        ("restage", "cudaStreamSynchronize"),
        ("query", "cudaStreamSynchronize"),
        ("file", "cudaStreamSynchronize"),
        ("callback", "cudaStreamSynchronize"),
        ("event", "cudaEventSynchronize"),
        ("printf", "cudaDeviceSynchronize"),
    ] {
        let found = findings(&folder, &format!("waits.cu -- {name}"));
        let [finding] = &found[..] else { panic!("{name}: {found:#?}") };
        let lines = [&finding["other"]["line"], &finding["line"]];
        let lines: Vec<_> = lines.iter().filter_map(|line| line.as_u64()).collect();
        assert_eq!(lines, marked(&folder.read("waits.cu"), name), "{name}");
        assert_eq!(finding["kind"], "missing-wait");
        assert!(finding["help"].as_str().unwrap().contains(wait), "{finding:#?}");
    }
}

#[test]
fn a_wait_is_told_from_what_only_looks_like_one() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    for name in ["wide", "swap", "volatile", "pool", "twice", "relapse"] {
        let found = findings(&folder, &format!("near-misses.cu -- {name}"));
        let line = *marked(&folder.read("near-misses.cu"), name).last().unwrap();
        let last = found.last().unwrap();
        // A finding in a kernel has its CUDA line as its origin.
        let origin = last["origin"].as_str().unwrap_or_default();
        assert!(last["line"] == line || origin.ends_with(&format!(":{line}")), "{last:#?}");
    }
    for name in "prefetch exchange progress callback hand-back beside blocked printers".split(' ') {
        folder.run_line(&format!("check near-misses.cu -- {name}")).exits(7).says("no findings");
    }
}

#[test]
fn the_host_and_kernels_share_memory_and_wait_for_each_other_under_every_tool() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    for command in ["run -q", "check", "time", "report"] {
        let ran = folder.run_line(&format!("{command} together.cu")).exits(0);
        assert!(ran.stdout.starts_with(&folder.read("together.txt")), "{command}: {}", ran.said());
    }
}

#[test]
fn a_kernel_that_gets_no_help_is_still_a_deadlock() {
    let source = r#"#include <cstdio>
        __global__ void spin(volatile int *flag) { while (!*flag) {} }
        __global__ void count(volatile int *flag) { while (!*flag) flag[1] = flag[1] + 1; }
        int main(int, char **argv) {
            int *flag;
            cudaMallocManaged(&flag, 8);
            (argv[1][0] == 's' ? spin : count)<<<1, 1>>>(flag);
            if (argv[2]) *(volatile int *)flag = 1;
            puts(cudaGetErrorName(cudaDeviceSynchronize()));
        }"#;
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    let run = |arguments| {
        folder.run_line(&format!("run -q --max-steps 3e7 k.cu -- {arguments}")).exits(0)
    };
    assert_eq!(run("spin").says("error[deadlock]").stdout, "cudaErrorLaunchTimeout\n");
    assert_eq!(run("count").says("error[step-limit]").stdout, "cudaErrorLaunchTimeout\n");
    for helped in ["spin helped", "count helped"] {
        assert_eq!(run(helped).never_says("error").stdout, "cudaSuccess\n");
    }
}

#[test]
fn the_limits_of_a_gpu_hold() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let limits = "registers stack raised-stack shallow alloca small-alloca heap raised-heap sms";
    let run = |limit| folder.run_line(&format!("run -q limits.cu -- {limit}")).exits(0).stdout;
    assert_eq!(limits.split(' ').map(run).collect::<String>(), folder.read("limits.txt"));
    folder
        .run_line("check limits.cu -- stack")
        .exits(1)
        .says("[stack-overflow]")
        .says("cudaLimitStackSize");
    let fewer = folder.run_line("run -q limits.cu -X -maxrregcount=64 -- registers").exits(0);
    assert_eq!(fewer.stdout, "0 1 registers: cudaSuccess cudaSuccess 0\n");
    let line = "occupancy limits.cu --kernel hungry --block 256 --machine hopper";
    folder.run_line(line).exits(0).says("2 blocks");
}

#[test]
fn what_does_not_build_for_a_gpu_does_not_run() {
    let source = "__global__ void k(float *x) {
            __shared__ float tile[128][128];
            tile[threadIdx.x][1] = 3;
            __syncthreads();
            *x = tile[1][threadIdx.x];
        }
        int main() { return 7; }";
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    for line in ["run k.cu", "run k.cu --buffer x=f32[1] --launch k<<<1,1>>>(x)"] {
        folder
            .run_line(line)
            .exits(2)
            .says("does not build for a GPU")
            .says("too much shared data");
    }
}

#[test]
fn the_heap_is_checked_like_other_memory() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let correct = folder.run_line("check heap.cu -- none").exits(0).never_says("warning");
    assert_eq!(correct.stdout, "2016 4032\n");
    let source = folder.read("heap.cu");
    for (mistake, words) in [
        ("overrun", "error[out-of-bounds]"),
        ("stale", "error[use-after-free]"),
        ("twice", "error[invalid-free]"),
        ("unwritten", "error[uninitialized]"),
        ("race", "error[race]"),
        ("leak", "warning[leak]"),
    ] {
        let told = folder.run_line(&format!("check heap.cu -- {mistake}")).says(words);
        let lines =
            marked(&source, mistake).into_iter().map(|at| source.lines().nth(at as usize - 1));
        lines.fold(told, |told, line| told.says(line.unwrap().trim()));
    }
}

#[test]
fn causes_in_the_host_code_are_named() {
    let source = r#"#include <cooperative_groups.h>
        #include <new>
        struct Shape { __host__ __device__ virtual int area() const { return 1; } };
        struct Dot : Shape { __host__ __device__ int area() const override { return 0; } };
        __global__ void build(Shape *at) { new (at) Dot; }
        __global__ void measure(Shape *shape, int *out) { *out = shape->area(); }
        __global__ void hoard(void **kept) { *kept = malloc(6 << 20); }
        __global__ void meet() { cooperative_groups::this_grid().sync(); }
        int main(int, char **argv) {
            Shape *shape, own;
            cudaMalloc(&shape, 16);
            cudaMemcpy(shape, &own, sizeof own, cudaMemcpyHostToDevice);
            if (argv[1][0] == 'v') measure<<<1, 1>>>(shape, (int *)(shape + 1));
            if (argv[1][0] == 'g') meet<<<2, 1>>>();
            if (argv[1][0] == 'h') hoard<<<1, 1>>>((void **)shape);
            if (argv[1][0] == 'l') return cudaMalloc(&shape, 5ull << 30);
            cudaDeviceSynchronize();
        }"#;
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    folder.run_line("check k.cu -- virtual").exits(1).says("host's vtable").says("1 finding in");
    folder.run_line("check k.cu -- grid").exits(1).says("cudaLaunchCooperativeKernel");
    folder.run_line("run k.cu -- heap").exits(0).says("kernels use 75% of the heap");
    folder.run_line("run k.cu -- large").exits(2).says("fails by a limit of the emulator");
}

#[test]
fn launches_may_block_and_may_come_from_a_global_constructor() {
    let first = r#"#include <cstdio>
        __global__ void first() { printf("first "); }
        struct Early { Early() { first<<<1, 1>>>(); printf("host "); } } early;
        void later();
        int main() { later(); return cudaDeviceSynchronize() == cudaSuccess; }"#;
    let second =
        "__global__ void second(int *p) { *p = 1; }\nvoid later() { second<<<1, 1>>>(0); }";
    let Some(folder) = with(&[("a.cu", first), ("b.cu", second)]) else { return };
    let ran = folder.run_line("run -q a.cu b.cu").exits(0).says("b.cu:1");
    assert_eq!(ran.stdout, "host first ");
    let output = folder.command(&["run", "a.cu", "b.cu"]).env("CUDA_LAUNCH_BLOCKING", "1").output();
    assert_eq!(Ran::from(output.unwrap()).exits(0).stdout, "first host ");
}

#[test]
fn host_code_may_be_built_with_address_sanitizer() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let line = "check waits.cu -X -Xcompiler=-fsanitize=address --";
    assert_eq!(folder.run_line(&format!("{line} none")).exits(0).stdout, folder.read("waits.txt"));
    folder.run_line(&format!("{line} managed")).exits(1).says("1 finding in");
}

#[test]
fn what_is_left_out_is_refused_once_by_its_everyday_name() {
    let launch =
        "int main() { int *x; cudaMalloc(&x, 4); k<<<2, 1>>>(x); k<<<2, 1>>>(x); abort(); }";
    for (flags, name, code) in [
        (
            "",
            "graphs",
            "int main() { cudaGraph_t g; cudaGraphCreate(&g, 0); cudaGraphDestroy(g); abort(); }"
                .into(),
        ),
        (
            "",
            "textures",
            format!("__global__ void k(int *x) {{ *x = tex1Dfetch<int>(*x, 0); }} {launch}"),
        ),
        (
            "-X -rdc=true",
            "dynamic parallelism",
            format!("__global__ void k(int *x) {{ if (x) k<<<1, 1>>>(0); }} {launch}"),
        ),
        (
            "-X -arch=compute_90",
            "thread block clusters",
            format!("__global__ void __cluster_dims__(2) k(int *) {{}} {launch}"),
        ),
        (
            "-X -lcuda",
            "the driver API",
            "extern \"C\" int cuInit(int); int main() { return cuInit(0); }".into(),
        ),
        (
            "-X -lcublas",
            "cuBLAS",
            "extern \"C\" int cublasCreate_v2(void *); int main() { return cublasCreate_v2(0); }"
                .into(),
        ),
    ] {
        let Some(folder) = with(&[("k.cu", &format!("#include <cstdlib>\n{code}"))]) else {
            return;
        };
        let ran = folder.run_line(format!("check k.cu {flags}").trim()).exits(2);
        let said =
            ran.says(&format!("it needs {name}")).says("k.cu:2").never_says("no findings").said();
        assert_eq!(
            (said.matches("error").count(), said.matches("warning").count()),
            (1, 0),
            "{said}"
        );
    }
}

#[test]
fn libcudacxx_and_thrust_work_with_hoppers_instructions() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let ran =
        folder.run_line("check libcudacxx.cu -X -arch=compute_90").exits(0).says("no findings");
    assert!(ran.stdout.ends_with("\nok\n"), "{}", ran.stdout);
    folder.write("k.cu", "#include <thrust/device_vector.h>
        #include <thrust/sort.h>
        struct Twice { __device__ int operator()(int x) const { return 2 * x + 7; } };
        struct ByDigit { __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; } };
        int main() {
            thrust::device_vector<int> a(5000, 1), b(5000);
            a[4000] = 2;
            thrust::transform(a.begin(), a.end(), b.begin(), Twice{});
            thrust::sort(b.begin(), b.end(), ByDigit{});
            return b[0];
        }");
    folder.run_line("check k.cu -X -arch=compute_90").exits(11).says("no findings");
}

/// `learners/` has pairs of programs, of which one has a mistake, and `learners.txt` their runs on
/// an H100.
#[test]
fn learners_programs_pass_if_they_did_on_a_gpu() {
    // `docs/cuda.md` says why these cannot be seen.
    const MISSED: [&str; 2] = ["callback-chunks-bad.cu", "mailbox-flag-bad.cu"];
    let Some(folder) = copy_of("tests/cuda/learners") else { return };
    let runs: Vec<_> = include_str!("cuda/learners.txt").split("== ").skip(1).collect();
    assert_eq!(runs.len(), folder.names().len());
    runs.into_par_iter().for_each(|run| {
        let (name, printed) = run.split_once('\n').unwrap();
        let ran = folder.run_line(&format!("check {name}"));
        if let Some(printed) = printed.strip_suffix("exit 0\n") {
            assert_eq!(ran.exits(0).never_says("warning").stdout, printed, "{name}");
        } else if MISSED.contains(&name) {
            ran.exits(0);
        } else {
            ran.exits(1).says("// here");
        }
    });
}
