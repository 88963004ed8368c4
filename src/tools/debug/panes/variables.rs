//! The variables of the chosen call, and the calls themselves.

use super::data::Row;
use super::{Contents, Debugger, Line, Tone, cut, line, printable};
use crate::base::show::last_part;
use crate::ir::debug::{CType, CVariable, Location, Scope};
use crate::tools::debug::calls::CallSite;
use crate::tools::debug::expression::{Context, Evaluated, Place, Value};
use crate::tools::debug::print::ABSENT;

/// An array or a struct of up to this many numbers gets a row for each, if there is room.
const MOST_SPREAD: usize = 8;

/// A name, and the way to its value in a lane.
struct Entry<'a> {
    name: String,
    value: Box<dyn Fn(&Context<'_>) -> Evaluated + 'a>,
}

impl Debugger {
    /// Those that are in scope, and the names of those that the optimiser has left no trace of.
    fn entries<'a>(&self, context: &Context<'a>) -> (Vec<Entry<'a>>, Vec<&'a str>) {
        let launch = self.launch();
        let (function, index) = launch.site(context.site.pc);
        let visible = context.info().map(|info| info.visible(function, index)).unwrap_or_default();
        let is_hidden = |at: usize| visible[at + 1..].iter().any(|it| it.name == visible[at].name);
        let own =
            (0..visible.len()).filter(|&at| visible[at].scope != Scope::Global && !is_hidden(at));
        let (gone, kept): (Vec<&CVariable>, Vec<_>) =
            own.map(|at| visible[at]).partition(|it| matches!(it.location, Location::Gone));
        if gone.is_empty() && kept.is_empty() {
            let entry = |id| Entry {
                name: launch.module.variable(id).name.clone(),
                value: Box::new(move |context| context.declared(id)),
            };
            return (
                launch.module.local_variables(function).into_iter().map(entry).collect(),
                Vec::new(),
            );
        }
        let entry = |variable: &'a CVariable| Entry {
            name: variable.name.clone(),
            value: Box::new(move |context| context.variable(variable)),
        };
        (kept.into_iter().map(entry).collect(), gone.iter().map(|it| it.name.as_str()).collect())
    }

    /// For a value or its part of this number: a cell for each lane. What has changed since the last
    /// stop is marked.
    fn variable_row(
        &self,
        now: &Context<'_>,
        entry: &Entry<'_>,
        part: Option<usize>,
    ) -> Vec<(String, Tone)> {
        let text = |context: Context<'_>| {
            let value = (entry.value)(&context).ok()?;
            let value = part
                .map_or(Some(value.clone()), |at| Some(context.parts(&value).nth(at)?.ok()?.1))?;
            context.show(&value, self.settings.ty).ok().map(|text| printable(&text))
        };
        let before = self.previous.as_ref().map(|state| Context { peek: self.peek(state), ..*now });
        let active = self.path().map_or(0, |path| path.lanes);
        let cell = |lane: usize| match text(Context { lane, ..*now }) {
            None => (ABSENT.into(), Tone::Faint),
            Some(new)
                if before.is_some_and(|it| text(Context { lane, ..it }).as_ref() != Some(&new)) =>
            {
                (new, Tone::Changed)
            }
            Some(same) => (same, if active >> lane & 1 == 1 { Tone::Plain } else { Tone::Faint }),
        };
        (0..self.launch().threads_of(self.warp)).map(cell).collect()
    }

    pub(super) fn variables_pane(&self, width: usize, height: usize) -> Contents {
        let arrays = self.arrays();
        let context = self.context(&arrays);
        let (entries, gone) = self.entries(&context);
        let lanes =
            || (0..self.launch().threads_of(self.warp)).map(|lane| Context { lane, ..context });
        let mut fixed = Vec::new();
        // Each with the labels of its parts, if it has any.
        let mut varying = Vec::new();
        for entry in &entries {
            let Some((own, value)) = lanes().find_map(|it| Some((it, (entry.value)(&it).ok()?)))
            else {
                continue;
            };
            let labels = own.parts(&value).take(MOST_SPREAD + 1).flatten().map(|(label, _)| label);
            match value.place {
                Place::Memory(at) if at.target == crate::engine::Target::Parameters => fixed
                    .extend(own.show(&value, None).map(|text| format!("{} = {text}", entry.name))),
                _ => varying.push((
                    entry,
                    is_whole(&value).then(|| labels.collect::<Vec<_>>()),
                    value,
                )),
            }
        }
        let mut notes: Vec<Line> = Vec::new();
        notes.extend((!fixed.is_empty()).then(|| line(printable(&fixed.join("  ")), Tone::Plain)));
        notes.extend(
            (!gone.is_empty()).then(|| {
                line(format!("optimised out: {}", printable(&gone.join(", "))), Tone::Faint)
            }),
        );

        // Where not all fit, those on the current line stay, and then the innermost.
        let room = height.saturating_sub(notes.len() + 1);
        let statement = self.statement(context.site.pc);
        let words: Vec<_> =
            statement.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        let hidden = varying.len().saturating_sub(room);
        for _ in 0..hidden {
            varying
                .remove(varying.iter().position(|it| !words.contains(&&*it.0.name)).unwrap_or(0));
        }
        let mut spare = room - varying.len();
        let mut rows = Vec::new();
        let mut wholes = Vec::new();
        for (entry, labels, value) in varying {
            let row = |label: &str, part| Row {
                name: printable(&(entry.name.clone() + label)),
                cells: self.variable_row(&context, entry, part),
            };
            let is_private = !matches!(value.place, Place::Memory(at) if at.target != crate::engine::Target::Local);
            let is_flat =
                !context.parts(&value).take(MOST_SPREAD).flatten().any(|(_, it)| is_whole(&it));
            match labels {
                None => rows.push(row("", None)),
                Some(labels)
                    if is_private
                        && is_flat
                        && (1..=MOST_SPREAD.min(spare + 1)).contains(&labels.len()) =>
                {
                    spare -= labels.len() - 1;
                    rows.extend(labels.iter().enumerate().map(|(at, label)| row(label, Some(at))));
                }
                Some(_) => {
                    let Row { name, cells } = row("", None);
                    let whose =
                        if is_private { format!(" in lane {}", self.lane) } else { String::new() };
                    let cell = cells.get(self.lane).cloned();
                    wholes.push(
                        [(format!("{name}{whose} = "), Tone::Plain)]
                            .into_iter()
                            .chain(cell)
                            .collect(),
                    );
                }
            }
        }
        let table = if rows.is_empty() { Vec::new() } else { self.lane_table(&rows, width) };
        let more = if hidden > 0 {
            format!(" (`info variables` has {hidden} more)")
        } else {
            String::new()
        };
        Contents { title: format!("variables{more}"), lines: [table, wholes, notes].concat() }
    }

    pub(super) fn calls_pane(&self, height: usize) -> Contents {
        let launch = self.launch();
        let mut lines = Vec::new();
        for (number, site) in self.path().into_iter().flat_map(CallSite::all).enumerate() {
            let (function, index) = launch.site(site.pc);
            let file = last_part(&launch.module.sources.file(launch.shown_span(site.pc)).name);
            let mut place = self.place_of(site.pc);
            let inlined: Vec<_> = launch.module.debug.inlined_at(function, index).collect();
            for call in inlined.iter().rev().filter(|_| self.settings.by_origin) {
                let text = format!("     {} at {place}, inlined", call.name);
                lines.push(line(printable(&text), Tone::Faint));
                place = format!("{file}:{}", call.line);
            }
            let (mark, tone) =
                if number == self.frame { ('▶', Tone::Current) } else { (' ', Tone::Plain) };
            let name = launch.module.function(function).display_name();
            let has_no_source = self.settings.by_origin
                && launch.is_library(site.pc)
                && launch.instruction(site.pc).origin.is_none();
            let place = if has_no_source { "in a library".into() } else { format!("at {place}") };
            lines.push(line(printable(&format!("{mark}#{number:<2} {name} {place}")), tone));
        }
        Contents { title: "calls".into(), lines: cut(lines, height) }
    }
}

fn is_whole(value: &Value) -> bool {
    matches!(value.ty, CType::Array(..) | CType::Struct { .. })
}
