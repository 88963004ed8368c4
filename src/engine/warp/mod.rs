//! The state of blocks and warps, and the three reconvergence models.

pub mod barriers;
pub mod block;
pub mod reconvergence;
pub mod stacks;
pub mod state;
