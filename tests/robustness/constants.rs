//! Constant expressions, and the limits as the manual states them.

use crate::harness::{Folder, IDLE, has_tool};

/// Each with the value that `ptxas` gives it.
const PTX: [(&str, i64); 24] = [
    ("~0 >> 62", 3),
    ("-1 >> 62", -1),
    ("(0U - 2) >> 61", 7),
    ("(1 << 63) >> 62", -2),
    ("0x8000000000000000 >> 62", 2),
    ("-6 / 2", -3),
    ("-6 / 2U", i64::MAX - 2),
    ("-7 % 5", 4),
    ("0x7fffffffffffffff + 1", i64::MIN),
    ("1 << 65", 2),
    ("(.u64)-1 >> 63", 1),
    ("(.s64)~0 >> 63", -1),
    ("-1 < 0", 1),
    ("-1 < 0U", 0),
    ("3 >= 3 == 1", 1),
    ("2 != 2 || 5 <= 6 && 7 > 6", 1),
    ("!5 + !0", 1),
    ("12 & 10 | 3 ^ 1", 10),
    ("1 + 2 << 3 & 0xf0", 16),
    ("+4 - +3", 1),
    ("0 ? 1 : 2", 2),
    ("1 ? 0 ? 3 : 4 : 5", 4),
    ("1.5 < 2.5", 1),
    ("WARP_SZ * 2 % 5", 4),
];

fn table_of(expressions: &[&str]) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .visible .global .s64 table[] = {{{}}};
        .visible .entry k() {{ ret; }}",
        expressions.join(", ")
    )
}

#[test]
fn ptx_constants_have_64_bits_and_a_sign_or_none() {
    let folder = Folder::with(&[("k.ptx", &table_of(&PTX.map(|(text, _)| text)))]);
    folder.run_line("run k.ptx --launch k<<<1,1>>>() --save table=table.txt").exits(0);
    let values = folder.read("table.txt");
    let found: Vec<_> = PTX
        .iter()
        .zip(values.lines())
        .map(|((text, _), it)| (*text, it.parse().unwrap()))
        .collect();
    assert_eq!(found, PTX);
}

#[test]
fn ptxas_agrees_with_the_table() {
    if has_tool("ptxas") {
        let folder = Folder::with(&[("k.ptx", &table_of(&PTX.map(|(text, _)| text)))]);
        let mut ptxas = std::process::Command::new("ptxas");
        ptxas.args(["-arch=sm_80", "k.ptx", "-o", "k.cubin"]).current_dir(folder.path(""));
        assert!(ptxas.status().unwrap().success());
        let table = PTX.map(|(_, value)| value.to_le_bytes()).concat();
        let binary = std::fs::read(folder.path("k.cubin")).unwrap();
        assert!(binary.windows(table.len()).any(|bytes| bytes == table));
    }
}

#[test]
fn sasm_constants_are_exact_and_have_the_same_operators() {
    let program = format!(
        "{IDLE}.const N = 7;
        .buffer a = s64 {{~0 >> 60, -N % 5, N & 3 | 8 ^ 1, N > 4 ? +N : 0, (.u64)-1 >> 60}};
        .expect a = {{-1, -2, 11, 7, 15}};"
    );
    Folder::with(&[("k.sasm", &program)]).run_line("run k.sasm").exits(0).says("1 expectation met");
}

#[test]
fn an_expression_may_have_64_operators() {
    for (operators, status) in [(64, 0), (65, 2)] {
        let sum = format!("0{}", " + 1".repeat(operators));
        for program in [
            format!("{IDLE}.const N = {sum};"),
            format!("{IDLE}.buffer a = u8 {{{sum}, {sum}}}; .expect a[0] = {sum};"),
            format!("{IDLE}.expect warp_instructions <= {sum};"),
            format!(".kernel k() {{ setp.eq.u32 %p, 0, 0; next: @!%p add.u32 %x, {sum}, {sum}; }}"),
        ] {
            let ran = Folder::with(&[("k.sasm", &program)]).run_line("asm k.sasm").exits(status);
            assert_eq!(ran.stderr.contains("more than 64 operators"), operators > 64, "{program}");
        }
    }
}

#[test]
fn a_buffer_that_is_too_large_is_told_the_real_limit() {
    let folder = Folder::with(&[("k.sasm", IDLE)]);
    folder
        .run_line("run k.sasm --buffer a=u8[4294967041]")
        .exits(2)
        .says("at most 4294967040 bytes");
    folder.write("variable.sasm", format!("{IDLE}.global .u8 a[4294967041];"));
    folder.run_line("run variable.sasm").exits(2).says("4294967040");
    folder.write("largest.sasm", format!("{IDLE}.buffer a = u8[4294967040];"));
    folder.run_line("asm largest.sasm").exits(0);
}
