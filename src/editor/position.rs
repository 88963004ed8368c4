//! Places in a text as editors count them: lines from 0, and UTF-16 units within a line.

use serde::{Deserialize, Serialize};

use crate::base::diagnostic::SourceFile;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub character: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edit {
    pub range: Range,
    pub text: String,
}

pub fn units(text: &str) -> u32 {
    text.encode_utf16().count() as u32
}

impl Position {
    pub fn of(offset: usize, file: &SourceFile) -> Self {
        let offset = file.text.floor_char_boundary(offset);
        let line = file.line_at(offset as u32);
        let before = units(&file.text[file.line_range(line).start..offset]);
        Self { line: line - 1, character: before + unseen(file, line) }
    }

    /// One past the end of its line or of the text means that end.
    pub fn offset(self, file: &SourceFile) -> usize {
        if self.line >= file.line_at(file.text.len() as u32) {
            return file.text.len();
        }
        let line = self.line + 1;
        let mut passed = unseen(file, line);
        let is_before = |letter: &char| {
            passed += letter.len_utf16() as u32;
            *letter != '\n' && passed <= self.character
        };
        let bytes: usize = file.line(line).chars().take_while(is_before).map(char::len_utf8).sum();
        file.line_range(line).start + bytes
    }
}

/// An editor counts a byte-order mark that it has left in the text, and the assembler drops it.
pub fn unseen(file: &SourceFile, line: u32) -> u32 {
    u32::from(line == 1 && file.had_mark)
}

impl Range {
    pub fn of(bytes: std::ops::Range<usize>, file: &SourceFile) -> Self {
        Self { start: Position::of(bytes.start, file), end: Position::of(bytes.end, file) }
    }
}
