//! The bytes of a PTX file's `.section`s, which are written as `.b8` and `.b64` lines.

use indexmap::{IndexMap, IndexSet};

#[derive(Default)]
pub struct Sections<'a> {
    bytes: IndexMap<&'a str, Vec<u8>>,
    /// The labels and variables that they name. Each stands there for an address of its own.
    symbols: IndexSet<&'a str>,
}

impl<'a> Sections<'a> {
    pub fn new(text: &'a str) -> Result<Self, String> {
        let mut sections = Self::default();
        let mut current = None;
        for line in text.lines().map(|line| line.split("//").next().unwrap_or(line).trim()) {
            let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let size = match word {
                ".section" => {
                    current = rest.split_whitespace().next().filter(|_| !rest.ends_with('}'));
                    continue;
                }
                "}" => {
                    current = None;
                    continue;
                }
                ".b8" => 1,
                ".b16" => 2,
                ".b32" => 4,
                ".b64" => 8,
                _ => continue,
            };
            let Some(name) = current else { continue };
            for term in rest.split(',') {
                let value = sections.value(term.trim()).ok_or(format!("`{line}` is no data"))?;
                sections.bytes.entry(name).or_default().extend(&value.to_le_bytes()[..size]);
            }
        }
        Ok(sections)
    }

    /// A number, or a name with perhaps a number added.
    fn value(&mut self, term: &'a str) -> Option<u64> {
        let number = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse::<i128>().ok().map(|value| value as u64),
        };
        number(term).or_else(|| {
            let (name, added) = term.split_once('+').unwrap_or((term, "0"));
            let start = match name.starts_with('.') {
                true => 0,
                false => (self.symbols.insert_full(name.trim()).0 as u64 + 1) << 32,
            };
            Some(start.wrapping_add(number(added.trim())?))
        })
    }

    pub fn bytes(&self, name: &str) -> &[u8] {
        self.bytes.get(name).map_or(&[], Vec::as_slice)
    }

    /// The symbol that an address stands for, and how far past that it is.
    pub fn symbol(&self, address: u64) -> Option<(&'a str, u32)> {
        let index = (address >> 32).checked_sub(1)?;
        Some((self.symbols.get_index(index as usize)?, address as u32))
    }
}
