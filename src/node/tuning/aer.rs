//! The kernel's counts of PCIe errors (Advanced Error Reporting), since boot.

use crate::{
    host::Host,
    model::{pci::PciAddress, reading::Reading},
    node::pci,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Errors {
    pub correctable: u64,
    pub nonfatal: u64,
    pub fatal: u64,
}

impl Errors {
    /// A function that was removed and found again starts from zero.
    pub fn since(self, before: Self) -> Self {
        let grown = |now: u64, before| now.checked_sub(before).unwrap_or(now);
        Self {
            correctable: grown(self.correctable, before.correctable),
            nonfatal: grown(self.nonfatal, before.nonfatal),
            fatal: grown(self.fatal, before.fatal),
        }
    }

    pub fn uncorrectable(self) -> u64 {
        self.nonfatal.saturating_add(self.fatal)
    }
}

pub fn read(host: &Host, address: PciAddress) -> Reading<Errors> {
    let count = |kind| host.decode(&format!("{}/aer_dev_{kind}", pci::dir(address)), total);
    Ok(Errors { correctable: count("correctable")?, nonfatal: count("nonfatal")?, fatal: count("fatal")? })
}

/// One error can set several of the named counts, so only the total line counts errors.
fn total(text: &str) -> Option<u64> {
    text.lines().find(|line| line.starts_with("TOTAL_ERR_"))?.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_total_line_is_a_count() {
        assert_eq!(total("Receiver Error 2\r\nBadTLP 2\r\nTOTAL_ERR_COR 3\r\n"), Some(3));
        for text in ["", "RxErr 2", "TOTAL_ERR_COR", "TOTAL_ERR_COR -1"] {
            assert_eq!(total(text), None);
        }
    }
}
