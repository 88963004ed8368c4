//! The calls for streams, events and callbacks.

use std::collections::HashMap;

use super::calls::calls;
use super::missing_waits::wait_for;
use super::order::{Clock, Stamp, Stream};
use super::queue::Task;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::device::LaunchReport;
use crate::engine::FindingKind;
use crate::timing::GpuDescription;

/// The handles of the two default streams. 0 stands for one or the other.
const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;
const NON_BLOCKING: u32 = 1;
/// The flags of an event.
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// From the greatest priority to the least. Work runs in the order given, whatever they are.
pub const PRIORITIES: std::ops::RangeInclusive<i32> = -5..=0;

#[derive(Clone, Copy, Default)]
struct Created {
    flags: u32,
    priority: i32,
}

#[derive(Default)]
struct Event {
    flags: u32,
    /// What its latest record comes after, that included.
    clock: Clock,
    record: Option<(Stamp, Frames)>,
    /// The device's clock when that was reached.
    microseconds: f64,
}

#[derive(Default)]
pub struct Streams {
    /// Whether the program may have a stream that does not wait for the legacy one, now or later.
    pub may_overtake: bool,
    created: HashMap<u64, Created>,
    events: HashMap<u64, Event>,
    handles: u64,
    /// The work that a query has been told is not ready.
    queried: Clock,
    /// The calls of `cudaEventElapsedTime` that came too soon, each with the record that it needed.
    unanswered: Vec<(Frames, Frames)>,
    /// The device's clock, which only launches move.
    microseconds: f64,
}

impl Streams {
    /// Without the timing model, a launch takes a microsecond and an issue slot an instruction.
    pub fn pass(&mut self, launch: &LaunchReport, machine: &GpuDescription) {
        let slots = machine.sms * machine.scheduler.count * machine.clock_mhz;
        let rough = 1.0 + launch.counters.warp_instructions as f64 / slots as f64;
        self.microseconds += launch.timing.as_ref().map_or(rough, |timing| timing.microseconds);
    }

    /// A stream has got to a record of an event.
    pub fn reach(&mut self, event: u64, stamp: Stamp) {
        let is_latest =
            |event: &&mut Event| event.record.is_some_and(|(latest, _)| latest == stamp);
        if let Some(event) = self.events.get_mut(&event).filter(is_latest) {
            event.microseconds = self.microseconds;
        }
    }

    pub fn clocks_mut(&mut self) -> impl Iterator<Item = &mut Clock> {
        self.events.values_mut().map(|event| &mut event.clock)
    }

    pub fn reset(&mut self) {
        (self.created, self.events) = Default::default();
    }

    pub fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        0x1000 + 16 * self.handles
    }

    fn event(&self, handle: u64) -> Answer<&Event> {
        self.events.get(&handle).ok_or(Error::INVALID_HANDLE)
    }

    /// When and where an event was recorded, if it can be timed.
    fn timed(&self, handle: u64) -> Answer<(f64, Stamp, Frames)> {
        let event = self.event(handle)?;
        let record = event.record.filter(|_| event.flags & DISABLE_TIMING == 0);
        record
            .map(|(stamp, frames)| (event.microseconds, stamp, frames))
            .ok_or(Error::INVALID_HANDLE)
    }
}

