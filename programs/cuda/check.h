// What the examples share: stop at the first CUDA call that fails.
#pragma once

#include <cstdio>
#include <cstdlib>

#define CHECK(call) check((call), __FILE__, __LINE__)

inline void check(cudaError_t error, const char *file, int line) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(error));
    exit(1);
}

// Prints the verdict, and returns the exit status.
inline int verdict(int wrong, int all) {
    printf("%d of %d results are right\n", all - wrong, all);
    return wrong == 0 ? 0 : 1;
}
