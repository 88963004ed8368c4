//! Diagnostics in their places, with the edits that would mend them.

use serde::Serialize;
use warpstep_isa::Kind;

use super::document::Document;
use super::position::{Edit, Range};
use crate::base::diagnostic::{Diagnostic, Span};
use crate::ir::Parameter;
use crate::runner::kernel;

#[derive(Serialize)]
pub struct Problem {
    pub range: Range,
    pub is_warning: bool,
    /// Its notes and its help are on further lines.
    pub message: String,
    pub fix: Option<Fix>,
    /// Other places that explain it: the file, the range and a remark.
    #[serde(skip)]
    pub related: Vec<(String, Range, String)>,
}

#[derive(Serialize)]
pub struct Fix {
    pub title: String,
    pub edit: Edit,
}

impl Document {
    pub fn problems(&self) -> Vec<Problem> {
        let is_own =
            |it: &&Diagnostic| !it.is_warning || it.span().is_none_or(|span| span.file == 0);
        self.diagnostics.iter().filter(is_own).map(|it| self.problem(it)).collect()
    }

    fn problem(&self, diagnostic: &Diagnostic) -> Problem {
        let Diagnostic { message, labels, notes, help, is_warning, .. } = diagnostic;
        let sources = self.sources();
        let own = diagnostic.span().filter(|span| span.file == 0);
        let mut headline = message.clone();
        if let Some((span, remark)) = labels.first() {
            headline.extend((!remark.is_empty()).then(|| format!(": {remark}")));
            if span.file != 0 {
                let name = crate::base::show::last_part(&sources.file(*span).name);
                headline = format!("in {name}, line {}: {headline}", sources.line(*span));
            }
        }
        let lines = [&headline].into_iter().chain(notes).chain(help);
        let related = labels.iter().skip(usize::from(own.is_some())).map(|(span, remark)| {
            let remark = if remark.is_empty() { message } else { remark };
            (sources.file(*span).name.clone(), self.range(*span), remark.clone())
        });
        // What is wrong in another file is shown where this one first includes any.
        let include = || self.pieces.iter().find(|piece| self.text(piece) == ".include");
        let elsewhere =
            || Some(Range::of(diagnostic.span().and(include())?.bytes.clone(), self.file()));
        Problem {
            range: own.map(|span| self.range(span)).or_else(elsewhere).unwrap_or_default(),
            is_warning: *is_warning,
            message: lines.map(String::as_str).collect::<Vec<_>>().join("\n"),
            fix: own
                .zip(diagnostic.fix.as_ref())
                .and_then(|(span, (old, new))| self.fix(span, old, new)),
            related: related.collect(),
        }
    }

    fn fix(&self, span: Span, old: &str, new: &str) -> Option<Fix> {
        let text = self.sources().text(span);
        let is_letter = |letter: char| letter.is_alphanumeric() || "_$%".contains(letter);
        let is_whole = |at: &usize| {
            old.is_empty()
                || !text[..*at].ends_with(is_letter)
                    && !text[at + old.len()..].starts_with(is_letter)
        };
        let start =
            span.range().start + text.match_indices(old).map(|(at, _)| at).find(is_whole)?;
        let title = if old.is_empty() {
            format!("Add `{}`", new.trim())
        } else {
            format!("Change to `{new}`")
        };
        let range = Range::of(start..start + old.len(), self.file());
        Some(Fix { title, edit: Edit { range, text: new.into() } })
    }

    /// For a text that assembles and launches nothing, such as a compiler's PTX. The fix is a guess
    /// at buffers and arguments for its first kernel.
    pub fn missing_launch(&self) -> Option<Problem> {
        let why = kernel::require_launch(&self.module, &self.script).err()?;
        self.diagnostics.iter().all(|it| it.is_warning).then_some(())?;
        let end = self.file().text.len();
        let range = Range::of(end..end, self.file());
        let fix = self
            .first_launch()
            .map(|text| Fix { title: "Add a launch".into(), edit: Edit { range, text } });
        let message = format!("{}\nadd `.launch NAME<<<GRID, BLOCK>>>(ARGUMENTS);`", why.message);
        Some(Problem { range, is_warning: false, message, fix, related: Vec::new() })
    }

    fn first_launch(&self) -> Option<String> {
        const THREADS: u32 = 64;
        let kernel = self.module.function(self.module.kernels().next()?);
        let mut accesses = kernel.code.iter().filter(|it| !it.addresses.is_empty());
        let has_floats =
            accesses.any(|it| it.writes.iter().any(|write| write.ty.kind() == Kind::Float));
        let element = if has_floats { "f32" } else { "u32" };
        let mut text = String::from(
            "\n// A first guess: change the buffers and the arguments to suit the kernel.\n",
        );
        let mut arguments = Vec::new();
        for (number, parameter) in (1..).zip(&kernel.parameters) {
            let Parameter::Memory(id) = *parameter else { continue };
            let variable = self.module.variable(id);
            let count = variable.bytes? / u64::from(variable.element.bytes());
            arguments.push(match (variable.element.kind(), variable.element.bits()) {
                _ if count != 1 => {
                    format!("{{{}}}", vec!["0"; (variable.bytes? as usize).div_ceil(4)].join(", "))
                }
                (Kind::Float, _) => "1.0".into(),
                (_, 64) => {
                    let name = format!("data{number}");
                    if !self.script.buffers.contains_key(&name) {
                        text +=
                            &format!(".buffer {name} = {element}[{}] iota;\n", THREADS * THREADS);
                    }
                    name
                }
                _ => THREADS.to_string(),
            });
        }
        let block = kernel
            .required_block
            .map_or(THREADS.to_string(), |[x, y, z]| format!("({x}, {y}, {z})"));
        Some(
            text + &format!(".launch {}<<<1, {block}>>>({});\n", kernel.name, arguments.join(", ")),
        )
    }
}
