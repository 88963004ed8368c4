// Thrust generates values in a non-blocking stream without waiting, and CUB sums them.
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform.h>

#include <cstdio>
#include <cub/device/device_reduce.cuh>

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void makeKey(unsigned *key, unsigned seed) { *key = churn(seed, 200000); }

struct Mask {
    const unsigned *key;
    __device__ unsigned operator()(unsigned i) const { return i ^ *key; }
};

int main() {
    const int n = 4000;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    unsigned *key, *values, *sum, result = 0;
    cudaMalloc(&key, sizeof(unsigned));
    cudaMalloc(&values, n * sizeof(unsigned));
    cudaMalloc(&sum, sizeof(unsigned));
    void *temp = nullptr;
    size_t tempBytes = 0;
    cub::DeviceReduce::Sum(temp, tempBytes, values, sum, n, stream);
    cudaMalloc(&temp, tempBytes);

    bool ok = true;
    thrust::counting_iterator<unsigned> zero(0);
    for (unsigned seed = 1; seed <= 2; seed++) {
        makeKey<<<1, 1, 0, stream>>>(key, seed);
        thrust::transform(thrust::cuda::par_nosync.on(stream), zero, zero + n, values, Mask{key});
        cub::DeviceReduce::Sum(temp, tempBytes, values, sum, n, stream);
        cudaDeviceSynchronize();
        cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);

        unsigned expected = 0, hostKey = churn(seed, 200000);
        for (int i = 0; i < n; i++) expected += i ^ hostKey;
        ok &= result == expected;
    }
    printf("last sum %u\n", result);

    cudaStreamDestroy(stream);
    cudaFree(temp);
    for (auto p : {key, values, sum}) cudaFree(p);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
