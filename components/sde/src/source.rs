//! Opens readers on whichever libsde the program has, and keeps what they share.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use rpapi_engine::Result;
use rpapi_os::fork;

use crate::libsde::Libsde;
use crate::poller::Poller;
use crate::shared::{Ledger, lock};
use crate::{native, shared};

pub(crate) enum Reader {
    Native(native::Reader),
    Shared(shared::Reader),
}

/// Used only inside the fork gate.
struct Common {
    generation: u64,
    ledgers: BTreeMap<u32, Arc<Mutex<Ledger>>>,
    poller: Weak<Poller>,
}

/// A forked child starts afresh: it has no poller, and its ledgers may be locked.
fn common() -> MutexGuard<'static, Common> {
    const fn fresh(generation: u64) -> Common {
        Common {
            generation,
            ledgers: BTreeMap::new(),
            poller: Weak::new(),
        }
    }
    static COMMON: Mutex<Common> = Mutex::new(fresh(0));
    let mut common = lock(&COMMON);
    if common.generation != fork::generation() {
        *common = fresh(fork::generation());
    }
    common
}

/// The process's poller, started if there is none.
pub(crate) fn poller() -> Result<Arc<Poller>> {
    let mut common = common();
    let poller = common
        .poller
        .upgrade()
        .map_or_else(|| Poller::spawn().map(Arc::new), Ok)?;
    common.poller = Arc::downgrade(&poller);
    Ok(poller)
}

impl Reader {
    pub(crate) fn open(libsde: &'static Libsde, name: &CStr, code: u32) -> Result<Self> {
        Ok(match libsde.extension {
            Some(extension) => Self::Native(native::Reader::open(extension, code)?),
            None => {
                let ledger = Arc::clone(common().ledgers.entry(code).or_default());
                Self::Shared(shared::Reader::new(libsde, name, code, ledger))
            }
        })
    }
}
