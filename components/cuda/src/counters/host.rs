//! CUPTI's host interface, which knows each chip's metrics and needs no GPU.

use std::ffi::{CString, c_char};
use std::ptr::null;
use std::sync::Mutex;

use cudarc::cupti::sys::{CUpti_MetricType, CUpti_Profiler_Host_Object, CUpti_ProfilerType};
use rpapi_engine::{Error, ErrorKind, Result};

use crate::lock;
use crate::machine::is_exiting;
use crate::nvidia::{Cupti, text};

/// Held around each call: NVIDIA does not say that they may be made on several threads at once.
static CALLING: Mutex<()> = Mutex::new(());

/// A host object. The strings that it gives out last until the next call, so they are copied.
pub(super) struct Host {
    cupti: &'static Cupti,
    object: *mut CUpti_Profiler_Host_Object,
    /// CUPTI may keep pointers to what it was made from.
    _chip: CString,
    availability: Option<Vec<u8>>,
}

// SAFETY: the object belongs to no thread, and `CALLING` lets one use it at a time.
unsafe impl Send for Host {}
// SAFETY: as above.
unsafe impl Sync for Host {}

/// How to count some metrics together.
pub(super) struct Plan {
    host: Host,
    pub(super) metrics: Vec<String>,
    names: Vec<CString>,
    /// The configuration image, to which CUPTI keeps a pointer while it counts.
    pub(super) image: Vec<u8>,
    pub(super) passes: usize,
}

pub(super) fn supported_chips(cupti: &Cupti) -> Result<Vec<String>> {
    let _calling = lock(&CALLING);
    // SAFETY: it takes no input, and gives an array of C strings with its length.
    unsafe {
        let found = cupti.call(&cupti.calls.chips, |_| ())?;
        Ok(texts(found.ppChipNames, found.numChips))
    }
}

impl Host {
    /// With an `availability` image, it schedules only the counters that a device lets us use.
    pub(super) fn new(
        cupti: &'static Cupti,
        chip: &str,
        availability: Option<&[u8]>,
    ) -> Result<Self> {
        let (chip, availability) = (c_string(chip)?, availability.map(Vec::from));
        let _calling = lock(&CALLING);
        // SAFETY: the name and the image outlive the object.
        let created = unsafe {
            cupti.call(&cupti.calls.create_host, |call| {
                call.profilerType = CUpti_ProfilerType::CUPTI_PROFILER_TYPE_RANGE_PROFILER;
                call.pChipName = chip.as_ptr();
                call.pCounterAvailabilityImage = availability.as_ref().map_or(null(), Vec::as_ptr);
            })
        }?;
        Ok(Self {
            cupti,
            object: created.pHostObject,
            _chip: chip,
            availability,
        })
    }

    pub(super) fn base_metrics(&self, kind: CUpti_MetricType) -> Result<Vec<String>> {
        let _calling = lock(&CALLING);
        // SAFETY: the object lives, and CUPTI gives an array of C strings with its length.
        unsafe {
            let found = self.cupti.call(&self.cupti.calls.base_metrics, |call| {
                (call.pHostObject, call.metricType) = (self.object, kind);
            })?;
            Ok(texts(found.ppMetricNames, found.numMetrics))
        }
    }

    /// The endings that the base of `metric` takes. CUPTI 12 wants a complete name.
    pub(super) fn endings(&self, metric: &str, kind: CUpti_MetricType) -> Result<Vec<String>> {
        let (name, _calling) = (c_string(metric)?, lock(&CALLING));
        // SAFETY: the object and the name live, and CUPTI gives an array of C strings with its length.
        unsafe {
            let found = self.cupti.call(&self.cupti.calls.sub_metrics, |call| {
                (call.pHostObject, call.metricType) = (self.object, kind);
                call.pMetricName = name.as_ptr();
            })?;
            Ok(texts(found.ppSubMetrics, found.numOfSubmetrics))
        }
    }

