//! The lines of a snapshot for what a run gave: its counters, its `printf` text and its buffers.

use warpstep_isa::Type;

use super::text::{digest, line};
use crate::base::counters::{Counters, GlobalCounters, SharedCounters};
use crate::base::number::{Number, from_bytes, is_float, show};
use crate::base::show::counted;
use crate::engine::Buffer;
use crate::tools::trace::escaped;

/// Without `full`, more are given as a digest.
const MOST_PRINTED_LINES: usize = 32;
const MOST_ELEMENTS: usize = 64;
const ELEMENTS_IN_A_LINE: usize = 8;

/// They are spelled out one by one, since a counter that is added later must change no snapshot.
pub fn counters(counters: &Counters) -> String {
    let Counters { warp_instructions, thread_instructions, branches, .. } = counters;
    let Counters { divergent_branches, max_stack_depth, .. } = counters;
    let global = |name: &str, GlobalCounters { requests, transactions, sectors, bytes }| {
        (requests > 0).then(|| {
            format!("{name}: requests {requests}, transactions {transactions}, sectors {sectors}, bytes {bytes}")
        })
    };
    let shared = |name: &str, SharedCounters { requests, wavefronts, bank_conflicts }| {
        (requests > 0).then(|| {
            format!("{name}: requests {requests}, wavefronts {wavefronts}, bank_conflicts {bank_conflicts}")
        })
    };
    let lines = [
        Some(format!("warp_instructions {warp_instructions}, thread_instructions {thread_instructions}")),
        (*branches > 0).then(|| {
            format!("branches {branches}, divergent_branches {divergent_branches}, max_stack_depth {max_stack_depth}")
        }),
        global("global_load", counters.global_load),
        global("global_store", counters.global_store),
        global("global_atomic", counters.global_atomic),
        shared("shared_load", counters.shared_load),
        shared("shared_store", counters.shared_store),
        shared("shared_atomic", counters.shared_atomic),
    ];
    lines.into_iter().flatten().map(|content| line("count", content)).collect()
}

pub fn output(printed: &[u8], is_full: bool) -> String {
    let mut lines = printed.split_inclusive(|&byte| byte == b'\n');
    let shown = lines.by_ref().take(if is_full { usize::MAX } else { MOST_PRINTED_LINES });
    let text: String = shown.map(|it| line("print", format!("\"{}\"", escaped(it)))).collect();
    match lines.collect::<Vec<_>>() {
        rest if rest.is_empty() => text,
        rest => {
            let more = counted(rest.len() as u64, "more line");
            text + &line("print", format!("{more}, {}", digest(rest.concat())))
        }
    }
}

/// NaNs all print alike, so they come with their bits.
fn exactly(bits: u64, ty: Type) -> String {
    match is_float(ty) && Number::from_bits(bits, ty).to_f64().is_nan() {
        true => format!("nan({bits:#x})"),
        false => show(bits, ty),
    }
}

/// A CUDA allocation or a C array has no type of its own, and takes the one that it was `accessed` with.
pub fn buffer(buffer: &Buffer, accessed: Option<Type>, is_full: bool) -> String {
    let Buffer { name, bytes, .. } = buffer;
    let fits = |ty: &Type| bytes.len().is_multiple_of(ty.bytes() as usize) && ty.bytes() <= 8;
    let guesses = accessed.into_iter().chain([Type::B32]).filter(|_| buffer.element == Type::B8);
    let element = guesses.into_iter().find(fits).unwrap_or(buffer.element);
    let size = element.bytes() as usize;
    let length = bytes.len() / size;
    let row = |start: usize| {
        let end = length.min(start + ELEMENTS_IN_A_LINE);
        let values = bytes[start * size..end * size].chunks(size);
        let values: Vec<_> = values.map(|value| exactly(from_bytes(value), element)).collect();
        line("", format!("{name}[{start}..{end}] = {}", values.join(", ")))
    };
    let title = format!("{name}: {}[{length}]", element.name());
    if is_full || length <= MOST_ELEMENTS {
        line("buffer", title)
            + &(0..length).step_by(ELEMENTS_IN_A_LINE).map(row).collect::<String>()
    } else {
        line("buffer", format!("{title}, {}", digest(&**bytes)))
            + &row(0)
            + &row(length - ELEMENTS_IN_A_LINE)
    }
}
