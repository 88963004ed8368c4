//! The public library, as a dependent crate uses it. `released` has what 0.1.0 offered.

use warpstep::{Analysis, Device, Error, FindingKind, Launch, NameKind, Program};

use crate::harness::{Folder, SAXPY};

const COPY: &str = ".kernel copy(.ptr from, .ptr to) {
    ld.global.u32 %v, [from + %tid.x*4];
    st.global.u32 [to + %tid.x*4], %v;
}
.buffer a = u32[4]; .buffer b = u32[4];";

fn device(source: &str) -> Result<Device, Error> {
    Device::new(&Program::assemble(source)?)
}

fn copy(threads: u32, from: &str, to: &str) -> Launch {
    Launch::new("copy", 1, threads).buffer(from).buffer(to)
}

#[test]
fn the_checker_knows_what_the_host_and_earlier_launches_wrote() -> Result<(), Error> {
    let mut device = device(COPY)?;
    device.write_at("a", 0, &[7_u32, 8])?;
    assert!(device.launch(&copy(2, "a", "b").checked())?.passed());
    assert!(device.launch(&copy(2, "b", "a").checked())?.passed());
    let found = device.launch(&copy(3, "b", "a").checked())?.findings;
    assert_eq!((found[0].kind, found[0].index), (FindingKind::Uninitialized, Some(2)));
    assert_eq!(found[0].help(), Some("clear or fill the buffer before the launch"));

    device.write_at("a", 2, &[9_u32, 10])?;
    assert!(device.launch(&copy(4, "a", "b"))?.passed());
    assert!(device.launch(&copy(4, "b", "a").checked())?.passed());
    assert_eq!(device.read::<u32>("b")?, [7, 8, 9, 10]);
    for first in [3, usize::MAX] {
        assert!(
            device.write_at("a", first, &[0_u32; 2]).unwrap_err().to_string().contains("not fit")
        );
    }
    Ok(())
}

#[test]
fn checking_timing_and_observing_combine() -> Result<(), Error> {
    let mut device = device(COPY)?;
    device.set_machine("hopper")?;
    let mut lines = Vec::new();
    let launch = copy(4, "a", "b").checked().timed();
    let report = device.observe(&launch, |step| lines.push(step.line()))?;
    assert_eq!((lines, report.findings[0].kind), (vec![2, 3], FindingKind::Uninitialized));

    let timing = report.launches[0].timing().unwrap();
    let folder = Folder::with(&[("k.sasm", COPY)]);
    let printed =
        folder.run_line("time k.sasm --machine hopper --launch copy<<<1,4>>>(a,b) --json");
    assert_eq!(timing.cycles, printed.json()["launches"][0]["timing"]["cycles"]);
    assert!(timing.stalls.iter().any(|(reason, _)| *reason == "global memory"));

    device.set_machine("base = \"teaching\"\n[latency]\nglobal_load = 1000")?;
    let slow = device.launch(&copy(4, "a", "b").timed())?.launches[0].timing().unwrap();
    assert!((1000..1010).contains(&slow.cycles), "{slow:?}");
    assert_eq!(device.launch(&copy(4, "a", "b"))?.launches[0].timing(), None);
    assert!(device.set_machine("hoper").unwrap_err().to_string().contains("hopper"));
    Ok(())
}

#[test]
fn a_freed_buffer_gives_up_its_name_and_keeps_its_address() -> Result<(), Error> {
    let mut device = device(
        ".global .u64 kept;
        .kernel keep(.ptr p) { st.global.u64 [kept], p; }
        .kernel use() { ld.global.u64 %p, [kept]; st.global.u32 [%p], 1; }
        .buffer a = u32[1];",
    )?;
    assert!(device.launch(&Launch::new("keep", 1, 1).buffer("a"))?.passed());
    device.free("a")?;
    assert!(device.read::<u32>("a").is_err() && device.free("kept").is_err());
    device.write("a", &[5.0_f64])?;
    let fault = &device.launch(&Launch::new("use", 1, 1))?.findings[0];
    assert_eq!(
        (fault.kind, fault.buffer.as_deref()),
        (FindingKind::OutOfBounds, Some("a (freed)"))
    );
    Ok(())
}

#[test]
fn each_module_of_a_device_has_its_own_variables_and_functions() -> Result<(), Error> {
    let module = |kernel: &str, step: u32| {
        Program::assemble(&format!(
            ".global .u32 count = {step};
            .func (.u32 %r) more(.u32 %a) {{ add.u32 %r, %a, {step}; }}
            .kernel {kernel}(.ptr out) {{
                ld.global.u32 %v, [count]; mov.u64 %f, more; call (%v), %f, (%v);
                st.global.u32 [count], %v; st.global.u32 [out], %v;
            }}"
        ))
    };
    let mut device = Device::new(&module("ones", 1)?)?;
    device.load(&module("tens", 10)?)?;
    device.allocate::<u32>("out", 1)?;
    for (kernel, wanted) in [("ones", 2), ("tens", 20), ("ones", 3), ("tens", 30)] {
        assert!(device.launch(&Launch::new(kernel, 1, 1).buffer("out"))?.passed());
        assert_eq!(device.read::<u32>("out")?, [wanted]);
    }
    Ok(())
}

