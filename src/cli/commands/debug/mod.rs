//! `warpstep debug`: each launch is explored on a copy of its memory, which is kept if the launch
//! is taken to its end.

mod terminal;

use std::io::{self, BufRead, IsTerminal};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::plural;
use crate::base::{files, text};
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::output::{Output, Purpose};
use crate::cli::io::signals;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::running::execute::{Ran, Target};
use crate::device::{Execution, Executor, Plain};
use crate::engine::{BufferId, Jobs, Launch, Memory, OnProgress, Outcome};
use crate::tools::check::Checker;
use crate::tools::debug::{Debugger, Reply, Settings, screen};

#[derive(clap::Args)]
pub struct Arguments {
    /// Take the commands from a file, and answer in plain text
    #[arg(long, short = 'x', value_name = "FILE")]
    script: Option<PathBuf>,
    /// The same for one command; repeatable
    #[arg(long, short = 'e', value_name = "COMMAND", conflicts_with = "script")]
    command: Vec<String>,
    /// Stop only in launches of this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Do not stop at races, uninitialised values and broken barriers
    #[arg(long)]
    no_check: bool,
    #[command(flatten)]
    target: Target,
}

/// Gives the script's next line, and `None` at its end.
type Script = Box<dyn Iterator<Item = String>>;

fn owned_lines(text: &str) -> std::vec::IntoIter<String> {
    text.lines().map(str::to_owned).collect::<Vec<_>>().into_iter()
}

fn is_command(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim().starts_with('#')
}

/// One of nvcc's, such as `%rd12`. Such a command is about optimised code: `-G` numbers them otherwise.
fn names_a_register(command: &str) -> bool {
    command.split('%').skip(1).any(|rest| {
        let number = ["rd", "rs", "fd", "r", "f", "p"].iter().find_map(|it| rest.strip_prefix(it));
        number.is_some_and(|number| number.starts_with(|it: char| it.is_ascii_digit()))
    })
}

struct Session<'a> {
    arguments: &'a Arguments,
    /// `None` for the full screen.
    script: Option<Script>,
    checker: Option<Checker>,
    settings: Option<Settings>,
    /// For the script's answers.
    console: Console,
    transcript: String,
    has_quit: bool,
    has_stopped: bool,
    status: Status,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let has_screen = io::stdin().is_terminal() && io::stdout().is_terminal() && !console.is_json;
    let given = match &arguments.script {
        Some(path) => owned_lines(&files::source(path)?).collect(),
        None => arguments.command.clone(),
    };
    let mut target = arguments.target.clone();
    target.flags.cuda.prefers_debug_build =
        target.is_cuda() && !given.iter().any(|line| is_command(line) && names_a_register(line));
    let script: Option<Script> = match &arguments.script {
        _ if !given.is_empty() => Some(Box::new(given.into_iter())),
        Some(_) => Some(Box::new(std::iter::empty())),
        None if has_screen => None,
        None => {
            let lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
            let decoded =
                lines.map(|line| text::decode(&line).unwrap_or_else(|_| "\u{fffd}".into()));
            // A carriage return ends a line too.
            Some(Box::new(decoded.flat_map(|text| owned_lines(&text))))
        }
    };
    let mut session = Session {
        arguments,
        script,
        checker: (!arguments.no_check).then(Checker::default),
        settings: None,
        console: Console::new(console.is_json),
        transcript: String::new(),
        has_quit: false,
        has_stopped: false,
        status: Status::Success,
    };
    let mut terminal = Terminal::new(console, None).silent();
    let reads_input = !has_screen && arguments.script.is_none() && arguments.command.is_empty();
    terminal.owns_input = reads_input;
    let Ran { report, status, .. } = target.execute(&mut session, terminal)?;
    if let Some(name) =
        arguments.kernel.as_ref().filter(|_| !session.has_stopped && report.passed())
    {
        console.note(format!("no kernel `{name}` was launched"));
    }
    // Standard input may be a person, who is not to be waited for.
    if let Some(script) = session.script.filter(|_| !reads_input && !session.has_quit) {
        let left = script.filter(|line| is_command(line) && !matches!(line.trim(), "q" | "quit"));
        match left.count() {
            0 => {}
            left => {
                console.warn(format!("the program ended with {} left", plural(left, "command")))
            }
        }
    }
    Ok(session.console.close(session.status).max(status))
}

