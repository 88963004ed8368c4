//! Text to syntax tree. This layer knows no opcode.

pub mod ast;
mod lexer;
mod recovery;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, clippy::pedantic)]
    grammar,
    "/syntax/grammar.rs"
);

use lalrpop_util::ParseError;

use crate::base::diagnostic::{Diagnostic, Span};
use crate::base::limits;
use ast::{Item, Name};
use lexer::Spanned;
pub use lexer::{Token, tokens};
pub use recovery::missing_semicolon;
use recovery::{Repair, Site};

/// Parses a file. After an error it mends the tokens and starts again, so that one slip makes one
/// message; `None` means that it gave up.
pub fn parse<'a>(text: &'a str, file: u32, errors: &mut Vec<Diagnostic>) -> Option<Vec<Item<'a>>> {
    let mut repairs: Vec<Repair> = Vec::new();
    // A huge file gets fewer attempts, so that it is still refused quickly.
    for _ in 0..=limits::ERRORS_SHOWN.min(limits::SOURCE_BYTES / text.len().max(1)) {
        let tokens = lexer::bounded(repaired(text, &repairs), file);
        let (offset, expected) = match grammar::ItemsParser::new().parse(file, tokens) {
            Ok(items) => return Some(items),
            Err(ParseError::UnrecognizedToken { token, expected }) => (token.0, expected),
            Err(ParseError::UnrecognizedEof { expected, .. }) => (text.len(), expected),
            Err(
                ParseError::ExtraToken { token: (location, ..) }
                | ParseError::InvalidToken { location },
            ) => (location, Vec::new()),
            Err(ParseError::User { error }) => {
                errors.push(*error);
                return None;
            }
        };
        let mut tokens = repaired(text, &repairs);
        let (error, repair) =
            Site::new((text, file), &mut tokens, offset, expected).diagnose(tokens);
        errors.push(*error);
        let mended_to = repairs.last().map_or(0, |last| last.range.end);
        repairs.push(repair.filter(|repair| repair.range.start >= mended_to)?);
    }
    None
}

/// The top-level items that parse on their own, of a file that [`parse`] gave up on.
pub fn salvage(text: &str, file: u32) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let mut piece: Vec<Spanned<'_>> = Vec::new();
    let mut depth = 0_usize;
    let mut tokens = lexer::tokens(text).peekable();
    while let Some(token) = tokens.next() {
        piece.push(token);
        match token.1 {
            Token::Mark('{') => depth += 1,
            Token::Mark('}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        let ends = match tokens.peek().map(|next| next.1) {
            // Functions do not nest, so one that starts here follows a missing brace.
            Some(Token::Kernel | Token::Func) if depth > 0 => true,
            Some(Token::Mark(_)) => false,
            Some(_) => depth == 0 && matches!(token.1, Token::Mark(';' | '}')),
            None => true,
        };
        if ends {
            let span = Span::new(file, piece[0].0, token.2);
            let parsed =
                grammar::ItemsParser::new().parse(file, lexer::bounded(piece.drain(..), file));
            items.extend(parsed.unwrap_or_else(|_| vec![Item::Broken(span)]));
            depth = 0;
        }
    }
    items
}

fn repaired<'a>(text: &'a str, mut repairs: &[Repair]) -> impl Iterator<Item = Spanned<'a>> {
    let mut tokens = lexer::tokens(text).peekable();
    std::iter::from_fn(move || match repairs {
        [Repair { range, token }, rest @ ..]
            if tokens.peek().is_none_or(|next| next.0 >= range.start) =>
        {
            while tokens.next_if(|next| next.0 < range.end).is_some() {}
            repairs = rest;
            Some((range.start, *token, range.end))
        }
        _ => tokens.next(),
    })
}

/// The path of each `.include`, and the name after its `as`.
pub fn includes(text: &str, file: u32) -> Vec<(Name<'_>, Option<&str>)> {
    if !text.contains(".include") {
        return Vec::new();
    }
    let tokens: Vec<_> = lexer::tokens(text).collect();
    let include = |at: usize| match tokens[at..] {
        [(_, Token::Include, _), (start, Token::Text(text), end), ref rest @ ..] => {
            let prefix = match rest {
                [(_, Token::Word(_), _), (_, Token::Word(prefix), _), ..] => Some(*prefix),
                _ => None,
            };
            Some((Name { text, span: Span::new(file, start, end) }, prefix))
        }
        _ => None,
    };
    (0..tokens.len()).filter_map(include).collect()
}

/// The text of a string literal.
pub fn unescape(written: &str, span: Span) -> Result<String, Box<Diagnostic>> {
    let mut text = String::new();
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        text.push(match (character, if character == '\\' { characters.next() } else { None }) {
            (plain, None) => plain,
            (_, Some('n')) => '\n',
            (_, Some('t')) => '\t',
            (_, Some('r')) => '\r',
            (_, Some(itself @ ('\\' | '"' | '\''))) => itself,
            (_, Some(other)) => {
                return Err(Diagnostic::at(span, format!("unknown escape `\\{other}`"))
                    .help(r#"the escapes are \n, \t, \r, \\ and \""#));
            }
        });
    }
    Ok(text)
}
