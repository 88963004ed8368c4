//! Where each name is defined and used, for an editor.

use indexmap::IndexMap;

use crate::base::diagnostic::Span;
use crate::ir::Module;
use crate::ir::script::{Claim, Script, Slice, Step, Wanted};

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameKind {
    /// A kernel or a function.
    Function,
    /// A register.
    Register,
    /// A label, or a list of branch targets.
    Label,
    /// A variable or a parameter.
    Variable,
    /// A `.const` number.
    Constant,
    /// A `.buffer`.
    Buffer,
}

pub struct Definition {
    pub name: String,
    pub kind: NameKind,
    pub span: Span,
    /// In the order of the text.
    pub uses: Vec<Span>,
}

/// By the place of the definition and the name: one `%r<8>` defines several.
#[derive(Default)]
pub struct Names(IndexMap<(Span, String), (NameKind, Vec<Span>)>);

impl Names {
    /// `at` is the definition itself, or a use.
    pub fn note(&mut self, name: &str, kind: NameKind, defined: Span, at: Span) {
        let (_, uses) = self.0.entry((defined, name.into())).or_insert((kind, Vec::new()));
        uses.extend((at != defined).then_some(at));
    }

    /// A use of a label from outside its function, which has the text `within`.
    pub fn note_label(&mut self, label: &str, within: Span, at: Span) {
        let is_inside =
            |span: &Span| span.file == within.file && within.range().contains(&span.range().start);
        let mut names = self.0.iter_mut();
        let found = names.find(|((span, name), (kind, _))| {
            name == label && *kind == NameKind::Label && is_inside(span)
        });
        found.into_iter().for_each(|(_, (_, uses))| uses.push(at));
    }

    /// In the order of the text.
    pub fn into_definitions(mut self, module: &Module, script: &Script) -> Vec<Definition> {
        self.note_script(module, script);
        self.0.sort_keys();
        let definition = |((span, name), (kind, mut uses)): (_, (_, Vec<Span>))| {
            // The assembler may look a name up several times.
            uses.sort_unstable();
            uses.dedup();
            Definition { name, kind, span, uses }
        };
        self.0.into_iter().map(definition).collect()
    }

    /// The names in a script are not resolved until it runs, so they are matched up here.
    fn note_script(&mut self, module: &Module, script: &Script) {
        let mut buffers: Vec<_> =
            script.buffers.iter().map(|(name, it)| (name.as_str(), it.name)).collect();
        for launch in script.launches() {
            let (name, at) = &launch.kernel;
            if let Some(kernel) = module.functions.iter().find(|function| function.name == *name) {
                let bare = name.rsplit('.').next().unwrap_or(name);
                self.note(bare, NameKind::Function, kernel.span, *at);
            }
            buffers.extend(launch.buffers());
        }
        let conditions = script.steps.iter().filter_map(|step| match step {
            Step::Expect(condition) | Step::EndRepeat(Some(condition)) => Some(condition),
            _ => None,
        });
        for expectation in conditions {
            if let Claim::Values { of, wanted, .. } = &expectation.claim {
                let other = if let Wanted::Buffer(other) = wanted { Some(other) } else { None };
                for slice in other.into_iter().chain([of]).flat_map(Slice::parts) {
                    let end = slice.span.start + slice.buffer.len() as u32;
                    buffers.push((&slice.buffer, Span { end, ..slice.span }));
                }
            }
        }
        buffers.extend(script.steps.iter().filter_map(|step| match step {
            Step::Print(name, at) => Some((name.as_str(), *at)),
            _ => None,
        }));
        let kept = script.snapshots.iter().flat_map(|snapshot| &snapshot.buffers);
        buffers.extend(kept.map(|(name, at)| (name.as_str(), *at)));
        for (name, at) in buffers {
            let variable =
                || module.variables.iter().find(|it| it.owner.is_none() && it.name == *name);
            if let Some(buffer) = script.buffers.get(name) {
                self.note(name, NameKind::Buffer, buffer.name, at);
            } else if let Some(variable) = variable() {
                self.note(name, NameKind::Variable, variable.span, at);
            }
        }
    }
}
