// One stream fills batches from cudaMallocAsync and another stream sums them.
#include <cstdio>

const int N = 2000, BATCHES = 3;

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void produce(unsigned *batch, int number) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < N) batch[i] = number * N + i;
}

__global__ void consume(unsigned *sum, const unsigned *batch, unsigned seed) {
    __shared__ unsigned key;
    if (threadIdx.x == 0) key = churn(seed, 200000);
    __syncthreads();
    unsigned mine = 0;
    for (int i = threadIdx.x; i < N; i += blockDim.x) mine += batch[i] ^ key;
    atomicAdd(sum, mine);
}

int main() {
    cudaStream_t producer, consumer;
    cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking);
    cudaEvent_t filled;
    cudaEventCreateWithFlags(&filled, cudaEventDisableTiming);
    unsigned *sum, result = 0, expected = 0;
    cudaMallocAsync(&sum, sizeof(unsigned), consumer);
    cudaMemsetAsync(sum, 0, sizeof(unsigned), consumer);

    for (int b = 0; b < BATCHES; b++) {
        unsigned *batch;
        cudaMallocAsync(&batch, N * sizeof(unsigned), producer);
        produce<<<(N + 127) / 128, 128, 0, producer>>>(batch, b);
        cudaEventRecord(filled, producer);
        cudaStreamWaitEvent(consumer, filled);
        consume<<<1, 128, 0, consumer>>>(sum, batch, b);
        cudaFreeAsync(batch, consumer);
    }
    cudaMemcpyAsync(&result, sum, sizeof result, cudaMemcpyDeviceToHost, consumer);
    cudaFreeAsync(sum, consumer);
    cudaStreamSynchronize(consumer);
    cudaStreamSynchronize(producer);

    for (int b = 0; b < BATCHES; b++) {
        unsigned key = churn(b, 200000);
        for (int i = 0; i < N; i++) expected += (b * N + i) ^ key;
    }
    printf("sum %u\n", result);
    bool ok = result == expected;

    cudaEventDestroy(filled);
    cudaStreamDestroy(producer);
    cudaStreamDestroy(consumer);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
