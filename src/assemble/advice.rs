//! What to say about a dotted word that is no instruction.

use warpstep_isa::{Refusal, Type};

use crate::base::diagnostic::{Diagnostic, Span};
use crate::syntax::ast::Name;

/// What other languages call an instruction, and what to write here.
const SYNONYMS: &[(&str, &str)] = &[
    ("jmp jump goto br branch", "`bra`"),
    ("nop", "`work 1`"),
    ("if beq bne blt bge jz jnz je jne", "`setp`, then `@%p bra`"),
    ("cmp compare", "`setp`"),
    ("load ldr lw ldg lds", "`ld`"),
    ("store str sw stg sts", "`st`"),
    ("move li", "`mov`"),
    ("mod", "`rem`"),
    ("sel select", "`selp`"),
    ("return", "`ret`"),
    ("halt stop end", "`exit`"),
    ("sync syncthreads __syncthreads", "`bar.sync 0`"),
    ("atomic atomicadd", "`atom`"),
];

pub fn with_example(error: Box<Diagnostic>, mnemonic: &str) -> Box<Diagnostic> {
    let opcode = mnemonic.split('.').next().unwrap_or_default();
    match warpstep_isa::find(opcode) {
        Some(found) => {
            error.help(format!("for example `{}`; see `warpstep isa {opcode}`", found.example))
        }
        None => error,
    }
}

pub fn refuse(refusal: Refusal, Name { text, span }: Name<'_>) -> Box<Diagnostic> {
    match refusal {
        Refusal::UnknownOpcode => unknown_opcode(text.split('.').next().unwrap_or_default(), span),
        Refusal::Unsupported(feature) => Diagnostic::new(format!("`{text}` is not supported"))
            .label(span, format!("out of scope: {feature}")),
        Refusal::Invalid(why) => {
            // The table's reason lists the integer types only, when no type says "float".
            let is_untyped = why.contains("the types")
                && !text.split('.').any(|word| Type::parse(word).is_some());
            let needs_rounding = why.contains("`.rzi`");
            let why =
                if is_untyped { "it needs a type, such as `.u32` or `.f32`".into() } else { why };
            let error = Diagnostic::new(format!("`{text}` is not an instruction")).label(span, why);
            match [".i16", ".i32", ".i64"].into_iter().find(|slip| text.contains(slip)) {
                Some(slip) => {
                    let meant = slip.replace('i', "s");
                    error
                        .help(format!("a signed integer is `{meant}`"))
                        .fix(text, &text.replace(slip, &meant))
                }
                None if let Some(types) = text.strip_prefix("cvt.").filter(|_| needs_rounding) => {
                    let types = types.split('.').filter(|word| Type::parse(word).is_some());
                    let meant = format!("cvt.rzi.{}", types.collect::<Vec<_>>().join("."));
                    error.help(format!("write `{meant}`")).fix(text, &meant)
                }
                None => with_example(error, text),
            }
        }
    }
}

fn unknown_opcode(opcode: &str, span: Span) -> Box<Diagnostic> {
    let span = Span { end: span.start + opcode.len() as u32, ..span };
    let error = Diagnostic::at(span, format!("unknown opcode `{opcode}`"));
    let is_meant = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(opcode));
    match SYNONYMS.iter().find(|(names, _)| is_meant(names)) {
        Some((_, meant)) if !meant.contains(',') => {
            error.did_you_mean(opcode, meant.trim_matches('`'))
        }
        Some((_, meant)) => error.help(format!("did you mean {meant}?")),
        None => error
            .help("`warpstep isa` lists the instructions")
            .suggest(opcode, warpstep_isa::definitions().map(|known| known.opcode.name())),
    }
}
