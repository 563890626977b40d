//! Components: finding, describing and disabling them.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};

use rpapi_abi::component_flags::*;
use rpapi_abi::*;
use rpapi_engine::library;
use rpapi_highlevel::{ComponentId, Error, ErrorKind, Result, Status};
use rpapi_os::fork::Gate;

use crate::arguments::{bits, component, int, name, zeroed};
use crate::boundary::{entry, initialized_entry};
use crate::scope::{domain_bits, granularity_bit};
use crate::{Abi, reporting};

/// A component's description, apart from its layout.
#[derive(Clone, PartialEq)]
pub struct Facts {
    pub(crate) index: c_int,
    pub(crate) disabled: c_int,
    pub(crate) started: bool,
    /// Why it is disabled or, if it has started, what part of it does not work.
    pub(crate) reason: String,
    pub(crate) default_domain: c_int,
    pub(crate) default_granularity: c_int,
    pub(crate) survey: Survey,
}

/// What is learnt by probing a started component. That is slow, so it is done once.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Survey {
    pub(crate) counters: c_int,
    pub(crate) multiplexed_counters: c_int,
    pub(crate) presets: c_int,
    pub(crate) natives: c_int,
    pub(crate) domains: c_int,
    pub(crate) granularities: c_int,
    pub(crate) flags: ComponentFlags,
    pub(crate) units: &'static [CString],
    limitation: String,
}

/// The structures that programs have pointers to. Each is kept for ever, and is rewritten only
/// when the component's state has changed.
static PUBLISHED: Mutex<BTreeMap<ComponentId, Published>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Published {
    survey: Option<Survey>,
    /// The structure's address, and what it says.
    structure: Option<(usize, Facts)>,
}

fn published<T>(id: ComponentId, f: impl FnOnce(&mut Published) -> T) -> Result<T> {
    let _gate = Gate::enter()?;
    Ok(f(PUBLISHED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(id)
        .or_default()))
}

impl Survey {
    fn of(id: ComponentId) -> Result<Self> {
        if let Some(survey) = published(id, |published| published.survey.clone())? {
            return Ok(survey);
        }
        let survey = Self::take(id)?;
        published(id, |published| {
            published.survey.get_or_insert(survey).clone()
        })
    }

    fn take(id: ComponentId) -> Result<Self> {
        let natives = int(id.event_names()?.len());
        let presets = int(id.available_presets()?.len());
        let (can, attaches) = (id.capabilities()?, id.identity().attaches);
        let units = can
            .pmus
            .into_iter()
            .filter_map(|unit| CString::new(unit).ok());
        Ok(Self {
            counters: int(can.counters),
            multiplexed_counters: int(can.multiplexed_counters),
            presets,
            natives,
            domains: domain_bits(can.domains),
            granularities: bits(
                can.granularities
                    .iter()
                    .map(|&one| (true, granularity_bit(one))),
            ),
            flags: bits([
                (can.interrupts, HARDWARE_INTR),
                (can.multiplexes, KERNEL_MULTIPLEX),
                (can.user_reads, FAST_COUNTER_READ),
                (can.qualifiers, CNTR_UMASKS),
                // Attaching needs no ptrace, but programs that see this bit unset also leave out
                // the ptrace calls on which their control of the child relies.
                (
                    attaches,
                    ATTACH | ATTACH_MUST_PTRACE | CPU | INHERIT | FAST_REAL_TIMER,
                ),
            ]),
            units: Vec::leak(units.collect()),
            limitation: can.limitation.unwrap_or_default(),
        })
    }
}

/// A component's number of counters, alone and multiplexed. This needs no listing of its events.
pub(crate) fn counters(id: ComponentId) -> Result<(c_int, c_int)> {
    match id.status() {
        Status::Active => {}
        Status::Disabled(error) if error.is_shortage() => return Err(error),
        _ => return Ok((0, 0)),
    }
    let can = id.capabilities()?;
    Ok((int(can.counters), int(can.multiplexed_counters)))
}

