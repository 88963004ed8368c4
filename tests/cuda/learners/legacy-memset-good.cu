// Clears a histogram in the default stream, then fills it from a blocking and a non-blocking one.
#include <cstdio>

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void makeKey(unsigned *key) { *key = churn(7, 200000); }

__global__ void count(int *bins, int first, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[(first + i) % 16], 1);
}

int main() {
    const int half = 4000, blocks = (half + 255) / 256;
    int *bins, result[16];
    unsigned *key, hostKey = 0;
    cudaMalloc(&bins, sizeof result);
    cudaMalloc(&key, sizeof(unsigned));
    cudaStream_t blocking, nonBlocking;
    cudaStreamCreate(&blocking);
    cudaStreamCreateWithFlags(&nonBlocking, cudaStreamNonBlocking);
    cudaEvent_t cleared;
    cudaEventCreateWithFlags(&cleared, cudaEventDisableTiming);

    bool ok = true;
    for (int pass = 0; pass < 2; pass++) {
        makeKey<<<1, 1>>>(key);
        cudaMemset(bins, 0, sizeof result);
        cudaEventRecord(cleared, 0);
        cudaStreamWaitEvent(nonBlocking, cleared);
        count<<<blocks, 256, 0, nonBlocking>>>(bins, half, half);
        count<<<blocks, 256, 0, blocking>>>(bins, 0, half);

        // cudaMemcpy waits for the blocking stream by itself.
        cudaStreamSynchronize(nonBlocking);
        cudaMemcpy(result, bins, sizeof result, cudaMemcpyDeviceToHost);
        for (int b : result) ok &= b == 2 * half / 16;
    }
    cudaMemcpy(&hostKey, key, sizeof hostKey, cudaMemcpyDeviceToHost);
    ok &= hostKey == churn(7, 200000);
    printf("key %u, bin 0 holds %d\n", hostKey, result[0]);

    cudaEventDestroy(cleared);
    cudaStreamDestroy(blocking);
    cudaStreamDestroy(nonBlocking);
    cudaFree(bins);
    cudaFree(key);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
