// Each thread hashes a chain 48 levels deep by recursion, with a small table at every level.
// Mistake: it raises the heap limit instead of the stack limit, so the 1 KB stack overflows.
#include <cstdio>

const int DEPTH = 48, THREADS = 64;

__host__ __device__ __noinline__ unsigned chain(unsigned seed, int depth) {
    if (depth == 0) return seed;
    unsigned table[16];
    for (int i = 0; i < 16; i++) table[i] = seed * (2 * i + 1) + depth;
    unsigned below = chain(table[seed % 16] ^ (seed >> 3), depth - 1);  // here
    return table[below % 16] + (below >> 1);
}

__global__ void hashAll(unsigned *out, int depth) {
    out[threadIdx.x] = chain(threadIdx.x + 1, depth);
}

int main() {
    // Allow 192 bytes a level for the table and saved registers, plus the kernel's own frame.
    size_t needed = DEPTH * 192 + 1024;
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, (8 << 20) + needed);  // here

    unsigned *out, result[THREADS] = {};
    cudaMalloc(&out, sizeof result);
    hashAll<<<1, THREADS>>>(out, DEPTH);
    bool ok = cudaMemcpy(result, out, sizeof result, cudaMemcpyDeviceToHost) == cudaSuccess;

    for (int t = 0; t < THREADS; t++) ok &= result[t] == chain(t + 1, DEPTH);
    printf("hash of chain 0: %u\n", result[0]);
    cudaFree(out);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
