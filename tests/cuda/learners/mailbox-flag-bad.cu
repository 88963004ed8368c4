// A kernel fills a mapped mailbox and raises a flag; the host polls the flag and reads it.
// Mistake: thread 0 arrives at the barrier but raises the flag without waiting for the others.
#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>

const int THREADS = 96;
using Flag = cuda::atomic_ref<int, cuda::thread_scope_system>;

struct Mailbox {
    unsigned values[THREADS];
    int ready;
};

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__host__ __device__ int roundsFor(int t) { return t == THREADS - 1 ? 200000 : 4; }

__global__ void post(Mailbox *box) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> written;
    if (threadIdx.x == 0) init(&written, THREADS);
    __syncthreads();

    box->values[threadIdx.x] = churn(threadIdx.x, roundsFor(threadIdx.x));
    (void)written.arrive();
    if (threadIdx.x == 0) {
        Flag(box->ready).store(1, cuda::memory_order_release);  // here
    }
}

int main() {
    Mailbox *box, *deviceBox;
    cudaHostAlloc(&box, sizeof(Mailbox), cudaHostAllocMapped);
    cudaHostGetDevicePointer(&deviceBox, box, 0);
    *box = Mailbox{};
    unsigned expected = 0, sum = 0;
    for (int t = 0; t < THREADS; t++) expected += churn(t, roundsFor(t));

    post<<<1, THREADS>>>(deviceBox);
    Flag ready(box->ready);
    while (!ready.load(cuda::memory_order_acquire)) {
        // Stop polling if the kernel has ended or failed.
        if (cudaStreamQuery(0) != cudaErrorNotReady) break;
    }
    for (int t = 0; t < THREADS; t++) sum += box->values[t];  // here
    printf("sum %u\n", sum);

    bool ok = cudaDeviceSynchronize() == cudaSuccess && sum == expected;
    cudaFreeHost(box);
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
