//! Which steps of which warp a page is to have.

use super::headlines::place;
use crate::engine::Finding;

/// A finding after this many steps gets a window of its own, which starts a little before it.
const EARLY_STEPS: u64 = 200;
pub const LEAD_IN: u64 = 40;

/// The steps of one warp that are to be recorded. Steps count from 0.
pub struct Window {
    pub block: u64,
    pub warp: usize,
    pub why: String,
    pub first: u64,
    /// It goes at least this far, whatever that takes.
    pub reach: u64,
}

impl Window {
    pub fn new((block, warp): (u64, usize), why: impl Into<String>) -> Self {
        Self { block, warp, why: why.into(), first: 0, reach: 0 }
    }

    /// The steps that lead up to a finding that has been dated.
    pub fn on(finding: &Finding) -> Option<Self> {
        let (thread, step) = finding.occasion.thread.zip(finding.occasion.step)?;
        let why = format!("{} at {}", finding.kind, place(&finding.place));
        let first = if step < EARLY_STEPS { 0 } else { (step / LEAD_IN - 1) * LEAD_IN };
        Some(Self { first, reach: step, ..Self::new((thread.block, thread.warp), why) })
    }

    /// One that starts at the same step as another only lengthens that.
    pub fn add_to(self, windows: &mut Vec<Self>) {
        let start = |it: &Self| (it.block, it.warp, it.first);
        match windows.iter_mut().find(|other| start(other) == start(&self)) {
            Some(other) => other.reach = other.reach.max(self.reach),
            None => windows.push(self),
        }
    }
}
