// The program's end of the line to warpstep. It knows nothing of CUDA: it sends each call, then
// reads, writes and maps the program's memory as it is told. `link.rs` is the other end.
#define _GNU_SOURCE
#include "wire.h"

#include <errno.h>
#include <execinfo.h>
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

enum { RETURN, READ, WRITE, MAP, UNMAP, PRINT, LENGTH };

struct call {
    char name[80];
    uint64_t thread;
    uint64_t words[WORDS];
    // Return addresses, as offsets into the executable.
    uint64_t frames[FRAMES];
};

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int line = -1;
static int is_forked;
static uint64_t executable_base;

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
    if (line >= 0 && pthread_mutex_trylock(&turn) == 0) {
        pthread_mutex_unlock(&turn);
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

static int obey(void) {
    for (;;) {
        uint64_t order[3];
        transfer(order, sizeof order, 0);
        void *at = (void *)order[1];
        size_t length = order[2];
        switch (order[0]) {
        case READ:
        case WRITE:
            if (answer(is_mapped(order[1], length))) transfer(at, length, order[0] == READ);
            break;
        case MAP:
            answer(mmap(at, length, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == at);
            break;
        case UNMAP:
            munmap(at, length);
            break;
        case PRINT:
            // Through the program's own buffer, so that the two kinds of text stay in order.
            while (length > 0) {
                char text[4096];
                size_t part = length < sizeof text ? length : sizeof text;
                transfer(text, part, 0);
                fwrite(text, 1, part, stdout);
                length -= part;
            }
            fflush(stdout);
            break;
        case LENGTH:
            answer(strlen(at));
            break;
        default:
            return (int)order[1];
        }
    }
}

// The frames of a crash are counted from here.
__attribute__((noinline)) int warpstep_call(const char *name, const uint64_t *words) {
    if (is_forked) {
        // Every process makes this call as it exits, whether or not it has used CUDA.
        if (strcmp(name, "__cudaUnregisterFatBinary") == 0) return 0;
        hang_up();
    }
    struct call call = {.thread = (uint64_t)syscall(SYS_gettid)};
    void *frames[FRAMES];
    int count = backtrace(frames, FRAMES), saved = errno;
    strncpy(call.name, name, sizeof call.name - 1);
    memcpy(call.words, words, sizeof call.words);

    pthread_mutex_lock(&turn);
    if (line < 0) dial();
    for (int i = 0; i < count; i++) call.frames[i] = (uint64_t)frames[i] - executable_base;
    transfer(&call, sizeof call, 1);
    int code = obey();
    pthread_mutex_unlock(&turn);
    errno = saved;
    return code;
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
