//! The atomic types. Each has the layout of its namesake in `std`, and the methods that take `&self`.

#![allow(missing_docs, reason = "as in std")]

use std::sync::atomic as real;
pub use std::sync::atomic::{Ordering, compiler_fence};

use crate::execution::{self, Step};
use crate::trial;

/// A value as one of loom's words.
trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

impl Bits for bool {
    fn to_bits(self) -> u64 {
        self.into()
    }

    fn from_bits(bits: u64) -> Self {
        bits != 0
    }
}

impl<T> Bits for *mut T {
    fn to_bits(self) -> u64 {
        self.expose_provenance() as u64
    }

    fn from_bits(bits: u64) -> Self {
        std::ptr::with_exposed_provenance_mut(bits as usize)
    }
}

/// Methods that replace the value with a function of it and of their argument.
macro_rules! updates {
    ($value:ty: $($method:ident => $combine:expr),*) => {$(
        pub fn $method(&self, operand: $value, order: Ordering) -> $value {
            let Some(step) = self.step() else {
                return self.0.$method(operand, order);
            };
            let combine: fn($value, $value) -> $value = $combine;
            let change = |old| combine(Bits::from_bits(old), operand).to_bits();
            Bits::from_bits(step.update(order, change))
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$pointee:ident>)?, $value:ty) => {
        #[repr(transparent)]
        pub struct $name$(<$pointee>)?(real::$name$(<$pointee>)?);

        impl$(<$pointee>)? $name$(<$pointee>)? {
            pub const fn new(value: $value) -> Self {
                Self(real::$name::new(value))
            }

            fn step(&self) -> Option<Step> {
                let initial = || self.0.load(Ordering::Relaxed).to_bits();
                Step::on(self.0.as_ptr().addr(), initial)
            }

            pub fn load(&self, order: Ordering) -> $value {
                match self.step() {
                    Some(step) => Bits::from_bits(step.load(order)),
                    None => self.0.load(order),
                }
            }

            pub fn store(&self, value: $value, order: Ordering) {
                match self.step() {
                    Some(step) => step.store(value.to_bits(), order),
                    None => self.0.store(value, order),
                }
            }

            updates!($value: swap => |_, new| new);

            pub fn compare_exchange(
                &self,
                expected: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                let Some(step) = self.step() else {
                    return self.0.compare_exchange(expected, new, success, failure);
                };
                let outcome = step.exchange(expected.to_bits(), new.to_bits(), success, failure);
                outcome.map(Bits::from_bits).map_err(Bits::from_bits)
            }

            pub fn compare_exchange_weak(
                &self,
                expected: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(expected, new, success, failure)
            }

            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut old = self.load(failure);
                while let Some(new) = change(old) {
                    match self.compare_exchange(old, new, success, failure) {
                        Ok(old) => return Ok(old),
                        Err(other) => old = other,
                    }
                }
                Err(old)
            }
        }

        impl$(<$pointee>)? Default for $name$(<$pointee>)? {
            fn default() -> Self {
                Self(Default::default())
            }
        }

        impl$(<$pointee>)? From<$value> for $name$(<$pointee>)? {
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }

        impl$(<$pointee>)? std::fmt::Debug for $name$(<$pointee>)? {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

macro_rules! integers {
    ($($name:ident: $value:ty),*) => {$(
        atomic!($name, $value);

        impl $name {
            updates!($value:
                fetch_add => <$value>::wrapping_add,
                fetch_sub => <$value>::wrapping_sub,
                fetch_and => |old, operand| old & operand,
                fetch_or => |old, operand| old | operand,
                fetch_xor => |old, operand| old ^ operand,
                fetch_max => Ord::max,
                fetch_min => Ord::min
            );
        }

        impl Bits for $value {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

integers!(AtomicI32: i32, AtomicI64: i64, AtomicIsize: isize);
integers!(AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize);
atomic!(AtomicPtr<T>, *mut T);
atomic!(AtomicBool, bool);

impl AtomicBool {
    updates!(bool: fetch_and => |old, operand| old & operand, fetch_or => |old, operand| old | operand);
}

pub fn fence(order: Ordering) {
    if !execution::is_running() {
        real::fence(order);
    } else if trial::ordering(order) != Ordering::Relaxed {
        loom::sync::atomic::fence(order);
    }
}
