//! From a warp's addresses to offsets in storage, checked to the byte.

use warpstep_isa::Space;
use warpstep_isa::lanes::{ALL, Mask, WARP, blend, each, mask_of, per_lane};

use super::context::{Context, Faulting};
use crate::engine::compile::launch::Launch;
use crate::engine::memory::address::{Addresses, Region, Scale};
use crate::engine::memory::global::{Memory, SHORT_SLOTS, short_slot};
use crate::engine::memory::heap::{Allocation, Found, Heap};
use crate::engine::memory::shape::Shape;
use crate::engine::memory::store_buffer::StoreBuffer;
use crate::engine::results::event::{AccessKind, Target};
use crate::engine::results::place::{Pc, Thread};
use crate::engine::warp::state::Warp;

/// Lanes whose addresses are all good, and in one array.
#[derive(Clone, Copy)]
pub struct Group {
    pub space: Space,
    pub target: Target,
    pub lanes: Mask,
    /// Other lanes repeat the first lane's, so that loops need no mask.
    pub offsets: [u32; WARP],
    /// Of all 32 offsets. An idle lane repeats an offset, so a run has none.
    pub shape: Shape,
}

impl Group {
    /// Lanes that all access the same place in their stacks.
    #[inline(always)]
    pub fn on_stack(offset: u32, lanes: Mask) -> Self {
        let (space, target) = (Space::Local, Target::Local);
        Self { space, target, lanes, offsets: [offset; WARP], shape: Shape::Broadcast }
    }

    /// One of its lanes alone.
    pub fn only(&self, lane: usize) -> Self {
        Self {
            lanes: 1 << lane,
            offsets: [self.offsets[lane]; WARP],
            shape: Shape::Broadcast,
            ..*self
        }
    }
}

/// One warp's access, before its addresses are looked at.
#[derive(Clone, Copy)]
pub struct Request {
    pub pc: Pc,
    pub kind: AccessKind,
    pub space: Space,
    /// For each lane; a power of two.
    pub bytes: u32,
}

/// All that an address's meaning depends on.
#[derive(Clone, Copy)]
pub struct Map<'a> {
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    /// The warp that asks, and its SM's writes. Without them, the stack and the heap are in no region.
    pub asker: Option<(&'a Warp, &'a StoreBuffer)>,
}

impl<'a> Map<'a> {
    /// For the regions that last the whole launch, and so can be kept in an inline cache.
    #[inline(always)]
    pub fn lasting(launch: &'a Launch, memory: &'a Memory) -> Self {
        Self { launch, memory, asker: None }
    }

    #[inline(always)]
    pub fn of(warp: &'a Warp, context: &'a Context<'_, '_>) -> Self {
        Self { launch: context.launch, memory: context.memory, asker: Some((warp, context.writes)) }
    }

    pub(super) fn heap(&self) -> Option<&'a Heap> {
        self.asker?.1.heap(self.memory)
    }

    #[cold]
    fn heap_region(&self, address: u64) -> Option<Region> {
        let heap = self.heap()?;
        let Found::Live(Allocation { start, bytes: length, .. }, distance) = heap.find(address)?
        else {
            return None;
        };
        let target = Target::Buffer(heap.buffer);
        Some(Region { space: Space::Global, target, start, length, distance, variable: None })
    }

    #[inline(always)]
    pub fn region(&self, space: Space, address: u64) -> Option<Region> {
        let space = if space == Space::Generic { Space::of(address) } else { space };
        let (slot, offset) = short_slot(address as u32);
        let buffer = |(id, distance)| {
            (Target::Buffer(id), 0, self.memory.buffer(id).bytes.len() as u32, distance)
        };
        let (target, start, length, distance) = match space {
            Space::Generic | Space::Global => match self.memory.locate(address) {
                Some(found) => buffer(found),
                None => return self.heap_region(address),
            },
            Space::Const => buffer(self.memory.locate_constant(address as u32)?),
            Space::Shared => {
                let (id, range) = self.launch.layout.shared.get(slot)?;
                (
                    Target::Shared(*id),
                    range.start,
                    range.end - range.start,
                    i64::from(offset) - i64::from(range.start),
                )
            }
            Space::Param if slot == 0 => {
                (Target::Parameters, 0, self.launch.config.parameters.len() as u32, offset.into())
            }
            Space::Param => return None,
            Space::Local => return self.local_region(slot, offset.into()),
        };
        Some(Region { space, target, start, length, distance, variable: None })
    }

    /// The variable may belong to any call in progress, even to several.
    fn local_region(&self, slot: usize, offset: i64) -> Option<Region> {
        let module = &self.launch.module;
        let slots = &self.launch.layout.local;
        let region = |start: u32, length, variable| Region {
            space: Space::Local,
            target: Target::Local,
            start,
            length,
            distance: offset - i64::from(start),
            variable,
        };
        let (warp, _) = self.asker?;
        let calls = warp.calls().iter().rev().map(|frame| (frame.callee, frame.start));
        let mut frames = calls.chain([(self.launch.config.kernel, 0)]);
        let Some(&(id, ref part)) = slots.get(slot) else {
            let (function, start) = frames.next().filter(|_| slot == SHORT_SLOTS - 1)?;
            let end = start + module.function(function).frame_bytes;
            return Some(region(0, end.max(warp.stacks.top(ALL)), None));
        };
        let variable = module.variable(id);
        let owned = frames.filter(|(function, _)| Some(*function) == variable.owner);
        let mut regions = owned.map(|(_, start)| {
            region(
                start + variable.offset + part.start,
                part.end - part.start,
                Some((id, part.start)),
            )
        });
        regions
            .clone()
            .find(|region| (0..region.length.into()).contains(&region.distance))
            .or(regions.next())
    }
}

