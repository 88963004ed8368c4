//! Breakpoints, with their conditions, and watchpoints.

use warpstep_isa::lanes::{Mask, WARP, each};
use warpstep_isa::{Kind, Special, Type};

use super::replay::Event;
use super::values::{Array, Register, suggestion};
use crate::base::diagnostic::closest;
use crate::base::number::Number;
use crate::engine::{Launch, Scene};
use crate::ir::script::Relation;
use crate::ir::{Function, FunctionId, Module};

#[derive(Clone)]
pub struct Breakpoint {
    pub number: usize,
    /// As it is listed.
    pub text: String,
    pub catches: Catch,
}

#[derive(Clone)]
pub enum Catch {
    Instruction {
        sites: Vec<(FunctionId, u32)>,
        tests: Vec<Test>,
    },
    /// The block matters only for a shared array.
    Element {
        array: Array,
        index: usize,
        block: Option<u64>,
    },
    Register {
        register: Register,
        block: u64,
        warp: usize,
    },
}

impl Catch {
    /// The lane that sets it off.
    pub fn lane(&self, event: Event<'_>) -> Option<usize> {
        match (self, event) {
            (Self::Instruction { sites, tests }, Event::Before(scene)) => {
                let path = scene.block.warps[scene.warp].running()?;
                sites.contains(&scene.launch.site(path.pc)).then_some(())?;
                let function = scene.launch.site(path.pc).0;
                each(
                    tests
                        .iter()
                        .fold(path.lanes, |lanes, test| test.filter(lanes, scene, function)),
                )
                .next()
            }
            (Self::Element { array, index, block }, Event::After(step)) => array
                .written_by(*index, step)
                .filter(|_| block.is_none_or(|block| block == step.block.index())),
            (Self::Register { register, block, warp }, Event::After(step)) => {
                each(register.written_by(step))
                    .next()
                    .filter(|_| (*block, *warp) == (step.block.index(), step.warp))
            }
            _ => None,
        }
    }

    /// `PLACE [if TEST && TEST]`. A bare number is a line of `file`, a compiler's source, if given.
    /// Also returns the place that was chosen, since a line may have no code.
    pub fn breakpoint(
        text: &str,
        launch: &Launch,
        file: Option<&str>,
    ) -> Result<(Self, String), String> {
        let (place, condition) =
            text.split_once(" if ").map_or((text, None), |(place, test)| (place, Some(test)));
        let (sites, name) = sites(place.trim(), launch, file)?;
        let parse = |test| Test::parse(test, launch, sites[0].0);
        let tests = condition
            .iter()
            .flat_map(|tests| tests.split("&&"))
            .map(parse)
            .collect::<Result<_, _>>()?;
        Ok((
            Self::Instruction { sites, tests },
            name + &condition.map_or(String::new(), |test| format!(" if {test}")),
        ))
    }
}

type Sites = Vec<(FunctionId, u32)>;

