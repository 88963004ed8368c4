// The GPU scales the front of a managed array by 3 while the CPU scales the rest by 5.
#include <cstdio>

struct Job {
    unsigned *values;
    int split, size;
};

__managed__ unsigned factor;

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void scaleFront(const Job *job) {
    __shared__ unsigned offset;
    if (threadIdx.x == 0) offset = churn(job->size, 200000);
    __syncthreads();
    for (int i = threadIdx.x; i < job->split; i += blockDim.x)
        job->values[i] = job->values[i] * factor + offset;
}

int main() {
    int concurrent = 0;
    cudaDeviceGetAttribute(&concurrent, cudaDevAttrConcurrentManagedAccess, 0);
    Job *job;
    cudaMallocManaged(&job, sizeof(Job));
    job->size = 5000;
    job->split = 3001;
    cudaMallocManaged(&job->values, job->size * sizeof(unsigned));
    for (int i = 0; i < job->size; i++) job->values[i] = i;

    factor = 3;
    scaleFront<<<1, 256>>>(job);
    if (!concurrent) cudaDeviceSynchronize();
    unsigned cpuFactor = factor + 2;
    for (int i = job->split; i < job->size; i++) job->values[i] *= cpuFactor;
    cudaDeviceSynchronize();

    bool ok = true;
    unsigned offset = churn(job->size, 200000);
    for (int i = 0; i < job->size; i++)
        ok &= job->values[i] == (i < job->split ? 3u * i + offset : 5u * i);
    printf("first %u, last %u\n", job->values[0], job->values[job->size - 1]);

    cudaFree(job->values);
    cudaFree(job);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
