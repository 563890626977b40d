//! The listings, of whatever this machine has.

use rpapi_highlevel::EventCode;
use serde_json::Value;

use crate::{Outcome, after, command, json, require_counting, run};

fn names(list: &Value) -> Vec<&str> {
    let entries = list.as_array().unwrap().iter();
    entries.map(|one| one["name"].as_str().unwrap()).collect()
}

/// The first column of the table of presets.
fn presets_in(table: &str) -> Vec<&str> {
    let rows = table.lines().filter(|line| line.starts_with("PAPI_"));
    rows.filter_map(|row| row.split([' ', '\t', ',']).next())
        .collect()
}

/// The names in the table of native events.
fn natives_in(table: &str) -> Vec<&str> {
    let rows = table.lines().filter_map(|line| line.strip_prefix("| "));
    let names = rows.filter_map(|row| row.split(' ').next());
    names.filter(|name| !name.is_empty()).collect()
}

#[test]
fn a_preset_is_available_if_and_only_if_it_can_be_added() {
    rpapi_highlevel::initialize().unwrap();
    let addable = |&code: &EventCode| {
        rpapi_highlevel::EventSet::new()
            .unwrap()
            .add_event(code)
            .is_ok()
    };
    let expected = EventCode::presets().filter(addable);
    let expected: Vec<_> = expected.map(|code| code.name().unwrap()).collect();

    for line in ["papi_avail -a", "papi_avail -c -d", "papi_decode -a"] {
        assert_eq!(presets_in(&run(line).success()), expected, "{line}");
    }
    assert_eq!(
        names(&json("papi_avail --avail --json")["presets"]),
        expected
    );
    let table = run("papi_avail").success();
    let (all, some) = (EventCode::presets().count(), expected.len());
    assert_eq!(presets_in(&table).len(), all);
    assert!(table.contains(&format!("Of {all} possible events, {some} are available")));
    for preset in json("papi_avail --json")["presets"].as_array().unwrap() {
        assert_eq!(preset["available"], preset["reason"].is_null(), "{preset}");
    }
}

#[test]
fn subjects_add_up() {
    assert_eq!(
        presets_in(&run("papi_avail --tlb --tlb").success()),
        ["PAPI_TLB_DM", "PAPI_TLB_IM", "PAPI_TLB_TL", "PAPI_TLB_SD"]
    );
    let both = run("papi_avail --tlb --br").success();
    let both = presets_in(&both);
    assert!(both.contains(&"PAPI_TLB_DM") && both.contains(&"PAPI_BR_INS"));
    assert!(!both.contains(&"PAPI_TOT_CYC"));
}

#[test]
#[ignore = "needs a machine without a PMU"]
fn without_a_pmu_no_counter_is_claimed_and_the_reason_is_given() {
    require_counting();
    if run("papi_native_avail -e perf::CYCLES").status == 0 {
        panic!("skipped: this machine has a PMU");
    }
    for line in [
        "papi_avail",
        "papi_avail -e PAPI_TOT_INS",
        "papi_component_avail",
    ] {
        let output = run(line).success();
        assert_eq!(after(&output, "Number Hardware Counters :"), ["0"]);
        assert!(output.contains("no hardware counters"), "{line}");
    }
    for line in [
        "papi_native_avail",
        "papi_decode -a",
        "papi_xml_event_info -p",
    ] {
        let outcome = run(line);
        assert!(outcome.err.contains("no hardware counters"), "{line}");
        assert!(!outcome.out.contains("PAPI_TOT") && !outcome.out.contains("perf::CYCLES"));
    }
}

#[test]
fn a_disabled_component_is_shown_with_its_reason() {
    let disabled = |line| Outcome::of(command(line).env("PAPI_DISABLE_COMPONENTS", "perf_event"));
    let output = disabled("papi_component_avail").success();
    let (compiled_in, active) = output.split_once("Active components:").unwrap();
    assert!(compiled_in.contains("Name:   perf_event "));
    assert!(compiled_in.contains("\\-> Disabled: PAPI_DISABLE_COMPONENTS"));
    assert!(!active.contains("Name:   perf_event "));

    let named = Outcome::of(
        command("papi_native_avail -i sysdetect:::").env("PAPI_DISABLE_COMPONENTS", "sysdetect"),
    );
    assert!(named.err.contains("sysdetect is not listed: PAPI_DISABLE"));

    for (line, status) in [
        ("papi_avail -a", 0),
        ("papi_native_avail", 0),
        ("papi_xml_event_info", 0),
        ("papi_command_line perf::TASK-CLOCK", 0),
        ("papi_native_avail -e perf::TASK-CLOCK", 1),
        ("papi_cost", 1),
        ("papi_multiplex_cost", 1),
    ] {
        let outcome = disabled(line);
        assert_eq!(outcome.status, status, "{line}");
        let all = outcome.out + &outcome.err;
        assert!(all.contains("PAPI_DISABLE_COMPONENTS"), "{line}: {all}");
    }
}

