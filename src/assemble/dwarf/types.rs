//! The entries that describe types.

use gimli::{AttributeValue, Reader as _};
use rustc_hash::FxHashMap;
use warpstep_isa::Type;

use super::tree::Tree;
use crate::base::limits;
use crate::ir::debug::{CType, Field, Notation, Struct};

pub struct Types<'a> {
    tree: &'a Tree<'a>,
    structs: &'a mut Vec<Struct>,
    /// From an entry into `structs`.
    indices: FxHashMap<usize, usize>,
    /// The entries whose fields are yet to be read. A struct may point to itself.
    unread: Vec<usize>,
}

impl<'a> Types<'a> {
    pub fn new(tree: &'a Tree<'a>, structs: &'a mut Vec<Struct>) -> Self {
        Self { tree, structs, indices: FxHashMap::default(), unread: Vec::new() }
    }

    /// That of a variable.
    pub fn of(&mut self, node: usize) -> CType {
        let ty = self.within(node, 0);
        while let Some(node) = self.unread.pop() {
            let tree = self.tree;
            let members = [gimli::DW_TAG_inheritance, gimli::DW_TAG_member]
                .into_iter()
                .flat_map(|tag| tree.children(node, tag));
            let fields = members.filter_map(|member| self.field(member)).collect();
            self.structs[self.indices[&node]].fields = fields;
        }
        ty
    }

    /// The type that an entry refers to.
    fn within(&mut self, node: usize, depth: usize) -> CType {
        let tree = self.tree;
        let Some(node) = tree.type_of(node).filter(|_| depth < limits::NESTING) else {
            return CType::Opaque(0);
        };
        let bytes = tree.number(node, gimli::DW_AT_byte_size).unwrap_or(0);
        match tree.tag(node) {
            gimli::DW_TAG_base_type => self.scalar(node, bytes).unwrap_or(CType::Opaque(bytes)),
            gimli::DW_TAG_pointer_type => CType::Pointer(self.within(node, depth + 1).into()),
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                CType::Reference(self.within(node, depth + 1).into())
            }
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type => self.within(node, depth + 1),
            gimli::DW_TAG_array_type => {
                let length = |range| {
                    let last = tree.number(range, gimli::DW_AT_upper_bound);
                    let count = tree.number(range, gimli::DW_AT_count);
                    count.or(last.map(|last| last.wrapping_add(1))).filter(|&count| count > 0)
                };
                let ranges = tree.children(node, gimli::DW_TAG_subrange_type);
                let lengths: Vec<_> = ranges.take(limits::NESTING - depth).map(length).collect();
                let element = self.within(node, depth + lengths.len().max(1));
                lengths.into_iter().rfold(element, |of, length| CType::Array(of.into(), length))
            }
            gimli::DW_TAG_enumeration_type if let Some(ty) = sized('s', bytes) => {
                let value = |it| {
                    Some((tree.name(it)?, ty.truncate(tree.number(it, gimli::DW_AT_const_value)?)))
                };
                let values = tree.children(node, gimli::DW_TAG_enumerator).filter_map(value);
                CType::Scalar(ty, Notation::Enum(values.collect()))
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                match tree.name(node).as_deref() {
                    Some("__half") => CType::number(Type::F16),
                    Some("__nv_bfloat16") => CType::number(Type::Bf16),
                    _ => CType::Struct { index: self.index_of(node), bytes },
                }
            }
            _ => CType::Opaque(bytes),
        }
    }

    fn index_of(&mut self, node: usize) -> usize {
        *self.indices.entry(node).or_insert_with(|| {
            self.unread.push(node);
            self.structs.push(Struct::default());
            self.structs.len() - 1
        })
    }

    fn scalar(&self, node: usize, bytes: u64) -> Option<CType> {
        let AttributeValue::Encoding(encoding) = self.tree.get(node, gimli::DW_AT_encoding)? else {
            return None;
        };
        let (kind, notation) = match encoding {
            gimli::DW_ATE_boolean => ('u', Notation::Bool),
            gimli::DW_ATE_float => ('f', Notation::Number),
            // `int8_t` is a `signed char`, and a number.
            gimli::DW_ATE_signed_char if self.tree.name(node)? == "char" => ('s', Notation::Char),
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => ('s', Notation::Number),
            gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char => ('u', Notation::Number),
            _ => return None,
        };
        Some(CType::Scalar(sized(kind, bytes)?, notation))
    }

    /// A static member has no place in its struct.
    fn field(&mut self, node: usize) -> Option<Field> {
        let tree = self.tree;
        let offset = match tree.own(node, gimli::DW_AT_data_member_location) {
            None if tree.own(node, gimli::DW_AT_declaration).is_some() => return None,
            None => 0,
            Some(value) if let Some(gimli::Expression(mut code)) = value.exprloc_value() => {
                (code.read_u8().ok()? == gimli::DW_OP_plus_uconst.0).then_some(())?;
                code.read_uleb128().ok()?
            }
            Some(value) => value.udata_value()?,
        };
        let ty = self.within(node, 0);
        let bits = match tree.number(node, gimli::DW_AT_bit_size) {
            Some(count @ 1..=64) => {
                // DWARF 2 counts from the top.
                let above = tree.number(node, gimli::DW_AT_bit_offset)?.checked_add(count)?;
                Some(((ty.bytes().min(8) * 8).checked_sub(above)? as u32, count as u32))
            }
            _ => None,
        };
        // nvcc makes a base class a member, such as `__b_4Base`.
        let name = tree.name(node).filter(|name| !name.starts_with("__b_")).unwrap_or_default();
        Some(Field { name, ty, offset, bits })
    }
}

fn sized(kind: char, bytes: u64) -> Option<Type> {
    Type::parse(&format!("{kind}{}", bytes.checked_mul(8).filter(|&bits| bits <= 64)?))
}
