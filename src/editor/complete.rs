//! The words that could stand where one is being typed.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::Serialize;
use warpstep_isa::{Special, Type, word_class};

use super::document::Document;
use super::help::{DIRECTIVES, Help, directive_name};
use super::pieces::{Class, Piece, opcode};
use super::position::{Position, Range};
use crate::assemble::NameKind;
use crate::base::diagnostic::Span;
use crate::base::number::{ELEMENT_TYPES, element_type};
use crate::engine::{First, Reconvergence};
use crate::runner::counter_names;
use crate::timing::BUILT_IN;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    Keyword,
    Type,
    Variable,
    Label,
    Function,
    Constant,
}

#[derive(Debug, Serialize)]
pub struct Completion {
    pub label: String,
    pub sort: Sort,
    pub help: Option<Help>,
}

/// The likelier ones come first. The editor picks those that fit what has been typed.
#[derive(Debug, Default, Serialize)]
pub struct Completions {
    /// What any of them would replace.
    pub range: Range,
    pub items: Vec<Completion>,
}

fn plain(sort: Sort, words: impl IntoIterator<Item = impl Into<String>>) -> Vec<Completion> {
    words.into_iter().map(|word| Completion { label: word.into(), sort, help: None }).collect()
}

impl Document {
    pub fn complete(&self, position: Position) -> Completions {
        let text = &self.file().text;
        let end = position.offset(self.file());
        let is_letter = |letter: char| letter.is_ascii_alphanumeric() || "_$%.".contains(letter);
        let mut start = text[..end].trim_end_matches(is_letter).len();
        let typed = &text[start..end];
        let before = &self.pieces[..self.pieces.partition_point(|piece| piece.bytes.start < start)];
        let is_in_prose = before.last().is_some_and(|piece| {
            let runs_on = self.text(piece).starts_with("//") && start == piece.bytes.end;
            (start < piece.bytes.end || runs_on) && piece.class != Class::Directive
        });
        let code = Vec::from_iter(before.iter().filter(|piece| piece.class != Class::Comment));
        let statement = self.unfinished(&code, start);
        // A closing brace is still part of its function.
        let in_function = code.last().is_some_and(|last| {
            last.function.is_some() && (last.depth > 0 || self.text(last) == "{")
        });
        let words = Vec::from_iter(statement.iter().map(|piece| self.text(piece)));
        let function = code.last().and_then(|last| last.function).filter(|_| in_function);
        let items = match (&words[..], typed.rsplit_once('.')) {
            _ if is_in_prose || typed.starts_with(|it: char| it.is_ascii_digit()) => Vec::new(),
            _ if typed.starts_with('.') => directives(words.is_empty()),
            ([] | ["@", _] | ["@", "!", _], dotted)
                if in_function && words.last() != Some(&"!") =>
            {
                let Some((stem, _)) = dotted else { return self.at(start..end, instructions()) };
                start += stem.len() + 1;
                modifiers(stem)
            }
            _ if in_function => self.operands(function, statement),
            ([], _) => directives(true),
            _ => self.for_host(&words),
        };
        self.at(start..end, items)
    }

    fn at(&self, bytes: std::ops::Range<usize>, items: Vec<Completion>) -> Completions {
        Completions { range: Range::of(bytes, self.file()), items }
    }

