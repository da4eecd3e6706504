//! Why a node shows no RDMA port.

use super::{
    pci::{self, Kind, PciTree},
    port,
};
use crate::{host::Host, model::reading::ReasonKind};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Absence {
    pub cause: String,
    pub next_step: String,
}

pub fn explain(host: &Host, tree: &PciTree) -> Absence {
    const SOFT_ROCE: &str = "`rdma link add rxe0 type rxe netdev IFACE` adds Soft-RoCE to any Ethernet port.";
    let card = tree.of_kind(Kind::Nic).find(|function| function.vendor == pci::MELLANOX);
    let (cause, next_step) = match (host.list(port::DEVICES), card) {
        (Err(reason), _) if reason.kind != ReasonKind::Unsupported => {
            (format!("The RDMA devices cannot be listed: {reason}."), "Run as root.".to_owned())
        }
        (_, Some(card)) => {
            let name = format!("The {} at {}", card.model(), card.address);
            match host.link_name(&format!("{}/driver", pci::dir(card.address))).as_deref() {
                Ok("mlx5_core") => (
                    format!("{name} has its Ethernet driver, but no RDMA device."),
                    "Run `modprobe mlx5_ib`, and read `dmesg` if that changes nothing.".to_owned(),
                ),
                Ok(driver) => {
                    (format!("{name} is bound to {driver}."), "Bind it to mlx5_core to use it here.".into())
                }
                Err(_) => {
                    (format!("{name} has no driver."), "Run `modprobe mlx5_ib`, then read `dmesg`.".into())
                }
            }
        }
        (Ok(_), None) => (
            "The kernel has RDMA support, but no ConnectX card or other RDMA device.".into(),
            SOFT_ROCE.into(),
        ),
        (Err(_), None) => (
            "There is no ConnectX card, and the kernel's RDMA modules are not loaded.".into(),
            format!("Load your card's RDMA driver. Without a card, {SOFT_ROCE}"),
        ),
    };
    Absence { cause, next_step }
}
