//! The binary interface between the two halves of software-defined events (SDEs): libsde, which
//! holds a program's counters, and libpapi, which reads them. Neither links to the other.
//!
//! The crate is internal, and may change in any release.
//!
//! [`ProducerTable`], [`ToolTable`] and [`Hooks`] are PAPI's, so either half can be PAPI's own.
//! [`Extension`] is offered by our libsde alone.

#![no_std]

mod link;

use core::ffi::{CStr, c_char, c_int, c_longlong, c_void};

/// Success.
pub const OK: c_int = 0;
/// A bad argument, or a handle or code whose counter is gone.
pub const EINVAL: c_int = -1;
/// Out of memory.
pub const ENOMEM: c_int = -2;
/// Not supported.
pub const ECMP: c_int = -4;
/// No such event.
pub const ENOEVNT: c_int = -7;
/// Any other failure.
pub const EMISC: c_int = -14;
/// From [`ToolTable::set_counter_overflow`]: the counter does not report its own changes.
pub const NEEDS_POLLING: c_int = 0xff;

/// Mode bit: tools may write the counter.
pub const MODE_WRITABLE: c_int = 0x01;
/// Mode bit: tools see the value itself, not its growth since they started.
pub const MODE_INSTANT: c_int = 0x10;

/// A library, counter, recorder or counting set, as its producer holds it.
pub type Handle = *mut c_void;
/// Computes a counter; the result holds the bits of the counter's type.
pub type Callback = unsafe extern "C" fn(parameter: *mut c_void) -> c_longlong;
/// Orders two records, as for `qsort`.
pub type Compare = unsafe extern "C" fn(*const c_void, *const c_void) -> c_int;
type Text = *const c_char;

/// `papi_sde_fptr_struct_t`: the `papi_sde_*` function of each field's name.
#[repr(C)]
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "sde_lib.h documents each function")]
pub struct ProducerTable {
    pub init: unsafe extern "C" fn(Text) -> Handle,
    pub shutdown: unsafe extern "C" fn(Handle) -> c_int,
    pub register_counter: unsafe extern "C" fn(Handle, Text, c_int, c_int, *mut c_void) -> c_int,
    pub register_counter_cb:
        unsafe extern "C" fn(Handle, Text, c_int, c_int, Option<Callback>, *mut c_void) -> c_int,
    pub unregister_counter: unsafe extern "C" fn(Handle, Text) -> c_int,
    pub describe_counter: unsafe extern "C" fn(Handle, Text, Text) -> c_int,
    pub add_counter_to_group: unsafe extern "C" fn(Handle, Text, Text, u32) -> c_int,
    pub create_counter: unsafe extern "C" fn(Handle, Text, c_int, *mut Handle) -> c_int,
    pub inc_counter: unsafe extern "C" fn(Handle, c_longlong) -> c_int,
    pub create_recorder:
        unsafe extern "C" fn(Handle, Text, usize, Option<Compare>, *mut Handle) -> c_int,
    pub create_counting_set: unsafe extern "C" fn(Handle, Text, *mut Handle) -> c_int,
    pub counting_set_insert:
        unsafe extern "C" fn(Handle, usize, usize, *const c_void, u32) -> c_int,
    pub counting_set_remove: unsafe extern "C" fn(Handle, usize, *const c_void, u32) -> c_int,
    pub record: unsafe extern "C" fn(Handle, usize, *const c_void) -> c_int,
    pub reset_recorder: unsafe extern "C" fn(Handle) -> c_int,
    pub reset_counter: unsafe extern "C" fn(Handle) -> c_int,
    pub get_counter_handle: unsafe extern "C" fn(Handle, Text) -> Handle,
}

/// The eleven `sde_ti_*` functions. They know an event by a code, counted from 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ToolTable {
    /// Moves a delta counter's one baseline, which all readers share, to its present value.
    pub reset_counter: unsafe extern "C" fn(u32) -> c_int,
    /// Reads a counter; -1 if it is not registered yet.
    pub read_counter: unsafe extern "C" fn(u32, *mut c_longlong) -> c_int,
    /// Writes a counter.
    pub write_counter: unsafe extern "C" fn(u32, c_longlong) -> c_int,
    /// Finds the code of `LIBRARY::name`, reserving one if the name is not registered yet.
    pub name_to_code: unsafe extern "C" fn(Text, *mut u32) -> c_int,
    /// Whether the event is a plain variable.
    pub is_simple_counter: unsafe extern "C" fn(u32) -> c_int,
    /// Whether the event was armed before it was registered, and has to be polled.
    pub is_counter_set_to_overflow: unsafe extern "C" fn(u32) -> c_int,
    /// Arms the event, or disarms it with a threshold of 0. May return [`NEEDS_POLLING`].
    pub set_counter_overflow: unsafe extern "C" fn(u32, c_int) -> c_int,
    /// The event's name, or null where unregistering left a hole.
    pub get_event_name: unsafe extern "C" fn(c_int) -> Text,
    /// The event's description, or else its name.
    pub get_event_description: unsafe extern "C" fn(c_int) -> Text,
    /// One more than the highest code.
    pub get_num_reg_events: unsafe extern "C" fn() -> c_int,
    /// Says that the tool is done.
    pub shutdown: unsafe extern "C" fn() -> c_int,
}

