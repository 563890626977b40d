//! The four types of a counter, and arithmetic on their values.

#![forbid(unsafe_code)]

use crate::fault::{Fault, Result};
use rpapi_sde_abi::{Reading, ValueType};
use std::ffi::c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    LongLong,
    Int,
    Double,
    Float,
}

impl Type {
    pub(crate) fn from_c(code: c_int) -> Result<Self> {
        let types = [Self::LongLong, Self::Int, Self::Double, Self::Float];
        types
            .into_iter()
            .find(|&known| known as c_int == code)
            .ok_or(Fault::BadType)
    }

    pub(crate) fn is_floating(self) -> bool {
        matches!(self, Self::Double | Self::Float)
    }

    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::LongLong | Self::Double)
    }

    /// The value whose bits, in this type, are the low ones of `bits`.
    #[inline]
    pub(crate) fn decode(self, bits: i64) -> Number {
        self.difference(bits, 0)
    }

    /// The growth from `baseline` to `bits`. An integer may have wrapped around in between.
    #[inline]
    pub(crate) fn difference(self, bits: i64, baseline: i64) -> Number {
        let float = |bits: i64| f64::from(f32::from_bits(bits as u32));
        let double = |bits: i64| f64::from_bits(bits as u64);
        match self {
            Self::LongLong => Number::Integer(bits.wrapping_sub(baseline)),
            Self::Int => Number::Integer((bits.wrapping_sub(baseline) as i32).into()),
            Self::Double => Number::Double(double(bits) - double(baseline)),
            Self::Float => Number::Double(float(bits) - float(baseline)),
        }
    }

    /// The bits in this type of what a tool writes: an integer, or the bits of a double.
    pub(crate) fn encode(self, written: i64) -> Result<i64> {
        match self {
            Self::LongLong | Self::Double => Ok(written),
            Self::Int => i32::try_from(written)
                .map(i64::from)
                .map_err(|_| Fault::OutOfRange),
            Self::Float => Ok((f64::from_bits(written as u64) as f32).to_bits().into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i64),
    Double(f64),
}

impl Number {
    pub(crate) fn to_double(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Double(value) => value,
        }
    }
}

impl From<Number> for Reading {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(bits) => Self {
                bits,
                value_type: ValueType::Integer,
            },
            Number::Double(value) => Self {
                bits: value.to_bits() as i64,
                value_type: ValueType::Double,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_int_that_wraps_still_grows() {
        let (before, after) = (i64::from(i32::MAX - 1), i64::from(i32::MIN + 1));
        assert_eq!(Type::Int.difference(after, before), Number::Integer(3));
    }

    #[test]
    fn narrow_types_ignore_the_upper_half() {
        assert_eq!(Type::Int.decode(0x1234_ffff_fffd), Number::Integer(-3));
        assert_eq!(Type::Float.decode(0x1234_3fc0_0000), Number::Double(1.5));
    }

    #[test]
    fn a_write_must_fit() {
        assert_eq!(Type::Int.encode(1 << 31), Err(Fault::OutOfRange));
        assert_eq!(
            Type::Float.encode(1.5_f64.to_bits() as i64),
            Ok(0x3fc0_0000)
        );
    }
}
