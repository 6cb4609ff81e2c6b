#include <dlfcn.h>
#include <sys/wait.h>

#include "runcheck.h"

void *context;
uint64_t target;

void must_succeed(int code, const char *call, const char *file, int line)
{
    if (code)
        errx(1, "%s:%d: %s failed with %d", file, line, call, code);
}

void start_cuda(int device)
{
    CUDA(cuInit(0));
    CUDA(cuDeviceGet(&device, device));
    CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CUDA(cuCtxSetCurrent(context));
    CUDA(cuMemAlloc_v2(&target, FILE_BYTES));
}

struct file make_file(const char *name, size_t size)
{
    static uint64_t state = 1;
    char *bytes = allocate(size);
    random_fill(&state, bytes, size);
    unlink(name);
    int fd = MUST_FD(open(name, O_WRONLY | O_CREAT | O_EXCL, 0644));
    write_at(fd, bytes, size, 0);
    MUST(close(fd));
    return (struct file){name, MUST_FD(open(name, O_RDONLY)), bytes, size};
}

char *map(void *address, size_t length, int protection, int flags, int fd, size_t offset)
{
    char *mapped = mmap(address, length, protection, flags, fd, (off_t)offset);
    EXPECT(mapped != MAP_FAILED);
    return mapped;
}

char *map_file(struct file file)
{
    return map(NULL, file.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file.fd, 0);
}

bool checks_ways(void)
{
    return getenv("RUNCHECK_STATS");
}

static uint64_t figure(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    if (!line)
        errx(1, "stats has no%s", key);
    return strtoull(line + strlen(key), NULL, 10);
}

struct counts take_counts(void)
{
    const char *path = getenv("RUNCHECK_STATS");
    char text[8192] = "";
    if (!path)
        return (struct counts){0};
    int fd = MUST_FD(open(path, O_RDONLY));
    MUST(read(fd, text, sizeof text - 1));
    MUST(close(fd));
    return (struct counts){figure(text, "\nrun_bytes_on_device "),
                           figure(text, "\nrun_bytes_from_host ")};
}

/* A copy from the host is counted only if its file could be opened. */
void expect_way(struct counts before, size_t bytes, enum way way, const char *where)
{
    struct counts now = take_counts();
    size_t on_device = now.on_device - before.on_device;
    size_t from_host = now.from_host - before.from_host;
    bool right = way == ON_DEVICE   ? on_device == bytes && !from_host
                 : way == FROM_HOST ? !on_device && from_host <= bytes
                                    : on_device + from_host == bytes;
    if (checks_ways() && !right)
        errx(1, "%s: of %zu bytes, %zu stayed on the GPU and %zu came from the host", where, bytes,
             on_device, from_host);
}

void expect_device_bytes(uint64_t address, const void *wanted, size_t bytes, const char *where)
{
    char *found = allocate(bytes);
    CUDA(cuCtxSynchronize());
    CUDA(cuMemcpyDtoH_v2(found, address, bytes));
    if (memcmp(found, wanted, bytes) != 0) {
        size_t at = 0;
        while (found[at] == ((const char *)wanted)[at])
            at++;
        errx(1, "%s: byte %zu of %zu is wrong", where, at, bytes);
    }
    free(found);
}

void expect_untouched(uint64_t address, size_t bytes, const char *where)
{
    char *wanted = memset(allocate(bytes), UNTOUCHED, bytes);
    if (bytes)
        expect_device_bytes(address, wanted, bytes, where);
    free(wanted);
}

void clear_target(void)
{
    CUDA(cuMemsetD8Async(target, UNTOUCHED, FILE_BYTES, NULL));
    CUDA(cuCtxSynchronize());
}

void check_copy(const char *from, const char *wanted, size_t bytes, enum way way, const char *where)
{
    clear_target();
    struct counts before = take_counts();
    CUDA(cuMemcpyHtoD_v2(target, from, bytes));
    expect_device_bytes(target, wanted, bytes, where);
    expect_untouched(target + bytes, smaller(FILE_BYTES - bytes, PAGE), where);
    expect_way(before, bytes, way, where);
}

void *find_function(struct function function, unsigned route)
{
    void *driver = dlopen(CUDA_LIBRARY, RTLD_NOW), *found = NULL;
    __typeof__(cuGetProcAddress_v2) *look_up = dlsym(driver, "cuGetProcAddress_v2");
    __typeof__(cuGetProcAddress) *first_look_up;
    int status;
    switch (route) {
    case 0:
        return function.linked;
    case 1:
        return dlsym(driver, function.symbol);
    case 2:
        return dlsym(RTLD_DEFAULT, function.symbol);
    case 3:
        CUDA(cuGetProcAddress(function.name, &found, 11030, function.flags));
        return found;
    case 4:
        CUDA(cuGetProcAddress_v2(function.name, &found, 12000, function.flags, &status));
        return status ? NULL : found;
    case 5: /* as CUDA's runtime does it */
        CUDA(look_up("cuGetProcAddress", (void **)&look_up, 12000, 0, NULL));
        CUDA(look_up(function.name, &found, 12000, function.flags, NULL));
        return found;
    default:
        CUDA(look_up("cuGetProcAddress", (void **)&first_look_up, 11080, 0, NULL));
        CUDA(first_look_up(function.name, &found, 11080,
                           function.flags ? function.flags : CUDA_LOOKUP_LEGACY));
        return found;
    }
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, run, argument));
    return thread;
}

void join_thread(pthread_t thread)
{
    EXPECT(!pthread_join(thread, NULL));
}

void await_child(pid_t child)
{
    int status;
    EXPECT(waitpid(child, &status, 0) == child && !status);
}
