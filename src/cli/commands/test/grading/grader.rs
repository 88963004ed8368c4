//! Runs a grader with a submission in place of one of its includes.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use crate::base::diagnostic::{Diagnostic, plural};
use crate::cli::commands::test::Arguments;
use crate::cli::commands::test::results::{Score, Tested, Verdict};
use crate::cli::flags::cuda;
use crate::cli::io::console::Refusal;
use crate::ir::Module;
use crate::ir::script::Script;
use crate::runner::grading::{Marking, Outcome, Trial, is_buffer, is_under};
use crate::syntax;

/// A submission's code, as `.sasm` or as PTX.
pub struct Submission {
    pub name: String,
    pub text: String,
    pub origin: Option<Origin>,
}

/// The CUDA source that a submission was compiled from.
pub struct Origin {
    /// The name that the PTX has for it.
    pub copy: String,
    pub name: String,
    pub text: String,
}

pub struct Grader<'a> {
    path: &'a Path,
    arguments: &'a Arguments,
    /// As it is written.
    pub module: Arc<Module>,
    pub script: Script,
    /// Which of its includes a submission replaces. The same file may be the reference too.
    place: usize,
    /// The variables of the replaced file, which the grader may fill and read by name.
    agreed_variables: Vec<String>,
}

impl<'a> Grader<'a> {
    pub fn new(path: &'a Path, arguments: &'a Arguments) -> Result<Self, Refusal> {
        let mut included = Vec::new();
        let (module, script) = arguments.assemble(path, &mut |referrer, path| {
            let file = arguments.flags.cuda.include(referrer, path)?;
            included.push(file.0.clone());
            Ok(file)
        })?;
        let prefix = arguments.grading.prefix.as_str();
        let includes = syntax::includes(&module.sources.files[0].text, 0);
        let places = (0..includes.len()).filter(|&place| includes[place].1 == Some(prefix));
        let [place] = places.collect::<Vec<_>>()[..] else {
            let why = format!("a grader needs exactly one `.include \"FILE\" as {prefix};`");
            return Err(Diagnostic::new(why).help("`--as NAME` chooses another include").into());
        };
        if !script.launches().any(|launch| is_under(prefix, &launch.kernel.0)) {
            return Err(format!("the grader launches no kernel of `{prefix}`").into());
        }
        if script.expectations_skipped > 0 {
            let skipped = plural(script.expectations_skipped, "expectation");
            let why =
                format!("flags replace the grader's inputs, so its {skipped} would be skipped");
            return Err(Diagnostic::new(why)
                .help("change the grader itself, or use `--seeds`")
                .into());
        }
        let agreed = module.variables.iter().filter(|variable| is_buffer(variable));
        let agreed =
            agreed.filter(|variable| module.sources.file(variable.span).name == included[place]);
        let agreed_variables = agreed.map(|variable| variable.name.clone()).collect();
        Ok(Self { path, arguments, module: Arc::new(module), script, place, agreed_variables })
    }