#[test]
fn native_events_are_filtered() {
    require_counting();
    let flags = "-i -CLOCK -x CPU --noqual --nogroups";
    let table = run(&format!("papi_native_avail -c {flags}")).success();
    assert_eq!(natives_in(&table), ["perf::TASK-CLOCK"]);
    assert!(!table.contains(":u=0") && !table.contains("<NA>"));
    assert!(table.ends_with("Total events reported: 1\n"));
    let listing = json(&format!("papi_native_avail --json {flags}"));
    assert_eq!(names(&listing["events"]), ["perf::TASK-CLOCK"]);

    let table = run("papi_native_avail -i perf::").success();
    assert!(table.contains("|     :u=0 "));
    let mut rows = table.lines().filter(|line| line.starts_with('|'));
    assert!(rows.all(|row| row.chars().count() == 80 && row.ends_with('|')));
    assert!(natives_in(&run("papi_native_avail --opcm").success()).is_empty());
}

#[test]
fn the_status_of_a_query_says_whether_the_event_counts() {
    require_counting();
    let page = run("papi_native_avail -e perf::TASK-CLOCK").success();
    assert_eq!(after(&page, "Event name:"), ["perf::TASK-CLOCK"]);
    for name in ["perf::TASK-CLOK", "perf::TASK-CLOCK:cpu=99999", "none:::x"] {
        let outcome = run(&format!("papi_native_avail -e {name}"));
        assert_eq!(outcome.status, 1, "{name}");
        assert!(after(&outcome.out, "because:")[0].contains(name));
    }
    // PAPI's papi_avail succeeds all the same.
    let page = run("papi_avail -e nonsense").success();
    assert!(page.contains("'nonsense' could not be found"));
}

#[test]
fn the_chooser_leaves_out_what_was_chosen() {
    require_counting();
    let list = run("papi_event_chooser NATIVE perf::TASK-CLOCK").success();
    assert!(list.contains("\nperf::PAGE-FAULTS\t0x4") && !list.contains("\nperf::TASK-CLOCK\t"));
    let outcome = run("papi_event_chooser PRESET nonsense");
    assert_eq!(outcome.status, 1);
    assert!(outcome.err.contains("papi list"), "{}", outcome.err);
}

#[test]
fn xml_holds_the_sets_that_were_asked_for() {
    for (flags, expected) in [
        ("", &["NATIVE", "PRESET"][..]),
        ("-n", &["NATIVE"]),
        ("-p", &["PRESET"]),
    ] {
        let text = run(&format!("papi_xml_event_info -c 0 {flags}")).success();
        let document = roxmltree::Document::parse(&text).unwrap();
        let sets = document
            .descendants()
            .filter(|n| n.has_tag_name("eventset"));
        assert_eq!(
            Vec::from_iter(sets.flat_map(|set| set.attribute("type"))),
            expected
        );
    }
}

#[test]
fn the_machine_is_described_as_the_kernel_describes_it() {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let machine = &json("papi_component_avail --json")["machine"];
    assert_eq!(
        machine["operating_system"],
        format!("Linux {}", release.trim())
    );
    assert_eq!(machine["cpus"], after(&cpuinfo, "processor").len());

    let devices = run("papi_hardware_avail").success();
    let sockets = format!(": {}", machine["sockets"]);
    assert_eq!(after(&devices, "Sockets"), [sockets]);
    let memory = run("papi_mem_info").success();
    let caches = devices.matches("Size/LineSize/Lines/Assoc").count();
    assert_eq!(after(&memory, "  Total size:").len(), caches);
}

#[test]
fn error_codes_count_down_from_zero() {
    let list = run("papi_error_codes").success();
    assert!(list.contains("\nError code    0: No error\nError code   -1: Invalid argument\n"));
    assert_eq!(after(&list, "Error code").len(), 29);
    assert!(list.contains("There are 29 error codes defined"));
}
