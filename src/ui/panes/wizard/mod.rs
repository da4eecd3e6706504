use ratatui::{buffer::Buffer, layout::Rect};

use super::{Pane, Scene};

#[derive(Default)]
pub struct Wizard;

impl Pane for Wizard {
    fn view(&self, _scene: Scene, _area: Rect, _buffer: &mut Buffer) {}
}
