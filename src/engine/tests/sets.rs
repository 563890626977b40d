//! The engine's promises, on fake components whose counters the tests move by hand.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Once;

use rpapi_engine::presets::{Preset, Subjects};
use rpapi_engine::{
    Backend, Caller, ComponentId, Control, Description, Error, ErrorKind, EventCode, EventSet,
    Identity, Meaning, PresetDefinition, Resolved, Result, SetHandle, Settings, Variant,
};
use rpapi_formula::Formula;

/// What the fakes see and do. Each test has its own, being a thread of its own.
#[derive(Default)]
struct World {
    counters: HashMap<String, i64>,
    calls: Vec<String>,
    /// A call, as `calls` spells it, that fails.
    failing: &'static str,
}

thread_local!(static WORLD: RefCell<World> = RefCell::default());

fn advance(name: &str, amount: i64) {
    WORLD.with_borrow_mut(|world| *world.counters.entry(name.into()).or_default() += amount);
}

fn put_float(name: &str, value: f64) {
    WORLD.with_borrow_mut(|world| world.counters.insert(name.into(), value.to_bits() as i64));
}

fn fail(call: &'static str) {
    WORLD.with_borrow_mut(|world| world.failing = call);
}

fn calls() -> Vec<String> {
    WORLD.with_borrow_mut(|world| std::mem::take(&mut world.calls))
}

fn call(name: String) -> Result<()> {
    WORLD.with_borrow_mut(|world| {
        let fails = world.failing == name;
        world.calls.push(name);
        if fails {
            Err(Error::new(ErrorKind::Conflict, "injected"))
        } else {
            Ok(())
        }
    })
}

const EVENTS: [&str; 5] = ["a", "b", "c", "level", "float"];

struct Fake(&'static str);

struct FakeControl {
    component: &'static str,
    events: Vec<String>,
}

impl Backend for Fake {
    fn identity(&self) -> Identity {
        let mut identity = Identity::new(self.0, "a fake");
        identity.bare_names = self.0 == "cpu";
        identity.attaches = self.0 == "cpu";
        identity
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(EVENTS.map(String::from).into())
    }

    fn own_presets(&self) -> &'static [Preset] {
        static OWN: [Preset; 1] = [Preset {
            name: "PAPI_FAKE_SUM",
            description: "a sum",
            subjects: Subjects::MISC,
        }];
        if self.0 == "cpu" { &[] } else { &OWN }
    }

    fn preset(&self, name: &str) -> Result<Option<PresetDefinition>> {
        let formula = match name {
            "PAPI_L1_DCA" => "a + b",
            "PAPI_FAKE_SUM" => "a + c",
            "PAPI_FAKE_SUM:x" => "a:x + c",
            "PAPI_L1_DCH" => "a - c",
            "PAPI_L1_TCA" => "2 * c",
            _ => return Ok(None),
        };
        let mut definition = PresetDefinition::new(Formula::parse(formula).unwrap(), "");
        if name == "PAPI_L1_TCA" {
            definition.equivalents = vec![("c".into(), Formula::parse("a - b").unwrap())];
        }
        Ok(Some(definition))
    }

    fn resolve(&self, name: &str) -> Result<Resolved> {
        let known = EVENTS.contains(&name) || name == "a:x" || name == "a:y";
        known
            .then(|| Resolved::new(name.to_owned()))
            .ok_or(Error::new(ErrorKind::NoSuchEvent, "unknown"))
    }

    fn describe(&self, event: &Resolved) -> Description {
        let event: &String = event.get();
        let mut description = Description::new(event);
        if event == "a" {
            description.variants = ["x", "gone", "y"]
                .map(|suffix| Variant::new(suffix, "a mask"))
                .into();
        }
        description
    }

    fn control(&self, _: &Settings) -> Result<Box<dyn Control>> {
        Ok(Box::new(FakeControl {
            component: self.0,
            events: Vec::new(),
        }))
    }
}

impl Control for FakeControl {
    fn add(&mut self, event: &Resolved) -> Result<()> {
        let event: &String = event.get();
        call(format!("add {event}")).map(|()| self.events.push(event.clone()))
    }

    fn meaning(&self, index: usize) -> Meaning {
        match self.events[index].as_str() {
            "level" => Meaning::Level,
            "float" => Meaning::FloatCount,
            _ => Meaning::Count,
        }
    }

    fn start(&mut self, values: &mut [i64]) -> Result<()> {
        call(format!("start {}", self.component))?;
        self.read(values, Caller::Owner)
    }

    fn read(&mut self, values: &mut [i64], _: Caller) -> Result<()> {
        for (value, event) in values.iter_mut().zip(&self.events) {
            *value = WORLD.with_borrow(|world| world.counters.get(event).copied().unwrap_or(0));
        }
        Ok(())
    }

    fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        call(format!("stop {}", self.component))?;
        self.read(values, caller)
    }
}

fn register() {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        for name in ["cpu", "gpu"] {
            ComponentId::register(Fake(name)).unwrap();
        }
    });
}

