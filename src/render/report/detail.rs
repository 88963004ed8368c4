//! What is kept of one launch beyond its totals.

use serde::Serialize;

use super::listing::Listing;
use super::recording::{Recorder, Recording};
use super::rerun::Rerun;
use super::sampling::SamplingPass;
use super::schedule::Schedule;
use super::window::Window;
use super::{advice, graph, lanes};
use crate::device::Divergence;
use crate::engine::{Finding, Memory, OnProgress, Profile};
use crate::tools::Selection;
use crate::tools::divergence::Study;

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub(super) listing: Listing,
    advice: Vec<advice::Advice>,
    /// SVG.
    pub graph: String,
    /// Of the graph, by `Pc`.
    #[serde(skip)]
    nodes: Vec<Option<usize>>,
    pub warps: Vec<Recording>,
    pub(super) schedule: Schedule,
    /// `None` if no lane was ever idle, or the launch did not finish.
    #[serde(skip)]
    pub(super) divergence: Option<Divergence>,
}

/// What the first run of a launch showed.
pub struct Seen<'a> {
    pub profile: &'a Profile,
    pub has_finished: bool,
    /// Each is told its step.
    pub findings: Vec<&'a mut Finding>,
}

impl Detail {
    /// Beside the warps with findings, it keeps the `chosen` blocks and warps, if there is room for any.
    pub(super) fn new(
        rerun: &Rerun,
        memory: &mut Memory,
        Seen { profile, has_finished, mut findings }: Seen<'_>,
        chosen: Option<(&Selection, &Selection)>,
        progress: &mut OnProgress<'_>,
    ) -> Self {
        let launch = &rerun.launch;
        let mut sampling = SamplingPass::new(launch, &findings, rerun.is_endless);
        rerun.show(memory, &mut sampling, progress);
        sampling.date(&mut findings);
        let mut windows = Vec::new();
        let guilty = findings.iter().filter_map(|finding| Window::on(finding));
        let others = chosen.into_iter().flat_map(|(blocks, warps)| sampling.choose(blocks, warps));
        // What was asked for comes first, since `--lanes` draws the first.
        let is_asked = chosen.is_some_and(|(blocks, warps)| !blocks.is_all() || !warps.is_all());
        let all: Vec<_> =
            if is_asked { others.chain(guilty).collect() } else { guilty.chain(others).collect() };
        all.into_iter().for_each(|window| window.add_to(&mut windows));

        let divergence = (has_finished && profile.total().lane_efficiency() < 1.0).then(|| {
            let mut study = Study::new(launch);
            rerun.show(memory, &mut study, progress);
            study.finish()
        });
        let listing = Listing::new(launch, profile, &sampling);
        let unstudied = Divergence::default();
        let advice =
            advice::advise(launch, profile, divergence.as_ref().unwrap_or(&unstudied), &listing);
        let (graph, nodes) = graph::draw(launch);
        let schedule = Schedule::default();
        let mut detail =
            Self { listing, advice, graph, nodes, warps: Vec::new(), schedule, divergence };
        detail.warps = detail.record(rerun, memory, windows, progress);
        detail
    }

    pub fn record(
        &self,
        rerun: &Rerun,
        memory: &mut Memory,
        windows: Vec<Window>,
        progress: &mut OnProgress<'_>,
    ) -> Vec<Recording> {
        let mut recorder = Recorder::new(windows, &self.listing, &self.nodes);
        rerun.show(memory, &mut recorder, progress);
        let mut recordings = recorder.finish();
        for recording in &mut recordings {
            recording.picture = lanes::draw(recording, rerun.launch.warp_size.lanes());
        }
        recordings
    }
}
