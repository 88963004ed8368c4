//! `.snapshot`: what to keep of a run.

use super::options;
use crate::assemble::Assembler;
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::ir::script::{BlockChoice, LaunchChoice, Part, SnapshotSpec};
use crate::syntax::ast::{Choice, Expr, ExprKind};

const OPTIONS: [&str; 10] = [
    "name \"edge\"",
    "launch 1",
    "block 0..2",
    "warp {0, 7}",
    "buffer y",
    "part flow",
    "reconvergence stack",
    "values",
    "addresses",
    "full",
];
const PARTS: [(&str, Part); 4] = [
    ("flow", Part::Flow),
    ("counters", Part::Counters),
    ("output", Part::Output),
    ("buffers", Part::Buffers),
];
/// The options that only matter to one part, and that part's name.
const NEEDS: [(&str, &str); 5] = [
    ("block", "flow"),
    ("warp", "flow"),
    ("values", "flow"),
    ("addresses", "flow"),
    ("buffer", "buffers"),
];
const LONGEST_NAME: usize = 64;

impl Assembler<'_> {
    pub(super) fn snapshot(
        &self,
        span: Span,
        given: &[Choice<'_>],
        earlier: &[SnapshotSpec],
    ) -> Fallible<SnapshotSpec> {
        options::check(given, "snapshot", &OPTIONS)?;
        let snapshot = SnapshotSpec {
            span,
            name: options::value(given, "name").map(file_name).transpose()?,
            launches: list(given, "launch", |item| self.launch_choice(item))?,
            blocks: list(given, "block", |item| self.block_choice(item))?,
            warps: list(given, "warp", |item| self.range(item))?,
            buffers: list(given, "buffer", options::name)?,
            parts: list(given, "part", part)?.into_iter().map(|(part, _)| part).collect(),
            model: options::value(given, "reconvergence").map(|it| (self.words(it), it.span)),
            has_values: options::has(given, "values"),
            has_addresses: options::has(given, "addresses"),
            is_full: options::has(given, "full"),
        };
        for (option, needed) in NEEDS {
            let is_kept = PARTS.iter().any(|&(name, part)| name == needed && snapshot.keeps(part));
            if options::has(given, option) && !is_kept {
                let why = format!("`{option}` is about the part `{needed}`, which is not kept");
                return Err(Diagnostic::at(span, why));
            }
        }
        // Some file systems do not tell capitals from small letters.
        let key = |snapshot: &SnapshotSpec| snapshot.name.as_deref().map(str::to_lowercase);
        match earlier.iter().find(|other| key(other) == key(&snapshot)) {
            Some(first) => Err(Diagnostic::at(span, "two snapshots would be stored in one file")
                .label(first.span, "this is the other")
                .help("give each its own name, as in `.snapshot name \"edge\", block 0;`")),
            None => Ok(snapshot),
        }
    }

    fn launch_choice(&self, item: &Expr<'_>) -> Fallible<LaunchChoice> {
        match (&item.kind, self.buffer_name(item)) {
            (ExprKind::Text(_), _) | (_, Some(_)) => options::name(item).map(LaunchChoice::Kernel),
            _ => self.range(item).map(LaunchChoice::Numbers),
        }
    }

    fn block_choice(&self, item: &Expr<'_>) -> Fallible<BlockChoice> {
        match &item.kind {
            ExprKind::Parentheses(axes) if (2..=3).contains(&axes.len()) => {
                let mut at = [0; 3];
                for (index, axis) in at.iter_mut().zip(axes) {
                    *index = self.symbols.count(axis, u32::MAX.into(), "an index")? as u32;
                }
                Ok(BlockChoice::At(at))
            }
            _ => self.range(item).map(BlockChoice::Numbers),
        }
    }
}

/// The items of one option, each with its place.
fn list<T>(
    given: &[Choice<'_>],
    name: &str,
    read: impl Fn(&Expr<'_>) -> Fallible<T>,
) -> Fallible<Vec<(T, Span)>> {
    let items = options::value(given, name).map(options::items).transpose()?;
    items.into_iter().flatten().map(|item| Ok((read(item)?, item.span))).collect()
}

fn part(item: &Expr<'_>) -> Fallible<Part> {
    let name = options::name(item)?;
    PARTS.into_iter().find(|(known, _)| *known == name).map(|(_, part)| part).ok_or_else(|| {
        Diagnostic::at(item.span, format!("`{name}` is not a part of a snapshot"))
            .help("the parts are `flow`, `counters`, `output` and `buffers`")
    })
}

/// A snapshot's name becomes part of its file's.
fn file_name(value: &Expr<'_>) -> Fallible<String> {
    let name = options::name(value)?;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    if name.len() > LONGEST_NAME || !name.chars().all(is_plain) {
        let why =
            format!("a snapshot's name is up to {LONGEST_NAME} of a-z, A-Z, 0-9, `-` and `_`");
        return Err(Diagnostic::at(value.span, why).note("it becomes part of a file's name"));
    }
    Ok(name)
}
