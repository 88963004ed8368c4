//! Text to tokens.

use logos::{FilterResult, Logos};

use super::ast::Number;
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::limits;

#[derive(Clone, Copy, Debug, PartialEq, Logos)]
#[logos(skip r"[ \t\n\r\x0b\x0c\x00\u{a0}\u{feff}]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip r#"\.pragma\s*("[^"\n]*"\s*,?\s*)+;"#)]
pub enum Token<'a> {
    /// A name, a register, or a whole dotted word.
    #[regex(r"([a-zA-Z_$]|%[a-zA-Z0-9_$])[a-zA-Z0-9_$]*(\.[a-zA-Z0-9_]+(::[a-zA-Z0-9_]+)*)*")]
    Word(&'a str),
    #[regex(r"\.[a-zA-Z_][a-zA-Z0-9_]*(::[a-z]+)?", |lexer| &lexer.slice()[1..])]
    Directive(&'a str),
    #[regex(r"\.?[0-9]", number)]
    Number(Number),
    #[regex(r#""([^"\\\n]|\\[^\n])*""#, |lexer| &lexer.slice()[1..lexer.slice().len() - 1])]
    Text(&'a str),
    /// A directive that has no semicolon.
    #[regex(r"\.(loc|file)[ \t][^\n]*", allow_greedy = true)]
    #[regex(r"\.(version|address_size)[ \t]+[0-9.]+")]
    #[regex(r"\.target[ \t]+[a-z0-9_]+(,[ \t]*[a-z0-9_]+)*")]
    /// What `ptxas` has said of a function. `cuda/toolchain/ptxas.rs` adds it to the text.
    #[regex(r#"\.pragma "resources [^"\n]*";"#, priority = 100)]
    Line(&'a str),

    #[token(".entry")]
    #[token(".kernel")]
    Kernel,
    #[token(".func")]
    Func,
    #[token(".align")]
    Align,
    #[token(".attribute")]
    Attribute,
    #[token(".alias")]
    Alias,
    #[token(".branchtargets")]
    #[token(".calltargets")]
    Targets,
    #[token(".callprototype")]
    Prototype,
    #[token(".include")]
    Include,
    #[token(".buffer")]
    Buffer,
    #[token(".launch")]
    Launch,
    #[token(".expect")]
    Expect,
    #[token(".snapshot")]
    Snapshot,
    #[token(".repeat")]
    Repeat,
    #[token(".until")]
    Until,
    #[token(".join")]
    Join,
    #[token(".waive")]
    Waive,
    #[token(".print", |_| "print")]
    #[token(".warp_size", |_| "warp_size")]
    #[token(".first", |_| "first")]
    #[token(".shuffle", |_| "shuffle")]
    #[token(".seeds", |_| "seeds")]
    #[token(".reconvergence", |_| "reconvergence")]
    #[token(".machine", |_| "machine")]
    Setting(&'a str),

    #[regex(r"[;,:@|&^%?!~+*/=<>(){}\[\]-]", |lexer| char::from(lexer.slice().as_bytes()[0]))]
    Mark(char),
    #[token("<<<")]
    LaunchOpen,
    #[token(">>>")]
    LaunchClose,
    #[token("<<")]
    ShiftLeft,
    #[token(">>")]
    ShiftRight,
    #[token("..")]
    Range,
    #[token("<=")]
    AtMost,
    #[token(">=")]
    AtLeast,
    #[token("==")]
    Equal,
    #[token("!=")]
    Unequal,
    #[token("&&")]
    LogicalAnd,
    #[token("||")]
    LogicalOr,

    #[token("/*", |lexer| skip_past(lexer, "*/"))]
    #[token(".section", |lexer| skip_past(lexer, "}"))]
    Skipped,
    /// Text that is no token.
    Invalid,
    /// Stands in for a statement whose error has been reported.
    Broken,
}

fn skip_past<'a>(lexer: &mut logos::Lexer<'a, Token<'a>>, end: &str) -> FilterResult<(), ()> {
    let found = lexer.remainder().find(end);
    lexer.bump(found.map_or(lexer.remainder().len(), |at| at + end.len()));
    if found.is_some() { FilterResult::Skip } else { FilterResult::Error(()) }
}

/// Scanned by hand, because `0..3` holds no float and `1e-5` holds no subtraction.
fn number<'a>(lexer: &mut logos::Lexer<'a, Token<'a>>) -> Option<Number> {
    let text = &lexer.source().as_bytes()[lexer.span().start..];
    let decimal = !text.get(1).is_some_and(|letter| b"xXbBfFdD".contains(letter));
    let mut end = lexer.slice().len();
    while let Some(&byte) = text.get(end) {
        let point = byte == b'.' && text.get(end + 1) != Some(&b'.');
        let sign = decimal && b"+-".contains(&byte) && b"eE".contains(&text[end - 1]);
        if !(byte.is_ascii_alphanumeric() || byte == b'_' || point || sign) {
            break;
        }
        end += 1;
    }
    lexer.bump(end - lexer.slice().len());
    match lexer.slice() {
        text if text.contains('_') => parse_number(&text.replace('_', "")),
        text => parse_number(text),
    }
}

fn parse_number(text: &str) -> Option<Number> {
    let integer = |digits: &str, radix| {
        let digits = digits.strip_suffix(['U', 'u']).unwrap_or(digits);
        u64::from_str_radix(digits, radix).ok().map(|value| Number::Integer(value.into()))
    };
    match (text.get(..2).unwrap_or(text), text.get(2..).unwrap_or("")) {
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        ("0f" | "0F", digits) if digits.len() == 8 => {
            u32::from_str_radix(digits, 16).ok().map(Number::Single)
        }
        ("0d" | "0D", digits) if digits.len() == 16 => {
            u64::from_str_radix(digits, 16).ok().map(|bits| Number::Double(f64::from_bits(bits)))
        }
        _ if text.contains(['.', 'e', 'E']) => {
            text.strip_suffix(['f', 'F']).unwrap_or(text).parse().ok().map(Number::Double)
        }
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}

pub type Spanned<'a> = (usize, Token<'a>, usize);

pub fn tokens(text: &str) -> impl Iterator<Item = Spanned<'_>> {
    Token::lexer(text)
        .spanned()
        .map(|(token, at)| (at.start, token.unwrap_or(Token::Invalid), at.end))
}

/// How deep the syntax tree is at a token, as far as the tokens tell.
#[derive(Default)]
struct Depth {
    /// The operators so far in the expressions around each open bracket.
    outer: Vec<usize>,
    /// Those in all of them and in the current one.
    operators: usize,
    follows_directive: bool,
    /// Whether the previous token ended an operand.
    follows_operand: bool,
    follows_index: bool,
    /// Whether it is in an `.expect`, before the sign that parts its two sides.
    in_subject: bool,
}

impl Depth {
    #[inline]
    fn pass(&mut self, token: &Token<'_>) {
        use Token::*;
        let is_cast = self.follows_directive && matches!(token, Mark(')'));
        let compares = matches!(token, Mark('<' | '>') | AtMost | AtLeast | Equal | Unequal);
        let starts_expression = match token {
            Mark(',' | ';' | '=') | LaunchClose => true,
            // A mnemonic after its guard, or a word such as `within`.
            Word(_) => self.follows_operand,
            _ => compares && self.in_subject && self.outer.is_empty(),
        };
        match token {
            _ if starts_expression => self.operators = self.outer.last().copied().unwrap_or(0),
            Mark('(' | '[' | '{') => {
                // In `tile[y][x]`, each further index takes in all that is before it.
                self.operators += usize::from(self.follows_index && *token == Mark('['));
                self.outer.push(self.operators)
            }
            Mark(')' | ']' | '}') => {
                self.operators = self.outer.pop().unwrap_or(0) + usize::from(is_cast);
            }
            Mark(':' | '@') => {}
            Mark(_) | ShiftLeft | ShiftRight | Range | LogicalAnd | LogicalOr => {
                self.operators += 1
            }
            _ => self.operators += usize::from(compares),
        }
        let ends_subject = starts_expression && self.outer.is_empty();
        self.in_subject = matches!(token, Expect | Until) || (self.in_subject && !ends_subject);
        self.follows_operand =
            !is_cast && matches!(token, Word(_) | Number(_) | Text(_) | Mark(')' | ']' | '}'));
        self.follows_index = *token == Mark(']');
        self.follows_directive = matches!(token, Directive(_));
    }
}

/// The parser's input. It ends with an error where the syntax tree would get too deep to walk.
pub fn bounded<'a>(
    tokens: impl Iterator<Item = Spanned<'a>>,
    file: u32,
) -> impl Iterator<Item = Fallible<Spanned<'a>>> {
    let mut depth = Depth::default();
    tokens.map(move |(start, token, end)| {
        depth.pass(&token);
        let refuse = |message| Err(Diagnostic::at(Span::new(file, start, end), message));
        if depth.outer.len() > limits::NESTING {
            refuse(format!("brackets are nested more than {} deep", limits::NESTING))
        } else if depth.operators > limits::OPERATORS {
            refuse(format!("an expression has more than {} operators", limits::OPERATORS))
        } else {
            Ok((start, token, end))
        }
    })
}
