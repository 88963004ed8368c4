// Sum managed memory with shuffles and an atomic, and time the launch with events.
#include "check.h"

__managed__ unsigned long long total;

__device__ int warp_sum(int value) {
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_down_sync(0xffffffff, value, distance);
    }
    return value;
}

__global__ void sum(const int *values, int n) {
    extern __shared__ int of_warp[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int value = warp_sum(i < n ? values[i] : 0);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x < 32) {
        value = warp_sum(threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0);
        if (threadIdx.x == 0) atomicAdd(&total, value);
    }
}

int main() {
    const int n = 100000, threads = 256;
    int *values;
    CHECK(cudaMallocManaged(&values, n * sizeof(int)));
    unsigned long long expected = 0;
    for (int i = 0; i < n; i++) expected += values[i] = i % 1000;

    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaEventRecord(start));
    sum<<<(n + threads - 1) / threads, threads, threads / 32 * sizeof(int)>>>(values, n);
    CHECK(cudaGetLastError());
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    float milliseconds = 0;
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
    CHECK(cudaFree(values));

    // No two machines take the same time, so it stays out of the output.
    fprintf(stderr, "the launch took %.4f ms\n", milliseconds);
    printf("the sum is %llu\n", total);
    return verdict((total != expected) + (milliseconds <= 0), 2);
}
