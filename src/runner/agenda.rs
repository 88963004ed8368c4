//! A script's steps, all checked beforehand, and then taken one at a time with their loops unrolled.

use std::ops::Range;

use super::expect::Check;
use super::{Report, data};
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::limits;
use crate::device::Device;
use crate::engine::{BufferId, Launch, Memory};
use crate::ir::script::{LaunchSpec, Passes, Step};

/// A `.repeat` with no count is taken to be endless after this many passes.
const UNCOUNTED_PASSES: u64 = 10_000;
/// Passes after these get no summaries.
const PASSES_SHOWN: u64 = 3;

enum Item<'a> {
    Launch(&'a LaunchSpec),
    Check(Check<'a>),
    Print(BufferId),
    Repeat { passes: &'a Passes, end: usize },
    EndRepeat { until: Option<Check<'a>> },
}

pub struct Planned<'a, 'b> {
    /// With each counter's present value among its arguments.
    pub spec: LaunchSpec,
    /// The expectations that come next, which may foresee a fault or need it timed.
    pub checks: Vec<&'b Check<'a>>,
    pub is_repetition: bool,
}

/// What to do next.
pub enum Task<'a, 'b> {
    Launch(Planned<'a, 'b>),
    Check(&'b Check<'a>),
    Print(BufferId),
    /// A `.repeat` has been given up, for this reason.
    Endless(Box<Diagnostic>),
}

/// A `.repeat` that is under way.
struct Loop {
    start: usize,
    end: usize,
    span: Span,
    /// The counter's value, and those still to come.
    values: Range<u64>,
    passes: u64,
    is_counted: bool,
}

pub struct Agenda<'a> {
    items: Vec<Item<'a>>,
    next: usize,
    loops: Vec<Loop>,
    passes: u64,
}

impl<'a> Agenda<'a> {
    /// Every launch is known to be able to start, and every expectation to make sense.
    pub fn new(
        steps: &'a [Step],
        device: &Device,
        prepare: &dyn Fn(&LaunchSpec) -> Fallible<Launch>,
        times_all: bool,
    ) -> Fallible<Self> {
        let memory = &device.memory;
        let mut items = Vec::new();
        let mut above = None;
        // Where each open block starts, and its counter's first value.
        let mut open = Vec::new();
        for step in steps {
            let item = match step {
                Step::Launch(spec) => {
                    let first =
                        spec.with_counters(&Vec::from_iter(open.iter().map(|&(_, first)| first)));
                    above =
                        Some((prepare(&first).map_err(|error| error.or_at(spec.span))?, spec.span));
                    Item::Launch(spec)
                }
                Step::Expect(expectation) => {
                    Item::Check(Check::new(expectation, memory, above.is_some())?)
                }
                Step::Print(name, span) => {
                    Item::Print(data::find(memory, name).map_err(|error| error.or_at(*span))?)
                }
                Step::Repeat(passes) => {
                    open.push((items.len(), passes.range.as_ref().map_or(0, |range| range.start)));
                    Item::Repeat { passes, end: 0 }
                }
                Step::EndRepeat(until) => {
                    let here = items.len();
                    if let Some(Item::Repeat { end, .. }) =
                        open.pop().map(|(start, _)| &mut items[start])
                    {
                        *end = here;
                    }
                    Item::EndRepeat {
                        until: until.as_ref().map(|it| Check::new(it, memory, true)).transpose()?,
                    }
                }
            };
            let is_timed = match &item {
                Item::Launch(_) => times_all,
                Item::Check(check) => check.needs_timing(),
                _ => false,
            };
            if let Some((launch, span)) = above.as_ref().filter(|_| is_timed) {
                device.timer.admit(launch).map_err(|error| error.or_at(*span))?;
            }
            items.push(item);
        }
        Ok(Self { items, next: 0, loops: Vec::new(), passes: 0 })
    }

    pub fn next(&mut self, memory: &Memory) -> Option<Task<'a, '_>> {
        while let Item::Repeat { .. } | Item::EndRepeat { .. } = self.items.get(self.next)? {
            if let Err(why) = self.pass_control(memory) {
                self.leave_loops();
                return Some(Task::Endless(why));
            }
        }
        self.next += 1;
        Some(match &self.items[self.next - 1] {
            Item::Launch(spec) => {
                let values: Vec<_> = self.loops.iter().map(|it| it.values.start).collect();
                let following =
                    self.items[self.next..].iter().take_while(|it| !matches!(it, Item::Launch(_)));
                Task::Launch(Planned {
                    spec: spec.with_counters(&values),
                    checks: following
                        .filter_map(
                            |it| if let Item::Check(check) = it { Some(check) } else { None },
                        )
                        .collect(),
                    is_repetition: self.loops.iter().any(|it| it.passes >= PASSES_SHOWN),
                })
            }
            Item::Check(check) => Task::Check(check),
            Item::Print(buffer) => Task::Print(*buffer),
            Item::Repeat { .. } | Item::EndRepeat { .. } => unreachable!("control has been passed"),
        })
    }

    /// Enters a loop, goes round it, or leaves it.
    fn pass_control(&mut self, memory: &Memory) -> Fallible<()> {
        let is_done = match (&self.items[self.next], self.loops.last_mut()) {
            (&Item::Repeat { passes: Passes { span, range }, end }, _) => {
                let values = range.clone().unwrap_or(0..UNCOUNTED_PASSES);
                self.loops.push(Loop {
                    start: self.next,
                    end,
                    span: *span,
                    values,
                    passes: 0,
                    is_counted: range.is_some(),
                });
                false
            }
            (Item::EndRepeat { until }, Some(current)) => {
                current.values.start += 1;
                current.passes += 1;
                self.passes += 1;
                until.as_ref().is_some_and(|until| until.judge(memory, &Report::default()).is_ok())
            }
            _ => unreachable!("only a loop's ends are control"),
        };
        let current = self.loops.last().expect("a loop is under way");
        let goes_on = !is_done && !current.values.is_empty();
        if goes_on && self.passes >= limits::PASSES {
            return Err(Diagnostic::at(
                current.span,
                format!("the run has repeated {} times, which is the limit", limits::PASSES),
            ));
        } else if !is_done && !goes_on && !current.is_counted {
            return Err(Diagnostic::at(current.span, format!("the `.until` does not hold after {UNCOUNTED_PASSES} passes"))
                .help("does a launch reset what it tests? If it only needs longer, give the `.repeat` a count"));
        }
        self.next = 1 + if goes_on { current.start } else { current.end };
        self.loops.pop_if(|_| !goes_on);
        Ok(())
    }

    /// Goes on after the outermost loop.
    pub fn leave_loops(&mut self) {
        if let Some(outermost) = self.loops.drain(..).next() {
            self.next = outermost.end + 1;
        }
    }

    pub fn checks_left(&self) -> usize {
        self.items[self.next..].iter().filter(|item| matches!(item, Item::Check(_))).count()
    }
}
