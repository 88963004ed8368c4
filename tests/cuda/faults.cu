// Has a kernel commit the fault that the argument names, and prints how each later call answers.
// faults.txt is what an H100 printed.
#include <cassert>
#include <cstdio>
#include <string>

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call))

__global__ void store(int *at) { *at = 1; }
__global__ void fail(int zero) { assert(zero); }
__global__ void stop() { __trap(); }
__global__ void greet() { printf("from the kernel\n"); }

int main(int, char **argv) {
    const std::string fault = argv[1];
    int *device, value, count;
    cudaMalloc(&device, 16);
    printf("== %s\n", argv[1]);
    if (fault == "null") store<<<1, 1>>>(nullptr);
    if (fault == "misaligned") store<<<1, 1>>>(reinterpret_cast<int *>(size_t(device) + 1));
    if (fault == "assert") fail<<<1, 1>>>(0);
    if (fault == "trap") stop<<<1, 1>>>();
    if (fault == "printf") {
        greet<<<1, 1>>>();
        puts("from the host");
        return 0;
    }
    SHOW(cudaGetLastError());
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetDeviceCount(&count));
    SHOW(cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMalloc(&device, 16));
    SHOW((greet<<<1, 1>>>(), cudaGetLastError()));
    SHOW(cudaFree(device));
    SHOW(cudaDeviceReset());
    SHOW(cudaGetLastError());
    SHOW(cudaMalloc(&device, 16));
}
