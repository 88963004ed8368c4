//! Constant expressions. In `.sasm` integers are exact. In PTX they have 64 bits and wrap round.

use std::cmp::Ordering;

use super::symbols::{Symbol, Symbols, Wanted};
use crate::base::diagnostic::{Diagnostic, Fallible, Sources, Span};
use crate::syntax::ast::{Expr, ExprKind, Name, Number, Operator, Prefix};

impl Symbols<'_> {
    /// The value of a name, if it is a constant.
    pub fn named_constant(&self, name: Name<'_>) -> Option<Number> {
        match (self.find(name), name.text) {
            (Some(Symbol::Constant(number)), _) => Some(number),
            (None, "WARP_SZ") => Some(Number::Integer(self.warp_size.lanes() as i128)),
            (None, "inf") => Some(Number::Double(f64::INFINITY)),
            (None, "nan") => Some(Number::Double(f64::NAN)),
            _ => None,
        }
    }

    /// By the rules of `.sasm`.
    pub fn constant(&self, expr: &Expr<'_>) -> Fallible<Number> {
        Ok(Evaluator { symbols: self, ptx: None, base: None }.value(expr)?.number)
    }

    /// By the rules of `ptxas`. The operand at `base` counts as 0.
    pub fn ptx_constant(
        &self,
        expr: &Expr<'_>,
        sources: &Sources,
        base: Option<Span>,
    ) -> Fallible<Number> {
        Ok(Evaluator { symbols: self, ptx: Some(sources), base }.value(expr)?.number)
    }

    /// A whole number from 0 to `most`.
    pub fn count(&self, expr: &Expr<'_>, most: u64, what: &str) -> Fallible<u64> {
        match self.constant(expr)? {
            Number::Integer(value) if (0..=most.into()).contains(&value) => Ok(value as u64),
            _ => Err(Diagnostic::at(
                expr.span,
                format!("{what} must be a whole number from 0 to {most}"),
            )),
        }
    }
}

#[derive(Clone, Copy)]
struct Typed {
    number: Number,
    /// Only PTX tells `.u64` from `.s64`.
    is_unsigned: bool,
}

impl Typed {
    fn signed(number: Number) -> Self {
        Self { number, is_unsigned: false }
    }

    fn truth(holds: bool) -> Self {
        Self::signed(Number::Integer(holds.into()))
    }

    fn wrapped(value: i128, is_unsigned: bool) -> Self {
        Self { number: Number::Integer(wrap(value, is_unsigned)), is_unsigned }
    }

    fn integer(self) -> Result<i128, &'static str> {
        match self.number {
            Number::Integer(value) => Ok(value),
            _ => Err("this operator needs an integer"),
        }
    }
}

/// The number that the low 64 bits stand for.
fn wrap(value: i128, is_unsigned: bool) -> i128 {
    if is_unsigned { (value as u64).into() } else { (value as i64).into() }
}

struct Evaluator<'a, 's> {
    symbols: &'a Symbols<'s>,
    /// `None` for the rules of `.sasm`. PTX needs the text, for a literal's `U`.
    ptx: Option<&'a Sources>,
    base: Option<Span>,
}

impl Evaluator<'_, '_> {
    fn value(&self, expr: &Expr<'_>) -> Fallible<Typed> {
        let fail = |message: &str| Diagnostic::at(expr.span, message);
        match &expr.kind {
            _ if self.base == Some(expr.span) => Ok(Typed::signed(Number::Integer(0))),
            &ExprKind::Number(number @ Number::Integer(value)) if let Some(sources) = self.ptx => {
                let has_suffix = sources.text(expr.span).ends_with(['U', 'u']);
                Ok(Typed { number, is_unsigned: has_suffix || value > i64::MAX.into() })
            }
            ExprKind::Number(number) => Ok(Typed::signed(*number)),
            ExprKind::Name(text) => self.named(Name { text, span: expr.span }).map(Typed::signed),
            ExprKind::Parentheses(inner) if inner.len() == 1 => self.value(&inner[0]),
            ExprKind::Unary(prefix, inner) => self.unary(*prefix, self.value(inner)?).map_err(fail),
            ExprKind::Binary(operator, sides) if *operator != Operator::Range => {
                self.binary(*operator, self.value(&sides[0])?, self.value(&sides[1])?).map_err(fail)
            }
            // As in `ptxas`, both sides are worked out, and the chosen one keeps its own type.
            ExprKind::Conditional(parts) => {
                let condition = self.value(&parts[0])?.integer().map_err(fail)?;
                let sides = [self.value(&parts[1])?, self.value(&parts[2])?];
                Ok(sides[usize::from(condition == 0)])
            }
            ExprKind::Brackets(_) | ExprKind::Index(_) => {
                Err(fail("expected a value, not an address")
                    .help("load it into a register with `ld` first"))
            }
            _ => Err(fail("expected a number")),
        }
    }

