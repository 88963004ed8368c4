//! One text, assembled as far as it goes.

use std::sync::Arc;

use super::pieces::{Class, Piece, pieces};
use super::position::{Position, Range};
use crate::assemble::{self, Assembly, Definition, Input, Loader};
use crate::base::diagnostic::{Diagnostic, Fallible, SourceFile, Sources, Span};
use crate::base::{host_memory, limits};
use crate::device::Options;
use crate::ir::Module;
use crate::ir::script::{Contents, Script};
use crate::runner::{Session, stated_memory};

/// Launches and expectations are checked against the buffers, which are made at each keystroke.
const MADE_BYTES: u64 = 4 << 20;

pub struct Document {
    pub(super) module: Arc<Module>,
    pub(super) script: Script,
    /// Errors, then warnings.
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) definitions: Vec<Definition>,
    pub(super) pieces: Vec<Piece>,
}

impl Document {
    /// The ending of its name says whether it is `.sasm` or PTX.
    pub fn new(name: &str, text: &str, load: &mut Loader<'_>) -> Self {
        let input = Input { name, text, overrides: &[] };
        let assembly = host_memory::catch(|| assemble::analyze(&input, load));
        let Assembly { mut module, script, mut diagnostics, definitions } = assembly
            .unwrap_or_else(|error| Assembly {
                module: Module::default(),
                script: Script::default(),
                diagnostics: vec![*error],
                definitions: Vec::new(),
            });
        // A text that is too long is not among the sources.
        if module.sources.files.is_empty() {
            module.sources.add(name, "");
        }
        let module = Arc::new(module);
        diagnostics.extend(module.refusals().take(limits::ERRORS_SHOWN).cloned());
        if diagnostics.is_empty() {
            let checked = host_memory::catch(|| check_host_side(&module, &script)).flatten();
            diagnostics.extend(checked.err().map(|error| *error));
        }
        diagnostics.extend(script.warnings.iter().cloned());
        let pieces = pieces(&module.sources.files[0].text);
        Self { module, script, diagnostics, definitions, pieces }
    }

    pub fn launch_lines(&self) -> usize {
        self.script.launches().count()
    }

    pub(super) fn sources(&self) -> &Sources {
        &self.module.sources
    }

    pub(super) fn file(&self) -> &SourceFile {
        &self.sources().files[0]
    }

    pub(super) fn text(&self, piece: &Piece) -> &str {
        &self.file().text[piece.bytes.clone()]
    }

    pub(super) fn range(&self, span: Span) -> Range {
        Range::of(span.range(), self.sources().file(span))
    }

    /// The word that a position is in, or just behind.
    pub(super) fn word_at(&self, position: Position) -> Option<&Piece> {
        let offset = position.offset(self.file());
        let after = self.pieces.partition_point(|piece| piece.bytes.start <= offset);
        let mut near = self.pieces[..after].iter().rev().take(2);
        near.find(|piece| {
            offset <= piece.bytes.end && !matches!(piece.class, Class::Mark | Class::Brace)
        })
    }
}

/// Finds what a run would refuse before it starts, such as a launch with an argument too few.
fn check_host_side(module: &Arc<Module>, script: &Script) -> Fallible<()> {
    let has_files = script.buffers.values().any(|it| matches!(it.contents, Contents::File(_)));
    if has_files || stated_memory(module, script)? > MADE_BYTES {
        return Ok(());
    }
    let mut session = Session::new(module.clone(), script, Options::default())?;
    session.make_buffers(script, &mut |_, _| unreachable!("no buffer has a file"))?;
    // A machine's file is not read here, and then nothing can be said of its cycles.
    match session.load_machine(script, &mut |_, _| Err(String::new())) {
        Err(_) if script.expects_timing() => Ok(()),
        _ => session.validate(&script.steps, false),
    }
}
