//! The code that one process has loaded.

#![forbid(unsafe_code)]

use std::ffi::CString;
use std::ops::Range;
use std::sync::Arc;

use rpapi_shared_memory::record::{Frame, Name};

use crate::{Interpreter, Tables};

/// A copy of the list shares all but so many, so that a program may load thousands one by one.
const MAX_RECENT: usize = 64;

/// The executable or a library.
pub struct Module {
    /// Where its code is in memory.
    pub code: Range<u64>,
    /// What is added to its file's addresses in memory.
    pub bias: u64,
    /// How to unwind it.
    pub tables: Arc<Tables>,
    /// Its [identity](crate::identity).
    pub name: Name,
    /// The path by which it was loaded. The executable may have none.
    pub loader_name: CString,
    /// With the last, it tells it from another that is loaded later in the same place.
    pub build_id: Box<[u8]>,
    /// The Python that it holds.
    pub python: Option<Arc<Interpreter>>,
}

/// Both lists are in the order of the addresses.
#[derive(Clone, Default)]
pub struct Modules {
    settled: Arc<Vec<Arc<Module>>>,
    recent: Vec<Arc<Module>>,
    /// The first that has an interpreter.
    python: Option<Arc<Module>>,
}

impl Module {
    /// The name under which it was loaded, without its folder.
    pub fn file_name(&self) -> &[u8] {
        let mut parts = self.loader_name.to_bytes().rsplit(|&byte| byte == b'/');
        parts.next().unwrap_or_default()
    }

    /// The frame for an address in memory.
    pub fn frame(&self, address: u64) -> Frame {
        Frame::Code {
            module: self.name,
            address: address.wrapping_sub(self.bias),
        }
    }
}

impl Modules {
    /// The module whose code holds `address`. It neither locks nor allocates.
    #[inline]
    pub fn at(&self, address: u64) -> Option<&Module> {
        [&self.recent, &*self.settled].into_iter().find_map(|list| {
            let after = list.partition_point(|module| module.code.start <= address);
            let module = &*list[after.checked_sub(1)?];
            (address < module.code.end).then_some(module)
        })
    }

    /// The process's Python, and its module.
    #[inline]
    pub fn python(&self) -> Option<(&Module, &Interpreter)> {
        let module = self.python.as_deref()?;
        Some((module, module.python.as_deref()?))
    }

    /// Adds one that overlaps no other.
    pub fn insert(&mut self, module: Module) {
        let place = (self.recent).partition_point(|it| it.code.start < module.code.start);
        let module = Arc::new(module);
        if self.python.is_none() && module.python.is_some() {
            self.python = Some(module.clone());
        }
        self.recent.insert(place, module);
        if self.recent.len() > MAX_RECENT {
            let settled = Arc::make_mut(&mut self.settled);
            settled.append(&mut self.recent);
            settled.sort_by_key(|module| module.code.start);
        }
    }

    /// Forgets those that have gone.
    pub fn remove(&mut self, is_gone: impl Fn(&Module) -> bool) {
        self.python.take_if(|module| is_gone(module));
        self.recent.retain(|module| !is_gone(module));
        if self.settled.iter().any(|module| is_gone(module)) {
            Arc::make_mut(&mut self.settled).retain(|module| !is_gone(module));
        }
    }
}
