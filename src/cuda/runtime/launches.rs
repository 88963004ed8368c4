//! Launches, and what can be asked and set of a kernel.

use std::collections::{BTreeMap, HashMap};

use super::calls::calls;
use super::device::SHARED_WITHOUT_ASKING;
use super::{Answer, Call, Error, Frames, Runtime};
use crate::base::diagnostic::{Diagnostic, plural};
use crate::base::limits;
use crate::device::{Device, Execution};
use crate::engine::{
    Buffer, BufferId, Finding, FindingKind, Launch, LaunchConfig, Memory, Pages, check_shape,
};
use crate::ir::{FunctionId, Parameter};
use crate::runner::Report;
use crate::timing::{Demand, Occupancy};

/// Later launches of a kernel are only counted, so that a loop of them does not flood the screen.
const SHOWN_OF_EACH: u64 = 3;
const COOPERATIVE: &str = "cudaLaunchCooperativeKernel";
const MAX_DYNAMIC_SHARED: u32 = 8;
const PREFERRED_CARVEOUT: u32 = 9;

/// A launch as the program asks for it. The first two are addresses in the program.
struct Request {
    kernel: u64,
    arguments: u64,
    shared: u64,
    stream: u64,
    grid: [u32; 3],
    block: [u32; 3],
}

/// The error, with why a GPU would refuse the launch too.
type Refused = (Error, Option<String>);

#[derive(Default)]
pub struct Launches {
    /// The `printf` text that waits for the host to synchronise.
    pub unprinted: Vec<u8>,
    counts: BTreeMap<FunctionId, u64>,
    /// The dynamic shared memory that each kernel has asked to be allowed.
    allowances: HashMap<FunctionId, u64>,
    /// Each thread's refused launches since it last asked for an error.
    unnoticed: Vec<(u64, Frames, String, Error)>,
    workspace: Option<BufferId>,
}

impl Launches {
    pub fn notice(&mut self, thread: u64) {
        self.unnoticed.retain(|(own, ..)| *own != thread);
    }
}

calls! {
    enum KernelCall {
        "cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => Start {
            kernel: u64, arguments: u64, shared: u64, stream: u64, grid_x: u32, grid_y: u32,
            grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        },
        "cudaGetSymbolAddress" => SymbolAddress { result: u64, symbol: u64 },
        "cudaGetSymbolSize" => SymbolSize { result: u64, symbol: u64 },
        "cudaFuncGetAttributes" => Attributes { result: u64, kernel: u64 },
        "cudaFuncSetAttribute" => SetAttribute { kernel: u64, number: u32, value: u32 },
        "cudaFuncSetCacheConfig" | "cudaFuncSetSharedMemConfig" => Prefer { kernel: u64 },
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
        | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => MostBlocks {
            result: u64, kernel: u64, threads: u32, shared: u64,
        },
    }
}

