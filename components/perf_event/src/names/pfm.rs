//! Model-specific names, through the system's libpfm4 if it has one.
//!
//! Starting libpfm takes milliseconds, so it is loaded only for a name that nothing else knows. It
//! is not thread-safe, hence the mutex, and it is never terminated, because the program may use it
//! too.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::Mutex;

use libloading::Library;
use rpapi_engine::{Result, Variant};
use rpapi_os::file::if_present;
use rpapi_os::lock;

use super::{Encoding, Found, Masks, Part, PmuKind, fixed, unknown};
use crate::sys::abi;
use crate::sysfs::Pmu;
use crate::tables::Identity;

const SUCCESS: c_int = 0;
const ERROR_NOT_FOUND: c_int = -4;
const ERROR_UMASK: c_int = -6;
const OS_PERF_EVENT: c_int = 1;
/// Kernel and user; the set's domain is applied afterwards.
const PRIVILEGE_LEVELS: c_int = 0x1 | 0x8;
const PMU_CORE: c_int = 1;
const PMU_UNCORE: c_int = 2;
const ATTRIBUTE_UMASK: c_int = 1;
const CONTROLLED_BY_PMU: c_int = 1;
/// libpfm has no call that gives the number of PMUs; an event index has 10 bits for the PMU.
const PMU_LIMIT: c_int = 1 << 10;

/// libpfm's number for an event.
#[derive(Clone, Copy)]
pub(super) struct EventIndex(c_int);

/// A string that libpfm owns for as long as it is loaded, or null.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn get(self) -> String {
        if self.0.is_null() {
            return String::new();
        }
        // SAFETY: libpfm gave this pointer, and is never unloaded.
        unsafe { CStr::from_ptr(self.0) }
            .to_string_lossy()
            .into_owned()
    }
}

// In each of these structures a `size` of 0 selects the first layout, which is the one given here.

#[derive(Default)]
#[repr(C)]
struct PmuInfo {
    name: Text,
    description: Text,
    size: usize,
    pmu: c_int,
    kind: c_int,
    events: c_int,
    first_event: c_int,
    unused: [c_int; 3],
    /// Bit 0: present on this machine. Bit 1: its events go without a prefix.
    flags: u32,
}

#[derive(Default)]
#[repr(C)]
struct EventInfo {
    name: Text,
    description: Text,
    equivalent: Text,
    size: usize,
    code: u64,
    pmu: c_int,
    data_type: c_int,
    index: c_int,
    attributes: c_int,
    unused: [c_int; 2],
}

#[derive(Default)]
#[repr(C)]
struct AttributeInfo {
    name: Text,
    description: Text,
    equivalent: Text,
    size: usize,
    code: u64,
    kind: c_int,
    index: c_int,
    controller: c_int,
    flags: u32,
    unused: [u64; 2],
}

#[derive(Default)]
#[repr(C)]
struct EncodeArgument {
    attributes: *mut abi::perf_event_attr,
    full_name: *mut *mut c_char,
    size: usize,
    index: c_int,
    unused: [c_int; 3],
}

struct Pfm {
    find_event: unsafe extern "C" fn(*const c_char) -> c_int,
    next_event: unsafe extern "C" fn(c_int) -> c_int,
    encode: unsafe extern "C" fn(*const c_char, c_int, c_int, *mut EncodeArgument) -> c_int,
    pmu_info: unsafe extern "C" fn(c_int, *mut PmuInfo) -> c_int,
    event_info: unsafe extern "C" fn(c_int, c_int, *mut EventInfo) -> c_int,
    attribute_info: unsafe extern "C" fn(c_int, c_int, c_int, *mut AttributeInfo) -> c_int,
    error_text: unsafe extern "C" fn(c_int) -> Text,
}

