// Blur a 2-D image: pitched memory, a struct passed by value, and weights in constant memory.
#include "check.h"

const int WIDTH = 60, HEIGHT = 20;
const int WEIGHTS[3][3] = {{1, 2, 1}, {2, 4, 2}, {1, 2, 1}};
__constant__ int weights[3][3];

struct Image {
    unsigned char *pixels;
    size_t pitch;

    __host__ __device__ unsigned char &at(int x, int y) const { return pixels[y * pitch + x]; }
};

__host__ __device__ int blurred(Image image, const int by[3][3], int x, int y) {
    int sum = 0;
    for (int row = y - 1; row <= y + 1; row++) {
        for (int column = x - 1; column <= x + 1; column++) {
            if (column < 0 || column >= WIDTH || row < 0 || row >= HEIGHT) continue;
            sum += by[row - y + 1][column - x + 1] * image.at(column, row);
        }
    }
    return sum / 16;
}

__global__ void blur(Image in, Image out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < WIDTH && y < HEIGHT) out.at(x, y) = blurred(in, weights, x, y);
}

int main() {
    unsigned char ring[HEIGHT][WIDTH], result[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            const int distance = (x - 30) * (x - 30) + 9 * (y - 10) * (y - 10);
            ring[y][x] = distance > 250 && distance < 650 ? 255 : 0;
        }
    }

    Image in, out;
    CHECK(cudaMallocPitch(&in.pixels, &in.pitch, WIDTH, HEIGHT));
    CHECK(cudaMallocPitch(&out.pixels, &out.pitch, WIDTH, HEIGHT));
    CHECK(cudaMemcpy2D(in.pixels, in.pitch, ring, WIDTH, WIDTH, HEIGHT, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyToSymbol(weights, WEIGHTS, sizeof WEIGHTS));
    blur<<<dim3((WIDTH + 15) / 16, (HEIGHT + 7) / 8), dim3(16, 8)>>>(in, out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy2D(result, WIDTH, out.pixels, out.pitch, WIDTH, HEIGHT, cudaMemcpyDefault));
    CHECK(cudaFree(in.pixels));
    CHECK(cudaFree(out.pixels));

    int wrong = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            wrong += result[y][x] != blurred({&ring[0][0], WIDTH}, WEIGHTS, x, y);
            putchar(".:-=+*#@"[result[y][x] / 32]);
        }
        putchar('\n');
    }
    return verdict(wrong, WIDTH * HEIGHT);
}
