// Two streams each fill an array, a third adds them, and events order and time the work.
#include <cstdio>
#include <vector>

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void makeKey(unsigned *key, unsigned seed, int rounds) { *key = churn(seed, rounds); }

__global__ void fill(unsigned *out, const unsigned *key, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = *key + i;
}

__global__ void add(unsigned *c, const unsigned *a, const unsigned *b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}

int main() {
    const int n = 3000, blocks = (n + 127) / 128, rounds[2] = {200000, 10};
    unsigned *keys, *buf[3];
    cudaStream_t s[3];
    cudaEvent_t start, stop, filled[2];
    cudaMalloc(&keys, 2 * sizeof(unsigned));
    for (auto &b : buf) cudaMalloc(&b, n * sizeof(unsigned));
    for (auto &stream : s) cudaStreamCreate(&stream);
    for (auto &e : filled) cudaEventCreateWithFlags(&e, cudaEventDisableTiming);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);

    bool ok = true;
    std::vector<unsigned> c(n);
    for (unsigned seed = 1; seed <= 2; seed++) {
        cudaEventRecord(start, s[2]);
        for (int k = 0; k < 2; k++) {
            makeKey<<<1, 1, 0, s[k]>>>(keys + k, seed, rounds[k]);
            fill<<<blocks, 128, 0, s[k]>>>(buf[k], keys + k, n);
            cudaEventRecord(filled[k], s[k]);
        }
        for (auto e : filled) cudaStreamWaitEvent(s[2], e);
        add<<<blocks, 128, 0, s[2]>>>(buf[2], buf[0], buf[1], n);
        cudaEventRecord(stop, s[2]);
        cudaEventSynchronize(stop);
        float ms = -1;
        ok &= cudaEventElapsedTime(&ms, start, stop) == cudaSuccess && ms >= 0;
        cudaMemcpy(c.data(), buf[2], n * sizeof(unsigned), cudaMemcpyDeviceToHost);
        unsigned base = churn(seed, rounds[0]) + churn(seed, rounds[1]);
        for (int i = 0; i < n; i++) ok &= c[i] == base + 2 * i;
    }
    printf("last sum %u\n", c[n - 1]);

    for (auto e : {start, stop, filled[0], filled[1]}) cudaEventDestroy(e);
    for (auto stream : s) cudaStreamDestroy(stream);
    for (auto b : {keys, buf[0], buf[1], buf[2]}) cudaFree(b);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
