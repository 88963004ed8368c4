//! Numbers, lanes and tables as text, the same in every tool.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};
use warpstep_isa::lanes::Mask;

use crate::base::diagnostic::{Sources, Span, plural};
use crate::base::warp_size::WarpSize;

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
const BAR_CELLS: usize = 20;

/// `1,234,567`.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    plural(count, noun).replacen(&count.to_string(), &grouped(count), 1)
}

/// Rounded down, so that 100% means that nothing was wasted.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0 + 1e-9).floor() / 10.0)
}

fn cells(share: f64, color: Style) -> String {
    let lit = ((share * BAR_CELLS as f64) as usize).min(BAR_CELLS);
    let (lit, dark) = ("█".repeat(lit), "·".repeat(BAR_CELLS - lit));
    format!("{color}{lit}{color:#}{FAINT}{dark}{FAINT:#}")
}

/// A share that is better the larger it is, in a traffic light's colours.
pub fn gauge(share: f64) -> String {
    let color = match share {
        0.9.. => AnsiColor::Green,
        0.5.. => AnsiColor::Yellow,
        _ => AnsiColor::Red,
    };
    format!("{} {:>6}", cells(share, color.on_default()), percent(share))
}

/// A share that is neither good nor bad.
pub fn bar(share: f64) -> String {
    format!("{} {:>6}", strip(share), percent(share))
}

/// The same without its number.
pub fn strip(share: f64) -> String {
    cells(share, AnsiColor::Blue.on_default())
}

/// A cell for each lane: it runs, its guard is off, or it is inactive.
pub fn picture(active: Mask, executed: Mask, size: WarpSize) -> String {
    let cell = |lane| match (active >> lane & 1, executed >> lane & 1) {
        (0, _) => '·',
        (_, 0) => '░',
        _ => '█',
    };
    (0..size.lanes()).map(cell).collect()
}

/// Each row as a line, with its cells set to the right of their columns.
pub fn align(rows: &[Vec<String>]) -> Vec<String> {
    let widest = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(widest).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("  {cell:>width$}")).collect()
    };
    rows.iter().map(line).collect()
}

/// Text that stays text on a terminal. Control characters, and those that turn the direction of
/// writing, are spelled as in `\u001b`, which JSON and TOML read back as they were.
pub fn visible(text: &str) -> Cow<'_, str> {
    let is_unsafe = |letter: char| match letter {
        '\t' | '\n' => false,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => letter.is_control(),
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |letter: char| match is_unsafe(letter) {
        true => format!("\\u{:04x}", u32::from(letter)),
        false => letter.into(),
    };
    text.chars().map(spell).collect::<String>().into()
}

/// The same for a name, which must not pass for further lines of what is printed.
pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// The same, cut off after so many letters.
pub fn shortened(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

/// Text that stays text in XML and HTML.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\t' | '\n' => escaped.push(letter),
            // XML has no way to write these, not even as references.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// A path without its folders, whichever system wrote it.
pub fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// `kernel.cu:12`, without the file's folders.
pub fn short_place(sources: &Sources, span: Span) -> String {
    format!("{}:{}", last_part(&sources.file(span).name), sources.line(span))
}

/// A spreadsheet works out a cell that starts like a formula, unless an apostrophe comes first. In
/// some countries it also starts a new cell at a semicolon.
pub fn as_cell(name: &str) -> String {
    let guard =
        |part: &str| match part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
            true => format!("'{part}"),
            false => part.to_owned(),
        };
    Vec::from_iter(one_line(name).replace('\t', "\\t").split(';').map(guard)).join(";")
}
