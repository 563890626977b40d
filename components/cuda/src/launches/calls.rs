//! The program's calls to the driver, as CUPTI's subscriber hears of them.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::offset_of;
use std::ptr::{null, null_mut, without_provenance_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cudarc::cupti::sys::{CUpti_ApiCallbackSite, CUpti_CallbackData, CUpti_CallbackDomain};
use cudarc::driver::sys::{CUlaunchConfig, CUresult, CUstream};
use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::thread::without_cancellation;

use crate::nvidia::{Cupti, Driver, Stream, text};

const DRIVER: CUpti_CallbackDomain = CUpti_CallbackDomain::CUPTI_CB_DOMAIN_DRIVER_API;
/// CUDA 13.0 has 807 functions. They are chosen by name, which takes in later variants too.
const MAX_FUNCTIONS: u32 = 2048;
/// `CU_STREAM_PER_THREAD`, which a null stream means to the functions that end in `_ptsz`.
const STREAM_PER_THREAD: CUstream = without_provenance_mut(2);
/// Where the stream is among a function's arguments. cudarc lacks their structures.
pub(crate) const STREAM_ARGUMENTS: [(&str, usize); 4] = [
    ("cuLaunchKernel", 40),
    ("cuLaunchCooperativeKernel", 40),
    ("cuLaunchGridAsync", 16),
    ("cuGraphLaunch", 8),
];

/// By CUPTI's number for each.
static FUNCTIONS: OnceLock<Vec<Option<Function>>> = OnceLock::new();
static CAPTURES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether the thread is in our callback, where any call to the driver is ours or CUPTI's.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Is called around the program's calls, on their threads. It must not panic. What it asks of the
/// driver itself is not shown to it.
pub trait Subscriber {
    /// What it keeps from the entry of a call to its return.
    type Kept;
    /// The call is about to begin.
    fn enter(call: &Call<'_>) -> Option<Self::Kept>;
    /// The call is about to return.
    fn leave(_call: &Call<'_>, _kept: Option<Self::Kept>) {}
}

/// What a function of the driver does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It launches a kernel.
    Kernel,
    /// It launches one on each of several devices.
    KernelOnSeveralDevices,
    /// It launches a graph.
    Graph,
    /// It copies memory.
    Copy,
    /// It begins to capture a stream's work in a graph.
    BeginCapture,
    /// It ends that.
    EndCapture,
    /// It destroys a context.
    EndContext,
}

#[derive(Clone, Copy)]
struct Function {
    role: Role,
    stream: StreamPlace,
    is_per_thread: bool,
}

#[derive(Clone, Copy)]
enum StreamPlace {
    Nowhere,
    Argument(usize),
    /// In the `CUlaunchConfig` to which the first argument points.
    Configuration,
}

/// A call that is about to begin, or to return.
pub struct Call<'a> {
    function: Function,
    data: &'a CUpti_CallbackData,
    /// `None` at the entry.
    status: Option<u32>,
}

impl Function {
    fn named(name: &str) -> Option<Self> {
        let base = name.split('_').next()?;
        let role = match base {
            "cuLaunchKernel"
            | "cuLaunchKernelEx"
            | "cuLaunchCooperativeKernel"
            | "cuLaunch"
            | "cuLaunchGrid"
            | "cuLaunchGridAsync" => Role::Kernel,
            "cuLaunchCooperativeKernelMultiDevice" => Role::KernelOnSeveralDevices,
            "cuGraphLaunch" => Role::Graph,
            "cuCtxDestroy" | "cuDevicePrimaryCtxReset" => Role::EndContext,
            _ if base.starts_with("cuStreamEndCapture") => Role::EndCapture,
            _ if base.starts_with("cuStreamBeginCapture") => Role::BeginCapture,
            _ if base.starts_with("cuStreamBeginRecapture") => Role::BeginCapture,
            _ if base.starts_with("cuMemcpy") => Role::Copy,
            _ => return None,
        };
        // A later version of a function, as in `_v2`, may have other arguments.
        let version = name.trim_end_matches("_ptsz");
        let stream = match STREAM_ARGUMENTS.iter().find(|(known, _)| *known == version) {
            Some(&(_, offset)) => StreamPlace::Argument(offset),
            None if version == "cuLaunchKernelEx" => StreamPlace::Configuration,
            None => StreamPlace::Nowhere,
        };
        let is_per_thread = version != name;
        Some(Self {
            role,
            stream,
            is_per_thread,
        })
    }
}

/// How many graphs are being captured, with one whose capture is about to begin. To wait for a GPU meanwhile
/// would spoil them. Only a process with a subscriber knows.
pub fn captures() -> usize {
    CAPTURES.load(SeqCst)
}

/// Has `S` called around each function whose role is `wanted`. A process can have one subscriber.
/// This does not initialise the driver, and may be called inside `cuInit`.
pub fn subscribe<S: Subscriber>(wanted: impl Fn(Role) -> bool) -> Result<()> {
    let cupti = Cupti::load(Some(Driver::installed_version()?))?;
    let unusable = || {
        let message = "this CUPTI offers no callbacks for launches; set PAPI_CUDA_ROOT to another";
        Error::new(ErrorKind::Component, message).about(cupti.path.display())
    };
    let api = cupti.callbacks.as_ref().ok_or_else(unusable)?;
    let mut subscriber = null_mut();
    // SAFETY: the pointer is valid for writing, and the callback's code is never unloaded.
    let status = unsafe { (api.cuptiSubscribe)(&mut subscriber, Some(called::<S>), null_mut()) };
    cupti.check("cuptiSubscribe", status)?;
    let function = |id| {
        let mut name = null();
        // SAFETY: CUPTI leaves the pointer null, or points it at a C string.
        let name = unsafe {
            (api.cuptiGetCallbackName)(DRIVER, id, &mut name);
            text(name)
        };
        Function::named(&name).filter(|function| wanted(function.role))
    };
    let functions = FUNCTIONS.get_or_init(|| (0..MAX_FUNCTIONS).map(function).collect());
    functions.iter().flatten().next().ok_or_else(unusable)?;
    for (id, _) in (0..).zip(functions).filter(|(_, it)| it.is_some()) {
        // SAFETY: the subscriber is ours, and CUPTI knows the function.
        let status = unsafe { (api.cuptiEnableCallback)(1, subscriber, DRIVER, id) };
        cupti.check("cuptiEnableCallback", status)?;
    }
    Ok(())
}

/// Only the driver's domain is enabled.
unsafe extern "C" fn called<S: Subscriber>(
    _: *mut c_void,
    _: CUpti_CallbackDomain,
    id: u32,
    data: *const c_void,
) {
    let Some(function) = FUNCTIONS.get().and_then(|all| *all.get(id as usize)?) else {
        return;
    };
    if IS_INSIDE.replace(true) {
        return;
    }
    // SAFETY: this is what CUPTI passes in the driver's domain.
    without_cancellation(|| unsafe { dispatch::<S>(function, &*data.cast()) });
    IS_INSIDE.set(false);
}

/// # Safety
/// `data` is CUPTI's, for a call of `function`.
unsafe fn dispatch<S: Subscriber>(function: Function, data: &CUpti_CallbackData) {
    let mut call = Call {
        function,
        data,
        status: None,
    };
    let word = data.correlationData.cast::<*mut S::Kept>();
    // SAFETY: the word is ours from the entry to the exit, on one thread, and holds null or a box.
    // At the exit the result is there.
    unsafe {
        if data.callbackSite == CUpti_ApiCallbackSite::CUPTI_API_ENTER {
            if function.role == Role::BeginCapture {
                CAPTURES.fetch_add(1, SeqCst);
            }
            word.write(S::enter(&call).map_or(null_mut(), |kept| Box::into_raw(Box::new(kept))));
        } else {
            call.status = data.functionReturnValue.cast::<u32>().as_ref().copied();
            if call.closes_capture() {
                let _ = CAPTURES.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
            }
            let kept = word.replace(null_mut());
            S::leave(&call, (!kept.is_null()).then(|| *Box::from_raw(kept)));
        }
    }
}

impl Call<'_> {
    /// What the function does.
    pub fn role(&self) -> Role {
        self.function.role
    }

    /// The number by which its records refer to it.
    pub fn correlation(&self) -> u32 {
        self.data.correlationId
    }

    /// A number that differs for each context of the process.
    pub fn context_number(&self) -> u32 {
        self.data.contextUid
    }

    /// The mangled name of the kernel that it launches.
    pub fn kernel_name(&self) -> Option<&[u8]> {
        let name = self.data.symbolName;
        // SAFETY: for the launch of a kernel it is null or a C string. For others it may be anything.
        (self.role() == Role::Kernel && !name.is_null())
            .then(|| unsafe { CStr::from_ptr(name) }.to_bytes())
    }

    /// The stream of a launch, if the function takes one.
    pub fn stream(&self) -> Option<Stream> {
        let arguments = self.data.functionParams;
        let (holder, offset) = match self.function.stream {
            StreamPlace::Nowhere => return None,
            StreamPlace::Argument(offset) => (arguments, offset),
            StreamPlace::Configuration => {
                // SAFETY: the arguments begin with this pointer.
                let configuration = unsafe { *arguments.cast::<*const c_void>().as_ref()? };
                (configuration, offset_of!(CUlaunchConfig, hStream))
            }
        };
        // SAFETY: the structure has a stream there.
        let read = || unsafe { holder.byte_add(offset).cast::<CUstream>().read() };
        let stream = (!holder.is_null()).then(read)?;
        let is_own = stream.is_null() && self.function.is_per_thread;
        Some(Stream(if is_own { STREAM_PER_THREAD } else { stream }))
    }

    /// Whether it is returning without an error.
    pub fn has_succeeded(&self) -> bool {
        self.status == Some(CUresult::CUDA_SUCCESS as u32)
    }

    /// Whether, with its return, there is one capture fewer than at its entry.
    fn closes_capture(&self) -> bool {
        let endings = [
            CUresult::CUDA_SUCCESS,
            CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            CUresult::CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
        ];
        match self.role() {
            Role::BeginCapture => !self.has_succeeded(),
            Role::EndCapture => endings.iter().any(|&it| self.status == Some(it as u32)),
            _ => false,
        }
    }
}

#[test]
fn functions_are_known_by_their_names() {
    for (name, role) in [
        ("cuLaunchGridAsync", Some(Role::Kernel)),
        (
            "cuLaunchCooperativeKernelMultiDevice",
            Some(Role::KernelOnSeveralDevices),
        ),
        ("cuGraphLaunch_ptsz", Some(Role::Graph)),
        ("cuStreamBeginCaptureToGraph_ptsz", Some(Role::BeginCapture)),
        ("cuStreamBeginRecaptureToGraph", Some(Role::BeginCapture)),
        ("cuStreamBeginCaptureToCig", Some(Role::BeginCapture)),
        ("cuStreamEndCaptureToCig_ptsz", Some(Role::EndCapture)),
        ("cuStreamCreateForCaptureToCig", None),
        ("cuMemcpy3D_v2_ptds", Some(Role::Copy)),
        ("cuLaunchHostFunc", None),
        ("cuGraphAddMemcpyNode", None),
        ("", None),
    ] {
        assert_eq!(Function::named(name).map(|it| it.role), role, "{name}");
    }
}
