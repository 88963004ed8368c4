//! The race detector, against happens-before worked out the slow way: a graph of all events.
//!
//! Threads read and write a few words of data, and order themselves through barriers, fences and
//! flags. Each write to a flag has a value of its own, so a read shows which write it saw.
//! Data is used only at the end, so that no read is excused as dropped.

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use warpstep::{Device, FindingKind, Launch, Options, Program};

use crate::harness::seeded;

/// Those that do anything, as a block and a thread in it. Two of them share a warp.
const THREADS: [(u32, u32); 5] = [(0, 0), (0, 1), (0, 32), (1, 0), (1, 32)];
/// The statements start on this line.
const FIRST_LINE: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scope {
    Block,
    Device,
}

/// Data and flags are named by their words.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Read(u32),
    Write(u32),
    Add(u32),
    Fence(Scope),
    AcquiringFence,
    /// With the scope that it releases to, if it does.
    Store(u32, Option<Scope>),
    Exchange(u32, Option<Scope>),
    Poll(u32),
    Barrier,
    WarpSync,
}

use Operation::*;

/// An operation, and which of the threads does it. All do a barrier.
type Statement = (usize, Operation);

#[derive(Clone, Copy)]
struct Event {
    line: u32,
    thread: (u32, u32),
    operation: Operation,
    /// The line of the write to a flag that it saw.
    saw: Option<u32>,
}

fn scope() -> impl Strategy<Value = Scope> {
    prop_oneof![1 => Just(Scope::Block), 3 => Just(Scope::Device)]
}

/// A thread's turn is shaped like one link of a hand-over, any part of which may be missing.
fn turn() -> impl Strategy<Value = Vec<Statement>> {
    use prop::option::weighted;
    let flag = || prop_oneof![5 => Just(0), 1 => Just(1)];
    let listens =
        prop_oneof![3 => flag().prop_map(Poll), 1 => flag().prop_map(|it| Exchange(it, None))];
    let meets = || weighted(0.15, prop_oneof![2 => Just(Barrier), 1 => Just(WarpSync)]);
    let accesses = prop_oneof![2 => flag().prop_map(Read), 3 => flag().prop_map(Write), 1 => flag().prop_map(Add)];
    let fences = prop_oneof![5 => scope().prop_map(Fence), 1 => Just(AcquiringFence)];
    let signals =
        (any::<bool>(), flag(), weighted(0.3, scope())).prop_map(|(stores, flag, scope)| {
            if stores { Store(flag, scope) } else { Exchange(flag, scope) }
        });
    let parts = (
        weighted(0.7, listens),
        meets(),
        weighted(0.7, accesses),
        weighted(0.6, fences),
        meets(),
        weighted(0.8, signals),
    );
    (0..THREADS.len(), parts).prop_map(|(thread, parts)| {
        <[_; 6]>::from(parts).into_iter().flatten().map(|operation| (thread, operation)).collect()
    })
}

fn source(statements: &[Statement]) -> String {
    let name = |scope| if scope == Scope::Block { "cta" } else { "gpu" };
    let order = |scope: Option<Scope>| {
        scope.map_or("relaxed.gpu".into(), |it| format!("release.{}", name(it)))
    };
    let line = |(&(thread, operation), line): (&Statement, u32)| {
        let text = match operation {
            Barrier => return "bar.sync 0;\n".into(),
            WarpSync => return "bar.warp.sync -1;\n".into(),
            Read(word) => format!("ld.global.u32 %held, [data + 4*{word}];"),
            Write(word) => format!("st.global.u32 [data + 4*{word}], {line};"),
            Add(word) => format!("red.global.add.u32 [data + 4*{word}], 1;"),
            Fence(scope) => format!("fence.acq_rel.{};", name(scope)),
            AcquiringFence => "fence.acquire.gpu;".into(),
            Store(flag, scope) => {
                format!("st.{}.global.u32 [flags + 4*{flag}], {line};", order(scope))
            }
            Exchange(flag, scope) => {
                format!("atom.{}.global.exch.b32 %saw, [flags + 4*{flag}], {line};", order(scope))
            }
            Poll(flag) => format!("ld.acquire.gpu.global.u32 %saw, [flags + 4*{flag}];"),
        };
        format!("@%is{thread} {text}\n")
    };
    let guard =
        |(index, (block, thread))| format!("setp.eq.u32 %is{index}, %i, {};", 64 * block + thread);
    format!(
        ".kernel k(.ptr data, .ptr flags) {{ mad.u32 %i, %ctaid.x, 64, %tid.x; mov.u32 %saw, 0; mov.u32 %held, 0;\n{}\n{}\
         add.u32 %saw, %saw, %held; }} .buffer data = u32[2] fill 0; .buffer flags = u32[2] fill 0;",
        THREADS.into_iter().enumerate().map(guard).collect::<String>(),
        statements.iter().zip(FIRST_LINE..).map(line).collect::<String>(),
    )
}

