//! What the HTML report holds. `bindings/web/tests/report.test.js` opens it in a browser.

use serde_json::{Value, json};

use crate::harness::{Folder, SAXPY, assert_mentions, entries, has_tool, repository};

/// The data that the page draws itself from.
fn page_of(file: &std::path::Path, flags: &[&str]) -> Value {
    let folder = Folder::with(&[]);
    let ran = folder.run(&[&["report", file.to_str().unwrap(), "-o", "run.html"], flags].concat());
    ran.says("wrote run.html");
    let page = folder.read("run.html");
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(data).unwrap()
}

fn page_of_case(name: &str) -> Value {
    page_of(&repository("tests/report").join(name), &[])
}

fn page_of_text(source: &str, flags: &[&str]) -> Value {
    page_of(&Folder::with(&[("k.sasm", source)]).path("k.sasm"), flags)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

fn launch_of<'a>(page: &'a Value, finding: &Value) -> &'a Value {
    list(&page["launches"]).iter().find(|launch| launch["index"] == finding["launch"]).unwrap()
}

/// The frame that a finding's link opens.
fn frame_of<'a>(page: &'a Value, finding: &Value) -> &'a Value {
    let moment = &finding["moment"];
    let frame = |recording: &'a Value| {
        let is_own = ["block", "warp"].iter().all(|key| recording[key] == moment[key]);
        let at = moment["step"].as_u64()?.checked_sub(recording["first"].as_u64()?)?;
        recording["frames"].get(at as usize).filter(|_| is_own)
    };
    let recordings = list(&launch_of(page, finding)["detail"]["warps"]);
    recordings.iter().find_map(frame).unwrap_or_else(|| panic!("no frame for {finding}"))
}

#[test]
fn every_finding_opens_its_line_with_its_lane_active() {
    let cases = ["four.sasm", "late.sasm", "oob.sasm", "two.sasm"];
    let cases = cases.map(|name| repository("tests/report").join(name));
    for file in entries("programs/bugs").iter().chain(&cases) {
        let page = page_of(file, &[]);
        assert!(!list(&page["findings"]).is_empty(), "{file:?}");
        for finding in list(&page["findings"]) {
            let frame = frame_of(&page, finding);
            assert_eq!(frame["line"], finding["line"], "{file:?}");
            let lane = finding["moment"]["lane"].as_u64().unwrap();
            assert_eq!(frame["active"].as_u64().unwrap() >> lane & 1, 1, "{file:?}");
        }
    }
}

#[test]
fn a_bad_access_is_listed_once_and_drawn_and_explains_the_missing_cycles() {
    for (name, launch) in [("oob.sasm", 0), ("two.sasm", 2), ("late.sasm", 6)] {
        let page = page_of_case(name);
        let [finding] = list(&page["findings"]) else { panic!("{}", page["findings"]) };
        assert_eq!(finding["launch"], launch);
        assert_eq!(finding["moment"], json!({ "block": 0, "warp": 1, "step": 1, "lane": 31 }));
        let access = &frame_of(&page, finding)["touch"];
        assert_eq!(
            (&access["lanes"], &access["strays"]),
            (&json!(u32::MAX >> 1), &json!(1_u32 << 31))
        );
        assert_mentions(
            launch_of(&page, finding)["untimed"].as_str().unwrap(),
            &["out-of-bounds at line"],
        );
    }
    let unchecked = page_of(&repository("tests/report/oob.sasm"), &["--no-check"]);
    assert_eq!(frame_of(&unchecked, &unchecked["findings"][0])["touch"]["strays"], 1_u32 << 31);
}

#[test]
fn a_finding_far_into_a_late_launch_of_a_warp_not_asked_for_is_kept() {
    let source = ".kernel k(.ptr x, .u32 pass) {
        mov.u32 %n, 0;
    again:
        add.u32 %n, %n, 1;
        mad.u32 %key, %ctaid.x, 1000, pass;
        setp.eq.u32 %here, %key, 2550;
        setp.eq.and.u32 %now, %n, 5000, %here;
        selp.u32 %i, 70, 0, %now;
        ld.global.u32 _, [x + %i*4];
        setp.lt.and.u32 %more, %n, 6000, %here;
        @%more bra again;
    }
    .buffer x = u32[64] iota;
    .repeat pass = 0..560 { .launch k<<<3, 4>>>(x, pass); }";
    let page = page_of_text(source, &["--block", "0"]);
    let finding = &page["findings"][0];
    assert_eq!(launch_of(&page, finding)["title"], "k<<<3, 4>>>(x, 550)");
    assert_eq!(
        finding["moment"],
        json!({ "block": 2, "warp": 0, "step": 1 + 4999 * 8 + 5, "lane": 0 })
    );
    assert_eq!(frame_of(&page, finding)["touch"]["strays"], 0b1111);
}

