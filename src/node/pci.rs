//! The PCI functions of a node and how they hang together.

use std::collections::BTreeMap;

use super::numa::NumaId;
use crate::{
    host::Host,
    model::{
        pci::{Link, PciAddress},
        reading::{Reading, Reason},
    },
};

pub const MELLANOX: u16 = 0x15b3;
pub const NVIDIA: u16 = 0x10de;
const AMD: u16 = 0x1002;
pub const BROADCOM: u16 = 0x1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Bridge,
    Gpu,
    Nic,
    Nvme,
    /// The function through which a ConnectX-8 reaches GPU memory.
    DataDirect,
    Other,
}

impl Kind {
    pub(super) fn of(class: u32, vendor: u16, device: u16) -> Self {
        match (class >> 8, vendor) {
            (_, MELLANOX) if device == 0x2100 => Self::DataDirect,
            (0x0604, _) => Self::Bridge,
            // A BMC's display controller has the same class, and another vendor.
            (0x0300..=0x03ff | 0x1200, NVIDIA | AMD) => Self::Gpu,
            (0x0200..=0x02ff | 0x0c06, _) => Self::Nic,
            (0x0108, _) => Self::Nvme,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub address: PciAddress,
    /// The host bridge above it, such as `pci0000:15`.
    pub root: String,
    /// The bridges from the root port down to the one just above it.
    pub bridges: Vec<PciAddress>,
    pub kind: Kind,
    pub vendor: u16,
    pub device: u16,
    /// Read only for Broadcom's bridges, whose levels it tells apart.
    pub subsystem_device: Option<u16>,
    pub numa: Reading<NumaId>,
    pub link: Reading<Link>,
    pub max_link: Reading<Link>,
    /// The physical function, if this is a virtual one.
    pub physical: Option<PciAddress>,
}

impl Function {
    fn read(host: &Host, dir: &str) -> Option<Self> {
        let (root, mut bridges) = ancestry(dir);
        let address = bridges.pop()?;
        let id = |file: &str| host.hex(&format!("{dir}/{file}")).unwrap_or(u32::MAX);
        let vendor = id("vendor") as u16;
        let device = id("device") as u16;
        let kind = Kind::of(id("class"), vendor, device);
        let physical = host.link_name(&format!("{dir}/physfn")).ok().and_then(|name| name.parse().ok());
        let is_broadcoms =
            kind == Kind::Bridge && vendor == BROADCOM && id("subsystem_vendor") as u16 == BROADCOM;
        let link = |which: &str| {
            if physical.is_some() {
                return Err(Reason::unsupported("a virtual function has no link of its own"));
            }
            let speed = host.text(&format!("{dir}/{which}_link_speed"))?;
            let width = host.text(&format!("{dir}/{which}_link_width"))?;
            Link::from_sysfs(&speed, &width).ok_or_else(|| {
                Reason::failed(format!("{address} reports a link of `{speed:.20}` x{width:.5}"))
            })
        };
        let numa = host.parse::<i32>(&format!("{dir}/numa_node")).and_then(|node| {
            u16::try_from(node)
                .map(NumaId)
                .map_err(|_| Reason::unsupported("the firmware names no NUMA node"))
        });
        Some(Self {
            address,
            root,
            bridges,
            kind,
            vendor,
            device,
            subsystem_device: is_broadcoms.then(|| id("subsystem_device") as u16),
            numa,
            link: link("current"),
            max_link: link("max"),
            physical,
        })
    }

    /// A virtual function, also where a guest sees it without its parent.
    pub fn is_virtual(&self) -> bool {
        const VIRTUAL: [u16; 6] = [0x1014, 0x1016, 0x1018, 0x101a, 0x101c, 0x101e];
        self.physical.is_some() || (self.vendor == MELLANOX && VIRTUAL.contains(&self.device))
    }

    /// The product's name where we know it, else its ids.
    pub fn model(&self) -> String {
        let name = match (self.vendor, self.device) {
            (MELLANOX, 0x1013) => "ConnectX-4",
            (MELLANOX, 0x1015) => "ConnectX-4 Lx",
            (MELLANOX, 0x1017) => "ConnectX-5",
            (MELLANOX, 0x1019) => "ConnectX-5 Ex",
            (MELLANOX, 0x101b) => "ConnectX-6",
            (MELLANOX, 0x101d) => "ConnectX-6 Dx",
            (MELLANOX, 0x101e) => "ConnectX VF",
            (MELLANOX, 0x101f) => "ConnectX-6 Lx",
            (MELLANOX, 0x1021) => "ConnectX-7",
            (MELLANOX, 0x1023) => "ConnectX-8",
            (MELLANOX, 0x2100) => "Data Direct",
            (MELLANOX, 0xa2d6) => "BlueField-2",
            (MELLANOX, 0xa2dc) => "BlueField-3",
            (NVIDIA, 0x20b0 | 0x20b2 | 0x20b5 | 0x20f1) => "A100",
            (NVIDIA, 0x2330 | 0x2331) => "H100",
            (NVIDIA, 0x2335) => "H200",
            (NVIDIA, 0x2342 | 0x2348) => "GH200",
            (NVIDIA, 0x2901) => "B200",
            (NVIDIA, 0x2941) => "GB200",
            (NVIDIA, 0x3182) => "B300",
            (NVIDIA, 0x31c2) => "GB300",
            (BROADCOM, 0xc010) => "PEX880xx",
            (BROADCOM, 0xc030) => "PEX890xx",
            (0 | u16::MAX, _) => "unknown model",
            (vendor, device) => return format!("{vendor:04x}:{device:04x}"),
        };
        name.to_owned()
    }
}

/// The host bridge in a sysfs path, and the PCI addresses below it.
fn ancestry(path: &str) -> (String, Vec<PciAddress>) {
    let root = path.split('/').find(|part| part.starts_with("pci") && part.contains(':'));
    (root.unwrap_or_default().to_owned(), path.split('/').filter_map(|part| part.parse().ok()).collect())
}

/// The PCI function that a sysfs folder belongs to.
pub fn owner(host: &Host, dir: &str) -> Reading<PciAddress> {
    let (_, mut chain) = ancestry(&host.resolve(dir)?);
    chain.pop().ok_or_else(|| Reason::unsupported(format!("{dir} is not on a PCI device")))
}

pub fn dir(address: PciAddress) -> String {
    format!("/sys/bus/pci/devices/{address}")
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PciTree {
    pub functions: BTreeMap<PciAddress, Function>,
    /// By parent.
    pub virtual_functions: BTreeMap<PciAddress, Vec<PciAddress>>,
    pub unreadable: Option<Reason>,
}

impl PciTree {
    pub fn read(host: &Host) -> Self {
        let names = host.list("/sys/bus/pci/devices");
        let functions: BTreeMap<_, Function> = names
            .iter()
            .flatten()
            .filter_map(|name| Function::read(host, &host.resolve(&dir(name.parse().ok()?)).ok()?))
            .map(|function| (function.address, function))
            .collect();
        let mut virtual_functions = BTreeMap::<_, Vec<_>>::new();
        for function in functions.values() {
            function
                .physical
                .into_iter()
                .for_each(|parent| virtual_functions.entry(parent).or_default().push(function.address));
        }
        Self { functions, virtual_functions, unreadable: names.err() }
    }

    pub fn get(&self, address: PciAddress) -> Option<&Function> {
        self.functions.get(&address)
    }

    /// Physical functions of one kind, in address order.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Function> {
        self.functions.values().filter(move |function| function.kind == kind && function.physical.is_none())
    }
}
