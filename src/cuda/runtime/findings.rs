//! Reports the host code's mistakes at its own lines.

use super::{Frames, Runtime};
use crate::base::diagnostic::Diagnostic;
use crate::engine::{Finding, FindingKind, Place};

/// Earlier calls that a message points to, each with its label.
type Others<'a> = &'a [(Frames, &'a str)];

impl Runtime<'_> {
    pub(super) fn at_call(
        &mut self,
        frames: &Frames,
        label: &str,
        diagnostic: Box<Diagnostic>,
    ) -> Box<Diagnostic> {
        match self.lines.caller(frames) {
            Some(span) => diagnostic.label(span, label),
            None => diagnostic,
        }
    }

    /// Labels a message, unless one of its kind has been given for the same calls.
    fn once(
        &mut self,
        kind: Option<FindingKind>,
        frames: &Frames,
        diagnostic: Box<Diagnostic>,
        others: Others<'_>,
    ) -> Option<Box<Diagnostic>> {
        // A missing wait is a mistake of two calls together.
        let pair = others.first().filter(|_| kind == Some(FindingKind::MissingWait));
        let calls = [*frames].into_iter().chain(pair.map(|(frames, _)| *frames)).collect();
        self.told.insert((kind, calls)).then_some(())?;
        let diagnostic = self.at_call(frames, "", diagnostic);
        Some(others.iter().fold(diagnostic, |it, (frames, label)| self.at_call(frames, label, it)))
    }

    /// A mistake of the host code, if it is being checked and the mistake is a new one.
    pub(super) fn host_finding(
        &mut self,
        kind: FindingKind,
        frames: &Frames,
        diagnostic: Box<Diagnostic>,
        others: Others<'_>,
    ) -> Option<Finding> {
        self.executor.checks().then_some(())?;
        let diagnostic = self.once(Some(kind), frames, diagnostic, others)?;
        let sources = &self.lines.sources;
        let other = diagnostic.labels.get(1).map(|&(span, _)| Place {
            file: sources.file(span).name.clone(),
            line: sources.line(span),
            ..Place::default()
        });
        let finding = Finding { other, ..Finding::new(kind, diagnostic, sources) };
        // A library makes many calls for one of the user's lines.
        let is_same = |it: &Finding| {
            (it.kind, &it.place, &it.other) == (kind, &finding.place, &finding.other)
        };
        let is_repeated = kind == FindingKind::MissingWait
            && finding.other.is_some()
            && self.report.findings.iter().any(is_same);
        (!is_repeated).then_some(finding)
    }

    pub(super) fn blame(
        &mut self,
        kind: FindingKind,
        frames: &Frames,
        diagnostic: Box<Diagnostic>,
        others: Others<'_>,
    ) {
        self.host_finding(kind, frames, diagnostic, others).into_iter().for_each(|it| self.add(it));
    }

    /// For a mistake that changes what the program prints, and so is told even without `check`.
    pub(super) fn blame_or_warn(
        &mut self,
        kind: FindingKind,
        frames: &Frames,
        diagnostic: Box<Diagnostic>,
        others: Others<'_>,
    ) {
        match self.executor.checks() {
            true => self.blame(kind, frames, diagnostic, others),
            false => self.tell_warning(Some(kind), frames, diagnostic, others),
        }
    }

    /// For something that is no mistake of the program's.
    pub(super) fn warn(&mut self, frames: &Frames, diagnostic: Box<Diagnostic>) {
        self.tell_warning(None, frames, diagnostic, &[]);
    }

    fn tell_warning(
        &mut self,
        kind: Option<FindingKind>,
        frames: &Frames,
        diagnostic: Box<Diagnostic>,
        others: Others<'_>,
    ) {
        if let Some(warning) =
            self.once(kind, frames, diagnostic, others).filter(|_| self.refusals.is_empty())
        {
            self.sink.tell(&Diagnostic { is_warning: true, ..*warning }, &self.lines.sources);
        }
    }

    /// What comes after a refusal may only follow from that, and is left unsaid.
    pub(super) fn add(&mut self, finding: Finding) {
        if self.refusals.is_empty() {
            self.sink.tell(&finding.diagnostic, &self.lines.sources);
            match finding.diagnostic.is_warning {
                true => self.report.warnings.push(finding),
                false => self.report.findings.push(finding),
            }
        }
    }
}