    /// The description and the unit of a complete name.
    pub(super) fn properties(&self, metric: &str) -> Result<(String, String)> {
        let (name, _calling) = (c_string(metric)?, lock(&CALLING));
        // SAFETY: the object and the name live, and CUPTI gives C strings or nulls.
        unsafe {
            let found = self.cupti.call(&self.cupti.calls.properties, |call| {
                (call.pHostObject, call.pMetricName) = (self.object, name.as_ptr());
            })?;
            Ok((text(found.pDescription), text(found.pDimUnit)))
        }
    }

    /// This uses up the object, because CUPTI gives each further list of metrics passes of its own.
    pub(super) fn plan(self, metrics: &[String]) -> Result<Plan> {
        let names = metrics.iter().map(|metric| c_string(metric));
        let names = names.collect::<Result<Vec<_>>>()?;
        let (image, passes) = self.schedule(&names)?;
        Ok(Plan {
            host: self,
            metrics: metrics.into(),
            names,
            image,
            passes,
        })
    }

    fn schedule(&self, names: &[CString]) -> Result<(Vec<u8>, usize)> {
        let (cupti, mut names) = (self.cupti, pointers(names));
        let _calling = lock(&CALLING);
        // SAFETY: the object and the names live, and each array goes with its length.
        unsafe {
            cupti.call(&cupti.calls.add_metrics, |call| {
                call.pHostObject = self.object;
                (call.ppMetricNames, call.numMetrics) = (names.as_mut_ptr(), names.len());
            })?;
            let sized = cupti.call(&cupti.calls.config_size, |call| {
                call.pHostObject = self.object;
            })?;
            let mut image = vec![0; sized.configImageSize];
            cupti.call(&cupti.calls.config, |call| {
                call.pHostObject = self.object;
                (call.pConfigImage, call.configImageSize) = (image.as_mut_ptr(), image.len());
            })?;
            let counted = cupti.call(&cupti.calls.passes, |call| {
                (call.pConfigImage, call.configImageSize) = (image.as_mut_ptr(), image.len());
            })?;
            Ok((image, counted.numOfPasses))
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if is_exiting() {
            return;
        }
        let _calling = lock(&CALLING);
        // SAFETY: the object lives, and is not used again. A failure only leaks it.
        let _ = unsafe {
            self.cupti.call(&self.cupti.calls.destroy_host, |call| {
                call.pHostObject = self.object;
            })
        };
    }
}

impl Plan {
    /// Whether it was made with a device's availability image.
    pub(super) fn is_for_device(&self) -> bool {
        self.host.availability.is_some()
    }

    /// The metrics' names as CUPTI takes them, valid while the plan lives.
    pub(super) fn name_pointers(&self) -> Vec<*const c_char> {
        pointers(&self.names)
    }

    /// The value of each metric over the first range of a counter data image.
    pub(super) fn evaluate(&self, data: &[u8]) -> Result<Vec<f64>> {
        let (cupti, mut names) = (self.host.cupti, self.name_pointers());
        // A value that CUPTI leaves unwritten must not pass for a zero.
        let mut values = vec![f64::NAN; names.len()];
        let _calling = lock(&CALLING);
        // SAFETY: the object lives, each array goes with its length, and there is a value per name.
        unsafe {
            cupti.call(&cupti.calls.evaluate, |call| {
                call.pHostObject = self.host.object;
                (call.pCounterDataImage, call.counterDataImageSize) = (data.as_ptr(), data.len());
                (call.ppMetricNames, call.numMetrics) = (names.as_mut_ptr(), names.len());
                call.pMetricValues = values.as_mut_ptr();
            })
        }?;
        Ok(values)
    }
}

fn c_string(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::new(ErrorKind::NoSuchEvent, "the name holds a null byte"))
}

fn pointers(names: &[CString]) -> Vec<*const c_char> {
    names.iter().map(|name| name.as_ptr()).collect()
}

/// # Safety
/// `array` is null, or holds `count` C strings.
unsafe fn texts(array: *const *const c_char, count: usize) -> Vec<String> {
    let count = if array.is_null() { 0 } else { count };
    // SAFETY: the caller's promise.
    let copy = |index| unsafe { text(*array.add(index)) };
    (0..count).map(copy).collect()
}
