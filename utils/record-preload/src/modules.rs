//! The code that the process has loaded, as a signal handler may use it.
//!
//! A handler can neither ask the loader nor allocate. So each change makes a new [`Modules`] and
//! publishes it.

use std::borrow::Cow;
use std::ffi::CString;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use framehop::{ExplicitModuleSectionInfo, MustNotAllocateDuringUnwind, Unwinder, UnwinderNative};
use rpapi_os::fork::Gate;
use rpapi_shared_memory::record::{Frame, Name, Tree};

use crate::loaded::{self, Loaded, Section};
use crate::openmp;
use crate::published::Published;

/// A section, which a module shares with framehop.
#[derive(Clone, Default)]
pub(crate) struct Bytes(Arc<Cow<'static, [u8]>>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

static MODULES: Published<Modules> = Published::new();
/// How many objects the program started with. They come first in the loader's list, and stay.
static PERMANENT: AtomicUsize = AtomicUsize::new(0);

/// What was loaded at one moment.
#[derive(Clone, Default)]
pub(crate) struct Modules {
    pub(crate) unwinder: UnwinderNative<Bytes, MustNotAllocateDuringUnwind>,
    /// In the order of their addresses.
    list: Vec<Arc<Module>>,
}

/// The executable or a library.
pub(crate) struct Module {
    /// Where its code is in memory.
    pub(crate) code: Range<u64>,
    pub(crate) bias: u64,
    pub(crate) sections: ExplicitModuleSectionInfo<Bytes>,
    name: Name,
    /// By these it is told from another that is loaded later in the same place.
    pub(crate) loader_name: CString,
    build_id: Box<[u8]>,
}

impl Module {
    fn is(&self, loaded: &Loaded<'_>) -> bool {
        self.bias == loaded.bias
            && *self.loader_name == *loaded.name
            && *self.build_id == *loaded.build_id()
    }

    /// The name under which it was loaded, without its folder. The executable has none.
    pub(crate) fn file_name(&self) -> &[u8] {
        let mut parts = self.loader_name.to_bytes().rsplit(|&byte| byte == b'/');
        parts.next().unwrap_or_default()
    }

    pub(crate) fn frame(&self, address: u64) -> Frame {
        Frame::Code {
            module: self.name,
            address: address.wrapping_sub(self.bias),
        }
    }
}

impl Modules {
    /// Calls `read`, which must not panic, with what is loaded. Safe in a signal handler.
    #[inline]
    pub(crate) fn with<T>(read: impl FnOnce(&Self) -> T) -> Option<T> {
        MODULES.with(read)
    }

    /// The module whose code holds `address`.
    #[inline]
    pub(crate) fn at(&self, address: u64) -> Option<&Module> {
        let after = self.list.partition_point(|m| m.code.start <= address);
        let module = &self.list[after.checked_sub(1)?];
        (address < module.code.end).then_some(module)
    }

    /// What is loaded now, if that differs.
    fn successor(&self, tree: Tree<'_>) -> Option<Self> {
        let (mut kept, mut added) = (Vec::new(), Vec::new());
        let mut permanent_left = PERMANENT.load(SeqCst);
        loaded::each(|loaded| {
            let permanent = permanent_left > 0;
            permanent_left -= usize::from(permanent);
            let Some(code) = loaded.code() else { return };
            if self.at(code.start).is_some_and(|known| known.is(&loaded)) {
                return kept.push(code.start);
            }
            let identity = loaded.identity();
            openmp::notice_library(tree, &identity, permanent);
            if let Some(name) = tree.name(identity) {
                added.push(Module {
                    code,
                    bias: loaded.bias,
                    sections: unwind_sections(&loaded, permanent),
                    name,
                    loader_name: loaded.name.into(),
                    build_id: loaded.build_id().into(),
                });
            }
        });
        if added.is_empty() && kept.len() == self.list.len() {
            return None;
        }
        kept.sort_unstable();
        let mut next = self.clone();
        let is_gone = |module: &mut Arc<Module>| kept.binary_search(&module.code.start).is_err();
        for gone in next.list.extract_if(.., is_gone) {
            next.unwinder.remove_module(gone.code.start);
        }
        for module in added {
            let (code, sections) = (module.code.clone(), module.sections.clone());
            let tables = framehop::Module::new(String::new(), code, module.bias, sections);
            next.unwinder.add_module(tables);
            next.list.push(Arc::new(module));
        }
        next.list.sort_unstable_by_key(|module| module.code.start);
        Some(next)
    }
}

/// The tables of a library that can be unloaded are copied. A thread whose stack holds a stray
/// address could otherwise be reading them as another thread unmaps them.
fn unwind_sections(loaded: &Loaded<'_>, permanent: bool) -> ExplicitModuleSectionInfo<Bytes> {
    let keep = |(address, bytes): Section<'_>| {
        let kept = if permanent {
            // SAFETY: the loader never unloads what a program starts with.
            Cow::Borrowed(unsafe { &*std::ptr::from_ref(bytes) })
        } else {
            Cow::Owned(bytes.into())
        };
        let place = address..address + bytes.len() as u64;
        (Some(place), Some(Bytes(kept.into())))
    };
    let mut sections = ExplicitModuleSectionInfo::default();
    if let Some([index, table]) = loaded.unwind_tables() {
        (sections.eh_frame_hdr_svma, sections.eh_frame_hdr) = keep(index);
        (sections.eh_frame_svma, sections.eh_frame) = keep(table);
    }
    sections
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
    MODULES.changes()
}

/// Catches up with the loader.
pub(crate) fn refresh(tree: Tree<'_>) {
    let Ok(_gate) = Gate::enter() else { return };
    MODULES.change(|current| current.unwrap_or(&Modules::default()).successor(tree));
}

/// For a forked child, into which the reading threads did not come along.
pub(crate) fn forget_readers() {
    MODULES.forget_readers();
}
