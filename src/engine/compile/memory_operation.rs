//! A load, store or atomic, with all that can be known of it before it runs.

use smallvec::SmallVec;
use warpstep_isa::operands::Places;
use warpstep_isa::{Action, Atomic, Order, Space, Type};

use super::image::Site;
use crate::engine::memory::address::{Pointer, Unit};
use crate::engine::results::event::AccessKind::{self, Load, Store};
use crate::ir::Instruction;

/// A decoded load, store or atomic.
pub struct MemoryOperation {
    pub kind: AccessKind,
    pub space: Space,
    pub order: Order,
    pub atomic: Option<Atomic>,
    /// Of each element.
    pub ty: Type,
    /// For each lane, all elements together.
    pub bytes: u32,
    pub address: Pointer,
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 4]>,
    pub memory_site: u32,
    pub result_is_used: bool,
    /// Whether it accesses one 32-bit value a lane, as most do.
    pub is_word: bool,
    pub words: Words,
    /// The rows of the word that it loads or stores, and of its address.
    pub places: Places<2>,
    /// The address of an array that what it loads is an index into.
    pub indexes: Option<u64>,
}

impl MemoryOperation {
    pub fn new(
        kind: AccessKind,
        instruction: &Instruction,
        (site, memory_site): (&Site, u32),
        address: Pointer,
        reads: SmallVec<[u32; 4]>,
    ) -> Self {
        let (ty, count) = match instruction.writes.first() {
            Some(first) => (first.ty, instruction.writes.len()),
            None => (instruction.reads[0].ty, instruction.reads.len()),
        };
        let (order, atomic) = match *instruction.action() {
            Action::Atomic(atomic) => (atomic.order, Some(atomic)),
            Action::Load(order) | Action::Store(order) => (order, None),
            _ => Default::default(),
        };
        let space = instruction.addresses[0].space;
        let bytes = ty.bytes() * count as u32;
        let is_word = bytes == 4 && count == 1;
        Self {
            kind,
            space,
            order,
            atomic,
            ty,
            bytes,
            address,
            reads,
            writes: SmallVec::new(),
            memory_site,
            result_is_used: site.result_is_used,
            is_word,
            words: if is_word { Words::of(space, kind, address.unit) } else { Words::Other },
            places: Places::new([0; 2]),
            indexes: None,
        }
    }

    pub fn writing(self, rows: &[u32]) -> Self {
        let word = *rows.first().unwrap_or_else(|| &self.reads[0]);
        // A gather that gives up half-way must leave its addresses as they were.
        let words = if rows.contains(&self.address.slot) { Words::Other } else { self.words };
        Self { writes: rows.into(), words, places: Places::new([word, self.address.slot]), ..self }
    }
}

/// The kinds of access that have a pattern.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Words {
    SharedLoad,
    SharedStore,
    GlobalLoad,
    GlobalStore,
    IndexedLoad,
    IndexedStore,
    Other,
}

impl Words {
    pub fn of(space: Space, kind: AccessKind, unit: Unit) -> Self {
        match (space, kind, unit) {
            (Space::Shared, Load, _) => Self::SharedLoad,
            (Space::Shared, Store, _) => Self::SharedStore,
            (Space::Global, Load, Unit::Long) => Self::GlobalLoad,
            (Space::Global, Store, Unit::Long) => Self::GlobalStore,
            (Space::Global, Load, _) => Self::IndexedLoad,
            (Space::Global, Store, _) => Self::IndexedStore,
            _ => Self::Other,
        }
    }
}
