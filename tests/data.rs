//! Sources and data files, as people and their tools save them.

use crate::harness::{Folder, IDLE, Ran, SAXPY};

/// Loads a file called `in` by a flag, and saves it again.
fn load(spec: &str, contents: impl AsRef<[u8]>, target: &str) -> (Ran, Folder) {
    let folder = Folder::with(&[("k.sasm", IDLE)]);
    folder.write("in.data", contents);
    (
        folder.run(&[
            "run",
            "k.sasm",
            &format!("--buffer=x={spec}"),
            &format!("--save=x={target}"),
        ]),
        folder,
    )
}

#[track_caller]
fn as_csv(spec: &str, contents: impl AsRef<[u8]>) -> String {
    let (ran, folder) = load(spec, contents, "out.csv");
    ran.exits(0);
    folder.read("out.csv")
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

#[test]
fn tables_in_every_dialect_read_the_same() {
    for text in [
        "1.5,-2\n1000,4e-1",
        "\u{feff}a,b\r\n1.5,-2\r\n1000,0.4\r\n\r\n",
        "My table, final\n\nleft;right\n1,5;-2\n1.000;0,4\n;\n",
        "sep=;\n1.5;-2;\n1,000;0.4;\n",
        "\"1,5\",\"-2\"\n\"1000\",\"0,4\"\n",
        "# made by hand\n  1.5   -2  # first\n1000\t0.4\n",
        "1.5\t\u{2212}2\r1 000\t+0.4\r",
    ] {
        assert_eq!(as_csv("f32 in.data", text), "1.5,-2.0\n1000.0,0.4\n", "{text:?}");
    }
    assert_eq!(as_csv("in.data", utf16("\u{feff}1\r\n2\r\n", u16::to_le_bytes)), "1\n2\n");
}

#[test]
fn a_table_that_could_be_misread_is_refused() {
    for (text, words) in [
        ("1,234;2\n3;4", "could be 1.234 or 1234"),
        ("1,5;2.5", "decimal mark"),
        ("price\n1,5\n2,25", "separators or decimal marks"),
        ("1.0,2,3\n4,5", "line 2 has 2 values, but line 1 has 3"),
        ("1,,3", "line 1 has an empty cell"),
        ("1.O\n2.0", "line 1: `1.O` is not a number"),
        ("#N/A\n2.0", "line 1: `#N/A` is not a number"),
        (",a,b\n0,1,2\n1,3,4", "may be an index"),
        ("x\nabout 1.5\n2", "could be a heading or a value"),
        ("x\n\"\"\n2", "line 2 has an empty cell"),
        ("x\n\u{ff11}.5\n2", "is not a number"),
        ("a,b,c\n1.5,2,\n3,4,", "the column `c` has no values"),
        ("1e60", "does not fit"),
        ("a,b\n", "it holds no numbers"),
    ] {
        load("f32 in.data", text, "out.csv").0.exits(2).says(words);
    }
    load("f32[3] in.data", "1 2", "out.csv")
        .0
        .exits(2)
        .says("it holds 2 values, but f32[3] needs 3");
}

#[test]
fn what_is_assumed_is_told() {
    load("u8 in.data", "1\n\n2", "out.csv").0.exits(0).says("line 2 is blank");
    load("u8 in.data", "1,5\n2,5", "out.csv").0.exits(0).says("two columns");
    load("in.data", "1 2 3", "out.csv").0.exits(0).says("read as s32[3]");
    load("in.data", "1 2\n3 4.5", "out.csv").0.exits(0).says("read as f32[2, 2]");
}

#[test]
fn npy_files_come_in_either_byte_order_and_either_axis_order() {
    let plain = npy("<i2", "False", "2,3,", &[1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 0xfe, 0xff]);
    let foreign = npy(">i2", "True", "2, 3", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0xff, 0xfe]);
    for file in [&plain, &foreign] {
        assert_eq!(as_csv("in.data", file), "1,2,3\n4,5,-2\n");
        let (_, folder) = load("in.data", file, "out.npy");
        assert_eq!(std::fs::read(folder.path("out.npy")).unwrap(), plain);
    }
    assert_eq!(as_csv("f32[1, 6] in.data", &plain), "1.0,2.0,3.0,4.0,5.0,-2.0\n");
    load("u8 in.data", &plain, "out.csv").0.exits(2).says("element 5: -2 does not fit");
}

#[test]
fn an_npy_header_may_be_spelled_as_other_writers_spell_it() {
    for (header, elements) in [
        (r#"{"shape":(2,),"fortran_order":False,"descr":"|u1"}"#, "7\n1\n"),
        ("{ 'descr' : '<u1' , 'shape' : ( 1 , 2 , ) , 'fortran_order' : True }\n", "7,1\n"),
        ("{'descr': '|b1', 'fortran_order': False, 'shape': (2,), }", "7\n1\n"),
        ("{'descr': '<u2', 'fortran_order': False, 'shape': (), }", "263\n"),
    ] {
        let length = (header.len() as u32).to_le_bytes();
        for (version, length) in [(1, &length[..2]), (2, &length), (3, &length)] {
            let file =
                [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), &[7, 1]].concat();
            assert_eq!(as_csv("in.data", &file), elements, "{header}");
        }
    }
}

#[test]
fn damaged_npy_files_are_refused() {
    for (file, words) in [
        (npy("<f4", "False", "4,", &[0; 12]), "takes 16 bytes, but 12 follow"),
        (npy("<c8", "False", "1,", &[0; 8]), "its dtype is <c8"),
        (npy("|f4", "False", "1,", &[0; 4]), "its dtype is |f4"),
        (npy("<f4", "Maybe", "1,", &[0; 4]), "damaged"),
        (npy("<f4", "False", "-1,", &[0; 4]), "damaged"),
        (npy("<f4", "False", "4294967296, 4294967296, 2", &[]), "damaged"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "damaged"),
    ] {
        load("in.data", file, "out.csv").0.exits(2).says(words);
    }
}

#[test]
fn generated_contents_never_change() {
    // The first outputs of SplitMix64 from seed 0 are 0xe220a8397b1dcdaf and 0x6e789e6aa1b965f4.
    assert_eq!(as_csv("u64[2] random", ""), "16294208416658607535\n7960286522194355700\n");
    assert_eq!(as_csv("s8[2] random 0, -10..10", ""), "7\n-2\n");
    assert_eq!(as_csv("f32[2] random", ""), "0.8833108\n0.431528\n");
    assert_eq!(as_csv("f16[3] iota 1, -0.5", ""), "1.0\n0.5\n0.0\n");
}

#[test]
fn sources_in_any_encoding_run() {
    let text = format!("// caf\u{e9}\n{SAXPY}").replace('\n', "\r\n");
    let latin1 = text.chars().map(|letter| letter as u8).collect();
    let marked = format!("\u{feff}{text}");
    for bytes in [
        latin1,
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
        marked.into_bytes(),
    ] {
        let folder = Folder::with(&[]);
        folder.write("k.sasm", bytes);
        folder.run(&["run", "k.sasm"]).exits(0).says("1 expectation met");
    }
}
