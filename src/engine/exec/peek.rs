//! Reads memory from outside, as a thread would see it.

use warpstep_isa::Space;

use super::addressing::Map;
use crate::engine::compile::launch::Launch;
use crate::engine::memory::global::{Memory, short_slot};
use crate::engine::memory::store_buffer::{StoreBuffer, commit_range};
use crate::engine::results::event::Target;
use crate::engine::warp::block::Block;
use crate::ir::VariableId;

#[derive(Clone, Copy)]
pub struct Peek<'a> {
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    /// Those of its SM that are not yet in `memory`.
    pub writes: &'a StoreBuffer,
    /// `None` once the launch has ended.
    pub block: Option<&'a Block>,
    pub warp: usize,
}

/// A byte of memory, and the array that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub target: Target,
    /// This and the array's bounds count from the target's start.
    pub offset: i64,
    pub start: i64,
    pub end: i64,
}

impl Spot {
    /// How many bytes of the array there are from here on.
    pub fn room(self) -> u64 {
        if self.offset < self.start { 0 } else { (self.end - self.offset).max(0) as u64 }
    }
}

impl Peek<'_> {
    /// What a generic address points into, or near.
    pub fn locate(&self, address: u64) -> Option<Spot> {
        let warp = self.block.map(|block| &block.warps[self.warp]);
        if Space::of(address) == Space::Local {
            // Lanes on other paths have other frames, so the whole stack counts as one array.
            let offset = short_slot(address as u32).1.into();
            let end = warp?.stacks.bytes().into();
            return Some(Spot { target: Target::Local, offset, start: 0, end });
        }
        let asker = warp.map(|warp| (warp, self.writes));
        let map = Map { launch: self.launch, memory: self.memory, asker };
        let region = map.region(Space::Generic, address)?;
        let start = i64::from(region.start);
        let end = start + i64::from(region.length);
        Some(Spot { target: region.target, offset: start + region.distance, start, end })
    }

    /// Where a variable starts. A local one is taken to be in the frame that starts at `frame`.
    pub fn variable(&self, id: VariableId, frame: u32) -> Option<Spot> {
        let variable = self.launch.module.variable(id);
        let sized = |start: u32| start..start + variable.bytes.unwrap_or(0) as u32;
        let (target, range) = match variable.space {
            Space::Local => (Target::Local, sized(frame + variable.offset)),
            Space::Param => (Target::Parameters, sized(variable.offset)),
            Space::Shared => {
                let slot = short_slot(*self.launch.layout.addresses.get(&id)? as u32).0;
                let (first, range) = self.launch.layout.shared[slot].clone();
                (Target::Shared(first), range)
            }
            _ => (Target::Buffer(self.launch.addresses.buffer(id)?), sized(0)),
        };
        let (start, end) = (range.start.into(), range.end.into());
        Some(Spot { target, offset: start, start, end })
    }

    /// Up to eight bytes, as a lane sees them. `None` if they are not all in the array.
    pub fn read(&self, spot: Spot, count: usize, lane: usize) -> Option<u64> {
        (spot.room() >= count as u64).then_some(())?;
        let range = spot.offset as usize..spot.offset as usize + count;
        let mut word = [0; 8];
        let bytes = &mut word[..count];
        match spot.target {
            Target::Buffer(id) => {
                bytes.copy_from_slice(self.memory.buffer(id).bytes.get(range.clone())?);
                commit_range(self.writes, id, range.start, bytes);
            }
            Target::Shared(_) => bytes.copy_from_slice(self.block?.shared.bytes.get(range)?),
            Target::Parameters => bytes.copy_from_slice(self.launch.config.parameters.get(range)?),
            Target::Local => {
                let stacks = &self.block?.warps[self.warp].stacks;
                (range.end <= stacks.bytes() as usize).then_some(())?;
                for (byte, offset) in bytes.iter_mut().zip(range) {
                    *byte = stacks.read(offset as u32, 1)[lane] as u8;
                }
            }
        }
        Some(u64::from_le_bytes(word))
    }
}
