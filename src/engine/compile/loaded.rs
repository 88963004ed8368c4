//! A module that has its addresses, and what is kept from one launch of its kernels to the next.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::config::{LaunchConfig, check_shape};
use super::image::Image;
use super::launch::{Launch, Plans};
use super::linked::Linked;
use super::lower::Analysis;
use crate::base::diagnostic::Fallible;
use crate::engine::memory::global::ModuleAddresses;
use crate::ir::{FunctionId, Module};

#[derive(Default)]
pub struct LoadedModule {
    pub module: Arc<Module>,
    pub addresses: Arc<ModuleAddresses>,
    kernels: Mutex<FxHashMap<FunctionId, Compiled>>,
}

struct Compiled {
    /// This and the analyses depend on no argument.
    image: Arc<Image>,
    analyses: Arc<OnceLock<Vec<Analysis>>>,
    /// A plan has the arguments folded into it, so only a launch like the latest can share that.
    latest: Option<(LaunchConfig, Arc<Plans>)>,
}

impl LoadedModule {
    pub fn new(module: Arc<Module>, addresses: ModuleAddresses) -> Self {
        Self { module, addresses: Arc::new(addresses), kernels: Mutex::default() }
    }

    /// Refuses a launch that is past a limit, or that could reach an unsupported instruction.
    /// An error about the launch itself has no span.
    pub fn prepare(&self, mut config: LaunchConfig) -> Fallible<Launch> {
        let function = self.module.function(config.kernel);
        function.refusal.clone().map_or(Ok(()), Err)?;
        check_shape(function, &config)?;

        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        let compiled = match kernels.entry(config.kernel) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Compiled {
                image: Arc::new(Image::new(&self.module, config.kernel)?),
                analyses: Arc::default(),
                latest: None,
            }),
        };
        if !compiled.image.reads_grid_id {
            // It differs for each launch, and would keep all from sharing a plan.
            config.grid_id = 0;
        }
        compiled.latest.take_if(|(latest, _)| *latest != config);
        let (_, plans) = compiled.latest.get_or_insert_with(|| (config.clone(), Arc::default()));
        Ok(Launch {
            linked: Linked::new(&self.module, &self.addresses, &compiled.image, config)?,
            analyses: compiled.analyses.clone(),
            plans: plans.clone(),
            is_inspectable: false,
            outside_writes: Arc::default(),
        })
    }
}
