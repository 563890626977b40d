//! The options of `PAPI_get_opt` and `PAPI_set_opt`, and the other arguments that programs fill in.

use core::ffi::{c_char, c_int, c_uint, c_ulong, c_void};

use crate::{PAPI_MAX_STR_LEN, PAPI_exe_info_t, PAPI_hw_info_t, PAPI_shlib_info_t, vptr_t};

/// A thread id, as returned by the function that was passed to `PAPI_thread_init`.
pub type PAPI_thread_id_t = c_ulong;

/// Called with the code of each error.
pub type PAPI_debug_handler_t = Option<unsafe extern "C" fn(code: c_int) -> c_int>;

/// The path of a file of user-defined events.
pub type PAPI_user_defined_events_file_t = *mut c_char;

/// The `PAPI_component_info_t` of whichever layout the library has.
pub type AnyComponentInfo = c_void;

constants! {
    pub(crate) const OPTION_GROUPS;

    /// Options of `PAPI_get_opt` and `PAPI_set_opt`, with the member of `PAPI_option_t` that each uses.
    Macros {
        /// Count the calling thread again (`attach`).
        PAPI_DETACH = 1;
        /// How errors are reported (`debug`).
        PAPI_DEBUG = 2;
        /// Multiplexing of a set (`multiplex`).
        PAPI_MULTIPLEX = 3;
        /// The domain of new sets (`defdomain`).
        PAPI_DEFDOM = 4;
        /// The domain of a set (`domain`).
        PAPI_DOMAIN = 5;
        /// The granularity of new sets (`defgranularity`).
        PAPI_DEFGRN = 6;
        /// The granularity of a set (`granularity`).
        PAPI_GRANUL = 7;
        /// Like `PAPI_DEF_ITIMER_NS`; no effect on multiplexing (`multiplex`).
        PAPI_DEF_MPX_NS = 8;
        /// The maximum number of events in a multiplexed set (returned).
        PAPI_MAX_MPX_CTRS = 11;
        /// Reserved for profiling.
        PAPI_PROFIL = 12;
        /// The dynamic loader's variables (`preload`).
        PAPI_PRELOAD = 13;
        /// The CPU's frequency in MHz (returned).
        PAPI_CLOCKRATE = 14;
        /// The number of hardware counters (returned).
        PAPI_MAX_HWCTRS = 15;
        /// The machine (`hw_info`).
        PAPI_HWINFO = 16;
        /// The executable (`exe_info`).
        PAPI_EXEINFO = 17;
        /// The number of CPUs (returned).
        PAPI_MAX_CPUS = 18;
        /// Count another thread or process (`attach`).
        PAPI_ATTACH = 19;
        /// The shared libraries (`shlib_info`).
        PAPI_SHLIBINFO = 20;
        /// The library's version (returned).
        PAPI_LIB_VERSION = 21;
        /// A component (`cmp_info`).
        PAPI_COMPONENTINFO = 22;
        /// Not supported: a range of data addresses (`addr`).
        PAPI_DATA_ADDRESS = 23;
        /// Not supported: a range of code addresses (`addr`).
        PAPI_INSTR_ADDRESS = 24;
        /// The timer that polls events for overflow (`itimer`).
        PAPI_DEF_ITIMER = 25;
        /// The period of that timer (`itimer`).
        PAPI_DEF_ITIMER_NS = 26;
        /// Count one CPU (`cpu`).
        PAPI_CPU_ATTACH = 27;
        /// Count children too (`inherit`).
        PAPI_INHERIT = 28;
        /// Load user-defined events (`events_file`).
        PAPI_USER_EVENTS_FILE = 29;
    }

    /// Domains: the privilege levels at which a set counts.
    Macros {
        /// The program's own code.
        PAPI_DOM_USER = 0x1;
        /// The kernel.
        PAPI_DOM_KERNEL = 0x2;
        /// Exceptions and other transient modes.
        PAPI_DOM_OTHER = 0x4;
        /// The hypervisor.
        PAPI_DOM_SUPERVISOR = 0x8;
        /// Every level.
        PAPI_DOM_ALL = PAPI_DOM_USER | PAPI_DOM_KERNEL | PAPI_DOM_OTHER | PAPI_DOM_SUPERVISOR;
        /// The smallest domain.
        PAPI_DOM_MIN = PAPI_DOM_USER;
        /// The largest domain.
        PAPI_DOM_MAX = PAPI_DOM_ALL;
        /// Not supported: a component-specific domain.
        PAPI_DOM_HWSPEC = 0x80000000_u32 as c_int;
    }

    /// Granularities: whether a set counts a thread, a process or CPUs.
    Macros {
        /// One thread.
        PAPI_GRN_THR = 0x1;
        /// One process.
        PAPI_GRN_PROC = 0x2;
        /// A process group; not supported.
        PAPI_GRN_PROCG = 0x4;
        /// Everything on one CPU.
        PAPI_GRN_SYS = 0x8;
        /// Everything on every CPU.
        PAPI_GRN_SYS_CPU = 0x10;
        /// The finest granularity.
        PAPI_GRN_MIN = PAPI_GRN_THR;
        /// The coarsest granularity.
        PAPI_GRN_MAX = PAPI_GRN_SYS_CPU;
    }

    /// Levels of `PAPI_set_debug`.
    Macros {
        /// Only return error codes.
        PAPI_QUIET = 0;
        /// Also print each error on stderr.
        PAPI_VERB_ECONT = 1;
        /// The same as `PAPI_VERB_ECONT`; the library never ends the program.
        PAPI_VERB_ESTOP = 2;
    }

    /// Values of the multiplex and inherit options.
    Macros {
        /// Let the kernel multiplex.
        PAPI_MULTIPLEX_DEFAULT = 0x0;
        /// No effect: the kernel always does the multiplexing.
        PAPI_MULTIPLEX_FORCE_SW = 0x1;
        /// Do not count children.
        PAPI_INHERIT_NONE = 0;
        /// Count the threads and processes that are created later.
        PAPI_INHERIT_ALL = 1;
    }
}

