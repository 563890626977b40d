//! The quick path: the owner of a running set reads its counters without a system call.
//!
//! Every instruction here is one that the measured program executes and counts. When a function
//! returns false the caller takes the ordinary path, which also brings the control up to date.

#![forbid(unsafe_code)]

use super::slot::{QuickClaim, QuickLane};
use super::{SetHandle, Values};
use crate::{Error, Result};

#[inline(always)]
fn with_lane(handle: SetHandle, f: impl FnOnce(QuickLane<'_>) -> bool) -> bool {
    QuickClaim::of(handle).is_some_and(|mut claim| f(claim.lane()))
}

#[inline(always)]
pub(super) fn read(handle: SetHandle, values: &mut impl Values) -> bool {
    with_lane(
        handle,
        |QuickLane {
             control, baseline, ..
         }| {
            values
                .room(baseline.len())
                .is_ok_and(|values| control.quick_read(values, baseline))
        },
    )
}

#[inline(always)]
pub(super) fn accumulate(handle: SetHandle, totals: &mut impl Values) -> bool {
    with_lane(
        handle,
        |QuickLane {
             control, baseline, ..
         }| {
            totals
                .room(baseline.len())
                .is_ok_and(|totals| control.quick_accumulate(totals, baseline))
        },
    )
}

#[inline(always)]
pub(super) fn reset(handle: SetHandle) -> bool {
    with_lane(handle, |lane| lane.control.quick_raw(lane.baseline))
}

/// The last act of a start, once everything else is in place.
#[inline(always)]
pub(super) fn switch_on(mut claim: QuickClaim) -> Result<()> {
    match claim.lane().control.switch_on() {
        Ok(()) => Ok(()),
        Err(error) => Err(undo_start(claim, error)),
    }
}

#[cold]
#[inline(never)]
fn undo_start(claim: QuickClaim, error: Error) -> Error {
    claim.into_claim().undo_start(0);
    error
}

/// The first act of a stop. The set stays claimed for the rest.
#[inline(always)]
pub(super) fn switch_off(handle: SetHandle) -> Option<QuickClaim> {
    let mut claim = QuickClaim::of(handle)?;
    claim.lane().control.switch_off();
    Some(claim)
}