/// Runs `f` with the library, if it is installed. A failure to load it is not remembered.
fn with<T>(f: impl FnOnce(&Pfm) -> T) -> Result<Option<T>> {
    static LOADED: Mutex<Option<Pfm>> = Mutex::new(None);
    // The loader's lock is not taken under ours: a library's constructor may be waiting for ours.
    let mut fresh = None;
    if lock(&LOADED).is_none() {
        // libpfm would not tell of `EMFILE`, and would keep what it has concluded without its files.
        if_present(std::fs::File::open("/dev/null"))?;
        fresh = Pfm::load();
    }
    let mut loaded = lock(&LOADED);
    if loaded.is_none() {
        // SAFETY: the function takes no arguments, and the mutex is held.
        *loaded = fresh
            .filter(|(_, initialize)| unsafe { initialize() } == SUCCESS)
            .map(|(pfm, _)| pfm);
    }
    Ok(loaded.as_ref().map(f))
}

impl Pfm {
    fn load() -> Option<(Self, unsafe extern "C" fn() -> c_int)> {
        // SAFETY: libpfm runs no code when it is loaded, each symbol has the type that its manual
        // gives, and the library is never unloaded.
        unsafe {
            let library = std::mem::ManuallyDrop::new(Library::new("libpfm.so.4").ok()?);
            let pfm = Self {
                find_event: *library.get(c"pfm_find_event").ok()?,
                next_event: *library.get(c"pfm_get_event_next").ok()?,
                encode: *library.get(c"pfm_get_os_event_encoding").ok()?,
                pmu_info: *library.get(c"pfm_get_pmu_info").ok()?,
                event_info: *library.get(c"pfm_get_event_info").ok()?,
                attribute_info: *library.get(c"pfm_get_event_attr_info").ok()?,
                error_text: *library.get(c"pfm_strerror").ok()?,
            };
            Some((pfm, *library.get(c"pfm_initialize").ok()?))
        }
    }

    fn pmu(&self, pmu: c_int) -> Option<PmuInfo> {
        let mut info = PmuInfo::default();
        // SAFETY: `info` has the layout that its size selects.
        (unsafe { (self.pmu_info)(pmu, &mut info) } == SUCCESS).then_some(info)
    }

    fn event(&self, index: c_int) -> Option<EventInfo> {
        let mut info = EventInfo::default();
        // SAFETY: `info` has the layout that its size selects.
        (unsafe { (self.event_info)(index, OS_PERF_EVENT, &mut info) } == SUCCESS).then_some(info)
    }

    fn attribute(&self, event: c_int, index: c_int) -> Option<AttributeInfo> {
        let mut info = AttributeInfo::default();
        // SAFETY: `info` is at least as large as the layout that its size selects.
        (unsafe { (self.attribute_info)(event, index, OS_PERF_EVENT, &mut info) } == SUCCESS)
            .then_some(info)
    }

    /// This machine's units: either the uncore's or the cores'.
    fn pmus(&self, uncore: bool) -> impl Iterator<Item = PmuInfo> {
        let kind = if uncore { PMU_UNCORE } else { PMU_CORE };
        let pmus = (0..PMU_LIMIT).filter_map(|pmu| self.pmu(pmu));
        pmus.filter(move |pmu| pmu.flags & 1 != 0 && pmu.kind == kind)
    }

    fn find(&self, name: &CStr, masks: &[&str]) -> Result<Found> {
        let mut attributes = abi::perf_event_attr::default();
        let mut argument = EncodeArgument {
            attributes: &raw mut attributes,
            ..Default::default()
        };
        // SAFETY: the name is a C string, and both structures outlive the call.
        let status = unsafe {
            (self.encode)(
                name.as_ptr(),
                PRIVILEGE_LEVELS,
                OS_PERF_EVENT,
                &mut argument,
            )
        };
        let config = [attributes.config, attributes.config1, attributes.config2];
        let (index, encoding) = match status {
            SUCCESS => (
                argument.index,
                Some(Encoding::wide(attributes.type_, config)),
            ),
            // SAFETY: the name is a C string.
            ERROR_UMASK if masks.is_empty() => (unsafe { (self.find_event)(name.as_ptr()) }, None),
            ERROR_NOT_FOUND => return Err(not_found()),
            _ => {
                // SAFETY: the function takes any number.
                let problem = unsafe { (self.error_text)(status) }.get();
                return Err(unknown(format!(
                    "{problem}; papi_native_avail -e NAME lists its unit masks"
                )));
            }
        };
        let event = self.event(index).ok_or_else(not_found)?;
        let uncore = self
            .pmu(event.pmu)
            .is_some_and(|pmu| pmu.kind == PMU_UNCORE);
        let text = event.description.get();
        let found = match encoding {
            None => Found::new(Vec::new(), text),
            Some(encoding) if uncore => Found::new(vec![uncore_part(encoding)?], text),
            Some(encoding) if Identity::of_this_cpu().is_some_and(Identity::is_intel) => {
                Found::plain(fixed::portable(encoding, masks)?, text)
            }
            Some(encoding) => Found::plain(encoding, text),
        };
        Ok(Found {
            masks: Masks::Pfm(EventIndex(index)),
            uncore,
            ..found
        })
    }
}

