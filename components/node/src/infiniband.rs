//! `infiniband`: the counters of each port of each RDMA device.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};

use rpapi_kit::{About, Event, Result};

use crate::folder::entries;
use crate::sources::{Sysfs, SysfsValue};

/// The standard counters: the file, the width at which it sticks unless the device has a 64-bit
/// one, and what it counts.
#[rustfmt::skip]
const STANDARD: [(&str, u32, &str); 21] = [
    ("port_xmit_data", 32, "Data sent"),
    ("port_rcv_data", 32, "Data received"),
    ("port_xmit_packets", 32, "Packets sent"),
    ("port_rcv_packets", 32, "Packets received"),
    ("unicast_xmit_packets", 64, "Unicast packets sent"),
    ("unicast_rcv_packets", 64, "Unicast packets received"),
    ("multicast_xmit_packets", 64, "Multicast packets sent"),
    ("multicast_rcv_packets", 64, "Multicast packets received"),
    ("port_xmit_wait", 32, "Ticks in which data was waiting to be sent"),
    ("port_xmit_discards", 16, "Packets discarded before they were sent"),
    ("port_rcv_errors", 16, "Bad packets received"),
    ("port_rcv_remote_physical_errors", 16, "Packets received that were marked as bad"),
    ("port_rcv_switch_relay_errors", 16, "Packets that could not be forwarded"),
    ("port_xmit_constraint_errors", 8, "Packets that a constraint kept from being sent"),
    ("port_rcv_constraint_errors", 8, "Packets received that a constraint discarded"),
    ("symbol_error", 16, "Minor errors of the link"),
    ("link_error_recovery", 8, "Recoveries of the link"),
    ("link_downed", 8, "Failed recoveries of the link"),
    ("local_link_integrity_errors", 4, "Times that physical errors passed their threshold"),
    ("excessive_buffer_overrun_errors", 4, "Times that buffer overruns persisted"),
    ("VL15_dropped", 16, "Management packets dropped"),
];

/// The `infiniband` component.
pub fn infiniband() -> Sysfs {
    Sysfs::new(
        About::new("infiniband", "Traffic and errors of the InfiniBand ports"),
        events,
        "/sys/class/infiniband has no port with counters; if there is an adapter, load its driver",
    )
}

fn events(root: &Path) -> Result<Vec<Event<SysfsValue>>> {
    let mut events = Vec::new();
    for (device, folder) in entries(&root.join("class/infiniband"))? {
        for (port, folder) in entries(&folder.join("ports"))? {
            let mut files = entries(&folder.join("counters"))?;
            let standard = files.len();
            for extension in ["counters_ext", "hw_counters"] {
                for (name, path) in entries(&folder.join(extension))? {
                    // `lifespan` is a setting.
                    if name != "lifespan" && files.iter().all(|(known, _)| *known != name) {
                        files.push((name, path));
                    }
                }
            }
            // PAPI's names have `_ext` on some machines and not on others, so both are taken.
            let is_extended = files.len() > standard;
            for (index, (name, path)) in files.into_iter().enumerate() {
                let (source, text) = counter(&name, path, index < standard);
                for (mark, listed) in [("", !is_extended), ("_ext", is_extended)] {
                    let text = format!("{text}, on port {port} of {device}");
                    let full_name = format!("{device}_{port}{mark}:{name}");
                    let mut event = Event::new(full_name, text, source.clone());
                    event.listed = listed;
                    events.push(event.unit(unit(&name)));
                }
            }
        }
    }
    Ok(events)
}

fn counter(name: &str, path: PathBuf, is_standard: bool) -> (SysfsValue, &'static str) {
    let known = STANDARD.iter().find(|known| is_standard && known.0 == name);
    let (bits, text) = known.map_or((64, "A counter of the driver"), |known| (known.1, known.2));
    let ceiling = u64::MAX >> (64 - bits);
    (SysfsValue::Count { path, ceiling }, text)
}

fn unit(name: &str) -> &'static str {
    match name.trim_end_matches("_64") {
        "port_xmit_data" | "port_rcv_data" => "4-byte words",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use rpapi_kit::Counters;

    use super::*;
    use crate::sample::{Tree, listed, open, read};

    const DATA: &str = "class/infiniband/mlx5_0/ports/1/counters/port_xmit_data";
    const DOWNED: &str = "class/infiniband/mlx4_0/ports/2/counters/link_downed";

    fn machine() -> Tree {
        let tree = Tree::new();
        tree.put(DATA, 0);
        tree.put(DOWNED, 254);
        tree.put(
            "class/infiniband/mlx5_0/ports/1/hw_counters/out_of_buffer",
            6,
        );
        tree.put("class/infiniband/mlx5_0/ports/1/hw_counters/lifespan", 10);
        tree
    }

    #[test]
    fn one_spelling_is_listed_and_both_are_taken() {
        let tree = machine();
        let infiniband = infiniband().under(tree.root());
        let names = [
            "mlx4_0_2:link_downed",
            "mlx5_0_1_ext:port_xmit_data",
            "mlx5_0_1_ext:out_of_buffer",
        ];
        assert_eq!(listed(&infiniband), names);
        tree.put(DATA, 1_u64 << 40);
        let others = ["mlx4_0_2_ext:link_downed", "mlx5_0_1:port_xmit_data"];
        let values = read(&mut open(&infiniband, &others).unwrap());
        assert_eq!(values.unwrap(), [254, 1 << 40]);
    }

    #[test]
    fn a_counter_that_sticks_or_is_reset_is_an_error() {
        let tree = machine();
        let counters = open(&infiniband().under(tree.root()), &["mlx4_0_2:link_downed"]);
        let mut counters = counters.unwrap();
        for (reading, complaint) in [
            ("255", "stuck"),
            ("0", "fell"),
            ("N/A (no PMA)", "no value"),
        ] {
            tree.put(DOWNED, reading);
            let error = read::<1>(&mut counters).unwrap_err();
            assert!(error.message().contains(complaint), "{error}");
        }
        tree.put(DOWNED, 1);
        counters.start().unwrap();
        assert_eq!(read(&mut counters).unwrap(), [1]);
    }

    #[test]
    fn conforms() {
        let tree = machine();
        let data = tree.root().join(DATA);
        tree.check(infiniband(), &["mlx5_0_1:port_xmit_data"], &data);
    }
}
