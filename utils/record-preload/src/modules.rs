//! The code that the process has loaded, as a signal handler may use it.
//!
//! A handler can neither ask the loader nor allocate. So each change makes a new list and publishes it.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_os::fork::Gate;
use rpapi_shared_memory::record::Tree;
use rpapi_unwind::{Interpreter, Module, Modules, Tables, identity};

use crate::loaded::{self, Loaded, Section};
use crate::openmp;
use crate::published::Published;

/// What the system has installed there has `.eh_frame`, as our own libraries have, and need not be opened.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/lib", "/usr/lib64", "/usr/bin", "/lib"];

static PUBLISHED: Published<Snapshot> = Published::new();
/// How many objects the program started with. They come first in the loader's list, and stay.
static PERMANENT: AtomicUsize = AtomicUsize::new(0);

/// What was loaded at one moment.
#[derive(Clone, Default)]
struct Snapshot {
    modules: Modules,
    /// How many objects the loader had, and how often it had unloaded some. Until that changes its list only grows.
    count: usize,
    unloads: u64,
}

/// Calls `read`, which must not panic, with what is loaded. Safe in a signal handler.
#[inline]
pub(crate) fn with<T>(read: impl FnOnce(&Modules) -> T) -> Option<T> {
    PUBLISHED.with(|snapshot| read(&snapshot.modules))
}

impl Snapshot {
    /// What is loaded now, if that differs.
    fn successor(&self, tree: Tree<'_>) -> Option<Self> {
        let (mut kept, mut added, mut unloads) = (Vec::new(), Vec::new(), 0);
        let first = |now| {
            unloads = now;
            if now == self.unloads { self.count } else { 0 }
        };
        let mut permanent_left = if self.count == 0 {
            PERMANENT.load(SeqCst)
        } else {
            0
        };
        let count = loaded::each_from(first, |loaded| {
            let is_permanent = permanent_left > 0;
            permanent_left -= usize::from(is_permanent);
            let Some(code) = loaded.code() else { return };
            let is_it = |known: &Module| {
                (known.bias, &*known.loader_name, &*known.build_id)
                    == (loaded.bias, loaded.name, loaded.build_id())
            };
            match self.modules.at(code.start).is_some_and(is_it) {
                true => kept.push(code.start),
                false => added.extend(module_of(&loaded, is_permanent, tree)),
            }
        });
        if (count, unloads) == (self.count, self.unloads) {
            return None;
        }
        let mut modules = self.modules.clone();
        if unloads != self.unloads {
            kept.sort_unstable();
            modules.remove(|module| kept.binary_search(&module.code.start).is_err());
        }
        added.into_iter().for_each(|module| modules.insert(module));
        Some(Self {
            modules,
            count,
            unloads,
        })
    }
}

fn module_of(loaded: &Loaded<'_>, is_permanent: bool, tree: Tree<'_>) -> Option<Module> {
    let path = loaded.path();
    let identity = identity(loaded.build_id(), &path);
    openmp::notice_library(tree, &identity);
    // The tables of a library that can be unloaded are copied. A thread whose stack holds a stray
    // address could otherwise be reading them as another thread unmaps them.
    let keep = |(address, bytes): Section<'_>| match is_permanent {
        // SAFETY: the loader never unloads what a program starts with.
        true => (
            address,
            Cow::Borrowed(unsafe { &*std::ptr::from_ref(bytes) }),
        ),
        false => (address, Cow::Owned(bytes.into())),
    };
    let [index, table] = loaded
        .unwind_tables()
        .map_or([None, None], |both| both.map(keep).map(Some));
    let is_others = path.is_absolute() && !SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
    let is_ours = path.parent().is_some_and(|it| it.ends_with("lib/papi"));
    // A program may have the interpreter linked into it.
    let is_python = Interpreter::is_named(&path) || (is_others && loaded.name.is_empty());
    let image = (is_python || (is_others && !is_ours))
        .then(|| loaded.open())
        .flatten();
    let (image, name) = (image.as_ref(), tree.name(identity)?);
    image.inspect(|image| image.keep_functions(name, tree));
    let python = image
        .filter(|_| is_python)
        .and_then(|it| Interpreter::in_image(it, &path, tree));
    let debug_frame = image.and_then(|image| image.section(".debug_frame"));
    Some(Module {
        code: loaded.code()?,
        bias: loaded.bias,
        tables: Arc::new(Tables::new(index, table, debug_frame)),
        name,
        python: python.map(Arc::new),
        loader_name: loaded.name.into(),
        build_id: loaded.build_id().into(),
    })
}

/// Call this before the first constructor has run, and so before any `dlopen`. Later calls do nothing.
pub(crate) fn note_permanent_objects() {
    if PERMANENT.load(SeqCst) == 0 {
        loaded::each(|_| _ = PERMANENT.fetch_add(1, SeqCst));
    }
}

/// For as long as this number stays the same, so does the code at each address.
#[inline]
pub(crate) fn changes() -> usize {
    PUBLISHED.changes()
}

/// Catches up with the loader.
pub(crate) fn refresh(tree: Tree<'_>) {
    let Ok(_gate) = Gate::enter() else { return };
    PUBLISHED.change(|current| current.unwrap_or(&Snapshot::default()).successor(tree));
}

/// For a forked child, into which the reading threads did not come along.
pub(crate) fn forget_readers() {
    PUBLISHED.forget_readers();
}
