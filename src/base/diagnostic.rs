//! Source text, places in it, and messages about those places.

use std::collections::BTreeMap;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A range of bytes in one source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: u32, start: usize, end: usize) -> Self {
        Self { file, start: start as u32, end: end as u32 }
    }

    pub fn to(self, last: Span) -> Self {
        Self { end: last.end, ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
    /// Whether a byte-order mark has been taken off its start.
    pub had_mark: bool,
    line_starts: Vec<u32>,
}

impl SourceFile {
    /// The line, counted from 1, that holds a byte.
    pub fn line_at(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    pub fn line(&self, line: u32) -> &str {
        &self.text[self.line_range(line)]
    }

    /// A line without the space around it, if the file has that line.
    pub fn trimmed_line(&self, line: u32) -> Option<Range<usize>> {
        let range =
            (1..=self.line_starts.len() as u32).contains(&line).then(|| self.line_range(line))?;
        let text = &self.text[range.clone()];
        let start = range.end - text.trim_start().len();
        Some(start..start + text.trim().len())
    }

    pub fn line_range(&self, line: u32) -> Range<usize> {
        let start = self.line_starts[line as usize - 1] as usize;
        start..self.line_starts.get(line as usize).map_or(self.text.len(), |&end| end as usize)
    }
}

/// Every text that a span can point into: files, and the values of command-line flags.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub files: Vec<SourceFile>,
    /// From compiled instructions to the lines of source that messages show in their place.
    pub origins: BTreeMap<Span, Span>,
}

/// The text with `\n` for each line ending.
pub fn unix_lines(text: &str) -> String {
    match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text.to_owned(),
    }
}

impl Sources {
    pub fn add(&mut self, name: impl Into<String>, text: &str) -> u32 {
        let had_mark = text.starts_with('\u{feff}');
        let text = unix_lines(text.strip_prefix('\u{feff}').unwrap_or(text));
        let breaks = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        self.files.push(SourceFile { name: name.into(), text, had_mark, line_starts });
        self.files.len() as u32 - 1
    }

    /// For a file that it may have already.
    pub fn add_once(&mut self, name: &str, text: &str) -> u32 {
        let known = self.files.iter().position(|file| file.name == name);
        known.map_or_else(|| self.add(name, text), |index| index as u32)
    }

    /// The line of source that the instruction around a span was made from.
    pub fn origin(&self, span: Span) -> Option<Span> {
        let (around, line) = self.origins.range(..=Span { end: u32::MAX, ..span }).next_back()?;
        (around.file == span.file && span.start < around.end).then_some(*line)
    }

    /// Points a message about instructions at the lines that they were made from.
    pub fn restate(&self, diagnostic: &mut Diagnostic) {
        let mut compiled = diagnostic.span().filter(|&span| self.origin(span).is_some());
        // Nobody has seen the PTX that we had nvcc make.
        compiled.take_if(|&mut span| self.file(span).name.to_lowercase().ends_with(".cu.ptx"));
        diagnostic.notes.extend(compiled.map(|span| {
            let (file, line) = (self.file(span), self.line(span));
            let words: Vec<_> = file.line(line).split_whitespace().collect();
            format!("{}:{line} has `{}`", file.name, words.join(" "))
        }));
        for (span, _) in &mut diagnostic.labels {
            *span = self.origin(*span).unwrap_or(*span);
        }
    }

    pub fn file(&self, span: Span) -> &SourceFile {
        &self.files[span.file as usize]
    }

    pub fn text(&self, span: Span) -> &str {
        &self.file(span).text[span.range()]
    }

    pub fn line(&self, span: Span) -> u32 {
        self.file(span).line_at(span.start)
    }

    /// The text of a span on one line, with single spaces outside its strings.
    pub fn compact(&self, span: Span) -> String {
        let text = self.text(span);
        let word_start = |quote| text[..quote].trim_end_matches(|c: char| !c.is_whitespace()).len();
        let (code, string) = text.split_at(text.find('"').map_or(text.len(), word_start));
        let lines = code.lines().map(|line| line.split("//").next().unwrap_or(line));
        let words = lines.flat_map(str::split_whitespace);
        let string = string.lines().map(str::trim).filter(|line| !line.is_empty());
        words.chain(string).collect::<Vec<_>>().join(" ")
    }
}

