// Processes chunks of a registered vector in three streams; callbacks wake main to check each.
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <vector>

const int CHUNKS = 3, CHUNK = 1777;
std::mutex guard;
std::condition_variable changed;
bool finished[CHUNKS];

__host__ __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    return x;
}

__global__ void addKey(unsigned *data, int rounds) {
    __shared__ unsigned key;
    if (threadIdx.x == 0) key = churn(5, rounds);
    __syncthreads();
    for (int i = threadIdx.x; i < CHUNK; i += blockDim.x) data[i] += key;
}

void CUDART_CB chunkDone(void *flag) {
    std::lock_guard<std::mutex> lock(guard);
    *static_cast<bool *>(flag) = true;
    changed.notify_one();
}

int main() {
    const int rounds[CHUNKS] = {200000, 20, 10};
    const size_t bytes = CHUNK * sizeof(unsigned);
    std::vector<unsigned> data(CHUNKS * CHUNK);
    for (int i = 0; i < CHUNKS * CHUNK; i++) data[i] = i;
    unsigned *dev, keys[CHUNKS];
    for (int c = 0; c < CHUNKS; c++) keys[c] = churn(5, rounds[c]);
    cudaHostRegister(data.data(), CHUNKS * bytes, cudaHostRegisterDefault);
    cudaMalloc(&dev, CHUNKS * bytes);
    cudaStream_t s[CHUNKS];
    for (auto &stream : s) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);

    for (int c = 0; c < CHUNKS; c++) {
        unsigned *h = data.data() + c * CHUNK, *d = dev + c * CHUNK;
        cudaMemcpyAsync(d, h, bytes, cudaMemcpyHostToDevice, s[c]);
        addKey<<<1, 128, 0, s[c]>>>(d, rounds[c]);
        cudaMemcpyAsync(h, d, bytes, cudaMemcpyDeviceToHost, s[c]);
        cudaLaunchHostFunc(s[c], chunkDone, &finished[c]);
    }
    bool ok = cudaGetLastError() == cudaSuccess;
    for (int c = 0; c < CHUNKS && ok; c++) {
        std::unique_lock<std::mutex> lock(guard);
        changed.wait(lock, [c] { return finished[c]; });
        lock.unlock();
        for (int i = c * CHUNK; i < (c + 1) * CHUNK; i++) ok &= data[i] == i + keys[c];
    }
    cudaDeviceSynchronize();
    printf("last value %u\n", data.back());
    for (auto stream : s) cudaStreamDestroy(stream);
    cudaHostUnregister(data.data());
    cudaFree(dev);
    ok &= cudaGetLastError() == cudaSuccess;
    puts(ok ? "ok" : "WRONG");
    return !ok;
}
