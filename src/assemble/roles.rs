//! Which of an instruction's written operands goes with which role of its form.

use smallvec::SmallVec;
use warpstep_isa::{Action, Form, Role};

use super::advice::with_example;
use crate::base::diagnostic::{Diagnostic, Fallible, plural};
use crate::syntax::ast::{self, Expr, ExprKind, Name, Operator};

/// The values in an operand's braces, or else the operand itself.
pub fn parts<'a>(expr: &'a Expr<'a>) -> &'a [Expr<'a>] {
    match &expr.kind {
        ExprKind::Braces(parts) => parts,
        _ => std::slice::from_ref(expr),
    }
}

/// The label of a branch's last operand, if that is `join(LABEL)`.
pub fn own_join<'a>(form: &Form, written: &'a ast::Instruction<'a>) -> Option<&'a Expr<'a>> {
    match (&form.action, &written.operands.last()?.kind) {
        (Action::Branch | Action::Switch, ExprKind::Apply(parts))
            if matches!(parts[0].kind, ExprKind::Name("join")) =>
        {
            Some(&parts[1])
        }
        _ => None,
    }
}

/// All but a join.
pub fn operands<'a>(form: &Form, written: &'a ast::Instruction<'a>) -> &'a [Expr<'a>] {
    &written.operands[..written.operands.len() - usize::from(own_join(form, written).is_some())]
}

type Paired<'a> = SmallVec<[(Role, Option<&'a Expr<'a>>); 8]>;

/// Each role with its operand; the carry flag has none.
pub fn pair_with_roles<'a>(form: &Form, written: &'a ast::Instruction<'a>) -> Fallible<Paired<'a>> {
    let is_written =
        |role: &&Role| !matches!(role, Role::Second(_) | Role::CarryIn | Role::CarryOut);
    let labels = usize::from(matches!(form.action, Action::Branch | Action::Switch));
    let wanted = form.roles.iter().filter(is_written).count() + labels;
    let given = operands(form, written).len();
    if wanted != given {
        let Name { text, span } = written.mnemonic;
        let message = format!("`{text}` takes {}, not {given}", plural(wanted, "operand"));
        return Err(with_example(Diagnostic::at(span, message), text));
    }
    let mut operands = written.operands.iter();
    let mut second = None;
    let pair = |&role: &Role| match role {
        Role::CarryIn | Role::CarryOut => (role, None),
        Role::Second(_) => (role, second.take()),
        _ => match operands.next() {
            Some(Expr { kind: ExprKind::Binary(Operator::Or, both), .. })
                if matches!(role, Role::Write(_))
                    && form.roles.iter().any(|r| matches!(r, Role::Second(_))) =>
            {
                second = Some(&both[1]);
                (role, Some(&both[0]))
            }
            operand => (role, operand),
        },
    };
    Ok(form.roles.iter().map(pair).collect())
}
