//! An event set that is not counting.

use rpapi_engine::{self as engine, Settings};

use crate::{Builder, Event, Reading, Result, Running};

/// Events of any components, ready to be counted together. Dropping the set closes them.
///
/// ```
/// let mut set = rpapi::EventSet::new(["page-faults", "task-clock"])?;
/// let mut running = set.start()?;
/// for size in [1 << 20, 1 << 24] {
///     std::hint::black_box(vec![1_u8; size]);
///     println!("{size} bytes: {}", running.lap()?.get("page-faults")?);
/// }
/// # Ok::<(), rpapi::Error>(())
/// ```
///
/// A set is stopped unless a [`Running`] holds it, so it cannot be changed or started while it
/// counts:
///
/// ```compile_fail,E0499
/// let mut set = rpapi::EventSet::new(["page-faults"])?;
/// let running = set.start()?;
/// set.add("task-clock")?;
/// running.stop()?;
/// # Ok::<(), rpapi::Error>(())
/// ```
///
/// A stopped set may be sent to another thread, and counts the one that starts it.
#[derive(Debug)]
pub struct EventSet {
    pub(crate) engine: engine::EventSet,
    /// What reads fill, so that they need not allocate.
    pub(crate) reading: Reading,
    /// Whether a read must also ask how its values are to be taken.
    pub(crate) meanings_vary: bool,
}

impl EventSet {
    /// A set of these events, for the thread that starts it.
    ///
    /// # Errors
    ///
    /// An event is unknown, cannot be counted here or by this user, or does not fit with those
    /// before it. The error names the event, the cause and the remedy.
    pub fn new(events: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        Self::builder().build(events)
    }

    /// Begins a set with other options than those of [`new`](Self::new).
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn empty(settings: Settings) -> Result<Self> {
        rpapi_highlevel::initialize()?;
        let (engine, meanings_vary) = (engine::EventSet::new()?, settings.multiplex);
        engine.configure(|own| *own = settings)?;
        Ok(Self {
            engine,
            reading: Reading::empty(),
            meanings_vary,
        })
    }

    /// Adds an event after the others. If that fails the set is as it was, so this is the way to
    /// fall back:
    ///
    /// ```
    /// let mut set = rpapi::EventSet::new(["page-faults"])?;
    /// set.add("cycles").or_else(|_| set.add("task-clock"))?;
    /// # Ok::<(), rpapi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn add(&mut self, event: impl AsRef<str>) -> Result<()> {
        let name = event.as_ref();
        let event = Event::named(name)?;
        self.engine.add_event(event.code)?;
        self.reading.push(name, event.unit());
        self.meanings_vary |= self.reading.update_meanings(*self.engine)?;
        Ok(())
    }

    /// Starts counting from zero, until the result is stopped or dropped.
    ///
    /// # Errors
    ///
    /// The set is empty, or the counters cannot be had just now.
    #[inline]
    pub fn start(&mut self) -> Result<Running<&mut Self>> {
        Running::start(self)
    }

    /// Like [`start`](Self::start), for a running set that is to be kept in a structure.
    ///
    /// # Errors
    ///
    /// As for [`start`](Self::start).
    #[inline]
    pub fn into_running(self) -> Result<Running> {
        Running::start(self)
    }

    /// Counts while `work` runs, and returns its result with the values. If `work` panics, the set
    /// is stopped and can be used again.
    ///
    /// # Errors
    ///
    /// As for [`start`](Self::start), and then `work` has not run; or as for [`Running::stop`].
    #[inline]
    pub fn measure<T>(&mut self, work: impl FnOnce() -> T) -> Result<(T, Reading)> {
        use std::hint::black_box;

        let running = self.start()?;
        // The compiler could otherwise move a computation without side effects out of the interval.
        let result = black_box(black_box(work)());
        Ok((result, running.stop()?))
    }
}
