//! The bytes of global memory that an operation uses, and how.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rangemap::RangeSet;
use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{Mask, WARP, each};
use warpstep_isa::{Action, Space};

use crate::base::host_memory;
use crate::engine::{
    Access, AccessKind, Block, BufferId, Launch, Observer, ParallelObserver, Pc, Step, Target,
};
use crate::tools::check::{Usage, usages};

/// Bytes are noted in lines of this many, a bit for each.
const LINE: u32 = u128::BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Use {
    Read,
    Write,
    /// An atomic.
    Update,
    /// A read that expects others to write while the kernel runs, as that of a flag does.
    Poll,
    /// A volatile read that a branch depends on, outside any loop. It expects another kernel's flag,
    /// but cannot wait for a plain write.
    Peek,
    /// A copy of one word, by which the host may be watching a kernel's flag.
    Sample,
    /// A write that is meant to be seen at once: a volatile or releasing one, or an atomic of a
    /// kernel that has system scope.
    Signal,
}

impl Use {
    pub const ALL: [Self; 7] =
        [Self::Write, Self::Update, Self::Signal, Self::Read, Self::Sample, Self::Peek, Self::Poll];

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Update | Self::Signal)
    }

    /// Whether this read is meant to see that write of other work, whenever it comes.
    pub fn watches(self, other: Self) -> bool {
        match self {
            Self::Poll => other.writes(),
            Self::Peek => matches!(other, Self::Update | Self::Signal),
            Self::Sample => other == Self::Signal,
            _ => false,
        }
    }

    /// Whether two operations that use one byte in these ways need an order.
    pub fn conflicts(self, other: Self) -> bool {
        let is_atomic = |how| matches!(how, Self::Update | Self::Signal);
        let is_meant =
            self.watches(other) || other.watches(self) || is_atomic(self) && is_atomic(other);
        (self.writes() || other.writes()) && !is_meant
    }
}

#[derive(Default)]
pub struct Footprint(BTreeMap<(BufferId, Use), RangeSet<u64>>);

impl Footprint {
    pub fn add(&mut self, buffer: BufferId, how: Use, bytes: Range<u64>) {
        if !bytes.is_empty() {
            self.0.entry((buffer, how)).or_default().insert(bytes);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (BufferId, Use, Range<u64>)> {
        let ranges = self.0.iter().flat_map(|(key, all)| all.iter().map(move |bytes| (key, bytes)));
        ranges.map(|(&(buffer, how), bytes)| (buffer, how, bytes.clone()))
    }

    pub fn uses(&self, buffer: BufferId) -> bool {
        Use::ALL.into_iter().any(|how| self.0.contains_key(&(buffer, how)))
    }

    pub fn writes(&self, buffer: BufferId, bytes: &Range<u64>) -> bool {
        let has = |how| self.0.get(&(buffer, how)).is_some_and(|all| all.overlaps(bytes));
        Use::ALL.into_iter().any(|how| how.writes() && has(how))
    }
}

/// Whether an instruction reads global memory in a loop, and may see another thread's write.
fn may_poll_in_loop(launch: &Launch, pc: Pc, usage: Usage) -> bool {
    let instruction = launch.instruction(pc);
    // The loop may be in a function's caller.
    let repeats = usage.in_loop || launch.site(pc).0 != launch.config.kernel;
    let is_global =
        instruction.addresses.iter().any(|at| matches!(at.space, Space::Global | Space::Generic));
    let is_update = matches!(instruction.action(), Action::Atomic(_));
    launch.polls(pc) && repeats && is_global && (usage.steers || !is_update)
}

/// Whether a launch has a loop in which it may wait for something outside it.
pub fn may_wait(launch: &Launch) -> bool {
    (0..).zip(usages(launch)).any(|(pc, usage)| may_poll_in_loop(launch, pc, usage))
}

type Lines = FxHashMap<(BufferId, Use, u32), u128>;

/// Finds a launch's footprint by watching it.
pub struct Gatherer {
    /// For each instruction: what kind of read it makes.
    reads: Vec<Use>,
    has_system_scope: bool,
    /// One for each host thread that has taken a turn.
    parts: Mutex<Vec<Lines>>,
}

impl Gatherer {
    /// Volatile is also used on plain data, to keep that out of registers, and a loop around a swap
    /// may only be an update. Unless the launch is known to be one that `waits`, such a read is a poll
    /// only if it looks like one.
    pub fn new(launch: &Launch, waits: bool) -> Self {
        let has_fence = launch.code().any(|it| matches!(it.action(), Action::Fence(_)));
        let reads = (0..).zip(usages(launch)).map(|(pc, usage)| {
            let in_loop = may_poll_in_loop(launch, pc, usage);
            let polls = match launch.instruction(pc).action() {
                Action::Load(order) if order.volatile && !waits && usage.steers && !in_loop => {
                    return Use::Peek;
                }
                Action::Load(order) => order.strong && (usage.steers || waits || !order.volatile),
                Action::Atomic(atomic) if atomic.operation.swaps() => {
                    usage.steers && (waits || has_fence || atomic.order.acquire)
                }
                _ => in_loop,
            };
            if polls { Use::Poll } else { Use::Read }
        });
        Self {
            reads: reads.collect(),
            has_system_scope: launch.code().any(|it| it.form.modifiers.has("sys")),
            parts: Mutex::default(),
        }
    }

    fn parts(&self) -> MutexGuard<'_, Vec<Lines>> {
        self.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(self) -> Footprint {
        let mut lines: Vec<_> = self.parts().drain(..).flatten().collect();
        lines.sort_unstable_by_key(|(key, _)| *key);
        let mut footprint = Footprint::default();
        for part in lines.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
            let ((buffer, how, _), _) = part[0];
            // Most lines go on from the one before, and joining them here is much quicker.
            let mut run = 0..0;
            for bytes in part.iter().flat_map(|&((.., line), bits)| runs(line, bits)) {
                if bytes.start == run.end {
                    run.end = bytes.end;
                } else {
                    host_memory::note_use(2 * size_of_val(&run));
                    footprint.add(buffer, how, std::mem::replace(&mut run, bytes));
                }
            }
            footprint.add(buffer, how, run);
        }
        footprint
    }
}

/// The bytes of a line whose bits are set.
fn runs(line: u32, mut bits: u128) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let start = Some(bits.trailing_zeros()).filter(|&start| start < LINE)?;
        let end = start + (bits >> start).trailing_ones();
        bits &= u128::MAX.checked_shl(end).unwrap_or(0);
        let first = u64::from(line) * u64::from(LINE);
        Some(first + u64::from(start)..first + u64::from(end))
    })
}

