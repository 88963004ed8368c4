//! `printf`, `vprintf` and `__assertfail`.

use warpstep_isa::lanes::{Mask, WARP};
use warpstep_isa::{Space, float_value};

use super::addressing::{Map, Request};
use super::calls::Parcel;
use super::context::{At, Context, Faulting};
use crate::base::format::{Argument, Format};
use crate::base::number;
use crate::engine::costs;
use crate::engine::memory::address::Addresses;
use crate::engine::results::event::AccessKind;
use crate::engine::results::finding::{Finding, FindingKind};
use crate::engine::warp::block::Block;
use crate::ir::Detail;

const LONGEST_STRING: usize = 1 << 16;

impl Block {
    /// Reads generic memory for one lane, without counting it as traffic.
    fn peek(
        &mut self,
        at: At,
        lane: usize,
        address: u64,
        bytes: usize,
        context: &mut Context<'_, '_>,
    ) -> Faulting<u64> {
        let request = Request {
            pc: at.pc,
            kind: AccessKind::Load,
            space: Space::Generic,
            bytes: bytes as u32,
        };
        let (lanes, thread): (Mask, _) = (1 << lane, self.thread(at.warp, 1 << lane));
        let mut storage = self.storage(at.warp);
        let map = Map::of(storage.warp(), context);
        let group = request.group(Addresses::Long(&[address; WARP], 0), lanes, map);
        let group = group.ok_or_else(|| request.explain(address, thread, map))?;
        let mut data = [0; 8 * WARP];
        storage.transfer(AccessKind::Load, &group, &mut data[..bytes * WARP], context);
        context.fuel -= costs::PRINTF_READ;
        Ok(number::from_bytes(&data[lane * bytes..][..bytes]))
    }

    /// The bytes up to a NUL, or the `most` first. A null pointer has none.
    fn string(
        &mut self,
        at: At,
        lane: usize,
        (address, most): (u64, usize),
        context: &mut Context<'_, '_>,
    ) -> Faulting<Vec<u8>> {
        let mut bytes = Vec::new();
        // Observers hear of a call's arguments, not of each character.
        let heard = context.log.accesses.len();
        while address != 0 && bytes.len() < most {
            match self.peek(at, lane, address.wrapping_add(bytes.len() as u64), 1, context)? {
                0 => break,
                _ if bytes.len() == LONGEST_STRING => {
                    let why = format!("a string is longer than {LONGEST_STRING} bytes");
                    return Err(self.bad_format(at, lane, why, context));
                }
                byte => bytes.push(byte as u8),
            }
            context.log.accesses.truncate(heard);
        }
        Ok(bytes)
    }

    fn bad_format(
        &self,
        at: At,
        lane: usize,
        why: String,
        context: &Context<'_, '_>,
    ) -> Box<Finding> {
        context.launch.finding(
            FindingKind::InvalidOperand,
            at.pc,
            self.thread(at.warp, 1 << lane),
            format!("printf: {why}"),
        )
    }

    fn print(
        &mut self,
        at: At,
        lane: usize,
        format: &Format<'_>,
        values: &[u64],
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let strings: Vec<_> = format
            .strings(values)
            .map(|string| self.string(at, lane, string, context))
            .collect::<Faulting<_>>()?;
        let before = context.output.len();
        if let Err(why) = format.print(values, &strings, &mut context.output) {
            context.output.truncate(before);
            return Err(self.bad_format(at, lane, why, context));
        }
        context.fuel -= costs::PRINTF + (context.output.len() - before) as i64;
        Ok(())
    }

    pub(super) fn printf(&mut self, at: At, context: &mut Context<'_, '_>) -> Faulting<()> {
        let instruction = context.launch.instruction(at.pc);
        let Detail::Format(text) = &instruction.detail else { return Ok(()) };
        let format = Format::parse(text.as_bytes());
        let columns: Vec<_> =
            (0..instruction.reads.len()).map(|index| self.read(at.warp, at.pc, index)).collect();
        for lane in context.in_order(at.lanes) {
            let promoted =
                columns.iter().zip(&instruction.reads).map(
                    |(column, read)| match number::is_float(read.ty) {
                        true => float_value(column[lane], read.ty).to_bits(),
                        false => column[lane],
                    },
                );
            self.print(at, lane, &format, &promoted.collect::<Vec<_>>(), context)?;
        }
        Ok(())
    }

    /// Returns how many arguments each lane's format took, or -1 for a null one, as CUDA's does.
    pub(super) fn vprintf(
        &mut self,
        at: At,
        arguments: &[Parcel],
        context: &mut Context<'_, '_>,
    ) -> Faulting<Parcel> {
        let mut counts = [0_u64; WARP];
        for lane in context.in_order(at.lanes) {
            let address = arguments[0].number(lane);
            let text = self.string(at, lane, (address, usize::MAX), context)?;
            let format = Format::parse(&text);
            let mut values = Vec::new();
            let mut offset = 0_usize;
            for argument in format.arguments() {
                let bytes = if argument == Argument::Int32 { 4 } else { 8 };
                offset = offset.next_multiple_of(bytes);
                values.push(self.peek(
                    at,
                    lane,
                    arguments[1].number(lane).wrapping_add(offset as u64),
                    bytes,
                    context,
                )?);
                offset += bytes;
            }
            self.print(at, lane, &format, &values, context)?;
            counts[lane] = if address == 0 { u64::MAX } else { values.len() as u64 };
        }
        Ok(Parcel::of(&counts))
    }

    pub(super) fn assertion_failed(
        &mut self,
        at: At,
        arguments: &[Parcel],
        context: &mut Context<'_, '_>,
    ) -> Box<Finding> {
        let lane = at.lanes.trailing_zeros() as usize;
        let mut text = |index: usize| {
            let bytes = self.string(at, lane, (arguments[index].number(lane), usize::MAX), context);
            String::from_utf8_lossy(bytes.as_deref().unwrap_or(b"?")).into_owned()
        };
        let claim = text(0);
        let file = text(1);
        let function = text(3);
        let line = arguments[2].number(lane) as u32;
        let message = format!("assertion `{claim}` failed at {file}:{line}, in `{function}`");
        context.launch.finding(
            FindingKind::Assertion,
            at.pc,
            self.thread(at.warp, at.lanes),
            message,
        )
    }
}