#[test]
fn a_launch_can_be_advanced_kept_and_moved_to_another_thread() -> Result<(), Error> {
    let source = ".kernel count(.ptr total) { red.global.add.u32 [total], 1; }
        .buffer total = u32[1] fill 0;";
    let launch = Launch::new("count", 20_000, 32).buffer("total");
    let whole = device(source)?.launch(&launch)?;
    let mut other = device(source)?;
    let mut device = device(source)?;
    let mut running = device.start(&launch)?;
    assert!(running.advance(&mut other).is_err());
    assert!(running.advance(&mut device)?.is_none());
    assert_eq!(u64::from(device.read::<u32>("total")?[0]), 32 * running.finished_blocks());
    let rest = std::thread::spawn(move || {
        loop {
            if let Some(report) = running.advance(&mut device).unwrap() {
                assert!(running.advance(&mut device).is_err());
                return (report, device);
            }
        }
    });
    let (report, mut device) = rest.join().unwrap();
    assert_eq!(report.launches[0].counters, whole.launches[0].counters);
    assert_eq!(device.read::<u32>("total")?, [640_000]);

    let mut stale = device.start(&launch)?;
    device.free("total")?;
    assert!(stale.advance(&mut device).unwrap_err().to_string().contains("freed"));
    Ok(())
}

#[test]
fn a_debugger_outlives_its_device() -> Result<(), Error> {
    let launch = Launch::new("saxpy", 1, 4).value(2.0_f32).buffer("x").buffer("y").value(3_u32);
    let mut debugger = device(SAXPY)?.debug(&launch)?;
    assert_eq!((debugger.warp(), debugger.line()), (Some(([0, 0, 0], 0)), Some(2)));
    debugger.execute("break 8")?;
    assert!(debugger.execute("continue")?.contains("st.global.f32"));
    assert_eq!((debugger.line(), debugger.active()), (Some(8), 0b0111));
    assert!(debugger.execute("print %y")?.contains("5.0"));
    debugger.execute("reverse-step")?;
    assert_eq!(debugger.line(), Some(7));
    assert!(debugger.execute("nonsense").is_err());
    debugger.execute("continue 2")?;
    assert!(debugger.is_at_end());

    let mut checking = device(COPY)?.debug(&copy(4, "a", "b").checked())?;
    checking.execute("continue")?;
    assert_eq!(checking.findings()[0].kind, FindingKind::Uninitialized);
    Ok(())
}

#[test]
fn errors_and_warnings_are_data() -> Result<(), Error> {
    let error = Program::assemble(".kernel k() {\n  ad.u32 %a, 1, 2;\n}").unwrap_err();
    let [diagnostic] = error.diagnostics() else { panic!("{error}") };
    let (location, _) = &diagnostic.labels[0];
    assert_eq!((location.line, location.columns.clone()), (2, 2..4));
    assert_eq!(diagnostic.help.as_deref(), Some("did you mean `add`?"));

    let folder = Folder::with(&[("k.sasm", ".buffer t = f32 \"t.csv\";"), ("t.csv", "a,b\n1,2\n")]);
    let device = Device::new(&Program::from_path(folder.path("k.sasm"))?)?;
    assert!(
        matches!(device.warnings(), [only] if only.contains("t.csv")),
        "{:?}",
        device.warnings()
    );
    Ok(())
}

fn analyze(name: &str, text: &str) -> Analysis {
    Analysis::new(name, text, |_, path| Err(format!("there is no {path}")))
}

/// The kind, the line of the definition, and those of the uses.
#[track_caller]
fn lines_of(analysis: &Analysis, name: &str) -> (NameKind, u32, Vec<u32>) {
    let found = analysis.definitions.iter().find(|definition| definition.name == name).unwrap();
    (found.kind, found.location.line, found.uses.iter().map(|at| at.line).collect())
}

#[test]
fn an_analysis_says_where_each_name_is_defined_and_used() {
    let analysis = analyze("k.sasm", SAXPY);
    assert_eq!(analysis.diagnostics, []);
    assert_eq!(lines_of(&analysis, "saxpy"), (NameKind::Function, 1, vec![13]));
    assert_eq!(lines_of(&analysis, "%i"), (NameKind::Register, 2, vec![3, 5, 6, 8]));
    assert_eq!(lines_of(&analysis, "done"), (NameKind::Label, 9, vec![4]));
    let named_y = analysis.definitions.iter().filter(|definition| definition.name == "y");
    let named_y: Vec<_> = named_y.map(|it| (it.kind, it.uses.len())).collect();
    assert_eq!(named_y, [(NameKind::Variable, 2), (NameKind::Buffer, 2)]);

    let ptx = ".version 8.0\n.entry k() {\n.reg .b32 %r<9>;\nmov.u32 %r1, 1;\nmov.u32 %r2, %r1;\n}";
    assert_eq!(lines_of(&analyze("k.ptx", ptx), "%r1"), (NameKind::Register, 3, vec![4, 5]));
}

#[test]
fn an_analysis_goes_on_past_any_mistake() {
    let too_deep = format!(".const N = {};", "(".repeat(100));
    let many_slips = ".kernel bad() { ] } ".repeat(50);
    for broken in
        [".include \"gone.sasm\";", ".kernel bad() { add.u32 %a, ; }", &too_deep, &many_slips]
    {
        let analysis = analyze("k.sasm", &format!("{SAXPY}{broken}"));
        assert!(!analysis.diagnostics.is_empty(), "{broken}");
        assert_eq!(lines_of(&analysis, "%past"), (NameKind::Register, 3, vec![4]), "{broken}");
    }
}
