//! Standard output and standard error. A user's control characters never reach them through us.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::{Value, json};

use super::output::Outputs;
use super::status::Status;
use crate::api::Error;
use crate::assemble::Rejection;
use crate::base::diagnostic::{Diagnostic, Sources};
use crate::base::files;
use crate::base::show::visible;

pub const BOLD: Style = Style::new().bold();

/// Why a command, a source or an input cannot be used.
pub struct Refusal(Rejection);

impl Refusal {
    pub fn new(diagnostics: impl IntoIterator<Item = Diagnostic>, sources: &Sources) -> Self {
        Self(Rejection { sources: sources.clone(), diagnostics: diagnostics.into_iter().collect() })
    }

    /// For `map_err`.
    pub fn within(sources: &Sources) -> impl Fn(Box<Diagnostic>) -> Self {
        |error| Self::new([*error], sources)
    }

    /// The cause alone, without the usage that follows it.
    pub fn of_flags(error: &clap::Error) -> Self {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or(&text);
        cause.trim_start_matches("error: ").to_owned().into()
    }

    /// Gives this help to the errors whose messages start so.
    pub fn with_help(mut self, start: &str, help: &str) -> Self {
        let errors = self.0.diagnostics.iter_mut().filter(|error| error.message.starts_with(start));
        errors.for_each(|error| error.help = Some(help.into()));
        self
    }

    /// That of its first error.
    pub fn message(&self) -> &str {
        self.0.diagnostics.first().map_or("", |error| &error.message)
    }

    pub fn render(&self, color: bool) -> String {
        render(&self.0.diagnostics, &self.0.sources, color)
    }

    pub fn to_json(&self) -> Vec<Value> {
        to_json(&self.0.diagnostics, &self.0.sources)
    }
}

fn to_json(diagnostics: &[Diagnostic], sources: &Sources) -> Vec<Value> {
    let one = |error: &Diagnostic| {
        let (file, line) =
            error.span().map(|span| (&sources.file(span).name, sources.line(span))).unzip();
        json!({ "message": error.message, "file": file, "line": line, "notes": error.notes, "help": error.help })
    };
    diagnostics.iter().map(one).collect()
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Self {
        Self(rejection)
    }
}

impl From<Box<Diagnostic>> for Refusal {
    /// For a diagnostic that points nowhere.
    fn from(error: Box<Diagnostic>) -> Self {
        Self::new([*error], &Sources::default())
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Diagnostic::new(message).into()
    }
}

impl From<Refusal> for Error {
    fn from(Refusal(Rejection { diagnostics, sources }): Refusal) -> Self {
        Self::render(diagnostics, &sources)
    }
}

/// Makes a refusal of running out of the host's memory.
pub fn within_memory<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    crate::base::host_memory::catch(work)?
}

pub fn render<'a>(
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
    sources: &Sources,
    color: bool,
) -> String {
    let texts = diagnostics.into_iter().map(|diagnostic| diagnostic.render(sources, color) + "\n");
    texts.collect::<Vec<_>>().join("\n")
}

/// For a caller that is no terminal.
pub fn as_text(diagnostic: &Diagnostic, sources: &Sources) -> String {
    without_styles(&diagnostic.render(sources, false))
}

pub fn without_styles(styled: &str) -> String {
    harmless(styled, false)
}

/// Our own styles only set weight and colour. Any other control character is a user's, and is
/// spelled out.
fn harmless(styled: &str, keeps_styles: bool) -> String {
    let style_length = |text: &str| {
        let rest = text.strip_prefix("\x1b[")?;
        let (code, end) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        let is_ours = end.starts_with('m') && matches!(code.parse(), Ok(0..=4 | 31..=37 | 91..=97));
        is_ours.then_some(code.len() + 3)
    };
    let mut text = String::new();
    let mut done = 0;
    for (at, _) in styled.match_indices('\x1b') {
        if let Some(length) = style_length(&styled[at..]) {
            text += &visible(&styled[done..at]);
            text += if keeps_styles { &styled[at..][..length] } else { "" };
            done = at + length;
        }
    }
    text + &visible(&styled[done..])
}

