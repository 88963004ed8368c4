//! What a page says first of a launch: its arguments, and its main figures.

use serde::Serialize;
use warpstep_isa::{Kind, Type};

use crate::base::counters::{GlobalCounters, SharedCounters};
use crate::base::number::{from_bytes, show};
use crate::base::show::{counted, grouped, last_part, percent, shortened};
use crate::device::LaunchReport;
use crate::engine::{Launch, Memory, Place};
use crate::ir::Parameter;

const ARGUMENT_LETTERS: usize = 80;

#[derive(Serialize)]
pub struct Figure {
    name: &'static str,
    label: String,
    value: String,
    note: String,
}

pub fn figures(launch: &LaunchReport) -> Vec<Figure> {
    let counters = &launch.counters;
    let mut global = GlobalCounters::default();
    let mut shared = SharedCounters::default();
    [counters.global_load, counters.global_store, counters.global_atomic]
        .iter()
        .for_each(|it| global.add(it));
    [counters.shared_load, counters.shared_store, counters.shared_atomic]
        .iter()
        .for_each(|it| shared.add(it));
    let figure = |name, label: &str, value, note| Figure { name, label: label.into(), value, note };
    let used = match global.transactions {
        0 => "no global access".into(),
        _ => format!("{} used", percent(global.efficiency())),
    };
    let cycles = match &launch.timing {
        Some(timing) => figure(
            "cycles",
            &format!("Cycles on {}", timing.machine),
            grouped(timing.cycles),
            format!("{} busy", percent(timing.slots_used)),
        ),
        None => figure("cycles", "Cycles", "–".into(), "not timed".into()),
    };
    vec![
        figure(
            "warp_instructions",
            "Warp instructions",
            grouped(counters.warp_instructions),
            format!("{} by thread", grouped(counters.thread_instructions)),
        ),
        figure(
            "lane_efficiency",
            "Active lanes",
            percent(counters.lane_efficiency()),
            "of those issued".into(),
        ),
        figure(
            "divergent_branches",
            "Divergent branches",
            grouped(counters.divergent_branches),
            format!("of {}", grouped(counters.branches)),
        ),
        figure("transactions", "Transactions", grouped(global.transactions), used),
        figure(
            "bank_conflicts",
            "Bank conflicts",
            grouped(shared.bank_conflicts),
            format!("in {}", counted(shared.requests, "request")),
        ),
        cycles,
    ]
}

/// As a reader knows it: the CUDA line, where there is one.
pub fn place(place: &Place) -> String {
    place.origin.as_ref().map_or(format!("line {}", place.line), |origin| last_part(origin).into())
}

/// They are read back from the parameters' bytes, which is all that a CUDA program gives.
pub fn arguments(launch: &Launch, memory: &Memory) -> String {
    let argument = |parameter: &Parameter| {
        let Parameter::Memory(id) = *parameter else { return None };
        let variable = launch.module.variable(id);
        let bytes = launch.config.parameters.get(variable.offset as usize..)?;
        let bytes = bytes.get(..variable.bytes? as usize)?;
        Some(match bytes.len() == variable.element.bytes().min(8) as usize {
            true => scalar(bytes, variable.element, memory),
            false => format!("{{{}}}", fields(bytes, memory).join(", ")),
        })
    };
    let arguments: Vec<_> = launch.function().parameters.iter().filter_map(argument).collect();
    shortened(&arguments.join(", "), ARGUMENT_LETTERS)
}

fn pointer(bytes: &[u8], memory: &Memory) -> Option<String> {
    let (id, offset) = memory.locate(u64::from_le_bytes(bytes.try_into().ok()?))?;
    let name = &memory.buffer(id).name;
    Some(if offset == 0 { name.clone() } else { format!("{name}{offset:+}") })
}

fn scalar(bytes: &[u8], ty: Type, memory: &Memory) -> String {
    let bits = from_bytes(bytes);
    match ty.kind() {
        Kind::Float => show(bits, ty),
        // Some compilers call every parameter bits.
        Kind::Bits if bits < 1 << 20 => bits.to_string(),
        _ => pointer(bytes, memory).unwrap_or_else(|| show(bits, ty)),
    }
}

/// Nothing says where a struct's fields are, so it is shown as addresses and words.
fn fields(bytes: &[u8], memory: &Memory) -> Vec<String> {
    let pair = |pair: &[u8]| match pointer(pair, memory) {
        Some(name) => vec![name],
        None => pair.chunks(4).map(|word| scalar(word, Type::B32, memory)).collect(),
    };
    bytes.chunks(8).take(ARGUMENT_LETTERS).flat_map(pair).collect()
}
