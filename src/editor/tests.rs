use proptest::prelude::*;

use super::*;
use crate::base::diagnostic::Sources;
use crate::syntax::{Token, tokens};

const KERNEL: &str = "\
.const N = 4;
.func (.u32 %r) twice(.u32 %n) { add.u32 %r, %n, %n; }
.kernel k(.ptr out) {
    .shared .u32 tile[N];
    setp.eq.u32 %odd, %tid.x, 1;
    @%odd bra done;
    call (%n), twice, (N);
    st.global.u32 [out + %tid.x*4], %n;
done:
}
.buffer result = u32[N];
.repeat 2 { .launch k<<<1, N>>>(result); } .until result[0] = 8;
.join 6 = done;
.print result;
";

fn open(text: &str) -> Document {
    Document::new("k.sasm", text, &mut |_, _| Err("no files".into()))
}

/// A text with a `‸` in it, as a document and that place.
fn at(marked: &str) -> (Document, Position) {
    let document = open(&marked.replace('‸', ""));
    let position = Position::of(marked.find('‸').unwrap(), document.file());
    (document, position)
}

fn edited(text: &str, edits: &[Edit]) -> String {
    let mut sources = Sources::default();
    sources.add("", text);
    let file = &sources.files[0];
    let mut text = file.text.clone();
    for Edit { range, text: new } in edits.iter().rev() {
        text.replace_range(range.start.offset(file)..range.end.offset(file), new);
    }
    text
}

fn laid_out(text: &str) -> String {
    reformatted(text, &format("k.sasm", text).unwrap())
}

