//! Says what is wrong with an address.

use warpstep_isa::Space;

use super::addressing::{Map, Request, is_writable};
use super::naming::NamedArray;
use crate::base::diagnostic::plural;
use crate::base::number::from_bytes;
use crate::engine::compile::launch::Launch;
use crate::engine::memory::heap::Found;
use crate::engine::results::event::{AccessKind, Target};
use crate::engine::results::finding::{BadAccess, Finding, FindingKind};
use crate::engine::results::place::{Pc, Thread};
use crate::ir::Value;

/// An address within so many bytes of a multiple of 2^32 is taken for a negative index.
const WRAPPED_AT_MOST: i64 = 1 << 24;

impl Map<'_> {
    /// The buffer that a parameter in an instruction's address points to.
    fn buffer_in_address(&self, pc: Pc) -> Option<&str> {
        self.launch.instruction(pc).addresses.iter().flat_map(|it| &it.terms).find_map(
            |(read, _)| {
                let Value::Parameter(id) = read.value else { return None };
                let start = self.launch.module.variable(id).offset as usize;
                let pointer = self
                    .launch
                    .config
                    .parameters
                    .get(start..start + 8)
                    .filter(|_| read.ty.is_wide())?;
                Some(self.memory.buffer(self.memory.locate(from_bytes(pointer))?.0).name.as_str())
            },
        )
    }
}

impl Request {
    #[cold]
    pub fn explain(&self, address: u64, thread: Thread, map: Map<'_>) -> Box<Finding> {
        let launch = map.launch;
        let what = BadAccess { address, bytes: self.bytes, verb: self.kind.name() };
        if let Some(found) = map.heap().and_then(|heap| heap.find(address)) {
            return explain_heap_access(launch, (self.pc, thread), what, found);
        }
        let Some(region) = map.region(self.space, address) else {
            let space = self.space;
            let owner = Space::of(address);
            let mut fault = launch.finding(
                FindingKind::OutOfBounds,
                self.pc,
                thread,
                match space {
                    Space::Global | Space::Generic => {
                        format!("{what} at address {address:#x}, which is in no buffer")
                    }
                    _ => format!("{what} at {space} address {address:#x}, which is in no array"),
                },
            );
            fault.diagnostic.help = Some(match space {
                Space::Global if owner != Space::Global => {
                    format!("this points into {owner} memory, not global")
                }
                Space::Shared | Space::Local | Space::Const
                    if let Some(name) = map.buffer_in_address(self.pc) =>
                {
                    format!(
                        "`{name}` is a buffer, and buffers are in global memory: write `.global`, not `.{space}`"
                    )
                }
                _ if address < 1 << 16 => {
                    "the pointer is null, or was not added to the index".into()
                }
                Space::Local => "it may point to a variable of a function that has returned".into(),
                _ => "check where the pointer came from, and that its space is the instruction's"
                    .into(),
            });
            fault.access = Some(what);
            return fault;
        };
        let array = match region.variable {
            Some((id, start)) => {
                NamedArray::local(launch, self.pc, id, start..start + region.length)
            }
            None => NamedArray::new(launch, map.memory, self.pc, region.target, region.length),
        };
        let place = array.element(region.distance, self.bytes);
        let inside =
            region.distance >= 0 && region.distance + i64::from(self.bytes) <= region.length.into();
        let (kind, message, help) = if self.kind != AccessKind::Load
            && !is_writable(region.space, self.kind)
        {
            (
                FindingKind::InvalidOperand,
                format!("{what} at {place}, in {} memory", region.space),
                "this space does not allow it".into(),
            )
        } else if inside {
            let help = format!(
                "the address must be a multiple of {}; addresses count in bytes",
                self.bytes
            );
            (FindingKind::Misaligned, format!("misaligned {what} at {place}"), help)
        } else {
            // Whatever an index is scaled by, its wrapping round adds a multiple of 2^32.
            let meant = i64::from(region.distance as i32);
            let help = match region.target {
                _ if region.distance > region.length.into()
                    && meant != region.distance
                    && meant.abs() < WRAPPED_AT_MOST =>
                {
                    &format!(
                        "this is really {}: an unsigned index went under 0, and wrapped round",
                        array.element(meant, self.bytes)
                    )
                }
                Target::Shared(id) if launch.module.variable(id).bytes.is_none() => {
                    "dynamic shared memory gets its size from the launch: the third of `<<<GRID, BLOCK, BYTES>>>`, which counts bytes"
                }
                _ => "check the index, and guard the threads that have no element",
            };
            let message = format!("{what} at {place} is out of bounds: {}", array.extent());
            (FindingKind::OutOfBounds, message, help.to_owned())
        };
        let mut fault = launch.finding(kind, self.pc, thread, message);
        fault.buffer = Some(array.name());
        fault.index = Some(array.index(region.distance));
        fault.diagnostic.help = Some(help);
        fault.access = Some(what);
        fault
    }
}

fn explain_heap_access(
    launch: &Launch,
    (pc, thread): (Pc, Thread),
    what: BadAccess,
    found: Found,
) -> Box<Finding> {
    let (kind, message, help) = match found {
        Found::Freed(_) => (
            FindingKind::UseAfterFree,
            format!("{what} in memory from `malloc` or `new`, which has been freed"),
            "free it after its last use, and keep no pointer into it",
        ),
        Found::Live(it, distance)
            if (0..=i64::from(it.bytes) - i64::from(what.bytes)).contains(&distance) =>
        {
            (
                FindingKind::Misaligned,
                format!("misaligned {what} at byte {distance} of memory from `malloc` or `new`"),
                "the address must be a multiple of the size",
            )
        }
        Found::Live(it, distance) => (
            FindingKind::OutOfBounds,
            format!(
                "{what} at byte {distance} is out of bounds: `malloc` or `new` gave {}",
                plural(it.bytes, "byte")
            ),
            "check the index, and the size, which `malloc` takes in bytes",
        ),
    };
    let mut fault = launch.finding(kind, pc, thread, message);
    fault.diagnostic.labels.extend(found.history());
    fault.diagnostic.help = Some(help.into());
    fault.access = Some(what);
    fault
}
