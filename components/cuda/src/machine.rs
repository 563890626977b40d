//! The GPUs of this process, or the one chip that `PAPI_CUDA_CHIP` names.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Once, OnceLock};

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::fork;

use crate::activity;
use crate::counters::{Chip, Device};
use crate::nvidia::{Cupti, Driver, variable};

static MACHINE: OnceLock<Machine> = OnceLock::new();
static TOOL_AT_EXIT: OnceLock<fn()> = OnceLock::new();
static EXITING: AtomicBool = AtomicBool::new(false);

/// NVIDIA's libraries, and the devices that they show.
pub struct Machine {
    pub(crate) cupti: &'static Cupti,
    /// `None` if the one device is only described.
    pub(crate) driver: Option<&'static Driver>,
    pub(crate) devices: Vec<Device>,
    generation: u64,
}

impl Machine {
    /// Loads the libraries, and initialises the driver.
    pub fn start() -> Result<()> {
        let machine = match variable("PAPI_CUDA_CHIP") {
            None => Self::real(Driver::load()?)?,
            Some(chip) => Self::with_chip(&chip.to_string_lossy().trim().to_ascii_uppercase())?,
        };
        MACHINE.get_or_init(|| machine);
        Ok(())
    }

    fn real(driver: &'static Driver) -> Result<Self> {
        let cupti = Cupti::load(Some(driver.version))?;
        let devices = (0..driver.device_count()).map(|number| Device::real(cupti, driver, number));
        Ok(Self {
            cupti,
            driver: Some(driver),
            devices: devices.collect(),
            generation: fork::generation(),
        })
    }

    /// A job inherits the variable from the login node, so a real GPU of that chip still counts.
    fn with_chip(name: &str) -> Result<Self> {
        let is_named = |device: &Device| device.chip().is_ok_and(|chip| chip.name() == name);
        if let Ok(driver) = Driver::load() {
            let real = Self::real(driver)?;
            if real.devices.iter().any(is_named) {
                return Ok(real);
            }
        }
        let cupti = Cupti::load(None)?;
        let chip = Chip::described(cupti, name).map_err(|error| error.about("PAPI_CUDA_CHIP"))?;
        Ok(Self {
            cupti,
            driver: None,
            devices: vec![Device::described(cupti, chip)],
            generation: fork::generation(),
        })
    }

    /// The machine of a component that has started, if NVIDIA's libraries may still be called.
    pub fn get() -> Result<&'static Self> {
        let refusal = |message| Error::new(ErrorKind::Component, message);
        let machine = MACHINE
            .get()
            .ok_or(refusal("the cuda component has not started"))?;
        if machine.driver.is_some() && machine.generation != fork::generation() {
            return Err(refusal(
                "CUDA cannot be used in the child of a process that has used it; fork before the \
                 first CUDA event is named, or exec",
            ));
        }
        if is_exiting() {
            return Err(refusal(
                "the program is exiting, and CUPTI may have shut down; start counting earlier",
            ));
        }
        Ok(machine)
    }

    /// How many GPUs the process sees.
    pub fn device_count(&self) -> usize {
        self.devices.len()
    }

    /// That of the calling thread's context.
    pub(crate) fn current_device(&self) -> Option<usize> {
        Some(self.driver?.current()?.device)
    }

    /// Those that have a primary context, as the CUDA runtime gives each that the program chooses.
    pub(crate) fn devices_in_use(&self) -> impl Iterator<Item = usize> {
        let is_used = move |&number: &usize| {
            self.driver
                .is_some_and(|it| it.has_primary(number).unwrap_or(false))
        };
        (0..self.devices.len()).filter(is_used)
    }

    /// The driver, without which nothing can be counted.
    pub fn driver(&self) -> Result<&'static Driver> {
        self.driver.ok_or_else(only_described)
    }
}

pub(crate) fn only_described() -> Error {
    let message = "PAPI_CUDA_CHIP is set, so that chip's events can be listed and checked, but not \
                   counted; to count, unset it and run on a machine with a GPU";
    Error::new(ErrorKind::Component, message)
}

/// Whether the last readings have been taken, after which CUPTI is left alone.
pub fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

/// Has `tool` called at exit, while CUPTI still works. Call it once CUPTI is at work.
pub fn at_exit(tool: fn()) {
    static REGISTERED: Once = Once::new();
    TOOL_AT_EXIT.get_or_init(|| tool);
    read_at_exit(&REGISTERED);
}

/// Has the last readings taken at exit, for tools that stop their sets in their own exit handlers.
///
/// Each part of CUPTI calls this once it is at work. Our handler is then younger than those that
/// shut that part down, and so runs before them.
pub(crate) fn read_at_exit(registered: &Once) {
    extern "C" fn take_last_readings() {
        let Ok(machine) = Machine::get() else { return };
        // An unwind must not leave the handler. The sets that it leaves unread give errors.
        let _ = std::panic::catch_unwind(|| {
            machine.devices.iter().for_each(Device::take_last_reading);
            activity::take_last_reading();
            TOOL_AT_EXIT.get().inspect(|tool| tool());
        });
        EXITING.store(true, SeqCst);
    }
    registered.call_once(|| rpapi_os::process::at_exit(take_last_readings));
}
