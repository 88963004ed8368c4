//! Agreement with what an NVIDIA H200 returned. `recordings/README.md` describes the data.

mod forms;
mod values;

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::path::Path;

use forms::Form;
use rayon::prelude::*;
use serde::Deserialize;
use values::{Tolerance, agree};
use warpstep::{Device, Launch, Options, Program, Reconvergence};

use crate::harness::{Ran, Run, entries, read_npy, repository};

/// Tries every case, so that one failure does not hide the others.
fn check_all<T: Sync>(cases: &[T], check: impl Fn(&T) -> Result<(), String> + Sync) {
    assert!(!cases.is_empty());
    let failures: Vec<_> = cases.par_iter().filter_map(|case| check(case).err()).collect();
    assert!(
        failures.is_empty(),
        "{} of {} disagree:\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}

fn succeed(run: Run) -> Result<Ran, String> {
    let report = run.run();
    if report.status == Some(0) { Ok(report) } else { Err(report.said()) }
}

/// The outputs of each thread in turn. There are over a thousand forms, so no process is started.
fn run_form(form: &Form, model: Reconvergence) -> Result<Vec<u64>, String> {
    let run = || {
        let header = ".version 8.5\n.target sm_90\n.address_size 64\n";
        let mut options = Options::default();
        options.reconvergence = Some(model);
        let program = Program::assemble(&format!("{header}{}", form.kernel()))?;
        let mut device = Device::new(&program.with_options(options))?;
        let threads = form.rows.len();
        let inputs: Vec<_> = form.rows.iter().flat_map(|row| &row.inputs).copied().collect();
        device.write("src", &inputs)?;
        device.write("dst", &vec![0_u64; threads * form.outputs.len()])?;
        device.write("g", &vec![0_u64; threads])?;
        let launch = Launch::new("form", 1, threads as u32).buffer("src").buffer("dst").buffer("g");
        Ok((device.launch(&launch)?, device.read("dst")?))
    };
    let (report, outputs) = run().map_err(|error: warpstep::Error| error.to_string())?;
    if report.passed() { Ok(outputs) } else { Err(format!("{:?}", report.findings)) }
}

fn check_form(form: &Form, model: Reconvergence) -> Result<(), String> {
    let outputs = run_form(form, model).map_err(|said| format!("{}: {said}", form.code))?;
    let mut slots = outputs.into_iter();
    for row in &form.rows {
        for ((name, ty), &wanted) in form.outputs.iter().zip(&row.outputs) {
            let got = slots.next().unwrap();
            if !agree(ty, got, wanted, form.tolerance) {
                return Err(format!(
                    "{} on {:x?} gave {name} = {got:x}, the GPU {wanted:x}",
                    form.code, row.inputs
                ));
            }
        }
    }
    Ok(())
}

#[test]
fn instructions() {
    let texts: Vec<_> = entries("tests/recordings/instructions")
        .iter()
        .map(|path| read_to_string(path).unwrap())
        .collect();
    let forms: Vec<_> = texts.iter().flat_map(|text| forms::parse(text)).collect();
    check_all(&forms, |form| check_form(form, Reconvergence::Independent));
}

#[test]
fn a_stack_differs_from_the_gpu_only_on_the_short_circuit() {
    let text =
        read_to_string(repository("tests/recordings/instructions/reconvergence.txt")).unwrap();
    let agreed: Vec<_> = forms::parse(&text)
        .iter()
        .map(|form| check_form(form, Reconvergence::Stack).is_ok())
        .collect();
    assert_eq!(agreed, [true, true, true, true, true, true, true, false, true]);
}

#[derive(Debug, Deserialize)]
struct Access {
    op: String,
    space: String,
    bytes: u32,
    counted: BTreeMap<String, u64>,
    /// `None` for an inactive lane.
    offsets: Vec<Option<i32>>,
}

fn check_access(access: &Access) -> Result<(), String> {
    let Access { op, space, .. } = access;
    let (ty, value) = match access.bytes {
        8 => ("v2.u32".to_owned(), "{%a, %b}"),
        16 => ("v4.u32".to_owned(), "{%a, %b, %c, %d}"),
        bytes => (format!("u{}", 8 * bytes), "%a"),
    };
    let address = format!("[{space}_bytes + %offset]");
    let (operands, counter) = if op == "ld" {
        (format!("{value}, {address}"), "load")
    } else {
        (format!("{address}, {value}"), "store")
    };
    let offsets: Vec<_> =
        access.offsets.iter().map(|offset| offset.unwrap_or(-1).to_string()).collect();
    let source = format!(
        ".const .s32 offsets[32] = {{{}}};
        .kernel access(.ptr global_bytes) {{
            .shared .align 256 .b8 shared_bytes[16384];
            mov.u32 %a, 0; mov.u32 %b, 0; mov.u32 %c, 0; mov.u32 %d, 0;
            ld.const.s32 %offset, [offsets + %tid.x*4];
            setp.ge.s32 %active, %offset, 0;
            @%active {op}.{space}.{ty} {operands};
        }}
        .buffer bytes = u8[16384];
        .launch access<<<1, 32>>>(bytes);",
        offsets.join(", ")
    );
    let report = succeed(Run::sasm(&source))?;
    let count = |name: &str| report.count(&format!("{space}_{counter}.{name}"));
    let got: BTreeMap<_, _> =
        access.counted.keys().map(|name| (name.clone(), count(name))).collect();
    if got == access.counted && count("requests") == 1 {
        Ok(())
    } else {
        Err(format!("counted {got:?} for {access:?}"))
    }
}

#[test]
fn accesses() {
    let text = read_to_string(repository("tests/recordings/accesses.jsonl")).unwrap();
    let accesses: Vec<Access> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    check_all(&accesses, check_access);
}

#[derive(Deserialize)]
struct Case {
    buffers: Vec<String>,
    launches: Vec<String>,
    expect: BTreeMap<String, Tolerance>,
    stdout: Option<String>,
}

/// A GPU promises no order for the lines that threads print.
fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

fn check_kernel(folder: &Path) -> Result<(), String> {
    let case: Case =
        serde_json::from_str(&read_to_string(folder.join("case.json")).unwrap()).unwrap();
    let mut run = Run::file(folder.join("kernel.ptx"));
    for name in &case.buffers {
        run = run.flag("buffer", format!("{name}={}.npy", folder.join(name).display()));
    }
    run = case.launches.iter().fold(run, |run, launch| run.flag("launch", launch));
    let report = succeed(case.expect.keys().fold(run, |run, name| run.save(name)))?;
    for (name, &tolerance) in &case.expect {
        let (wanted, dtype) = read_npy(&folder.join(format!("{name}.expected.npy")));
        let size: usize = dtype[2..].parse().unwrap();
        let ty = format!("{}{}", &dtype[1..2], 8 * size);
        let [got, wanted] =
            [report.bytes(name), wanted].map(|bytes| values::elements(&bytes, size));
        assert_eq!(got.len(), wanted.len());
        if let Some(at) = (0..got.len()).find(|&at| !agree(&ty, got[at], wanted[at], tolerance)) {
            return Err(format!(
                "{}: {name}[{at}] is {:x}, on the GPU {:x}",
                folder.display(),
                got[at],
                wanted[at]
            ));
        }
    }
    if sorted_lines(report.output()) != sorted_lines(&case.stdout.unwrap_or_default()) {
        return Err(format!("{}: printed {:?}", folder.display(), report.output()));
    }
    Ok(())
}

#[test]
fn kernels() {
    check_all(&entries("tests/recordings/kernels"), |folder| check_kernel(folder));
}
