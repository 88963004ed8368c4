//! CUDA's runtime API, on a device.
//!
//! A call gives work to a stream, and [`queue`] does that work. [`order`] has CUDA's rules for what comes
//! before what, which [`missing_waits`] and [`guards`] hold the program to. Errors and `printf` text reach
//! the program only when it waits for the device, as they do on a GPU.

mod allocations;
mod calls;
mod causes;
mod copies;
mod crash;
mod device;
mod errors;
mod faults;
mod findings;
mod footprint;
mod guards;
mod in_flight;
mod kernels;
mod launches;
mod mapped;
mod memory_kind;
mod missing_waits;
mod modules;
mod order;
mod pools;
mod queue;
mod refusals;
mod running;
mod streams;
mod suspended;
mod transfer;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::toolchain::compiler::Compiler;
use super::toolchain::lines::Lines;
use super::transport::link::{Call, Frames, Link};
use crate::base::diagnostic::{Diagnostic, Sources};
use crate::base::files;
use crate::device::{Device, Executor, Listener};
use crate::engine::FindingKind;
use crate::runner::Report;
use calls::calls;
use errors::{Answer, Error, Errors};
use order::Clock;

/// How long a thread sleeps before it repeats a call that has to wait.
const PAUSE: Duration = Duration::from_micros(200);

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
    compiler: &'a Compiler,
    /// The `.cu` files that it was built from.
    pub sources: &'a [PathBuf],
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
    limits: device::Limits,
    modules: modules::Modules,
    settings: kernels::Settings,
    allocations: allocations::Allocations,
    causes: causes::Causes,
    mappings: mapped::Mappings,
    pools: pools::Pools,
    streams: streams::Streams,
    order: order::Order,
    queue: queue::Queue,
    launches: launches::Launches,
    runs: running::Runs,
    in_flight: in_flight::InFlight,
    guards: guards::Guards,
    /// By thread: what is left of a call that is being repeated.
    unfinished: HashMap<u64, Rest>,
    latest_call: Frames,
    /// What has been reported: a kind of mistake or else a warning, and the places of its labels.
    told: BTreeSet<(Option<FindingKind>, Vec<Frames>)>,
    /// What the program sent as it crashed: the address that it used, and where it was.
    last_words: Option<Call>,
}

enum Rest {
    /// With whether the kernels' `printf` text is then handed over.
    Wait(Clock, bool),
    /// It is given once no callback runs.
    Answer(Answer),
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
        (executable, compiler): (&Path, &'a Compiler),
        device: Device,
        executor: &'a mut dyn Executor,
        sink: &'a mut dyn ProgressSink,
    ) -> Self {
        let mut streams = streams::Streams::default();
        // Only these calls make a stream that does not block.
        let name = b"cudaStreamCreateWith";
        streams.may_overtake = executor.checks()
            && files::data(executable)
                .is_ok_and(|bytes| bytes.windows(name.len()).any(|it| it == name));
        let mut launches = launches::Launches::default();
        launches.are_blocking = std::env::var("CUDA_LAUNCH_BLOCKING").is_ok_and(|it| it == "1");
        Self {
            link,
            lines: Lines::new(executable),
            device,
            compiler,
            sources: &[],
            executor,
            sink,
            report: Report::default(),
            keeps_lines: false,
            times_launches: false,
            toolkit: 12,
            refusals: Vec::new(),
            errors: Errors::default(),
            limits: device::Limits::default(),
            modules: modules::Modules::default(),
            settings: kernels::Settings::default(),
            allocations: allocations::Allocations::default(),
            causes: causes::Causes::default(),
            mappings: mapped::Mappings::default(),
            pools: pools::Pools::new(),
            streams,
            order: order::Order::default(),
            queue: queue::Queue::new(),
            launches,
            runs: running::Runs::default(),
            in_flight: in_flight::InFlight::default(),
            guards: guards::Guards::default(),
            unfinished: HashMap::new(),
            latest_call: Frames::default(),
            told: BTreeSet::new(),
            last_words: None,
        }
    }