/// For each two events: whether the first happens before the second, or is it.
type Order = Vec<Vec<bool>>;

fn close(order: &mut Order) {
    let count = order.len();
    for middle in 0..count {
        for from in (0..count).filter(|&from| order[from][middle]).collect::<Vec<_>>() {
            (0..count).for_each(|to| order[from][to] |= order[middle][to]);
        }
    }
}

/// By each thread's own order, and by barriers.
fn order_within_blocks(events: &[Event]) -> Order {
    let precedes = |a: &Event, b: &Event| match a.operation {
        _ if a.thread == b.thread => a.line <= b.line,
        Barrier => a.line == b.line && a.thread.0 == b.thread.0,
        WarpSync => {
            a.line == b.line && (a.thread.0, a.thread.1 / 32) == (b.thread.0, b.thread.1 / 32)
        }
        _ => false,
    };
    let mut order =
        events.iter().map(|a| events.iter().map(|b| precedes(a, b)).collect()).collect();
    close(&mut order);
    order
}

/// A read of a flag is ordered after each release that came before the write it saw, or before any
/// write that led to that one through exchanges.
fn happens_before(events: &[Event]) -> Order {
    let local = order_within_blocks(events);
    let mut order = local.clone();
    let seen_by = |reader: usize| events.iter().position(|it| Some(it.line) == events[reader].saw);
    for reader in 0..events.len() {
        for write in std::iter::successors(seen_by(reader), |&write| seen_by(write)) {
            for (head, event) in events.iter().enumerate().filter(|&(head, _)| local[head][write]) {
                let scope = match (event.operation, events[write].operation) {
                    (Fence(scope), _) => Some(scope),
                    (
                        Store(flag, scope) | Exchange(flag, scope),
                        Store(same, _) | Exchange(same, _),
                    ) => scope.filter(|_| flag == same && event.thread == events[write].thread),
                    _ => None,
                };
                let is_near = event.thread.0 == events[reader].thread.0;
                order[head][reader] |= scope.is_some_and(|scope| scope == Scope::Device || is_near);
            }
        }
    }
    close(&mut order);
    order
}

/// Each with its word, and its lines in order.
fn races(events: &[Event], order: &Order) -> BTreeSet<(i64, u32, u32)> {
    let mut found = BTreeSet::new();
    for (at, a) in events.iter().enumerate() {
        for (other, b) in events.iter().enumerate().filter(|(_, b)| a.line < b.line) {
            let word = match (a.operation, b.operation) {
                (Read(_), Read(_)) | (Add(_), Add(_)) => continue,
                (Read(x) | Write(x) | Add(x), Read(y) | Write(y) | Add(y)) if x == y => x,
                _ => continue,
            };
            found.extend((!order[at][other] && !order[other][at]).then_some((
                word.into(),
                a.line,
                b.line,
            )));
        }
    }
    found
}

