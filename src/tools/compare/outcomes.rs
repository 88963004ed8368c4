//! Many runs of one program in shuffled orders, sorted by how they end.

use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;
use serde::Serialize;

use super::{Likeness, Results};
use crate::engine::FindingKind;

#[derive(Serialize)]
pub struct Outcome {
    pub seeds: Vec<u64>,
    pub fault: Option<FindingKind>,
    /// Where its results first differ from those of the first outcome that finished.
    pub differs_at: Option<String>,
    #[serde(skip)]
    pub likeness: Option<Likeness>,
    pub output: String,
    /// A hash of its buffers.
    #[serde(skip)]
    pub memory: u64,
}

#[derive(Default)]
pub struct Outcomes {
    /// By a hash of all that a run leaves, the order of its output too.
    distinct: IndexMap<u64, Outcome>,
    reference: Option<Results>,
}

impl Outcomes {
    pub fn add(&mut self, seed: u64, fault: Option<FindingKind>, results: Results) {
        let mut hasher = DefaultHasher::new();
        results.buffers.iter().for_each(|buffer| buffer.bytes[..].hash(&mut hasher));
        let memory = hasher.finish();
        (fault.map(FindingKind::name), &results.output, results.exit_status).hash(&mut hasher);
        let outcome = self.distinct.entry(hasher.finish()).or_insert_with(|| {
            let likeness =
                self.reference.as_ref().filter(|_| fault.is_none()).map(|it| it.likeness(&results));
            let differs_at = likeness.as_ref().and_then(Likeness::place);
            Outcome {
                seeds: Vec::new(),
                fault,
                differs_at,
                likeness,
                output: results.output.clone(),
                memory,
            }
        });
        outcome.seeds.push(seed);
        if fault.is_none() {
            self.reference.get_or_insert(results);
        }
    }

    /// In the order of their first seeds.
    pub fn finish(self) -> Vec<Outcome> {
        self.distinct.into_values().collect()
    }
}
