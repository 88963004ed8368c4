//! A crash of the host code.

use signal_hook::consts::{SIGABRT, SIGSEGV};
use signal_hook::low_level::signal_name;

use super::Runtime;
use super::allocations::Kind;
use crate::base::diagnostic::Diagnostic;
use crate::engine::{Finding, FindingKind};

/// After those of the call, the handler and the return from the signal.
const CRASHED_FRAME: usize = 3;
const COPY_IT: &str =
    "the host reaches device memory only through calls such as cudaMemcpy and cudaFree";

impl Runtime<'_> {
    pub fn report_crash(&mut self, signal: i32) {
        let name = signal_name(signal).map_or(format!("signal {signal}"), str::to_owned);
        let mut crash = Diagnostic::new(format!("the host code crashed with {name}"));
        let ([address, is_impossible, ..], mut frames) =
            self.last_words.take().map_or_else(Default::default, |call| (call.words, call.frames));
        // The others are return addresses, which lie just past their instructions.
        frames[CRASHED_FRAME] = frames[CRASHED_FRAME].wrapping_add(u64::from(frames[0] != 0));
        crash = self.at_call(&frames, "", crash);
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
