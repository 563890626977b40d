//! Becoming the runtime's tool, or saying why not. A runtime takes one tool, and the user's goes first.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, mem, ptr};

use rpapi_os::loader;
use rpapi_shared_memory::record::Tree;

use super::{Runtime, callbacks};
use crate::modules;
use crate::{Recording, contained, loaded};
use rpapi_unwind::{Modules, Registers};

/// How the files of LLVM's runtime and of Intel's are named.
const LLVM_NAMES: [&str; 4] = ["libomp.", "libomp-", "libiomp5", "libomp5"];
const GNU_NAMES: [&str; 2] = ["libgomp.", "libgomp-"];
const START_TOOL: &CStr = c"ompt_start_tool";
/// The `ompt_set_result_t` of a callback that is made for every event.
const SET_ALWAYS: c_int = 5;
const ANOTHER_TOOL: &str = "the program has another OMPT tool";

type StartTool = unsafe extern "C" fn(c_uint, *const c_char) -> *mut Tool;
type Lookup = unsafe extern "C" fn(*const c_char) -> *const ();
type SetCallback = unsafe extern "C" fn(c_int, *const ()) -> c_int;
pub(super) type TaskInfo = unsafe extern "C" fn(
    ancestor: c_int,
    flags: *mut c_int,
    task: *mut *mut u64,
    // An `ompt_frame_t` begins with its exit frame.
    frame: *mut *const u64,
    region: *mut *mut u64,
    thread_number: *mut c_int,
) -> c_int;

/// An `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: extern "C" fn(Lookup, c_int, *mut u64) -> c_int,
    finalize: extern "C" fn(*mut u64),
    data: u64,
}

/// Whether the loader finds another `ompt_start_tool` before ours.
static IS_PRECEDED: AtomicBool = AtomicBool::new(false);
/// Whether gcc's runtime has been loaded.
static HAS_GNU: AtomicBool = AtomicBool::new(false);

fn note(tree: Tree<'_>, cause: &str) {
    tree.note(&format!(
        "OpenMP worker threads are shown without the callers of their parallel region, because {cause}"
    ));
}

fn is_one_of(names: &[&str], path: &[u8]) -> bool {
    let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    names.iter().any(|name| file.starts_with(name.as_bytes()))
}

/// Call this at the start, when no lock of ours is held and the program expects nothing of `dlerror`.
pub(crate) fn look_for_other_tools() {
    let first = loader::global_symbol(START_TOOL).map_or(0, |it| it.as_ptr() as u64);
    let ours = Registers::here().pc;
    loaded::each(|object| {
        let code = object.code().unwrap_or_default();
        if code.contains(&first) && !code.contains(&ours) {
            // The runtime's own definition passes the call on.
            let is_runtime = is_one_of(&LLVM_NAMES, object.name.to_bytes());
            IS_PRECEDED.store(!is_runtime, Relaxed);
        }
    });
}

/// Takes notice if the library with this [identity](rpapi_unwind::identity) is a runtime that will
/// not call us.
pub(crate) fn notice_library(tree: Tree<'_>, identity: &[u8]) {
    if is_one_of(&GNU_NAMES, identity) {
        HAS_GNU.store(true, Relaxed);
    } else if is_one_of(&LLVM_NAMES, identity) {
        let setting = env::var("OMP_TOOL").unwrap_or_default();
        if !setting.is_empty() && !setting.eq_ignore_ascii_case("enabled") {
            note(tree, &format!("OMP_TOOL is {setting}; unset it"));
        } else if IS_PRECEDED.load(Relaxed) {
            note(tree, ANOTHER_TOOL);
        }
    }
}

