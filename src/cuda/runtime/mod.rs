//! CUDA's runtime API, on a device. Each call is done by the time that it returns, but errors and
//! `printf` text reach the program only when it waits for the device, as they do on a GPU.

mod allocations;
mod calls;
mod copies;
mod crash;
mod device;
mod errors;
mod launches;
mod modules;
mod streams;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::toolchain::lines::Lines;
use super::transport::link::{Call, Frames, Link};
use crate::base::diagnostic::{Diagnostic, Sources};
use crate::device::{Device, Executor, Listener};
use crate::engine::{Finding, FindingKind, LoadedModule};
use crate::runner::Report;
use calls::calls;
use errors::{Answer, Error, Errors};

/// Whoever runs the program, and tells the user how it goes.
pub trait ProgressSink: Listener {
    fn tell(&mut self, diagnostic: &Diagnostic, sources: &Sources);

    /// Takes away the progress bar.
    fn end_progress(&mut self);
}

pub struct Runtime<'a> {
    pub link: Link,
    pub lines: Lines,
    device: Device,
    /// All of the program's device code; empty until that is first needed.
    pub loaded: Arc<LoadedModule>,
    executor: &'a mut dyn Executor,
    sink: &'a mut dyn ProgressSink,
    pub report: Report,
    /// Whether each launch keeps its counts by line.
    pub keeps_lines: bool,
    /// Whether launches are timed, even if the executor does not ask for it.
    pub times_launches: bool,
    /// CUDA's major version.
    pub toolkit: u32,
    /// What the program needed, and warpstep does not have.
    pub refusals: Vec<Diagnostic>,
    errors: Errors,
    modules: modules::Modules,
    allocations: allocations::Allocations,
    streams: streams::Streams,
    launches: launches::Launches,
    /// The kinds of mistake that each host call has been reported for.
    told: BTreeSet<(FindingKind, Frames)>,
    /// What the program sent as it crashed: the address that it used, and where it was.
    last_words: Option<Call>,
}

calls! {
    enum ErrorCall {
        "cudaGetLastError" => Take {},
        "cudaPeekAtLastError" => Peek {},
        "cudaGetErrorName" => Name { code: u32, result: u64 },
        "cudaGetErrorString" => Text { code: u32, result: u64 },
    }
}

impl<'a> Runtime<'a> {
    pub fn new(
        link: Link,
        lines: Lines,
        device: Device,
        executor: &'a mut dyn Executor,
        sink: &'a mut dyn ProgressSink,
    ) -> Self {
        Self {
            link,
            lines,
            device,
            loaded: Arc::default(),
            executor,
            sink,
            report: Report::default(),
            keeps_lines: false,
            times_launches: false,
            toolkit: 12,
            refusals: Vec::new(),
            errors: Errors::default(),
            modules: modules::Modules::default(),
            allocations: allocations::Allocations::default(),
            streams: streams::Streams::default(),
            launches: launches::Launches::default(),
            told: BTreeSet::new(),
            last_words: None,
        }
    }

    /// Answers calls until the program ends, or an observer cuts it short.
    pub fn serve(&mut self) {
        while let Some(call) = self.link.next_call() {
            if call.name == "crash" {
                self.link.answer(0);
                self.last_words = Some(call);
                continue;
            }
            let answer = self.answer(&call);
            if self.report.abandoned {
                return;
            }
            self.link.answer(answer.err().map_or(0, |error| error.0));
        }
    }

    /// Tells of what the program left undone, if it ended in good order.
    pub fn conclude(&mut self) {
        self.conclude_launches();
        // Nothing can be freed after a fault.
        if self.errors.sticky.is_none() {
            self.report_leaks();
        }
    }

    fn answer(&mut self, call: &Call) -> Answer {
        match ErrorCall::decode(&call.name, &call.words) {
            Some(ErrorCall::Take {}) => {
                self.launches.notice(call.thread);
                self.errors.last.remove(&call.thread).map_or(Ok(()), Err)
            }
            Some(ErrorCall::Peek {}) => {
                self.launches.notice(call.thread);
                self.errors.last.get(&call.thread).copied().map_or(Ok(()), Err)
            }
            Some(ErrorCall::Name { code, result }) => self.put_text(result, Error(code).words().0),
            Some(ErrorCall::Text { code, result }) => self.put_text(result, Error(code).words().1),
            None if call.name.starts_with("__cuda") => self.registration(call),
            None => {
                let answer = self.device_call(call).unwrap_or_else(|| self.work(call));
                answer.inspect_err(|&error| _ = self.errors.last.insert(call.thread, error))
            }
        }
    }

    /// The calls that need a device in working order.
    fn work(&mut self, call: &Call) -> Answer {
        self.errors.sticky.map_or(Ok(()), Err)?;
        let families =
            [Self::allocation_call, Self::copy_call, Self::kernel_call, Self::stream_call];
        let answer = families.iter().find_map(|family| family(self, call));
        answer.unwrap_or_else(|| {
            self.refuse(call, Diagnostic::new(format!("`{}` is not supported", call.name)))
        })
    }

    /// The host waits for the device.
    fn synchronize(&mut self) -> Answer {
        let text = std::mem::take(&mut self.launches.unprinted);
        if !text.is_empty() {
            self.link.print(&text);
        }
        self.errors.sticky = self.errors.sticky.or(self.errors.pending.take());
        self.errors.sticky.map_or(Ok(()), Err)
    }

    /// Writes a result where the program asked for it.
    fn put(&mut self, address: u64, value: impl bytemuck::Pod) -> Answer {
        self.link
            .write(address, bytemuck::bytes_of(&value))
            .then_some(())
            .ok_or(Error::INVALID_VALUE)
    }

    /// The same for a string, into 256 bytes.
    fn put_text(&mut self, address: u64, text: &str) -> Answer {
        let mut bytes = [0; 256];
        bytes[..255].iter_mut().zip(text.bytes()).for_each(|(byte, letter)| *byte = letter);
        self.put(address, bytes)
    }

    fn at_call(
        &mut self,
        frames: &Frames,
        label: &str,
        diagnostic: Box<Diagnostic>,
    ) -> Box<Diagnostic> {
        match self.lines.caller(frames) {
            Some(span) => diagnostic.label(span, label),
            None => diagnostic,
        }
    }

    /// Names something that warpstep cannot do, once.
    fn refuse<T>(&mut self, call: &Call, why: Box<Diagnostic>) -> Answer<T> {
        if self.refusals.iter().all(|told| told.message != why.message) {
            let note = "the program is given cudaErrorNotSupported";
            let why = self.at_call(&call.frames, "", why).note(note);
            self.sink.tell(&why, &self.lines.sources);
            self.refusals.push(*why);
        }
        Err(Error::NOT_SUPPORTED)
    }

    /// Reports a mistake of the host code, if it is being checked. `others` are earlier calls.
    fn blame(
        &mut self,
        kind: FindingKind,
        frames: &Frames,
        diagnostic: Box<Diagnostic>,
        others: &[(Frames, &str)],
    ) {
        if self.executor.checks() && self.told.insert((kind, *frames)) {
            let mut diagnostic = self.at_call(frames, "", diagnostic);
            for (frames, label) in others {
                diagnostic = self.at_call(frames, label, diagnostic);
            }
            self.add(Finding::new(kind, diagnostic, &self.lines.sources));
        }
    }

    fn add(&mut self, finding: Finding) {
        self.sink.tell(&finding.diagnostic, &self.lines.sources);
        if finding.diagnostic.is_warning {
            &mut self.report.warnings
        } else {
            &mut self.report.findings
        }
        .push(finding);
    }
}
