//! The requests that the server answers.

use lsp_types::request::{
    CodeActionRequest, Completion, Formatting, GotoDefinition, HoverRequest, PrepareRenameRequest,
    References, Rename, Request, SemanticTokensFullRequest,
};
use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, CodeActionResponse, CompletionItem,
    CompletionParams, CompletionResponse, DocumentFormattingParams, Documentation,
    GotoDefinitionParams, GotoDefinitionResponse, Hover, HoverContents, HoverParams, Location,
    PrepareRenameResponse, ReferenceParams, RenameParams, SemanticTokens, SemanticTokensParams,
    SemanticTokensResult, TextDocumentPositionParams, TextEdit, Uri, WorkspaceEdit,
};
use serde_json::{Value, json};

use super::convert;
use super::workspace::{Workspace, name_of};
use crate::editor::{self, Document, Edit, Position};

/// An error is a sentence for the user.
type Answer<T> = Result<Option<T>, String>;

pub fn capabilities() -> Value {
    const WHOLE_TEXTS: u32 = 1;
    let legend =
        json!({ "tokenTypes": convert::TOKEN_TYPES.map(|(_, name)| name), "tokenModifiers": [] });
    json!({
        "textDocumentSync": { "openClose": true, "change": WHOLE_TEXTS, "save": true },
        "codeActionProvider": { "codeActionKinds": [CodeActionKind::QUICKFIX] },
        "completionProvider": { "triggerCharacters": [".", "%"] },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": { "prepareProvider": true },
        "documentFormattingProvider": true,
        "semanticTokensProvider": { "legend": legend, "full": true },
    })
}

/// `None` for a method that it does not know.
pub fn answer(
    workspace: &mut Workspace,
    method: &str,
    params: Value,
) -> Option<Result<Value, String>> {
    fn with<R: Request>(
        handler: fn(&mut Workspace, R::Params) -> Result<R::Result, String>,
        (workspace, params): (&mut Workspace, Value),
    ) -> Result<Value, String> {
        let params = serde_json::from_value(params).map_err(|error| error.to_string())?;
        handler(workspace, params).map(|result| json!(result))
    }
    let call = (workspace, params);
    Some(match method {
        CodeActionRequest::METHOD => with::<CodeActionRequest>(fixes, call),
        Completion::METHOD => with::<Completion>(complete, call),
        HoverRequest::METHOD => with::<HoverRequest>(hover, call),
        GotoDefinition::METHOD => with::<GotoDefinition>(definition, call),
        References::METHOD => with::<References>(references, call),
        PrepareRenameRequest::METHOD => with::<PrepareRenameRequest>(prepare_rename, call),
        Rename::METHOD => with::<Rename>(rename, call),
        Formatting::METHOD => with::<Formatting>(format, call),
        SemanticTokensFullRequest::METHOD => with::<SemanticTokensFullRequest>(highlight, call),
        _ => return None,
    })
}

fn at(
    workspace: &mut Workspace,
    place: &TextDocumentPositionParams,
) -> Result<(std::rc::Rc<Document>, Position), String> {
    Ok((workspace.document(&place.text_document.uri)?, convert::position(place.position)))
}

fn changes(uri: &Uri, edits: &[Edit]) -> WorkspaceEdit {
    WorkspaceEdit::new([(uri.clone(), edits.iter().map(convert::edit).collect())].into())
}

/// Those of every problem on the chosen lines, since a missing `;` has no text to put a cursor in.
fn fixes(workspace: &mut Workspace, params: CodeActionParams) -> Answer<CodeActionResponse> {
    let uri = &params.text_document.uri;
    let mut actions = Vec::new();
    for problem in workspace.document(uri)?.problems() {
        let is_chosen = problem.range.start.line <= params.range.end.line
            && params.range.start.line <= problem.range.end.line;
        if let Some(fix) = problem.fix.as_ref().filter(|_| is_chosen) {
            let action = CodeAction {
                title: fix.title.clone(),
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![convert::diagnostic(&problem, workspace)]),
                edit: Some(changes(uri, std::slice::from_ref(&fix.edit))),
                is_preferred: Some(true),
                ..CodeAction::default()
            };
            actions.push(action.into());
        }
    }
    Ok(Some(actions))
}

fn complete(workspace: &mut Workspace, params: CompletionParams) -> Answer<CompletionResponse> {
    let (document, position) = at(workspace, &params.text_document_position)?;
    let found = document.complete(position);
    let items = found.items.into_iter().enumerate().map(|(rank, item)| CompletionItem {
        text_edit: Some(TextEdit::new(convert::range(found.range), item.label.clone()).into()),
        kind: Some(convert::item_kind(item.sort)),
        documentation: item
            .help
            .as_ref()
            .map(|help| Documentation::MarkupContent(convert::markdown(help))),
        sort_text: Some(format!("{rank:06}")),
        label: item.label,
        ..CompletionItem::default()
    });
    Ok(Some(CompletionResponse::Array(items.collect())))
}

fn hover(workspace: &mut Workspace, params: HoverParams) -> Answer<Hover> {
    let (document, position) = at(workspace, &params.text_document_position_params)?;
    Ok(document.hover(position).map(|(range, help)| Hover {
        contents: HoverContents::Markup(convert::markdown(&help)),
        range: Some(convert::range(range)),
    }))
}

fn definition(
    workspace: &mut Workspace,
    params: GotoDefinitionParams,
) -> Answer<GotoDefinitionResponse> {
    let (document, position) = at(workspace, &params.text_document_position_params)?;
    let found = document.definition(position);
    Ok(found.and_then(|(name, range)| convert::location(&name, range, workspace)).map(Into::into))
}

fn references(workspace: &mut Workspace, params: ReferenceParams) -> Answer<Vec<Location>> {
    let (document, position) = at(workspace, &params.text_document_position)?;
    let found = document
        .references(position)
        .into_iter()
        .skip(usize::from(!params.context.include_declaration));
    Ok(Some(found.filter_map(|(name, range)| convert::location(&name, range, workspace)).collect()))
}

fn prepare_rename(
    workspace: &mut Workspace,
    params: TextDocumentPositionParams,
) -> Answer<PrepareRenameResponse> {
    let (document, position) = at(workspace, &params)?;
    Ok(Some(PrepareRenameResponse::Range(convert::range(document.renamable(position)?))))
}

fn rename(workspace: &mut Workspace, params: RenameParams) -> Answer<WorkspaceEdit> {
    let place = &params.text_document_position;
    let (document, position) = at(workspace, place)?;
    let edits = document
        .rename(position, &params.new_name, &mut |from, path| workspace.include(from, path))?;
    Ok(Some(changes(&place.text_document.uri, &edits)))
}

/// An editor may ask at each save. A text with syntax errors shows those already, and stays as it is.
fn format(workspace: &mut Workspace, params: DocumentFormattingParams) -> Answer<Vec<TextEdit>> {
    let uri = &params.text_document.uri;
    let edits = editor::format(&name_of(uri), workspace.text(uri)?).ok();
    Ok(edits.map(|edits| edits.iter().map(convert::edit).collect()))
}

fn highlight(
    workspace: &mut Workspace,
    params: SemanticTokensParams,
) -> Answer<SemanticTokensResult> {
    let data = convert::semantic_tokens(workspace.text(&params.text_document.uri)?);
    Ok(Some(SemanticTokens { result_id: None, data }.into()))
}
