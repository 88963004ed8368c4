//! `warpstep check`.

use super::Status;
use super::console::{Console, Refusal};
use super::execute::{Ran, Target};
use super::terminal::Terminal;
use crate::base::diagnostic::Sources;
use crate::base::diagnostic::plural;
use crate::runner::LaunchReport;
use crate::tools::check::Checker;

pub fn run(target: &Target, console: &mut Console) -> Result<Status, Refusal> {
    let mut show =
        |console: &mut Console, sources: &Sources, launch: &LaunchReport, output: &[u8]| {
            console.pass_through(output);
            let expected = launch.expected_findings.iter().map(|finding| &*finding.diagnostic);
            console.tell(&super::console::render(expected, sources, true));
        };
    let Ran { report, status, cuda_sources, .. } =
        target.execute(&mut Checker::default(), Terminal::new(console, Some(&mut show)))?;
    let expected: usize = report.launches.iter().map(|launch| launch.expected_findings.len()).sum();
    let launches = plural(report.launches.len(), "launch");
    console.print(&match (report.findings.len(), expected) {
        (0, 0) => format!("no findings in {launches}\n"),
        (0, _) => format!("\n{} in {launches}, as the file expects\n", plural(expected, "finding")),
        // A CUDA program's findings come as they are made, each with its empty line.
        (found, _) if cuda_sources.is_some() => {
            format!("{} in {launches}\n", plural(found, "finding"))
        }
        (found, _) => format!("\n{} in {launches}\n", plural(found + expected, "finding")),
    });
    Ok(status)
}