/// libpfm goes by the CPU's model. Where the kernel lacks the PMU, it may give the cores' type.
fn uncore_part(encoding: Encoding) -> Result<Part> {
    match Pmu::of_kind(encoding.kind)? {
        Some(pmu) if Pmu::is_uncore(&pmu.name)? => {
            Ok(Part::new(encoding, PmuKind::Uncore(pmu.clone())))
        }
        _ => Err(unknown(
            "the kernel has no driver for the event's PMU; load it with modprobe (intel_uncore, \
             amd_uncore or rapl), which a virtual machine usually cannot",
        )),
    }
}

fn not_found() -> rpapi_engine::Error {
    unknown("no such event exists; 'papi list' finds those that do")
}

pub(super) fn find(pmu: Option<&str>, base: &str, masks: &[&str]) -> Result<Found> {
    // libpfm would take a list's first name, and an empty PMU or mask, without complaint.
    let is_word = |part: &str| {
        !part.is_empty()
            && part
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && byte != b',')
    };
    if !pmu
        .into_iter()
        .chain([base])
        .chain(masks.iter().copied())
        .all(is_word)
    {
        return Err(not_found());
    }
    let mut name = pmu.map_or(base.to_owned(), |pmu| format!("{pmu}::{base}"));
    name.extend(masks.iter().flat_map(|mask| [":", mask]));
    let name = CString::new(name).map_err(|_| not_found())?;
    with(|pfm| pfm.find(&name, masks))?.unwrap_or(Err(unknown(
        "no such event is built in; check the name with 'papi list', or install libpfm4 for \
         the names in the CPU's manual",
    )))
}

/// The unit masks and model-specific modifiers of an event.
pub(super) fn masks(EventIndex(event): EventIndex) -> Vec<Variant> {
    let variant = |attribute: AttributeInfo| {
        let value = if attribute.kind == ATTRIBUTE_UMASK {
            ""
        } else {
            "=0"
        };
        Variant::new(attribute.name.get() + value, attribute.description.get())
    };
    let masks = with(|pfm| {
        let count = pfm.event(event).map_or(0, |info| info.attributes);
        let attributes = (0..count).filter_map(|index| pfm.attribute(event, index));
        attributes
            .filter(|attribute| attribute.controller == CONTROLLED_BY_PMU)
            .map(variant)
            .collect()
    });
    // The event was found by the library, so that is loaded.
    masks.ok().flatten().unwrap_or_default()
}

/// The names of this machine's units: either the uncore's or the cores'.
pub(super) fn pmus(uncore: bool) -> Result<Vec<String>> {
    with(|pfm| pfm.pmus(uncore).map(|pmu| pmu.name.get()).collect()).map(Option::unwrap_or_default)
}

/// The names of those PMUs' events.
pub(super) fn names(uncore: bool) -> Result<Vec<String>> {
    let of_pmu = |pfm: &Pfm, pmu: PmuInfo| {
        let prefix = if pmu.flags & 2 != 0 && !uncore {
            String::new()
        } else {
            pmu.name.get() + "::"
        };
        let indices = std::iter::successors(Some(pmu.first_event), |&index| {
            // SAFETY: the function takes any number.
            Some(unsafe { (pfm.next_event)(index) })
        });
        let events = indices
            .take_while(|&index| index >= 0)
            .filter_map(|index| pfm.event(index));
        events
            .map(|event| format!("{prefix}{}", event.name.get()))
            .collect::<Vec<_>>()
    };
    with(|pfm| pfm.pmus(uncore).flat_map(|pmu| of_pmu(pfm, pmu)).collect())
        .map(Option::unwrap_or_default)
}
