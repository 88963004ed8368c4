//! What threads learn of each other through memory.
//!
//! A *channel* is the append-only record of what has been released at one location. A thread that
//! acquires there keeps only a reference to the channel's current version, and passes that on when it
//! releases. So an acquire copies nothing, and a lock that a million threads take costs linear time.
//!
//! All channels draw their versions from one counter. No version can know of an access that had not
//! yet been released anywhere, which keeps the search through the references short.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpstep_isa::lanes::{Mask, WARP, each, mask_of};

use crate::engine::BufferId;

/// Accesses by some lanes of one warp.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    /// Blocks are numbered as they start.
    pub block: u32,
    pub warp: u8,
    pub lanes: Mask,
    pub time: u32,
}

/// A time is known when all accesses stamped before it are; a channel, up to a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    Block(u32),
    Warp(u32, u8),
    Thread(u32, u8, u8),
    Channel(u32),
}

#[derive(Clone, Default, PartialEq)]
pub struct Facts(pub BTreeMap<Subject, u32>);

impl Facts {
    pub fn learn(&mut self, subject: Subject, value: u32) {
        if value > 0 {
            let known = self.0.entry(subject).or_default();
            *known = value.max(*known);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&subject, &value)| self.learn(subject, value));
    }
}

/// Where a release is made: in a buffer or else in shared memory, and for one block or for all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(pub Option<BufferId>, pub u32, pub Option<u32>);

/// For each subject: each version that raised it, and to what.
#[derive(Default)]
struct History(FxHashMap<Subject, SmallVec<[(u32, u32); 1]>>);

impl History {
    /// Says whether the value is news.
    fn raise(&mut self, subject: Subject, version: u32, value: u32) -> bool {
        let history = self.0.entry(subject).or_default();
        let is_news = history.last().is_none_or(|&(_, known)| known < value);
        if is_news {
            history.push((version, value));
        }
        is_news
    }

    /// The first version that knows a subject's accesses of this time.
    fn first_to_know(&self, subject: Subject, time: u32) -> Option<u32> {
        let history = self.0.get(&subject)?;
        let at = history.partition_point(|&(_, value)| value <= time);
        history.get(at).map(|&(version, _)| version)
    }

    /// The lanes of `stamp` that are known by this version, and the first version that knows any.
    /// Only the lanes of `singly` can be known on their own, and not with their warp or block.
    fn known(&self, stamp: Stamp, singly: Mask, version: u32) -> (Mask, u32) {
        let Stamp { block, warp, lanes, time } = stamp;
        let groups = [Subject::Block(block), Subject::Warp(block, warp)].map(|it| (it, lanes));
        let threads =
            each(lanes & singly).map(|lane| (Subject::Thread(block, warp, lane as u8), 1 << lane));
        let mut known = 0;
        let mut first = u32::MAX;
        for (subject, lanes) in groups.into_iter().chain(threads) {
            if let Some(since) = self.first_to_know(subject, time).filter(|&it| it <= version) {
                known |= lanes;
                first = first.min(since);
            }
        }
        (known, first)
    }
}

#[derive(Default)]
struct Channel {
    version: u32,
    /// The thread that has released all that it holds, if one has.
    releaser: Option<Subject>,
    history: History,
    /// Each version that raised another channel, with that channel and its version.
    sources: Vec<(u32, u32, u32)>,
}

#[derive(Default)]
pub struct Channels {
    by_location: BTreeMap<Location, u32>,
    all: Vec<Channel>,
    /// The latest of any channel.
    version: u32,
    /// What has been released of threads' accesses, wherever that was.
    released: History,
    /// By block and warp: the latest time in there for each lane. It spares a look-up for each.
    released_lanes: FxHashMap<(u32, u8), [u32; WARP]>,
}

impl Channels {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The fact that an acquire at this location learns.
    pub fn latest(&self, location: Location) -> Option<(Subject, u32)> {
        let &id = self.by_location.get(&location)?;
        Some((Subject::Channel(id), self.all[id as usize].version))
    }

    /// A store that is no atomic ends what other threads have released at its place. But a channel can
    /// go on if the store `passes_on` its latest version anyway.
    pub fn overwrite(
        &mut self,
        own: Location,
        writer: Subject,
        passes_on: impl Fn(Location, (Subject, u32)) -> bool,
    ) {
        let Location(buffer, offset, _) = own;
        let of_all_blocks =
            Location(buffer, offset, None)..=Location(buffer, offset, Some(u32::MAX));
        let ends = |&location: &Location, &mut id: &mut u32| {
            let Channel { version, releaser, .. } = self.all[id as usize];
            releaser != Some(writer) && !passes_on(location, (Subject::Channel(id), version))
        };
        let places = if buffer.is_some() { of_all_blocks } else { own..=own };
        self.by_location.extract_if(places, ends).for_each(drop);
    }

