// The program's end of the line to warpstep. It knows nothing of CUDA: it sends each call, then
// reads, writes and maps the program's memory as it is told. `link.rs` is the other end.
#define _GNU_SOURCE
#include "wire.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define FRAMES 12

enum {
    RETURN,
    REPEAT,
    READ,
    WRITE,
    PROBE,
    MAP,
    REMAP,
    UNMAP,
    UNSHARE,
    GUARD,
    SPAWN,
    PRINT,
    LENGTH
};

struct order {
    uint64_t kind;
    void *at;
    uint64_t length, extra;
};

struct call {
    char name[80];
    uint64_t thread, is_from_callback;
    uint64_t words[WORDS];
    // Return addresses, as offsets into the executable.
    uint64_t frames[FRAMES];
};

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int line = -1;
static int is_forked;
static uint64_t executable_base;
static __thread int is_calling, is_callback;

static void hang_up(void) {
    fflush(NULL);
    fputs("error: this process has no line to warpstep; only one process of a run can use CUDA\n",
          stderr);
    _exit(2);
}

static void transfer(void *bytes, size_t length, int is_sending) {
    while (length > 0) {
        ssize_t done =
            is_sending ? send(line, bytes, length, MSG_NOSIGNAL) : recv(line, bytes, length, 0);
        if (done > 0) {
            bytes = (char *)bytes + done;
            length -= (size_t)done;
        } else if (done < 0 && errno == EFAULT) {
            // The real runtime would have touched it.
            signal(SIGSEGV, SIG_DFL);
            raise(SIGSEGV);
        } else if (done == 0 || errno != EINTR) {
            hang_up();
        }
    }
}

static uint64_t answer(uint64_t word) {
    transfer(&word, sizeof word, 1);
    return word;
}

static int is_mapped(uint64_t address, uint64_t length) {
    uint64_t skipped = address % (uint64_t)sysconf(_SC_PAGESIZE);
    return length < (1ull << 47) &&
           msync((void *)(address - skipped), length + skipped, MS_ASYNC) == 0;
}

static int note_base(struct dl_phdr_info *first, size_t size, void *unused) {
    (void)size;
    (void)unused;
    executable_base = first->dlpi_addr;
    return 1;
}

// A forked child must not talk over its parent.
static void forget_line(void) {
    close(line);
    line = -1;
    is_forked = 1;
}

// Tells where the program crashed, unless that was inside a call. The signal then takes its course.
static void tell_of_crash(int number, siginfo_t *cause, void *unused) {
    (void)unused;
    if (line >= 0 && warpstep_can_call()) {
        warpstep_call("crash", (const uint64_t[WORDS]){(uint64_t)cause->si_addr,
                                                       cause->si_code == SI_KERNEL});
    }
    raise(number);
}

static void watch_for_crashes(void) {
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
    struct sigaction old, new = {.sa_sigaction = tell_of_crash};
    new.sa_flags = (int)(SA_SIGINFO | SA_RESETHAND);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL) {
            sigaction(signals[i], &new, NULL);
        }
    }
}

static void dial(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    // An abstract socket's name starts with a NUL.
    const char *name = getenv("WARPSTEP_SOCKET");
    strncpy(address.sun_path + 1, name ? name : "", sizeof address.sun_path - 2);
    size_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(line, (struct sockaddr *)&address, (socklen_t)length) != 0) hang_up();
    // Even if warpstep is killed outright, the program does not run on without it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dl_iterate_phdr(note_base, NULL);
    pthread_atfork(NULL, NULL, forget_line);
    watch_for_crashes();
}

// Maps the file whose path comes next.
static int map(struct order order) {
    char path[64];
    transfer(path, sizeof path, 0);
    const int file = open(path, O_RDWR | O_CLOEXEC);
    const int flags = MAP_SHARED | (order.kind == REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE);
    void *at =
        mmap(order.at, order.length, PROT_READ | PROT_WRITE, flags, file, (off_t)order.extra);
    close(file);
    return at == order.at;
}

// Makes pages the program's own again, with what they hold.
static void unshare_pages(void *at, size_t length) {
    if (!is_mapped((uint64_t)at, length) || mprotect(at, length, PROT_READ | PROT_WRITE) != 0)
        return;
    void *own = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // AddressSanitizer's memcpy would object if the program has freed them.
    for (size_t i = 0; own != MAP_FAILED && i < length / sizeof(uint64_t); i++) {
        ((volatile uint64_t *)own)[i] = ((const uint64_t *)at)[i];
    }
    if (own != MAP_FAILED) mremap(own, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, at);
}

