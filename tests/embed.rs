//! `warpstep::embed`, in what the Python package's tests cannot reach.

use warpstep::embed::{Argument, Array, Call, Job, Module, Tool};

fn job(body: &str, array: Array, argument: Argument) -> Job {
    let text = format!(".kernel k(.ptr x) {{ {body} }}");
    let module = Module::assemble("k.sasm", &text, &["--max-steps=1e18".into()], &[]).unwrap();
    module.job(vec![array], Some(Call::new("k", [1; 3], [1; 3], 0, vec![argument])))
}

fn word() -> Array {
    Array::new("x", "u32", vec![1], vec![0; 4])
}

fn address() -> Argument {
    Argument::Address("x".into(), 0)
}

#[test]
fn a_job_starts_from_its_own_arrays_each_time() {
    let job = job("red.global.add.u32 [x], 5;", word(), address());
    for _ in 0..2 {
        let changed = job.run(Tool::Plain, &|| false).unwrap().changed;
        assert_eq!(changed, [Array::new("x", "u32", vec![1], vec![5, 0, 0, 0])]);
    }
}

#[test]
fn every_view_of_a_long_run_can_be_interrupted() {
    let body = "mov.u64 %i, 0; again: add.u64 %i, %i, 1; setp.ne.u64 %p, %i, 0; @%p bra again;";
    let job = job(body, word(), address());
    let errors = [
        job.run(Tool::Plain, &|| true).map(drop),
        job.trace(&Default::default(), &|| true).map(drop),
        job.page("k", (None, None), &|| true).map(drop),
        job.snapshot("", &|| true).map(drop),
    ];
    for error in errors {
        assert_eq!(error.unwrap_err().to_string(), "error: the run was interrupted");
    }
}

#[test]
fn inputs_that_contradict_themselves_are_refused() {
    for (array, argument, message) in [
        (Array::new("x", "u32", vec![2], vec![0; 4]), address(), "has 4 bytes, which is no u32[2]"),
        (Array::new("x", "word", vec![1], vec![0; 4]), address(), "`word` is not one of"),
        (word(), Argument::Typed("u64".into(), vec![0; 9]), "does not have 9 bytes"),
        (word(), Argument::Address("y".into(), 4), "`y`"),
    ] {
        let error = job("", array, argument).run(Tool::Plain, &|| false).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}