    pub fn publish<'a>(
        &mut self,
        location: Location,
        releaser: Subject,
        facts: impl Iterator<Item = &'a Facts>,
    ) {
        let mut facts = facts.flat_map(|facts| &facts.0).peekable();
        if facts.peek().is_none() {
            return;
        }
        let id = *self.by_location.entry(location).or_insert_with(|| {
            self.all.push(Channel::default());
            self.all.len() as u32 - 1
        });
        let channel = &mut self.all[id as usize];
        let version = self.version + 1;
        let mut is_alone = channel.version == 0 || channel.releaser == Some(releaser);
        let latest = channel.version;
        for (&subject, &value) in facts {
            is_alone |= subject == Subject::Channel(id) && value >= latest;
            if subject == Subject::Channel(id) || !channel.history.raise(subject, version, value) {
                continue;
            }
            channel.version = version;
            self.version = version;
            if let Subject::Channel(source) = subject {
                channel.sources.push((version, source, value));
            } else if self.released.raise(subject, version, value)
                && let Subject::Thread(block, warp, lane) = subject
            {
                self.released_lanes.entry((block, warp)).or_default()[usize::from(lane)] = value;
            }
        }
        if is_alone || channel.version != latest {
            channel.releaser = is_alone.then_some(releaser);
        }
    }

    /// The lanes of `stamp` that are not known through any of `acquired`.
    pub fn unknown<'a>(&self, acquired: impl Iterator<Item = &'a Facts>, stamp: Stamp) -> Mask {
        let times = self.released_lanes.get(&(stamp.block, stamp.warp));
        let singly = times.map_or(0, |times| mask_of(|lane| times[lane] > stamp.time));
        let (mut sought, first) = self.released.known(stamp, singly, self.version);
        let never_released = stamp.lanes & !sought;
        if sought == 0 {
            return never_released;
        }
        let channel = |(&subject, &version)| match subject {
            Subject::Channel(id) if version >= first => Some((id, version)),
            _ => None,
        };
        let mut queue: VecDeque<_> =
            acquired.flat_map(|facts| &facts.0).filter_map(channel).collect();
        let mut learn = |&(id, version): &(u32, u32)| {
            sought &= !self.all[id as usize]
                .history
                .known(Stamp { lanes: sought, ..stamp }, singly, version)
                .0;
            sought == 0
        };
        if queue.iter().any(&mut learn) {
            return never_released;
        }
        // By channel: the version up to which its sources have been followed.
        let mut followed = FxHashMap::default();
        while let Some((id, version)) = queue.pop_front() {
            let from = followed.entry(id).or_insert(first - 1);
            let sources = &self.all[id as usize].sources;
            let newer = &sources[sources.partition_point(|&(at, ..)| at <= *from)..];
            *from = version.max(*from);
            let raised = newer.iter().take_while(|&&(at, ..)| at <= version);
            for &(_, source, version) in raised.filter(|&&(.., version)| version >= first) {
                if learn(&(source, version)) {
                    return never_released;
                }
                queue.push_back((source, version));
            }
        }
        never_released | sought
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn subject() -> impl Strategy<Value = Subject> {
        prop_oneof![
            1 => (0..2_u32).prop_map(Subject::Block),
            1 => (0..2_u32).prop_map(|block| Subject::Warp(block, 0)),
            8 => (0..2_u32, 0..4_u8).prop_map(|(block, lane)| Subject::Thread(block, 0, lane)),
        ]
    }

    proptest! {
        /// Each event is a thread that acquires at one location, and then releases at another.
        #[test]
        fn references_know_what_copies_would(
            events in prop::collection::vec((0..5_usize, 0..6_u32, 0..6_u32, subject(), 1..9_u32), 1..40),
        ) {
            let location = |offset| Location(None, offset, None);
            let mut channels = Channels::default();
            let mut acquired = vec![Facts::default(); 5];
            let mut copied = acquired.clone();
            let mut released = vec![Facts::default(); 6];
            for (thread, from, to, subject, time) in events {
                if let Some((channel, version)) = channels.latest(location(from)) {
                    acquired[thread].learn(channel, version);
                }
                copied[thread].merge(&released[from as usize]);
                let own = Facts([(subject, time)].into());
                channels.publish(location(to), subject, [&acquired[thread], &own].into_iter());
                released[to as usize].merge(&copied[thread]);
                released[to as usize].merge(&own);

                for (block, time) in (0..2).flat_map(|block| (0..9).map(move |time| (block, time))) {
                    let covers = |subject| copied[thread].0.get(&subject).is_some_and(|&it| it > time);
                    let is_whole = covers(Subject::Block(block)) || covers(Subject::Warp(block, 0));
                    let known = mask_of(|lane| is_whole || covers(Subject::Thread(block, 0, lane as u8)));
                    let stamp = Stamp { block, warp: 0, lanes: 0b1111, time };
                    let unknown = channels.unknown([&acquired[thread]].into_iter(), stamp);
                    prop_assert_eq!(unknown, stamp.lanes & !known);
                }
            }
        }
    }
}
