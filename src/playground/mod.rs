//! The playground's side of its page: requests in JSON, and answers in JSON. It promises no
//! interface, since the page is built with it. `bindings/web/page/types.d.ts` describes both.

mod experiment;
mod knobs;
mod state;
mod written;

use serde::Deserialize;
use serde_json::{Value, json};
use warpstep_isa::Dialect;

use crate::editor::{self, Document, Position};
use experiment::{Experiment, Finished, Tell};
use knobs::Settings;

/// With no ending, so that a `.version` line makes pasted text PTX.
const NAME: &str = "program";
const NO_FILES: &str = "the playground has only this one text, and reads no other file";

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
enum Request {
    Analyze {
        text: String,
    },
    Complete {
        text: String,
        position: Position,
    },
    Hover {
        text: String,
        position: Position,
    },
    Format {
        text: String,
    },
    Run {
        text: String,
        settings: Settings,
        launch: usize,
    },
    Knobs {
        text: String,
        settings: Settings,
    },
    Trace {
        text: String,
        settings: Settings,
    },
    Counters {
        text: String,
        settings: Settings,
    },
    /// These two are about the launch that was last run for.
    Record {
        block: u64,
        warp: usize,
        first: u64,
    },
    State(state::Request),
}

/// It remembers the last text and the last run, which most requests are about.
#[derive(Default)]
pub struct Playground {
    document: Option<(String, Document)>,
    finished: Option<Finished>,
}

/// The text of a file that someone opens.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    crate::base::text::decode(bytes)
}

impl Playground {
    /// An error is a sentence for the user. `tell` is called often during a run, with a way to get
    /// its progress as JSON.
    pub fn answer(&mut self, request: &str, tell: &mut Tell<'_>) -> Result<String, String> {
        let request = serde_json::from_str(request).map_err(|error| error.to_string())?;
        self.carry_out(request, tell).map(|answer| answer.to_string())
    }

    fn document(&mut self, text: &str) -> &Document {
        self.document.take_if(|(known, _)| known != text);
        let assemble =
            || (text.into(), Document::new(NAME, text, &mut |_, _| Err(NO_FILES.into())));
        &self.document.get_or_insert_with(assemble).1
    }

    fn carry_out(&mut self, request: Request, tell: &mut Tell<'_>) -> Result<Value, String> {
        Ok(match request {
            Request::Analyze { text } => {
                let document = self.document(&text);
                let launches = document.launch_lines();
                let mut problems = document.problems();
                problems.extend(document.missing_launch());
                let is_ptx = crate::assemble::dialect(NAME, &text) == Dialect::Ptx;
                json!({ "problems": problems, "highlights": editor::highlights(&text), "is_ptx": is_ptx, "launches": launches })
            }
            Request::Complete { text, position } => json!(self.document(&text).complete(position)),
            Request::Hover { text, position } => json!(self.document(&text).hover(position)),
            Request::Format { text } => {
                json!(editor::format(NAME, &text).map_err(|_| "mend the syntax errors first")?)
            }
            Request::Run { text, settings, launch } => {
                self.finished = None;
                let (answer, finished) =
                    Experiment::new(&text, self.document(&text), &settings).run(launch, tell);
                self.finished = finished;
                answer
            }
            Request::Knobs { text, settings } => {
                json!(Experiment::new(&text, self.document(&text), &settings).knobs())
            }
            Request::Trace { text, settings } => {
                Experiment::new(&text, self.document(&text), &settings).trace(tell)?.into()
            }
            Request::Counters { text, settings } => {
                Experiment::new(&text, self.document(&text), &settings).counters(tell)?.into()
            }
            Request::Record { block, warp, first } => {
                json!(self.finished()?.record((block, warp), first, tell))
            }
            Request::State(request) => json!(state::after(self.finished()?.rerun()?, &request)),
        })
    }

    fn finished(&self) -> Result<&Finished, String> {
        self.finished.as_ref().ok_or("nothing has run".into())
    }
}
