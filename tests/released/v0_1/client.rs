//! A client of the library of 0.1.0. It must keep compiling and passing, so never edit it.

use warpstep::{Device, Error, FindingKind, Launch, Options, Program, Reconvergence};

use crate::harness::{Folder, SAXPY};

fn saxpy(threads: u32, n: u32) -> Launch {
    Launch::new("saxpy", 1, threads).value(2.0_f32).buffer("a").buffer("b").value(n)
}

fn device() -> Result<Device, Error> {
    let mut device = Device::new(&Program::assemble(SAXPY)?)?;
    device.write("a", &[1.0_f32, 2.0, 3.0])?;
    device.allocate::<f32>("b", 3)?;
    Ok(device)
}

#[test]
fn a_program_runs_as_its_directives_say() -> Result<(), Error> {
    let mut options = Options::default();
    options.reconvergence = Some(Reconvergence::Independent);
    let report = Program::assemble(SAXPY)?.with_options(options).run()?;
    assert_eq!((report.passed(), report.expectations_met), (true, 1));
    assert_eq!(report.launches[0].reconvergence, Reconvergence::Independent);
    assert_eq!(report.launches[0].counters.warp_instructions, 224);
    Ok(())
}

#[test]
fn the_trace_is_the_command_lines_and_fails_with_an_expectation() -> Result<(), Error> {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    assert_eq!(
        Program::from_path(folder.path("k.sasm"))?.trace()?,
        folder.run(&["trace", "k.sasm"]).stdout
    );
    let error = Program::assemble(&format!("{SAXPY}.expect y[0] = 0;"))?.trace().unwrap_err();
    assert_eq!(error.findings()[0].kind, FindingKind::Expectation);
    Ok(())
}

#[test]
fn launches_share_their_buffers_and_report_faults() -> Result<(), Error> {
    let mut device = device()?;
    for _ in 0..2 {
        assert!(device.launch(&saxpy(32, 3))?.passed());
    }
    assert_eq!(device.read::<f32>("b")?, [4.0, 8.0, 12.0]);
    let fault = &device.launch(&saxpy(32, 4))?.findings[0];
    assert_eq!(
        (fault.kind, fault.place.line, fault.buffer.as_deref(), fault.index),
        (FindingKind::OutOfBounds, 5, Some("a"), Some(3))
    );
    Ok(())
}

#[test]
fn an_observer_sees_each_step() -> Result<(), Error> {
    let (mut steps, mut results) = (Vec::new(), None);
    let report = device()?.observe(&saxpy(4, 3), |step| {
        steps.push((step.line(), step.executed(), step.diverged()));
        if step.instruction().starts_with("fma") {
            results = step.written(0).map(|bits| f32::from_bits(bits[2] as u32));
        }
    })?;
    assert_eq!(steps.len() as u64, report.launches[0].counters.warp_instructions);
    assert_eq!(steps[1..4], [(3, 0b1111, false), (4, 0b1000, true), (5, 0b0111, false)]);
    assert_eq!(results, Some(6.0));
    Ok(())
}

#[test]
fn misuse_is_an_error_that_says_why() -> Result<(), Error> {
    let mut device = device()?;
    let wide = Launch::new("saxpy", 1, 1).value(2.0_f64).buffer("a").buffer("b").value(1_u32);
    for (error, words) in [
        (device.read::<u32>("a").unwrap_err(), "holds f32"),
        (device.write("a", &[0_u8]).unwrap_err(), "12 bytes"),
        (device.allocate::<u64>("c", usize::MAX).unwrap_err(), "too large"),
        (device.launch(&wide).unwrap_err(), "this is 8 bytes, but the parameter takes 4"),
        (Program::assemble(".include \"k.ptx\";").unwrap_err(), "reads no files"),
        (Program::assemble(".kernel k() { ad.u32 %a, 1, 2; }").unwrap_err(), "did you mean"),
    ] {
        assert!(error.to_string().contains(words), "{error}");
    }
    Ok(())
}
