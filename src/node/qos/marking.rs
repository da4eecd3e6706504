//! The ToS byte that RoCE packets carry: rdma_cm's default, and OFED's override.

use crate::{
    host::{Edit, Host, Origin},
    model::reading::{Reading, Reason, ReasonKind},
    node::port::{DEVICES, PortId},
};

pub const TOS_KEY: &str = "roce.tos";
pub const FORCED_KEY: &str = "roce.traffic-class";
pub const MODE_KEY: &str = "roce.mode";
pub const TOS_FILE: &str = "default_roce_tos";
pub const MODE_FILE: &str = "default_roce_mode";
/// Our word for each mode, and the kernel's.
pub const MODES: [(&str, &str); 2] = [("v1", "IB/RoCE v1"), ("v2", "RoCE v2")];
const CONFIGFS: &str = "/sys/kernel/config/rdma_cm";

/// The ToS of a DSCP, with the bits that say "ECN-capable".
pub fn tos_of(dscp: u8) -> u8 {
    (dscp & 63) << 2 | 2
}

/// Whether a ToS is more likely one of the DSCPs that RoCE is given.
pub fn looks_like_dscp(tos: u8) -> bool {
    matches!(tos, 24..=31 | 34 | 36 | 38 | 40 | 46 | 48)
}

pub fn cm_folder(port: &PortId) -> String {
    format!("{CONFIGFS}/{}", port.device)
}

pub fn cm_file(port: &PortId, name: &str) -> String {
    format!("{}/ports/{}/{name}", cm_folder(port), port.port)
}

pub fn forced_file(port: &PortId) -> String {
    format!("{DEVICES}/{}/tc/{}/traffic_class", port.device, port.port)
}

/// rdma_cm shows a device only while someone has made its folder; the values outlive it.
/// Another process may take the folder away at any moment, hence the retries.
fn in_folder<T>(host: &Host, port: &PortId, name: &str, act: impl Fn(&str) -> Reading<T>) -> Reading<T> {
    const TRIES: usize = 8;
    let (folder, file) = (cm_folder(port), cm_file(port, name));
    if host.origin() != Origin::Live {
        return act(&file);
    }
    host.list(CONFIGFS).map_err(|_| {
        Reason::unsupported("rdma_cm has no configfs folder. Run `modprobe rdma_cm`, and mount configfs.")
    })?;
    if host.ensure_writable().is_err() {
        let obstacle = if host.is_read_only() { "--read-only refuses" } else { "needs root" };
        let refusal = format!("reading rdma_cm's defaults makes a configfs folder, which {obstacle}");
        return act(&file).map_err(|_| Reason::denied(refusal));
    }
    let attempt = || {
        let made = host.edit(&folder, Edit::MakeFolder).is_ok();
        let result = act(&file);
        if made {
            host.edit(&folder, Edit::RemoveFolder).ok();
        }
        result
    };
    (1..TRIES).fold(attempt(), |result, _| result.or_else(|_| attempt()))
}

pub fn write_cm(host: &Host, port: &PortId, name: &str, value: &str) -> Reading<()> {
    in_folder(host, port, name, |file| host.write(file, value))
}

/// What new rdma_cm connections get unless their program sets a ToS.
pub fn default_tos(host: &Host, port: &PortId) -> Reading<u8> {
    in_folder(host, port, TOS_FILE, |file| host.parse(file))
}

pub fn mode(host: &Host, port: &PortId) -> Reading<&'static str> {
    let word = |text: &str| MODES.iter().find(|mode| mode.1.eq_ignore_ascii_case(text)).map(|mode| mode.0);
    in_folder(host, port, MODE_FILE, |file| host.decode(file, word))
}

/// What OFED forces on every queue pair of the port, if anything.
pub fn forced_tos(host: &Host, port: &PortId) -> Reading<Option<u8>> {
    let text = host.text(&forced_file(port)).map_err(|reason| match reason.kind {
        ReasonKind::Unsupported => Reason::unsupported("only NVIDIA's OFED driver can force a ToS"),
        _ => reason,
    })?;
    // Rules for single addresses may follow. An unpacked tree keeps the bare number that was written.
    Ok(text.lines().find_map(|line| line.trim().trim_start_matches("Global tclass=").parse().ok()))
}
