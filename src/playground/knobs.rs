//! What a student can change without typing code. Each knob does what a flag or a directive does.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::assemble::DEFINE;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::warp_size::WarpSize;
use crate::device::{LaunchReport, Options};
use crate::engine::{First, Reconvergence};
use crate::ir::script::{Contents, LaunchSpec, Script, Step};
use crate::runner::Session;
use crate::timing::{BUILT_IN, GpuDescription};

const LATENCY: &str = "latency.global_load";

/// By key: the knobs that have been turned. Keys of another program's knobs mean nothing.
pub type Settings = BTreeMap<String, String>;

#[derive(Serialize)]
pub struct Knob {
    key: String,
    label: String,
    /// What it stands at, turned or not. It is empty where there is none.
    value: String,
    /// Without any, it takes text.
    choices: Vec<String>,
}

/// The knobs of one program, and their settings.
pub struct Knobs<'a> {
    pub settings: &'a Settings,
    /// Names, and values as written.
    pub constants: Vec<(&'a str, &'a str)>,
}

fn constant_key(name: &str) -> String {
    format!("const.{name}")
}

/// A shape belongs to one `.launch` line. They count from 1.
fn shape_keys(statement: usize) -> [String; 2] {
    ["grid", "block"].map(|what| format!("{what}.{}", statement + 1))
}

fn parse_shape(text: &str) -> Option<[u32; 3]> {
    let axes =
        text.trim_matches(['(', ')']).split([',', 'x', '×']).map(|axis| axis.trim().parse().ok());
    match axes.collect::<Option<Vec<_>>>()?[..] {
        [x] => Some([x, 1, 1]),
        [x, y] => Some([x, y, 1]),
        [x, y, z] => Some([x, y, z]),
        _ => None,
    }
}

fn show_shape(axes: [u32; 3]) -> String {
    let used = axes.iter().rposition(|&size| size != 1).unwrap_or(0);
    Vec::from_iter(axes[..=used].iter().map(u32::to_string)).join(", ")
}