/// The checker forgets a thread's releasing write once other threads have written the flag, where PTX
/// lets that thread's next write carry it on.
fn writes_after_releasing(statements: &[Statement]) -> bool {
    statements.iter().enumerate().any(|(at, &(thread, operation))| {
        let (Store(flag, Some(_)) | Exchange(flag, Some(_))) = operation else { return false };
        let again = |it: &Statement| matches!(*it, (own, Store(same, _) | Exchange(same, _)) if (own, same) == (thread, flag));
        statements[at + 1..].iter().any(again)
    })
}

/// The checker may also excuse a read against another block's write, if a barrier and a signal follow it.
fn may_be_over(statements: &[Statement], read: u32, write: u32) -> bool {
    let [read, write] = [read, write].map(|line| (line - FIRST_LINE) as usize);
    let block = |at: usize| THREADS[statements[at].0].0;
    let mut after_barrier = (read..statements.len()).skip_while(|&at| statements[at].1 != Barrier);
    matches!(statements[read].1, Read(_))
        && block(read) != block(write)
        && after_barrier.any(|at| matches!(statements[at].1, Store(..)) && block(at) == block(read))
}

#[test]
fn races_are_those_that_happens_before_leaves() {
    let [racy, handed_over] = [Cell::new(0), Cell::new(0)];
    let programs = prop::collection::vec(turn(), 2..6).prop_map(|turns| turns.concat());
    let programs =
        programs.prop_filter("it is within the checker's model", |it| !writes_after_releasing(it));
    let cases = (programs, prop::option::weighted(0.5, 1..99_u64));
    let verdict = TestRunner::new(seeded::config(2, 6000)).run(&cases, |(statements, shuffle)| {
        let mut options = Options::default();
        options.shuffle = shuffle;
        let program = Program::assemble(&source(&statements)).unwrap().with_options(options);
        let launch = Launch::new("k", 2, 64).buffer("data").buffer("flags").checked();
        let mut events = Vec::new();
        let report = Device::new(&program).unwrap().observe(&launch, |step| {
            let Some(&(_, operation)) =
                statements.get(step.line().wrapping_sub(FIRST_LINE) as usize)
            else {
                return;
            };
            for thread @ (block, index) in THREADS {
                let lane = index as usize % 32;
                if (block, index as usize / 32) == (step.block()[0], step.warp())
                    && step.executed() >> lane & 1 == 1
                {
                    let saw =
                        step.written(0).filter(|_| matches!(operation, Poll(_) | Exchange(..)));
                    events.push(Event {
                        line: step.line(),
                        thread,
                        operation,
                        saw: saw.map(|it| it[lane] as u32),
                    });
                }
            }
        });
        // Flags with the scope of a block race between blocks, which is no race of the data.
        let findings =
            report.unwrap().findings.into_iter().filter(|it| it.buffer.as_deref() != Some("flags"));
        let mut found = BTreeSet::new();
        for finding in findings {
            prop_assert_eq!(finding.kind, FindingKind::Race);
            let (one, other) = (finding.place.line, finding.other.unwrap().line);
            found.insert((finding.index.unwrap(), one.min(other), one.max(other)));
        }
        let expected = races(&events, &happens_before(&events));
        let mut required = expected.clone();
        required.retain(|&(_, a, b)| {
            !may_be_over(&statements, a, b) && !may_be_over(&statements, b, a)
        });
        // Once a word has had a race, the checker may leave out further ones.
        let words = |races: &BTreeSet<(i64, u32, u32)>| {
            races.iter().map(|it| it.0).collect::<BTreeSet<_>>()
        };
        prop_assert!(
            found.is_subset(&expected) && words(&found).is_superset(&words(&required)),
            "found {found:?}, expected {expected:?} in\n{}",
            source(&statements)
        );
        racy.update(|count| count + usize::from(!expected.is_empty()));
        let without_flags = races(&events, &order_within_blocks(&events));
        handed_over.update(|count| count + usize::from(words(&without_flags) != words(&expected)));
        Ok(())
    });
    verdict.unwrap_or_else(|failure| panic!("{failure}"));
    let (racy, handed_over) = (racy.get(), handed_over.get());
    assert!(
        racy >= 100 && handed_over >= 100,
        "{racy} had races, and flags mattered in {handed_over}"
    );
}
