//! A text as tokens and comments, each with its part in its statement. Unlike the parser, this makes
//! sense of a line that is half typed.

use std::ops::Range;

use serde::Serialize;
use warpstep_isa::{Special, Type};

use super::position::{Position, units, unseen};
use crate::base::diagnostic::Sources;
use crate::syntax::{self, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Comment,
    Directive,
    Type,
    Opcode,
    Register,
    Special,
    /// Where it is defined.
    Label,
    Function,
    /// Any other word.
    Name,
    Number,
    Text,
    /// A brace around statements.
    Brace,
    Mark,
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub bytes: Range<usize>,
    pub class: Class,
    /// The braces around it, other than those of lists.
    pub depth: usize,
    /// Whether it is the first of a statement, or stands between two.
    pub starts: bool,
    /// The one that it is in, header and all, counted from 0.
    pub function: Option<usize>,
}

#[derive(Default)]
struct Reader<'a> {
    /// The first token of the current statement.
    first: Option<Token<'a>>,
    previous: Option<Token<'a>>,
    depth: usize,
    /// The brackets of any kind that are open in this statement.
    brackets: usize,
    functions: usize,
    in_function: bool,
    in_header: bool,
    has_opcode: bool,
    in_label: bool,
}

impl<'a> Reader<'a> {
    fn end_statement(&mut self) {
        (self.first, self.brackets) = (None, 0);
        (self.in_header, self.has_opcode, self.in_label) = (false, false, false);
    }

    /// Whether a token at the start of a line begins a statement, though the last has no semicolon.
    fn interrupts(&self, token: Token<'_>, next: Option<Token<'_>>) -> bool {
        let is_continued = matches!(self.previous, Some(Token::Mark(',' | '(' | '{')));
        match token {
            Token::Word(_) if is_continued => false,
            Token::Word(_) if next == Some(Token::Mark(':')) => true,
            Token::Word(word) => self.in_function && warpstep_isa::find(opcode(word)).is_some(),
            _ => matches!(token, Token::Mark('@')) || is_for_host(token),
        }
    }

    fn word(&mut self, word: &str, next: Option<Token<'_>>, starts: bool) -> Class {
        let is_guarded =
            self.first == Some(Token::Mark('@')) && matches!(self.previous, Some(Token::Word(_)));
        if starts && next == Some(Token::Mark(':')) {
            self.in_label = true;
            Class::Label
        } else if Special::parse(word).is_some() {
            Class::Special
        } else if word.starts_with('%') {
            Class::Register
        } else if self.in_function && !self.has_opcode && (starts || is_guarded) {
            self.has_opcode = true;
            Class::Opcode
        } else if self.in_header && self.brackets == 0 || self.previous == Some(Token::Launch) {
            Class::Function
        } else {
            Class::Name
        }
    }

