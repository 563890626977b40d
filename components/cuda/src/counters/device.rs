//! What the event sets of a process share of one GPU.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use rpapi_engine::{Error, ErrorKind, Result};

use super::Chip;
use super::combining::is_of_link;
use super::host::{Host, Plan};
use super::session::{Binding, Session};
use crate::lock;
use crate::machine::only_described;
use crate::nvidia::{Context, Cupti, Driver, text};

/// Each plan holds about a megabyte. Building a set makes one for each event.
const KEPT_PLANS: usize = 32;

/// No lock is held across a call to the driver, which may call a tool, which may call us.
pub(crate) struct Device {
    pub(crate) number: usize,
    cupti: &'static Cupti,
    driver: Option<&'static Driver>,
    chip: OnceLock<&'static Chip>,
    /// Which counters the device lets us use, if it tells.
    availability: OnceLock<Option<Vec<u8>>>,
    /// The one that was used last comes first.
    plans: Mutex<VecDeque<Arc<Plan>>>,
    /// The counters serve one session at a time.
    session: Mutex<Weak<Mutex<Session>>>,
}

impl Device {
    pub(crate) fn real(cupti: &'static Cupti, driver: &'static Driver, number: usize) -> Self {
        Self::new(cupti, Some(driver), number)
    }

    pub(crate) fn described(cupti: &'static Cupti, chip: &'static Chip) -> Self {
        Self {
            chip: chip.into(),
            availability: None.into(),
            ..Self::new(cupti, None, 0)
        }
    }

    fn new(cupti: &'static Cupti, driver: Option<&'static Driver>, number: usize) -> Self {
        Self {
            number,
            cupti,
            driver,
            chip: OnceLock::new(),
            availability: OnceLock::new(),
            plans: Mutex::default(),
            session: Mutex::default(),
        }
    }