    fn named(&self, name: Name<'_>) -> Fallible<Number> {
        let Name { text, span } = name;
        self.symbols.named_constant(name).ok_or_else(|| match self.symbols.find(name) {
            None if !text.starts_with('%') => self.symbols.undefined(name, Wanted::Constant),
            _ => Diagnostic::at(span, format!("`{text}` is not a constant")).note(
                "arithmetic in an operand is done when assembling; registers need an instruction",
            ),
        })
    }

    fn unary(&self, prefix: Prefix<'_>, operand: Typed) -> Result<Typed, &'static str> {
        let is_ptx = self.ptx.is_some();
        Ok(match (prefix, operand.number) {
            (Prefix::Plus, _) => operand,
            (Prefix::Minus, Number::Integer(value)) if is_ptx => {
                Typed::wrapped(-value, operand.is_unsigned)
            }
            (Prefix::Minus, Number::Integer(value)) => Typed::signed(Number::Integer(-value)),
            (Prefix::Minus, Number::Single(bits)) => {
                Typed::signed(Number::Single(bits ^ (1 << 31)))
            }
            (Prefix::Minus, Number::Double(value)) => Typed::signed(Number::Double(-value)),
            (Prefix::Not, _) => Typed::truth(operand.integer()? == 0),
            (Prefix::Complement, _) => Typed::wrapped(!operand.integer()?, is_ptx),
            (Prefix::Cast("s64"), _) => Typed::wrapped(operand.integer()?, false),
            (Prefix::Cast("u64"), _) => Typed::wrapped(operand.integer()?, true),
            (Prefix::Cast(_), _) => return Err("a constant can only be cast to .s64 or .u64"),
        })
    }

    fn binary(&self, operator: Operator, left: Typed, right: Typed) -> Result<Typed, &'static str> {
        let (Number::Integer(a), Number::Integer(b)) = (left.number, right.number) else {
            return of_floats(operator, left.number.to_f64(), right.number.to_f64());
        };
        let is_shift = matches!(operator, Operator::ShiftLeft | Operator::ShiftRight);
        let is_unsigned = match operator {
            _ if is_shift => left.is_unsigned,
            Operator::Remainder => true,
            _ => left.is_unsigned || right.is_unsigned,
        };
        let [a, b] = match self.ptx {
            Some(_) if is_shift => [a, b & 63],
            Some(_) => [a, b].map(|value| wrap(value, is_unsigned)),
            None => [a, b],
        };
        let shift = u32::try_from(b).ok().filter(|&bits| bits < 64);
        let value = match operator {
            _ if let Some(holds) = compare(operator, Some(a.cmp(&b))) => {
                return Ok(Typed::truth(holds));
            }
            Operator::LogicalAnd => return Ok(Typed::truth(a != 0 && b != 0)),
            Operator::LogicalOr => return Ok(Typed::truth(a != 0 || b != 0)),
            Operator::Multiply if self.ptx.is_some() => Some(a.wrapping_mul(b)),
            Operator::Multiply => a.checked_mul(b),
            Operator::Divide => Some(a.checked_div(b).ok_or("division by zero")?),
            Operator::Remainder => Some(a.checked_rem(b).ok_or("division by zero")?),
            Operator::Add => Some(a + b),
            Operator::Subtract => Some(a - b),
            Operator::ShiftLeft => shift.and_then(|bits| a.checked_mul(1 << bits)),
            Operator::ShiftRight => shift.map(|bits| a >> bits),
            Operator::And => Some(a & b),
            Operator::Xor => Some(a ^ b),
            Operator::Or => Some(a | b),
            _ => return Err("expected a number"),
        };
        match value {
            Some(value) if self.ptx.is_some() => Ok(Typed::wrapped(value, is_unsigned)),
            Some(value) if value.unsigned_abs() <= u64::MAX.into() => {
                Ok(Typed::signed(Number::Integer(value)))
            }
            _ => Err("this does not fit in 64 bits"),
        }
    }
}

fn of_floats(operator: Operator, a: f64, b: f64) -> Result<Typed, &'static str> {
    let value = match operator {
        _ if let Some(holds) = compare(operator, a.partial_cmp(&b)) => {
            return Ok(Typed::truth(holds));
        }
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => return Err("this operator needs integers"),
    };
    Ok(Typed::signed(Number::Double(value)))
}

/// `None` if the operator is no comparison. There is no `order` beside a NaN.
fn compare(operator: Operator, order: Option<Ordering>) -> Option<bool> {
    Some(match operator {
        Operator::Less => order.is_some_and(Ordering::is_lt),
        Operator::AtMost => order.is_some_and(Ordering::is_le),
        Operator::Greater => order.is_some_and(Ordering::is_gt),
        Operator::AtLeast => order.is_some_and(Ordering::is_ge),
        Operator::Equal => order.is_some_and(Ordering::is_eq),
        Operator::Unequal => order.is_none_or(Ordering::is_ne),
        _ => return None,
    })
}
