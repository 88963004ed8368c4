//! The checker's quick screen, against the full check that an observed launch always gets.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use warpstep::{Device, Launch, Options, Program};

use crate::harness::seeded;

fn one_of(choices: &[(u32, &'static str)]) -> impl Strategy<Value = &'static str> + use<> {
    let repeated = choices.iter().flat_map(|&(weight, choice)| vec![choice; weight as usize]);
    prop::sample::select(repeated.collect::<Vec<_>>())
}

fn guard() -> impl Strategy<Value = &'static str> {
    one_of(&[(6, ""), (1, "@%odd"), (1, "@%first_warp"), (2, "@%leader"), (1, "@%first_block")])
}

/// Each thread has `stride` bytes of each array. It goes to its own, or to another thread's.
fn address(array: &'static str, stride: u32) -> impl Strategy<Value = String> {
    let owners = one_of(&[
        (12, "%tid.x"),
        (3, "%mate"),
        (3, "%far"),
        (1, "%pair"),
        (1, "%zero"),
        (1, "%n"),
        (1, "%column"),
        (1, "%row"),
        (1, "%later"),
    ]);
    let blocks = one_of(&[(10, "%own_block"), (1, "%other_block"), (1, "%zero")]);
    (owners, blocks).prop_map(move |(owner, block)| match array {
        "s" | "t" => format!("{array} + {owner}*{stride}"),
        "l" => "l".into(),
        _ => format!("{array} + {block} + {owner}*{stride}"),
    })
}

fn access(stride: u32) -> impl Strategy<Value = String> {
    let arrays = one_of(&[(3, "s"), (1, "t"), (3, "a"), (2, "fresh"), (1, "l")]);
    let places = arrays.prop_flat_map(move |array| (Just(array), address(array, stride)));
    let forms = one_of(&[
        (6, "ld.SPACE.u32 %v, [AT]"),
        (1, "ld.SPACE.u32 %steers, [AT]"),
        (2, "ld.SPACE.u8 %v, [AT + 1]"),
        (1, "ld.SPACE.v4.u32 {%v, %w, %x, %y}, [AT]"),
        (6, "st.SPACE.u32 [AT], %sum"),
        (1, "st.SPACE.u32 [AT], 7"),
        (1, "st.SPACE.u32 [AT + 4], %sum"),
        (1, "st.SPACE.u8 [AT + 1], %sum"),
        (1, "st.SPACE.u16 [AT + 2], %sum"),
        (1, "st.SPACE.v2.u32 [AT], {%v, %w}"),
        (2, "st.SPACE.v4.u32 [AT], {%sum, %v, %sum, %v}"),
        (1, "red.SPACE.add.u32 [AT], 1"),
        (1, "red.cta.SPACE.add.u32 [AT], 1"),
        (1, "atom.SPACE.max.u32 %v, [AT], %sum"),
        (1, "ld.volatile.SPACE.u32 %steers, [AT]"),
        (1, "ld.acquire.gpu.SPACE.u32 %v, [AT]"),
        (1, "st.release.gpu.SPACE.u32 [AT], %sum"),
    ]);
    let forms = forms.prop_filter("it fits", move |form| stride == 16 || !form.contains("SPACE.v"));
    (guard(), places, forms).prop_map(|(guard, (array, at), form)| {
        let space = match array {
            "s" | "t" => "shared",
            "l" => "local",
            _ => "global",
        };
        let is_plain = form.starts_with("ld.SPACE") || form.starts_with("st.SPACE");
        let form = if array == "l" && !is_plain { "st.SPACE.u32 [AT], %sum" } else { form };
        format!("{guard} {};", form.replace("SPACE", space).replace("AT", &at))
    })
}

fn statement(stride: u32) -> impl Strategy<Value = String> {
    let others = one_of(&[
        (8, "bar.sync 0;"),
        (4, "bar.warp.sync -1;"),
        (1, "@%odd bar.warp.sync 0xaaaaaaaa;"),
        (1, "@%first_warp bar.sync 1, 32;"),
        (1, "membar.gl;"),
        (1, "cp.async.commit_group;"),
        (1, "cp.async.wait_group 1;"),
        (2, "cp.async.wait_all;"),
        (3, "mad.u32 %sum, %sum, 31, %v;"),
        (1, "shfl.sync.bfly.b32 %v, %v, 1, 31, -1;"),
        (1, "@%odd shfl.sync.bfly.b32 %v, %v, 1, 31, 0xaaaaaaaa;"),
        (1, "@%odd mov.u32 %seldom, 1; add.u32 %v, %v, %seldom;"),
        (1, "@%first_warp exit;"),
        (1, "ld.global.nc.u32 %v, [a + %own_block + %tid.x*4];"),
        (1, "selp.u32 %w, %v, 1, %leader;"),
    ]);
    let copy =
        (address("s", stride), address("a", stride), one_of(&[(1, ""), (2, "cp.async.wait_all;")]))
            .prop_map(|(to, from, wait)| {
                format!("cp.async.ca.shared.global [{to}], [{from}], 4; {wait}")
            });
    let skipped = access(stride).prop_map(|access| format!("@%odd bra past#; {access} past#:"));
    prop_oneof![12 => access(stride), 9 => others.prop_map(String::from), 1 => copy, 1 => skipped]
}

/// Of the arrays, `s` and `a` start defined.
fn kernel(name: &'static str) -> impl Strategy<Value = String> {
    let statements = |stride| prop::collection::vec(statement(stride), 1..7);
    (prop_oneof![statements(16), statements(4)], 1..3).prop_map(move |(statements, turns)| {
        let numbered = |(number, text): (usize, &String)| text.replace('#', &number.to_string());
        let body: Vec<_> = statements.iter().enumerate().map(numbered).collect();
        format!(
            ".kernel {name}(.ptr a, .ptr fresh) {{
                .shared .align 16 .u32 s[280]; .shared .align 16 .u32 t[280]; .local .align 16 .u32 l[4];
                xor.b32 %mate, %tid.x, 1; xor.b32 %far, %tid.x, 32; and.b32 %pair, %tid.x, 62;
                and.b32 %column, %tid.x, 15; shr.u32 %row, %tid.x, 4; add.u32 %later, %tid.x, 5;
                mul.u32 %own_block, %ctaid.x, 1024; xor.b32 %other_block, %own_block, 1024;
                setp.ne.u32 %odd, %pair, %tid.x; setp.lt.u32 %first_warp, %tid.x, 32;
                setp.eq.u32 %leader, %tid.x, 0; setp.eq.u32 %first_block, %ctaid.x, 0;
                mov.u32 %zero, 0; mov.u32 %n, 0; mov.u32 %v, 1; mov.u32 %w, 2; mov.u32 %steers, 3;
                add.u32 %sum, %own_block, %tid.x;
                st.shared.v4.u32 [s + %tid.x*16], {{%v, %v, %v, %v}};
                bar.sync 0;
            again:
                {}
                add.u32 %n, %n, 1; setp.lt.u32 %more, %n, {turns}; @%more bra again;
                setp.eq.u32 %never, %steers, 0x12345678; @%never bra again;
            }}\n",
            body.join("\n")
        )
    })
}

