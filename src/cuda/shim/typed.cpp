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

cudaError_t launch(const char *name, const void *function, Configuration it, void **arguments) {
    return call(name, function, arguments, it.shared, it.stream, it.grid.x, it.grid.y, it.grid.z,
                it.block.x, it.block.y, it.block.z);
}

// Most attributes are hints, or let a GPU start the kernel sooner.
cudaError_t launch_with_attributes(const cudaLaunchConfig_t &config, cudaStream_t stream,
                                   const void *function, void **arguments) {
    // Older toolkits lack the name.
    const int launch_completion_event = 12;
    const char *name = "cudaLaunchKernel";
    for (unsigned i = 0; i < config.numAttrs; i++) {
        const int id = config.attrs[i].id;
        const auto &value = config.attrs[i].val;
        if (id == cudaLaunchAttributeCooperative && value.cooperative) {
            name = "cudaLaunchCooperativeKernel";
        } else if (id == cudaLaunchAttributeClusterDimension &&
                   value.clusterDim.x * value.clusterDim.y * value.clusterDim.z > 1) {
            return call("cudaLaunchAttributeClusterDimension");
        } else if (id == cudaLaunchAttributeProgrammaticEvent) {
            return call("cudaLaunchAttributeProgrammaticEvent");
        } else if (id == launch_completion_event) {
            return call("cudaLaunchAttributeLaunchCompletionEvent");
        }
    }
    const Configuration plain = {config.gridDim, config.blockDim, config.dynamicSmemBytes, stream};
    return launch(name, function, plain, arguments);
}

struct Callback {
    cudaStream_t stream;
    cudaStreamCallback_t function;
    void *data;
};

void run_callback(Callback *kept, cudaError_t status) {
    const Callback callback = *kept;
    delete kept;
    callback.function(callback.stream, status, callback.data);
}

cudaError_t add_callback(cudaStream_t stream, cudaStreamCallback_t function, void *data) {
    auto *kept = new Callback{stream, function, data};
    const cudaError_t error = call("cudaStreamAddCallback", stream, run_callback, kept);
    if (error != cudaSuccess) delete kept;
    return error;
}

cudaError_t set_slices(const char *name, cudaPitchedPtr to, int value, cudaExtent extent,
                       cudaStream_t stream) {
    cudaError_t error = cudaSuccess;
    for (size_t z = 0; z < extent.depth && error == cudaSuccess; z++) {
        char *slice = static_cast<char *>(to.ptr) + z * to.pitch * to.ysize;
        error = call(name, slice, to.pitch, value, extent.width, extent.height, stream);
    }
    return error;
}

cudaError_t copy_slices(const char *name, const cudaMemcpy3DParms &copy, cudaStream_t stream) {
    if (copy.srcArray || copy.dstArray) return call("cudaMemcpy3D with a cudaArray");
    const auto slice = [](const cudaPitchedPtr &array, const cudaPos &at, size_t z) {
        return static_cast<char *>(array.ptr) + ((at.z + z) * array.ysize + at.y) * array.pitch +
               at.x;
    };
    cudaError_t error = cudaSuccess;
    for (size_t z = 0; z < copy.extent.depth && error == cudaSuccess; z++) {
        error = call(name, slice(copy.dstPtr, copy.dstPos, z), copy.dstPtr.pitch,
                     slice(copy.srcPtr, copy.srcPos, z), copy.srcPtr.pitch, copy.extent.width,
                     copy.extent.height, copy.kind, stream);
    }
    return error;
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

// A function that takes a stream, under its own name and that of `--default-stream per-thread`.
#define ON_STREAM(name, body, ...)                      \
    cudaError_t name(__VA_ARGS__) { return body; }      \
    cudaError_t name##_ptsz(__VA_ARGS__) {              \
        stream = stream ? stream : cudaStreamPerThread; \
        return body;                                    \
    }

#define LAUNCH(symbol, name)                                                                \
    ON_STREAM(symbol, launch(name, function, {grid, block, shared, stream}, arguments),     \
              const void *function, dim3 grid, dim3 block, void **arguments, size_t shared, \
              cudaStream_t stream)
LAUNCH(cudaLaunchKernel, "cudaLaunchKernel")
LAUNCH(__cudaLaunchKernel, "cudaLaunchKernel")
LAUNCH(cudaLaunchCooperativeKernel, "cudaLaunchCooperativeKernel")

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **arguments) {
    return launch_with_attributes(*config, config->stream, function, arguments);
}

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t *config, const void *function,
                                     void **arguments) {
    const cudaStream_t stream = config->stream ? config->stream : cudaStreamPerThread;
    return launch_with_attributes(*config, stream, function, arguments);
}

// Its function is called with a status as well, which it does not look at.
ON_STREAM(cudaLaunchHostFunc, call("cudaLaunchHostFunc", stream, function, data),
          cudaStream_t stream, cudaHostFn_t function, void *data)

ON_STREAM(cudaStreamAddCallback, add_callback(stream, function, data), cudaStream_t stream,
          cudaStreamCallback_t function, void *data, unsigned)

cudaError_t cudaMalloc3D(cudaPitchedPtr *result, cudaExtent extent) {
    *result = {nullptr, 0, extent.width, extent.height};
    return call("cudaMallocPitch", &result->ptr, &result->pitch, extent.width,
                extent.height * extent.depth);
}

ON_STREAM(cudaMemset3DAsync, set_slices("cudaMemset2DAsync", to, value, extent, stream),
          cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream)

ON_STREAM(cudaMemcpy3DAsync, copy_slices("cudaMemcpy2DAsync", *copy, stream),
          const cudaMemcpy3DParms *copy, cudaStream_t stream)

#define BLOCKING_3D(ending)                                                             \
    cudaError_t cudaMemset3D##ending(cudaPitchedPtr to, int value, cudaExtent extent) { \
        return set_slices("cudaMemset2D" #ending, to, value, extent, nullptr);          \
    }                                                                                   \
    cudaError_t cudaMemcpy3D##ending(const cudaMemcpy3DParms *copy) {                   \
        return copy_slices("cudaMemcpy2D" #ending, *copy, nullptr);                     \
    }
BLOCKING_3D()
BLOCKING_3D(_ptds)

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
    FILL(texturePitchAlignment, TexturePitchAlignment);
    FILL(surfaceAlignment, SurfaceAlignment);
    FILL(maxTexture1D, MaxTexture1DWidth);
    FILL(maxTexture2D[0], MaxTexture2DWidth);
    FILL(maxTexture2D[1], MaxTexture2DHeight);
    FILL(maxTexture3D[0], MaxTexture3DWidth);
    FILL(maxTexture3D[1], MaxTexture3DHeight);
    FILL(maxTexture3D[2], MaxTexture3DDepth);
    FILL(streamPrioritiesSupported, StreamPrioritiesSupported);
    FILL(memoryPoolsSupported, MemoryPoolsSupported);
    FILL(hostRegisterSupported, HostRegisterSupported);
    FILL(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem);
    FILL(computePreemptionSupported, ComputePreemptionSupported);
    FILL(persistingL2CacheMaxSize, MaxPersistingL2CacheSize);
    FILL(accessPolicyMaxWindowSize, MaxAccessPolicyWindowSize);
#if CUDART_VERSION < 13000
    FILL(clockRate, ClockRate);
    FILL(memoryClockRate, MemoryClockRate);
    FILL(deviceOverlap, GpuOverlap);
    FILL(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio);
#endif
    return cudaSuccess;
}

}  // extern "C"
