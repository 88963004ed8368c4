//! A buffer as `.print` shows it.

use serde::Serialize;
use serde::ser::SerializeMap;
use serde_json::{Value, json};

use super::Layout;
use crate::base::number::{Number, from_bytes, show};
use crate::base::show::align;
use crate::engine::Buffer;

/// Of a buffer with one axis.
const ROW_LENGTH: usize = 16;
/// Beyond these, the middle is left out.
const MOST_COLUMNS: usize = 32;
const MOST_ROWS: usize = 64;

pub struct Printed<'a>(pub &'a Buffer);

impl Printed<'_> {
    fn bits(&self) -> impl ExactSizeIterator<Item = u64> {
        self.0.bytes.chunks(self.0.element.bytes() as usize).map(from_bytes)
    }

    /// A row for each run of its last axis, behind the index that it starts at.
    pub fn text(&self) -> String {
        let Buffer { name, element, shape, bytes, .. } = self.0;
        let size = element.bytes() as usize;
        let (outer, width) = match &shape[..] {
            [outer @ .., last] if !outer.is_empty() => (outer, (*last as usize).max(1)),
            _ => (&[][..], ROW_LENGTH),
        };
        let label = |row: usize| {
            let strides = (0..outer.len()).map(|axis| outer[axis + 1..].iter().product::<u64>());
            let indices = strides
                .zip(outer)
                .map(|(stride, length)| format!("[{}]", row as u64 / stride % length));
            if outer.is_empty() { format!("[{}]", row * width) } else { indices.collect() }
        };
        let row = |row: Option<usize>| {
            let Some(row) = row else { return vec!["…".to_owned()] };
            let values = &bytes[row * width * size..];
            let cell = |at: usize| show(from_bytes(&values[at * size..][..size]), *element);
            let cells = ends(width.min(values.len() / size), MOST_COLUMNS)
                .map(|at| at.map_or("…".into(), cell));
            [label(row)].into_iter().chain(cells).collect()
        };
        let rows: Vec<_> = ends(self.bits().len().div_ceil(width), MOST_ROWS).map(row).collect();
        let layout = Layout { element: *element, shape: shape.clone() };
        align(&rows).iter().fold(format!("{name}: {layout}\n"), |text, row| text + row + "\n")
    }
}

/// The indices under `count`. If they are more than `most`, a `None` stands for the middle ones.
fn ends(count: usize, most: usize) -> impl Iterator<Item = Option<usize>> {
    let kept = most / 4;
    let gap = if count > most { kept..count - kept } else { count..count };
    let dots = (!gap.is_empty()).then_some(None);
    (0..gap.start).map(Some).chain(dots).chain((gap.end..count).map(Some))
}

impl Serialize for Printed<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Buffer { name, element, shape, .. } = self.0;
        // JSON has no NaN and no infinity, so those are text.
        let value = |bits| match Number::from_bits(bits, *element) {
            Number::Integer(number) => json!(number),
            _ => serde_json::from_str(&show(bits, *element))
                .unwrap_or_else(|_| show(bits, *element).into()),
        };
        crate::base::host_memory::require(self.bits().len() * size_of::<Value>());
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", name)?;
        map.serialize_entry("type", element.name())?;
        map.serialize_entry("shape", shape)?;
        map.serialize_entry("values", &self.bits().map(value).collect::<Vec<Value>>())?;
        map.end()
    }
}
