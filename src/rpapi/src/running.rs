//! An event set that is counting.

use std::borrow::BorrowMut;
use std::marker::PhantomData;

use crate::{EventSet, Reading, Result};

/// An [`EventSet`] that is counting. Dropping this stops it.
///
/// [`EventSet::start`] gives one that borrows its set, and [`EventSet::into_running`] one that owns
/// it. Reading the kernel's events takes no mutex and allocates nothing; other components may do both.
///
/// ```
/// let mut running = rpapi::EventSet::new(["task-clock"])?.into_running()?;
/// let early = running.read()?.count("task-clock")?;
/// let late = running.stop()?.count("task-clock")?;
/// assert!(late >= early);
/// # Ok::<(), rpapi::Error>(())
/// ```
///
/// It stays on the thread that started it:
///
/// ```compile_fail,E0277
/// let running = rpapi::EventSet::new(["task-clock"])?.into_running()?;
/// std::thread::spawn(move || running.stop());
/// # Ok::<(), rpapi::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "counting stops when this is dropped"]
pub struct Running<S: BorrowMut<EventSet> = EventSet> {
    set: S,
    stopped: bool,
    thread: PhantomData<*const ()>,
}

impl<S: BorrowMut<EventSet>> Running<S> {
    #[inline]
    pub(crate) fn start(set: S) -> Result<Self> {
        set.borrow().engine.start()?;
        Ok(Self {
            set,
            stopped: false,
            thread: PhantomData,
        })
    }

    /// The values since the start, or since the last [`reset`](Self::reset) or [`lap`](Self::lap).
    /// Clone the result to keep it.
    ///
    /// # Errors
    ///
    /// There is no right value to give: the kernel took a counter away, a device is gone, or this
    /// is a forked child of the process that started the set.
    #[inline]
    pub fn read(&mut self) -> Result<&Reading> {
        let set = self.set.borrow_mut();
        set.engine.read(set.reading.raw())?;
        set.finish_reading()
    }

    /// Reads and resets in one step, so that laps add up to the whole with nothing between them.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    #[inline]
    pub fn lap(&mut self) -> Result<&Reading> {
        let set = self.set.borrow_mut();
        set.reading.raw().fill(0);
        set.engine.accumulate(set.reading.raw())?;
        set.finish_reading()
    }

    /// Counts on from zero.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    #[inline]
    pub fn reset(&mut self) -> Result<()> {
        self.set.borrow().engine.reset()
    }

    /// Stops counting, and returns the final values.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read). The set is stopped all the same.
    #[inline]
    pub fn stop(mut self) -> Result<Reading> {
        let set = self.set.borrow_mut();
        let stopped = set.engine.stop_and_read(set.reading.raw());
        self.stopped = true;
        stopped?;
        set.finish_reading().cloned()
    }
}

impl<S: BorrowMut<EventSet>> Drop for Running<S> {
    fn drop(&mut self) {
        if !self.stopped {
            // Only the values can fail, and nobody has asked for them.
            let _ = self.set.borrow().engine.stop();
        }
    }
}

impl EventSet {
    #[inline(always)]
    fn finish_reading(&mut self) -> Result<&Reading> {
        if self.meanings_vary {
            self.reading.update_meanings(*self.engine)?;
        }
        Ok(&self.reading)
    }
}
