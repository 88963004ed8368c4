// Runs into the limit of a GPU that its argument names. limits.txt is what an H100 printed.
#include <cstdio>
#include <string>

__global__ void hungry(float *x, int rounds) {
    float kept[120], sum = 0;
#pragma unroll
    for (int i = 0; i < 120; i++) kept[i] = x[i];
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < 120; i++) kept[i] = kept[i] * kept[(i + 7) % 120] + threadIdx.x;
    }
#pragma unroll
    for (int i = 0; i < 120; i++) sum += kept[i];
    x[1024 + threadIdx.x] = sum;
}

__device__ __noinline__ int walk(int depth) {
    volatile int frame[16];
    if (depth == 0) return 0;
    frame[depth & 15] = 1;
    return walk(depth - 1) + frame[depth & 15];
}

__global__ void recurse(int *out, int depth) { *out = walk(depth); }

__global__ void grow(int *out, int count) {
    volatile int *values = static_cast<int *>(alloca(count * sizeof(int)));
    for (int i = 0; i < count; i++) values[i] = i;
    *out = values[count - 1];
}

__global__ void take(int *out, int bytes) { *out = malloc(bytes) != nullptr; }

__global__ void count_by_sm(int *counts) {
    unsigned sm;
    asm("mov.u32 %0, %%smid;" : "=r"(sm));
    atomicAdd(counts + sm, 1);
}

int main(int, char **argv) {
    const std::string limit = argv[1];
    int *out, result = 0, sms;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    const size_t bytes = limit == "sms" ? 4 * sms : 8192;
    cudaMalloc(&out, bytes);
    cudaMemset(out, 0, bytes);
    if (limit == "registers") {
        cudaFuncAttributes attributes;
        int blocks;
        cudaFuncGetAttributes(&attributes, hungry);
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hungry, 1024, 0);
        printf("%d %d ", attributes.maxThreadsPerBlock < 1024, blocks);
        hungry<<<1, 1024>>>(reinterpret_cast<float *>(out), 2);
    }
    if (limit == "raised-stack") cudaDeviceSetLimit(cudaLimitStackSize, 32 << 10);
    if (limit == "stack" || limit == "raised-stack") recurse<<<1, 1>>>(out, 200);
    if (limit == "shallow") recurse<<<1, 1>>>(out, 7);
    if (limit == "alloca") grow<<<1, 1>>>(out, 5000);
    if (limit == "small-alloca") grow<<<1, 1>>>(out, 100);
    if (limit == "raised-heap") cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20);
    if (limit == "heap" || limit == "raised-heap") take<<<1, 1>>>(out, 20 << 20);
    if (limit == "sms") count_by_sm<<<1000, 1>>>(out);
    printf("%s: %s", argv[1], cudaGetErrorName(cudaGetLastError()));
    printf(" %s", cudaGetErrorName(cudaMemcpy(&result, out, 4, cudaMemcpyDeviceToHost)));
    printf(" %d\n", limit == "sms" ? 0 : result);
}
