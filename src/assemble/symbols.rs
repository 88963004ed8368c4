//! Names, and the scopes that they are looked up in.

use std::cell::{Cell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_isa::{Special, Type};

use super::names::{NameKind, Names};
use super::units::Unit;
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::warp_size::WarpSize;
use crate::ir::{FunctionId, RegisterId, VariableId};
use crate::syntax::ast::{Name, Number};

#[derive(Clone, Copy, Debug)]
pub enum Symbol {
    Register(RegisterId),
    /// The first of that many registers.
    Vector(RegisterId, u32),
    /// Numbered as they are met, and placed when the function ends.
    Label(u32),
    /// Into the function's lists of branch targets.
    Targets(usize),
    Variable(VariableId),
    /// A `.sasm` kernel's parameter, whose name stands for its value.
    Parameter(VariableId),
    Function(FunctionId),
    Constant(Number),
    /// Declared as something that cannot be used, and why.
    Unsupported(&'static str),
}

impl Symbol {
    fn kind(self) -> Option<NameKind> {
        Some(match self {
            Self::Register(_) | Self::Vector(..) => NameKind::Register,
            Self::Label(_) | Self::Targets(_) => NameKind::Label,
            Self::Variable(_) | Self::Parameter(_) => NameKind::Variable,
            Self::Function(_) => NameKind::Function,
            Self::Constant(_) => NameKind::Constant,
            Self::Unsupported(_) => return None,
        })
    }
}

/// `%r<8>`. Its registers are made when first used, since compilers declare thousands in vain.
#[derive(Clone, Copy)]
pub struct RegisterRange {
    pub count: u64,
    pub ty: Type,
    pub vector: Option<u32>,
    pub span: Span,
}

#[derive(Default)]
pub struct Scope<'a> {
    names: FxHashMap<&'a str, (Symbol, Span)>,
    pub ranges: FxHashMap<&'a str, RegisterRange>,
    /// By the start of a range's declaration: the registers made of it, by number. A table of all
    /// their names would not stay in the host's cache.
    made: FxHashMap<u32, Vec<Option<Symbol>>>,
    /// Names that a statement with an error may have meant to define.
    excused: FxHashSet<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn declare(&mut self, name: Name<'a>, symbol: Symbol) -> Fallible<()> {
        match self.names.insert(name.text, (symbol, name.span)) {
            Some((Symbol::Unsupported(_), _)) | None => Ok(()),
            Some((_, first)) => Err(Diagnostic::new(format!("`{}` is defined twice", name.text))
                .label(name.span, "")
                .label(first, "first defined here")),
        }
    }

    fn range_of(&self, name: &str) -> Option<(RegisterRange, usize)> {
        let digits = name.len() - name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        (name.len() - digits..name.len()).find_map(|split| {
            let (stem, number) = name.split_at(split);
            let range = self.ranges.get(stem)?;
            let canonical = number == "0" || !number.starts_with('0');
            Some((*range, number.parse().ok().filter(|&n| canonical && (n as u64) < range.count)?))
        })
    }
}

/// A range's first registers go by their names, and can be suggested; so do stray high numbers.
const NAMED: usize = 256;
const FARTHEST_JUMP: usize = 4096;

pub struct Symbols<'a> {
    units: &'a [Unit],
    /// One for each source file.
    files: Vec<Scope<'a>>,
    /// The open braces of the current function.
    pub scopes: Vec<Scope<'a>>,
    /// Counted down, since a suggestion in a huge function is slow.
    suggestions_left: Cell<u32>,
    /// If anyone wants them: the definitions, and each lookup.
    pub names: Option<RefCell<Names>>,
    pub warp_size: WarpSize,
    /// Those of the host side, which no kernel can name.
    pub buffers: FxHashSet<&'a str>,
}

