//! `warpstep check`.

use crate::base::diagnostic::{Sources, plural};
use crate::base::show::one_line;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::running::execute::{Ran, Target};
use crate::device::LaunchReport;
use crate::engine::Finding;
use crate::tools::check::Checker;

pub fn run(target: &Target, console: &mut Console) -> Result<Status, Refusal> {
    let mut show =
        |console: &mut Console, sources: &Sources, launch: &LaunchReport, output: &[u8]| {
            console.pass_through(output);
            let expected = launch.expected_findings.iter().map(|finding| &*finding.diagnostic);
            console.tell(&crate::cli::io::console::render(expected, sources, true));
        };
    let Ran { report, status, cuda_sources, .. } =
        target.execute(&mut Checker::default(), Terminal::new(console, Some(&mut show)))?;
    let expected: usize = report.launches.iter().map(|launch| launch.expected_findings.len()).sum();
    let launches = plural(report.launches.len(), "launch");
    let waived = report.warnings.iter().filter(|it| it.is_waived);
    let warnings = report.doubts();
    let mut told = Vec::new();
    for Finding { kind, place, diagnostic, .. } in waived {
        let reason = diagnostic.notes.last().map_or("", String::as_str);
        let note = format!("`{kind}` at {}:{} is {}", place.file, place.line, one_line(reason));
        if !told.contains(&note) {
            console.note(told.push_mut(note));
        }
    }
    console.print(&match (report.findings.len(), expected) {
        // What was refused has not been checked.
        (0, _) if matches!(status, Status::InputAtFault) => String::new(),
        (0, 0) if warnings > 0 => {
            let gap = if cuda_sources.is_some() { "" } else { "\n" };
            format!("{gap}{} in {launches}\n", plural(warnings, "warning"))
        }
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