    /// The pieces so far of the statement that goes on at an offset.
    fn unfinished<'a>(&self, code: &'a [&'a Piece], offset: usize) -> &'a [&'a Piece] {
        let Some(last) = code.last() else { return code };
        let text = self.text(last);
        let is_on_new_line = self.file().text[last.bytes.end.min(offset)..offset].contains('\n');
        let is_over = matches!(text, ";" | ":")
            || last.class == Class::Brace
            || is_on_new_line && !matches!(text, "," | "(" | "{");
        let first = code.iter().rposition(|piece| piece.starts).unwrap_or(0);
        if is_over { &[] } else { &code[first..] }
    }

    /// Those of a function, or of none, and those that all can see.
    fn names(
        &self,
        function: Option<usize>,
        is_wanted: impl Fn(NameKind) -> bool,
    ) -> Vec<Completion> {
        let mut names = IndexMap::new();
        for definition in self.definitions.iter().filter(|it| is_wanted(it.kind)) {
            let span = definition.span;
            let owner = match definition.kind {
                NameKind::Function => None,
                NameKind::Register | NameKind::Label if span.file != 0 => continue,
                NameKind::Variable if span.file != 0 && self.is_owned(span) => continue,
                _ if span.file != 0 => None,
                _ => self.piece_at(span.range().start).and_then(|piece| piece.function),
            };
            if owner.is_none() || owner == function {
                let sort = match definition.kind {
                    NameKind::Function => Sort::Function,
                    NameKind::Label => Sort::Label,
                    NameKind::Constant => Sort::Constant,
                    _ => Sort::Variable,
                };
                let full =
                    self.module.functions.iter().find(|it| it.span == span).map(|it| &it.name);
                let name = full.unwrap_or(&definition.name).as_str();
                names.insert(name, (sort, Some(self.help_for(definition))));
            }
        }
        // The assembler leaves out a statement that is broken, and sometimes its whole function.
        let own =
            self.pieces.windows(2).filter(|two| function.is_some() && two[1].function == function);
        for two in own {
            let (kind, sort) = match (two[0].class, two[1].class) {
                (Class::Opcode, Class::Register) if self.follows_comma(&two[1]) => {
                    (NameKind::Register, Sort::Variable)
                }
                (_, Class::Label) => (NameKind::Label, Sort::Label),
                (Class::Type, Class::Name) => (NameKind::Variable, Sort::Variable),
                _ => continue,
            };
            if is_wanted(kind) {
                names.entry(self.text(&two[1])).or_insert((sort, None));
            }
        }
        names
            .into_iter()
            .map(|(name, (sort, help))| Completion { label: name.into(), sort, help })
            .collect()
    }

    fn is_owned(&self, span: Span) -> bool {
        self.module.variables.iter().any(|it| it.span == span && it.owner.is_some())
    }

    /// A destination that is still being typed has none after it.
    fn follows_comma(&self, piece: &Piece) -> bool {
        self.file().text[piece.bytes.end..].starts_with(',')
    }

    fn operands(&self, function: Option<usize>, statement: &[&Piece]) -> Vec<Completion> {
        let mnemonic = statement.iter().find(|piece| piece.class == Class::Opcode);
        let opcode = mnemonic.map(|piece| opcode(self.text(piece)));
        if statement.first().is_some_and(|first| self.text(first) == "@") && opcode.is_none() {
            let registers = self.module.functions.iter().flat_map(|it| &it.registers);
            let (predicates, others): (Vec<_>, Vec<_>) =
                registers.partition(|it| it.ty == Type::Pred);
            let [predicates, others] =
                [predicates, others].map(|all| FxHashSet::from_iter(all.iter().map(|it| &it.name)));
            let mut items = self.names(function, |kind| kind == NameKind::Register);
            items.retain(|it| predicates.contains(&it.label) || !others.contains(&it.label));
            return items;
        } else if opcode == Some("call")
            && statement.last().is_some_and(|last| last.class == Class::Opcode)
        {
            return self.functions(false);
        } else if opcode == Some("bra") {
            return self.names(function, |kind| kind == NameKind::Label);
        }
        let mut items = self.names(function, |kind| match kind {
            NameKind::Label => opcode == Some("brx"),
            NameKind::Function => matches!(opcode, Some("call" | "mov")),
            kind => kind != NameKind::Buffer,
        });
        items.extend(Special::ALL.iter().map(|&special| Completion {
            label: special.name().into(),
            sort: Sort::Constant,
            help: Some(Help::of_special(special)),
        }));
        items
    }

    fn functions(&self, are_kernels: bool) -> Vec<Completion> {
        let mut items = self.names(None, |kind| kind == NameKind::Function);
        let functions = &self.module.functions;
        items.retain(|item| {
            functions.iter().any(|it| it.name == item.label && it.is_kernel == are_kernels)
        });
        items
    }

    fn for_host(&self, words: &[&str]) -> Vec<Completion> {
        let data =
            || self.names(None, |kind| !matches!(kind, NameKind::Function | NameKind::Label));
        match words {
            [".launch"] => self.functions(true),
            [".reconvergence"] => plain(Sort::Keyword, Reconvergence::ALL.map(Reconvergence::name)),
            [".first"] => plain(Sort::Keyword, First::ALL.map(First::name)),
            [".machine"] => plain(Sort::Keyword, BUILT_IN.map(|(name, _)| name)),
            [".expect"] => data()
                .into_iter()
                .chain(plain(
                    Sort::Keyword,
                    counter_names().into_iter().filter(|name| !name.starts_with("counters.")),
                ))
                .collect(),
            [".buffer", _, "="] => plain(
                Sort::Type,
                ELEMENT_TYPES.split([' ', ',']).filter(|word| element_type(word).is_some()),
            ),
            [".buffer", .., "]"] => plain(Sort::Keyword, ["fill", "iota", "random"]),
            [".buffer"] | [".kernel" | ".func" | ".entry" | ".visible", ..] => Vec::new(),
            _ => data(),
        }
    }
}

/// Further on in a statement, a dot starts a type.
fn directives(is_first: bool) -> Vec<Completion> {
    if !is_first {
        let types = word_class("type").into_iter().flatten();
        return plain(
            Sort::Type,
            ["ptr", "pred"].iter().copied().chain(types).map(|name| format!(".{name}")),
        );
    }
    let item = |entry: (&str, &str)| Completion {
        label: directive_name(entry.0).into(),
        sort: Sort::Keyword,
        help: Some(Help::of_directive(entry)),
    };
    DIRECTIVES.map(item).into()
}

fn instructions() -> Vec<Completion> {
    let mut definitions = Vec::from_iter(warpstep_isa::definitions());
    definitions.sort_by_key(|definition| !definition.mini);
    let item = |definition: &warpstep_isa::Definition| Completion {
        label: definition.opcode.name().into(),
        sort: Sort::Keyword,
        help: Some(Help::of_instruction(definition)),
    };
    definitions.into_iter().map(item).collect()
}

/// `stem` is the mnemonic so far, such as `ld.global`.
fn modifiers(stem: &str) -> Vec<Completion> {
    let words =
        warpstep_isa::find(opcode(stem)).into_iter().flat_map(|definition| definition.modifiers());
    let is_type = |word: &str| Type::parse(word).is_some();
    let item = |word: &str| Completion {
        label: word.into(),
        sort: if is_type(word) { Sort::Type } else { Sort::Keyword },
        help: None,
    };
    // One word of each of these classes is all that an instruction takes.
    let classes = ["space", "cmp", "scope", "order", "rnd"].into_iter().filter_map(word_class);
    let had = Vec::from_iter(stem.split('.').skip(1));
    let decided =
        classes.map(Vec::from_iter).filter(|class| class.iter().any(|word| had.contains(word)));
    let mut ruled_out = had.clone();
    decided.for_each(|class| ruled_out.extend(&class));
    words.filter(|word| is_type(word) || !ruled_out.contains(word)).map(item).collect()
}
