//! A submission's marks, from its trials on all of the seeds.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::trial::Trial;
use crate::base::diagnostic::Sources;
use crate::engine::{Finding, FindingKind};
use crate::ir::script::{Expectation, Script, Step};

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Met,
    Unmet,
    /// It follows from a fault or a finding, or the submission could not run.
    Void,
}

/// The expectations of one name. It earns its points only if all of them hold on every seed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub name: String,
    pub points: f64,
    pub out_of: f64,
    pub hidden: bool,
    pub outcome: Outcome,
}

/// Something that went wrong.
pub struct Remark {
    pub finding: Finding,
    /// From the student.
    pub is_hidden: bool,
    /// The name of the mark that it has cost. A fault may have cost any.
    pub mark: Option<String>,
}

pub struct Marking<'a> {
    expectations: Vec<&'a Expectation>,
    /// For each expectation, whether all of those between the same two launches are hidden.
    is_among_hidden: Vec<bool>,
    /// For each expectation, the name of its mark, if it counts towards one.
    names: Vec<Option<String>>,
    outcomes: Vec<Outcome>,
    pub remarks: Vec<Remark>,
}

/// Without the noise of binary fractions, so that 0.1 and 0.2 make 0.3.
pub fn sum(points: impl IntoIterator<Item = f64>) -> f64 {
    (points.into_iter().fold(0.0, |sum, more| sum + more) * 1e9).round() / 1e9
}

impl<'a> Marking<'a> {
    pub fn new(script: &'a Script, sources: &Sources) -> Self {
        let expectations: Vec<_> = script.expectations().collect();
        let has_points = expectations.iter().any(|it| it.points.is_some());
        let mut taken: Vec<_> = expectations.iter().filter_map(|it| it.name.clone()).collect();
        let mut name = |expectation: &&Expectation| match &expectation.name {
            Some(name) => Some(name.clone()),
            None if has_points && expectation.points.is_none() => None,
            None => {
                let text = sources.compact(expectation.span);
                let numbered = (2..).map(|number| format!("{text} ({number})"));
                let free =
                    [text.clone()].into_iter().chain(numbered).find(|it| !taken.contains(it));
                taken.extend(free.clone());
                free
            }
        };
        let names = expectations.iter().map(&mut name).collect();
        let outcomes = vec![Outcome::Met; expectations.len()];
        let mut is_among_hidden = Vec::new();
        for steps in script.steps.split(|step| matches!(step, Step::Launch(_))) {
            let hidden = steps.iter().filter_map(|step| match step {
                Step::Expect(it) => Some(it.is_hidden),
                _ => None,
            });
            let hidden: Vec<_> = hidden.collect();
            is_among_hidden.extend(vec![!hidden.contains(&false); hidden.len()]);
        }
        Self { expectations, is_among_hidden, names, outcomes, remarks: Vec::new() }
    }

    /// Only the first failure of an expectation is kept, and the first fault of a kind at a line.
    pub fn add(&mut self, trial: Trial, note: Option<&str>) {
        let mut faults = trial.faults.into_iter().peekable();
        let judgements = trial.judgements.into_iter().map(Some).chain([None]);
        for (at, judgement) in judgements.enumerate() {
            while let Some((_, fault)) = faults.next_if(|(above, _)| *above == at) {
                // A fault tells of its launch's inputs, so it is hidden if the next expectations are.
                let is_hidden = self.is_among_hidden.get(at) == Some(&true);
                let is_same = |Remark { finding, is_hidden: was_hidden, .. }: &Remark| {
                    (finding.kind, &finding.place.file, finding.place.line, *was_hidden)
                        == (fault.kind, &fault.place.file, fault.place.line, is_hidden)
                        && finding.other.as_ref().map(|it| it.line)
                            == fault.other.as_ref().map(|it| it.line)
                };
                if !self.remarks.iter().any(is_same) {
                    self.remark(fault, is_hidden, None, note);
                }
            }
            let Some(judgement) = judgement else { break };
            let outcome = match judgement.failure {
                _ if judgement.is_void => Outcome::Void,
                Some(_) => Outcome::Unmet,
                None => Outcome::Met,
            };
            if let Some(failure) = judgement.failure.filter(|_| self.outcomes[at] == Outcome::Met) {
                self.remark(failure, self.expectations[at].is_hidden, self.names[at].clone(), note);
            }
            self.outcomes[at] = self.outcomes[at].max(outcome);
        }
    }

    fn remark(
        &mut self,
        mut finding: Finding,
        is_hidden: bool,
        mark: Option<String>,
        note: Option<&str>,
    ) {
        // Several marks may need the same elements to be right.
        let is_told =
            |earlier: &Remark| !earlier.is_hidden && earlier.finding.message == finding.message;
        if finding.kind == FindingKind::Expectation && self.remarks.iter().any(is_told) {
            finding.diagnostic.notes.clear();
        }
        finding.diagnostic.notes.extend(note.map(str::to_owned));
        self.remarks.push(Remark { finding, is_hidden, mark });
    }

    /// For a submission that could not run.
    pub fn void_all(&mut self) {
        self.outcomes.fill(Outcome::Void);
    }

    pub fn expectations_met(&self) -> usize {
        self.outcomes.iter().filter(|&&outcome| outcome == Outcome::Met).count()
    }

    /// Where no expectation has points, each mark is worth one.
    pub fn marks(&self) -> Vec<Mark> {
        let has_points = self.expectations.iter().any(|it| it.points.is_some());
        let mut members: IndexMap<&String, Vec<usize>> = IndexMap::new();
        for (at, name) in self.names.iter().enumerate() {
            name.iter().for_each(|name| members.entry(name).or_default().push(at));
        }
        let mark = |(name, members): (&String, Vec<usize>)| {
            let expectations = members.iter().map(|&at| self.expectations[at]);
            let stated = expectations.clone().filter_map(|expectation| expectation.points);
            let out_of = if has_points { sum(stated) } else { 1.0 };
            let outcome = members.iter().map(|&at| self.outcomes[at]).fold(Outcome::Met, Ord::max);
            let points = if outcome == Outcome::Met { out_of } else { 0.0 };
            let hidden = expectations.clone().all(|expectation| expectation.is_hidden);
            Mark { name: name.clone(), points, out_of, hidden, outcome }
        };
        members.into_iter().map(mark).collect()
    }
}
