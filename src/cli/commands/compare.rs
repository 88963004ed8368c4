//! `warpstep compare`.

use std::sync::Arc;

use crate::base::show::grouped;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::running::execute::{Target, status};
use crate::cli::running::varying;
use crate::device::Plain;
use crate::engine::Reconvergence;
use crate::ir::script::Step;
use crate::render::compare;
use crate::render::time::Axis;
use crate::runner::Report;
use crate::tools::compare::{Comparison, MOST_TIMED, Outcomes, Probe, Results};

#[derive(clap::Args)]
#[command(mut_args(|argument| match argument.get_id().as_str() {
    "sources" => argument.value_name("OTHERS").help("Other programs to compare it with"),
    _ => argument,
}))]
pub struct Arguments {
    /// reconvergence, first, warp-size, join, shuffle, machine, a machine's key or a .const, and its
    /// values: a,b or 1-100. Several are taken in step [default: the three models]
    #[arg(long, value_name = "WHAT=VALUES")]
    vary: Vec<Axis>,
    #[command(flatten)]
    target: Target,
}

/// The exit status, the findings and what is saved are those of the first file, with nothing varied.
pub fn run(
    Arguments { vary, target }: &Arguments,
    console: &mut Console,
) -> Result<Status, Refusal> {
    let first = Target { sources: Vec::new(), ..target.clone() };
    let compares_models = vary.is_empty() && target.sources.is_empty();
    let models = [Axis::new("reconvergence", Reconvergence::ALL.map(Reconvergence::name))];
    let axes = if compares_models { &models[..] } else { vary };
    let variants = variants(target, axes)?;
    // What is wrong with the program as it is given comes before anything runs.
    let own = match first.is_whole_program()? {
        true => None,
        false => {
            let (module, script) = first.flags.assemble(&first.file)?;
            Some((first.flags.start(&Arc::new(module), &script, console)?, script))
        }
    };

    let lists_outcomes = target.sources.is_empty()
        && matches!(axes, [only] if only.key == "shuffle" && only.values.len() > 2);
    let (mut comparison, mut outcomes) = (Comparison::default(), Outcomes::default());
    let mut first_report = None;
    for (label, variant) in variants {
        let (report, probe, results) = run_one(&variant, axes, !lists_outcomes, console)?;
        match variant.flags.rules.shuffle.filter(|_| lists_outcomes) {
            Some(seed) => outcomes.add(seed, report.findings.first().map(|it| it.kind), results),
            None => comparison.add(label, &report, probe, results),
        }
        first_report.get_or_insert(report);
    }
    if lists_outcomes {
        let outcomes = outcomes.finish();
        console.print(&compare::outcomes(&outcomes));
        console.add_to_json("outcomes", &outcomes);
    } else {
        let files = (!target.sources.is_empty()).then_some("file");
        let varied: Vec<_> =
            files.into_iter().chain(axes.iter().map(|axis| axis.key.as_str())).collect();
        show(
            &if compares_models { "model".into() } else { varied.join(", ") },
            &comparison,
            console,
        );
        if compares_models {
            // Readers of this key count on an instruction on each side of a parting.
            for row in &mut comparison.rows {
                row.parting.take_if(|parting| parting.next.iter().any(Option::is_none));
            }
            console.add_to_json("models", &comparison.rows);
        }
    }

    let Some((mut session, script)) = own else {
        let report = first_report.unwrap_or_default();
        console.json(&report);
        return Ok(status(&report));
    };
    let is_another_run = !vary.is_empty() || !target.sources.is_empty();
    let whose = format!("of {} with nothing varied", first.file.display());
    let prints = script.steps.iter().any(|step| matches!(step, Step::Print(..)));
    if is_another_run && prints {
        console.plain(&format!("\nThese buffers are those {whose}:\n"));
    }
    let report = first.finish(&mut session, &script, &mut Plain, Terminal::new(console, None))?;
    if is_another_run && !report.passed() {
        console.note(format!("these findings, and the exit status, are those {whose}"));
    }
    Ok(status(&report))
}

fn show(varied: &str, Comparison { rows, .. }: &Comparison, console: &mut Console) {
    console.print(&compare::runs(varied, rows));
    console.add_to_json("runs", rows);
    if rows.iter().any(|row| row.fault.is_none() && row.cycles.is_none()) {
        let most = grouped(MOST_TIMED);
        console.note(format!("a launch has no cycles here if it issues over {most} instructions, or does not fit the machine; see `warpstep time`"));
    }
}

/// Each file under each of the settings, with its label.
fn variants(target: &Target, axes: &[Axis]) -> Result<Vec<(String, Target)>, String> {
    let count = axes.first().map_or(1, |axis| axis.values.len());
    if let Some(other) = axes.iter().find(|axis| axis.values.len() != count) {
        let (first, other) = (&axes[0].key, &other.key);
        return Err(format!(
            "`--vary {first}` and `--vary {other}` are taken in step, so they need equally many values"
        ));
    } else if count == 1 && target.sources.is_empty() {
        return Err(format!("`--vary {}` needs two values to compare", axes[0].key));
    }
    let mut variants = Vec::new();
    for file in [&target.file].into_iter().chain(&target.sources) {
        for at in 0..count {
            let mut label =
                Vec::from_iter((!target.sources.is_empty()).then(|| file.display().to_string()));
            let mut flags = target.flags.clone();
            for Axis { key, values } in axes {
                flags = flags.with(key, &values[at])?;
                let is_word = values[at].starts_with(char::is_alphabetic) && key != "join";
                label.push(if is_word {
                    values[at].clone()
                } else {
                    format!("{key}={}", values[at])
                });
            }
            variants.push((
                label.join(", "),
                Target { file: file.clone(), sources: Vec::new(), flags, ..target.clone() },
            ));
        }
    }
    Ok(variants)
}

/// With `is_detailed`, it is also timed and traced.
fn run_one(
    target: &Target,
    axes: &[Axis],
    is_detailed: bool,
    console: &mut Console,
) -> Result<(Report, Probe, Results), Refusal> {
    if target.is_whole_program()? {
        axes.iter().try_for_each(|axis| varying::check_macro(&axis.key, &target.file))?;
        let device = target.flags.open(&Arc::default(), &Default::default())?.device;
        let mut probe = Probe::new(is_detailed.then(|| device.timer.clone())).keeping_written();
        let (report, exit_status) = target.capture(device, &mut probe, console)?;
        let buffers = probe.take_written();
        let results = Results { buffers, output: report.output.clone(), exit_status };
        return Ok((report, probe, results));
    }
    let (module, mut script) = target.flags.assemble(&target.file)?;
    axes.iter().try_for_each(|axis| varying::check_key(&axis.key, &module, &script, &[]))?;
    let module = Arc::new(module);
    let (mut session, _) = target.flags.start_quietly(&module, &script)?;
    // Expectations are written for one setting.
    script.steps.retain(|step| !matches!(step, Step::Expect(_) | Step::Print(..)));
    let mut probe = Probe::new(is_detailed.then(|| session.device.timer.clone()));
    let ran = session.run(&script.steps, &mut probe, &mut Terminal::new(console, None));
    let report = ran.map_err(Refusal::within(&module.sources))?;
    let results = Results {
        buffers: session.device.memory.buffers,
        output: report.output.clone(),
        exit_status: None,
    };
    Ok((report, probe, results))
}
