// Microbenchmarks: each strains one part of the GPU, for `n` turns, with a setting `k`.
// `x` holds random words below 2^31.
// Regenerate the PTX with: nvcc -ptx -arch=sm_80 probes.cu -o probes.ptx
#include "portable.h"

#define PROBE(name) KERNEL name(uint *x, [[maybe_unused]] int n, [[maybe_unused]] int k)
#define TURNS _Pragma("unroll 1") for (int turn = 0; turn < n; turn++)
#define TIMES(count) _Pragma("unroll") for (int i = 0; i < (count); i++)
// Keeps a value's computation alive, at no cost in memory traffic.
#define KEEP(value) if ((value) == 12345) x[0] = 1
// Zero, but only once a load has come.
#define AFTER(load) ((load) >> 31)

// Launches, and the start of blocks.
KERNEL nothing(uint *, int, int) {}
PROBE(store_once) { x[X] = 1; }

template <int LENGTH> __device__ void straight(uint *x, int n, int k) {
    float v = TX, by = k;
    TURNS TIMES(LENGTH) v = v * v + by;
    KEEP(v);
}

PROBE(code_128) { straight<128>(x, n, k); }

// An SM has room for four of these blocks, so the next waits for one to end.
PROBE(turnover) {
    SHARED uint large[12000];
    large[TX] = k;
    straight<16>(x, k, n);
    KEEP(large[TX ^ 1]);
}

// Sixteen dependent steps a turn. One warp shows a step's latency, and a full GPU its interval.
#define CHAIN(name, type, step)                                                                    \
    PROBE(name) {                                                                                  \
        type v = TX + 2, by = k;                                                                   \
        TURNS TIMES(16) v = step;                                                                  \
        KEEP(v + by);                                                                              \
    }
CHAIN(chain_float, float, v * by + by)
CHAIN(chain_double, double, v * by + by)
CHAIN(chain_integer, uint, __funnelshift_l(v, v, by))
CHAIN(chain_multiply, uint, v * v + by)
CHAIN(chain_wide, unsigned long long, (v ^ by) + v)
CHAIN(chain_select, float, v > by ? v - by : by)
CHAIN(chain_special, float, __log2f(v))
CHAIN(chain_convert, int, __float_as_int((float)v))
CHAIN(chain_count, uint, __popc(v))
CHAIN(chain_divide, float, by / v)
CHAIN(chain_root, float, sqrtf(v))
CHAIN(chain_divide_double, double, by / v)
CHAIN(chain_root_double, double, sqrt(v))
CHAIN(chain_quotient, uint, 0x7fffffffu / v)
CHAIN(chain_quotient_fixed, uint, ~v / by)
CHAIN(chain_shuffle, uint, __shfl_xor_sync(~0u, v, 1))
CHAIN(chain_vote, uint, __ballot_sync(~0u, v > by + TX))

// Branches: a bare loop, then eight tests a turn that skip a long side in the lanes below k.
PROBE(bare_loop) {
    float v = TX;
    TURNS v = v * v + 1;
    KEEP(v);
}

PROBE(skips) {
    float v = TX;
    TURNS TIMES(8) if (TX % 32 >= k + (turn >> (20 + i))) TIMES(24) v = v * v + 1;
    KEEP(v);
}

FUNCTION float square(float v) { return v * v + 1; }
CHAIN(chain_call, float, square(v))

PROBE(barriers) {
    TURNS TIMES(16) SYNC;
    KEEP(k);
}

PROBE(fences) {
    TURNS {
        x[X] = turn;
        __threadfence();
    }
}

// Dependent loads, k words apart, that go round a ring of 2^20 words.
PROBE(chase) {
    uint at = 0;
    TURNS at = (at + k + AFTER(x[at])) % (1 << 20);
    KEEP(at);
}

PROBE(chase_l2) {
    uint at = 0;
    TURNS at = (at + k + AFTER(__ldcg(x + at))) % (1 << 14);
    KEEP(at);
}

// Every thread has a chain of its own through cold memory, and a warp waits for its slowest lane.
PROBE(chase_each) {
    uint at = X * k;
    TURNS at += gridDim.x * blockDim.x * k + AFTER(x[at]);
    KEEP(at);
}

PROBE(chase_and_store) {
    uint at = X * k;
    TURNS at += gridDim.x * blockDim.x * k + AFTER(x[at]++);
    KEEP(at);
}

// Eight dependent hits after a miss, in the same warp or in another.
PROBE(hit_after_miss) {
    uint at = 0, near = 0;
    TURNS {
        uint far = TX / 32 == k ? x[at + 32] : 0;
        if (TX < 32) TIMES(8) near = AFTER(x[near]);
        at += 32 + AFTER(far + near);
    }
    KEEP(at + near);
}

PROBE(chase_stored) {
    uint at = 0;
    TURNS {
        x[at + k] = 0;
        at += 32 + AFTER(x[at]);
    }
    KEEP(at);
}

