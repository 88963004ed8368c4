// The runtime calls that need their real types: structs by value, layouts that differ between
// toolkits, and results other than an error code.
#include <cuda_runtime_api.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "wire.h"

namespace {

template <typename... Words> cudaError_t call(const char *name, Words... words) {
    const uint64_t all[WORDS] = {(uint64_t)words...};
    return static_cast<cudaError_t>(warpstep_call(name, all));
}

struct Configuration {
    dim3 grid, block;
    size_t shared = 0;
    void *stream = nullptr;
};

// An argument of one launch may itself launch a kernel.
thread_local std::vector<Configuration> configurations;

// The text stays valid for ever, even while static objects are destroyed.
const char *text_of(const char *name, cudaError_t error) {
    static auto *const texts = new std::map<std::string, bool>;
    static std::mutex turn;
    char text[256] = "";
    call(name, error, text);
    const std::lock_guard<std::mutex> lock(turn);
    return texts->emplace(text, true).first->first.c_str();
}

}  // namespace

extern "C" {

void **__cudaRegisterFatBinary(void *binary) {
    call("__cudaRegisterFatBinary", binary);
    return static_cast<void **>(binary);
}

char __cudaInitModule(void **binary) { return call("__cudaInitModule", binary) == cudaSuccess; }

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
    *kernel = function;
    return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
    configurations.push_back({grid, block, shared, stream});
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
    if (configurations.empty()) return cudaErrorMissingConfiguration;
    const Configuration last = configurations.back();
    configurations.pop_back();
    *grid = last.grid;
    *block = last.block;
    *shared = last.shared;
    *stream = last.stream;
    return cudaSuccess;
}

#define LAUNCH(symbol, name)                                                                    \
    cudaError_t symbol(const void *function, dim3 grid, dim3 block, void **arguments,           \
                       size_t shared, cudaStream_t stream) {                                    \
        return call(name, function, arguments, shared, stream, grid.x, grid.y, grid.z, block.x, \
                    block.y, block.z);                                                          \
    }
LAUNCH(cudaLaunchKernel, "cudaLaunchKernel")
LAUNCH(__cudaLaunchKernel, "cudaLaunchKernel")
LAUNCH(cudaLaunchCooperativeKernel, "cudaLaunchCooperativeKernel")

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *function,
                                void **arguments) {
    if (launch->numAttrs > 0) return call("cudaLaunchKernelExC with attributes");
    return cudaLaunchKernel(function, launch->gridDim, launch->blockDim, arguments,
                            launch->dynamicSmemBytes, launch->stream);
}

// A stream's earlier work is always done, so its callbacks run at once.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    const cudaError_t error = cudaStreamSynchronize(stream);
    if (error == cudaSuccess) function(data);
    return error;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data,
                                  unsigned) {
    function(stream, cudaStreamSynchronize(stream), data);
    return cudaSuccess;
}

cudaError_t cudaMalloc3D(cudaPitchedPtr *result, cudaExtent extent) {
    *result = {nullptr, 0, extent.width, extent.height};
    return call("cudaMallocPitch", &result->ptr, &result->pitch, extent.width,
                extent.height * extent.depth);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent,
                              cudaStream_t stream) {
    cudaError_t error = cudaSuccess;
    for (size_t z = 0; z < extent.depth && error == cudaSuccess; z++) {
        char *slice = static_cast<char *>(to.ptr) + z * to.pitch * to.ysize;
        error = cudaMemset2DAsync(slice, to.pitch, value, extent.width, extent.height, stream);
    }
    return error;
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
    return cudaMemset3DAsync(to, value, extent, nullptr);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream) {
    if (copy->srcArray || copy->dstArray) return call("cudaMemcpy3D with an array");
    const auto slice = [](const cudaPitchedPtr &array, const cudaPos &at, size_t z) {
        return static_cast<char *>(array.ptr) + ((at.z + z) * array.ysize + at.y) * array.pitch +
               at.x;
    };
    cudaError_t error = cudaSuccess;
    for (size_t z = 0; z < copy->extent.depth && error == cudaSuccess; z++) {
        error = cudaMemcpy2DAsync(slice(copy->dstPtr, copy->dstPos, z), copy->dstPtr.pitch,
                                  slice(copy->srcPtr, copy->srcPos, z), copy->srcPtr.pitch,
                                  copy->extent.width, copy->extent.height, copy->kind, stream);
    }
    return error;
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *copy) {
    const cudaError_t error = cudaStreamSynchronize(nullptr);
    return error == cudaSuccess ? cudaMemcpy3DAsync(copy, nullptr) : error;
}

