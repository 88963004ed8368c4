// Kernels that the timing model is judged on, and never fitted to. Most are versions that a course compares.
// Regenerate the PTX with: nvcc -ptx -arch=sm_80 held_back.cu -o held_back.ptx
#include "portable.h"

// Three transposes of an n x n matrix. Block 32 x 16, with two rows for each thread.
KERNEL flip_naive(const float *from, float *to, int n) {
    for (int y = BY * 32 + TY; y < BY * 32 + 32; y += 16) to[X * n + y] = from[y * n + X];
}

template <int WIDTH> __device__ void flip_through_tile(const float *from, float *to, int n) {
    SHARED float tile[32][WIDTH];
    for (int row = 0; row < 32; row += 16) tile[TY + row][TX] = from[(BY * 32 + TY + row) * n + X];
    SYNC;
    for (int row = 0; row < 32; row += 16)
        to[(BX * 32 + TY + row) * n + BY * 32 + TX] = tile[TX][TY + row];
}

KERNEL flip_tiled(const float *from, float *to, int n) { flip_through_tile<32>(from, to, n); }
KERNEL flip_padded(const float *from, float *to, int n) { flip_through_tile<33>(from, to, n); }

// Three ways to multiply an n x 32 matrix by its own transpose. Block 32 x 32.
KERNEL gram_naive(const float *a, float *c, int n) {
    float sum = 0;
    for (int k = 0; k < 32; k++) sum += a[Y * 32 + k] * a[X * 32 + k];
    c[Y * n + X] = sum;
}

template <int WIDTH> __device__ void gram_through_tiles(const float *a, float *c, int n) {
    SHARED float rows[32][32], columns[32][WIDTH];
    rows[TY][TX] = a[Y * 32 + TX];
    columns[TX][TY] = a[(BX * 32 + TY) * 32 + TX];
    SYNC;
    float sum = 0;
    for (int k = 0; k < 32; k++) sum += rows[TY][k] * columns[k][TX];
    c[Y * n + X] = sum;
}

KERNEL gram_tiled(const float *a, float *c, int n) { gram_through_tiles<32>(a, c, n); }
KERNEL gram_padded(const float *a, float *c, int n) { gram_through_tiles<33>(a, c, n); }

// c = a * b with bounds checks, all n x n. Block 32 x 32.
KERNEL product_naive(const float *a, const float *b, float *c, int n) {
    if (X >= n || Y >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[Y * n + k] * b[k * n + X];
    c[Y * n + X] = sum;
}

KERNEL product_tiled(const float *a, const float *b, float *c, int n) {
    SHARED float left[32][32], right[32][32];
    float sum = 0;
    for (int start = 0; start < n; start += 32) {
        left[TY][TX] = Y < n && start + TX < n ? a[Y * n + start + TX] : 0;
        right[TY][TX] = X < n && start + TY < n ? b[(start + TY) * n + X] : 0;
        SYNC;
        for (int k = 0; k < 32; k++) sum += left[TY][k] * right[k][TX];
        SYNC;
    }
    if (X < n && Y < n) c[Y * n + X] = sum;
}

// Three sums of each block's 512 values.
KERNEL sum_divergent(const int *values, int *sums) {
    SHARED int part[512];
    part[TX] = values[X];
    SYNC;
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        if (threadIdx.x % (2 * step) == 0) part[TX] += part[TX + step];
        SYNC;
    }
    if (TX == 0) sums[BX] = part[0];
}

KERNEL sum_packed(const int *values, int *sums) {
    SHARED int part[512];
    part[TX] = values[X];
    SYNC;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) part[TX] += part[TX + half];
        SYNC;
    }
    if (TX == 0) sums[BX] = part[0];
}

