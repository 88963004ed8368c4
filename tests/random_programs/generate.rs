//! Random `.sasm` programs that end, do not race, and read nothing that is unset.

use std::fmt;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::{collection, option};

/// Word `i` of the read-only input is `i * INPUT_STEP`.
pub const INPUT_STEP: u32 = 1_000_003;
pub const INPUT_WORDS: u32 = 4096;
/// In each of three layouts, each of up to 256 threads owns 4 words.
const OWNED_BYTES: u32 = 3 * 4096;
/// After them each thread has a word that others read, between two barriers.
const MAILBOXES: u32 = OWNED_BYTES;
pub const TILE_BYTES: u32 = MAILBOXES + 1024;
/// Global memory goes on with 1024 bytes of atomic counters and marks, then the final registers.
const COUNTERS: u32 = TILE_BYTES;
const RESULTS: u32 = COUNTERS + 1024;
pub const OUT_BYTES: u32 = RESULTS + 256 * 64;

#[derive(Clone, Debug)]
enum Statement {
    /// Instructions in which `?` stands for the guard and `#` makes a register this statement's own.
    Plain(String),
    /// Writes a register that nothing else writes, not even the prologue.
    Define(String),
    /// Reads the register of the nth `Define`, in the threads that have been there.
    Use(usize, String),
    Forward(usize),
    /// Spends the thread's fuel, so that every loop ends.
    Backward(usize),
    Switch(String, [usize; 4]),
}

/// Statements, each with its guard.
type Body = Vec<(Option<String>, Statement)>;

#[derive(Clone)]
pub struct Program {
    pub blocks: u32,
    pub threads: u32,
    /// How many backward branches a thread may take in one call.
    fuel: &'static str,
    ends_with_barrier: bool,
    /// No branch leaves a body. After each, the threads that are left meet and exchange values.
    kernel: Vec<(Body, Vec<String>)>,
    functions: [Body; 2],
}

fn one_of(words: &'static str) -> impl Strategy<Value = String> + Clone {
    select(words.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned)
}

/// A line of code whose `{}` are filled from strategies.
macro_rules! code {
    ($format:literal, $($name:ident in $strategy:expr),+) => {
        ($($strategy,)+).prop_map(|($($name,)+)| format!($format)).boxed()
    };
}

fn register() -> impl Strategy<Value = String> + Clone {
    one_of("%r0 %r1 %r2 %r3")
}

fn predicate() -> impl Strategy<Value = String> + Clone {
    one_of("%p0 %p1 %p2")
}

fn invariant() -> impl Strategy<Value = String> + Clone {
    one_of("%tid.x %ctaid.x %ntid.x %laneid %id 0 1 2 3 5 17 32 255 2147483648 4294967295")
}

fn integer() -> impl Strategy<Value = String> + Clone {
    prop_oneof![2 => register(), 1 => invariant()]
}

