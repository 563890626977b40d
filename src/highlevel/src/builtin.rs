//! The components that are built in.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use rpapi_engine::kit::Plugins;
use rpapi_engine::{ComponentId, Result, library};
use rpapi_os::fork::Gate;

/// How many components are built in.
static REGISTERED: OnceLock<Result<usize>> = OnceLock::new();

/// Programs rely on the CPU's component having index 0.
fn register(plugins: Plugins) -> Result<usize> {
    ComponentId::register(rpapi_perf_event::PerfEvent)?;
    #[cfg(feature = "perf_event_uncore")]
    ComponentId::register(rpapi_perf_event::Uncore)?;
    ComponentId::register(rpapi_sde::Sde::default())?;
    #[cfg(feature = "cuda")]
    ComponentId::register(rpapi_cuda::Cuda::default())?;
    #[cfg(feature = "nvml")]
    rpapi_engine::kit::register(rpapi_nvml::Nvml::default())?;
    #[cfg(feature = "node")]
    register_system_components()?;
    ComponentId::register(rpapi_sysdetect::Sysdetect)?;
    #[cfg(feature = "node")]
    register_where_present()?;
    let built_in = ComponentId::all().len();
    plugins.register();
    Ok(built_in)
}

#[cfg(feature = "node")]
fn register_system_components() -> Result<()> {
    rpapi_engine::kit::register(rpapi_node::powercap())?;
    rpapi_engine::kit::register(rpapi_node::rapl())?;
    rpapi_engine::kit::register(rpapi_node::coretemp())?;
    rpapi_engine::kit::register(rpapi_node::Net)?;
    rpapi_engine::kit::register(rpapi_node::infiniband())?;
    rpapi_engine::kit::register(rpapi_node::Io)?;
    rpapi_engine::kit::register(rpapi_node::Stealtime).map(drop)
}

/// These come after the components that are always there, whose indexes they so leave alone.
#[cfg(feature = "node")]
fn register_where_present() -> Result<()> {
    use rpapi_engine::kit::register;
    ComponentId::explain_absence_with(rpapi_node::why_absent);
    rpapi_node::for_devices_here().try_for_each(|it| register(it).map(drop))?;
    rpapi_node::topdown_here().map(register).transpose()?;
    rpapi_node::lmsensors_here().map(register).transpose()?;
    Ok(())
}

/// Every component, in order. None is started by this, and it may be called before [`initialize`].
pub fn components() -> Result<impl ExactSizeIterator<Item = ComponentId>> {
    let registered = match REGISTERED.get() {
        Some(registered) => registered,
        None => {
            let (_gate, plugins) = (Gate::enter()?, Plugins::load()?);
            REGISTERED.get_or_init(|| register(plugins))
        }
    };
    registered.clone().map(|_| ComponentId::all())
}

/// Whether the component is ours and asks only the kernel, so that it can be read after the destructors of the program
/// and its libraries have run.
pub(crate) fn outlasts_destructors(component: ComponentId) -> bool {
    matches!(REGISTERED.get(), Some(&Ok(built_in)) if component.index() < built_in)
        && !matches!(component.identity().name, "sde" | "cuda" | "nvml")
}

/// Adds a component of the program's own, after those that are built in.
pub fn register_component(component: impl rpapi_kit::Component) -> Result<ComponentId> {
    components().and_then(|_| rpapi_engine::kit::register(component))
}

/// Makes the library ready. It takes microseconds, since each component starts only when it is
/// first needed, and it may be repeated.
pub fn initialize() -> Result<()> {
    components().and_then(|_| library::initialize())
}
