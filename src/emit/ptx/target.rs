//! The oldest target that has what a module uses, so that the PTX runs on the most GPUs.

use warpstep_isa::{Action, Members};

use crate::diagnostic::{Diagnostic, Fallible};
use crate::ir::{Instruction, Module};

const OLDEST: u32 = 52;
/// From here on, shuffles and votes must name their lanes.
const VOLTA: u32 = 70;

/// A target, and what needs it: an instruction with all the words of one pattern. In a pattern,
/// `a|b` is either word. Rare forms are given a target that is surely new enough.
const NEEDS: &[(u32, &[&str])] = &[
    (53, &["add|sub|mul|fma|neg|abs|set|setp f16|f16x2"]),
    (60, &["atom|red f64|cta|gpu|sys"]),
    (61, &["dp2a|dp4a"]),
    (
        70,
        &[
            "match|nanosleep|fence|bmsk|szext|relaxed|acquire|release|acq_rel|proxy",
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
            "bf16|bf16x2|tf32|redux|cp|createpolicy|applypriority|discard|NaN|relu|satfinite",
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
        ],
    ),
];

fn needed(mnemonic: &str) -> u32 {
    let has = |choices: &str| choices.split('|').any(|one| mnemonic.split('.').any(|w| w == one));
    let applies = |patterns: &[&str]| patterns.iter().any(|pattern| pattern.split(' ').all(has));
    NEEDS.iter().rev().find(|(_, patterns)| applies(patterns)).map_or(OLDEST, |row| row.0)
}

fn names_no_lanes(instruction: &Instruction) -> bool {
    matches!(instruction.action(), Action::Collective(work) if work.members == Members::Active)
}

pub fn header(module: &Module) -> Fallible<String> {
    let code = || module.functions.iter().flat_map(|function| &function.code);
    let spellings: rustc_hash::FxHashSet<_> =
        code().map(|instruction| module.sources.text(instruction.mnemonic)).collect();
    let declared = module.functions.iter().filter_map(|function| function.target);
    let target = spellings.into_iter().map(needed).chain(declared).fold(OLDEST, u32::max);
    if let Some(old) = code().find(|instruction| target >= VOLTA && names_no_lanes(instruction)) {
        let message = format!("the rest of the file needs sm_{target}, which lacks this form");
        return Err(Diagnostic::at(old.mnemonic, message).help("add `.sync` and a mask of lanes"));
    }
    let version = match target {
        ..VOLTA => "7.8",
        VOLTA..=90 => "8.5",
        _ => "8.8",
    };
    Ok(format!(".version {version}\n.target sm_{target}\n.address_size 64\n"))
}
