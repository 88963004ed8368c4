//! CSV and plain text files of numbers. What could be read two ways is refused, or noted.

use std::io::{self, Write};

use csv::StringRecord;
use warpstep_isa::Type;

use super::numerals::{DecimalMark, is_grouped, looks_numeric};
use super::{Array, Layout};
use crate::base::diagnostic::plural;
use crate::base::number::{from_bytes, show};

const SPACE: u8 = b' ';
/// About what reading takes in host memory, for each line and each letter of a file.
const ROW_BYTES: usize = 256;
const BYTES_PER_LETTER: usize = 10;

struct Row {
    line: usize,
    cells: StringRecord,
}

impl Row {
    /// Without the empty cells that a trailing separator leaves.
    fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }

    fn indent(&self) -> usize {
        self.cells.iter().take_while(|cell| cell.is_empty()).count()
    }
}

/// `is_sized` says that the directive states a length, which catches a misreading by itself.
pub fn decode(
    text: &str,
    element: Option<Type>,
    is_sized: bool,
    notes: &mut Vec<String>,
) -> Result<Array, String> {
    let line_count = text.bytes().filter(|&byte| byte == b'\n').count();
    crate::base::host_memory::require(line_count * ROW_BYTES + text.len() * BYTES_PER_LETTER);
    let lines: Vec<_> = text.lines().map(without_comment).collect();
    let separator = separator(&lines);
    let mut rows = split(&lines, separator)?;
    let header = take_header(&mut rows, separator, notes)?;
    if separator == b',' && !is_sized && could_be_decimal_commas(&rows, &lines) {
        settle_commas(&rows, header.as_ref(), notes)?;
    }

    let first = &rows[0];
    let indent = rows.iter().map(Row::indent).min().unwrap_or(0);
    let mut width = first.width();
    if let Some(row) = rows.iter().find(|row| row.width() != width) {
        let held = plural(row.width() - indent, "value");
        let usual = width - indent;
        let uneven = format!("line {} has {held}, but line {} has {usual}", row.line, first.line);
        // A list may wrap anywhere, but a table with a short row has lost a value.
        match separator {
            _ if is_sized => {}
            SPACE => notes.push(format!("{uneven}, so it is read as one list")),
            _ => return Err(uneven),
        }
        width = indent + 1;
    } else if let Some(header) = header.as_ref().filter(|_| separator != SPACE) {
        if header.indent() > indent && header.width() == width {
            return Err(
                "its first column has no heading, so it may be an index; remove it, or name it"
                    .into(),
            );
        } else if header.width() > width {
            return Err(format!(
                "the column `{}` has no values",
                &header.cells[header.width() - 1]
            ));
        }
    }
    if first.width() == 1 && !is_sized {
        let top = header.map_or(first.line, |header| header.line + 1);
        let mut inside = (1..).zip(text.lines()).take(rows[rows.len() - 1].line).skip(top - 1);
        match inside.find(|(_, text)| text.trim().trim_matches('"').is_empty()) {
            Some((line, text)) if text.contains('"') => {
                return Err(format!("line {line} has an empty cell"));
            }
            Some((line, _)) => {
                notes.push(format!("line {line} is blank, and is not taken as a missing value"))
            }
            None => {}
        }
    }

    let cells = || {
        rows.iter().flat_map(|row| {
            row.cells.iter().take(row.width()).skip(indent).map(|cell| (row.line, cell))
        })
    };
    let mark = DecimalMark::of(cells().map(|(_, cell)| cell));
    let inferred =
        || if cells().all(|(_, cell)| mark.is_integer(cell)) { Type::S32 } else { Type::F32 };
    let shape = match (rows.len() as u64, (width - indent) as u64) {
        (1, _) | (_, 1) => vec![cells().count() as u64],
        (height, width) => vec![height, width],
    };
    let layout = Layout { element: element.unwrap_or_else(inferred), shape };
    if element.is_none() {
        notes.push(format!("read as {layout}; to choose, put a type before the file's name"));
    }
    let element = layout.element;
    let mut cells = cells();
    Array::tabulate(layout, |_| match cells.next().unwrap_or_default() {
        (line, "") => Err(format!("line {line} has an empty cell")),
        (line, cell) => mark.parse(cell, element).map_err(|why| format!("line {line}: {why}")),
    })
}

/// Removes the lines of words above the values, and returns the last of them. Some row remains.
fn take_header(
    rows: &mut Vec<Row>,
    separator: u8,
    notes: &mut Vec<String>,
) -> Result<Option<Row>, String> {
    let is_heading = |row: &&Row| match separator {
        SPACE => !looks_numeric(&row.cells[0]),
        _ => !row.cells.iter().any(looks_numeric),
    };
    let headings = rows.iter().take_while(is_heading).count();
    let header = rows.drain(..headings).next_back();
    let first = rows.first().ok_or("it holds no numbers")?;
    if let Some(Row { line, cells }) = &header {
        let mut words = cells.iter().flat_map(str::split_whitespace);
        if headings > 1 && first.width() == 1 && words.any(looks_numeric) {
            return Err(format!(
                "line {line} has both words and a number, so it could be a heading or a value"
            ));
        }
        notes.push(format!(
            "line {line} is taken as a header, and the values start on line {}",
            first.line
        ));
    }
    Ok(header)
}

