use ratatui::{buffer::Buffer, layout::Rect};

use super::{Pane, Scene};

#[derive(Default)]
pub struct Qos;

impl Pane for Qos {
    fn view(&self, _scene: Scene, _area: Rect, _buffer: &mut Buffer) {}
}
