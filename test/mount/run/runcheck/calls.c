/* Each copy function, each way to find it, and each kind of argument. */
#include "runcheck.h"

static const struct function copies[] = {
    FUNCTION(cuMemcpy, cuMemcpy, 0),
    FUNCTION(cuMemcpy_ptds, cuMemcpy, CUDA_LOOKUP_PER_THREAD),
    FUNCTION(cuMemcpyHtoD_v2, cuMemcpyHtoD, 0),
    FUNCTION(cuMemcpyHtoD_v2_ptds, cuMemcpyHtoD, CUDA_LOOKUP_PER_THREAD),
    FUNCTION(cuMemcpyAsync, cuMemcpyAsync, 0),
    FUNCTION(cuMemcpyAsync_ptsz, cuMemcpyAsync, CUDA_LOOKUP_PER_THREAD),
    FUNCTION(cuMemcpyHtoDAsync_v2, cuMemcpyHtoDAsync, 0),
    FUNCTION(cuMemcpyHtoDAsync_v2_ptsz, cuMemcpyHtoDAsync, CUDA_LOOKUP_PER_THREAD),
};

static void check_function(struct function function, unsigned route, const char *from,
                           const char *wanted, enum way way)
{
    char where[100];
    snprintf(where, sizeof where, "%s by route %u", function.symbol, route);
    void *found = find_function(function, route);
    if (!found)
        errx(1, "%s: not found", where);
    struct counts before = take_counts();
    if (strstr(function.name, "Async"))
        CUDA(((__typeof__(cuMemcpyAsync) *)found)(target, (uintptr_t)from, MIB, NULL));
    else
        CUDA(((__typeof__(cuMemcpy) *)found)(target, (uintptr_t)from, MIB));
    expect_device_bytes(target, wanted, MIB, where);
    expect_way(before, MIB, way, where);
}

/* The copies from the heap show that each wrapper can also reach its original. */
static void check_functions(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    size_t at = 0;
    for (size_t i = 0; i < ARRAY_LEN(copies); i++) {
        for (unsigned route = 0; route < ROUTES; route++, at += 2) {
            check_function(copies[i], route, mapped + at, file.bytes + at, ON_DEVICE);
            check_function(copies[i], route, file.bytes + at + 1, file.bytes + at + 1, FROM_HOST);
        }
    }
}

static void check_one(void)
{
    struct file file = make_file("f", FILE_BYTES);
    CHECK_COPY(map_file(file), file.bytes, FILE_BYTES, ON_DEVICE);
}

static void check_offsets(void)
{
    struct file file = make_file("f", FILE_BYTES + 5);
    const size_t skipped = 3 * PAGE, size = file.size - skipped;
    const char *mapped = mmap64(NULL, size, PROT_READ, MAP_PRIVATE, file.fd, (off_t)skipped);
    const size_t spans[][2] = {{CHUNK - 1, MIB + 2}, {0, size}, {size - 1, 1}, {0, 1}, {7, CHUNK}};
    for (size_t i = 0; i < ARRAY_LEN(spans); i++) {
        size_t from = spans[i][0], bytes = spans[i][1], to = 1 + i;
        clear_target();
        struct counts before = take_counts();
        errno = EDOM;
        CUDA(cuMemcpyHtoD_v2(target + to, mapped + from, bytes));
        EXPECT(!checks_ways() || errno == EDOM);
        expect_untouched(target, to, HERE);
        expect_device_bytes(target + to, file.bytes + skipped + from, bytes, HERE);
        expect_untouched(target + to + bytes, FILE_BYTES - to - bytes, HERE);
        expect_way(before, bytes, ON_DEVICE, HERE);
    }
}

/* The staging buffer has 256 MiB on a GPU, and 16 MiB on the mock. */
static void check_large(void)
{
    size_t total;
    uint64_t large;
    CUDA(cuDeviceTotalMem_v2(&total, 0));
    struct file file = make_file("f", (total > GIB ? 270 : 19) * MIB + 3);
    CUDA(cuMemAlloc_v2(&large, file.size));
    struct counts before = take_counts();
    CUDA(cuMemcpyHtoDAsync_v2(large, map_file(file) + 1, file.size - 1, NULL));
    expect_device_bytes(large, file.bytes + 1, file.size - 1, HERE);
    expect_way(before, file.size - 1, ON_DEVICE, HERE);
}

