//! The execution core. It does no I/O, reads no clock and knows nothing of CUDA.
//!
//! Each folder imports only those before it: `costs`, `results`, `memory`, `compile`, `warp`, `exec`,
//! `schedule`.

mod compile;
mod costs;
mod exec;
mod memory;
mod results;
mod schedule;
mod warp;

pub use compile::config::{LaunchConfig, check_shape};
pub use compile::launch::Launch;
pub use compile::loaded::LoadedModule;
pub use compile::rules::{First, Reconvergence, Rules};
pub use compile::uniformity::{Uniformity, uniformity};
pub use exec::context::{Context, Pause, Slice};
pub use exec::counting::{Profile, RawCounters};
pub use exec::deadlock::whereabouts;
pub use exec::naming::{NamedArray, declared_type, variable_name};
pub use exec::observer::{Both, Observer, ParallelObserver, Scene, Step};
pub use exec::pacing::{Pacer, PacingLog};
pub use exec::peek::{Peek, Spot};
pub use memory::bytes::{Bytes, Mapping};
pub use memory::coalesce;
pub use memory::forwarding::StoreForwarding;
pub use memory::global::{Buffer, Memory};
pub use memory::journal::Pages;
pub use memory::store_buffer::StoreBuffer;
pub use results::event::{Access, AccessKind, BufferId, Change, Target};
pub use results::finding::{Finding, FindingKind, Place};
pub use results::place::{Pc, Thread, lane_list};
pub use schedule::grid::{Grid, Stage, run};
pub use schedule::outcome::{OnProgress, Outcome, Progress};
pub use schedule::pool::Jobs;
pub use schedule::rehearsal::{Rehearsal, Writes, observe, observe_in_parallel, rehearse, replay};
pub use warp::block::Block;
pub use warp::reconvergence::{Frame, Path, Wait};
pub use warp::state::Warp;
