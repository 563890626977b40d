//! One reader of one event, on whichever libsde the program has.

#![forbid(unsafe_code)]

use std::ffi::CStr;

use rpapi_engine::Result;

use crate::cursor::CursorReader;
use crate::libsde::Libsde;
use crate::shared_baseline::SharedReader;

pub(crate) enum Reader {
    /// On our libsde.
    Cursor(CursorReader),
    /// On PAPI's.
    Shared(SharedReader),
}

impl Reader {
    /// Call inside the fork gate.
    pub(crate) fn open(libsde: &'static Libsde, name: &CStr, code: u32) -> Result<Self> {
        Ok(match libsde.extension {
            Some(extension) => Self::Cursor(CursorReader::open(extension, code)?),
            None => Self::Shared(SharedReader::new(libsde, name, code)),
        })
    }
}
