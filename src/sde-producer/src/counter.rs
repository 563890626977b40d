//! What an event is, and how it is read and written.

use crate::cells::Cells;
use crate::counting_set::CountingSet;
use crate::fault::{Fault, Result};
use crate::group::Group;
use crate::handle::{Handle, Kind};
use crate::number::{Number, Type};
use crate::recorder::{self, Quantile, Recorder};
use crate::slot::Slot;
use rpapi_sde_abi::{
    Callback, Closure, MODE_INSTANT, MODE_WRITABLE, OK, Properties, Reading, ValueType,
};
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64};

#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub(crate) instant: bool,
    writable: bool,
}

impl Mode {
    /// The mode of what libsde computes itself.
    pub(crate) const COMPUTED: Self = Self {
        instant: true,
        writable: false,
    };

    pub(crate) fn from_c(bits: c_int) -> Result<Self> {
        if bits & !(MODE_INSTANT | MODE_WRITABLE) != 0 {
            return Err(Fault::BadMode);
        }
        Ok(Self {
            instant: bits & MODE_INSTANT != 0,
            writable: bits & MODE_WRITABLE != 0,
        })
    }
}

pub(crate) struct Counter {
    pub(crate) handle: Handle,
    pub(crate) mode: Mode,
    pub(crate) content: Content,
    /// The one baseline of tools that use PAPI's interface, which has no cursors.
    pub(crate) shared_baseline: AtomicI64,
}

pub(crate) enum Content {
    Scalar(Type, Scalar),
    Group(Box<Group>),
    Recorder(Arc<Recorder>),
    /// Of the recorder with this handle.
    Quantile(Handle, Quantile),
    CountingSet(Box<CountingSet>),
}

/// Where a number comes from. The producer keeps what the pointers lead to valid until it has
/// unregistered the counter.
pub(crate) enum Scalar {
    Variable(NonNull<c_void>),
    Callback(Callback, *mut c_void),
    Closure(Box<OwnedClosure>),
    Created(Cells),
    RecordCount(Arc<Recorder>),
}

pub(crate) struct OwnedClosure(pub(crate) Closure);

impl Drop for OwnedClosure {
    fn drop(&mut self) {
        // SAFETY: the closure is ours, and this is its last use.
        unsafe { (self.0.release)(self.0.parameter) }
    }
}

/// A reader's idea of where delta counters started.
pub(crate) trait Baselines {
    /// The baseline of `counter`, whose bits are `now`.
    fn of(&mut self, counter: &Counter, now: i64) -> Result<i64>;

    /// The [`crate::group::clock`] when the baselines below the group `counter` were taken.
    fn taken_at(&mut self, counter: &Counter) -> u64;
}

impl Content {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Scalar(_, Scalar::Created(_)) => Kind::Created,
            Self::Recorder(_) => Kind::Recorder,
            Self::CountingSet(_) => Kind::CountingSet,
            _ => Kind::Passive,
        }
    }
}

impl Counter {
    pub(crate) fn is_number(&self) -> bool {
        matches!(self.content, Content::Scalar(..) | Content::Group(_))
    }

