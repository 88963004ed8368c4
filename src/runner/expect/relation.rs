//! How two numbers compare, within a tolerance.

use crate::base::number::Number;
use crate::ir::script::Relation;

/// Numbers that are within the tolerance count as equal, and so do two NaNs.
pub fn holds(relation: Relation, got: Number, wanted: Number, tolerance: f64) -> bool {
    match (got, wanted) {
        _ if is_close(got, wanted, tolerance) => relation.holds(0, 0),
        // An f64 cannot tell neighbouring 64-bit integers apart.
        (Number::Integer(got), Number::Integer(wanted)) => relation.holds(got, wanted),
        _ => relation.holds(got.to_f64(), wanted.to_f64()),
    }
}

fn is_close(got: Number, wanted: Number, tolerance: f64) -> bool {
    if let (Number::Integer(got), Number::Integer(wanted)) = (got, wanted) {
        return got.abs_diff(wanted) as f64 <= tolerance * wanted.abs().max(1) as f64;
    }
    let got = got.to_f64();
    let wanted = wanted.to_f64();
    got == wanted
        || got.is_nan() && wanted.is_nan()
        || wanted.is_finite() && (got - wanted).abs() <= tolerance * wanted.abs().max(1.0)
}

/// As in "should be at most 4".
pub fn words(relation: Relation) -> &'static str {
    match relation {
        Relation::Equal => "",
        Relation::NotEqual => "other than ",
        Relation::Less => "under ",
        Relation::AtMost => "at most ",
        Relation::Greater => "over ",
        Relation::AtLeast => "at least ",
    }
}
