//! Runs a script's steps in order. Every subcommand that executes, and the library, comes here.

use std::sync::Arc;

use super::agenda::{Agenda, Planned, Task};
use super::data::{self, Array, Layout, Reader};
use super::{Report, arguments, expect, kernel, waivers};
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::{host_memory, limits, text};
use crate::device::{Device, Execution, Executor, Listener, Options};
use crate::engine::{
    Buffer, BufferId, Finding, FindingKind, First, Launch, LaunchConfig, LoadedModule,
    Reconvergence,
};
use crate::ir::Module;
use crate::ir::script::{Contents, LaunchSpec, Script, Step};
use crate::timing::GpuDescription;

/// A device with a file's module loaded.
pub struct Session {
    pub device: Device,
    pub module: Arc<Module>,
    pub loaded: Arc<LoadedModule>,
}

/// The bytes that a program's buffers and variables take, as far as its text says.
pub fn stated_memory(module: &Module, script: &Script) -> Fallible<u64> {
    let variables = module.variables.iter().filter_map(|variable| variable.bytes);
    let buffers = script.buffers.values().map(data::stated_bytes).collect::<Fallible<Vec<_>>>()?;
    Ok(variables.chain(buffers).fold(0, u64::saturating_add))
}

/// The model that a directive names.
pub fn model((name, span): &(String, Span)) -> Fallible<Reconvergence> {
    Reconvergence::parse(name).ok_or_else(|| {
        Diagnostic::at(*span, format!("`{name}` is not a reconvergence model"))
            .help("the models are `stack`, `independent` and `none`")
    })
}

fn first((name, span): &(String, Span)) -> Fallible<First> {
    First::parse(name).ok_or_else(|| {
        Diagnostic::at(*span, format!("`{name}` is not a side of a branch"))
            .help(format!("the sides are {}", First::ALL.map(First::name).join(", ")))
    })
}

impl Session {
    /// Takes the script's settings, and makes none of its buffers.
    pub fn new(module: Arc<Module>, script: &Script, mut options: Options) -> Fallible<Self> {
        if let Some(setting) = script.settings.get("reconvergence") {
            options.reconvergence.get_or_insert(model(setting)?);
        }
        if let Some(setting) = script.settings.get("first") {
            options.first.get_or_insert(first(setting)?);
        }
        options.shuffle = options.shuffle.or(script.shuffle);
        waivers::check(&module)?;
        let mut device = Device::new(options);
        let loaded = device.load(module.clone(), &|_| false)?;
        Ok(Self { device, module, loaded })
    }

    /// Takes the script's `.machine`, if it has one.
    pub fn load_machine(&mut self, script: &Script, read: &mut Reader<'_>) -> Fallible<()> {
        if let Some((name, span)) = script.settings.get("machine") {
            let found = GpuDescription::find(name, || text::decode(&read(*span, name)?));
            self.device.timer.machine = found.map_err(|error| error.or_at(*span))?;
        }
        Ok(())
    }

    /// Returns notes on what had to be assumed about data files.
    pub fn make_buffers(
        &mut self,
        script: &Script,
        read: &mut Reader<'_>,
    ) -> Fallible<Vec<String>> {
        let mut stated = 0;
        for spec in script.buffers.values() {
            stated += data::stated_bytes(spec)?;
            if stated > limits::GLOBAL_BYTES {
                let message = format!(
                    "this takes global memory past the limit of {} GiB",
                    limits::GLOBAL_BYTES >> 30
                );
                return Err(Diagnostic::at(spec.span, message));
            }
        }
        let mut notes = Vec::new();
        for (name, spec) in &script.buffers {
            let array = data::make(spec, read, &mut notes)?;
            let initialized = !matches!(spec.contents, Contents::Uninitialized);
            self.define(name, array, initialized).map_err(|why| Diagnostic::at(spec.span, why))?;
        }
        Ok(notes)
    }

    /// Makes a buffer. If the name is taken, as by a module variable, that gets the type and
    /// contents instead, and keeps its address.
    pub fn define(&mut self, name: &str, array: Array, initialized: bool) -> Result<(), String> {
        let Array { layout: Layout { element, shape }, bytes } = array;
        let bytes = crate::engine::Bytes::from(bytes);
        let Some(id) = self.device.memory.find(name) else {
            return self
                .device
                .memory
                .allocate(Buffer { name: name.into(), element, shape, bytes, initialized })
                .map(drop);
        };
        let buffer = self.device.memory.buffer_mut(id);
        if buffer.bytes.len() != bytes.len() {
            return Err(format!(
                "`{name}` is already declared with {} bytes, and this has {}",
                buffer.bytes.len(),
                bytes.len()
            ));
        }
        buffer.element = element;
        buffer.shape = shape;
        if initialized {
            buffer.bytes = bytes;
            buffer.initialized = true;
        }
        Ok(())
    }

    /// A buffer or a module variable.
    pub fn find(&self, name: &str) -> Fallible<BufferId> {
        data::find(&self.device.memory, name)
    }

