//! The atomics of lock-free code that has a model. They are the standard ones, except that with
//! `--cfg rpapi_loom` loom drives them; `src/loom/run` builds them so.
//!
//! loom sees nothing else. So take from here every atomic and every spin that a model reaches.
//!
//! The usual name, `cfg(loom)`, would also switch `boxcar` to loom's types, which cannot be statics.

pub use chosen::*;

#[cfg(not(rpapi_loom))]
mod chosen {
    pub use std::hint::spin_loop;
    pub use std::sync::atomic::*;
    pub use std::thread::yield_now;

    /// Whether this is the build for models, in which a table that they search should be small.
    pub const IS_MODEL: bool = false;

    #[inline(always)]
    pub(crate) fn model_thread_pointer() -> Option<usize> {
        None
    }
}

#[cfg(rpapi_loom)]
mod chosen {
    pub use rpapi_loom::atomic::*;
    pub(crate) use rpapi_loom::thread_pointer as model_thread_pointer;
    pub use rpapi_loom::{model, yield_now, yield_now as spin_loop};

    /// Whether this is the build for models, in which a table that they search should be small.
    pub const IS_MODEL: bool = true;
}
