//! Which points to try next. A point is a place among each setting's values.

use std::collections::BTreeSet;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

pub(super) type Point = Vec<usize>;

pub(super) struct Grid {
    sizes: Vec<usize>,
    given: BTreeSet<Point>,
    random: ChaCha8Rng,
}

impl Grid {
    pub fn new(sizes: Vec<usize>, seed: u64) -> Self {
        Self { sizes, given: BTreeSet::new(), random: ChaCha8Rng::seed_from_u64(seed) }
    }

    /// One that has not been given yet: the nearest to `best` along one setting, or else any.
    pub fn next(&mut self, best: Option<&Point>) -> Option<Point> {
        let point = best.and_then(|best| self.near(best)).or_else(|| self.anywhere())?;
        self.given.insert(point.clone());
        Some(point)
    }

    fn near(&self, best: &Point) -> Option<Point> {
        let steps = [1, -1, 2, -2, 4, -4].into_iter();
        let moves = steps.flat_map(|step| (0..best.len()).map(move |setting| (setting, step)));
        let mut points = moves.filter_map(|(setting, step)| {
            let mut point = best.clone();
            point[setting] =
                best[setting].checked_add_signed(step).filter(|it| *it < self.sizes[setting])?;
            Some(point)
        });
        points.find(|point| !self.given.contains(point))
    }

    fn anywhere(&mut self) -> Option<Point> {
        let mut point: Point =
            self.sizes.iter().map(|size| self.random.random_range(0..*size)).collect();
        // Counting on from there, as an odometer does, finds one if any is left.
        for _ in 0..=self.given.len() {
            if !self.given.contains(&point) {
                return Some(point);
            }
            for (place, size) in point.iter_mut().zip(&self.sizes) {
                *place = (*place + 1) % size;
                if *place > 0 {
                    break;
                }
            }
        }
        None
    }
}
