//! Values as text.

use warpstep_isa::Type;

use super::arithmetic::Scalar;
use super::{Context, Evaluated, Place, Value};
use crate::base::number::show;
use crate::engine::{Target, variable_name};
use crate::ir::debug::{CType, Notation};

/// An array or a struct is cut short after this many numbers.
const MOST_SHOWN: usize = 64;

impl Context<'_> {
    /// On one line. Numbers are taken to be of the `forced` type, if there is one.
    pub fn show(&self, value: &Value, forced: Option<Type>) -> Evaluated<String> {
        self.show_within(value, forced, &mut { MOST_SHOWN })
    }

    fn show_within(
        &self,
        value: &Value,
        forced: Option<Type>,
        room: &mut usize,
    ) -> Evaluated<String> {
        *room = room.saturating_sub(usize::from(!matches!(value.ty, CType::Array(..))));
        let notation = match &value.ty {
            CType::Opaque(_) => return Ok("?".into()),
            CType::Array(..) | CType::Struct { .. } => {
                let mut parts = Vec::new();
                for part in self.parts(value) {
                    if *room == 0 || parts.len() == MOST_SHOWN {
                        parts.push("…".into());
                        break;
                    }
                    let (label, part) = part?;
                    let text = self.show_within(&part, forced, room)?;
                    parts.push(
                        label.strip_prefix('.').map_or(text.clone(), |it| format!("{it} = {text}")),
                    );
                }
                return Ok(format!("{{{}}}", parts.join(", ")));
            }
            CType::Scalar(_, notation) => Some(notation),
            CType::Pointer(_) | CType::Reference(_) => None,
        };
        let Scalar(bits, ty) = self.scalar(value)?;
        Ok(match (notation, forced) {
            (_, Some(forced)) => show(bits, forced),
            (None, _) => self.show_pointer(value, bits),
            (Some(Notation::Bool), _) => (bits != 0).to_string(),
            (Some(Notation::Char), _) if (0x20..0x7f).contains(&bits) => {
                format!("{:?}", bits as u8 as char)
            }
            (Some(Notation::Enum(names)), _)
                if let Some(it) = names.iter().find(|it| it.1 == bits) =>
            {
                it.0.clone()
            }
            _ => show(bits, ty),
        })
    }

    /// `&x[5]`, counted in what it points to.
    fn show_pointer(&self, pointer: &Value, address: u64) -> String {
        let named = || {
            let Value { ty: CType::Array(element, _), place: Place::Memory(spot) } =
                self.pointed_at(pointer).ok()?
            else {
                return None;
            };
            let name = match spot.target {
                Target::Buffer(id) if !self.peek.memory.is_heap(id) => {
                    self.peek.memory.buffer(id).name.clone()
                }
                Target::Shared(id) => variable_name(self.peek.launch, id),
                _ => return None,
            };
            let (bytes, size) =
                (spot.offset - spot.start, element.bytes().clamp(1, 1 << 32) as i64);
            (bytes % size == 0).then(|| format!("&{name}[{}]", bytes / size))
        };
        named().unwrap_or(if address == 0 { "nullptr".into() } else { format!("{address:#x}") })
    }

    /// How many elements an array has. One with no length of its own goes to the end of its memory.
    pub fn length(&self, array: &Value) -> u64 {
        match (&array.ty, array.place) {
            (CType::Array(_, Some(length)), _) => *length,
            (CType::Array(element, None), Place::Memory(spot)) => {
                spot.room() / element.bytes().max(1)
            }
            _ => 0,
        }
    }

    /// An array's elements or a struct's fields, each with what to write after the whole's name.
    pub fn parts(&self, whole: &Value) -> impl Iterator<Item = Evaluated<(String, Value)>> {
        let elements = (0..self.length(whole))
            .map(|index| Ok((format!("[{index}]"), self.element(whole, index.into())?)));
        elements.chain(self.fields(whole).iter().map(|field| {
            let label =
                if field.name.is_empty() { String::new() } else { format!(".{}", field.name) };
            Ok((label, self.member(whole, field)?))
        }))
    }
}
