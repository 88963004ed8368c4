//! `--first`: which side of a divergent branch runs first.
//!
//! It orders the entries that a stack pushes. Under the other models, the side that it prefers is
//! *favoured*: it runs ahead of earlier lanes, until it gets to the join or has to wait.

use warpstep_isa::lanes::Mask;

use super::paths::{Favour, Path, Paths, Wait};
use crate::engine::compile::image::{Edge, Site};
use crate::engine::compile::rules::{First, Reconvergence};
use crate::engine::results::place::Pc;

const MOST_FAVOURS: usize = 128;

impl Favour {
    fn is_for(self, path: &Path) -> bool {
        path.lanes & self.lanes != 0
            && path.position().nth(self.depth).is_some_and(|rank| rank < self.until)
    }
}

impl Paths {
    /// Puts the groups in the order that `--first` asks for. Those that it does not tell apart stay
    /// in theirs.
    #[cold]
    pub(super) fn prefer(&mut self, groups: &mut [(Edge, Mask)], pc: Pc, site: &Site) {
        groups.sort_by_key(|&(edge, lanes)| match self.first {
            First::Earliest => 0,
            First::Taken => u32::from(edge.pc == pc + 1),
            First::Fallthrough => u32::from(edge.pc != pc + 1),
            First::Fewest => lanes.count_ones(),
            First::Most => lanes.count_zeros(),
        });
        if self.model != Reconvergence::Stack {
            let depth = self.top().calls.len();
            // Lanes that merge again before their join could otherwise pile up favours without end.
            self.favoured.drain(..self.favoured.len().saturating_sub(MOST_FAVOURS));
            let favour =
                |&(_, lanes): &(Edge, Mask)| Favour { lanes, depth, until: site.join_rank };
            self.favoured.extend(groups.iter().rev().map(favour));
        }
    }

    /// A favour that no ready path can use is gone for good.
    #[cold]
    pub(super) fn most_favoured(&mut self) -> Option<usize> {
        while let Some(&favour) = self.favoured.last() {
            let ready = self.list.iter().enumerate().filter(|(_, path)| path.wait == Wait::Ready);
            match ready
                .filter(|(_, path)| favour.is_for(path))
                .min_by(|(_, a), (_, b)| a.earlier(b))
            {
                Some((index, _)) => return Some(index),
                None => self.favoured.pop(),
            };
        }
        None
    }
}
