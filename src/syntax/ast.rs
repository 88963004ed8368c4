//! The syntax tree of both `.sasm` and PTX.

use crate::base::diagnostic::Span;
pub use crate::base::number::Number;

#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    pub text: &'a str,
    pub span: Span,
}

#[derive(Debug)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind<'a> {
    Name(&'a str),
    Number(Number),
    /// Between its quotes, with escapes as written.
    Text(&'a str),
    Unary(Prefix<'a>, Box<Expr<'a>>),
    Binary(Operator, Box<[Expr<'a>; 2]>),
    /// `a ? b : c`.
    Conditional(Box<[Expr<'a>; 3]>),
    /// `[a]`; textures have more parts.
    Brackets(Vec<Expr<'a>>),
    Braces(Vec<Expr<'a>>),
    Parentheses(Vec<Expr<'a>>),
    /// `f(a)`.
    Apply(Box<[Expr<'a>; 2]>),
    /// `x[i]`.
    Index(Box<[Expr<'a>; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix<'a> {
    Plus,
    Minus,
    /// `!`.
    Not,
    /// `~`.
    Complement,
    /// `(.u64)`, with the type's name.
    Cast(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Range,
    LogicalOr,
    LogicalAnd,
    /// Also what joins two destinations, as in `%p|%q`.
    Or,
    Xor,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// As in C.
    fn precedence(self) -> u8 {
        match self {
            Self::Range => 0,
            Self::LogicalOr => 1,
            Self::LogicalAnd => 2,
            Self::Or => 3,
            Self::Xor => 4,
            Self::And => 5,
            Self::Equal | Self::Unequal => 6,
            Self::Less | Self::AtMost | Self::Greater | Self::AtLeast => 7,
            Self::ShiftLeft | Self::ShiftRight => 8,
            Self::Add | Self::Subtract => 9,
            Self::Multiply | Self::Divide | Self::Remainder => 10,
        }
    }
}

impl<'a> Expr<'a> {
    pub fn name(&self) -> Option<Name<'a>> {
        match self.kind {
            ExprKind::Name(text) => Some(Name { text, span: self.span }),
            _ => None,
        }
    }

    /// The `x` of `x + 1 << 2`, if it starts with a sum that a looser operator takes in. PTX reads
    /// that as `x + (1 << 2)`, since all that follows a base is its offset.
    pub fn base_before_offset(&self) -> Option<&Self> {
        let mut first = self;
        let mut operators = Vec::new();
        loop {
            first = match &first.kind {
                ExprKind::Binary(operator, sides) => {
                    operators.push(Some(*operator));
                    &sides[0]
                }
                ExprKind::Conditional(parts) => {
                    operators.push(None);
                    &parts[0]
                }
                _ => break,
            };
        }
        let is_loose =
            operators.first()?.is_none_or(|it| it.precedence() < Operator::Add.precedence());
        (is_loose && operators.last() == Some(&Some(Operator::Add))).then_some(first)
    }

    /// Appends `operator right`, which binds to as much on its left as its precedence allows.
    /// One rule for all operators spares the parser a reduction per level on every operand.
    pub fn append(self, operator: Operator, right: Self) -> Self {
        let span = self.span.to(right.span);
        let kind = match self.kind {
            ExprKind::Binary(outer, sides) if outer.precedence() < operator.precedence() => {
                let [left, last] = *sides;
                ExprKind::Binary(outer, Box::new([left, last.append(operator, right)]))
            }
            _ => ExprKind::Binary(operator, Box::new([self, right])),
        };
        Self { kind, span }
    }
}

#[derive(Debug)]
pub enum Item<'a> {
    Line(Name<'a>),
    Variables(Declaration<'a>),
    Function(Box<Function<'a>>),
    Alias(Name<'a>, Name<'a>),
    /// Resolved before parsing.
    Include,
    Host(Box<Host<'a>>),
    /// A syntax error, already reported.
    Broken(Span),
}

/// A word such as `.shared` or `.f32`, without its dot, and the numbers after it.
#[derive(Debug)]
pub struct Attribute<'a> {
    pub name: Name<'a>,
    pub values: Vec<Number>,
}

#[derive(Debug)]
pub struct Declaration<'a> {
    pub attributes: Vec<Attribute<'a>>,
    pub names: Vec<Declarator<'a>>,
}

#[derive(Debug)]
pub struct Declarator<'a> {
    pub name: Name<'a>,
    /// The 8 of `%r<8>`.
    pub range: Option<Number>,
    pub dimensions: Vec<Option<Expr<'a>>>,
    pub initial: Option<Box<Expr<'a>>>,
}

#[derive(Debug)]
pub struct Function<'a> {
    pub is_kernel: bool,
    pub name: Name<'a>,
    pub results: Vec<Declaration<'a>>,
    pub parameters: Vec<Declaration<'a>>,
    pub tuning: Vec<Attribute<'a>>,
    pub body: Option<Scope<'a>>,
}

#[derive(Debug)]
pub struct Scope<'a> {
    pub statements: Vec<Statement<'a>>,
    /// The closing brace.
    pub end: Span,
}

#[derive(Debug)]
pub enum Statement<'a> {
    Instruction(Instruction<'a>),
    Label(Name<'a>),
    Variables(Declaration<'a>),
    /// `.branchtargets` or `.calltargets`; a `.callprototype` is an empty list.
    Targets(Name<'a>, Vec<Name<'a>>),
    Line(Name<'a>),
    Waiver(Box<Waiver<'a>>),
    Scope(Scope<'a>),
    /// A syntax error, already reported.
    Broken(Span),
}

#[derive(Debug)]
pub struct Instruction<'a> {
    /// The predicate, and whether it is negated.
    pub guard: Option<(Name<'a>, bool)>,
    pub mnemonic: Name<'a>,
    pub operands: Vec<Expr<'a>>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Host<'a> {
    Buffer(Buffer<'a>),
    Launch(Launch<'a>),
    Expect(Expect<'a>),
    Snapshot(Span, Vec<Choice<'a>>),
    Setting(Name<'a>, Expr<'a>),
    Repeat(Repeat<'a>),
    Until(Expect<'a>),
    /// A line, and a label.
    Join(Expr<'a>, Name<'a>),
}

#[derive(Debug)]
pub struct Repeat<'a> {
    /// Of the keyword.
    pub span: Span,
    pub counter: Option<Name<'a>>,
    pub count: Option<Expr<'a>>,
    pub body: Vec<Host<'a>>,
}

#[derive(Debug)]
pub struct Waiver<'a> {
    pub span: Span,
    pub kind: Expr<'a>,
    pub reason: Name<'a>,
}

#[derive(Debug)]
pub struct Buffer<'a> {
    pub name: Name<'a>,
    pub element: Option<Name<'a>>,
    pub shape: Vec<Expr<'a>>,
    pub contents: Contents<'a>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Contents<'a> {
    Uninitialized,
    List(Vec<Expr<'a>>),
    /// `iota`, `fill` or `random`, and its arguments.
    Generated(Name<'a>, Vec<Expr<'a>>),
    File(Name<'a>),
}

#[derive(Debug)]
pub struct Launch<'a> {
    pub kernel: Name<'a>,
    pub configuration: Vec<Expr<'a>>,
    pub arguments: Vec<Expr<'a>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Expect<'a> {
    pub subject: Expr<'a>,
    pub relation: Name<'a>,
    pub value: Expr<'a>,
    pub options: Vec<Choice<'a>>,
    /// Without its options.
    pub span: Span,
}

/// An option of a directive, such as `within 1e-5` or `hidden`.
#[derive(Debug)]
pub struct Choice<'a> {
    pub name: Name<'a>,
    pub value: Option<Expr<'a>>,
}
