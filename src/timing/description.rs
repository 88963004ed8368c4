//! A machine's figures, and the TOML that they are read from and printed as.

use std::fmt::Write;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use toml::{Table, Value};
use warpstep_isa::Unit;

use crate::base::diagnostic::{Diagnostic, Fallible};

/// The first is the default.
pub const BUILT_IN: [(&str, &str); 2] = [
    ("teaching", include_str!("machines/teaching.toml")),
    ("hopper", include_str!("machines/hopper.toml")),
];

const CYCLES: RangeInclusive<u64> = 1..=1_000_000;
const MORE_CYCLES: RangeInclusive<u64> = 0..=1_000_000;
const BYTES: RangeInclusive<u64> = 0..=1 << 30;

/// How a scheduler chooses among the warps that are ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    RoundRobin,
    GreedyThenOldest,
    TwoLevel,
}

const POLICIES: [(&str, Policy); 3] = [
    ("round-robin", Policy::RoundRobin),
    ("greedy-then-oldest", Policy::GreedyThenOldest),
    ("two-level", Policy::TwoLevel),
];

/// The type of a key's value. An error says what the value must be.
trait Field: Sized {
    type Bounds;
    fn read(value: &Value, bounds: Self::Bounds) -> Result<Self, String>;
    fn show(&self) -> Value;
}

impl Field for u64 {
    type Bounds = RangeInclusive<u64>;

    fn read(value: &Value, bounds: Self::Bounds) -> Result<Self, String> {
        let number = value.as_integer().and_then(|number| u64::try_from(number).ok());
        number
            .filter(|number| bounds.contains(number))
            .ok_or_else(|| format!("a whole number from {} to {}", bounds.start(), bounds.end()))
    }

    fn show(&self) -> Value {
        Value::Integer(*self as i64)
    }
}

impl Field for bool {
    type Bounds = ();

    fn read(value: &Value, (): ()) -> Result<Self, String> {
        value.as_bool().ok_or_else(|| "true or false".into())
    }

    fn show(&self) -> Value {
        Value::Boolean(*self)
    }
}

impl Field for String {
    type Bounds = ();

    fn read(value: &Value, (): ()) -> Result<Self, String> {
        value.as_str().map(str::to_owned).ok_or_else(|| "text in quotes".into())
    }

    fn show(&self) -> Value {
        Value::String(self.clone())
    }
}

impl Field for Policy {
    type Bounds = ();

    fn read(value: &Value, (): ()) -> Result<Self, String> {
        let found = POLICIES.iter().find(|(name, _)| value.as_str() == Some(name));
        found
            .map(|&(_, policy)| policy)
            .ok_or_else(|| format!("one of {}", POLICIES.map(|(name, _)| name).join(", ")))
    }

    fn show(&self) -> Value {
        Value::String(POLICIES[*self as usize].0.into())
    }
}

/// Declares [`GpuDescription`], its sections and the table of their keys, so that a key is written once.
macro_rules! machine {
    (
        $($top:ident: $top_ty:ty = $top_bounds:expr, $top_doc:literal;)*
        $([$section:ident: $name:ident] $($field:ident: $ty:ty = $bounds:expr, $doc:literal;)*)*
    ) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct GpuDescription {
            /// A built-in name, or the file's.
            pub name: String,
            $(pub $top: $top_ty,)*
            $(pub $section: $name,)*
        }

        $(#[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $(pub $field: $ty,)*
        })*

        impl GpuDescription {
            /// Each key, with its value and its meaning.
            pub fn entries(&self) -> Vec<(&'static str, Value, &'static str)> {
                vec![
                    $((stringify!($top), self.$top.show(), $top_doc),)*
                    $($((key!($section.$field), self.$section.$field.show(), $doc),)*)*
                ]
            }

            /// `None` if there is no such key.
            fn assign(&mut self, key: &str, value: &Value) -> Option<Result<(), String>> {
                $(if key == stringify!($top) {
                    return Some(Field::read(value, $top_bounds).map(|new| self.$top = new));
                })*
                $($(if key == key!($section.$field) {
                    return Some(Field::read(value, $bounds).map(|new| self.$section.$field = new));
                })*)*
                None
            }
        }
    };
}

