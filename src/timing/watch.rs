//! What the timing model tells the tools that draw its cycles.

use warpstep_isa::lanes::Mask;

use super::Reason;
use crate::engine::{Launch, Pc};

pub trait Watcher {
    /// Whether to hear of an SM while this block is on it. Any other skips its idle cycles.
    fn watches(&self, sm: u64, block: u64, cycle: u64) -> bool;

    /// One SM's cycles come in order.
    fn cycle(&mut self, launch: &Launch, moment: &Moment<'_>);

    fn end_launch(&mut self, _launch: &Launch) {}
}

/// One cycle of one SM.
pub struct Moment<'a> {
    pub sm: u64,
    /// Counted from the start of the first block.
    pub cycle: u64,
    /// The resident warps, in order.
    pub warps: &'a [WarpState],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WarpState {
    /// By linear index.
    pub block: u64,
    pub warp: usize,
    /// The instruction that it issues, or waits to.
    pub pc: Pc,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Issues { active: Mask },
    Waits(Reason),
}
