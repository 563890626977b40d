//! Checks the answers against what the test knows of its own process and machine.

use std::hint::black_box;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use rpapi_machine::{hardware, memory_use};
use rpapi_os::clock;

#[test]
fn touched_memory_becomes_resident() {
    const KIB: i64 = 64 << 10;
    let before = memory_use().unwrap();
    let _block = black_box(vec![1_u8; KIB as usize * 1024]);
    let after = memory_use().unwrap();
    assert!(
        after.resident >= before.resident + KIB / 2,
        "{} KiB, then {}",
        before.resident,
        after.resident
    );
    assert!(after.peak >= after.size && after.size >= after.resident);
}

#[test]
fn the_machine_is_as_cpuinfo_describes_it() {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap();
    let values = |key: &'static str| {
        let pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        pairs
            .filter(move |(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
    };
    let machine = hardware();
    assert_eq!(machine.topology.cpus as usize, values("processor").count());
    let cpu = &machine.cpu;
    let expected = if cfg!(target_arch = "x86_64") {
        [
            ("vendor_id", cpu.vendor_name.clone()),
            ("cpu family", cpu.family.to_string()),
            ("model", cpu.model.to_string()),
        ]
    } else {
        [
            ("CPU implementer", format!("{:#04x}", cpu.vendor.code())),
            ("CPU architecture", cpu.family.to_string()),
            ("CPU part", format!("{:#05x}", cpu.model)),
        ]
    };
    for (key, ours) in expected {
        assert_eq!(values(key).next(), Some(ours.as_str()));
    }
}

#[test]
fn real_time_is_the_wall_clock() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
    let (before, ours, after) = (now(), clock::real_ns(), now());
    assert!((before..=after).contains(&ours));
}

#[test]
fn sleep_passes_only_real_time() {
    let (real_cycles, virtual_ns) = (rpapi_machine::real_cycles(), clock::virtual_ns());
    thread::sleep(Duration::from_millis(200));
    assert!(rpapi_machine::real_cycles() > real_cycles);
    assert!(clock::virtual_ns() - virtual_ns < 100_000_000);
}

#[test]
fn virtual_cycles_are_virtual_time_at_the_highest_frequency() {
    let in_cycles = |ns| ns * i64::from(hardware().max_mhz) / 1000;
    let (before, cycles, after) = (
        clock::virtual_ns(),
        rpapi_machine::virtual_cycles(),
        clock::virtual_ns(),
    );
    assert!(cycles > 0 && (in_cycles(before)..=in_cycles(after)).contains(&cycles));
}
