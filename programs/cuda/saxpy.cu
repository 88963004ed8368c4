// y = a*x + y as a template with a grid-stride loop, in two streams from pinned memory.
#include "check.h"

template <typename Real> __global__ void axpy(Real a, const Real *x, Real *y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        y[i] = a * x[i] + y[i];
    }
}

int main(int argc, char **argv) {
    const int half = argc > 1 ? atoi(argv[1]) / 2 : 1 << 15, n = 2 * half;
    const size_t bytes = half * sizeof(float);
    float *x, *y, *d_x, *d_y;
    CHECK(cudaMallocHost(&x, 2 * bytes));
    CHECK(cudaMallocHost(&y, 2 * bytes));
    CHECK(cudaMalloc(&d_x, 2 * bytes));
    CHECK(cudaMalloc(&d_y, 2 * bytes));
    for (int i = 0; i < n; i++) {
        x[i] = static_cast<float>(i % 1000);
        y[i] = 0.5f;
    }

    cudaStream_t streams[2];
    for (int part = 0; part < 2; part++) {
        const int first = part * half;
        cudaStream_t &stream = streams[part];
        CHECK(cudaStreamCreate(&stream));
        CHECK(cudaMemcpyAsync(d_x + first, x + first, bytes, cudaMemcpyHostToDevice, stream));
        CHECK(cudaMemcpyAsync(d_y + first, y + first, bytes, cudaMemcpyHostToDevice, stream));
        axpy<<<32, 128, 0, stream>>>(2.0f, d_x + first, d_y + first, half);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpyAsync(y + first, d_y + first, bytes, cudaMemcpyDeviceToHost, stream));
    }
    for (cudaStream_t stream : streams) {
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaStreamDestroy(stream));
    }

    int wrong = 0;
    for (int i = 0; i < n; i++) wrong += y[i] != 2.0f * x[i] + 0.5f;
    for (float *buffer : {x, y}) CHECK(cudaFreeHost(buffer));
    for (float *buffer : {d_x, d_y}) CHECK(cudaFree(buffer));
    return verdict(wrong, n);
}