fn set_of(names: &[&str]) -> EventSet {
    register();
    let set = EventSet::new().unwrap();
    names.iter().for_each(|name| set.add_named(name).unwrap());
    calls();
    set
}

fn read(set: &SetHandle) -> Vec<i64> {
    let mut values = vec![0; set.event_count().unwrap()];
    set.read(&mut values).unwrap();
    values
}

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

#[test]
fn values_count_from_the_start_or_the_last_reset() {
    for names in [["a", "b"], ["a", "gpu:::b"]] {
        let set = set_of(&names);
        advance("a", 100);
        set.start().unwrap();
        advance("a", 5);
        advance("b", 7);
        assert_eq!(read(&set), [5, 7]);
        let mut totals = [10, 20];
        set.accumulate(&mut totals).unwrap();
        advance("a", 1);
        assert_eq!((totals, read(&set)), ([15, 27], vec![1, 0]));
        set.reset().unwrap();
        advance("b", 2);
        set.stop().unwrap();
        advance("b", 50);
        assert_eq!(read(&set), [0, 2]);
    }
}

#[test]
fn two_sets_on_one_counter_do_not_disturb_each_other() {
    let (first, second) = (set_of(&["a"]), set_of(&["a"]));
    first.start().unwrap();
    advance("a", 3);
    second.start().unwrap();
    advance("a", 4);
    second.reset().unwrap();
    advance("a", 5);
    assert_eq!((read(&first), read(&second)), (vec![12], vec![5]));
}

#[test]
fn levels_and_floats_keep_their_meaning() {
    let set = set_of(&["level", "float"]);
    advance("level", 40);
    put_float("float", 1.0);
    set.start().unwrap();
    put_float("float", 1.5);
    let mut totals = [1, 0.25_f64.to_bits() as i64];
    set.accumulate(&mut totals).unwrap();
    assert_eq!(totals, [41, 0.75_f64.to_bits() as i64]);
    assert_eq!(read(&set), [40, 0]);
    assert_eq!(
        set.meanings().unwrap(),
        [Meaning::Level, Meaning::FloatCount]
    );
}

#[test]
fn derived_events_share_their_operands_and_never_go_negative() {
    let set = set_of(&["b", "PAPI_L1_DCA"]);
    set.add_named("PAPI_L1_DCH").unwrap();
    assert_eq!(calls(), ["add c"]);
    set.remove_event(EventCode::named("b").unwrap()).unwrap();
    set.start().unwrap();
    [("a", 10), ("b", 5), ("c", 3)]
        .iter()
        .for_each(|&(name, amount)| advance(name, amount));
    assert_eq!(read(&set), [15, 7]);
    advance("c", 100);
    set.stop().unwrap();
    set.remove_event(EventCode::named("PAPI_L1_DCA").unwrap())
        .unwrap();
    assert_eq!(read(&set), [0]);
    calls();
    set.start().unwrap();
    assert_eq!(calls(), ["add a", "add c", "start cpu"]);
}

#[test]
fn an_operand_that_follows_from_the_events_of_the_set_is_not_added() {
    let lacking = set_of(&["a"]);
    lacking.add_named("PAPI_L1_TCA").unwrap();
    assert_eq!(calls(), ["add c"]);

    let set = set_of(&["a", "b"]);
    set.add_named("PAPI_L1_TCA").unwrap();
    assert!(calls().is_empty());
    set.remove_event(EventCode::named("b").unwrap()).unwrap();
    assert_eq!(
        kind(set.add_named("PAPI_L1_TCA")),
        Some(ErrorKind::Conflict)
    );
    set.start().unwrap();
    advance("a", 10);
    advance("b", 3);
    assert_eq!(read(&set), [10, 14]);
}

#[test]
fn a_failed_add_leaves_the_set_as_it_was() {
    let set = set_of(&["c"]);
    fail("add b");
    assert_eq!(
        kind(set.add_named("PAPI_L1_DCA")),
        Some(ErrorKind::Conflict)
    );
    assert_eq!(kind(set.add_named("gpu:::b")), Some(ErrorKind::Conflict));
    set.start().unwrap();
    advance("a", 1);
    advance("c", 9);
    assert_eq!(read(&set), [9]);
    assert!(!calls().contains(&"start gpu".to_owned()));
}

#[test]
fn the_cpu_starts_last_and_stops_first() {
    let set = set_of(&["gpu:::a", "b"]);
    set.start().unwrap();
    set.stop().unwrap();
    assert_eq!(calls(), ["start gpu", "start cpu", "stop cpu", "stop gpu"]);
}

#[test]
fn a_failed_start_is_rolled_back_and_can_be_retried() {
    let set = set_of(&["a", "gpu:::b"]);
    fail("start cpu");
    assert_eq!(kind(set.start()), Some(ErrorKind::Conflict));
    assert_eq!(calls(), ["start gpu", "start cpu", "stop gpu"]);
    assert!(!set.state().unwrap().running);
    fail("");
    set.start().unwrap();
    assert_eq!(read(&set), [0, 0]);
}

