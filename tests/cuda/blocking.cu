// Which calls wait for a kernel? Each is made while a slow one runs, and then the host looks at the
// kernel's result. blocking.txt is what an H100 printed.
#include <cstdio>
#include <cstdlib>

__global__ void slow(int *done, long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
    *done = 1;
}

__device__ int symbol[4];

#define TRY(stream, call)                                                             \
    *done = 0;                                                                        \
    slow<<<1, 1, 0, stream>>>(done, cycles);                                          \
    error = (call);                                                                   \
    printf("%d %s: %s", __LINE__, #call, cudaGetErrorName(error));                    \
    printf(", %s\n", *static_cast<volatile int *>(done) ? "waits" : "does not wait"); \
    cudaDeviceSynchronize()

int main(int, char **argv) {
    const long long cycles = atoll(argv[1]);
    const cudaMemcpyKind any = cudaMemcpyDefault;
    alignas(4096) static int pageable[4096];
    int *device, *pinned, *managed, *done, *other;
    cudaStream_t legacy = nullptr, own = cudaStreamPerThread, blocking, apart;
    cudaEvent_t event;
    cudaError_t error;
    cudaMalloc(&device, 64);
    cudaMallocHost(&pinned, 64);
    cudaMallocHost(&done, 4);
    cudaMallocManaged(&managed, 64);
    cudaStreamCreate(&blocking);
    cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    cudaEventCreate(&event);
    // The first use of a kernel or a symbol loads it, which may wait.
    slow<<<1, 1>>>(done, 0);
    cudaMemcpyToSymbol(symbol, pageable, 4);
    cudaDeviceSynchronize();

    TRY(legacy, cudaMemcpy(device, pageable, 16, any));
    TRY(legacy, cudaMemcpy(device, pinned, 16, any));
    TRY(legacy, cudaMemcpy(device, managed, 16, any));
    TRY(legacy, cudaMemcpy(device, managed, 16, cudaMemcpyDeviceToDevice));
    TRY(legacy, cudaMemcpy(device, device + 4, 16, any));
    TRY(legacy, cudaMemcpy(managed, device, 16, any));
    TRY(legacy, cudaMemcpy(managed, device, 16, cudaMemcpyDeviceToDevice));
    TRY(legacy, cudaMemcpy(managed, managed + 4, 16, any));
    TRY(legacy, cudaMemcpy(managed, pageable, 16, any));
    TRY(legacy, cudaMemcpy(pinned, device, 16, any));
    TRY(legacy, cudaMemcpy(pinned, pinned + 4, 16, any));
    TRY(legacy, cudaMemcpy(pageable, device, 16, any));
    TRY(legacy, cudaMemcpy(pageable, pageable + 4, 16, any));
    TRY(legacy, cudaMemcpy(pageable, device, 0, any));
    TRY(legacy, cudaMemcpyToSymbol(symbol, pageable, 4));
    TRY(legacy, cudaMemset(device, 0, 16));
    TRY(legacy, cudaMemset(managed, 0, 16));
    TRY(legacy, cudaMemset(pinned, 0, 16));
    TRY(apart, cudaMemsetAsync(pinned, 0, 16, apart));
    TRY(apart, cudaMemcpyAsync(device, pageable, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(device, pinned, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(managed, pageable, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(managed, device, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(pinned, device, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(pinned, managed, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(pinned, pinned + 4, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(pinned, pageable, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(pageable, device, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(pageable, managed, 16, any, apart));
    TRY(apart, cudaMemcpyAsync(pageable, pageable + 4, 16, any, apart));
    TRY(apart, cudaMemcpy(pageable, device, 16, any));
    TRY(blocking, cudaMemcpy(pageable, device, 16, any));
    TRY(own, cudaMemcpy(pageable, device, 16, any));
    TRY(apart, cudaStreamSynchronize(legacy));
    TRY(blocking, cudaStreamSynchronize(legacy));
    TRY(own, cudaStreamSynchronize(legacy));
    TRY(legacy, cudaStreamSynchronize(apart));
    TRY(legacy, cudaStreamSynchronize(blocking));
    TRY(legacy, cudaStreamSynchronize(own));
    TRY(legacy, cudaStreamQuery(legacy));
    TRY(blocking, cudaStreamQuery(legacy));
    TRY(legacy, cudaStreamQuery(blocking));
    TRY(legacy, (cudaEventRecord(event, blocking), cudaEventSynchronize(event)));
    TRY(blocking, (cudaEventRecord(event, legacy), cudaEventSynchronize(event)));
    TRY(apart, (cudaEventRecord(event, legacy), cudaEventSynchronize(event)));
    TRY(apart, (cudaEventRecord(event, apart), cudaEventQuery(event)));
    TRY(apart, cudaGetLastError());
    TRY(apart, cudaMalloc(&other, 64));
    TRY(apart, cudaFree(other));
    TRY(apart, cudaFree(nullptr));
    TRY(apart, cudaMallocHost(&other, 64));
    TRY(apart, cudaFreeHost(other));
    TRY(apart, cudaMallocManaged(&other, 64));
    TRY(apart, cudaFree(other));
    TRY(apart, cudaMallocAsync(&other, 64, blocking));
    TRY(apart, cudaFree(other));
    TRY(apart, cudaHostRegister(pageable, sizeof pageable, 0));
    TRY(apart, cudaHostUnregister(pageable));
    TRY(apart, cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    TRY(apart, cudaStreamDestroy(apart));
}
