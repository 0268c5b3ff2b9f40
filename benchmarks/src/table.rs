//! Results as Markdown, lined up so that they also read well in a terminal.

use std::fmt;

use crate::stats::geometric_mean;

/// Rows of figures, each with a name.
pub struct Table {
    header: Vec<String>,
    rows: Vec<(String, Vec<f64>)>,
}

impl Table {
    /// A table whose first column, headed `corner`, holds the rows' names.
    pub fn new(corner: &str, columns: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut header = vec![corner.to_owned()];
        header.extend(columns.into_iter().map(|column| column.to_string()));
        let rows = Vec::new();
        Self { header, rows }
    }

    /// Adds a row with one figure for each column.
    pub fn row(&mut self, name: impl ToString, figures: impl IntoIterator<Item = f64>) {
        let figures: Vec<f64> = figures.into_iter().collect();
        assert_eq!(figures.len() + 1, self.header.len());
        self.rows.push((name.to_string(), figures));
    }

    /// The figures under a heading.
    pub fn column(&self, heading: &str) -> Vec<f64> {
        let index = self.header[1..].iter().position(|h| h == heading);
        let index = index.unwrap_or_else(|| panic!("no column is headed {heading:?}"));
        self.rows.iter().map(|(_, row)| row[index]).collect()
    }

    /// A copy with a last row of geometric means.
    pub fn with_means(&self) -> Self {
        let (header, rows) = (self.header.clone(), self.rows.clone());
        let mut table = Self { header, rows };
        let mean = |index| geometric_mean(self.rows.iter().map(|(_, row)| row[index]));
        table.row("geometric mean", (0..self.header.len() - 1).map(mean));
        table
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![self.header.clone()];
        for (name, figures) in &self.rows {
            let figures = figures.iter().map(|&value| figure(value));
            lines.push([name.clone()].into_iter().chain(figures).collect());
        }
        let width = |index: usize| lines.iter().fold(3, |w, line| w.max(line[index].len()));
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        let mut rule: Vec<String> = widths.iter().map(|w| "-".repeat(w - 1) + ":").collect();
        rule[0] = "-".repeat(widths[0]);
        lines.insert(1, rule);

        for line in lines {
            write!(f, "| {:<1$} |", line[0], widths[0])?;
            for (cell, width) in line.iter().zip(&widths).skip(1) {
                write!(f, " {cell:>width$} |")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

/// About three significant digits, or a dash for a figure that was not measured.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() => "-".to_owned(),
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// A list item that gives a figure and says what it is.
pub fn note(what: &str, value: f64) -> String {
    format!("- {what}: {}", figure(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_lines_up() {
        let mut table = Table::new("shape", ["ours", "theirs"]);
        table.row("chain", [2.0, 1234.4]);
        table.row("tree", [200.0, f64::NAN]);
        let expected = "\
| shape          | ours | theirs |
| -------------- | ---: | -----: |
| chain          | 2.00 |   1234 |
| tree           |  200 |      - |
| geometric mean | 20.0 |      - |
";
        assert_eq!(table.with_means().to_string(), expected);
        assert_eq!(table.column("ours"), [2.0, 200.0]);
    }

    #[test]
    fn a_note_gives_its_figure_or_a_dash() {
        assert_eq!(note("gain", 3.0), "- gain: 3.00");
        assert_eq!(note("gain", f64::NAN), "- gain: -");
    }
}