fn sites(place: &str, launch: &Launch, file: Option<&str>) -> Result<(Sites, String), String> {
    let module = &launch.module;
    let (named, line) =
        place.rsplit_once(':').map_or((None, place), |(file, line)| (Some(file), line));
    if let Ok(line) = line.parse() {
        let own = &module.sources.file(launch.function().span).name;
        let (sites, line) = at_line(module, named.or(file).unwrap_or(own), line)
            .ok_or(format!("there is no code at or after `{place}`"))?;
        return Ok((sites, named.map_or(format!("line {line}"), |file| format!("{file}:{line}"))));
    }
    let names = |id: FunctionId| {
        let function = module.function(id);
        let labels = function.labels.iter().cloned();
        labels
            .chain(function.has_body.then(|| (function.display_name(), 0)))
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
    let origins: Vec<_> = module.origin_files.iter().map(|name| is_named(name)).collect();
    let line = |function: &Function, index: usize| {
        let instruction = function.code.get(index)?;
        match instruction.origin.filter(|origin| origins[origin.file as usize]) {
            Some(origin) => Some(origin.line),
            None => sources[instruction.span.file as usize]
                .then(|| module.sources.line(instruction.span)),
        }
    };
    let mut entries = Vec::new();
    for (id, function) in module.function_ids().zip(&module.functions) {
        for index in 0..function.code.len() {
            let here = line(function, index).filter(|&here| here >= wanted);
            let is_entry = here != line(function, index.wrapping_sub(1));
            entries.extend(here.filter(|_| is_entry).map(|here| (here, (id, index as u32))));
        }
    }
    let first = entries.iter().map(|(line, _)| *line).min()?;
    Some((
        entries.into_iter().filter(|(line, _)| *line == first).map(|(_, site)| site).collect(),
        first,
    ))
}

#[derive(Clone)]
enum Subject {
    Thread,
    Lane,
    Warp,
    Block,
    Special(Special),
    Register(Register, Type),
}

/// A comparison of something that each thread has with a number.
#[derive(Clone)]
pub struct Test {
    subject: Subject,
    relation: Relation,
    bound: Number,
}

impl Test {
    fn parse(text: &str, launch: &Launch, function: FunctionId) -> Result<Self, String> {
        let malformed =
            || format!("`{}` is not a test such as `thread == 5` or `%x < 0.5`", text.trim());
        let is_sign = |letter| "=!<>".contains(letter);
        let (name, rest) = text.split_at(text.find(is_sign).ok_or_else(malformed)?);
        let (sign, number) =
            rest.split_at(rest.find(|letter| !is_sign(letter)).ok_or_else(malformed)?);
        let name = name.trim();
        let number = number.trim();
        let hexadecimal =
            number.strip_prefix("0x").and_then(|digits| i128::from_str_radix(digits, 16).ok());
        let bound = match hexadecimal.or(number.parse().ok()) {
            Some(whole) => Number::Integer(whole),
            None => Number::Double(number.parse().map_err(|_| malformed())?),
        };
        let subject = match name {
            "thread" => Subject::Thread,
            "lane" => Subject::Lane,
            "warp" => Subject::Warp,
            "block" => Subject::Block,
            _ if let Some(special) = Special::parse(name) => Subject::Special(special),
            _ => {
                let register = Register::find(launch, function, name)?;
                let ty = register.natural_type(launch);
                // Compilers call an `int` unsigned wherever the sign makes no difference.
                let signed = format!("s{}", ty.bits());
                let is_signed = ty.kind() != Kind::Float && bound.to_f64() < 0.0;
                Subject::Register(
                    register,
                    Type::parse(&signed).filter(|_| is_signed).unwrap_or(ty),
                )
            }
        };
        Ok(Self { subject, relation: Relation::parse(sign).ok_or_else(malformed)?, bound })
    }

    fn filter(&self, lanes: Mask, scene: &Scene<'_>, function: FunctionId) -> Mask {
        let Scene { launch, block, warp, .. } = *scene;
        let (values, ty) = match self.subject {
            Subject::Thread => (
                std::array::from_fn(|lane| (warp * launch.warp_size.lanes() + lane) as u64),
                Type::U64,
            ),
            Subject::Lane => (std::array::from_fn(|lane| lane as u64), Type::U64),
            Subject::Warp => ([warp as u64; WARP], Type::U64),
            Subject::Block => ([block.index(); WARP], Type::U64),
            Subject::Special(special) => (block.special(launch, warp, special), Type::U64),
            // Another function on the same line has registers of its own.
            Subject::Register(register, _) if register.function != function => return 0,
            Subject::Register(register, ty) => (register.values(launch, block, warp), ty),
        };
        let holds = |&lane: &usize| match (Number::from_bits(values[lane], ty), self.bound) {
            (Number::Integer(value), Number::Integer(bound)) => self.relation.holds(value, bound),
            (Number::Double(value), bound) => {
                // 0.1 means the register's nearest value to it.
                let rounded = bound.to_bits(ty).map_or(bound, |bits| Number::from_bits(bits, ty));
                self.relation.holds(value, rounded.to_f64())
            }
            (value, bound) => self.relation.holds(value.to_f64(), bound.to_f64()),
        };
        each(lanes).filter(holds).fold(0, |all, lane| all | 1 << lane)
    }
}
