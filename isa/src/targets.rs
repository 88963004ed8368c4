//! The first GPU that has each form.

use crate::{Modifiers, Opcode};

/// No form is said to need an older target than `sm_52`.
pub const OLDEST_GPU: u32 = 52;

/// A target, and what needs it: an instruction with all the words of one pattern. In a pattern,
/// `a|b` is either word. Rare forms are given a target that is surely new enough.
const NEEDS: &[(u32, &[&str])] = &[
    (53, &["add|sub|mul|fma|neg|abs|set|setp f16|f16x2"]),
    (60, &["atom|red f64|cta|gpu|sys"]),
    (61, &["dp2a|dp4a"]),
    (
        70,
        &[
            "match|nanosleep|fence|bmsk|szext|relaxed|acquire|release|acq_rel|proxy|b128",
            "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate",
            "atom|red b16|f16|f16x2",
            "lop3 and|or",
            "cvta|isspacep param",
        ],
    ),
    (75, &["tanh|ldmatrix|movmatrix|wmma|mma|pack|L2::64B|L2::128B", "ex2 f16|f16x2"]),
    (
        80,
        &[
            "bf16|bf16x2|tf32|redux|cp|mbarrier|createpolicy|applypriority|discard|NaN|relu|satfinite",
            "L2::cache_hint|L2::256B|L2::evict_normal|L2::evict_first|L2::evict_last",
            "min|max f16|f16x2",
            "cvt f16x2",
            "mma m16n8k16|m16n8k32|m16n8k64|m16n8k128|m16n8k256|and",
            "mma|wmma f64",
        ],
    ),
    (86, &["xorsign"]),
    (89, &["e4m3|e5m2|e4m3x2|e5m2x2"]),
    (
        90,
        &[
            "elect|stmatrix|griddepcontrol|u16x2|s16x2",
            "add|sub|mul|set|setp|ex2|tanh|atom|red|cvt bf16|bf16x2",
            "atom|red v2|v4|v8",
            "min|max relu",
            "cvt rn|rz tf32",
            "mma f64 m16n8k4|m16n8k8|m16n8k16",
            "fence async",
            "bulk|cluster|shared::cluster|try_wait|expect_tx|complete_tx",
            "mbarrier relaxed",
            "atom b128",
        ],
    ),
    (
        100,
        &[
            "f32x2",
            "add|sub|fma f32 f16|bf16",
            "ld|st v8 b32|u32|s32|f32",
            "ld|st v4 b64|u64|s64|f64",
        ],
    ),
];

pub(crate) fn first_gpu(opcode: Opcode, modifiers: &Modifiers, operands: usize) -> u32 {
    match (opcode, operands) {
        (Opcode::Min | Opcode::Max, 4) => return 100,
        (Opcode::Mbarrier, 3) if modifiers.has("arrive") || modifiers.has("arrive_drop") => {
            return if modifiers.has("noComplete") { 80 } else { 90 };
        }
        _ => {}
    }
    let has =
        |choices: &str| choices.split('|').any(|word| word == opcode.name() || modifiers.has(word));
    let applies = |patterns: &[&str]| patterns.iter().any(|pattern| pattern.split(' ').all(has));
    NEEDS.iter().rev().find(|(_, patterns)| applies(patterns)).map_or(OLDEST_GPU, |row| row.0)
}
