//! Syntax errors: what to say about one, and how to mend the tokens so that parsing can go on.

use std::ops::Range;

use super::lexer::{Spanned, Token};
use crate::base::diagnostic::{Diagnostic, Span};

/// One token that stands in for a range of the text, which may be empty.
#[derive(Clone)]
pub struct Repair {
    pub range: Range<usize>,
    pub token: Token<'static>,
}

/// The token that the parser could not take, and what stands before it.
pub struct Site<'a> {
    text: &'a str,
    file: u32,
    /// `None` at the end of the text.
    found: Option<Token<'a>>,
    at: Range<usize>,
    expected: Vec<String>,
    /// Where the first token of the statement or item starts.
    start: usize,
    first: Option<Token<'a>>,
    /// The last two tokens before the error.
    last: Range<usize>,
    second_last: Range<usize>,
    /// The `{` of each open scope.
    scopes: Vec<usize>,
    /// The braces of lists that are open in this statement.
    lists: usize,
    in_header: bool,
    /// How many blocks of `.repeat` are open.
    repeats: usize,
}

fn starts_item(token: Token<'_>) -> bool {
    use Token::*;
    matches!(token, Kernel | Func | Buffer | Launch | Expect | Snapshot | Include | Setting(_))
        || matches!(token, Repeat | Until | Join)
}

