//! Runs side by side, as text. It holds terminal styles.

use std::collections::BTreeSet;

use crate::base::counters::Counters;
use crate::base::diagnostic::plural;
use crate::base::show::{FAINT, HEADING, align, grouped, one_line, percent, shortened};
use crate::engine::FindingKind;
use crate::tools::compare::{Likeness, Outcome, Parting, Row, STEPS_COMPARED, Traces};

const IS_IT_A_RACE: &str = "`warpstep check` tells if that is a race.";
const LAUNCHES_SHOWN: usize = 12;
const OUTCOMES_SHOWN: usize = 24;
const SEEDS_NAMED: usize = 4;
const LETTERS_SHOWN: usize = 60;

/// A label, figures, and then text.
struct Line(String, Vec<String>, String);

fn lay_out(lines: Vec<Line>) -> String {
    let width = lines
        .iter()
        .filter(|line| !line.1.is_empty())
        .map(|line| line.0.chars().count())
        .max()
        .unwrap_or(0);
    let figures = align(&Vec::from_iter(lines.iter().map(|line| line.1.clone())));
    let mut text = String::new();
    for (at, (Line(label, _, end), figures)) in lines.iter().zip(figures).enumerate() {
        let line = format!("{label:width$}{figures}  {end}");
        text += &match at {
            0 => format!("{HEADING}{}{HEADING:#}\n", line.trim_end()),
            _ => format!("{}\n", line.trim_end()),
        };
    }
    text
}

fn figures(counters: &Counters, cycles: Option<u64>) -> Vec<String> {
    vec![
        grouped(counters.warp_instructions),
        percent(counters.lane_efficiency()),
        grouped(counters.divergent_branches),
        counters.max_stack_depth.to_string(),
        cycles.map_or("-".into(), grouped),
    ]
}

fn ending(fault: Option<FindingKind>, likeness: Option<&Likeness>) -> String {
    let results = match likeness {
        _ if fault.is_some() => "-".into(),
        None => "reference".into(),
        Some(Likeness::Same) => "same".into(),
        Some(Likeness::SameInShared(0)) => "no buffer in common".into(),
        Some(Likeness::SameInShared(count)) => {
            format!("same in the {} that both have", plural(*count, "buffer"))
        }
        Some(Likeness::Differs(place, details)) => {
            format!("differ at {}{details}", one_line(place))
        }
    };
    format!("{:10}  {results}", fault.map_or("finishes", FindingKind::name))
}

/// `varied` heads the column of labels.
pub fn runs(varied: &str, rows: &[Row]) -> String {
    let headings = ["instructions", "lanes", "divergent", "depth", "cycles"].map(str::to_owned);
    let mut lines = vec![Line(varied.into(), headings.to_vec(), "ending      results".into())];
    for row in rows {
        lines.push(Line(
            one_line(&row.label),
            figures(&row.counters, row.cycles),
            ending(row.fault, row.likeness.as_ref()),
        ));
    }
    let launches =
        rows.iter().map(|row| row.launches.len()).max().filter(|&most| most > 1).unwrap_or(0);
    for at in 0..launches.min(LAUNCHES_SHOWN) {
        lines.push(Line(format!("\nlaunch {}", at + 1), Vec::new(), String::new()));
        for (row, launch) in rows.iter().filter_map(|row| Some((row, row.launches.get(at)?))) {
            let kernel = format!("{FAINT}{}{FAINT:#}", launch.kernel);
            lines.push(Line(
                one_line(&row.label),
                figures(&launch.counters, launch.cycles),
                kernel,
            ));
        }
    }
    let mut text = lay_out(lines);
    if launches > LAUNCHES_SHOWN {
        text += &format!(
            "\n{} not shown; --json has all\n",
            plural(launches - LAUNCHES_SHOWN, "more launch")
        );
    }
    rows.iter().skip(1).fold(text, |text, row| {
        text + &parting([&rows[0].label, &row.label].map(|it| one_line(it)), row)
    })
}

