//! Return codes, states, limits and event constants that every PAPI version shares.

use core::ffi::c_int;

/// Packs a version as C's macro of the same name does.
pub const fn PAPI_VERSION_NUMBER(
    major: c_int,
    minor: c_int,
    revision: c_int,
    increment: c_int,
) -> c_int {
    major << 24 | minor << 16 | revision << 8 | increment
}

constants! {
    pub(crate) const CONSTANT_GROUPS;

    /// Return codes. `PAPI_strerror` turns them into text.
    Macros {
        /// Success.
        PAPI_OK = 0;
        /// An argument is not valid.
        PAPI_EINVAL = -1;
        /// Memory ran out.
        PAPI_ENOMEM = -2;
        /// A system call failed; `errno` says why.
        PAPI_ESYS = -3;
        /// The component cannot do this.
        PAPI_ECMP = -4;
        /// An older name of `PAPI_ECMP`.
        PAPI_ESBSTR = -4;
        /// Counts were lost.
        PAPI_ECLOST = -5;
        /// A bug in the library.
        PAPI_EBUG = -6;
        /// There is no such event.
        PAPI_ENOEVNT = -7;
        /// The event cannot be counted together with those in the set.
        PAPI_ECNFLCT = -8;
        /// The event set is stopped.
        PAPI_ENOTRUN = -9;
        /// The event set is running.
        PAPI_EISRUN = -10;
        /// There is no such event set.
        PAPI_ENOEVST = -11;
        /// The code is not that of a preset.
        PAPI_ENOTPRESET = -12;
        /// The machine has no counters.
        PAPI_ENOCNTR = -13;
        /// An error that no other code describes.
        PAPI_EMISC = -14;
        /// The process lacks permission.
        PAPI_EPERM = -15;
        /// `PAPI_library_init` has not been called.
        PAPI_ENOINIT = -16;
        /// There is no such component, or the set has none yet.
        PAPI_ENOCMP = -17;
        /// The machine or the event does not support this.
        PAPI_ENOSUPP = -18;
        /// The library does not implement this.
        PAPI_ENOIMPL = -19;
        /// A buffer is too small.
        PAPI_EBUF = -20;
        /// PAPI's code for an invalid domain; never returned.
        PAPI_EINVAL_DOM = -21;
        /// An event qualifier is wrong or missing.
        PAPI_EATTR = -22;
        /// There are too many events, or no file descriptor is free for one.
        PAPI_ECOUNT = -23;
        /// These features cannot be used together.
        PAPI_ECOMBO = -24;
        /// The event's component is disabled.
        PAPI_ECMP_DISABLED = -25;
        /// The component starts on first use and has not been used yet.
        PAPI_EDELAY_INIT = -26;
        /// Counting the events would take several passes over the code.
        PAPI_EMULPASS = -27;
    }

    /// Bits of the result of `PAPI_is_initialized`.
    Macros {
        /// The library is not initialised.
        PAPI_NOT_INITED = 0;
        /// `PAPI_library_init` has been called.
        PAPI_LOW_LEVEL_INITED = 1;
        /// Never set.
        PAPI_HIGH_LEVEL_INITED = 2;
        /// `PAPI_thread_init`, a region or a rate call has been called.
        PAPI_THREAD_LEVEL_INITED = 4;
    }

    /// Event-set handles, and the bits that `PAPI_state` gives.
    Macros {
        /// No event set. A handle holds this before `PAPI_create_eventset`.
        PAPI_NULL = -1;
        /// The set is not counting.
        PAPI_STOPPED = 0x1;
        /// The set is counting.
        PAPI_RUNNING = 0x2;
        /// Never set.
        PAPI_PAUSED = 0x4;
        /// Never set.
        PAPI_NOT_INIT = 0x8;
        /// The set has an overflow threshold.
        PAPI_OVERFLOWING = 0x10;
        /// The set fills a profile.
        PAPI_PROFILING = 0x20;
        /// The set's events are multiplexed.
        PAPI_MULTIPLEXING = 0x40;
        /// The set counts another thread or process.
        PAPI_ATTACHED = 0x80;
        /// The set counts one CPU.
        PAPI_CPU_ATTACHED = 0x100;
    }

    /// Slots for `PAPI_get_thr_specific` and `PAPI_set_thr_specific`.
    Macros {
        /// The program's first slot.
        PAPI_USR1_TLS = 0;
        /// The program's second slot.
        PAPI_USR2_TLS = 1;
        /// The slot reserved for the high-level calls.
        PAPI_TLS_HIGH_LEVEL = 2;
        /// The number of slots.
        PAPI_NUM_TLS = 3;
        /// Another name of `PAPI_USR1_TLS`.
        PAPI_TLS_USR1 = PAPI_USR1_TLS;
        /// Another name of `PAPI_USR2_TLS`.
        PAPI_TLS_USR2 = PAPI_USR2_TLS;
        /// Another name of `PAPI_NUM_TLS`.
        PAPI_TLS_NUM = PAPI_NUM_TLS;
        /// Added to a slot: get every thread's value, in a `PAPI_all_thr_spec_t`.
        PAPI_TLS_ALL_THREADS = 0x10;
    }

    /// Locks for `PAPI_lock` and `PAPI_unlock`.
    Macros {
        /// The program's first lock.
        PAPI_USR1_LOCK = 0;
        /// The program's second lock.
        PAPI_USR2_LOCK = 1;
        /// The number of locks.
        PAPI_NUM_LOCK = 2;
        /// Another name of `PAPI_USR1_LOCK`.
        PAPI_LOCK_USR1 = PAPI_USR1_LOCK;
        /// Another name of `PAPI_USR2_LOCK`.
        PAPI_LOCK_USR2 = PAPI_USR2_LOCK;
        /// Another name of `PAPI_NUM_LOCK`.
        PAPI_LOCK_NUM = PAPI_NUM_LOCK;
    }

    /// Flags of `PAPI_overflow`.
    Macros {
        /// Poll the event from a timer.
        PAPI_OVERFLOW_FORCE_SW = 0x40;
        /// Interrupt at the threshold if the event can, which is the default.
        PAPI_OVERFLOW_HARDWARE = 0x80;
    }

    /// Flags of `PAPI_profil` and `PAPI_sprofil`.
    Macros {
        /// Add one to a bucket for each sample.
        PAPI_PROFIL_POSIX = 0x0;
        /// Drop a quarter of the samples at random.
        PAPI_PROFIL_RANDOM = 0x1;
        /// No effect: samples are always weighted.
        PAPI_PROFIL_WEIGHTED = 0x2;
        /// Drop more samples as a bucket fills.
        PAPI_PROFIL_COMPRESS = 0x4;
        /// Buckets have 16 bits, which is the default.
        PAPI_PROFIL_BUCKET_16 = 0x8;
        /// Buckets have 32 bits.
        PAPI_PROFIL_BUCKET_32 = 0x10;
        /// Buckets have 64 bits.
        PAPI_PROFIL_BUCKET_64 = 0x20;
        /// Poll the event from a timer.
        PAPI_PROFIL_FORCE_SW = 0x40;
        /// Sample data addresses (Itanium only).
        PAPI_PROFIL_DATA_EAR = 0x80;
        /// Sample exact instruction addresses (Itanium only).
        PAPI_PROFIL_INST_EAR = 0x100;
        /// Every bucket size.
        PAPI_PROFIL_BUCKETS = PAPI_PROFIL_BUCKET_16 | PAPI_PROFIL_BUCKET_32 | PAPI_PROFIL_BUCKET_64;
    }

    /// Sizes of arrays. Those of strings include the terminating zero.
    Macros {
        /// A short string.
        PAPI_MIN_STR_LEN = 64;
        /// An ordinary string, such as an event name.
        PAPI_MAX_STR_LEN = 128;
        /// A long string.
        PAPI_2MAX_STR_LEN = 256;
        /// A description or a path.
        PAPI_HUGE_STR_LEN = 1024;
        /// Not used: the initial size of PAPI's table of event sets.
        PAPI_INIT_SLOTS = 64;
        /// The PMU names of a component.
        PAPI_PMU_MAX = 80;
        /// The terms of a derived event.
        PAPI_MAX_INFO_TERMS = 12;
    }

    /// The parts and limits of event codes.
    Macros {
        /// Marks a preset.
        PAPI_PRESET_MASK = 0x80000000_u32 as c_int;
        /// Marks a native event.
        PAPI_NATIVE_MASK = 0x40000000;
        /// Marks a user-defined event.
        PAPI_UE_MASK = 0xC0000000_u32 as c_int;
        /// Clears the mark of a preset.
        PAPI_PRESET_AND_MASK = 0x7FFFFFFF;
        /// Clears the mark of a native event.
        PAPI_NATIVE_AND_MASK = 0xBFFFFFFF_u32 as c_int;
        /// Clears the mark of a user-defined event.
        PAPI_UE_AND_MASK = 0x3FFFFFFF;
        /// Selects the counter group (POWER only).
        PAPI_NTV_GROUP_AND_MASK = 0x00FF0000;
        /// The position of the counter group.
        PAPI_NTV_GROUP_SHIFT = 16;
        /// A flag for an event that is computed from others.
        PAPI_DERIVED = 0x1;
        /// The maximum number of presets.
        PAPI_MAX_PRESET_EVENTS = 128;
        /// The maximum number of user-defined events.
        PAPI_MAX_USER_EVENTS = 50;
        /// The room for the formula of a user-defined event.
        USER_EVENT_OPERATION_LEN = 512;
    }

    /// Where an event is counted: `location` in `PAPI_event_info_t`.
    Enum {
        /// On one core.
        PAPI_LOCATION_CORE = 0;
        /// On one CPU.
        PAPI_LOCATION_CPU = 1;
        /// On a whole package.
        PAPI_LOCATION_PACKAGE = 2;
        /// Outside the cores.
        PAPI_LOCATION_UNCORE = 3;
    }

    /// What the 64 bits of a value hold: `data_type` in `PAPI_event_info_t`.
    Enum {
        /// A signed integer.
        PAPI_DATATYPE_INT64 = 0;
        /// An unsigned integer.
        PAPI_DATATYPE_UINT64 = 1;
        /// A double.
        PAPI_DATATYPE_FP64 = 2;
        /// Separate bits.
        PAPI_DATATYPE_BIT64 = 3;
    }

    /// How values relate to each other: `value_type` in `PAPI_event_info_t`.
    Enum {
        /// A count, whose values can be added.
        PAPI_VALUETYPE_RUNNING_SUM = 0;
        /// A gauge or a ratio.
        PAPI_VALUETYPE_ABSOLUTE = 1;
    }

    /// The time that a value covers: `timescope` in `PAPI_event_info_t`.
    Enum {
        /// Since the set started.
        PAPI_TIMESCOPE_SINCE_START = 0;
        /// Since the last read.
        PAPI_TIMESCOPE_SINCE_LAST = 1;
        /// Until the next read.
        PAPI_TIMESCOPE_UNTIL_NEXT = 2;
        /// One instant.
        PAPI_TIMESCOPE_POINT = 3;
    }

    /// When a value changes: `update_type` in `PAPI_event_info_t`.
    Enum {
        /// At any time.
        PAPI_UPDATETYPE_ARBITRARY = 0;
        /// When its source reports it.
        PAPI_UPDATETYPE_PUSH = 1;
        /// When it is read.
        PAPI_UPDATETYPE_PULL = 2;
        /// At the rate in `update_freq`.
        PAPI_UPDATETYPE_FIXEDFREQ = 3;
    }
}
