// A submission in CUDA C. Its sums are right, but the first lanes of a block leave the loop early.

__global__ void moving_sum(const unsigned *values, unsigned *sums) {
    __shared__ unsigned tile[128];
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = values[i];
    __syncthreads();

    unsigned sum = 0;
#pragma unroll 1
    for (unsigned back = 0; back <= min(threadIdx.x, 3u); back++) {
        sum += tile[threadIdx.x - back];
    }
    sums[i] = sum;
}
