//! The HTML report, as a browser shows it.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Folder, SAXPY, has_tool};

const HOSTILE: &str = r#".kernel k(.ptr out) { // </script><img src=x onerror="console.error(1)"><!-- {{}}
    and.b32     %bit, %tid.x, 1;
    setp.eq.u32 %odd, %bit, 1;
    @%odd bra   odd;
    mov.u32     %n, 1;
    bra         join;
odd:
    mov.u32     %n, 2;
join:
    st.global.u32 [out + %tid.x*128], %n;
    setp.eq.u32 %first, %tid.x, 0;
    @%first printf "</script><img src=x>&amp;\n";
}
.buffer out = u32[2048];
.launch k<<<40, 64>>>(out);
"#;

/// What the probe saw in the page, if there is a browser. Anything else on the console fails.
fn open(folder: &Folder) -> Option<Value> {
    has_tool("chromium").then_some(())?;
    let probe = include_str!("report/probe.js");
    folder.write(
        "probed.html",
        format!("{}<script type=\"module\">{probe}</script>", folder.read("run.html")),
    );
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--no-first-run",
    ]);
    browser.args([
        "--disable-component-update",
        "--disable-sync",
        "--enable-logging=stderr",
        "--dump-dom",
    ]);
    if Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n") {
        browser.arg("--no-sandbox");
    }
    browser.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let log = browser
        .arg(format!("file://{}", folder.path("probed.html").display()))
        .output()
        .unwrap()
        .stderr;
    let log = String::from_utf8_lossy(&log);
    let console: Vec<_> = log.lines().filter(|line| line.contains(":CONSOLE")).collect();
    assert!(matches!(console[..], [only] if only.contains("SEEN")), "{log}");
    Some(serde_json::from_str(console[0].split("SEEN").nth(1).unwrap()).unwrap())
}

fn number(text: &Value) -> Value {
    text.as_str().unwrap().replace(',', "").parse::<u64>().unwrap().into()
}

#[test]
fn the_page_moves_with_its_scrubber_and_agrees_with_the_json() {
    let folder = Folder::with(&[("k.sasm", HOSTILE)]);
    folder.run(&["report", "k.sasm", "-o", "run.html"]).exits(0);
    let Some(seen) = open(&folder) else { return };
    let report = folder.run(&["time", "k.sasm", "--json"]).exits(0).json();
    let launch = &report["launches"][0];
    let figures = &seen["figures"];
    for name in ["warp_instructions", "divergent_branches"] {
        assert_eq!(number(&figures[name]), launch["counters"][name], "{name}");
    }
    assert_eq!(
        number(&figures["transactions"]),
        launch["counters"]["global_store"]["transactions"]
    );
    assert_eq!(number(&figures["cycles"]), launch["timing"]["cycles"]);
    for line in launch["lines"].as_array().unwrap() {
        assert_eq!(
            number(&seen["executions"][line["line"].to_string()]),
            line["warp_instructions"]
        );
    }

    let moment = |name: &str| json!(["step", "line", "node", "stack"].map(|key| &seen[name][key]));
    assert_eq!(
        moment("start"),
        json!(["Step 1 of 9: line 2, 32 lanes", "2", "2–4", ["▶ runs at 2"]])
    );
    let stack = ["▶ runs at 5", "▷ waits at 8", "◆ joins at 10"];
    assert_eq!(moment("scrubbed"), json!(["Step 4 of 9: line 5, 16 lanes", "5", "5–6", stack]));
    assert_eq!(seen["keyed"]["line"], "6");
    assert_eq!(
        (&seen["picked"]["node"], &seen["picked"]["wires"]),
        (&json!("◆ 10–12 join"), &json!(32))
    );
    assert!(
        seen["picked"]["access"].as_str().unwrap().contains("32 lines of 128 bytes, 32 sectors")
    );
    assert!(
        seen["advice"][0]
            .as_str()
            .unwrap()
            .starts_with("Line 10 This global store takes 32 transactions")
    );
    assert_eq!(seen["themeChanges"], true);

    assert_eq!((&seen["injected"], &seen["output"]), (&json!(0), &report["output"]));
    assert!(seen["source"].as_str().unwrap().contains(HOSTILE.lines().next().unwrap()));
}

#[test]
fn a_kernel_at_fault_gets_its_page() {
    let folder = Folder::with(&[("k.sasm", &SAXPY.replace("@%past bra    done;", ""))]);
    folder.run(&["report", "k.sasm", "-o", "run.html"]).exits(1).says("wrote run.html");
    let Some(seen) = open(&folder) else { return };
    assert!(
        seen["advice"][0].as_str().unwrap().starts_with("Line 5 Bug (out-of-bounds)"),
        "{seen}"
    );
    assert_eq!(seen["findings"], 4);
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
