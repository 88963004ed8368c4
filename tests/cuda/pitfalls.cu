// Mistakes from public bug reports, each with a twin that is right: `pitfalls NAME wrong|right`.
#include <cstdio>
#include <string>

struct Point {
    float x, y;
    int id;
};
__device__ unsigned tickets;
__device__ int table[32];

__device__ __noinline__ int work(int t) {
    int v = 0;
    for (int i = 0; i < t; i++) v += i * t % 3;
    return v >= 0;
}

template <bool Right> __global__ void guess_mask(int *out) {
    int t = threadIdx.x, v = 1;
    if (t & 1) v = work(t);
    unsigned mask = Right ? 0xffffffff : __activemask();
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(mask, v, d);
    out[t] = v;
}

__global__ void carve(int *out, int floats) {
    extern __shared__ float pool[];
    double *wide = (double *)(pool + floats);
    wide[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = wide[3 - threadIdx.x];
}

template <int Width> __global__ void padded(int *out) {
    __shared__ __align__(16) float rows[4][Width];
    for (int i = 0; i < Width; i++) rows[threadIdx.x][i] = i;
    __syncthreads();
    float4 v = *(float4 *)&rows[3 - threadIdx.x][0];
    out[threadIdx.x] = v.x + v.y + v.z + v.w;
}

__global__ void fields(Point *points, int spread) {
    points[threadIdx.x * spread + 2].y = threadIdx.x;
}

__global__ void descend(int *out, int depth, int pick) {
    int stack[8], best[8];
    for (int i = 0; i < 8; i++) best[i] = 1;
    for (int i = 0; i < depth; i++) stack[i] = 100 + i;
    out[0] = best[pick];
    out[1] = stack[pick];
}

template <bool Right> __global__ void tile(int *out, int n) {
    __shared__ int loaded[32];
    int t = threadIdx.x;
    if (!Right && t >= n) return;
    loaded[t] = t < n ? t : 0;
    __syncthreads();
    if (t < n) out[t] = loaded[31 - t];
}

template <bool Right> __global__ void one_warp(int *out) {
    __shared__ int s[64];
    int t = threadIdx.x;
    s[t] = t;
    __syncthreads();
    if (t < 32) {
        s[t] += s[t + 32];
        if (!Right) __syncthreads();
    }
    if (Right) __syncthreads();
    out[t] = t < 32 ? s[31 - t] : 0;
}

__global__ void trips(int *out, int n) {
    int sum = 0;
    for (int i = threadIdx.x; i < n; i += 64) {
        sum += i;
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}

template <bool Right> __global__ void last_block(int *parts) {
    parts[1 + blockIdx.x] = 1;
    __threadfence();
    if (atomicInc(&tickets, gridDim.x) != gridDim.x - 1) return;
    if (Right) __threadfence();
    int sum = 0;
    for (unsigned i = 0; i < gridDim.x; i++) sum += parts[1 + i];
    parts[0] = sum;
    tickets = 0;
}

// One thread draws the ticket, and tells its block.
__global__ void tell_block(volatile int *parts, int *out, bool fences, bool by_ticket) {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = 1;
        if (fences) __threadfence();
        is_last = atomicAdd(&tickets, 1) == gridDim.x - 1;
        if (!by_ticket && blockIdx.x == gridDim.x - 1) tickets = 0;
    }
    __syncthreads();
    if (is_last) {
        atomicAdd(out, parts[threadIdx.x]);
        if (by_ticket && threadIdx.x == 1) tickets = 0;
    }
}

struct Padded {
    char tag;
    double mass;
};

__global__ void copy_struct(Padded *out, bool has_mass) {
    Padded own;
    own.tag = 'a';
    if (has_mass) own.mass = 1;
    out[threadIdx.x] = own;
}

template <class T> void upload(T *to, const T *from, int count, bool in_bytes) {
    cudaMemcpy(to, from, in_bytes ? count * sizeof(T) : count, cudaMemcpyHostToDevice);
}

__global__ void find_top(int *out, int *top, bool then_picks) {
    int i = blockIdx.x * 32 + threadIdx.x;
    atomicMax(top, i);
    __threadfence();
    if (then_picks && i == *top) out[i] = 1;
}

__global__ void spare_atomic(int *top) {
    int i = blockIdx.x * 32 + threadIdx.x;
    if (i > *top) atomicMax(top, i);
}

__global__ void aliased(const int *__restrict__ in, int *__restrict__ out, int *result) {
    int t = threadIdx.x;
    out[t] = in[t] + 1;
    __syncthreads();
    result[t] = in[63 - t];
}

__global__ void fill(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 171; }

__global__ void twice(int *values) { values[threadIdx.x] *= 2; }

int main(int, char **arguments) {
    std::string name = arguments[1];
    bool right = arguments[2] == std::string("right");
    int host[128] = {}, *out, *other, *fresh, *huge = nullptr;
    cudaMalloc(&out, sizeof host);
    cudaMalloc(&other, sizeof host);
    cudaMalloc(&fresh, 100 * sizeof(int));
    cudaMemset(out, 0, sizeof host);
    cudaMemset(other, 0, sizeof host);

    if (name == "mask") (right ? guess_mask<true> : guess_mask<false>)<<<1, 32>>>(out);
    if (name == "carve") carve<<<1, 4, 64>>>(out, right ? 4 : 3);
    if (name == "padded") (right ? padded<36> : padded<33>)<<<1, 4>>>(out);
    if (name == "fields") fields<<<1, 2>>>((Point *)out, right);
    if (name == "overrun") descend<<<1, 1>>>(out, right ? 8 : 9, 0);
    if (name == "return") (right ? tile<true> : tile<false>)<<<1, 32>>>(out, 20);
    if (name == "one-warp") (right ? one_warp<true> : one_warp<false>)<<<1, 64>>>(out);
    if (name == "trips") trips<<<1, 64>>>(out, right ? 128 : 80);
    if (name == "last-block") (right ? last_block<true> : last_block<false>)<<<8, 1>>>(out);
    if (name == "volatile") tell_block<<<8, 8>>>(other, out, right, true);
    if (name == "reset") tell_block<<<8, 8>>>(other, out, true, right);
    if (name == "struct") copy_struct<<<1, 4>>>((Padded *)out, right);
    if (name == "counter") find_top<<<1, 32>>>(out, right ? other : other + 128, false);
    if (name == "argmax") find_top<<<4, 32>>>(out, other, !right);
    if (name == "argmax" && right) spare_atomic<<<4, 32>>>(out);
    if (name == "restrict") aliased<<<1, 64>>>(out, right ? out + 64 : out, other);
    if (name == "ampersand") cudaMemset(right ? (void *)out : &out, 0, 4);
    if (name == "symbol") {
        int *address = table;
        if (right) cudaGetSymbolAddress((void **)&address, table);
        fill<<<1, 32>>>(address);
    }
    if (name == "tail") {
        fill<<<right ? 4 : 3, right ? 25 : 32>>>(fresh);
        cudaMemcpy(host, fresh, 100 * sizeof(int), cudaMemcpyDeviceToHost);
    }
    if (name == "short-copy") {
        upload(fresh, host, 100, right);
        twice<<<1, 100>>>(fresh);
    }
    if (name == "null") {
        int bytes = right ? 128 : -128;
        cudaMalloc(&huge, bytes);
        fill<<<1, 32>>>(huge);
    }
    cudaDeviceSynchronize();
    for (int *memory : {out, other, fresh, huge}) cudaFree(memory);
}
