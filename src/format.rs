//! C's `printf` format strings: what arguments they take, and the text that they make.

use fish_printf::Arg;

/// Wider fields are refused, since one line could otherwise take gigabytes.
const WIDEST_FIELD: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Int32,
    Int64,
    /// The bits of an `f64`.
    Float,
    /// The address of a string.
    Text,
}

struct Conversion<'a> {
    /// Flags, width and precision.
    layout: &'a str,
    length: &'a str,
    letter: char,
}

impl Conversion<'_> {
    fn argument(&self) -> Argument {
        match self.letter {
            's' => Argument::Text,
            'p' => Argument::Int64,
            'c' => Argument::Int32,
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' if self.length.contains(['l', 'z', 'j', 't']) => {
                Argument::Int64
            }
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => Argument::Int32,
            _ => Argument::Float,
        }
    }
}

/// A parsed format: each conversion with the text before it, then the text after the last.
pub struct Format<'a> {
    conversions: Vec<(String, Conversion<'a>)>,
    tail: String,
}

impl<'a> Format<'a> {
    pub fn parse(mut rest: &'a str) -> Result<Self, String> {
        let (mut conversions, mut text) = (Vec::new(), String::new());
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            let from_length =
                after.trim_start_matches(|c: char| "-+ #.*".contains(c) || c.is_ascii_digit());
            let from_letter = from_length.trim_start_matches(['h', 'l', 'z', 'j', 't', 'L']);
            let layout = &after[..after.len() - from_length.len()];
            let length = &from_length[..from_length.len() - from_letter.len()];
            let letter =
                from_letter.chars().next().ok_or("the format ends inside a `%` conversion")?;
            rest = &from_letter[letter.len_utf8()..];
            match letter {
                '%' => text.push('%'),
                _ if "diuoxXcspfFeEgGaA".contains(letter) => {
                    conversions
                        .push((std::mem::take(&mut text), Conversion { layout, length, letter }));
                }
                _ => {
                    return Err(format!(
                        "`%{layout}{length}{}` is not a conversion",
                        letter.escape_debug()
                    ));
                }
            }
        }
        Ok(Self { conversions, tail: text + rest })
    }

    pub fn arguments(&self) -> impl Iterator<Item = Argument> {
        self.conversions.iter().flat_map(|(_, conversion)| {
            let stars = conversion.layout.matches('*').map(|_| Argument::Int32);
            stars.chain([conversion.argument()])
        })
    }

    /// `values` has one entry for each of [`Self::arguments`], and `strings` one for each text.
    pub fn print(&self, values: &[u64], strings: &[String]) -> Result<String, String> {
        let (mut values, mut strings) = (values.iter().copied(), strings.iter());
        let mut output = String::new();
        for (text, conversion) in &self.conversions {
            let mut next = || values.next().unwrap_or(0);
            let stars: Vec<_> = conversion.layout.matches('*').map(|_| next() as i32).collect();
            let numbers =
                conversion.layout.split(|c: char| !c.is_ascii_digit()).filter(|n| !n.is_empty());
            let mut sizes = numbers
                .map(|digits| digits.parse().unwrap_or(u64::MAX))
                .chain(stars.iter().map(|star| star.unsigned_abs().into()));
            if sizes.any(|size| size > WIDEST_FIELD) {
                return Err(format!("a field is wider than the limit of {WIDEST_FIELD}"));
            }
            let value = next();
            let unused = match conversion.length {
                _ if conversion.argument() == Argument::Int64 => 0,
                "hh" => 56,
                "h" => 48,
                _ => 32,
            };
            let (letter, last) = match conversion.letter {
                'd' | 'i' => ('d', Arg::SInt((value << unused) as i64 >> unused, 64)),
                letter @ ('u' | 'o' | 'x' | 'X') => (letter, Arg::UInt(value << unused >> unused)),
                'c' => ('s', Arg::String(char::from(value as u8).into())),
                's' => ('s', Arg::Str(strings.next().map_or("", String::as_str))),
                'p' if value == 0 => ('s', Arg::Str("(nil)")),
                'p' => ('s', Arg::String(format!("{value:#x}"))),
                letter => (letter, Arg::Float(f64::from_bits(value))),
            };
            let mut arguments: Vec<_> =
                stars.iter().map(|&star| Arg::SInt(star.into(), 32)).collect();
            arguments.push(last);
            output += text;
            let spec = format!("%{}{letter}", conversion.layout);
            fish_printf::printf_c_locale(&mut output, spec.as_str(), &mut arguments)
                .map_err(|_| format!("`{spec}` is not a conversion"))?;
        }
        Ok(output + &self.tail)
    }
}
