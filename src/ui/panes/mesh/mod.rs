use ratatui::{buffer::Buffer, layout::Rect};

use super::{Pane, Scene};

#[derive(Default)]
pub struct Mesh;

impl Pane for Mesh {
    fn view(&self, _scene: Scene, _area: Rect, _buffer: &mut Buffer) {}
}
