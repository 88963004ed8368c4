// What the two halves of the stand-in for libcudart share.
#ifndef WARPSTEP_WIRE_H
#define WARPSTEP_WIRE_H

#include <stdint.h>

#define WORDS 10

#ifdef __cplusplus
extern "C" {
#endif

// Has warpstep carry out a call whose arguments are these words, and returns its error code.
__attribute__((visibility("hidden"))) int warpstep_call(const char *name, const uint64_t *words);

#ifdef __cplusplus
}
#endif

#endif
