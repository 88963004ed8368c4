//! What `watch` and `who` are given, and the search for its last writer.

use std::ops::Range;

use warpstep_isa::lanes::ALL;

use super::breakpoints::Catch;
use super::expression::{Expr, Place, Value};
use super::motion::Miss;
use super::replay::{Direction, Event};
use super::watched::{Watched, What};
use super::{Debugger, Patience, calls};
use crate::base::number::show;
use crate::engine::{Pc, Target};
use crate::ir::debug::{CType, Location};

impl Debugger {
    pub(super) fn watched(&self, text: &str) -> Result<Watched, String> {
        let block = || self.block().map(|block| Some(block.index()));
        let own_lane = Some((self.warp, 1 << self.lane));
        let arrays = self.arrays();
        let context = self.context(&arrays);
        if text.starts_with('%') {
            let what = What::Register(self.register(text)?);
            return Ok(Watched { what, block: block()?, warp: Some((self.warp, ALL)) });
        }
        let held = |&index: &usize| {
            let variable = self.launch().module.debug.variables.get(index);
            variable.is_some_and(|it| {
                matches!(it.location, Location::Held(..)) && !matches!(it.ty, CType::Reference(_))
            })
        };
        if let Some(index) = context.find_variable(text).filter(held) {
            return Ok(Watched { what: What::Variable(index), block: block()?, warp: own_lane });
        }
        let (spot, ty) = match self.elements(text)? {
            Some((array, range)) => {
                let range: Option<Range<usize>> =
                    Some(range.unwrap_or(0..array.len())).filter(|range| range.len() == 1);
                let range = range.ok_or(format!("name one element, as in `{}[0]`", array.name))?;
                (array.spot(range.start), CType::number(array.element))
            }
            None => match context.evaluate(&Expr::parse(text)?)? {
                Value { ty, place: Place::Memory(spot) | Place::Field(spot, _) }
                    if (1..=spot.room()).contains(&ty.bytes()) =>
                {
                    (spot, ty)
                }
                _ => return Err(format!("`{text}` is no variable, and no place in memory")),
            },
        };
        let (block, warp) = match spot.target {
            Target::Local => (block()?, own_lane),
            Target::Shared(_) | Target::Parameters => (block()?, None),
            Target::Buffer(_) => (None, None),
        };
        Ok(Watched { what: What::Memory(spot, ty), block, warp })
    }

    /// What it holds now.
    pub(super) fn value_of(&self, watched: &Watched) -> Option<String> {
        let launch = self.launch();
        let context = self.context(&[]);
        let value = match &watched.what {
            What::Memory(spot, ty) => Value { ty: ty.clone(), place: Place::Memory(*spot) },
            What::Variable(index) => {
                context.variable(&launch.module.debug.variables[*index]).ok()?
            }
            What::Register(register) => {
                let ty = self.settings.ty.unwrap_or(register.natural_type(launch));
                return Some(show(
                    register.values(launch, self.block().ok()?, self.warp)[self.lane],
                    ty,
                ));
            }
        };
        context.show(&value, None).ok()
    }

    /// Where an instruction is, in the current layout.
    pub(super) fn place_of(&self, pc: Pc) -> String {
        let launch = self.launch();
        let origin = launch.module.origin(launch.instruction(pc));
        match origin {
            Some(origin) if !self.settings.by_origin => {
                format!("line {} ({origin})", launch.line(pc))
            }
            _ => calls::place(launch, pc),
        }
    }

    pub(super) fn who(
        &mut self,
        text: &str,
        patience: &mut Patience<'_>,
    ) -> Result<String, String> {
        let mut watched = self.watched(text)?;
        watched.warp = watched.warp.map(|(warp, _)| (warp, 1 << self.lane));
        let launch = &*self.replay.launch.clone();
        let catch = Catch::Write(watched.clone());
        let here = self.position;
        let mut writer = None;
        let mut test = |_, event: Event<'_>| {
            let (Some(lane), Event::After(step)) = (catch.lane(event), event) else { return false };
            writer = Some((step.block.thread(step.warp, 1 << lane), step.user_pc()));
            true
        };
        // A step that has just been taken counts too.
        let is_last = here.tick % 2 == 1
            && self.replay.search(
                here.round,
                (here.before(), Direction::Forward),
                Some(here.block),
                &mut |at, event| at != here || test(at, event),
            ) == Some(here);
        let found = if is_last {
            Ok(here)
        } else {
            self.find((here, Direction::Backward), watched.block, patience, &mut test)
        };
        let value = self.value_of(&watched).map_or(String::new(), |value| format!(" = {value}"));
        let (thread, pc) = match (found, writer) {
            (Ok(_), Some(writer)) => writer,
            (Err(Miss::Interrupted(_)), _) => return Err("interrupted".into()),
            _ => return Ok(format!("{text}{value}: nothing in this launch has written it")),
        };
        let is_pending = found.is_ok_and(|at| at.round == here.round && at.block != here.block);
        Ok(format!(
            "{text}{value}: last written by {} at {}: {}{}",
            launch.thread_name(thread),
            self.place_of(pc),
            self.statement(pc),
            if is_pending {
                "\nthat block runs beside this one, which may not see the write yet"
            } else {
                ""
            },
        ))
    }
}
