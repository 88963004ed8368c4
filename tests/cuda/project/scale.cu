#include "scale.h"

// main.cu has a variable and a kernel of these names too.
static __device__ int amount = FACTOR;
static __global__ void apply(int *values) { values[threadIdx.x] *= amount; }

void scale(int *values, int n) { apply<<<1, n>>>(values); }
