//! The marks of a class as CSV.

use std::io::{self, Write};

use csv::Writer;

use super::gradebook::Gradebook;
use crate::base::show::as_cell;
use crate::cli::commands::test::results::{Verdict, worst};
use crate::runner::grading::sum;

const FIRST_COLUMNS: [&str; 2] = ["submission", "result"];
const LAST_COLUMN: &str = "total";

pub fn write(book: &Gradebook<'_>, out: &mut dyn Write) -> io::Result<()> {
    let names = book.mark_names().map(|name| match name.to_lowercase() {
        own if own == LAST_COLUMN || FIRST_COLUMNS.contains(&own.as_str()) => {
            format!("{name} (mark)")
        }
        _ => name,
    });
    let header =
        FIRST_COLUMNS.map(String::from).into_iter().chain(names).chain([LAST_COLUMN.into()]);
    let header: Vec<_> = header.map(|name| as_cell(&name)).collect();
    let width = header.len();
    let mut rows = vec![header];
    for results in &book.rows {
        let verdict = worst(results.iter().map(|tested| tested.verdict));
        let mut row = vec![as_cell(&results[0].file), verdict.name().into()];
        // What could not be graded has no marks, which is not the same as 0.
        if verdict != Verdict::Error && results.iter().all(|tested| tested.score.is_some()) {
            let marks =
                results.iter().flat_map(|tested| &tested.score).flat_map(|score| &score.marks);
            let points: Vec<_> = marks.map(|mark| mark.points).collect();
            row.extend(points.iter().chain([&sum(points.clone())]).map(f64::to_string));
        }
        row.resize(width, String::new());
        rows.push(row);
    }
    // Excel takes a file without this mark for one in the system's old encoding.
    if !rows.iter().flatten().all(|cell| cell.is_ascii()) {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let mut writer = Writer::from_writer(out);
    rows.iter().try_for_each(|row| writer.write_record(row))?;
    writer.flush()
}
