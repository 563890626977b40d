//! The suite `sensors` compares the values with those of AMD's library. These are the other cases.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, symlink};
use std::sync::Mutex;

use rpapi_conformance::Suite;
use rpapi_kit::{Counters, ErrorKind};

use super::*;
use crate::sample::{Tree, listed, open, read};

const TABLE: &str = "devices/0000:c1:00.0/gpu_metrics";

/// A table of revision 1.5 with the energy and the power, whose other fields are missing.
fn table(ticks: u64) -> Vec<u8> {
    let mut table = vec![u8::MAX; 360];
    table[..4].copy_from_slice(&[104, 1, 1, 5]);
    table[10..12].copy_from_slice(&432_u16.to_le_bytes());
    table[88..96].copy_from_slice(&ticks.to_le_bytes());
    table
}

fn machine(table: &[u8]) -> Tree {
    let tree = Tree::new();
    fs::write(tree.put(TABLE, ""), table).unwrap();
    for (file, text) in [
        ("vendor", "0x1002"),
        ("pp_dpm_sclk", "0: 500Mhz \n1: 1700Mhz *\n2: 2100Mhz "),
        ("pp_dpm_mclk", "0: 400Mhz "),
        ("hwmon/hwmon4/power1_cap", "560000000"),
        ("hwmon/hwmon4/temp2_label", "junction"),
        ("hwmon/hwmon4/temp2_input", "51000"),
    ] {
        tree.put(format!("devices/0000:c1:00.0/{file}"), text);
    }
    tree.put("class/drm/card0/device/vendor", "0x1a03");
    for card in ["card1", "card1-DP-1", "renderD128"] {
        let link = tree.put(format!("class/drm/{card}/dev"), "");
        let device = tree.root().join("devices/0000:c1:00.0");
        symlink(device, link.with_file_name("device")).unwrap();
    }
    tree
}

#[test]
fn only_what_has_a_value_is_listed() {
    let tree = machine(&table(1000));
    let amd = amd_smi().under(tree.root());
    let names = [
        "energy_consumed:device=0",
        "power_current:device=0",
        "power_cap:device=0",
        "temp_current:device=0:sensor=1",
        "clk_sys_current:device=0",
    ];
    assert_eq!(listed(&amd), names);
    let values = read(&mut open(&amd, &names).unwrap());
    assert_eq!(values.unwrap(), [15_300, 432, 560_000_000, 51, 1700]);
    let values = read(&mut open(&amd, &["temp_current_sensor=1:device=0"]).unwrap());
    assert_eq!(values.unwrap(), [51]);
    for name in ["gfx_activity:device=0", "power_average:device=0"] {
        let error = open(&amd, &[name]).err().unwrap();
        assert!(error.message().contains("no value for this event"));
    }
}

#[test]
fn a_table_that_changes_for_the_worse_is_an_error() {
    let tree = machine(&table(1000));
    let rocm = rocm_smi().under(tree.root());
    let mut counters = open(&rocm, &["energy_count:device=0"]).unwrap();
    let revised = |format, revision| [&[104, 1, format, revision], &table(1000)[4..]].concat();
    for (table, complaint) in [
        (revised(1, 0), "revision"),
        (revised(1, 10), "revision"),
        (revised(2, 4), "revision"),
        (table(u64::MAX), "no value"),
        (table(1000)[..90].to_vec(), "no value"),
        (Vec::new(), "no value"),
        (table(999), "fell"),
    ] {
        read::<1>(&mut counters).ok();
        fs::write(tree.root().join(TABLE), table).unwrap();
        let error = read::<1>(&mut counters).unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[test]
fn a_table_that_describes_itself_is_walked() {
    let field = |id: u64, kind: u64, count: u64, values: &[u8]| {
        let word = 3 << 24 | kind << 20 | id << 10 | count;
        [&word.to_le_bytes(), values].concat()
    };
    let fields = [
        field(30, 4, 3, &[7; 12]),
        field(3, 2, 1, &700_u16.to_le_bytes()),
        field(4, 2, 1, &[u8::MAX; 2]),
        field(7, 6, 1, &(10_u64 << 32).to_le_bytes()),
    ]
    .concat();
    let table = [&[fields.len() as u8 + 8, 0, 1, 9, 4, 0, 0, 0], &fields[..]].concat();
    let tree = machine(&table);
    let amd = amd_smi().under(tree.root());
    let names = ["energy_consumed:device=0", "power_current:device=0"];
    let mut counters = open(&amd, &names).unwrap();
    assert_eq!(read(&mut counters).unwrap(), [153 << 32, 700]);
    assert!(!listed(&amd).iter().any(|name| name.contains("activity")));
    for length in 0..table.len() {
        fs::write(tree.root().join(TABLE), &table[..length]).unwrap();
        read::<2>(&mut counters).unwrap_err();
    }
}

#[test]
fn the_power_limit_can_be_set() {
    let tree = machine(&table(0));
    let rocm = rocm_smi().under(tree.root());
    let mut counters = open(&rocm, &["power_cap:device=0:sensor=0"]).unwrap();
    counters.write(0, 300_000_000_i64.into()).unwrap();
    assert_eq!(read(&mut counters).unwrap(), [300_000_000]);
    let error = counters.write(0, (-1_i64).into()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}

#[test]
fn both_conform() {
    for component in [amd_smi(), rocm_smi()] {
        let tree = machine(&table(0));
        let mut options = File::options();
        let file = options.read(true).write(true).open(tree.root().join(TABLE));
        let file = Mutex::new(file.unwrap());
        // A write of several bytes could be read half done, so one changes at a time.
        let work = || {
            let (file, mut energy) = (file.lock().unwrap(), [0; 4]);
            file.read_exact_at(&mut energy, 88).unwrap();
            let place = energy.iter().position(|&byte| byte < u8::MAX).unwrap();
            let offset = 88 + place as u64;
            file.write_all_at(&[energy[place] + 1], offset).unwrap();
        };
        let suite = Suite::of(component.under(tree.root()));
        suite.work(work).run().assert_passed();
    }
}
