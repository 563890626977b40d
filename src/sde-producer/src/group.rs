//! Groups: the sum, maximum or minimum of counters and other groups, each read in its own mode.

#![forbid(unsafe_code)]

use crate::counter::{Baselines, Counter};
use crate::fault::{Fault, Result};
use crate::handle::Handle;
use crate::number::Number;
use crate::slot::Slot;
use rpapi_os::sync::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// Bounds the stack that a read takes, which may be a signal handler's.
pub(crate) const MAX_DEPTH: usize = 16;

static CLOCK: AtomicU64 = AtomicU64::new(0);

/// Orders the taking of baselines against the loss of members.
pub(crate) fn clock() -> u64 {
    CLOCK.load(SeqCst)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Sum,
    Max,
    Min,
}

impl Operation {
    pub(crate) fn from_c(code: u32) -> Result<Self> {
        [Self::Sum, Self::Max, Self::Min]
            .get(code as usize)
            .copied()
            .ok_or(Fault::BadOperation)
    }

    fn apply(self, left: Number, right: Number) -> Number {
        if let (Number::Integer(left), Number::Integer(right)) = (left, right) {
            return Number::Integer(match self {
                Self::Sum => left.wrapping_add(right),
                Self::Max => left.max(right),
                Self::Min => left.min(right),
            });
        }
        let (left, right) = (left.to_double(), right.to_double());
        Number::Double(match self {
            Self::Sum => left + right,
            Self::Max => left.max(right),
            Self::Min => left.min(right),
        })
    }
}

/// Changed under its registry's lock, and read without one.
pub(crate) struct Group {
    pub(crate) operation: Operation,
    /// Handles. That of a member that was unregistered stays until another takes its position.
    members: boxcar::Vec<AtomicU64>,
    /// The [`clock`] after a member last took counts away with it.
    last_loss: AtomicU64,
}

impl Group {
    pub(crate) fn new(operation: Operation) -> Self {
        Self {
            operation,
            members: boxcar::Vec::new(),
            last_loss: AtomicU64::new(0),
        }
    }

    /// Adds a member, at a free position if there is one, and returns its position.
    pub(crate) fn add(&self, member: Handle, free: Option<usize>) -> usize {
        free.inspect(|&position| self.members[position].store(member.0, SeqCst))
            .unwrap_or_else(|| self.members.push(AtomicU64::new(member.0)))
    }

    /// Call before a delta member goes. What it counted since a reader's start cannot be known
    /// any more, so that reader gets an error instead of a sum that is too small.
    pub(crate) fn note_loss(&self) {
        self.last_loss.store(CLOCK.fetch_add(1, SeqCst) + 1, SeqCst);
    }

    pub(crate) fn for_each_member(
        &self,
        mut visit: impl FnMut(&Counter) -> Result<()>,
    ) -> Result<()> {
        for (_, handle) in &self.members {
            if let Some(member) = Slot::enter_handle(Handle(handle.load(SeqCst)))? {
                visit(&member)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn evaluate(&self, since: u64, baselines: &mut impl Baselines) -> Result<Number> {
        let mut result = None;
        self.for_each_member(|member| {
            let value = member.number(baselines)?;
            result = Some(result.map_or(value, |so_far| self.operation.apply(so_far, value)));
            Ok(())
        })?;
        if self.last_loss.load(SeqCst) > since {
            return Err(Fault::Gone);
        }
        Ok(result.unwrap_or(Number::Integer(0)))
    }
}
