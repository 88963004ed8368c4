//! `hopper` against the cycles that an H200 took for the microbenchmarks in `benches/`.

use serde_json::Value;

use crate::harness::{Folder, repository};

/// One for each part of the model, as `benches/suites/probes.py` names them, with their sizes.
const PROBES: [(&str, u64); 20] = [
    ("nothing n*256 k=1", 16896),
    ("chain_float 1*32 k=3", 120),
    ("chain_multiply 1*1024 k=3", 120),
    ("chain_special 1*32 k=3", 120),
    ("chain_divide 1*32 k=3", 120),
    ("chain_quotient 1*1024 k=3", 20),
    ("chain_shuffle 1*1024 k=3", 120),
    ("chain_call 1*32 k=3", 120),
    ("bare_loop 1*1024 k=1", 1200),
    ("skips 1*32 k=16", 120),
    ("skips 1*32 k=32", 120),
    ("barriers 1*256 k=1", 120),
    ("chase 1*1 k=32", 250),
    ("chase_l2 1*1 k=32", 1536),
    ("read_l1 1*1024 k=9", 120),
    ("read_constant 1*1024 k=1", 20),
    ("write_l2 1*1024 k=8", 20),
    ("add_uniform 132*256 k=1", 40),
    ("add_words 132*256 k=0", 2),
    ("count_shared 1*256 k=0", 40),
];

#[test]
fn microbenchmarks_take_within_a_tenth_of_their_recorded_cycles() {
    let recording = std::fs::read_to_string(repository("benches/cycles/probes.jsonl")).unwrap();
    let rows: Vec<Value> = recording.lines().map(|line| line.parse().unwrap()).collect();
    let ptx = repository("benches/suites/probes.ptx");
    for (name, n) in PROBES {
        let row = rows.iter().find(|row| row["kernel"] == name && row["n"] == n).expect(name);
        let words: Vec<_> = name.split([' ', '*', '=']).collect();
        let [kernel, blocks, threads, _, k] = words[..] else { panic!("{name}") };
        let blocks = blocks.parse().unwrap_or(n);
        let launch = format!("--launch={kernel}<<<{blocks},{threads}>>>(x,{n},{k})");
        let registers = format!("--registers={}", row["registers"]);
        let flags = ["--buffer=x=u32[1048576] fill 0", "--machine=hopper", "--json"];
        let command = [&["time", ptx.to_str().unwrap(), &launch, &registers], &flags[..]].concat();
        let report = Folder::with(&[]).run(&command).exits(0).json();
        let [model, gpu] =
            [&report["launches"][0]["timing"], row].map(|it| it["cycles"].as_f64().unwrap());
        assert!((model / gpu - 1.0).abs() < 0.1, "{name}: {model} cycles, and the GPU took {gpu}");
    }
}
