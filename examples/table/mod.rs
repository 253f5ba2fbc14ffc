//! Reads sequences from the named columns of a CSV file.

use std::path::Path;

use birdsong::hmm::{frames, nalgebra::DMatrix};
use birdsong_cli::Outcome;

/// A sequence for each run of rows that agree in the column `group`, or one of all the rows. An
/// empty cell or `NA` becomes NaN.
pub fn read(path: &Path, group: Option<&str>, columns: &[&str]) -> Outcome<Vec<DMatrix<f64>>> {
    let file = path.display();
    let mut reader = csv::Reader::from_path(path).map_err(|error| format!("{file}: {error}"))?;
    let titles = reader.headers()?.clone();
    let find = |name: &str| {
        let place = titles.iter().position(|title| title == name);
        place.ok_or(format!("{file} has no column `{name}`"))
    };
    let group = group.map(find).transpose()?;
    let columns: Vec<usize> = columns
        .iter()
        .map(|name| find(name))
        .collect::<Result<_, _>>()?;
    let mut rows = Vec::new();
    for (line, record) in (2..).zip(reader.records()) {
        let record = record?;
        let number = |&column: &usize| match record[column].trim() {
            "" | "NA" => Ok(f64::NAN),
            cell => cell
                .parse()
                .map_err(|_| format!("{file}, line {line}: `{cell}` is not a number")),
        };
        let values: Vec<f64> = columns.iter().map(number).collect::<Result<_, _>>()?;
        rows.push((group.map(|column| record[column].to_owned()), values));
    }
    let runs = rows.chunk_by(|a, b| a.0 == b.0);
    runs.map(|run| Ok(frames::from_rows(run.iter().map(|row| &row.1))?))
        .collect()
}
