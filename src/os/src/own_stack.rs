//! A stack for the work of a signal handler, which must take no room on the stack that it has interrupted.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;

use nix::libc;
pub use nix::libc::{SS_DISABLE, stack_t as SignalStack};
use nix::sys::mman::{ProtFlags, mprotect};

use crate::pages;
use crate::process::page_size;

/// A program's handlers may run on it too. Only what is used takes memory.
const BYTES: usize = 256 << 10;

/// It has a guard page below it.
pub struct OwnStack(NonNull<u8>);

/// The `sigaltstack` system call, past any wrapper.
fn exchange(new: Option<&SignalStack>) -> SignalStack {
    let (mut old, new) = (
        OwnStack::NONE,
        new.map_or(std::ptr::null(), std::ptr::from_ref),
    );
    // SAFETY: both pointers are null or valid, and a stack that is given is one of ours.
    unsafe { libc::syscall(libc::SYS_sigaltstack, new, &raw mut old) };
    old
}

impl OwnStack {
    /// What a thread has that has no stack for signals.
    pub const NONE: SignalStack = SignalStack {
        ss_sp: std::ptr::null_mut(),
        ss_flags: SS_DISABLE,
        ss_size: 0,
    };

    /// `None` if there is no memory.
    pub fn new() -> Option<Self> {
        let stack = Self(pages::map(BYTES)?);
        // SAFETY: the page is ours, and unused.
        let _ = unsafe { mprotect(stack.0.cast(), page_size(), ProtFlags::PROT_NONE) };
        Some(stack)
    }

    fn bounds(&self) -> Range<usize> {
        self.0.addr().get()..self.0.addr().get() + BYTES
    }

    /// Whether `stack` describes this one.
    pub fn is(&self, stack: &SignalStack) -> bool {
        stack.ss_sp == self.0.as_ptr().cast()
    }

    /// Makes it the calling thread's stack for signals, unless that has one. The thread must be the one to drop it.
    pub fn offer(&self) {
        if exchange(None).ss_flags & SS_DISABLE != 0 {
            exchange(Some(&SignalStack {
                ss_sp: self.0.as_ptr().cast(),
                ss_flags: 0,
                ss_size: BYTES,
            }));
        }
    }

    /// Runs `work`, which must not unwind, on this stack. Unless the caller is on it, nothing else may be.
    #[inline]
    pub fn run<F: FnMut()>(&self, mut work: F) {
        extern "C" fn call<F: FnMut()>(work: *mut c_void) {
            // SAFETY: this is the closure of the caller below, which waits for it.
            unsafe { (*work.cast::<F>())() }
        }
        let argument: *mut c_void = (&raw mut work).cast();
        match self.bounds().contains(&(&raw const argument).addr()) {
            true => call::<F>(argument),
            // SAFETY: the stack is mapped and aligned, and holds no live frame.
            false => unsafe { call_on(argument, call::<F>, self.bounds().end) },
        }
    }
}

impl Drop for OwnStack {
    fn drop(&mut self) {
        if self.is(&exchange(None)) {
            exchange(Some(&Self::NONE));
        }
        // SAFETY: no signal can come to it any more, and the caller is not on it.
        unsafe { pages::unmap(self.0, BYTES) };
    }
}

/// Calls `function` with `argument`, and the stack pointer at `top`.
#[unsafe(naked)]
unsafe extern "C" fn call_on(
    argument: *mut c_void,
    function: extern "C" fn(*mut c_void),
    top: usize,
) {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "mov sp, x2",
        "blr x1",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        "ret",
        ".cfi_endproc",
    );
}

#[test]
fn work_runs_on_it_and_may_nest() {
    let (stack, mut places) = (OwnStack::new().unwrap(), Vec::new());
    let here = || {
        let local = 0_u8;
        std::ptr::from_ref(std::hint::black_box(&local)).addr()
    };
    stack.run(|| {
        places.push(here());
        stack.run(|| places.push(here()));
    });
    assert!(places.len() == 2 && places.iter().all(|it| stack.bounds().contains(it)));
    assert!(!stack.bounds().contains(&here()));
}