    /// Answers calls until the program ends, or is cut short.
    pub fn serve(&mut self) {
        while let Some(call) = self.link.next_call() {
            let answer = match call.name.as_str() {
                "crash" => {
                    self.link.answer(0);
                    self.last_words = Some(call);
                    continue;
                }
                "touch" => {
                    let verdict = self.touch(&call);
                    self.link.answer(verdict);
                    continue;
                }
                "tick" => (!self.tick()).then_some(()).ok_or(Error::REPEAT),
                "returned" => {
                    self.callback_returned();
                    Ok(())
                }
                _ => self.answer_in_turn(&call),
            };
            if self.report.abandoned {
                return;
            }
            self.keep_queue_moving();
            match answer {
                Err(Error::REPEAT) => self.link.put_off(PAUSE),
                _ => self.link.answer(answer.err().map_or(0, |error| error.0)),
            }
        }
    }

    /// Tells of what the program left undone, if it ended in good order.
    pub fn conclude(&mut self) {
        self.end_launches();
        self.report_unnoticed_launches();
        self.report_lost_output();
        // Nothing can be waited for or freed after a fault.
        if self.errors.sticky.is_none() {
            self.report_unfinished_streams();
            self.report_leaks();
        }
    }

    /// Goes on with a call that is being repeated, or else starts it.
    fn answer_in_turn(&mut self, call: &Call) -> Answer {
        self.latest_call = call.frames;
        let answer = match self.unfinished.remove(&call.thread) {
            Some(Rest::Wait(clock, prints)) => {
                let answer = self.finish_with_wait(call, clock, prints);
                self.remember(call, answer)
            }
            Some(Rest::Answer(answer)) => answer,
            None => self.answer(call),
        };
        if answer != Err(Error::REPEAT) && self.queue.awaits_callback() && !call.is_from_callback {
            self.unfinished.insert(call.thread, Rest::Answer(answer));
            return Err(Error::REPEAT);
        }
        answer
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
            None if call.is_from_callback => self.remember(call, Err(Error::NOT_PERMITTED)),
            None => {
                let answer = self.device_call(call).unwrap_or_else(|| self.work(call));
                self.remember(call, answer)
            }
        }
    }

    /// Keeps an error for `cudaGetLastError`.
    fn remember(&mut self, call: &Call, answer: Answer) -> Answer {
        if let Some(error) =
            answer.err().filter(|it| ![Error::NOT_READY, Error::REPEAT].contains(it))
        {
            self.errors.last.insert(call.thread, error);
        }
        answer
    }

    /// The calls that need a device in working order.
    fn work(&mut self, call: &Call) -> Answer {
        self.errors.sticky.map_or(Ok(()), Err)?;
        let families = [
            Self::launch_call,
            Self::copy_call,
            Self::allocation_call,
            Self::stream_call,
            Self::kernel_call,
            Self::pool_call,
        ];
        let answer = families.iter().find_map(|family| family(self, call));
        answer.unwrap_or_else(|| self.refuse_call(call))
    }

    /// Waits for the whole device, at the start of a call that has changed nothing yet.
    fn synchronize(&mut self) -> Answer {
        let answer = self.wait(&self.order.all.clone());
        if answer != Err(Error::REPEAT) {
            self.print_output();
        }
        answer
    }

    /// Ends a call with a wait. If the call has to be repeated, only the wait is.
    fn finish_with_wait(&mut self, call: &Call, clock: Clock, prints: bool) -> Answer {
        let answer = self.wait(&clock);
        if answer == Err(Error::REPEAT) {
            self.unfinished.insert(call.thread, Rest::Wait(clock, prints));
        } else if prints {
            self.print_output();
        }
        answer
    }

    /// Writes a result where the program asked for it.
    fn put(&mut self, address: u64, value: impl bytemuck::Pod) -> Answer {
        self.write_host(address, bytemuck::bytes_of(&value))
            .then_some(())
            .ok_or(Error::INVALID_VALUE)
    }

    /// The same for a string, into 256 bytes.
    fn put_text(&mut self, address: u64, text: &str) -> Answer {
        let mut bytes = [0; 256];
        bytes[..255].iter_mut().zip(text.bytes()).for_each(|(byte, letter)| *byte = letter);
        self.put(address, bytes)
    }
}