    /// Runs it as it is written, so that no submission is blamed for the grader's errors. The
    /// findings of the replaced file do not count: it may be a skeleton for students to fill in.
    pub fn try_out(&self) -> Result<(), Refusal> {
        for &seed in self.script.seeds() {
            let trial = self.trial(&self.module, &self.script.seeded(seed))?;
            if let Some(fault) = trial.graders_fault {
                let why =
                    fault.diagnostic.note("this launch is the grader's own, so nothing was graded");
                return Err(Refusal::new([*why], &self.module.sources));
            } else if trial.has_unchecked {
                return Err(String::from(
                    "the grader expects a finding of the checker, which `--no-check` turns off",
                )
                .into());
            } else if !trial.faults.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn trial(&self, module: &Arc<Module>, script: &Script) -> Result<Trial, Refusal> {
        let Arguments { flags, grading, .. } = self.arguments;
        let (mut session, _) = flags.start_quietly(module, script)?;
        // The other cores have submissions of their own.
        session.device.jobs = crate::engine::Jobs::new(Some(1));
        let trial =
            Trial::run(&mut session, script, &grading.prefix, &mut *self.arguments.executor());
        trial.map_err(Refusal::within(&module.sources))
    }

    /// The result of a submission that cannot run.
    pub fn refuse(&self, refusal: &Refusal) -> Tested {
        let mut marking = Marking::new(&self.script, &self.module.sources);
        marking.void_all();
        let score = Some(Score::new(marking.marks(), Vec::new()));
        Tested { score, ..Tested::refused(refusal, Verdict::Failed) }
    }

    pub fn grade(&self, submission: &Submission, most_bytes: u64) -> Result<Tested, Refusal> {
        let (module, script) = self.assemble(submission, most_bytes)?;
        let module = Arc::new(module);
        let mut marking = Marking::new(&script, &module.sources);
        let mut launches = Vec::new();
        let seeds = script.seeds();
        for (number, &seed) in (1..).zip(seeds) {
            let trial = self.trial(&module, &script.seeded(seed))?;
            let own = trial
                .launches
                .iter()
                .filter(|it| is_under(&self.arguments.grading.prefix, &it.kernel));
            launches.extend(
                own.map(|it| json!({ "kernel": it.kernel, "seed": seed, "counters": it.counters })),
            );
            // The seed itself may be the instructor's secret.
            let note = (number > 1)
                .then(|| format!("this is on set {number} of {} sets of random data", seeds.len()));
            marking.add(trial, note.as_deref());
            if marking.expectations_met() == 0 && !marking.remarks.is_empty() {
                break;
            }
        }

        let mut tested =
            Tested { expectations_met: marking.expectations_met(), ..Tested::nothing() };
        if tested.expectations_met > 0 || !self.arguments.no_check {
            tested.add(Verdict::Passed, "no findings");
        }
        for remark in &marking.remarks {
            tested.findings.push(json!(remark.finding));
            if !remark.is_hidden {
                tested.explain(&remark.finding, &module.sources, remark.mark.clone());
            }
        }
        let marks = marking.marks();
        if let Some(remark) = marking.remarks.iter().find(|remark| remark.is_hidden) {
            // Gradescope shows what is said of a mark only if it shows the mark.
            let lost = marks.iter().find(|mark| mark.hidden && mark.outcome != Outcome::Met);
            let mark = remark.mark.clone().or(lost.map(|mark| mark.name.clone()));
            let why = "it fails a hidden check";
            tested.cost(mark, ("hidden", why), &Refusal::from(why.to_owned()).render(true));
        }
        Ok(Tested { score: Some(Score::new(marks, launches)), ..tested })
    }

    fn assemble(
        &self,
        submission: &Submission,
        most_bytes: u64,
    ) -> Result<(Module, Script), Refusal> {
        let Submission { name, text, origin } = submission;
        if !syntax::includes(text, 0).is_empty() {
            // It could otherwise include the reference, and pass for it.
            return Err(
                String::from("a submission is one file, and may not `.include` another").into()
            );
        }
        let mut places = 0..;
        let mut load = |referrer: &str, path: &str| match places.next() == Some(self.place) {
            true => Ok((name.clone(), text.clone())),
            false => self.arguments.flags.cuda.include(referrer, path),
        };
        let (mut module, script) = self.arguments.assemble(self.path, &mut load)?;
        if let Some(Origin { copy, name, text }) = origin {
            let files = module.origin_files.iter_mut();
            files.filter(|it| it.path == *copy).for_each(|it| it.path.clone_from(name));
            // A submission can name any file as its source, and must be shown none but itself.
            module.add_origins(|path| (path == name).then(|| (name.clone(), text.clone())));
        }

        let mut bytes = 0;
        for variable in module.variables.iter_mut().filter(|variable| is_buffer(variable)) {
            if module.sources.file(variable.span).name != *name {
                continue;
            }
            // A variable and a `.buffer` of one name are one piece of memory.
            if !self.agreed_variables.contains(&variable.name) {
                variable.name = format!("{}.{}", self.arguments.grading.prefix, variable.name);
            }
            bytes += variable.bytes.unwrap_or(0);
            if bytes > most_bytes {
                let why =
                    Diagnostic::at(variable.span, "out of memory: its variables are too large");
                return Err(Refusal::new([*why], &module.sources));
            }
        }
        Ok((module, script))
    }

    /// A hard link passes for an ordinary file.
    pub fn is_linked_to(&self, submission: &Path) -> bool {
        #[cfg(unix)]
        let identity = |path: &Path| {
            use std::os::unix::fs::MetadataExt;
            path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
        };
        #[cfg(not(unix))]
        let identity = |_: &Path| None::<()>;
        self.module.sources.files.iter().any(|file| {
            let own = Path::new(
                file.name
                    .strip_suffix(".ptx")
                    .filter(|it| cuda::is_source(it.as_ref()))
                    .unwrap_or(&file.name),
            );
            identity(own).is_some()
                && identity(own) == identity(submission)
                && own.canonicalize().ok() != submission.canonicalize().ok()
        })
    }
}
