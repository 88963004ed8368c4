//! The report as one self-contained file.

use serde_json::Value;

use crate::base::show::escape;

/// Modules in the order that they import each other. All but the last are the playground's too.
const SCRIPTS: [&str; 10] = [
    include_str!("page/dom.js"),
    include_str!("page/address.js"),
    include_str!("page/summary.js"),
    include_str!("page/source.js"),
    include_str!("page/access.js"),
    include_str!("page/lanes.js"),
    include_str!("page/motions.js"),
    include_str!("page/player.js"),
    include_str!("page/schedule.js"),
    include_str!("page/main.js"),
];

pub fn html(title: &str, data: &Value) -> String {
    // One script has one scope, so what the modules share needs no imports.
    let lines = SCRIPTS
        .iter()
        .flat_map(|script| script.lines())
        .filter(|line| !line.starts_with("import "));
    let script: String =
        lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect();
    // With no `<` in it, no text in the data can end its element.
    let data = data.to_string().replace('<', "\\u003c");
    let title = escape(title);
    let styles = concat!(include_str!("page/views.css"), include_str!("page/report.css"));
    let parts = [&title, styles, &title, &data, &script, ""];
    include_str!("page/page.html")
        .split("{{}}")
        .zip(parts)
        .flat_map(|(around, part)| [around, part])
        .collect()
}
