//! The host threads. They change how soon a round is done, and never what it does.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::base::limits;

/// Less work than this is not worth waking other threads for.
pub const WORTH_SHARING: u64 = 1 << 15;

/// The same for a first round, whose work is not known.
pub const WARPS_WORTH_SHARING: u64 = 128;

/// Host threads to run launches on. A clone has the same threads.
#[derive(Clone)]
pub struct Jobs {
    pub(super) count: usize,
    pool: Arc<OnceLock<Option<rayon::ThreadPool>>>,
}

impl Jobs {
    /// `None` for one per core. The threads start when a launch first has use for them.
    pub fn new(count: Option<usize>) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Self { count: count.unwrap_or_else(cores).clamp(1, limits::SMS), pool: Default::default() }
    }

    pub(super) fn for_each<T: Send>(
        &self,
        share: bool,
        items: Vec<T>,
        work: impl Fn(T) + Sync + Send,
    ) {
        let start = || rayon::ThreadPoolBuilder::new().num_threads(self.count).build().ok();
        let share = share && self.count > 1 && items.len() > 1;
        match share.then(|| self.pool.get_or_init(start).as_ref()).flatten() {
            Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).for_each(work)),
            None => items.into_iter().for_each(work),
        }
    }
}
