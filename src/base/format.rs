//! C's `printf` format strings: what arguments they take, and the bytes that they make.

use fish_printf::Arg;

use crate::base::limits;

/// Wider fields are refused, since one line could otherwise take gigabytes.
const WIDEST_FIELD: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Int32,
    Int64,
    /// The bits of an `f64`.
    Float,
    /// The address of a string.
    Text,
}

/// A width or a precision.
#[derive(Clone, Copy, PartialEq)]
enum Size {
    Missing,
    Written(usize),
    /// `*`.
    FromArgument,
}

/// What stands between a `%` and the text after it.
struct Conversion<'a> {
    flags: &'a [u8],
    width: Size,
    precision: Size,
    length: &'a [u8],
    /// `None` at the end of the format.
    letter: Option<u8>,
}

/// Cuts the longest run of these bytes off the front.
fn take<'a>(rest: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
    let length = rest.iter().take_while(|byte| among.contains(byte)).count();
    rest.split_off(..length).unwrap_or_default()
}

fn take_size(rest: &mut &[u8]) -> Size {
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Size::FromArgument;
    }
    match take(rest, b"0123456789") {
        [] => Size::Missing,
        digits => Size::Written(String::from_utf8_lossy(digits).parse().unwrap_or(usize::MAX)),
    }
}

impl<'a> Conversion<'a> {
    fn take(rest: &mut &'a [u8]) -> Self {
        let flags = take(rest, b"-+ #0'");
        let width = take_size(rest);
        let mut precision = Size::Missing;
        if let Some(after) = rest.strip_prefix(b".") {
            *rest = after;
            precision = match take_size(rest) {
                Size::Missing => Size::Written(0),
                given => given,
            };
        }
        let length = take(rest, b"hlzjtL");
        Self { flags, width, precision, length, letter: rest.split_off_first().copied() }
    }

    /// `None` if its letter is not one of C's conversions.
    fn argument(&self) -> Option<Argument> {
        let is_long = self.length.iter().any(|letter| b"lzjt".contains(letter));
        Some(match self.letter? {
            b's' => Argument::Text,
            b'p' => Argument::Int64,
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' if is_long => Argument::Int64,
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'c' => Argument::Int32,
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => Argument::Float,
            _ => return None,
        })
    }

    /// Takes its arguments from the front of `values`.
    fn field(&self, values: &mut impl Iterator<Item = u64>) -> Field<'_> {
        let mut size = |size| match size {
            Size::Missing => None,
            Size::Written(size) => Some(size.min(i32::MAX as usize) as i32),
            Size::FromArgument => Some(values.next().unwrap_or(0) as i32),
        };
        let width = size(self.width).unwrap_or(0);
        let precision = size(self.precision).and_then(|it| usize::try_from(it).ok());
        Field {
            conversion: self,
            is_left_aligned: width < 0 || self.flags.contains(&b'-'),
            width: width.unsigned_abs() as usize,
            precision,
            value: values.next().unwrap_or(0),
        }
    }
}

/// A conversion with its arguments.
struct Field<'a> {
    conversion: &'a Conversion<'a>,
    is_left_aligned: bool,
    width: usize,
    precision: Option<usize>,
    value: u64,
}

