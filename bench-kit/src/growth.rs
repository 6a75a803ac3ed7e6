//! Estimates how a pass's time grows with the size of a module.
//!
//! Modules are put in size classes, each four times as wide as the last. A line is fitted by least squares through the
//! logarithms of the classes' mean sizes and mean times. Its slope is the exponent `k` in `time = c * size^k`: 1 for a
//! linear pass and 2 for a quadratic one.
//!
//! Most shaders are small, and on those a pass's fixed costs hide its growth. So the fit gives each class the same
//! weight, however many modules it has, and uses only as many of the largest classes as span [`LEAST_SPAN`].

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

const CLASS_RATIO: usize = 4;

/// Over a narrower ratio of sizes than this, what the modules hold matters more than how large they are.
pub(crate) const LEAST_SPAN: f64 = 10.0;

/// The totals over the modules whose sizes are in a range.
pub(crate) struct SizeClass {
    pub(crate) sizes: RangeInclusive<usize>,
    pub(crate) modules: usize,
    pub(crate) instructions: usize,
    pub(crate) time: Duration,
}

impl SizeClass {
    fn mean_size(&self) -> f64 {
        self.instructions as f64 / self.modules as f64
    }

    fn mean_seconds(&self) -> f64 {
        self.time.as_secs_f64() / self.modules as f64
    }
}

/// The classes that these sizes and times fall in, smallest first. An empty module is in none.
pub(crate) fn size_classes(modules: impl IntoIterator<Item = (usize, Duration)>) -> Vec<SizeClass> {
    let mut classes = BTreeMap::new();
    for (size, time) in modules {
        let Some(power) = size.checked_ilog(CLASS_RATIO) else { continue };
        let least = CLASS_RATIO.pow(power);
        let sizes = least..=least * CLASS_RATIO - 1;
        let empty = SizeClass { sizes, modules: 0, instructions: 0, time: Duration::ZERO };
        let class = classes.entry(power).or_insert(empty);
        class.modules += 1;
        class.instructions += size;
        class.time += time;
    }
    classes.into_values().collect()
}

/// The fitted exponent, or `None` if the classes that the clock could time span less than [`LEAST_SPAN`].
pub(crate) fn exponent(classes: &[SizeClass]) -> Option<f64> {
    let timed: Vec<_> = classes.iter().filter(|class| !class.time.is_zero()).collect();
    let largest = timed.last()?.mean_size();
    let first = timed.iter().rposition(|class| class.mean_size() * LEAST_SPAN <= largest)?;
    let points: Vec<_> =
        timed[first..].iter().map(|it| (it.mean_size().ln(), it.mean_seconds().ln())).collect();
    let mean_x = points.iter().map(|(x, _)| x).sum::<f64>() / points.len() as f64;
    let covariance: f64 = points.iter().map(|(x, y)| (x - mean_x) * y).sum();
    let variance: f64 = points.iter().map(|(x, _)| (x - mean_x).powi(2)).sum();
    Some(covariance / variance)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(sizes: &[usize], nanoseconds: fn(u64) -> u64) -> Option<String> {
        let modules = sizes.iter().map(|&size| (size, Duration::from_nanos(nanoseconds(size as u64))));
        exponent(&size_classes(modules)).map(|exponent| format!("{exponent:.2}"))
    }

    #[test]
    fn finds_the_exponent_of_a_power_law() {
        let sizes = [3000, 0, 10, 10, 200];
        assert_eq!(fit(&sizes, |size| 7 * size).unwrap(), "1.00");
        assert_eq!(fit(&sizes, |size| 7 * size * size).unwrap(), "2.00");
    }

    #[test]
    fn a_fixed_cost_does_not_hide_the_growth() {
        assert_eq!(fit(&[2, 10, 500, 2000, 8000], |size| 1000 + size * size).unwrap(), "2.00");
    }

    #[test]
    fn many_small_modules_weigh_no_more_than_one() {
        let time = |size| 500 + size * size;
        let many = [[5; 100].as_slice(), &[20, 80]].concat();
        assert_eq!(fit(&many, time).unwrap(), fit(&[5, 20, 80], time).unwrap());
    }

    #[test]
    fn fits_nothing_to_too_little() {
        assert_eq!(fit(&[0], |_| 1), None);
        assert_eq!(fit(&[60, 70, 500], |size| size), None);
        assert_eq!(fit(&[10, 1000], |size| size / 100), None);
    }
}
