//! Instructions that the lanes of a warp execute together, and the waiting that it takes.

use warpstep_isa::lanes::{ALL, Mask, Values, WARP, blend, each, per_lane};
use warpstep_isa::{Action, Collective, Members, simd};

use super::context::{At, Context, Faulting, Slice};
use crate::base::warp_size::WarpSize;
use crate::engine::compile::launch::Launch;
use crate::engine::compile::rules::Reconvergence;
use crate::engine::results::event::Change;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};
use crate::engine::warp::reconvergence::Wait;

fn members(launch: &Launch, pc: Pc) -> Members {
    match launch.instruction(pc).action() {
        Action::Collective(collective) => collective.members,
        _ => Members::Warp,
    }
}

/// Whether lanes at these two instructions can complete each other's collective.
fn pairs_up(launch: &Launch, one: Pc, other: Pc) -> bool {
    let identity = |pc| {
        let form = &launch.instruction(pc).form;
        (form.opcode, &form.modifiers)
    };
    one == other
        || (launch.model != Reconvergence::Stack
            && members(launch, one) == Members::Named
            && identity(one) == identity(other))
}

/// For each lane, the lanes that it names. `last` is what the instruction's last read holds.
#[inline(always)]
fn names(members: Members, last: Option<&Values>, active: Mask) -> [Mask; WARP] {
    match (members, last) {
        (Members::Named, Some(masks)) => per_lane(|lane| masks[lane] as Mask | 1 << lane),
        (Members::Active, _) => [active; WARP],
        _ => [ALL; WARP],
    }
}

impl Block {
    /// The lanes that must arrive before `lanes` can go on. Exited lanes never need to.
    pub(super) fn awaited(&mut self, launch: &Launch, warp: usize, pc: Pc, lanes: Mask) -> Mask {
        let last = launch.instruction(pc).reads.len().checked_sub(1);
        let last = last.map(|index| self.read(warp, pc, index));
        let named = names(members(launch, pc), last.as_ref(), lanes);
        each(lanes).fold(0, |all, lane| all | named[lane]) & self.warps[warp].live
    }

    #[inline(always)]
    pub(super) fn collective(&mut self, at: At, context: &mut Context<'_, '_>) -> Faulting<Slice> {
        let At { warp, pc, lanes, next } = at;
        let everyone = lanes == self.warps[warp].live;
        let missing =
            if everyone { 0 } else { self.awaited(context.launch, warp, pc, lanes) & !lanes };
        if missing == 0 {
            self.exchange(warp, &[(pc, lanes)], context)?;
            return Ok(self.follow(warp, next, context));
        }
        self.warps[warp].paths.block(lanes, Wait::Sync, next, &mut context.log);
        if !self.pair_waiting_lanes(warp, context)? {
            context.log.change(|| Change::Waiting { lanes, missing });
        }
        self.warps[warp].paths.settle(&mut context.log);
        Ok(Slice::Ran)
    }

    /// Completes every collective whose lanes have all arrived, and says whether there was one.
    pub(super) fn pair_waiting_lanes(
        &mut self,
        warp: usize,
        context: &mut Context<'_, '_>,
    ) -> Faulting<bool> {
        let mut any = false;
        while let Some(parties) = self.complete_group(context.launch, warp) {
            self.exchange(warp, &parties, context)?;
            let lanes = parties.iter().fold(0, |all, (_, lanes)| all | lanes);
            self.warps[warp].paths.release(Wait::Sync, lanes, &mut context.log);
            any = true;
        }
        Ok(any)
    }

