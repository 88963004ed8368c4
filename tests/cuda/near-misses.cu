// Runs the case that its first argument names. Those under `wrong` look as if they had waited, and
// have not; a line's comment lists those that must point at it. Those under `right` look like
// mistakes, are correct, and give 7, as they did on an H100.
#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <string>
#include <thread>

static cudaStream_t s, t;
static int *device, *managed, *pinned;

__global__ void put(int *out, int value) { *out = value; }
__global__ void greet() { printf("hello\n"); }

__global__ void branch(volatile int *in, int *out) {
    if (*in > 0) *out = 1;
}

__global__ void raise_to(int *most, int value, int *out) {
    *out = value;
    for (int seen = 0, old; (old = atomicCAS(most, seen, max(seen, value))) != seen;) seen = old;
}

__global__ void publish(volatile int *flag, int *out) {
    *out = 7;
    __threadfence_system();
    *flag = 1;
}

// Waits for leave, works for so many rounds, publishes, and waits to be sent away.
__global__ void serve(volatile int *stage, volatile int *done, int *out, int rounds,
                      bool relapses) {
    while (*stage < 1) {
    }
    unsigned x = 7;
    for (int i = 0; i < rounds; i++) x = x * x + i;
    *out = x;
    __threadfence_system();
    *done = 1;
    while (*stage < 2) {
    }
    if (relapses) *out = 0;  // relapse
}

static int fetch(const int *from, cudaStream_t stream) {
    int value = 0;
    cudaMemcpyAsync(&value, from, 4, cudaMemcpyDefault, stream);
    cudaStreamSynchronize(stream);
    return value;
}

static int hand_back(bool relapses) {
    volatile int *stage = pinned, *done = pinned + 1;
    int *job;
    cudaMallocAsync(&job, 4, t);
    cudaStreamSynchronize(t);
    serve<<<1, 1, 0, s>>>(stage, done, job, 0, relapses);
    for (*stage = 1; !*done;) {
    }
    const int result = fetch(job, t);
    cudaFreeAsync(job, t);
    *stage = 2;
    return result;
}

static int wrong(const std::string &name) {
    if (name == "wide") {
        put<<<1, 1>>>(managed + 1, 1);  // wide
        return *reinterpret_cast<volatile long *>(managed) == 0;  // wide
    } else if (name == "swap") {
        raise_to<<<1, 1, 0, s>>>(device, 1, device + 1);  // swap
        raise_to<<<1, 1, 0, t>>>(device, 2, device + 1);  // swap
    } else if (name == "volatile") {
        put<<<1, 1, 0, s>>>(device, 1);  // volatile
        branch<<<1, 1, 0, t>>>(device, device + 1);  // volatile
    } else if (name == "twice") {
        int *late;
        cudaMallocAsync(&late, 4, s);
        serve<<<1, 1, 0, s>>>(pinned, device, late, 0, false);
        cudaFreeAsync(late, s);  // twice
        cudaFreeAsync(late, s);  // twice
        *static_cast<volatile int *>(pinned) = 2;
    } else if (name == "relapse") {
        hand_back(true);
    }
    return 0;
}

static int right(const std::string &name) {
    if (name == "prefetch") {
        put<<<1, 1>>>(managed, 7);
#if CUDART_VERSION >= 13000
        cudaMemPrefetchAsync(managed, 4, {cudaMemLocationTypeHost, 0}, 0, s);
#else
        cudaMemPrefetchAsync(managed, 4, cudaCpuDeviceId, s);
#endif
        cudaStreamSynchronize(s);
        return *managed;
    } else if (name == "exchange") {
        publish<<<1, 1, 0, s>>>(pinned, managed);
        while (!__atomic_exchange_n(pinned, 0, __ATOMIC_ACQUIRE)) {
        }
        return *managed;
    } else if (name == "progress") {
        serve<<<1, 1, 0, s>>>(pinned, device, device + 1, 3000000, false);
        for (*static_cast<volatile int *>(pinned) = 2; !fetch(device, t);) usleep(10000);
        return 7;
    } else if (name == "callback") {
        static std::atomic<int> result;
        cudaLaunchHostFunc(s, [](void *) { result = 7; }, nullptr);
        while (!result) usleep(10000 + fetch(device, t));
        return result;
    } else if (name == "hand-back") {
        return hand_back(false);
    } else if (name == "beside") {
        alignas(16) static int values[8];
        cudaHostRegister(values + 2, 20, 0);
        values[1] = 7;
        cudaMemcpy(device, values + 1, 4, cudaMemcpyDefault);
        cudaMemcpy(values, device, 4, cudaMemcpyDefault);
        cudaHostUnregister(values + 2);
        return values[0];
    } else if (name == "blocked") {
        put<<<1, 1>>>(pinned, 1);
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        *static_cast<volatile int *>(pinned + 1) = 1;
        const iovec part = {pinned + 1, 7};
        return preadv(open("/dev/zero", O_RDONLY), &part, 1, 0);
    } else if (name == "printers") {
        put<<<1, 1, 0, s>>>(pinned, 1);
        std::thread other([] {
            for (int i = 0; i < 1500; i++)
                printf("%s%.0d", reinterpret_cast<char *>(pinned + 99), 0);
        });
        for (int i = 0; i < 50; i++) greet<<<1, 1, 0, t>>>(), cudaStreamSynchronize(t);
        other.join();
        return 7;
    }
    return 0;
}

int main(int, char **argv) {
    if (std::string(argv[1]) == "pool") {
        cudaMallocAsync(&device, 4, nullptr);
        cudaDeviceSynchronize();
        put<<<1, 1>>>(device, 1);  // pool
        cudaFree(device);  // pool
        return 0;
    }
    cudaStreamCreate(&s);
    cudaStreamCreate(&t);
    cudaMalloc(&device, 8);
    cudaMemset(device, 0, 8);
    cudaMallocManaged(&managed, 8);
    cudaMallocHost(&pinned, 4096);
    memset(pinned, 0, 4096);
    const int result = wrong(argv[1]) + right(argv[1]);
    cudaFree(device);
    cudaFree(managed);
    cudaFreeHost(pinned);
    return result;
}
