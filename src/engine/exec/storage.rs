//! The memory that a warp can reach, and the general way in and out of it.

use warpstep_isa::lanes::{Mask, SharedMemory, WARP, each};
use warpstep_isa::{Order, Space};

use super::addressing::{Group, Request};
use super::context::{Context, Faulting, reach};
use crate::engine::costs;
use crate::engine::memory::address::Addresses;
use crate::engine::memory::coalesce;
use crate::engine::results::event::{Access, AccessKind, Target};
use crate::engine::results::place::Thread;
use crate::engine::warp::reconvergence::Frame;
use crate::engine::warp::state::Warp;

/// The most that one lane moves at once.
pub const WIDEST: usize = 32;

/// The memory of a block that one of its warps can reach.
pub struct Storage<'a> {
    pub block: u64,
    pub index: usize,
    pub warp: &'a mut Warp,
    pub shared: &'a mut SharedMemory,
}

/// Runs `$body` with `$size`, a power of two up to [`WIDEST`], as the constant `$name`.
macro_rules! with_size {
    ($size:expr, $name:ident => $body:expr) => {
        with_size!($size, $name => $body; 1 2 4 8 16)
    };
    ($size:expr, $name:ident => $body:expr; $($known:literal)*) => {
        match $size {
            $($known => {
                const $name: usize = $known;
                $body
            })*
            _ => {
                const $name: usize = WIDEST;
                $body
            }
        }
    };
}
pub(super) use with_size;

/// The first byte that a group touches, and the one past its last.
#[inline(always)]
pub fn extent(group: &Group, bytes: usize) -> std::ops::Range<usize> {
    let offsets = &group.offsets;
    let (low, high) = match group.is_contiguous {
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
    let Group { offsets, lanes, is_contiguous, .. } = group;
    if let (Space::Global, Target::Buffer(id)) = (group.space, group.target) {
        reach(&mut context.sectors, id, *lanes, |lane| offsets[lane]);
    }
    let traffic = context.counters.traffic(memory_site);
    if kind == AccessKind::Atomic && group.space == Space::Global {
        traffic.atomic_lanes += u64::from(lanes.count_ones());
        traffic.atomic_bytes += u64::from(lanes.count_ones() * bytes);
    }
    match group.space {
        Space::Global if *is_contiguous => traffic.global[kind as usize]
            .add(&coalesce::global_span(offsets[0], bytes * WARP as u32)),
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
    pub fn calls(&self) -> &[Frame] {
        self.warp.paths().last().map_or(&[], |path| &path.calls)
    }

    /// Checks and counts a request whose lanes may reach any number of arrays.
    pub fn resolve(
        &self,
        request: &Request,
        addresses: Addresses<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Vec<Group>> {
        let thread = Thread { block: self.block, warp: self.index, lane: 0 };
        let groups = request.groups(addresses, lanes, self.calls(), thread, context)?;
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
            warpstep_isa::lanes::blend(&mut all.offsets, group.offsets, group.lanes);
            all.lanes |= group.lanes;
        }
        shared.inspect(|all| count(request, site, all, context));
        context.fuel -= costs::ARRAY_REACHED * groups.len() as i64;
        Ok(groups)
    }

    /// The target's bytes, unless they differ by lane or this SM may have written them.
    #[inline(always)]
    pub fn plain_bytes<'a>(
        &'a self,
        group: &Group,
        bytes: usize,
        context: &Context<'a, '_>,
    ) -> Option<&'a [u8]> {
        match group.target {
            Target::Shared(_) => Some(&self.shared.bytes),
            Target::Parameters => Some(&context.launch.config.parameters),
            Target::Local => None,
            Target::Buffer(id) => (!context.writes.may_cover(id, || extent(group, bytes)))
                .then_some(&context.memory.buffer(id).bytes),
        }
    }

    /// Fills each of the group's lanes' share of `data`.
    pub fn load(
        &self,
        group: &Group,
        data: &mut [u8],
        order: Order,
        context: &mut Context<'_, '_>,
    ) {
        let bytes = data.len() / WARP;
        let plain = self.plain_bytes(group, bytes, context);
        if let (None, Target::Buffer(_)) = (plain, group.target) {
            context.forwarding.catch_up(context.writes, context.memory);
        }
        with_size!(bytes, N => for lane in each(group.lanes) {
            let offset = group.offsets[lane];
            let source = match (plain, group.target) {
                (Some(source), _) => &source[offset as usize..],
                (None, Target::Buffer(id)) => context.forwarding.bytes(context.memory, id, offset),
                (None, _) => &self.warp.stacks[lane].bytes[offset as usize..],
            };
            data[lane * N..][..N].copy_from_slice(&source[..N]);
        });
        self.note(AccessKind::Load, order, group, bytes as u32, &[], context);
    }

    pub fn store_any(
        &mut self,
        group: &Group,
        data: &[u8],
        order: Order,
        context: &mut Context<'_, '_>,
    ) {
        with_size!(data.len() / WARP, N => self.store::<N>(group, data, order, context));
    }

    /// Where lanes of the group write the same bytes, the highest wins.
    #[inline(always)]
    pub fn store<const N: usize>(
        &mut self,
        group: &Group,
        data: &[u8],
        order: Order,
        context: &mut Context<'_, '_>,
    ) {
        let data = &data[..N * WARP];
        let first = group.offsets[0];
        let cells =
            each(group.lanes).map(|lane| (lane, group.offsets[lane], &data[lane * N..][..N]));
        match group.target {
            Target::Buffer(id) => {
                let weight = context.writes.weight();
                context.writes.touch(id, extent(group, N));
                if group.is_contiguous {
                    context.writes.store(id, first, data);
                } else {
                    cells.for_each(|(_, offset, cell)| context.writes.store(id, offset, cell));
                }
                context.fuel -= context.writes.weight() - weight;
            }
            Target::Shared(_) if group.is_contiguous => {
                self.shared.bytes[first as usize..][..N * WARP].copy_from_slice(data)
            }
            Target::Shared(_) => cells.for_each(|(_, at, cell)| {
                self.shared.bytes[at as usize..][..N].copy_from_slice(cell)
            }),
            _ => cells.for_each(|(lane, at, cell)| {
                self.warp.stacks[lane].bytes[at as usize..][..N].copy_from_slice(cell)
            }),
        }
        self.shared.was_written |= group.space == Space::Shared;
        self.note(AccessKind::Store, order, group, N as u32, data, context);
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
            let Group { space, target, lanes, offsets, .. } = *group;
            let data = data.to_vec();
            context.log.accesses.push(Access {
                kind,
                space,
                target,
                order,
                lanes,
                bytes,
                offsets,
                data,
            });
        }
    }
}
