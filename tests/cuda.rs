//! Whole CUDA programs. Nearly all of these tests need nvcc.

use std::fs;
use std::path::Path;

use crate::harness::{Folder, Ran, has_tool};

/// A folder that starts as a copy of one of the repository's.
pub fn copy_of(folder: &str) -> Option<Folder> {
    let copy = Folder::with(&[]);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    for file in entries.filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        copy.write(name, fs::read(file.path()).unwrap());
    }
    has_tool("nvcc").then_some(copy)
}

pub fn with(files: &[(&str, &str)]) -> Option<Folder> {
    has_tool("nvcc").then(|| Folder::with(files))
}

fn nvcc(folder: &Folder, line: &str) -> String {
    let mut nvcc = std::process::Command::new("nvcc");
    let output = nvcc.args(line.split(' ')).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn without_nvcc_it_says_how_to_get_one() {
    let folder = Folder::with(&[("k.cu", "int main() {}")]);
    let output = folder.command(&["run", "k.cu"]).env("PATH", "").output().unwrap();
    Ran::from(output).exits(2).says("cannot find nvcc").says("conda-forge").says("pip install");
}

#[test]
fn the_examples_print_what_a_gpu_prints_and_have_no_findings() {
    let Some(folder) = copy_of("programs/cuda") else { return };
    let recorded: Vec<_> = include_str!("cuda/examples.txt").split("== ").skip(1).collect();
    let files = fs::read_dir(folder.path("")).unwrap().map(|file| file.unwrap().path());
    assert_eq!(files.filter(|path| path.extension().unwrap() == "cu").count(), recorded.len());
    for (name, output) in recorded.iter().map(|part| part.split_once('\n').unwrap()) {
        let ran = folder.run_line(&format!("run {name}.cu")).exits(0).says("active lanes");
        assert_eq!(ran.stdout, output, "{name}");
        let checked = folder.run_line(&format!("check {name}.cu")).exits(0).says("no findings");
        assert!(!checked.stderr.contains("warning"), "{}", checked.stderr);
    }
}

#[test]
fn the_runtime_answers_as_a_gpus_does() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let major = if nvcc(&folder, "--version").contains("release 12") { 12 } else { 13 };
    let ran = folder.run_line("run --quiet --machine hopper api.cu").exits(0);
    assert_eq!(ran.stdout, folder.read(&format!("api.{major}.txt")));
}

#[test]
fn a_fault_is_explained_and_reaches_the_program() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let faults = [
        ("null", "error[out-of-bounds]"),
        ("misaligned", "error[misaligned]"),
        ("assert", "error[assertion]"),
        ("trap", "error[trap]"),
        ("printf", "call `cudaDeviceSynchronize()`"),
    ];
    let printed = faults.map(|(fault, words)| {
        folder.run_line(&format!("run faults.cu -- {fault}")).exits(0).says(words).stdout
    });
    assert_eq!(printed.concat(), folder.read("faults.txt"));
}

#[test]
fn check_points_at_the_lines_of_each_mistake() {
    let Some(folder) = copy_of("tests/cuda") else { return };
    let source = folder.read("mistakes.cu");
    for (mistake, kind, words) in [
        ("half-copied", "uninitialized", "device[32]"),
        ("race", "race", "staged[32]"),
        ("host-pointer", "host-pointer", "launched here"),
        ("long-copy", "invalid-copy", "512 bytes runs past the end of `device`"),
        ("direction", "invalid-copy", "its destination is on the host"),
        ("unnoticed", "failed-launch", "2048"),
        ("crash", "host-crash", "only through calls such as cudaMemcpy"),
        ("double-free", "invalid-free", "freed twice"),
        ("kernel-after-free", "use-after-free", "freed here"),
        ("copy-after-free", "use-after-free", "cudaMemset"),
        ("leak", "leak", "256 bytes"),
    ] {
        let (status, list) = if kind == "leak" { (0, "warnings") } else { (1, "findings") };
        let told = folder.run_line(&format!("check mistakes.cu -- {mistake}")).exits(status);
        let is_marked = |line: &&str| {
            line.split_once("  // ")
                .is_some_and(|(_, names)| names.split(' ').any(|it| it == mistake))
        };
        assert!(source.lines().any(|line| is_marked(&line)), "{mistake}");
        source
            .lines()
            .filter(is_marked)
            .fold(told.says(words), |told, line| told.says(line.trim()));
        let json = folder.run_line(&format!("check --json mistakes.cu -- {mistake}")).json();
        assert_eq!(json[list][0]["kind"], kind);
    }
    for harmless in ["none", "noticed"] {
        folder.run_line(&format!("check mistakes.cu -- {harmless}")).exits(0).says("no findings");
    }
    folder.run_line("run mistakes.cu -- crash").exits(139).says("host code crashed with SIGSEGV");
    folder.run_line("run mistakes.cu -- unnoticed").exits(0).says("warning: the launch of `add`");
}

