// Makes the mistake that its argument names. A line's comment lists those that must point at it.
#include <string>

__global__ void add(int *values) { values[threadIdx.x] += 1; }  // host-pointer kernel-after-free

__global__ void shift(int *values) {
    __shared__ int staged[64];
    staged[threadIdx.x] = threadIdx.x;  // race
    values[threadIdx.x] = staged[63 - threadIdx.x];  // race
}

__global__ void choose(int *values) {
    if (values[threadIdx.x] > 0) values[threadIdx.x] = 0;  // half-copied
}

int main(int, char **argv) {
    const std::string mistake = argv[1];
    int host[128] = {}, *device;
    cudaMalloc(&device, 256);  // leak long-copy
    cudaMemcpy(device, host, mistake == "half-copied" ? 128 : 256, cudaMemcpyHostToDevice);
    if (mistake == "half-copied") choose<<<1, 64>>>(device);
    if (mistake == "race") shift<<<1, 64>>>(device);
    if (mistake == "host-pointer") add<<<1, 4>>>(host);  // host-pointer
    if (mistake == "long-copy") cudaMemcpy(device, host, 512, cudaMemcpyHostToDevice);  // long-copy
    if (mistake == "direction") cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice);  // direction
    if (mistake == "unnoticed") add<<<1, 2048>>>(device);  // unnoticed
    if (mistake == "noticed") add<<<1, 2048>>>(device), cudaGetLastError();
    if (mistake == "crash") return *static_cast<volatile int *>(device);  // crash
    if (mistake == "leak") return 0;
    cudaFree(device);  // double-free kernel-after-free copy-after-free
    if (mistake == "double-free") cudaFree(device);  // double-free
    if (mistake == "kernel-after-free") add<<<1, 4>>>(device);
    if (mistake == "copy-after-free") cudaMemset(device, 0, 4);  // copy-after-free
}