macro_rules! key {
    // `move` is a keyword of Rust's.
    ($section:ident.r#move) => {
        concat!(stringify!($section), ".move")
    };
    ($section:ident.$field:ident) => {
        concat!(stringify!($section), ".", stringify!($field))
    };
}

machine! {
    about: String = (), "A line for people";
    sms: u64 = 1..=1024, "Streaming multiprocessors";
    clock_mhz: u64 = 1..=100_000, "Turns cycles into seconds";
    launch_cycles: u64 = 0..=1_000_000_000, "What every launch costs before its first block starts";
    blocks_per_kilocycle: u64 = 0..=1_000_000, "How many blocks can start in 1,000 cycles; 0 for no limit";

    [sm: Limits]
    threads: u64 = 32..=131_072, "The most resident threads; a partial warp counts as 32";
    warps: u64 = 1..=4096, "The most resident warps";
    blocks: u64 = 1..=4096, "The most resident blocks";
    registers: u64 = 1..=1 << 30, "32-bit registers";
    registers_per_thread: u64 = 1..=65_536, "The most that one thread may have";
    register_granule: u64 = 1..=65_536, "A warp's registers are rounded up to a multiple of this";
    register_partitions: u64 = 1..=64, "Equal parts of the register file; a warp lies in one";
    shared_bytes: u64 = BYTES, "Shared memory";
    shared_granule: u64 = 1..=65_536, "A block's bytes are rounded up to a multiple of this";
    shared_reserved: u64 = BYTES, "Bytes that the system takes for each block";

    [scheduler: Scheduling]
    count: u64 = 1..=64, "Issue slots of an SM in each cycle; each serves its own warps";
    policy: Policy = (), "round-robin, greedy-then-oldest or two-level";
    active_warps: u64 = 1..=4096, "Under two-level: the warps that take turns";
    blocking: bool = (), "Whether a warp waits for each instruction, needed or not";
    reorder: bool = (), "Whether straight code is reordered to hide latency, as ptxas does";

    [compiler: Compiler]
    fuse: bool = (), "Whether instructions are dropped, fused and split, as ptxas does";
    predicate: u64 = 0..=64, "The longest side of a branch that becomes guarded instructions";
    unroll: u64 = 1..=8, "How many turns of a short counted loop are scheduled as one";

    [latency: Latencies]
    global_load: u64 = CYCLES, "Cycles from issue to a usable result, for a load from DRAM";
    global_store: u64 = CYCLES, "Only a blocking scheduler waits for a store";
    last_store: u64 = MORE_CYCLES, "From a store until its launch can end";
    l2_hit: u64 = CYCLES, "A load or atomic that L2 serves";
    far_partition: u64 = MORE_CYCLES, "Added for data that only the other half of L2 has";
    l1_hit: u64 = CYCLES, "A load that L1 serves, and any of local or const memory";
    shared_load: u64 = CYCLES, "Any access to shared memory";
    r#move: u64 = CYCLES, "Copies, and parameter loads";
    integer: u64 = CYCLES, "Integer arithmetic, logic and comparisons";
    float: u64 = CYCLES, "f32 and f16 arithmetic, and integer multiplication";
    double: u64 = CYCLES, "f64 arithmetic";
    special: u64 = CYCLES, "Approximate functions, conversions and bit counts";
    float_divide: u64 = CYCLES, "Exact division and square root";
    integer_divide: u64 = CYCLES, "Division and remainder";
    shuffle: u64 = CYCLES, "Exchanges between lanes";
    tensor: u64 = CYCLES, "Matrix products";
    predicate: u64 = CYCLES, "The least for a result that a guard or a vote reads";
    branch: u64 = CYCLES, "From a jump, call or return to the warp's next instruction";
    fall_through: u64 = CYCLES, "The same for a branch that is not taken";
    diverge: u64 = MORE_CYCLES, "Added where a branch splits the warp";
    call: u64 = MORE_CYCLES, "Added for a call, and for a return";
    fence: u64 = CYCLES, "From a fence that reaches the whole GPU to the next instruction";
    barrier: u64 = CYCLES, "From the last arrival to the next instruction";
    block_start: u64 = MORE_CYCLES, "From a block's placement to its first instruction";

    [interval: Intervals]
    integer: u64 = CYCLES, "Cycles between two instructions that one scheduler gives the unit";
    float: u64 = CYCLES, "";
    double: u64 = CYCLES, "";
    special: u64 = CYCLES, "";
    float_divide: u64 = CYCLES, "";
    integer_divide: u64 = CYCLES, "";
    shuffle: u64 = CYCLES, "";
    tensor: u64 = CYCLES, "";
    branch: u64 = CYCLES, "";
    barrier: u64 = MORE_CYCLES, "Between two warps of an SM that arrive at barriers";
    constant: u64 = 0..=64, "Between the addresses that one load from const memory reads";

    [memory: MemorySystem]
    queue: u64 = 0..=1_000_000, "Transactions and wavefronts that may wait for an SM's one port";
    l1_bytes: u64 = 0..=16 << 20, "Of each SM, less its blocks' shared memory; 0 for no cache";
    l1_lines_per_cycle: u64 = 1..=32, "Of one load, if they hit and want different banks";
    write_through: bool = (), "Whether stores, local ones too, stay in L1 and hold the port until sent on";
    partial_sectors: bool = (), "Whether writing part of a sector takes a mask, and a read of the rest";
    burst_sectors: u64 = 1..=2, "The fewest that L2 and DRAM move";
    l2_bytes: u64 = BYTES, "0 for no cache";
    l2_dirty_bytes: u64 = BYTES, "How much of what a launch writes stays in L2";
    sm_bytes_per_cycle: u64 = BYTES, "Between one SM and L2; 0 for no limit";
    sm_store_bytes_per_cycle: u64 = BYTES, "Towards L2, if that differs; else 0";
    l2_bytes_per_cycle: u64 = BYTES, "Of all SMs together; 0 for no limit";
    l2_store_bytes_per_cycle: u64 = BYTES, "Towards L2 alone; 0 for no limit";
    dram_bytes_per_cycle: u64 = BYTES, "0 for no limit";
    dram_write_percent: u64 = 1..=1000, "How long a write takes of that, beside a read";
    dram_queue: u64 = MORE_CYCLES, "The cycles that a load waits when half of that is in use";
    dram_refresh: u64 = 0..=4096, "For how many of each 4,096 cycles a channel serves nothing";
    atomic_cycles: u64 = MORE_CYCLES, "How long an atomic unit takes for a sector";
    atomic_sectors: u64 = 1..=64, "How many it works on at once";
    atomic_bytes: u64 = 128..=1 << 30, "The neighbouring bytes that share a unit";
}