impl<'a> Site<'a> {
    /// Takes from `tokens` everything before `offset`.
    pub fn new(
        (text, file): (&'a str, u32),
        tokens: &mut impl Iterator<Item = Spanned<'a>>,
        offset: usize,
        expected: Vec<String>,
    ) -> Self {
        let mut site = Self {
            text,
            file,
            found: None,
            at: text.len()..text.len(),
            expected,
            start: 0,
            first: None,
            last: 0..0,
            second_last: 0..0,
            scopes: Vec::new(),
            lists: 0,
            in_header: false,
            repeats: 0,
        };
        for (start, token, end) in tokens {
            if site.first.is_none() {
                site.start = start;
            }
            if start >= offset && start < end {
                site.found = Some(token);
                site.at = start..end;
                break;
            }
            site.pass(token, start);
            site.second_last = std::mem::replace(&mut site.last, start..end);
        }
        site
    }

    fn pass(&mut self, token: Token<'a>, start: usize) {
        match token {
            Token::Mark('{') if self.first == Some(Token::Repeat) => self.repeats += 1,
            Token::Mark('}') if self.lists == 0 && self.repeats > 0 => self.repeats -= 1,
            Token::Mark('{') if self.first.is_none() || self.in_header => self.scopes.push(start),
            Token::Mark('}') if self.lists == 0 => drop(self.scopes.pop()),
            Token::Mark(';' | ':') | Token::Line(_) | Token::Broken => {}
            _ => {
                self.lists += usize::from(token == Token::Mark('{'));
                self.lists -= usize::from(token == Token::Mark('}'));
                self.in_header |= matches!(token, Token::Kernel | Token::Func);
                self.first.get_or_insert(token);
                return;
            }
        }
        self.first = None;
        self.in_header = false;
    }

    /// `rest` is the tokens after the one that was found.
    pub fn diagnose(
        &self,
        rest: impl Iterator<Item = Spanned<'a>>,
    ) -> (Box<Diagnostic>, Option<Repair>) {
        let insert = |at: usize, mark| Some(Repair { range: at..at, token: Token::Mark(mark) });
        if let Some(error) = self.control_flow_of_c() {
            return (error, None);
        } else if let Some(at) = self.missing_semicolon() {
            return (missing_semicolon(self.span(&(at..at))), insert(at, ';'));
        }
        let leaves_function = self.found.is_none_or(starts_item);
        if let Some(&open) = self.scopes.last().filter(|_| leaves_function && self.first.is_none())
        {
            if let Some(error) = self.directive_in_function(rest) {
                return (error, None);
            }
            let end = self.last.end;
            let error = Diagnostic::new("missing `}`")
                .label(self.span(&(end..end)), "add `}` after this")
                .label(self.span(&(open..open + 1)), "to close this");
            return (error, insert(end, '}'));
        }
        // What follows a slip in a `.repeat` cannot be told from what follows the block.
        if self.repeats > 0 {
            return (self.unexpected(), None);
        }
        let range = self.start..self.end_of_damage(rest);
        // Nothing can be said about what an unclosed comment hides.
        let is_mendable = self.found.is_some() && !self.text[self.at.start..].starts_with("/*");
        (self.unexpected(), is_mendable.then_some(Repair { range, token: Token::Broken }))
    }

    fn span(&self, range: &Range<usize>) -> Span {
        Span::new(self.file, range.start, range.end)
    }

    fn expects(&self, token: &str) -> bool {
        self.expected.iter().any(|name| name.trim_matches('"') == token)
    }

    fn line_ends_between(&self, end: usize, start: usize) -> bool {
        self.text.get(end..start).is_some_and(|gap| gap.contains('\n'))
    }

    fn missing_semicolon(&self) -> Option<usize> {
        if !self.expects(";") || self.in_header || self.misspelled_directive().is_some() {
            return None;
        }
        let closes = matches!(self.found, None | Some(Token::Mark('}')));
        // After `exit` with no semicolon, the next line's opcode or label passes for an operand.
        let swallowed = self.line_ends_between(self.second_last.end, self.last.start)
            && self.second_last.end > self.start
            && &self.text[self.second_last.clone()] != ",";
        if closes || self.line_ends_between(self.last.end, self.at.start) {
            Some(self.last.end)
        } else {
            swallowed.then_some(self.second_last.end)
        }
    }

    /// Where the broken statement or item ends.
    fn end_of_damage(&self, rest: impl Iterator<Item = Spanned<'a>>) -> usize {
        let in_function = !self.scopes.is_empty();
        let is_remark = self.first.is_none() && self.text[self.at.start..].starts_with(['#', ';']);
        if in_function && is_remark {
            let line = self.text[self.at.start..].split('\n').next().unwrap_or_default();
            return self.at.start + line.len();
        }
        let mut depth = self.lists;
        let mut end = self.last.end;
        let mut previous = None;
        let found = self.found.map(|token| (self.at.start, token, self.at.end));
        for (start, token, next_end) in found.into_iter().chain(rest) {
            let on_new_line = previous.is_some() && self.line_ends_between(end, start);
            let stops = match (token, previous) {
                (Token::Mark('}'), _) if in_function && depth == 0 => true,
                _ if on_new_line && starts_item(token) => true,
                (_, Some(Token::Mark(';'))) if in_function => true,
                (Token::Mark(')' | '}'), _) | (_, Some(Token::Mark(',' | '(' | '{'))) => false,
                _ if in_function => on_new_line,
                (Token::Directive(_) | Token::Line(_), Some(Token::Mark(';' | '}'))) => depth == 0,
                _ => false,
            };
            if stops {
                break;
            }
            depth += usize::from(token == Token::Mark('{'));
            depth = depth.saturating_sub(usize::from(token == Token::Mark('}')));
            previous = Some(token);
            end = next_end;
        }
        end
    }

    /// If a brace further on closes the function, none is missing.
    fn directive_in_function(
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
    fn control_flow_of_c(&self) -> Option<Box<Diagnostic>> {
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
    fn misspelled_directive(&self) -> Option<Box<Diagnostic>> {
        let Some(Token::Directive(word)) = self.first else { return None };
        let keywords = "kernel entry func buffer launch expect snapshot seeds include reconvergence repeat until print waive warp_size shuffle";
        let is_near = |keyword: &&str| {
            word.len() < 20 && strsim::osa_distance(&word.to_lowercase(), keyword) <= 2
        };
        let keyword = keywords.split(' ').find(is_near)?;
        let span = self.span(&(self.start..self.start + 1 + word.len()));
        Some(
            Diagnostic::at(span, format!("unexpected directive `.{word}`"))
                .help(format!("did you mean `.{keyword}`?")),
        )
    }

    fn unexpected(&self) -> Box<Diagnostic> {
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

const CUDA_SOURCE: &str = "this looks like CUDA C++; compile it with `nvcc -ptx` first";

pub fn missing_semicolon(at: Span) -> Box<Diagnostic> {
    Diagnostic::new("missing semicolon").label(at, "add `;` here")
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
