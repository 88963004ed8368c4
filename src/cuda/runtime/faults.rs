//! What is found in a kernel, told in terms of the host code's calls where those are the cause.

use super::{Error, Frames, Runtime};
use crate::engine::{Finding, FindingKind, Launch};
use crate::ir::{Callee, Detail, Instruction};
use crate::runner::Report;

/// Whether a finding is about the load of a function's address that is then called.
fn reads_vtable(launch: &Launch, finding: &Finding) -> bool {
    let pointer = |it: &Instruction| match &it.detail {
        Detail::Call(call) if call.callee == Callee::Indirect => it.reads.last()?.value.register(),
        _ => None,
    };
    launch.functions().map(|id| &launch.module.function(id).code).any(|code| {
        let load = code.iter().find(|it| Some(it.span) == finding.diagnostic.span());
        let loaded = load.and_then(|it| it.written_registers().next());
        loaded.is_some() && code.iter().any(|it| pointer(it) == loaded)
    })
}

impl Runtime<'_> {
    /// `index` is the launch's among all, and `frames` are those of its call.
    pub(super) fn report_faults(
        &mut self,
        launch: &Launch,
        (index, frames): (usize, Frames),
        findings: Vec<Finding>,
        mut fault: Option<Finding>,
    ) {
        // The checker lets such a load pass, and the call that then fails tells nothing more.
        let is_bad_pointer = |it: &Finding| it.access.is_some() && reads_vtable(launch, it);
        fault.take_if(|it| {
            it.kind == FindingKind::InvalidOperand && findings.iter().any(is_bad_pointer)
        });
        let fatal = fault.into_iter().map(|fault| (fault, true));
        for (mut finding, is_fatal) in findings.into_iter().map(|it| (it, false)).chain(fatal) {
            finding.occasion.launch = Some(index);
            self.errors.pending = self.errors.pending.or(Error::of_finding(finding.kind, is_fatal));
            let reads_vtable = is_bad_pointer(&finding);
            self.lines.restate(&mut finding.diagnostic, &launch.module);
            self.report_finding(&frames, finding, reads_vtable);
        }
    }

    /// A bad address may be the host's fault. What an earlier launch also did is only counted.
    fn report_finding(&mut self, frames: &Frames, mut finding: Finding, reads_vtable: bool) {
        let access = finding.access.filter(|_| finding.kind == FindingKind::OutOfBounds);
        let address = access.map(|access| access.address);
        let freed = address
            .and_then(|address| self.allocation_at(address))
            .and_then(|(id, it, _)| Some((id, it.freed?)));
        let what = access.map(|access| access.to_string()).unwrap_or_default();
        let mut diagnostic = finding.diagnostic.clone();
        if let Some((id, freed)) = freed {
            finding.kind = FindingKind::UseAfterFree;
            finding.message = format!("{what} in `{}`, which has been freed", self.name_of(id));
            diagnostic = self
                .at_call(&freed, "freed here", diagnostic)
                .help("free it after the last launch that uses it");
        } else if finding.buffer.is_none()
            && address.is_some_and(|address| self.link.has_memory(address, 1))
        {
            finding.kind = FindingKind::HostPointer;
            finding.access = None;
            let help;
            (finding.message, help) = match reads_vtable {
                true => (
                    "a virtual call reads the vtable of an object that was built on the host"
                        .into(),
                    "a copy of an object keeps the host's vtable; build it in a kernel, with `new`",
                ),
                false => (
                    format!("{what} through a host pointer"),
                    "give the kernel memory from cudaMalloc or cudaMallocManaged",
                ),
            };
            diagnostic = self.at_call(frames, "launched here", diagnostic).help(help);
        } else if diagnostic.labels.iter().all(|(span, _)| self.lines.is_foreign(*span)) {
            // Thrust's set operations compare keys that they never loaded, and then drop the results.
            diagnostic.is_warning =
                finding.kind == FindingKind::Uninitialized && finding.buffer.is_none();
            diagnostic =
                self.at_call(frames, "this call launches that library's kernel", diagnostic);
        }
        diagnostic.message = finding.message.clone();
        diagnostic.code = Some(finding.kind.name());
        let places = |it: &Finding| {
            (
                it.kind,
                it.place.file.clone(),
                it.place.line,
                it.other.as_ref().map(|other| other.line),
            )
        };
        let Report { findings, warnings, .. } = &mut self.report;
        match findings
            .iter_mut()
            .chain(warnings)
            .find(|earlier| places(earlier) == places(&finding))
        {
            Some(earlier) => earlier.count += finding.count,
            None => self.add(Finding { diagnostic, ..finding }),
        }
    }
}