    /// This starts CUPTI's profiler, which the events that need no privilege do without.
    pub(crate) fn chip(&self) -> Result<&'static Chip> {
        static INITIALIZED: OnceLock<()> = OnceLock::new();
        if let Some(chip) = self.chip.get() {
            return Ok(chip);
        }
        let cupti = self.cupti;
        if INITIALIZED.get().is_none() {
            // SAFETY: it takes no input.
            unsafe { cupti.call(&cupti.calls.initialize, |_| ()) }?;
            INITIALIZED.get_or_init(|| ());
        }
        // SAFETY: the device exists, and CUPTI gives a C string.
        let name = unsafe {
            let found = cupti.call(&cupti.calls.chip_name, |call| {
                call.deviceIndex = self.number
            })?;
            text(found.pChipName)
        };
        let chip = Chip::named(cupti, &name)?;
        Ok(self.chip.get_or_init(|| chip))
    }

    /// The calling thread's context, if it is on this device.
    pub(super) fn current_context(&self) -> Option<Context> {
        let current = self.driver?.current();
        current.filter(|context| context.device == self.number)
    }

    /// The context to count in: the one `chosen` earlier, the current one, or the primary one.
    fn bind(&self, chosen: Option<Context>) -> Result<Binding> {
        let driver = self.driver.ok_or_else(only_described)?;
        let chosen = chosen.filter(|&context| driver.is_alive(context));
        let (context, primary) = match chosen.or_else(|| self.current_context()) {
            Some(context) => {
                let primary = driver.active_primary(self.number)?;
                (
                    context,
                    primary.filter(|primary| primary.context == context),
                )
            }
            None => {
                let primary = driver.primary(self.number)?;
                (primary.context, Some(primary))
            }
        };
        Ok(Binding {
            driver,
            context,
            _primary: primary,
        })
    }

    /// It is asked for once, before any session, which would make the question fail. No context is made for it.
    fn availability(&self) -> Result<Option<&[u8]>> {
        if let Some(image) = self.availability.get() {
            return Ok(image.as_deref());
        }
        let driver = self.driver.ok_or_else(only_described)?;
        if self.current_context().is_none() && !driver.has_primary(self.number)? {
            return Ok(None);
        }
        let binding = self.bind(None)?;
        let _entered = binding.driver.enter(binding.context)?;
        let image = match self.ask_availability(binding.context) {
            Ok(image) => Some(image).filter(|image| !image.is_empty()),
            // The image is optional. If the counters are out of reach, the start says so.
            Err(error) if error.kind() == ErrorKind::Component => None,
            Err(error) => return Err(error),
        };
        Ok(self.availability.get_or_init(|| image).as_deref())
    }

    fn ask_availability(&self, context: Context) -> Result<Vec<u8>> {
        let cupti = self.cupti;
        // SAFETY: the context lives, and the image goes with its length.
        unsafe {
            let sized = cupti.call(&cupti.calls.availability, |call| {
                call.ctx = context.handle()
            })?;
            let mut image = vec![0; sized.counterAvailabilityImageSize];
            cupti.call(&cupti.calls.availability, |call| {
                call.ctx = context.handle();
                call.counterAvailabilityImageSize = image.len();
                call.pCounterAvailabilityImage = image.as_mut_ptr();
            })?;
            Ok(image)
        }
    }

    /// The passes that the chip needs for `metrics`. This leaves the GPU alone.
    pub(super) fn passes(&self, metrics: &[String]) -> Result<usize> {
        check_scopes(metrics)?;
        let host = Host::new(self.cupti, self.chip()?.name(), None)?;
        Ok(host.plan(metrics)?.passes)
    }

    pub(super) fn plan(&self, metrics: &[String]) -> Result<Arc<Plan>> {
        // The image tells of a context's counters only, and would hide those of the links.
        let is_of_links = check_scopes(metrics)?;
        let (chip, availability) = (self.chip()?, self.availability()?.filter(|_| !is_of_links));
        let mut plans = lock(&self.plans);
        let fits = |plan: &Arc<Plan>| {
            plan.metrics == metrics && plan.is_for_device() == availability.is_some()
        };
        let plan = match plans
            .iter()
            .position(fits)
            .and_then(|index| plans.remove(index))
        {
            Some(plan) => plan,
            None => Arc::new(Host::new(self.cupti, chip.name(), availability)?.plan(metrics)?),
        };
        plans.push_front(Arc::clone(&plan));
        plans.truncate(KEPT_PLANS);
        Ok(plan)
    }

    /// Takes the counters until the session is dropped. It has yet to begin.
    pub(super) fn claim(
        &self,
        metrics: &[String],
        chosen: Option<Context>,
    ) -> Result<Arc<Mutex<Session>>> {
        let binding = self.bind(chosen)?;
        let session = Arc::new(Mutex::new(Session::new(
            self.cupti,
            binding,
            self.plan(metrics)?,
        )));
        let mut holder = lock(&self.session);
        if holder.strong_count() > 0 {
            let message = "another running event set has this GPU's counters; stop it, or put \
                           the events into one set";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        *holder = Arc::downgrade(&session);
        Ok(session)
    }

    pub(crate) fn take_last_reading(&self) {
        let running = lock(&self.session).upgrade();
        // A thread that is inside a call on the session may never come out.
        if let Some(mut session) = running.as_ref().and_then(|session| session.try_lock().ok()) {
            session.take_last_reading();
        }
    }
}

/// Whether `metrics` are those of the links. They cannot be mixed with others.
fn check_scopes(metrics: &[String]) -> Result<bool> {
    let (links, others): (Vec<_>, Vec<_>) = metrics.iter().partition(|it| is_of_link(it));
    let (Some(link), Some(other)) = (links.first(), others.first()) else {
        return Ok(others.is_empty());
    };
    let message = format!(
        "{link} counts for the whole GPU and {other} for one context, and CUPTI cannot collect both kinds at \
         once; count PCIe, NVLink and C2C in a run of their own"
    );
    Err(Error::new(ErrorKind::Conflict, message))
}
