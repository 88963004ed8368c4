//! Copies that are made of several plain accesses: matrix fragments, and `cp.async`.

use warpstep_isa::lanes::{ALL, Mask, Values, WARP, each, per_lane};
use warpstep_isa::{Action, Fragment, MatrixRows, Type};

use super::addressing::Request;
use super::context::{At, Context, Faulting};
use super::group::group_by;
use crate::base::number;
use crate::engine::memory::address::Addresses;
use crate::engine::results::event::AccessKind;
use crate::engine::results::finding::FindingKind;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};

/// A row of an 8x8 matrix of 16-bit elements.
const ROW_BYTES: usize = 16;

impl Block {
    fn addresses(&mut self, warp: usize, pc: Pc, index: usize) -> Values {
        let address = self.plan.decoded[pc as usize].addresses[index];
        let rows = rows(&mut self.file, &self.plan, warp);
        per_lane(|lane| address.addresses(&rows).of(lane))
    }

    /// One access to or from `data`, which has the same number of bytes for each lane.
    fn access(
        &mut self,
        warp: usize,
        request: Request,
        at: &Values,
        lanes: Mask,
        data: &mut [u8],
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let mut storage = self.storage(warp);
        for group in storage.resolve(&request, Addresses::Long(at, 0), lanes, context)? {
            storage.transfer(request.kind, &group, data, context);
        }
        Ok(())
    }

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
        let mut data = vec![0; size * WARP];
        for register in 0..instruction.writes.len().max(stored) {
            let mut values =
                if register < stored { self.read(warp, pc, register) } else { [0; WARP] };
            for part in 0..packed {
                let addresses = per_lane(|lane| {
                    let (rows, elements) = (layout.position)(lane, register * packed + part);
                    let index =
                        strides[lane].wrapping_mul(rows.into()).wrapping_add(elements.into());
                    base[lane].wrapping_add(index.wrapping_mul(size as u64))
                });
                for (cell, value) in data.chunks_mut(size).zip(values) {
                    cell.copy_from_slice(&value.to_le_bytes()[part * size..][..size]);
                }
                self.access(warp, request, &addresses, lanes, &mut data, context)?;
                for (cell, value) in data.chunks(size).zip(&mut values) {
                    *value |= number::from_bytes(cell) << (8 * part * size);
                }
            }
            self.write(warp, pc, register, &values, lanes);
        }
        Ok(())
    }

    /// The copy is done at once, which is one of the timings that PTX allows.
    pub(super) fn async_copy(&mut self, at: At, context: &mut Context<'_, '_>) -> Faulting<()> {
        let launch = context.launch;
        let At { warp, pc, lanes, .. } = at;
        self.run_operations(warp, pc, lanes, context)?;
        let instruction = launch.instruction(pc);
        let size = self.read(warp, pc, 0)[lanes.trailing_zeros() as usize];
        let copied = match instruction.reads.get(1).map(|read| read.ty) {
            None => [size; WARP],
            Some(Type::Pred) => {
                self.read(warp, pc, 1).map(|ignored| if ignored == 0 { size } else { 0 })
            }
            Some(_) => self.read(warp, pc, 1),
        };
        if let Some(lane) =
            each(lanes).find(|&lane| ![4, 8, 16].contains(&size) || copied[lane] > size)
        {
            let message = format!(
                "`cp.async` copies 4, 8 or 16 bytes and reads no more; this reads {} for {size}",
                copied[lane]
            );
            return Err(launch.finding(
                FindingKind::InvalidOperand,
                pc,
                self.thread(warp, 1 << lane),
                message,
            ));
        }
        let to = self.addresses(warp, pc, 0);
        let from = self.addresses(warp, pc, 1);
        let request = |kind, index: usize, bytes| Request {
            pc,
            kind,
            space: instruction.addresses[index].space,
            bytes,
        };
        let mut data = vec![0; size as usize * WARP];
        for (count, lanes) in group_by(lanes, |lane| copied[lane]) {
            if count == size {
                self.access(
                    warp,
                    request(AccessKind::Load, 1, size as u32),
                    &from,
                    lanes,
                    &mut data,
                    context,
                )?;
                continue;
            }
            // A part is read in ever smaller pieces, so that it is checked to the byte.
            let mut done = 0;
            for piece in [8, 4, 2, 1].into_iter().filter(|piece| count as usize & piece != 0) {
                let mut part = vec![0; piece * WARP];
                let from = from.map(|address| address.wrapping_add(done as u64));
                self.access(
                    warp,
                    request(AccessKind::Load, 1, piece as u32),
                    &from,
                    lanes,
                    &mut part,
                    context,
                )?;
                each(lanes).for_each(|lane| {
                    data[lane * size as usize + done..][..piece]
                        .copy_from_slice(&part[lane * piece..][..piece])
                });
                done += piece;
            }
        }
        self.access(
            warp,
            request(AccessKind::Store, 0, size as u32),
            &to,
            lanes,
            &mut data,
            context,
        )
    }
}
