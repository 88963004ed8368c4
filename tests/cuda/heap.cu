// Objects and arrays from the heap of the device, with the mistake that its argument names. A
// line's comment lists those that must point at it. With none, an H100 printed "2016 4032".
#include <cstdio>
#include <string>

enum Mistake { NONE, OVERRUN, STALE, TWICE, UNWRITTEN, RACE, LEAK };

struct Shape {
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};

struct Box : Shape {
    int width;
    __device__ explicit Box(int width) : width(width) {}
    __device__ int area() const override { return width; }
};

__global__ void make(Shape **shapes) {
    const int id = blockIdx.x * blockDim.x + threadIdx.x;
    shapes[id] = new Box(id);  // leak
}

__global__ void measure(Shape **shapes, int *total, Mistake mistake) {
    atomicAdd(total, shapes[threadIdx.x]->area());
    if (mistake != LEAK) delete shapes[threadIdx.x];
}

// Each thread's memory is soon another's.
__global__ void scratch(int *total, Mistake mistake) {
    for (int round = 0; round < 2; round++) {
        void *memory = malloc(8);  // overrun stale twice
        volatile int *own = static_cast<int *>(memory);
        if (round == 0 || mistake != UNWRITTEN) own[0] = blockIdx.x * blockDim.x + threadIdx.x;
        if (mistake == OVERRUN) own[2] = 0;  // overrun
        if (mistake == STALE || mistake == TWICE) free(memory);  // stale twice
        if (mistake != TWICE) atomicAdd(total, own[0]);  // stale unwritten
        free(memory);  // twice
    }
}

__global__ void share(int *total) {
    __shared__ int *common;
    if (threadIdx.x == 0) common = new int(0);
    __syncthreads();
    *common += threadIdx.x;  // race
    __syncthreads();
    if (threadIdx.x == 0) *total = *common, delete common;
}

int main(int, char **argv) {
    const std::string names[] = {"none", "overrun", "stale", "twice", "unwritten", "race", "leak"};
    Mistake mistake = NONE;
    while (names[mistake] != argv[1]) mistake = Mistake(mistake + 1);
    Shape **shapes;
    int *totals;
    cudaMalloc(&shapes, 64 * sizeof(Shape *));
    cudaMallocManaged(&totals, 8);
    totals[0] = totals[1] = 0;
    make<<<4, 16>>>(shapes);
    measure<<<1, 64>>>(shapes, totals, mistake);
    scratch<<<2, 32>>>(totals + 1, mistake);
    if (mistake == RACE) share<<<1, 64>>>(totals);
    cudaDeviceSynchronize();
    printf("%d %d\n", totals[0], totals[1]);
    cudaFree(shapes);
    cudaFree(totals);
}
