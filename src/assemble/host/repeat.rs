//! `.repeat { ... }`, and the `.until` after it.

use crate::assemble::Assembler;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::base::limits;
use crate::ir::script::{Argument, Claim, Passes, Script, Step};
use crate::syntax::ast::{self, ExprKind, Host, Operator};

impl<'a> Assembler<'a> {
    pub(super) fn repeat(&self, written: &ast::Repeat<'a>, script: &mut Script) -> Fallible<()> {
        let number = |expr| self.symbols.count(expr, u32::MAX.into(), "a count");
        let range = match &written.count {
            Some(ast::Expr { kind: ExprKind::Binary(Operator::Range, ends), .. }) => {
                Some(number(&ends[0])?..number(&ends[1])?)
            }
            Some(count) => Some(0..number(count)?),
            None => None,
        };
        if let Some((count, range)) = written.count.as_ref().zip(range.as_ref())
            && range.start > range.end
        {
            return Err(Diagnostic::at(count.span, "a counter only counts up"));
        }
        let start = script.steps.len();
        let depth = script.steps.iter().fold(0, |depth, step| match step {
            Step::Repeat(_) => depth + 1,
            Step::EndRepeat(_) => depth - 1,
            _ => depth,
        });
        script.steps.push(Step::Repeat(Passes { span: written.span, range }));
        for host in &written.body {
            let is_print = matches!(host, Host::Setting(name, _) if name.text == "print");
            if !is_print && !matches!(host, Host::Launch(_) | Host::Repeat(_) | Host::Until(_)) {
                return Err(Diagnostic::at(
                    written.span,
                    "only `.launch`, `.print` and `.repeat` can be repeated",
                )
                .help("put buffers before the block, and expectations after it"));
            }
            self.directive(host, script).map_err(|error| {
                match (error.span(), written.counter) {
                    (Some(at), Some(counter))
                        if self.sources.text(at) == counter.text && at != counter.span =>
                    {
                        Diagnostic::at(at, "a counter can only be a whole argument of a launch")
                            .help(format!(
                                "pass `{}` itself, and compute with it in the kernel",
                                counter.text
                            ))
                    }
                    _ => error,
                }
            })?;
        }
        if let Some(counter) = written.counter {
            if self.symbols.named_constant(counter).is_some()
                || script.buffers.contains_key(counter.text)
            {
                return Err(Diagnostic::at(
                    counter.span,
                    format!("`{}` is already a constant or a buffer", counter.text),
                ));
            }
            self.symbols.note_counter(counter, counter.span);
            for step in &mut script.steps[start..] {
                if let Step::Launch(launch) = step {
                    let uses =
                        launch.buffers().into_iter().filter(|(name, _)| *name == counter.text);
                    uses.for_each(|(_, at)| self.symbols.note_counter(counter, at));
                    launch.visit_arguments(|argument| {
                        if matches!(argument, Argument::Buffer(name) if name == counter.text) {
                            *argument = Argument::Counter(depth);
                        }
                    });
                }
            }
        }
        script.steps.push(Step::EndRepeat(None));
        Ok(())
    }

    pub(super) fn until(&self, written: &ast::Expect<'a>, script: &mut Script) -> Fallible<()> {
        let condition = self.expectation(written)?;
        match (script.steps.last_mut(), &condition.claim) {
            (Some(Step::EndRepeat(until @ None)), Claim::Values { .. }) => {
                *until = Some(condition);
                Ok(())
            }
            (_, Claim::Values { .. }) => Err(Diagnostic::at(
                written.span,
                "`.until` goes right after the `}` of a `.repeat`",
            )),
            _ => Err(Diagnostic::at(
                written.span,
                "`.until` is about elements, as in `changed[0] = 0`",
            )),
        }
    }
}

/// Refuses a block that nothing ends, and one that is sure to pass the limit on passes.
pub fn check(script: &Script) -> Fallible<()> {
    // Each open block, with the passes that one pass of it is sure to hold.
    let mut open: Vec<(&Passes, u64)> = Vec::new();
    let mut outermost = 0_u64;
    for step in &script.steps {
        match step {
            Step::Repeat(passes) => open.push((passes, 0)),
            Step::EndRepeat(until) if let Some((Passes { span, range }, inner)) = open.pop() => {
                let count = match range {
                    _ if until.is_some() => 1,
                    Some(range) => range.end.saturating_sub(range.start),
                    None => {
                        return Err(Diagnostic::at(*span, "nothing ends this block").help(
                            "write `.repeat 10 { ... }`, or add `.until changed[0] = 0;` after it",
                        ));
                    }
                };
                let around = open.last_mut().map_or(&mut outermost, |(_, inner)| inner);
                *around += count * (inner + 1);
                if *around > limits::PASSES {
                    return Err(Diagnostic::at(
                        *span,
                        format!("a run may repeat at most {} times", limits::PASSES),
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(())
}
