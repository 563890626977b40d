//! Components: finding, describing and disabling them.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::Mutex;

use rpapi_abi::component_flags::*;
use rpapi_abi::*;
use rpapi_engine::library;
use rpapi_highlevel::{ComponentId, Error, ErrorKind, Result, Status};
use rpapi_os::fork::Gate;

use crate::arguments::{bits, component, int, name, put_text};
use crate::boundary::{entry, initialized_entry};
use crate::layout::{self, of_layout};
use crate::reporting;
use crate::scope::{domain_bits, granularity_bit};

/// A component's description, apart from its layout.
#[derive(PartialEq)]
struct Facts {
    disabled: c_int,
    started: bool,
    /// Why it is disabled or, if it has started, what part of it does not work.
    reason: String,
    default_domain: c_int,
    default_granularity: c_int,
    survey: Survey,
}

/// What is learnt by probing a started component. That is slow, so it is done once.
#[derive(Clone, Default, PartialEq)]
struct Survey {
    counters: c_int,
    multiplexed_counters: c_int,
    presets: c_int,
    natives: c_int,
    domains: c_int,
    granularities: c_int,
    flags: ComponentFlags,
    pmus: &'static [CString],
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
    Ok(f(rpapi_os::lock(&PUBLISHED).entry(id).or_default()))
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
        let pmus = can
            .pmus
            .into_iter()
            .filter_map(|name| CString::new(name).ok());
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
            pmus: Vec::leak(pmus.collect()),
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
            disabled,
            started,
            reason,
            default_domain: domain_bits(defaults.domain()),
            default_granularity: granularity_bit(defaults.granularity()),
            survey,
        })
    }

    /// # Safety
    /// `structure` has this library's layout, and nobody else writes to it.
    unsafe fn describe(&self, id: ComponentId, structure: *mut c_void) {
        let identity = id.identity();
        of_layout!({
            // SAFETY: the caller's promise.
            let out = unsafe { &mut *structure.cast::<PAPI_component_info_t>() };
            put_text(&mut out.name, identity.name);
            put_text(&mut out.short_name, identity.short_name);
            put_text(&mut out.description, identity.description);
            put_text(&mut out.version, identity.version);
            put_text(&mut out.disabled_reason, &self.reason);
            out.disabled = self.disabled;
            out.initialized = self.started.into();
            out.CmpIdx = int(id.index());
            out.num_cntrs = self.survey.counters;
            out.num_mpx_cntrs = self.survey.multiplexed_counters;
            out.num_preset_events = self.survey.presets;
            out.num_native_events = self.survey.natives;
            out.default_domain = self.default_domain;
            out.available_domains = self.survey.domains;
            out.default_granularity = self.default_granularity;
            out.available_granularities = self.survey.granularities;
            out.hardware_intr_sig = rpapi_engine::overflow::signal_number();
            out.flags = self.survey.flags;
            // The last name stays null.
            for (name, pmu) in out.pmu_names[..PAPI_PMU_MAX as usize - 1]
                .iter_mut()
                .zip(self.survey.pmus)
            {
                *name = pmu.as_ptr().cast_mut().cast::<c_char>();
            }
        });
        // The old layout has only `disabled_reason` for a limitation.
        if !layout::is_old() {
            // SAFETY: the caller's promise.
            let out = unsafe { &mut *structure.cast::<v7_2::PAPI_component_info_t>() };
            let limitation = if self.started { &*self.reason } else { "" };
            out.partially_disabled = (!limitation.is_empty()).into();
            put_text(&mut out.partially_disabled_reason, limitation);
        }
    }
}

pub(crate) fn structure(id: ComponentId) -> Result<*const c_void> {
    let facts = Facts::of(id)?;
    published(id, |published| {
        let address = match &published.structure {
            Some((address, shown)) if *shown == facts => return *address as *const c_void,
            Some((address, _)) => *address,
            None => of_layout!(Box::into_raw(Box::<PAPI_component_info_t>::default()) as usize),
        };
        // SAFETY: the structure is never freed, and the lock is held.
        unsafe { facts.describe(id, address as *mut c_void) };
        published.structure = Some((address, facts));
        address as *const c_void
    })
}

/// Programs wake a delayed component by asking for its first event, and then look at the structure
/// that they hold already.
pub(crate) fn update_if_delayed(id: ComponentId) -> Result<()> {
    let is_shown_delayed = |published: &mut Published| {
        let shown = published.structure.as_ref();
        shown.is_some_and(|(_, facts)| facts.disabled == PAPI_EDELAY_INIT)
    };
    if id.identity().starts_late && published(id, is_shown_delayed)? {
        structure(id)?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_component_info(index: c_int) -> *const c_void {
    entry(|| structure(component(index)?))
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
