//! Statistics that a few wild values do not move.

/// Makes the median absolute deviation of a normal distribution its standard deviation.
const MAD_TO_SIGMA: f64 = 1.4826;
/// Is added before a logarithm is taken, so that nothing at all is still a finite way off.
const OFFSET: f64 = 10.0;
/// Iglewicz and Hoaglin's bound for an outlier.
pub const OUTLYING: f64 = 3.5;

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// What is usual in a group. It goes by ratios, as rates and run times do.
#[derive(Clone, Copy, Debug)]
pub struct Norm {
    pub median: f64,
    pub count: usize,
    /// Of the logarithms.
    spread: f64,
}

impl Norm {
    /// A small group can be alike by chance, so it counts as spread by `least_spread` at least.
    pub fn of(values: &[f64], least_spread: f64) -> Option<Self> {
        let middle = median(values.iter().copied())?;
        let deviation = median(values.iter().map(|it| distance(*it, middle).abs()))?;
        let spread = (deviation * MAD_TO_SIGMA).max(least_spread);
        Some(Self { median: middle, count: values.len(), spread })
    }

    /// How many deviations the value is under the median.
    pub fn shortfall(&self, value: f64) -> f64 {
        distance(self.median, value) / self.spread
    }
}

fn distance(one: f64, other: f64) -> f64 {
    ((one + OFFSET) / (other + OFFSET)).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outliers_move_neither_the_middle_nor_the_spread() {
        assert_eq!([median([]), median([3.0]), median([4.0, 1.0])], [None, Some(3.0), Some(2.5)]);
        let norm = Norm::of(&[0.0, 950.0, 1000.0, 1050.0, 1e9], 0.1).unwrap();
        assert_eq!(norm.median, 1000.0);
        assert!(norm.shortfall(500.0) > OUTLYING && norm.shortfall(800.0) < OUTLYING);
    }

    #[test]
    fn a_wide_group_has_no_outlier_at_half() {
        let norm = Norm::of(&[400.0, 600.0, 1000.0, 1500.0, 2500.0], 0.1).unwrap();
        assert!(norm.shortfall(400.0) < OUTLYING);
    }
}
