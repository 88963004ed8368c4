// Shuffles each tile of an array, staging tiles in shared memory with a two-stage cuda::pipeline.
#include <cooperative_groups.h>

#include <cstdio>
#include <cuda/pipeline>
#include <vector>

const int TILE = 128, TILES = 8, STAGES = 2;

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__host__ __device__ int source(int i) {
    return i == 0 ? 32 + churn(9, 200000) % (TILE - 32) : (i + 37) % TILE;
}

__global__ void shuffleTiles(int *out, const int *in) {
    __shared__ int stage[STAGES][TILE];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, STAGES> state;
    auto block = cooperative_groups::this_thread_block();
    auto pipe = cuda::make_pipeline(block, &state);

    for (int tile = 0, fetched = 0; tile < TILES; tile++) {
        for (; fetched < TILES && fetched < tile + STAGES; fetched++) {
            pipe.producer_acquire();
            cuda::memcpy_async(block, stage[fetched % STAGES], in + fetched * TILE,
                               TILE * sizeof(int), pipe);
            pipe.producer_commit();
        }
        int i = tile * TILE + threadIdx.x;
        pipe.consumer_wait();
        out[i] = stage[tile % STAGES][source(i)];
        pipe.consumer_release();
    }
}

int main() {
    const int n = TILE * TILES;
    std::vector<int> input(n), result(n);
    for (int i = 0; i < n; i++) input[i] = 7 * i + 1;
    int *in, *out;
    cudaMalloc(&in, n * sizeof(int));
    cudaMalloc(&out, n * sizeof(int));
    cudaMemcpy(in, input.data(), n * sizeof(int), cudaMemcpyHostToDevice);
    shuffleTiles<<<1, TILE>>>(out, in);
    cudaMemcpy(result.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int i = 0; i < n; i++) ok &= result[i] == input[i / TILE * TILE + source(i)];
    printf("first %d, last %d\n", result[0], result[n - 1]);
    cudaFree(in);
    cudaFree(out);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
