//! Takes the samples of the wrappers of Global Arrays. `../arrays/recorder.h` is the other side.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::hash::{BuildHasher, RandomState};
use std::ptr;

use rpapi_shared_memory::record::{Label, MetricKind, Quantity, Tally, placeholder};

use crate::thread::Thread;
use crate::{Recording, contained, context};

/// The header's `RECORDER_VERSION`. A program holds the wrappers of the release that it was linked
/// with, so any change to these layouts needs a higher one.
const VERSION: u32 = 1;

const ONE_SIDED: u64 = 0;
const COLLECTIVE: u64 = 1;

/// An operation that has just returned.
#[repr(C)]
struct Sample {
    title: *const c_char,
    array: *const c_char,
    caller: u64,
    kind: u64,
    bytes: u64,
    nanoseconds: u64,
}

/// The wrappers know only the first three fields.
#[repr(C)]
struct Recorder {
    is_busy: Cell<u32>,
    countdown: Cell<u32>,
    charge: unsafe extern "C" fn(&Sample),
    /// Zero until the thread's first operation.
    period: Cell<u32>,
    /// How many operations of its period come after the next sample.
    rest: Cell<u32>,
}

thread_local!(static RECORDER: Recorder = const {
    Recorder {
        is_busy: Cell::new(0),
        countdown: Cell::new(0),
        charge,
        period: Cell::new(0),
        rest: Cell::new(0),
    }
});

impl Recorder {
    /// Picks one operation of the next period at random. Always the same one would keep step with a
    /// loop, and would never come in a thread with fewer operations.
    fn wind_up(&self) {
        let period = self.period.get();
        // Each new state has other keys.
        let place = (RandomState::new().hash_one(()) % u64::from(period)) as u32;
        let rest = self.rest.replace(period - 1 - place);
        self.countdown.set(rest + 1 + place);
    }
}

/// The calling thread's recorder, which has no destructor and so lasts as long as the thread.
#[unsafe(no_mangle)]
extern "C" fn papi_record_ga(version: u32) -> *const Recorder {
    let attach = |recorder: &Recorder| {
        let Recording { tree, plan, .. } = Recording::join()?;
        let mut metrics = plan.metrics.iter();
        let metric = metrics.find(|metric| matches!(metric.kind, MetricKind::Arrays(_)))?;
        if version != VERSION {
            tree.note(&format!(
                "the operations of Global Arrays are not recorded: the program's libpapi-ga.a has \
                 version {version} of the interface, and this papi has {VERSION}; link the program \
                 again with this installation's"
            ));
            return None;
        }
        if recorder.period.replace(metric.period as u32) == 0 {
            tree.count(Tally::ArrayThreads, 1);
            recorder.wind_up();
        }
        Some(ptr::from_ref(recorder))
    };
    let recorder = contained(|| RECORDER.with(attach));
    recorder.flatten().unwrap_or_default()
}

/// # Safety
///
/// The sample's title must be a C string, and its array one or null.
unsafe extern "C" fn charge(sample: &Sample) {
    // SAFETY: as the caller promises.
    let text = |text: *const c_char| unsafe { CStr::from_ptr(text) }.to_bytes();
    contained(|| {
        RECORDER.with(Recorder::wind_up);
        let Recording { tree, plan, .. } = Recording::current()?;
        let is_wrapper = |address| address != sample.caller.wrapping_sub(1);
        let caller = Thread::with(|thread| thread.here(is_wrapper)).flatten();
        let caller = caller.unwrap_or_else(|| {
            tree.count(Tally::FailedUnwinds, 1);
            context::placeholder(*tree, placeholder::PARTIAL)
        });
        let mut node = tree.labelled(caller, Label::Placeholder, text(sample.title));
        if !sample.array.is_null() {
            node = tree.labelled(node, Label::Array, text(sample.array));
        }
        tree.count(Tally::Samples, (!tree.is_paused()).into());
        for (index, metric) in plan.metrics.iter().enumerate() {
            if let MetricKind::Arrays(quantity) = metric.kind {
                let amount = sample.amount(quantity).saturating_mul(metric.period);
                let charged = Thread::with(|thread| thread.charge_own(node, index, amount));
                charged.unwrap_or_else(|| _ = tree.add(node, index, amount));
            }
        }
        Some(())
    });
}

impl Sample {
    fn amount(&self, quantity: Quantity) -> u64 {
        match quantity {
            Quantity::OneSided => (self.kind == ONE_SIDED).into(),
            Quantity::Collective => (self.kind == COLLECTIVE).into(),
            Quantity::Latency => self.nanoseconds,
            Quantity::Bytes => self.bytes,
        }
    }
}
