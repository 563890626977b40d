//! What the system provides: the kernel's descriptions of events and CPUs, and programs' files.

#[allow(dead_code)]
#[path = "../../components/perf_event/src/names/terms.rs"]
mod terms;

use rpapi_engine::{Error, ErrorKind};
use serde_json::json;

use crate::outputs::text;
use crate::put;
use crate::sysfs::{self, Pmu};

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
    let [list, ..] = files.map(|name| put(&format!("unit/{name}"), lines.next().unwrap_or("")));
    let folder = list.parent().unwrap();

    let cpus = sysfs::cpu_list(&list).unwrap();
    assert!(cpus.is_none_or(|cpus| cpus.is_sorted_by(|a, b| a < b)));

    // As an absolute path, the name takes the place of the unit's folder in sysfs.
    let name = folder.display().to_string();
    let encode = |terms: &str| {
        terms::encode(
            &Pmu {
                name: name.clone(),
                kind: 0,
            },
            terms,
        )
        .ok()
    };
    for value in [1_u64, 0x5a, 0x1234_5678] {
        if let Some(encoded) = encode(&format!("a={value}")) {
            let bits = encoded.encoding.config.map(u64::count_ones);
            assert_eq!(bits.iter().sum::<u32>(), value.count_ones());
        }
    }
    let encoded = encode(lines.next().unwrap_or(""));
    (encoded.inspect(|it| assert!(it.scale > 0.0 && it.scale.is_finite()))).is_some()
}

// What `terms` takes from its parent. The target `names` has the real ones.

struct Encoding {
    config: [u64; 5],
}

impl Encoding {
    fn new(_kind: u32, config: u64) -> Self {
        let config = [config, 0, 0, 0, 0];
        Self { config }
    }
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok()
}

fn raw_code(_name: &str) -> Option<u64> {
    None
}

fn unknown(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::NoSuchEvent, problem.into())
}
