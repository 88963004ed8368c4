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
            let error = Error::of_finding(finding.kind, is_fatal)
                .filter(|_| !finding.diagnostic.is_warning);
            self.errors.pending = self.errors.pending.or(error);
            let reads_vtable = is_bad_pointer(&finding);
            self.lines.sources.restate(&mut finding.diagnostic);
            self.report_finding((launch, &frames), finding, reads_vtable);
        }
    }

    /// A bad address may be the host's fault. What an earlier launch also did is only counted.
    fn report_finding(
        &mut self,
        (launch, frames): (&Launch, &Frames),
        mut finding: Finding,
        reads_vtable: bool,
    ) {
        let first_kind = finding.kind;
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
                false if self.passes_symbol(launch) => (
                    format!("{what} through the host's stand-in for a `__device__` variable"),
                    "use the variable in the kernel by its name, or pass the address that cudaGetSymbolAddress gives",
                ),
                false => (
                    format!("{what} through a host pointer"),
                    "give the kernel memory from cudaMalloc or cudaMallocManaged",
                ),
            };
            diagnostic = self.at_call(frames, "launched here", diagnostic).help(help);
        } else if diagnostic.labels.iter().all(|(span, _)| self.lines.is_foreign(*span)) {
            // Thrust's set operations compare keys that they never loaded, and then drop the results.
            diagnostic.is_warning |=
                finding.kind == FindingKind::Uninitialized && finding.buffer.is_none();
            diagnostic =
                self.at_call(frames, "this call launches that library's kernel", diagnostic);
        }
        let mut diagnostic = self.blame_host(launch, &finding, diagnostic);
        if finding.kind != first_kind {
            diagnostic.message = finding.message.clone();
        }
        diagnostic.code = Some(finding.kind.name());
        finding.diagnostic = diagnostic;
        let places = |it: &Finding| {
            (
                it.kind,
                it.diagnostic.is_warning,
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
            None => self.add(finding),
        }
    }
}