impl<'a> Symbols<'a> {
    pub fn new(units: &'a [Unit], names: Option<Names>) -> Self {
        let files = units.iter().map(|_| Scope::default()).collect();
        Self {
            units,
            files,
            scopes: Vec::new(),
            suggestions_left: Cell::new(100),
            names: names.map(RefCell::new),
            warp_size: WarpSize::FULL,
            buffers: FxHashSet::default(),
        }
    }

    /// Declares a name in the innermost scope.
    pub fn declare(&mut self, name: Name<'a>, symbol: Symbol) -> Fallible<()> {
        self.note(name, symbol, name.span);
        match self.scopes.last_mut() {
            Some(scope) => scope.declare(name, symbol),
            None => self.declare_global(name, symbol),
        }
    }

    #[inline]
    fn note(&self, name: Name<'_>, symbol: Symbol, defined: Span) -> Symbol {
        if let Some((names, kind)) = self.names.as_ref().zip(symbol.kind()) {
            let bare = name.text.rsplit('.').next().unwrap_or(name.text);
            names.borrow_mut().note(bare, kind, defined, name.span);
        }
        symbol
    }

    /// A `.repeat`'s counter is in no scope, and an editor still wants its uses.
    pub fn note_counter(&self, counter: Name<'_>, at: Span) {
        if let Some(names) = &self.names {
            names.borrow_mut().note(counter.text, NameKind::Variable, counter.span, at);
        }
    }

    pub fn declare_global(&mut self, name: Name<'a>, symbol: Symbol) -> Fallible<()> {
        self.note(name, symbol, name.span);
        self.files[name.span.file as usize].declare(name, symbol)
    }

    pub fn replace_global(&mut self, name: Name<'a>, symbol: Symbol) {
        self.files[name.span.file as usize].names.insert(name.text, (symbol, name.span));
    }

    /// Looks in the name's own file first, so that included files cannot change its meaning.
    pub fn global(&self, name: Name<'_>) -> Option<Symbol> {
        let own = self.files[name.span.file as usize].names.get(name.text);
        let is_usable = |(symbol, _): &&(Symbol, Span)| !matches!(symbol, Symbol::Unsupported(_));
        let elsewhere = || {
            self.files.iter().zip(self.units).filter_map(|(file, unit)| match &unit.prefix {
                Some(prefix) => file.names.get(name.text.strip_prefix(prefix)?.strip_prefix('.')?),
                None => file.names.get(name.text),
            })
        };
        let others = || self.linked_definitions(name).chain(elsewhere());
        let found = own.filter(is_usable).or_else(|| others().find(is_usable));
        let &(symbol, defined) = found.or(own).or_else(|| others().next())?;
        Some(self.note(name, symbol, defined))
    }

    /// What a name means in each of the files that have the same prefix as its own.
    pub fn linked(&self, name: Name<'_>) -> impl Iterator<Item = Symbol> {
        self.linked_definitions(name).map(|(symbol, _)| *symbol)
    }

    fn linked_definitions(&self, name: Name<'_>) -> impl Iterator<Item = &(Symbol, Span)> {
        let prefix = &self.units[name.span.file as usize].prefix;
        let files =
            self.files.iter().zip(self.units).filter(move |(_, unit)| unit.prefix == *prefix);
        files.filter_map(move |(file, _)| file.names.get(name.text))
    }

    pub fn find(&self, name: Name<'_>) -> Option<Symbol> {
        let local = self.scopes.iter().rev().find_map(|scope| scope.names.get(name.text));
        local
            .map(|&(symbol, defined)| self.note(name, symbol, defined))
            .or_else(|| self.global(name))
    }

