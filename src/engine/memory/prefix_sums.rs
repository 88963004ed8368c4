//! A Fenwick tree: a growing list of numbers, and the sum of those before any place in it.

/// Entry `n - 1` has the sum of the `n & -n` numbers that end with the `n`th.
#[derive(Clone, Default)]
pub(super) struct PrefixSums(Vec<u32>);

impl PrefixSums {
    pub fn push(&mut self, number: u32) {
        let end = self.0.len();
        self.0.push(number + self.before(end) - self.before(end & (end + 1)));
    }

    pub fn subtract(&mut self, mut at: usize, amount: u32) {
        while let Some(sum) = self.0.get_mut(at) {
            *sum -= amount;
            at |= at + 1;
        }
    }

    pub fn before(&self, mut end: usize) -> u32 {
        let mut sum = 0;
        while end > 0 {
            sum += self.0[end - 1];
            end &= end - 1;
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn it_agrees_with_adding_up(changes in prop::collection::vec((0..1000_u32, 0..200_usize), 0..100)) {
            let mut sums = PrefixSums::default();
            let mut numbers = Vec::new();
            for (pushed, emptied) in changes {
                sums.push(pushed);
                numbers.push(pushed);
                if let Some(number) = numbers.get_mut(emptied) {
                    sums.subtract(emptied, std::mem::take(number));
                }
            }
            for end in 0..=numbers.len() {
                prop_assert_eq!(sums.before(end), numbers[..end].iter().sum::<u32>());
            }
        }
    }
}
