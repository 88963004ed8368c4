// Ordinary kernels whose accesses are not one word a lane in a row.
// Regenerate the PTX with: nvcc -ptx -arch=sm_80 wider.cu -o wider.ptx
#include "portable.h"

KERNEL jacobi(G const float *a, G float *b, int n) {
    int x = X, y = Y;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        b[y * n + x] = 0.25f * (a[y * n + x - 1] + a[y * n + x + 1] + a[(y - 1) * n + x] + a[(y + 1) * n + x]);
}

KERNEL naive_matmul(G const float *a, G const float *b, G float *c, int n) {
    int x = X, y = Y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

KERNEL row_gemv(G const float *a, G const float *x, G float *y, int n) {
    int i = X;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[i * n + k] * x[k];
    y[i] = sum;
}

KERNEL softmax(G const float *x, G float *y, int width) {
    SHARED float part[256];
    int t = TX, row = BX * width;
    float top = -1e30f, sum = 0;
    for (int i = t; i < width; i += 256) top = fmax(top, x[row + i]);
    part[t] = top;
    for (int s = 128; s > 0; s >>= 1) {
        SYNC;
        if (t < s) part[t] = fmax(part[t], part[t + s]);
    }
    SYNC;
    top = part[0];
    SYNC;
    for (int i = t; i < width; i += 256) sum += exp(x[row + i] - top);
    part[t] = sum;
    for (int s = 128; s > 0; s >>= 1) {
        SYNC;
        if (t < s) part[t] += part[t + s];
    }
    SYNC;
    for (int i = t; i < width; i += 256) y[row + i] = exp(x[row + i] - top) / part[0];
}

KERNEL bitonic(G uint *keys) {
    SHARED uint s[256];
    int t = TX;
    s[t] = keys[X];
    for (int k = 2; k <= 256; k <<= 1)
        for (int j = k >> 1; j > 0; j >>= 1) {
            SYNC;
            int other = t ^ j;
            if (other > t && (s[t] > s[other]) == ((t & k) == 0)) {
                uint kept = s[t];
                s[t] = s[other];
                s[other] = kept;
            }
        }
    SYNC;
    keys[X] = s[t];
}

KERNEL blur_bytes(G const uchar *src, G uchar *dst, int n) {
    int x = X, y = Y, sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            if (x + dx >= 0 && x + dx < n && y + dy >= 0 && y + dy < n) sum += src[(y + dy) * n + x + dx];
    dst[y * n + x] = sum / 25;
}

KERNEL compact(G const int *values, G int *kept, G int *count) {
    int v = values[X];
    if (v % 4 == 0) kept[atomicAdd(count, 1)] = v;
}

KERNEL particles(G float4 *position, G const float4 *velocity, float dt) {
    float4 p = position[X], v = velocity[X];
    p.x += v.x * dt;
    p.y += v.y * dt;
    p.z += v.z * dt;
    position[X] = p;
}
