//! The order in which a block's warps take turns.

use warpstep_isa::simd;

use super::context::{Context, Pause, Slice};
use super::deadlock::explain_deadlock;
use crate::engine::compile::launch::Launch;
use crate::engine::results::finding::Finding;
use crate::engine::warp::block::Block;

/// Since a warp last got anywhere: how many have had a turn, and what stopped them.
#[derive(Clone, Copy, Default)]
struct Stuck {
    warps: usize,
    any_spinning: bool,
    /// This stays set.
    any_parked: bool,
}

impl Stuck {
    #[cold]
    fn note(&mut self, slice: Slice, has_moved: bool) {
        self.warps += 1;
        match slice {
            Slice::Spinning => self.any_spinning = true,
            _ if has_moved => (self.warps, self.any_spinning) = (0, false),
            _ => {}
        }
        self.any_parked |= slice == Slice::Parked;
    }
}

impl Block {
    /// Gives each warp a slice in turn, for as long as there is fuel. `None` means that it finished.
    pub fn run(&mut self, context: &mut Context<'_, '_>) -> Option<Pause> {
        struct Turns<'a, 'b, 'c>(&'a mut Block, &'a mut Context<'b, 'c>);
        impl simd::Work for Turns<'_, '_, '_> {
            type Output = Result<(), Pause>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                self.0.take_turns(self.1)
            }
        }
        simd::vectorized(Turns(self, context)).err()
    }

    #[inline(always)]
    fn take_turns(&mut self, context: &mut Context<'_, '_>) -> Result<(), Pause> {
        let plan = context.launch.plan(self.plan.is_plain);
        let is_stepped = plan.is_plain
            && (context.watches(self.index) || context.launch.config.shuffle.is_some());
        let mut stuck = Stuck::default();
        while !self.is_finished() {
            if stuck.warps == self.warps.len() || context.fuel <= 0 {
                return Err(self.pause(stuck, context.launch));
            }
            let warp = self.next_warp;
            let fuel = context.fuel;
            self.next_warp = if warp + 1 == self.warps.len() { 0 } else { warp + 1 };
            let slice = if is_stepped {
                self.stepped_slice(warp, context)?
            } else {
                self.slice(plan, warp, context)?
            };
            if slice == Slice::Ran && context.fuel != fuel {
                stuck.warps = 0;
                stuck.any_spinning = false;
            } else {
                stuck.note(slice, context.fuel != fuel);
            }
        }
        Ok(())
    }

    fn pause(&self, stuck: Stuck, launch: &Launch) -> Pause {
        match stuck {
            Stuck { any_parked: true, .. } => Pause::Parked,
            Stuck { any_spinning: false, warps, .. } if warps == self.warps.len() => {
                self.deadlock(launch).into()
            }
            _ => Pause::Later,
        }
    }

    /// The fault of a block in which every warp waits.
    #[cold]
    pub fn deadlock(&self, launch: &Launch) -> Box<Finding> {
        explain_deadlock(launch, self)
    }
}
