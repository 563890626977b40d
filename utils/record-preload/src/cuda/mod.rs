//! CUDA's launches and copies, charged to the call paths that make them.
//!
//! This takes CUPTI's one place for a subscriber. Counters are read around each launch, which makes
//! kernels run one at a time. The other events come later, in records that name the call.

mod counting;
mod profile;
mod tracing;

use std::sync::{Once, OnceLock};

use counting::{Counting, Measurement};
use profile::{Profile, shielded};
use rpapi_cuda::launches::{self, Call, Machine, Role, Subscriber};
use rpapi_engine::Result;
use rpapi_os::fork;
use rpapi_shared_memory::record::{MetricKind, Tally};
use tracing::Tracer;

use crate::Recording;

static HOOK: OnceLock<Hook> = OnceLock::new();

struct Hook {
    profile: &'static Profile,
    tracer: Option<&'static Tracer>,
    /// What needs a driver that is initialised, and so waits for the first work.
    counting: OnceLock<Option<Counting>>,
    generation: u64,
}

/// The driver calls this in `cuInit`, if `CUDA_INJECTION64_PATH` names us. So a process that never
/// uses CUDA loads nothing of it, and one that forks first leaves its children free to use it.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> std::ffi::c_int {
    static ATTACHED: Once = Once::new();
    shielded(|| {
        let Recording { tree, plan, .. } = Recording::join()?;
        let all = plan.metrics.iter().enumerate();
        let (metrics, names): (Vec<_>, Vec<_>) = all
            .filter(|(_, metric)| metric.kind == MetricKind::Cuda)
            .map(|(index, metric)| (index, metric.name.as_str()))
            .unzip();
        (!names.is_empty()).then_some(())?;
        tree.count(Tally::CudaProcesses, 1);
        ATTACHED.call_once(|| {
            let profile = Profile::new(*tree, &names, metrics);
            if let Err(error) = profile.and_then(Hook::install) {
                tree.note(&format!(
                    "the CUDA events were not recorded in at least one process: {error}"
                ));
            }
        });
        Some(())
    });
    // Anything else could fail the program's `cuInit`.
    1
}

impl Subscriber for Hook {
    type Kept = Measurement;

    fn enter(call: &Call<'_>) -> Option<Measurement> {
        let hook = Self::get()?;
        shielded(|| hook.before(call))?
    }

    fn leave(call: &Call<'_>, measurement: Option<Measurement>) {
        Self::get().map(|hook| shielded(|| hook.after(call, measurement)));
    }
}

impl Hook {
    /// This does not initialise the driver.
    fn install(profile: Profile) -> Result<()> {
        static PROFILE: OnceLock<Profile> = OnceLock::new();
        let profile = PROFILE.get_or_init(|| profile);
        // This comes first: if another tool is attached, its records must be left to it.
        launches::subscribe::<Self>(|role| match role {
            Role::Copy => profile.events.has_copies(),
            role => role != Role::EndContext,
        })?;
        let explain =
            |error: &_| profile.note_lack("GPU kernels and copies were not traced", error);
        let tracer = Tracer::start(profile, |record| {
            let tracer = Self::get().and_then(|hook| hook.tracer);
            tracer.inspect(|tracer| _ = shielded(|| tracer.charge(record)));
        });
        HOOK.get_or_init(|| Self {
            profile,
            tracer: tracer.inspect_err(explain).ok().flatten(),
            counting: OnceLock::new(),
            generation: fork::generation(),
        });
        Ok(())
    }

    /// `None` in a forked child, which cannot use CUDA and may have inherited our locks.
    fn get() -> Option<&'static Self> {
        HOOK.get()
            .filter(|hook| hook.generation == fork::generation())
    }

    fn begin_work(&'static self) -> Option<Counting> {
        let profile = self.profile;
        let machine = Machine::start().and_then(|()| Machine::get());
        let ready = machine.and_then(|machine| Ok((machine, machine.driver()?)));
        launches::at_exit(|| _ = Self::get().map(|hook| shielded(|| hook.finish())));
        self.tracer.inspect(|tracer| tracer.keep_flushing());
        let explain = |error: &_| {
            profile.note_lack(
                "CUDA events were not recorded in at least one process",
                error,
            )
        };
        let (machine, driver) = ready.inspect_err(explain).ok()?;
        for (event, number) in profile.events.on_absent_devices(machine) {
            let name = &profile.names[event];
            profile.note(&format!(
                "{name} was not recorded in at least one process: it has no device {number}"
            ));
        }
        Some(Counting::new(profile, machine, driver))
    }

    /// A measurement that is returned holds its device until it is finished or dropped.
    fn before(&'static self, call: &Call<'_>) -> Option<Measurement> {
        if launches::is_exiting() {
            self.profile
                .note("GPU work that an exit handler launched is not in the profile");
            return None;
        }
        let counting = self.counting.get_or_init(|| self.begin_work()).as_ref()?;
        match call.role() {
            Role::BeginCapture => counting.begin_capture(),
            Role::EndCapture => {}
            _ => {
                let caller = profile::caller();
                if let Some(tracer) = self.tracer {
                    tracer.remember(call, caller);
                }
                return counting.start(call, caller);
            }
        }
        None
    }

    fn after(&self, call: &Call<'_>, measurement: Option<Measurement>) {
        let Some(Some(counting)) = self.counting.get() else {
            return;
        };
        if let Some(tracer) = self.tracer {
            tracer.records.expect(call, counting.driver);
        }
        if let Some(measurement) = measurement.filter(|_| call.has_succeeded()) {
            measurement.finish(self.profile);
        }
    }

    fn finish(&self) {
        let counting = self.counting.get().and_then(Option::as_ref);
        let driver = counting.map(|counting| counting.driver);
        self.tracer.inspect(|tracer| tracer.finish(driver));
    }
}