/// A message in the style of rustc's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    /// A short name for the kind of problem, shown in brackets.
    pub code: Option<&'static str>,
    pub is_warning: bool,
    /// The first is where the problem is; the others explain it.
    pub labels: Vec<(Span, String)>,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// The help as an edit that an editor can make: this word of the first label becomes that text.
    /// An empty word stands for the label's start.
    pub fix: Option<(String, String)>,
}

/// Boxed, so that results stay small on the paths that succeed.
pub type Fallible<T> = Result<T, Box<Diagnostic>>;

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { message: message.into(), ..Self::default() })
    }

    pub fn at(span: Span, message: impl Into<String>) -> Box<Self> {
        Self::new(message).label(span, "")
    }

    pub fn label(mut self: Box<Self>, span: Span, label: impl Into<String>) -> Box<Self> {
        self.labels.push((span, label.into()));
        self
    }

    pub fn note(mut self: Box<Self>, note: impl Into<String>) -> Box<Self> {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }

    pub fn fix(mut self: Box<Self>, word: &str, replacement: &str) -> Box<Self> {
        self.fix = Some((word.into(), replacement.into()));
        self
    }

    pub fn did_you_mean(self: Box<Self>, written: &str, meant: &str) -> Box<Self> {
        self.help(format!("did you mean `{meant}`?")).fix(written, meant)
    }

    /// Adds a "did you mean" if one of `known` is close to `name`.
    pub fn suggest<S: AsRef<str>>(
        self: Box<Self>,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Box<Self> {
        match closest(name, known) {
            Some(near) => self.did_you_mean(name, &near),
            None => self,
        }
    }

    /// Points at `span`, unless it points somewhere already.
    pub fn or_at(self: Box<Self>, span: Span) -> Box<Self> {
        if self.labels.is_empty() { self.label(span, "") } else { self }
    }

    pub fn span(&self) -> Option<Span> {
        self.labels.first().map(|(span, _)| *span)
    }

    pub fn render(&self, sources: &Sources, color: bool) -> String {
        let mut restated = self.clone();
        sources.restate(&mut restated);
        restated.render_as_it_is(sources, color)
    }

    fn render_as_it_is(&self, sources: &Sources, color: bool) -> String {
        let level = if self.is_warning { Level::WARNING } else { Level::ERROR };
        let mut title = level.primary_title(self.message.as_str());
        if let Some(code) = self.code {
            title = title.id(code);
        }
        let mut group = Group::with_title(title);
        let files: indexmap::IndexSet<_> = self.labels.iter().map(|(span, _)| span.file).collect();
        for file in files {
            group = group.element(self.snippet(sources, file));
        }
        group = group.elements(self.notes.iter().map(|note| Level::NOTE.message(note.as_str())));
        group = group.elements(self.help.iter().map(|help| Level::HELP.message(help.as_str())));
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }

    fn snippet<'a>(
        &'a self,
        sources: &'a Sources,
        index: u32,
    ) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let file = &sources.files[index as usize];
        let labels = self.labels.iter().enumerate().filter(|(_, (span, _))| span.file == index);
        let spans = labels.clone().map(|(_, (span, _))| span);
        let first = file.line_at(spans.clone().map(|span| span.start).min().unwrap_or(0));
        let last = file.line_at(spans.map(|span| span.end).max().unwrap_or(0));
        let start = file.line_range(first).start;
        let annotations = labels.map(|(order, (span, label))| {
            let kind = if order == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let range = span.start as usize - start..span.end as usize - start;
            kind.span(range).label(Some(label.as_str()).filter(|label| !label.is_empty()))
        });
        Snippet::source(&file.text[start..file.line_range(last).end])
            .path(file.name.as_str())
            .line_start(first as usize)
            .annotations(annotations)
    }
}

/// The one of `known` that `name` is most likely a slip for.
pub fn closest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    const LONGEST_COMPARED: usize = 100;
    let letters = name.trim_start_matches('%').len();
    let allowed = letters.div_ceil(3);
    let lowered = name.to_lowercase();
    known
        .into_iter()
        .filter(|other| name.len() < LONGEST_COMPARED && other.as_ref() != name)
        .filter(|other| other.as_ref().len().abs_diff(name.len()) <= allowed)
        .map(|other| other.as_ref().to_owned())
        .map(|other| (strsim::osa_distance(&lowered, &other.to_lowercase()), other))
        .filter(|(distance, _)| *distance <= allowed && *distance < letters)
        .min()
        .map(|(_, other)| other)
}

/// `1 thing`, `2 things`.
pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") || noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}