    /// Like [`Self::find`], but a register of a range is made by `create` on its first use.
    pub fn find_or_create(
        &mut self,
        name: Name<'a>,
        create: impl FnOnce(RegisterRange) -> Symbol,
    ) -> Option<Symbol> {
        for scope in self.scopes.iter_mut().rev() {
            if let Some(&(symbol, defined)) = scope.names.get(name.text) {
                return Some(self.note(name, symbol, defined));
            } else if let Some((range, number)) = scope.range_of(name.text) {
                let made = scope.made.entry(range.span.start).or_default();
                if number < NAMED || number > 2 * made.len() + FARTHEST_JUMP {
                    let symbol = create(range);
                    scope.names.insert(name.text, (symbol, range.span));
                    return Some(self.note(name, symbol, range.span));
                }
                made.resize(made.len().max(number + 1), None);
                let symbol = *made[number].get_or_insert_with(|| create(range));
                return Some(self.note(name, symbol, range.span));
            }
        }
        self.global(name)
    }

    pub fn resolve(&self, name: Name<'_>, wanted: Wanted) -> Fallible<Symbol> {
        self.find(name).ok_or_else(|| self.undefined(name, wanted))
    }

    pub fn undefined(&self, name: Name<'_>, wanted: Wanted) -> Box<Diagnostic> {
        let noun = match wanted {
            Wanted::Label => "label",
            Wanted::Function => "function",
            Wanted::Constant | Wanted::Operand => "name",
        };
        self.unknown(name, wanted, format!("undefined {noun} `{}`", name.text))
    }

    pub fn unknown(&self, name: Name<'_>, wanted: Wanted, message: String) -> Box<Diagnostic> {
        let mut error = Diagnostic::at(name.span, message);
        let scopes = || self.scopes.iter().chain(&self.files);
        if scopes().any(|scope| scope.excused.contains(name.text)) {
            error.code = Some(CONSEQUENCE);
            return error;
        }
        let Some(left) = self.suggestions_left.get().checked_sub(1) else { return error };
        self.suggestions_left.set(left);
        let names = scopes().flat_map(|scope| &scope.names);
        let names = names.filter(|(_, (symbol, _))| wanted.admits(*symbol)).map(|(name, _)| *name);
        let specials = Special::ALL.iter().filter(|_| wanted == Wanted::Operand);
        let known: Vec<_> = names.chain(specials.map(|special| special.name())).collect();
        let bare = name.text.trim_start_matches('%');
        let from_cuda = CUDA_NAMES
            .iter()
            .find_map(|(cuda, ptx)| Some(format!("{ptx}{}", bare.strip_prefix(cuda)?)));
        let spellings = [format!("%{bare}"), bare.to_owned(), format!("%{bare}.x")];
        match spellings
            .into_iter()
            .chain(from_cuda)
            .find(|spelling| known.contains(&spelling.as_str()))
        {
            Some(spelling) => error.did_you_mean(name.text, &spelling),
            None => error.suggest(name.text, known),
        }
    }

    /// Keeps quiet about the names in `text`, for the rest of the function or else of the module.
    pub fn excuse(&mut self, text: &'a str) {
        let scope = self.scopes.first_mut().unwrap_or(&mut self.files[0]);
        scope.excused.extend(text.split(|c: char| !(c.is_alphanumeric() || "%_$.".contains(c))));
    }
}

const CUDA_NAMES: [(&str, &str); 4] =
    [("threadIdx", "%tid"), ("blockIdx", "%ctaid"), ("blockDim", "%ntid"), ("gridDim", "%nctaid")];

/// What a name has to be where it stands, which narrows the suggestions for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Label,
    Function,
    Constant,
    Operand,
}

impl Wanted {
    fn admits(self, symbol: Symbol) -> bool {
        match symbol {
            Symbol::Label(_) | Symbol::Targets(_) => self == Self::Label,
            Symbol::Function(_) => self == Self::Function,
            Symbol::Constant(_) => matches!(self, Self::Constant | Self::Operand),
            _ => self == Self::Operand,
        }
    }
}

const CONSEQUENCE: &str = "undefined";

/// Whether an error probably follows from another, and is best left unsaid.
pub fn is_consequence(error: &Diagnostic) -> bool {
    error.code == Some(CONSEQUENCE)
}
