//! The safe Rust API. It goes through the C interface of the first of our libsde in the process,
//! which may be this crate itself, so that a tool finds C's and Rust's counters in one place.

use crate::ffi;
use crate::number::Type;
use rpapi_os::loader::global_symbol;
use rpapi_sde_abi::{
    self as interface, Closure, Compare, EXTENSION_SYMBOL, Extension, MODE_INSTANT, MODE_WRITABLE,
};
use std::ffi::{CString, c_int, c_longlong, c_void};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicPtr};
use std::{fmt, ptr};

/// It fails from the first call on or never, so whoever has a handle has a libsde.
fn libsde() -> Result<&'static Extension> {
    static CHOSEN: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    let mut chosen = CHOSEN.load(Acquire);
    if chosen.is_null() {
        let own = NonNull::from(&ffi::sde_extension).cast();
        let found = global_symbol(EXTENSION_SYMBOL).unwrap_or(own).as_ptr();
        chosen = CHOSEN
            .compare_exchange(chosen, found, Release, Acquire)
            .err()
            .unwrap_or(found);
    }
    // SAFETY: it is that symbol, and the loader keeps what it has found for us loaded while we are.
    unsafe { Extension::at(chosen) }.map_err(|_| Error::VersionMismatch)
}

/// Why a call failed. With `PAPI_VERBOSE` set, the precise cause is written to stderr.
///
/// ```
/// # use rpapi_sde_producer::{Error, Library};
/// assert_eq!(Library::new("").unwrap_err(), Error::Invalid);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A name is empty, too long, unknown or taken, or its counter or library is gone.
    Invalid,
    /// There is no memory for it.
    NoMemory,
    /// A signal handler interrupted a call on the same object.
    Interrupted,
    /// The process has loaded the libsde of a release that this crate cannot work with.
    VersionMismatch,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Invalid => "a name is invalid or its counter is gone; PAPI_VERBOSE=1 tells which",
            Self::NoMemory => "out of memory",
            Self::Interrupted => "called from a handler that interrupted a call on the same object",
            Self::VersionMismatch => "the process's libsde is of another release of rpapi than this library was built with; use the same release for both",
        })
    }
}

impl std::error::Error for Error {}

type Result<T = ()> = std::result::Result<T, Error>;

fn check(status: c_int) -> Result {
    match status {
        interface::OK => Ok(()),
        interface::ENOMEM => Err(Error::NoMemory),
        interface::EMISC => Err(Error::Interrupted),
        _ => Err(Error::Invalid),
    }
}

fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid)
}

/// How tools see a counter.
///
/// ```
/// # use rpapi_sde_producer::{Library, Mode};
/// let limit = Library::new("pool")?.counter("limit", Mode::INSTANT.writable())?;
/// # Ok::<(), rpapi_sde_producer::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(c_int);

impl Mode {
    /// A count: a tool sees how much it grew since the tool started.
    pub const DELTA: Self = Self(0);
    /// A gauge: a tool sees the value itself.
    pub const INSTANT: Self = Self(MODE_INSTANT);

    /// Lets tools set the counter with `PAPI_write`. A callback cannot be written.
    #[must_use]
    pub const fn writable(self) -> Self {
        Self(self.0 | MODE_WRITABLE)
    }
}

/// How a [group](Library::add_to_group) combines its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// Their sum.
    Sum,
    /// The largest.
    Max,
    /// The smallest.
    Min,
}

mod sealed {
    pub trait Value: Copy + 'static {
        const TYPE: std::ffi::c_int;
        const COMPARE: super::Compare;
        fn bits(self) -> i64;
    }

    pub trait Variable: Sync {
        type Holds: Value;
    }
}

/// What a counter or a record can be: `i64`, `i32`, `f64` or `f32`.
pub trait Value: sealed::Value {}

macro_rules! values {
    ($($type:ty: $code:ident, $compare:ident, $bits:expr;)*) => {$(
        impl Value for $type {}
        impl sealed::Value for $type {
            const TYPE: c_int = Type::$code as c_int;
            const COMPARE: Compare = ffi::$compare;
            fn bits(self) -> i64 {
                $bits(self) as i64
            }
        }
    )*};
}

values! {
    i64: LongLong, papi_sde_compare_long_long, i64::cast_unsigned;
    i32: Int, papi_sde_compare_int, i32::cast_unsigned;
    f64: Double, papi_sde_compare_double, f64::to_bits;
    f32: Float, papi_sde_compare_float, f32::to_bits;
}

/// What tools can read in place: `AtomicI64` or `AtomicI32`.
pub trait Variable: sealed::Variable {}

impl Variable for AtomicI64 {}
impl sealed::Variable for AtomicI64 {
    type Holds = i64;
}

impl Variable for AtomicI32 {}
impl sealed::Variable for AtomicI32 {
    type Holds = i32;
}

/// A handle is a number that libsde checks, so it can be copied and shared freely.
#[derive(Clone, Copy, Debug)]
struct Handle(usize);

