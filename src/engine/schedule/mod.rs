//! Runs a grid's blocks on parallel SMs, with the same outcome for any number of host threads.
//!
//! Work goes in rounds. In the parallel phase global memory is frozen, and each SM logs its writes.
//! The logs are committed in SM order. A warp that must see other blocks' writes (an atomic whose
//! result is used, a volatile or acquiring load) parks, and runs in the serial phase that follows.
//! Nothing about a round depends on the host.
//!
//! A fence need not park, since a log is committed whole and in order. An atomic whose result is unused
//! is logged as an update, so histograms stay parallel.
//!
//! An SM's turn ends when its fuel is spent. Logged bytes cost fuel too, which bounds the logs. Each
//! SM is given as many blocks at a time as the earlier ones suggest will fill a turn. When the resident
//! blocks only poll, more are admitted, up to the 4,224 that an H200 holds, so grid-wide barriers work.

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
