//! Rates, sizes and spans of time, as people type and read them.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

/// Bits per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct BitRate(pub f64);

impl BitRate {
    pub fn from_gbps(gbps: f64) -> Self {
        Self(gbps * 1e9)
    }

    pub fn gbps(self) -> f64 {
        self.0 / 1e9
    }

    /// `400G`, for narrow columns.
    pub fn short(self) -> String {
        let (number, prefix) = scaled(self.0);
        format!("{number}{prefix}")
    }
}

impl fmt::Display for BitRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, prefix) = scaled(self.0);
        f.pad(&format!("{number} {prefix}b/s"))
    }
}

/// Packets per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct PacketRate(pub f64);

impl fmt::Display for PacketRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, prefix) = scaled(self.0);
        f.pad(&format!("{number} {prefix}p/s"))
    }
}

/// At most three significant digits, and their SI prefix.
pub fn scaled(value: f64) -> (String, &'static str) {
    let (divisor, prefix) = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(divisor, _)| value >= divisor * 0.9995)
        .unwrap_or((1.0, ""));
    let value = value / divisor;
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    let text = format!("{value:.decimals$}");
    let text = if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    (text.to_owned(), prefix)
}

/// Bytes. Suffixes are binary, as in perftest: `64K` is 65536.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ByteSize(pub u64);

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = split_unit(text);
        let shift = match unit.as_str() {
            "" | "b" => Some(0),
            "k" | "kb" | "kib" => Some(10),
            "m" | "mb" | "mib" => Some(20),
            "g" | "gb" | "gib" => Some(30),
            _ => None,
        };
        shift
            .and_then(|shift| number.parse::<u64>().ok()?.checked_mul(1 << shift))
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a size. Write it like 4096, 64K or 1M."))
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| self.0 >> shift > 0);
        f.pad(&match unit {
            Some((shift, unit)) if self.0.trailing_zeros() >= shift => format!("{} {unit}", self.0 >> shift),
            Some((shift, unit)) => format!("{:.1} {unit}", self.0 as f64 / f64::from(1u32 << shift)),
            None => format!("{} B", self.0),
        })
    }
}

const LONGEST_SPAN_SECONDS: f64 = 366.0 * 86_400.0;

/// Reads `500ms`, `2s`, `1.5m`, `72h` or `3d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let (number, unit) = split_unit(text);
    let scale = match unit.as_str() {
        "ms" => 0.001,
        "" | "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => f64::NAN,
    };
    match number.parse::<f64>().map(|number| number * scale) {
        Ok(seconds) if (0.001..=LONGEST_SPAN_SECONDS).contains(&seconds) => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err(format!(
            "`{text}` is not a time between 1 ms and a year. Write it like 500ms, 60s, 5m or 72h."
        )),
    }
}

/// The largest two units: `500 ms`, `60 s`, `2 min 30 s`, `72 h`.
pub fn span(duration: Duration) -> String {
    let pair = |big, big_unit, small, small_unit| match small {
        0 => format!("{big} {big_unit}"),
        _ => format!("{big} {big_unit} {small} {small_unit}"),
    };
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{} ms", duration.as_millis()),
        0..120 => format!("{} s", (duration.as_secs_f64() * 10.0).round() / 10.0),
        seconds @ 120..3600 => pair(seconds / 60, "min", seconds % 60, "s"),
        seconds => pair(seconds / 3600, "h", seconds % 3600 / 60, "min"),
    }
}

fn split_unit(text: &str) -> (&str, String) {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    (number.trim(), unit.to_lowercase())
}

/// The MTU of a network device, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mtu(pub u32);

impl Mtu {
    /// What the kernel keeps free for RoCE's headers (`iboe_get_mtu` in `rdma/ib_addr.h`).
    const ROCE_HEADERS: u32 = 96;
    pub const SMALLEST_FOR_ROCE: Self = Self(256 + Self::ROCE_HEADERS);

    /// The payload of a RoCE packet on a device with this MTU.
    pub fn roce_path_mtu(self) -> Option<u32> {
        [4096, 2048, 1024, 512, 256].into_iter().find(|step| step + Self::ROCE_HEADERS <= self.0)
    }
}

impl fmt::Display for Mtu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_keep_three_digits() {
        let shown = [0.0, 2.5e9, 400e9, 999.7e6, 92.57e9].map(|rate| BitRate(rate).to_string());
        assert_eq!(shown, ["0 b/s", "2.5 Gb/s", "400 Gb/s", "1 Gb/s", "92.6 Gb/s"]);
    }

    #[test]
    fn sizes_read_as_typed() {
        for text in ["65536", "64K", "64 KiB", "64kb"] {
            assert_eq!(text.parse(), Ok(ByteSize(65536)));
        }
        for text in ["", "K", "-1", "1.5K", "64X", "99999999999999999G"] {
            assert!(text.parse::<ByteSize>().is_err(), "{text}");
        }
    }

    #[test]
    fn durations_read_as_typed() {
        assert_eq!(parse_duration("1.5m"), Ok(Duration::from_secs(90)));
        assert_eq!(parse_duration("72H").map(span), Ok("72 h".into()));
        for text in ["0", "-2s", "nan", "inf", "1e9", "2 fortnights", ""] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn path_mtu_steps_where_the_kernel_does() {
        let steps = [351, 1500, 2144, 4191, 4192, 9000].map(|mtu| Mtu(mtu).roce_path_mtu());
        assert_eq!(steps, [None, Some(1024), Some(2048), Some(2048), Some(4096), Some(4096)]);
    }
}
