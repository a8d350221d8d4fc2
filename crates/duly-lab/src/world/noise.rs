//! Randomness that depends only on the seed and on what it is for.

#[derive(Clone, Copy, Default)]
pub struct Noise(pub u64);

impl Noise {
    /// Another stream, by SplitMix64's finaliser.
    pub fn of(self, purpose: u64) -> Self {
        let mut bits = (self.0 ^ purpose).wrapping_add(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ (bits >> 31))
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
