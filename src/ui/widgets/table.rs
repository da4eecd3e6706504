//! A table in a panel. It sizes its columns, scrolls to its cursor and says what is out of sight.

use ratatui::{buffer::Buffer, layout::Rect, text::Line, widgets::Widget};

use super::{panel::Panel, scroll_to};
use crate::ui::look::{Look, Role};

const LEAST_GAP: usize = 2;
const MOST_GAP: usize = 4;
/// A last column is cut, not dropped, if this much of it fits.
const LEAST_LAST_COLUMN: usize = 12;

pub struct Table<'a> {
    /// Empty for a table without a heading line.
    pub headings: &'a [&'a str],
    pub rows: Vec<Vec<Line<'a>>>,
    pub cursor: Option<usize>,
}

impl Table<'_> {
    /// The height of a panel that shows every row.
    pub fn height(&self) -> u16 {
        (self.rows.len().min(1000) + usize::from(!self.headings.is_empty()) + 2) as u16
    }

    /// Columns that do not fit are dropped from the right, so the most important come first.
    pub fn draw(mut self, look: &Look, panel: Panel, area: Rect, buffer: &mut Buffer) {
        let inside = Panel::inside(area);
        let heading: Vec<Line> =
            self.headings.iter().map(|text| look.span(Role::Dim, *text).into()).collect();
        let heading_lines = usize::from(!heading.is_empty());
        let (length, room) = (self.rows.len(), usize::from(inside.height).saturating_sub(heading_lines));
        let first = scroll_to(self.cursor.unwrap_or(0), length, room);
        let position = (length > room).then(|| format!("{}-{} of {length}", first + 1, first + room));
        panel.footnote(look.span(Role::Dim, position.unwrap_or_default())).draw(area, buffer);
        if heading_lines > 0 {
            self.rows.insert(0, heading);
        }
        let columns = columns(&self.rows, inside.width.into());
        let shown = (0..heading_lines).chain(first + heading_lines..self.rows.len());
        for (line, index) in inside.rows().zip(shown) {
            for (cell, &(offset, width)) in self.rows[index].iter().zip(&columns) {
                let area = Rect { x: line.x + offset, width, ..line };
                cell.render(area, buffer);
                if cell.width() > width.into() && width > 0 {
                    buffer[(area.right() - 1, area.y)].set_char('…');
                }
            }
            if index >= heading_lines && self.cursor == Some(index - heading_lines) {
                buffer.set_style(
                    Rect { x: line.x - 1, width: line.width + 2, ..line },
                    look.style(Role::Selected),
                );
                buffer[(line.x - 1, line.y)].set_char('▸').set_style(look.style(Role::Key));
            }
        }
    }
}

/// The offset and width of each column that fits.
fn columns(rows: &[Vec<Line>], room: usize) -> Vec<(u16, u16)> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..count)
        .map(|column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0))
        .collect();
    let spare = room.saturating_sub(widths.iter().sum());
    let gap = (spare / count.saturating_sub(1).max(1)).clamp(LEAST_GAP, MOST_GAP);
    let (mut placed, mut offset) = (Vec::new(), 0);
    for width in widths {
        let left = room.saturating_sub(offset);
        if left < width.min(LEAST_LAST_COLUMN) {
            break;
        }
        placed.push((offset as u16, width.min(left) as u16));
        offset += width + gap;
    }
    placed
}
