//! The editor's answers in the protocol's types.

use lsp_types::{
    CompletionItemKind, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location,
    MarkupContent, MarkupKind, SemanticToken, SemanticTokenType, TextEdit,
};

use super::workspace::Workspace;
use crate::editor::{self, Class, Edit, Help, Position, Problem, Sort};

pub const TOKEN_TYPES: [(Class, SemanticTokenType); 10] = [
    (Class::Comment, SemanticTokenType::COMMENT),
    (Class::Directive, SemanticTokenType::MACRO),
    (Class::Type, SemanticTokenType::TYPE),
    (Class::Opcode, SemanticTokenType::KEYWORD),
    (Class::Register, SemanticTokenType::VARIABLE),
    (Class::Special, SemanticTokenType::ENUM_MEMBER),
    (Class::Label, SemanticTokenType::NAMESPACE),
    (Class::Function, SemanticTokenType::FUNCTION),
    (Class::Number, SemanticTokenType::NUMBER),
    (Class::Text, SemanticTokenType::STRING),
];

pub fn position(lsp_types::Position { line, character }: lsp_types::Position) -> Position {
    Position { line, character }
}

pub fn range(editor::Range { start, end }: editor::Range) -> lsp_types::Range {
    let position = |Position { line, character }| lsp_types::Position { line, character };
    lsp_types::Range { start: position(start), end: position(end) }
}

pub fn edit(edit: &Edit) -> TextEdit {
    TextEdit { range: range(edit.range), new_text: edit.text.clone() }
}

pub fn location(name: &str, at: editor::Range, workspace: &Workspace) -> Option<Location> {
    Some(Location { uri: workspace.uri_of(name)?, range: range(at) })
}

pub fn diagnostic(problem: &Problem, workspace: &Workspace) -> Diagnostic {
    let related = problem.related.iter().filter_map(|(name, at, message)| {
        Some(DiagnosticRelatedInformation {
            location: location(name, *at, workspace)?,
            message: message.clone(),
        })
    });
    Diagnostic {
        range: range(problem.range),
        severity: Some(if problem.is_warning {
            DiagnosticSeverity::WARNING
        } else {
            DiagnosticSeverity::ERROR
        }),
        source: Some("warpstep".into()),
        message: problem.message.clone(),
        related_information: Some(related.collect()),
        ..Diagnostic::default()
    }
}

/// The fence is longer than any run of backticks in the user's line, which so stays text.
pub fn markdown(Help { code, text }: &Help) -> MarkupContent {
    let fence = "`".repeat(3 + code.matches('`').count());
    MarkupContent {
        kind: MarkupKind::Markdown,
        value: format!("{fence}sasm\n{code}\n{fence}\n\n{text}"),
    }
}

pub fn item_kind(sort: Sort) -> CompletionItemKind {
    match sort {
        Sort::Keyword => CompletionItemKind::KEYWORD,
        Sort::Type => CompletionItemKind::TYPE_PARAMETER,
        Sort::Variable => CompletionItemKind::VARIABLE,
        Sort::Label => CompletionItemKind::REFERENCE,
        Sort::Function => CompletionItemKind::FUNCTION,
        Sort::Constant => CompletionItemKind::CONSTANT,
    }
}

/// Each is placed by its distance from the one before.
pub fn semantic_tokens(text: &str) -> Vec<SemanticToken> {
    let mut last = Position::default();
    let token = |(start, length, class): (Position, u32, Class)| {
        let token_type = TOKEN_TYPES.iter().position(|(known, _)| *known == class)? as u32;
        let last = std::mem::replace(&mut last, start);
        let delta_line = start.line - last.line;
        let delta_start = start.character - if delta_line == 0 { last.character } else { 0 };
        Some(SemanticToken {
            delta_line,
            delta_start,
            length,
            token_type,
            token_modifiers_bitset: 0,
        })
    };
    editor::highlights(text).into_iter().filter_map(token).collect()
}