impl Handle {
    fn to_c(self) -> interface::Handle {
        ptr::without_provenance_mut(self.0)
    }

    fn create(make: impl FnOnce(*mut interface::Handle) -> c_int) -> Result<Self> {
        let mut handle = ptr::null_mut();
        check(make(&mut handle))?;
        Ok(Self(handle.addr()))
    }
}

/// The events `sde:::NAME::*`. They last until they are unregistered or the library is shut down.
///
/// Making an event whose name is taken by one of the same kind leaves the first in place.
#[derive(Clone, Copy, Debug)]
pub struct Library(Handle);

impl Library {
    /// The library with this name, which is made if it is new.
    pub fn new(name: &str) -> Result<Self> {
        // SAFETY: the name is a C string.
        let handle = unsafe { (libsde()?.producer.init)(c_text(name)?.as_ptr()) };
        // The loader may have bound the call to PAPI's libsde, whose handles are not safe to keep.
        crate::handle::Handle::from_c(handle, crate::handle::Kind::Library)
            .map_err(|_| Error::Invalid)?;
        Ok(Self(Handle(handle.addr())))
    }

    /// A counter that libsde keeps. Threads that add to it do not slow each other down.
    pub fn counter(self, name: &str, mode: Mode) -> Result<Counter> {
        let (create, name) = (libsde()?.producer.create_counter, c_text(name)?);
        // SAFETY: the name is a C string, and `out` a place for a handle.
        Handle::create(|out| unsafe { create(self.0.to_c(), name.as_ptr(), mode.0, out) })
            .map(Counter)
    }

