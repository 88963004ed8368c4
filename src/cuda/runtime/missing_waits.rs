//! Finds two uses of one byte that nothing orders: by two streams, or by a stream and the host.

use std::rc::Rc;

use super::footprint::{Footprint, Use};
use super::in_flight::{Overlap, Work};
use super::order::{Clock, Stream};
use super::{Frames, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::engine::FindingKind;

const BETWEEN_STREAMS: &str = "record an event after the first, and have the second's stream wait \
    for it with `cudaStreamWaitEvent`; or put both in one stream";

/// The call that has the host wait for a stream.
pub fn wait_for(stream: Stream) -> &'static str {
    match stream {
        Stream::Legacy => "`cudaDeviceSynchronize()`",
        Stream::PerThread(_) => {
            "`cudaStreamSynchronize(cudaStreamPerThread)` in the thread that gave it"
        }
        Stream::Created { .. } => "`cudaStreamSynchronize` for its stream",
    }
}

/// Why two streams that may seem to be in order are not.
fn independence(first: Stream, second: Stream) -> &'static str {
    match (first, second) {
        (Stream::Legacy, _) | (_, Stream::Legacy) => {
            "a stream with `cudaStreamNonBlocking` and the default stream do not wait for each other"
        }
        (Stream::PerThread(_), _) | (_, Stream::PerThread(_)) => {
            "a thread's own default stream waits for no stream but the legacy one"
        }
        _ => "they are in different streams, which may run in either order or at once",
    }
}

impl Runtime<'_> {
    /// Holds work that has just been done against that of other streams.
    pub(super) fn check_order(&mut self, mut work: Work, footprint: &Footprint) {
        self.follow_hand_overs(&mut work, footprint);
        let mut conflicts = Vec::<(Overlap, Use)>::new();
        let mut partners = Clock::default();
        // The heap's bytes pass from one kernel to another through `free` and `malloc`.
        for (buffer, how, bytes) in
            footprint.iter().filter(|(id, ..)| !self.device.memory.is_heap(*id))
        {
            for earlier in self.in_flight.overlaps(buffer, bytes, [&work.before, &self.order.host])
            {
                let is_new =
                    || conflicts.iter().all(|(it, _)| it.work.frames != earlier.work.frames);
                if earlier.how.watches(how) && how != Use::Write {
                    partners.add(earlier.work.stamp);
                } else if how.conflicts(earlier.how) && is_new() {
                    conflicts.push((earlier, how));
                }
            }
        }
        // A kernel that watches a flag of this one's may well have looked before it touched the rest.
        conflicts.retain(|(earlier, _)| !partners.covers(earlier.work.stamp));
        conflicts.iter().for_each(|(earlier, how)| self.report_conflict(&work, *how, earlier));
        self.in_flight.add(&Rc::new(work), footprint);
        self.guard(footprint);
    }

    /// Work that watches what other work has written comes after that, and so does all that comes
    /// after it.
    fn follow_hand_overs(&mut self, work: &mut Work, footprint: &Footprint) {
        let mut learned = Clock::default();
        for (buffer, how, bytes) in footprint.iter().filter(|(_, how, _)| how.watches(Use::Signal))
        {
            for earlier in self.in_flight.overlaps(buffer, bytes, [&work.before, &self.order.host])
            {
                // A plain write may be what sets up a lock or a counter, and not a message.
                let is_set_up =
                    earlier.how == Use::Write && footprint.writes(buffer, &earlier.bytes);
                if how.watches(earlier.how) && !is_set_up && !learned.covers(earlier.work.stamp) {
                    learned.merge(&earlier.work.before.with(earlier.work.stamp));
                }
            }
        }
        if !work.before.covers_all(&learned) {
            work.before.merge(&learned);
            let clocks = self
                .order
                .clocks_mut()
                .chain(self.queue.clocks_mut())
                .chain(self.streams.clocks_mut());
            clocks.filter(|clock| clock.covers(work.stamp)).for_each(|clock| clock.merge(&learned));
        }
    }

    fn report_conflict(&mut self, work: &Work, how: Use, earlier: &Overlap) {
        let mut both = [(&*earlier.work, earlier.how), (work, how)];
        both.sort_by_key(|(work, _)| work.stamp.number);
        let [(first, first_use), (second, second_use)] = both;
        let message = format!(
            "{} {} `{}` without waiting for {}, which {} it",
            second.name,
            second.verb(second_use),
            self.name_of(earlier.buffer),
            first.name,
            first.verb(first_use),
        );
        let why = match second.name.as_str() {
            "cudaFree" => "cudaFree does not wait before it frees memory from cudaMallocAsync",
            _ => independence(first.stamp.stream, second.stamp.stream),
        };
        let mut missing = Diagnostic::new(message).note(why).help(BETWEEN_STREAMS);
        if first.seems_blocking || second.name == "cudaFree" {
            missing =
                missing.help(format!("call {} after the first", wait_for(first.stamp.stream)));
        }
        self.report_missing_wait(missing, &second.frames, first, earlier);
    }

    /// The host has read or written bytes that `earlier` uses.
    pub(super) fn report_touch(&mut self, frames: &Frames, writes: bool, earlier: &Overlap) {
        let Work { name, stamp, .. } = &*earlier.work;
        let message = format!(
            "the host {} `{}` without waiting for {name}, which {} it",
            if writes { "writes" } else { "reads" },
            self.name_of(earlier.buffer),
            earlier.work.verb(earlier.how),
        );
        let missing =
            Diagnostic::new(message).help(format!("call {} in between", wait_for(stamp.stream)));
        self.report_missing_wait(missing, frames, &earlier.work, earlier);
    }

    fn report_missing_wait(
        &mut self,
        mut missing: Box<Diagnostic>,
        frames: &Frames,
        first: &Work,
        at: &Overlap,
    ) {
        if first.seems_blocking {
            missing =
                missing.note(format!("this {} returns before its bytes have arrived", first.name));
        }
        let (name, byte) = (self.name_of(at.buffer).to_owned(), at.bytes.start);
        let missing = missing.note(format!("both use byte {byte} of `{name}`"));
        let label = [(first.frames, "this may still be running")];
        if let Some(finding) = self.host_finding(FindingKind::MissingWait, frames, missing, &label)
        {
            self.add(crate::engine::Finding { buffer: Some(name), ..finding });
        }
    }
}
