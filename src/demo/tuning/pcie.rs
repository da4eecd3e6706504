//! Config space, error counts, IOMMU groups and SR-IOV of the simulated functions.

use rustix::io::Errno;

use super::{Demo, File, Nic, Tree, Tuning, number, setting};
use crate::{demo::firmware, host::Machine};

pub fn install(tree: &mut Tree, tuning: &Tuning, nics: &[Nic]) {
    let redirecting: Vec<_> = nics
        .iter()
        .filter(|nic| tuning.acs_redirect.contains(&nic.device))
        .map(|nic| above(above(&nic.dir)))
        .collect();
    for (group, name) in tree.list("/sys/bus/pci/devices").unwrap_or_default().iter().enumerate() {
        let Ok(dir) = tree.resolve(&format!("/sys/bus/pci/devices/{name}")) else { continue };
        let class = tree.file(&format!("{dir}/class"));
        let is_bridge = matches!(class, Ok((_, File::Fixed(class))) if class.starts_with(b"0x0604"));
        // Below /sys/devices/pci0000:15 come a root port, and then upstream and downstream ports in turn.
        let faces_down = is_bridge && dir.matches('/').count() % 2 == 0;
        let device = nics.iter().find(|nic| nic.dir == dir).map(|nic| &nic.device);
        let listed = |names: &[String]| device.is_some_and(|device| names.contains(device));
        let registers = Registers {
            largest_payload: if device.is_some() { 512 } else { 256 },
            read_request: if is_bridge || listed(&tuning.small_reads) { 128 } else { 4096 },
            relaxed_ordering: !listed(&tuning.strict_ordering),
            acs_redirect: faces_down.then(|| redirecting.contains(&above(&dir))),
        };
        tree.add_file(&format!("{dir}/config"), File::Registers(registers.encode()));

        let corrected = device.and_then(|device| tuning.corrected_errors.get(device)).unwrap_or(&0);
        tree.put(
            &dir,
            "aer_dev_correctable",
            format_args!("RxErr {corrected}\nBadTLP 0\nTOTAL_ERR_COR {corrected}"),
        );
        tree.put(&dir, "aer_dev_nonfatal", "CmpltTO 0\nTOTAL_ERR_NONFATAL 0");
        tree.put(&dir, "aer_dev_fatal", "MalfTLP 0\nTOTAL_ERR_FATAL 0");
        let group = format!("/sys/kernel/iommu_groups/{group}");
        tree.put(&group, "type", "identity");
        tree.add_link(&format!("{dir}/iommu_group"), &group);
    }
    for nic in nics {
        add_sriov(tree, nic);
    }
}

fn above(dir: &str) -> &str {
    dir.rsplit_once('/').map_or(dir, |(parent, _)| parent)
}

/// The count behaves as the kernel's does. The VFs themselves are not simulated.
fn add_sriov(tree: &mut Tree, nic: &Nic) {
    let own = nic.clone();
    let total = move |demo: &Demo| Ok(format!("{}\n", most_vfs(demo, &own)?).into());
    tree.add_file(&format!("{}/sriov_totalvfs", nic.dir), File::Computed(Box::new(total)));
    let (path, nic) = (format!("{}/sriov_numvfs", nic.dir), nic.clone());
    setting(tree, &path.clone(), 0, move |demo, text| {
        let now = number(String::from_utf8_lossy(&demo.read(&path)?).trim())?;
        match number(text)? {
            wanted if wanted > most_vfs(demo, &nic)? => Err(Errno::RANGE.into()),
            wanted if wanted != now && wanted != 0 && now != 0 => Err(Errno::BUSY.into()),
            wanted => Ok(wanted.to_string()),
        }
    });
}

fn most_vfs(demo: &Demo, nic: &Nic) -> std::io::Result<u64> {
    let running = |name| firmware::running(demo, nic, name);
    if running("SRIOV_EN")? == 0 { Ok(0) } else { running("NUM_OF_VFS") }
}

struct Registers {
    largest_payload: u16,
    read_request: u16,
    relaxed_ordering: bool,
    /// `None` for a function without ACS.
    acs_redirect: Option<bool>,
}

impl Registers {
    /// The PCI Express capability at 0x60, then AER at 0x100 and ACS at 0x170.
    fn encode(&self) -> Vec<u8> {
        let code = |size: u16| (size / 128).ilog2() as u16;
        let control =
            code(self.read_request) << 12 | 0x090f | code(256) << 5 | u16::from(self.relaxed_ordering) << 4;
        let mut words = vec![
            (0x06, 0x10),
            (0x34, 0x60),
            (0x60, 0x10),
            (0x64, code(self.largest_payload)),
            (0x68, control),
        ];
        words.extend([(0x100, 0x01), (0x102, 0x01)]);
        if let Some(redirect) = self.acs_redirect {
            words.extend([(0x102, 0x1701), (0x170, 0x0d), (0x172, 0x01), (0x174, 0x5f)]);
            words.push((0x176, if redirect { 0x1d } else { 0 }));
        }
        let mut bytes = vec![0; 4096];
        for (offset, word) in words {
            bytes[offset..offset + 2].copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }
}
