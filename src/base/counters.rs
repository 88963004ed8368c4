//! What a launch did, counted.

use serde::Serialize;
use serde::ser::SerializeStruct;

use crate::base::warp_size::WarpSize;

/// The size of a global-memory transaction.
pub const LINE_BYTES: u32 = 128;
pub const SECTOR_BYTES: u32 = 32;

/// Counts for a launch, or for one source line of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Instructions issued, each for a whole warp.
    pub warp_instructions: u64,
    /// The active lanes of each issued instruction, whatever its guard.
    pub thread_instructions: u64,
    /// `bra` and `brx.idx` instructions issued.
    pub branches: u64,
    /// Those whose active lanes did not all go the same way.
    pub divergent_branches: u64,
    /// The most entries on a warp's reconvergence stack, or the most paths that a warp had.
    pub max_stack_depth: u64,
    /// Loads from global memory.
    pub global_load: GlobalCounters,
    /// Stores to global memory.
    pub global_store: GlobalCounters,
    /// Atomics on global memory.
    pub global_atomic: GlobalCounters,
    /// Loads from shared memory.
    pub shared_load: SharedCounters,
    /// Stores to shared memory.
    pub shared_store: SharedCounters,
    /// Atomics on shared memory.
    pub shared_atomic: SharedCounters,
    /// The lanes of the atomics on global memory. In JSON they are part of `global_atomic`.
    pub global_atomic_lanes: AtomicCounters,
    /// The `branches` that have a guard or a list of labels, and so could diverge.
    pub(crate) conditional_branches: u64,
    pub(crate) warp_size: WarpSize,
}

/// How the lanes of atomics contend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AtomicCounters {
    /// One for each lane that took part in a request.
    pub operations: u64,
    /// Those that had to wait for another lane of their request, which had the same address.
    pub conflicts: u64,
}

/// What the coalescer made of one kind of global access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GlobalCounters {
    /// Warp instructions with at least one lane that took part.
    pub requests: u64,
    /// Distinct 128-byte lines, summed over the requests.
    pub transactions: u64,
    /// Distinct 32-byte sectors, summed over the requests.
    pub sectors: u64,
    /// Distinct bytes that the lanes asked for, summed over the requests.
    pub bytes: u64,
}

/// What the banks made of one kind of shared access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SharedCounters {
    /// Warp instructions with at least one lane that took part.
    pub requests: u64,
    /// Passes through the banks.
    pub wavefronts: u64,
    /// The wavefronts that conflict-free addresses would have saved.
    pub bank_conflicts: u64,
}

/// Nothing wasted counts as fully efficient, so that a lower bound holds for an idle unit.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 1.0 } else { part as f64 / whole as f64 }
}

impl GlobalCounters {
    /// Bytes needed over bytes moved in transactions, from 0 to 1.
    pub fn efficiency(&self) -> f64 {
        share(self.bytes, self.transactions * u64::from(LINE_BYTES))
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.transactions += other.transactions;
        self.sectors += other.sectors;
        self.bytes += other.bytes;
    }
}

impl SharedCounters {
    #[inline(always)]
    pub(crate) fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.wavefronts += other.wavefronts;
        self.bank_conflicts += other.bank_conflicts;
    }
}

impl Counters {
    /// The share of issued lanes that were active, from 0 to 1.
    pub fn lane_efficiency(&self) -> f64 {
        share(self.thread_instructions, self.lane_slots())
    }

    /// Those of all issued instructions, active or not.
    pub(crate) fn lane_slots(&self) -> u64 {
        self.warp_size.times(self.warp_instructions)
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.warp_instructions += other.warp_instructions;
        self.thread_instructions += other.thread_instructions;
        self.branches += other.branches;
        self.divergent_branches += other.divergent_branches;
        self.max_stack_depth = self.max_stack_depth.max(other.max_stack_depth);
        self.global_load.add(&other.global_load);
        self.global_store.add(&other.global_store);
        self.global_atomic.add(&other.global_atomic);
        self.shared_load.add(&other.shared_load);
        self.shared_store.add(&other.shared_store);
        self.shared_atomic.add(&other.shared_atomic);
        self.global_atomic_lanes.operations += other.global_atomic_lanes.operations;
        self.global_atomic_lanes.conflicts += other.global_atomic_lanes.conflicts;
        self.conditional_branches += other.conditional_branches;
        self.warp_size = other.warp_size;
    }

    /// The JSON of `global_atomic`.
    pub(crate) fn global_atomics(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Both {
            #[serde(flatten)]
            traffic: GlobalCounters,
            #[serde(flatten)]
            lanes: AtomicCounters,
        }
        Both { traffic: self.global_atomic, lanes: self.global_atomic_lanes }
    }
}

/// Serialises fields, and what methods work out.
macro_rules! serialize {
    ($name:ident, $this:ident: $($key:ident $(= $value:expr)?),*) => {
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $this = self;
                let count = [$(stringify!($key)),*].len();
                let mut fields = serializer.serialize_struct(stringify!($name), count)?;
                $(fields.serialize_field(stringify!($key), &serialize!(@ $this.$key $(, $value)?))?;)*
                fields.end()
            }
        }
    };
    (@ $this:ident.$key:ident) => { $this.$key };
    (@ $this:ident.$key:ident, $value:expr) => { $value };
}

serialize!(GlobalCounters, it: requests, transactions, sectors, bytes, efficiency = it.efficiency());
serialize!(Counters, it: warp_instructions, thread_instructions, branches, divergent_branches,
    max_stack_depth, global_load, global_store, global_atomic = it.global_atomics(), shared_load,
    shared_store, shared_atomic, lane_efficiency = it.lane_efficiency());

/// Whether a name in an `.expect` is a counter rather than a buffer.
pub fn is_counter_path(path: &str) -> bool {
    let names = serde_json::to_value(Counters::default()).unwrap_or_default();
    path.contains('.') || names.get(path).is_some_and(serde_json::Value::is_number)
}
