//! A program's timing for each value of one thing, as a table.

use serde::Serialize;

use super::text::rule_of_thumb;
use super::{Axis, plot};
use crate::base::diagnostic::plural;
use crate::base::show::{HEADING, align, as_cell, bar, grouped, percent, strip};
use crate::runner::Report;
use crate::timing::{Estimate, GpuDescription};

/// A use of slots this near to the best counts as level with it.
const LEVEL: f64 = 0.98;

/// The whole program at one value.
#[derive(Serialize)]
pub struct Row {
    pub value: serde_json::Value,
    #[serde(flatten)]
    figures: Option<Figures>,
    /// Why there are no figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
}

/// The counts are of all launches; the rest is of the longest.
#[derive(Serialize)]
struct Figures {
    cycles: u64,
    issued: u64,
    idle: u64,
    ipc: f64,
    slots_used: f64,
    warps_per_sm: u64,
    waves: u64,
    estimate: Option<Estimate>,
}

impl Row {
    pub fn new(value: String, report: Report) -> Self {
        let timings = report.launches.iter().filter_map(|launch| launch.timing.as_ref());
        let longest = timings.clone().max_by_key(|timing| timing.cycles);
        let Some(longest) = longest.filter(|_| report.passed()) else {
            let found =
                report.findings.first().map(|found| format!("{}: {}", found.kind, found.message));
            return Self::failed(value, found.unwrap_or("the launch faults".into()));
        };
        let figures = Figures {
            cycles: timings.clone().map(|timing| timing.cycles).sum(),
            issued: timings.clone().map(|timing| timing.issued).sum(),
            idle: timings.map(|timing| timing.idle).sum(),
            ipc: longest.ipc,
            slots_used: longest.slots_used,
            warps_per_sm: longest.limits.warps_per_sm,
            waves: longest.waves,
            estimate: longest.estimate.clone(),
        };
        Self { figures: Some(figures), failure: None, ..Self::failed(value, String::new()) }
    }

    pub fn failed(value: String, why: String) -> Self {
        let value = value.parse::<u64>().map_or(value.into(), Into::into);
        Self { value, figures: None, failure: Some(why) }
    }

    fn label(&self) -> String {
        self.value.as_str().map_or(self.value.to_string(), str::to_owned)
    }
}

pub struct Sweep<'a> {
    pub axis: &'a Axis,
    /// As it was before the sweep changed it.
    pub machine: &'a GpuDescription,
    pub rows: Vec<Row>,
}

