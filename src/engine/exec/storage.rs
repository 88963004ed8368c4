//! The memory that a warp can reach, and the general way in and out of it.

use bytemuck::{Zeroable, cast_slice, pod_read_unaligned};
use smallvec::SmallVec;
use warpstep_isa::lanes::{Mask, SharedMemory, WARP, blend};
use warpstep_isa::{Order, Space};

use super::addressing::{Group, Map, Request};
use super::context::{Context, Faulting, reach};
use crate::engine::costs;
use crate::engine::memory::address::Addresses;
use crate::engine::memory::cells::{Cell, from_words, with_cell, words_of};
use crate::engine::memory::coalesce;
use crate::engine::memory::shape::{self, Shape};
use crate::engine::results::event::{Access, AccessKind, Halves, Target};
use crate::engine::results::place::Thread;
use crate::engine::warp::block::Block;
use crate::engine::warp::state::Warp;

/// The memory of a block that one of its warps can reach.
pub struct Storage<'a> {
    pub block: u64,
    pub coordinates: &'a [u64; 3],
    /// Which of the warps it is.
    pub index: usize,
    pub warps: &'a mut [Warp],
    pub shared: &'a mut SharedMemory,
}

impl Block {
    #[inline(always)]
    pub(super) fn storage(&mut self, warp: usize) -> Storage<'_> {
        let Self { index, coordinates, warps, shared, .. } = self;
        Storage { block: *index, coordinates, index: warp, warps, shared }
    }
}

/// The first byte that a group touches, and the one past its last.
#[inline(always)]
pub fn extent(group: &Group, bytes: usize) -> std::ops::Range<usize> {
    let offsets = &group.offsets;
    let (low, high) = match group.shape == Shape::Run {
        true => (offsets[0], offsets[WARP - 1]),
        false => (
            offsets.iter().fold(u32::MAX, |low, &at| low.min(at)),
            offsets.iter().fold(0, |high, &at| high.max(at)),
        ),
    };
    low as usize..high as usize + bytes
}

#[inline(always)]
pub fn count(request: &Request, memory_site: u32, group: &Group, context: &mut Context<'_, '_>) {
    let Request { kind, bytes, .. } = *request;
    let Group { offsets, lanes, shape, .. } = group;
    if let (Space::Global, Target::Buffer(id)) = (group.space, group.target) {
        reach(&mut context.sectors, id, *lanes, |lane| offsets[lane]);
    }
    let traffic = context.counters.traffic(memory_site);
    if kind == AccessKind::Atomic && group.space == Space::Global {
        traffic.atomic_lanes += u64::from(lanes.count_ones());
        traffic.atomic_bytes += u64::from(lanes.count_ones() * bytes);
    }
    match group.space {
        Space::Global if *shape == Shape::Run => traffic.global[kind as usize]
            .add(&coalesce::global_span(offsets[0], bytes * WARP as u32)),
        Space::Global if *shape == Shape::Broadcast && offsets[0] == offsets[WARP - 1] => {
            traffic.global[kind as usize].add(&coalesce::global_span(offsets[0], bytes))
        }
        Space::Global => {
            traffic.global[kind as usize].add(&coalesce::global(offsets, *lanes, bytes))
        }
        Space::Shared => {
            traffic.shared[kind as usize].add(&coalesce::shared(offsets, *lanes, bytes, kind))
        }
        _ => {}
    }
}

