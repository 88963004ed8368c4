//! Contents that a directive spells out or describes.

use warpstep_isa::{Kind, Type, float_bits, float_value};

use super::{Array, Layout};
use crate::base::diagnostic::{Diagnostic, Fallible, plural};
use crate::base::number::{Number, is_float};
use crate::ir::script::{BufferSpec, Contents};

pub fn generate(spec: &BufferSpec) -> Fallible<Array> {
    let shape = match &spec.contents {
        Contents::List(list) if spec.shape.is_empty() => vec![list.len() as u64],
        _ => spec.shape.clone(),
    };
    let Some(element) = spec.element.filter(|_| !shape.is_empty()) else {
        return Err(Diagnostic::at(spec.span, "this buffer needs a length")
            .help("write its type like `f32[1000]`"));
    };
    let layout = Layout { element, shape };
    let array = match spec.contents {
        Contents::List(ref list) if list.len() as u64 != layout.count() => Err(format!(
            "{layout} needs {}, but the list has {}",
            plural(layout.count(), "value"),
            list.len()
        )),
        Contents::List(ref list) => {
            let bits = list.iter().map(|(number, span)| {
                number.to_element(element).map_err(|why| Diagnostic::at(*span, why))
            });
            let bits = bits.collect::<Fallible<Vec<_>>>()?;
            Array::tabulate(layout, |index| Ok(bits[index]))
        }
        Contents::Fill(number) => {
            number.to_element(element).and_then(|bits| Array::tabulate(layout, |_| Ok(bits)))
        }
        Contents::Iota { start, step } => Array::tabulate(layout, |index| {
            let number = match (start, step) {
                (Number::Integer(start), Number::Integer(step)) => {
                    Number::Integer(start + step * index as i128)
                }
                _ => Number::Double(start.to_f64() + step.to_f64() * index as f64),
            };
            number.to_element(element).map_err(|why| format!("element {index}: {why}"))
        }),
        Contents::Random { seed, range } if is_float(element) => random_floats(layout, seed, range),
        Contents::Random { seed, range } => random_integers(layout, seed, range),
        Contents::Uninitialized | Contents::File(_) => Array::zeroed(layout),
    };
    array.map_err(|why| Diagnostic::at(spec.span, why))
}

/// SplitMix64. People's expectations and snapshots depend on these numbers, so they never change.
struct Random(u64);

impl Random {
    fn draw(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

fn random_floats(
    layout: Layout,
    seed: u64,
    range: Option<(Number, Number)>,
) -> Result<Array, String> {
    const ATTEMPTS: usize = 1000;
    let mut random = Random(seed);
    let element = layout.element;
    let (low, high) = range.map_or((0.0, 1.0), |(low, high)| (low.to_f64(), high.to_f64()));
    Array::tabulate(layout, |_| {
        let draws = (0..ATTEMPTS).map(|_| {
            let fraction = (random.draw() >> 11) as f64 / (1_u64 << 53) as f64;
            float_bits(low + (high - low) * fraction, element)
        });
        // Rounding to the element's type can leave the range.
        let mut inside = draws.filter(|&bits| (low..high).contains(&float_value(bits, element)));
        inside
            .next()
            .ok_or_else(|| format!("no {} can be drawn from {low:?}..{high:?}", element.name()))
    })
}

fn random_integers(
    layout: Layout,
    seed: u64,
    range: Option<(Number, Number)>,
) -> Result<Array, String> {
    let (mut random, element): (_, Type) = (Random(seed), layout.element);
    let least = if element.kind() == Kind::Signed { -1_i128 << (element.bits() - 1) } else { 0 };
    let (low, high) = match range {
        None => (least, least + (1 << element.bits())),
        Some((Number::Integer(low), Number::Integer(high))) if low < high => (low, high),
        Some(_) => return Err("the range needs whole numbers, the lower one first".into()),
    };
    Number::Integer(low).to_element(element)?;
    Number::Integer(high - 1).to_element(element)?;
    Array::tabulate(layout, |_| {
        let above = (u128::from(random.draw()) * (high - low) as u128) >> 64;
        Ok((low + above as i128) as u64)
    })
}
