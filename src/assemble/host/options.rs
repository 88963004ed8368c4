//! The options after a directive, as in `.expect y = z within 1e-5, points 2, hidden;`.

use std::ops::Range;

use crate::assemble::Assembler;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::syntax::ast::{Choice, Expr, ExprKind, Operator};
use crate::syntax::unescape;

/// Holds options to a directive's list of examples. One that has no space in it takes no value.
pub fn check(options: &[Choice<'_>], directive: &str, examples: &[&str]) -> Fallible<()> {
    let names = || examples.iter().filter_map(|example| example.split(' ').next());
    for (at, Choice { name, value }) in options.iter().enumerate() {
        let Some(example) = names().position(|known| known == name.text).map(|at| examples[at])
        else {
            let message = format!("`{}` is not an option of `.{directive}`", name.text);
            return Err(Diagnostic::at(name.span, message)
                .help(format!("the options are like these: {}", examples.join(", ")))
                .suggest(name.text, names()));
        };
        if let Some(first) = options[..at].iter().find(|other| other.name.text == name.text) {
            return Err(Diagnostic::at(name.span, format!("`{}` is given twice", name.text))
                .label(first.name.span, "first given here"));
        }
        match (value, example.contains(' ')) {
            (None, true) => {
                return Err(Diagnostic::at(name.span, format!("`{}` needs a value", name.text))
                    .help(format!("write it like `{example}`")));
            }
            (Some(value), false) => {
                return Err(Diagnostic::at(value.span, format!("`{}` takes no value", name.text))
                    .help("is a comma missing?"));
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn has(options: &[Choice<'_>], name: &str) -> bool {
    options.iter().any(|option| option.name.text == name)
}

pub fn value<'a, 'b>(options: &'b [Choice<'a>], name: &str) -> Option<&'b Expr<'a>> {
    options.iter().find(|option| option.name.text == name)?.value.as_ref()
}

/// One item, or those of a list in braces.
pub fn items<'a, 'b>(value: &'b Expr<'a>) -> Fallible<&'b [Expr<'a>]> {
    match &value.kind {
        ExprKind::Braces(items) if items.is_empty() => {
            Err(Diagnostic::at(value.span, "this list is empty"))
        }
        ExprKind::Braces(items) => Ok(items),
        _ => Ok(std::slice::from_ref(value)),
    }
}

/// A word, or a string.
pub fn name(value: &Expr<'_>) -> Fallible<String> {
    match value.kind {
        ExprKind::Name(word) => Ok(word.into()),
        ExprKind::Text(text) if !text.trim().is_empty() => unescape(text, value.span),
        _ => Err(Diagnostic::at(value.span, "expected a name")
            .help("one that is more than a word goes in quotes")),
    }
}

impl Assembler<'_> {
    /// `3`, or `0..4`.
    pub(super) fn range(&self, item: &Expr<'_>) -> Fallible<Range<u64>> {
        let number = |expr| self.symbols.count(expr, u64::MAX - 1, "a number");
        let range = match &item.kind {
            ExprKind::Binary(Operator::Range, ends) => number(&ends[0])?..number(&ends[1])?,
            // The flags of `trace` write a range like this.
            ExprKind::Binary(Operator::Subtract, _) if number(item).is_err() => {
                return Err(Diagnostic::at(item.span, "this is a subtraction")
                    .help("a range is written `0..4`, and leaves out its end"));
            }
            _ => number(item).map(|only| only..only + 1)?,
        };
        match range.is_empty() {
            true => Err(Diagnostic::at(item.span, "this range is empty")
                .note("a range such as `0..3` leaves out its end")),
            false => Ok(range),
        }
    }
}
