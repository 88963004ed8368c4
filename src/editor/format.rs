//! The layout of `programs/`: an indent of four, operands in a column, and comments in another.
//!
//! Only the space within lines changes. `.join 12 = done` and every trace name lines by number.

use rustc_hash::FxHashMap;

use super::pieces::{Class, Piece, pieces};
use super::position::{Edit, Range};
use crate::assemble::Rejection;
use crate::base::diagnostic::{SourceFile, Sources};
use crate::syntax;

const INDENT: usize = 4;
/// A longer mnemonic sticks out of the column and does not widen it, and so does one with a guard.
const WIDEST_MNEMONIC: usize = 14;
const WIDEST_LABEL: usize = 8;
const FIRST_COMMENT_COLUMN: usize = 40;

/// One line, taken apart.
#[derive(Default)]
struct Line {
    indent: usize,
    /// With its colon, if code follows it.
    label: String,
    /// With its guard, if the line is one whole instruction with operands.
    mnemonic: String,
    rest: String,
    comment: String,
    function: Option<usize>,
}

/// The lines that change. A text with syntax errors is refused, since its layout may be the clue.
pub fn format(name: &str, text: &str) -> Result<Vec<Edit>, Rejection> {
    let mut sources = Sources::default();
    sources.add(name, text);
    let file = &sources.files[0];
    let mut diagnostics = Vec::new();
    syntax::parse(&file.text, 0, &mut diagnostics);
    if !diagnostics.is_empty() {
        return Err(Rejection { sources, diagnostics });
    }
    let edit = |(number, new): (u32, String)| {
        let old = file.line(number).trim_end_matches('\n');
        let start = file.line_range(number).start;
        (old != new).then(|| Edit { range: Range::of(start..start + old.len(), file), text: new })
    };
    Ok((1..).zip(lay_out(file)).filter_map(edit).collect())
}

/// A text with the edits of [`format`]. Its line endings and its byte-order mark stay.
pub fn reformatted(text: &str, edits: &[Edit]) -> String {
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut new = text[..text.len() - rest.len()].to_owned();
    let mut edits = edits.iter().peekable();
    for number in 0.. {
        let (line, after) = rest.split_at(rest.find(['\r', '\n']).unwrap_or(rest.len()));
        new +=
            edits.next_if(|edit| edit.range.start.line == number).map_or(line, |edit| &edit.text);
        let ending = if after.starts_with("\r\n") { 2 } else { after.len().min(1) };
        new += &after[..ending];
        rest = &after[ending..];
        if rest.is_empty() {
            break;
        }
    }
    new
}

fn lay_out(file: &SourceFile) -> Vec<String> {
    let all = pieces(&file.text);
    let line = |number: u32| {
        let bytes = file.line_range(number);
        let first = all.partition_point(|piece| piece.bytes.end <= bytes.start);
        let last = all.partition_point(|piece| piece.bytes.start < bytes.end);
        take_apart(file, number, &all[first..last])
    };
    let lines: Vec<_> = (1..=file.line_at(file.text.len() as u32)).map(line).collect();

    // By function: the widths of its labels and of its mnemonics.
    let mut columns = FxHashMap::<_, (usize, usize)>::default();
    for line in &lines {
        let (labels, mnemonics) = columns.entry(line.function).or_default();
        let fitting = |text: &str, widest| if text.len() <= widest { text.len() } else { 0 };
        *labels = fitting(&line.label, WIDEST_LABEL).max(*labels);
        if !line.mnemonic.starts_with('@') {
            *mnemonics = fitting(&line.mnemonic, WIDEST_MNEMONIC).max(*mnemonics);
        }
    }
    let code = |Line { indent, label, mnemonic, rest, function, .. }: &Line| {
        let (labels, width) = columns[function];
        let margin = if label.is_empty() {
            " ".repeat(*indent)
        } else {
            format!("{label:0$} ", labels.max(INDENT - 1))
        };
        if mnemonic.is_empty() {
            margin + rest
        } else {
            format!("{margin}{mnemonic:width$} {rest}")
        }
    };

    let mut texts = Vec::new();
    for paragraph in lines.split_inclusive(|line| line.rest.is_empty()) {
        let width = |line: &Line| code(line).chars().count();
        let commented = paragraph.iter().filter(|line| !line.comment.is_empty());
        let column = commented.map(|line| (width(line) + 1).next_multiple_of(INDENT));
        let column = column.fold(FIRST_COMMENT_COLUMN, usize::max);
        texts.extend(paragraph.iter().map(|line| match line.comment.is_empty() {
            true => code(line),
            false => code(line) + &" ".repeat(column - width(line)) + &line.comment,
        }));
    }
    texts
}

