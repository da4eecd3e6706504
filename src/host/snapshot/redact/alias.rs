//! Stand-ins for serial numbers and addresses. The key is never stored, so they cannot be undone.

use std::{
    hash::{BuildHasher, RandomState},
    net::{Ipv4Addr, Ipv6Addr},
};

#[derive(Default)]
pub struct Aliases(RandomState);

impl Aliases {
    /// As long as the original. Letters and digits become hexadecimal digits; equal stays equal.
    pub fn token(&self, text: &str) -> String {
        if !text.contains(|c: char| c.is_ascii_alphanumeric() && c != '0') {
            return text.to_owned();
        }
        let key: String =
            text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
        let mut place = 0;
        let replace = |c: char| {
            place += usize::from(c.is_ascii_alphanumeric());
            let digit = char::from_digit(self.0.hash_one((&key, place)) as u32 % 16, 16);
            digit.filter(|_| c.is_ascii_alphanumeric()).unwrap_or(c)
        };
        text.chars().map(replace).collect()
    }

    /// Flips each bit after the first `kept` by the bits before it, so shared prefixes stay shared.
    fn scramble(&self, value: u128, width: u32, kept: u32) -> u128 {
        (kept..width).fold(value, |result, bit| {
            let prefix = value.checked_shr(width - bit).unwrap_or(0);
            result ^ (u128::from(self.0.hash_one((width, bit, prefix)) & 1) << (width - 1 - bit))
        })
    }

    pub fn ipv4(&self, address: Ipv4Addr) -> Ipv4Addr {
        if address.is_unspecified() {
            return address;
        }
        // With its first byte kept, an address stays of its kind.
        let kept = if address.is_link_local() { 16 } else { 8 };
        Ipv4Addr::from_bits(self.scramble(address.to_bits().into(), 32, kept) as u32)
    }

    pub fn ipv6(&self, address: Ipv6Addr) -> Ipv6Addr {
        match (address.to_ipv4_mapped(), address.segments()) {
            (Some(mapped), _) => self.ipv4(mapped).to_ipv6_mapped(),
            (_, [0 | 0xfe80, 0, 0, 0, 0, 0, 0, 0]) => address,
            (_, [first, ..]) => Ipv6Addr::from_bits(self.scramble(
                address.to_bits(),
                128,
                if first == 0xfe80 { 64 } else { 8 },
            )),
        }
    }

    /// Replaces what looks like an address, a GUID, a serial number or a process's name in free text.
    pub fn prose(&self, text: &str) -> String {
        text.split_inclusive('\n').map(|line| self.line(line)).collect()
    }

    fn line(&self, line: &str) -> String {
        if let Some((label, value)) = line.split_once(':')
            && label.to_lowercase().contains("serial")
        {
            return format!("{label}:{}", self.token(value));
        }
        let lower = line.to_lowercase();
        let names_hardware = ["guid", "mac", "uid"].iter().any(|mark| lower.contains(mark));
        let is_inside = |c: char| c.is_ascii_alphanumeric() || ".:-_".contains(c);
        let (mut result, mut is_name) = (String::new(), false);
        for piece in line.split_inclusive(|c| !is_inside(c)) {
            let word = piece.trim_end_matches(|c| !is_inside(c) || c == '.' || c == ':');
            result += &if is_name { "redacted".into() } else { self.word(word, names_hardware) };
            result += &piece[word.len()..];
            is_name = matches!(piece, "name=" | "comm=");
        }
        result
    }

    fn word(&self, word: &str, names_hardware: bool) -> String {
        let groups = |separator, sizes: &[usize]| {
            let is_group = |group: &str| group.chars().all(|c| c.is_ascii_hexdigit());
            word.split(separator).map(str::len).eq(sizes.iter().copied())
                && word.split(separator).all(is_group)
        };
        let bare = word.trim_start_matches("0x");
        let is_bare =
            names_hardware && matches!(bare.len(), 12 | 16) && bare.chars().all(|c| c.is_ascii_hexdigit());
        let uuid = word.trim_start_matches("GPU-").split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        if groups(':', &[2; 6])
            || groups(':', &[2; 8])
            || groups(':', &[2; 20])
            || groups(':', &[4; 4])
            || uuid
        {
            self.token(word)
        } else if is_bare {
            word[..word.len() - bare.len()].to_owned() + &self.token(bare)
        } else if let Some(address) = word.parse().ok().filter(|_| word.len() > 4) {
            self.ipv6(address).to_string()
        } else {
            // The kernel's `ip=` and `nfsroot=` join addresses with colons.
            let part = |part: &str| {
                part.parse().map_or_else(|_| part.to_owned(), |address| self.ipv4(address).to_string())
            };
            word.split(':').map(part).collect::<Vec<_>>().join(":")
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn prose_loses_what_identifies_and_keeps_what_explains() {
        let text = "mlx5_core 0000:3c:00.0: firmware 28.41.1000, MAC b8:ce:f6:01:02:03, peer 192.0.2.77.
Base GUID:   b8cef60300010203   16
Vendor Serial Number : MT2312X01234
Xid (PCI:0000:4c:00): 31, name=secret_model, ip=192.0.2.78:192.0.2.1 2001:db8::9 25.10-1.2.8.0";
        let clean = Aliases::default().prose(text);
        for gone in ["b8:ce:f6", "192.0.2.77", "192.0.2.78", "b8cef6", "MT2312", "secret_model", "db8::9"] {
            assert!(!clean.contains(gone), "{gone} in {clean}");
        }
        for kept in ["0000:3c:00.0: firmware 28.41.1000,", "   16\n", "(PCI:0000:4c:00): 31", "25.10-1.2.8.0"]
        {
            assert!(clean.contains(kept), "no {kept} in {clean}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn addresses_share_as_long_a_prefix_as_before(a in 0x0a00_0000..0x0b00_0000_u32, shift in 8..32_u32, flip: u32) {
            let (aliases, b) = (Aliases::default(), a ^ (flip >> shift));
            let [x, y] = [a, b].map(|bits| aliases.ipv4(Ipv4Addr::from_bits(bits)).to_bits());
            prop_assert_eq!((x ^ y).leading_zeros(), (a ^ b).leading_zeros());
        }
    }
}
