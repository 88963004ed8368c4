//! `print`: registers, arrays and expressions, across the lanes of a warp.

use warpstep_isa::lanes::Mask;
use warpstep_isa::{Special, Type};

use super::Debugger;
use super::expression::{Context, Evaluated, Expr, Trouble, Value};
use crate::base::number::show;
use crate::base::show::align;
use crate::engine::{Target, lane_list};
use crate::ir::debug::CType;
use crate::tools::debug::expression::Place;

const MOST_PRINTED: usize = 4096;
/// Of an array that is printed without a range.
const FIRST_PRINTED: usize = 32;
/// For a lane in which an expression has no value.
pub const ABSENT: &str = "·";

/// Eight to a row, each row with the number of its first.
fn table(text: &str, (label, start): (&str, i128), cells: &[String]) -> String {
    if let [only] = cells {
        return format!("{text} = {only}");
    }
    let row = |(first, cells): (i128, &[String])| {
        [vec![format!("{label}{first:>2}:")], cells.to_vec()].concat()
    };
    let rows = align(&(start..).step_by(8).zip(cells.chunks(8)).map(row).collect::<Vec<_>>());
    format!("{text} =\n{}", rows.join("\n"))
}

fn too_many() -> String {
    format!("that is more than {MOST_PRINTED} elements")
}

impl Debugger {
    /// The chosen type is only for registers and untyped arrays, unless it `is_forced`.
    pub(super) fn print(
        &self,
        text: &str,
        ty: Option<Type>,
        is_forced: bool,
    ) -> Result<String, String> {
        let launch = self.launch();
        let forced = ty.filter(|_| is_forced);
        if let Some((array, range)) = self.elements(text)? {
            let range = range.unwrap_or(0..array.len().min(FIRST_PRINTED));
            (range.len() <= MOST_PRINTED).then_some(()).ok_or_else(too_many)?;
            let read = |index| {
                let bits = array.read(index, &self.state.memory, self.state.block.as_ref())?;
                Some(show(bits, forced.unwrap_or(array.element)))
            };
            let cells: Option<Vec<_>> = range.clone().map(read).collect();
            let cells = cells.ok_or("no block is running, so there is no shared memory")?;
            return Ok(table(text, ("", range.start as i128), &cells));
        }
        let (values, natural) = match Expr::parse(text)? {
            Expr::Name(name) if let Some(special) = Special::parse(&name) => {
                (self.block()?.special(launch, self.warp, special), special.ty())
            }
            Expr::Name(name) if name.starts_with('%') => {
                let register = self.register(&name)?;
                (register.values(launch, self.block()?, self.warp), register.natural_type(launch))
            }
            expr => return self.print_expression(text, &expr, forced),
        };
        let values = values[..launch.threads_of(self.warp)].iter();
        let cells: Vec<_> = values.map(|&bits| show(bits, ty.unwrap_or(natural))).collect();
        Ok(table(text, ("lane ", 0), &cells))
    }

    fn print_expression(
        &self,
        text: &str,
        expr: &Expr,
        forced: Option<Type>,
    ) -> Result<String, String> {
        let arrays = self.arrays();
        let own = self.context(&arrays);
        let lanes = (0..self.launch().threads_of(self.warp)).map(|lane| Context { lane, ..own });
        let values: Vec<_> = lanes.map(|context| (context, context.evaluate(expr))).collect();
        let texts: Vec<Evaluated<String>> =
            values.iter().map(|(context, value)| context.show(&value.clone()?, forced)).collect();
        let Some(first) = texts.iter().position(Result::is_ok) else {
            let wrong = texts.iter().find(|it| matches!(it, Err(Trouble::Wrong(_))));
            return wrong
                .unwrap_or(&texts[self.lane.min(texts.len() - 1)])
                .clone()
                .map_err(String::from);
        };
        let (context, value) = (values[first].0, values[first].1.clone()?);
        let is_same = |(_, other): &(_, Evaluated)| other.as_ref().is_ok_and(|it| *it == value);
        if values.iter().all(is_same)
            && forced.is_none_or(|_| !matches!(value.ty, CType::Pointer(_)))
            && let Some(printed) = print_array(text, expr, (context, &value), forced)?
        {
            return Ok(printed);
        }
        let is_whole = matches!(value.ty, CType::Array(..) | CType::Struct { .. });
        let is_wrong = |it: &Evaluated<String>| matches!(it, Err(Trouble::Wrong(_)));
        let cell = |it: &Evaluated<String>| {
            it.clone().unwrap_or(if is_wrong(it) { "?" } else { ABSENT }.into())
        };
        let cells: Vec<_> = texts.iter().map(cell).collect();
        let mut printed = match () {
            _ if cells.iter().all(|it| *it == cells[0]) => format!("{text} = {}", cells[0]),
            _ if is_whole => format!("{text} =\n{}", by_lanes(&cells)),
            _ => table(text, ("lane ", 0), &cells),
        };
        if let Some((lane, Err(Trouble::Wrong(why)))) =
            texts.iter().enumerate().find(|it| is_wrong(it.1))
        {
            printed += &format!("\nin lane {lane}, {why}");
        }
        Ok(printed)
    }
}

/// An array that all lanes share, or what a pointer to one points to. `None` for anything else.
fn print_array(
    text: &str,
    expr: &Expr,
    (context, value): (Context<'_>, &Value),
    forced: Option<Type>,
) -> Result<Option<String>, String> {
    let is_shared =
        |value: &Value| !matches!(value.place, Place::Memory(at) if at.target == Target::Local);
    let array = context.pointed_at(value).ok().filter(|array| is_shared(array) && is_shared(value));
    let Some(array) = array.filter(|array| context.length(array) > 0) else { return Ok(None) };
    let (start, most) = match expr {
        Expr::Slice(..) if context.length(&array) > MOST_PRINTED as u64 => return Err(too_many()),
        Expr::Slice(_, ends) => (context.whole(&ends[0])?, MOST_PRINTED),
        _ => (0, FIRST_PRINTED),
    };
    let cells = context.parts(&array).take(most).map(|part| context.show(&part?.1, forced));
    let cells = cells.collect::<Evaluated<Vec<_>>>()?;
    Ok(Some(match &array.ty {
        CType::Array(element, _) if matches!(**element, CType::Opaque(_)) => return Ok(None),
        CType::Array(element, _) if matches!(**element, CType::Scalar(..)) && cells.len() > 1 => {
            table(text, ("", start), &cells)
        }
        _ => {
            let rows = (start..).zip(cells).map(|(index, cell)| format!("{index:>2}:  {cell}"));
            format!("{text} =\n{}", rows.collect::<Vec<_>>().join("\n"))
        }
    }))
}

/// A line for each value, with the lanes that have it.
fn by_lanes(cells: &[String]) -> String {
    let mut groups = indexmap::IndexMap::<_, Mask>::new();
    cells.iter().zip(0..).for_each(|(cell, lane)| *groups.entry(cell).or_default() |= 1 << lane);
    let width = groups.values().map(|&lanes| lane_list(lanes).len()).max().unwrap_or(0) + 1;
    let line = |(cell, lanes)| format!("{:width$}  {cell}", lane_list(lanes) + ":");
    groups.into_iter().map(line).collect::<Vec<_>>().join("\n")
}
