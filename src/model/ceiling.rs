//! The most payload that a wire can carry.

/// Preamble, gap, Ethernet, FCS, IPv4, UDP, BTH and ICRC.
const ROCE_V2_OVERHEAD: f64 = 82.0;

/// The share of an Ethernet link's rate that is RoCE v2 payload, in full packets over IPv4.
pub fn roce_efficiency(path_mtu: u32) -> f64 {
    f64::from(path_mtu) / (f64::from(path_mtu) + ROCE_V2_OVERHEAD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn efficiency_matches_what_100g_links_measure() {
        assert!((roce_efficiency(1024) - 0.9259).abs() < 1e-4);
        assert!((roce_efficiency(4096) - 0.9804).abs() < 1e-4);
    }
}
