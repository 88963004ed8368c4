//! Each loop is compiled for several vector widths, and a run uses only the host's widest.

use std::process::Command;

use warpstep_isa::simd;

use crate::harness::Ran;

/// The modules that hold results to a reference.
const DIFFERENTIAL: [&str; 3] = ["hardware::", "random_accesses::", "random_programs::"];

/// A process chooses its width once, so the tests start themselves again for each other one.
#[test]
fn narrower_vectors_give_the_same_results() {
    if let Ok(bits) = std::env::var(simd::WIDTH_VARIABLE) {
        assert_eq!(simd::width().to_string(), bits);
        return;
    }
    for bits in simd::widths().into_iter().filter(|&bits| bits != simd::width()) {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        tests.args(DIFFERENTIAL).arg("vector_widths::").env(simd::WIDTH_VARIABLE, bits.to_string());
        let ran = Ran::from(tests.output().unwrap());
        assert_eq!(ran.status, Some(0), "with {bits} bits:\n{}{}", ran.stdout, ran.stderr);
        for module in DIFFERENTIAL {
            assert!(ran.stdout.contains(module), "{module} has no tests");
        }
    }
}
