// A first CUDA program: each thread prints its own index, and the odd ones take another branch.
#include <cstdio>

__global__ void hello(int *ids) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    printf("hello from thread %d\n", id);
    if (id % 2 == 1) {
        printf("thread %d is odd\n", id);
    }
    ids[id] = id;
}

int main() {
    int *ids, copy[4] = {};
    cudaMalloc(&ids, sizeof copy);
    hello<<<1, 4>>>(ids);
    cudaMemcpy(copy, ids, sizeof copy, cudaMemcpyDeviceToHost);
    cudaFree(ids);

    printf("ids: %d %d %d %d\n", copy[0], copy[1], copy[2], copy[3]);
    return copy[1] == 1 && copy[2] == 2 && copy[3] == 3 ? 0 : 1;
}
