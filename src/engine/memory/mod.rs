//! Global memory, the SMs' store buffers, and what a warp's addresses cost.

pub mod address;
pub mod cells;
pub mod coalesce;
pub mod forwarding;
pub mod global;
pub mod inline_cache;
pub mod journal;
pub mod prefetch;
mod prefix_sums;
pub mod shape;
pub mod store_buffer;
