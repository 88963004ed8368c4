// Lets one source serve CUDA and OpenCL, so that both engines run the same kernels.
#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KERNEL __kernel void
#define FUNCTION __attribute__((noinline))
#define G __global
#define SHARED __local
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define TX ((int)get_local_id(0))
#define TY ((int)get_local_id(1))
#define BX ((int)get_group_id(0))
#define BY ((int)get_group_id(1))
#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define atomicAdd atomic_add
#else
#define KERNEL extern "C" __global__ void
#define FUNCTION __device__ __noinline__
#define G
#define SHARED __shared__
#define SYNC __syncthreads()
#define TX ((int)threadIdx.x)
#define TY ((int)threadIdx.y)
#define BX ((int)blockIdx.x)
#define BY ((int)blockIdx.y)
#define X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
typedef unsigned uint;
typedef unsigned char uchar;
#endif
