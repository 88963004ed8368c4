//! Says what a program needs that warpstep does not have: once, by its everyday name, at the user's line.

use super::modules::{Kernel, short_name};
use super::{Answer, Call, Error, Runtime};
use crate::base::diagnostic::Diagnostic;

/// Each with parts of the names of its calls. The instruction table has the same names for some.
const FEATURES: [(&str, &[&str]); 7] = [
    ("graphics interoperability", &["Graphics", "cudaGL", "External"]),
    ("graphs", &["Graph", "Capture", "UserObject"]),
    ("textures and surfaces", &["Texture", "Surface", "Array", "ChannelDesc"]),
    ("thread block clusters", &["Cluster"]),
    ("the driver API", &["DriverEntryPoint", "ExportTable", "FuncBySymbol", "cudaLibrary"]),
    ("memory and events that processes share", &["cudaIpc", "PoolExport", "PoolImport"]),
    ("a second GPU", &["PeerAccess", "P2P", "MultiDevice"]),
];
const NEEDS: &str = " is not supported: it needs ";

impl Runtime<'_> {
    /// From here on no finding is reported, as it may only follow from this.
    pub(super) fn tell_refusal(&mut self, why: Box<Diagnostic>) {
        let feature = |it: &Diagnostic| it.message.rsplit(NEEDS).next().map(str::to_owned);
        if self.refusals.iter().all(|told| feature(told) != feature(&why)) {
            self.sink.tell(&why, &self.lines.sources);
            self.refusals.push(*why);
        }
    }

    pub(super) fn refuse<T>(&mut self, call: &Call, why: Box<Diagnostic>) -> Answer<T> {
        let label = if why.labels.is_empty() { "" } else { "launched here" };
        let why = self.at_call(&call.frames, label, why);
        self.tell_refusal(why.note("the program is given cudaErrorNotSupported"));
        Err(Error::NOT_SUPPORTED)
    }

    pub(super) fn refuse_feature<T>(
        &mut self,
        call: &Call,
        name: &str,
        feature: &str,
    ) -> Answer<T> {
        self.refuse(call, Diagnostic::new(format!("`{name}`{NEEDS}{feature}")))
    }

    pub(super) fn refuse_call(&mut self, call: &Call) -> Answer {
        let name = &call.name;
        match FEATURES.iter().find(|(_, parts)| parts.iter().any(|part| name.contains(part))) {
            Some((feature, _)) => self.refuse_feature(call, name, feature),
            None => self.refuse(call, Diagnostic::new(format!("`{name}` is not supported"))),
        }
    }

    /// `why` is the assembler's, and points into PTX that the user has never seen.
    pub(super) fn refuse_kernel<T>(
        &mut self,
        call: &Call,
        kernel: &Kernel,
        mut why: Box<Diagnostic>,
    ) -> Answer<T> {
        let labelled =
            why.labels.iter().find_map(|(_, label)| label.strip_prefix("out of scope: "));
        let named = why
            .message
            .strip_suffix(" are not supported")
            .or(why.message.strip_suffix(" is not supported"));
        if let Some(feature) = labelled.or(named.filter(|it| !it.contains('`'))) {
            why.message = format!("`{}`{NEEDS}{feature}", short_name(kernel.function()));
            why.labels.iter_mut().for_each(|(_, label)| label.clear());
            let in_ptx = why.labels.clone();
            self.lines.sources.restate(&mut why);
            why.labels.retain(|label| !in_ptx.contains(label));
        } else {
            self.lines.sources.restate(&mut why);
        }
        self.refuse(call, why)
    }
}
