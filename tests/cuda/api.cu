// Prints what the runtime answers, to good calls and to bad ones. api.12.txt and api.13.txt
// are what an H100 printed under those versions of CUDA.
#include <cstdio>
#include <cstring>
#include <thread>

#define SHOW(call) show(#call, (call))

static void show(const char *what, cudaError_t error) {
    printf("%s: %s", what, cudaGetErrorName(error));
    const cudaError_t last = cudaGetLastError();
    if (last != error) printf(", but the last error is %s", cudaGetErrorName(last));
    putchar('\n');
}

struct Mixed {
    char letter;
    double scale;
    short counts[3];
    int *out;
};

struct Node {
    Node *next;
    int value;
};

struct Square {
    int plus;
    __device__ int operator()(int x) const { return x * x + plus; }
};

__device__ int table[4] = {1, 2, 3, 4};
__device__ int *into_table = &table[2];
__constant__ float factor = 1.5f;
__managed__ int counter = 40;

__global__ void idle() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void add(int *values, int more) { values[threadIdx.x] += more; }
__global__ void use_symbols() { table[0] = *into_table * factor + counter++; }

__global__ void unpack(char first, Mixed mixed, bool last) {
    *mixed.out = first + mixed.letter + mixed.scale * mixed.counts[2] + last;
}

__global__ void walk(Node *const *head) {
    for (Node *node = *head; node; node = node->next) node->value *= 2;
}

__global__ void stage(int *out, int last) {
    extern __shared__ int staged[];
    staged[last] = 9;
    *out = staged[last];
}

template <typename Function> __global__ void apply(int *values, Function function) {
    values[threadIdx.x] = function(threadIdx.x);
}

static int fetch(const int *device) {
    int value = -1;
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

static void devices() {
    int number = -1;
    cudaDeviceProp device;
    SHOW(cudaGetDevice(&number));
    SHOW(cudaSetDevice(0));
    SHOW(cudaSetDevice(99));
    SHOW(cudaGetDeviceProperties(&device, 99));
    SHOW(cudaGetDeviceProperties(&device, 0));
    printf("%d %d %d %d %d %d %zu %zu %zu %zu\n", device.warpSize, device.maxThreadsPerBlock,
           device.maxThreadsDim[2], device.maxGridSize[1], device.multiProcessorCount,
           device.maxThreadsPerMultiProcessor, device.sharedMemPerBlock,
           device.sharedMemPerBlockOptin, device.sharedMemPerMultiprocessor, device.totalConstMem);
    SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrMaxRegistersPerBlock, 0));
    printf("%d\n", number);
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 8 << 20));
    for (int code : {0, 1, 2, 9, 700, 710, 12345}) puts(cudaGetErrorString(cudaError_t(code)));
}

static void allocations() {
    int *device, *pinned, *managed, on_stack;
    size_t pitch;
    SHOW(cudaMalloc(&device, 0));
    printf("%d\n", device == nullptr);
    SHOW(cudaMalloc(&device, 1ull << 50));
    SHOW(cudaMalloc(static_cast<void **>(nullptr), 4));
    SHOW(cudaMallocManaged(&managed, 0));
    SHOW(cudaMallocPitch(&device, &pitch, 600, 3));
    printf("%zu %d\n", pitch, int(size_t(device) % 256));
    SHOW(cudaMallocHost(&pinned, 16));
    SHOW(cudaMallocManaged(&managed, 16));
    for (int *pointer : {device, pinned, managed, &on_stack}) {
        cudaPointerAttributes attributes;
        SHOW(cudaPointerGetAttributes(&attributes, pointer));
        printf("%d %d %d %d\n", attributes.type, attributes.device,
               attributes.devicePointer == pointer, attributes.hostPointer == pointer);
    }
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(&on_stack));
    SHOW(cudaFree(device + 1));
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(device));
    SHOW(cudaFreeHost(pinned));
    SHOW(cudaFree(managed));
    SHOW(cudaFree(device));
    SHOW(cudaFree(device));
}

