//! The sign-off as Markdown, for a ticket.

use super::document::{Document, Section};
use crate::model::text::{join, printable};

/// Text from devices and notes stays text. An underscore inside a word means nothing.
fn escape(text: &str) -> String {
    let escaped = |c: char| match c {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' => format!("\\{c}"),
        '\n' | '\t' => " ".into(),
        _ => c.into(),
    };
    printable(text).chars().map(escaped).collect()
}

fn section(section: &Section) -> String {
    let row = |cells: &Vec<String>| join(cells.iter().map(|cell| escape(cell)), " | ");
    let body = if section.headings.is_empty() {
        join(section.rows.iter().map(|cells| format!("- {}", row(cells))), "\n")
    } else {
        let rows = join(section.rows.iter().map(|cells| format!("| {} |", row(cells))), "\n");
        format!("| {} |\n{}|\n{rows}", row(&section.headings), "|---".repeat(section.headings.len()))
    };
    format!("## {}\n\n{body}\n", section.title)
}

pub fn render(document: &Document) -> String {
    let simulated =
        if document.simulated { "**Simulated node: no real hardware was tested.**\n\n" } else { "" };
    format!(
        "# {}: {}\n\n{simulated}The run: {}.\n\n{}",
        escape(&document.title),
        document.verdict.to_uppercase(),
        escape(&document.progress),
        join(document.lead.iter().chain(&document.rest).map(section), "\n")
    )
}
