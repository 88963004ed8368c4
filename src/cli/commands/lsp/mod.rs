//! `warpstep lsp`: the Language Server Protocol on standard input and output.

mod answers;
mod convert;
mod workspace;

use lsp_server::{Connection, ErrorCode, Message, Notification, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    Notification as Kind, PublishDiagnostics,
};
use lsp_types::{PublishDiagnosticsParams, Uri};
use serde_json::json;

use crate::cli::io::console::Refusal;
use crate::cli::io::status::Status;
use workspace::Workspace;

#[derive(clap::Args)]
pub struct Arguments {
    /// Some editors pass this, and it is the only way that there is
    #[arg(long, hide = true)]
    stdio: bool,
}

type Failure = Box<dyn std::error::Error>;

pub fn run() -> Result<Status, Refusal> {
    let (connection, threads) = Connection::stdio();
    let served = serve(&connection).map_err(|error| error.to_string());
    drop(connection);
    // After a failure the reader may still be waiting for input, and would never be joined.
    let ended = served.and_then(|()| threads.join().map_err(|error| error.to_string()));
    ended.map_err(|why| format!("the editor's connection failed: {why}"))?;
    Ok(Status::Success)
}

fn serve(connection: &Connection) -> Result<(), Failure> {
    let (id, _) = connection.initialize_start()?;
    let server = json!({ "name": "warpstep", "version": env!("CARGO_PKG_VERSION") });
    connection.initialize_finish(
        id,
        json!({ "capabilities": answers::capabilities(), "serverInfo": server }),
    )?;
    let mut workspace = Workspace::default();
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => break,
            Message::Request(request) => {
                let response =
                    match answers::answer(&mut workspace, &request.method, request.params) {
                        Some(Ok(result)) => Response::new_ok(request.id, result),
                        Some(Err(why)) => {
                            Response::new_err(request.id, ErrorCode::RequestFailed as i32, why)
                        }
                        None => Response::new_err(
                            request.id,
                            ErrorCode::MethodNotFound as i32,
                            request.method,
                        ),
                    };
                connection.sender.send(response.into())?;
            }
            Message::Notification(notification) => {
                if let Some(closed) = heed(&mut workspace, notification) {
                    publish(connection, closed, Vec::new())?;
                }
            }
            Message::Response(_) => {}
        }
        // While keystrokes are waiting, the diagnostics would be out of date at once.
        if connection.receiver.is_empty() {
            for uri in workspace.take_unpublished() {
                let problems = workspace.document(&uri).map(|document| document.problems());
                let diagnostics =
                    problems.iter().flatten().map(|it| convert::diagnostic(it, &workspace));
                publish(connection, uri, diagnostics.collect())?;
            }
        }
    }
    Ok(())
}

fn publish(
    connection: &Connection,
    uri: Uri,
    diagnostics: Vec<lsp_types::Diagnostic>,
) -> Result<(), Failure> {
    let params = PublishDiagnosticsParams { uri, diagnostics, version: None };
    Ok(connection
        .sender
        .send(Notification::new(PublishDiagnostics::METHOD.into(), params).into())?)
}

/// Returns the document that was closed, if one was.
fn heed(workspace: &mut Workspace, Notification { method, params }: Notification) -> Option<Uri> {
    fn read<K: Kind>(params: serde_json::Value) -> Option<K::Params> {
        serde_json::from_value(params).ok()
    }
    match method.as_str() {
        DidOpenTextDocument::METHOD => {
            let item = read::<DidOpenTextDocument>(params)?.text_document;
            workspace.set(item.uri, Some(item.text));
        }
        DidChangeTextDocument::METHOD => {
            let mut change = read::<DidChangeTextDocument>(params)?;
            workspace.set(change.text_document.uri, Some(change.content_changes.pop()?.text));
        }
        DidSaveTextDocument::METHOD => workspace.forget_includes(),
        DidCloseTextDocument::METHOD => {
            let uri = read::<DidCloseTextDocument>(params)?.text_document.uri;
            workspace.set(uri.clone(), None);
            return Some(uri);
        }
        _ => {}
    }
    None
}
