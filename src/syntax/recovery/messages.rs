//! What to say about a syntax error.

use super::Site;
use crate::base::diagnostic::{Diagnostic, Span};
use crate::syntax::lexer::{Spanned, Token};

const CUDA_SOURCE: &str = "this looks like CUDA C++; compile it with `nvcc -ptx` first";

impl<'a> Site<'a> {
    /// If a brace further on closes the function, none is missing.
    pub(super) fn directive_in_function(
        &self,
        rest: impl Iterator<Item = Spanned<'a>>,
    ) -> Option<Box<Diagnostic>> {
        let found = self.found.filter(|found| !matches!(found, Token::Kernel | Token::Func))?;
        let mut depth = 0;
        rest.map(|(_, token, _)| token).find(|&token| {
            depth += i32::from(token == Token::Mark('{')) - i32::from(token == Token::Mark('}'));
            depth < 0
        })?;
        let error = Diagnostic::at(
            self.span(&self.at),
            format!("`{}` goes outside any kernel", &self.text[self.at.clone()]),
        );
        Some(match found {
            Token::Repeat => error.help(
                "it repeats launches; in a kernel, a loop is a label and a branch back to it",
            ),
            _ => error,
        })
    }

    /// Its braces and its `else` would each be a further error, so nothing is mended.
    pub(super) fn control_flow_of_c(&self) -> Option<Box<Diagnostic>> {
        let Some(Token::Word(word)) = self.first.filter(|_| !self.scopes.is_empty()) else {
            return None;
        };
        let help = match word {
            "if" | "else" => {
                "compare, then jump over the body: `setp.lt.u32 %p, %tid.x, 16;  @!%p bra skip;  ...  skip:`"
            }
            "while" | "for" | "do" => {
                "jump back while a comparison holds: `again:  ...  setp.lt.u32 %p, %i, 10;  @%p bra again;`"
            }
            "switch" => "jump through a list of labels: `brx.idx %i, {zero, one, two};`",
            _ => return None,
        };
        let span = self.span(&(self.start..self.start + word.len()));
        Some(
            Diagnostic::at(
                span,
                format!("there is no `{word}`: a kernel has only labels and branches"),
            )
            .help(help),
        )
    }

    /// A slip for a keyword parses as the start of a declaration, and fails further on.
    pub(super) fn misspelled_directive(&self) -> Option<Box<Diagnostic>> {
        let Some(Token::Directive(word)) = self.first else { return None };
        let keywords = "kernel entry func buffer launch expect snapshot seeds include reconvergence repeat until print waive warp_size shuffle";
        let is_near = |keyword: &&str| {
            word.len() < 20 && strsim::osa_distance(&word.to_lowercase(), keyword) <= 2
        };
        let keyword = keywords.split(' ').find(is_near)?;
        let span = self.span(&(self.start..self.start + 1 + word.len()));
        Some(
            Diagnostic::at(span, format!("unexpected directive `.{word}`"))
                .did_you_mean(&format!(".{word}"), &format!(".{keyword}")),
        )
    }

