//! Random kernels under random sets of features.

use fastrand::Rng;
use tepui_lower::{Features, Target, legalize};
use tepui_testing::seeds_or;

use super::programs::random_kernel;
use super::{ROUNDING_OTHERWISE, legalized};

/// A sparse, an even and a dense set.
fn feature_sets(rng: &mut Rng) -> [Features; 3] {
    let mut bits = || rng.u64(..);
    [bits() & bits() & bits(), bits(), bits() | bits() | bits()]
        .map(|bits| Features::from_bits_truncate(bits.into()) - ROUNDING_OTHERWISE)
}

#[test]
fn random_features_keep_the_results() {
    for seed in seeds_or(0..30) {
        let (kernel, input) = random_kernel(seed);
        let before = kernel.run(&kernel.module, &input);
        for features in feature_sets(&mut Rng::with_seed(seed)) {
            let after = kernel.run(&legalized(&kernel.module, features), &input);
            kernel.assert_keeps(
                &before,
                &after.bytes,
                &after.undefined,
                &format!("seed {seed}, with `{features}`"),
            );
        }
    }
}

#[test]
fn no_feature_changes_nothing() {
    for seed in seeds_or(0..40) {
        let mut module = random_kernel(seed).0.module;
        let before = module.to_string();
        assert!(!legalize(&mut module, &Target::default()).unwrap().changed(), "seed {seed}");
        assert_eq!(module.to_string(), before, "seed {seed}");
    }
}

/// The policy answers differently each time that it is asked, as no sane one would.
#[test]
fn any_policy_ends_and_keeps_the_results() {
    for seed in seeds_or(200..240) {
        let (kernel, input) = random_kernel(seed);
        let rng = std::sync::Mutex::new(Rng::with_seed(seed));
        let features = feature_sets(&mut rng.lock().unwrap())[1];
        let target = Target::new(features).with_max_lanes(4 + seed as u32 % 5).with_policy(|_, _, choice| {
            let mut rng = rng.lock().unwrap();
            choice.features = Features::from_bits_truncate(rng.u64(..).into()) - ROUNDING_OTHERWISE;
            choice.lanes = rng.u32(..8);
        });
        let mut module = kernel.module.clone();
        legalize(&mut module, &target).unwrap();
        module.validate().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let (before, after) = (kernel.run(&kernel.module, &input), kernel.run(&module, &input));
        kernel.assert_keeps(&before, &after.bytes, &after.undefined, &format!("seed {seed}"));
    }
}