#[test]
fn a_late_launch_that_fails_an_expectation_keeps_its_steps() {
    let source = ".kernel k(.ptr x) { red.global.add.u32 [x], 1; } .buffer x = u32[1] fill 0;
        .repeat 8 { .launch k<<<1, 1>>>(x); } .expect x = 7;";
    let page = page_of_text(source, &[]);
    assert_eq!(page["findings"][0]["launch"], 7);
    assert_eq!(page["launches"][6]["detail"], Value::Null);
    assert_eq!(list(&page["launches"][7]["detail"]["warps"][0]["frames"]).len(), 1);
}

#[test]
fn each_finding_of_a_cuda_program_opens_its_own_warp() {
    if has_tool("nvcc") {
        let page = page_of_case("bug.cu");
        let findings = list(&page["findings"]).iter().filter(|it| !it["launch"].is_null());
        let mut kinds = Vec::new();
        for finding in findings {
            let place = format!("bug.cu:{}", frame_of(&page, finding)["line"]);
            assert_eq!(finding["place"], place);
            kinds.push(finding["kind"].as_str().unwrap());
        }
        assert!(kinds.contains(&"race") && kinds.contains(&"out-of-bounds"), "{kinds:?}");
        assert_eq!(
            page["launches"][0]["title"],
            "blockSum<<<2, 64>>>(d_in, d_out, {100, 0x40000000})"
        );
    }
}

/// The wavefronts that are drawn for the last shared access, and the advice on the launch.
fn banks(page: &Value) -> (&Value, String) {
    let detail = &page["launches"][0]["detail"];
    let drawn = list(&detail["rows"]).iter().rev().find_map(|row| row["touch"].get("wavefronts"));
    (drawn.unwrap(), detail["advice"].to_string())
}

#[test]
fn banks_are_drawn_as_they_are_counted_and_padding_is_advised_only_where_it_helps() {
    let one_word = page_of_case("bcast.sasm");
    let (drawn, advice) = banks(&one_word);
    assert_eq!(list(drawn).len(), 32);
    assert!(advice.contains("take turns at one word") && !advice.contains("Pad"), "{advice}");

    let wide = page_of_case("wide.sasm");
    assert_eq!(banks(&wide), (&json!([0, 0]), "[]".into()));

    let indexed = |index: &str| {
        format!(
            ".kernel k(.ptr x) {{ .shared .u32 s[2048]; {index};\n st.shared.u32 [s + %i*4], 1; }}
             .buffer x = u32[32] random 1, 0..2048; .launch k<<<1, 32>>>(x);"
        )
    };
    for stride in [2, 32, 64] {
        let column = page_of_text(&indexed(&format!("mul.u32 %i, %tid.x, {stride}")), &[]);
        assert_mentions(&banks(&column).1, &["Pad the array"]);
    }
    let scattered = page_of_text(&indexed("ld.global.u32 %i, [x + %tid.x*4]"), &[]);
    assert_mentions(&banks(&scattered).1, &["irregular"]);
}

#[test]
fn a_kernel_at_fault_gets_its_page() {
    let folder = Folder::with(&[("k.sasm", &SAXPY.replace("@%past bra    done;", ""))]);
    folder.run(&["report", "k.sasm", "-o", "run.html"]).exits(1).says("wrote run.html");
    let checked = folder.run(&["check", "k.sasm", "--json"]).json();
    assert_eq!(
        page_of(&folder.path("k.sasm"), &[])["finding_count"],
        list(&checked["findings"]).len()
    );
}

#[test]
fn a_million_threads_make_a_small_page() {
    let source = ".kernel k(.ptr x) {
        mad.u32 %i, %ctaid.x, %ntid.x, %tid.x;
        setp.lt.u32 %early, %ctaid.x, 1;
        selp.u32 %n, 5000, 1, %early;
    again:
        mad.u32 %i, %i, 1664525, 1013904223;
        setp.lt.s32 %half, %i, 0;
        and.b32 %j, %i, 1023;
        @%half ld.global.u32 %v, [x + %j*4];
        sub.u32 %n, %n, 1;
        setp.gt.u32 %more, %n, 0;
        @%more bra again;
    }
    .buffer x = u32[1024] iota;
    .launch k<<<4096, 256>>>(x);";
    let folder = Folder::with(&[("k.sasm", source)]);
    folder.run(&["report", "k.sasm", "-o", "run.html", "--block", "0-3"]).exits(0);
    let page = folder.read("run.html");
    assert!(page.len() < 2 << 20 && page.contains(r#""is_cut":true"#), "{}", page.len());
    assert!(
        !page.replace("http://www.w3.org/2000/svg", "").contains("://"),
        "the page needs no network"
    );
}

#[test]
fn the_pictures_export_as_svg() {
    let folder = Folder::with(&[("k.sasm", include_str!("../programs/07-loop-divergence.sasm"))]);
    folder.run(&["report", "k.sasm", "--lanes", "lanes.svg", "--graph", "graph.svg"]).exits(0);
    insta::assert_snapshot!("graph", folder.read("graph.svg").replace("><", ">\n<"));
    assert!(
        folder.read("lanes.svg").starts_with("<svg xmlns=")
            && folder.read("lanes.svg").contains("M0 31h")
    );
    folder.run(&["report", "k.sasm", "-o", "k.sasm"]).exits(2).says("is a source");
}