impl Field<'_> {
    /// `string` is what a `%s` points to.
    fn print(&self, string: &[u8], output: &mut Vec<u8>) -> Result<(), String> {
        let Self { conversion, value, .. } = *self;
        let is_text = conversion.argument() == Some(Argument::Text);
        if self.width.max(self.precision.filter(|_| !is_text).unwrap_or(0)) > WIDEST_FIELD {
            return Err(format!("a field is wider than the limit of {WIDEST_FIELD}"));
        }
        let unused_bits = match conversion.length {
            _ if conversion.argument() == Some(Argument::Int64) => 0,
            b"hh" => 56,
            b"h" => 48,
            _ => 32,
        };
        let top = value << unused_bits;
        match char::from(conversion.letter.unwrap_or_default()) {
            // As in glibc, half of `(null)` is never printed.
            's' if value == 0 && self.precision.is_some_and(|most| most < 6) => {
                self.pad(b"", output)
            }
            's' if value == 0 => self.pad(b"(null)", output),
            's' => self.pad(string, output),
            'c' => self.pad(&[value as u8], output),
            'p' if value == 0 => self.pad(b"(nil)", output),
            'p' => self.number("#", 'x', Arg::UInt(value), output),
            'd' | 'i' => self.number("", 'd', Arg::SInt(top as i64 >> unused_bits, 64), output),
            letter @ ('u' | 'o' | 'x' | 'X') => {
                self.number("", letter, Arg::UInt(top >> unused_bits), output)
            }
            letter => self.number("", letter, Arg::Float(f64::from_bits(value)), output),
        }
    }

    /// A width counts bytes, and not characters.
    fn pad(&self, bytes: &[u8], output: &mut Vec<u8>) -> Result<(), String> {
        let spaces = vec![b' '; self.width.saturating_sub(bytes.len())];
        let parts = if self.is_left_aligned { [bytes, &spaces] } else { [&spaces, bytes] };
        output.extend(parts.concat());
        Ok(())
    }

    fn number(
        &self,
        flag: &str,
        letter: char,
        value: Arg<'_>,
        output: &mut Vec<u8>,
    ) -> Result<(), String> {
        let mut spec = format!("%{flag}{}", if self.is_left_aligned { "-" } else { "" });
        // `'` asks for the locale's thousands separator, and C's locale has none.
        spec.extend(
            self.conversion.flags.iter().filter(|&&it| it != b'\'').map(|&it| char::from(it)),
        );
        spec.extend((self.width > 0).then(|| self.width.to_string()));
        spec.extend(self.precision.map(|precision| format!(".{precision}")));
        spec.push(letter);
        let mut text = String::new();
        fish_printf::printf_c_locale(&mut text, spec.as_str(), &mut [value])
            .map_err(|_| format!("`{spec}` is not a conversion"))?;
        output.extend(text.bytes());
        Ok(())
    }
}

/// A parsed format: each conversion with the text before it, then the text after the last.
pub struct Format<'a> {
    conversions: Vec<(Vec<u8>, Conversion<'a>)>,
    tail: Vec<u8>,
    /// What is wrong with the first `%` that starts no conversion. As on a GPU, such a `%` is
    /// printed as it is written, and takes no argument.
    pub slip: Option<String>,
}

impl<'a> Format<'a> {
    pub fn parse(mut rest: &'a [u8]) -> Self {
        let mut format = Self { conversions: Vec::new(), tail: Vec::new(), slip: None };
        while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
            format.tail.extend(&rest[..start]);
            let written = &rest[start..];
            rest = &written[1..];
            let conversion = Conversion::take(&mut rest);
            let written = &written[..written.len() - rest.len()];
            match conversion.letter {
                Some(b'%') => format.tail.push(b'%'),
                _ if conversion.argument().is_some() => {
                    format.conversions.push((std::mem::take(&mut format.tail), conversion));
                }
                letter => {
                    format.tail.extend(written);
                    format.slip.get_or_insert_with(|| match letter {
                        Some(_) => format!("`{}` is not a conversion", written.escape_ascii()),
                        None => "the format ends inside a `%` conversion".into(),
                    });
                }
            }
        }
        format.tail.extend(rest);
        format
    }

    pub fn arguments(&self) -> impl Iterator<Item = Argument> {
        self.conversions.iter().flat_map(|(_, conversion)| {
            let sizes = [conversion.width, conversion.precision].into_iter();
            let stars = sizes.filter(|&size| size == Size::FromArgument);
            stars.map(|_| Argument::Int32).chain(conversion.argument())
        })
    }

    /// `values` has one entry for each of [`Self::arguments`].
    fn fields(&self, values: &[u64]) -> impl Iterator<Item = (&[u8], Field<'_>)> {
        let mut values = values.iter().copied();
        self.conversions.iter().map(move |(text, it)| (text.as_slice(), it.field(&mut values)))
    }

    /// The address of each string that it prints, and the most bytes that it takes from there.
    pub fn strings(&self, values: &[u64]) -> impl Iterator<Item = (u64, usize)> {
        let fields = self.fields(values).map(|(_, field)| field);
        fields
            .filter(|field| field.conversion.argument() == Some(Argument::Text))
            .map(|field| (field.value, field.precision.unwrap_or(usize::MAX)))
    }

    /// `strings` has the bytes of each of [`Self::strings`]. It stops once `output` is past the
    /// limit, which ends the launch.
    pub fn print(
        &self,
        values: &[u64],
        strings: &[Vec<u8>],
        output: &mut Vec<u8>,
    ) -> Result<(), String> {
        let mut strings = strings.iter();
        for (text, field) in self.fields(values) {
            if output.len() > limits::OUTPUT_BYTES {
                break;
            }
            output.extend(text);
            let is_text = field.conversion.argument() == Some(Argument::Text);
            let string = is_text.then(|| strings.next()).flatten();
            field.print(string.map_or(&[], Vec::as_slice), output)?;
        }
        output.extend(&self.tail);
        Ok(())
    }
}
