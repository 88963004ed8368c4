//! Streams and events. Work runs in the order that it is given, which is one that streams allow.

use std::collections::HashMap;

use super::{Answer, Call, Error, Runtime};
use crate::runner::LaunchReport;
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

impl Runtime<'_> {
    pub(super) fn stream(&self, handle: u64) -> Answer {
        (handle <= LAST_BUILT_IN || self.streams.streams.contains_key(&handle))
            .then_some(())
            .ok_or(Error::INVALID_HANDLE)
    }

    pub(super) fn stream_call(&mut self, call: &Call) -> Option<Answer> {
        let [first, second, third, ..] = call.words;
        let flags = if call.name.contains("With") { second as u32 } else { 0 };
        Some(match call.name.as_str() {
            "cudaDeviceSynchronize" | "cudaThreadSynchronize" => self.synchronize(),
            "cudaStreamSynchronize" | "cudaStreamQuery" => {
                self.stream(first).and_then(|()| self.synchronize())
            }
            "cudaEventSynchronize" | "cudaEventQuery" => {
                self.streams.event(first).map(drop).and_then(|()| self.synchronize())
            }
            "cudaStreamCreate" | "cudaStreamCreateWithFlags" | "cudaStreamCreateWithPriority" => {
                let handle = self.streams.new_handle();
                self.put(first, handle).map(|()| _ = self.streams.streams.insert(handle, flags))
            }
            "cudaEventCreate" | "cudaEventCreateWithFlags" => {
                let handle = self.streams.new_handle();
                self.put(first, handle)
                    .map(|()| _ = self.streams.events.insert(handle, (flags, None)))
            }
            "cudaStreamDestroy" => {
                self.streams.streams.remove(&first).map(drop).ok_or(Error::INVALID_HANDLE)
            }
            "cudaEventDestroy" => {
                self.streams.events.remove(&first).map(drop).ok_or(Error::INVALID_HANDLE)
            }
            "cudaStreamGetFlags" => self.stream(first).and_then(|()| {
                self.put(second, self.streams.streams.get(&first).copied().unwrap_or(0))
            }),
            // There is one priority and one device, and no stream is ever being captured.
            "cudaStreamGetPriority" | "cudaStreamGetDevice" | "cudaStreamIsCapturing" => {
                self.stream(first).and_then(|()| self.put(second, 0_u32))
            }
            "cudaStreamWaitEvent" => {
                self.stream(first).and_then(|()| self.streams.event(second).map(drop))
            }
            "cudaEventRecord" | "cudaEventRecordWithFlags" => self.stream(second).and_then(|()| {
                self.streams.event(first)?.1 = Some(self.streams.microseconds);
                Ok(())
            }),
            "cudaEventElapsedTime" => {
                let mut time = |handle| {
                    let &mut (flags, time) = self.streams.event(handle)?;
                    time.filter(|_| flags & DISABLE_TIMING == 0).ok_or(Error::INVALID_HANDLE)
                };
                time(second)
                    .and_then(|start| Ok(time(third)? - start))
                    .and_then(|between| self.put(first, (between / 1000.0) as f32))
            }
            _ => return None,
        })
    }
}