fn parting(names: [String; 2], row: &Row) -> String {
    let both = names.join(" and ");
    let Some(Parting { launch, block, warp, after, next }) = &row.parting else {
        return match row.traces {
            Traces::Whole => format!("\n{both} issue the same instructions.\n"),
            Traces::Start => format!(
                "\n{both} issue the same instructions in the first {} steps.\n",
                grouped(STEPS_COMPARED as u64)
            ),
            Traces::Nothing => String::new(),
        };
    };
    let after = plural(*after, "instruction");
    let mut text = format!(
        "\n{both} part in launch {}, block {block}, warp {warp}, after {after}:\n",
        launch + 1
    );
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    for (name, issue) in names.iter().zip(next) {
        text += &match issue {
            Some(issue) => format!(
                "  {name:width$} {:>4}  {}  {}\n",
                issue.line,
                issue.picture,
                shortened(&issue.instruction, LETTERS_SHOWN)
            ),
            None => format!("  {name:width$}       issues no more\n"),
        };
    }
    text
}

pub fn outcomes(outcomes: &[Outcome]) -> String {
    let has_output = outcomes.iter().any(|outcome| outcome.output != outcomes[0].output);
    let ends =
        outcomes.iter().take(OUTCOMES_SHOWN).map(|it| ending(it.fault, it.likeness.as_ref()));
    let width = ends.clone().map(|end| end.chars().count()).max().unwrap_or(0);
    let with_output =
        |end: &str, output: &str| format!("{end:width$}  {}", if has_output { output } else { "" });
    let mut lines = vec![Line(
        "seeds".into(),
        vec!["runs".into()],
        with_output("ending      results", "output"),
    )];
    for (outcome, end) in outcomes.iter().zip(ends) {
        let mut seeds: Vec<_> =
            outcome.seeds.iter().take(SEEDS_NAMED).map(u64::to_string).collect();
        seeds.extend((outcome.seeds.len() > SEEDS_NAMED).then(|| "…".into()));
        let output = telling_part(outcome, outcomes);
        lines.push(Line(
            seeds.join(", "),
            vec![outcome.seeds.len().to_string()],
            with_output(&end, &output),
        ));
    }
    let mut text = lay_out(lines);
    if outcomes.len() > OUTCOMES_SHOWN {
        text += &format!(
            "{} not shown; --json has all\n",
            plural(outcomes.len() - OUTCOMES_SHOWN, "more outcome")
        );
    }
    let runs = plural(outcomes.iter().map(|it| it.seeds.len()).sum::<usize>(), "seed");
    let contents = BTreeSet::from_iter(outcomes.iter().map(|it| it.memory)).len();
    let differs = |it: &Outcome| it.differs_at.is_some() || it.fault != outcomes[0].fault;
    let memory = match contents {
        1 if outcomes.iter().any(differs) => format!("The output or the ending depends on the order.\n{IS_IT_A_RACE}"),
        1 => "Memory is the same under all of them.\nThat does not rule out a race; `warpstep check` looks for one.".into(),
        _ => format!("Memory ends in {contents} ways, so it depends on the order.\n{IS_IT_A_RACE}"),
    };
    text + &format!("\n{runs}, {}. {memory}\n", plural(outcomes.len(), "outcome"))
}

/// Its output on one line, without the words that every line of every outcome starts with.
fn telling_part(outcome: &Outcome, all: &[Outcome]) -> String {
    let first = all[0].output.lines().next().unwrap_or_default();
    let is_common = |start: &&str| {
        all.iter()
            .take(OUTCOMES_SHOWN)
            .flat_map(|it| it.output.lines())
            .all(|line| line.starts_with(*start))
    };
    let starts = first.match_indices(' ').map(|(at, _)| &first[..=at]);
    let common = starts.take(LETTERS_SHOWN).take_while(is_common).last().unwrap_or_default();
    let lines = outcome
        .output
        .lines()
        .take(LETTERS_SHOWN)
        .map(|line| line.strip_prefix(common).unwrap_or(line));
    let text = format!("{common}{}", lines.collect::<Vec<_>>().join(" | "));
    shortened(&text, LETTERS_SHOWN)
}