static void check_pinned(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *mapped = map_file(file);
    CUDA(cuMemHostRegister_v2(mapped, MIB, 0));
    CHECK_COPY(mapped, file.bytes, MIB, FROM_HOST);
    CHECK_COPY(mapped + 2 * MIB, file.bytes + 2 * MIB, MIB, ON_DEVICE);
    CUDA(cuMemHostUnregister(mapped));
}

static void check_other_targets(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *mapped = map_file(file), *heap = allocate(MIB);
    uint64_t managed;
    clear_target();
    struct counts before = take_counts();
    CUDA(cuMemcpyHtoD_v2(target, mapped, 0));
    EXPECT(cuMemcpyHtoD_v2(target + 1, mapped, FILE_BYTES) == CUDA_INVALID_VALUE);
    expect_untouched(target, FILE_BYTES, HERE);

    CUDA(cuMemAllocManaged(&managed, MIB, CUDA_ATTACH_GLOBAL));
    CUDA(cuMemcpyHtoD_v2(managed, mapped, MIB));
    expect_device_bytes(managed, file.bytes, MIB, HERE);
    CUDA(cuMemcpy((uintptr_t)heap, (uintptr_t)mapped, MIB));
    EXPECT(!memcmp(heap, file.bytes, MIB));
    CUDA(cuMemcpy((uintptr_t)mapped, target, MIB));
    EXPECT(mapped[0] == (char)UNTOUCHED && mapped[MIB - 1] == (char)UNTOUCHED);
    expect_way(before, FILE_BYTES + MIB, FROM_HOST, HERE);

    CUDA(cuCtxSetCurrent(NULL));
    EXPECT(cuMemcpyHtoD_v2(target, mapped + MIB, MIB) == CUDA_INVALID_CONTEXT);
}

/* For a volume that cannot reach this GPU's memory. The second copy finds that remembered. */
static void check_unreachable(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    CHECK_COPY(mapped, file.bytes, MIB, FROM_HOST);
    CHECK_COPY(mapped + 1, file.bytes + 1, MIB, FROM_HOST);
}

/* The volume is on the first of two devices. */
static void check_second_device(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    void *first = context;
    uint64_t first_target = target;
    start_cuda(1);
    CHECK_COPY(mapped, file.bytes, MIB, FROM_HOST);
    CUDA(cuCtxSetCurrent(first));
    CHECK_COPY(mapped, file.bytes, MIB, FROM_HOST);
    target = first_target;
    CHECK_COPY(mapped, file.bytes, MIB, ON_DEVICE);
}

/* Only the mock has a function of the future. */
static void check_unknown_functions(void)
{
    struct file file = make_file("f", FILE_BYTES);
    future_copy_function *copy;
    void *function;
    int status;
    struct counts before = take_counts();
    CUDA(cuGetProcAddress_v2("cuMemcpyHtoDAsync", (void **)&copy, MOCK_FUTURE_VERSION, 0, NULL));
    CUDA(copy(NULL, MIB, map_file(file), target));
    expect_device_bytes(target, file.bytes, MIB, HERE);
    expect_way(before, 0, FROM_HOST, HERE);

    CUDA(cuGetProcAddress("cuCtxGetDevice", &function, 12000, 0));
    EXPECT(function == cuCtxGetDevice);
    CUDA(cuGetProcAddress_v2("cuMemcpy", &function, 3000, 0, &status));
    EXPECT(!function && status);
    EXPECT(cuGetProcAddress("cuNothing", &function, 12000, 0) == CUDA_NOT_FOUND);
    EXPECT(cuGetProcAddress(NULL, NULL, 12000, 0) == CUDA_INVALID_VALUE);
}

const struct test_case call_cases[] = {
    {"one", .run = check_one},
    {"functions", .run = check_functions},
    {"offsets", .run = check_offsets},
    {"large", .run = check_large},
    {"pinned", .run = check_pinned},
    {"other-targets", .run = check_other_targets},
    {"unreachable", .run = check_unreachable},
    {"second-device", .run = check_second_device},
    {"unknown-functions", .run = check_unknown_functions},
    {0},
};