// Lanes k words apart store, and then load a word beside that or the word itself.
template <int BESIDE> __device__ void reload(uint *x, int n, int k) {
    uint at = TX * k;
    TURNS {
        x[at] = turn;
        at += AFTER(x[at + BESIDE + (k >> 20)]);
    }
    KEEP(at + 20000);
}
PROBE(reload_same) { reload<0>(x, n, k); }
PROBE(reload_beside) { reload<1>(x, n, k); }

PROBE(chase_shared) {
    SHARED uint ring[32];
    ring[TX] = k;
    SYNC;
    uint at = 0;
    TURNS TIMES(16) at = *(uint *)((char *)ring + at);
    KEEP(at);
}

PROBE(chase_atomic) {
    uint at = 0;
    TURNS at = AFTER(atomicExch(x + at, 0));
    KEEP(at);
}

// One access for each thread, k elements apart, to cold memory.
PROBE(read_words) { KEEP(x[X * k]); }
PROBE(write_words) { x[X * k] = 1; }
PROBE(update_words) { x[X * k] += 1; }
PROBE(update_quads) {
    uint4 v = ((uint4 *)x)[X];
    ((uint4 *)x)[X] = {v.y, v.z, v.w, v.x};
}

// Streams from DRAM with many loads in flight.
PROBE(read_stream) {
    uint sum = 0;
    TURNS TIMES(8) sum += x[((turn * 8 + i) * gridDim.x * blockDim.x + X) * k];
    KEEP(sum);
}

PROBE(write_stream) { TURNS TIMES(8) x[((turn * 8 + i) * gridDim.x * blockDim.x + X) * k] = 1; }

// The same within 4 MiB, which L2 holds.
#define IN_L2 ((turn * 40960 + X) * k % (1u << 17) + (i << 17))
PROBE(read_l2) {
    uint sum = 0;
    TURNS TIMES(8) sum += __ldcg(x + IN_L2);
    KEEP(sum);
}

PROBE(write_l2) { TURNS TIMES(8) x[IN_L2] = 1; }

// Lanes k elements apart, in L1 and in shared memory.
template <class T> __device__ uint all_of(T v) {
    uint words[sizeof v / 4], sum = 0;
    memcpy(words, &v, sizeof v);
    for (uint word : words) sum ^= word;
    return sum;
}

template <class T> __device__ void read_near(uint *x, const T *from, int n, int k) {
    uint sum = 0;
    TURNS TIMES(8) sum ^= all_of(from[TX % 32 * k + (turn % 2 * 8 + i) * 32]);
    KEEP(sum);
}

template <class T> __device__ void read_shared(uint *x, int n, int k) {
    SHARED T tile[1536];
    tile[TX] = {};
    SYNC;
    read_near(x, tile, n, k);
}

PROBE(read_l1) { read_near(x, x, n, k); }
PROBE(read_l1_quads) { read_near(x, (uint4 *)x, n, k); }
PROBE(read_shared_words) { read_shared<uint>(x, n, k); }
PROBE(read_shared_pairs) { read_shared<uint2>(x, n, k); }
PROBE(read_shared_quads) { read_shared<uint4>(x, n, k); }

// A window that slides over L1 an element at a time, as a filter's does.
template <class T> __device__ void slide(uint *x, int n, int k) {
    uint sum = 0;
    TURNS TIMES(8) sum += ((T *)x)[TX * k + turn % 2 * 8 + i];
    KEEP(sum);
}
PROBE(slide_bytes) { slide<uchar>(x, n, k); }
PROBE(slide_halves) { slide<unsigned short>(x, n, k); }
PROBE(slide_words) { slide<uint>(x, n, k); }

__constant__ uint TABLE[1536] = {1};
PROBE(read_constant) { read_near(x, TABLE, n, k); }

// Atomics. A warp's lanes are k words apart, and all warps meet at the same words.
PROBE(add_one_lane) { TURNS if (TX % 32 == 0) atomicAdd(x + X / 32 % k * 32, turn); }
PROBE(add_uniform) { TURNS atomicAdd(x, TX); }
PROBE(add_words) { TURNS atomicAdd(x + TX % 32 * k, turn); }
PROBE(add_floats) { TURNS atomicAdd((float *)x + TX % 32 * k, 1.0f); }
PROBE(add_own) { TURNS atomicAdd(x + (X * k + turn * 40960) % (1 << 20), turn); }
PROBE(add_scattered) { TURNS atomicAdd(x + ((X + turn) * 0x9e3779b1u >> 8) * (X | 1) / 256 % k, turn); }

template <class T> __device__ void add_shared(uint *x, int n, int k, T amount) {
    SHARED T sums[1024];
    sums[TX] = 0;
    SYNC;
    TURNS atomicAdd(sums + TX % 32 * k, amount);
    SYNC;
    KEEP(sums[TX]);
}
PROBE(count_shared) { add_shared(x, n, k, 1u); }
PROBE(add_shared_words) { add_shared(x, n, k, 2u * TX); }
PROBE(add_shared_floats) { add_shared(x, n, k, 2.0f); }

// The same with no two warps on one word.
PROBE(add_own_floats) {
    SHARED float sums[256];
    sums[TX] = 0;
    SYNC;
    TURNS atomicAdd(sums + TX / k, 2.0f);
    SYNC;
    KEEP(sums[TX]);
}