fn arithmetic() -> impl Strategy<Value = String> {
    let operator =
        || one_of("add.u32 sub.u32 mul.lo.u32 mul.hi.u32 and.b32 or.b32 xor.b32 min.s32 max.u32");
    let wide = || one_of("%w0 %w1");
    let float = || one_of("%f0 %f1");
    let wide_value = || one_of("%w0 %w1 %w0 %w1 3 4294967296 18446744073709551615");
    let float_value = || one_of("%f0 %f1 %f0 %f1 0.5 -3.25 1000.0");
    prop_oneof![
        6 => code!("?{op} {d}, {a}, {b}", op in operator(), d in register(), a in integer(), b in integer()),
        2 => code!("{f} %t#, {a}, {b}; ?{g} {d}, %t#, {d}", f in operator(), g in operator(), d in register(), a in integer(), b in integer()),
        2 => code!("?mov.u32 {d}, {a}", d in register(), a in integer()),
        1 => code!("mov.u32 %t#, {a}; ?mov.u32 {a}, {b}; ?mov.u32 {b}, %t#", a in register(), b in register()),
        1 => code!("?mad.lo.u32 {d}, {a}, {b}, {c}", d in register(), a in integer(), b in integer(), c in integer()),
        2 => code!("?{op} {d}, {a}, {b}", op in one_of("shl.b32 shr.u32 shr.s32"), d in register(), a in integer(), b in one_of("1 2 7 31 32 %tid.x")),
        1 => code!("or.b32 %t#, {b}, 1; ?{op}.u32 {d}, {a}, %t#", op in one_of("div rem"), d in register(), a in integer(), b in integer()),
        1 => code!("?{op}.u32 {d}, {a}, {b}", op in one_of("div rem"), d in register(), a in integer(), b in 1..9),
        1 => code!("?selp.u32 {d}, {a}, {b}, {p}", d in register(), a in integer(), b in integer(), p in predicate()),
        2 => code!("?{op} {d}, {a}, {b}", op in one_of("add.u64 sub.u64 mul.lo.u64 xor.b64"), d in wide(), a in wide(), b in wide_value()),
        1 => code!("?{op} {d}, {d}, {b}", op in one_of("shl.b64 shr.u64 shr.s64"), d in wide(), b in one_of("2 31 33 %tid.x")),
        1 => code!("?mul.wide.{ty} {d}, {a}, {b}", ty in one_of("u32 s32"), d in wide(), a in register(), b in integer()),
        1 => code!("?cvt.{types} {d}, {a}", types in one_of("u64.u32 s64.s32"), d in wide(), a in register()),
        1 => code!("?cvt.u32.u64 {d}, {a}", d in register(), a in wide()),
        2 => code!("?{op}.rn.f32 {d}, {a}, {b}", op in one_of("add sub mul div"), d in float(), a in float(), b in float_value()),
        1 => code!("?fma.rn.f32 {d}, {a}, {b}, {c}", d in float(), a in float(), b in float_value(), c in float_value()),
        1 => code!("?cvt.rn.f32.s32 {d}, {a}", d in float(), a in register()),
        1 => code!("?cvt.rzi.s32.f32 {d}, {a}", d in register(), a in float()),
        4 => code!("?setp.{how}.{ty} {p}, {a}, {b}", how in one_of("eq ne lt ge"), ty in one_of("u32 s32"), p in predicate(), a in integer(), b in integer()),
        3 => code!("and.b32 %t#, {a}, {bits}; ?setp.ne.u32 {p}, %t#, 0", a in integer(), bits in 1..8, p in predicate()),
        1 => code!("?setp.lt.u64 {p}, {a}, {b}", p in predicate(), a in wide(), b in wide_value()),
        1 => code!("?setp.lt.f32 {p}, {a}, {b}", p in predicate(), a in float(), b in float_value()),
        1 => code!("?{op}.pred {p}, {a}, {b}", op in one_of("and or xor"), p in predicate(), a in predicate(), b in predicate()),
    ]
}

fn memory() -> impl Strategy<Value = String> {
    // Each sets `%i#`, an index in words.
    let anywhere = || {
        prop_oneof![
            code!("mad.lo.u32 %i#, %id, {stride}, {first}", stride in one_of("0 1 1 2 15"), first in 0..40),
            code!("sub.u32 %i#, {last}, %id", last in 255..300),
            code!("and.b32 %i#, {a}, 4095", a in register()),
        ]
    };
    let owned = || {
        prop_oneof![
            code!("add.u32 %i#, %id, {row}", row in one_of("0 256")),
            code!("mad.lo.u32 %i#, %id, 4, {first}", first in 1024..1026),
            code!("and.b32 %i#, {a}, 3; add.u32 %i#, %i#, %scattered", a in register()),
        ]
    };
    let local = prop_oneof![
        code!("mov.u32 %i#, {i}", i in 0..4),
        code!("and.b32 %i#, {a}, 3", a in register())
    ];
    let with = |space, base| move |index| (space, base, index);
    let writable = prop_oneof![
        3 => owned().prop_map(with("global", "%out")),
        2 => owned().prop_map(with("shared", "tile")),
        1 => local.prop_map(with("local", "frame")),
    ]
    .boxed();
    let input = anywhere().prop_map(with("global", "%in")).boxed();
    let access = |places: BoxedStrategy<(&'static str, &'static str, String)>, is_load: bool| {
        let part = select(
            &[("u32", 0), ("u32", 0), ("u32", 0), ("u16", 2), ("u8", 1), ("s8", 3), ("s16", 0)][..],
        );
        (places, part, register(), any::<bool>()).prop_map(
            move |((space, base, index), (ty, at), value, as_compiled)| {
                let (setup, address) = match as_compiled && space == "global" {
                    true => (
                        format!("mul.wide.u32 %o#, %i#, 4; add.u64 %a#, {base}, %o#; "),
                        format!("[%a# + {at}]"),
                    ),
                    false => (String::new(), format!("[{base} + %i#*4 + {at}]")),
                };
                match is_load {
                    true => format!("{index}; {setup}?ld.{space}.{ty} {value}, {address}"),
                    false => format!("{index}; {setup}?st.{space}.{ty} {address}, {value}"),
                }
            },
        )
    };
    prop_oneof![
        3 => access(input, true),
        5 => access(writable.clone(), true),
        6 => access(writable, false),
        1 => code!("and.b32 %i#, {a}, 63; ?red.global.add.u32 [%out + %i#*4 + {COUNTERS}], {b}", a in integer(), b in integer()),
        1 => code!("?st.global.u32 [%out + {COUNTERS} + {mark}*4], {mark}", mark in 64..72),
        2 => vector_access(),
        2 => atomic(owned().boxed()),
    ]
}