#[test]
fn flags_arguments_input_and_status_pass_through() {
    let Some(folder) = copy_of("tests/cuda/project") else { return };
    folder.write("input", "4");
    let line = "run main.cu scale.cu -I include -D FACTOR=3 -- 7";
    let mut command = folder.command(&line.split(' ').collect::<Vec<_>>());
    let output = command.stdin(fs::File::open(folder.path("input")).unwrap()).output().unwrap();
    assert_eq!(Ran::from(output).exits(7).stdout, "15\n");

    let json = folder.run_line(&line.replace("run", "run --json")).exits(7).json();
    assert_eq!((&json["output"], &json["exit_status"]), (&"3\n".into(), &7.into()));
    assert_eq!(json["launches"].as_array().unwrap().len(), 2);
}

#[test]
fn a_build_is_kept_until_a_header_changes() {
    let source = "#include \"status.h\"\n#warning compiling\nint main() { return STATUS; }";
    let Some(folder) = with(&[("k.cu", source), ("status.h", "#define STATUS 3")]) else { return };
    folder.run_line("run k.cu").exits(3).says("compiling");
    assert_eq!(folder.run_line("run k.cu").exits(3).stderr, "");
    folder.write("status.h", "#define STATUS 4");
    folder.run_line("run k.cu").exits(4);
    folder.write("status.h", "#define STATUS four");
    folder
        .run_line("run k.cu")
        .exits(2)
        .says("\"four\" is undefined")
        .says("could not compile k.cu");
}