calls! {
    enum StreamCall {
        "cudaDeviceSynchronize" | "cudaThreadSynchronize" => WaitForDevice {},
        "cudaStreamSynchronize" => WaitForStream { stream: u64 },
        "cudaEventSynchronize" => WaitForEvent { event: u64 },
        "cudaStreamQuery" => QueryStream { stream: u64 },
        "cudaEventQuery" => QueryEvent { event: u64 },
        "cudaStreamCreate" | "cudaStreamCreateWithFlags" | "cudaStreamCreateWithPriority" => NewStream {
            result: u64, flags: u32, priority: i32,
        },
        "cudaEventCreate" | "cudaEventCreateWithFlags" => NewEvent { result: u64, flags: u32 },
        "cudaStreamDestroy" => DestroyStream { stream: u64 },
        "cudaEventDestroy" => DestroyEvent { event: u64 },
        "cudaStreamGetFlags" => Flags { stream: u64, result: u64 },
        "cudaStreamGetPriority" => Priority { stream: u64, result: u64 },
        "cudaStreamGetId" => Id { stream: u64, result: u64 },
        "cudaStreamGetDevice" | "cudaStreamIsCapturing" | "cudaStreamGetCaptureInfo" => Zero {
            stream: u64, result: u64,
        },
        "cudaStreamSetAttribute" | "cudaStreamAttachMemAsync" => Hint { stream: u64 },
        "cudaStreamWaitEvent" => OrderAfter { stream: u64, event: u64 },
        "cudaEventRecord" | "cudaEventRecordWithFlags" => Record { event: u64, stream: u64 },
        "cudaEventElapsedTime" => Elapsed { result: u64, start: u64, end: u64 },
        "cudaLaunchHostFunc" | "cudaStreamAddCallback" => Callback {
            stream: u64, function: u64, data: u64,
        },
    }
}

