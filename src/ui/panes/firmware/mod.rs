use ratatui::{buffer::Buffer, layout::Rect};

use super::{Pane, Scene};

#[derive(Default)]
pub struct Firmware;

impl Pane for Firmware {
    fn view(&self, _scene: Scene, _area: Rect, _buffer: &mut Buffer) {}
}