// Runs a stream's callback. With no function, it gives warpstep turns until that has none to take.
static void *run_thread(void *argument) {
    const struct order order = *(struct order *)argument;
    free(argument);
    if (order.at) {
        is_callback = 1;
        ((void (*)(uint64_t, int))order.at)(order.length, (int)order.extra);
    }
    warpstep_call(order.at ? "returned" : "tick", (const uint64_t[WORDS]){0});
    return NULL;
}

static int spawn(struct order order) {
    pthread_t thread;
    struct order *copy = malloc(sizeof *copy);
    if (!copy) return 0;
    *copy = order;
    if (pthread_create(&thread, NULL, run_thread, copy) == 0) return pthread_detach(thread) == 0;
    free(copy);
    return 0;
}

// Text goes through the program's own buffer, so that the two kinds stay in order. It goes past it
// if another thread keeps the buffer locked, since that thread may be waiting for its turn here.
static void print(size_t length) {
    int is_locked = 0;
    for (int i = 0; i < 20 && !(is_locked = ftrylockfile(stdout) == 0); i++) usleep(500);
    while (length > 0) {
        char text[4096];
        size_t part = length < sizeof text ? length : sizeof text;
        transfer(text, part, 0);
        if (is_locked) {
            fwrite(text, 1, part, stdout);
        } else {
            syscall(SYS_write, STDOUT_FILENO, text, part);
        }
        length -= part;
    }
    if (is_locked) {
        fflush(stdout);
        funlockfile(stdout);
    }
}

// Returns the order that ends the call.
static struct order obey(void) {
    for (;;) {
        struct order order;
        transfer(&order, sizeof order, 0);
        void *at = order.at;
        size_t length = order.length;
        switch (order.kind) {
        case READ:
        case WRITE:
            if (answer(is_mapped((uint64_t)at, length))) transfer(at, length, order.kind == READ);
            break;
        case PROBE:
            answer(is_mapped((uint64_t)at, length));
            break;
        case MAP:
        case REMAP:
            answer(map(order));
            break;
        case UNMAP:
            munmap(at, length);
            break;
        case UNSHARE:
            unshare_pages(at, length);
            break;
        case GUARD:
            warpstep_guard(at, length, (int)order.extra);
            break;
        case SPAWN:
            answer(spawn(order));
            break;
        case PRINT:
            print(length);
            break;
        case LENGTH:
            answer(strlen(at));
            break;
        default:
            return order;
        }
    }
}

int warpstep_can_call(void) { return !is_forked && !is_calling; }

// The frames of a crash or a touch are counted from here.
__attribute__((noinline)) int warpstep_call(const char *name, const uint64_t *words) {
    if (is_forked) {
        // Every process makes this call as it exits, whether or not it has used CUDA.
        if (strcmp(name, "__cudaUnregisterFatBinary") == 0) return 0;
        hang_up();
    }
    struct call call = {.thread = (uint64_t)syscall(SYS_gettid), .is_from_callback = is_callback};
    void *frames[FRAMES];
    int count = backtrace(frames, FRAMES), saved = errno;
    strncpy(call.name, name, sizeof call.name - 1);
    memcpy(call.words, words, sizeof call.words);

    is_calling = 1;
    struct order last;
    // A call that has to wait is repeated, so that other threads can call in between.
    do {
        pthread_mutex_lock(&turn);
        if (line < 0) dial();
        for (int i = 0; i < count; i++) call.frames[i] = (uint64_t)frames[i] - executable_base;
        transfer(&call, sizeof call, 1);
        last = obey();
        pthread_mutex_unlock(&turn);
        if (last.kind == REPEAT) usleep((useconds_t)last.extra);
    } while (last.kind == REPEAT);
    is_calling = 0;
    errno = saved;
    return (int)last.extra;
}

// Most calls take only integers and pointers, so one definition serves them all: the words that a
// call does not pass are never looked at. `typed.cpp` overrides those that take more.
#define FORWARD(name)                                                                          \
    __attribute__((weak)) int name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, \
                                   uint64_t f, uint64_t g, uint64_t h) {                       \
        return warpstep_call(#name, (const uint64_t[WORDS]){a, b, c, d, e, f, g, h});          \
    }

// A FORWARD for each function in the toolkit's headers, so that even an unsupported one is named.
#if __has_include("calls.inc")
#include "calls.inc"
#endif
