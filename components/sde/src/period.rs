//! The adaptive period at which counters are polled. It settles where a counter takes ten to
//! thirty ticks to grow by its threshold.

#![forbid(unsafe_code)]

use std::time::Duration;

pub(crate) const SHORTEST: Duration = Duration::from_micros(100);
const LONGEST: Duration = Duration::from_millis(100);
/// The fourth root of 3: four steps cross the band in which the period is left alone.
const STEP: f64 = 1.316_074_012_952_492_4;

/// The period after a tick, given each counter's growth since the last as a share of its threshold.
pub(crate) fn next(period: Duration, shares: &[f64]) -> Duration {
    let next = if shares.iter().any(|&share| share > 1.0 / 10.0) {
        period.div_f64(STEP)
    } else if shares.iter().any(|&share| share < 1.0 / 30.0) {
        period.mul_f64(STEP)
    } else {
        period
    };
    next.clamp(SHORTEST, LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    #[test]
    fn four_steps_are_a_factor_of_three() {
        let after = |share| (0..4).fold(3 * MILLISECOND, |period, _| next(period, &[share]));
        assert!(after(0.11).abs_diff(MILLISECOND).as_nanos() < 10);
        assert!(after(0.03).abs_diff(9 * MILLISECOND).as_nanos() < 10);
    }

    #[test]
    fn the_band_and_its_edges_change_nothing() {
        for share in [1.0 / 30.0, 0.05, 1.0 / 10.0, f64::NAN] {
            assert_eq!(next(MILLISECOND, &[share]), MILLISECOND);
        }
        assert_eq!(next(MILLISECOND, &[]), MILLISECOND);
    }

    #[test]
    fn speeding_up_wins() {
        assert!(next(MILLISECOND, &[0.0, 0.2, 0.0]) < MILLISECOND);
        assert!(next(MILLISECOND, &[0.05, 0.0]) > MILLISECOND);
    }

    #[test]
    fn the_period_stays_within_its_limits() {
        assert_eq!(next(SHORTEST, &[1e9]), Duration::from_micros(100));
        assert_eq!(
            (0..99).fold(SHORTEST, |period, _| next(period, &[-1.0])),
            Duration::from_millis(100)
        );
    }

    #[test]
    fn a_steady_counter_is_seen_ten_to_thirty_times_a_crossing() {
        for crossing in [5, 50, 500].map(Duration::from_millis) {
            for start in [SHORTEST, LONGEST] {
                let settled = (0..40).fold(start, |period, _| {
                    next(period, &[period.div_duration_f64(crossing)])
                });
                assert!(
                    (crossing / 30..=crossing / 10).contains(&settled),
                    "{settled:?}"
                );
            }
        }
    }
}
