//! The DCB settings as lines of shell, for iproute2's `dcb`.

use std::fmt::Display;

use crate::{
    model::{
        reading::Reading,
        text::{join, shell_word},
    },
    node::qos::{
        DscpMap, Priorities, RateLimits, Schedule,
        dcb::{Field, parse_buffer_map, parse_classes, parse_sizes, sound},
    },
};

fn indexed<T: Display>(table: [T; 8]) -> String {
    join(table.into_iter().enumerate().map(|(index, value)| format!("{index}:{value}")), " ")
}

pub fn commands(field: Field, netdev: &str, to: &str) -> Reading<Vec<String>> {
    let netdev = shell_word(netdev);
    let set = |object: &str, rest: String| format!("dcb {object} set dev {netdev} {rest}");
    let map = |map: DscpMap| {
        let entries = join(map.entries().map(|entry| format!("{}:{}", entry.dscp, entry.priority)), " ");
        let flush = (!map.is_complete()).then(|| format!("dcb app flush dev {netdev} dscp-prio"));
        let replace = (!map.is_empty()).then(|| format!("dcb app replace dev {netdev} dscp-prio {entries}"));
        flush.into_iter().chain(replace).collect()
    };
    Ok(vec![match field {
        Field::Trust => return Ok(map(if to == "pcp" { DscpMap::NONE } else { DscpMap::standard() })),
        Field::DscpMap => return Ok(map(sound(to.parse())?)),
        Field::Pfc => {
            let on = sound(to.parse::<Priorities>())?.iter().map(|priority| format!(" {priority}:on"));
            set("pfc", format!("prio-pfc all:off{}", join(on, "")))
        }
        Field::CableLength => set("pfc", format!("delay {}", sound(to.parse::<u16>())?)),
        Field::Classes => set("ets", format!("prio-tc {}", indexed(sound(parse_classes(to))?))),
        Field::Ets => {
            let turns = sound(to.parse::<Schedule>())?.0;
            let algorithms =
                turns.map(|turn| turn.share().map_or_else(|| turn.to_string(), |_| "ets".into()));
            let shares = turns.map(|turn| turn.share().unwrap_or(0));
            set("ets", format!("tc-tsa {} tc-bw {}", indexed(algorithms), indexed(shares)))
        }
        Field::RateLimits => {
            let limits = sound(to.parse::<RateLimits>())?.0;
            let in_unit = |unit| {
                set("maxrate", format!("tc-maxrate {}", indexed(limits.map(|n| format!("{n}{unit}")))))
            };
            return Ok(vec![
                "# Before iproute2 6.18, dcb passes bytes a second where the kernel expects kbit/s.".into(),
                format!(
                    "if {{ echo 6.18; dcb -V | sed 's/.*iproute2-//'; }} | sort -VC; then {}; else {}; fi",
                    in_unit("kbit"),
                    in_unit("bps")
                ),
            ]);
        }
        Field::BufferSizes => set("buffer", format!("buffer-size {}", indexed(sound(parse_sizes(to))?))),
        Field::BufferMap => set("buffer", format!("prio-buffer {}", indexed(sound(parse_buffer_map(to))?))),
        Field::Dcbx if to == "host" => set("dcbx", "host ieee".into()),
        // `dcb` cannot send the empty mode that means this.
        Field::Dcbx => format!("mlnx_qos -i {netdev} --dcbx fw"),
    }])
}
