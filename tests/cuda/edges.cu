// Answers to edge arguments, settings that are read back, and the calls that hand over a kernel's
// printf text. edges.txt is what an H100 printed.
#include <unistd.h>

#include <cstdio>

#define SHOW(call) (printf("%s: %s\n", #call, cudaGetErrorName(call)), cudaGetLastError())
#define READ(call, value) (SHOW(call), printf("%lld\n", static_cast<long long>(value)))

__device__ int table[4];
__global__ void idle() {}
__global__ void say(int number) { printf("  kernel %d\n", number); }

static void settings() {
    size_t size = 1;
    int number = -1, greatest;
    unsigned flags = 99;
    char text[32];
    cudaFuncCache cache;
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    READ(cudaGetDeviceFlags(&flags), flags);
    READ(cudaDeviceGetLimit(&size, cudaLimitStackSize), size);
    READ(cudaDeviceGetLimit(&size, cudaLimitPrintfFifoSize), size);
    READ(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize), size);
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 100 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    READ(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize), size);
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 5000));
    READ(cudaDeviceGetLimit(&size, cudaLimitStackSize), size);
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
    SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    READ(cudaDeviceGetCacheConfig(&cache), cache);
    SHOW(cudaMemGetInfo(nullptr, &size));
    SHOW(cudaMemGetInfo(&size, nullptr));
    READ(cudaDeviceGetStreamPriorityRange(&number, &greatest), number - greatest);
    SHOW(cudaDeviceGetPCIBusId(text, 32, 0));
    SHOW(cudaCtxResetPersistingL2Cache());
    READ(cudaDeviceGetAttribute(&number, cudaDevAttrMaxTexture1DWidth, 0), number);
    READ(cudaDeviceGetAttribute(&number, cudaDevAttrSingleToDoublePrecisionPerfRatio, 0), number);
    SHOW(cudaDeviceGetAttribute(&number, static_cast<cudaDeviceAttr>(250), 0));
    cudaDeviceProp device;
    cudaGetDeviceProperties(&device, 0);
    printf("%zu %d %d %d\n", device.texturePitchAlignment, device.memoryPoolsSupported,
           device.hostRegisterSupported, device.streamPrioritiesSupported);
}

static void streams_and_kernels() {
    size_t size = 1;
    int number = -1;
    unsigned long long id;
    const char *name = "";
    cudaStream_t stream;
    cudaEvent_t event;
    cudaKernel_t kernel;
    SHOW(cudaStreamCreateWithFlags(&stream, 77));
    SHOW(cudaStreamCreateWithPriority(&stream, 0, -100));
    READ(cudaStreamGetPriority(stream, &number), number);
    SHOW(cudaStreamGetId(nullptr, &id));
    SHOW(cudaEventCreateWithFlags(&event, 0x80));
    SHOW(cudaEventCreateWithFlags(&event, cudaEventInterprocess));
    SHOW(cudaFuncSetAttribute(idle, cudaFuncAttributePreferredSharedMemoryCarveout, 500));
    READ(cudaOccupancyAvailableDynamicSMemPerBlock(&size, idle, 1, 32), size);
    SHOW(cudaGetKernel(&kernel, idle));
    SHOW(cudaFuncGetName(&name, reinterpret_cast<void *>(idle)));
    puts(name);
    cudaLaunchAttribute attribute = {};
    cudaLaunchConfig_t launch = {1, 1, 0, nullptr, &attribute, 1};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    SHOW(cudaLaunchKernelEx(&launch, idle));
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    SHOW(cudaLaunchKernelEx(&launch, idle));
}

static void memory() {
    static int host[4096];
    size_t size = 1;
    int number = 0, *device, *pinned, *managed;
    unsigned flags = 99;
    cudaMemPool_t pool;
    SHOW(cudaMallocManaged(&managed, 16, 0));
    SHOW(cudaHostAlloc(&pinned, 16, 0x100));
    cudaMalloc(&device, 64);
    cudaMallocHost(&pinned, 64);
    cudaMallocManaged(&managed, 64);
    READ(cudaHostGetFlags(&flags, pinned), flags);
    SHOW(cudaHostRegister(nullptr, 16, 0));
    SHOW(cudaHostRegister(host, 0, 0));
    SHOW(cudaHostRegister(device, 64, 0));
    SHOW(cudaHostRegister(pinned, 64, 0));
    SHOW(cudaHostRegister(host, 4096, 0));
    SHOW(cudaHostRegister(host + 1, 4096, 0));
    SHOW(cudaMemset(host, 0, 16));
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyDeviceToDevice));
    SHOW(cudaFreeHost(host));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaFreeHost(managed));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpyToSymbol(table, &number, 0, 64));
    READ(cudaMallocPitch(&device, &size, 0, 4), size);
    READ(cudaMallocPitch(&device, &size, 4, 0), size);
    SHOW(cudaDeviceGetDefaultMemPool(&pool, 0));
    size = 1 << 20;
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &size));
    SHOW(cudaMallocFromPoolAsync(&device, 1024, pool, nullptr));
    READ(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &size), size);
    READ(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &size), size);
    SHOW(cudaFreeAsync(device, nullptr));
    SHOW(cudaMemPoolTrimTo(pool, 0));
}

#define AFTER_PRINTF(number, call)          \
    say<<<1, 1>>>(number);                  \
    usleep(30000);                          \
    call;                                   \
    printf("%d after %s\n", number, #call); \
    cudaDeviceSynchronize()

static void printing() {
    int *a, *b, *c, host = 0;
    cudaEvent_t event;
    cudaMalloc(&a, 4);
    cudaMalloc(&b, 4);
    cudaMalloc(&c, 4);
    cudaEventCreate(&event);
    cudaDeviceSynchronize();
    AFTER_PRINTF(2, cudaFree(c));
    AFTER_PRINTF(3, cudaFree(nullptr));
    AFTER_PRINTF(4, cudaMemcpy(a, b, 4, cudaMemcpyDeviceToDevice));
    AFTER_PRINTF(5, cudaMemcpy(a, &host, 4, cudaMemcpyHostToDevice));
    AFTER_PRINTF(6, cudaMemcpyAsync(&host, a, 4, cudaMemcpyDeviceToHost));
    AFTER_PRINTF(7, cudaStreamQuery(nullptr));
    AFTER_PRINTF(8, cudaMemset(a, 0, 4));
    AFTER_PRINTF(9, cudaEventQuery(event));
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    settings();
    streams_and_kernels();
    memory();
    printing();
}
