//! Slips in `.sasm` that assemble, and are hardly ever meant. They are only warnings.

use warpstep_isa::{Action, Kind, Opcode};

use crate::base::diagnostic::{Diagnostic, Sources, Span};
use crate::ir::{Function, Instruction, Module, Parameter, RegisterId, Value};

/// `is_sasm` tells of a span whether it is in such a file. Compilers mean what they write.
pub fn lint(module: &Module, sources: &Sources, is_sasm: impl Fn(Span) -> bool) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for function in module.functions.iter().filter(|function| is_sasm(function.span)) {
        warnings.extend(unread_registers(function));
        for instruction in &function.code {
            warnings.extend(settled_comparison(sources, instruction));
            warnings.extend(idle_shuffle(module, instruction));
        }
    }
    warnings.sort_by_key(|warning| warning.span());
    warnings.into_iter().map(|warning| Diagnostic { is_warning: true, ..warning }).collect()
}

fn unread_registers(function: &Function) -> Vec<Diagnostic> {
    let mut is_used = vec![false; function.registers.len()];
    for id in function.code.iter().flat_map(Instruction::read_registers) {
        is_used[id.index()] = true;
    }
    for result in &function.results {
        if let Parameter::Register(id) = result {
            is_used[id.index()] = true;
        }
    }
    let read = function.registers.iter().zip(&is_used).filter(|(_, is_used)| **is_used);
    let read: Vec<_> = read.map(|(register, _)| &register.name).collect();
    // An atomic, a call or a part of a vector is there for more than this one result.
    let is_all_it_does = |instruction: &&Instruction| {
        instruction.writes.len() == 1
            && !matches!(instruction.action(), Action::Atomic(_) | Action::Call)
    };
    let mut warn = |(instruction, id): (&Instruction, RegisterId)| {
        let name = &function.register(id).name;
        (!std::mem::replace(&mut is_used[id.index()], true)).then(|| {
            *Diagnostic::at(instruction.span, format!("`{name}` is written, and never read"))
                .help("if the value is not needed, write `_` in its place")
                .suggest(name, read.iter().filter(|_| name.len() > 3))
        })
    };
    let writers = function.code.iter().filter(is_all_it_does);
    let written = writers.flat_map(|it| it.written_registers().map(move |id| (it, id)));
    written.filter_map(&mut warn).take(crate::base::limits::ERRORS_SHOWN).collect()
}

/// No unsigned number is under 0.
fn settled_comparison(sources: &Sources, instruction: &Instruction) -> Option<Diagnostic> {
    let form = &instruction.form;
    let [left, right, ..] = instruction.reads[..] else { return None };
    if !matches!(form.opcode, Opcode::Setp | Opcode::Set) || left.ty.kind() != Kind::Unsigned {
        return None;
    }
    // A constant that happens to be 0 may well be another number tomorrow.
    if !sources.text(instruction.span).split(',').any(|operand| operand.trim() == "0") {
        return None;
    }
    let (always, never) = match (left.value, right.value) {
        (Value::Immediate(_), Value::Immediate(_)) => return None,
        (_, Value::Immediate(0)) => (["ge", "hs"], ["lt", "lo"]),
        (Value::Immediate(0), _) => (["le", "ls"], ["gt", "hi"]),
        _ => return None,
    };
    let has = |words: [&str; 2]| words.iter().any(|word| form.modifiers.has(word));
    let truth = has(always).then_some("true").or(has(never).then_some("false"))?;
    let signed = left.ty.name().replace('u', "s");
    let why = Diagnostic::at(instruction.span, format!("this comparison is always {truth}"))
        .note(format!(
            "a {} is never negative: under 0 it wraps round to its largest value",
            left.ty
        ))
        .help(format!("compare as `.{signed}`"));
    Some(*why)
}

/// Its third operand bounds the lanes that it may read: from below for `.up`, and otherwise from above.
fn idle_shuffle(module: &Module, instruction: &Instruction) -> Option<Diagnostic> {
    let form = &instruction.form;
    let bound = instruction.reads.get(2).filter(|_| form.opcode == Opcode::Shfl)?;
    let last = module.warp_size.lanes() as u64 - 1;
    if let Value::Immediate(distance) = instruction.reads[1].value
        && distance > last
        && !form.modifiers.has("idx")
    {
        let why = format!(
            "a warp has {} lanes, so a shuffle by {distance} is one by {}",
            last + 1,
            distance & last
        );
        return Some(*Diagnostic::at(instruction.span, why).help("`WARP_SZ / 2` is half a warp"));
    }
    let Value::Immediate(bound) = bound.value else { return None };
    let within_segment = last & !(bound >> 8);
    let help = match bound & within_segment {
        _ if within_segment == 0 => return None,
        lowest if form.modifiers.has("up") && lowest == within_segment => {
            "for `.up`, the operand after the distance is the lowest lane that may be read: write 0"
                .into()
        }
        0 if form.modifiers.has("down") => {
            format!(
                "for `.down`, the operand after the distance is the highest lane that may be read: write {last}"
            )
        }
        _ => return None,
    };
    let why = "this shuffle moves nothing: every lane keeps its own value";
    Some(*Diagnostic::at(instruction.span, why).help(help))
}
