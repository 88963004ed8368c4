// Other types and units: f64, f16, 16-bit integers, special functions, calls, local memory and mma.
// Regenerate the PTX with: nvcc -ptx -arch=sm_80 mixed.cu -o mixed.ptx
#include "portable.h"

#ifndef __OPENCL_VERSION__
#include <cuda_fp16.h>
#include <mma.h>
#define vload_half(i, p) __half2float((p)[i])
#define vstore_half(v, i, p) ((p)[i] = __float2half(v))
#endif

// Pairs of doubles: the pull of all bodies on each, in a plane.
KERNEL nbody_f64(G const double2 *at, G double2 *pull, int n) {
    double2 own = at[X], sum = {0, 0};
    for (int j = 0; j < n; j++) {
        double dx = at[j].x - own.x, dy = at[j].y - own.y;
        double square = dx * dx + dy * dy + 0.01;
        double scale = 1 / (square * sqrt(square));
        sum.x += fabs(dx) * scale;
        sum.y += fabs(dy) * scale;
    }
    pull[X] = sum;
}

// A layer's bias and activation, stored as f16.
KERNEL relu_f16(G const half *x, G const half *bias, G half *y) {
    vstore_half(fmax(vload_half(X, x) + vload_half(TX, bias), 0.0f), X, y);
}

// A filter of 16 taps over 16-bit samples.
KERNEL fir_i16(G const short *samples, G const short *taps, G short *out) {
    int sum = 0;
    for (int k = 0; k < 16; k++) sum += samples[X + k] * taps[k];
    out[X] = sum >> 12;
}

// The library's sine, cosine, logarithm and exponential.
KERNEL waves(G const float *x, G float *y) {
    float v = x[X];
    y[X] = exp(sin(v)) + log(2 + cos(3 * v));
}

FUNCTION uint stir(uint state, uint word) {
    state = (state ^ word) * 0x9e3779b1u;
    return state ^ state >> 15;
}

// A short function that is called in a loop.
KERNEL calls(G uint *states) {
    uint state = states[X];
    for (uint round = 0; round < 64; round++) state = stir(state, round);
    states[X] = state;
}

// Each thread counts the nibbles of its words in an array of its own, and keeps the highest count.
KERNEL local_counts(G const uint *words, G int *most, int n) {
    int counts[16] = {0}, top = 0;
    for (int row = 0; row < 8; row++)
        for (uint word = words[row * n + X], shift = 0; shift < 32; shift += 4)
            counts[word >> shift & 15]++;
    for (int k = 0; k < 16; k++) top = max(top, counts[k]);
    most[X] = top;
}

// Scattered atomics on global memory.
KERNEL buckets(G const uint *keys, G int *counts) { atomicAdd(&counts[keys[X] % 4096], 1); }

// c = a * b for f16 matrices. A block is one warp, and has a tile of 16 x 16.
KERNEL mma_f16(G const half *a, G const half *b, G float *c, int n) {
    int top = BY * 16, left = BX * 16;
#ifdef __OPENCL_VERSION__
    // OpenCL has no tensor instruction, so each thread takes half a row of the tile.
    int row = top + TX / 2;
    float8 sum = 0;
    for (int k = 0; k < n; k++)
        sum += vload_half(row * n + k, a) * vload_half8(TX % 2, b + k * n + left);
    vstore8(sum, TX % 2, c + row * n + left);
#else
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> of_a;
    fragment<matrix_b, 16, 16, 16, half, row_major> of_b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int k = 0; k < n; k += 16) {
        load_matrix_sync(of_a, a + top * n + k, n);
        load_matrix_sync(of_b, b + k * n + left, n);
        mma_sync(sum, of_a, of_b, sum);
    }
    store_matrix_sync(c + top * n + left, sum, n, mem_row_major);
#endif
}