/// For a file that could be two columns of integers, or one column with decimal commas.
fn settle_commas(
    rows: &[Row],
    header: Option<&Row>,
    notes: &mut Vec<String>,
) -> Result<(), String> {
    let is_unlike_columns =
        |row: &Row| row.cells.get(1).is_none_or(|cell| cell.len() > 1 && cell.starts_with('0'));
    match header.map(Row::width) {
        Some(2..) => {}
        None if !rows.iter().any(is_unlike_columns) => {
            notes.push(
                "its commas are taken as separating two columns, not as decimal marks".into(),
            );
        }
        _ => {
            let remedy = "use decimal points, or name both columns in a header";
            return Err(format!("its commas could be separators or decimal marks; {remedy}"));
        }
    }
    Ok(())
}

/// A spreadsheet's `#N/A` is a missing value and no comment.
fn without_comment(line: &str) -> &str {
    const ERRORS: [&str; 7] = ["#N/A", "#DIV/0", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];
    let starts_comment = |&at: &usize| {
        (at == 0 || line[..at].ends_with([' ', '\t']))
            && !ERRORS.iter().any(|error| line[at..].starts_with(error))
    };
    let comment = line.match_indices('#').map(|(at, _)| at).find(starts_comment);
    line[..comment.unwrap_or(line.len())].trim_end()
}

/// Judged from the lines of values, since a title may hold any punctuation.
fn separator(lines: &[&str]) -> u8 {
    if let Some(&[stated]) = lines
        .first()
        .and_then(|line| line.trim_matches('"').strip_prefix("sep="))
        .map(str::as_bytes)
    {
        return stated;
    }
    let first_word = |line: &str| {
        line.split([' ', '\t', ';', ',', '|', '"']).find(|word| !word.is_empty()).map(looks_numeric)
    };
    let values = lines.iter().filter(|line| first_word(line) == Some(true)).take(1000);
    let unquoted: Vec<_> = values.flat_map(|line| line.trim().split('"').step_by(2)).collect();
    let occurs = |mark: &str| unquoted.iter().any(|part| part.contains(mark));
    // Between tabs, a space may still stand between thousands.
    let mut cells = unquoted.iter().flat_map(|part| part.split('\t')).map(str::trim);
    let is_several = |cell: &str| {
        cell.contains(' ') && !is_grouped(cell.split(['.', ',']).next().unwrap_or(cell), ' ')
    };
    let tabs_align = occurs(",\t") || occurs("\t,") || cells.any(is_several);
    match [";", "|", "\t", ","]
        .into_iter()
        .find(|&mark| occurs(mark) && !(mark == "\t" && tabs_align))
    {
        Some(mark) => mark.as_bytes()[0],
        None if lines.iter().any(|line| line.trim_start().starts_with('"')) => b';',
        None => SPACE,
    }
}

/// The rows that hold anything.
fn split(lines: &[&str], separator: u8) -> Result<Vec<Row>, String> {
    let text = lines
        .iter()
        .map(|line| if line.is_empty() { " " } else { line })
        .collect::<Vec<_>>()
        .join("\n");
    let mut rows = Vec::new();
    if separator == SPACE {
        rows.extend(
            (1..)
                .zip(lines)
                .map(|(line, text)| Row { line, cells: text.split_ascii_whitespace().collect() }),
        );
    } else {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
        for record in builder.from_reader(text.as_bytes()).records() {
            let cells = record.map_err(|error| error.to_string())?;
            rows.push(Row {
                line: cells.position().map_or(0, csv::Position::line) as usize,
                cells,
            });
        }
    }
    rows.retain(|row| {
        row.width() > 0
            && !lines.get(row.line.wrapping_sub(1)).is_some_and(|line| line.contains("sep="))
    });
    Ok(rows)
}

/// Whether every line could be one number such as `3,14`.
fn could_be_decimal_commas(rows: &[Row], lines: &[&str]) -> bool {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    rows.iter().filter_map(|row| lines.get(row.line.wrapping_sub(1))).all(|line| {
        let (whole, fraction) = line.trim().split_once(',').unwrap_or((line.trim(), "0"));
        digits(whole.trim_start_matches(['-', '+'])) && digits(fraction)
    })
}

/// A row for each run of the last axis; a plain list becomes a column.
pub fn encode(
    layout: &Layout,
    bytes: &[u8],
    separator: char,
    out: &mut dyn Write,
) -> io::Result<()> {
    let width = match layout.shape[..] {
        [_, .., last] => last as usize,
        _ => 1,
    };
    for (count, element) in (1..).zip(bytes.chunks_exact(layout.element_bytes())) {
        let end = if count % width == 0 { '\n' } else { separator };
        write!(out, "{}{end}", show(from_bytes(element), layout.element))?;
    }
    Ok(())
}
