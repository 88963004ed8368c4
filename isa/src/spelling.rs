//! A dotted word such as `ld.global.v4.f32`, taken apart: modifiers are a set, types are positional.

use crate::{Form, Modifiers, Opcode, Semantics, Space, Type};

/// The language of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// warpstep's assembly, in which common modifiers have defaults.
    Sasm,
    /// PTX as compilers write it.
    Ptx,
}

/// How an operand is written, as far as that chooses between forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// One value, label or address.
    Single,
    /// A register that is known to be a predicate.
    Predicate,
    /// `d|p`.
    Pair,
    /// That many values in braces.
    Vector(usize),
}

/// Why a dotted word is no instruction that can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No instruction has this opcode.
    UnknownOpcode,
    /// It is PTX, but needs this feature, which is out of scope.
    Unsupported(&'static str),
    /// The opcode exists, but not with these modifiers or types.
    Invalid(String),
}

pub(crate) type Decoded = Result<Semantics, Refusal>;

pub(crate) fn invalid<T>(why: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Invalid(why.into()))
}

/// The words after an opcode. A definition takes those that it knows; any left over are refused.
pub(crate) struct Spelling<'a> {
    pub opcode: Opcode,
    pub shapes: &'a [Shape],
    words: Vec<&'a str>,
    taken: Modifiers,
    dialect: Dialect,
    implied: Option<&'static str>,
}

impl<'a> Spelling<'a> {
    pub fn new(opcode: Opcode, words: Vec<&'a str>, shapes: &'a [Shape], dialect: Dialect) -> Self {
        Self { opcode, shapes, words, taken: Modifiers::default(), dialect, implied: None }
    }

    /// Takes the first word that `read` understands.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, value) =
            self.words.iter().enumerate().find_map(|(at, word)| Some((at, read(word)?)))?;
        self.taken.push(self.words.remove(at));
        Some(value)
    }

    /// Takes `name` if it is there.
    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|word| (word == name).then_some(())).is_some()
    }

    /// Whether `name` has been taken.
    pub fn has(&self, name: &str) -> bool {
        self.taken.has(name)
    }

    /// Takes the first word that is one of `names`.
    pub fn any_of(&mut self, names: &[&'static str]) -> Option<&'static str> {
        self.take(|word| names.iter().copied().find(|name| *name == word))
    }

    /// Takes one of `names`, which must be there.
    pub fn one_of(&mut self, names: &[&'static str]) -> Result<&'static str, Refusal> {
        self.any_of(names).ok_or_else(|| self.needs("one of", names.iter().copied()))
    }

    /// Like [`Self::one_of`], but in `.sasm` the first name is the default.
    pub fn one_of_or_first(&mut self, names: &[&'static str]) -> Result<&'static str, Refusal> {
        self.one_of(names).or_else(|refusal| match self.dialect {
            Dialect::Sasm => Ok(*self.implied.insert(names[0])),
            Dialect::Ptx => Err(refusal),
        })
    }

    /// Takes the first word that `table` names, and gives what it stands for.
    pub fn any_from<T: Copy>(&mut self, table: &[(&'static str, T)]) -> Option<T> {
        self.take(|word| table.iter().find(|(name, _)| *name == word).map(|(_, value)| *value))
    }

    /// Like [`Self::any_from`], but the word must be there.
    pub fn one_from<T: Copy>(&mut self, table: &[(&'static str, T)]) -> Result<T, Refusal> {
        self.any_from(table).ok_or_else(|| self.needs("one of", table.iter().map(|row| row.0)))
    }

    /// Whether the next type is a floating-point one.
    pub fn is_float(&self) -> bool {
        self.words.contains(&"f32x2")
            || self.peek_type().is_some_and(|ty| ty.kind() == crate::Kind::Float)
    }

    /// The next type, without taking it.
    pub fn peek_type(&self) -> Option<Type> {
        self.words.iter().find_map(|word| Type::parse(word))
    }

    /// Takes the next type, which must be one of `allowed`.
    pub fn ty(&mut self, allowed: &[Type]) -> Result<Type, Refusal> {
        self.take(Type::parse)
            .filter(|ty| allowed.contains(ty))
            .ok_or_else(|| self.needs("one of the types", allowed.iter().map(|ty| ty.name())))
    }

    /// Like [`Self::ty`], but in `.sasm` an integer type may stand for the bits of its width.
    pub fn bits(&mut self, allowed: &[Type]) -> Result<Type, Refusal> {
        use Type::{S16, S32, S64, U16, U32, U64};
        match self.dialect {
            Dialect::Sasm => self.ty(&[allowed, &[U16, U32, U64, S16, S32, S64]].concat()),
            Dialect::Ptx => self.ty(allowed),
        }
    }

    /// Takes the state space, which must be one of `allowed`; with none, it is generic.
    pub fn space(&mut self, allowed: &[Space]) -> Result<Space, Refusal> {
        let named = allowed.iter().filter(|space| **space != Space::Generic);
        Some(self.take(Space::parse).unwrap_or(Space::Generic))
            .filter(|space| allowed.contains(space))
            .ok_or_else(|| self.needs("one of the spaces", named.map(|space| space.name())))
    }

    /// Whether the first operand is written `d|p`.
    pub fn has_second_destination(&self) -> bool {
        self.shapes.first() == Some(&Shape::Pair)
    }

    fn needs(&self, what: &str, names: impl Iterator<Item = &'static str>) -> Refusal {
        let names: Vec<_> = names.map(|name| format!(".{name}")).collect();
        Refusal::Invalid(format!("`{}` needs {what} {}", self.opcode, names.join(" ")))
    }

    pub fn finish(self, Semantics { roles, action, unit }: Semantics) -> Result<Form, Refusal> {
        match self.words.first() {
            Some(word) => invalid(format!("this form of `{}` takes no `.{word}`", self.opcode)),
            None => Ok(Form {
                opcode: self.opcode,
                modifiers: self.taken,
                implied: self.implied,
                roles,
                action,
                unit,
            }),
        }
    }
}
