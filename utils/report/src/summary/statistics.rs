//! Numbers and statistics, as they grow during a merge and as they are stored.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Value;

/// NaN stands for unknown, which is `null` in JSON.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number(pub(crate) f64);

impl Default for Number {
    fn default() -> Self {
        Self(f64::NAN)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::computed(self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or_else(Self::default, Self))
    }
}

/// How a value differs between the ranks, or the threads, that have it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(into = "StoredSpread", from = "StoredSpread")]
pub(crate) struct Spread {
    pub(crate) count: u32,
    pub(crate) min_rank: u32,
    pub(crate) max_rank: u32,
    pub(crate) min: f64,
    pub(crate) max: f64,
    sum: f64,
}

/// A [`Spread`] in JSON.
#[derive(Serialize, Deserialize)]
struct StoredSpread {
    /// How many ranks or threads have a value.
    count: u32,
    sum: Number,
    min: Number,
    #[serde(skip_deserializing)]
    mean: Number,
    max: Number,
    /// The maximum / the mean − 1, so that 1 is 100%.
    #[serde(skip_deserializing)]
    imbalance: Number,
    /// The ranks that have the minimum and the maximum.
    min_rank: u32,
    max_rank: u32,
}

impl Spread {
    /// Of equal extremes the lowest rank is named, in whichever order they come.
    pub(crate) fn add(&mut self, value: f64, rank: u32) {
        if !value.is_finite() {
            return;
        }
        if self.is_empty() || (value, rank) < (self.min, self.min_rank) {
            (self.min, self.min_rank) = (value, rank);
        }
        if self.is_empty() || (-value, rank) < (-self.max, self.max_rank) {
            (self.max, self.max_rank) = (value, rank);
        }
        self.sum += value;
        self.count = self.count.saturating_add(1);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// In another unit.
    pub(crate) fn scaled(self, factor: f64) -> Self {
        let [min, max, sum] = [self.min, self.max, self.sum].map(|it| it * factor);
        Self {
            min,
            max,
            sum,
            ..self
        }
    }

    pub(crate) fn mean(&self) -> f64 {
        // Rounding must not make an imbalance out of equal values.
        if self.min == self.max && !self.is_empty() {
            return self.min;
        }
        self.sum / f64::from(self.count)
    }

    /// By what share of the mean the maximum exceeds it. Negative values have none.
    pub(crate) fn imbalance(&self) -> f64 {
        if self.is_empty() || self.min < 0.0 {
            f64::NAN
        } else if self.max == 0.0 {
            0.0
        } else {
            self.max / self.mean() - 1.0
        }
    }
}

impl From<Spread> for StoredSpread {
    fn from(spread: Spread) -> Self {
        Self {
            count: spread.count,
            sum: Number(spread.sum),
            min: Number(spread.min),
            mean: Number(spread.mean()),
            max: Number(spread.max),
            imbalance: Number(spread.imbalance()),
            min_rank: spread.min_rank,
            max_rank: spread.max_rank,
        }
    }
}

impl From<StoredSpread> for Spread {
    fn from(stored: StoredSpread) -> Self {
        Self {
            count: stored.count,
            min_rank: stored.min_rank,
            max_rank: stored.max_rank,
            min: stored.min.0,
            max: stored.max.0,
            sum: stored.sum.0,
        }
    }
}

/// The values of the ranks in one bin of a plot.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "StoredPoint", from = "StoredPoint")]
pub(crate) struct Point {
    min: f64,
    max: f64,
    sum: f64,
    count: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPoint {
    One(Number),
    /// The minimum, the mean and the maximum.
    Range([Number; 3]),
}

impl Point {
    pub(crate) const NONE: Self = Self {
        min: f64::NAN,
        max: f64::NAN,
        sum: 0.0,
        count: 0.0,
    };

    pub(crate) fn of(value: f64) -> Self {
        Self {
            min: value,
            max: value,
            sum: value,
            count: 1.0,
        }
    }

    /// The minimum, the mean and the maximum.
    pub(crate) fn range(self) -> [f64; 3] {
        [self.min, self.sum / self.count, self.max]
    }

    pub(crate) fn join(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            sum: self.sum + other.sum,
            count: self.count + other.count,
        }
    }
}

impl From<Point> for StoredPoint {
    fn from(point: Point) -> Self {
        if point.min < point.max {
            Self::Range(point.range().map(Number))
        } else {
            Self::One(Number(point.min))
        }
    }
}

/// A stored summary is never merged further, so the count of a point does not matter.
impl From<StoredPoint> for Point {
    fn from(stored: StoredPoint) -> Self {
        match stored {
            StoredPoint::One(value) => Self::of(value.0),
            StoredPoint::Range([min, mean, max]) => Self {
                min: min.0,
                max: max.0,
                ..Self::of(mean.0)
            },
        }
    }
}
