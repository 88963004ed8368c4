// Tells warpstep when the host code touches memory that unfinished work uses. Under `check`, such
// pages are protected, so a touch is a fault. `guards.rs` is the other end.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "wire.h"

// The answers to a touch. After a step, the page is protected again.
enum { RETRY, NOT_OURS, STEP_THEN_HIDE, STEP_THEN_READ_ONLY };

#define MOST_STEPPED 16

// All that has ever been protected lies between these.
static uint64_t lowest = UINT64_MAX, highest;
static uint64_t page_bytes;
static struct sigaction earlier_on_fault, earlier_on_trap;

// The pages that are open for one instruction of this thread.
static __thread struct {
    void *start;
    int protection;
} stepped[MOST_STEPPED];
static __thread int stepped_count;

#ifdef __x86_64__
static int is_write(const ucontext_t *context) {
    return (context->uc_mcontext.gregs[REG_ERR] & 2) != 0;
}

static void set_stepping(ucontext_t *context, int is_on) {
    const greg_t trap_flag = 0x100;
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = is_on ? *flags | trap_flag : *flags & ~trap_flag;
}

#define CAN_STEP (stepped_count < MOST_STEPPED)
#define REGISTERS(context) (uint64_t)((ucontext_t *)(context))->uc_mcontext.gregs
#else
// Elsewhere a touch counts as a read, and its page stays open.
#define is_write(context) 0
#define set_stepping(context, is_on) (void)(context)
#define CAN_STEP 0
#define REGISTERS(context) 0
#endif

static void on_fault(int number, siginfo_t *cause, void *context) {
    const uint64_t address = (uint64_t)cause->si_addr;
    void *page = (void *)(address - address % page_bytes);
    int answer = NOT_OURS;
    if (cause->si_code == SEGV_ACCERR && lowest <= address && address < highest) {
        const uint64_t touch[WORDS] = {address,  1, is_write(context),
                                       CAN_STEP, 1, REGISTERS(context)};
        answer = warpstep_can_call() ? warpstep_call("touch", touch)
                                     : mprotect(page, page_bytes, PROT_READ | PROT_WRITE);
    }
    if (answer == STEP_THEN_HIDE || answer == STEP_THEN_READ_ONLY) {
        mprotect(page, page_bytes, PROT_READ | PROT_WRITE);
        stepped[stepped_count].start = page;
        stepped[stepped_count++].protection = answer == STEP_THEN_HIDE ? PROT_NONE : PROT_READ;
        set_stepping(context, 1);
    } else if (answer != RETRY) {
        // A fault comes again by itself, and a signal that was sent does not.
        sigaction(number, &earlier_on_fault, NULL);
        if (cause->si_code <= 0) raise(number);
    }
}

static void on_trap(int number, siginfo_t *cause, void *context) {
    (void)cause;
    if (stepped_count == 0) {
        sigaction(number, &earlier_on_trap, NULL);
        raise(number);
    }
    for (; stepped_count > 0; stepped_count--) {
        mprotect(stepped[stepped_count - 1].start, page_bytes,
                 stepped[stepped_count - 1].protection);
    }
    set_stepping(context, 0);
}

// The program may have put in a handler of its own since the last time.
static void handle(int number, void (*handler)(int, siginfo_t *, void *),
                   struct sigaction *earlier) {
    struct sigaction old, new = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    if (sigaction(number, &new, &old) == 0 && old.sa_sigaction != handler) *earlier = old;
}

void warpstep_guard(void *start, size_t length, int protection) {
    if (protection != (PROT_READ | PROT_WRITE)) {
        page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
        if ((uint64_t)start < lowest) lowest = (uint64_t)start;
        if ((uint64_t)start + length > highest) highest = (uint64_t)start + length;
        handle(SIGSEGV, on_fault, &earlier_on_fault);
        handle(SIGTRAP, on_trap, &earlier_on_trap);
    }
    mprotect(start, length, protection);
}

// A system call does not fault on a protected page: it fails. So the usual ones ask first.
static void will_touch(uint64_t address, uint64_t length, int writes) {
    if (length > 0 && address < highest && address + length > lowest && warpstep_can_call()) {
        warpstep_call("touch", (const uint64_t[WORDS]){address, length, (uint64_t)writes});
    }
}

static void will_touch_each(uint64_t parts, uint64_t count, int writes) {
    for (int i = 0; highest > 0 && i < (int)count; i++) {
        const struct iovec *part = (const struct iovec *)parts + i;
        will_touch((uint64_t)part->iov_base, part->iov_len, writes);
    }
}

typedef long (*Function)(uint64_t, uint64_t, uint64_t, uint64_t);

#define WRAP(name, announcement)                                                        \
    long wrapped_##name(uint64_t a, uint64_t b, uint64_t c, uint64_t d) __asm__(#name); \
    long wrapped_##name(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {               \
        static Function next;                                                           \
        if (!next) next = (Function)dlsym(RTLD_NEXT, #name);                            \
        announcement;                                                                   \
        return next(a, b, c, d);                                                        \
    }

WRAP(fread, will_touch(a, (b) * (c), 1))
WRAP(fwrite, will_touch(a, (b) * (c), 0))
WRAP(read, will_touch(b, c, 1))
WRAP(write, will_touch(b, c, 0))
WRAP(pread, will_touch(b, c, 1))
WRAP(pwrite, will_touch(b, c, 0))
WRAP(pread64, will_touch(b, c, 1))
WRAP(pwrite64, will_touch(b, c, 0))
WRAP(recv, will_touch(b, c, 1))
WRAP(send, will_touch(b, c, 0))
WRAP(readv, will_touch_each(b, c, 1))
WRAP(writev, will_touch_each(b, c, 0))
WRAP(preadv, will_touch_each(b, c, 1))
WRAP(pwritev, will_touch_each(b, c, 0))
WRAP(preadv64, will_touch_each(b, c, 1))
WRAP(pwritev64, will_touch_each(b, c, 0))

// A fault or a step whose signal is blocked would end the program.
static uint64_t without_ours(uint64_t set, sigset_t *copy) {
    if (!set) return 0;
    *copy = *(const sigset_t *)set;
    sigdelset(copy, SIGSEGV);
    sigdelset(copy, SIGTRAP);
    return (uint64_t)copy;
}

WRAP(pthread_sigmask, sigset_t copy; b = without_ours(b, &copy))
WRAP(sigprocmask, sigset_t copy; b = without_ours(b, &copy))
