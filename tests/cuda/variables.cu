// At each SHOW a thread prints its variables, and the debugger must print the same there.
#include <cstdio>

#define SHOW(a, b) printf("%d %d %s %d %s %d\n", __LINE__, threadIdx.x, #a, (int)(a), #b, (int)(b))

struct Base {
    short low;
};
struct Item : Base {
    int weight : 5;
    unsigned kind : 3;
    int parts[2];
    const Item *next;

    __device__ int total(int extra) const {
        SHOW(weight, parts[1] + extra);
        return weight + extra;
    }
};
enum Side { Left, Right = 5 };
__device__ int table[4] = {5, 6, 7, 8};

__device__ __forceinline__ int square(int a) {
    int product = a * a;
    SHOW(a, product);
    return product;
}

__device__ int depth(int n, int &count) {
    count++;
    int below = n > 0 ? depth(n - 1, count) : 0;
    SHOW(n + below, count);
    return below + n;
}

__global__ void tour(const int *in, int n, Item first) {
    __shared__ int grid[2][4];
    int t = threadIdx.x, a = 1, b = t;
    for (int i = 0; i < n + t; i++) {
        int old = a;
        a = b;
        b = old + b;
        if (b % 3 == 0) continue;
        SHOW(a - i, b);
        if (b > 6) break;
    }
    SHOW(a, b);
    switch (t) {
    case 0:
        a = -7;
        break;
    case 1:
        b = a;
    default:
        a += in[t];
    }
    SHOW(a, b);
    while (n > t) {
        int a = n * 2;
        n--;
        SHOW(a, n);
    }
    SHOW(a, n);
    Item mine = first;
    mine.parts[t & 1] = square(t + 2);
    mine.next = &first;
    SHOW(mine.parts[t & 1], mine.next->low + mine.kind);
    grid[t / 2][t % 2 + 1] = mine.total(t);
    __syncthreads();
    const int *row = grid[1 - t / 2];
    SHOW(row[1], grid[0][2] * table[threadIdx.x]);
    int count = 0;
    long long wide = depth(t % 2, count) - (1LL << 40);
    float half = t / 2.0f;
    SHOW(wide >> 38, half * 4 == 2 * t);
    Side side = t < 2 ? Left : Right;
    SHOW(side == Right, side + Right);
}

int main() {
    int *in;
    cudaMallocManaged(&in, 4 * sizeof(int));
    for (int i = 0; i < 4; i++) in[i] = 10 * i;
    tour<<<1, 4>>>(in, 2, {{-2}, -3, 5, {1, 2}, nullptr});
    cudaDeviceSynchronize();
    cudaFree(in);
}
