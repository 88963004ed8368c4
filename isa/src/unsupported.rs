//! The parts of PTX that are out of scope: refused by name, and listed in the manual.

/// Something that PTX has and warpstep does not.
pub struct Feature {
    pub name: &'static str,
    /// An opcode, `opcode.modifier`, or `.modifier` on any opcode.
    pub patterns: &'static [&'static str],
}

pub const FEATURES: &[Feature] = &[
    Feature {
        name: "textures and surfaces",
        patterns: &["tex", "tld4", "txq", "istypep", "suld", "sust", "sured", "suq"],
    },
    Feature {
        name: "tensor-map copies (TMA)",
        patterns: &["cp.tensor", "tensormap", "fma.oob", ".tensormap", ".tensormap::generic"],
    },
    Feature { name: "bulk reductions and fills", patterns: &["cp.reduce", "st.bulk"] },
    Feature {
        name: "thread block clusters",
        patterns: &[
            "mapa",
            "getctarank",
            "clusterlaunchcontrol",
            "barrier.cluster",
            "st.async",
            "red.async",
            "cp.multicast::cluster",
            "fence.sync_restrict::shared::cta",
            "fence.sync_restrict::shared::cluster",
        ],
    },
    Feature { name: "warpgroup matrix instructions (wgmma)", patterns: &["wgmma", "setmaxnreg"] },
    Feature { name: "sparse matrix products", patterns: &["mma.sp", "mma.sp::ordered_metadata"] },
    Feature { name: "sub-byte wmma fragments", patterns: &["wmma.m8n8k32", "wmma.m8n8k128"] },
    Feature { name: "multi-GPU memory (multimem)", patterns: &["multimem"] },
    Feature { name: "warp reductions of floats", patterns: &["redux.f32"] },
    Feature {
        name: "Blackwell's matrix instructions and narrow floats",
        patterns: &[
            "tcgen05",
            "mma.block_scale",
            "mma.kind::f8f6f4",
            "ldmatrix.b8",
            "ldmatrix.b8x16",
            "stmatrix.b8",
            "cvt.rs",
            ".e2m1x2",
            ".e2m3x2",
            ".e3m2x2",
            ".ue8m0x2",
        ],
    },
];

/// The out-of-scope feature that a dotted word needs, if any.
pub fn feature(mnemonic: &str) -> Option<&'static str> {
    let (opcode, modifiers) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
    let matches = |pattern: &&str| match pattern.split_once('.') {
        None => *pattern == opcode,
        Some((only, modifier)) => {
            (only.is_empty() || only == opcode) && modifiers.split('.').any(|word| word == modifier)
        }
    };
    FEATURES.iter().find(|feature| feature.patterns.iter().any(matches)).map(|feature| feature.name)
}