impl Request {
    /// The lanes that can go with the first of `lanes`, which is among them if its address is good.
    #[inline(always)]
    pub fn group(&self, addresses: Addresses<'_>, lanes: Mask, map: Map<'_>) -> Option<Group> {
        let first = lanes.trailing_zeros() as usize % WARP;
        let Region { space, target, start, length, distance, .. } =
            map.region(self.space, addresses.of(first))?;
        if self.kind != AccessKind::Load && !is_writable(space, self.kind) {
            return None;
        }
        let last = length.checked_sub(self.bytes)?;
        // Each lane's distance from the array's start, and whether 32 bits are too few for it.
        let (distances, beyond) = match addresses {
            Addresses::Short(row, _) => {
                let base = row[first].wrapping_sub(distance as u32);
                (per_lane(|lane| row[lane].wrapping_sub(base)), [0; WARP])
            }
            Addresses::Long(row, _) => {
                let base = row[first].wrapping_sub(distance as u64);
                let mut halves = ([0; WARP], [0; WARP]);
                for (lane, address) in row.iter().enumerate() {
                    let distance = address.wrapping_sub(base);
                    (halves.0[lane], halves.1[lane]) = (distance as u32, (distance >> 32) as u32);
                }
                halves
            }
            Addresses::Index(row, Scale { flip, shift }, _) => {
                // The lowest index that is in the array, and how far into it that is.
                let origin = distance - addresses.row(first) as i64;
                let lowest = u32::try_from(-(origin.min(0) >> shift)).ok()?;
                let rest = u32::try_from(origin + (i64::from(lowest) << shift)).ok()?;
                let most = (u32::MAX - rest) >> shift;
                let past = |lane: usize| (row[lane] ^ flip).wrapping_sub(lowest);
                let is_beyond = |lane: usize| (row[lane] ^ flip < lowest) | (past(lane) > most);
                (
                    per_lane(|lane| (past(lane) << shift).wrapping_add(rest)),
                    per_lane(|lane| is_beyond(lane).into()),
                )
            }
        };
        let misaligned = self.bytes - 1;
        let all = per_lane(|lane| distances[lane].wrapping_add(start));
        let fit = mask_of(|lane| {
            (distances[lane] <= last) & (beyond[lane] | all[lane] & misaligned == 0)
        });
        let lanes = lanes & fit;
        (lanes >> first & 1 == 1).then_some(())?;
        let mut offsets = [all[first]; WARP];
        blend(&mut offsets, all, lanes);
        Some(Group { space, target, lanes, offsets, shape: Shape::of(&offsets, self.bytes) })
    }

    /// Sorts all lanes into groups, or faults at the first with a bad address.
    pub fn groups(
        &self,
        addresses: Addresses<'_>,
        mut lanes: Mask,
        warp: &Warp,
        thread: Thread,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Vec<Group>> {
        let asker = Some((warp, &*context.writes));
        let map = Map { launch: context.launch, memory: context.memory, asker };
        let mut groups = Vec::new();
        let tolerated = context.log.tolerated.len();
        while let Some(lane) = each(lanes).next() {
            let group = self.group(addresses, lanes, map);
            lanes &= !group.map_or(1 << lane, |group| group.lanes);
            match (group, context.log.tolerated.get_mut(tolerated)) {
                (Some(group), _) => groups.push(group),
                (None, Some(earlier)) => earlier.count += 1,
                (None, None) => {
                    let fault = self.explain(addresses.of(lane), Thread { lane, ..thread }, map);
                    if !context.log.tolerates {
                        return Err(fault);
                    }
                    context.log.tolerated.push(*fault);
                }
            }
        }
        Ok(groups)
    }
}

#[inline(always)]
pub(super) fn is_writable(space: Space, kind: AccessKind) -> bool {
    matches!(space, Space::Global | Space::Shared)
        || (space == Space::Local && kind == AccessKind::Store)
}
