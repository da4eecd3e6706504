//! Lays out a described node's `/sys` and `/proc` as Linux does.

use std::{fmt::Display, ops::RangeInclusive};

use rustix::io::Errno;

use super::{
    File, Nic,
    description::{Card, Description, Device, Root},
    traffic::{self, Direction},
};
use crate::{
    host::memory_tree::MemoryTree,
    model::{
        pci::{Link, PciAddress},
        units::BitRate,
    },
};

/// The training job that holds queue pairs on every port.
pub const JOB_PID: u32 = 4121;
pub const MTU_RANGE: RangeInclusive<u32> = 68..=9978;
const GEN5_X16: Link = Link { generation: 5, width: 16 };
const BRIDGE: u32 = 0x06_0400;

impl MemoryTree<File> {
    pub(super) fn put(&mut self, dir: &str, name: &str, value: impl Display) {
        self.add_file(&format!("{dir}/{name}"), File::Fixed(format!("{value}\n").into()));
    }
}

pub fn build(description: &Description) -> (MemoryTree<File>, Vec<Nic>) {
    let mut tree = MemoryTree::default();
    let mut nics = Vec::new();
    tree.put("/proc/sys/kernel", "hostname", &description.hostname);
    tree.put("/proc/self", "environ", "TERM=linux");
    tree.put(&format!("/proc/{JOB_PID}"), "comm", "python");
    for socket in 0..description.sockets {
        let first = socket * description.cpus_per_socket;
        let cpus = format!("{first}-{}", first + description.cpus_per_socket - 1);
        tree.put(&format!("/sys/devices/system/node/node{socket}"), "cpulist", cpus);
    }
    for root in &description.roots {
        add_root(&mut tree, description, root, &mut nics);
    }
    (tree, nics)
}

fn add_root(tree: &mut MemoryTree<File>, description: &Description, root: &Root, nics: &mut Vec<Nic>) {
    let at = |bus, device| PciAddress { domain: 0, bus: root.bus + bus, device, function: 0 };
    let add = |tree: &mut MemoryTree<File>,
               parent: &str,
               address,
               (vendor, device, class): (u16, u16, u32),
               link: Link| {
        let dir = format!("{parent}/{address}");
        tree.add_link(&format!("/sys/bus/pci/devices/{address}"), &dir);
        tree.put(&dir, "vendor", format_args!("{vendor:#06x}"));
        tree.put(&dir, "device", format_args!("{device:#06x}"));
        tree.put(&dir, "class", format_args!("{class:#08x}"));
        tree.put(&dir, "numa_node", root.numa);
        for which in ["current", "max"] {
            tree.put(
                &dir,
                &format!("{which}_link_speed"),
                format_args!("{:.1} GT/s PCIe", link.gigatransfers()),
            );
            tree.put(&dir, &format!("{which}_link_width"), link.width);
        }
        dir
    };
    let host_bridge = format!("/sys/devices/pci0000:{:02x}", root.bus);
    let root_port = add(tree, &host_bridge, at(0, 1), (0x8086, 0x352a, BRIDGE), GEN5_X16);
    let switch_ids = (0x1000, 0xc030, BRIDGE);
    let switch = add(tree, &root_port, at(1, 0), switch_ids, GEN5_X16);
    for (slot, device) in (0..).zip(&root.devices) {
        let (ids, link) = match device {
            Device::Gpu => ((0x10de, description.gpu.device, 0x03_0200), GEN5_X16),
            Device::Nic => ((0x15b3, description.card.device, 0x02_0000), GEN5_X16),
            Device::Nvme => ((0x144d, 0xa826, 0x01_0802), Link { width: 4, ..GEN5_X16 }),
        };
        let downstream = add(tree, &switch, at(2, slot), switch_ids, link);
        let address = at(4 + slot, 0);
        let dir = add(tree, &downstream, address, ids, link);
        if let Device::Nic = device {
            let index = nics.len();
            let rate = BitRate::from_gbps(description.card.gbps.into());
            let (device, netdev) = (format!("mlx5_{index}"), format!("rail{index}"));
            let nic = Nic { index, device, netdev, address, dir, rate };
            add_netdev(tree, &nic, &description.card);
            add_rdma_device(tree, &nic, &description.card);
            nics.push(nic);
        }
    }
}

fn add_netdev(tree: &mut MemoryTree<File>, nic: &Nic, card: &Card) {
    let dir = format!("{}/net/{}", nic.dir, nic.netdev);
    tree.add_link(&format!("/sys/class/net/{}", nic.netdev), &dir);
    tree.add_link(&format!("{dir}/device"), &nic.dir);
    let accept = |_: &_, text: &str| match text.parse() {
        Ok(mtu) if MTU_RANGE.contains(&mtu) => Ok(mtu.to_string()),
        _ => Err(Errno::INVAL.into()),
    };
    tree.add_file(
        &format!("{dir}/mtu"),
        File::Setting { initial: card.mtu.to_string(), accept: Box::new(accept) },
    );
}

fn add_rdma_device(tree: &mut MemoryTree<File>, nic: &Nic, card: &Card) {
    let dir = format!("{}/infiniband/{}", nic.dir, nic.device);
    tree.add_link(&format!("/sys/class/infiniband/{}", nic.device), &dir);
    tree.add_link(&format!("{dir}/device"), &nic.dir);
    tree.add_folder("/sys/bus/pci/drivers/mlx5_core");
    tree.add_link(&format!("{}/driver", nic.dir), "/sys/bus/pci/drivers/mlx5_core");
    tree.put(&nic.dir, "vpd", &card.product);
    tree.put(&dir, "fw_ver", &card.firmware);
    tree.put(&dir, "node_guid", format_args!("0200:00ff:fe07:{:04x}", nic.index));

    let port = format!("{dir}/ports/1");
    tree.put(&port, "state", "4: ACTIVE");
    tree.put(&port, "link_layer", "Ethernet");
    tree.put(&port, "rate", format_args!("{} Gb/sec (4X NDR)", card.gbps));
    let link_local = format!("fe80:0000:0000:0000:0000:00ff:fe07:{:04x}", nic.index);
    let ipv4 = format!("0000:0000:0000:0000:0000:ffff:c612:{:02x}07", nic.index);
    for (index, gid) in [&link_local, &link_local, &ipv4, &ipv4].into_iter().enumerate() {
        tree.put(&port, &format!("gids/{index}"), gid);
        tree.put(&port, &format!("gid_attrs/types/{index}"), ["IB/RoCE v1", "RoCE v2"][index % 2]);
        tree.put(&port, &format!("gid_attrs/ndevs/{index}"), &nic.netdev);
    }
    for (name, direction, bytes_each) in [
        ("port_xmit_data", Direction::Sent, 4),
        ("port_rcv_data", Direction::Received, 4),
        ("port_xmit_packets", Direction::Sent, 4096),
        ("port_rcv_packets", Direction::Received, 4096),
    ] {
        let nic = nic.clone();
        let count =
            move |demo: &_| Ok(format!("{}\n", traffic::bytes(demo, &nic, direction)? / bytes_each).into());
        tree.add_file(&format!("{port}/counters/{name}"), File::Computed(Box::new(count)));
    }
}