KERNEL sum_shuffled(const int *values, int *sums) {
    SHARED int part[16];
    int sum = values[X];
    for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
    if (TX % 32 == 0) part[TX / 32] = sum;
    SYNC;
    if (TX >= 32) return;
    sum = TX < 16 ? part[TX] : 0;
    for (int by = 8; by > 0; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
    if (TX == 0) sums[BX] = sum;
}

// Half of the threads take each side: every other lane, or every other warp.
__device__ inline void either_side(uint *states, int rounds, bool is_left) {
    uint state = states[X];
    if (is_left) {
        for (int round = 0; round < rounds; round++) state = (state ^ state >> 7) * 5 + 1;
    } else {
        for (int round = 0; round < rounds; round++) state = (state + (state >> 3)) ^ 0x5bd1e995;
    }
    states[X] = state;
}

KERNEL sides_by_lane(uint *states, int rounds) { either_side(states, rounds, TX % 2); }
KERNEL sides_by_warp(uint *states, int rounds) { either_side(states, rounds, TX / 32 % 2); }

// The energy of n bodies with eight fields each, which lie body by body or field by field.
KERNEL energy_structs(const float *bodies, float *energy, int) {
    const float *own = bodies + X * 8;
    energy[X] = 0.5f * own[0] * (own[4] * own[4] + own[5] * own[5]);
}

KERNEL energy_arrays(const float *bodies, float *energy, int n) {
    const float *own = bodies + X;
    energy[X] = 0.5f * own[0] * (own[4 * n] * own[4 * n] + own[5 * n] * own[5 * n]);
}

// Counts the letters of a text, in global memory or first in each block's own counts.
KERNEL letters_global(const uchar *text, uint *counts, int n) {
    for (int i = X; i < n; i += gridDim.x * blockDim.x) {
        int letter = text[i] - 'a';
        if (letter >= 0 && letter < 26) atomicAdd(&counts[letter], 1);
    }
}

KERNEL letters_shared(const uchar *text, uint *counts, int n) {
    SHARED uint own[26];
    if (TX < 26) own[TX] = 0;
    SYNC;
    for (int i = X; i < n; i += gridDim.x * blockDim.x) {
        int letter = text[i] - 'a';
        if (letter >= 0 && letter < 26) atomicAdd(&own[letter], 1);
    }
    SYNC;
    if (TX < 26) atomicAdd(&counts[TX], own[TX]);
}

// The running sums of each block's 256 values.
KERNEL running_sums(int *values) {
    SHARED int sums[256];
    sums[TX] = values[X];
    for (int by = 1; by < 256; by *= 2) {
        SYNC;
        int before = TX >= by ? sums[TX - by] : 0;
        SYNC;
        sums[TX] += before;
    }
    values[X] = sums[TX];
}

// The price of a call option, with the normal distribution taken as a logistic one.
KERNEL options(const float *spot, const float *years, float *price) {
    float spread = 0.3f * sqrtf(years[X]);
    float upper = (logf(spot[X] / 20) + 0.065f * years[X]) / spread;
    float high = 1 / (1 + expf(-1.7f * upper)), low = 1 / (1 + expf(-1.7f * (upper - spread)));
    price[X] = spot[X] * high + 20 * expf(-0.02f * years[X]) * low;
}

// Where each key belongs among n sorted values.
KERNEL search(const int *sorted, const int *keys, int *places, int n) {
    int key = keys[X], low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[X] = low;
}

// Scales each row to a mean square of one. A warp has a row.
KERNEL normalise(const float *x, float *y, int width) {
    int row = X / 32 * width, lane = TX % 32;
    float squares = 0;
    for (int i = lane; i < width; i += 32) squares += x[row + i] * x[row + i];
    for (int by = 16; by > 0; by /= 2) squares += __shfl_xor_sync(~0u, squares, by);
    float scale = rsqrtf(squares / width);
    for (int i = lane; i < width; i += 32) y[row + i] = x[row + i] * scale;
}

// A step of the game of life on an n x n torus.
KERNEL life(const uchar *now, uchar *next, int n) {
    int around = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (dx || dy) around += now[(Y + dy + n) % n * n + (X + dx + n) % n];
    next[Y * n + X] = around == 3 || (around == 2 && now[Y * n + X]);
}

// The nearest of some centres to each point in a plane.
KERNEL nearest(const float2 *points, const float2 *centres, int *chosen, int count) {
    float2 own = points[X];
    float least = 1e30f;
    int best = 0;
    for (int k = 0; k < count; k++) {
        float dx = centres[k].x - own.x, dy = centres[k].y - own.y;
        if (dx * dx + dy * dy < least) least = dx * dx + dy * dy, best = k;
    }
    chosen[X] = best;
}