impl ParallelObserver for Gatherer {
    fn watch_turn(&self, take_turn: &mut dyn FnMut(&mut dyn Observer)) {
        let lines = self.parts().pop().unwrap_or_default();
        let before = lines.len();
        let mut turn = Turn { gatherer: self, lines };
        take_turn(&mut turn);
        host_memory::note_use((turn.lines.len() - before) * LINE as usize);
        self.parts().push(turn.lines);
    }

    fn has_seen_enough(&self) -> bool {
        false
    }
}

struct Turn<'a> {
    gatherer: &'a Gatherer,
    lines: Lines,
}

impl Turn<'_> {
    fn note(&mut self, buffer: BufferId, how: Use, access: &Access) {
        // Neighbouring lanes mostly share a line, which is then looked up once.
        let mut latest = (0, 0);
        let mut keep = |(line, bits)| {
            if bits != 0 {
                *self.lines.entry((buffer, how, line)).or_default() |= bits;
            }
        };
        let mut add = |mut start: u32, bytes: u32| {
            let end = start + bytes;
            while start < end {
                let length = (end - start).min(LINE - start % LINE);
                if start / LINE != latest.0 {
                    keep(std::mem::replace(&mut latest, (start / LINE, 0)));
                }
                latest.1 |= u128::MAX >> (LINE - length) << (start % LINE);
                start += length;
            }
        };
        match access.half_runs() {
            Some(halves) => {
                halves.into_iter().for_each(|(_, start)| add(start, access.bytes * WARP as u32 / 2))
            }
            None => each(access.telling_lanes())
                .for_each(|lane| add(access.offsets[lane], access.bytes)),
        }
        keep(latest);
    }
}

impl Observer for Turn<'_> {
    fn absorb(&mut self, _: &Block, _: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        pcs.len() as u32
    }

    fn needs_data(&self) -> bool {
        false
    }

    fn absorbs_branches(&self) -> bool {
        true
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        for access in step.accesses {
            let Target::Buffer(buffer) = access.target else { continue };
            let read = self.gatherer.reads[step.pc as usize];
            let how = match access.kind {
                AccessKind::Load => read,
                AccessKind::Store if access.order.strong => Use::Signal,
                AccessKind::Store => Use::Write,
                AccessKind::Atomic if self.gatherer.has_system_scope => Use::Signal,
                AccessKind::Atomic => Use::Update,
            };
            self.note(buffer, how, access);
            if read == Use::Poll && how != Use::Poll {
                self.note(buffer, Use::Poll, access);
            }
        }
        ControlFlow::Continue(())
    }
}
