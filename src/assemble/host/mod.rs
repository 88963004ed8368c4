//! The host side of a file: its directives, and those that flags stand for.

mod expect;
mod options;
mod repeat;
mod snapshot;

use super::Assembler;
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::limits;
use crate::base::number::{ELEMENT_TYPES, element_type};
use crate::ir::script::*;
use crate::syntax::ast::{self, Expr, ExprKind, Host, Item, Name, Number, Operator};

impl<'a> Assembler<'a> {
    /// An included file's own host side is left out, so that a grader can drive a student's file.
    pub fn script(&mut self, trees: &'a [Vec<Item<'a>>]) -> Script {
        let mut script = Script::default();
        let mut flags = Script::default();
        for (file, items) in trees.iter().enumerate() {
            let into = match file {
                0 => &mut script,
                _ if self.units[file].is_override => &mut flags,
                _ => continue,
            };
            for item in items {
                if let Item::Host(directive) = item {
                    let added = match &**directive {
                        Host::Join(line, label) => self.join_at_line(line, *label),
                        other => self.directive(other, into),
                    };
                    self.report(added);
                }
            }
        }
        let relaunches = flags.launches().next().is_some();
        let replaces_buffer = flags.buffers.keys().any(|name| script.buffers.contains_key(name));
        if relaunches || replaces_buffer {
            script.has_other_inputs = true;
            script.expectations_skipped = script.expectations().count();
            script.snapshots_skipped = std::mem::take(&mut script.snapshots).len();
            script.steps.retain(|step| !relaunches && !matches!(step, Step::Expect(_)));
        }
        if !flags.snapshots.is_empty() {
            script.snapshots = flags.snapshots;
            script.snapshots_skipped = 0;
        }
        script.buffers.extend(flags.buffers);
        script.steps.extend(flags.steps);
        script.seeds = flags.seeds.or(script.seeds);
        self.report(repeat::check(&script));
        script
    }

    fn directive(&self, directive: &Host<'a>, script: &mut Script) -> Fallible<()> {
        match directive {
            Host::Buffer(buffer) => {
                if let Some(first) =
                    script.buffers.insert(buffer.name.text.into(), self.buffer(buffer)?)
                {
                    return Err(Diagnostic::at(
                        buffer.name.span,
                        format!("buffer `{}` is defined twice", buffer.name.text),
                    )
                    .label(first.span, "first defined here"));
                }
            }
            Host::Launch(launch) => script.steps.push(Step::Launch(self.launch(launch)?)),
            Host::Expect(expect) => script.steps.push(Step::Expect(self.expectation(expect)?)),
            Host::Snapshot(span, options) => {
                let snapshot = self.snapshot(*span, options, &script.snapshots)?;
                script.snapshots.push(snapshot);
            }
            Host::Setting(Name { text: "seeds", .. }, value) => {
                script.seeds = Some((self.seeds(value)?, value.span));
            }
            Host::Repeat(repeat) => self.repeat(repeat, script)?,
            Host::Until(condition) => self.until(condition, script)?,
            Host::Setting(Name { text: "print", .. }, value) => {
                let name = self.buffer_name(value).ok_or_else(|| {
                    Diagnostic::at(value.span, "`.print` takes the name of a buffer")
                })?;
                script.steps.push(Step::Print(name, value.span));
            }
            Host::Setting(Name { text: "shuffle", .. }, value) => {
                script.shuffle = Some(self.symbols.count(value, u64::MAX, "a seed")?);
            }
            // These belong to the module.
            Host::Join(..) | Host::Setting(Name { text: "warp_size", .. }, _) => {}
            Host::Setting(name, value) => {
                drop(script.settings.insert(name.text.into(), (self.words(value), value.span)))
            }
        }
        Ok(())
    }

    /// A number says how many, and a range or a list says which.
    fn seeds(&self, value: &Expr<'_>) -> Fallible<Vec<u64>> {
        let seeds: Vec<_> = match &value.kind {
            ExprKind::Braces(_) | ExprKind::Binary(Operator::Range, _) => {
                let ranges = options::items(value)?.iter().map(|item| self.range(item));
                let ranges = ranges.collect::<Fallible<Vec<_>>>()?;
                ranges.into_iter().flatten().take(limits::SEEDS + 1).collect()
            }
            _ => (0..self.symbols.count(value, u64::MAX, "a count")?)
                .take(limits::SEEDS + 1)
                .collect(),
        };
        if !(1..=limits::SEEDS).contains(&seeds.len()) {
            let why = format!("there must be from 1 to {} seeds", limits::SEEDS);
            return Err(Diagnostic::at(value.span, why)
                .help("`5` says how many seeds, and `{17, 4021}` says which"));
        }
        Ok(seeds)
    }

    /// A string, or bare words such as `out-of-bounds`.
    pub(super) fn words(&self, expr: &Expr<'_>) -> String {
        self.sources.text(expr.span).trim_matches('"').to_owned()
    }

    fn numbers(&self, list: &[Expr<'_>]) -> Fallible<Vec<(Number, Span)>> {
        let mut numbers = Vec::new();
        for item in list {
            match &item.kind {
                ExprKind::Braces(row) => numbers.extend(self.numbers(row)?),
                _ => numbers.push((self.symbols.constant(item)?, item.span)),
            }
        }
        Ok(numbers)
    }

    fn buffer(&self, written: &ast::Buffer<'_>) -> Fallible<BufferSpec> {
        let element = written.element.map(|Name { text, span }| {
            element_type(text).ok_or_else(|| {
                Diagnostic::at(span, format!("`{text}` is not an element type"))
                    .help(format!("the types are {ELEMENT_TYPES}; a file's name goes in quotes"))
            })
        });
        let shape = written.shape.iter().map(|size| self.symbols.count(size, u64::MAX, "a length"));
        let contents = match &written.contents {
            ast::Contents::Uninitialized => Contents::Uninitialized,
            ast::Contents::List(list) => Contents::List(self.numbers(list)?),
            ast::Contents::File(path) => Contents::File(path.text.to_owned()),
            ast::Contents::Generated(how, arguments) => self.generator(*how, arguments)?,
        };
        Ok(BufferSpec {
            name: written.name.span,
            span: written.span,
            element: element.transpose()?,
            shape: shape.collect::<Fallible<_>>()?,
            contents,
        })
    }

    fn generator(&self, how: Name<'_>, arguments: &[Expr<'_>]) -> Fallible<Contents> {
        let number = |expr| self.symbols.constant(expr);
        let or =
            |at: usize, default| arguments.get(at).map_or(Ok(Number::Integer(default)), number);
        let (range, seeds) = match arguments {
            [seeds @ .., Expr { kind: ExprKind::Binary(Operator::Range, ends), .. }] => {
                (Some((number(&ends[0])?, number(&ends[1])?)), seeds)
            }
            seeds => (None, seeds),
        };
        match (how.text, arguments.len(), seeds) {
            ("iota", 0..=2, _) => Ok(Contents::Iota { start: or(0, 0)?, step: or(1, 1)? }),
            ("fill", 1, _) => Ok(Contents::Fill(or(0, 0)?)),
            ("random", _, []) => Ok(Contents::Random { seed: 0, range }),
            ("random", _, [seed]) => Ok(Contents::Random { seed: self.symbols.count(seed, u64::MAX, "a seed")?, range }),
            _ => Err(Diagnostic::at(how.span, "these are not contents of a buffer").help(
                "write `{1, 2, 3}`, `fill VALUE`, `iota [START, STEP]`, `random [SEED, LOW..HIGH]` or \"file\"",
            )),
        }
    }

    fn launch(&self, written: &ast::Launch<'_>) -> Fallible<LaunchSpec> {
        let size =
            |expr| self.symbols.count(expr, u32::MAX.into(), "a size").map(|size| size as u32);
        let shape = |expr: &Expr<'_>| {
            let axes = match &expr.kind {
                ExprKind::Parentheses(axes) if (1..=3).contains(&axes.len()) => axes,
                ExprKind::Parentheses(_) => {
                    return Err(Diagnostic::at(expr.span, "a size is N, (X,Y) or (X,Y,Z)"));
                }
                _ => std::slice::from_ref(expr),
            };
            let axis = |at: usize| {
                axes.get(at)
                    .map_or(Ok(1), |size| self.symbols.count(size, u32::MAX.into(), "a size"))
            };
            Ok([axis(0)? as u32, axis(1)? as u32, axis(2)? as u32])
        };
        let (grid, block, shared_bytes) = match written.configuration.as_slice() {
            [grid, block] => (grid, block, 0),
            [grid, block, shared] => (grid, block, size(shared)?),
            _ => {
                return Err(Diagnostic::at(
                    written.span,
                    "a launch takes `<<<GRID, BLOCK>>>` or `<<<GRID, BLOCK, SHARED_BYTES>>>`",
                ));
            }
        };
        Ok(LaunchSpec {
            span: written.span,
            kernel: (written.kernel.text.to_owned(), written.kernel.span),
            grid: shape(grid)?,
            block: shape(block)?,
            shared_bytes,
            arguments: self.arguments(&written.arguments)?,
        })
    }

    fn arguments(&self, written: &[Expr<'_>]) -> Fallible<Vec<(Argument, Span)>> {
        let argument = |expr: &Expr<'_>| match (&expr.kind, self.buffer_name(expr)) {
            (_, Some(name)) => Ok(Argument::Buffer(name)),
            (ExprKind::Braces(fields), _) => self.arguments(fields).map(Argument::Fields),
            (ExprKind::Apply(cast), _)
                if let Some(ty) = cast[0].name().and_then(|name| element_type(name.text)) =>
            {
                Ok(Argument::Number(self.symbols.constant(&cast[1])?, Some(ty)))
            }
            _ => Ok(Argument::Number(self.symbols.constant(expr)?, None)),
        };
        written.iter().map(|expr| Ok((argument(expr)?, expr.span))).collect()
    }

    fn buffer_name(&self, expr: &Expr<'_>) -> Option<String> {
        expr.name()
            .filter(|name| self.symbols.named_constant(*name).is_none())
            .map(|name| name.text.to_owned())
    }
}
