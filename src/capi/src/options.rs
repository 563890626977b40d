//! Options: domains, granularity, attaching, inheritance and multiplexing.

use std::ffi::{c_char, c_int, c_ulong};
use std::time::Duration;

use rpapi_abi::*;
use rpapi_engine::{library, overflow};
use rpapi_highlevel::{ComponentId, Domain, Error, ErrorKind, Result, Settings};
use rpapi_os::stderr::OnceWarning;

use crate::arguments::{component, int, invalid, path, place, put_text};
use crate::boundary::{entry, initialized_entry};
use crate::scope::{domain_bits, granularity, granularity_bit};
use crate::sets::set;
use crate::{components, layout, reporting, system};

const _: () = assert!(
    Domain::USER.bits() as c_int == PAPI_DOM_USER
        && Domain::KERNEL.bits() as c_int == PAPI_DOM_KERNEL
        && Domain::OTHER.bits() as c_int == PAPI_DOM_OTHER
        && Domain::SUPERVISOR.bits() as c_int == PAPI_DOM_SUPERVISOR
);

static KERNEL_LEFT_OUT: OnceWarning = OnceWarning::new(
    "PAPI_DOM_ALL leaves out the kernel, which this user may not count; to include it, run \
     'sysctl kernel.perf_event_paranoid=1' as root",
);

/// Applies the domain `bits`. As in PAPI, `PAPI_DOM_ALL` stands for all that can be had.
fn apply_domain(bits: c_int, apply: impl Fn(Domain) -> Result<()>) -> Result<()> {
    if bits == PAPI_DOM_ALL {
        return apply(Domain::all() - Domain::OTHER).or_else(|error| match error.kind() {
            ErrorKind::Permission => {
                apply(Domain::USER | Domain::SUPERVISOR).inspect(|()| KERNEL_LEFT_OUT.give())
            }
            _ => Err(error),
        });
    }
    let domain = u8::try_from(bits)
        .ok()
        .and_then(Domain::from_bits)
        .filter(|domain| !domain.is_empty());
    apply(domain.ok_or_else(|| invalid("the domain must be a union of PAPI_DOM_* bits"))?)
}

pub(crate) fn set_domain(handle: c_int, bits: c_int) -> Result<()> {
    apply_domain(bits, |domain| {
        set(handle).configure(|settings| settings.domain = Some(domain))
    })
}

fn set_default_domain(index: c_int, bits: c_int) -> Result<()> {
    let id = component(index)?;
    apply_domain(bits, |domain| {
        id.change_defaults(|it| it.domain = Some(domain))
    })
}

fn set_default_granularity(index: c_int, bit: c_int) -> Result<()> {
    let (id, chosen) = (component(index)?, granularity(bit)?);
    id.change_defaults(|it| it.granularity = Some(chosen))
}

/// A set's settings, with the defaults that it would take now for what it has not chosen.
pub(crate) fn settings(handle: c_int) -> Result<Settings> {
    let mut settings = set(handle).state()?.settings;
    if set(handle).component().is_err() {
        let defaults = component(0)?.defaults()?;
        settings.domain = settings.domain.or(defaults.domain);
        settings.granularity = settings.granularity.or(defaults.granularity);
    }
    Ok(settings)
}

fn attach(handle: c_int, thread: c_ulong) -> Result<()> {
    let thread = i32::try_from(thread)
        .map_err(|_| invalid("attach to a kernel thread id, as gettid gives"))?;
    if settings(handle)?.attached.is_some() {
        return Err(invalid(
            "the event set is attached already; detach it first",
        ));
    }
    set(handle).configure(|settings| settings.attached = Some(thread))
}

fn detach(handle: c_int) -> Result<()> {
    if settings(handle)?.attached.is_none() {
        return Err(invalid("the event set is not attached"));
    }
    set(handle).configure(|settings| settings.attached = None)
}

fn multiplex(handle: c_int) -> Result<()> {
    let state = set(handle).state()?;
    if state.settings.multiplex && !state.running {
        return Err(invalid("the event set is multiplexed already"));
    }
    set(handle).configure(|settings| settings.multiplex = true)
}

fn polling_period_ns() -> c_int {
    int(overflow::polling_period().as_nanos())
}

