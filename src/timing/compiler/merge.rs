//! Loads of neighbouring shared words, which become one wide load where its alignment is proven.

use rustc_hash::FxHashMap;
use warpstep_isa::{Action, Space};

use super::Body;
use super::lanes::Knowledge;
use crate::ir::Value;

/// The banks return this many bytes to each lane in a wavefront, at the most.
const BYTES_PER_WAVEFRONT: u32 = 8;

/// The terms of an address with their scales, the values of its registers, and which aligned piece
/// after that is meant.
type Piece = (Vec<(Value, i64)>, Vec<u32>, i64);

impl Body<'_> {
    pub(super) fn merge_shared_loads(&mut self, known: &Knowledge<'_>) {
        for block in &self.function.flow().blocks {
            // The first load of each piece, and how many bytes it now loads.
            let mut open = FxHashMap::<Piece, (usize, u32)>::default();
            for at in block.start as usize..block.end as usize {
                let instruction = &self.function.code[at];
                if let Some(piece) = self.piece(at, known) {
                    let (first, bytes) = open.entry(piece).or_insert((at, 0));
                    *bytes += instruction.writes.iter().map(|it| it.ty.bytes()).sum::<u32>();
                    if *first != at {
                        let writes = self.nodes[at].writes.clone();
                        self.nodes[at].is_dropped = true;
                        let wide = &mut self.nodes[*first];
                        wide.writes.extend(writes);
                        wide.traffic.least_wavefronts = 1 + u8::from(*bytes > BYTES_PER_WAVEFRONT);
                    }
                } else if self.separates_loads(at) {
                    open = FxHashMap::default();
                }
            }
        }
    }

    fn piece(&self, at: usize, known: &Knowledge<'_>) -> Option<Piece> {
        let instruction = &self.function.code[at];
        let address = instruction.addresses.first().filter(|it| it.space == Space::Shared)?;
        let is_plain = matches!(instruction.action(), Action::Load(order) if !order.strong);
        let mut results = self.nodes[at].writes.iter();
        let can_move = is_plain
            && instruction.guard.is_none()
            && instruction.writes[0].ty.bytes() >= 4
            && results.all(|&value| self.values.only_writer(value).is_some());
        can_move.then(|| {
            let terms = address.terms.iter().map(|(term, scale)| (term.value, *scale)).collect();
            let index = address.offset >> known.of_address(self, at).zeros;
            (terms, self.values.operands(at).to_vec(), index)
        })
    }

    /// Whether it may change shared memory or wait for that, or change a variable that is an address.
    fn separates_loads(&self, at: usize) -> bool {
        let instruction = &self.function.code[at];
        let is_variable = |&value: &u32| {
            self.values.only_writer(value).is_none()
                && (self.values.readers(value).take(8))
                    .any(|reader| self.values.address(self.function, reader) == Some(value))
        };
        let is_harmless = match instruction.action() {
            Action::Lanes(_) | Action::Copy => true,
            Action::Load(order) => !order.strong,
            Action::Store(_) => instruction.addresses[0].space == Space::Global,
            _ => false,
        };
        !is_harmless || self.nodes[at].writes.iter().any(is_variable)
    }
}
