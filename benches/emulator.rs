//! Thread instructions a second, on the kernels that nvcc made of `suites/first.cu`.

#![allow(missing_docs, reason = "criterion's macros make public functions")]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use warpstep::{Device, Error, Launch, Options, Program};

const N: u32 = 1 << 18;
/// Of a square of `N` elements.
const SIDE: u32 = 512;
const ROWS: u32 = N / 16;

/// Well-mixed numbers, the same on every run.
fn noise() -> impl Iterator<Item = u32> {
    (0..u64::from(N)).map(|i| ((i * i + i).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32)
}

fn device(program: &Program) -> Result<Device, Error> {
    let below = |limit: u32| noise().map(|n| n % limit).collect::<Vec<_>>();
    // Rows of up to 31 entries, 16 on average.
    let offsets: Vec<_> =
        (0..=ROWS).zip(noise()).map(|(row, n)| (row * 16).saturating_sub(n % 16)).collect();
    let mut device = Device::new(program)?;
    device.write("floats", &noise().map(|n| n as f32 / u32::MAX as f32).collect::<Vec<_>>())?;
    device.write("integers", &below(100_000))?;
    device.write("columns", &below(ROWS))?;
    device.write("offsets", &offsets)?;
    device.write("out", &vec![0_u32; N as usize])?;
    Ok(device)
}

fn launches() -> Vec<(&'static str, Launch)> {
    let on = |launch: Launch, buffers: &[&str]| {
        buffers.iter().fold(launch, |launch, name| launch.buffer(name))
    };
    let linear = |kernel, threads: u32| Launch::new(kernel, threads / 256, 256);
    let square =
        |kernel, blocks: u32, block: (u32, u32)| Launch::new(kernel, (blocks, blocks), block);
    vec![
        ("saxpy", on(linear("saxpy", N).value(2.0_f32), &["floats", "out"]).value(N)),
        ("matmul", on(square("matmul", 8, (16, 16)), &["floats", "floats", "out"]).value(128_u32)),
        ("reduce", on(linear("reduce", N), &["floats", "out"]).value(N)),
        ("transpose", on(square("transpose", SIDE / 32, (32, 8)), &["floats", "out"]).value(SIDE)),
        (
            "mandelbrot",
            on(square("mandelbrot", 8, (16, 16)), &["out"])
                .value(128_u32)
                .value(3.0_f32 / 128.0)
                .value(256_u32),
        ),
        ("collatz", on(linear("collatz", ROWS), &["integers", "out"]).value(ROWS)),
        ("histogram", on(linear("histogram", ROWS), &["integers", "out"]).value(N)),
        (
            "spmv",
            on(linear("spmv", ROWS), &["offsets", "columns", "floats", "floats", "out"])
                .value(ROWS),
        ),
    ]
}

fn emulate(criterion: &mut Criterion) {
    for (cores, jobs) in [("one-core", Some(1)), ("all-cores", None)] {
        let mut options = Options::default();
        options.jobs = jobs;
        let program =
            Program::assemble(include_str!("suites/first.ptx")).unwrap().with_options(options);
        let mut group = criterion.benchmark_group(cores);
        for (name, launch) in launches() {
            let mut device = device(&program).unwrap();
            let report = device.launch(&launch).unwrap();
            assert!(report.passed(), "{name}: {:?}", report.findings);
            group.throughput(Throughput::Elements(report.launches[0].counters.thread_instructions));
            group.bench_function(name, |bencher| bencher.iter(|| device.launch(&launch).unwrap()));
        }
        group.finish();
    }
}

criterion_group!(benches, emulate);
criterion_main!(benches);
