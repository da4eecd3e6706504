//! A node as an NCCL topology file describes it.

use anyhow::{Context, anyhow, ensure};

use super::{
    Node,
    numa::{NumaId, NumaNode},
    pci::{BROADCOM, Function, Kind, NVIDIA},
    port::{Port, PortId},
};
use crate::{
    host::{probe::GpuIdentity, user_file::UserFile},
    model::{
        pci::{Link, PciAddress},
        reading::Reason,
        text::printable,
        units::BitRate,
    },
};

/// Real files reach about eight.
const DEEPEST: usize = 32;
const MOST_DEVICES: usize = 512;

type Element<'a> = roxmltree::Node<'a, 'a>;

pub fn is_topology(text: &str) -> bool {
    text.contains("<system")
}

pub fn parse(file: &UserFile) -> anyhow::Result<Node> {
    let advice = "Give the whole file that NCCL_TOPO_DUMP_FILE wrote.";
    // What was pasted may have a prompt around it. Blank lines in its place keep the line numbers.
    let start =
        file.text.find("<system").with_context(|| format!("{} has no <system>. {advice}", file.name))?;
    let end = file.text.rfind("</system>").filter(|end| *end > start).map_or(file.text.len(), |end| end + 9);
    let text = "\n".repeat(file.text[..start].matches('\n').count()) + &file.text[start..end];
    ensure!(depth(&text) <= DEEPEST, "{} nests more than {DEEPEST} elements deep. {advice}", file.name);
    let document = roxmltree::Document::parse(&text).map_err(|error| {
        anyhow!("{} is not well-formed: {}. {advice}", file.name, printable(&error.to_string()))
    })?;
    let lines = UserFile::new(&file.name, &text);
    let mut reader =
        Reader { file: &lines, node: Node { name: file.name.clone(), ..Node::default() }, invented: 0 };
    let processors: Vec<_> = children(document.root_element(), "cpu").collect();
    let first_host = processors.first().and_then(|cpu| cpu.attribute("host_hash"));
    let (own, foreign): (Vec<_>, Vec<_>) =
        processors.into_iter().partition(|cpu| cpu.attribute("host_hash") == first_host);
    if !foreign.is_empty() {
        reader.node.notes.push("The file describes several hosts, and only the first is shown.".into());
    }
    for cpu in own {
        let numa = cpu.attribute("numaid").and_then(|id| id.trim().parse().ok()).map(NumaId);
        reader.node.numa.extend(numa.map(|id| NumaNode { id, cpus: Err(unstated()) }));
        for top in children(cpu, "pci") {
            reader.add(top, numa, Vec::new())?;
        }
    }
    ensure!(!reader.node.pci.functions.is_empty(), "{} describes no PCI device. {advice}", file.name);
    Ok(reader.node)
}

/// An upper bound, found without recursion: the XML parser would use the stack for it.
fn depth(text: &str) -> usize {
    let (mut depth, mut deepest, mut rest) = (0_usize, 0, text);
    while let Some((_, tag)) = rest.split_once('<') {
        let skipped = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")]
            .into_iter()
            .find(|(open, _)| tag.starts_with(open));
        if let Some((_, close)) = skipped {
            rest = tag.split_once(close).map_or("", |(_, after)| after);
            continue;
        }
        let mut quote = None;
        let end = tag.find(|c| {
            quote = if quote == Some(c) { None } else { quote.or(matches!(c, '"' | '\'').then_some(c)) };
            quote.is_none() && c == '>'
        });
        let (inside, after) = tag.split_at(end.unwrap_or(tag.len()));
        depth = if inside.starts_with('/') {
            depth.saturating_sub(1)
        } else {
            depth + usize::from(!inside.ends_with('/'))
        };
        (deepest, rest) = (deepest.max(depth), after);
    }
    deepest
}

fn children<'a>(parent: Element<'a>, name: &'static str) -> impl Iterator<Item = Element<'a>> {
    parent.children().filter(move |child| child.has_tag_name(name))
}

fn unstated() -> Reason {
    Reason::unsupported("the file does not say")
}

struct Reader<'a> {
    file: &'a UserFile,
    node: Node,
    invented: u32,
}

