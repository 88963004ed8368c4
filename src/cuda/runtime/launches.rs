//! A launch as the program asks for it, and whether a GPU would take it.

use std::collections::HashMap;

use super::calls::calls;
use super::modules::Kernel;
use super::order::Stream;
use super::queue::Task;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::base::number::from_bytes;
use crate::engine::{Buffer, BufferId, FindingKind, Launch, LaunchConfig, check_shape};
use crate::ir::Parameter;
use crate::timing::Demand;

const COOPERATIVE: &str = "cudaLaunchCooperativeKernel";

/// The error, with why a GPU would refuse the launch too.
type Refused = (Error, Option<String>);

#[derive(Default)]
pub struct Launches {
    /// As `CUDA_LAUNCH_BLOCKING` asks.
    pub are_blocking: bool,
    /// Whether any has called `malloc`, after which the heap keeps its size.
    pub have_used_heap: bool,
    count: u64,
    /// Each thread's refused launches since it last asked for an error.
    unnoticed: Vec<(u64, Frames, String, Error)>,
    /// Where each stream's cooperative grids synchronise.
    workspaces: HashMap<Stream, BufferId>,
}

impl Launches {
    pub fn notice(&mut self, thread: u64) {
        self.unnoticed.retain(|(own, ..)| *own != thread);
    }
}

calls! {
    enum LaunchCall {
        "cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => Start {
            kernel: u64, arguments: u64, shared: u64, stream: u64, grid_x: u32, grid_y: u32,
            grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        },
    }
}

