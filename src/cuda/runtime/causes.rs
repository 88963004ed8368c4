//! Earlier calls of the host code that explain what goes wrong later.

use std::collections::HashMap;
use std::ops::Range;

use super::memory_kind::Kind;
use super::{Call, Frames, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::base::number::from_bytes;
use crate::base::show::{counted, grouped};
use crate::engine::{BufferId, Finding, FindingKind, Launch, Target};

/// An address below this is a null pointer with something added.
const NEAR_NULL: u64 = 1 << 16;
/// A struct's padding is shorter than this.
const WIDEST_ALIGNMENT: usize = 16;
/// A copy of no more than this may be of one struct.
const LARGEST_STRUCT: usize = 64;

#[derive(Default)]
pub struct Causes {
    /// The latest allocation that gave a null pointer.
    failed: Option<Failed>,
    /// The copy or set that filled the start of a buffer. `None` once another has written to it.
    fills: HashMap<BufferId, Option<Fill>>,
}

#[derive(Clone)]
struct Failed {
    frames: Frames,
    call: String,
    bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
struct Fill {
    frames: Frames,
    bytes: u64,
    is_set: bool,
}

impl Causes {
    pub fn allocation_failed(&mut self, call: &Call, bytes: u64) {
        self.failed = Some(Failed { frames: call.frames, call: call.name.clone(), bytes });
    }

    pub fn filled(&mut self, id: BufferId, bytes: Range<u64>, frames: Frames, is_set: bool) {
        let fill = Some(Fill { frames, bytes: bytes.end, is_set }).filter(|_| bytes.start == 0);
        self.fills.entry(id).or_insert(fill).take_if(|earlier| Some(*earlier) != fill);
    }

    pub fn forget(&mut self, id: BufferId) {
        self.fills.remove(&id);
    }
}

impl Runtime<'_> {
    /// `line 12`, for a call that has one.
    fn line_of(&mut self, frames: &Frames) -> String {
        let line = self.lines.caller(frames).map(|span| self.lines.sources.line(span));
        line.map_or("an earlier call".into(), |line| format!("line {line}"))
    }

    /// Whether a kernel's bad address comes of a null pointer that a failed allocation may have given.
    pub(super) fn is_from_null(&self, launch: &Launch, address: u64) -> bool {
        let has_null = launch.config.parameters.chunks_exact(8).any(|word| from_bytes(word) == 0);
        let is_within =
            |failed: &Failed| has_null && address < failed.bytes && (failed.bytes as i64) > 0;
        self.causes.failed.as_ref().is_some_and(|failed| address < NEAR_NULL || is_within(failed))
    }

    /// Adds the allocation that failed, if one has, to a message about a null pointer.
    pub(super) fn blame_allocation(&mut self, diagnostic: Box<Diagnostic>) -> Box<Diagnostic> {
        let Some(Failed { frames, call, bytes }) = self.causes.failed.clone() else {
            return diagnostic;
        };
        let (what, advice) = match bytes as i64 {
            0 => ("asked for no bytes".into(), "check its size"),
            size @ ..0 => (
                format!("failed, with a size of {size} bytes"),
                "work the size out in `size_t`, since an `int` overflows",
            ),
            _ => (format!("failed, for {}", counted(bytes, "byte")), "check what it returns"),
        };
        let help =
            format!("the pointer is null: {call} at {} {what}; {advice}", self.line_of(&frames));
        self.at_call(&frames, "this gave a null pointer", diagnostic).help(help)
    }

    /// For a call's operand that is null. It has no label yet.
    pub(super) fn null_pointer(&mut self, call: &Call, role: &str) -> Box<Diagnostic> {
        let wrong = Diagnostic::new(format!("the {role} of {} is a null pointer", call.name));
        let mut wrong = self.blame_allocation(wrong.help("allocate it first, with cudaMalloc"));
        wrong.labels.clear();
        wrong
    }

    /// Adds the copy that stopped short of a byte, if there is one, to a message that nothing wrote it.
    pub(super) fn blame_short_fill(
        &mut self,
        (id, byte): (BufferId, u64),
        diagnostic: Box<Diagnostic>,
    ) -> Box<Diagnostic> {
        let fill = self.causes.fills.get(&id).copied().flatten().filter(|fill| fill.bytes <= byte);
        let Some((Fill { frames, bytes, is_set }, whole)) =
            fill.zip(self.allocations.all.get(&id).map(|it| it.bytes))
        else {
            return diagnostic;
        };
        let did = format!(
            "{} {} of {}",
            if is_set { "set" } else { "copied" },
            grouped(bytes),
            counted(whole, "byte")
        );
        let help = format!(
            "{} {did}; its size counts bytes, as in `n * sizeof(float)`",
            self.line_of(&frames)
        );
        self.at_call(&frames, &format!("this {did}"), diagnostic).help(help)
    }

    /// Adds what the host code did or left undone, to a finding in a kernel.
    pub(super) fn blame_host(
        &mut self,
        launch: &Launch,
        finding: &Finding,
        diagnostic: Box<Diagnostic>,
    ) -> Box<Diagnostic> {
        match (finding.kind, finding.byte, finding.access) {
            (FindingKind::Uninitialized, Some((Target::Buffer(id), byte)), _) => {
                self.blame_short_fill((id, byte.into()), diagnostic)
            }
            (FindingKind::OutOfBounds, _, Some(access))
                if self.is_from_null(launch, access.address) =>
            {
                self.blame_allocation(diagnostic)
            }
            _ => diagnostic,
        }
    }

    /// Advice for a call that is given the address of a pointer, where it wants the pointer.
    pub(super) fn extra_ampersand(&mut self, address: u64) -> Option<String> {
        let pointer = self.link.read_word(address)?;
        let (id, it, 0) = self.allocation_at(pointer)? else { return None };
        let name = self.name_of(id);
        it.freed
            .is_none()
            .then(|| format!("it is given the address of the pointer `{name}`: drop the `&`"))
    }

    /// Warns of a copy to the host of bytes that nothing has written. Gaps like a struct's are let pass.
    pub(super) fn check_written(&mut self, frames: &Frames, id: BufferId, rows: &[Range<usize>]) {
        let is_device = self.allocations.all.get(&id).is_some_and(|it| it.kind == Kind::Device);
        // After another mistake, this would only follow from that.
        let flags = self
            .executor
            .written(&self.device.memory, id)
            .filter(|_| is_device && self.report.findings.is_empty());
        let Some(flags) = flags else { return };
        let mut gaps = Vec::new();
        for row in rows {
            let mut start = row.start;
            let Some(flags) = flags.get(row.clone()) else {
                gaps.push(row.clone());
                continue;
            };
            for run in flags.chunk_by(|a, b| a == b) {
                let is_telling =
                    run.len() >= WIDEST_ALIGNMENT || run.len() == row.len() || gaps.len() < 2;
                gaps.extend((!run[0] && is_telling).then(|| start..start + run.len()));
                start += run.len();
            }
        }
        let copied: usize = rows.iter().map(Range::len).sum();
        let is_lone = gaps.len() == 1 && copied > LARGEST_STRUCT;
        gaps.retain(|gap| is_lone || gap.len() >= WIDEST_ALIGNMENT || rows.contains(gap));
        let Some(first) = gaps.first().map(|gap| gap.start as u64) else { return };
        let message = format!(
            "this copies {} of `{}` that nothing has written, from byte {} on",
            counted(gaps.iter().map(Range::len).sum::<usize>() as u64, "byte"),
            self.name_of(id),
            grouped(first),
        );
        let help = "if every element should have a result, check that the grid is rounded up, as in `(n + 255) / 256`; otherwise clear the array first, or copy less";
        let warning =
            Box::new(Diagnostic { is_warning: true, ..*Diagnostic::new(message).help(help) });
        let buffer = Some(self.name_of(id).to_owned());
        if let Some(mut finding) =
            self.host_finding(FindingKind::Uninitialized, frames, warning, &[])
        {
            finding.diagnostic = self.blame_short_fill((id, first), finding.diagnostic);
            self.add(Finding { buffer, ..finding });
        }
    }
}