#[test]
fn a_failed_stop_stops_the_rest_and_gives_no_values() {
    let set = set_of(&["a", "gpu:::b"]);
    set.start().unwrap();
    fail("stop cpu");
    assert_eq!(kind(set.stop()), Some(ErrorKind::Conflict));
    assert_eq!(calls().last().unwrap(), "stop gpu");
    assert_eq!(kind(set.read(&mut [0; 2])), Some(ErrorKind::CountsLost));
}

#[test]
fn a_refused_setting_is_taken_back() {
    let set = set_of(&["a", "gpu:::b"]);
    let attached = set.configure(|settings| settings.attached = Some(1));
    assert_eq!(kind(attached), Some(ErrorKind::Component));
    assert_eq!(set.state().unwrap().settings, Settings::default());
    set.start().unwrap();
}

#[test]
fn a_bound_set_takes_one_component_only() {
    let set = set_of(&[]);
    set.bind(ComponentId::named("gpu").unwrap()).unwrap();
    assert_eq!(kind(set.add_named("a")), Some(ErrorKind::InvalidArgument));
    set.add_named("gpu:::a").unwrap();
    set.clear().unwrap();
    set.add_named("a").unwrap();
}

#[test]
fn a_short_buffer_and_a_foreign_destroy_are_refused() {
    let set = set_of(&["a", "b"]);
    set.start().unwrap();
    assert_eq!(kind(set.read(&mut [0])), Some(ErrorKind::BufferTooSmall));
    assert_eq!(
        kind(set_of(&[]).destroy()),
        Some(ErrorKind::InvalidArgument)
    );
}

#[test]
fn a_set_moves_to_the_thread_that_starts_it() {
    let set = set_of(&["a"]);
    let elsewhere = std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            set.start().unwrap();
            advance("a", 6);
            set.stop().unwrap();
            calls()
        });
        worker.join().unwrap()
    });
    assert_eq!(elsewhere, ["add a", "start cpu", "stop cpu"]);
    assert_eq!(read(&set), [6]);
}

#[test]
fn listings_walk_events_and_their_variants() {
    register();
    let names = |first: Option<EventCode>, next: fn(EventCode) -> Result<Option<EventCode>>| {
        let codes = std::iter::successors(first, |&code| next(code).unwrap());
        codes.map(|code| code.name().unwrap()).collect::<Vec<_>>()
    };
    let first = ComponentId::named("gpu").unwrap().first_event().unwrap();
    assert_eq!(
        names(first, EventCode::next_event),
        EVENTS.map(|name| format!("gpu:::{name}"))
    );
    assert_eq!(
        names(first, EventCode::next_variant),
        ["gpu:::a", "gpu:::a:x", "gpu:::a:y"]
    );
    assert_eq!(
        EventCode::named("cpu:::b").unwrap(),
        EventCode::named("b").unwrap()
    );
    assert_eq!(
        kind(EventCode::named("nothing:::b")),
        Some(ErrorKind::NoSuchEvent)
    );
}

#[test]
fn a_component_has_presets_of_its_own_which_take_qualifiers() {
    let set = set_of(&["papi_fake_sum", "PAPI_FAKE_SUM:x"]);
    let [plain, qualified] =
        ["PAPI_FAKE_SUM", "papi_fake_sum:x"].map(|name| EventCode::named(name).unwrap());
    assert_eq!(plain.raw(), 0x8000_0080);
    assert_eq!(EventCode::component_presets().collect::<Vec<_>>(), [plain]);
    assert_eq!(qualified.name().unwrap(), "PAPI_FAKE_SUM:x");
    assert_eq!(qualified.component().unwrap().identity().name, "gpu");
    set.start().unwrap();
    for (name, amount) in [("a", 1), ("a:x", 20), ("c", 300)] {
        advance(name, amount);
    }
    assert_eq!(read(&set), [301, 320]);
    for name in ["PAPI_FAKE_SUM:y", "PAPI_L1_DCA:x"] {
        assert_eq!(kind(EventCode::named(name)), Some(ErrorKind::NoSuchEvent));
    }
}

#[test]
fn an_unknown_name_comes_with_the_closest_known_ones() {
    register();
    for (typed, meant) in [
        ("levle", "level"),
        ("gpu:::flaot", "gpu:::float"),
        ("gpus:::float", "gpu:::float"),
        ("gpus:::\x1b[2J", r"gpu:::\u{1b}[2J"),
        ("PAPI_TOT_INST", "PAPI_TOT_INS"),
    ] {
        let message = EventCode::named(typed).unwrap_err().to_string();
        let expected = format!("; did you mean {meant}?");
        assert!(message.ends_with(&expected), "{message}");
    }
}

#[test]
fn a_prefix_is_in_any_letter_case_and_so_is_taken_in_any() {
    register();
    let code = |name| EventCode::named(name).unwrap();
    assert_eq!(code("GPU:::float"), code("gpu:::float"));
    let refusal = kind(ComponentId::register(Fake("Gpu")));
    assert_eq!(refusal, Some(ErrorKind::InvalidArgument));
}
