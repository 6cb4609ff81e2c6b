/* What belongs to the process: its children, descriptors, locks and threads. */
#include <limits.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "runcheck.h"

#define DESCRIPTORS 256 /* more than the driver opens */
#define THREADS 8
#define TURNS 12

/* A child can use CUDA only if its parent had not started it. Both children exit normally. */
static void check_fork(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    pid_t child = (pid_t)MUST(fork());
    if (child)
        await_child(child);
    start_cuda(0);
    CHECK_COPY(mapped, file.bytes, child ? 2 * MIB : MIB, ON_DEVICE);
    if (!child)
        exit(0);
    child = (pid_t)MUST(fork());
    if (!child)
        exit(cuMemAlloc_v2(&(uint64_t){0}, MIB) != CUDA_NOT_INITIALIZED);
    await_child(child);
    CHECK_COPY(mapped + 1, file.bytes + 1, MIB, ON_DEVICE);
}

/* Closing a descriptor of the driver's would break CUDA, with or without `vramctl run`. */
static bool may_close(int fd, const bool open_at_start[DESCRIPTORS])
{
    char link[40], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return !open_at_start[fd] && readlink(link, path, sizeof path - 1) > 0 &&
           !strstr(path, "/dev/nvidia") && !strstr(path, "mock-cuda");
}

/* Gives each number that may be closed to a socket, which must then be left alone. */
static void check_descriptors(void)
{
    bool open_at_start[DESCRIPTORS], reused[DESCRIPTORS];
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        open_at_start[fd] = fcntl(fd, F_GETFD) >= 0;
    struct file file = make_file("f", FILE_BYTES), other = make_file("other", FILE_BYTES);
    const char *mapped = map_file(file), *other_mapped = map_file(other);
    MUST(fcntl(file.fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        if ((reused[fd] = may_close(fd, open_at_start)))
            MUST(dup2(ends[0], fd));
    for (int turn = 0; turn < 2; turn++) {
        CHECK_COPY(other_mapped, other.bytes, FILE_BYTES, ON_DEVICE);
        CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
        EXPECT(cuMemAlloc_v2(&(uint64_t){0}, KIB * GIB) == CUDA_OUT_OF_MEMORY); /* frees staging */
    }
    char byte;
    EXPECT(read(ends[1], &byte, 1) < 0 && errno == EAGAIN);
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        EXPECT(!reused[fd] || (write(fd, "x", 1) == 1 && read(ends[1], &byte, 1) == 1));
}

/* For each limit, the copy runs out of descriptors at another step. */
static void check_few_descriptors(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    struct rlimit usual;
    MUST(getrlimit(RLIMIT_NOFILE, &usual));
    for (rlim_t spare = 0; spare < 7; spare++) {
        int lowest_free = MUST_FD(dup(STDERR_FILENO));
        MUST(close(lowest_free));
        clear_target();
        MUST(setrlimit(RLIMIT_NOFILE,
                       &(struct rlimit){(rlim_t)lowest_free + spare, usual.rlim_max}));
        CUDA(cuMemcpyHtoD_v2(target, mapped + spare, MIB));
        MUST(setrlimit(RLIMIT_NOFILE, &usual));
        expect_device_bytes(target, file.bytes + spare, MIB, HERE);
    }
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Closing any descriptor of the file would release the record lock. */
static void check_locks(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    int descriptors = INT_MAX;
    MUST(fcntl(file.fd, F_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = 9, .l_len = 1}));
    for (int turn = 0; turn < 3; turn++) {
        CHECK_COPY(mapped, file.bytes, MIB, ON_DEVICE);
        struct flock lock = {.l_type = F_WRLCK};
        MUST(fcntl(file.fd, F_OFD_GETLK, &lock));
        EXPECT(lock.l_type == F_RDLCK && lock.l_start == 9);
        EXPECT(cuMemAlloc_v2(&(uint64_t){0}, KIB * GIB) == CUDA_OUT_OF_MEMORY); /* frees staging */
        EXPECT(count_descriptors() <= descriptors);
        descriptors = count_descriptors();
    }
}

static struct file files[2];

/* The threads keep giving each other's addresses to other parts of the files. */
static void *map_and_copy(void *argument)
{
    uint64_t seed = *(uint64_t *)argument, own_target;
    CUDA(cuCtxSetCurrent(context));
    CUDA(cuMemAlloc_v2(&own_target, MIB));
    char *found = allocate(MIB);
    for (int turn = 0; turn < TURNS; turn++) {
        struct file file = files[random_below(&seed, ARRAY_LEN(files))];
        size_t at = random_below(&seed, (FILE_BYTES - MIB) / PAGE) * PAGE;
        char *mapped = map(NULL, MIB, PROT_READ, MAP_PRIVATE, file.fd, at);
        CUDA(cuMemcpyHtoDAsync_v2_ptsz(own_target, mapped, MIB, NULL));
        MUST(munmap(mapped, MIB));
        CUDA(cuMemcpy_ptds((uintptr_t)found, own_target, MIB));
        EXPECT(!memcmp(found, file.bytes + at, MIB));
    }
    free(found);
    return NULL;
}

static void check_threads(void)
{
    files[0] = make_file("f", FILE_BYTES);
    files[1] = make_file("other", FILE_BYTES);
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS];
    struct counts before = take_counts();
    for (size_t i = 0; i < THREADS; i++) {
        seeds[i] = i;
        threads[i] = start_thread(map_and_copy, &seeds[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    expect_way(before, THREADS * TURNS * MIB, EITHER_WAY, HERE); /* a GPU may be found busy */
    EXPECT(!checks_ways() || take_counts().on_device - before.on_device > TURNS * MIB);
}

static sem_t copied;

/* The calls fail once the driver has shut down. */
static void *copy_for_ever(void *mapped)
{
    CUDA(cuCtxSetCurrent(context));
    while (!cuMemcpyHtoD_v2_ptds(target, mapped, FILE_BYTES))
        MUST(sem_post(&copied));
    return NULL;
}

static void check_exit_while_copying(void)
{
    MUST(sem_init(&copied, 0, 0));
    start_thread(copy_for_ever, map_file(make_file("f", FILE_BYTES)));
    MUST(sem_wait(&copied));
}

static void *copy_when_cancelled(void *mapped)
{
    CUDA(cuCtxSetCurrent(context));
    EXPECT(!pthread_cancel(pthread_self()));
    CUDA(cuMemcpyHtoD_v2(target, mapped, FILE_BYTES));
    return NULL;
}

/* The mock's copy is no cancellation point, so a pending cancellation must not end the thread. */
static void check_cancelled(void)
{
    struct file file = make_file("f", FILE_BYTES);
    struct counts before = take_counts();
    join_thread(start_thread(copy_when_cancelled, map_file(file)));
    expect_device_bytes(target, file.bytes, FILE_BYTES, HERE);
    expect_way(before, FILE_BYTES, ON_DEVICE, HERE);
}

const struct test_case process_cases[] = {
    {"fork", check_fork, .without_cuda = true},
    {"descriptors", .run = check_descriptors},
    {"few-descriptors", .run = check_few_descriptors},
    {"locks", .run = check_locks},
    {"threads", .run = check_threads},
    {"exit-while-copying", .run = check_exit_while_copying},
    {"cancelled", .run = check_cancelled},
    {0},
};
