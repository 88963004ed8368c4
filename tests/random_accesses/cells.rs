//! Cells of every width, in every space.

use proptest::prelude::*;
use proptest::sample::select;
use warpstep::{Launch, Program};

use super::{both_ways_agree, guard, numbered, offset};
use crate::harness::seeded;

/// A type, its size, and the registers of a cell.
const CELLS: [(&str, u32, &str); 11] = [
    ("u8", 1, "%v"),
    ("s8", 1, "%v"),
    ("u16", 2, "%v"),
    ("s16", 2, "%v"),
    ("s32", 4, "%v"),
    ("v4.u8", 4, "{%v, %x, %y, %z}"),
    ("v2.s16", 4, "{%v, %x}"),
    ("u64", 8, "%l"),
    ("v2.u32", 8, "{%x, %v}"),
    ("v4.u32", 16, "{%v, %x, %y, %z}"),
    ("v2.u64", 16, "{%l, %m}"),
];

/// An operation, its size, and its operands after the address.
const ATOMICS: [(&str, u32, &str, &str); 6] = [
    ("add.u32", 4, "%v", "%sum"),
    ("max.s32", 4, "%v", "%sum"),
    ("exch.b32", 4, "%v", "%sum"),
    ("inc.u32", 4, "%v", "5"),
    ("cas.b32", 4, "%v", "%v, %sum"),
    ("add.u64", 8, "%l", "%m"),
];

/// Mixes what was loaded into the sum, and gives the next store other values.
const STIR: &str = "cvt.u32.u64 %h, %l; mad.u32 %sum, %sum, 31, %h; shr.u64 %k, %m, 32;
    cvt.u32.u64 %h, %k; xor.b32 %sum, %sum, %h; mad.u32 %sum, %sum, 31, %v;
    mad.u32 %sum, %x, 7, %sum; mad.u32 %sum, %y, 11, %sum; mad.u32 %sum, %z, 13, %sum;
    add.u32 %v, %v, %sum; xor.b32 %x, %x, %sum; mad.wide.u32 %m, %sum, %sum, %l; add.u64 %l, %l, %m;";

/// The code that comes before an access, its space and its address.
fn place(spaces: &'static [&'static str]) -> impl Strategy<Value = [String; 3]> {
    (select(spaces), any::<bool>(), prop::bool::weighted(0.25)).prop_map(
        |(space, second, generic)| {
            let array = match space {
                "global" => ["a", "b"][usize::from(second)],
                "shared" => ["s", "t"][usize::from(second)],
                _ => space,
            };
            match generic {
                true => [format!("cvta.{space}.u64 %p#, in_{array};"), String::new(), "%p#".into()],
                false => [String::new(), format!(".{space}"), format!("in_{array}")],
            }
        },
    )
}

fn access() -> impl Strategy<Value = String> {
    let load = (place(&["global", "global", "shared", "local", "const"]), select(&CELLS)).prop_map(
        |([before, space, array], (ty, size, cell))| {
            (before, size, format!("ld{space}.{ty} {cell}, [{array} + %at]"))
        },
    );
    let store = (place(&["global", "global", "shared", "local"]), select(&CELLS)).prop_map(
        |([before, space, array], (ty, size, cell))| {
            (before, size, format!("st{space}.{ty} [{array} + %at], {cell}"))
        },
    );
    let atomic = (place(&["global", "shared"]), select(&ATOMICS), any::<bool>()).prop_map(
        |([before, space, array], (operation, size, old, operands), is_used)| {
            let old = if is_used { old } else { "%unused#" };
            (before, size, format!("atom{space}.{operation} {old}, [{array} + %at], {operands}"))
        },
    );
    (offset(), guard(), prop_oneof![3 => load, 3 => store, 2 => atomic]).prop_map(
        |(offset, guard, (before, size, access))| {
            // The offsets are for words, and a few are misaligned on purpose.
            format!(
                "{offset} mul.s32 %at, %at, {size}; shr.s32 %at, %at, 2; {guard} {before}
                @%on {access};\n{STIR}\n"
            )
        },
    )
}

proptest! {
    #![proptest_config(seeded::config(2, 512))]

    #[test]
    fn results_counters_and_faults_are_the_same(
        accesses in prop::collection::vec(access(), 1..5).prop_map(numbered),
        threads in 20..97_u32,
    ) {
        let has_locals = accesses.contains("in_local");
        let program = Program::assemble(&format!(
            ".const .u32 in_const[8200] = {{{constants}}};
            .kernel k(.ptr in_a, .ptr in_b, .ptr out) {{
                .shared .align 16 .u32 in_s[6000]; .shared .align 16 .u32 in_t[4000];
                .local .align 16 .u32 in_local[{locals}];
                and.b32 %column, %tid.x, 15; shr.s32 %row, %tid.x, 4; mov.u32 %sum, %tid.x;
                mov.u32 %v, 1; mov.u32 %x, 2; mov.u32 %y, 3; mov.u32 %z, 4;
                mov.u64 %l, 5; mov.u64 %m, 6; mov.s32 %n, 0;
            again:
                {accesses}
                add.s32 %n, %n, 1; setp.lt.s32 %more, %n, 7; @%more bra again;
                mov.s32 %at, %tid.x;
            gather:
                ld.shared.u32 %v, [in_s + %at*4]; ld.shared.u32 %x, [in_t + %at*4];
                mad.u32 %sum, %sum, 31, %v; xor.b32 %sum, %sum, %x;
                add.s32 %at, %at, %ntid.x; setp.lt.s32 %more, %at, 2400; @%more bra gather;
                st.global.u32 [out + %tid.x*4], %sum;
            }}
            .buffer a = u32[8192] random 1; .buffer b = u32[3000] random 2; .buffer out = u32[96];",
            constants = (0..2000_u32).map(|at| at.wrapping_mul(0x9e37_79b9).to_string()).collect::<Vec<_>>().join(", "),
            locals = if has_locals { 2400 } else { 1 },
        )).unwrap();
        both_ways_agree(&program, &Launch::new("k", 2, threads).buffer("a").buffer("b").buffer("out"))?;
    }
}

#[test]
fn a_fixed_place_in_a_frame_is_checked_like_any_other() {
    for offset in [-4, 0, 2, 4, 8, 12, 16] {
        let program = Program::assemble(&format!(
            ".func (.u32 %r) keep(.u32 %x) {{
                .local .align 8 .u32 own[4];
                st.local.v2.u32 [own + {offset}], {{%x, 7}}; ld.local.u32 %r, [own + 8];
            }}
            .kernel k(.ptr out) {{
                .local .u32 first[3];
                st.local.u32 [first + 8], 5; call (%v), keep, (%tid.x);
                ld.local.u32 %w, [first + 8]; add.u32 %v, %v, %w;
                st.global.u32 [out + %tid.x*4], %v;
            }}
            .buffer a = u32[1]; .buffer b = u32[1]; .buffer out = u32[32];"
        ))
        .unwrap();
        both_ways_agree(&program, &Launch::new("k", 1, 32).buffer("out")).unwrap();
    }
}