/// 0 leaves the period as it is.
fn set_polling_period(ns: c_int) -> Result<()> {
    let ns = u64::try_from(ns).map_err(|_| invalid("a period cannot be negative"))?;
    if ns != 0 {
        overflow::set_polling_period(Duration::from_nanos(ns));
    }
    Ok(())
}

fn unknown_option(option: c_int) -> Error {
    match option {
        PAPI_DATA_ADDRESS | PAPI_INSTR_ADDRESS => Error::new(
            ErrorKind::Unsupported,
            "counting cannot be confined to a range of addresses",
        ),
        _ => invalid("this call takes no such option"),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_set_opt(option: c_int, value: *mut PAPI_option_t) -> c_int {
    if option == PAPI_DEBUG {
        // SAFETY: the entry point's contract; the option says which member the caller has filled.
        return entry(|| reporting::set_debug_option(unsafe { place(value)?.debug }));
    }
    // SAFETY: likewise.
    initialized_entry(|| unsafe {
        let value = place(value)?;
        match option {
            PAPI_DOMAIN => set_domain(value.domain.eventset, value.domain.domain),
            PAPI_DEFDOM => set_default_domain(value.defdomain.def_cidx, value.defdomain.domain),
            PAPI_GRANUL => {
                let granularity = granularity(value.granularity.granularity)?;
                set(value.granularity.eventset)
                    .configure(|settings| settings.granularity = Some(granularity))
            }
            PAPI_DEFGRN => set_default_granularity(
                value.defgranularity.def_cidx,
                value.defgranularity.granularity,
            ),
            PAPI_ATTACH => attach(value.attach.eventset, value.attach.tid),
            PAPI_DETACH => detach(value.attach.eventset),
            PAPI_CPU_ATTACH => {
                set(value.cpu.eventset).configure(|settings| settings.cpu = Some(value.cpu.cpu_num))
            }
            PAPI_INHERIT => set(value.inherit.eventset)
                .configure(|settings| settings.inherit = value.inherit.inherit != 0),
            PAPI_MULTIPLEX => multiplex(value.multiplex.eventset),
            PAPI_USER_EVENTS_FILE => library::load_definitions(path(value.events_file)?),
            PAPI_DEF_MPX_NS => {
                set_polling_period(value.multiplex.ns)?;
                value.multiplex.ns = polling_period_ns();
                Ok(())
            }
            PAPI_DEF_ITIMER | PAPI_DEF_ITIMER_NS => {
                set_polling_period(value.itimer.ns)?;
                value.itimer.ns = polling_period_ns();
                Ok(())
            }
            _ => Err(unknown_option(option)),
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_opt(option: c_int, value: *mut PAPI_option_t) -> c_int {
    match option {
        PAPI_LIB_VERSION => PAPI_VERSION_NUMBER(7, layout::MINOR_VERSION.into(), 0, 0),
        PAPI_DEBUG => entry(|| {
            // SAFETY: the entry point's contract.
            unsafe { place(value) }?.debug = reporting::debug_option();
            Ok(())
        }),
        PAPI_CLOCKRATE => initialized_entry(|| Ok(int(rpapi_machine::hardware().max_mhz))),
        PAPI_MAX_CPUS => initialized_entry(|| Ok(int(rpapi_machine::hardware().topology.cpus))),
        PAPI_DEFDOM | PAPI_DEFGRN | PAPI_MAX_HWCTRS | PAPI_MAX_MPX_CTRS | PAPI_COMPONENTINFO
        | PAPI_SHLIBINFO => {
            // SAFETY: the entry point's contract.
            unsafe { component_option(option, value, 0) }
        }
        // SAFETY: the entry point's contract.
        _ => initialized_entry(|| unsafe { fill(option, place(value)?) }),
    }
}

/// Fills in an option. For one that a set has or has not, it returns whether the set has it.
///
/// # Safety
/// If the option is one of an event set, the caller has put that set into the option's member.
unsafe fn fill(option: c_int, value: &mut PAPI_option_t) -> Result<c_int> {
    // SAFETY: the caller's promise covers the fields that are read.
    unsafe {
        match option {
            PAPI_DOMAIN => {
                value.domain.domain = domain_bits(settings(value.domain.eventset)?.domain())
            }
            PAPI_GRANUL => {
                value.granularity.granularity =
                    granularity_bit(settings(value.granularity.eventset)?.granularity())
            }
            PAPI_INHERIT => {
                value.inherit.inherit = settings(value.inherit.eventset)?.inherit.into()
            }
            PAPI_ATTACH | PAPI_DETACH => {
                let attached = settings(value.attach.eventset)?.attached;
                value.attach.tid = attached.unwrap_or(0) as c_ulong;
                return Ok((attached.is_some() == (option == PAPI_ATTACH)).into());
            }
            PAPI_CPU_ATTACH => {
                let cpu = settings(value.cpu.eventset)?.cpu;
                value.cpu.cpu_num = cpu.unwrap_or(0);
                return Ok(cpu.is_some().into());
            }
            PAPI_MULTIPLEX => {
                let multiplexed = settings(value.multiplex.eventset)?.multiplex;
                (value.multiplex.ns, value.multiplex.flags) = (0, PAPI_MULTIPLEX_DEFAULT);
                return Ok(multiplexed.into());
            }
            PAPI_DEF_MPX_NS => value.multiplex.ns = polling_period_ns(),
            PAPI_DEF_ITIMER_NS => value.itimer.ns = polling_period_ns(),
            PAPI_DEF_ITIMER => {
                let (itimer_num, itimer_sig) =
                    (rpapi_os::timer::ITIMER_PROF, overflow::signal_number());
                value.itimer = PAPI_itimer_option_t {
                    itimer_num,
                    itimer_sig,
                    ns: polling_period_ns(),
                    flags: 0,
                };
            }
            PAPI_PRELOAD => {
                put_text(&mut value.preload.lib_preload_env, "LD_PRELOAD");
                put_text(&mut value.preload.lib_dir_env, "LD_LIBRARY_PATH");
                (value.preload.lib_preload_sep, value.preload.lib_dir_sep) =
                    (b' ' as c_char, b':' as c_char);
            }
            PAPI_HWINFO => value.hw_info = system::hardware()?.cast_mut(),
            PAPI_EXEINFO => value.exe_info = system::executable()?.cast_mut(),
            _ => return Err(unknown_option(option)),
        }
    }
    Ok(PAPI_OK)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_cmp_opt(
    option: c_int,
    value: *mut PAPI_option_t,
    index: c_int,
) -> c_int {
    // SAFETY: the entry point's contract.
    unsafe { component_option(option, value, index) }
}

/// Not exported, because a call of an exported function may reach another soname in the process.
///
/// # Safety
/// As for `PAPI_get_cmp_opt`.
unsafe fn component_option(option: c_int, value: *mut PAPI_option_t, index: c_int) -> c_int {
    initialized_entry(|| {
        let id: ComponentId = component(index)?;
        // SAFETY: the entry point's contract.
        let value = || unsafe { place(value) };
        match option {
            PAPI_DEFDOM => return Ok(domain_bits(id.defaults()?.domain())),
            PAPI_DEFGRN => return Ok(granularity_bit(id.defaults()?.granularity())),
            PAPI_MAX_HWCTRS => return Ok(components::counters(id)?.0),
            PAPI_MAX_MPX_CTRS => return Ok(components::counters(id)?.1),
            PAPI_COMPONENTINFO => value()?.cmp_info = components::structure(id)?.cast_mut(),
            PAPI_SHLIBINFO => value()?.shlib_info = system::shared_libraries()?.cast_mut(),
            _ => return Err(unknown_option(option)),
        }
        Ok(PAPI_OK)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_domain(domain: c_int) -> c_int {
    initialized_entry(|| set_default_domain(0, domain))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_cmp_domain(domain: c_int, index: c_int) -> c_int {
    initialized_entry(|| set_default_domain(index, domain))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_granularity(granularity: c_int) -> c_int {
    initialized_entry(|| set_default_granularity(0, granularity))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_cmp_granularity(granularity: c_int, index: c_int) -> c_int {
    initialized_entry(|| set_default_granularity(index, granularity))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_attach(handle: c_int, thread: c_ulong) -> c_int {
    entry(|| attach(handle, thread))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_detach(handle: c_int) -> c_int {
    entry(|| detach(handle))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_multiplex(handle: c_int) -> c_int {
    entry(|| multiplex(handle))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_multiplex(handle: c_int) -> c_int {
    entry(|| Ok(c_int::from(set(handle).state()?.settings.multiplex)))
}
