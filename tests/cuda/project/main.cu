// Adds 1 to the number on standard input, scales it, and exits with its first argument.
#include <cstdio>
#include <cstdlib>

#include "scale.h"

static __device__ int amount = 1;
static __global__ void apply(int *values) { values[threadIdx.x] += amount; }

int main(int, char **argv) {
    int *value;
    cudaMallocManaged(&value, sizeof *value);
    if (scanf("%d", value) != 1) *value = 0;
    apply<<<1, 1>>>(value);
    scale(value, 1);
    cudaDeviceSynchronize();
    printf("%d\n", *value);
    cudaFree(value);
    return atoi(argv[1]);
}
