// Streams a file to the GPU through two halves of a pinned buffer and sums the masked values.
#include <cstdio>

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void makeKey(unsigned *key) { *key = churn(3, 200000); }

__global__ void accumulate(unsigned *sum, const unsigned *in, const unsigned *key, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(sum, in[i] ^ *key);
}

int main() {
    const int total = 15000, chunk = 2503;
    FILE *file = tmpfile();
    if (!file) {
        puts("WRONG");
        return 1;
    }
    unsigned expected = 0, hostKey = churn(3, 200000);
    for (unsigned i = 0; i < total; i++) {
        unsigned value = i * i + 11;
        fwrite(&value, sizeof value, 1, file);
        expected += value ^ hostKey;
    }
    rewind(file);

    unsigned *pinned, *dev, *key, *sum, result = 0;
    cudaMallocHost(&pinned, 2 * chunk * sizeof(unsigned));
    cudaMalloc(&dev, chunk * sizeof(unsigned));
    cudaMalloc(&key, sizeof(unsigned));
    cudaMalloc(&sum, sizeof(unsigned));
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaEvent_t uploaded[2];
    for (auto &e : uploaded) cudaEventCreateWithFlags(&e, cudaEventDisableTiming);
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, accumulate);  // Loads the kernel ahead of the pipeline.

    cudaMemsetAsync(sum, 0, sizeof(unsigned), stream);
    makeKey<<<1, 1, 0, stream>>>(key);
    for (int c = 0; c * chunk < total; c++) {
        unsigned *slot = pinned + (c % 2) * chunk;
        if (c >= 2) cudaEventSynchronize(uploaded[c % 2]);
        int got = (int)fread(slot, sizeof(unsigned), chunk, file);
        cudaMemcpyAsync(dev, slot, got * sizeof(unsigned), cudaMemcpyHostToDevice, stream);
        cudaEventRecord(uploaded[c % 2], stream);
        accumulate<<<(chunk + 255) / 256, 256, 0, stream>>>(sum, dev, key, got);
    }
    cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
    printf("sum %u\n", result);
    bool ok = result == expected;

    fclose(file);
    for (auto e : uploaded) cudaEventDestroy(e);
    cudaStreamDestroy(stream);
    cudaFreeHost(pinned);
    cudaFree(dev);
    cudaFree(key);
    cudaFree(sum);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
