//! Paragraphs wrapped by us, so that their height is known before they are drawn.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::Line,
    widgets::{Paragraph, Widget},
};
use unicode_width::UnicodeWidthStr;

use crate::ui::look::{Look, Role};

/// Lines after a paragraph's first line up under its text, past a leading `! ` or `- `.
pub fn wrap(look: &Look, paragraphs: &[(Role, String)], width: u16) -> Vec<Line<'static>> {
    let lines = paragraphs.iter().flat_map(|(role, text)| text.split('\n').map(move |line| (*role, line)));
    lines
        .flat_map(|(role, text)| {
            break_lines(text, width.into()).into_iter().map(move |line| look.span(role, line).into())
        })
        .collect()
}

/// Draws what fits, and marks a cut.
pub fn draw(look: &Look, paragraphs: &[(Role, String)], area: Rect, buffer: &mut Buffer) {
    let mut lines = wrap(look, paragraphs, area.width);
    let room = usize::from(area.height);
    if lines.len() > room && room > 1 {
        lines[room - 1] = look.span(Role::Dim, format!("… {} more lines", lines.len() - room + 1)).into();
    }
    Paragraph::new(lines).render(area, buffer);
}

fn break_lines(text: &str, width: usize) -> Vec<String> {
    let marker = text.chars().take_while(|c| matches!(c, ' ' | '!' | '-' | '·' | '•')).count();
    let indent = " ".repeat(if marker < width / 2 && text.chars().take(marker).last() == Some(' ') {
        marker
    } else {
        0
    });
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in text.split_inclusive(' ') {
        if line.width() + word.trim_end().width() > width && !line.trim().is_empty() {
            lines.push(std::mem::replace(&mut line, indent.clone()));
        }
        for character in word.chars() {
            if character != ' ' && line.width() >= width.max(1) {
                lines.push(std::mem::replace(&mut line, indent.clone()));
            }
            line.push(character);
        }
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_hang_under_their_marker_and_long_words_are_cut() {
        let lines = super::break_lines("! one two three abcdefghijk", 10);
        assert_eq!(
            lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>(),
            ["! one two", "  three", "  abcdefgh", "  ijk"]
        );
    }
}
