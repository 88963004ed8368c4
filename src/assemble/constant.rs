//! Constant expressions.

use super::symbols::{Symbol, Symbols, Wanted};
use crate::diagnostic::{Diagnostic, Fallible};
use crate::syntax::ast::{Expr, ExprKind, Name, Number, Operator};

impl Symbols<'_> {
    /// The value of a name, if it is a constant.
    pub fn named_constant(&self, name: Name<'_>) -> Option<Number> {
        match (self.find(name), name.text) {
            (Some(Symbol::Constant(number)), _) => Some(number),
            (None, "WARP_SZ") => Some(Number::Integer(32)),
            (None, "inf") => Some(Number::Double(f64::INFINITY)),
            (None, "nan") => Some(Number::Double(f64::NAN)),
            _ => None,
        }
    }

    pub fn constant(&self, expr: &Expr<'_>) -> Fallible<Number> {
        let fail = |message: &str| Diagnostic::at(expr.span, message);
        match &expr.kind {
            ExprKind::Number(number) => Ok(*number),
            ExprKind::Name(text) => {
                let name = Name { text, span: expr.span };
                self.named_constant(name).ok_or_else(|| match self.find(name) {
                    None if !text.starts_with('%') => self.undefined(name, Wanted::Constant),
                    _ => fail(&format!("`{text}` is not a constant"))
                        .note("arithmetic in an operand is done when assembling; registers need an instruction"),
                })
            }
            ExprKind::Parentheses(inner) if inner.len() == 1 => self.constant(&inner[0]),
            ExprKind::Unary(operator, inner) => match (operator, self.constant(inner)?) {
                ('-', Number::Integer(value)) => Ok(Number::Integer(-value)),
                ('-', Number::Single(bits)) => Ok(Number::Single(bits ^ (1 << 31))),
                ('-', Number::Double(value)) => Ok(Number::Double(-value)),
                ('~', Number::Integer(value)) => Ok(Number::Integer((!value as i64).into())),
                (_, Number::Integer(value)) => Ok(Number::Integer((value == 0).into())),
                _ => Err(fail("this operator needs an integer")),
            },
            ExprKind::Binary(operator, sides)
                if !matches!(operator, Operator::Pair | Operator::Range) =>
            {
                apply(*operator, self.constant(&sides[0])?, self.constant(&sides[1])?).map_err(fail)
            }
            ExprKind::Brackets(_) | ExprKind::Index(_) => {
                Err(fail("expected a value, not an address")
                    .help("load it into a register with `ld` first"))
            }
            _ => Err(fail("expected a number")),
        }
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

fn apply(operator: Operator, left: Number, right: Number) -> Result<Number, &'static str> {
    let (Number::Integer(a), Number::Integer(b)) = (left, right) else {
        let (a, b) = (left.to_f64(), right.to_f64());
        return Ok(Number::Double(match operator {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide => a / b,
            _ => return Err("a shift needs integers"),
        }));
    };
    let shift = u32::try_from(b).ok().filter(|&bits| bits < 64);
    let value = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => Some(a.checked_div(b).ok_or("division by zero")?),
        Operator::ShiftLeft => shift.and_then(|bits| a.checked_mul(1 << bits)),
        _ => shift.map(|bits| a >> bits),
    };
    let fits = |value: &i128| value.unsigned_abs() <= u64::MAX.into();
    value.filter(fits).map(Number::Integer).ok_or("this does not fit in 64 bits")
}
