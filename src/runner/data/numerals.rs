//! Numbers as data files spell them.

use std::borrow::Cow;

use warpstep_isa::Type;

use crate::base::number::{Number, is_float};

/// What a file's cells show about the mark before a fraction.
#[derive(Clone, Copy, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
    /// Then a point is taken as one, and `1,234` is refused.
    Unknown,
}

impl DecimalMark {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let evidence = |cell: &str| match cell.rfind(['.', ',']).map(|at| cell.as_bytes()[at]) {
            Some(b'.') if !is_grouped(cell, '.') => Some(Self::Point),
            Some(b',') if !is_grouped(cell, ',') => Some(Self::Comma),
            _ => None,
        };
        cells.filter_map(evidence).next().unwrap_or(Self::Unknown)
    }

    /// The cell with a decimal point and nothing between its thousands.
    fn normalize(self, cell: &str) -> Result<Cow<'_, str>, String> {
        let (decimal, group) = if self == Self::Comma { (',', '.') } else { ('.', ',') };
        if cell.is_ascii() && !cell.contains([group, ',', ' ', '\'']) {
            return Ok(cell.into());
        }
        let cell = cell.replace('\u{2212}', "-");
        let whole = cell.split(decimal).next().unwrap_or(&cell);
        let grouping = [group, ' ', '\'', '\u{a0}', '\u{202f}', '\u{2019}']
            .into_iter()
            .find(|&mark| is_grouped(whole, mark));
        match grouping {
            Some(',')
                if self == Self::Unknown && whole == cell && cell.matches(',').count() == 1 =>
            {
                Err(format!(
                    "`{cell}` could be {} or {}; write one of those",
                    cell.replace(',', "."),
                    cell.replace(',', "")
                ))
            }
            Some(mark) => Ok(format!(
                "{}{}",
                whole.replace(mark, ""),
                cell[whole.len()..].replace(decimal, ".")
            )
            .into()),
            None if cell.contains(group) && looks_numeric(&cell) && !cell.contains(decimal) => {
                Err(format!(
                    "`{cell}` has `{group}` where other values have `{decimal}` as their decimal mark"
                ))
            }
            None => Ok(cell.replace(decimal, ".").into()),
        }
    }

    pub fn parse(self, cell: &str, element: Type) -> Result<u64, String> {
        let text = self.normalize(cell)?;
        let number = match (integer(&text), text.parse::<f64>()) {
            (Some(value), _) if value != 0 || !is_float(element) => Number::Integer(value),
            (_, Ok(value)) if value.is_infinite() && !text.to_lowercase().contains("inf") => {
                return Err(format!("{cell} does not fit in {element}"));
            }
            (_, Ok(value)) => match text.parse::<f32>() {
                // Going through f64 would round twice.
                Ok(single) if element == Type::F32 && single.is_finite() => {
                    Number::Single(single.to_bits())
                }
                _ => Number::Double(value),
            },
            (Some(zero), _) => Number::Integer(zero),
            _ => {
                return Err(format!(
                    "`{}` is not a number",
                    cell.chars().take(40).collect::<String>()
                ));
            }
        };
        number.to_element(element)
    }

    pub fn is_integer(self, cell: &str) -> bool {
        self.normalize(cell).is_ok_and(|text| integer(&text).is_some())
    }
}

fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => text.parse().ok(),
    }
}

/// Whether `mark` stands between thousands, as in `12,345,678`.
pub fn is_grouped(text: &str, mark: char) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let Some((first, rest)) = text.trim_start_matches(['+', '-', '\u{2212}']).split_once(mark)
    else {
        return false;
    };
    (1..=3).contains(&first.len())
        && digits(first)
        && !first.starts_with('0')
        && rest.split(mark).all(|group| group.len() == 3 && digits(group))
}

/// Whether a cell was meant as a value, even a mistyped or a missing one, and not as a heading.
pub fn looks_numeric(cell: &str) -> bool {
    const WORDS: [&str; 11] =
        ["nan", "inf", "infinity", "na", "n/a", "null", "none", "true", "false", "?", ""];
    let bare = cell
        .trim_start_matches(['+', '-', '\u{2212}', '.', ',', '[', '(', '{', '$', '\'', '=', '"']);
    bare.starts_with(char::is_numeric)
        || cell.starts_with('#')
        || !cell.is_empty() && WORDS.iter().any(|word| bare.eq_ignore_ascii_case(word))
}
