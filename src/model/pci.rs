//! PCI addresses and link speeds.

use std::{fmt, str::FromStr};

use super::{serde_as_text, units::BitRate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

impl PciAddress {
    /// Whether both are functions of one chip.
    pub fn same_device(self, other: Self) -> bool {
        (self.domain, self.bus, self.device) == (other.domain, other.bus, other.device)
    }

    /// As `lspci` prints it: without the domain when that is zero.
    pub fn short(self) -> String {
        let full = self.to_string();
        full.strip_prefix("0000:").unwrap_or(&full).to_owned()
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:04x}:{:02x}:{:02x}.{}", self.domain, self.bus, self.device, self.function))
    }
}

impl FromStr for PciAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let hex = |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
        let below = |digits, limit| hex(digits).filter(|&value| value < limit).map(|value| value as u8);
        let parse = || {
            let (rest, function) = text.rsplit_once('.')?;
            let (rest, device) = rest.rsplit_once(':')?;
            let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
            Some(Self {
                domain: hex(domain)?,
                bus: below(bus, 256)?,
                device: below(device, 32)?,
                function: below(function, 8)?,
            })
        };
        parse().ok_or_else(|| format!("`{text}` is not a PCI address like 0000:3c:00.0"))
    }
}

serde_as_text!(PciAddress);

/// Transfers per second of each PCIe generation, in billions.
const GIGATRANSFERS: [f64; 6] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0];

/// The speed and width of a PCIe link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Link {
    pub generation: u8,
    pub width: u8,
}

impl Link {
    /// From sysfs's `16.0 GT/s PCIe` (older kernels: `8 GT/s`) and `16`.
    pub fn from_sysfs(speed: &str, width: &str) -> Option<Self> {
        let speed: f64 = speed.split_whitespace().next()?.parse().ok()?;
        let index = GIGATRANSFERS.iter().position(|known| (known - speed).abs() < 0.01)?;
        let width = width.parse().ok().filter(|width| (1..=32).contains(width))?;
        Some(Self { generation: index as u8 + 1, width })
    }

    pub fn gigatransfers(self) -> f64 {
        GIGATRANSFERS[usize::from(self.generation.clamp(1, 6)) - 1]
    }

    /// Payload per direction in packets of `max_payload` bytes. Link housekeeping takes a little more.
    pub fn capacity(self, max_payload: u16) -> BitRate {
        let (encoding, header) = match self.generation {
            ..=2 => (0.8, 24.0),
            3..=5 => (128.0 / 130.0, 24.0),
            _ => (236.0 / 256.0, 16.0),
        };
        let payload = f64::from(max_payload);
        BitRate::from_gbps(
            self.gigatransfers() * f64::from(self.width) * encoding * payload / (payload + header),
        )
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("Gen{} x{}", self.generation, self.width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_in_every_spelling() {
        for text in ["0000:3c:00.1", "3C:00.1", "00000000:3C:00.1"] {
            assert_eq!(text.parse::<PciAddress>().unwrap().to_string(), "0000:3c:00.1");
        }
        assert_eq!("10000:01:00.0".parse::<PciAddress>().unwrap().short(), "10000:01:00.0");
        for text in ["", "3c:00", "3c:20.0", "3c:00.8", "pci0000:00", "0000:10:00.0:pcie001", "+1:00.0"] {
            assert!(text.parse::<PciAddress>().is_err(), "{text}");
        }
    }

    #[test]
    fn links_read_from_old_and_new_kernels() {
        assert_eq!(Link::from_sysfs("32.0 GT/s PCIe", "16"), Some(Link { generation: 5, width: 16 }));
        assert_eq!(Link::from_sysfs("8 GT/s", "4"), Some(Link { generation: 3, width: 4 }));
        assert_eq!(Link::from_sysfs("Unknown", "16"), None);
        assert_eq!(Link::from_sysfs("8.0 GT/s PCIe", "0"), None);
    }

    #[test]
    fn capacity_allows_for_encoding_and_headers() {
        let gbps = |generation| Link { generation, width: 16 }.capacity(256).gbps().round() as u32;
        assert_eq!([3, 4, 5, 6].map(gbps), [115, 230, 461, 888]);
    }
}
