// Each thread keeps a Collatz path in a growing heap array; a second kernel deletes the arrays.
#include <cstdio>

struct Path {
    int *data = nullptr;
    int size = 0, capacity = 0;
    __device__ ~Path() { free(data); }
    __device__ void push(int value) {
        if (size == capacity) {
            capacity = capacity ? 2 * capacity : 4;
            int *bigger = (int *)malloc(capacity * sizeof(int));
            if (!bigger) __trap();
            for (int i = 0; i < size; i++) bigger[i] = data[i];
            free(data);
            data = bigger;
        }
        data[size++] = value;
    }
};

__host__ __device__ int step(int x) { return x % 2 ? 3 * x + 1 : x / 2; }

__global__ void walk(Path **paths, int *peaks) {
    int t = blockIdx.x * blockDim.x + threadIdx.x, x = t + 1;
    Path *path = paths[t] = new Path;
    if (!path) __trap();
    path->push(x);
    int peak = 0;
    while (x != 1) {
        x = step(x);
        path->push(x);
        if (x > path->data[peak]) peak = path->size - 1;
    }
    peaks[t] = path->data[peak];
}

__global__ void release(Path **paths) { delete paths[blockIdx.x * blockDim.x + threadIdx.x]; }

int main() {
    const int n = 128;
    Path **paths;
    int *peaks, result[n] = {};
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20);
    cudaMalloc(&paths, n * sizeof(Path *));
    cudaMalloc(&peaks, sizeof result);
    walk<<<2, n / 2>>>(paths, peaks);
    release<<<2, n / 2>>>(paths);
    cudaMemcpy(result, peaks, sizeof result, cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int t = 0; t < n; t++) {
        int peak = t + 1;
        for (int x = t + 1; x != 1; x = step(x)) peak = x > peak ? x : peak;
        ok &= result[t] == peak;
    }
    printf("the path from 27 peaks at %d\n", result[26]);
    cudaFree(paths);
    cudaFree(peaks);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
