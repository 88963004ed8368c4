//! Breakpoints, with their conditions.

use std::sync::Arc;

use warpstep_isa::lanes::each;

use super::calls::CallSite;
use super::expression::{Context, Expr, Trouble};
use super::replay::Event;
use super::values::{Array, suggestion};
use super::watched::Watched;
use crate::base::diagnostic::{Span, closest};
use crate::engine::{Launch, Peek, Scene};
use crate::ir::debug::prologue_end;
use crate::ir::{FunctionId, Module};

#[derive(Clone)]
pub struct Breakpoint {
    pub number: usize,
    /// As it is listed.
    pub text: String,
    pub catches: Catch,
}

#[derive(Clone)]
pub enum Catch {
    Instruction(Stop),
    Write(Watched),
}

#[derive(Clone)]
pub struct Stop {
    module: Arc<Module>,
    pub sites: Sites,
    /// With the arrays that it may name.
    condition: Option<(Expr, Vec<Array>)>,
}

impl Catch {
    /// The lane that sets it off.
    pub fn lane(&self, event: Event<'_>) -> Option<usize> {
        match (self, event) {
            (Self::Instruction(stop), Event::Before(scene)) => {
                stop.test(scene).map(|(lane, _)| lane)
            }
            (Self::Write(watched), Event::After(step)) => each(watched.written_by(step)).next(),
            _ => None,
        }
    }
}

impl Stop {
    /// `PLACE [if CONDITION]`. A bare number is a line of `file`. Also returns the place that was
    /// chosen, since a line may have no code.
    pub fn new(text: &str, context: Context<'_>, file: &str) -> Result<(Self, String), String> {
        let launch = context.peek.launch;
        let (place, written) =
            text.split_once(" if ").map_or((text, None), |(place, test)| (place, Some(test)));
        let (sites, mut name) = sites(place.trim(), launch, file)?;
        let mut condition = written.map(Expr::parse).transpose()?;
        if let Some((written, condition)) = written.zip(condition.as_mut()) {
            name += &format!(" if {written}");
            condition.prefer_positions();
            // Another kernel's names can only be looked up once it runs.
            let pcs = sites.iter().filter_map(|&(function, index)| launch.pc(function, index));
            let there = pcs.map(|pc| Context { site: CallSite { pc, calls: &[] }, ..context });
            let known = there.clone().map(|it| it.knows(condition));
            known.reduce(|first, next| next.or(first)).unwrap_or(Ok(()))?;
            for part in condition.parts() {
                if let Expr::Position(word) = part
                    && there.clone().any(|it| it.find_variable(word).is_some())
                {
                    name += &format!(", with the debugger's `{word}`; the variable is `({word})`");
                }
            }
        }
        let condition = condition.map(|condition| (condition, context.arrays.to_vec()));
        Ok((Self { module: launch.module.clone(), sites, condition }, name))
    }

    pub fn is_for(&self, launch: &Launch) -> bool {
        Arc::ptr_eq(&self.module, &launch.module)
    }

    pub fn has_condition(&self) -> bool {
        self.condition.is_some()
    }

    /// The first lane that is about to pass. A condition that cannot be worked out stops it too, and
    /// comes with why.
    pub fn test(&self, scene: &Scene<'_>) -> Option<(usize, Option<String>)> {
        let Scene { launch, memory, writes, block, warp, .. } = *scene;
        let path = block.warps[warp].running()?;
        (self.sites.contains(&launch.site(path.pc)) && self.is_for(launch)).then_some(())?;
        let Some((condition, arrays)) = &self.condition else {
            return each(path.lanes).next().map(|lane| (lane, None));
        };
        let peek = Peek { launch, memory, writes, block: Some(block), warp };
        let site = CallSite { pc: path.pc, calls: &path.calls };
        each(path.lanes).find_map(|lane| {
            let context = Context { peek, arrays, site, lane };
            match context.holds(condition) {
                Ok(holds) => holds.then_some((lane, None)),
                Err(Trouble::Wrong(why)) => Some((lane, Some(why))),
                // Another function on the same line has names of its own.
                Err(Trouble::Absent(_)) if self.sites.len() > 1 => None,
                Err(Trouble::Absent(_)) => {
                    context.knows(condition).err().map(|why| (lane, Some(why)))
                }
            }
        })
    }
}

type Sites = Vec<(FunctionId, u32)>;

fn sites(place: &str, launch: &Launch, file: &str) -> Result<(Sites, String), String> {
    let module = &launch.module;
    let (named, line) =
        place.rsplit_once(':').map_or((None, place), |(file, line)| (Some(file), line));
    if let Ok(line) = line.parse() {
        let (sites, line) = at_line(module, named.unwrap_or(file), line)
            .ok_or(format!("there is no code at or after `{place}`"))?;
        return Ok((sites, named.map_or(format!("line {line}"), |file| format!("{file}:{line}"))));
    }
    let names = |id: FunctionId| {
        let function = module.function(id);
        let labels = function.labels.iter().cloned();
        labels
            .chain(function.has_body.then(|| (function.display_name(), prologue_end(function))))
            .map(move |(name, index)| (name, (id, index)))
    };
    let all = || module.function_ids().flat_map(names);
    let sites: Sites = all().filter(|(name, _)| name == place).map(|(_, site)| site).collect();
    if sites.is_empty() {
        let near = suggestion(closest(place, all().map(|(name, _)| name)));
        return Err(format!("`{place}` is no line, label or function{near}"));
    }
    Ok((sites, place.into()))
}

/// Where control enters the first line with code from `wanted` on, in a source or in the file that
/// a compiler made it from.
fn at_line(module: &Module, file: &str, wanted: u32) -> Option<(Sites, u32)> {
    let is_named = |name: &str| std::path::Path::new(name).ends_with(file);
    let sources: Vec<_> =
        module.sources.files.iter().map(|source| is_named(&source.name)).collect();
    let origins: Vec<_> = module.origin_files.iter().map(|it| is_named(&it.path)).collect();
    let mut entries = Vec::new();
    for (id, function) in module.function_ids().zip(&module.functions) {
        let body = prologue_end(function);
        // By how many inlined calls deep: the latest line there.
        let mut latest = Vec::new();
        for (index, instruction) in (0..).zip(&function.code) {
            let own = |span: Span| sources[span.file as usize].then(|| module.sources.line(span));
            let shown = module.sources.origin(instruction.span).and_then(own);
            let origin = instruction.origin.filter(|origin| origins[origin.file as usize]);
            let compiled = shown.or(origin.map(|origin| origin.line));
            if compiled.is_some() && index < body {
                continue;
            }
            let here = compiled.or_else(|| own(instruction.span));
            let depth = here.map_or(0, |_| module.debug.inlined_at(id, index).count());
            latest.resize(depth + 1, None);
            if std::mem::replace(&mut latest[depth], here) != here {
                entries.extend(here.filter(|&here| here >= wanted).map(|here| (here, (id, index))));
            }
        }
    }
    let first = entries.iter().map(|(line, _)| *line).min()?;
    Some((
        entries.into_iter().filter(|(line, _)| *line == first).map(|(_, site)| site).collect(),
        first,
    ))
}