impl GpuDescription {
    pub fn built_in(name: &str) -> Option<Self> {
        // Each device starts with one, so it is parsed only once.
        static PARSED: [OnceLock<GpuDescription>; BUILT_IN.len()] = [const { OnceLock::new() }; _];
        let index = BUILT_IN.iter().position(|(known, _)| *known == name)?;
        let parse = || {
            let mut machine = Self { name: name.into(), ..Self::default() };
            let table = BUILT_IN[index].1.parse().expect("a built-in machine is TOML");
            machine.apply("", &table).expect("a built-in machine is valid");
            machine
        };
        Some(PARSED[index].get_or_init(parse).clone())
    }

    /// A unit's latency and interval.
    pub(super) fn cost(&self, unit: Unit) -> (u64, u64) {
        let Self { latency, interval, .. } = self;
        match unit {
            Unit::Move => (latency.r#move, 1),
            Unit::Integer => (latency.integer, interval.integer),
            Unit::Float => (latency.float, interval.float),
            Unit::Double => (latency.double, interval.double),
            Unit::Special => (latency.special, interval.special),
            Unit::FloatDivide => (latency.float_divide, interval.float_divide),
            Unit::IntegerDivide => (latency.integer_divide, interval.integer_divide),
            Unit::Shuffle => (latency.shuffle, interval.shuffle),
            Unit::Tensor => (latency.tensor, interval.tensor),
            Unit::Memory | Unit::Control => (1, 1),
        }
    }

    pub fn teaching() -> Self {
        Self::built_in(BUILT_IN[0].0).expect("it is built in")
    }

    /// A built-in machine, or else the one in the file whose text `read` gives.
    pub fn find(name: &str, read: impl FnOnce() -> Result<String, String>) -> Fallible<Self> {
        if let Some(machine) = Self::built_in(name) {
            return Ok(machine);
        }
        let text = read().map_err(|why| match name.contains(['.', '/', '\\']) {
            true => Diagnostic::new(why),
            false => unknown_machine(name),
        })?;
        Self::parse(name, &text).map_err(|error| error.note(format!("in the machine file {name}")))
    }

    /// Keys that the text leaves out are those of its `base`, so a file outlives new keys.
    fn parse(name: &str, text: &str) -> Fallible<Self> {
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map_or(1, |span| text[..span.start].split('\n').count());
            Diagnostic::new(format!("line {line} is not valid TOML: {}", error.message()))
        })?;
        if table.is_empty() {
            return Err(Diagnostic::new("the machine has no keys"));
        }
        let base = match table.remove("base") {
            None => Self::teaching(),
            Some(base) => {
                let base = base.as_str().map_or(base.to_string(), str::to_owned);
                Self::built_in(&base).ok_or_else(|| unknown_machine(&base))?
            }
        };
        let mut machine = Self { name: name.into(), ..base };
        machine.apply("", &table)?;
        Ok(machine)
    }

    fn apply(&mut self, prefix: &str, table: &Table) -> Fallible<()> {
        table.iter().try_for_each(|(key, value)| match value {
            Value::Table(inner) => self.apply(&format!("{prefix}{key}."), inner),
            _ => self.set_value(&format!("{prefix}{key}"), value),
        })
    }

    pub fn keys() -> Vec<&'static str> {
        Self::teaching().entries().into_iter().map(|(key, ..)| key).collect()
    }

    pub fn has_key(key: &str) -> bool {
        Self::keys().contains(&key)
    }

    /// Sets a key from the command line, where text needs no quotes.
    pub fn set(&mut self, key: &str, text: &str) -> Fallible<()> {
        let text = text.trim();
        self.set_value(key.trim(), &text.parse().unwrap_or_else(|_| Value::String(text.into())))
    }

    fn set_value(&mut self, key: &str, value: &Value) -> Fallible<()> {
        let Some(assigned) = self.assign(key, value) else {
            let keys = Self::keys();
            let unknown = Diagnostic::new(format!("a machine has no key `{key}`"));
            return Err(match keys.iter().find(|known| known.ends_with(&format!(".{key}"))) {
                Some(known) => unknown.help(format!("did you mean `{known}`?")),
                None => unknown.help("`warpstep machine teaching` lists them").suggest(key, keys),
            });
        };
        assigned.map_err(|wanted| Diagnostic::new(format!("`{key}` must be {wanted}, not {value}")))
    }

    /// A whole machine file, with each key's meaning beside it.
    pub fn to_toml(&self) -> String {
        let mut text = String::new();
        let mut current = String::new();
        for (key, value, meaning) in self.entries() {
            let (section, name) = key.split_once('.').unwrap_or(("", key));
            if section != current {
                current = section.into();
                let _ = writeln!(text, "\n[{section}]");
            }
            let entry = format!("{name} = {value}");
            let _ = match meaning.is_empty() || name == "about" {
                true => writeln!(text, "{entry}"),
                false => writeln!(text, "{entry:29} # {meaning}"),
            };
        }
        text
    }
}

fn unknown_machine(name: &str) -> Box<Diagnostic> {
    let names = BUILT_IN.map(|(name, _)| name);
    Diagnostic::new(format!("there is no machine `{name}`"))
        .help(format!("the built-in machines are {}", names.join(" and ")))
        .suggest(name, names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_machines_give_every_key_and_print_as_they_read() {
        for (name, text) in BUILT_IN {
            let machine = GpuDescription::built_in(name).unwrap();
            assert_eq!(machine.to_toml().parse::<Table>(), text.parse(), "{name}");
        }
    }
}
