//! Joins that a program names itself: `join(LABEL)` on a branch, or a `.join` for a line.

use warpstep_isa::Action;

use super::Assembler;
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::ir::Function;
use crate::ir::flow::Flow;
use crate::syntax::ast::{Expr, Name};

/// Refuses a join that could never take effect.
pub fn check(function: &Function) -> Fallible<()> {
    if function.own_joins.is_empty() {
        return Ok(());
    }
    let flow = Flow::new(&function.code, &function.own_joins);
    for &(branch, join) in &function.own_joins {
        let span = function.code[branch as usize].span;
        if !function.code[branch as usize].is_choice() {
            return Err(Diagnostic::at(
                span,
                "this branch has no guard, so nothing parts that could join",
            ));
        } else if !flow.leads_to(branch, join, None) {
            return Err(Diagnostic::at(span, "no path leads from this branch to its join")
                .label(function.code[join as usize].span, "this is the join"));
        }
    }
    Ok(())
}

impl Assembler<'_> {
    /// `.join LINE = LABEL`, for the branch on that line of the main file.
    pub(super) fn join_at_line(
        &mut self,
        line: &Expr<'_>,
        Name { text: label, span: at }: Name<'_>,
    ) -> Fallible<()> {
        let number = self.symbols.count(line, u32::MAX.into(), "a line")? as u32;
        let sources = self.sources;
        for function in &mut self.module.functions {
            let found = function.code.iter().position(|it| {
                let is_branch = matches!(it.action(), Action::Branch | Action::Switch);
                is_branch && it.span.file == 0 && sources.line(it.span) == number
            });
            let Some(branch) = found.map(|index| index as u32) else { continue };
            let named = function.labels.iter().find(|(name, _)| name == label);
            let &(_, join) = named.ok_or_else(|| {
                Diagnostic::at(at, format!("`{}` has no label `{label}`", function.display_name()))
                    .suggest(label, function.labels.iter().map(|(name, _)| name))
            })?;
            if let Some((names, end)) = self.symbols.names.as_ref().zip(function.code.last()) {
                names.borrow_mut().note_label(label, function.span.to(end.span), at);
            }
            function.own_joins.retain(|&(other, _)| other != branch);
            function.own_joins.push((branch, join));
            return Ok(());
        }
        // The branch may be there, and have an error of its own.
        if !self.errors.is_empty() {
            return Ok(());
        }
        Err(Diagnostic::at(
            line.span,
            format!("line {number} of {} has no branch", sources.files[0].name),
        ))
    }
}