impl Executor for Session<'_> {
    fn checks(&self) -> bool {
        self.checker.is_some()
    }

    fn additions(&self) -> Option<(&'static str, serde_json::Value)> {
        Some(("transcript", self.transcript.clone().into()))
    }

    fn written(&self, memory: &Memory, buffer: BufferId) -> Option<&[bool]> {
        self.checker.as_ref()?.written(memory, buffer)
    }

    fn host_wrote(&mut self, memory: &Memory, buffer: BufferId, bytes: Range<usize>) {
        self.checker
            .iter_mut()
            .for_each(|checker| checker.host_wrote(memory, buffer, bytes.clone()));
    }

    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let abandoned = || Outcome { abandoned: true, ..Outcome::default() };
        let is_chosen = |name: &String| crate::runner::kernel::is_named(launch.function(), name);
        match &mut self.checker {
            _ if self.has_quit => {
                return Execution { outcome: abandoned(), ..Execution::default() };
            }
            _ if self.arguments.kernel.as_ref().is_none_or(is_chosen) => self.has_stopped = true,
            Some(checker) => return checker.execute(launch, memory, jobs, progress),
            None => return Plain.execute(launch, memory, jobs, progress),
        }
        let by_origin = self.arguments.target.is_cuda() || self.script.is_none();
        let settings = self.settings.take().unwrap_or_else(|| Settings::new(by_origin));
        let mut debugger = Debugger::new(launch, memory, jobs, self.checker.take(), settings);
        self.has_quit = match self.script.take() {
            Some(mut script) => {
                let has_quit = self.follow(&mut script, &mut debugger);
                self.script = Some(script);
                has_quit
            }
            None => terminal::interact(&mut debugger).unwrap_or_else(|error| {
                self.console.fail(error);
                true
            }),
        };
        debugger.return_to_latest();
        let fault = debugger.fault();
        let end = debugger.end();
        let (findings, checker, settings) = debugger.finish();
        self.checker = checker;
        self.settings = Some(settings);
        let outcome = match end {
            Some((outcome, after)) => {
                memory.replace(after);
                outcome
            }
            None => Outcome { fault, ..abandoned() },
        };
        Execution { outcome, findings, divergence: None }
    }
}

impl Session<'_> {
    fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.console.plain(&format!("{text}\n"));
            self.transcript.extend(self.console.is_json.then(|| format!("{text}\n")));
        }
    }

    /// Runs commands until the launch is left. Says whether the whole program is.
    fn follow(&mut self, script: &mut Script, debugger: &mut Debugger) -> bool {
        self.say(&debugger.title());
        self.say(&debugger.whereabouts());
        for line in script.filter(|line| is_command(line)) {
            self.say(&format!("(warpstep) {}", line.trim()));
            signals::set_launching(true);
            let reply = debugger.execute(&line, &mut |_| !signals::is_interrupted());
            if signals::is_interrupted() {
                self.say("interrupted");
                self.say(&debugger.whereabouts());
                signals::obey();
            }
            signals::set_launching(false);
            let reply = reply.and_then(|reply| capture(reply, debugger));
            match reply {
                Ok(Reply::Moved(reason)) => {
                    [reason, debugger.whereabouts(), debugger.explanation()]
                        .iter()
                        .for_each(|text| self.say(text))
                }
                Ok(Reply::Text(text)) => self.say(&text),
                Ok(Reply::NextLaunch) => return false,
                Ok(_) => break,
                Err(why) => {
                    self.say(&format!("error: {why}"));
                    self.status = Status::InputAtFault;
                }
            }
        }
        true
    }
}

/// Turns a request for the screen into its text, or into a file.
fn capture(reply: Reply, debugger: &Debugger) -> Result<Reply, String> {
    let Reply::Screen { size, file } = reply else { return Ok(reply) };
    let cells = screen::capture(debugger, size);
    let Some(file) = file else { return Ok(Reply::Text(screen::to_text(&cells))) };
    Output::new(Path::new(&file), Purpose::Result)?.write(screen::to_svg(&cells).as_bytes())?;
    Ok(Reply::Text(format!("wrote {file}")))
}
