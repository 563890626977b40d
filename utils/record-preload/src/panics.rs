//! Panics get an unwinder of their own. The system's libgcc_s would shadow a newer one that the program loads later.

use std::ffi::c_int;

use rpapi_os::objects::{self, PT_GNU_EH_FRAME};

#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
unsafe extern "C" {}

// That of GCC 12 and later calls a function which glibc has only from 2.35 on. Ours is hidden from the program.
std::arch::global_asm!(
    ".globl _dl_find_object",
    ".hidden _dl_find_object",
    ".type _dl_find_object, %function",
    "_dl_find_object:",
    #[cfg(target_arch = "x86_64")]
    "jmp {find}",
    #[cfg(target_arch = "aarch64")]
    "b {find}",
    find = sym find_object,
);

/// Of the `struct dl_find_object`, the unwinder reads only the fifth word: the address of `.eh_frame_hdr`.
extern "C" fn find_object(address: u64, found: &mut [std::mem::MaybeUninit<u64>; 5]) -> c_int {
    let mut status = -1;
    objects::each_object(|bias, _, segments| {
        if objects::holds(bias, segments, address)
            && let Some(index) = segments.iter().find(|it| it.p_type == PT_GNU_EH_FRAME)
        {
            found[4].write(bias.wrapping_add(index.p_vaddr));
            status = 0;
        }
    });
    status
}
