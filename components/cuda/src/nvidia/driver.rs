//! The driver's library, and CUDA contexts.

use std::ffi::{c_char, c_int, c_uint, c_ulonglong};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUresult, CUstream};
use libloading::os::unix::Library;
use rpapi_engine::{Error, ErrorKind, Result};

use super::{functions, open, text};

const SUCCESS: u32 = CUresult::CUDA_SUCCESS as u32;
const OUT_OF_MEMORY: u32 = CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32;
const NOT_INITIALIZED: u32 = CUresult::CUDA_ERROR_NOT_INITIALIZED as u32;
const DEINITIALIZED: u32 = CUresult::CUDA_ERROR_DEINITIALIZED as u32;
const STUB_LIBRARY: u32 = CUresult::CUDA_ERROR_STUB_LIBRARY as u32;
const DEVICE_UNAVAILABLE: u32 = CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE as u32;
const NO_DEVICE: u32 = CUresult::CUDA_ERROR_NO_DEVICE as u32;
const DRIVER_MISMATCH: u32 = CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH as u32;
const CAPTURING: u32 = CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED as u32;
/// What the driver says about a context that no longer exists.
const GONE: [u32; 5] = [
    CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED as u32,
    CUresult::CUDA_ERROR_INVALID_CONTEXT as u32,
    CUresult::CUDA_ERROR_INVALID_VALUE as u32,
    NOT_INITIALIZED,
    DEINITIALIZED,
];

functions! {
    Functions: CUresult {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuGetErrorName(CUresult, *mut *const c_char);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGet(*mut CUdevice, c_int);
        cuCtxGetCurrent(*mut CUcontext);
        cuCtxGetDevice(*mut CUdevice);
        cuCtxGetId(CUcontext, *mut c_ulonglong);
        cuCtxPushCurrent_v2(CUcontext);
        cuCtxPopCurrent_v2(*mut CUcontext);
        cuCtxSynchronize();
        cuDevicePrimaryCtxGetState(CUdevice, *mut c_uint, *mut c_int);
        cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
        cuDevicePrimaryCtxRelease_v2(CUdevice);
    }
}

functions! {
    Streams: CUresult {
        cuStreamIsCapturing(CUstream, *mut sys::CUstreamCaptureStatus);
        cuStreamGetCtx(CUstream, *mut CUcontext);
    }
}

/// A driver that has been initialised, and has at least one device.
pub struct Driver {
    api: Functions,
    /// Event sets can do without these.
    streams: Option<Streams>,
    /// The newest CUDA that it runs, as in 12060 for 12.6.
    pub(crate) version: c_int,
    /// Each device's handle, by its number.
    devices: Vec<CUdevice>,
}

/// A context of the program's, which may destroy it at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    handle: CUcontext,
    /// Tells it from a later context with the same handle, as after `cudaDeviceReset`.
    id: c_ulonglong,
    /// The number of its GPU.
    pub device: usize,
}

// SAFETY: any thread may use a context's handle.
unsafe impl Send for Context {}

/// A stream that the calling thread is handing to the driver.
#[derive(Clone, Copy)]
pub struct Stream(pub(crate) CUstream);

/// Keeps a device's primary context in being.
pub(crate) struct Primary {
    driver: &'static Driver,
    pub(crate) context: Context,
}

