//! Runs a grid's blocks on parallel SMs, with the same outcome for any number of host threads.
//!
//! Work goes in rounds. In the parallel phase global memory is frozen, and each SM logs its writes.
//! The logs are committed in SM order. A warp that must see other blocks' writes (an atomic whose
//! result is used, a volatile or acquiring load) parks, and runs in the serial phase that follows.
//! Nothing about a round depends on the host.

pub mod commit;
pub mod grid;
pub mod outcome;
pub mod pool;
pub mod position;
pub mod rehearsal;
pub mod sm;
pub mod spinning;
pub mod watchdog;
pub mod work;
