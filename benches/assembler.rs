//! How fast source becomes a program.

#![allow(missing_docs, reason = "criterion's macros make public functions")]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use warpstep::Program;

/// One long kernel with a branch every few lines, to load the control-flow analyses.
fn many_branches(count: usize) -> String {
    let branch =
        |n| format!("setp.eq.u32 %p, %x, {n};\n@%p bra L{n};\nadd.u32 %x, %x, 3;\nL{n}:\n");
    format!(
        ".kernel k() {{\nmov.u32 %x, %tid.x;\n{}}}\n",
        (0..count).map(branch).collect::<String>()
    )
}

fn assemble(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("assemble");
    for (name, source) in [
        ("compiled-ptx", include_str!("suites/first.ptx")),
        ("small-sasm", include_str!("../programs/19-matmul.sasm")),
        ("5000-branches", &many_branches(5000)),
    ] {
        group.throughput(Throughput::Bytes(source.len() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| Program::assemble(source).unwrap()));
    }
    group.finish();
}

criterion_group!(benches, assemble);
criterion_main!(benches);
