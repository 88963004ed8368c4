//! `warpstep sweep`.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::output::Purpose;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::io::unused;
use crate::cli::running::execute::Flags;
use crate::cli::running::varying;
use crate::device::Timed;
use crate::ir::script::Step;
use crate::render::time::{Axis, Row, Sweep, steps_for_any_value};
use crate::runner::Session;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .sasm, .ptx or .cu file
    file: PathBuf,
    /// warps, block, registers, reconvergence, warp-size, a machine's key or a .const, and its values: 1-64, 100-800+100, 32-1024*2 or a,b
    #[arg(long, value_name = "WHAT=VALUES")]
    vary: Axis,
    /// Print the table as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Also draw the plot as an SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// A value that cannot run is a row that says why. The status is that of the best row.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let (module, script) = arguments.flags.assemble_launches(&arguments.file)?;
    arguments.flags.cuda.warn_unless_compiled(&module.sources, &script, console);
    let module = Arc::new(module);
    let axis = &arguments.vary;
    let mut session = arguments.flags.start(&module, &script, console)?;
    let memory = session.device.memory.clone();
    let timer = session.device.timer.clone();
    let plot = arguments.plot.as_ref().map(|path| console.outputs.claim(path, Purpose::Result));
    let plot = plot.transpose()?;
    let (points, left_out) = axis.points(&timer, &script, module.warp_size)?;
    left_out.iter().for_each(|what| console.warn(what));
    warn_of_flags(arguments, console);
    let mut has_told_of_expectations = false;

    let mut sweep = Sweep { axis, machine: &timer.machine, rows: Vec::new() };
    let mut best = Status::InputAtFault;
    let mut refusal = None;
    let anew = |value: &str| {
        let flags = arguments.flags.with(&axis.key, value)?;
        let (module, script) = flags.assemble(&arguments.file)?;
        varying::check_key(&axis.key, &module, &script, &["warps", "block"])?;
        Ok::<_, Refusal>((
            flags.start_quietly(&Arc::new(module), &script)?.0,
            steps_for_any_value(&script),
        ))
    };
    for point in points {
        let mut run = |session: &mut Session, steps: &[Step]| {
            let ran = session.run(steps, &mut Timed(None), &mut Terminal::new(console, None));
            ran.map_err(Refusal::within(&session.module.sources))
        };
        let ran = if axis.changes_program() {
            anew(&point.value).and_then(|(mut session, steps)| run(&mut session, &steps))
        } else {
            session.device.memory = memory.clone();
            session.device.timer = point.timer;
            run(&mut session, &point.steps)
        };
        match ran {
            Ok(report) => {
                if !std::mem::replace(&mut has_told_of_expectations, true) {
                    unused::expectations(console, &report);
                }
                best = best.min(crate::cli::running::execute::status(&report));
                sweep.rows.push(Row::new(point.value, report));
            }
            Err(error) => {
                sweep.rows.push(Row::failed(point.value, error.message().into()));
                refusal.get_or_insert(error);
            }
        }
    }
    if let Some(error) = refusal.filter(|_| best == Status::InputAtFault) {
        return Err(error);
    }
    match arguments.csv {
        true => console.plain(&sweep.csv()),
        false => console.print(&sweep.text()),
    }
    if let Some(plot) = plot {
        plot.write(sweep.plot().as_bytes())?;
    }
    console.json(&json!({
        "vary": axis.key, "rows": sweep.rows, "estimate": sweep.estimate(), "levels_off_at": sweep.knee().map(|row| &row.value),
    }));
    Ok(best)
}

fn warn_of_flags(Arguments { vary, flags, .. }: &Arguments, console: &Console) {
    flags.warn_of_jobs(console);
    flags.warn_of_print(console);
    let why = format!("`--vary {}` decides that", vary.key);
    let keys = flags.machine.keys().filter(|key| vary.overrides(key));
    unused::flags(console, keys.map(|key| format!("--set {key}")), &why);
    let registers = flags.registers.is_some() && vary.overrides("registers");
    unused::flags(console, registers.then_some("--registers"), &why);
}
