//! Latency samples, kept to three digits in a fixed amount of memory.

use std::time::Duration;

use hdrhistogram::Histogram;

use super::outcome::{Bucket, Latency};

const BUCKETS: u32 = 32;

/// Nanoseconds.
#[derive(Clone)]
pub struct Samples(Histogram<u64>);

impl Samples {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(Histogram::new_with_max(Duration::from_mins(10).as_nanos() as u64, 3)?))
    }

    #[inline]
    pub fn record(&mut self, time: Duration) {
        self.0.saturating_record(time.as_nanos() as u64);
    }

    /// Moves every sample of `other` here.
    pub fn take_from(&mut self, other: &mut Self) {
        // Both have the same range, so that this cannot fail.
        self.0.add(&other.0).ok();
        other.0.reset();
    }

    pub fn latency(&self) -> Option<Latency> {
        let at = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        (!self.0.is_empty()).then(|| Latency {
            min_us: at(0.0),
            mean_us: self.0.mean().round() / 1000.0,
            p50_us: at(0.5),
            p90_us: at(0.9),
            p99_us: at(0.99),
            p999_us: at(0.999),
            max_us: at(1.0),
        })
    }

    /// From the least sample to the greatest, each a constant factor wider than the last.
    pub fn buckets(&self) -> Vec<Bucket> {
        let (least, most) = (self.0.min().max(1) as f64, self.0.max() as f64);
        let limit = |step: u32| (least * (most / least).powf(f64::from(step) / f64::from(BUCKETS))).round();
        let mut limits: Vec<_> = (1..=BUCKETS).map(limit).filter(|_| !self.0.is_empty()).collect();
        limits.dedup();
        let mut counts = vec![0; limits.len()];
        for value in self.0.iter_recorded() {
            let index = limits.partition_point(|&limit| limit < value.value_iterated_to() as f64);
            counts[index.min(limits.len() - 1)] += value.count_at_value();
        }
        limits
            .into_iter()
            .zip(counts)
            .map(|(limit, count)| Bucket { up_to_us: limit / 1000.0, count })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn percentiles_agree_with_sorting(mut times in prop::collection::vec(0..5_000_000_u64, 1..400)) {
            let mut samples = Samples::new().unwrap();
            for &time in &times {
                samples.record(Duration::from_nanos(time));
            }
            times.sort_unstable();
            let latency = samples.latency().unwrap();
            for (found, share) in [(latency.p50_us, 0.5), (latency.p99_us, 0.99), (latency.max_us, 1.0)] {
                let exact = times[(times.len() as f64 * share).ceil() as usize - 1] as f64 / 1000.0;
                prop_assert!((found - exact).abs() <= exact / 1000.0);
            }
            prop_assert_eq!(samples.buckets().iter().map(|bucket| bucket.count).sum::<u64>(), times.len() as u64);
        }
    }
}