/// The course, and PTX from each compiler.
fn samples() -> Vec<(String, String)> {
    let files = ["programs", "tests/recordings/kernels"].into_iter().flat_map(|folder| {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        walkdir::WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .map(|it| it.unwrap().into_path())
    });
    let sources =
        files.filter(|path| path.extension().is_some_and(|it| it == "sasm" || it == "ptx"));
    sources
        .map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn one_fix_mends_each_slip() {
    for (right, wrong) in [
        ("%tid.x, 1;", "%tid.x, 1"),
        ("%tid.x, 1;", "threadIdx.x, 1;"),
        ("setp.eq", "stp.eq"),
        ("bra done", "bra doen"),
        ("bra done", "jmp done"),
        ("4], %n;", "4], n;"),
        (".buffer", ".bufer"),
        (".shared", ".shraed"),
        ("done:\n}", "done:"),
        (">>>(result)", ">>>(reslt)"),
    ] {
        let text = KERNEL.replacen(right, wrong, 1);
        let problems = open(&text).problems();
        let edits = Vec::from_iter(
            problems.iter().map(|it| it.fix.as_ref().expect(&it.message).edit.clone()),
        );
        assert_eq!(edited(&text, &edits), KERNEL, "{wrong}");
    }
}

#[test]
fn a_compiler_s_ptx_gets_a_launch_that_is_accepted() {
    let mut count = 0;
    for (name, text) in samples().iter().filter(|(name, _)| name.ends_with(".ptx")) {
        let open = |text: &str| Document::new(name, text, &mut |_, _| Err(String::new()));
        let fix = open(text).missing_launch().unwrap().fix.unwrap();
        let launched = open(&edited(text, &[fix.edit]));
        assert_eq!(launched.problems().first().map(|it| &it.message), None, "{name}");
        assert!(launched.missing_launch().is_none());
        count += 1;
    }
    assert!(count > 10);
}

#[test]
fn completion_follows_the_place_in_a_half_typed_statement() {
    let inside = |line: &str| KERNEL.replace("done:\n", &format!("{line}\ndone:\n"));
    for (text, offered, not_offered) in [
        (inside("    se‸"), "setp", "%odd"),
        (inside("    @%odd ‸"), "bra", "%odd"),
        (inside("    @!‸"), "%odd", "%n"),
        (inside("    ld.global.‸"), "f32", "shared"),
        (inside("    call ‸"), "twice", "k"),
        (inside("    setp.l‸"), "lt", "shared"),
        (inside("    add.u32 %a, %‸"), "%odd", "%r"),
        (inside("    add.u32 %a, %ti‸"), "%tid.x", "result"),
        (inside("    ld.shared.u32 %a, [‸"), "tile", "done"),
        (inside("    bra ‸"), "done", "%odd"),
        (inside("    .sh‸"), ".shared", ".u32"),
        (inside("    .shared .‸"), ".u32", ".shared"),
        (".kernel k(.ptr x) {\n mov.u32 %a, 1;\n if (‸".into(), "%a", "mov"),
        (format!("{KERNEL}.launch ‸"), "k", "twice"),
        (format!("{KERNEL}.expect div‸"), "divergent_branches", "%odd"),
        (format!("{KERNEL}.reconvergence ‸"), "independent", "result"),
    ] {
        let (document, position) = at(&text);
        let labels =
            Vec::from_iter(document.complete(position).items.into_iter().map(|it| it.label));
        assert!(
            labels.contains(&offered.into()) && !labels.contains(&not_offered.into()),
            "{text}\n{labels:?}"
        );
    }
    for prose in ["    // se‸", "    // a ‸", "    printf \"a se‸t\";", "    /* se‸ */"] {
        let (document, position) = at(&inside(prose));
        assert_eq!(document.complete(position).items.len(), 0, "{prose}");
    }
}

#[test]
fn a_name_changes_everywhere_and_only_where_it_means_the_same() {
    let renamed = |old: &str, marked: &str, new: &str| {
        let (document, position) = at(&KERNEL.replacen(old, marked, 1));
        document
            .rename(position, new, &mut |_, _| Err(String::new()))
            .map(|edits| edited(KERNEL, &edits))
    };
    assert_eq!(renamed("done:", "do‸ne:", "end"), Ok(KERNEL.replace("done", "end")));
    assert_eq!(renamed("result =", "result‸ =", "y"), Ok(KERNEL.replace("result", "y")));
    assert_eq!(
        renamed("(%n)", "(%‸n)", "m"),
        Ok(KERNEL.replace("(%n)", "(%m)").replace("4], %n", "4], %m"))
    );
    for (new, why) in [
        ("%odd", "not mean the same"),
        ("%tid.x", "cannot be"),
        ("a b", "cannot be"),
        ("", "cannot be"),
    ] {
        assert!(renamed("(%n)", "(%‸n)", new).is_err_and(|it| it.contains(why)), "{new}");
    }
    let (counted, position) =
        at(".kernel k(.u32 n) { } .repeat i = 0..2 { .launch k<<<1, 1>>>(‸i); }");
    assert_eq!(counted.references(position).len(), 2);
    assert!(renamed("tile[", "‸tile[", "N").is_err(), "it would hide the constant");

    let (broken, position) =
        at(&KERNEL.replace("@%odd bra done;", "@%odd bra bra done").replace("%odd,", "%o‸dd,"));
    assert!(broken.renamable(position).is_err_and(|why| why.contains("line 6")));
}

#[test]
fn every_name_of_the_course_can_be_changed() {
    for (name, text) in samples().iter().filter(|(name, text)| {
        name.ends_with(".sasm") && !text.contains(".include") && !name.contains("submissions")
    }) {
        let document = open(text);
        assert!(document.diagnostics.iter().all(|it| it.is_warning), "{name}");
        for definition in &document.definitions {
            let position = document.range(definition.span).start;
            let edits = document.rename(position, "quite_new", &mut |_, _| Err(String::new()));
            assert_eq!(
                edits.map(|it| it.len()),
                Ok(1 + definition.uses.len()),
                "{name}: {}",
                definition.name
            );
        }
    }
}

#[test]
fn the_layout_is_that_of_the_examples() {
    let untidy = "\u{feff}.kernel  k( .ptr x ,.u32 n ){  \r\n\tmov.u32 %i,%tid.x ; // é\r\n  again :\r\n@ ! %p   bra again;\r\n\r\n\
        ld.global.f32 %v,[ x+%i*4-4 ];//𝛼\r\n  /* as\r\n   it is */\r\n   }\r\n .expect fault=out-of-bounds;\r\n.buffer b=u8{ 1,2,\r\n\t 3 };";
    let tidy = "\u{feff}.kernel k(.ptr x, .u32 n) {\r\n    mov.u32       %i, %tid.x;           // é\r\nagain:\r\n    @!%p bra      again;\r\n\r\n    \
        ld.global.f32 %v, [x + %i*4 - 4];   //𝛼\r\n  /* as\r\n   it is */\r\n}\r\n.expect fault = out-of-bounds;\r\n.buffer b = u8{1, 2,\r\n     3 };";
    assert_eq!(laid_out(untidy), tidy);
    assert!(format("k.sasm", ".kernel k() { exit }").is_err());
}

/// Each token with its line, and whether it touches a dash before it, as in `out-of-bounds`.
fn meaning(text: &str) -> Vec<(usize, String, bool)> {
    let mut line = 0;
    let mut done = 0;
    let token = |(start, token, end): (usize, Token<'_>, usize)| {
        line += text[std::mem::replace(&mut done, start)..start].matches('\n').count();
        let is_joined = matches!(token, Token::Word(_)) && text[..start].ends_with('-');
        (line, text[start..end].trim_end().to_owned(), is_joined)
    };
    tokens(text).map(token).collect()
}

proptest! {
    #![proptest_config(crate::seeded_cases(200))]

    #[test]
    fn any_spacing_is_laid_out_once_and_for_all_with_the_same_meaning(
        (name, text) in proptest::sample::select(samples()),
        gaps in proptest::collection::vec(proptest::sample::select(&["", "", "", "", " ", "\t ", "\n", " /* é */ ", " // 𝛼 ;\n", "\u{a0}"][..]), 1..200),
    ) {
        let mut untidy = String::new();
        let mut done = 0;
        for ((start, ..), gap) in tokens(&text).zip(gaps.iter().cycle()) {
            untidy.extend([&text[std::mem::replace(&mut done, start)..start], gap]);
        }
        untidy += &text[done..];
        let tidy = laid_out(&untidy);
        prop_assert!(meaning(&tidy) == meaning(&untidy), "{name}");
        let letters = |text: &str| text.split_whitespace().collect::<String>();
        prop_assert!(letters(&tidy) == letters(&untidy), "{name}: a comment has changed");
        prop_assert_eq!(format("k.sasm", &tidy).unwrap().pop(), None, "{}", name);
    }

    #[test]
    fn a_damaged_text_is_answered_at_any_place(
        (_, text) in proptest::sample::select(samples()),
        (cut, length) in (any::<proptest::sample::Index>(), prop_oneof![0..30_usize, Just(1 << 20)]),
        typed in "[%.@{}();:,\"/*\\[\\]a-z0-9 \n\ré𝛼\u{feff}\0]{0,8}",
    ) {
        let start = text.floor_char_boundary(cut.index(text.len()));
        let text = [&text[..start], &typed, &text[text.floor_char_boundary(start + length)..]].concat();
        let document = open(&text);
        let end = Position::of(usize::MAX, document.file());
        let near = Position::of(start, document.file());
        for character in near.character.saturating_sub(3)..near.character + 10 {
            let position = Position { character, ..near };
            prop_assert!(document.complete(position).range.end <= end);
            prop_assert!(document.hover(position).is_none_or(|(range, _)| range.start.line <= position.line));
            prop_assert!(document.references(position).iter().all(|(_, range)| range.end <= end));
            prop_assert!(document.renamable(position).ok().is_none_or(|range| range.end <= end));
        }
        prop_assert!(document.problems().iter().all(|problem| problem.range.end <= end));
        prop_assert!(highlights(&text).is_sorted_by_key(|(start, ..)| *start));
        if let Ok(edits) = format("k.sasm", &text) {
            prop_assert!(meaning(&edited(&text, &edits)) == meaning(&document.file().text));
        }
    }
}
