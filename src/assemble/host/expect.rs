//! `.expect`: what is claimed, and what it is worth in a grader.

use super::options;
use crate::assemble::Assembler;
use crate::assemble::roles::parts;
use crate::base::counters::is_counter_path;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::ir::script::{Bound, Claim, Expectation, Relation, Slice, Wanted};
use crate::syntax::ast::{Expect, Expr, ExprKind, Operator};
use crate::syntax::unescape;

const OPTIONS: [&str; 5] = ["within 1e-5", "unordered", "name \"sums\"", "points 2", "hidden"];
const MOST_POINTS: f64 = 1e6;

impl Assembler<'_> {
    pub(super) fn expectation(&self, written: &Expect<'_>) -> Fallible<Expectation> {
        let given = &written.options;
        options::check(given, "expect", &OPTIONS)?;
        let claim = self.claim(written)?;
        let is_by_equality = matches!(claim, Claim::Values { relation: Relation::Equal, .. });
        if options::has(given, "unordered") && !is_by_equality {
            let why = "`unordered` is only for elements that are compared with `=`";
            return Err(Diagnostic::at(written.span, why));
        }
        Ok(Expectation {
            span: written.span,
            claim,
            name: options::value(given, "name").map(options::name).transpose()?,
            points: options::value(given, "points").map(|it| self.points(it)).transpose()?,
            is_hidden: options::has(given, "hidden"),
        })
    }

    fn points(&self, value: &Expr<'_>) -> Fallible<f64> {
        let points = self.symbols.constant(value)?.to_f64();
        match (0.0..=MOST_POINTS).contains(&points) {
            true => Ok(points.abs()),
            false => Err(Diagnostic::at(value.span, format!("points are from 0 to {MOST_POINTS}"))),
        }
    }

    fn claim(&self, written: &Expect<'_>) -> Fallible<Claim> {
        let Expect { subject, relation, value, options: given, .. } = written;
        let tolerance = options::value(given, "within").map(|size| self.symbols.constant(size));
        let tolerance = tolerance.transpose()?.map_or(0.0, |size| size.to_f64());
        let name = subject.name().map(|name| name.text);
        let compared = Relation::parse(relation.text);
        let equal = compared == Some(Relation::Equal);
        match (name, &value.kind, compared) {
            (Some("output"), ExprKind::Text(text), _) if equal || relation.text == "contains" => {
                Ok(Claim::Output { text: unescape(text, value.span)?, whole: equal })
            }
            (Some("fault"), ..) if equal => Ok(Claim::Fault(self.words(value))),
            (Some(path), _, Some(relation)) if is_counter_path(path) => {
                let bound = self.symbols.constant(value)?.to_f64();
                Ok(Claim::Counter { path: path.to_owned(), relation, bound, tolerance })
            }
            (_, _, Some(relation)) if let Some(of) = self.slice(subject)? => {
                let wanted = match (self.slice(value)?, &value.kind) {
                    (Some(other), _) => Wanted::Buffer(other),
                    (_, ExprKind::Braces(_)) => Wanted::List(self.numbers(parts(value))?),
                    _ => Wanted::All(self.symbols.constant(value)?, value.span),
                };
                let is_unordered = options::has(given, "unordered");
                Ok(Claim::Values { of, relation, wanted, tolerance, is_unordered })
            }
            _ => Err(Diagnostic::at(written.span, "this is not something that can be expected").help(
                "write `y[0..2] = {1, 2}`, `output = \"text\"`, `divergent_branches <= 1` or `fault = out-of-bounds`",
            )),
        }
    }

    /// `None` if it names no buffer.
    fn slice(&self, expr: &Expr<'_>) -> Fallible<Option<Slice>> {
        let (name, range) = match &expr.kind {
            ExprKind::Index(parts) if matches!(parts[0].kind, ExprKind::Index(_)) => {
                return Err(Diagnostic::at(
                    expr.span,
                    "a buffer takes one index here, which counts its elements row by row",
                ));
            }
            ExprKind::Index(parts) => match &parts[1].kind {
                ExprKind::Binary(Operator::Range, ends) => {
                    (&parts[0], Some([self.bound(&ends[0])?, self.bound(&ends[1])?]))
                }
                _ => {
                    let at = self.index(&parts[1])?;
                    (&parts[0], Some([at, at + 1].map(Bound::Fixed)))
                }
            },
            _ => (expr, None),
        };
        Ok(self.buffer_name(name).map(|buffer| Slice { buffer, span: expr.span, range }))
    }

    fn bound(&self, expr: &Expr<'_>) -> Fallible<Bound> {
        match expr.kind {
            ExprKind::Index(_) if let Some(element) = self.slice(expr)? => {
                Ok(Bound::Element(Box::new(element)))
            }
            _ => self.index(expr).map(Bound::Fixed),
        }
    }

    fn index(&self, expr: &Expr<'_>) -> Fallible<u64> {
        self.symbols.count(expr, u64::MAX - 1, "an index")
    }
}
