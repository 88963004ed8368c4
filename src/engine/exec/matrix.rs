//! Matrix rows and fragments, which are moved in several plain accesses.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use warpstep_isa::lanes::{ALL, Mask, Values, WARP, each, per_lane};
use warpstep_isa::{Action, Fragment, MatrixRows, simd};

use super::addressing::Request;
use super::context::{Context, Faulting};
use super::storage::Storage;
use crate::base::number;
use crate::engine::memory::address::Addresses;
use crate::engine::results::event::AccessKind;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};

/// A row of an 8x8 matrix of 16-bit elements.
const ROW_BYTES: usize = 16;

/// Fills `data` with the low 1, 2, 4 or 8 bytes of each value.
#[inline(always)]
fn pack(values: &Values, data: &mut [u8]) {
    match data.len() / WARP {
        1 => data.copy_from_slice(&per_lane(|lane| values[lane] as u8)),
        2 => data.copy_from_slice(cast_slice(&per_lane(|lane| values[lane] as u16))),
        4 => data.copy_from_slice(cast_slice(&per_lane(|lane| values[lane] as u32))),
        _ => data.copy_from_slice(cast_slice(values)),
    }
}

/// The inverse of [`pack`].
#[inline(always)]
fn unpack(data: &[u8]) -> Values {
    #[inline(always)]
    fn widen<T: Pod + Into<u64>>(data: &[u8]) -> Values {
        let cells: [T; WARP] = pod_read_unaligned(data);
        per_lane(|lane| cells[lane].into())
    }
    match data.len() / WARP {
        1 => widen::<u8>(data),
        2 => widen::<u16>(data),
        4 => widen::<u32>(data),
        _ => widen::<u64>(data),
    }
}

/// The arguments of [`Block::access`].
struct Transfer<'a, 'b, 'c>(
    Storage<'a>,
    Request,
    &'a Values,
    Mask,
    &'a mut [u8],
    &'a mut Context<'b, 'c>,
);

impl simd::Work for Transfer<'_, '_, '_> {
    type Output = Faulting<()>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self(mut storage, request, at, lanes, data, context) = self;
        for group in &storage.resolve(&request, Addresses::Long(at, 0), lanes, context)? {
            storage.transfer(request.kind, group, data, context);
        }
        Ok(())
    }
}

impl Block {
    pub(super) fn addresses(&mut self, warp: usize, pc: Pc, index: usize) -> Values {
        let address = self.plan.decoded[pc as usize].addresses[index];
        let rows = rows(&mut self.file, &self.plan, warp);
        per_lane(|lane| address.addresses(&rows).of(lane))
    }

    /// One access to or from `data`, which has the same number of bytes for each lane.
    pub(super) fn access(
        &mut self,
        warp: usize,
        request: Request,
        at: &Values,
        lanes: Mask,
        data: &mut [u8],
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        simd::vectorized(Transfer(self.storage(warp), request, at, lanes, data, context))
    }

    #[inline(always)]
    pub(super) fn move_matrix(
        &mut self,
        warp: usize,
        pc: Pc,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        self.run_operations(warp, pc, lanes, context)?;
        let instruction = context.launch.instruction(pc);
        let kind = if instruction.writes.is_empty() { AccessKind::Store } else { AccessKind::Load };
        let request =
            Request { pc, kind, space: instruction.addresses[0].space, bytes: ROW_BYTES as u32 };
        match instruction.action() {
            Action::MatrixRows(layout) => self.move_rows(warp, request, *layout, lanes, context),
            Action::Fragment(layout) => self.move_fragment(
                warp,
                Request { bytes: layout.element_bytes, ..request },
                layout,
                lanes,
                context,
            ),
            _ => Ok(()),
        }
    }

    fn move_rows(
        &mut self,
        warp: usize,
        request: Request,
        layout: MatrixRows,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let pc = request.pc;
        let instruction = context.launch.instruction(request.pc);
        let matrices = instruction.writes.len().max(instruction.reads.len());
        let addresses = self.addresses(warp, pc, 0);
        let place = |matrix: usize, lane, half| {
            let (row, column) = (layout.position)(lane, half);
            (8 * matrix + row) * ROW_BYTES + 2 * column
        };
        let mut data = [0; ROW_BYTES * WARP];
        for matrix in 0..instruction.reads.len() {
            let values = self.read(warp, pc, matrix);
            for (lane, half) in each(lanes).flat_map(|lane| [(lane, 0), (lane, 1)]) {
                data[place(matrix, lane, half)..][..2]
                    .copy_from_slice(&values[lane].to_le_bytes()[2 * half..][..2]);
            }
        }
        self.access(
            warp,
            request,
            &addresses,
            lanes & (ALL >> (WARP - 8 * matrices)),
            &mut data,
            context,
        )?;
        for matrix in 0..instruction.writes.len() {
            let half = |lane, half| number::from_bytes(&data[place(matrix, lane, half)..][..2]);
            self.write(
                warp,
                pc,
                matrix,
                &per_lane(|lane| half(lane, 0) | half(lane, 1) << 16),
                lanes,
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn move_fragment(
        &mut self,
        warp: usize,
        request: Request,
        layout: &Fragment,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let pc = request.pc;
        let instruction = context.launch.instruction(request.pc);
        let base = self.addresses(warp, pc, 0);
        let size = layout.element_bytes as usize;
        let stored = instruction.reads.len() - usize::from(layout.default_stride.is_none());
        let strides = layout
            .default_stride
            .map_or_else(|| self.read(warp, pc, stored), |stride| [stride.into(); WARP]);
        let ty =
            instruction.writes.first().map_or_else(|| instruction.reads[0].ty, |write| write.ty);
        let packed = ty.bytes() as usize / size;
        let data = &mut [0; 8 * WARP][..size * WARP];
        for register in 0..instruction.writes.len().max(stored) {
            let mut values =
                if register < stored { self.read(warp, pc, register) } else { [0; WARP] };
            for part in 0..packed {
                let [rows, elements] = &layout.positions[register * packed + part];
                let addresses = per_lane(|lane| {
                    let row = u64::from(strides[lane] as u32) * u64::from(rows[lane]);
                    base[lane].wrapping_add((row + u64::from(elements[lane])) << size.ilog2())
                });
                let shift = 8 * part * size;
                pack(&per_lane(|lane| values[lane] >> shift), data);
                self.access(warp, request, &addresses, lanes, data, context)?;
                let loaded = unpack(data);
                values = per_lane(|lane| values[lane] | loaded[lane] << shift);
            }
            self.write(warp, pc, register, &values, lanes);
        }
        Ok(())
    }
}
