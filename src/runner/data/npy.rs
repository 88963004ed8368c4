//! NumPy's `.npy` files.

use std::io::{self, Write};

use warpstep_isa::{Kind, Type};

use super::{Array, Layout, convert};
use crate::base::number::{ELEMENT_TYPES, element_type, from_bytes};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const DAMAGED: &str = "its .npy header is damaged";

/// Works in place, so that a large file is in memory only once.
pub fn decode(mut bytes: Vec<u8>) -> Result<Array, String> {
    let (text, header_bytes) = header_text(&bytes).ok_or(DAMAGED)?;
    if text.contains('[') {
        return Err("it holds records; save each field as an array of its own".into());
    }
    let Header { dtype, is_fortran, shape } = Header::parse(&text).ok_or(DAMAGED)?;
    let element = element_of(&dtype).ok_or_else(|| {
        format!("its dtype is {dtype}, and the element types are {ELEMENT_TYPES}")
    })?;
    let layout = Layout { element, shape };
    let needed = layout.bytes()?;
    let held = bytes.len() - header_bytes;
    if needed != held {
        return Err(format!("{layout} takes {needed} bytes, but {held} follow the header"));
    }
    bytes.drain(..header_bytes);
    if dtype.starts_with('>') {
        bytes.chunks_exact_mut(layout.element_bytes()).for_each(<[u8]>::reverse);
    }
    if is_fortran { from_fortran_order(&layout, &bytes) } else { Ok(Array { layout, bytes }) }
}

/// The header, and where the elements start.
fn header_text(bytes: &[u8]) -> Option<(String, usize)> {
    let start = match bytes.get(MAGIC.len()..MAGIC.len() + 2)? {
        [1, 0] => 10,
        [2 | 3, 0] => 12,
        _ => return None,
    };
    let length = from_bytes(bytes.get(8..start)?) as usize;
    let text = String::from_utf8_lossy(bytes[start..].get(..length)?);
    Some((text.into_owned(), start + length))
}

/// It is written as a Python dictionary: `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}`.
/// The libraries that read it bring a parser for all of Python's literals, which is slow to build.
struct Header {
    dtype: String,
    is_fortran: bool,
    shape: Vec<u64>,
}

impl Header {
    fn parse(text: &str) -> Option<Self> {
        let text = text.replace('"', "'");
        let entries = text.trim().strip_prefix('{')?.strip_suffix('}')?;
        let after = |key: &str| {
            let rest = entries.rsplit_once(&format!("'{key}'"))?.1;
            Some(rest.trim_start().strip_prefix(':')?.trim_start())
        };
        let dtype = after("descr")?.strip_prefix('\'')?.split_once('\'')?.0.to_owned();
        let is_fortran = match after("fortran_order")?.split(',').next()?.trim_end() {
            "True" => true,
            "False" => false,
            _ => return None,
        };
        let lengths = after("shape")?.strip_prefix('(')?.split_once(')')?.0.trim_end();
        let lengths = lengths.split_terminator(',').map(|length| length.trim().parse().ok());
        let shape: Vec<u64> = lengths.collect::<Option<_>>()?;
        // Even an empty array's other axes must multiply without overflow.
        shape.iter().try_fold(1_u64, |all, &length| all.checked_mul(length.max(1)))?;
        Some(Self { dtype, is_fortran, shape })
    }
}

/// A dtype is a byte order, a kind and a size in bytes, such as `<f4`.
fn element_of(dtype: &str) -> Option<Type> {
    let (order, rest) = dtype.split_at_checked(1)?;
    let (kind, size) = rest.split_at_checked(1)?;
    let size: u8 = size.parse().ok()?;
    let letter = match kind {
        "i" => 's',
        "u" => 'u',
        "b" if size == 1 => 'u',
        "f" => 'f',
        _ => return None,
    };
    let has_order = matches!((order, size), ("<" | ">", _) | ("|", 1));
    element_type(&format!("{letter}{}", 8 * u32::from(size))).filter(|_| has_order)
}

fn from_fortran_order(layout: &Layout, bytes: &[u8]) -> Result<Array, String> {
    let size = layout.element_bytes();
    Array::tabulate(layout.clone(), |mut index| {
        let mut stored = 0;
        for &length in layout.shape.iter().rev() {
            stored = stored * length as usize + index % length as usize;
            index /= length as usize;
        }
        Ok(from_bytes(&bytes[stored * size..][..size]))
    })
}

pub fn encode(layout: &Layout, bytes: &[u8], out: &mut dyn Write) -> io::Result<()> {
    if layout.element == Type::Bf16 {
        // NumPy has no bf16, and f32 holds every one exactly.
        let wide = convert(layout, bytes, Type::F32).map_err(io::Error::other)?;
        return encode(&wide.layout, &wide.bytes, out);
    }
    let letter = match layout.element.kind() {
        Kind::Float => 'f',
        Kind::Signed => 'i',
        _ => 'u',
    };
    let size = layout.element_bytes();
    let order = if size == 1 { '|' } else { '<' };
    let shape: String = layout.shape.iter().map(|length| format!("{length},")).collect();
    let header = format!(
        "{{'descr': '{order}{letter}{size}', 'fortran_order': False, 'shape': ({shape}), }}"
    );
    let width = (header.len() + 11).next_multiple_of(64) - 11;
    let length =
        u16::try_from(width + 1).map_err(|_| io::Error::other("the shape has too many axes"))?;
    out.write_all(&[MAGIC, &[1, 0], &length.to_le_bytes()].concat())?;
    writeln!(out, "{header:width$}")?;
    out.write_all(bytes)
}