/// What libsde calls in libpapi.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Hooks {
    /// `papi_sde_check_overflow_status`: the created counter with this code now has this total.
    pub check_overflow_status: extern "C" fn(u32, c_longlong),
    /// `papi_sde_set_timer_for_overflow`: an event that was armed in advance is now registered.
    pub set_timer_for_overflow: extern "C" fn() -> c_int,
}

/// What the 64 bits of a value hold.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ValueType {
    /// Nothing: the event is not registered yet.
    #[default]
    Pending,
    /// A signed integer.
    Integer,
    /// The bits of a double.
    Double,
    /// The address of a copy that the reader must `free`.
    Address,
}

/// A value and its type.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The value.
    pub bits: i64,
    /// What `bits` holds.
    pub value_type: ValueType,
}

/// What kind of event it is.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Properties {
    /// The type of its values.
    pub value_type: ValueType,
    /// It is a gauge, which no baseline is taken from.
    pub instant: bool,
    /// Its growth over any interval is the difference of two readings. That is not so for an `int`,
    /// which wraps, or for a group.
    pub subtractable: bool,
    /// Tools may write it.
    pub writable: bool,
    /// It calls [`Hooks::check_overflow_status`] on every change while armed.
    pub reports_changes: bool,
    /// A read calls a C function of its library's, which may not expect another thread.
    pub calls_back: bool,
}

/// A callback that owns its parameter.
#[repr(C)]
pub struct Closure {
    /// Stores the counter's bits and returns a status.
    pub call: unsafe extern "C" fn(*mut c_void, *mut c_longlong) -> c_int,
    /// Frees the parameter, once no call is under way and none can follow.
    pub release: unsafe extern "C" fn(*mut c_void),
    /// Passed to both.
    pub parameter: *mut c_void,
}

/// One reader's baselines for one event, for use by one thread at a time.
pub type Cursor = *mut c_void;

/// Hears, on the thread that does it, that the armed created counter with this code grew by this amount.
/// It is called before [`Hooks::check_overflow_status`], and must stay loaded.
pub type Observer = extern "C" fn(u32, c_longlong);

/// The symbol of the [`Extension`], which is libsde's only one that PAPI's lacks.
pub const EXTENSION_SYMBOL: &CStr = c"sde_extension";

/// What PAPI's interface lacks: types and modes, a baseline for each reader, and reads that are
/// safe in a signal handler.
#[repr(C)]
pub struct Extension {
    /// [`Extension::VERSION`]. Every release has it first.
    pub version: u32,
    /// This libsde's own producer functions.
    pub producer: ProducerTable,
    /// This libsde's own tool functions.
    pub tool: ToolTable,
    /// Like `register_counter_cb`. The closure is released also when this fails.
    pub register_closure: unsafe extern "C" fn(Handle, Text, c_int, c_int, Closure) -> c_int,
    /// Hands over the hooks, which a search by name misses when libpapi was loaded privately.
    /// libsde's fork handlers are installed when this returns.
    pub set_hooks: extern "C" fn(Hooks),
    /// Installs the process's one observer.
    pub set_observer: extern "C" fn(Observer),
    /// Describes an event; fails if it was unregistered.
    pub properties: extern "C" fn(u32, &mut Properties) -> c_int,
    /// Makes a cursor that counts from 0, or returns null for an unknown code.
    pub open: extern "C" fn(u32) -> Cursor,
    /// Frees a cursor.
    pub close: unsafe extern "C" fn(Cursor),
    /// Counts from now on, whichever counter has the event's name now, and gives its total.
    pub start: unsafe extern "C" fn(Cursor, &mut Reading) -> c_int,
    /// Reads. A number takes no lock and no allocation.
    pub read: unsafe extern "C" fn(Cursor, &mut Reading) -> c_int,
    /// Reads, and keeps what `commit` needs.
    pub sample: unsafe extern "C" fn(Cursor, &mut Reading) -> c_int,
    /// Counts from the last `sample` on, so that nothing falls between two intervals.
    pub commit: unsafe extern "C" fn(Cursor),
    /// Writes the counter, so that this cursor then reads the value written.
    pub write: unsafe extern "C" fn(Cursor, i64) -> c_int,
    /// The address of an event's variable, or the parameter of its callback; otherwise 0.
    pub address: extern "C" fn(u32) -> usize,
}

impl Extension {
    /// Raise it with any change to this structure, or to a type that it uses.
    pub const VERSION: u32 = 3;

    /// The extension at `address`, or its version if that is not ours.
    ///
    /// # Safety
    /// `address` is that of [`EXTENSION_SYMBOL`] in a library that stays loaded.
    pub unsafe fn at(address: *const c_void) -> Result<&'static Self, u32> {
        // SAFETY: every release's structure begins with its version, which stands for its layout.
        unsafe {
            match address.cast::<u32>().read() {
                Self::VERSION => Ok(&*address.cast()),
                other => Err(other),
            }
        }
    }
}
