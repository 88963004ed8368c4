//! Syntax errors: where one is, and how to mend the tokens so that parsing can go on.

mod messages;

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
                .label(self.span(&(open..open + 1)), "to close this")
                .fix("", "\n}");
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
}

pub fn missing_semicolon(at: Span) -> Box<Diagnostic> {
    Diagnostic::new("missing semicolon").label(at, "add `;` here").fix("", ";")
}
