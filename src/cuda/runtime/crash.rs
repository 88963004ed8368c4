//! A crash of the host code.

use signal_hook::consts::{SIGABRT, SIGSEGV};
use signal_hook::low_level::signal_name;

use super::Runtime;
use super::memory_kind::Kind;
use crate::base::diagnostic::Diagnostic;
use crate::cuda::transport::link::at_fault;
use crate::engine::{Finding, FindingKind};

const COPY_IT: &str =
    "the host reaches device memory only through calls such as cudaMemcpy and cudaFree";

impl Runtime<'_> {
    pub fn report_crash(&mut self, signal: i32) {
        let name = signal_name(signal).map_or(format!("signal {signal}"), str::to_owned);
        let mut crash = Diagnostic::new(format!("the host code crashed with {name}"));
        let ([address, is_impossible, ..], frames) =
            self.last_words.take().map_or_else(Default::default, |call| (call.words, call.frames));
        crash = self.at_call(&at_fault(frames), "", crash);
        let touched = self.allocation_at(address).filter(|_| signal == SIGSEGV);
        crash = match touched.map(|(id, it, _)| (self.name_of(id).to_owned(), it.freed, it.kind)) {
            Some((name, Some(freed), _)) => self
                .at_call(&freed, "freed here", crash)
                .note(format!("it uses `{name}`, which has been freed")),
            Some((name, _, Kind::Device)) => {
                crash.note(format!("it uses `{name}`, which is on the device")).help(COPY_IT)
            }
            Some((name, ..)) => crash.note(format!("it runs off the end of `{name}`")),
            // The device's addresses are too high for an x86 to say which it was given.
            None if signal == SIGSEGV && is_impossible != 0 => crash
                .note("it uses an address that the host cannot have, such as one from cudaMalloc")
                .help(COPY_IT),
            None if signal == SIGABRT => {
                crash.help("an `assert` failed, or an exception was not caught")
            }
            None => crash,
        };
        self.add(Finding::new(FindingKind::HostCrash, crash, &self.lines.sources));
    }
}
