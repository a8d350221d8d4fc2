//! Randomness that depends only on the seed and on what it is for.

use duly_core::forecast::scramble;

#[derive(Clone, Copy, Default)]
pub struct Noise(pub u64);

impl Noise {
    /// Another stream.
    pub fn of(self, purpose: u64) -> Self {
        Self(scramble(self.0 ^ purpose))
    }

    /// From 0 to 1.
    pub fn uniform(self) -> f64 {
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Log-normal around 1.
    pub fn factor(self, spread: f64) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        (spread * radius * (std::f64::consts::TAU * self.of(0).uniform()).cos()).exp()
    }
}
