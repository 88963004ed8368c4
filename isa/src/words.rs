//! The modifiers that an instruction's syntax allows, for an editor to offer.

use crate::Definition;

const TYPES: &str = "u32 s32 f32 b32 u64 s64 f64 b64 u16 s16 f16 b16 u8 s8 b8";

/// The words in a syntax that stand for a choice of others.
const CLASSES: [(&str, &str); 12] = [
    ("int", "u32 s32 u64 s64 u16 s16"),
    ("bits", "b32 b64 b16"),
    ("half", "f16 bf16 f16x2 bf16x2"),
    ("float", "f32 f64 f16 bf16"),
    ("type dtype atype btype ctype", TYPES),
    ("space", "global shared local const param"),
    ("rnd", "rn rz rm rp"),
    ("irnd", "rni rzi rmi rpi"),
    ("scope", "cta gpu sys"),
    ("order", "relaxed acquire release acq_rel"),
    ("cmp", "eq ne lt le gt ge"),
    ("operation", "add min max inc dec and or xor"),
];

/// Those whose choices are too many, and too rarely wanted, to offer.
const UNLISTED: [&str; 4] = ["", "hints", "priority", "shape"];

/// What a word such as `space` stands for in an instruction's syntax.
pub fn word_class(word: &str) -> Option<impl Iterator<Item = &'static str> + use<>> {
    let class = CLASSES.iter().find(|(names, _)| names.split(' ').any(|name| name == word));
    class.map(|(_, words)| words.split(' '))
}

impl Definition {
    /// The words that can follow its opcode, each once. Not all of them go together.
    pub fn modifiers(&self) -> Vec<&'static str> {
        let mnemonics = self.syntax.lines().filter_map(|form| form.split(' ').next());
        let written = mnemonics.flat_map(|mnemonic| mnemonic.split(['.', ',', '{', '}']).skip(1));
        let mut words = Vec::new();
        for word in written.filter(|word| !UNLISTED.contains(word)) {
            for choice in word_class(word).map_or(vec![word], Vec::from_iter) {
                if !words.contains(&choice) {
                    words.push(choice);
                }
            }
        }
        words
    }
}