impl Storage<'_> {
    #[inline(always)]
    pub fn warp(&self) -> &Warp {
        &self.warps[self.index]
    }

    /// The warp's first.
    pub fn thread(&self) -> Thread {
        Thread { block: self.block, warp: self.index, lane: 0 }
    }

    /// Checks and counts a request whose lanes may reach any number of arrays.
    #[inline(always)]
    pub fn resolve(
        &self,
        request: &Request,
        addresses: Addresses<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<SmallVec<[Group; 1]>> {
        let map = Map::of(self.warp(), context);
        match request.group(addresses, lanes, map) {
            Some(group) if group.lanes == lanes => {
                let site = context.launch.image.sites[request.pc as usize].memory_site;
                count(request, site, &group, context);
                context.fuel -= costs::ARRAY_REACHED;
                Ok(SmallVec::from_buf([group]))
            }
            _ => self.resolve_scattered(request, addresses, lanes, context).map(SmallVec::from_vec),
        }
    }

    /// The same, the long way.
    pub fn resolve_scattered(
        &self,
        request: &Request,
        addresses: Addresses<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Vec<Group>> {
        let groups = request.groups(addresses, lanes, self.warp(), self.thread(), context)?;
        let site = context.launch.image.sites[request.pc as usize].memory_site;
        // Buffers share no line, so their counts add up; shared arrays share the banks.
        let mut shared: Option<Group> = None;
        for (earlier, group) in
            groups.iter().filter(|group| group.space == Space::Global).enumerate()
        {
            count(request, site, group, context);
            context.counters.traffic(site).global[request.kind as usize].requests -=
                u64::from(earlier > 0);
        }
        for group in groups.iter().filter(|group| group.space == Space::Shared) {
            let all = shared.get_or_insert(*group);
            blend(&mut all.offsets, group.offsets, group.lanes);
            all.lanes |= group.lanes;
        }
        shared.inspect(|all| count(request, site, all, context));
        context.fuel -= costs::ARRAY_REACHED * groups.len() as i64;
        Ok(groups)
    }

    /// Idle lanes' cells are undefined.
    #[inline(always)]
    pub fn load<T: Cell>(
        &self,
        group: &Group,
        order: Order,
        context: &mut Context<'_, '_>,
    ) -> [T; WARP] {
        let size = size_of::<T>();
        self.note(AccessKind::Load, order, group, size as u32, &[], context);
        let Group { offsets, lanes, .. } = group;
        let source: &[u8] = match group.target {
            Target::Shared(_) => &self.shared.bytes,
            Target::Parameters => &context.launch.config.parameters,
            Target::Buffer(id) if context.writes.may_cover(id, || extent(group, size)) => {
                return context.forwarding.read(
                    (context.writes, context.memory),
                    id,
                    offsets,
                    *lanes,
                );
            }
            Target::Buffer(id) => &context.memory.buffer(id).bytes,
            Target::Local => {
                let mut words = T::Words::zeroed();
                let stacks = &self.warps[self.index].stacks;
                for (index, word) in words.as_mut().iter_mut().enumerate() {
                    *word = stacks.gather(offsets, 4 * index as u32, size.min(4) as u32);
                }
                return from_words(&words);
            }
        };
        group.shape.read(source, |lane| offsets[lane])
    }

    /// Where lanes of the group write the same bytes, the highest wins.
    #[inline(always)]
    pub fn store<T: Cell>(
        &mut self,
        group: &Group,
        cells: &[T; WARP],
        order: Order,
        context: &mut Context<'_, '_>,
    ) {
        let size = size_of::<T>();
        let Group { offsets, lanes, .. } = group;
        match group.target {
            Target::Buffer(id) => {
                context.writes.touch(id, extent(group, size));
                let runs = (*lanes, shape::breaks(offsets, size as u32));
                context.fuel -=
                    i64::from(context.writes.store(id, |lane| offsets[lane], cells, runs));
            }
            Target::Shared(_) => {
                group.shape.write(self.shared, |lane| offsets[lane], cells, *lanes)
            }
            _ => {
                let stacks = &mut self.warps[self.index].stacks;
                for (index, word) in words_of(cells).as_ref().iter().enumerate() {
                    stacks.scatter((offsets, *lanes), 4 * index as u32, size.min(4) as u32, word);
                }
            }
        }
        self.note(AccessKind::Store, order, group, size as u32, cast_slice(cells), context);
    }

    /// A load into, or a store from, the group's lanes' share of `data`.
    #[inline(always)]
    pub fn transfer(
        &mut self,
        kind: AccessKind,
        group: &Group,
        data: &mut [u8],
        context: &mut Context<'_, '_>,
    ) {
        with_cell!(data.len() / WARP, T => {
            let mut cells: [T; WARP] = pod_read_unaligned(data);
            if kind == AccessKind::Load {
                blend(&mut cells, self.load(group, Order::default(), context), group.lanes);
                data.copy_from_slice(cast_slice(&cells));
            } else {
                self.store(group, &cells, Order::default(), context);
            }
        })
    }

    #[inline(always)]
    pub fn note(
        &self,
        kind: AccessKind,
        order: Order,
        group: &Group,
        bytes: u32,
        data: &[u8],
        context: &mut Context<'_, '_>,
    ) {
        if context.log.is_on {
            let Group { space, target, lanes, offsets, shape } = *group;
            let halves = match shape {
                Shape::Run | Shape::HalfRuns => Halves::Runs,
                Shape::Broadcast => Halves::Cells,
                Shape::Other => Halves::Other,
            };
            let data = if context.log.keeps_data() { data.to_vec() } else { Vec::new() };
            context.log.accesses.push(Access {
                kind,
                space,
                target,
                order,
                lanes,
                bytes,
                offsets,
                halves,
                data,
            });
        }
    }
}
