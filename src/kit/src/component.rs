//! The two traits that an author implements.

#![forbid(unsafe_code)]

use crate::{Error, ErrorKind, Event, Result, Value};

/// A source of events. [The crate's page](crate) has a whole one.
///
/// Making one should cost nothing, since most programs never use it: do the work in
/// [`start`](Self::start). Its methods are called on any thread, one at a time, and never during a
/// `fork`. They must not call the library.
///
/// A panic in any method, here or in its [`Counters`], disables the component for the rest of the
/// process, with the panic's message as the reason. So does an error of kind [`ErrorKind::Bug`].
pub trait Component: Send + 'static {
    /// What tells [`Counters`] which event is meant: an enum, a path, a device's handle.
    type Key: Send + Sync + 'static;
    /// The component's share of one event set.
    type Counters: Counters<Key = Self::Key>;

    /// The component's name and description. This is asked before it starts.
    fn about(&self) -> About;

    /// Gets ready, when a program first needs the component. An error should give the cause and
    /// the remedy: users see it as the reason for which the component is disabled. It is then tried
    /// again at the next use.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// The events that exist now. This is asked after `start`, where an error counts as a failed
    /// start, and again for each listing and each unknown name, so devices may come and go. A name
    /// must keep its meaning, since the first key given for it stays in use.
    fn events(&self) -> Result<Vec<Event<Self::Key>>>;

    /// An event that is not among those, such as one with qualifiers. This is for the library's own use; a plug-in
    /// is not asked.
    #[doc(hidden)]
    fn event_named(&self, _name: &str) -> Option<Event<Self::Key>> {
        None
    }

    /// Makes counters that hold no event yet, on the thread that will start them.
    fn open(&self, target: &Target) -> Result<Self::Counters>;
}

/// The events that one component counts for one event set.
///
/// They only grow: to remove an event, or to move to another thread, the library drops them and
/// opens new ones. It may call and drop them on any thread, but on one at a time.
///
/// A program may start, read and stop a set in a signal handler, so `start`, `read` and `stop` must
/// neither lock nor allocate, unless the component [says so](About::locks()). An [`Error`] made from
/// a string literal allocates nothing. The other methods may do both, and are never called during a
/// `fork`.
pub trait Counters: Send + 'static {
    /// The component's [`Key`](Component::Key).
    type Key;

    /// Adds an event, or says why it cannot be counted and stays as it was.
    fn add(&mut self, key: &Self::Key) -> Result<()>;

    /// Gives the present value of each event, in the order in which they were added. A count may
    /// begin anywhere and is never reset, because the library subtracts a baseline. This is called
    /// only between `start` and `stop`.
    fn read(&mut self, values: &mut [Value]) -> Result<()>;

    /// Turns the counters on, if they need that. A first read follows.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Turns the counters off, after a last read. It follows each `start` that succeeded.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    /// Has each mean begin anew from the last `read`, as the set is started, reset or accumulated. This is for the
    /// library's own use; a plug-in is not told.
    #[doc(hidden)]
    fn begin_interval(&mut self) {}

    /// Sets the [writable](Event::writable) event that was added at position `index`.
    fn write(&mut self, index: usize, value: Value) -> Result<()> {
        let _ = (index, value);
        Err(Error::new(
            ErrorKind::Unsupported,
            "this event cannot be written",
        ))
    }

    /// Disposes of the copy that a forked child inherited, which is not stopped first. Implement
    /// this if dropping it would disturb the parent, or wait for a thread that did not come along.
    fn discard_in_child(self)
    where
        Self: Sized,
    {
    }
}

/// What the library must know of a component before starting it.
///
/// ```
/// let about = rpapi_kit::About::new("rack", "The rack's power meters").version("2.1").node_wide();
/// assert!(about.node_wide && !about.locks);
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct About {
    /// The prefix of its events, as in `name:::event`: up to 63 letters, digits, `_` and `-`.
    pub name: &'static str,
    /// What it counts, in one line.
    pub description: &'static str,
    /// Its version; if empty, that of the library.
    pub version: &'static str,
    /// See [`starts_late`](Self::starts_late()).
    pub starts_late: bool,
    /// See [`attaches`](Self::attaches()).
    pub attaches: bool,
    /// See [`node_wide`](Self::node_wide()).
    pub node_wide: bool,
    /// See [`locks`](Self::locks()).
    pub locks: bool,
}

impl About {
    /// A name and a description.
    pub const fn new(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            description,
            version: "",
            starts_late: false,
            attaches: false,
            node_wide: false,
            locks: false,
        }
    }

    /// Gives the component's version.
    #[must_use]
    pub const fn version(mut self, version: &'static str) -> Self {
        self.version = version;
        self
    }

    /// Says that starting is so costly that only a request for its events may cause it. Otherwise
    /// a program that looks through the components starts it too.
    #[must_use]
    pub const fn starts_late(mut self) -> Self {
        self.starts_late = true;
        self
    }

    /// Says that it can count the process in [`Target::attached`]. Otherwise the library refuses
    /// its events in an attached set.
    #[must_use]
    pub const fn attaches(mut self) -> Self {
        self.attaches = true;
        self
    }

    /// Says that its values are the same whichever process of the node reads them, as energy is.
    /// A tool may then read them from outside the measured program, and knows not to add them up.
    #[must_use]
    pub const fn node_wide(mut self) -> Self {
        self.node_wide = true;
        self
    }

    /// Says that its counters cannot help locking or allocating, as when they call a vendor's
    /// library. A set that holds its events then cannot overflow, since overflow handlers read sets.
    #[must_use]
    pub const fn locks(mut self) -> Self {
        self.locks = true;
        self
    }
}

/// Whose work an event set counts.
///
/// ```
/// fn folder_in_proc(target: &rpapi_kit::Target) -> String {
///     target.attached.map_or("/proc/self".into(), |id| format!("/proc/{id}"))
/// }
/// assert_eq!(folder_in_proc(&Default::default()), "/proc/self");
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Target {
    /// The id of the thread or process that the set is attached to, or `None` for the caller.
    pub attached: Option<u32>,
}
