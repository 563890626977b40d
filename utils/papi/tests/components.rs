//! What the utilities make of components that no machine is sure to have: floats, awkward text,
//! derived presets, and a late start. They run in this process, where fakes can be registered.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use rpapi_engine::{
    Backend, Caller, Capabilities, ComponentId, Control, Description, Error, ErrorKind, Identity,
    Meaning, PresetDefinition, Resolved, Result, Settings, Variant,
};
use rpapi_formula::Formula;
use serde_json::Value;

const AWKWARD: &str = "<a href=\"x\">, 'b' & \\c\n\td\u{1}é";
/// Each event, how its values are read, and what it reads.
const EVENTS: [(&str, Meaning, i64); 5] = [
    ("volts", Meaning::FloatLevel, 1.5_f64.to_bits() as i64),
    ("drift", Meaning::FloatLevel, 2e-6_f64.to_bits() as i64),
    ("balance", Meaning::Level, -2),
    ("odd\"<&,", Meaning::Count, 0),
    ("masked", Meaning::Count, 0),
];

static LATE_ONE_STARTED: AtomicBool = AtomicBool::new(false);

enum Fake {
    /// It has `EVENTS`, and room for two at once.
    Meter,
    Late,
    Broken,
}

struct Event {
    index: usize,
    has_mask: bool,
}

struct Readings(Vec<usize>);

impl Backend for Fake {
    fn identity(&self) -> Identity {
        let mut identity = match self {
            Self::Meter => Identity::new("meter", "A meter"),
            Self::Late => Identity::new("late", "A slow starter"),
            Self::Broken => Identity::new("broken", "A broken one"),
        };
        identity.version = "1.0";
        identity.starts_late = matches!(self, Self::Late);
        identity
    }

    fn start(&self) -> Result<()> {
        match self {
            Self::Meter => {}
            Self::Late => LATE_ONE_STARTED.store(true, Ordering::Relaxed),
            Self::Broken => return Err(Error::new(ErrorKind::Component, "no driver; load it")),
        }
        Ok(())
    }

    fn capabilities(&self) -> Result<Capabilities> {
        let mut capabilities = Capabilities::default();
        (capabilities.counters, capabilities.pmus) = (2, vec!["dial".into()]);
        Ok(capabilities)
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(EVENTS.map(|(name, ..)| name.into()).into())
    }

    fn preset(&self, name: &str) -> Result<Option<PresetDefinition>> {
        let formula = Formula::parse("balance * 2 + masked:ALL").unwrap();
        Ok((matches!(self, Self::Meter) && name == "PAPI_TLB_SD")
            .then(|| PresetDefinition::new(formula, "Roughly, \"twice\"")))
    }

    fn resolve(&self, name: &str) -> Result<Resolved> {
        let base = name.strip_suffix(":ALL");
        let index = EVENTS.iter().position(|row| row.0 == base.unwrap_or(name));
        Ok(Resolved::new(Event {
            index: index.ok_or(Error::new(ErrorKind::NoSuchEvent, "unknown"))?,
            has_mask: base.is_some(),
        }))
    }

    fn describe(&self, event: &Resolved) -> Description {
        let (name, meaning, _) = EVENTS[event.get::<Event>().index];
        let mut description = Description::new(if name == "volts" { "Voltage" } else { AWKWARD });
        description.meaning = meaning;
        description.units = if name == "volts" { "V" } else { "" }.into();
        if matches!(name, "volts" | "masked") {
            description.variants.push(Variant::new("ALL", "Everything"));
        }
        description
    }

    fn control(&self, _settings: &Settings) -> Result<Box<dyn Control>> {
        Ok(Box::new(Readings(Vec::new())))
    }
}

impl Control for Readings {
    fn add(&mut self, event: &Resolved) -> Result<()> {
        let event: &Event = event.get();
        if EVENTS[event.index].0 == "masked" && !event.has_mask {
            return Err(Error::new(ErrorKind::Qualifier, "it needs a mask"));
        }
        if self.0.len() == 2 {
            return Err(Error::new(ErrorKind::Conflict, "the meter is full"));
        }
        self.0.push(event.index);
        Ok(())
    }

    fn meaning(&self, index: usize) -> Meaning {
        EVENTS[self.0[index]].1
    }

    fn read(&mut self, values: &mut [i64], _caller: Caller) -> Result<()> {
        for (value, &index) in values.iter_mut().zip(&self.0) {
            *value = EVENTS[index].2;
        }
        Ok(())
    }
}

fn register() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        rpapi_highlevel::initialize().unwrap();
        for fake in [Fake::Meter, Fake::Broken, Fake::Late] {
            ComponentId::register(fake).unwrap();
        }
    });
}

/// The output of a command line that must succeed.
#[track_caller]
fn run(line: &str) -> String {
    register();
    let mut output = Vec::new();
    assert_eq!(rpapi_utils::run(line.split(' '), &mut output), 0, "{line}");
    String::from_utf8(output).unwrap()
}

fn json(line: &str) -> Value {
    serde_json::from_str(&run(line)).unwrap()
}

/// Checks that `document` is `sample`, but for the values that describe the machine.
#[track_caller]
fn assert_matches(mut document: Value, sample: &str) {
    let mut sample: Value = serde_json::from_str(sample).unwrap();
    let (machine, sample_machine) = (document["machine"].take(), sample["machine"].take());
    assert_eq!(document, sample);
    let (machine, expected) = (machine.as_object(), sample_machine.as_object());
    let (machine, expected) = (machine.unwrap(), expected.unwrap());
    assert!(machine.keys().eq(expected.keys()));
    for (key, value) in machine {
        let optional = ["hypervisor", "limitation"].contains(&key.as_str());
        let same_type = std::mem::discriminant(value) == std::mem::discriminant(&expected[key]);
        assert!(same_type || optional, "{key}");
    }
}

