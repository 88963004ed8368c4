//! Sorts the lanes of a warp into those that go the same way.

use warpstep_isa::lanes::{Mask, each, mask_of};

/// The lanes grouped by a key, lowest lane first.
pub fn group_by<K: PartialEq + Copy>(
    mut lanes: Mask,
    key: impl Fn(usize) -> K,
) -> impl Iterator<Item = (K, Mask)> {
    std::iter::from_fn(move || {
        let first = key(each(lanes).next()?);
        let group = mask_of(|lane| lanes >> lane & 1 == 1 && key(lane) == first);
        lanes &= !group;
        Some((first, group))
    })
}
