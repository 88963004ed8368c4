//! What is shown of the word under the pointer.

use serde::Serialize;
use warpstep_isa::Special;

use super::document::Document;
use super::pieces::{Class, opcode};
use super::position::{Position, Range};
use crate::assemble::{Definition, NameKind};
use crate::base::show::{last_part, shortened};

const LETTERS_SHOWN: usize = 120;

/// How each directive is written, and what it is for.
pub const DIRECTIVES: [(&str, &str); 25] = [
    (".kernel NAME(PARAMETERS) { ... }", "The code that every thread runs."),
    (".func (RESULTS) NAME(PARAMETERS) { ... }", "A function that kernels can `call`."),
    (".const NAME = VALUE;", "A name for a number. With a type, it is read-only memory."),
    (".reg .TYPE %name;", "Declares a register. In `.sasm`, its first write does that too."),
    (".shared .TYPE NAME[LENGTH];", "Memory with one copy for each block. It starts undefined."),
    (".local .TYPE NAME[LENGTH];", "Memory with one copy for each thread. It starts undefined."),
    (".global .TYPE NAME[LENGTH];", "Memory that all launches share. It starts as zeros."),
    (".extern .shared .TYPE NAME[];", "Shared memory whose bytes are the launch's third size."),
    (".ptr NAME", "A parameter that holds a 64-bit address."),
    (
        ".buffer NAME = TYPE[LENGTH] CONTENTS;",
        "Global memory, with `{1, 2}`, `fill 7`, `iota`, `random` or a file as its contents.",
    ),
    (
        ".launch KERNEL<<<GRID, BLOCK>>>(ARGUMENTS);",
        "Runs a kernel on a grid of blocks of threads.",
    ),
    (
        ".expect SUBJECT = VALUE;",
        "What must hold of a buffer, a counter or the output, after the launches above it.",
    ),
    (".print BUFFER;", "Shows a buffer as it is at this point."),
    (".repeat COUNT { ... }", "Runs the launches in it again and again."),
    (".until BUFFER[INDEX] = VALUE;", "Ends the `.repeat` before it, once this holds."),
    (".snapshot;", "Has `warpstep test` keep what the program did."),
    (".seeds COUNT;", "Has `warpstep test` run with so many different `random` buffers."),
    (".include \"FILE\";", "Brings in another file's kernels, functions, variables and constants."),
    (
        ".reconvergence MODEL;",
        "How lanes come together after a branch: `stack`, `independent` or `none`.",
    ),
    (".warp_size LANES;", "The lanes of a warp: 4, 8, 16 or 32."),
    (".first SIDE;", "Which side of a divergent branch runs first."),
    (".join LINE = LABEL;", "Where the branch on a line reconverges under the stack."),
    (".shuffle SEED;", "Runs blocks, warps and lanes in another order."),
    (".machine NAME;", "The machine that cycles are counted on: `teaching`, `hopper` or a file."),
    (
        ".waive KIND, \"REASON\";",
        "Makes one kind of the checker's findings a warning, at the next instruction.",
    ),
];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Help {
    pub code: String,
    /// Paragraphs, with code between backticks. None of it is the user's text.
    pub text: String,
}

pub fn directive_name(form: &str) -> &str {
    form.split([' ', ';']).next().unwrap_or(form)
}

impl Help {
    pub(super) fn of_instruction(definition: &warpstep_isa::Definition) -> Self {
        let warpstep_isa::Definition { syntax, summary, example, .. } = definition;
        Self { code: (*syntax).into(), text: format!("{summary}\n\nExample: `{example}`") }
    }

    pub(super) fn of_special(special: Special) -> Self {
        Self {
            code: format!(".{} {}", special.ty().name(), special.name()),
            text: special.summary().into(),
        }
    }

    pub(super) fn of_directive((form, summary): (&str, &str)) -> Self {
        Self { code: form.into(), text: summary.into() }
    }
}

impl Document {
    pub fn hover(&self, position: Position) -> Option<(Range, Help)> {
        let piece = self.word_at(position)?;
        let word = self.text(piece);
        let help = match piece.class {
            Class::Opcode => Help::of_instruction(warpstep_isa::find(opcode(word))?),
            Class::Special => Help::of_special(Special::parse(word)?),
            Class::Directive | Class::Type => {
                let word = if word == ".entry" { ".kernel" } else { word };
                Help::of_directive(
                    DIRECTIVES.into_iter().find(|(form, _)| directive_name(form) == word)?,
                )
            }
            _ => self.help_for(self.definition_of(piece)?),
        };
        Some((Range::of(piece.bytes.clone(), self.file()), help))
    }

    pub(super) fn help_for(&self, Definition { name, kind, span, .. }: &Definition) -> Help {
        let (file, line) = (self.sources().file(*span), self.sources().line(*span));
        let register = || {
            let functions = self.module.functions.iter().filter(|it| it.span.file == span.file);
            let function = functions
                .filter(|it| it.span.start <= span.start)
                .max_by_key(|it| it.span.start)?;
            let ty = function.registers.iter().find(|register| register.name == *name)?.ty;
            Some(format!("A `.{}` register", ty.name()))
        };
        let what = match kind {
            NameKind::Function => "A kernel or function".into(),
            NameKind::Register => register().unwrap_or("A register".into()),
            NameKind::Label => "A label".into(),
            NameKind::Variable => "A variable or parameter".into(),
            NameKind::Constant => "A constant".into(),
            NameKind::Buffer => "A buffer".into(),
        };
        let source = file.line(line).split_whitespace().collect::<Vec<_>>().join(" ");
        let from = (span.file != 0)
            .then(|| format!("// {}\n", shortened(last_part(&file.name), LETTERS_SHOWN)));
        let code = from.unwrap_or_default() + &shortened(&source, LETTERS_SHOWN);
        Help { code, text: format!("{what}, from line {line}.") }
    }
}