    /// Every step is checked before the first one is taken. So an error means that nothing ran, or
    /// that the host ran out of memory.
    pub fn run(
        &mut self,
        steps: &[Step],
        executor: &mut dyn Executor,
        listener: &mut dyn Listener,
    ) -> Fallible<Report> {
        host_memory::catch(|| self.take_steps(steps, executor, listener))?
    }

    fn take_steps(
        &mut self,
        steps: &[Step],
        executor: &mut dyn Executor,
        listener: &mut dyn Listener,
    ) -> Fallible<Report> {
        let mut report = Report::default();
        let mut agenda = self.agenda(steps, executor.times())?;
        while let Some(task) = agenda.next(&self.device.memory) {
            match task {
                Task::Launch(planned) => {
                    if self.launch(&planned, executor, listener, &mut report)? {
                        report.expectations_abandoned =
                            if report.abandoned { agenda.checks_left() } else { 0 };
                        return Ok(report);
                    }
                }
                Task::Check(check) => match check.judge(&self.device.memory, &report) {
                    Ok(()) => report.expectations_met += 1,
                    Err(_) if check.needs_checker() && !executor.checks() => {
                        report.expectations_unchecked += 1;
                    }
                    Err(why) => {
                        let mut finding = expect::finding(why, &self.module.sources);
                        finding.occasion.launch = report.launches.len().checked_sub(1);
                        report.findings.push(finding);
                        executor.expectation_failed(&mut self.device.memory);
                    }
                },
                Task::Print(id) => listener.printed(self.device.memory.buffer(id)),
                Task::Endless(why) => {
                    report.findings.push(Finding::new(
                        FindingKind::StepLimit,
                        why,
                        &self.module.sources,
                    ));
                    return Ok(report);
                }
            }
        }
        if executor.checks() {
            report.unused_waivers = waivers::unused(&self.module, &report.warnings);
        }
        Ok(report)
    }

    pub(super) fn agenda<'a>(&self, steps: &'a [Step], times_all: bool) -> Fallible<Agenda<'a>> {
        Agenda::new(steps, &self.device, &|spec| self.prepare(spec), times_all)
    }

    /// Says what [`Self::run`] would refuse, and runs nothing.
    pub fn validate(&self, steps: &[Step], times_all: bool) -> Fallible<()> {
        self.agenda(steps, times_all).map(drop)
    }

    /// Finds a launch's kernel, and turns the names among its arguments into addresses.
    pub fn prepare(&self, spec: &LaunchSpec) -> Fallible<Launch> {
        let kernel = kernel::resolve(&self.module, &spec.kernel.0, spec.kernel.1)?;
        let address = |name: &str, span: Span| {
            Ok(self.device.memory.address(self.find(name).map_err(|error| error.or_at(span))?))
        };
        self.loaded.prepare(LaunchConfig {
            shared_bytes: spec.shared_bytes,
            parameters: arguments::pack(&self.module, kernel, spec, &address)?,
            ..self.device.config(kernel, spec.grid, spec.block)
        })
    }

    /// Makes another of the device's modules the one whose kernels are launched.
    pub fn choose(&mut self, loaded: Arc<LoadedModule>) {
        self.module = loaded.module.clone();
        self.loaded = loaded;
    }

    /// Says whether the run stops here.
    pub(super) fn launch(
        &mut self,
        Planned { spec, checks, is_repetition }: &Planned<'_, '_>,
        executor: &mut dyn Executor,
        listener: &mut dyn Listener,
        report: &mut Report,
    ) -> Fallible<bool> {
        let launch = self.prepare(spec).map_err(|error| error.or_at(spec.span))?;
        let is_timed = executor.times() || checks.iter().any(|check| check.needs_timing());
        let (mut launched, Execution { outcome, mut findings, .. }) =
            self.device.execute(&spec.kernel.0, &launch, is_timed, executor, listener);
        launched.is_repetition = *is_repetition;
        launched.statement = Some(spec.span);
        waivers::apply(&self.module, &mut findings, &mut report.warnings);

        let is_foreseen =
            |finding: &Finding| checks.iter().any(|check| check.foresees(finding.kind));
        let stopped =
            outcome.abandoned || outcome.fault.as_ref().is_some_and(|fault| !is_foreseen(fault));
        findings.extend(outcome.fault);
        findings.iter_mut().for_each(|it| it.occasion.launch = Some(report.launches.len()));
        let (foreseen, mut found): (_, Vec<_>) = findings.into_iter().partition(is_foreseen);
        launched.expected_findings = foreseen;
        listener.launched(&self.module.sources, &launched, &outcome.output);
        report.add_output(&outcome.output);
        for warning in found.extract_if(.., |it| it.diagnostic.is_warning) {
            report.warn(warning);
        }
        report.findings.extend(found);
        report.launches.push(launched);
        report.abandoned = outcome.abandoned;
        Ok(stopped)
    }
}