/// This is the only test that may start the late component.
#[test]
fn a_late_component_starts_only_when_its_events_are_asked_for() {
    for line in [
        "papi_avail",
        "papi_decode",
        "papi_native_avail -x late",
        "papi_native_avail -i perf::",
        "papi_event_chooser NATIVE meter:::volts",
        "papi_xml_event_info -p",
        "papi_xml_event_info -c 0",
    ] {
        run(line);
        assert!(!LATE_ONE_STARTED.load(Ordering::Relaxed), "{line}");
    }
    let text = run("papi_component_avail -d");
    let (compiled_in, active) = text.split_once("Active components:").unwrap();
    assert!(compiled_in.contains("A slow starter\n   \\-> Delayed: "));
    assert!(!active.contains("Name:   late") && active.contains("Name:   meter"));

    // The sample shows only the fakes, as if no component were built in.
    let mut listing = json("papi_component_avail --json");
    let components = listing["components"].as_array_mut().unwrap();
    let built_in = components.len() - 3;
    components.drain(..built_in);
    for component in components {
        component["index"] = (component["index"].as_u64().unwrap() - built_in as u64).into();
    }
    assert_matches(listing, include_str!("samples/components.json"));
    assert!(!LATE_ONE_STARTED.load(Ordering::Relaxed));

    assert!(run("papi_native_avail -i late:::").contains("| late:::volts "));
    assert!(LATE_ONE_STARTED.load(Ordering::Relaxed));
}

#[test]
fn presets_and_events_match_their_samples() {
    let presets = json("papi_avail --json -e PAPI_TLB_SD");
    assert_matches(presets, include_str!("samples/presets.json"));
    let events = json("papi_native_avail --json -i meter:::volts");
    assert_matches(events, include_str!("samples/events.json"));
}

#[test]
fn a_derived_preset_shows_its_definition() {
    let row = "\nPAPI_TLB_SD  0x8000001e  Yes  TLB shootdowns (Roughly, \"twice\")\n";
    assert!(run("papi_avail -a").contains(row));
    let entry = "\nPAPI_TLB_SD\t0x8000001e\t2\t|TLB shootdowns|\n |TLB shootdowns|\n \
                 |Roughly, \"twice\"|\n |DERIVED_POSTFIX|\n |N0|2|*|N1|+||\n Native Code[0]: 0x4";
    assert!(run("papi_avail -d -a").contains(entry));

    let text = run("papi_decode -a");
    let mut reader = csv::ReaderBuilder::new()
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut records = reader.records().map(std::result::Result::unwrap);
    let record = records.find(|record| &record[0] == "PAPI_TLB_SD").unwrap();
    let fields = Vec::from_iter(&record);
    assert_eq!(fields[1..3], ["DERIVED_POSTFIX", "N0|2|*|N1|+|"]);
    let last = [
        "Roughly, \"twice\"",
        "meter:::balance",
        "meter:::masked:ALL",
    ];
    assert_eq!(fields[5..], last);
}

#[test]
fn values_print_as_what_they_are() {
    let floats = run("papi_command_line -x meter:::volts meter:::drift");
    assert!(floats.contains("\nmeter:::volts : \t1.500 V\nmeter:::drift : \t2.000e-6 \n"));
    for (flag, value) in [
        ("--", "-2 "),
        ("-u", "18446744073709551614(u)"),
        ("-x", "0XFFFFFFFFFFFFFFFE"),
    ] {
        let output = run(&format!("papi_command_line {flag} meter:::balance"));
        assert!(output.contains(&format!("\nmeter:::balance : \t{value}\n")));
    }
}

#[test]
fn awkward_text_stays_text() {
    let name = "meter:::odd\"<&,";
    let event = &json(&format!("papi_native_avail --json -e {name}"))["events"][0];
    assert_eq!([&event["name"], &event["description"]], [name, AWKWARD]);

    let table = run("papi_native_avail -i meter:::");
    assert!(table.contains("|            <a href=\"x\">, 'b' & \\c  d é "));

    let index = ComponentId::named("meter").unwrap().index();
    let text = run(&format!("papi_xml_event_info -c {index}"));
    let document = roxmltree::Document::parse(&text).unwrap();
    let mut nodes = document.descendants();
    let event = nodes.find(|node| node.attribute("name") == Some(name));
    let description = event.unwrap().attribute("desc").unwrap();
    assert_eq!(description, AWKWARD.replace('\u{1}', "\u{fffd}"));
}

#[test]
fn an_event_that_needs_a_mask_counts_as_available() {
    assert!(run("papi_native_avail -e meter:::masked").contains(":ALL -- Everything"));
    assert!(!run("papi_native_avail -c -i meter:::").contains("<NA>"));
    assert!(run("papi_event_chooser NATIVE meter:::volts").contains("\nmeter:::masked\t"));
}

#[test]
fn the_chooser_lists_only_what_fits() {
    let full = run("papi_event_chooser NATIVE meter:::volts meter:::drift");
    assert!(!full.contains("meter:::"));
    assert!(run("papi_event_chooser PRESET meter:::balance").contains("PAPI_TLB_SD"));
    assert!(!run("papi_event_chooser PRESET meter:::volts").contains("PAPI_TLB_SD"));
}
