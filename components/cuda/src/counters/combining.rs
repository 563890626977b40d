//! How the values of the intervals between reads make the value of the whole.
//!
//! CUPTI gives a value for each interval. The aim is that reading changes nothing: the result is
//! what one interval from the start to the stop would have given.

#![forbid(unsafe_code)]

use rpapi_engine::Meaning;

use super::chip::Kind;

const DURATION: &str = "gpu__time_duration.sum";
/// The relative error that thousands of intervals may add up to.
const ROUNDING_ERROR: f64 = 1e-12;
/// NVIDIA lists these among the counters, but they are readings of a clock.
const MOMENTS: [&str; 2] = ["gpu__time_start", "gpu__time_end"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// Integers that add. A statistic is taken over a unit's instances and not over time, so this
    /// holds for a minimum and a maximum too, while the same instance has it in each interval.
    Count,
    /// Fractions that add, such as the mean count of an SM.
    Amount,
    /// A quotient. Intervals are weighted by a metric in proportion to its divisor, which needs no
    /// further counter.
    Mean { weight: String },
    /// A constant, a moment, or a quotient whose divisor is not known.
    Latest,
}

/// The value of the intervals so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Total {
    count: i64,
    value: f64,
    /// NaN if `value` is that of an interval without a weight.
    weight: f64,
}

impl Rule {
    pub(super) fn of(
        (base, kind): (&str, Kind),
        statistic: &str,
        sub_metric: &str,
        has_counter: impl Fn(&str) -> bool,
    ) -> Self {
        let by = |weight: String| Self::Mean { weight };
        let by_counter = |counter: Option<String>| match counter {
            Some(counter) if has_counter(&counter) => by(counter + ".sum"),
            _ => Self::Latest,
        };
        let cycles = |state| Some(format!("{}__cycles_{state}", unit_of(base)?));
        let by_time = || match is_of_link(base) {
            true => by_counter(cycles("elapsed")),
            false => by(DURATION.into()),
        };
        match (kind, sub_metric) {
            (Kind::Ratio, _) if statistic == "max_rate" => Self::Latest,
            (Kind::Ratio, _) => by_counter(divisor_of(base)),
            (Kind::Throughput, ".pct_of_peak_sustained_active") => by_counter(cycles("active")),
            (Kind::Throughput, _) => by_time(),
            _ if MOMENTS.contains(&base) => Self::Latest,
            (_, "") if statistic == "avg" => Self::Amount,
            (_, "") => Self::Count,
            (_, ".peak_sustained_active" | ".peak_sustained_elapsed") => Self::Amount,
            (_, ".per_cycle_active" | ".pct_of_peak_sustained_active") => {
                by(format!("{base}.{statistic}.peak_sustained_active"))
            }
            (_, ".per_cycle_elapsed" | ".pct_of_peak_sustained_elapsed") => {
                by(format!("{base}.{statistic}.peak_sustained_elapsed"))
            }
            (_, rate) if rate.ends_with(".per_second") => by_time(),
            _ => Self::Latest,
        }
    }

    pub(super) fn weight(&self) -> Option<&String> {
        match self {
            Self::Mean { weight } => Some(weight),
            _ => None,
        }
    }

    pub(super) fn meaning(&self) -> Meaning {
        match self {
            Self::Count => Meaning::Count,
            Self::Amount => Meaning::FloatCount,
            Self::Mean { .. } | Self::Latest => Meaning::FloatLevel,
        }
    }
}

/// The part of the chip that counts a metric, such as `sm`.
fn unit_of(metric: &str) -> Option<&str> {
    metric.split_once("__")?.0.rsplit('.').next()
}

/// Whether it is a metric of PCIe, NVLink or C2C, which count for the whole device and not for a context.
pub(super) fn is_of_link(metric: &str) -> bool {
    matches!(unit_of(metric), Some("pcie" | "nvlrx" | "nvltx" | "ctc"))
}

/// The counter by which a ratio divides. CUPTI does not tell, but NVIDIA's names mostly do.
fn divisor_of(ratio: &str) -> Option<String> {
    let (unit, name) = ratio.split_once("__")?;
    let name = name.replacen("average_", "", 1);
    let divisor = if let Some(accesses) = name.strip_suffix("_hit_rate") {
        let plural = accesses.replacen("sector", "sectors", 1);
        plural.replacen("request", "requests", 1)
    } else if name.contains("sectors_per_request") {
        name.replacen("sectors_per_request", "requests", 1)
    } else {
        match name.split_once("_per_").map(|(_, divisor)| divisor) {
            Some("warp_active") => "warps_active",
            Some("warp") => "warps_launched",
            Some(divisor) => divisor,
            None if name.starts_with("warp_latency") => "warps_launched",
            None => return None,
        }
        .into()
    };
    Some(format!("{unit}__{divisor}"))
}