impl Runtime<'_> {
    pub(super) fn launch_call(&mut self, call: &Call) -> Option<Answer> {
        LaunchCall::decode(&call.name, &call.words).map(|it| self.launch(call, it))
    }

    fn launch(&mut self, call: &Call, decoded: LaunchCall) -> Answer {
        let LaunchCall::Start {
            kernel,
            arguments,
            shared,
            stream,
            grid_x,
            grid_y,
            grid_z,
            block_x,
            block_y,
            block_z,
        } = decoded;
        let kernel = self.kernel(call, kernel)?;
        let config = LaunchConfig {
            parameters: self.read_arguments(&kernel, arguments).ok_or(Error::INVALID_VALUE)?,
            sms: self.device.timer.machine.sms as u32,
            grid_id: self.launches.count + 1,
            stack_limit: Some(self.limits.stack as u32),
            ..self.device.config(kernel.id, [grid_x, grid_y, grid_z], [block_x, block_y, block_z])
        };
        let stream = self
            .stream(call, stream)
            .map_err(|error| (error, Some("its stream does not exist".into())));
        let admitted = stream
            .and_then(|stream| Ok((stream, self.admit(call, &kernel, config, (shared, stream))?)));
        let (stream, launch) =
            admitted.map_err(|refused| self.note_refused(call, &kernel, refused))?;
        self.launches.count += 1;
        self.launches.have_used_heap |= launch.uses_heap();
        let done = self.enqueue(call, stream, Task::Launch(Box::new(launch)));
        if self.launches.are_blocking { self.finish_with_wait(call, done, true) } else { Ok(()) }
    }

    /// `list` has a pointer to each.
    fn read_arguments(&mut self, kernel: &Kernel, list: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for (at, parameter) in (0..).zip(&kernel.function().parameters) {
            let Parameter::Memory(parameter) = *parameter else { continue };
            let parameter = kernel.loaded.module.variable(parameter);
            let value = from_bytes(&self.read_host(list.wrapping_add(8 * at), 8)?);
            bytes.resize(parameter.offset as usize, 0);
            bytes.extend(self.read_host(value, parameter.bytes.unwrap_or(0) as usize)?);
        }
        Some(bytes)
    }

    fn note_refused(&mut self, call: &Call, kernel: &Kernel, (error, why): Refused) -> Error {
        // Unlike `<<<>>>`, a cooperative launch hands its error to the program.
        let is_new = call.name != COOPERATIVE
            && self.launches.unnoticed.iter().all(|(_, frames, ..)| *frames != call.frames);
        if let Some(why) = why.filter(|_| is_new) {
            let name = kernel.function().display_name();
            let why = format!("the launch of `{name}` fails unnoticed: {why}");
            self.launches.unnoticed.push((call.thread, call.frames, why, error));
        }
        error
    }

    fn admit(
        &mut self,
        call: &Call,
        kernel: &Kernel,
        mut config: LaunchConfig,
        (shared, stream): (u64, Stream),
    ) -> Result<Launch, Refused> {
        if let Err(why) = check_shape(kernel.function(), &config) {
            let is_kernels_own = check_shape(&Default::default(), &config).is_ok();
            let is_plain_value = is_kernels_own || self.toolkit >= 13;
            return Err((
                if is_plain_value { Error::INVALID_VALUE } else { Error::INVALID_CONFIGURATION },
                Some(why.message),
            ));
        }
        if call.name == COOPERATIVE {
            config.workspace = self.workspace_for(call, kernel, &config, (shared, stream))?;
        }
        let mut launch =
            self.prepare(call, kernel, config.clone()).map_err(|error| (error, None))?;
        let allowed = self.allowance(kernel.address, launch.shared_bytes().into());
        if shared > allowed {
            let most = self.most_shared().saturating_sub(launch.shared_bytes().into());
            let mut why = format!(
                "it asks for {shared} bytes of dynamic shared memory, and may have {allowed}"
            );
            if shared <= most {
                why += " until `cudaFuncSetAttribute` raises its `cudaFuncAttributeMaxDynamicSharedMemorySize`";
            }
            return Err((Error::INVALID_VALUE, Some(why)));
        } else if shared > 0 {
            config.shared_bytes = shared as u32;
            launch = self.prepare(call, kernel, config).map_err(|error| (error, None))?;
        }
        self.require_room(&launch).map_err(|why| (Error::OUT_OF_RESOURCES, Some(why)))?;
        Ok(launch)
    }

    fn require_room(&self, launch: &Launch) -> Result<(), String> {
        let timer = &self.device.timer;
        // An estimate of the registers always fits, and takes time to make.
        if launch.function().resources.is_some() || timer.registers.is_some() {
            let demand = Demand::of(launch, &timer.machine, timer.registers);
            let (Demand { threads, registers, .. }, most) = (demand, self.most_threads(demand));
            if threads > most.into() {
                return Err(format!(
                    "a block has {threads} threads, and at {registers} registers each there is room for \
                     {most}; use smaller blocks, or `__launch_bounds__({threads})`"
                ));
            }
        }
        let admitted = if self.is_timed() { timer.admit(launch) } else { Ok(()) };
        admitted.map_err(|why| format!("{}; {}", why.message, why.notes.concat()))
    }

    /// A cooperative grid must be on the machine all at once.
    fn workspace_for(
        &mut self,
        call: &Call,
        kernel: &Kernel,
        config: &LaunchConfig,
        (shared, stream): (u64, Stream),
    ) -> Result<u64, Refused> {
        let threads = config.block.iter().product();
        let each =
            self.occupancy(call, kernel.address, threads, shared).map_err(|error| (error, None))?;
        let most = each * self.device.timer.machine.sms;
        if config.grid.map(u64::from).iter().product::<u64>() > most {
            let why = format!("only {most} of its blocks fit on this machine at once");
            return Err((Error::GRID_TOO_LARGE, Some(why)));
        }
        let memory = &mut self.device.memory;
        let known = self.launches.workspaces.get(&stream).copied();
        let id = known
            .map_or_else(|| memory.allocate(workspace()), Ok)
            .map_err(|_| (Error::OUT_OF_MEMORY, None))?;
        self.launches.workspaces.insert(stream, id);
        Ok(memory.address(id))
    }

    pub(super) fn report_unnoticed_launches(&mut self) {
        for (_, frames, why, error) in std::mem::take(&mut self.launches.unnoticed) {
            let advice = format!(
                "the kernel did not run; `cudaGetLastError()` would have returned {}",
                error.words().0
            );
            self.blame_or_warn(
                FindingKind::FailedLaunch,
                &frames,
                Diagnostic::new(why).help(advice),
                &[],
            );
        }
    }
}

fn workspace() -> Buffer {
    Buffer {
        name: "grid_barrier".into(),
        element: warpstep_isa::Type::U32,
        shape: vec![2],
        bytes: vec![0; 8].into(),
        initialized: true,
    }
}