static void copies() {
    int *device, *other, host[256] = {5, 6, 7, 8}, back[256] = {};
    cudaMalloc(&device, 16);
    cudaMalloc(&other, 16);
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(other, device + 1, 12, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemset(other + 2, 0x101, 8));
    SHOW(cudaMemcpy(back, other, 16, cudaMemcpyDefault));
    printf("%d %d %x\n", back[0], back[1], back[3]);
    SHOW(cudaMemcpy(back, host, 16, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(device, host, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 20, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(back, device + 1, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(back, device, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(back, device, 16, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(other, device, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(other, device, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(back, host, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(back, host, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyKind(7)));
    SHOW(cudaMemcpy(nullptr, host, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, nullptr, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(device, 0, 20));
    SHOW(cudaMemset(host, 0, 16));
    SHOW(cudaMemcpy2D(device, 4, host, 8, 4, 2, cudaMemcpyHostToDevice));
    printf("%d\n", fetch(device + 1));
    SHOW(cudaMemcpy2D(device, 4, host, 8, 8, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemset2D(device, 8, 1, 1, 2));
    printf("%d %d\n", fetch(device), fetch(device + 1));
    SHOW(cudaMemset2D(device, 4, 1, 8, 2));

    const cudaExtent extent = make_cudaExtent(8, 2, 3);
    cudaMemcpy3DParms copy = {};
    SHOW(cudaMalloc3D(&copy.srcPtr, extent));
    SHOW(cudaMemset3D(copy.srcPtr, 2, extent));
    copy.dstPtr = make_cudaPitchedPtr(back, 16, 16, 2);
    copy.extent = extent;
    copy.kind = cudaMemcpyDeviceToHost;
    SHOW(cudaMemcpy3D(&copy));
    printf("%x %x %x\n", back[21], back[22], back[24]);
    cudaFree(other);
    SHOW(cudaMemcpy(back, other, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaMemset(other, 0, 16));
}

static void symbols() {
    int values[4] = {}, *address;
    size_t size;
    const float three = 3;
    SHOW(cudaMemcpyToSymbol(factor, &three, 4));
    use_symbols<<<1, 1>>>();
    SHOW(cudaMemcpyFromSymbol(values, table, 16));
    printf("%d %d %d\n", values[0], values[3], counter);
    SHOW(cudaMemcpyFromSymbol(values, counter, 4));
    SHOW(cudaMemcpyToSymbol(table, values, 4, 12));
    SHOW(cudaGetSymbolAddress(reinterpret_cast<void **>(&address), table));
    SHOW(cudaGetSymbolSize(&size, table));
    printf("%d %zu\n", fetch(address + 3), size);
    SHOW(cudaMemcpyToSymbol(table, values, 8, 12));
    SHOW(cudaMemcpyToSymbol(table, values, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyToSymbol(values, values, 4));
}

static void launches() {
    int *device, *pinned, blocks, threads;
    cudaMalloc(&device, 128);
    unpack<<<1, 1>>>(1, {2, 2.5, {0, 0, 4}, device}, true);
    printf("%d\n", fetch(device));
    apply<<<1, 4>>>(device, Square{100});
    printf("%d\n", fetch(device + 3));
    cudaMallocHost(&pinned, 16);
    pinned[3] = 4;
    add<<<1, 4>>>(pinned, 3);
    SHOW(cudaDeviceSynchronize());
    printf("%d\n", pinned[3]);

    // The kernel reaches these only through device memory, and through each other.
    Node *first, *second, **head;
    cudaMallocManaged(&first, sizeof *first);
    cudaMallocManaged(&second, sizeof *second);
    cudaMalloc(&head, sizeof *head);
    *first = {second, 1};
    *second = {nullptr, 2};
    cudaMemcpy(head, &first, sizeof first, cudaMemcpyHostToDevice);
    walk<<<1, 1>>>(head);
    SHOW(cudaDeviceSynchronize());
    printf("%d %d\n", first->value, second->value);

    SHOW((idle<<<1, 1025>>>(), cudaPeekAtLastError()));
    SHOW((idle<<<0, 1>>>(), cudaPeekAtLastError()));
    SHOW((idle<<<dim3(1, 70000), 1>>>(), cudaPeekAtLastError()));
    SHOW((idle<<<1, dim3(1, 1, 65)>>>(), cudaPeekAtLastError()));
    SHOW((bounded<<<1, 65>>>(), cudaPeekAtLastError()));
    SHOW((idle<<<1, 1025>>>(), cudaDeviceSynchronize()));
    SHOW((stage<<<1, 1, 65536>>>(device, 16383), cudaPeekAtLastError()));
    SHOW(cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    SHOW(cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
    SHOW((stage<<<1, 1, 65536>>>(device, 16383), cudaPeekAtLastError()));
    int more = 2;
    void *arguments[] = {&device, &more};
    SHOW(cudaLaunchKernel(reinterpret_cast<void *>(add), 1, 1, arguments));
    printf("%d\n", fetch(device));
    SHOW(cudaLaunchKernel(reinterpret_cast<void *>(fetch), 1, 1, arguments));

    cudaFuncAttributes attributes;
    SHOW(cudaFuncGetAttributes(&attributes, bounded));
    printf("%d %zu\n", attributes.maxThreadsPerBlock, attributes.sharedSizeBytes);
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, stage, 96, 20000));
    printf("%d\n", blocks);
    SHOW(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, add));
    printf("%d %d\n", blocks, threads);

    std::thread([] { idle<<<1, 1025>>>(); }).join();
    SHOW(cudaPeekAtLastError());
}

static void streams() {
    cudaStream_t stream;
    cudaEvent_t start, stop, untimed;
    float time;
    int *device;
    SHOW(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    SHOW(cudaEventQuery(start));
    SHOW(cudaEventElapsedTime(&time, start, stop));
    SHOW(cudaEventRecord(start, stream));
    SHOW(cudaMallocAsync(&device, 4, stream));
    SHOW(cudaMemsetAsync(device, 0, 4, stream));
    add<<<1, 1, 0, stream>>>(device, 5);
    SHOW(cudaEventRecord(untimed, stream));
    SHOW(cudaStreamWaitEvent(nullptr, untimed));
    printf("%d\n", fetch(device));
    SHOW(cudaFreeAsync(device, stream));
    SHOW(cudaLaunchHostFunc(stream, [](void *time) { *static_cast<float *>(time) = 7; }, &time));
    SHOW(cudaEventRecord(stop, stream));
    SHOW(cudaStreamSynchronize(stream));
    printf("%g\n", time);
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaEventElapsedTime(&time, start, stop));
    printf("%d\n", time > 0);
    SHOW(cudaEventElapsedTime(&time, start, untimed));
    SHOW(cudaStreamDestroy(stream));
    SHOW(cudaStreamDestroy(nullptr));
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    devices();
    allocations();
    copies();
    symbols();
    launches();
    streams();
}
