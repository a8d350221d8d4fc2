use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;

/// Millionths of the site's currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Money(pub u64);

impl Money {
    pub const UNIT: u64 = 1_000_000;
    /// In whole units: the most that a price, a cap or a budget may be.
    const MOST: f64 = 1e12;

    pub fn from_units(units: f64) -> Option<Self> {
        (0.0..=Self::MOST)
            .contains(&units)
            .then_some(Self((units * Self::UNIT as f64 + 0.5) as u64))
    }

    pub fn as_units(self) -> f64 {
        self.0 as f64 / Self::UNIT as f64
    }

    pub fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }
}

impl Add for Money {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self(0), Add::add)
    }
}

impl FromStr for Money {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text.trim().bytes().all(|it| it.is_ascii_digit() || it == b'.');
        let units = text.trim().parse().ok().filter(|_| is_plain);
        units.and_then(Self::from_units).ok_or("it must be a number up to 10^12, as in 12.50")
    }
}

impl fmt::Display for Money {
    /// To the hundredth, unless that would show something as nothing.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.saturating_add(5000) / 10_000 {
            0 if self.0 > 0 => f.pad(format!("0.{:06}", self.0).trim_end_matches('0')),
            hundredths => f.pad(&format!("{}.{:02}", hundredths / 100, hundredths % 100)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_and_shown_as_people_write_them() {
        let shown = |text: &str| text.parse::<Money>().map(|it| it.to_string()).ok();
        assert_eq!(shown(" 12.5").as_deref(), Some("12.50"));
        assert_eq!(shown("0.995").as_deref(), Some("1.00"));
        assert_eq!(shown("0.0012").as_deref(), Some("0.0012"));
        assert_eq!(shown("0").as_deref(), Some("0.00"));
        for wrong in ["", "-1", "1e3", "NaN", "1,5", "$4", "9999999999999"] {
            assert_eq!(shown(wrong), None, "{wrong}");
        }
    }
}
