//! Each check fails on a component with the flaw that it looks for, and none on a sound one.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::thread::{self, ThreadId};

use rpapi_conformance::{Check, Suite};
use rpapi_kit::{About, Component, Counters, Error, ErrorKind, Event, Result, Target, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    DoesNotStart,
    ListsANameTwice,
    LacksADescription,
    IsStuck,
    Falls,
    SortsItsEvents,
    OpeningClearsTheDevice,
    StoppingHaltsTheDevice,
    ReadsOnOneThreadOnly,
    PanicsInAChild,
    CrashesInAChild,
    LeaksDescriptors,
}

/// Its events are its ticks, times 1 and times 1,000.
#[derive(Default)]
struct Device {
    ticks: AtomicI64,
    halted: AtomicBool,
}

struct Flawed(Flaw, Arc<Device>);

struct Chosen {
    flaw: Flaw,
    device: Arc<Device>,
    factors: Vec<i64>,
    thread: ThreadId,
}

impl Component for Flawed {
    type Key = i64;
    type Counters = Chosen;

    fn about(&self) -> About {
        About::new(format!("{:?}", self.0).leak(), "A test")
    }

    fn events(&self) -> Result<Vec<Event<i64>>> {
        let (name, text) = match self.0 {
            Flaw::DoesNotStart => return Err(Error::new(ErrorKind::Component, "no device")),
            Flaw::ListsANameTwice => ("ones", "Again"),
            Flaw::LacksADescription => ("thousands", ""),
            _ => ("thousands", "Many"),
        };
        Ok(vec![
            Event::new("ones", "Few", 1),
            Event::new(name, text, 1000),
        ])
    }

    fn open(&self, _: &Target) -> Result<Chosen> {
        match self.0 {
            Flaw::OpeningClearsTheDevice => self.1.ticks.store(0, SeqCst),
            Flaw::LeaksDescriptors => std::mem::forget(File::open("/dev/null")),
            _ => {}
        }
        Ok(Chosen {
            flaw: self.0,
            device: Arc::clone(&self.1),
            factors: Vec::new(),
            thread: thread::current().id(),
        })
    }
}

impl Counters for Chosen {
    type Key = i64;

    fn add(&mut self, factor: &i64) -> Result<()> {
        self.factors.push(*factor);
        if self.flaw == Flaw::SortsItsEvents {
            self.factors.sort_unstable();
        }
        Ok(())
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        let ticks = match self.flaw {
            Flaw::IsStuck => 7,
            Flaw::Falls => -self.device.ticks.load(SeqCst),
            Flaw::ReadsOnOneThreadOnly if self.thread != thread::current().id() => 0,
            _ => self.device.ticks.load(SeqCst),
        };
        for (value, factor) in values.iter_mut().zip(&self.factors) {
            *value = (ticks * factor).into();
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.device.halted.store(false, SeqCst);
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        let halts = self.flaw == Flaw::StoppingHaltsTheDevice;
        self.device.halted.store(halts, SeqCst);
        Ok(())
    }

    fn discard_in_child(self) {
        match self.flaw {
            // Unlike `panic!`, this takes no lock that another thread may have held at the fork.
            Flaw::PanicsInAChild => std::panic::resume_unwind(Box::new("inherited")),
            // SAFETY: the call takes no pointer.
            Flaw::CrashesInAChild => drop(unsafe { libc::raise(libc::SIGKILL) }),
            _ => {}
        }
    }
}

fn failures(flaw: Flaw) -> Vec<(Check, String)> {
    let device = Arc::<Device>::default();
    let work = || {
        let step = i64::from(!device.halted.load(SeqCst));
        device.ticks.fetch_add(step, SeqCst);
    };
    let report = Suite::of(Flawed(flaw, Arc::clone(&device)))
        .work(work)
        .run();
    let failures = report.failures();
    failures.map(|(check, why)| (check, why.into())).collect()
}

/// One test, because every fork discards the sets of all components, flawed ones too.
#[test]
fn each_flaw_is_found_by_its_check() {
    assert_eq!(failures(Flaw::None), []);
    for (flaw, check, text) in [
        (Flaw::DoesNotStart, Check::Start, "no device"),
        (Flaw::ListsANameTwice, Check::Names, "listed twice"),
        (Flaw::LacksADescription, Check::Names, "no description"),
        (Flaw::IsStuck, Check::Read, "stayed at 0"),
        (Flaw::Falls, Check::Read, "fell to -1"),
        (Flaw::SortsItsEvents, Check::Order, "in reverse"),
        (Flaw::OpeningClearsTheDevice, Check::Reset, "fell"),
        (Flaw::StoppingHaltsTheDevice, Check::Stop, "another set's"),
        (Flaw::ReadsOnOneThreadOnly, Check::Threads, "fell"),
        (Flaw::PanicsInAChild, Check::Fork, "panicked (inherited)"),
        (Flaw::CrashesInAChild, Check::Fork, "SIGKILL"),
        (Flaw::LeaksDescriptors, Check::Release, "1 descriptors"),
    ] {
        let failures = failures(flaw);
        let is_expected = |(failed, why): &(Check, String)| *failed == check && why.contains(text);
        assert!(failures.iter().any(is_expected), "{flaw:?}: {failures:?}");
    }
}
