//! Random tests repeat. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more cases or for others.

use proptest::test_runner::{Config, RngSeed};

pub fn config(seed: u64, cases: u32) -> Config {
    let default = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { default.cases } else { cases },
        rng_seed: if default.rng_seed == RngSeed::Random {
            RngSeed::Fixed(seed)
        } else {
            default.rng_seed
        },
        failure_persistence: None,
        max_shrink_iters: 1500,
        ..default
    }
}
