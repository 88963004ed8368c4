//! The part of C's expressions that changes nothing.

use crate::base::limits;
use crate::base::number::Number;
use crate::syntax::{self, Token};

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(Number),
    /// A variable, an array, a register, or a word such as `threadIdx`.
    Name(String),
    /// `thread`, `lane`, `warp` or `block`, even where a variable has that name.
    Position(String),
    Brackets(Box<Expr>),
    Field(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    /// `x[2..8]`.
    Slice(Box<Expr>, Box<[Expr; 2]>),
    Unary(char, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
}

pub const POSITIONS: [&str; 4] = ["thread", "lane", "warp", "block"];

/// With how tightly each binds. One that starts another comes after it.
const OPERATORS: [(&str, u8); 19] = [
    ("||", 1),
    ("&&", 2),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("==", 6),
    ("=", 6),
    ("!=", 6),
    ("<<", 8),
    (">>", 8),
    ("<=", 7),
    (">=", 7),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

struct Parser<'a> {
    rest: &'a str,
    /// The operators and brackets so far, which bound how deep the tree is.
    size: usize,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text, size: 0 };
        let parsed = parser.binary(0).filter(|_| parser.rest.trim().is_empty());
        parsed.ok_or_else(|| match parser.rest.trim() {
            _ if parser.size > limits::NESTING => "the expression is too long".into(),
            "" => {
                format!("`{}` is not a whole expression, such as `x[i]` or `%r < 5`", text.trim())
            }
            rest => format!("the expression cannot be read from `{rest}` on"),
        })
    }

    /// Makes a test such as `lane == 3` mean the lane, whatever variables there are.
    pub fn prefer_positions(&mut self) {
        let Self::Binary(operator, sides) = self else { return };
        match &mut **sides {
            both if *operator == "&&" => both.iter_mut().for_each(Self::prefer_positions),
            [Self::Name(name), Self::Number(_)] if POSITIONS.contains(&&**name) => {
                sides[0] = Self::Position(std::mem::take(name));
            }
            _ => {}
        }
    }

    /// Itself, and all that it is made of.
    pub fn parts(&self) -> Vec<&Self> {
        let inner = match self {
            Self::Number(_) | Self::Name(_) | Self::Position(_) => vec![],
            Self::Brackets(it) | Self::Field(it, _) | Self::Unary(_, it) => vec![&**it],
            Self::Index(array, index) => vec![&**array, index],
            Self::Slice(array, ends) => vec![&**array, &ends[0], &ends[1]],
            Self::Binary(_, sides) => sides.iter().collect(),
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Self::parts)).collect()
    }
}

impl<'a> Parser<'a> {
    fn eat(&mut self, sign: &str) -> bool {
        let rest =
            self.rest.trim_start().strip_prefix(sign).filter(|_| self.size <= limits::NESTING);
        self.size += usize::from(rest.is_some());
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn binary(&mut self, loosest: u8) -> Option<Expr> {
        let mut left = self.unary()?;
        loop {
            let next = OPERATORS.into_iter().find(|it| self.rest.trim_start().starts_with(it.0));
            let Some((sign, tightness)) = next.filter(|it| it.1 > loosest && self.eat(it.0)) else {
                return Some(left);
            };
            let operator = if sign == "=" { "==" } else { sign };
            left = Expr::Binary(operator, [left, self.binary(tightness)?].into());
        }
    }

    fn unary(&mut self) -> Option<Expr> {
        match ["-", "+", "!", "~", "*"].into_iter().find(|sign| self.eat(sign)) {
            Some(sign) => Some(Expr::Unary(sign.chars().next()?, self.unary()?.into())),
            None => self.postfix(),
        }
    }

    fn postfix(&mut self) -> Option<Expr> {
        let mut expr = self.operand()?;
        loop {
            expr = if self.eat("[") {
                let index = self.binary(0)?;
                let whole = match self.eat("..") {
                    true => Expr::Slice(expr.into(), [index, self.binary(0)?].into()),
                    false => Expr::Index(expr.into(), index.into()),
                };
                self.eat("]").then_some(whole)?
            } else if !self.rest.trim_start().starts_with("..") && (self.eat(".") || self.eat("->"))
            {
                Expr::Field(expr.into(), self.word(false)?.into())
            } else {
                return Some(expr);
            };
        }
    }

    fn operand(&mut self) -> Option<Expr> {
        if self.eat("(") {
            let inner = self.binary(0)?;
            return self.eat(")").then(|| Expr::Brackets(inner.into()));
        }
        self.rest = self.rest.trim_start();
        let mut letters = self.rest.chars();
        if let [Some('\''), Some(letter), Some('\'')] = [(); 3].map(|()| letters.next()) {
            self.rest = letters.as_str();
            return Some(Expr::Number(Number::Integer(u32::from(letter).into())));
        }
        if let Some((0, Token::Number(number), end)) = syntax::tokens(self.rest).next() {
            self.rest = &self.rest[end..];
            return Some(Expr::Number(number));
        }
        Some(match self.word(self.rest.starts_with('%'))? {
            "false" | "nullptr" | "NULL" => Expr::Number(Number::Integer(0)),
            "true" => Expr::Number(Number::Integer(1)),
            "inf" => Expr::Number(Number::Double(f64::INFINITY)),
            name => Expr::Name(name.into()),
        })
    }

    /// A register's name may have dots in it, as `%tid.x` does.
    fn word(&mut self, is_register: bool) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let goes_on = |&(at, letter): &(usize, char)| {
            let is_dot = letter == '.' && !text[at..].starts_with("..");
            letter.is_alphanumeric() || "_$".contains(letter) || is_register && (at == 0 || is_dot)
        };
        let end = text.char_indices().find(|it| !goes_on(it)).map_or(text.len(), |(at, _)| at);
        self.rest = &text[end..];
        Some(&text[..end]).filter(|word| !word.is_empty())
    }
}
