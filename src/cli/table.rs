//! Columns of plain text.

use unicode_width::UnicodeWidthStr;

use crate::model::text::join;

pub fn render<R: IntoIterator<Item = String>>(
    headings: &[&str],
    rows: impl IntoIterator<Item = R>,
) -> String {
    let headings =
        headings.iter().map(|heading| heading.to_uppercase().replace("ROCE V", "RoCE v")).collect();
    columns(std::iter::once(headings).chain(rows.into_iter().map(Vec::from_iter)).collect())
}

pub fn columns(rows: Vec<Vec<String>>) -> String {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    let line = |row: Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())));
        join(cells, "  ").trim_end().to_owned()
    };
    join(rows.into_iter().map(line), "\n")
}
