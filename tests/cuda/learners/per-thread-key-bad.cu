// Main computes a key in its per-thread stream, and three host threads use it in theirs.
// Mistake: each worker waits for its own cudaStreamPerThread, which is not main's stream.
#include <cstdio>
#include <thread>
#include <vector>

const int WORKERS = 3, PART = 1500;

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void makeKey(unsigned *key, unsigned seed) { *key = churn(seed, 200000); }

__global__ void encode(unsigned *out, const unsigned *key, int first) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < PART) out[first + i] = *key ^ (first + i);  // here
}

int main() {
    const int n = WORKERS * PART;
    unsigned *key, *dev, *host;
    cudaMalloc(&key, sizeof(unsigned));
    cudaMalloc(&dev, n * sizeof(unsigned));
    cudaMallocHost(&host, n * sizeof(unsigned));

    auto work = [&](int first) {
        cudaStreamSynchronize(cudaStreamPerThread);  // here
        encode<<<(PART + 127) / 128, 128, 0, cudaStreamPerThread>>>(dev, key, first);  // here
        cudaMemcpyAsync(host + first, dev + first, PART * sizeof(unsigned), cudaMemcpyDeviceToHost,
                        cudaStreamPerThread);
        cudaStreamSynchronize(cudaStreamPerThread);
    };

    bool ok = true;
    for (unsigned seed = 1; seed <= 2; seed++) {
        makeKey<<<1, 1, 0, cudaStreamPerThread>>>(key, seed);
        std::vector<std::thread> threads;
        for (int w = 0; w < WORKERS; w++) threads.emplace_back(work, w * PART);
        for (auto &t : threads) t.join();
        unsigned expected = churn(seed, 200000);
        for (int i = 0; i < n; i++) ok &= host[i] == (expected ^ i);
    }
    printf("%d workers encoded %d values\n", WORKERS, n);

    cudaStreamSynchronize(cudaStreamPerThread);
    cudaFreeHost(host);
    cudaFree(dev);
    cudaFree(key);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
