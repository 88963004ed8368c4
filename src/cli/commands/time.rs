//! `warpstep time`.

use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;

use super::run::{conclude, separate};
use crate::base::diagnostic::Sources;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::output::{Draft, Purpose, cannot_write};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::io::unused;
use crate::cli::running::execute::{Ran, Target};
use crate::device::{LaunchReport, Timed};
use crate::render::time::{Filter, Perfetto, Timeline, summary};
use crate::runner::Report;
use crate::tools::Selection;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print each cycle: the warp that issues, its instruction and the warps that wait
    #[arg(long, group = "cycles_shown")]
    timeline: bool,
    /// Write the timeline as a trace for ui.perfetto.dev, where a microsecond is a cycle
    #[arg(long, value_name = "FILE", group = "cycles_shown")]
    perfetto: Option<PathBuf>,
    /// Only these SMs [default: 0, or those that --block is on]
    #[arg(long, value_name = "LIST", requires = "cycles_shown")]
    sm: Vec<Selection>,
    /// Only these blocks, by linear index, such as 0 or 0,4-7
    #[arg(long, value_name = "LIST", requires = "cycles_shown")]
    block: Vec<Selection>,
    /// Only these warps of a block
    #[arg(long, value_name = "LIST", requires = "cycles_shown")]
    warp: Vec<Selection>,
    /// Only these cycles, such as 0-200
    #[arg(long, value_name = "LIST", requires = "cycles_shown")]
    cycle: Vec<Selection>,
    #[command(flatten)]
    target: Target,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let [sms, blocks, warps, cycles] =
        [&arguments.sm, &arguments.block, &arguments.warp, &arguments.cycle]
            .map(|parts| parts.iter().cloned().collect());
    let filter = Filter { sms, blocks, warps, cycles };
    let ran = if arguments.timeline {
        if console.is_json {
            console.open_json_list("timeline");
        }
        let mut timeline =
            Timeline::new(filter.clone(), console.is_json, BufWriter::new(io::stdout()));
        let ran = time(arguments, Timed(Some(&mut timeline)), console)?;
        match timeline.finish() {
            Ok(0) => console.note("no cycle matches the filters"),
            Ok(_) => {}
            Err(error) => console.fail(error),
        }
        ran
    } else if let Some(path) = &arguments.perfetto {
        let output = console.outputs.claim(path, Purpose::Result)?;
        let fail = |error: io::Error| cannot_write(path, &error);
        let mut spool = tempfile::tempfile().map_err(fail)?;
        let mut trace = Perfetto::new(filter.clone(), BufWriter::new(&spool));
        let ran = time(arguments, Timed(Some(&mut trace)), console)?;
        let has_cycles = trace.finish().map_err(fail)?;
        if ran.report.launches.iter().any(|launch| launch.timing.is_some()) {
            let copy = |out: &mut dyn Write| {
                spool.rewind().and_then(|()| io::copy(&mut spool, out)).map(drop)
            };
            Draft::commit(vec![output.draft(copy)?])?;
            if !has_cycles {
                console.note("no cycle matches the filters");
            }
        } else {
            console
                .note(format!("{} was not written, because no launch was timed", path.display()));
        }
        ran
    } else {
        time(arguments, Timed(None), console)?
    };
    warn_of_filter(&filter, &ran.report, console);
    conclude(&ran, console);
    Ok(ran.status)
}

fn warn_of_filter(filter: &Filter, report: &Report, console: &Console) {
    unused::blocks_and_warps(console, report, &filter.blocks, &filter.warps);
    let timed = || report.launches.iter().filter_map(|it| Some((it.blocks(), it.timing.as_ref()?)));
    if let Some(sms) = timed().map(|(blocks, timing)| timing.sms.min(blocks)).max() {
        unused::beyond(console, "--sm", &filter.sms, sms, "SM with a block");
    }
    if let Some(cycles) = timed().map(|(_, timing)| timing.cycles - timing.launch_cycles).max() {
        unused::beyond(console, "--cycle", &filter.cycles, cycles, "cycle");
    }
}

fn time(
    arguments: &Arguments,
    mut timed: Timed<'_>,
    console: &mut Console,
) -> Result<Ran, Refusal> {
    let mut show = |console: &mut Console,
                    sources: &Sources,
                    launch: &LaunchReport,
                    output: &[u8]| {
        console.pass_through(output);
        if let Some(timing) = launch.timing.as_ref().filter(|_| !launch.is_repetition) {
            console.print(&format!("{}{}\n", separate(output), summary(launch, timing, sources)));
        }
    };
    let terminal = Terminal::new(console, Some(&mut show));
    arguments
        .target
        .execute(&mut timed, if arguments.timeline { terminal.streaming() } else { terminal })
}
