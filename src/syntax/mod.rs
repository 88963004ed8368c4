//! Text to syntax tree. This layer knows no opcode.

pub mod ast;
mod lexer;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, clippy::pedantic)]
    grammar,
    "/syntax/grammar.rs"
);

use lalrpop_util::ParseError;

use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use ast::{Item, Name};
use lexer::Token;

/// Parses a file. After an error it goes on at the next statement; `None` means that it could not.
pub fn parse<'a>(text: &'a str, file: u32, errors: &mut Vec<Diagnostic>) -> Option<Vec<Item<'a>>> {
    let mut recovered = Vec::new();
    let parsed = grammar::ItemsParser::new().parse(file, &mut recovered, lexer::tokens(text, file));
    let (items, fatal) = match parsed {
        Ok(items) => (Some(items), None),
        Err(error) => (None, Some(error)),
    };
    let all = recovered.into_iter().map(|recovery| recovery.error).chain(fatal);
    errors.extend(all.take(limits::ERRORS_SHOWN + 1).map(|error| *explain(error, text, file)));
    items
}

/// The path of each `.include`, and the name after its `as`.
pub fn includes(text: &str, file: u32) -> Vec<(Name<'_>, Option<&str>)> {
    if !text.contains(".include") {
        return Vec::new();
    }
    let tokens: Vec<_> = lexer::tokens(text, file).map_while(Result::ok).collect();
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

fn explain(
    error: ParseError<usize, Token<'_>, Box<Diagnostic>>,
    text: &str,
    file: u32,
) -> Box<Diagnostic> {
    let (found, expected) = match error {
        ParseError::User { error } => return error,
        ParseError::UnrecognizedToken { token, expected } => (Some(token), expected),
        ParseError::ExtraToken { token } => (Some(token), Vec::new()),
        ParseError::UnrecognizedEof { expected, .. } => (None, expected),
        ParseError::InvalidToken { .. } => (None, Vec::new()),
    };
    let (start, end) = found.map_or((text.len(), text.len()), |(start, _, end)| (start, end));
    let span = Span::new(file, start, end);
    if let Some((_, Token::Invalid, _)) = found {
        return invalid_token(&text[start..end], span);
    }
    let expects = |token: &str| expected.contains(&format!("\"{token}\""));
    let before = ends_before(text, start);
    if expects(";") {
        // After `exit` with no semicolon, the next line's opcode passes for an operand.
        let lone_word = before.first_on_line && matches!(found, Some((_, Token::Word(_), _)));
        let label = before.first_on_line && matches!(found, Some((_, Token::Mark(':'), _)));
        let line_ended = found.is_none() || text[before.last..start].contains('\n');
        let closes = matches!(found, Some((_, Token::Mark('}'), _)));
        if lone_word || label || line_ended || closes {
            let at = if line_ended || closes { before.last } else { before.second_last };
            return Diagnostic::new("missing semicolon")
                .label(Span::new(file, at, at), "add `;` here");
        }
    }
    let wanted = describe(&expected);
    match found {
        None => Diagnostic::new("the text ends too early")
            .label(Span::new(file, before.last, before.last), format!("expected {wanted}")),
        Some(_) => {
            let shown: String = text[start..end].chars().take(40).collect();
            Diagnostic::new(format!("unexpected `{shown}`"))
                .label(span, format!("expected {wanted}"))
        }
    }
}

/// Where the two tokens before an offset end.
#[derive(Default)]
struct Before {
    last: usize,
    second_last: usize,
    first_on_line: bool,
}

fn ends_before(text: &str, offset: usize) -> Before {
    let tokens = lexer::tokens(&text[..offset], 0).map_while(Result::ok);
    let mut after_semicolon = true;
    tokens.fold(Before::default(), |before, (start, token, end)| {
        let first_on_line = !after_semicolon && text[before.last..start].contains('\n');
        after_semicolon = matches!(token, Token::Mark(';' | ':' | '{' | '}' | ','));
        Before { last: end, second_last: before.last, first_on_line }
    })
}

fn invalid_token(text: &str, span: Span) -> Box<Diagnostic> {
    let first = text.chars().next().unwrap_or(' ');
    let opening = Span { end: span.start + first.len_utf8() as u32, ..span };
    match first {
        '"' => Diagnostic::at(opening, "this string has no closing quote on its line"),
        '/' => Diagnostic::at(opening, "this comment is never closed"),
        '.' if text.starts_with(".section") => {
            Diagnostic::at(opening, "this section is never closed")
        }
        '0'..='9' => Diagnostic::at(span, format!("`{text}` is not a number")).help(
            "write 12, 0xff, 1.5 or 1e-3; integers have 64 bits, and a leading 0 means octal",
        ),
        '#' => Diagnostic::at(opening, "unexpected `#`").help("a comment starts with `//`"),
        '“' | '”' => Diagnostic::at(opening, "a typographic quote").help("use a plain `\"`"),
        other => Diagnostic::at(opening, format!("unexpected character {other:?}")),
    }
}

fn describe(expected: &[String]) -> String {
    let has = |token: &str| expected.iter().any(|name| name.trim_matches('"') == token);
    if has(".buffer") {
        return "`.kernel`, `.func`, `.buffer`, `.launch`, `.expect` or a declaration".into();
    } else if has("@") {
        return "an instruction, a label or `}`".into();
    } else if has("~") {
        return "an operand".into();
    }
    let shown = |name: &String| match name.trim_matches('"') {
        "word" => Some("a name".to_owned()),
        "number" => Some("a number".to_owned()),
        "text" => Some("a string".to_owned()),
        "directive" => Some("a type such as `.u32`".to_owned()),
        mark @ (";" | "," | ")" | "]" | "}" | "=" | ">>>" | "<<<") => Some(format!("`{mark}`")),
        mark @ ("(" | "{") if !has("+") => Some(format!("`{mark}`")),
        _ => None,
    };
    let names: Vec<_> = expected.iter().filter_map(shown).collect();
    if names.is_empty() { "something else".into() } else { names.join(" or ") }
}