impl Sweep<'_> {
    fn timed(&self) -> impl Iterator<Item = (&Row, &Figures)> + Clone {
        self.rows.iter().filter_map(|row| Some((row, row.figures.as_ref()?)))
    }

    /// For a sweep of warps.
    pub fn estimate(&self) -> Option<&Estimate> {
        self.timed().next()?.1.estimate.as_ref().filter(|_| self.axis.counts_warps())
    }

    /// In a sweep of warps: the fewest that use about as many slots as any number does. `None`
    /// if the last still gains, and leaves slots idle.
    pub fn knee(&self) -> Option<&Row> {
        let best = self.timed().map(|(_, figures)| figures.slots_used).fold(0.0, f64::max);
        let level = self.timed().filter(|(_, figures)| figures.slots_used >= LEVEL * best);
        let (knee, figures) = level.min_by_key(|(_, figures)| figures.warps_per_sm)?;
        let most = self.timed().map(|(_, figures)| figures.warps_per_sm).max()?;
        let has_levelled = best >= 0.9 || figures.warps_per_sm as f64 <= 0.9 * most as f64;
        (self.axis.counts_warps() && has_levelled).then_some(knee)
    }

    /// It holds terminal styles. The bars are the plot.
    pub fn text(&self) -> String {
        let by_warps = self.axis.counts_warps();
        let headings = [&self.axis.key, "cycles", "issued", "idle", "IPC", "warps/SM", "estimate"];
        let cells = |row: &Row| {
            let figures = row.figures.iter().flat_map(|it| {
                let estimate =
                    it.estimate.as_ref().map_or("-".into(), |estimate| grouped(estimate.warps));
                [
                    grouped(it.cycles),
                    grouped(it.issued),
                    grouped(it.idle),
                    format!("{:.2}", it.ipc),
                    grouped(it.warps_per_sm),
                    estimate,
                ]
            });
            [row.label()].into_iter().chain(figures).collect()
        };
        let mut table: Vec<Vec<_>> = [headings.map(str::to_owned).to_vec()]
            .into_iter()
            .chain(self.rows.iter().map(cells))
            .collect();
        if by_warps {
            table.iter_mut().for_each(|row| row.truncate(5));
        }
        let lines = align(&table);
        let longest = self.timed().map(|(_, figures)| figures.cycles).max().unwrap_or(0).max(1);
        let mut text = format!(
            "{HEADING}{}  {}{HEADING:#}\n",
            lines[0],
            if by_warps { "slots used" } else { "cycles" }
        );
        for (row, line) in self.rows.iter().zip(&lines[1..]) {
            let end = match &row.figures {
                Some(figures) if by_warps => bar(figures.slots_used),
                Some(figures) => strip(figures.cycles as f64 / longest as f64),
                None => row.failure.clone().unwrap_or_default(),
            };
            text += &format!("{line}  {end}\n");
        }
        text + &self.conclusion()
    }

    fn conclusion(&self) -> String {
        if !self.axis.counts_warps() {
            let fastest = self.timed().min_by_key(|(_, figures)| figures.cycles);
            return fastest.map_or(String::new(), |(row, _)| {
                format!(
                    "\nFewest cycles at {} = {}. The estimate is the rule of thumb's warps to hide global loads.\n",
                    self.axis.key,
                    row.label()
                )
            });
        }
        let estimate = self
            .estimate()
            .map_or("none, as nothing is loaded from global memory".into(), |estimate| {
                rule_of_thumb(estimate, self.machine.sm.warps)
            });
        let simulated = match self.knee().and_then(|row| row.figures.as_ref()) {
            Some(knee) => format!(
                "levels off at {}, with {} of slots used",
                plural(knee.warps_per_sm, "warp"),
                percent(knee.slots_used)
            ),
            None => "still gaining at the end of this range".into(),
        };
        format!(
            "\n{HEADING}estimate{HEADING:#}   {estimate}\n{HEADING}simulated{HEADING:#}  {simulated}\n"
        )
    }

    pub fn csv(&self) -> String {
        let headings = [
            &self.axis.key,
            "cycles",
            "issued",
            "idle",
            "ipc",
            "slots_used",
            "warps_per_sm",
            "waves",
            "estimated_warps",
            "failure",
        ];
        let record = |row: &Row| {
            let mut cells = vec![row.value.as_str().map_or(row.label(), as_cell)];
            if let Some(it) = &row.figures {
                cells.extend([it.cycles, it.issued, it.idle].map(|count| count.to_string()));
                cells.extend([it.ipc, it.slots_used].map(|rate| format!("{rate:.4}")));
                cells.extend([it.warps_per_sm, it.waves].map(|count| count.to_string()));
                cells.extend(it.estimate.iter().map(|estimate| estimate.warps.to_string()));
            }
            cells.resize(headings.len() - 1, String::new());
            cells.push(row.failure.as_deref().map(as_cell).unwrap_or_default());
            cells
        };
        crate::render::csv_text(
            [headings.map(as_cell).to_vec()].into_iter().chain(self.rows.iter().map(record)),
        )
    }

    pub fn plot(&self) -> String {
        let by_warps = self.axis.counts_warps();
        let point = |(row, figures): (&Row, &Figures)| {
            (row.label(), if by_warps { 100.0 * figures.slots_used } else { figures.cycles as f64 })
        };
        plot::Plot {
            x_title: &self.axis.key,
            y_title: if by_warps { "issue slots used, %" } else { "cycles" },
            points: self.timed().map(point).collect(),
            mark: self
                .estimate()
                .map(|estimate| (estimate.warps as f64, format!("estimate: {}", estimate.warps))),
        }
        .svg()
    }
}