    pub(super) fn unexpected(&self) -> Box<Diagnostic> {
        let wanted = format!("expected {}", self.describe_expected());
        let written = &self.text[self.at.clone()];
        let span = self.span(&self.at);
        let Some(found) = self.found else {
            let end = self.span(&(self.last.end..self.last.end));
            return Diagnostic::new("the text ends too early").label(end, wanted);
        };
        if found == Token::Invalid {
            return invalid_token(written, span);
        } else if let Some(error) = self.misspelled_directive() {
            return error;
        }
        let shown: String = written.lines().next().unwrap_or_default().chars().take(40).collect();
        let error = Diagnostic::new(format!("unexpected `{shown}`")).label(span, wanted);
        let starts = self.first.is_none();
        let outside = self.scopes.is_empty();
        let follows_opcode =
            matches!(self.first, Some(Token::Word(_))) && self.last.start == self.start;
        let help = match found {
            Token::Word("__global__" | "__device__") => CUDA_SOURCE,
            Token::Word("until" | "repeat" | "print" | "launch" | "expect" | "buffer")
                if starts && outside =>
            {
                "a directive starts with a dot"
            }
            _ if starts && self.repeats > 0 => "a `.repeat` holds `.launch` and `.print` lines",
            Token::Word(_) | Token::Mark('@') if starts && outside => {
                "instructions go inside `.kernel NAME() { ... }`"
            }
            Token::Mark('}') if starts && outside => "no `{` is open here",
            Token::Mark(';') if starts => "remove it; a comment starts with `//`",
            Token::Directive(_) if follows_opcode => {
                "an opcode and its modifiers have no spaces between them"
            }
            Token::Word(_) if self.in_header && !self.expects("{") && self.expects("directive") => {
                "a parameter is a type with its dot, then a name: `.ptr x, .u32 n`"
            }
            _ if self.first == Some(Token::Repeat) => {
                "a block is written `.repeat 10 { ... }`, `.repeat i = 0..10 { ... }` or `.repeat { ... } .until x[0] = 0;`"
            }
            _ if self.first == Some(Token::Waive) || found == Token::Waive => {
                "above the instruction, write the kind and a reason: `.waive race, \"any lane may win\";`"
            }
            _ if self.first == Some(Token::Join) => {
                "write the branch's line and a label: `.join 12 = done;`"
            }
            _ if self.first == Some(Token::Snapshot) => {
                "a snapshot is written `.snapshot;` or `.snapshot name \"edge\", block 0, values;`"
            }
            Token::Word(_) | Token::Number(_) | Token::Mark('[') | Token::Directive(_)
                if self.expects(",") =>
            {
                "is a comma missing?"
            }
            _ if self.first == Some(Token::Launch) => {
                "a launch is written `kernel<<<GRID, BLOCK>>>(ARGUMENTS)`"
            }
            _ if self.first == Some(Token::Buffer) => {
                "a buffer is written `name = f32[1000] fill 0`"
            }
            Token::Mark('=') if !outside => "an instruction is written `add.u32 %sum, %a, %b;`",
            _ => return error,
        };
        error.help(help)
    }

    fn describe_expected(&self) -> String {
        if self.repeats > 0 && self.first.is_none() {
            return "`.launch`, `.print`, `.repeat` or `}`".into();
        } else if self.expects(".buffer") {
            return "`.kernel`, `.func`, `.buffer`, `.launch`, `.expect` or a declaration".into();
        } else if self.expects("@") {
            return "an instruction, a label or `}`".into();
        } else if self.expects("~") {
            return "an operand".into();
        } else if self.expects("{") && self.in_header {
            return "`{`".into();
        }
        let shown = |name: &String| match name.trim_matches('"') {
            "word" => Some("a name".to_owned()),
            "number" => Some("a number".to_owned()),
            "text" => Some("a string".to_owned()),
            "directive" => Some("a type".to_owned()),
            mark @ (";" | "," | ")" | "]" | "}" | "=" | ">>>" | "<<<") => Some(format!("`{mark}`")),
            mark @ ("(" | "{") if !self.expects("+") => Some(format!("`{mark}`")),
            _ => None,
        };
        let names: Vec<_> = self.expected.iter().filter_map(shown).collect();
        if names.is_empty() { "something else".into() } else { names.join(" or ") }
    }
}

fn invalid_token(text: &str, span: Span) -> Box<Diagnostic> {
    let first = text.chars().next().unwrap_or(' ');
    let opening = |message: &str| {
        Diagnostic::at(Span { end: span.start + first.len_utf8() as u32, ..span }, message)
    };
    match first {
        '"' => opening("this string has no closing quote on its line"),
        '/' => opening("this comment is never closed"),
        '.' if text.starts_with(".section") => opening("this section is never closed"),
        '0'..='9' => Diagnostic::at(span, format!("`{text:.40}` is not a number")).help(
            "write 12, 0xff, 1.5 or 1e-3; integers have 64 bits, and a leading 0 means octal",
        ),
        '#' => opening("unexpected `#`").help(
            "a comment starts with `//`, a number needs no `#`, and there is no preprocessor",
        ),
        '“' | '”' => opening("a typographic quote").help("use a plain `\"`"),
        other => opening(&format!("unexpected character {other:?}")),
    }
}
