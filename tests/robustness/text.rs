//! `printf` works on bytes, and a user's text stays text.

use std::fs::File;

use crate::harness::{Folder, Ran, SAXPY};

/// What `vprintf` prints, as nvcc calls it. `%text` points to `text`, which has no final zero.
fn vprintf(format: &[u8], text: &[u8], store_arguments: &str) -> Vec<u8> {
    let list = |bytes: &[u8]| bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(", ");
    let source = format!(
        ".version 8.0
        .target sm_80
        .address_size 64
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
        .global .b8 format[] = {{{}, 0}};
        .global .b8 text[] = {{{}}};
        .global .align 8 .b8 arguments[32];
        .entry k() {{
            .reg .b64 %format, %text, %arguments;
            .param .b64 first, second;
            .param .b32 count;
            cvta.global.u64 %format, format;
            cvta.global.u64 %text, text;
            cvta.global.u64 %arguments, arguments;
            {store_arguments}
            st.param.b64 [first], %format;
            st.param.b64 [second], %arguments;
            call (count), vprintf, (first, second);
        }}",
        list(format),
        list(text)
    );
    let folder = Folder::with(&[("k.ptx", &source)]);
    let output = folder.command(&["run", "k.ptx", "-q", "--launch=k<<<1,1>>>()"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn printf_counts_and_copies_bytes() {
    let pointer = "st.global.u64 [arguments], %text;";
    assert_eq!(vprintf(b"[%.1s]", "ß\0".as_bytes(), pointer), b"[\xc3]");
    assert_eq!(vprintf(b"[%4s]", "ß\0".as_bytes(), pointer), "[  ß]".as_bytes());
    assert_eq!(vprintf(b"[%.3s]", b"GPU", pointer), b"[GPU]");
    assert_eq!(vprintf(b"\xff%s", b"\xfe\0", pointer), b"\xff\xfe");
    let letters = "st.global.v2.u32 [arguments], {0xc3, 0x9f};";
    assert_eq!(vprintf(b"%c%c", b"-", letters), "ß".as_bytes());
}

#[test]
fn a_slip_in_a_format_is_printed_and_takes_no_argument() {
    let numbers = "st.global.v2.u32 [arguments], {7000, 8};";
    for (format, printed) in [
        ("%d%\n", "7000%\n"),
        ("all 100%", "all 100%"),
        ("%y then %d", "%y then 7000"),
        ("%'d", "7000"),
    ] {
        assert_eq!(vprintf(format.as_bytes(), b"-", numbers), printed.as_bytes());
    }
}

#[test]
fn any_line_end_parts_the_commands_of_a_script() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    let answers = ["\n", "\r\n", "\r"].map(|end| {
        folder.write("commands", ["# first", "break 6", "continue", "print %i", ""].join(end));
        let script = File::open(folder.path("commands")).unwrap();
        let piped = folder.command(&["debug", "k.sasm"]).stdin(script).output().unwrap();
        [folder.run_line("debug k.sasm --script commands"), piped.into()]
            .map(|ran| ran.exits(0).stdout)
    });
    assert!(answers[0][0].contains("(warpstep) print %i"));
    assert_eq!(answers.as_flattened(), [answers[0][0].as_str(); 6]);
}

#[test]
fn any_type_can_follow_any_other_in_the_debugger() {
    let folder = Folder::with(&[("k.sasm", SAXPY)]);
    for [first, second] in [["u8", "hex"], ["f64", "auto"], ["s16", "f32"]] {
        folder
            .write("commands", format!("step\ntype {first}\ntype {second}\ntype\ninfo registers"));
        let mut command = folder.command(&["debug", "k.sasm", "--script", "commands"]);
        crate::harness::process::Running::start(&mut command).finish().exits(0).says("%i");
    }
}

#[test]
fn no_control_character_of_a_source_reaches_the_terminal() {
    let nasty = "\x1b]0;title\x07\x1b[2J\u{9b}2J\x08";
    let program = format!(
        ".kernel k(.ptr out) {{
            setp.eq.u32 %first, %tid.x, 99; // {nasty}
            @%first printf \"{nasty}\";
            st.global.u32 [out + %tid.x*4], /* {nasty} */ 1;
        }}
        .buffer out = u32[31];
        .launch k<<<1, 32>>>(out);"
    );
    let broken = format!(".kernel k() {{ {nasty} }}");
    // A file that starts with many control characters is refused as binary.
    let [program, broken] = [program, broken].map(|it| "// padding\n".repeat(100) + &it);
    let folder = Folder::with(&[("k.sasm", &program), ("broken.sasm", &broken)]);
    let commands = [
        "run --profile",
        "trace",
        "trace --jsonl",
        "check",
        "compare",
        "time --timeline",
        "test",
        "debug -e step -e screen -e list -e continue",
        "asm --emit ir",
        "asm --emit graph",
        "asm --emit dot",
        "asm --emit ptx",
    ];
    for (command, file) in commands.iter().flat_map(|it| [(it, "k.sasm"), (it, "broken.sasm")]) {
        let Ran { stdout, stderr, .. } = folder.run_line(&format!("{command} {file}"));
        let said = stdout + &stderr;
        assert!(!said.contains("cannot read"), "{said}");
        let is_control = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\t');
        assert!(!said.is_empty() && !said.contains(is_control), "{command} {file}: {said:?}");
    }
    folder.run_line("trace k.sasm").says(r"\u001b]0;title\u0007");
}