impl Reader<'_> {
    /// The file leaves out root ports and downstream ports, so each element gets one above it.
    fn add(
        &mut self,
        element: Element,
        numa: Option<NumaId>,
        mut bridges: Vec<PciAddress>,
    ) -> anyhow::Result<()> {
        let refuse = |problem: String| self.file.error(element.range(), problem);
        let address: PciAddress =
            element.attribute("busid").unwrap_or_default().trim().parse().map_err(refuse)?;
        ensure!(
            self.node.pci.get(address).is_none(),
            refuse(format!("{address} is listed twice. Keep one."))
        );
        ensure!(
            self.node.pci.functions.len() < MOST_DEVICES,
            refuse(format!("there are more than {MOST_DEVICES} devices. Give the file of one node."))
        );
        self.invented += 1;
        bridges.push(PciAddress { domain: u32::MAX - self.invented, bus: 0, device: 0, function: 0 });
        let hex = |name| {
            u32::from_str_radix(element.attribute(name)?.trim().to_lowercase().trim_start_matches("0x"), 16)
                .ok()
        };
        let has = |name| children(element, name).next();
        let (vendor, device) = (hex("vendor").unwrap_or(0) as u16, hex("device").unwrap_or(0) as u16);
        let kind = match hex("class") {
            _ if has("gpu").is_some() => Kind::Gpu,
            _ if has("nic").is_some() => Kind::Nic,
            _ if has("pci").is_some() => Kind::Bridge,
            // Files written by hand name no vendor, and list no display controller.
            class => Kind::of(class.unwrap_or(0), if vendor == 0 { NVIDIA } else { vendor }, device),
        };
        let width = element.attribute("link_width").filter(|width| *width != "0").unwrap_or("16");
        let link = element
            .attribute("link_speed")
            .and_then(|speed| Link::from_sysfs(speed, width))
            .ok_or_else(unstated);
        let is_broadcoms = vendor == BROADCOM && hex("subsystem_vendor") == Some(BROADCOM.into());
        let function = Function {
            address,
            root: bridges[0].to_string(),
            bridges: bridges.clone(),
            kind,
            vendor,
            device,
            subsystem_device: hex("subsystem_device").filter(|_| is_broadcoms).map(|id| id as u16),
            numa: numa.ok_or_else(unstated),
            link: link.clone(),
            max_link: link,
            physical: None,
        };
        if let Some(index) = has("gpu").and_then(|gpu| gpu.attribute("dev")?.parse().ok()) {
            self.node.gpu_identities.push(GpuIdentity { address, index, name: function.model() });
        }
        if kind == Kind::Nic {
            self.add_ports(address, has("nic").into_iter().flat_map(|nic| children(nic, "net")).collect());
        }
        self.node.pci.functions.insert(address, function);
        bridges.push(address);
        children(element, "pci").try_for_each(|child| self.add(child, numa, bridges.clone()))
    }

    fn add_ports(&mut self, address: PciAddress, nets: Vec<Element>) {
        let nets: Vec<_> = if nets.is_empty() { vec![None] } else { nets.into_iter().map(Some).collect() };
        for net in nets {
            let attribute = |name| net.and_then(|net| net.attribute(name));
            let device = attribute("name")
                .map_or_else(|| "NIC".to_owned() + &self.node.ports.len().to_string(), printable);
            let megabits = attribute("speed").and_then(|speed| speed.parse::<u32>().ok());
            self.node.ports.push(Port {
                rate: megabits.map(|megabits| BitRate(f64::from(megabits) * 1e6)).ok_or_else(unstated),
                ..Port::unknown(PortId { device, port: 1, pci: Some(address), guid: None }, &unstated())
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Synthetic.
    const FILE: &str = r#"$ cat topo.xml
<system version="1"><!-- a <b> comment -->
  <cpu numaid="0">
    <pci busid="0000:08:00.0" class="0x060400">
      <pci busid="0000:0f:00.0" class="0x030200" link_speed="16 GT/s" link_width="0"><gpu dev="4"/></pci>
      <pci busid="0000:0c:00.0" class="0x020000"><nic><net name="mlx5_3" speed="200000"/></nic></pci>
    </pci>
  </cpu>
</system>
$ "#;

    fn read(text: &str) -> anyhow::Result<Node> {
        parse(&UserFile::new("topo.xml", text))
    }

    #[test]
    fn a_pasted_file_gives_named_devices_and_their_distance() {
        let node = read(FILE).unwrap();
        let (gpu, nic) = node.rail_pairs()[0];
        assert_eq!([node.label(gpu.address), node.label(nic.address)], ["GPU4", "mlx5_3"]);
        assert_eq!(format!("{} {}", node.distance(gpu, nic), gpu.link.clone().unwrap()), "PIX Gen4 x16");
    }

    #[test]
    fn faults_are_refused_with_their_line_and_deep_nesting_at_once() {
        let error = |text: &str| read(text).unwrap_err().to_string();
        assert!(
            error(&FILE.replace("0000:0c:00.0", "c")).starts_with("topo.xml:6: `c` is not a PCI address")
        );
        assert!(error(&FILE.replace("0000:0c:00.0", "0000:0f:00.0")).contains("listed twice"));
        assert!(
            error(&format!("<system><cpu>{}", "<pci a='/>'>".repeat(100_000))).contains("32 elements deep")
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn a_damaged_file_yields_no_more_devices_than_it_had(at in 0..FILE.len(), cut in 0..20_usize, junk in "[<>/\"a0 ]{0,4}") {
            let text = format!("{}{junk}{}", &FILE[..at], &FILE[(at + cut).min(FILE.len())..]);
            prop_assert!(read(&text).map_or(0, |node| node.pci.functions.len()) <= 3);
        }
    }
}