    /// Exports a variable, which costs nothing until a tool reads it.
    ///
    /// ```
    /// # use rpapi_sde_producer::{Library, Mode};
    /// use std::sync::atomic::AtomicI64;
    ///
    /// static QUEUED: AtomicI64 = AtomicI64::new(0);
    /// Library::new("pool")?.variable("queued", Mode::INSTANT, &QUEUED)?;
    /// # Ok::<(), rpapi_sde_producer::Error>(())
    /// ```
    pub fn variable<V: Variable>(self, name: &str, mode: Mode, variable: &'static V) -> Result {
        let (register, name) = (libsde()?.producer.register_counter, c_text(name)?);
        let (r#type, address) = (
            <V::Holds as sealed::Value>::TYPE,
            ptr::from_ref(variable).cast_mut(),
        );
        // SAFETY: the variable has this type, lives for ever, and is accessed atomically.
        check(unsafe { register(self.0.to_c(), name.as_ptr(), mode.0, r#type, address.cast()) })
    }

    /// Exports a value that is computed when a tool reads it. If `compute` panics, the read fails.
    ///
    /// A tool that arms overflow on the event calls `compute` from a signal handler, so it should
    /// take no lock and allocate nothing.
    ///
    /// ```
    /// # use rpapi_sde_producer::{Library, Mode};
    /// let started = std::time::Instant::now();
    /// Library::new("pool")?.callback("seconds", Mode::DELTA, move || started.elapsed().as_secs_f64())?;
    /// # Ok::<(), rpapi_sde_producer::Error>(())
    /// ```
    pub fn callback<T: Value, F>(self, name: &str, mode: Mode, compute: F) -> Result
    where
        F: Fn() -> T + Send + Sync + 'static,
    {
        unsafe extern "C" fn call<T: Value, F: Fn() -> T>(
            compute: *mut c_void,
            out: *mut c_longlong,
        ) -> c_int {
            // SAFETY: libsde passes the box made below, and a place for the result.
            let compute = AssertUnwindSafe(|| unsafe { *out = (*compute.cast::<F>())().bits() });
            catch_unwind(compute).map_or(interface::EMISC, |()| interface::OK)
        }
        unsafe extern "C" fn release<F>(compute: *mut c_void) {
            // SAFETY: libsde passes the box made below, once.
            let compute = unsafe { Box::from_raw(compute.cast::<F>()) };
            let _ = catch_unwind(AssertUnwindSafe(|| drop(compute)));
        }
        let (register, name) = (libsde()?.register_closure, c_text(name)?);
        let parameter = Box::into_raw(Box::new(compute)).cast();
        let closure = Closure {
            call: call::<T, F>,
            release: release::<F>,
            parameter,
        };
        // SAFETY: the name is a C string, and any thread may call and release the closure.
        check(unsafe { register(self.0.to_c(), name.as_ptr(), mode.0, T::TYPE, closure) })
    }

    /// A series of values, with the events `name:CNT`, `:MIN`, `:Q1`, `:MED`, `:Q3` and `:MAX`.
    ///
    /// ```
    /// # use rpapi_sde_producer::Library;
    /// let residuals = Library::new("solver")?.recorder::<f64>("residual")?;
    /// residuals.record(0.5)?;
    /// # Ok::<(), rpapi_sde_producer::Error>(())
    /// ```
    pub fn recorder<T: Value>(self, name: &str) -> Result<Recorder<T>> {
        let (create, name) = (libsde()?.producer.create_recorder, c_text(name)?);
        // SAFETY: the name is a C string, the comparison fits the size, and `out` is a place.
        Handle::create(|out| unsafe {
            create(
                self.0.to_c(),
                name.as_ptr(),
                size_of::<T>(),
                Some(T::COMPARE),
                out,
            )
        })
        .map(|handle| Recorder(handle, PhantomData))
    }

    /// A set that counts how often each element is in it.
    ///
    /// ```
    /// # use rpapi_sde_producer::Library;
    /// let sizes = Library::new("mail")?.counting_set("message sizes")?;
    /// sizes.insert(&512_u64.to_ne_bytes())?;
    /// # Ok::<(), rpapi_sde_producer::Error>(())
    /// ```
    pub fn counting_set(self, name: &str) -> Result<CountingSet> {
        let (create, name) = (libsde()?.producer.create_counting_set, c_text(name)?);
        // SAFETY: the name is a C string, and `out` a place for a handle.
        Handle::create(|out| unsafe { create(self.0.to_c(), name.as_ptr(), out) }).map(CountingSet)
    }

    /// Adds a counter or a group to the event `group`, which is made if it is new.
    ///
    /// ```
    /// # use rpapi_sde_producer::{Combine, Library, Mode};
    /// let library = Library::new("cache")?;
    /// for name in ["hits", "misses"] {
    ///     library.counter(name, Mode::DELTA)?;
    ///     library.add_to_group(name, "lookups", Combine::Sum)?;
    /// }
    /// # Ok::<(), rpapi_sde_producer::Error>(())
    /// ```
    pub fn add_to_group(self, name: &str, group: &str, combine: Combine) -> Result {
        let (add, name, group) = (
            libsde()?.producer.add_counter_to_group,
            c_text(name)?,
            c_text(group)?,
        );
        // SAFETY: both names are C strings.
        check(unsafe { add(self.0.to_c(), name.as_ptr(), group.as_ptr(), combine as u32) })
    }

    /// Sets the text that tools show for an event.
    pub fn describe(self, name: &str, description: &str) -> Result {
        let (describe, name, text) = (
            libsde()?.producer.describe_counter,
            c_text(name)?,
            c_text(description)?,
        );
        // SAFETY: both are C strings.
        check(unsafe { describe(self.0.to_c(), name.as_ptr(), text.as_ptr()) })
    }

    /// Removes an event, after waiting for reads of it that are under way.
    pub fn unregister(self, name: &str) -> Result {
        // SAFETY: the name is a C string.
        check(unsafe {
            (libsde()?.producer.unregister_counter)(self.0.to_c(), c_text(name)?.as_ptr())
        })
    }

    /// Removes all the library's events. Its handles give [`Error::Invalid`] from now on.
    pub fn shutdown(self) -> Result {
        // SAFETY: any handle is safe.
        check(unsafe { (libsde()?.producer.shutdown)(self.0.to_c()) })
    }
}

/// From [`Library::counter`].
#[derive(Clone, Copy, Debug)]
pub struct Counter(Handle);

impl Counter {
    /// Adds `amount`, without a lock. A signal handler may call this.
    pub fn increment(self, amount: i64) -> Result {
        // SAFETY: any handle is safe.
        check(unsafe { (libsde()?.producer.inc_counter)(self.0.to_c(), amount) })
    }

    /// Sets the counter to 0.
    pub fn reset(self) -> Result {
        // SAFETY: any handle is safe.
        check(unsafe { (libsde()?.producer.reset_counter)(self.0.to_c()) })
    }
}

/// From [`Library::recorder`].
#[derive(Clone, Copy, Debug)]
pub struct Recorder<T>(Handle, PhantomData<T>);

impl<T: Value> Recorder<T> {
    /// Appends a value.
    pub fn record(self, value: T) -> Result {
        // SAFETY: the value has this size.
        check(unsafe {
            (libsde()?.producer.record)(self.0.to_c(), size_of::<T>(), (&raw const value).cast())
        })
    }

    /// Forgets all values.
    pub fn reset(self) -> Result {
        // SAFETY: any handle is safe.
        check(unsafe { (libsde()?.producer.reset_recorder)(self.0.to_c()) })
    }
}

/// From [`Library::counting_set`]. Tools see its elements with a `type_id` of 0.
#[derive(Clone, Copy, Debug)]
pub struct CountingSet(Handle);

impl CountingSet {
    /// Counts the element once more.
    pub fn insert(self, element: &[u8]) -> Result {
        let (insert, size) = (libsde()?.producer.counting_set_insert, element.len());
        // SAFETY: the element has this size.
        check(unsafe { insert(self.0.to_c(), size, size, element.as_ptr().cast(), 0) })
    }

    /// Counts the element once less, if it is in the set.
    pub fn remove(self, element: &[u8]) -> Result {
        let remove = libsde()?.producer.counting_set_remove;
        // SAFETY: the element has this size.
        check(unsafe { remove(self.0.to_c(), element.len(), element.as_ptr().cast(), 0) })
    }
}
