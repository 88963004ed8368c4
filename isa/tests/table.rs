//! The table as a whole: its manual, its defaults and its refusals.

use std::collections::HashSet;
use std::path::Path;
use std::{env, fs};

use warpstep_isa::{Dialect, Opcode, Refusal, Shape, decode, definitions, manual, mini_manual};

fn refusal(mnemonic: &str) -> Option<Refusal> {
    decode(mnemonic, &[Shape::Single; 3], Dialect::Ptx).err()
}

#[test]
fn the_manual_is_up_to_date() {
    for (name, text) in [("isa.md", manual()), ("mini-isa.md", mini_manual())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
        if env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
            fs::write(&path, &text).unwrap();
        }
        let on_disk = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        assert!(on_disk == text, "docs/{name} is stale: run this test with UPDATE_DOCS=1");
    }
}

#[test]
fn each_opcode_has_one_row_whose_example_decodes() {
    let mut seen = HashSet::new();
    for definition in definitions() {
        assert!(seen.insert(definition.opcode), "{} has two rows", definition.opcode);
        let mut words = definition.example.split([' ', ';']);
        let mnemonic = words.find(|word| !word.starts_with('@')).unwrap();
        assert_eq!(mnemonic.split('.').next(), Some(definition.opcode.name()));
        assert_eq!(
            decode(mnemonic, &[], Dialect::Sasm).map(|form| form.opcode),
            Ok(definition.opcode)
        );
    }
    assert_eq!(seen, Opcode::ALL.iter().copied().collect());
}

#[test]
fn a_form_knows_its_first_gpu() {
    for (mnemonic, first) in [
        ("add.f32", 52),
        ("add.f16x2", 53),
        ("atom.global.add.f64", 60),
        ("tanh.approx.f32", 75),
        ("redux.sync.add.u32", 80),
        ("add.rn.bf16", 90),
    ] {
        assert_eq!(decode(mnemonic, &[], Dialect::Ptx).unwrap().first_gpu(), first, "{mnemonic}");
    }
}

#[test]
fn only_sasm_has_default_modifiers() {
    for (mnemonic, implied) in [
        ("mul.u32", "lo"),
        ("mad.s64", "lo"),
        ("fma.f32", "rn"),
        ("mad.f64", "rn"),
        ("div.f32", "rn"),
        ("sqrt.f64", "rn"),
        ("rcp.f32", "rn"),
    ] {
        assert_eq!(decode(mnemonic, &[], Dialect::Sasm).unwrap().implied, Some(implied));
        assert!(matches!(refusal(mnemonic), Some(Refusal::Invalid(_))), "{mnemonic}");
    }
}

#[test]
fn modifiers_come_in_any_order() {
    for mnemonic in ["add.f32.ftz.rz", "ld.v4.f32.nc.global.L2::128B", "atom.add.gpu.u32.acq_rel"] {
        assert_eq!(refusal(mnemonic), None, "{mnemonic}");
    }
}

#[test]
fn modifiers_that_do_not_apply_are_refused() {
    for mnemonic in [
        "add.sat.u32",
        "add.ftz.f64",
        "add.rz.f16",
        "add.rn.rz.f32",
        "mul.wide.u64",
        "setp.lt.b32",
        "setp.ltu.s32",
        "cvt.f32.s32",
        "cvt.rn.s32.f32",
        "ld.shared.v4.f64",
        "st.const.u32",
        "red.global.cas.b32",
        "atom.shared.add.v2.f32",
        "mma.sync.aligned.m16n8k16.row.row.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k16.row.col.f32.tf32.tf32.f32",
        "wmma.load.a.sync.aligned.row.m16n16k16.f32",
    ] {
        assert!(matches!(refusal(mnemonic), Some(Refusal::Invalid(_))), "{mnemonic}");
    }
}

#[test]
fn what_is_out_of_scope_is_named() {
    for (mnemonic, word) in [
        ("tex.2d.v4.f32.f32", "textures"),
        ("cp.async.bulk.tensor.2d.shared::cluster.global", "TMA"),
        ("barrier.cluster.arrive", "clusters"),
        ("wgmma.fence.sync.aligned", "wgmma"),
        ("tcgen05.commit", "Blackwell"),
    ] {
        assert!(
            matches!(refusal(mnemonic), Some(Refusal::Unsupported(name)) if name.contains(word)),
            "{mnemonic}"
        );
    }
    assert_eq!(refusal("frobnicate.u32"), Some(Refusal::UnknownOpcode));
}
