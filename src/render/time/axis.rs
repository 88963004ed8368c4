//! What a sweep varies, and the machine and launches that each value stands for.

use std::str::FromStr;

use crate::base::diagnostic::{Diagnostic, Fallible, plural};
use crate::base::warp_size::WarpSize;
use crate::ir::script::{Claim, Script, Step};
use crate::timing::{GpuDescription, Timer};

const MOST_VALUES: usize = 4096;
const VALUES_NAMED: usize = 6;

#[derive(Clone)]
pub struct Axis {
    pub key: String,
    pub values: Vec<String>,
}

/// One value, ready to run.
pub struct Point {
    pub value: String,
    pub timer: Timer,
    pub steps: Vec<Step>,
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, list) =
            text.split_once('=').ok_or("write a name and its values, as in warps=1-64")?;
        let mut values = Vec::new();
        for part in list.split(',').map(str::trim) {
            let is_other_number =
                range(part).is_none() && (part.parse::<f64>().is_ok() || part.starts_with("0x"));
            if is_other_number
                || part.starts_with(|letter: char| letter.is_ascii_alphabetic())
                || part.contains(['/', '='])
            {
                values.push(part.to_owned());
                continue;
            }
            let numbers = range(part).ok_or(format!(
                "`{part}` is not a number or a range such as 1-64, 100-800+100 or 32-1024*2"
            ))?;
            values.extend(numbers.take(MOST_VALUES + 1).map(|number| number.to_string()));
            if values.len() > MOST_VALUES {
                return Err(format!("that is more than {MOST_VALUES} values"));
            }
        }
        // The directive's spelling, and the word that the tables use.
        let key = match key.trim() {
            "warp_size" => "warp-size",
            "model" => "reconvergence",
            key => key,
        };
        Ok(Self { key: key.into(), values })
    }
}

/// `FIRST`, `FIRST-LAST`, and that with `+STEP` or `*FACTOR`.
fn range(text: &str) -> Option<impl Iterator<Item = u64>> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let (bounds, step, factor) = match (text.split_once('+'), text.split_once('*')) {
        (Some((bounds, step)), _) => (bounds, number(step)?, 1),
        (_, Some((bounds, factor))) => (bounds, 0, number(factor)?),
        _ => (text, 1, 1),
    };
    let (first, last) = bounds.split_once('-').unwrap_or((bounds, bounds));
    let first = number(first)?;
    let last = number(last)?;
    let next = move |value: &u64| value.checked_mul(factor)?.checked_add(step);
    let goes_up = first <= last && next(&first).is_none_or(|second| second > first);
    goes_up
        .then(|| std::iter::successors(Some(first), next).take_while(move |&value| value <= last))
}

impl Axis {
    pub fn new<const N: usize>(key: &str, values: [&str; N]) -> Self {
        Self { key: key.into(), values: values.map(str::to_owned).to_vec() }
    }

    /// Whether a value needs the program assembled and started anew, as a rule or a constant does.
    pub fn changes_program(&self) -> bool {
        !matches!(self.key.as_str(), "registers" | "warps" | "block")
            && !GpuDescription::has_key(&self.key)
    }

    pub fn counts_warps(&self) -> bool {
        self.key == "warps"
    }

    /// Whether it leaves this key of the machine, or `registers`, with no say.
    pub fn overrides(&self, key: &str) -> bool {
        let limits = ["warps", "blocks", "threads", "registers", "shared_bytes"];
        let is_limit =
            key == "registers" || key.strip_prefix("sm.").is_some_and(|it| limits.contains(&it));
        key == self.key || (self.counts_warps() && is_limit)
    }

    /// Every value is checked before any runs. Also says, in sentences, what is left out.
    pub fn points(
        &self,
        timer: &Timer,
        script: &Script,
        size: WarpSize,
    ) -> Fallible<(Vec<Point>, Vec<String>)> {
        let steps = steps_for_any_value(script);
        let mut left_out = Vec::new();
        let skipped = script.steps.iter().filter(|step| bounds_counter(step)).count();
        if skipped > 0 {
            let skipped = plural(skipped, "expectation");
            left_out
                .push(format!("{skipped} on counters skipped, since those change with the value"));
        }
        let mut points = Vec::new();
        for value in &self.values {
            let mut point =
                Point { value: value.clone(), timer: timer.clone(), steps: steps.clone() };
            self.apply(&mut point, size)?;
            points.push(point);
        }
        if self.counts_warps() {
            let threads = script.launches().map(|launch| {
                launch.block.iter().fold(1_u64, |all, &size| all.saturating_mul(size.into()))
            });
            let warps = size.warps(threads.max().unwrap_or(1)).max(1);
            let is_partial =
                |point: &mut Point| !point.timer.machine.sm.warps.is_multiple_of(warps);
            let partial: Vec<_> = points.extract_if(.., is_partial).map(|it| it.value).collect();
            if !partial.is_empty() {
                let mut values = partial[..partial.len().min(VALUES_NAMED)].join(", ");
                if partial.len() > VALUES_NAMED {
                    values += &format!(" and {} more", partial.len() - VALUES_NAMED);
                }
                left_out.push(format!(
                    "`--vary warps` leaves out {values}: an SM holds whole blocks, of {warps} warps each"
                ));
            }
            if points.is_empty() {
                return Err(Diagnostic::new(format!(
                    "no value is a multiple of a block's {warps} warps"
                )));
            }
        }
        Ok((points, left_out))
    }

    fn apply(&self, Point { value, timer, steps }: &mut Point, size: WarpSize) -> Fallible<()> {
        let number = |most: u32| {
            let wrong =
                || Diagnostic::new(format!("`{}` must be from 1 to {most}, not {value}", self.key));
            value.parse().ok().filter(|number| (1..=most).contains(number)).ok_or_else(wrong)
        };
        match self.key.as_str() {
            "registers" => timer.registers = Some(number(65_536)?.into()),
            "warps" => {
                // Nothing but the number of warps may hold them back.
                let sm = &mut timer.machine.sm;
                let warps = u64::from(number(4096)?);
                (sm.warps, sm.blocks, sm.threads) = (warps, warps, size.times(warps));
                sm.registers = 1 << 40;
                sm.shared_bytes = 1 << 40;
                timer.fills_waves = true;
            }
            "block" => {
                let threads = number(crate::base::limits::BLOCK_THREADS)?;
                for step in steps {
                    if let Step::Launch(launch) = step {
                        let across = u64::from(launch.grid[0]) * u64::from(launch.block[0]);
                        let blocks = across.div_ceil(threads.into()).min(u32::MAX.into());
                        launch.grid[0] = blocks as u32;
                        launch.block[0] = threads;
                    }
                }
            }
            _ if self.changes_program() => {}
            key => timer.machine.set(key, value)?,
        }
        Ok(())
    }
}

fn bounds_counter(step: &Step) -> bool {
    matches!(step, Step::Expect(it) if matches!(it.claim, Claim::Counter { .. }))
}

/// A bound on a counter is written for one value; a result must hold for all.
pub fn steps_for_any_value(script: &Script) -> Vec<Step> {
    script
        .steps
        .iter()
        .filter(|step| !bounds_counter(step) && !matches!(step, Step::Print(..)))
        .cloned()
        .collect()
}
