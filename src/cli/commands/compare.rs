//! `warpstep compare`.

use std::sync::Arc;

use crate::base::diagnostic::{Sources, plural};
use crate::base::show::{grouped, percent};
use crate::cli::io::console::{BOLD, Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::running::execute::{Target, status};
use crate::device::{NoopSink, Observed, Plain};
use crate::engine::Reconvergence;
use crate::ir::script::Step;
use crate::tools::compare::{Recording, Results, Row, STEPS_COMPARED};

/// The exit status, the findings and what is saved are those of the program's own model.
pub fn run(target: &Target, console: &mut Console) -> Result<Status, Refusal> {
    target.is_whole_program()?;
    let (module, mut script) = target.flags.assemble_launches(&target.file)?;
    let module = Arc::new(module);
    let refuse = Refusal::within(&module.sources);
    let mut start = target.flags.start(&module, &script, console)?;
    let initial = start.device.memory.clone();
    let whole = script.clone();
    let options = start.device.options.clone();
    // Expectations are written for one model.
    script.steps.retain(|step| matches!(step, Step::Launch(_)));

    let mut rows = Vec::new();
    let mut reference = None::<Results>;
    let mut first_trace = None::<Recording>;
    let mut is_cut_short = false;
    for model in Reconvergence::ALL {
        start.device.options.reconvergence = Some(model);
        start.device.memory = initial.clone();
        let report = start
            .run(&script.steps, &mut Plain, &mut Terminal::new(console, None))
            .map_err(&refuse)?;
        let mut row = Row::new(model, &report);
        let results = Results {
            memory: std::mem::replace(&mut start.device.memory, initial.clone()),
            output: report.output,
        };
        if row.fault.is_none() {
            row.differs_at =
                reference.as_ref().and_then(|reference| reference.first_difference(&results));
            reference.get_or_insert(results);
        }
        let mut trace = Recording::default();
        for launch in script.steps.chunks(1) {
            let report =
                start.run(launch, &mut Observed(&mut trace), &mut NoopSink).map_err(&refuse)?;
            trace.launch += 1;
            if !report.passed() || trace.is_full() {
                break;
            }
        }
        is_cut_short |= trace.is_full();
        row.parting = first_trace.as_ref().and_then(|first| first.parting(&trace));
        first_trace.get_or_insert(trace);
        rows.push(row);
    }
    console.print(&(table(&rows) + &partings(&rows, &module.sources, is_cut_short)));
    console.add_to_json("models", &rows);

    start.device.options = options;
    start.device.memory = initial;
    let report = target.finish(&mut start, &whole, &mut Plain, Terminal::new(console, None))?;
    Ok(status(&report))
}

fn table(rows: &[Row]) -> String {
    let mut text = format!(
        "{BOLD}model        instructions   lanes  divergent  depth  ending      results{BOLD:#}\n"
    );
    let reference = rows.iter().position(|row| row.fault.is_none());
    for (index, Row { model, counters, fault, differs_at, .. }) in rows.iter().enumerate() {
        let results = match (fault, differs_at) {
            (Some(_), _) => "-".to_owned(),
            (None, Some(place)) => format!("differ at {place}"),
            _ if reference == Some(index) => "reference".to_owned(),
            _ => "same".to_owned(),
        };
        text += &format!(
            "{:11}  {:>12}  {:>6}  {:>9}  {:>5}  {:10}  {results}\n",
            model.name(),
            grouped(counters.warp_instructions),
            percent(counters.lane_efficiency()),
            grouped(counters.divergent_branches),
            counters.max_stack_depth,
            fault.map_or("finishes", |kind| kind.name()),
        );
    }
    text
}

fn partings(rows: &[Row], sources: &Sources, is_cut_short: bool) -> String {
    let first = rows[0].model.name();
    let mut text = String::new();
    for row in &rows[1..] {
        let model = row.model.name();
        let Some(parting) = &row.parting else {
            let extent = if is_cut_short {
                format!(" in the first {} steps", grouped(STEPS_COMPARED as u64))
            } else {
                String::new()
            };
            text += &format!("\n{first} and {model} issue the same instructions{extent}.\n");
            continue;
        };
        text += &format!(
            "\n{first} and {model} part in launch {}, block {}, warp {}, after {}:\n",
            parting.launch + 1,
            parting.block,
            parting.warp,
            plural(parting.after, "instruction"),
        );
        for (name, issue) in [first, model].into_iter().zip(&parting.next) {
            text += &format!(
                "  {name:11} {:>4}  {}  {}\n",
                issue.line,
                issue.picture(),
                sources.compact(issue.span)
            );
        }
    }
    text
}
