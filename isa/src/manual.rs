//! The two pages of the manual that derive from the instruction table.

use crate::unsupported::FEATURES;
use crate::{Definition, Special, groups};

const GENERATED: &str = "<!-- Made from the instruction table in isa/. To refresh: UPDATE_DOCS=1 cargo test -p warpstep-isa -->\n\n";

const INTRODUCTION: &str = "\
# Instruction set

Every instruction that warpstep runs: PTX up to sm_90, less [what is out of scope](#out-of-scope).
To start with, the [mini-ISA](mini-isa.md) is enough. `warpstep isa OPCODE` prints one entry.

The destination comes first. `{.x}` is optional and `.{x,y}` is a choice. Modifiers may come in any
order; types keep theirs. Any instruction may have a guard, `@%p` or `@!%p`.

| Word | Stands for |
|---|---|
| `.int` | `.u16` `.u32` `.u64` `.s16` `.s32` `.s64` |
| `.bits` | `.b16` `.b32` `.b64` |
| `.half` | `.f16` `.bf16`, and the pairs `.f16x2` `.bf16x2` |
| `.type` | Any of those that makes sense, `.f32` or `.f64`; in memory also `.b8` `.u8` `.s8` |
| `.space` | `.global` `.shared` `.local` `.const` `.param` |
| `.rnd` | Round to nearest even `.rn`, to zero `.rz`, down `.rm` or up `.rp` |
| `.irnd` | The same, to an integer: `.rni` `.rzi` `.rmi` `.rpi` |
| `.ftz` | Subnormal inputs and results count as zero; not for `.f64` or `.bf16` |
| `.sat` | Clamp an integer to its type's range, or a float to [0, 1] with NaN as 0 |
| `.relu` | A negative result becomes 0 |
| `.scope` | `.cta` (the block), `.gpu` or `.sys` |
| `.hints` | Cache, eviction and prefetch hints, which change no result. `.L2::cache_hint` adds a last operand, the policy |

In `.sasm`, integer `mul` and `mad` default to `.lo`, and float `fma`, `mad`, `div`, `sqrt` and `rcp`
to `.rn`.
";

const MINI_INTRODUCTION: &str = "\
# The mini-ISA

These instructions are enough to write real kernels, and they are spelled as in PTX. The
[reference](isa.md) has all their modifiers, and the other instructions.

The destination comes first, and the last dotted word is the type: `.u32` or `.s32` for an unsigned
or signed integer, `.f32` for a float, `.b32` for plain bits, `.pred` for true or false. Numbers also
come in 64 bits. A guard, `@%p` or `@!%p`, runs an instruction only in the lanes where it holds.

| Example | Meaning |
|---|---|
";

/// The reference for every instruction, as Markdown.
pub fn manual() -> String {
    let mut page = format!("{GENERATED}{INTRODUCTION}\n| Family | Instructions |\n|---|---|\n");
    for group in groups() {
        let link = |d: &Definition| format!("[{0}](#{0})", d.opcode);
        let links: Vec<_> = group.definitions.iter().map(link).collect();
        page += &format!("| {} | {} |\n", group.title, links.join(" "));
    }
    for group in groups() {
        page += &format!("\n## {}\n", group.title);
        for Definition { opcode, syntax, summary, example, .. } in group.definitions {
            page += &format!("\n### {opcode}\n\n```\n{syntax}\n```\n\n");
            page += &format!("{summary}\n\nExample: `{example}`\n");
        }
    }
    page += "\n## Special registers\n\n| Register | Type | Holds |\n|---|---|---|\n";
    for special in Special::ALL {
        page +=
            &format!("| `{}` | `.{}` | {} |\n", special.name(), special.ty(), special.summary());
    }
    page +=
        "\n## Out of scope\n\nA kernel that can reach one of these is refused before it runs.\n\n";
    page += "| Feature | Opcodes and modifiers |\n|---|---|\n";
    for feature in FEATURES {
        page += &format!("| {} | `{}` |\n", feature.name, feature.patterns.join("` `"));
    }
    page
}

/// The one-page summary of the mini-ISA, as Markdown.
pub fn mini_manual() -> String {
    let mut page = format!("{GENERATED}{MINI_INTRODUCTION}");
    for group in groups().iter().filter(|group| group.definitions.iter().any(|d| d.mini)) {
        page += &format!("| **{}** | |\n", group.title);
        for definition in group.definitions.iter().filter(|definition| definition.mini) {
            let summary = definition.summary;
            let first_sentence = summary.find(". ").map_or(summary, |end| &summary[..=end]);
            page += &format!("| `{}` | {first_sentence} |\n", definition.example);
        }
    }
    page +=
        "\nA thread learns where it is from special registers. `.x` may also be `.y` or `.z`.\n\n";
    page += "| Register | Holds |\n|---|---|\n";
    use Special::{CtaidX, LaneId, NctaidX, NtidX, TidX, WarpId};
    for special in [TidX, NtidX, CtaidX, NctaidX, LaneId, WarpId] {
        page += &format!("| `{}` | {} |\n", special.name(), special.summary());
    }
    page
}