impl Total {
    /// Takes in one more interval. `None` means that there is no right value any more.
    pub(super) fn add(&mut self, rule: &Rule, value: f64, weight: f64) -> Option<()> {
        if rule.weight().is_some() && weight == 0.0 && (value == 0.0 || value.is_nan()) {
            // Nothing happened, so this interval is 0 / 0.
            return Some(());
        }
        (value.is_finite() && value >= 0.0).then_some(())?;
        match rule {
            Rule::Count => self.count = self.count.wrapping_add(value.round() as i64),
            Rule::Amount => self.value += value,
            Rule::Latest => self.value = value,
            Rule::Mean { .. } if weight.is_finite() && weight > 0.0 => {
                self.weight += weight;
                self.value += (value - self.value) * (weight / self.weight);
            }
            Rule::Mean { .. } if self.weight == 0.0 => {
                (self.value, self.weight) = (value, f64::NAN)
            }
            Rule::Mean { .. } => return None,
        }
        self.value.is_finite().then_some(())
    }

    /// The raw value, as the engine takes it.
    pub(super) fn raw(&self, rule: &Rule) -> i64 {
        let whole = self.value.round();
        let value = match rule {
            Rule::Count => return self.count,
            // C gets the integer part, so 25 must not come out as 24.999999999999996.
            _ if (self.value - whole).abs() <= whole * ROUNDING_ERROR => whole,
            _ => self.value,
        };
        value.to_bits().cast_signed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn combined(rule: &Rule, intervals: &[(f64, f64)]) -> Option<f64> {
        let mut total = Total::default();
        for &(value, weight) in intervals {
            total.add(rule, value, weight)?;
        }
        Some(match rule {
            Rule::Count => total.raw(rule) as f64,
            _ => f64::from_bits(total.raw(rule).cast_unsigned()),
        })
    }

    fn mean() -> Rule {
        Rule::Mean {
            weight: DURATION.into(),
        }
    }

    #[test]
    fn counts_and_means_over_instances_add() {
        let intervals = [(3.0, 0.0), (0.0, 0.0), (4.25, 0.0)];
        assert_eq!(combined(&Rule::Count, &intervals), Some(7.0));
        assert_eq!(combined(&Rule::Amount, &intervals), Some(7.25));
        assert_eq!(combined(&Rule::Latest, &intervals), Some(4.25));
    }

    #[test]
    fn a_ratio_is_that_of_the_whole() {
        // 9 hits of 10, then no access, then 6 hits of 30.
        let intervals = [(90.0, 10.0), (f64::NAN, 0.0), (20.0, 30.0), (0.0, 0.0)];
        assert_eq!(combined(&mean(), &intervals), Some(100.0 * 15.0 / 40.0));
        assert_eq!(combined(&mean(), &[(80.0, 5.0), (0.0, 15.0)]), Some(20.0));
    }

    #[test]
    fn a_whole_result_is_not_just_under_its_integer() {
        let intervals = [(90.0, 100.0), (100.0 * 160.0 / 900.0, 900.0)];
        assert_eq!(combined(&mean(), &intervals), Some(25.0));
        assert_eq!(combined(&Rule::Amount, &[(0.1, 0.0); 10]), Some(1.0));
    }

    #[test]
    fn an_interval_without_a_weight_stands_only_alone() {
        let (weightless, weighted) = ((2.5, f64::NAN), (1.0, 1.0));
        assert_eq!(combined(&mean(), &[weightless, (0.0, 0.0)]), Some(2.5));
        assert_eq!(combined(&mean(), &[weightless, weighted]), None);
        assert_eq!(combined(&mean(), &[weighted, weightless]), None);
    }

    #[test]
    fn what_is_not_a_number_is_no_value() {
        for rule in [Rule::Count, Rule::Amount, Rule::Latest, mean()] {
            for value in [f64::NAN, f64::INFINITY, -1.0] {
                assert_eq!(combined(&rule, &[(value, 1.0)]), None, "{rule:?} {value}");
            }
        }
    }
}
