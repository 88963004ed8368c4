#include <cstdio>

// Each thread adds up the three largest numbers of its row. One line is wrong.
__global__ void top3(const int *in, int *out, int per) {
    int best[3] = {0, 0, 0};
    int row = threadIdx.x;
    for (int j = 0; j < per; j++) {
        int v = in[row * per + j];
        int pos = 0;
        while (pos < 3 && best[pos] > v) pos++;
        for (int k = pos + 1; k < 3; k++) best[k] = best[k - 1];
        if (pos < 3) best[pos] = v;
    }
    out[row] = best[0] + best[1] + best[2];
}

int main() {
    int *in, *out;
    cudaMallocManaged(&in, 4 * 8 * sizeof(int));
    cudaMallocManaged(&out, 4 * sizeof(int));
    for (int i = 0; i < 4 * 8; i++) in[i] = (i * 37) % 101;
    top3<<<1, 4>>>(in, out, 8);
    cudaDeviceSynchronize();
    printf("%d\n", out[0]);
    cudaFree(in);
    cudaFree(out);
}