impl Facts {
    fn of(id: ComponentId) -> Result<Self> {
        // Nothing starts before the library does: the program may yet disable it.
        let mut status = library::is_initialized().then(|| id.status());
        let started = matches!(status, Some(Status::Active));
        // Programs do not expect null. What could not be probed is left empty until the next call.
        let survey = match started.then(|| Survey::of(id)) {
            Some(Err(error)) if error.is_shortage() => {
                status = Some(Status::Disabled(error));
                Survey::default()
            }
            survey => survey.and_then(Result::ok).unwrap_or_default(),
        };
        let (disabled, reason) = match status {
            Some(Status::Disabled(error)) => (reporting::code_of(error.kind()), error.to_string()),
            Some(Status::Delayed) => (
                PAPI_EDELAY_INIT,
                "it starts when one of its events is asked for".to_owned(),
            ),
            _ => (PAPI_OK, survey.limitation.clone()),
        };
        let defaults = id.defaults()?;
        Ok(Self {
            index: int(id.index()),
            disabled,
            started,
            reason,
            default_domain: domain_bits(defaults.domain()),
            default_granularity: granularity_bit(defaults.granularity()),
            survey,
        })
    }
}

pub(crate) fn structure<A: Abi>(id: ComponentId) -> Result<*const c_void> {
    let facts = Facts::of(id)?;
    published(id, |published| {
        let address = match &published.structure {
            Some((address, shown)) if *shown == facts => return *address as *const c_void,
            Some((address, _)) => *address,
            // SAFETY: all zeroes is a valid value of the structure.
            None => Box::into_raw(unsafe { zeroed::<A::ComponentInfo>() }) as usize,
        };
        // SAFETY: the structure is never freed, a library has one `Abi`, and the lock is held.
        A::describe_component(
            unsafe { &mut *(address as *mut A::ComponentInfo) },
            id.identity(),
            &facts,
        );
        published.structure = Some((address, facts));
        address as *const c_void
    })
}

/// Programs wake a delayed component by asking for its first event, and then look at the structure
/// that they hold already.
pub(crate) fn update_if_delayed<A: Abi>(id: ComponentId) -> Result<()> {
    let is_shown_delayed = |published: &mut Published| {
        let shown = published.structure.as_ref();
        shown.is_some_and(|(_, facts)| facts.disabled == PAPI_EDELAY_INIT)
    };
    if id.identity().starts_late && published(id, is_shown_delayed)? {
        structure::<A>(id)?;
    }
    Ok(())
}

/// `PAPI_get_component_info`.
pub fn info<A: Abi>(index: c_int) -> *const c_void {
    entry(|| structure::<A>(component(index)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_cmp_hwctrs(index: c_int) -> c_int {
    initialized_entry(|| Ok(counters(component(index)?)?.0))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_hwctrs() -> c_int {
    PAPI_num_cmp_hwctrs(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_components() -> c_int {
    entry(|| Ok(int(rpapi_highlevel::components()?.len())))
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn named(pointer: *const c_char) -> Result<ComponentId> {
    let _ = rpapi_highlevel::components()?;
    // SAFETY: the caller's promise.
    ComponentId::named(unsafe { name(pointer, ErrorKind::NoComponent) }?)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_component_index(name: *const c_char) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| Ok(int(unsafe { named(name) }?.index())))
}

fn disable(id: ComponentId) -> Result<()> {
    if library::is_initialized() {
        // The code is PAPI's, though its text says the opposite.
        let message = "a component can be disabled only before PAPI_library_init";
        return Err(Error::new(ErrorKind::NotInitialized, message));
    }
    id.disable();
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_disable_component(index: c_int) -> c_int {
    entry(|| disable(component(index)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_disable_component_by_name(name: *const c_char) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| disable(unsafe { named(name) }?))
}
