//! Says in a sentence where a run first parts from its stored snapshot.

use indexmap::IndexMap;

use super::locate::Locator;
use super::record::Snapshot;
use super::stored::{Line, Section, Stored};
use crate::base::diagnostic::plural;
use crate::device::Executor;
use crate::ir::script::SnapshotSpec;

/// `run` runs the program once more. `None` if the old text is not one that warpstep wrote.
pub fn explain(
    old: &str,
    snapshot: &Snapshot,
    spec: &SnapshotSpec,
    run: &mut dyn FnMut(&mut dyn Executor),
) -> Option<String> {
    let old = Stored::parse(old)?;
    let new = Stored::parse(&snapshot.commented)?;
    let has_several = new.launches.unfold().nth(1).is_some();
    let mut olds = old.launches.unfold();
    for (at, (is, recorded)) in new.launches.unfold().zip(snapshot.launches.unfold()).enumerate() {
        let Some(was) = olds.next() else {
            return Some(format!("there is a further launch: {}", is.title()));
        };
        if was.title() != is.title() {
            return Some(format!("the launch is now `{}`; it was `{}`", is.title(), was.title()));
        } else if was == is {
            continue;
        }
        let listings = [was.listing()?, is.listing()?];
        let mut locator = Locator::new(spec, at, [&listings[0], &listings[1]], &recorded.code);
        if flow(was) != flow(is) {
            run(&mut locator);
        }
        let why = locator.found.or_else(|| results(was, is))?;
        let kernel = is.title().split("<<<").next()?;
        let number = at + 1;
        return Some(match (has_several, spec.launches.is_empty()) {
            (false, _) => why,
            (true, true) => format!("launch {number} ({kernel}), {why}"),
            (true, false) => format!("kept launch {number} ({kernel}), {why}"),
        });
    }
    match olds.next() {
        Some(was) => Some(format!("a launch is gone: {}", was.title())),
        None => buffers(&old.buffers, &new.buffers),
    }
}

fn flow<'a>(section: &'a Section<'_>) -> &'a [Line<'a>] {
    let end = section.0.iter().position(|(key, _)| ["fault", "count", "print"].contains(key));
    &section.0[..end.unwrap_or(section.0.len())]
}

/// For a launch in which no single turn could be seen to differ.
fn results(was: &Section<'_>, is: &Section<'_>) -> Option<String> {
    let changed = |what: &str, was: Option<&str>, is: Option<&str>| {
        (was != is).then(|| {
            format!("{what} is now {}; it was {}", is.unwrap_or("none"), was.unwrap_or("none"))
        })
    };
    let [old_fault, new_fault] = [was, is].map(|section| section.with_key("fault").pop());
    let [old_counters, new_counters] = [was, is].map(counters);
    let counter = || {
        old_counters.keys().chain(new_counters.keys()).find_map(|name| {
            let value =
                |all: &IndexMap<String, String>| all.get(name).cloned().unwrap_or("0".into());
            changed(name, Some(&value(&old_counters)), Some(&value(&new_counters)))
        })
    };
    let [old_output, new_output] = [was, is].map(|section| section.with_key("print"));
    let output = || {
        (0..old_output.len().max(new_output.len())).find_map(|at| {
            let what = format!("line {} of the output", at + 1);
            changed(&what, old_output.get(at).copied(), new_output.get(at).copied())
        })
    };
    changed("the fault", old_fault, new_fault)
        .or_else(|| listing(flow(was), flow(is)))
        .or_else(output)
        .or_else(counter)
}

/// The first line of two listings that differs, in the order of the code.
fn listing(was: &[Line<'_>], is: &[Line<'_>]) -> Option<String> {
    let at = (0..was.len().max(is.len())).find(|&at| was.get(at) != is.get(at))?;
    let is_instruction = |line: &&Line<'_>| line.0.is_empty();
    let count = |lines: &[Line<'_>]| lines.iter().filter(is_instruction).count();
    Some(match (was.get(at), is.get(at)) {
        _ if count(was) > count(is) => {
            format!(
                "it now runs {} of the code",
                plural(count(was) - count(is), "fewer instruction")
            )
        }
        (Some(("", was)), Some(("", is))) => format!("`{was}` is now `{is}`"),
        _ => {
            "some warps differ, of which only a digest is kept; `block` and `full` keep more".into()
        }
    })
}

/// By the names that `.expect` knows them by.
fn counters(section: &Section<'_>) -> IndexMap<String, String> {
    let mut all = IndexMap::new();
    for line in section.with_key("count") {
        let (group, list) = line
            .split_once(": ")
            .map_or((String::new(), line), |(group, list)| (format!("{group}."), list));
        let pairs = list.split(", ").filter_map(|pair| pair.split_once(' '));
        all.extend(pairs.map(|(name, value)| (format!("{group}{name}"), value.to_owned())));
    }
    all
}

fn buffers(old: &[Line<'_>], new: &[Line<'_>]) -> Option<String> {
    let [old, new] =
        [old, new].map(|lines| Vec::from_iter(lines.chunk_by(|_, next| next.0.is_empty())));
    let at = (0..old.len().max(new.len())).find(|&at| old.get(at) != new.get(at))?;
    // Its name and type, without its digest.
    let title =
        |lines: &[Line<'_>]| lines[0].1.split(", digest").next().unwrap_or_default().to_owned();
    let (was, is) = match (old.get(at), new.get(at)) {
        (Some(was), Some(is)) if title(was) == title(is) => (was, is),
        (Some(was), Some(is)) if old.len() == new.len() => {
            return Some(format!("a buffer is now `{}`; it was `{}`", title(is), title(was)));
        }
        (Some(was), _) if old.len() > new.len() => {
            return Some(format!("a buffer is gone: {}", title(was)));
        }
        (_, is) => return Some(format!("there is a further buffer: {}", title(is?))),
    };
    let element = was[1..].iter().zip(&is[1..]).find_map(|((_, was), (_, is))| {
        let (range, values) = is.split_once(" = ")?;
        let (name, range) = range.rsplit_once('[')?;
        let start: usize = range.split("..").next()?.parse().ok()?;
        let pairs = was.split_once(" = ")?.1.split(", ").zip(values.split(", "));
        let (index, (was, is)) = (start..).zip(pairs).find(|(_, (was, is))| was != is)?;
        Some(format!("{name}[{index}] is now {is}; it was {was}"))
    });
    Some(element.unwrap_or_else(|| {
        format!("elements of `{}` differ; `full` would keep them all", title(is))
    }))
}