const char *cudaGetErrorName(cudaError_t error) { return text_of("cudaGetErrorName", error); }

const char *cudaGetErrorString(cudaError_t error) { return text_of("cudaGetErrorString", error); }

cudaError_t cudaRuntimeGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *function) {
    std::memset(attributes, 0, sizeof *attributes);
    return call("cudaFuncGetAttributes", attributes, function);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *device, int index) {
    if (device) std::memset(device, 0, sizeof *device);
    const cudaError_t error =
        call("cudaGetDeviceProperties", device ? device->name : nullptr, index);
    if (error != cudaSuccess) return error;
    size_t unused = 0;
    cudaMemGetInfo(&unused, &device->totalGlobalMem);
    const auto get = [](cudaDeviceAttr attribute) {
        int value = 0;
        cudaDeviceGetAttribute(&value, attribute, 0);
        return value;
    };
#define FILL(field, attribute) device->field = get(cudaDevAttr##attribute)
    FILL(major, ComputeCapabilityMajor);
    FILL(minor, ComputeCapabilityMinor);
    FILL(multiProcessorCount, MultiProcessorCount);
    FILL(warpSize, WarpSize);
    FILL(maxThreadsPerBlock, MaxThreadsPerBlock);
    FILL(maxThreadsDim[0], MaxBlockDimX);
    FILL(maxThreadsDim[1], MaxBlockDimY);
    FILL(maxThreadsDim[2], MaxBlockDimZ);
    FILL(maxGridSize[0], MaxGridDimX);
    FILL(maxGridSize[1], MaxGridDimY);
    FILL(maxGridSize[2], MaxGridDimZ);
    FILL(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    FILL(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    FILL(regsPerBlock, MaxRegistersPerBlock);
    FILL(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    FILL(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    FILL(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    FILL(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    FILL(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    FILL(totalConstMem, TotalConstantMemory);
    FILL(l2CacheSize, L2CacheSize);
    FILL(memoryBusWidth, GlobalMemoryBusWidth);
    FILL(memPitch, MaxPitch);
    FILL(textureAlignment, TextureAlignment);
    FILL(asyncEngineCount, AsyncEngineCount);
    FILL(canMapHostMemory, CanMapHostMemory);
    FILL(concurrentKernels, ConcurrentKernels);
    FILL(concurrentManagedAccess, ConcurrentManagedAccess);
    FILL(cooperativeLaunch, CooperativeLaunch);
    FILL(globalL1CacheSupported, GlobalL1CacheSupported);
    FILL(localL1CacheSupported, LocalL1CacheSupported);
    FILL(managedMemory, ManagedMemory);
    FILL(unifiedAddressing, UnifiedAddressing);
#if CUDART_VERSION < 13000
    FILL(clockRate, ClockRate);
    FILL(memoryClockRate, MemoryClockRate);
    FILL(deviceOverlap, GpuOverlap);
#endif
    return cudaSuccess;
}

// The names that `--default-stream per-thread` links to.
#define ALIAS(name, ending) decltype(name) name##ending __attribute__((alias(#name)));
ALIAS(cudaLaunchKernel, _ptsz)
ALIAS(__cudaLaunchKernel, _ptsz)
ALIAS(cudaLaunchCooperativeKernel, _ptsz)
ALIAS(cudaLaunchKernelExC, _ptsz)
ALIAS(cudaLaunchHostFunc, _ptsz)
ALIAS(cudaStreamAddCallback, _ptsz)
ALIAS(cudaMemset3DAsync, _ptsz)
ALIAS(cudaMemset3D, _ptds)
ALIAS(cudaMemcpy3DAsync, _ptsz)
ALIAS(cudaMemcpy3D, _ptds)

}  // extern "C"