impl Runtime<'_> {
    pub(super) fn stream(&self, call: &Call, handle: u64) -> Answer<Stream> {
        Ok(match handle {
            0 if call.is_per_thread => Stream::PerThread(call.thread),
            0 | LEGACY => Stream::Legacy,
            PER_THREAD => Stream::PerThread(call.thread),
            _ => {
                let created = self.streams.created.get(&handle).ok_or(Error::INVALID_HANDLE)?;
                Stream::Created { handle, is_blocking: created.flags != NON_BLOCKING }
            }
        })
    }

    pub(super) fn stream_call(&mut self, call: &Call) -> Option<Answer> {
        StreamCall::decode(&call.name, &call.words).map(|it| self.answer_of_stream(call, it))
    }

    fn answer_of_stream(&mut self, call: &Call, decoded: StreamCall) -> Answer {
        use StreamCall::*;
        // Only the functions with `With` in their names have flags.
        let given = |flags: u32| if call.name.contains("With") { flags } else { 0 };
        let created = |this: &Self, handle| {
            this.stream(call, handle)
                .map(|_| this.streams.created.get(&handle).copied().unwrap_or_default())
        };
        match decoded {
            WaitForDevice {} => self.finish_with_wait(call, self.order.all.clone(), true),
            WaitForStream { stream } => {
                self.finish_with_wait(call, self.order.of_stream(self.stream(call, stream)?), true)
            }
            WaitForEvent { event } => {
                self.finish_with_wait(call, self.streams.event(event)?.clock.clone(), true)
            }
            QueryStream { stream } => {
                let answer = self.query(self.order.of_stream(self.stream(call, stream)?));
                self.print_output();
                answer
            }
            QueryEvent { event } => match self.streams.event(event)? {
                Event { record: None, .. } => Ok(()),
                Event { clock, .. } => self.query(clock.clone()).map(|()| self.print_output()),
            },
            NewStream { flags, .. } if given(flags) > NON_BLOCKING => Err(Error::INVALID_VALUE),
            NewStream { result, flags, priority } => {
                let handle = self.streams.new_handle();
                let priority = if call.name.ends_with("Priority") { priority } else { 0 };
                let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
                self.streams.created.insert(handle, Created { flags: given(flags), priority });
                self.streams.may_overtake |= given(flags) == NON_BLOCKING;
                self.put(result, handle)
            }
            NewEvent { result, flags } => {
                let flags = given(flags);
                if flags >= 2 * INTERPROCESS
                    || flags & (INTERPROCESS | DISABLE_TIMING) == INTERPROCESS
                {
                    return Err(Error::INVALID_VALUE);
                }
                let handle = self.streams.new_handle();
                self.streams.events.insert(handle, Event { flags, ..Event::default() });
                self.put(result, handle)
            }
            DestroyStream { stream } => {
                self.streams.created.remove(&stream).map(drop).ok_or(Error::INVALID_HANDLE)
            }
            DestroyEvent { event } => {
                self.streams.events.remove(&event).map(drop).ok_or(Error::INVALID_HANDLE)
            }
            Flags { stream, result } => self.put(result, created(self, stream)?.flags),
            Priority { stream, result } => self.put(result, created(self, stream)?.priority),
            Id { stream, result } => match self.stream(call, stream)? {
                Stream::Legacy => self.put(result, LEGACY),
                Stream::PerThread(_) => self.put(result, PER_THREAD),
                Stream::Created { handle, .. } => self.put(result, handle),
            },
            // There is one device, and no stream is ever being captured.
            Zero { stream, result } => {
                self.stream(call, stream).and_then(|_| self.put(result, 0_u32))
            }
            Hint { stream } => self.stream(call, stream).map(drop),
            OrderAfter { stream, event } => {
                self.order.follow(self.stream(call, stream)?, &self.streams.event(event)?.clock);
                Ok(())
            }
            Record { event, stream } => self.record(call, event, stream),
            Elapsed { result, start, end } => self.elapsed(call, result, [start, end]),
            Callback { function: 0, .. } => Err(Error::INVALID_VALUE),
            Callback { stream, function, data } => {
                let runs_after_fault = call.name == "cudaStreamAddCallback";
                self.enqueue(
                    call,
                    self.stream(call, stream)?,
                    Task::Callback { function, data, runs_after_fault },
                );
                Ok(())
            }
        }
    }

    fn record(&mut self, call: &Call, handle: u64, stream: u64) -> Answer {
        let stream = self.stream(call, stream)?;
        let stamp = self.order.next(stream);
        let event = self.streams.events.get_mut(&handle).ok_or(Error::INVALID_HANDLE)?;
        event.record = Some((stamp, call.frames));
        event.clock = self.order.before(stream).with(stamp);
        self.enqueue(call, stream, Task::Record(handle));
        Ok(())
    }

    /// A GPU is seldom done by the first query, so that one says so. A program that takes a query
    /// for a wait is then caught, and one that asks again goes on.
    fn query(&mut self, clock: Clock) -> Answer {
        let mut known = self.streams.queried.clone();
        known.merge(&self.order.host);
        if !known.covers_all(&clock) {
            self.streams.queried.merge(&clock);
            return Err(Error::NOT_READY);
        }
        self.try_wait(&clock, false)
            .map_err(|it| if it == Error::REPEAT { Error::NOT_READY } else { it })
    }

    fn elapsed(&mut self, call: &Call, result: u64, [start, end]: [u64; 2]) -> Answer {
        let records = [self.streams.timed(start)?, self.streams.timed(end)?];
        let Some(&(_, _, frames)) =
            records.iter().rfind(|(_, stamp, _)| !self.order.host.covers(*stamp))
        else {
            return self.put(result, ((records[1].0 - records[0].0) / 1000.0) as f32);
        };
        // A program may also ask until it gets an answer.
        let mut both = self.streams.event(start)?.clock.clone();
        both.merge(&self.streams.event(end)?.clock);
        if self.query(both).is_ok() {
            self.streams.unanswered.retain(|(asked, _)| *asked != call.frames);
            return self.elapsed(call, result, [start, end]);
        }
        if self.streams.unanswered.iter().all(|(asked, _)| *asked != call.frames) {
            self.streams.unanswered.push((call.frames, frames));
        }
        Err(Error::NOT_READY)
    }

    /// Tells of what the program needed to wait for, once it is too late for that.
    pub(super) fn report_unfinished_streams(&mut self) {
        for (asked, recorded) in std::mem::take(&mut self.streams.unanswered) {
            let early =
                Diagnostic::new("cudaEventElapsedTime is called without waiting for its event")
                    .note("it returns cudaErrorNotReady, and no time")
                    .help("call `cudaEventSynchronize` for that event first");
            self.blame_or_warn(
                FindingKind::MissingWait,
                &asked,
                early,
                &[(recorded, "the event is recorded here")],
            );
        }
        if let Some(work) = self.queue.held_callback() {
            let (frames, wait) = (work.frames, wait_for(work.stamp.stream));
            let early = Diagnostic::new("the program ended before this callback ran");
            self.blame_or_warn(
                FindingKind::MissingWait,
                &frames,
                early.help(format!("call {wait} before the end")),
                &[],
            );
        }
    }
}