    #[inline]
    pub(crate) fn number(&self, baselines: &mut impl Baselines) -> Result<Number> {
        match &self.content {
            Content::Scalar(r#type, scalar) => {
                let bits = scalar.load(*r#type)?;
                if self.mode.instant {
                    return Ok(r#type.decode(bits));
                }
                Ok(r#type.difference(bits, baselines.of(self, bits)?))
            }
            Content::Group(group) => group.evaluate(baselines.taken_at(self), baselines),
            _ => Err(Fault::NotANumber),
        }
    }

    #[inline]
    pub(crate) fn read(&self, baselines: &mut impl Baselines) -> Result<Reading> {
        if self.is_number() {
            self.number(baselines).map(Reading::from)
        } else {
            self.copy()
        }
    }

    #[inline(never)]
    fn copy(&self) -> Result<Reading> {
        let copy = match &self.content {
            Content::Quantile(recorder, quantile) => recorder::copy_quantile(*recorder, *quantile)?,
            _ => match &Slot::lock(self.handle)?.content {
                Content::Recorder(recorder) => recorder.copy_all()?.into_raw(),
                Content::CountingSet(set) => set.copy_to_list()?,
                _ => return Err(Fault::BadHandle),
            },
        };
        Ok(Reading {
            bits: copy.expose_provenance() as i64,
            value_type: ValueType::Address,
        })
    }

    pub(crate) fn write(&self, value: i64) -> Result<()> {
        match &self.content {
            _ if !self.mode.writable => return Err(Fault::ReadOnly),
            Content::Scalar(_, Scalar::Created(cells)) => cells.set(value),
            Content::Scalar(r#type, Scalar::Variable(address)) => {
                // SAFETY: the variable is valid while the counter is in use, and was offered for writing.
                unsafe { store(address.as_ptr(), *r#type, r#type.encode(value)?) }
            }
            _ => return Err(Fault::ReadOnly),
        }
        Ok(())
    }

    pub(crate) fn properties(&self) -> Result<Properties> {
        let gauge = |value_type| Properties {
            value_type,
            instant: true,
            ..Properties::default()
        };
        Ok(match &self.content {
            Content::Scalar(r#type, scalar) => Properties {
                value_type: if r#type.is_floating() {
                    ValueType::Double
                } else {
                    ValueType::Integer
                },
                instant: self.mode.instant,
                subtractable: *r#type != Type::Int,
                writable: self.mode.writable
                    && matches!(scalar, Scalar::Variable(_) | Scalar::Created(_)),
                reports_changes: matches!(scalar, Scalar::Created(_)),
                calls_back: matches!(scalar, Scalar::Callback(..)),
            },
            Content::Group(group) => {
                let mut properties = gauge(ValueType::Integer);
                group.for_each_member(|member| {
                    let member = member.properties()?;
                    properties.instant &= member.instant;
                    properties.calls_back |= member.calls_back;
                    if member.value_type == ValueType::Double {
                        properties.value_type = ValueType::Double;
                    }
                    Ok(())
                })?;
                properties
            }
            _ => gauge(ValueType::Address),
        })
    }
}

impl Scalar {
    #[inline]
    fn load(&self, r#type: Type) -> Result<i64> {
        Ok(match self {
            // SAFETY: the variable is valid while the counter is in use.
            Self::Variable(address) => unsafe { load(address.as_ptr(), r#type) },
            // SAFETY: so are the callback and its parameter.
            Self::Callback(callback, parameter) => unsafe { callback(*parameter) },
            Self::Closure(owned) => {
                let (closure, mut bits) = (&owned.0, 0);
                // SAFETY: the closure has not been released.
                if unsafe { (closure.call)(closure.parameter, &mut bits) } != OK {
                    return Err(Fault::Panicked);
                }
                bits
            }
            Self::Created(cells) => cells.sum(),
            Self::RecordCount(recorder) => recorder.len() as i64,
        })
    }
}

/// Loads a variable in one access, unless it lies in a packed structure.
///
/// # Safety
/// `address` holds a value of the type.
#[inline]
unsafe fn load(address: *mut c_void, r#type: Type) -> i64 {
    let (wide, narrow) = (address.cast::<i64>(), address.cast::<i32>());
    // SAFETY: each access has the variable's size, and the atomic ones are aligned.
    unsafe {
        match r#type.is_wide() {
            true if wide.is_aligned() => AtomicI64::from_ptr(wide).load(Relaxed),
            true => wide.read_unaligned(),
            false if narrow.is_aligned() => AtomicI32::from_ptr(narrow).load(Relaxed).into(),
            false => narrow.read_unaligned().into(),
        }
    }
}

/// # Safety
/// `address` holds a writable value of the type.
unsafe fn store(address: *mut c_void, r#type: Type, bits: i64) {
    let (wide, narrow) = (address.cast::<i64>(), address.cast::<i32>());
    // SAFETY: as in `load`.
    unsafe {
        match r#type.is_wide() {
            true if wide.is_aligned() => AtomicI64::from_ptr(wide).store(bits, Relaxed),
            true => wide.write_unaligned(bits),
            false if narrow.is_aligned() => AtomicI32::from_ptr(narrow).store(bits as i32, Relaxed),
            false => narrow.write_unaligned(bits as i32),
        }
    }
}
