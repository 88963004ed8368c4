//! NumPy's `.npy` files.

use std::io::{self, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use warpstep_isa::{Kind, Type};

use super::{Array, Layout, convert};
use crate::number::{ELEMENT_TYPES, element_type, from_bytes};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Works in place, so that a large file is in memory only once.
pub fn decode(mut bytes: Vec<u8>) -> Result<Array, String> {
    let header_bytes = checked_header_length(&bytes)?;
    let header = NpyHeader::from_reader(&bytes[..header_bytes]).map_err(|_| DAMAGED)?;
    let DType::Plain(stored) = header.dtype() else {
        return Err("it holds records; save each field as an array of its own".into());
    };
    let letter = match stored.type_char() {
        TypeChar::Int => 's',
        TypeChar::Uint | TypeChar::Bool => 'u',
        TypeChar::Float => 'f',
        _ => '?',
    };
    let element = element_type(&format!("{letter}{}", stored.size_field().saturating_mul(8)))
        .ok_or_else(|| {
            format!("its dtype is {stored}, and the element types are {ELEMENT_TYPES}")
        })?;
    let layout = Layout { element, shape: header.shape().to_vec() };
    let (needed, held) = (layout.bytes()?, bytes.len() - header_bytes);
    if needed != held {
        return Err(format!("{layout} takes {needed} bytes, but {held} follow the header"));
    }
    bytes.drain(..header_bytes);
    if stored.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(layout.element_bytes()).for_each(<[u8]>::reverse);
    }
    match header.order() {
        Order::C => Ok(Array { layout, bytes }),
        Order::Fortran => from_fortran_order(&layout, &bytes),
    }
}

const DAMAGED: &str = "its .npy header is damaged";

/// npyz trusts a header's length, depth and sizes, so they are bounded before it sees them.
fn checked_header_length(bytes: &[u8]) -> Result<usize, String> {
    let start = if bytes.get(MAGIC.len()) == Some(&1) { 10 } else { 12 };
    let length = from_bytes(bytes.get(8..start).ok_or(DAMAGED)?) as usize;
    let text = bytes[start..].get(..length).map(String::from_utf8_lossy).ok_or(DAMAGED)?;
    if text.contains('[') {
        return Err("it holds records; save each field as an array of its own".into());
    }
    let numbers =
        text.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let product = numbers
        .map(|digits| digits.parse().unwrap_or(u64::MAX).max(1))
        .fold(1, u64::saturating_mul);
    if text.matches(['(', '{']).count() > 2 || product == u64::MAX {
        return Err(DAMAGED.into());
    }
    Ok(start + length)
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