fn vector_access() -> impl Strategy<Value = String> {
    let vector = || {
        select(
            &[
                ("v4.u32", "{%r0, %r1, %r2, %r3}", 0),
                ("v4.u32", "{%r2, %r0, %r3, %r1}", 0),
                ("v2.u32", "{%r3, %r0}", 0),
                ("v2.u32", "{%r1, %r2}", 8),
                ("v2.u16", "{%r1, %r0}", 4),
                ("v4.u8", "{%r3, %r2, %r1, %r0}", 12),
            ][..],
        )
    };
    let own = select(
        &[
            ("global", "%out + %id*16 + 4096"),
            ("shared", "tile + %id*16 + 4096"),
            ("local", "frame"),
        ][..],
    );
    let owned =
        (own, vector(), any::<bool>()).prop_map(|((space, base), (ty, values, at), loads)| {
            if loads {
                format!("?ld.{space}.{ty} {values}, [{base} + {at}]")
            } else {
                format!("?st.{space}.{ty} [{base} + {at}], {values}")
            }
        });
    let input = (integer(), vector()).prop_map(|(index, (ty, values, at))| {
        format!("and.b32 %i#, {index}, 1023; ?ld.global.{ty} {values}, [%in + %i#*16 + {at}]")
    });
    prop_oneof![3 => owned, 1 => input]
}

/// A result is used only of a thread's own word. Each counter has one operation, which commutes.
fn atomic(owned: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    let place = || select(&[("global", "%out"), ("shared", "tile")][..]);
    let operation = one_of("add.u32 max.u32 min.s32 xor.b32 exch.b32");
    let update = (owned.clone(), place(), operation, register(), integer()).prop_map(
        |(index, (space, base), operation, old, value)| {
            format!("{index}; ?atom.{space}.{operation} {old}, [{base} + %i#*4], {value}")
        },
    );
    let swap = (owned, place(), register(), integer(), integer()).prop_map(
        |(index, (space, base), old, expected, new)| {
            format!("{index}; ?atom.{space}.cas.b32 {old}, [{base} + %i#*4], {expected}, {new}")
        },
    );
    let counter = select(&[("max.u32", COUNTERS + 512), ("xor.b32", COUNTERS + 576)][..]);
    let reduction = (counter, integer(), integer()).prop_map(|((operation, first), index, value)| {
        format!("and.b32 %i#, {index}, 15; ?red.global.{operation} [%out + %i#*4 + {first}], {value}")
    });
    prop_oneof![3 => update, 1 => swap, 2 => reduction]
}