/// Makes the thread's earlier context current again when it is dropped.
pub(crate) struct Entered(&'static Driver);

impl Context {
    pub(crate) fn handle(self) -> CUcontext {
        self.handle
    }
}

impl Driver {
    pub(crate) fn load() -> Result<&'static Self> {
        static LOADED: OnceLock<Driver> = OnceLock::new();
        if let Some(driver) = LOADED.get() {
            return Ok(driver);
        }
        let mut driver = Self::open()?;
        driver.initialize()?;
        Ok(LOADED.get_or_init(|| driver))
    }

    /// The [`version`](Self::version) of a driver that is left uninitialised, or is in `cuInit`.
    pub(crate) fn installed_version() -> Result<c_int> {
        Self::open().map(|driver| driver.version)
    }

    fn open() -> Result<Self> {
        let library = open("libcuda.so.1", 0).map_err(|cause| {
            unusable(format!(
                "no NVIDIA driver was found ({cause}); run on a machine with a GPU, or name a \
                 chip to list its events, as in PAPI_CUDA_CHIP=GH100"
            ))
        })?;
        let api = Functions::bind(&library).map_err(|missing| {
            unusable(format!(
                "the NVIDIA driver is too old (it lacks {missing}); install one for CUDA 12.6 or later"
            ))
        })?;
        let mut driver = Self {
            api,
            streams: Streams::bind(&library).ok(),
            version: 0,
            devices: Vec::new(),
        };
        // SAFETY: the pointer is valid for writing.
        let status = unsafe { (driver.api.cuDriverGetVersion)(&mut driver.version) };
        driver.check("cuDriverGetVersion", status)?;
        Ok(driver)
    }

    fn initialize(&mut self) -> Result<()> {
        let mut count = 0;
        // SAFETY: the pointer is valid for writing.
        unsafe {
            self.check("cuInit", (self.api.cuInit)(0))?;
            self.check("cuDeviceGetCount", (self.api.cuDeviceGetCount)(&mut count))?;
        }
        if count <= 0 {
            return self.check("cuDeviceGetCount", NO_DEVICE);
        }
        for number in 0..count {
            let mut device = 0;
            // SAFETY: the pointer is valid for writing.
            let status = unsafe { (self.api.cuDeviceGet)(&mut device, number) };
            self.check("cuDeviceGet", status)?;
            self.devices.push(device);
        }
        Ok(())
    }

    pub(crate) fn device_count(&self) -> usize {
        self.devices.len()
    }

    /// The calling thread's context, if it has one that lives.
    pub fn current(&self) -> Option<Context> {
        let (mut handle, mut device) = (null_mut(), 0);
        // SAFETY: the pointers are valid for writing.
        let found = unsafe {
            (self.api.cuCtxGetCurrent)(&mut handle) == SUCCESS
                && !handle.is_null()
                && (self.api.cuCtxGetDevice)(&mut device) == SUCCESS
        };
        let device = self.devices.iter().position(|&known| known == device);
        self.context(handle, device.filter(|_| found)?).ok()
    }

    fn context(&self, handle: CUcontext, device: usize) -> Result<Context> {
        let mut id = 0;
        // SAFETY: the driver checks the handle, and the pointer is valid for writing.
        let status = unsafe { (self.api.cuCtxGetId)(handle, &mut id) };
        self.check("cuCtxGetId", status)?;
        Ok(Context { handle, id, device })
    }

    /// A context in which a kernel has crashed may give that error here, and still has to be left.
    pub fn is_alive(&self, context: Context) -> bool {
        let mut id = context.id;
        // SAFETY: the driver checks the handle, and the pointer is valid for writing.
        let status = unsafe { (self.api.cuCtxGetId)(context.handle, &mut id) };
        id == context.id && !GONE.contains(&status)
    }

    /// Whether work that is given to `stream` goes into a graph, and does not run.
    pub fn is_capturing(&self, Stream(stream): Stream) -> bool {
        let mut state = 0_u32;
        // SAFETY: the program vouches for the stream, and the status is received as an integer.
        self.streams.as_ref().is_some_and(|api| unsafe {
            (api.cuStreamIsCapturing)(stream, (&raw mut state).cast()) == SUCCESS && state != 0
        })
    }

    /// Whether `stream` is known to belong to another context than `context`.
    pub fn is_foreign(&self, Stream(stream): Stream, context: Context) -> bool {
        let mut owner = null_mut();
        // SAFETY: the program vouches for the stream, and the pointer is valid for writing.
        self.streams.as_ref().is_some_and(|api| unsafe {
            (api.cuStreamGetCtx)(stream, &mut owner) == SUCCESS && owner != context.handle
        })
    }

    /// The device's primary context, which is created if the program has not done so.
    pub(crate) fn primary(&'static self, device: usize) -> Result<Primary> {
        let mut handle = null_mut();
        // SAFETY: the pointer is valid for writing.
        let status =
            unsafe { (self.api.cuDevicePrimaryCtxRetain)(&mut handle, self.devices[device]) };
        self.check("cuDevicePrimaryCtxRetain", status)?;
        let context = self.context(handle, device);
        Ok(Primary {
            driver: self,
            context: context.inspect_err(|_| self.release_primary(device))?,
        })
    }

    /// The device's primary context, if it exists already.
    pub(crate) fn active_primary(&'static self, device: usize) -> Result<Option<Primary>> {
        self.has_primary(device)?
            .then(|| self.primary(device))
            .transpose()
    }

    pub(crate) fn has_primary(&self, device: usize) -> Result<bool> {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: the pointers are valid for writing.
        let status = unsafe {
            (self.api.cuDevicePrimaryCtxGetState)(self.devices[device], &mut flags, &mut active)
        };
        self.check("cuDevicePrimaryCtxGetState", status)?;
        Ok(active != 0)
    }

    fn release_primary(&self, device: usize) {
        // SAFETY: it follows a retain. It fails only once the driver has shut down.
        unsafe { (self.api.cuDevicePrimaryCtxRelease_v2)(self.devices[device]) };
    }

    /// Makes `context` current. CUPTI must not be called about a context for which this fails.
    pub(crate) fn enter(&'static self, context: Context) -> Result<Entered> {
        if !self.is_alive(context) {
            let message = "the CUDA context was destroyed while it was counted; stop the event \
                           set before cuCtxDestroy or cudaDeviceReset";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        // SAFETY: the context lives.
        let status = unsafe { (self.api.cuCtxPushCurrent_v2)(context.handle) };
        self.check("cuCtxPushCurrent", status)?;
        Ok(Entered(self))
    }

    fn check(&self, call: &str, status: u32) -> Result<()> {
        let (kind, cause) = match status {
            SUCCESS => return Ok(()),
            OUT_OF_MEMORY => (ErrorKind::OutOfMemory, "the GPU has no memory left"),
            DEVICE_UNAVAILABLE => (
                ErrorKind::Conflict,
                "another process has the GPU to itself; wait for it, or choose another device",
            ),
            other => (ErrorKind::Component, cause_of(other)),
        };
        let mut name = null();
        // SAFETY: a `CUresult` is passed as a `u32`, the pointer is valid for writing, and the
        // driver leaves it null or points it at a C string.
        let name = unsafe {
            type Untyped = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
            let get_name = std::mem::transmute::<*const (), Untyped>(self.api.cuGetErrorName as _);
            get_name(status, &mut name);
            text(name)
        };
        let code = format!("{status} {name}");
        let message = format!("{cause} ({call} gave {})", code.trim_end());
        Err(Error::new(kind, message))
    }
}

fn cause_of(status: u32) -> &'static str {
    match status {
        NO_DEVICE => {
            "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, and ask \
             the job scheduler for one"
        }
        STUB_LIBRARY => {
            "libcuda.so.1 is the toolkit's stub and not a driver; take the stubs folder out of \
             LD_LIBRARY_PATH"
        }
        DRIVER_MISMATCH => {
            "libcuda.so.1 does not match the kernel's NVIDIA module; check LD_LIBRARY_PATH, or \
             reboot if the driver was upgraded"
        }
        NOT_INITIALIZED => {
            "CUDA cannot start, as in the child of a process that used it before forking; fork \
             first, or exec"
        }
        DEINITIALIZED => "CUDA has shut down; stop the event set before the program exits",
        CAPTURING => "a CUDA graph is being captured; start, read and stop outside the capture",
        _ => "the NVIDIA driver reports an error, perhaps that of an earlier kernel",
    }
}

fn unusable(message: String) -> Error {
    Error::new(ErrorKind::Component, message)
}

impl Entered {
    /// Waits for all the work that the context has been given.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: a context is current.
        let status = unsafe { (self.0.api.cuCtxSynchronize)() };
        self.0.check("cuCtxSynchronize", status)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: it undoes the push that made this value, and the pointer is valid for writing.
        unsafe { (self.0.api.cuCtxPopCurrent_v2)(&mut null_mut()) };
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        self.driver.release_primary(self.context.device);
    }
}
