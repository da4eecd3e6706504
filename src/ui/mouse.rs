//! What a click or the wheel means. The mouse does nothing that keys cannot.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::{buffer::Buffer, layout::Position};

use super::{action::Action, chrome::Picture};

pub fn actions(picture: &Picture, event: MouseEvent) -> Vec<Action> {
    let at = Position::new(event.column, event.row);
    match event.kind {
        MouseEventKind::ScrollUp => vec![Action::Up],
        MouseEventKind::ScrollDown => vec![Action::Down],
        MouseEventKind::Down(MouseButton::Left) => {
            match picture.buttons.iter().find(|(area, _)| area.contains(at)) {
                Some((_, action)) => vec![*action],
                None => towards(&picture.buffer, at).unwrap_or_default(),
            }
        }
        _ => Vec::new(),
    }
}

/// The moves that bring a list's cursor to the clicked row, if the clicked panel has one.
fn towards(buffer: &Buffer, click: Position) -> Option<Vec<Action>> {
    let symbol = |x, y| buffer.cell((x, y)).map_or("", |cell| cell.symbol());
    let border = (0..click.x).rev().find(|&x| symbol(x, click.y) == "│")?;
    let inside = |y: &u16| symbol(border, *y) == "│";
    let above = (0..click.y).rev().take_while(inside);
    let cursor = above
        .chain((click.y..buffer.area.height).take_while(inside))
        .find(|&y| symbol(border + 1, y) == "▸")?;
    Some(vec![if click.y < cursor { Action::Up } else { Action::Down }; cursor.abs_diff(click.y).into()])
}
