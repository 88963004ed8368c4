// Tours libcu++'s atomics, barriers, pipelines and containers, and checks each against the host.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>

#include <algorithm>
#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/utility>
#include <new>
#include <numeric>
#include <vector>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
using Host = std::vector<int>;
constexpr int N = 2048, THREADS = 128, TILES = N / THREADS;
constexpr auto BLOCK = cuda::thread_scope_block;
constexpr auto DEVICE = cuda::thread_scope_device;
bool ok = true;

struct Totals {
    cuda::atomic<int, cuda::thread_scope_system> sum{0};
    cuda::atomic<int, DEVICE> largest{0};
    cuda::std::atomic<int> parity{0};
};

__global__ void atomics(const int *in, int *oddCount, Totals *totals) {
    __shared__ int blockSum;
    if (threadIdx.x == 0) blockSum = 0;
    __syncthreads();
    int x = in[blockIdx.x * THREADS + threadIdx.x];
    cuda::atomic_ref<int, BLOCK>(blockSum).fetch_add(x, cuda::memory_order_relaxed);
    if (x % 2) cuda::atomic_ref<int, DEVICE>(*oddCount)++;
    totals->largest.fetch_max(x, cuda::memory_order_relaxed);
    __syncthreads();
    if (threadIdx.x == 0) {
        totals->sum += blockSum;
        int seen = totals->parity.load();
        while (!totals->parity.compare_exchange_weak(seen, seen ^ blockSum)) {
        }
    }
}

// Thread 0 publishes a tile sum; a thread of another warp waits on the flag and passes it on.
__global__ void publish(const int *in, int *out) {
    cuda::atomic_ref<int, DEVICE> flag(out[0]);
    if (threadIdx.x == 0) {
        for (int i = 0; i < THREADS; i++) out[1] += in[i];
        flag.store(1, cuda::memory_order_release);
        flag.notify_all();
    } else if (threadIdx.x == 32) {
        flag.wait(0, cuda::memory_order_acquire);
        out[2] = out[1];
    }
}

__global__ void splitBarrier(const int *in, int *out) {
    __shared__ cuda::barrier<BLOCK> bar;
    __shared__ int tile[THREADS];
    int t = threadIdx.x, i = blockIdx.x * THREADS + t;
    if (t == 0) init(&bar, THREADS);
    __syncthreads();
    tile[t] = in[i];
    auto token = bar.arrive();
    int mine = 2 * in[i];
    bar.wait(cuda::std::move(token));
    out[i] = mine + tile[THREADS - 1 - t];
}

struct SumTile {
    const int *tile;
    int *out, *phase;
    __device__ void operator()() const noexcept {
        int sum = 0;
        for (int t = 0; t < THREADS; t++) sum += tile[t];
        out[(*phase)++] = sum;
    }
};

__global__ void completion(const int *in, int *out) {
    using Barrier = cuda::barrier<BLOCK, SumTile>;
    __shared__ int tile[THREADS], phase;
    alignas(Barrier) __shared__ char storage[sizeof(Barrier)];
    if (threadIdx.x == 0) {
        phase = 0;
        new (storage) Barrier(THREADS, SumTile{tile, out, &phase});
    }
    __syncthreads();
    Barrier *bar = reinterpret_cast<Barrier *>(storage);
    for (int k = 0; k < TILES; k++) {
        tile[threadIdx.x] = in[k * THREADS + threadIdx.x];
        bar->arrive_and_wait();
    }
}

// The first warp loads the tile and the whole block waits for it.
__global__ void latched(const int *in, int *out) {
    using Latch = cuda::latch<BLOCK>;
    __shared__ int tile[THREADS];
    alignas(Latch) __shared__ char storage[sizeof(Latch)];
    int t = threadIdx.x, base = blockIdx.x * THREADS;
    if (t == 0) new (storage) Latch(32);
    __syncthreads();
    Latch *loaded = reinterpret_cast<Latch *>(storage);
    if (t < 32) {
        for (int j = t; j < THREADS; j += 32) tile[j] = in[base + j];
        loaded->count_down();
    }
    loaded->wait();
    out[base + t] = tile[THREADS - 1 - t];
}

__device__ cuda::binary_semaphore<DEVICE> turn(1);

__global__ void locked(const int *in, int *out) {
    if (threadIdx.x % 64 != 0) return;
    int sum = 0;
    for (int j = 0; j < 64; j++) sum += in[blockIdx.x * THREADS + threadIdx.x + j];
    turn.acquire();
    *out += sum;
    turn.release();
}

__global__ void threadPipeline(const int *in, int *out) {
    __shared__ int stage[2][THREADS];
    auto pipe = cuda::make_pipeline();
    int t = threadIdx.x;
    for (int k = 0, fetched = 0; k < TILES; k++) {
        for (; fetched < TILES && fetched < k + 2; fetched++) {
            pipe.producer_acquire();
            cuda::memcpy_async(&stage[fetched % 2][t], in + fetched * THREADS + t, sizeof(int),
                               pipe);
            pipe.producer_commit();
        }
        pipe.consumer_wait();
        __syncthreads();
        out[k * THREADS + t] = stage[k % 2][THREADS - 1 - t];
        __syncthreads();
        pipe.consumer_release();
    }
}

