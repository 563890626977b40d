//! What the system provides: the kernel's descriptions of events and CPUs, and programs' files.

use rpapi_perf_event::fuzzing::{cpu_list, encode};
use serde_json::json;

use crate::outputs::text;
use crate::put;

/// An ELF file, or else lines that stand for files of sysfs.
pub fn system(input: &[u8]) -> bool {
    match input.starts_with(b"\x7fELF") {
        true => is_plug_in(input),
        false => is_description(&String::from_utf8_lossy(input)),
    }
}

/// The loader of plug-ins gives an error, and `papi report` loses no sample in the file.
fn is_plug_in(input: &[u8]) -> bool {
    // The system's loader refuses a core file, so no code of the input runs.
    const TYPE: usize = 16;
    const CORE: u8 = 4;
    let mut inert = input.to_vec();
    inert.resize(input.len().max(TYPE + 1), 0);
    inert[TYPE] = CORE;
    let refusal = rpapi_engine::kit::load_plugin(&put("plug-in.so", inert)).unwrap_err();

    // Where `make-object` puts the code.
    const CODE: u64 = 0x400;
    let addresses = (CODE - 8..CODE + 64).step_by(8).chain([1 << 62]);
    let node = |address| json!({"frame": {"code": [0, address]}, "values": [1]});
    let nodes: Vec<_> = addresses.map(node).collect();
    let profile = json!({
        "format": "papi-profile", "version": 1, "host": "", "command": [],
        "processes": 1, "threads": 1, "samples": 1, "metrics": [{"name": "m", "period": 1}],
        "modules": [{"path": put("program", input)}], "nodes": nodes,
    });
    let folded = text(
        &[&put("input", profile.to_string())],
        &["--folded", "--lines"],
    );
    let value = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<usize>().unwrap();
    assert_eq!(folded.lines().map(value).sum::<usize>(), nodes.len());
    refusal.message().contains("cannot be loaded")
}

/// The lines are a list of CPUs, the formats of the terms `a` and `b`, the event `e`, its scale, and
/// the terms that a user gives.
fn is_description(text: &str) -> bool {
    let mut lines = text.lines();
    let files = ["cpus", "format/a", "format/b", "events/e", "events/e.scale"];
    let [list, ..] = files.map(|name| put(&format!("pmu/{name}"), lines.next().unwrap_or("")));
    let folder = list.parent().unwrap();

    let cpus = cpu_list(&list).unwrap();
    assert!(cpus.is_none_or(|cpus| cpus.is_sorted_by(|a, b| a < b)));

    for value in [1_u64, 0x5a, 0x1234_5678] {
        if let Ok((config, _)) = encode(folder, &format!("a={value}")) {
            let bits = config.map(u64::count_ones);
            assert_eq!(bits.iter().sum::<u32>(), value.count_ones());
        }
    }
    let encoded = encode(folder, lines.next().unwrap_or(""));
    (encoded.inspect(|&(_, scale)| assert!(scale > 0.0 && scale.is_finite()))).is_ok()
}
