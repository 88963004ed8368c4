// The benchmark kernels in CUDA C. first.cl has the same in OpenCL C, line for line.
// Regenerate the PTX with: nvcc -ptx -arch=sm_80 first.cu -o first.ptx

// Streaming: y = a * x + y.
extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

// Shared tiles: c = a * b, all n x n. Block 16 x 16; n is a multiple of 16.
extern "C" __global__ void matmul(const float *a, const float *b, float *c, int n) {
    __shared__ float tile_a[16][16];
    __shared__ float tile_b[16][16];
    int tx = threadIdx.x, ty = threadIdx.y;
    int col = blockIdx.x * 16 + tx, row = blockIdx.y * 16 + ty;
    float sum = 0.0f;
    for (int t = 0; t < n; t += 16) {
        tile_a[ty][tx] = a[row * n + t + tx];
        tile_b[ty][tx] = b[(t + ty) * n + col];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += tile_a[ty][k] * tile_b[k][tx];
        __syncthreads();
    }
    c[row * n + col] = sum;
}

// Barriers: each block writes the sum of its slice of x. Block 256.
extern "C" __global__ void reduce(const float *x, float *sums, int n) {
    __shared__ float part[256];
    int t = threadIdx.x;
    int i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? x[i] : 0.0f;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (t < s) part[t] += part[t + s];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = part[0];
}

// Padded shared tile: dst = src transposed, n x n. Block 32 x 8; n is a multiple of 32.
extern "C" __global__ void transpose(const float *src, float *dst, int n) {
    __shared__ float tile[32][33];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = src[(y0 + ty + j) * n + x0 + tx];
    __syncthreads();
    for (int j = 0; j < 32; j += 8) dst[(x0 + ty + j) * n + y0 + tx] = tile[tx][ty + j];
}

// Divergent float loop: escape counts of an n x n image whose corner is -2 - 1.5i.
extern "C" __global__ void mandelbrot(int *counts, int n, float pitch, int limit) {
    int px = blockIdx.x * blockDim.x + threadIdx.x;
    int py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= n || py >= n) return;
    float cr = px * pitch - 2.0f, ci = py * pitch - 1.5f;
    float zr = 0.0f, zi = 0.0f;
    int count = 0;
    while (count < limit && zr * zr + zi * zi <= 4.0f) {
        float next = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = next;
        count++;
    }
    counts[py * n + px] = count;
}

// Divergent integer loop: Collatz steps from each start down to 1.
extern "C" __global__ void collatz(const unsigned *starts, unsigned *steps, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned v = starts[i], count = 0;
    while (v > 1) {
        v = (v & 1) ? 3 * v + 1 : v >> 1;
        count++;
    }
    steps[i] = count;
}

// Shared and global atomics: counts the low byte of each value. Block 256.
extern "C" __global__ void histogram(const unsigned *values, unsigned *bins, int n) {
    __shared__ unsigned mine[256];
    int t = threadIdx.x;
    int stride = gridDim.x * blockDim.x;
    mine[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + t; i < n; i += stride)
        atomicAdd(&mine[values[i] & 255], 1u);
    __syncthreads();
    atomicAdd(&bins[t], mine[t]);
}

// Gather with uneven rows: y = A * x, with A in CSR form and one thread per row.
extern "C" __global__ void spmv(const int *offsets, const int *cols, const float *vals,
                                const float *x, float *y, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    int end = offsets[row + 1];
    float sum = 0.0f;
    for (int j = offsets[row]; j < end; j++) sum += vals[j] * x[cols[j]];
    y[row] = sum;
}
