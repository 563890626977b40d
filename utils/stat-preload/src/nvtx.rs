//! NVTX's ranges, through its injection interface. Each library that uses NVTX has its own table of
//! callbacks, and asks us to fill it.
//!
//! # Safety
//! Each pointer is null, or is what NVTX's headers say. Handles are those that were given out here.

use std::borrow::Cow;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;

use crate::names::{self, UNNAMED};
use crate::thread::{self, with_stand_ins};
use crate::{ranges, tags};

const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_int = 1;
const DOMAIN_MODULE: c_int = 5;

/// A registered string or a domain: its text, of which there is one copy. Null is the default domain.
type Handle = *const c_char;
/// `wchar_t`, on Linux.
type WideChar = u32;
/// Gives one of NVTX's tables by its number.
pub(crate) type TableOf = unsafe extern "C" fn(u32) -> *const c_void;

#[repr(C)]
struct Callbacks {
    size: usize,
    slots_of: unsafe extern "C" fn(c_int, *mut *const *mut *const c_void, *mut c_uint) -> c_int,
}

#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_color_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

/// A way in which NVTX passes a text.
trait Text: Copy {
    /// # Safety
    /// The module's contract.
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]>;
}

impl Text for *const c_char {
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the module's contract.
        unsafe { names::of(self) }.into()
    }
}

impl Text for *const WideChar {
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        if self.is_null() {
            return UNNAMED.into();
        }
        // SAFETY: the module's contract, by which the text ends with a zero.
        let wide = (0..).map(|index| unsafe { self.add(index).read() });
        let decode = |code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        String::from_iter(wide.take_while(|&code| code != 0).map(decode))
            .into_bytes()
            .into()
    }
}

impl Text for *const Attributes {
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        const ASCII: i32 = 1;
        const WIDE: i32 = 2;
        const REGISTERED: i32 = 3;
        // SAFETY: the module's contract, by which the structure begins with its size.
        unsafe {
            if self.is_null() || usize::from((*self).size) < size_of::<Attributes>() {
                return UNNAMED.into();
            }
            match (*self).message_type {
                ASCII | REGISTERED => (*self).message.cast::<c_char>().bytes(),
                WIDE => (*self).message.cast::<WideChar>().bytes(),
                _ => UNNAMED.into(),
            }
        }
    }
}

/// `InitializeInjectionNvtx2`. NVTX makes the calls whose slots stay empty do nothing.
pub(crate) unsafe extern "C" fn initialize(table_of: TableOf) -> c_int {
    type Narrow = *const c_char;
    type Wide = *const WideChar;
    type Full = *const Attributes;
    let callbacks: [(c_int, c_uint, *const c_void); 16] = [
        (CORE_MODULE, 4, start::<Full> as _),
        (CORE_MODULE, 5, start::<Narrow> as _),
        (CORE_MODULE, 6, start::<Wide> as _),
        (CORE_MODULE, 7, end as _),
        (CORE_MODULE, 8, push::<Full> as _),
        (CORE_MODULE, 9, push::<Narrow> as _),
        (CORE_MODULE, 10, push::<Wide> as _),
        (CORE_MODULE, 11, pop as _),
        (DOMAIN_MODULE, 2, start_in::<Full> as _),
        (DOMAIN_MODULE, 3, end_in as _),
        (DOMAIN_MODULE, 4, push_in::<Full> as _),
        (DOMAIN_MODULE, 5, pop_in as _),
        (DOMAIN_MODULE, 10, register_in::<Narrow> as _),
        (DOMAIN_MODULE, 11, register_in::<Wide> as _),
        (DOMAIN_MODULE, 12, register::<Narrow> as _),
        (DOMAIN_MODULE, 13, register::<Wide> as _),
    ];
    // SAFETY: the module's contract. Each callback has the signature of its slot, and a module's
    // `count` is the number of its last slot.
    unsafe {
        let table = table_of(CALLBACKS_TABLE).cast::<Callbacks>();
        if table.is_null() || (*table).size < size_of::<Callbacks>() {
            return 0;
        }
        for (module, number, callback) in callbacks {
            let (mut slots, mut count) = (ptr::null(), 0);
            if ((*table).slots_of)(module, &mut slots, &mut count) != 0
                && number <= count
                && let Some(slot) = (*slots.add(number as usize)).as_mut()
            {
                *slot = callback;
            }
        }
    }
    1
}

/// A region's name: the message, after its domain's name and a colon.
unsafe fn name<'a>(domain: Handle, message: impl Text) -> Cow<'a, [u8]> {
    // SAFETY: the module's contract.
    unsafe { names::in_domain(domain, message.bytes()) }
}

unsafe extern "C" fn push<T: Text>(message: T) -> c_int {
    // SAFETY: the module's contract.
    unsafe { push_in(ptr::null(), message) }
}

/// Gives the range's level in its domain.
unsafe extern "C" fn push_in<T: Text>(domain: Handle, message: T) -> c_int {
    // SAFETY: the module's contract.
    let (name, tag) = (unsafe { name(domain, message) }, tags::of_domain(domain));
    thread::push(tag, &name)
}

extern "C" fn pop() -> c_int {
    pop_in(ptr::null())
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    thread::pop(tags::of_domain(domain))
}

unsafe extern "C" fn start<T: Text>(message: T) -> u64 {
    // SAFETY: the module's contract.
    unsafe { start_in(ptr::null(), message) }
}

unsafe extern "C" fn start_in<T: Text>(domain: Handle, message: T) -> u64 {
    // SAFETY: the module's contract.
    let name = unsafe { name(domain, message) };
    with_stand_ins(|recorder, stand_ins| ranges::begin(recorder, stand_ins, &name))
        .unwrap_or(ranges::DROPPED)
}

extern "C" fn end(range: u64) {
    with_stand_ins(|recorder, stand_ins| ranges::end(recorder, stand_ins, range));
}

extern "C" fn end_in(_domain: Handle, range: u64) {
    end(range);
}

unsafe extern "C" fn register_in<T: Text>(_domain: Handle, text: T) -> Handle {
    // SAFETY: the module's contract.
    unsafe { register(text) }
}

unsafe extern "C" fn register<T: Text>(text: T) -> Handle {
    // SAFETY: the module's contract.
    let text = unsafe { text.bytes() };
    names::register(&text).as_ptr()
}
