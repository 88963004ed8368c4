//! What the user sees while launches run.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::console::Console;
use super::signals;
use crate::base::diagnostic::Sources;
use crate::base::show::{counted, grouped};
use crate::device::{LaunchReport, Listener};
use crate::engine::{Buffer, Progress};
use crate::runner::data::Printed;
use crate::runner::kernel::title;

const QUIET_START: Duration = Duration::from_millis(500);

/// What a subcommand prints after each launch, given the launch's `printf` text.
pub type Show<'a> = dyn FnMut(&mut Console, &Sources, &LaunchReport, &[u8]) + 'a;

pub fn progress_bar(title: &str, length: u64, things: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{prefix} {wide_bar} {human_pos}/{human_len} {msg}, {elapsed}",
    );
    let style = style.expect("the template is valid").progress_chars("██·");
    ProgressBar::new(length)
        .with_style(style)
        .with_prefix(title.to_owned())
        .with_message(things.to_owned())
}

/// The clock and the progress bar.
pub struct Terminal<'a> {
    pub console: &'a mut Console,
    /// Whether standard output has a format that a CUDA program's text would break.
    pub owns_output: bool,
    /// Whether standard input holds commands, which a CUDA program must not read.
    pub owns_input: bool,
    /// Whether a `.print` is heeded. A test or a sweep runs a script many times, and in silence.
    pub shows_buffers: bool,
    show: Option<&'a mut Show<'a>>,
    start: Instant,
    wants_bar: bool,
    bar: Option<ProgressBar>,
}

impl<'a> Terminal<'a> {
    pub fn new(console: &'a mut Console, show: Option<&'a mut Show<'a>>) -> Self {
        Self {
            console,
            show,
            owns_output: false,
            owns_input: false,
            shows_buffers: false,
            start: Instant::now(),
            wants_bar: std::io::stderr().is_terminal(),
            bar: None,
        }
    }

    fn tell_of_interruption(&mut self, name: &str, progress: &Progress<'_>) {
        let Progress { launch, finished_blocks, whereabouts } = *progress;
        let title = title(name, launch.config.grid, launch.config.block);
        let finished = grouped(finished_blocks);
        let all = counted(launch.blocks(), "block");
        let mut report = whereabouts();
        report.message = format!(
            "{title} was interrupted with {finished} of {all} finished; {}",
            report.message
        );
        report.is_warning = true;
        self.clear_bar();
        self.console.tell(&format!("\n{}\n", report.render(&launch.module.sources, true)));
    }

    /// A launch is over.
    pub fn end_progress(&mut self) {
        signals::set_launching(false);
        self.clear_bar();
    }

    fn clear_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    /// For an executor that has the screen to itself.
    pub fn silent(self) -> Self {
        Self { wants_bar: false, ..self }
    }

    /// For an executor that prints as it goes, which a bar on the same screen would garble.
    pub fn streaming(self) -> Self {
        Self { wants_bar: self.wants_bar && !std::io::stdout().is_terminal(), ..self }
    }
}

impl Listener for Terminal<'_> {
    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn progress(&mut self, kernel: &str, progress: &Progress<'_>) {
        signals::set_launching(true);
        if signals::is_interrupted() {
            self.tell_of_interruption(kernel, progress);
            signals::obey();
        }
        let blocks = progress.launch.blocks();
        if self.wants_bar && self.start.elapsed() > QUIET_START {
            let new_bar = || progress_bar(kernel, blocks, "blocks");
            self.bar.get_or_insert_with(new_bar).set_position(progress.finished_blocks);
        }
    }

    fn launched(&mut self, sources: &Sources, launch: &LaunchReport, output: &[u8]) {
        self.end_progress();
        if let Some(show) = &mut self.show {
            show(self.console, sources, launch, output);
        }
    }

    fn printed(&mut self, buffer: &Buffer) {
        match Printed(buffer) {
            _ if !self.shows_buffers => {}
            printed if self.console.is_json => self.console.push_to_json("printed", &printed),
            printed if self.owns_output => self.console.tell(&printed.text()),
            printed => self.console.plain(&printed.text()),
        }
    }
}