__global__ void blockPipeline(const int *in, int *out) {
    alignas(16) __shared__ int stage[3][THREADS];
    __shared__ cuda::pipeline_shared_state<BLOCK, 3> state;
    auto block = cg::this_thread_block();
    auto pipe = cuda::make_pipeline(block, &state);
    for (int k = 0, fetched = 0; k < TILES; k++) {
        for (; fetched < TILES && fetched < k + 3; fetched++) {
            pipe.producer_acquire();
            cuda::memcpy_async(block, stage[fetched % 3], in + fetched * THREADS,
                               cuda::aligned_size_t<16>(THREADS * sizeof(int)), pipe);
            pipe.producer_commit();
        }
        pipe.consumer_wait();
        out[k * THREADS + threadIdx.x] = stage[k % 3][THREADS - 1 - threadIdx.x];
        pipe.consumer_release();
    }
}

__global__ void barrierCopy(const int *in, int *out) {
    alignas(16) __shared__ int tile[THREADS];
    __shared__ cuda::barrier<BLOCK> bar;
    auto block = cg::this_thread_block();
    int base = blockIdx.x * THREADS;
    if (threadIdx.x == 0) init(&bar, THREADS);
    block.sync();
    cuda::memcpy_async(block, tile, in + base, cuda::aligned_size_t<16>(sizeof tile), bar);
    bar.arrive_and_wait();
    out[base + threadIdx.x] = tile[THREADS - 1 - threadIdx.x];
}

__global__ void groupCopy(const int *in, int *out) {
    __shared__ int tile[THREADS];
    auto block = cg::this_thread_block();
    int base = blockIdx.x * THREADS;
    cg::memcpy_async(block, tile, in + base, sizeof tile);
    cg::wait(block);
    out[base + threadIdx.x] = tile[THREADS - 1 - threadIdx.x];
}

__host__ __device__ int describe(cuda::std::span<const int> four) {
    cuda::std::array<int, 4> digits{};
    cuda::std::optional<int> firstEven;
    for (size_t j = 0; j < four.size(); j++) {
        digits[j] = four[j] % 10;
        if (!firstEven && four[j] % 2 == 0) firstEven = four[j];
    }
    cuda::std::pair<int, int> ends(digits.front(), digits.back());
    cuda::std::complex<float> z(digits[1], digits[2]);
    auto parts = cuda::std::make_tuple(ends.first - ends.second, (z * z).real());
    return firstEven.value_or(-1) + cuda::std::get<0>(parts) + (int)cuda::std::get<1>(parts);
}

__global__ void containers(cuda::std::span<const int> in, int *out) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    out[i] = describe(in.subspan(4 * i, 4));
}

void report(const char *name, const Host &got, const Host &want) {
    unsigned hash = 0;
    for (int x : got) hash = hash * 31 + x;
    printf("%-26s %zu values, hash %08x%s\n", name, got.size(), hash,
           got == want ? "" : " differs");
    ok &= got == want;
}

// Compares the start of `out` with `want`, then clears `out` for the next kernel.
void check(const char *name, int *out, const Host &want) {
    Host got(want.size());
    cudaMemcpy(got.data(), out, got.size() * sizeof(int), cudaMemcpyDeviceToHost);
    cudaMemset(out, 0, N * sizeof(int));
    report(name, got, want);
}

int main() {
    Host h(N), mirrored(N), mixed(N), tileSums(TILES), described(N / 4);
    unsigned state = 3;
    int odd = 0, parity = 0;
    for (int &x : h) {
        state = state * 1664525u + 1013904223u;
        x = (state >> 12) % 1000;
        odd += x % 2;
    }
    for (int i = 0; i < N; i++) {
        mirrored[i] = h[i ^ (THREADS - 1)];
        mixed[i] = 2 * h[i] + mirrored[i];
        tileSums[i / THREADS] += h[i];
    }
    for (int sum : tileSums) parity ^= sum;
    for (int i = 0; i < N / 4; i++)
        described[i] = describe(cuda::std::span<const int>(&h[4 * i], 4));
    int total = std::accumulate(h.begin(), h.end(), 0);

    int *in, *out;
    Totals *totals;
    cudaMalloc(&in, N * sizeof(int));
    cudaMalloc(&out, N * sizeof(int));
    cudaMallocManaged(&totals, sizeof(Totals));
    new (totals) Totals;
    cudaMemcpy(in, h.data(), N * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemset(out, 0, N * sizeof(int));

    atomics<<<TILES, THREADS>>>(in, out, totals);
    cudaDeviceSynchronize();
    report("atomic", {totals->sum.load(), totals->largest.load(), totals->parity.load()},
           {total, *std::max_element(h.begin(), h.end()), parity});
    check("atomic_ref", out, {odd});
    publish<<<1, 64>>>(in, out);
    check("wait and notify", out, {1, tileSums[0], tileSums[0]});
    splitBarrier<<<TILES, THREADS>>>(in, out);
    check("barrier arrive and wait", out, mixed);
    completion<<<1, THREADS>>>(in, out);
    check("barrier completion", out, tileSums);
    latched<<<TILES, THREADS>>>(in, out);
    check("latch", out, mirrored);
    locked<<<TILES, THREADS>>>(in, out);
    check("semaphore", out, {total});
    threadPipeline<<<1, THREADS>>>(in, out);
    check("thread pipeline", out, mirrored);
    blockPipeline<<<1, THREADS>>>(in, out);
    check("block pipeline", out, mirrored);
    barrierCopy<<<TILES, THREADS>>>(in, out);
    check("memcpy_async on a barrier", out, mirrored);
    groupCopy<<<TILES, THREADS>>>(in, out);
    check("cg::memcpy_async", out, mirrored);
    containers<<<N / 4 / THREADS, THREADS>>>(cuda::std::span<const int>(in, N), out);
    check("containers", out, described);

    cudaFree(in);
    cudaFree(out);
    cudaFree(totals);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
