//! Keeps ThreadSanitizer from reporting races that are none, which would make the program exit with 66.
//!
//! It intercepts our calls of `malloc` and `memcpy`, but does not see Rust's locks and atomics.
//! Annotating those would order the program's own accesses too, and so hide real races.

use std::ffi::{c_char, c_int, c_void};

use crate::linked_address;

/// Has it ignore what this thread reads and writes. In spite of its name, the call covers both.
pub fn look_away() {
    annotate(linked_address!("AnnotateIgnoreReadsBegin"));
}

/// Ends [`look_away`]. The two nest.
pub fn look_again() {
    annotate(linked_address!("AnnotateIgnoreReadsEnd"));
}

fn annotate(function: *mut c_void) {
    type Annotation = Option<extern "C" fn(file: *const c_char, line: c_int)>;
    // SAFETY: the address is null, or that of an annotation of this type.
    let function = unsafe { std::mem::transmute::<*mut c_void, Annotation>(function) };
    if let Some(function) = function {
        function(c"".as_ptr(), 0);
    }
}