impl Runtime<'_> {
    pub(super) fn kernel_call(&mut self, call: &Call) -> Option<Answer> {
        use KernelCall::*;
        Some(match KernelCall::decode(&call.name, &call.words)? {
            Start {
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
            } => {
                let grid = [grid_x, grid_y, grid_z];
                let block = [block_x, block_y, block_z];
                self.launch(call, Request { kernel, arguments, shared, stream, grid, block })
            }
            SymbolAddress { result, symbol } => self
                .symbol(call, symbol)
                .and_then(|id| self.put(result, self.device.memory.address(id))),
            SymbolSize { result, symbol } => self
                .symbol(call, symbol)
                .and_then(|id| self.put(result, self.device.memory.buffer(id).bytes.len() as u64)),
            Attributes { result, kernel } => self.attributes(call, result, kernel),
            SetAttribute { kernel, number: MAX_DYNAMIC_SHARED, value } => {
                self.demand(call, kernel, 1).and_then(|(id, demand)| {
                    if demand.shared_bytes + u64::from(value) > self.most_shared() {
                        return Err(Error::INVALID_VALUE);
                    }
                    self.launches.allowances.insert(id, value.into());
                    Ok(())
                })
            }
            // Preferences, which a GPU may ignore too.
            SetAttribute { kernel, number: PREFERRED_CARVEOUT, .. } | Prefer { kernel } => {
                self.kernel(call, kernel).map(drop)
            }
            SetAttribute { .. } => return None,
            MostBlocks { result, kernel, threads, shared } => self
                .occupancy(call, kernel, threads, shared)
                .and_then(|blocks| self.put(result, blocks as u32)),
        })
    }

    /// What a block of so many threads needs, without any dynamic shared memory.
    fn demand(&mut self, call: &Call, address: u64, threads: u32) -> Answer<(FunctionId, Demand)> {
        let id = self.kernel(call, address)?;
        let block = self.loaded.module.function(id).required_block.unwrap_or([1; 3]);
        let kernel = self.loaded.prepare(self.device.config(id, [1; 3], block));
        let kernel = kernel.or_else(|why| self.refuse(call, why))?;
        let timer = &self.device.timer;
        Ok((id, Demand::of_block(&kernel, threads, &timer.machine, timer.registers)))
    }

    fn allowance(&self, id: FunctionId, fixed: u64) -> u64 {
        self.launches
            .allowances
            .get(&id)
            .copied()
            .unwrap_or(SHARED_WITHOUT_ASKING.min(self.most_shared()).saturating_sub(fixed))
    }

    fn attributes(&mut self, call: &Call, result: u64, kernel: u64) -> Answer {
        let (id, demand) = self.demand(call, kernel, limits::BLOCK_THREADS)?;
        let function = self.loaded.module.function(id);
        let threads = function.max_threads.unwrap_or(limits::BLOCK_THREADS);
        let target = function.target.unwrap_or(0);
        let sizes = [demand.shared_bytes, 0, function.frame_bytes.into()];
        let counts = [
            threads,
            demand.registers as u32,
            target,
            target,
            0,
            self.allowance(id, demand.shared_bytes) as u32,
            u32::MAX,
        ];
        self.put(result, sizes).and_then(|()| self.put(result + 24, counts))
    }

    fn occupancy(&mut self, call: &Call, address: u64, threads: u32, dynamic: u64) -> Answer<u64> {
        (threads as i32 > 0).then_some(()).ok_or(Error::INVALID_VALUE)?;
        let (id, demand) = self.demand(call, address, threads)?;
        if threads > limits::BLOCK_THREADS || dynamic > self.allowance(id, demand.shared_bytes) {
            return Ok(0);
        }
        let demand = Demand { shared_bytes: demand.shared_bytes + dynamic, ..demand };
        Ok(Occupancy::new(&self.device.timer.machine, demand, None).blocks_per_sm)
    }

    fn launch(&mut self, call: &Call, request: Request) -> Answer {
        let id = self.kernel(call, request.kernel)?;
        let module = self.loaded.module.clone();
        let mut launch = self.device.config(id, request.grid, request.block);
        for (at, parameter) in (0..).zip(&module.function(id).parameters) {
            let Parameter::Memory(parameter) = *parameter else { continue };
            let parameter = module.variable(parameter);
            let value = self.link.read_word(request.arguments + 8 * at);
            let bytes = value
                .and_then(|value| self.link.read_vec(value, parameter.bytes.unwrap_or(0) as usize));
            launch.parameters.resize(parameter.offset as usize, 0);
            launch.parameters.extend(bytes.ok_or(Error::INVALID_VALUE)?);
        }
        match self.admit(call, launch, request) {
            // A device that has faulted runs nothing more, though the host does not know yet.
            Ok(kernel) if self.errors.pending.is_none() => self.run(call, kernel),
            Ok(_) => Ok(()),
            Err((error, why)) => {
                let why = why.map(|why| {
                    format!(
                        "the launch of `{}` fails unnoticed: {why}",
                        module.function(id).display_name()
                    )
                });
                // Unlike `<<<>>>`, this call hands its error to the program.
                let is_new = call.name != COOPERATIVE
                    && self.launches.unnoticed.iter().all(|(_, frames, ..)| *frames != call.frames);
                self.launches.unnoticed.extend(
                    why.filter(|_| is_new).map(|why| (call.thread, call.frames, why, error)),
                );
                Err(error)
            }
        }
    }

    fn admit(
        &mut self,
        call: &Call,
        launch: LaunchConfig,
        Request { kernel, shared, stream, .. }: Request,
    ) -> Result<Launch, Refused> {
        let id = launch.kernel;
        let module = self.loaded.module.clone();
        self.stream(stream).map_err(|error| (error, Some("its stream does not exist".into())))?;
        if let Err(why) = check_shape(module.function(id), &launch) {
            let is_kernels_own = check_shape(&Default::default(), &launch).is_ok();
            let is_plain_value = is_kernels_own || self.toolkit >= 13;
            return Err((
                if is_plain_value { Error::INVALID_VALUE } else { Error::INVALID_CONFIGURATION },
                Some(why.message),
            ));
        }
        let mut launch =
            LaunchConfig { shared_bytes: shared.min(self.most_shared()) as u32, ..launch };
        if call.name == COOPERATIVE {
            launch.workspace = self.workspace_for(call, kernel, &launch)?;
        }
        let prepare = |this: &mut Self, launch| {
            this.loaded
                .prepare(launch)
                .or_else(|why| this.refuse(call, why))
                .map_err(|error| (error, None))
        };
        let mut kernel = prepare(self, LaunchConfig { shared_bytes: 0, ..launch.clone() })?;
        let allowed = self.allowance(id, kernel.shared_bytes().into());
        if shared > allowed {
            let why = format!(
                "it asks for {shared} bytes of dynamic shared memory, and may have {allowed}"
            );
            return Err((Error::INVALID_VALUE, Some(why)));
        } else if shared > 0 {
            kernel = prepare(self, launch)?;
        }
        if let Some(Err(why)) = self.is_timed().then(|| self.device.timer.admit(&kernel)) {
            return Err((
                Error::OUT_OF_RESOURCES,
                Some(format!("{}; {}", why.message, why.notes.concat())),
            ));
        }
        Ok(kernel)
    }

    /// A cooperative grid must be on the machine all at once.
    fn workspace_for(
        &mut self,
        call: &Call,
        kernel: u64,
        launch: &LaunchConfig,
    ) -> Result<u64, Refused> {
        let threads = launch.block.iter().product();
        let shared = launch.shared_bytes.into();
        let each = self.occupancy(call, kernel, threads, shared).map_err(|error| (error, None))?;
        let most = each * self.device.timer.machine.sms;
        if launch.grid.map(u64::from).iter().product::<u64>() > most {
            let why = format!("only {most} of its blocks fit on this machine at once");
            return Err((Error::GRID_TOO_LARGE, Some(why)));
        }
        let workspace = || Buffer {
            name: "grid_barrier".into(),
            element: warpstep_isa::Type::U32,
            shape: vec![2],
            bytes: vec![0; 8].into(),
            initialized: true,
        };
        let memory = &mut self.device.memory;
        self.launches.workspace =
            self.launches.workspace.or_else(|| memory.allocate(workspace()).ok());
        self.launches.workspace.map(|id| memory.address(id)).ok_or((Error::OUT_OF_MEMORY, None))
    }

    fn is_timed(&self) -> bool {
        self.executor.times() || self.times_launches
    }

    fn run(&mut self, call: &Call, launch: Launch) -> Answer {
        self.note_addresses(&launch.config.parameters);
        let reaches_mapped = self.fetch_mapped();
        let name = launch.function().display_name();
        let is_timed = self.is_timed();
        let mut execute = |device: &mut Device| {
            device.execute(&name, &launch, is_timed, self.executor, self.sink)
        };
        let ((mut report, Execution { outcome, findings, .. }), before) = match reaches_mapped {
            true => Memory::record_in(&mut self.device, |device| &mut device.memory, execute),
            false => (execute(&mut self.device), Pages::default()),
        };
        self.return_mapped(&before);
        self.streams.pass(&report, &self.device.timer.machine);
        self.launches.unprinted.extend(outcome.output);

        let count = self.launches.counts.entry(launch.config.kernel).or_default();
        *count += 1;
        let shown = (*count <= SHOWN_OF_EACH).then(|| self.lines.fold(&report));
        self.sink.end_progress();
        shown.iter().for_each(|shown| self.sink.launched(&self.lines.sources, shown, b""));
        if !self.keeps_lines {
            report.lines = Vec::new();
        }
        let Report { launches, abandoned, .. } = &mut self.report;
        launches.push(report);
        *abandoned = outcome.abandoned;
        let fatal = outcome.fault.into_iter().map(|fault| (fault, true));
        let index = launches.len() - 1;
        for (mut finding, is_fatal) in findings.into_iter().map(|it| (it, false)).chain(fatal) {
            finding.occasion.launch = Some(index);
            self.errors.pending = self.errors.pending.or(Error::of_finding(finding.kind, is_fatal));
            self.report_finding(call, finding);
        }
        Ok(())
    }

    /// A bad address may be the host's fault. What an earlier launch also did is only counted.
    fn report_finding(&mut self, call: &Call, mut finding: Finding) {
        let access = finding.access.filter(|_| finding.kind == FindingKind::OutOfBounds);
        let address = access.map(|access| access.address);
        let freed = address
            .and_then(|address| self.allocation_at(address))
            .and_then(|(id, it, _)| Some((id, it.freed?)));
        let what = access.map(|access| access.to_string()).unwrap_or_default();
        self.lines.restate(&mut finding, &self.loaded.module);
        let mut diagnostic = finding.diagnostic.clone();
        if let Some((id, freed)) = freed {
            finding.kind = FindingKind::UseAfterFree;
            finding.message = format!("{what} in `{}`, which has been freed", self.name_of(id));
            diagnostic = self
                .at_call(&freed, "freed here", diagnostic)
                .help("free it after the last launch that uses it");
        } else if finding.buffer.is_none()
            && address.is_some_and(|address| self.link.read(address, &mut [0]))
        {
            finding.kind = FindingKind::HostPointer;
            finding.message = format!("{what} through a host pointer");
            finding.access = None;
            diagnostic = self
                .at_call(&call.frames, "launched here", diagnostic)
                .help("give the kernel memory from cudaMalloc or cudaMallocManaged");
        }
        diagnostic.message = finding.message.clone();
        diagnostic.code = Some(finding.kind.name());
        let places = |it: &Finding| {
            (
                it.kind,
                it.place.file.clone(),
                it.place.line,
                it.other.as_ref().map(|other| other.line),
            )
        };
        match self.report.findings.iter_mut().find(|earlier| places(earlier) == places(&finding)) {
            Some(earlier) => earlier.count += finding.count,
            None => self.add(Finding { diagnostic, ..finding }),
        }
    }

    pub(super) fn conclude_launches(&mut self) {
        let mut notes = Vec::new();
        for (_, frames, why, error) in std::mem::take(&mut self.launches.unnoticed) {
            let advice = format!(
                "the kernel did not run; `cudaGetLastError()` would have returned {}",
                error.words().0
            );
            let diagnostic = Diagnostic::new(why).help(advice);
            match self.executor.checks() {
                true => self.blame(FindingKind::FailedLaunch, &frames, diagnostic, &[]),
                false => notes.push(self.at_call(&frames, "", diagnostic)),
            }
        }
        if !self.launches.unprinted.is_empty() {
            let lost = plural(
                self.launches.unprinted.split_inclusive(|&byte| byte == b'\n').count(),
                "line",
            );
            let lost = Diagnostic::new(format!(
                "the program ended before it was given {lost} from a kernel's printf"
            ));
            notes.push(lost.help("call `cudaDeviceSynchronize()` after the launch"));
        }
        notes.into_iter().for_each(|note| {
            self.sink.tell(&Diagnostic { is_warning: true, ..*note }, &self.lines.sources)
        });
    }

    /// How many launches were not shown.
    pub fn launches_left_out(&self) -> u64 {
        self.launches.counts.values().map(|count| count.saturating_sub(SHOWN_OF_EACH)).sum()
    }
}
