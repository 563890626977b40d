//! Statistics of repeated measurements.

/// At least one measurement, in ascending order.
pub(crate) struct Samples(Vec<i64>);

impl Samples {
    pub(crate) fn new(mut values: Vec<i64>) -> Self {
        assert!(!values.is_empty(), "statistics need a sample");
        values.sort_unstable();
        Self(values)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn min(&self) -> i64 {
        self.0[0]
    }

    pub(crate) fn max(&self) -> i64 {
        self.0[self.count() - 1]
    }

    pub(crate) fn mean(&self) -> f64 {
        self.0.iter().map(|&value| value as f64).sum::<f64>() / self.count() as f64
    }

    /// The sample standard deviation; zero for a single value.
    pub(crate) fn deviation(&self) -> f64 {
        let mean = self.mean();
        let squares = self.0.iter().map(|&value| (value as f64 - mean).powi(2));
        (squares.sum::<f64>() / (self.count() - 1).max(1) as f64).sqrt()
    }

    /// The least value that at least `percent` in a hundred do not exceed.
    pub(crate) fn percentile(&self, percent: usize) -> i64 {
        self.0[(self.count() * percent).div_ceil(100).saturating_sub(1)]
    }

    pub(crate) fn count_above(&self, limit: f64) -> usize {
        self.count() - self.0.partition_point(|&value| value as f64 <= limit)
    }

    /// The start and the number of values of each of `bins` equal ranges that cover them all.
    pub(crate) fn histogram(&self, bins: u32) -> impl Iterator<Item = (i64, usize)> {
        let width = (self.max() - self.min()) / i64::from(bins) + 1;
        let count_below = |limit| self.0.partition_point(|&value| value < limit);
        let starts = (0..bins).map(move |bin| self.min() + i64::from(bin) * width);
        starts.map(move |start| (start, count_below(start + width) - count_below(start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_of_known_values() {
        let samples = Samples::new(vec![9, 2, 4, 4, 5, 4, 5, 7]);
        assert_eq!((samples.min(), samples.max(), samples.mean()), (2, 9, 5.0));
        assert_eq!(samples.deviation(), (32.0_f64 / 7.0).sqrt());
        assert_eq!(
            [25, 50, 75, 99].map(|p| samples.percentile(p)),
            [4, 4, 5, 9]
        );
        assert_eq!([4.9, 5.0, 9.0].map(|l| samples.count_above(l)), [4, 2, 0]);
        assert_eq!(Vec::from_iter(samples.histogram(2)), [(2, 6), (6, 2)]);
    }

    #[test]
    fn one_value_is_enough() {
        let samples = Samples::new(vec![7]);
        assert_eq!((samples.deviation(), samples.percentile(25)), (0.0, 7));
        assert_eq!(Vec::from_iter(samples.histogram(2)), [(7, 1), (8, 0)]);
    }
}
