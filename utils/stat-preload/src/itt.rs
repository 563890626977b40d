//! ITT's tasks. The part of ITT that is linked into a program loads this library as its collector (see
//! `markers/getenv.c`), and looks each function up by its name. Those that it does not find do nothing.
//!
//! # Safety
//! A name is null or a C string. A domain or a handle is null or was made by a collector or by ITT.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicPtr};

use rpapi_highlevel::regions::recorder::Tag;
use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::boundary::guarded;
use crate::{names, tags, thread};

/// `__itt_domain`. From `name` on, it is also an `__itt_string_handle`.
#[repr(C)]
struct Domain {
    /// The program tests this before each call, and may clear it to switch the domain off.
    flags: AtomicI32,
    name: Handle,
}

#[repr(C)]
struct Handle {
    text: AtomicPtr<c_char>,
    reserved: [usize; 4],
}

#[derive(Clone, Copy, Hash)]
#[repr(C)]
struct Id([u64; 3]);

/// The one object for a name.
unsafe fn object(name: *const c_char) -> Option<&'static Domain> {
    static OBJECTS: Mutex<FxHashMap<usize, &Domain>> =
        Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
    // SAFETY: the module's contract.
    let text = names::register(unsafe { names::of(name) }).as_ptr();
    let new = || {
        let name = Handle {
            text: text.cast_mut().into(),
            reserved: [0; 4],
        };
        let flags = 1.into();
        &*Box::leak(Box::new(Domain { flags, name }))
    };
    let find = |_gate| *lock(&OBJECTS).entry(text.addr()).or_insert_with(new);
    guarded(|| Gate::enter().ok().map(find)).flatten()
}

/// ITT takes a library with this symbol for a collector.
#[unsafe(no_mangle)]
extern "C" fn __itt_api_version() -> *const c_char {
    c"papi stat".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_domain_create(name: *const c_char) -> Option<&'static Domain> {
    // SAFETY: the module's contract.
    unsafe { object(name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_string_handle_create(name: *const c_char) -> Option<&'static Handle> {
    // SAFETY: the module's contract.
    unsafe { object(name) }.map(|object| &object.name)
}

fn text(handle: Option<&Handle>) -> *const c_char {
    handle.map_or(ptr::null(), |it| it.text.load(Relaxed).cast_const())
}

/// What ends the task with this identifier, or else the innermost of the domain's nested tasks. A domain that was
/// made before ITT loaded us is another object than ours of that name, so only the name counts.
fn tag(domain: Option<&Domain>, id: Option<Id>) -> Tag {
    // SAFETY: the module's contract, by which the text is null or a C string.
    let domain = unsafe { names::of(text(domain.map(|it| &it.name))) };
    tags::of_identifier((domain, id))
}

fn begin(domain: Option<&Domain>, id: Option<Id>, name: Option<&Handle>) {
    let texts = (text(domain.map(|it| &it.name)), text(name));
    // SAFETY: the module's contract, by which each text is null or a C string.
    let name = unsafe { names::in_domain(texts.0, names::of(texts.1).into()) };
    thread::push(tag(domain, id), &name);
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_begin(domain: Option<&Domain>, _: Id, _: Id, name: Option<&Handle>) {
    begin(domain, None, name);
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_begin_fn(domain: Option<&Domain>, _: Id, _: Id, _: *const c_void) {
    begin(domain, None, None);
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_end(domain: Option<&Domain>) {
    thread::pop(tag(domain, None));
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_begin_overlapped(
    domain: Option<&Domain>,
    id: Id,
    _parent: Id,
    name: Option<&Handle>,
) {
    begin(domain, Some(id), name);
}

#[unsafe(no_mangle)]
extern "C" fn __itt_task_end_overlapped(domain: Option<&Domain>, id: Id) {
    thread::pop(tag(domain, Some(id)));
}
