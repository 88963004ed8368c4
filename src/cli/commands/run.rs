//! `warpstep run`.

use crate::base::diagnostic::{Sources, plural};
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::running::execute::{Ran, Target};
use crate::device::{Executor, LaunchReport, Plain};
use crate::render::{branches, profile};
use crate::tools::divergence::Studied;

#[derive(clap::Args)]
pub struct Arguments {
    /// Also print the counters of each source line
    #[arg(long)]
    profile: bool,
    /// Also print what each branch costs, and what regrouping threads would save
    #[arg(long)]
    branches: bool,
    /// Print only the table of branches, as CSV
    #[arg(long, requires = "branches", conflicts_with_all = ["json", "profile"])]
    csv: bool,
    /// Print only the kernel's own output, and what goes wrong
    #[arg(long, short, conflicts_with_all = ["profile", "branches"])]
    quiet: bool,
    #[command(flatten)]
    target: Target,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let has_summary = !arguments.quiet && !arguments.csv && !console.is_json;
    let mut show =
        |console: &mut Console, sources: &Sources, launch: &LaunchReport, output: &[u8]| {
            if !arguments.csv {
                console.pass_through(output);
            }
            if !has_summary || launch.is_repetition {
                return;
            }
            console.print(&format!("{}{}", separate(output), profile::summary(launch)));
            for finding in &launch.expected_findings {
                console.print(&format!(
                    "  {} at line {}, as expected\n",
                    finding.kind, finding.place.line
                ));
            }
            if arguments.profile {
                console.print(&format!("\n{}", profile::table(launch, sources)));
            }
            if let Some(divergence) = &launch.divergence {
                console.print(&format!("\n{}", branches::table(launch, divergence)));
            }
            console.print("\n");
        };
    let executor: &mut dyn Executor = if arguments.branches { &mut Studied } else { &mut Plain };
    let mut terminal = Terminal::new(console, Some(&mut show));
    terminal.owns_output = arguments.csv;
    let ran = arguments.target.execute(executor, terminal)?;
    if arguments.csv {
        console.is_aside = false;
        console.plain(&branches::csv(&ran.report.launches));
    } else if has_summary {
        conclude(&ran, console);
    }
    if arguments.branches && ran.report.launches.iter().any(|launch| launch.divergence.is_none()) {
        console.note("a launch that does not finish has no table of branches");
    }
    Ok(ran.status)
}

/// What leaves one empty line between a kernel's output and a summary.
pub fn separate(output: &[u8]) -> &'static str {
    match output.last() {
        None => "",
        Some(b'\n') => "\n",
        Some(_) => "\n\n",
    }
}

pub fn conclude(Ran { report, unshown_launches, .. }: &Ran, console: &mut Console) {
    if *unshown_launches > 0 {
        let unshown = plural(*unshown_launches, "more launch");
        console.print(&format!("{unshown} of these kernels not shown; --json has all\n"));
    }
    if report.passed() && report.expectations_met > 0 {
        console.print(&format!("{} met\n", plural(report.expectations_met, "expectation")));
    }
}