impl Knobs<'_> {
    /// A knob's setting, if it has been turned. `rule` says what it can be.
    fn read<T>(
        &self,
        key: &str,
        rule: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Fallible<Option<T>> {
        let read = |text: &String| {
            parse(text.trim()).ok_or_else(|| Diagnostic::new(format!("`{text}` is not {rule}")))
        };
        self.settings.get(key).map(read).transpose()
    }

    /// For the assembler: each is the name of its knob, and a directive.
    pub fn directives(&self) -> Fallible<Vec<(String, String)>> {
        let size =
            self.read("warp-size", "a warp size", |text| WarpSize::new(text.parse().ok()?))?;
        let size =
            size.map(|size| ("the warp size".into(), format!(".warp_size {};", size.lanes())));
        let define = |(name, _): &(&str, &str)| {
            let value = self.settings.get(&constant_key(name))?;
            Some((DEFINE.into(), format!(".const {name} = {value};")))
        };
        Ok(size.into_iter().chain(self.constants.iter().filter_map(define)).collect())
    }

    pub fn options(&self) -> Fallible<Options> {
        Ok(Options {
            reconvergence: self.read("reconvergence", "a model", Reconvergence::parse)?,
            first: self.read("first", "a side of a branch", First::parse)?,
            shuffle: self
                .read("shuffle", "a seed, which is a whole number", |text| text.parse().ok())?,
            ..Options::default()
        })
    }

    pub fn adjust_script(&self, script: &mut Script) -> Fallible<()> {
        if let Some(seed) =
            self.read("seed", "a seed, which is a whole number", |text| text.parse().ok())?
        {
            *script = script.seeded(seed);
        }
        let launches = script.steps.iter_mut().filter_map(|step| match step {
            Step::Launch(launch) => Some(launch),
            _ => None,
        });
        for (statement, LaunchSpec { grid, block, .. }) in launches.enumerate() {
            for (key, shape) in shape_keys(statement).iter().zip([grid, block]) {
                *shape = self
                    .read(key, "a size such as `64` or `16, 16`", parse_shape)?
                    .unwrap_or(*shape);
            }
        }
        Ok(())
    }

    /// `None` leaves the choice to the program.
    pub fn machine(&self) -> Fallible<Option<GpuDescription>> {
        self.read("machine", "a machine", GpuDescription::built_in)
    }

    pub fn adjust_machine(&self, machine: &mut GpuDescription) -> Fallible<()> {
        self.settings.get(LATENCY).map_or(Ok(()), |cycles| machine.set(LATENCY, cycles))
    }

    /// All of them, with the shape of one launch. What has not been made is shown as far as it is known.
    pub fn list(
        &self,
        made: Option<(&Session, &Script)>,
        launch: Option<&LaunchReport>,
    ) -> Vec<Knob> {
        let knob =
            |key: &str, label: &str, own, choices: &[&str]| self.knob(key, label, own, choices);
        let (session, script) = made.unzip();
        let options = session.map(|session| session.device.options.clone()).unwrap_or_default();
        let model = launch.map(|launch| launch.reconvergence).or(options.reconvergence);
        let lanes = session.map_or(WarpSize::FULL, |session| session.module.warp_size).lanes();
        let sizes =
            Vec::from_iter((1..=32).filter_map(WarpSize::new).map(|size| size.lanes().to_string()));
        let machine =
            session.map_or(GpuDescription::teaching(), |it| it.device.timer.machine.clone());
        let mut knobs = vec![
            knob(
                "reconvergence",
                "Model",
                model.unwrap_or(Reconvergence::Stack).name().into(),
                &Reconvergence::ALL.map(Reconvergence::name),
            ),
            knob(
                "warp-size",
                "Warp size",
                lanes.to_string(),
                &Vec::from_iter(sizes.iter().map(String::as_str)),
            ),
            knob(
                "first",
                "First side",
                options.first.unwrap_or_default().name().into(),
                &First::ALL.map(First::name),
            ),
            knob(
                "shuffle",
                "Order seed",
                options.shuffle.map(|seed| seed.to_string()).unwrap_or_default(),
                &[],
            ),
            knob("machine", "Machine", machine.name.clone(), &BUILT_IN.map(|(name, _)| name)),
            knob(LATENCY, "Load latency", machine.latency.global_load.to_string(), &[]),
        ];
        if let Some(script) = script {
            knobs.extend(self.shapes(script, launch));
            let is_random =
                script.buffers.values().any(|it| matches!(it.contents, Contents::Random { .. }));
            knobs.extend(is_random.then(|| knob("seed", "Data seed", "0".into(), &[])));
        }
        let constants = BTreeMap::from_iter(self.constants.iter().rev().copied());
        knobs.extend(
            constants
                .into_iter()
                .map(|(name, value)| knob(&constant_key(name), name, value.into(), &[])),
        );
        knobs
    }

    fn knob(&self, key: &str, label: &str, own: String, choices: &[&str]) -> Knob {
        Knob {
            key: key.into(),
            label: label.into(),
            value: self.settings.get(key).cloned().unwrap_or(own),
            choices: choices.iter().map(|&choice| choice.into()).collect(),
        }
    }

    /// Those of the `.launch` line that is shown, and any others that have been turned.
    fn shapes(&self, script: &Script, launch: Option<&LaunchReport>) -> Vec<Knob> {
        let is_turned = |key: &String| self.settings.contains_key(key);
        let shown = script
            .launches()
            .position(|spec| launch.is_some_and(|it| it.statement == Some(spec.span)));
        let turned =
            || (0..script.launches().count()).find(|&at| shape_keys(at).iter().any(is_turned));
        let shown = shown.or_else(turned).unwrap_or(0);
        let mut knobs = Vec::new();
        for (statement, spec) in script.launches().enumerate() {
            let both = [("Grid", spec.grid), ("Block", spec.block)];
            for (key, (label, shape)) in shape_keys(statement).iter().zip(both) {
                if statement == shown {
                    knobs.push(self.knob(key, label, show_shape(shape), &[]));
                } else if is_turned(key) {
                    let label = format!("{label} of .launch {}", statement + 1);
                    knobs.push(self.knob(key, &label, show_shape(shape), &[]));
                }
            }
        }
        knobs
    }
}
