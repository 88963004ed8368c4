//! CUDA's rules for what comes before what, as vector clocks with an entry for each stream.

use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stream {
    /// The default stream. It takes turns with all that are blocking.
    Legacy,
    /// A host thread's own default stream, which is a blocking one.
    PerThread(u64),
    Created {
        handle: u64,
        is_blocking: bool,
    },
}

impl Stream {
    pub fn is_blocking(self) -> bool {
        matches!(self, Self::PerThread(_) | Self::Created { is_blocking: true, .. })
    }
}

/// One operation. They are numbered as the program gives them, across all streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub stream: Stream,
    pub number: u64,
}

/// Some operations, and with each of them all earlier ones of its stream.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<Stream, u64>);

impl Clock {
    pub fn covers(&self, stamp: Stamp) -> bool {
        self.0.get(&stamp.stream).is_some_and(|&number| number >= stamp.number)
    }

    pub fn covers_all(&self, other: &Self) -> bool {
        other.stamps().all(|stamp| self.covers(stamp))
    }

    pub fn add(&mut self, stamp: Stamp) {
        let number = self.0.entry(stamp.stream).or_default();
        *number = stamp.number.max(*number);
    }

    pub fn merge(&mut self, other: &Self) {
        other.stamps().for_each(|stamp| self.add(stamp));
    }

    pub fn with(&self, stamp: Stamp) -> Self {
        let mut clock = self.clone();
        clock.add(stamp);
        clock
    }

    fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().map(|(&stream, &number)| Stamp { stream, number })
    }

    fn drop_covered_by(&mut self, other: &Self) {
        self.0.retain(|&stream, &mut number| !other.covers(Stamp { stream, number }));
    }
}

/// The clocks here may leave out what the host has waited for, since that is before all to come.
#[derive(Default)]
pub struct Order {
    /// What the host has waited for. Its threads are not told apart, as their own locks and joins
    /// cannot be seen.
    pub host: Clock,
    /// Every operation so far.
    pub all: Clock,
    /// For each stream: what its next operation comes after.
    tails: HashMap<Stream, Clock>,
    /// The tails of all blocking streams together.
    blocking: Clock,
    count: u64,
}

impl Order {
    /// What a stream's next operation comes after.
    pub fn before(&self, stream: Stream) -> Clock {
        let mut clock = self.tails.get(&stream).cloned().unwrap_or_default();
        if stream == Stream::Legacy {
            clock.merge(&self.blocking);
        } else if let Some(legacy) =
            self.tails.get(&Stream::Legacy).filter(|_| stream.is_blocking())
        {
            clock.merge(legacy);
        }
        clock.drop_covered_by(&self.host);
        clock
    }

    /// What a wait for a stream waits for.
    pub fn of_stream(&self, stream: Stream) -> Clock {
        match stream {
            Stream::Legacy => self.before(stream),
            _ => self.tails.get(&stream).cloned().unwrap_or_default(),
        }
    }

    pub fn next(&self, stream: Stream) -> Stamp {
        Stamp { stream, number: self.count + 1 }
    }

    /// Adds an operation to a stream, and says what it comes after.
    pub fn append(&mut self, stream: Stream) -> (Stamp, Clock) {
        let stamp = self.next(stream);
        self.count += 1;
        let before = self.before(stream);
        self.all.add(stamp);
        self.tails.remove(&stream);
        self.follow(stream, &before.with(stamp));
        (stamp, before)
    }

    /// Puts a stream's later operations after these.
    pub fn follow(&mut self, stream: Stream, clock: &Clock) {
        self.tails.entry(stream).or_default().merge(clock);
        if stream.is_blocking() {
            self.blocking.merge(clock);
        }
    }

    pub fn host_has_seen(&mut self, clock: &Clock) {
        self.host.merge(clock);
        self.all.drop_covered_by(&self.host);
        self.blocking.drop_covered_by(&self.host);
        self.tails.retain(|_, tail| !self.host.covers_all(tail));
    }

    /// Those that later operations will start from.
    pub fn clocks_mut(&mut self) -> impl Iterator<Item = &mut Clock> {
        self.tails.values_mut().chain([&mut self.blocking])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_legacy_stream_orders_other_streams_and_only_blocking_ones() {
        let created = |handle, is_blocking| Stream::Created { handle, is_blocking };
        let streams = [Stream::Legacy, Stream::PerThread(7), created(1, true), created(2, false)];
        let ordered = streams.map(|first| {
            streams.map(|second| {
                let mut order = Order::default();
                let (stamp, _) = order.append(first);
                u8::from(order.append(second).1.covers(stamp))
            })
        });
        assert_eq!(ordered, [[1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]);
    }
}