pub struct Console {
    pub outputs: Outputs,
    /// Then standard output gets one object and nothing else.
    pub is_json: bool,
    /// Then standard output is a CUDA program's, and what we print goes to standard error.
    pub is_aside: bool,
    out: BufWriter<io::Stdout>,
    has_color: bool,
    /// Whether the object has been opened, for a list that streams.
    is_in_list: bool,
    /// More keys for the object.
    additions: serde_json::Map<String, Value>,
    failure: Option<io::Error>,
}

impl Console {
    pub fn new(is_json: bool) -> Self {
        let has_color = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self {
            outputs: Outputs::default(),
            is_json,
            is_aside: false,
            out: BufWriter::new(io::stdout()),
            has_color,
            is_in_list: false,
            additions: serde_json::Map::new(),
            failure: None,
        }
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<io::Stdout>) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = write(&mut self.out).and_then(|()| self.out.flush()).err();
        }
    }

    /// Prints a kernel's own output, byte for byte.
    pub fn pass_through(&mut self, bytes: &[u8]) {
        if !self.is_json {
            self.attempt(|out| out.write_all(bytes));
        }
    }

    /// Prints text that has no styles.
    pub fn plain(&mut self, text: &str) {
        self.print(&visible(text));
    }

    /// Prints text whose styles are kept only where colour is wanted.
    pub fn print(&mut self, styled: &str) {
        match (self.is_json, self.is_aside) {
            (true, _) => {}
            (_, true) => self.tell(styled),
            _ => self.pass_through(harmless(styled, self.has_color).as_bytes()),
        }
    }

    /// Starts the object with a list, whose items the caller streams to standard output.
    pub fn open_json_list(&mut self, key: &str) {
        self.is_in_list = true;
        self.attempt(|out| writeln!(out, "{{\"{key}\":["));
    }

    pub fn add_to_json(&mut self, key: &str, value: &impl Serialize) {
        self.additions.insert(key.into(), json!(value));
    }

    /// Adds one more item to the list under this key.
    pub fn push_to_json(&mut self, key: &str, item: &impl Serialize) {
        if let Value::Array(list) = self.additions.entry(key).or_insert(json!([])) {
            list.push(json!(item));
        }
    }

    pub fn json(&mut self, object: &impl Serialize) {
        #[derive(Serialize)]
        struct Both<A, B> {
            #[serde(flatten)]
            object: A,
            #[serde(flatten)]
            additions: B,
        }
        let object = &Both { object, additions: std::mem::take(&mut self.additions) };
        let is_in_list = self.is_in_list;
        if self.is_json {
            self.attempt(|out| match visible(&serde_json::to_string(object)?) {
                text if is_in_list => writeln!(out, "],{}", &text[1..]),
                text => writeln!(out, "{text}"),
            });
        }
    }

    /// Writes to standard error, where a failure has nowhere to be told.
    pub fn tell(&self, styled: &str) {
        let _ = anstream::stderr().write_all(harmless(styled, true).as_bytes());
    }

    pub fn note(&self, note: impl Display) {
        self.tell(&format!("{BOLD}note{BOLD:#}: {note}\n"));
    }

    pub fn warn(&self, warning: impl Display) {
        let style = AnsiColor::Yellow.on_default().bold();
        self.tell(&format!("{style}warning{style:#}: {warning}\n"));
    }

    /// The assembler's warnings.
    pub fn lints(&mut self, warnings: &[Diagnostic], sources: &Sources) {
        if !warnings.is_empty() {
            self.tell(&(render(warnings, sources, true) + "\n"));
            self.add_to_json("lints", &to_json(warnings, sources));
        }
    }

    pub fn refuse(&mut self, refusal: &Refusal) -> Status {
        self.tell(&refusal.render(true));
        self.json(
            &json!({ "output": "", "findings": [], "launches": [], "errors": refusal.to_json() }),
        );
        Status::InputAtFault
    }

    /// Takes in a failure to write to standard output by other means.
    pub fn fail(&mut self, error: io::Error) {
        self.failure.get_or_insert(error);
    }

    /// A reader that stops early, like `head`, is no failure; a full disk is.
    pub fn close(mut self, status: Status) -> Status {
        match self.failure.take().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            Some(error) => {
                self.tell(
                    &Refusal::from(format!("cannot write the output: {}", files::reason(&error)))
                        .render(true),
                );
                Status::InputAtFault
            }
            None => status,
        }
    }
}
