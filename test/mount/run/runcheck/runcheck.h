/*
 * runcheck is a program that knows CUDA's driver API, and nothing of vramfs. Its cases copy mapped
 * files to the GPU and check the bytes, so they pass with and without `vramctl run`. If
 * $RUNCHECK_STATS names a volume's stats file, they also check which way each copy went.
 */
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include "../../../support/driver_api.h"
#include "../../../support/tools/tool.h"

#define PAGE ((size_t)getpagesize())
#define FILE_BYTES (4 * MIB) /* of most files, and of `target` */
#define UNTOUCHED 0xee       /* fills the target before each copy */

#define CUDA(call) must_succeed((call), #call, __FILE__, __LINE__)
void must_succeed(int code, const char *call, const char *file, int line);

struct test_case {
    const char *name;
    void (*run)(void);
    bool without_cuda; /* main() does not start CUDA */
};

/* Each list ends with a row of zeros. */
extern const struct test_case advice_cases[], call_cases[], file_cases[], mapping_cases[],
    process_cases[], room_cases[], stream_cases[];

/* Set by start_cuda(), which makes that device's primary context current. */
extern void *context;
extern uint64_t target;
void start_cuda(int device);

struct file {
    const char *name;
    int fd;      /* open for reading */
    char *bytes; /* a copy in the heap */
    size_t size;
};

/* Creates a file of random bytes, which differ from those of every other. */
struct file make_file(const char *name, size_t size);

/* Maps the whole file privately and writably, as torch does. */
char *map_file(struct file file);

/* mmap(), which must succeed. */
char *map(void *address, size_t length, int protection, int flags, int fd, size_t offset);

enum way {
    ON_DEVICE,
    FROM_HOST,
    EITHER_WAY,
};

struct counts {
    uint64_t on_device, from_host;
};

/* The figures of `stats`, or zeros if they are not being checked. */
struct counts take_counts(void);
bool checks_ways(void);

/* A failure names the file and line of the caller. */
#define HERE (__FILE__ ":" TEXT_OF(__LINE__))
#define TEXT_OF(number) QUOTED(number)
#define QUOTED(number) #number

/* Since `before`, copies of that many bytes in all have gone that way. */
void expect_way(struct counts before, size_t bytes, enum way way, const char *where);
void expect_device_bytes(uint64_t address, const void *wanted, size_t bytes, const char *where);
void expect_untouched(uint64_t address, size_t bytes, const char *where);

void clear_target(void);

/* Copies to the target. `wanted` must arrive, by that way, and nothing after it may change. */
#define CHECK_COPY(from, wanted, bytes, way) check_copy(from, wanted, bytes, way, HERE)
void check_copy(const char *from, const char *wanted, size_t bytes, enum way way,
                const char *where);

/* A function of the driver, with what cuGetProcAddress needs to find it. */
struct function {
    const char *symbol, *name;
    uint64_t flags;
    void *linked;
};

#define FUNCTION(symbol, name, flags)                                                              \
    {                                                                                              \
#symbol, #name, flags, symbol                                                              \
    }

/* Finds the function by one of ROUTES ways: linking, dlsym() and cuGetProcAddress in their forms.
 */
#define ROUTES 7
void *find_function(struct function function, unsigned route);

pthread_t start_thread(void *(*run)(void *), void *argument);
void join_thread(pthread_t thread);
void await_child(pid_t child);
