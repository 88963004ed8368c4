//! A trace for people, and for snapshots.

use std::fmt;
use std::io::{self, Write};

use warpstep_isa::lanes::Mask;

use super::record::{Event, Record, Site};
use crate::base::diagnostic::plural;
use crate::base::show::picture;
use crate::base::warp_size::WarpSize;
use crate::engine::Launch;

pub fn legend(size: WarpSize) -> String {
    format!(
        "block, warp, line, lanes 0 to {} (█ runs, ░ guarded off, · inactive)",
        size.lanes() - 1
    )
}

/// Widths that hold for a whole launch.
#[derive(Clone, Copy, Default)]
pub struct Columns {
    block: usize,
    warp: usize,
    line: usize,
    lanes: WarpSize,
}

impl Columns {
    pub fn new(launch: &Launch, sites: &[Site]) -> Self {
        let digits = |count: u64| count.saturating_sub(1).to_string().len();
        let line = sites.iter().map(|site| place(site).chars().count()).fold(3, usize::max);
        Self {
            block: digits(launch.blocks()),
            warp: digits(launch.warps_per_block() as u64),
            line,
            lanes: launch.warp_size,
        }
    }
}

fn place(site: &Site) -> String {
    match &site.file {
        Some(file) => format!("{file}:{}", site.line),
        None => site.line.to_string(),
    }
}

pub fn write(record: &Record<'_>, columns: &Columns, out: &mut impl Write) -> io::Result<()> {
    let Record { block, warp, site, .. } = record;
    let Columns { block: b, warp: w, line: l, lanes: size } = *columns;
    let width = size.lanes();
    let lanes = if record.kind == "end" {
        String::new()
    } else {
        picture(record.active, record.executed, size)
    };
    write!(
        out,
        "b{block:<b$} w{warp:<w$} {:>l$}  {lanes:width$}  {}",
        place(site),
        site.instruction
    )?;
    match &site.comment {
        Some(comment) => writeln!(out, "  // {comment}")?,
        None => writeln!(out)?,
    }
    let indent = b + w + l + 6;
    let mut note = |text: fmt::Arguments<'_>| writeln!(out, "{:indent$}{text}", "");
    for access in &record.accesses {
        let size = plural(access.bytes, "byte");
        let base = access.buffer.as_deref().unwrap_or(access.space);
        note(format_args!("{} {size} at {base} + {}", access.kind, list(&access.offsets)))?;
    }
    for written in &record.values {
        note(format_args!("{} = {}", written.name, list(&written.values)))?;
    }
    for line in record.printed.split_inclusive(|&byte| byte == b'\n') {
        note(format_args!("print \"{}\"", escaped(line)))?;
    }
    record.events.iter().try_for_each(|event| note(format_args!("{event}")))
}

/// As inside a Rust string, with `\xNN` for each byte that is not UTF-8.
pub fn escaped(bytes: &[u8]) -> String {
    let chunk = |chunk: std::str::Utf8Chunk<'_>| {
        let quoted = format!("{:?}", chunk.valid());
        format!("{}{}", &quoted[1..quoted.len() - 1], chunk.invalid().escape_ascii())
    };
    bytes.utf8_chunks().map(chunk).collect()
}

fn list<T: fmt::Display + PartialEq>(items: &[T]) -> String {
    match items {
        [first, _, ..] if items.iter().all(|item| item == first) => {
            format!("{first} in every lane")
        }
        _ => items.iter().map(T::to_string).collect::<Vec<_>>().join(" "),
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |lanes: &Mask| plural(lanes.count_ones(), "lane");
        match self {
            Self::Diverge { paths, join } => {
                let paths: Vec<_> = paths
                    .iter()
                    .map(|path| format!("{} to line {}", count(&path.lanes), path.line))
                    .collect();
                let join = join.map(|line| format!("; join at line {line}")).unwrap_or_default();
                write!(out, "diverge: {}{join}", paths.join(", "))
            }
            Self::Push(path) => write!(out, "push {} at line {}", count(&path.lanes), path.line),
            Self::Pop { lanes: 0 } => write!(out, "pop"),
            Self::Pop { lanes } => write!(out, "pop {}", count(lanes)),
            Self::Miss(path) => {
                write!(out, "miss the join at line {} with {}", path.line, count(&path.lanes))
            }
            Self::Reconverge(path) => {
                write!(out, "reconverge {} at line {}", count(&path.lanes), path.line)
            }
            Self::Yield { lanes } => write!(out, "yield {}", count(lanes)),
            Self::Call { function, .. } => write!(out, "call {function}"),
            Self::Return { function, lanes } => {
                write!(out, "return {} from {function}", count(lanes))
            }
            Self::Exit { lanes } => write!(out, "exit {}", count(lanes)),
            Self::Arrive { barrier, lanes } => {
                write!(out, "arrive {} at barrier {barrier}", count(lanes))
            }
            Self::Release { barrier } => write!(out, "release barrier {barrier}"),
            Self::Wait { missing, .. } => write!(out, "wait for {}", count(missing)),
        }
    }
}