fn take_apart(file: &SourceFile, number: u32, pieces: &[Piece]) -> Line {
    let bytes = file.line_range(number);
    let written = file.line(number).trim_end_matches('\n');
    let text = |piece: &Piece| file.text[piece.bytes.clone()].trim_end();
    let [first, ..] = pieces else { return Line::default() };
    let mut line = Line { function: first.function, ..Line::default() };
    if pieces.iter().any(|piece| piece.bytes.start < bytes.start || text(piece).contains('\n')) {
        return Line { rest: written.into(), ..line };
    }
    // The further lines of a statement are mostly tables, whose columns are their author's.
    if !first.starts {
        let rest = written.trim_start_matches([' ', '\t']);
        let margin = written[..written.len() - rest.len()].replace('\t', &" ".repeat(INDENT));
        return Line { rest: margin + rest.trim_end_matches([' ', '\t']), ..line };
    }
    let mut code = pieces;
    if let [_, .., last] = code
        && text(last).starts_with("//")
    {
        line.comment = text(last).into();
        code = &code[..code.len() - 1];
    }
    line.indent = if first.class == Class::Label { 0 } else { INDENT * first.depth };
    if let [label, colon, after @ ..] = code
        && (label.class, text(colon)) == (Class::Label, ":")
        && !after.is_empty()
    {
        line.label = format!("{}:", text(label));
        code = after;
    }
    let is_whole = code.iter().position(|piece| text(piece) == ";") == Some(code.len() - 1);
    let opcode = code.iter().position(|piece| piece.class == Class::Opcode);
    if let Some(at) =
        opcode.filter(|at| is_whole && at + 2 < code.len() && code[0].class != Class::Brace)
    {
        line.mnemonic = spaced(&file.text, &code[..=at]);
        code = &code[at + 1..];
    }
    line.rest = spaced(&file.text, code);
    line
}

/// Where no rule says otherwise, a space stays a space: `a - b` is a sum, and `out-of-bounds` a name.
fn spaced(text: &str, pieces: &[Piece]) -> String {
    let mut line = String::new();
    let mut brackets = 0;
    let mut after_sign = false;
    for (at, piece) in pieces.iter().enumerate() {
        let own = text[piece.bytes.clone()].trim_end();
        if let Some(before) = at.checked_sub(1).map(|at| &pieces[at]) {
            let previous = &text[before.bytes.clone()];
            let gap = &text[before.bytes.end..piece.bytes.start];
            let is_sum = matches!(own, "+" | "-")
                && brackets > 0
                && (before.class != Class::Mark || previous == ")");
            let is_relation = |word: &str| matches!(word, "=" | "==" | "!=" | "<=" | ">=");
            line += match (previous, own) {
                (_, "," | ";" | ")" | "]") => "",
                ("{", "}") => "",
                _ if before.class == Class::Brace || piece.class == Class::Brace => " ",
                // Several instructions on a line are a table too.
                (";" | ":", _) if gap.len() > 1 && gap.bytes().all(|it| it == b' ') => gap,
                ("(" | "[" | "{" | "@" | "!", _) | (_, "}") => "",
                (_, ":") if before.class == Class::Label => "",
                ("," | ";", _) => " ",
                _ if is_relation(previous) || is_relation(own) || is_sum || after_sign => " ",
                _ if gap.is_empty() => "",
                _ => " ",
            };
            after_sign = is_sum;
        }
        brackets += i32::from(own == "[") - i32::from(own == "]");
        line += own;
    }
    line
}
