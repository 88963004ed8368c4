//! What buffers hold: made from a [`BufferSpec`], and written back as files.

mod display;
mod generate;
mod npy;
mod numerals;
mod table;

use std::fmt;
use std::io::{self, Write};

use warpstep_isa::Type;

use crate::base::diagnostic::{Diagnostic, Fallible, Span, plural};
use crate::base::number::{Number, from_bytes};
use crate::base::{limits, text};
use crate::engine::{BufferId, Memory};
use crate::ir::script::{BufferSpec, Contents};
pub use display::Printed;

/// Reads a data file. It is given the directive that names the file, and the path as written.
pub type Reader<'a> = dyn FnMut(Span, &str) -> Result<Vec<u8>, String> + 'a;

/// How a buffer's bytes are read.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub element: Type,
    /// The last axis is the contiguous one.
    pub shape: Vec<u64>,
}

impl Layout {
    pub fn count(&self) -> u64 {
        self.shape.iter().fold(1, |all, &size| all.saturating_mul(size))
    }

    pub fn element_bytes(&self) -> usize {
        self.element.bytes() as usize
    }

    /// The size, if a buffer may be that large.
    pub fn bytes(&self) -> Result<usize, String> {
        match self.count().saturating_mul(self.element.bytes().into()) {
            bytes @ ..=limits::BUFFER_BYTES => Ok(bytes as usize),
            _ => Err(format!("{self} is too large: {}", limits::BUFFER_RULE)),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{:?}", self.element.name(), self.shape)
    }
}

pub struct Array {
    pub layout: Layout,
    /// Little-endian.
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn zeroed(layout: Layout) -> Result<Self, String> {
        let size = layout.bytes()?;
        // Unlike `vec!`, this survives a refusal; and the pages stay untouched until they are used.
        let bytes = bytemuck::try_zeroed_vec(size)
            .map_err(|()| format!("out of memory: the host has no room for {layout}"))?;
        Ok(Self { layout, bytes })
    }

    /// `element` gives the bits at each index.
    pub fn tabulate(
        layout: Layout,
        element: impl FnMut(usize) -> Result<u64, String>,
    ) -> Result<Self, String> {
        let mut array = Self::zeroed(layout)?;
        // A constant size spares a call to `memcpy` for each element.
        match array.layout.element_bytes() {
            1 => fill::<1>(&mut array.bytes, element),
            2 => fill::<2>(&mut array.bytes, element),
            4 => fill::<4>(&mut array.bytes, element),
            _ => fill::<8>(&mut array.bytes, element),
        }?;
        Ok(array)
    }
}

fn fill<const SIZE: usize>(
    bytes: &mut [u8],
    mut element: impl FnMut(usize) -> Result<u64, String>,
) -> Result<(), String> {
    for (index, slot) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        slot.copy_from_slice(&element(index)?.to_le_bytes()[..SIZE]);
    }
    Ok(())
}

/// The same numbers in another type.
fn convert(layout: &Layout, bytes: &[u8], element: Type) -> Result<Array, String> {
    let size = layout.element_bytes();
    Array::tabulate(Layout { element, shape: layout.shape.clone() }, |index| {
        let number = Number::from_bits(from_bytes(&bytes[index * size..][..size]), layout.element);
        number.to_element(element).map_err(|why| format!("element {index}: {why}"))
    })
}

/// The size that a directive states, which is known before anything is read or allocated.
pub fn stated_bytes(spec: &BufferSpec) -> Fallible<u64> {
    let layout = Layout { element: spec.element.unwrap_or(Type::U8), shape: spec.shape.clone() };
    layout.bytes().map(|bytes| bytes as u64).map_err(|why| Diagnostic::at(spec.span, why))
}

/// Makes a buffer's contents. `notes` gets what had to be assumed about a file.
pub fn make(spec: &BufferSpec, read: &mut Reader<'_>, notes: &mut Vec<String>) -> Fallible<Array> {
    let Contents::File(path) = &spec.contents else {
        return generate::generate(spec);
    };
    let bytes = read(spec.span, path).map_err(|why| Diagnostic::at(spec.span, why))?;
    let mut assumed = Vec::new();
    let array = load(spec, path, bytes, &mut assumed);
    notes.extend(assumed.iter().map(|note| format!("{path}: {note}")));
    array.map_err(|why| Diagnostic::at(spec.span, format!("cannot use {path}: {why}")))
}

fn load(
    spec: &BufferSpec,
    path: &str,
    bytes: Vec<u8>,
    notes: &mut Vec<String>,
) -> Result<Array, String> {
    let mut array = if bytes.starts_with(npy::MAGIC) {
        npy::decode(bytes)?
    } else if bytes.starts_with(b"PK\x03\x04") {
        return Err(
            "it is a zip archive, such as .npz or .xlsx; save one array as .npy or .csv".into()
        );
    } else if Format::of(path) == Some(Format::Npy) {
        return Err("it does not start as a .npy file does".into());
    } else {
        table::decode(&text::decode(&bytes)?, spec.element, !spec.shape.is_empty(), notes)?
    };
    if let Some(element) = spec.element.filter(|&element| element != array.layout.element) {
        array = convert(&array.layout, &array.bytes, element)?;
    }
    if !spec.shape.is_empty() {
        let stated = Layout { element: array.layout.element, shape: spec.shape.clone() };
        if stated.count() != array.layout.count() {
            let held = plural(array.layout.count(), "value");
            return Err(format!("it holds {held}, but {stated} needs {}", stated.count()));
        }
        array.layout = stated;
    }
    Ok(array)
}

/// A kind of file that a buffer can be saved as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    /// With this between the values of a row.
    Text(char),
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1.to_lowercase().as_str() {
            "npy" => Some(Self::Npy),
            "csv" => Some(Self::Text(',')),
            "tsv" => Some(Self::Text('\t')),
            "txt" => Some(Self::Text(' ')),
            _ => None,
        }
    }

    pub fn encode(self, layout: &Layout, bytes: &[u8], out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Npy => npy::encode(layout, bytes, out),
            Self::Text(separator) => table::encode(layout, bytes, separator, out),
        }
    }
}

/// A buffer or a module variable, by its name.
pub fn find(memory: &Memory, name: &str) -> Fallible<BufferId> {
    memory.find(name).ok_or_else(|| {
        Diagnostic::new(format!("there is no buffer `{name}`"))
            .help(format!(
                "define it, as in `.buffer {name} = f32[100];` or `--buffer {name}=data.npy`"
            ))
            .suggest(name, memory.buffers.iter().map(|buffer| &buffer.name))
    })
}
