//! The interpreter: one block at a time, a warp at a time.

pub mod access;
pub mod addressing;
pub mod atomics;
pub mod barrier;
pub mod branching;
pub mod cached_access;
pub mod calls;
pub mod collective;
pub mod context;
pub mod control;
pub mod counting;
pub mod data;
pub mod deadlock;
pub mod group;
pub mod head_start;
pub mod inner_loop;
pub mod lockstep;
pub mod matrix;
pub mod observer;
pub mod pacing;
pub mod print;
pub mod run_out;
pub mod stepping;
pub mod storage;
pub mod traffic;
mod turns;
