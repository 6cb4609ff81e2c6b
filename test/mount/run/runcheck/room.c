/* A GPU with little free memory. The mock needs MOCK_CUDA_MIB=512 for these cases. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "runcheck.h"

/* With ROOM free the staging buffer takes 64 MiB, and an allocation of WANTED no longer fits. */
#define ROOM (250 * MIB)
#define WANTED (224 * MIB)

/* On a GPU, the driver and the daemon take and release a little memory of their own. */
#define NOISE (24 * MIB)

static size_t free_bytes(__typeof__(cuMemGetInfo_v2) *ask)
{
    size_t bytes, total;
    CUDA(ask(&bytes, &total));
    return bytes;
}

/* Asks the driver itself, which libc's own dlsym() finds. */
static size_t truly_free_bytes(void)
{
    __typeof__(dlsym) *own_dlsym = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
    return free_bytes(own_dlsym(dlopen(CUDA_LIBRARY, RTLD_NOW), "cuMemGetInfo_v2"));
}

static void leave_free(size_t room)
{
    for (size_t step = KIB * GIB; step >= 2 * MIB; step /= 2)
        while (truly_free_bytes() >= room + step && !cuMemAlloc_v2(&(uint64_t){0}, step))
            continue;
}

/* The first copy lets the driver take what it needs for ordinary copies. */
static void check_no_room(void)
{
    struct file file = make_file("f", FILE_BYTES);
    CHECK_COPY(file.bytes, file.bytes, FILE_BYTES, FROM_HOST);
    leave_free(0);
    CHECK_COPY(map_file(file), file.bytes, FILE_BYTES, FROM_HOST);
}

static const struct function allocators[] = {
    FUNCTION(cuMemAlloc_v2, cuMemAlloc, 0),
    FUNCTION(cuMemAllocPitch_v2, cuMemAllocPitch, 0),
    FUNCTION(cuMemCreate, cuMemCreate, 0),
    FUNCTION(cuMemAllocAsync, cuMemAllocAsync, 0),
    FUNCTION(cuMemAllocAsync_ptsz, cuMemAllocAsync, CUDA_LOOKUP_PER_THREAD),
    FUNCTION(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 0),
    FUNCTION(cuMemAllocFromPoolAsync_ptsz, cuMemAllocFromPoolAsync, CUDA_LOOKUP_PER_THREAD),
};

static void allocate_and_free(struct function function, unsigned route)
{
    void *found = find_function(function, route), *pool;
    struct cuda_properties properties = {CUDA_PINNED, .location.type = CUDA_ON_DEVICE};
    uint64_t made;
    int code;
    CUDA(cuDeviceGetDefaultMemPool(&pool, 0));
    if (!strcmp(function.name, "cuMemAlloc"))
        code = ((__typeof__(cuMemAlloc_v2) *)found)(&made, WANTED);
    else if (strstr(function.name, "Pitch"))
        code = ((__typeof__(cuMemAllocPitch_v2) *)found)(&made, &(size_t){0}, MIB, WANTED / MIB, 4);
    else if (strstr(function.name, "Create"))
        code = ((__typeof__(cuMemCreate) *)found)(&made, WANTED, &properties, 0);
    else if (strstr(function.name, "Pool"))
        code = ((__typeof__(cuMemAllocFromPoolAsync) *)found)(&made, WANTED, pool, NULL);
    else
        code = ((__typeof__(cuMemAllocAsync) *)found)(&made, WANTED, NULL);
    if (code)
        errx(1, "%s by route %u failed with %d", function.symbol, route, code);
    CUDA(cuCtxSynchronize());
    CUDA(strstr(function.name, "Create") ? cuMemRelease(made) : cuMemFree_v2(made));
    CUDA(cuCtxSynchronize()); /* which has a pool give its memory back */
}

static void check_allocations(void)
{
    static const unsigned routes[] = {0, 1, 5};
    struct file file = make_file("f", CHUNK);
    const char *mapped = map_file(file);
    leave_free(ROOM);
    for (size_t i = 0; i < ARRAY_LEN(allocators); i++) {
        for (size_t j = 0; j < ARRAY_LEN(routes); j++) {
            CHECK_COPY(mapped, file.bytes, file.size, ON_DEVICE);
            allocate_and_free(allocators[i], routes[j]);
        }
    }
    EXPECT(cuMemAlloc_v2(&(uint64_t){0}, 2 * ROOM) == CUDA_OUT_OF_MEMORY);
}

static atomic_uint copies;
static atomic_bool stopping;

static void *keep_copying(void *mapped)
{
    CUDA(cuCtxSetCurrent(context));
    for (; !stopping; copies++)
        CUDA(cuMemcpyHtoD_v2_ptds(target, mapped, CHUNK));
    return NULL;
}

/* Other threads must not take the memory again between its release and the second attempt. */
static void check_allocations_while_copying(void)
{
    struct file file = make_file("f", CHUNK);
    char *mapped = map_file(file);
    pthread_t threads[3];
    leave_free(ROOM);
    for (size_t i = 0; i < ARRAY_LEN(threads); i++)
        threads[i] = start_thread(keep_copying, mapped);
    for (int turn = 0; turn < 30; turn++) {
        for (unsigned enough = copies + 6; copies < enough;)
            usleep(100);
        allocate_and_free(allocators[0], 0);
    }
    stopping = true;
    for (size_t i = 0; i < ARRAY_LEN(threads); i++)
        join_thread(threads[i]);
    expect_device_bytes(target, file.bytes, file.size, HERE);
}

/* Only for `vramctl run`: the buffer is seen to come and go, but counts as free all along. */
static void check_free_memory(void)
{
    const struct function ask = FUNCTION(cuMemGetInfo_v2, cuMemGetInfo, 0);
    struct file file = make_file("f", CHUNK);
    const char *mapped = map_file(file);
    size_t before = truly_free_bytes();
    for (unsigned route = 0; route < ROUTES; route++) {
        size_t told;
        do { /* again, if this thread was held up for so long that the buffer went */
            CHECK_COPY(mapped, file.bytes, file.size, ON_DEVICE);
            told = free_bytes(find_function(ask, route));
        } while (truly_free_bytes() + NOISE > before);
        EXPECT(told + NOISE > before && told < before + NOISE);
    }
    while (truly_free_bytes() + NOISE < before)
        usleep(20000);
    usleep(100000); /* for the last part of the buffer */
    EXPECT(free_bytes(cuMemGetInfo_v2) < before + NOISE);
    CHECK_COPY(mapped, file.bytes, file.size, ON_DEVICE);
}

const struct test_case room_cases[] = {
    {"no-room", .run = check_no_room},
    {"allocations", .run = check_allocations},
    {"allocations-while-copying", .run = check_allocations_while_copying},
    {"free-memory", .run = check_free_memory},
    {0},
};
