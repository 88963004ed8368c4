// More kinds of kernel for fitting the timing model to.
// Regenerate the PTX with: nvcc -ptx -arch=sm_80 varied.cu -o varied.ptx
#include "portable.h"

// A dot product that strides over the grid, with a float atomic for each block. Block 256.
KERNEL dot(const float *x, const float *y, float *total, int n) {
    SHARED float part[256];
    float sum = 0;
    for (int i = X; i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
    part[TX] = sum;
    for (int half = 128; half > 0; half /= 2) {
        SYNC;
        if (TX < half) part[TX] += part[TX + half];
    }
    if (TX == 0) atomicAdd(total, part[0]);
}

// Each thread sums a column of an n x n matrix.
KERNEL column_sums(const float *a, float *sums, int n) {
    float sum = 0;
    for (int row = 0; row < n; row++) sum += a[row * n + X];
    sums[X] = sum;
}

// c = a * b, where a thread keeps 4 x 4 results in registers. Block 16 x 16.
KERNEL blocked_matmul(const float *a, const float *b, float *c, int n) {
    SHARED float left[64][16], right[16][64];
    float sums[4][4] = {};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 4; i++) {
            left[TY + 16 * i][TX] = a[(BY * 64 + TY + 16 * i) * n + start + TX];
            right[TY][TX + 16 * i] = b[(start + TY) * n + BX * 64 + TX + 16 * i];
        }
        SYNC;
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[TY * 4 + i][k] * right[k][TX * 4 + j];
        SYNC;
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(Y * 4 + i) * n + X * 4 + j] = sums[i][j];
}

// The potential at each body, from tiles of the others in shared memory. Block 128.
KERNEL potential(const float4 *bodies, float *out, int n) {
    SHARED float4 tile[128];
    float4 own = bodies[X];
    float sum = 0;
    for (int start = 0; start < n; start += 128) {
        tile[TX] = bodies[start + TX];
        SYNC;
        for (int j = 0; j < blockDim.x; j++) {
            float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
            sum += tile[j].w * rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        }
        SYNC;
    }
    out[X] = sum;
}

KERNEL grey(const uchar *rgb, uchar *out) {
    out[X] = (77 * rgb[3 * X] + 150 * rgb[3 * X + 1] + 29 * rgb[3 * X + 2]) >> 8;
}

KERNEL euclid(const uint *a, uint *b) {
    uint x = a[X], y = b[X];
    while (y) {
        uint rest = x % y;
        x = y;
        y = rest;
    }
    b[X] = x;
}

// The sums before each of a block's 512 values, up a tree and down again. Block 256.
KERNEL tree_scan(int *values) {
    SHARED int tree[512];
    int *own = values + BX * 512;
    tree[TX] = own[TX];
    tree[TX + 256] = own[TX + 256];
    for (int span = 1; span < 512; span *= 2) {
        SYNC;
        int at = (TX + 1) * 2 * span - 1;
        if (at < 512) tree[at] += tree[at - span];
    }
    if (TX == 0) tree[511] = 0;
    for (int span = 256; span > 0; span /= 2) {
        SYNC;
        int at = (TX + 1) * 2 * span - 1;
        if (at < 512) {
            int left = tree[at - span];
            tree[at - span] = tree[at];
            tree[at] += left;
        }
    }
    SYNC;
    own[TX] = tree[TX];
    own[TX + 256] = tree[TX + 256];
}

// Counts the random points that fall in a quarter circle.
KERNEL darts(uint *states, int throws) {
    uint state = states[X], inside = 0;
    for (int i = 0; i < throws; i++) {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        float x = (state & 2047) / 2048.0f, y = (state >> 21) / 2048.0f;
        inside += x * x + y * y < 1;
    }
    states[X] = inside;
}

// A thread walks down one column of an n x n x n grid.
KERNEL heat_3d(const float *a, float *b, int n) {
    if (X == 0 || Y == 0 || X == n - 1 || Y == n - 1) return;
    for (int z = 1; z < n - 1; z++) {
        int i = (z * n + Y) * n + X;
        b[i] = a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n];
    }
}

// One round of all shortest paths.
KERNEL shorten(int *lengths, int n, int via) {
    int through = lengths[Y * n + via] + lengths[via * n + X];
    if (through < lengths[Y * n + X]) lengths[Y * n + X] = through;
}

// A moving sum over a window that is known only at the launch, through shared memory. Block 256.
KERNEL window_sums(const float *x, float *y, int window) {
    SHARED float near[256 + 64];
    near[TX] = x[X];
    if (TX < window) near[256 + TX] = x[X + 256];
    SYNC;
    float sum = 0;
    for (int k = 0; k < window; k++) sum += near[TX + k];
    y[X] = sum;
}

// Each thread sorts 16 values where they lie.
KERNEL insertion(int *values) {
    int *own = values + X * 16;
    for (int i = 1; i < 16; i++) {
        int value = own[i], j = i;
        for (; j > 0 && own[j - 1] > value; j--) own[j] = own[j - 1];
        own[j] = value;
    }
}

__constant__ float COEFFICIENTS[24] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6};

KERNEL horner(float *x) {
    float value = x[X], sum = 0;
    for (int k = 0; k < 24; k++) sum = sum * value + COEFFICIENTS[k];
    x[X] = sum;
}

// Each value goes to a place that a table gives.
KERNEL scatter(const float *x, const int *places, float *y) { y[places[X]] = x[X]; }
