//! The orders that `--shuffle` gives. Each follows from the seed and a place alone, so a run repeats.

use warpstep_isa::lanes::WARP;

const ROUNDS: u64 = 8;

/// SplitMix64's finaliser, over each word in turn. Stored snapshots depend on it.
pub fn mix(words: &[u64]) -> u64 {
    words.iter().fold(0, |state: u64, word| {
        let mixed = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    })
}

/// An order of the numbers under `count`, which takes no memory however many they are.
///
/// It is a swap-or-not shuffle: each round pairs every number with another, and swaps some pairs. A
/// round is its own inverse.
#[derive(Clone, Copy)]
pub struct Permutation {
    pub key: u64,
    pub count: u64,
}

impl Permutation {
    /// The number that comes at this position.
    pub fn at(self, position: u64) -> u64 {
        (0..ROUNDS).fold(position, |number, round| self.swap(number, round))
    }

    pub fn position_of(self, number: u64) -> u64 {
        (0..ROUNDS).rev().fold(number, |number, round| self.swap(number, round))
    }

    fn swap(self, number: u64, round: u64) -> u64 {
        let partner = (mix(&[self.key, round]) % self.count + self.count - number) % self.count;
        if mix(&[self.key, round, number.max(partner)]) & 1 == 1 { partner } else { number }
    }
}

/// The order in which the lanes of one instruction take effect.
#[derive(Clone, Copy)]
pub struct LaneOrder([u8; WARP]);

impl LaneOrder {
    pub fn new(key: u64) -> Self {
        let mut lanes = std::array::from_fn(|lane| lane as u8);
        for last in 1..WARP {
            lanes.swap(last, (mix(&[key, last as u64]) % (last as u64 + 1)) as usize);
        }
        Self(lanes)
    }

    pub fn of(self, lanes: u32) -> impl Iterator<Item = usize> {
        self.0.into_iter().map(usize::from).filter(move |lane| lanes >> lane & 1 == 1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Permutation;

    #[test]
    fn a_permutation_has_an_inverse_and_seeds_give_every_order() {
        for count in [1, 2, 7, 64, 1000] {
            let permutation = Permutation { key: count, count };
            assert!((0..count).all(|at| permutation.position_of(permutation.at(at)) == at));
        }
        let order = |key| [0, 1, 2, 3].map(|at| Permutation { key, count: 4 }.at(at));
        assert_eq!((0..300).map(order).collect::<BTreeSet<_>>().len(), 24);
    }
}
