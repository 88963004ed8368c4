// What the parts of the stand-in for libcudart share.
#ifndef WARPSTEP_WIRE_H
#define WARPSTEP_WIRE_H

#include <stddef.h>
#include <stdint.h>

#define WORDS 10
#define HIDDEN __attribute__((visibility("hidden")))

#ifdef __cplusplus
extern "C" {
#endif

// Has warpstep carry out a call whose arguments are these words, and returns its error code.
HIDDEN int warpstep_call(const char *name, const uint64_t *words);

// False in a forked child, and in a thread that is in the middle of a call.
HIDDEN int warpstep_can_call(void);

// Sets the protection of some pages. From then on, warpstep hears of the accesses that it stops.
HIDDEN void warpstep_guard(void *start, size_t length, int protection);

#ifdef __cplusplus
}
#endif

#endif
