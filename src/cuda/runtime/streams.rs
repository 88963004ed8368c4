//! Streams and events. Work runs in the order that it is given, which is one that streams allow.

use std::collections::HashMap;

use super::calls::calls;
use super::{Answer, Call, Error, Runtime};
use crate::device::LaunchReport;
use crate::timing::GpuDescription;

/// The default stream, and its legacy and per-thread names.
const LAST_BUILT_IN: u64 = 2;
const DISABLE_TIMING: u32 = 2;

#[derive(Default)]
pub struct Streams {
    /// By handle: its flags.
    streams: HashMap<u64, u32>,
    /// By handle: its flags, and when it was last recorded.
    events: HashMap<u64, (u32, Option<f64>)>,
    handles: u64,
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

    pub fn reset(&mut self) {
        (self.streams, self.events) = Default::default();
    }

    fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        0x1000 + 16 * self.handles
    }

    fn event(&mut self, handle: u64) -> Answer<&mut (u32, Option<f64>)> {
        self.events.get_mut(&handle).ok_or(Error::INVALID_HANDLE)
    }
}

calls! {
    enum StreamCall {
        "cudaDeviceSynchronize" | "cudaThreadSynchronize" => WaitForDevice {},
        "cudaStreamSynchronize" | "cudaStreamQuery" => WaitForStream { stream: u64 },
        "cudaEventSynchronize" | "cudaEventQuery" => WaitForEvent { event: u64 },
        "cudaStreamCreate" | "cudaStreamCreateWithFlags" | "cudaStreamCreateWithPriority" => NewStream {
            result: u64, flags: u32,
        },
        "cudaEventCreate" | "cudaEventCreateWithFlags" => NewEvent { result: u64, flags: u32 },
        "cudaStreamDestroy" => DestroyStream { stream: u64 },
        "cudaEventDestroy" => DestroyEvent { event: u64 },
        "cudaStreamGetFlags" => Flags { stream: u64, result: u64 },
        "cudaStreamGetPriority" | "cudaStreamGetDevice" | "cudaStreamIsCapturing" => Zero {
            stream: u64, result: u64,
        },
        "cudaStreamWaitEvent" => OrderAfter { stream: u64, event: u64 },
        "cudaEventRecord" | "cudaEventRecordWithFlags" => Record { event: u64, stream: u64 },
        "cudaEventElapsedTime" => Elapsed { result: u64, start: u64, end: u64 },
    }
}

impl Runtime<'_> {
    pub(super) fn stream(&self, handle: u64) -> Answer {
        (handle <= LAST_BUILT_IN || self.streams.streams.contains_key(&handle))
            .then_some(())
            .ok_or(Error::INVALID_HANDLE)
    }

    pub(super) fn stream_call(&mut self, call: &Call) -> Option<Answer> {
        use StreamCall::*;
        // Only the functions with `With` in their names have flags.
        let given = |flags: u32| if call.name.contains("With") { flags } else { 0 };
        Some(match StreamCall::decode(&call.name, &call.words)? {
            WaitForDevice {} => self.synchronize(),
            WaitForStream { stream } => self.stream(stream).and_then(|()| self.synchronize()),
            WaitForEvent { event } => {
                self.streams.event(event).map(drop).and_then(|()| self.synchronize())
            }
            NewStream { result, flags } => {
                let handle = self.streams.new_handle();
                self.put(result, handle)
                    .map(|()| _ = self.streams.streams.insert(handle, given(flags)))
            }
            NewEvent { result, flags } => {
                let handle = self.streams.new_handle();
                self.put(result, handle)
                    .map(|()| _ = self.streams.events.insert(handle, (given(flags), None)))
            }
            DestroyStream { stream } => {
                self.streams.streams.remove(&stream).map(drop).ok_or(Error::INVALID_HANDLE)
            }
            DestroyEvent { event } => {
                self.streams.events.remove(&event).map(drop).ok_or(Error::INVALID_HANDLE)
            }
            Flags { stream, result } => self.stream(stream).and_then(|()| {
                self.put(result, self.streams.streams.get(&stream).copied().unwrap_or(0))
            }),
            // There is one priority and one device, and no stream is ever being captured.
            Zero { stream, result } => self.stream(stream).and_then(|()| self.put(result, 0_u32)),
            OrderAfter { stream, event } => {
                self.stream(stream).and_then(|()| self.streams.event(event).map(drop))
            }
            Record { event, stream } => self.stream(stream).and_then(|()| {
                self.streams.event(event)?.1 = Some(self.streams.microseconds);
                Ok(())
            }),
            Elapsed { result, start, end } => {
                let mut time = |handle| {
                    let &mut (flags, time) = self.streams.event(handle)?;
                    time.filter(|_| flags & DISABLE_TIMING == 0).ok_or(Error::INVALID_HANDLE)
                };
                time(start)
                    .and_then(|start| Ok(time(end)? - start))
                    .and_then(|between| self.put(result, (between / 1000.0) as f32))
            }
        })
    }
}