#[test]
fn relocatable_device_code_is_linked() {
    let shared = "#include <cstdio>\ntemplate <int> __device__ int calls;\n";
    let main = "extern __device__ int base;
        __device__ int twice(int);
        __global__ void k() { int four = twice(2); printf(\"%d %d\", base + four, calls<0>); }
        int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }";
    let other = "__device__ int base = 100;
        __device__ int twice(int x) { calls<0>++; return 2 * x; }";
    let [main, other] = [main, other].map(|text| format!("{shared}{text}"));
    let Some(folder) = with(&[("a.cu", &main), ("b.cu", &other)]) else { return };
    assert_eq!(folder.run_line("run -X -rdc=true a.cu b.cu").exits(0).stdout, "104 1");
    folder.run_line("run a.cu b.cu").exits(2).says("`twice` is not supported").says("-rdc=true");
}

#[test]
fn a_program_may_have_any_number_of_files() {
    let main = "#include <cstdio>
        void (*starts[100])(); int count;
        int main() { while (count) starts[--count](); return cudaDeviceSynchronize(); }";
    let part = "#include <cstdio>
        extern void (*starts[])(); extern int count;
        static __device__ int launches;
        static __global__ void k() { printf(\"%d\", ++launches); }
        static void start() { k<<<1, 1>>>(); }
        static int added = (starts[count++] = start, 0);";
    let Some(folder) = with(&[("main.cu", main), ("part.cu", part)]) else { return };
    nvcc(&folder, "-c part.cu");
    // Nothing in the object is visible outside it, so it can be linked again and again.
    let ran = folder.run_line(&format!("run -q main.cu{}", " part.o".repeat(70))).exits(0);
    assert_eq!(ran.stdout, "1".repeat(70));
}

#[test]
fn a_program_with_its_own_build_runs() {
    let Some(folder) = copy_of("tests/cuda/project") else { return };
    nvcc(&folder, "-c -lineinfo -I include -D FACTOR=3 main.cu scale.cu");
    assert_eq!(folder.run_line("run main.o scale.o -- 0").exits(0).stdout, "3\n");
    nvcc(&folder, "main.o scale.o -o static");
    folder.run_line("run static -- 0").exits(2).says("-cudart shared");
    nvcc(&folder, "main.o scale.o -cudart shared -o shared");
    assert_eq!(folder.run_line("check shared -- 0").exits(0).says("in 2 launches").stdout, "3\n");
}

#[test]
fn a_cooperative_grid_synchronises_if_it_fits() {
    let source = "#include <cooperative_groups.h>
        #include <cstdio>
        __device__ int marks[8];
        __global__ void k() {
            marks[blockIdx.x] = blockIdx.x + 1;
            cooperative_groups::this_grid().sync();
            if (blockIdx.x == 0) printf(\"%d \", marks[7]);
        }
        int main() {
            cudaLaunchCooperativeKernel((void *)k, 8, 1, nullptr);
            cudaDeviceSynchronize();
            printf(\"%d\", cudaLaunchCooperativeKernel((void *)k, 1 << 20, 1, nullptr));
        }";
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    for command in ["check", "time --machine hopper -X --default-stream=per-thread"] {
        assert_eq!(folder.run_line(&format!("{command} k.cu")).exits(0).stdout, "8 720");
    }
}

#[test]
fn an_unsupported_call_is_named() {
    let source = "#include <cstdio>
        int main() { cudaGraph_t graph; puts(cudaGetErrorName(cudaGraphCreate(&graph, 0))); }";
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    let ran = folder.run_line("run k.cu").exits(2).says("`cudaGraphCreate` is not supported");
    assert_eq!(ran.says("k.cu:2").stdout, "cudaErrorNotSupported\n");
}

#[test]
fn a_file_of_kernels_takes_a_launch() {
    let source = "__global__ void fill(int *x, int by) { x[threadIdx.x] = by * threadIdx.x; }";
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    let line = "run k.cu --buffer x=s32[4] --launch fill<<<1,4>>>(x,5) --expect x[3]=15";
    folder.run_line(line).exits(0).says("1 expectation met");
    for command in ["run", "test", "compare"] {
        folder.run_line(&format!("{command} k.cu")).exits(2).says("needs `--launch`");
    }
}

#[test]
fn every_view_goes_by_cuda_line() {
    let Some(folder) = copy_of("programs/cuda") else { return };
    let odd = "printf(\"thread %d is odd\\n\", id);";
    folder.run_line("run --profile hello.cu").exits(0).says(odd);
    folder.run_line("trace hello.cu").exits(0).says("2 lanes to line 8, 2 lanes to line 10");
    folder.run_line("time vector-add.cu --machine hopper").exits(0).says("c[i] = a[i] + b[i];");
    let stopped = folder.run(&["debug", "hello.cu", "-e", "break 8", "-e", "continue"]);
    stopped.exits(0).says(&format!("8  ·█·█{}  {odd}", "·".repeat(28)));
    folder.run_line("report hello.cu").exits(0);
    assert!(folder.read("report.html").contains("if (id % 2 == 1) {"));

    let timed = folder.run_line("time --json --machine hopper reduction.cu").exits(0);
    let microseconds = timed.json()["launches"][0]["timing"]["microseconds"].as_f64().unwrap();
    timed.says(&format!("took {:.4} ms", microseconds / 1000.0));
}

#[test]
fn padded_structs_and_tiles_are_clean_with_and_without_optimisation() {
    let source = r#"
#include <cooperative_groups.h>
#include <cstdio>
struct Padded { double x; char c; };
__global__ void reverse(Padded *out) {
    __shared__ Padded s[32];
    auto tile = cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block());
    s[threadIdx.x].x = tile.shfl_xor(threadIdx.x, 1);
    s[threadIdx.x].c = 'a';
    tile.sync();
    out[threadIdx.x] = s[31 - threadIdx.x];
}
int main() {
    Padded *device, first;
    cudaMalloc(&device, 32 * sizeof first);
    reverse<<<1, 32>>>(device);
    cudaMemcpy(&first, device, sizeof first, cudaMemcpyDeviceToHost);
    printf("%g%c", first.x, first.c);
    cudaFree(device);
}"#;
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    for line in ["check k.cu", "check k.cu -X -G"] {
        assert_eq!(folder.run_line(line).exits(0).says("no findings").stdout, "30a");
    }
}

#[test]
fn a_misplaced_word_is_told_where_it_goes() {
    let folder = Folder::with(&[("k.cu", "int main() {}")]);
    folder.run_line("run k.cu -O3").exits(2).says("goes after `-X`");
    folder.run_line("run k.cu 100").exits(2).says("arguments go after `--`");
}

#[test]
fn a_forked_child_keeps_its_status_whatever_the_folders_are_called() {
    let source = r#"
#include <cstdio>
#include <cstdlib>
#include <sys/wait.h>
#include <unistd.h>
__global__ void hello() { printf("kernel\n"); }
int main() {
    int status;
    if (fork() == 0) exit(5);
    wait(&status);
    hello<<<1, 1>>>();
    cudaDeviceSynchronize();
    printf("child %d\n", WEXITSTATUS(status));
}"#;
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    let long = "long".repeat(40);
    folder.write(&format!("{long}/file"), "");
    for (variable, name) in
        [("WARPSTEP_CACHE", ".cache"), ("TMPDIR", &long), ("WARPSTEP_CACHE", "my cache: new")]
    {
        let output = folder.command(&["run", "k.cu"]).env(variable, folder.path(name)).output();
        assert_eq!(Ran::from(output.unwrap()).exits(0).stdout, "kernel\nchild 5\n", "{name}");
    }
    let output = folder.command(&["run", "k.cu"]).env("WARPSTEP_CACHE", folder.path("$x")).output();
    Ran::from(output.unwrap()).exits(2).says("nvcc cannot take a path with `$`");
}

#[test]
#[cfg(target_os = "linux")]
fn the_program_does_not_outlive_us() {
    use crate::harness::process::{Running, is_alive, wait_until};
    use rustix::process::Signal;

    let source = r#"
#include <cstdio>
#include <unistd.h>
int main() {
    cudaDeviceSynchronize();
    FILE *file = fopen("pid", "w");
    fprintf(file, "%d", getpid());
    fclose(file);
    sleep(1000);
}"#;
    let Some(folder) = with(&[("k.cu", source)]) else { return };
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        folder.write("pid", "");
        let mut running = Running::start(&mut folder.command(&["run", "k.cu"]));
        wait_until("the program runs", || !folder.read("pid").is_empty());
        running.end_with(signal);
        wait_until("the program ends", || !is_alive(folder.read("pid").parse().unwrap()));
    }
}
