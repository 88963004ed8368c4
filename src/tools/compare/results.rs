//! What a run leaves behind, and where two runs leave something else.

use std::collections::HashMap;

use warpstep_isa::Type;

use crate::base::number::{from_bytes, show};
use crate::base::show::grouped;
use crate::engine::Buffer;

pub struct Results {
    pub buffers: Vec<Buffer>,
    pub output: String,
    /// Of a CUDA program.
    pub exit_status: Option<u8>,
}

pub enum Likeness {
    Same,
    /// In so many buffers, though one run has others too.
    SameInShared(usize),
    /// The first place, and any details to go after it.
    Differs(String, String),
}

impl Likeness {
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Differs(place, _) => Some(place.clone()),
            _ => None,
        }
    }
}

impl Results {
    /// A GPU promises no order for `printf` lines, so only the lines themselves count.
    pub fn likeness(&self, other: &Self) -> Likeness {
        // A CUDA program may give several allocations one name, and those pair up in order.
        let mut unpaired = HashMap::<_, Vec<_>>::new();
        for theirs in other.buffers.iter().rev() {
            unpaired.entry(&theirs.name).or_default().push(theirs);
        }
        let mut shared = 0;
        for ours in &self.buffers {
            if let Some(theirs) = unpaired.get_mut(&ours.name).and_then(Vec::pop) {
                shared += 1;
                if let Some(difference) = difference(ours, theirs) {
                    return difference;
                }
            }
        }
        let [mut ours, mut theirs] =
            [self, other].map(|run| run.output.lines().collect::<Vec<_>>());
        ours.sort_unstable();
        theirs.sort_unstable();
        if ours != theirs {
            Likeness::Differs("the printf text".into(), String::new())
        } else if self.exit_status != other.exit_status {
            Likeness::Differs("the exit status".into(), String::new())
        } else if shared < self.buffers.len().max(other.buffers.len()) {
            Likeness::SameInShared(shared)
        } else {
            Likeness::Same
        }
    }
}

fn difference(ours: &Buffer, theirs: &Buffer) -> Option<Likeness> {
    if ours.bytes.len() != theirs.bytes.len() {
        return Some(Likeness::Differs(format!("the size of {}", ours.name), String::new()));
    }
    let size = ours.element.bytes() as usize;
    let pairs = ours.bytes.chunks(size).zip(theirs.bytes.chunks(size)).enumerate();
    let mut differing = pairs.filter(|(_, (ours, theirs))| ours != theirs);
    let (index, (wanted, got)) = differing.next()?;
    // A CUDA program's allocations have no type.
    let place = match ours.element {
        Type::B8 => format!("byte {index} of {}", ours.name),
        _ => format!("{}[{index}]", ours.name),
    };
    let [wanted, got] = [wanted, got].map(|bytes| show(from_bytes(bytes), ours.element));
    let more = match differing.count() {
        0 => String::new(),
        more => format!(", and at {} more", grouped(more as u64)),
    };
    Some(Likeness::Differs(place, format!(": {got}, not {wanted}{more}")))
}
