//! A launch that the caller advances.

use std::fmt;
use std::sync::Arc;

use super::device::{Device, trust};
use super::error::{Error, within_memory};
use super::launch::Launch;
use crate::device;
use crate::runner::Report;

/// A launch that runs only when it is advanced. It borrows nothing, so the caller can draw a frame,
/// read a buffer or give up in between. Dropping it leaves memory as it is then.
#[must_use = "nothing runs until it is advanced"]
pub struct Running {
    /// `None` once it has given its report.
    inner: Option<device::Running>,
    finished_blocks: u64,
    buffers: Arc<()>,
}

impl Device {
    /// Prepares a launch, and runs none of it. It can be neither checked nor timed.
    pub fn start(&mut self, launch: &Launch) -> Result<Running, Error> {
        if launch.is_checked || launch.is_timed {
            return Err(Error::new("only `launch` and `observe` check or time a launch".into()));
        }
        let inner = device::Running::new(&launch.spec.kernel.0, self.prepare(launch)?);
        Ok(Running { inner: Some(inner), finished_blocks: 0, buffers: self.buffers.clone() })
    }
}

impl Running {
    /// Runs a few milliseconds of it, on the device that started it. Gives the report that
    /// [`Device::launch`] would have, once it has ended.
    pub fn advance(&mut self, device: &mut Device) -> Result<Option<Report>, Error> {
        if !Arc::ptr_eq(&self.buffers, &device.buffers) {
            let why = "the launch was started on another device, or before a buffer was freed";
            return Err(Error::new(why.into()));
        }
        let mut inner =
            self.inner.take().ok_or_else(|| Error::new("the launch has ended".into()))?;
        let device::Device { memory, jobs, .. } = &mut device.session.device;
        within_memory(|| {
            let goes_on = inner.advance(memory, jobs);
            trust(memory, inner.written());
            self.finished_blocks = inner.finished_blocks();
            if goes_on {
                self.inner = Some(inner);
                return Ok(None);
            }
            let (launch, outcome) = inner.finish();
            let mut report = Report::default();
            report.add_output(&outcome.output);
            report.findings.extend(outcome.fault);
            report.launches.push(launch);
            Ok(Some(report))
        })
    }

    /// How many of its blocks have finished.
    pub fn finished_blocks(&self) -> u64 {
        self.finished_blocks
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Running")
            .field("finished_blocks", &self.finished_blocks)
            .finish_non_exhaustive()
    }
}
