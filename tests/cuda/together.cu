// The host and kernels work on one memory, and wait for each other, without any mistake.
// together.txt is what an H100 printed.
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <thread>
#include <vector>

struct __attribute__((packed)) Hidden {
    char tag;
    int *pointer;
    uintptr_t scrambled;
};

__global__ void unhide(Hidden hidden) {
    *hidden.pointer += 1;
    *reinterpret_cast<int *>(~hidden.scrambled) += 2;
}

__global__ void add(int *values, int count, int stride) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) values[i * stride] += i + 1;
}

// Answers each question of the other party's, which asks by counting up.
__global__ void answer(volatile int *asked, volatile int *answered, int *value, int rounds) {
    for (int round = 1; round <= rounds; round++) {
        while (*asked < round) {
        }
        __threadfence_system();
        *value = *static_cast<volatile int *>(value) * 2;
        __threadfence_system();
        *answered = round;
    }
}

__global__ void ask(volatile int *asked, volatile int *answered, int *value, int rounds) {
    for (int round = 1; round <= rounds; round++) {
        *value = *static_cast<volatile int *>(value) + 1;
        __threadfence();
        *asked = round;
        while (*answered < round) {
        }
        __threadfence();
    }
}

static void hidden_pointers() {
    int *first, *second;
    cudaMallocManaged(&first, 4);
    cudaMallocHost(&second, 4);
    *first = *second = 40;
    unhide<<<1, 1>>>({'x', first, ~reinterpret_cast<uintptr_t>(second)});
    cudaDeviceSynchronize();
    printf("hidden pointers: %d %d\n", *first, *second);
    cudaFree(first);
    cudaFreeHost(second);
}

// A host thread counts in the very page that the kernels write to.
static void neighbours() {
    int *values, counted = 0;
    cudaMallocManaged(&values, 12);
    values[0] = values[1] = values[2] = 0;
    std::atomic<bool> stop{false};
    std::thread counter([&] {
        for (volatile int *own = values + 1; !stop; counted++, usleep(20)) *own = *own + 1;
    });
    for (int i = 0; i < 100; i++) add<<<1, 1>>>(values, 2, 2), cudaDeviceSynchronize();
    stop = true;
    counter.join();
    printf("neighbours: %d %d, %d lost\n", values[0], values[2], counted - values[1]);
    cudaFree(values);
}

static void registered(const char *name, int *values, int count) {
    for (int i = 0; i < count; i++) values[i] = 1;
    cudaHostRegister(values, count * sizeof(int), cudaHostRegisterMapped);
    values[count - 1] = 5;
    add<<<1, 32>>>(values, count, 1);
    cudaDeviceSynchronize();
    const int middle = values[count / 2];
    cudaHostUnregister(values);
    printf("registered %s: %d %d %d\n", name, values[0], middle, values[count - 1]);
}

static void host_asks() {
    int *box;
    cudaMallocHost(&box, 12);
    box[0] = box[1] = box[2] = 0;
    volatile int *asked = box, *answered = box + 1;
    answer<<<1, 1>>>(asked, answered, box + 2, 5);
    for (int round = 1; round <= 5; round++) {
        box[2] += 1;
        std::atomic_thread_fence(std::memory_order_seq_cst);
        *asked = round;
        while (*answered < round) {
        }
        std::atomic_thread_fence(std::memory_order_seq_cst);
    }
    printf("the host asks: %d\n", box[2]);
    cudaFreeHost(box);
}

static void streams_ask(cudaStream_t a, cudaStream_t b) {
    int *box, result = 0;
    const int three = 3;
    cudaMalloc(&box, 12);
    cudaMemset(box, 0, 12);
    // The first launch of a kernel loads it, which waits for the device.
    ask<<<1, 1>>>(box, box + 1, box + 2, 0);
    answer<<<1, 1, 0, a>>>(box, box + 1, box + 2, 4);
    ask<<<1, 1, 0, b>>>(box, box + 1, box + 2, 4);
    cudaMemcpy(&result, box + 2, 4, cudaMemcpyDeviceToHost);
    printf("a kernel asks: %d\n", result);

    cudaMemset(box, 0, 8);
    answer<<<1, 1, 0, a>>>(box, box + 1, box + 2, 3);
    cudaMemcpyAsync(box, &three, 4, cudaMemcpyHostToDevice, b);
    cudaMemcpy(&result, box + 2, 4, cudaMemcpyDeviceToHost);
    printf("a copy asks: %d\n", result);
    cudaFree(box);
}

// The callback holds its stream up until the host has filled the input.
static void gate(cudaStream_t stream) {
    int *value;
    std::atomic<bool> is_open{false};
    cudaMallocManaged(&value, 4);
    const auto wait = [](void *flag) {
        while (!*static_cast<std::atomic<bool> *>(flag)) usleep(100);
    };
    cudaLaunchHostFunc(stream, wait, &is_open);
    add<<<1, 1, 0, stream>>>(value, 1, 1);
    *value = 6;
    is_open = true;
    cudaStreamSynchronize(stream);
    printf("gate: %d\n", *value);
    cudaFree(value);
}

int main() {
    static int small[100];
    std::vector<int> large(5000);
    int on_stack[3000];
    cudaStream_t a, b;
    cudaStreamCreate(&a);
    cudaStreamCreate(&b);
    hidden_pointers();
    neighbours();
    registered("statics", small, 100);
    registered("vector", large.data() + 1, 4999);
    registered("stack", on_stack, 3000);
    host_asks();
    streams_ask(a, b);
    gate(a);
    return cudaGetLastError();
}
