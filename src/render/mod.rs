//! Reports and timings as text, HTML and SVG.

pub mod branches;
pub mod compare;
pub mod profile;
pub mod report;
pub mod time;

/// The rows must be equally long.
fn csv_text(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = csv::Writer::from_writer(Vec::new());
    for cells in rows {
        table.write_record(cells).expect("the rows are equally long, and in memory");
    }
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned()
}
