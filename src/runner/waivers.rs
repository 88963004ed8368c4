//! `.waive`: one kind of the checker's findings, at one line, is only a warning.

use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::engine::{Finding, FindingKind, Place};
use crate::ir::{Module, Waiver};

/// What a GPU may well get through. Any other kind stops a launch.
const WAIVABLE: [FindingKind; 5] = [
    FindingKind::Race,
    FindingKind::Uninitialized,
    FindingKind::BarrierDivergence,
    FindingKind::InactiveLane,
    FindingKind::StaleRead,
];

pub fn check(module: &Module) -> Fallible<()> {
    let names = WAIVABLE.map(FindingKind::name);
    match module.waivers.iter().find(|waiver| !names.contains(&waiver.kind.as_str())) {
        Some(Waiver { span, kind, .. }) => {
            Err(Diagnostic::at(*span, format!("`{kind}` cannot be waived"))
                .help(format!("the kinds that can are {}", names.join(", ")))
                .suggest(kind, names))
        }
        None => Ok(()),
    }
}

/// A finding about two lines is covered by a waiver at either.
fn covers(module: &Module, waiver: &Waiver, finding: &Finding) -> bool {
    let span = module.function(waiver.function).code[waiver.instruction as usize].span;
    let is_here = |place: &Place| {
        place.line == module.sources.line(span) && place.file == module.sources.file(span).name
    };
    waiver.kind == finding.kind.name() && finding.other.iter().chain([&finding.place]).any(is_here)
}

pub fn is_waived(module: &Module, finding: &Finding) -> bool {
    module.waivers.iter().any(|waiver| covers(module, waiver, finding))
}

/// Moves the findings that are waived.
pub fn apply(module: &Module, findings: &mut Vec<Finding>, waived: &mut Vec<Finding>) {
    for waiver in &module.waivers {
        for mut finding in findings.extract_if(.., |finding| covers(module, waiver, finding)) {
            (finding.diagnostic.is_warning, finding.is_waived) = (true, true);
            finding.diagnostic.notes.push(format!("waived: {}", waiver.reason));
            waived.push(finding);
        }
    }
}

/// A waiver that outlives its finding would hide the next one.
pub fn unused(module: &Module, waived: &[Finding]) -> Vec<Diagnostic> {
    let unused =
        module.waivers.iter().filter(|waiver| !waived.iter().any(|it| covers(module, waiver, it)));
    let warning = |waiver: &Waiver| Diagnostic {
        is_warning: true,
        ..*Diagnostic::at(waiver.span, format!("there is no `{}` here to waive", waiver.kind))
    };
    unused.map(warning).collect()
}