    fn read(
        &mut self,
        (token, bytes): (Token<'a>, Range<usize>),
        next: Option<Token<'_>>,
        is_on_new_line: bool,
    ) -> Piece {
        if is_on_new_line && self.interrupts(token, next) {
            self.end_statement();
        }
        // Functions do not nest, so one that starts here follows a missing brace.
        if matches!(token, Token::Kernel | Token::Func) {
            (self.depth, self.in_function, self.in_header) = (0, true, true);
            self.functions += 1;
        } else if self.in_function && is_for_host(token) {
            (self.depth, self.in_function) = (0, false);
        }
        let mut starts = self.first.is_none();
        let first = *self.first.get_or_insert(token);
        let function = self.in_function.then(|| self.functions - 1);
        let mut depth = self.depth;
        let class = match token {
            Token::Word(word) => self.word(word, next, starts),
            Token::Directive(word) if word == "ptr" || Type::parse(word).is_some() => Class::Type,
            Token::Number(_) => Class::Number,
            Token::Text(_) => Class::Text,
            Token::Mark('{') if starts || self.in_header || first == Token::Repeat => {
                (starts, self.depth) = (true, depth + 1);
                Class::Brace
            }
            Token::Mark('}') if self.brackets == 0 => {
                depth = depth.saturating_sub(1);
                (starts, self.depth) = (true, depth);
                Class::Brace
            }
            Token::Mark('(' | '[' | '{') => {
                self.brackets += 1;
                Class::Mark
            }
            Token::Mark(')' | ']' | '}') => {
                self.brackets = self.brackets.saturating_sub(1);
                Class::Mark
            }
            Token::Directive(_)
            | Token::Line(_)
            | Token::Align
            | Token::Attribute
            | Token::Alias => Class::Directive,
            Token::Kernel | Token::Func | Token::Targets | Token::Prototype | Token::Waive => {
                Class::Directive
            }
            _ if is_for_host(token) => Class::Directive,
            _ => Class::Mark,
        };
        let ends_label = self.in_label && token == Token::Mark(':');
        if class == Class::Brace || ends_label || matches!(token, Token::Mark(';') | Token::Line(_))
        {
            self.end_statement();
            self.in_function &= self.depth > 0;
        }
        self.previous = Some(token);
        Piece { bytes, class, depth, starts, function }
    }

    /// What the lexer skips between two tokens: comments, and directives that mean nothing to us.
    fn read_gap(&self, text: &str, gap: Range<usize>, pieces: &mut Vec<Piece>) {
        let is_blank = |letter: char| letter.is_whitespace() || matches!(letter, '\0' | '\u{feff}');
        let mut rest = text[gap.clone()].trim_start_matches(is_blank);
        while !rest.is_empty() {
            let past = |end: &str| rest[2.min(rest.len())..].find(end).map(|at| 2 + at + end.len());
            let (class, length) = match rest.get(..2) {
                Some("//") => (Class::Comment, rest.find('\n')),
                Some("/*") => (Class::Comment, past("*/")),
                Some(".s") => (Class::Directive, past("}")),
                _ => (Class::Directive, rest.trim_end_matches(is_blank).len().into()),
            };
            let (start, length) = (gap.end - rest.len(), length.unwrap_or(rest.len()));
            let function = self.in_function.then(|| self.functions - 1);
            let starts = self.first.is_none();
            pieces.push(Piece {
                bytes: start..start + length,
                class,
                depth: self.depth,
                starts,
                function,
            });
            rest = rest[length..].trim_start_matches(is_blank);
        }
    }
}

fn is_for_host(token: Token<'_>) -> bool {
    use Token::*;
    matches!(
        token,
        Buffer | Launch | Expect | Snapshot | Include | Setting(_) | Repeat | Until | Join
    )
}

/// The `ld` of `ld.global.f32`.
pub fn opcode(mnemonic: &str) -> &str {
    mnemonic.split('.').next().unwrap_or(mnemonic)
}

pub fn pieces(text: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut reader = Reader::default();
    let mut tokens = syntax::tokens(text).peekable();
    let mut done = 0;
    while let Some((start, token, end)) = tokens.next() {
        reader.read_gap(text, done..start, &mut pieces);
        let next = tokens.peek().map(|(_, next, _)| *next);
        let mut piece = reader.read((token, start..end), next, text[done..start].contains('\n'));
        if token == Token::Invalid && text[start..].starts_with("/*") {
            piece.class = Class::Comment;
        }
        pieces.push(piece);
        done = end;
    }
    reader.read_gap(text, done..text.len(), &mut pieces);
    pieces
}

/// The stretches that have a colour, none longer than its line: each one's start, units and class.
pub fn highlights(text: &str) -> Vec<(Position, u32, Class)> {
    let mut sources = Sources::default();
    sources.add("", text);
    let file = &sources.files[0];
    let mut all = Vec::new();
    let mut position = Position { line: 0, character: unseen(file, 1) };
    let mut done = 0;
    for Piece { bytes, class, .. } in pieces(&file.text) {
        let has_colour = !matches!(class, Class::Name | Class::Mark | Class::Brace);
        for (stretch, is_lit) in [(done..bytes.start, false), (bytes.clone(), has_colour)] {
            for (index, part) in file.text[stretch].split('\n').enumerate() {
                if index > 0 {
                    position = Position { line: position.line + 1, character: 0 };
                }
                all.extend((is_lit && !part.is_empty()).then(|| (position, units(part), class)));
                position.character += units(part);
            }
        }
        done = bytes.end;
    }
    all
}