records! {
    pub(crate) const OPTION_RECORDS;

    /// Every thread's value of a slot; see `PAPI_TLS_ALL_THREADS`.
    struct PAPI_all_thr_spec_t as _papi_all_thr_spec {
        /// The length of the arrays on entry, the number of threads stored on return.
        num: c_int,
        /// Receives the threads' ids.
        id: *mut PAPI_thread_id_t,
        /// Receives the threads' values.
        data: *mut *mut c_void,
    }

    /// One range of code for `PAPI_sprofil`.
    struct PAPI_sprofil_t as _papi_sprofil {
        /// The buckets.
        pr_base: *mut c_void,
        /// Their size in bytes.
        pr_size: c_uint,
        /// The lowest address of the range.
        pr_off: vptr_t,
        /// Buckets per address, as a fraction: 65536 gives one bucket to two addresses.
        pr_scale: c_uint,
    }

    /// The timer that polls events for overflow. Only its period can be set.
    struct PAPI_itimer_option_t as _papi_itimer_option {
        /// Which interval timer, such as `ITIMER_PROF`.
        itimer_num: c_int,
        /// The signal that it raises.
        itimer_sig: c_int,
        /// Its period in nanoseconds.
        ns: c_int,
        /// Reserved.
        flags: c_int,
    }

    /// Whether a set counts children.
    struct PAPI_inherit_option_t as _papi_inherit_option {
        /// The event set.
        eventset: c_int,
        /// `PAPI_INHERIT_ALL` or `PAPI_INHERIT_NONE`.
        inherit: c_int,
    }

    /// The domain of a set, or a component's default.
    struct PAPI_domain_option_t as _papi_domain_option {
        /// The component, for `PAPI_DEFDOM`.
        def_cidx: c_int,
        /// The event set, for `PAPI_DOMAIN`.
        eventset: c_int,
        /// `PAPI_DOM_` bits.
        domain: c_int,
    }

    /// The granularity of a set, or a component's default.
    struct PAPI_granularity_option_t as _papi_granularity_option {
        /// The component, for `PAPI_DEFGRN`.
        def_cidx: c_int,
        /// The event set, for `PAPI_GRANUL`.
        eventset: c_int,
        /// A `PAPI_GRN_` value.
        granularity: c_int,
    }

    /// The environment variables of the dynamic loader.
    struct PAPI_preload_info_t as _papi_preload_option {
        /// The one that lists libraries to load first.
        lib_preload_env: [c_char; PAPI_MAX_STR_LEN as usize],
        /// What separates its items.
        lib_preload_sep: c_char,
        /// The one that lists directories to search.
        lib_dir_env: [c_char; PAPI_MAX_STR_LEN as usize],
        /// What separates its items.
        lib_dir_sep: c_char,
    }

    /// Not used: the timer of PAPI's software multiplexing.
    struct PAPI_mpx_info_t as _papi_mpx_info {
        /// The signal that it raises.
        timer_sig: c_int,
        /// Which interval timer.
        timer_num: c_int,
        /// Its period in microseconds.
        timer_us: c_int,
    }

    /// How errors are reported.
    struct PAPI_debug_option_t as _papi_debug_option {
        /// `PAPI_QUIET`, `PAPI_VERB_ECONT` or `PAPI_VERB_ESTOP`.
        level: c_int,
        /// Called with the code of each error.
        handler: PAPI_debug_handler_t,
    }

    /// The thread or process that a set counts.
    struct PAPI_attach_option_t as _papi_attach_option {
        /// The event set.
        eventset: c_int,
        /// The kernel's id of the thread or process.
        tid: c_ulong,
    }

    /// The CPU that a set counts.
    struct PAPI_cpu_option_t as _papi_cpu_option {
        /// The event set.
        eventset: c_int,
        /// The kernel's number of the CPU.
        cpu_num: c_uint,
    }

    /// How a set is multiplexed.
    struct PAPI_multiplex_option_t as _papi_multiplex_option {
        /// The event set.
        eventset: c_int,
        /// The polling period in nanoseconds, for `PAPI_DEF_MPX_NS`.
        ns: c_int,
        /// A `PAPI_MULTIPLEX_` value.
        flags: c_int,
    }

    /// The addresses to which counting is limited.
    struct PAPI_addr_range_option_t as _papi_addr_range_option {
        /// The event set.
        eventset: c_int,
        /// The start of the range.
        start: vptr_t,
        /// The end of the range.
        end: vptr_t,
        /// Receives how far the hardware moved the start.
        start_off: c_int,
        /// Receives how far the hardware moved the end.
        end_off: c_int,
    }

    /// The argument of `PAPI_get_opt` and `PAPI_set_opt`.
    union PAPI_option_t {
        /// For `PAPI_PRELOAD`.
        preload: PAPI_preload_info_t,
        /// For `PAPI_DEBUG`.
        debug: PAPI_debug_option_t,
        /// For `PAPI_INHERIT`.
        inherit: PAPI_inherit_option_t,
        /// For `PAPI_GRANUL`.
        granularity: PAPI_granularity_option_t,
        /// For `PAPI_DEFGRN`.
        defgranularity: PAPI_granularity_option_t,
        /// For `PAPI_DOMAIN`.
        domain: PAPI_domain_option_t,
        /// For `PAPI_DEFDOM`.
        defdomain: PAPI_domain_option_t,
        /// For `PAPI_ATTACH` and `PAPI_DETACH`.
        attach: PAPI_attach_option_t,
        /// For `PAPI_CPU_ATTACH`.
        cpu: PAPI_cpu_option_t,
        /// For `PAPI_MULTIPLEX` and `PAPI_DEF_MPX_NS`.
        multiplex: PAPI_multiplex_option_t,
        /// For `PAPI_DEF_ITIMER` and `PAPI_DEF_ITIMER_NS`.
        itimer: PAPI_itimer_option_t,
        /// For `PAPI_HWINFO`.
        hw_info: *mut PAPI_hw_info_t,
        /// For `PAPI_SHLIBINFO`.
        shlib_info: *mut PAPI_shlib_info_t,
        /// For `PAPI_EXEINFO`.
        exe_info: *mut PAPI_exe_info_t,
        /// For `PAPI_COMPONENTINFO`.
        cmp_info: *mut AnyComponentInfo,
        /// For `PAPI_DATA_ADDRESS` and `PAPI_INSTR_ADDRESS`.
        addr: PAPI_addr_range_option_t,
        /// For `PAPI_USER_EVENTS_FILE`.
        events_file: PAPI_user_defined_events_file_t,
    }
}
