// Sort and scan with Thrust, whose kernels are CUB's.
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "check.h"

int main() {
    const int n = 20000;
    std::vector<unsigned> keys(n), sums(n);
    unsigned state = 1;
    for (unsigned &key : keys) key = (state = state * 1664525 + 1013904223) >> 16;

    thrust::device_vector<unsigned> on_device(keys.begin(), keys.end());
    thrust::sort(on_device.begin(), on_device.end());
    thrust::inclusive_scan(on_device.begin(), on_device.end(), on_device.begin());
    thrust::copy(on_device.begin(), on_device.end(), sums.begin());

    std::sort(keys.begin(), keys.end());
    std::partial_sum(keys.begin(), keys.end(), keys.begin());
    int wrong = 0;
    for (int i = 0; i < n; i++) wrong += sums[i] != keys[i];
    printf("the sum of the lower half is %u, and of all %u\n", sums[n / 2 - 1], sums[n - 1]);
    return verdict(wrong, n);
}