    fn complete_group(&mut self, launch: &Launch, warp: usize) -> Option<Vec<(Pc, Mask)>> {
        let waiting = self.warps[warp].paths().iter().filter(|path| path.wait == Wait::Sync);
        let waiting: Vec<_> = waiting.map(|path| (path.pc, path.lanes)).collect();
        let waiting: Vec<_> = waiting
            .into_iter()
            .map(|(pc, lanes)| (pc, lanes, self.awaited(launch, warp, pc, lanes)))
            .collect();
        waiting.iter().find_map(|&(first, mut present, mut awaited)| {
            let mut parties: Vec<(Pc, Mask)> = vec![(first, present)];
            // Lanes pair up only if each names the other.
            while let Some(&(pc, lanes, also)) = waiting.iter().find(|&&(pc, lanes, also)| {
                lanes & awaited & !present != 0
                    && also & present != 0
                    && pairs_up(launch, first, pc)
            }) {
                present |= lanes;
                awaited |= also;
                match parties.iter_mut().find(|(there, _)| *there == pc) {
                    Some((_, there)) => *there |= lanes,
                    None => parties.push((pc, lanes)),
                }
            }
            (awaited & !present == 0).then_some(parties)
        })
    }

    fn exchange(
        &mut self,
        warp: usize,
        parties: &[(Pc, Mask)],
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        struct Exchanging<'a, 'b, 'c>(
            &'a mut Block,
            usize,
            &'a [(Pc, Mask)],
            &'a mut Context<'b, 'c>,
        );
        impl simd::Work for Exchanging<'_, '_, '_> {
            type Output = Faulting<()>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                self.0.exchange_values(self.1, self.2, self.3)
            }
        }
        simd::vectorized(Exchanging(self, warp, parties, context))
    }

    #[inline(always)]
    fn exchange_values(
        &mut self,
        warp: usize,
        parties: &[(Pc, Mask)],
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let launch = context.launch;
        // Only some may ask for a second result.
        let fullest = parties
            .iter()
            .map(|&(pc, _)| launch.instruction(pc))
            .max_by_key(|one| one.writes.len());
        let instruction = fullest.expect("a collective has a party");
        let Action::Collective(Collective { exchange, source, members: kind, .. }) =
            instruction.action()
        else {
            return self.move_matrix(warp, parties[0].0, parties[0].1, context);
        };
        let present = parties.iter().fold(0, |all, (_, lanes)| all | lanes);
        let mut scratch = std::mem::take(&mut context.operands);
        scratch.resize(
            scratch.len().max(instruction.reads.len() + instruction.writes.len()),
            [0; WARP],
        );
        let (reads, rest) = scratch.split_at_mut(instruction.reads.len());
        let writes = &mut rest[..instruction.writes.len()];
        // Lanes that take no part hold zeros, so that reading them is at least repeatable.
        if present != ALL {
            reads.fill([0; WARP]);
        }
        let mut members = [0; WARP];
        for &(pc, lanes) in parties {
            let rows = rows(&mut self.file, &self.plan, warp);
            for (operand, read) in self.plan.decoded[pc as usize].reads.iter().zip(&mut *reads) {
                blend(read, operand.read(&rows), lanes);
            }
            let named = names(*kind, reads.last(), lanes);
            blend(&mut members, per_lane(|lane| named[lane] & present), lanes);
        }
        if source.is_some() && launch.warp_size != WarpSize::FULL {
            // A shuffle's operands hold lane numbers, which have fewer bits in a narrower warp.
            let last = launch.warp_size.lanes() as u64 - 1;
            reads[1..=2].iter_mut().flatten().for_each(|numbers| *numbers &= last << 8 | last);
        }
        writes.fill([0; WARP]);
        exchange(reads, &members, writes);
        for &(pc, lanes) in parties {
            let mut rows = rows(&mut self.file, &self.plan, warp);
            for (operand, values) in self.plan.decoded[pc as usize].writes.iter().zip(&*writes) {
                if let Some(operand) = operand {
                    operand.write(&mut rows, values, lanes);
                }
            }
        }
        context.log.change(|| Change::Exchanged {
            parties: parties.to_vec(),
            members: Box::new(members),
            sources: source
                .map(|source| per_lane(|lane| source(lane, reads[1][lane], reads[2][lane]) as u8)),
        });
        context.operands = scratch;
        Ok(())
    }
}