#[test]
fn the_screen_changes_no_finding_and_no_result() {
    let passed = Cell::new(0);
    let failed = Cell::new(0);
    // The second launch shows what the checker remembers of the first.
    let cases = (kernel("first"), kernel("second"), prop::option::weighted(0.2, 1..9_u64));
    let verdict =
        TestRunner::new(seeded::config(1, 1024)).run(&cases, |(first, second, shuffle)| {
            let buffers = ".buffer a = u32[1100] random 1; .buffer fresh = u32[1100];";
            let program = Program::assemble(&[&first, &second, buffers].concat()).unwrap();
            let [screened, full] = [false, true].map(|is_observed| {
                let mut options = Options::default();
                options.shuffle = shuffle;
                let mut device = Device::new(&program.clone().with_options(options)).unwrap();
                ["first", "second"].map(|name| {
                    let launch = Launch::new(name, 3, 64).buffer("a").buffer("fresh").checked();
                    let report = match is_observed {
                        true => device.observe(&launch, |_| {}).unwrap(),
                        false => device.launch(&launch).unwrap(),
                    };
                    let results = ["a", "fresh"].map(|name| device.read::<u32>(name).unwrap());
                    let all: Vec<_> =
                        report.findings.iter().chain(report.warnings()).cloned().collect();
                    (all, report.launches[0].counters, results)
                })
            });
            for (screened, full) in screened.iter().zip(&full) {
                prop_assert_eq!((&screened.0, screened.1), (&full.0, full.1));
                prop_assert!(screened.2 == full.2, "the results differ");
                let count = if full.0.is_empty() { &passed } else { &failed };
                count.update(|count| count + 1);
            }
            Ok(())
        });
    verdict.unwrap_or_else(|failure| panic!("{failure}"));
    let (passed, failed) = (passed.get(), failed.get());
    assert!(passed > failed / 4 && failed > passed / 4, "{passed} passed, and {failed} failed");
}