/// Leaves a note if a thread that starts at `routine` is a worker of gcc's runtime. Many programs load that and never
/// use it.
pub(crate) fn notice_thread(tree: Tree<'_>, routine: u64) {
    // LLVM's runtime may have been loaded under the name of gcc's.
    let is_gnu = |modules: &Modules| {
        let name = modules.at(routine).map(|it| it.loader_name.to_bytes());
        name.is_some_and(|name| is_one_of(&GNU_NAMES, name))
    };
    let is_ompt = Runtime::attached().is_some_and(|it| it.code.contains(&routine));
    if HAS_GNU.load(Relaxed) && !is_ompt && modules::with(is_gnu) == Some(true) {
        note(
            tree,
            "gcc's runtime, libgomp, has no OMPT; --openmp-runtime llvm runs the program on LLVM's \
             runtime, which supports that tool interface",
        );
    }
}

/// The runtime calls this as it starts.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut Tool {
    // SAFETY: what has this name is a function with our signature.
    let other = unsafe {
        let next: Option<StartTool> = mem::transmute(loader::next_symbol(START_TOOL));
        next.map_or(ptr::null_mut(), |start| start(version, runtime))
    };
    let ours = contained(|| {
        let tree = Recording::join()?.tree;
        if !other.is_null() {
            note(tree, ANOTHER_TOOL);
            return None;
        }
        if env::var_os("OMP_TOOL_LIBRARIES").is_some_and(|list| !list.is_empty()) {
            note(tree, "OMP_TOOL_LIBRARIES names another tool; unset it");
            return None;
        }
        Some(Box::into_raw(Box::new(Tool {
            initialize,
            finalize,
            data: 0,
        })))
    });
    ours.flatten().unwrap_or(other)
}

extern "C" fn initialize(lookup: Lookup, _: c_int, _: *mut u64) -> c_int {
    let attached = contained(|| {
        let tree = Recording::current()?.tree;
        attach(lookup).inspect_err(|cause| note(tree, cause)).ok()
    });
    attached.flatten().is_some().into()
}

extern "C" fn finalize(_: *mut u64) {
    Runtime::detach();
}

fn attach(lookup: Lookup) -> Result<(), &'static str> {
    const INCOMPLETE: &str = "the runtime supports only part of OMPT";
    // SAFETY: the names are C strings, and stand for null or for functions of these types.
    let (set_callback, task_info) = unsafe {
        (
            mem::transmute::<*const (), Option<SetCallback>>(lookup(c"ompt_set_callback".as_ptr())),
            mem::transmute::<*const (), Option<TaskInfo>>(lookup(c"ompt_get_task_info".as_ptr())),
        )
    };
    let (set_callback, task_info) = set_callback.zip(task_info).ok_or(INCOMPLETE)?;
    // All the frames of the runtime's file are left out, so that must hold nothing else.
    let places = modules::with(|modules| {
        let library = modules.at(lookup as usize as u64)?;
        let path = library.loader_name.to_bytes();
        (is_one_of(&LLVM_NAMES, path) || is_one_of(&GNU_NAMES, path)).then_some(())?;
        let ours = modules.at(Registers::here().pc)?;
        Some((library.code.clone(), ours.code.clone()))
    });
    let unknown = "the runtime is not the shared library libomp or libiomp5";
    let (code, our_code) = places.flatten().ok_or(unknown)?;
    for (event, callback) in callbacks::ALL {
        // SAFETY: each callback has the signature of its event.
        if unsafe { set_callback(event, callback) } != SET_ALWAYS {
            return Err(INCOMPLETE);
        }
    }
    let runtime = Runtime {
        code,
        our_code,
        task_info,
    };
    let second = "they belong to a second OpenMP runtime in the same process";
    runtime.attach().then_some(()).ok_or(second)
}

/// An address in the frame from which the runtime calls the current task. Only for callbacks.
pub(super) fn exit_frame() -> Option<u64> {
    let (task_info, mut frame) = (Runtime::attached()?.task_info, ptr::null());
    let (no_number, no_data) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: null asks for nothing, and the frame is that of a task which this thread is running.
    let exit = unsafe {
        task_info(0, no_number, no_data, &mut frame, no_data, no_number);
        *frame.as_ref()?
    };
    // On arm64 it is the frame's lowest address.
    (exit != 0).then_some(exit + 1)
}
