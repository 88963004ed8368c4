//! Where a name is defined and used, and giving it another.

use std::ops::Range as Bytes;

use warpstep_isa::Special;

use super::document::Document;
use super::pieces::{Class, Piece, pieces};
use super::position::{Edit, Position, Range};
use crate::assemble::{Definition, Loader, NameKind};
use crate::base::diagnostic::Span;

/// A file's name, and a range in it.
pub type Location = (String, Range);

impl Document {
    pub(super) fn piece_at(&self, offset: usize) -> Option<&Piece> {
        let at = self.pieces.partition_point(|piece| piece.bytes.end <= offset);
        self.pieces.get(at).filter(|piece| piece.bytes.start <= offset)
    }

    pub(super) fn definition_of(&self, piece: &Piece) -> Option<&Definition> {
        let is_here = |span: &Span| span.file == 0 && piece.bytes.contains(&span.range().start);
        self.definitions.iter().find(|it| is_here(&it.span) || it.uses.iter().any(is_here))
    }

    fn location(&self, span: Span) -> Location {
        (self.sources().file(span).name.clone(), self.range(span))
    }

    pub fn definition(&self, position: Position) -> Option<Location> {
        Some(self.location(self.definition_of(self.word_at(position)?)?.span))
    }

    /// The definition comes first.
    pub fn references(&self, position: Position) -> Vec<Location> {
        let found = self.word_at(position).and_then(|piece| self.definition_of(piece));
        let spans = found.into_iter().flat_map(|it| [&it.span].into_iter().chain(&it.uses));
        spans.map(|&span| self.location(span)).collect()
    }

    /// Each `.const` number of the text, and its value as written.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &str)> {
        let own =
            self.definitions.iter().filter(|it| it.kind == NameKind::Constant && it.span.file == 0);
        own.filter_map(|Definition { name, span, .. }| {
            let (_, rest) = self.file().text[span.range().end..].split_once('=')?;
            Some((name.as_str(), rest.split([';', ',']).next()?.trim()))
        })
    }

    /// Every place that spells a name, or why it cannot be given another.
    fn spellings(&self, position: Position) -> Result<(&Definition, Vec<Bytes<usize>>), String> {
        let found = self.word_at(position).and_then(|piece| self.definition_of(piece));
        let definition = found.ok_or("there is no name of yours here")?;
        let name = &definition.name;
        let mut places = Vec::new();
        for &span in [&definition.span].into_iter().chain(&definition.uses) {
            if span.file != 0 {
                let file = &self.sources().file(span).name;
                return Err(format!("`{name}` is also in {file}, and only this file would change"));
            }
            // A vector's component and a quoted kernel have more than the name in their spans.
            let at = self.sources().text(span).find(name.as_str());
            let start = span.range().start
                + at.ok_or(format!("`{name}` is one of a numbered range of registers"))?;
            places.push(start..start + name.len());
        }
        places.sort_by_key(|place| place.start);
        let is_lost = |piece: &&Piece| {
            piece.class != Class::Opcode
                && self.text(piece) == name
                && self.definition_of(piece).is_none()
        };
        let has_errors = self.diagnostics.iter().any(|it| !it.is_warning);
        match self.pieces.iter().filter(|_| has_errors).find(is_lost) {
            Some(piece) => {
                let line = self.file().line_at(piece.bytes.start as u32);
                Err(format!("an error hides what `{name}` means on line {line}; mend that first"))
            }
            None => Ok((definition, places)),
        }
    }

    /// The name at a position, if it can be given another.
    pub fn renamable(&self, position: Position) -> Result<Range, String> {
        let offset = position.offset(self.file());
        let places = self.spellings(position)?.1;
        let nearest = places
            .into_iter()
            .min_by_key(|it| it.start.saturating_sub(offset) + offset.saturating_sub(it.end));
        Ok(Range::of(nearest.unwrap_or_default(), self.file()))
    }

    /// The text is assembled again with the new name, to be sure that it means the same.
    pub fn rename(
        &self,
        position: Position,
        new: &str,
        load: &mut Loader<'_>,
    ) -> Result<Vec<Edit>, String> {
        let (definition, places) = self.spellings(position)?;
        let is_register = definition.kind == NameKind::Register && definition.name.starts_with('%');
        let new = if is_register && !new.starts_with('%') { &format!("%{new}") } else { new };
        if Special::parse(new).is_some() {
            return Err(format!("`{new}` cannot be this name: it is a special register"));
        }
        let class = if is_register { Class::Register } else { Class::Name };
        if !matches!(&pieces(new)[..], [only] if only.class == class && only.bytes.len() == new.len() && !new.contains('.'))
        {
            return Err(format!("`{new}` cannot be this name: use letters, digits and `_`"));
        }
        let mut text = String::new();
        let mut done = 0;
        for place in &places {
            text.extend([&self.file().text[done..place.start], new]);
            done = place.end;
        }
        text += &self.file().text[done..];
        let renamed = Self::new(&self.file().name, &text, load);
        if renamed.shape() != self.shape() {
            return Err(format!("with the name `{new}`, the program would not mean the same"));
        }
        let edit = |place| Edit { range: Range::of(place, self.file()), text: new.into() };
        Ok(places.into_iter().map(edit).collect())
    }

    /// What no choice of names changes: how many errors it has, and the lines that use each name.
    fn shape(&self) -> (usize, Vec<(NameKind, Vec<u32>)>) {
        let lines = |it: &Definition| {
            (it.kind, it.uses.iter().map(|&span| self.sources().line(span)).collect())
        };
        let errors = self.diagnostics.iter().filter(|it| !it.is_warning).count();
        (errors, self.definitions.iter().map(lines).collect())
    }
}
