// Leaves out the wait that its first argument names, and makes all others. A line's comment lists
// those that must point at it. waits.txt is what an H100 printed with no wait left out.
#include <unistd.h>

#include <cstdio>
#include <string>

#define WAIT(name, call) \
    if (left_out != name) call

__constant__ int step;
__global__ void set(int *out, int value) { out[threadIdx.x] = value; }
__global__ void pass(const int *in, int *out) { *out = *in + step; }
__global__ void count(int *total) { atomicAdd(total, 1); }
__global__ void greet() { printf("from the kernel\n"); }

int main(int, char **argv) {
    const std::string left_out = argv[1];
    const cudaMemcpyKind any = cudaMemcpyDefault;
    int *a, *b, *pinned, *managed, host = 0, one = 1;
    cudaStream_t s, t;
    cudaEvent_t start, stop;
    float time = -1;
    cudaMalloc(&a, 4);
    cudaMalloc(&b, 4);
    cudaMallocHost(&pinned, 1 << 16);
    cudaMallocManaged(&managed, 256);
    cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&t, cudaStreamNonBlocking);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);

    // The host's first touches are of other bytes of the same page.
    set<<<1, 8>>>(managed, 1);  // managed
    for (int i = 8; i < 64; i++) managed[i] = 0;
    WAIT("managed", cudaDeviceSynchronize());
    printf("managed %d\n", managed[7]);  // managed

    count<<<1, 32>>>(managed + 8);  // atomic
    WAIT("atomic", cudaStreamSynchronize(nullptr));
    printf("atomic %d\n", managed[8]);  // atomic
    cudaDeviceSynchronize();

    set<<<1, 1, 0, s>>>(a, 2);
    cudaMemcpyAsync(pinned, a, 4, any, s);  // pinned
    WAIT("pinned", cudaStreamSynchronize(s));
    printf("pinned %d\n", *pinned);  // pinned
    cudaDeviceSynchronize();

    set<<<1, 1, 0, s>>>(a, 3);  // default
    WAIT("default", cudaStreamSynchronize(s));
    cudaMemcpy(&host, a, 4, any);  // default
    printf("default %d\n", host);
    cudaDeviceSynchronize();

    set<<<1, 1, 0, s>>>(a, 4);  // streams
    cudaEventRecord(start, s);
    WAIT("streams", cudaStreamWaitEvent(t, start));
    pass<<<1, 1, 0, t>>>(a, b);  // streams
    cudaDeviceSynchronize();

    pass<<<1, 1, 0, s>>>(a, b);  // constant
    WAIT("constant", cudaStreamSynchronize(s));
    cudaMemcpyToSymbolAsync(step, &one, 4, 0, cudaMemcpyHostToDevice, t);  // constant
    cudaDeviceSynchronize();

    cudaMemcpyAsync(b, pinned, 4, any, s);  // restage
    printf("restage %d\n", *pinned);
    WAIT("restage", cudaStreamSynchronize(s));
    *pinned = 5;  // restage
    cudaDeviceSynchronize();

    set<<<1, 1, 0, s>>>(pinned, 6);  // query
    while (cudaStreamQuery(s) == cudaErrorNotReady && left_out != "query") {
    }
    printf("query %d\n", *pinned);  // query
    cudaDeviceSynchronize();

    // A system call must work beside the kernel's bytes, and be caught on them.
    FILE *file = tmpfile();
    set<<<1, 1, 0, s>>>(pinned, 7);  // file
    printf("file %zu", fwrite(pinned + 1, 4, 9999, file));
    WAIT("file", cudaStreamSynchronize(s));
    printf(" %zd\n", write(fileno(file), pinned, 4));  // file
    cudaDeviceSynchronize();

    set<<<1, 1, 0, s>>>(pinned, 8);  // callback
    cudaLaunchHostFunc(s, [](void *value) { *static_cast<int *>(value) += 1; }, pinned);
    WAIT("callback", cudaStreamSynchronize(s));
    printf("callback %d\n", *pinned);  // callback
    cudaDeviceSynchronize();

    cudaEventRecord(start);
    set<<<1, 1>>>(a, 9);
    cudaEventRecord(stop);  // event
    WAIT("event", cudaEventSynchronize(stop));
    printf("event %d\n", cudaEventElapsedTime(&time, start, stop));  // event

    cudaFree(a);
    cudaFree(b);
    cudaFree(managed);
    cudaFreeHost(pinned);
    greet<<<1, 1>>>();  // printf
    WAIT("printf", cudaDeviceSynchronize());
}