/// Threads exchange values. Any of them may have exited, and a warp may lack its last lanes.
fn meeting() -> impl Strategy<Value = String> {
    // Each leaves the lanes that take part in `%m#`, and has the others jump to `apart#`.
    let members = || {
        prop_oneof![
            Just("setp.eq.u32 %all#, 0, 0; vote.sync.ballot.b32 %m#, %all#, 4294967295".to_owned()),
            code!("vote.sync.ballot.b32 %m#, {p}, 4294967295; @!{p} bra apart#", p in predicate()),
        ]
    };
    let vote = prop_oneof![
        code!("vote.sync.ballot.b32 {d}, {p}, %m#", d in register(), p in predicate()),
        code!("vote.sync.{how}.pred {d}, {p}, %m#", how in one_of("any all uni"), d in predicate(), p in predicate()),
    ];
    // A lane keeps only what came from a lane that took part.
    let modes = select(
        &[
            ("idx", "WARP_SZ-1", "mov.u32 %s#, %b#"),
            ("bfly", "WARP_SZ-1", "xor.b32 %s#, %laneid, %b#"),
            ("down", "WARP_SZ-1", "add.u32 %s#, %laneid, %b#"),
            ("up", "0", "sub.u32 %s#, %laneid, %b#"),
        ][..],
    );
    let shuffle = (modes, integer(), register(), register()).prop_map(|((mode, clamp, source), by, value, into)| {
        format!(
            "and.b32 %b#, {by}, WARP_SZ-1; shfl.sync.{mode}.b32 %v#, {value}, %b#, {clamp}, %m#; {source};
            shr.u32 %s#, %m#, %s#; and.b32 %s#, %s#, 1; setp.ne.u32 %has#, %s#, 0; @%has# mov.u32 {into}, %v#"
        )
    });
    let place = select(&[("global", "%out"), ("shared", "tile")][..]);
    let mail = (place, register(), integer(), register()).prop_map(
        |((space, base), value, from, into)| {
            format!(
                "st.{space}.u32 [{base} + %id*4 + {MAILBOXES}], {value}; bar.sync 0;
            rem.u32 %i#, {from}, %ntid.x; mad.lo.u32 %i#, %ctaid.x, %ntid.x, %i#;
            ld.{space}.u32 {into}, [{base} + %i#*4 + {MAILBOXES}]; bar.sync 0"
            )
        },
    );
    prop_oneof![
        code!("{members}; {vote}; apart#:", members in members(), vote in vote),
        code!("{members}; {shuffle}; apart#:", members in members(), shuffle in shuffle),
        mail,
    ]
}

fn body(longest: usize) -> impl Strategy<Value = Body> {
    let call = code!(
        "setp.ne.u32 %c#, %depth, 0; ?and.pred %c#, %c#, {p}; sub.u32 %d#, %depth, 1; @%c# call ({d}), f{f}, ({a}, %d#, %in, %out)",
        d in register(), f in 0..2, a in integer(), p in predicate()
    );
    let definition = code!("{op}.u32 %once#, {a}, {b}", op in one_of("add mul.lo"), a in prop_oneof![invariant(), register()], b in invariant());
    let leave = code!("mov.u32 %result, {a}; @{p} {how}", a in register(), p in predicate(), how in one_of("ret ret exit"));
    let distance = || 0..12_usize;
    let any_guard = prop_oneof![
        20 => arithmetic().prop_map(Statement::Plain),
        10 => memory().prop_map(Statement::Plain),
        3 => call.prop_map(Statement::Plain),
        1 => leave.prop_map(Statement::Plain),
        3 => definition.prop_map(Statement::Define),
        3 => (distance(), register()).prop_map(|(nth, into)| Statement::Use(nth, into)),
        1 => (integer(), [distance(), distance(), distance(), distance()]).prop_map(|(by, to)| Statement::Switch(by, to)),
    ];
    let branch = prop_oneof![3 => distance().prop_map(Statement::Forward), 2 => distance().prop_map(Statement::Backward)];
    let guard = || one_of("%p0 %p1 %p2 !%p0 !%p1 !%p2");
    let statement = prop_oneof![4 => (option::weighted(0.2, guard()), any_guard), 1 => (option::weighted(0.8, guard()), branch)];
    collection::vec(statement, 0..longest)
}

pub fn program() -> impl Strategy<Value = Program> {
    let threads = select(&[1, 5, 32, 32, 33, 64, 64, 80][..]);
    let fuel =
        select(&["mov.u32 %fuel, 3", "and.b32 %fuel, %r0, 3", "and.b32 %fuel, %tid.x, 5"][..]);
    let meetings = || collection::vec(meeting(), 0..4);
    let kernel = prop_oneof![
        collection::vec((body(50), meetings()), 1),
        collection::vec((body(20), meetings()), 2..5),
    ];
    (1..4_u32, threads, fuel, any::<bool>(), kernel, [body(14), body(14)]).prop_map(
        |(blocks, threads, fuel, ends_with_barrier, kernel, functions)| Program {
            blocks,
            threads,
            fuel,
            ends_with_barrier,
            kernel,
            functions,
        },
    )
}

/// Instructions and labels, separated by `;`. Its own names are numbered from `first`.
fn lower(body: &Body, first: usize) -> String {
    let end = first + body.len();
    let defined: Vec<_> =
        (first..end).filter(|&at| matches!(body[at - first].1, Statement::Define(_))).collect();
    let mut code: String =
        defined.iter().map(|at| format!("setp.ne.u32 %has{at}, 0, 0;")).collect();
    for (at, (guard, statement)) in (first..).zip(body) {
        let ahead = |distance: usize| format!("L{}", end.min(at + 1 + distance));
        let text = match statement {
            Statement::Plain(text) => text.clone(),
            Statement::Define(text) => format!("?{text}; ?setp.eq.u32 %has#, 0, 0"),
            Statement::Use(_, _) if defined.is_empty() => String::new(),
            Statement::Use(nth, into) => {
                format!("@%has{0} add.u32 {into}, {into}, %once{0}", defined[nth % defined.len()])
            }
            Statement::Forward(distance) => format!("?bra {}", ahead(*distance)),
            Statement::Backward(distance) => format!(
                "setp.ne.u32 %c#, 0, 0; ?setp.ne.u32 %c#, %fuel, 0; @%c# sub.u32 %fuel, %fuel, 1; @%c# bra L{}",
                at.saturating_sub(*distance).max(first)
            ),
            Statement::Switch(by, to) => {
                format!("and.b32 %t#, {by}, 3; ?brx.idx %t#, {{{}}}", to.map(ahead).join(", "))
            }
        };
        let guard = guard.as_ref().map_or_else(String::new, |guard| format!("@{guard} "));
        code += &format!("L{at}:; {};", text.replace('?', &guard).replace('#', &at.to_string()));
    }
    format!("{code} L{end}:;")
}

fn lower_kernel(kernel: &[(Body, Vec<String>)]) -> String {
    let mut code = String::new();
    for ((body, meetings), first) in kernel.iter().zip((0..).step_by(100)) {
        code += &lower(body, first);
        for (meeting, number) in meetings.iter().zip(first + body.len()..) {
            code += &format!("{};", meeting.replace('#', &number.to_string()));
        }
    }
    code
}

const PROLOGUE: &str = "
    mad.lo.u32 %id, %ctaid.x, %ntid.x, %tid.x; mul.lo.u32 %scattered, %id, 148; and.b32 %scattered, %scattered, 1023;
    add.u32 %scattered, %scattered, 2048; mov.u32 %result, %seed; mov.u32 %r0, %seed; mov.u32 %r1, %tid.x;
    mov.u32 %r2, 7; mul.hi.u32 %r3, %id, 2654435761; mul.wide.u32 %w0, %r0, 2654435761; mov.u64 %w1, 5;
    cvt.rn.f32.s32 %f0, %r1; mov.f32 %f1, 1.5; setp.lt.u32 %p0, %laneid, 11; setp.lt.s32 %p1, %r0, 0;
    setp.ne.u32 %p2, %ctaid.x, 1; st.local.u32 [frame], 1; st.local.u32 [frame + 4], %r0;
    st.local.u32 [frame + 8], %r1; st.local.u32 [frame + 12], 4;";

const CLEAR_SHARED: &str = "
    st.shared.u32 [tile + %id*4], 0; st.shared.u32 [tile + %id*4 + 1024], 0; st.shared.u64 [tile + %id*16 + 4096], 0;
    st.shared.u64 [tile + %id*16 + 4104], 0; st.shared.u64 [tile + %scattered*4], 0;
    st.shared.u64 [tile + %scattered*4 + 8], 0;";

/// Folds everything that a call could have damaged into `%result`.
const DIGEST: &str = "
    ld.local.u32 %word, [frame]; mad.lo.u32 %result, %word, 31, %r0; ld.local.u32 %word, [frame + 4];
    mad.lo.u32 %result, %result, 31, %word; ld.local.u32 %word, [frame + 8]; mad.lo.u32 %result, %result, 31, %word;
    ld.local.u32 %word, [frame + 12]; mad.lo.u32 %result, %result, 31, %word;
    ld.shared.u32 %word, [tile + %id*4]; mad.lo.u32 %result, %result, 31, %word;
    ld.shared.u32 %word, [tile + %id*16 + 4096]; mad.lo.u32 %result, %result, 31, %word;
    ld.shared.u32 %word, [tile + %scattered*4]; mad.lo.u32 %result, %result, 31, %word;
    cvt.u32.u64 %word, %w0; mad.lo.u32 %result, %result, 31, %word; mad.lo.u32 %result, %result, 31, %r1;
    mad.lo.u32 %result, %result, 31, %r2; mad.lo.u32 %result, %result, 31, %r3;";

impl Program {
    /// Each function's name and lines, the kernel last. A line is a label or an instruction.
    pub fn code(&self) -> [(&'static str, Vec<String>); 3] {
        let fuel = self.fuel;
        let function = |body| format!("{PROLOGUE} {fuel}; {} {DIGEST}", lower(body, 0));
        let mut kernel = format!(
            "mov.u64 %in, in; mov.u64 %out, out; mov.u32 %depth, 2; mad.lo.u32 %seed, %tid.x, 2654435761, %ctaid.x;
            {PROLOGUE} {CLEAR_SHARED} st.shared.u32 [tile + %id*4 + {MAILBOXES}], 0; {fuel}; {} {}",
            lower_kernel(&self.kernel),
            if self.ends_with_barrier { "bar.sync 0;" } else { "" }
        );
        kernel += &format!("{DIGEST} mov.u32 %r0, %result;");
        // `min` turns a NaN, whose bits are not specified, into a number.
        kernel += "min.f32 %f0, %f0, 1e30; min.f32 %f1, %f1, 1e30;";
        for (result, at) in
            ["u64 %w0", "u64 %w1", "u32 %r0", "u32 %r1", "u32 %r2", "u32 %r3", "f32 %f0", "f32 %f1"]
                .iter()
                .zip(0..)
        {
            kernel += &format!(
                "st.global.{} [%out + %id*64 + {}], {};",
                &result[..3],
                RESULTS + 8 * at,
                &result[4..]
            );
        }
        let lines = |code: String| {
            code.split(';')
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .map(str::to_owned)
                .collect()
        };
        [
            ("f0", lines(function(&self.functions[0]))),
            ("f1", lines(function(&self.functions[1]))),
            ("main", lines(kernel)),
        ]
    }

    pub fn source(&self) -> String {
        let mut source = format!(".shared .align 16 .b8 tile[{TILE_BYTES}];\n");
        for (name, lines) in self.code() {
            source += &match name {
                "main" => ".kernel main(.ptr in, .ptr out) {\n".to_owned(),
                _ => format!(
                    ".func (.u32 %result) {name}(.u32 %seed, .u32 %depth, .u64 %in, .u64 %out) {{\n"
                ),
            };
            source += "    .local .align 16 .u32 frame[4];\n";
            source.extend(lines.iter().map(|line| {
                if line.ends_with(':') { format!("{line}\n") } else { format!("    {line};\n") }
            }));
            source += "}\n";
        }
        source += &format!(".buffer in = u32[{INPUT_WORDS}] iota 0, {INPUT_STEP};\n");
        source += &format!(".buffer out = u32[{}] fill 0;\n", OUT_BYTES / 4);
        source + &format!(".launch main<<<{}, {}>>>(in, out);\n", self.blocks, self.threads)
    }
}

/// A failure prints a file that `warpstep run` takes.
impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\n{}", self.source())
    }
}
