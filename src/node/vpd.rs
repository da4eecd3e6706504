//! What a card's Vital Product Data says about its job.

use super::{
    pci::{self, Function, PciTree},
    port::LinkLayer,
};
use crate::{
    host::Host,
    model::reading::{Reason, ReasonKind},
};

/// On HGX B200 boards a ConnectX-7 manages the NVSwitches. Its firmware refuses counter
/// reads, and the driver logs every refusal (leptonai/gpud, issue 1164 and pull request 1167).
/// NVIDIA's fabric manager knows it by `SW_MNG`; the second mark is from its product name.
const NVSWITCH_MARKS: [&str; 2] = ["SW_MNG", "mezz internal"];

/// Why this function's counters must be left alone, if they must.
pub fn nvswitch_guard(
    host: &Host,
    tree: &PciTree,
    function: &Function,
    layer: Option<LinkLayer>,
) -> Option<Reason> {
    if function.vendor != pci::MELLANOX || function.physical.is_some() {
        return None;
    }
    let why = match host.bytes(&format!("{}/vpd", pci::dir(function.address))) {
        Ok(vpd) => {
            let text = String::from_utf8_lossy(&vpd);
            NVSWITCH_MARKS.iter().any(|mark| text.contains(mark)).then_some("it manages an NVSwitch")
        }
        // Only root may read VPD. Those chips show four InfiniBand functions, and adapters two.
        Err(reason) if reason.kind != ReasonKind::Unsupported && layer != Some(LinkLayer::Ethernet) => {
            let siblings =
                tree.of_kind(pci::Kind::Nic).filter(|other| other.address.same_device(function.address));
            (siblings.count() >= 4).then_some("it may manage an NVSwitch, which only root can tell")
        }
        Err(_) => None,
    };
    why.map(|why| Reason::new(ReasonKind::Skipped, format!("counters are not read: {why}")))
}
