// Library code that is right, and relies on more than barriers and fences.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/unique.h>

#include <cstdio>
#include <cuda/atomic>

namespace cg = cooperative_groups;

__global__ void count_in_a_byte(unsigned char *bytes) {
    cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[0]).fetch_add(1);
    if (blockIdx.x == 0 && threadIdx.x == 5) bytes[1] = 7;
}

__global__ void wide_tiles(int *out) {
    __shared__ int shown[256];
    auto tile = cg::tiled_partition<128>(cg::this_thread_block());
    shown[threadIdx.x] = threadIdx.x;
    tile.sync();
    int v = cg::reduce(tile, shown[threadIdx.x ^ 127], cg::plus<int>());
    v += tile.shfl(v, 3);
    v += tile.any(v > 3);
    out[threadIdx.x] = v + cg::inclusive_scan(tile, 1);
}

int main() {
    int *out;
    cudaMallocManaged(&out, 257 * sizeof(int));
    out[256] = 0;
    count_in_a_byte<<<2, 64>>>((unsigned char *)&out[256]);
    wide_tiles<<<1, 256>>>(out);
    cudaDeviceSynchronize();
    printf("%#x %d\n", out[256], out[127]);
    cudaFree(out);

    // The first tiles keep all their elements, and so write what is there already.
    thrust::host_vector<int> values(30000);
    for (int i = 0; i < 30000; i++) values[i] = i < 9000 ? i : 6000 + i / 3;
    thrust::device_vector<int> device = values;
    printf("%d\n", int(thrust::unique(device.begin(), device.end()) - device.begin()));
    thrust::device_vector<int> keys = values;
    auto ends = thrust::unique_by_key(keys.begin(), keys.end(), device.begin());
    printf("%d\n", int(ends.first - keys.begin()));
}
