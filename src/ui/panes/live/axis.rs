//! The stretch of time that is in view: zoom, pause and the cursor. Times are in seconds.

use crate::telemetry::{timeline::Mark, trace::Trace};

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const WINDOWS: [f64; 19] = [
    0.5,
    1.0,
    2.0,
    5.0,
    10.0,
    30.0,
    60.0,
    120.0,
    300.0,
    600.0,
    1800.0,
    HOUR,
    3.0 * HOUR,
    6.0 * HOUR,
    12.0 * HOUR,
    DAY,
    3.0 * DAY,
    7.0 * DAY,
    30.0 * DAY,
];
/// The cursor crosses the window in this many steps.
const CURSOR_STEPS: f64 = 60.0;

/// The time that there is data for, and the time between its samples.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub first: f64,
    pub now: f64,
    pub step: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    /// `None` shows everything.
    pub window: Option<f64>,
    /// `None` follows the present.
    end: Option<f64>,
    pub cursor: Option<f64>,
}

impl Axis {
    pub fn is_held(&self) -> bool {
        self.end.is_some()
    }

    pub fn width(&self, extent: Extent) -> f64 {
        self.window.unwrap_or((extent.now - extent.first).max(10.0 * extent.step))
    }

    pub fn range(&self, extent: Extent) -> [f64; 2] {
        let end = self.end.filter(|_| self.window.is_some()).unwrap_or(extent.now);
        [end - self.width(extent), end]
    }

    pub fn release(&mut self) {
        (self.end, self.cursor) = (None, None);
    }

    pub fn hold(&mut self, extent: Extent) {
        self.end = Some(self.range(extent)[1]);
    }

    /// Zooms about the cursor.
    pub fn zoom(&mut self, closer: bool, extent: Extent) {
        let width = self.width(extent);
        let mut usable = WINDOWS.into_iter().filter(|&window| window >= extent.step * 10.0);
        let next = if closer {
            usable.rfind(|&window| window < width)
        } else {
            usable.find(|&window| window > width)
        };
        self.window = next.or(self.window);
        if let Some(cursor) = self.cursor {
            self.centre(cursor, extent);
        }
    }

    fn centre(&mut self, at: f64, extent: Extent) {
        let width = self.width(extent);
        self.end = Some((at + width / 2.0).max(extent.first + width).min(extent.now));
    }

    fn stride(&self, extent: Extent) -> f64 {
        (self.width(extent) / CURSOR_STEPS).max(extent.step)
    }

    pub fn step_cursor(&mut self, direction: f64, extent: Extent) {
        let from = self.cursor.unwrap_or(self.range(extent)[1]);
        self.put_cursor(from + direction * self.stride(extent), extent);
    }

    /// Moves the cursor to the previous or the next mark.
    pub fn jump(&mut self, back: bool, marks: &[Mark], extent: Extent) {
        let from = self.cursor.unwrap_or(self.range(extent)[1] + extent.step);
        let mut times =
            marks.iter().map(|mark| mark.at.as_secs_f64().clamp(extent.first, extent.now.max(extent.first)));
        if let Some(at) = if back { times.rfind(|&at| at < from) } else { times.find(|&at| at > from) } {
            self.put_cursor(at, extent);
        }
    }

    pub fn put_cursor(&mut self, at: f64, extent: Extent) {
        let at = at.max(extent.first).min(extent.now);
        let [from, until] = self.range(extent);
        self.cursor = Some(at);
        if (from..=until).contains(&at) { self.hold(extent) } else { self.centre(at, extent) }
    }

    /// The stretch that readouts are about; `None` for the present.
    pub fn focus(&self, extent: Extent) -> Option<[f64; 2]> {
        let at = self.cursor.or(self.end)?;
        // At the finest zoom, half a step to each side would take in two samples.
        let half =
            if self.stride(extent) > extent.step { self.stride(extent) / 2.0 } else { extent.step / 1e3 };
        Some([at - half, at + half])
    }

    /// The least and the most of a trace where the readouts are.
    pub fn read(&self, trace: &Trace, extent: Extent) -> Option<(f64, f64)> {
        let range = match self.focus(extent) {
            Some([from, until]) => {
                // Samples come a little early or late, and may leave one step empty.
                let around = || trace.between(from - extent.step / 3.0, until + extent.step / 3.0, 1).pop();
                trace.between(from, until, 1).pop().or_else(around)
            }
            None => trace.latest().filter(|latest| extent.now - latest.at <= extent.step.max(1.0) * 2.5),
        };
        range.map(|range| (range.min, range.max))
    }
}
