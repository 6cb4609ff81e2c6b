/* Checks libvramfs's transfers on a file. Run it bare for the cases. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "share_memory.h"

#define FILE_BYTES (12 * MIB)
#define MEMORY_BYTES (9 * MIB + 5)
#define MOST_RANGES 1200
#define THREADS 4

struct model {
    uint64_t seed;
    int fd, plain_fd;
    struct vramfs_memory *memory;
    char *file_bytes, *memory_bytes;
    size_t size;
    const char *path;
};

/* Their places in the memory ascend, sometimes with no gaps. */
static size_t choose_ranges(struct model *model, struct vramfs_range *ranges)
{
    static const size_t counts[] = {1, 3, 64, MOST_RANGES},
                        limits[] = {MEMORY_BYTES, MIB, 4096, 900};
    uint64_t *seed = &model->seed;
    size_t kind = random_below(seed, ARRAY_LEN(counts)), count = 0;
    bool tidy = random_below(seed, 2);
    size_t at = random_below(seed, MEMORY_BYTES) & (tidy ? ~(size_t)4095 : ~(size_t)0);
    for (; count < counts[kind] && at < MEMORY_BYTES; count++) {
        size_t length = tidy ? limits[kind] : random_below(seed, limits[kind]);
        length = smaller(length, MEMORY_BYTES - at);
        size_t offset = random_below(seed, FILE_BYTES - length);
        ranges[count] = (struct vramfs_range){offset - (tidy ? offset % 4096 : 0), at, length};
        at += length + (tidy ? 0 : random_below(seed, 50));
    }
    return count;
}

static void model_read(struct model *model, const struct vramfs_range *ranges, size_t count)
{
    size_t total = 0;
    for (const struct vramfs_range *range = ranges; range < ranges + count; range++) {
        size_t length =
            smaller(range->length, model->size - smaller(model->size, range->file_offset));
        memcpy(model->memory_bytes + range->memory_offset, model->file_bytes + range->file_offset,
               length);
        total += length;
    }
    EXPECT(moved(vramfs_read(model->fd, model->memory, ranges, count)) == total);
    memory_expect(model->memory, model->memory_bytes);
}

static void model_put(struct model *model, size_t offset, const char *bytes, size_t length)
{
    memcpy(model->file_bytes + offset, bytes, length);
    if (length && offset + length > model->size)
        model->size = offset + length;
}

/* The old pages are cached. Unless the file is `in_use` by another descriptor, that is no obstacle.
 */
static void model_write(struct model *model, const struct vramfs_range *ranges, size_t count,
                        bool in_use)
{
    if (!in_use)
        MUST(close(model->plain_fd));
    size_t total = 0;
    for (const struct vramfs_range *range = ranges; range < ranges + count; range++) {
        model_put(model, range->file_offset, model->memory_bytes + range->memory_offset,
                  range->length);
        total += range->length;
    }
    int64_t result = vramfs_write(model->fd, model->memory, ranges, count);
    EXPECT((in_use ? moved_beside_pages : moved)(result) == total);
    if (!in_use)
        model->plain_fd = MUST_FD(open(model->path, O_RDWR));
    EXPECT((size_t)stat_of(model->plain_fd).st_size == model->size);
    expect_bytes(model->plain_fd, model->file_bytes, model->size, 0);
}

/* Writes bytes that compress, repeat or are zeros; or punches a hole, or truncates. */
static void model_change(struct model *model)
{
    static char bytes[MIB];
    uint64_t *seed = &model->seed;
    size_t offset = random_below(seed, FILE_BYTES - sizeof bytes), kind = random_below(seed, 5);
    size_t length = 1 + random_below(seed, sizeof bytes);
    memset(bytes, 0, length);
    for (size_t at = 0; kind < 2 && at < length; at++)
        bytes[at] = (char)(kind ? (offset + at) % 64 : random_below(seed, 40) ? 'a' : at);
    if (kind == 4) {
        model->size = offset;
        memset(model->file_bytes + offset, 0, FILE_BYTES - offset);
        MUST(ftruncate(model->plain_fd, (off_t)offset));
    } else if (kind == 3) {
        memset(model->file_bytes + offset, 0, length);
        MUST(fallocate(model->plain_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                       (off_t)length));
    } else {
        model_put(model, offset, bytes, length);
        write_at(model->plain_fd, bytes, length, offset);
        MUST(fsync(model->plain_fd));
    }
}

static void check_model(int fd, const char *path)
{
    static struct vramfs_range ranges[MOST_RANGES];
    static char file_bytes[FILE_BYTES], memory_bytes[MEMORY_BYTES];
    struct model model = {1,
                          fd,
                          MUST_FD(open(path, O_RDWR)),
                          memory_of(MEMORY_BYTES),
                          file_bytes,
                          .memory_bytes = memory_bytes,
                          .path = path};
    random_fill(&model.seed, memory_bytes, MEMORY_BYTES);
    memory_set(model.memory, memory_bytes);
    for (unsigned step = 0; step < 40; step++) {
        model_change(&model);
        model_read(&model, ranges, choose_ranges(&model, ranges));
        if (step % 2)
            model_write(&model, ranges, choose_ranges(&model, ranges), step % 8 == 1);
    }
    vramfs_memory_free(model.memory);
}

/* Mappings, appends and times. */
static void check_coherence(int fd, const char *path)
{
    struct vramfs_memory *memory = memory_of(4);
    int other = MUST_FD(open(path, O_RDWR | O_APPEND));
    memory_set(memory, "abcd");
    MUST(ftruncate(fd, 8));
    char *mapped = mmap(NULL, CHUNK, PROT_READ | PROT_WRITE, MAP_SHARED, other, 0);
    EXPECT(mapped != MAP_FAILED);
    mapped[0] = 'M';
    MUST(futimens(fd, (struct timespec[]){{1, 0}, {1, 0}}));
    EXPECT(moved_beside_pages(
               vramfs_write(fd, memory, (struct vramfs_range[]){{2, 0, 4}, {9000, 0, 4}}, 2)) == 8);
    EXPECT(!memcmp(mapped, "M\0abcd", 6) && !memcmp(mapped + 9000, "abcd", 4));
    EXPECT(stat_of(other).st_mtime > 1);
    EXPECT(write(other, "z", 1) == 1);
    expect_bytes(fd, "abcdz", 5, 9000);

    mapped[3] = 'N';
    MUST(msync(mapped, CHUNK, MS_SYNC));
    EXPECT(moved(vramfs_read(fd, memory, &(struct vramfs_range){0, 0, 4}, 1)) == 4);
    memory_expect(memory, "M\0aN");
    EXPECT(lseek(fd, 0, SEEK_CUR) == 0);
    MUST(munmap(mapped, CHUNK));
    vramfs_memory_free(memory);
}

static void expect_failure(int64_t result, int error, const char *words)
{
    if (result != -error || !strstr(vramfs_error(), words))
        errx(1, "got %lld, '%s'; wanted -%d, '%s'", (long long)result, vramfs_error(), error,
             words);
}

static void check_refusals(int fd, const char *path)
{
    struct vramfs_memory *memory = memory_of(4), *none;
    struct vramfs_range all = whole(memory);
    write_at(fd, "file", 4, 0);
    memory_set(memory, "mine");
    expect_failure(vramfs_write(open(path, O_RDONLY), memory, &all, 1), EBADF, "for writing");
    expect_failure(vramfs_read(open(path, O_WRONLY), memory, &all, 1), EBADF, "for reading");
    expect_failure(vramfs_read(open(path, O_PATH), memory, &all, 1), EBADF, "for reading");
    expect_failure(vramfs_read(-1, memory, &all, 1), EBADF, "for reading");
    expect_failure(vramfs_read(open(".", O_RDONLY), memory, &all, 1), EISDIR, "regular");
    expect_failure(vramfs_write(open(path, O_RDWR | O_APPEND), memory, &all, 1), EINVAL,
                   "O_APPEND");
    const struct vramfs_range bad[][2] = {{all, {0, 1, 4}}, {all, {0, UINT64_MAX, 2}}};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        expect_failure(vramfs_read(fd, memory, bad[i], 2), ERANGE, "range 1 ");
        expect_failure(vramfs_write(fd, memory, bad[i], 2), ERANGE, "range 1 ");
    }
    expect_failure(vramfs_write(fd, memory, &(struct vramfs_range){INT64_MAX, 0, 1}, 1), EFBIG,
                   "largest");
    EXPECT(vramfs_read(fd, memory, NULL, 0) == 0 && vramfs_last_path() == VRAMFS_PATH_NONE);
    memory_expect(memory, "mine");
    expect_bytes(fd, "file", 4, 0);

    /* The descriptor is all that counts. */
    MUST(fchmod(fd, 0));
    MUST(unlink(path));
    EXPECT(moved(vramfs_read(fd, memory, &all, 1)) == 4);
    memory_expect(memory, "file");

    size_t huge = (size_t)1 << 50;
    expect_failure(cuda ? vramfs_alloc_cuda(0, huge, &none) : vramfs_alloc_host(huge, &none),
                   ENOMEM, "cannot allocate");
    EXPECT(vramfs_alloc_cuda(99, 1, &none) == -ENODEV && !none);
    vramfs_memory_free(memory_of(0));
    MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}));
    expect_failure(vramfs_write(fd, memory, &(struct vramfs_range){MIB, 0, 1}, 1), EFBIG, "ulimit");
    expect_failure(vramfs_alloc_host(2 * MIB, &none), EFBIG, "ulimit");
    vramfs_memory_free(memory);
}

struct worker {
    int fd;
    struct vramfs_memory *memory;
    size_t number;
};

/* Moves its own chunk of the memory on, through the file, while others unregister it. */
static void *work(void *argument)
{
    const struct worker *worker = argument;
    size_t place = worker->number * CHUNK;
    for (size_t turn = 0; turn < 20; turn++) {
        struct vramfs_range range = {turn * THREADS * CHUNK + place, place, CHUNK};
        EXPECT(moved(vramfs_write(worker->fd, worker->memory, &range, 1)) == CHUNK);
        if (turn % 7 == worker->number)
            vramfs_memory_unregister(worker->memory);
        range.memory_offset += THREADS * CHUNK;
        EXPECT(moved(vramfs_read(worker->fd, worker->memory, &range, 1)) == CHUNK);
    }
    return NULL;
}

static void check_threads(int fd, const char *path)
{
    (void)path;
    static char bytes[2][THREADS * CHUNK];
    struct vramfs_memory *memory = memory_of(sizeof bytes);
    random_fill(&(uint64_t){2}, bytes, sizeof bytes);
    memory_set(memory, (char *)bytes);
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){fd, memory, i};
        EXPECT(!pthread_create(&threads[i], NULL, work, &workers[i]));
    }
    for (size_t i = 0; i < THREADS; i++)
        EXPECT(!pthread_join(threads[i], NULL));
    memcpy(bytes[1], bytes[0], sizeof bytes[0]);
    memory_expect(memory, (char *)bytes);
    vramfs_memory_free(memory);
}

/* An allocation of the caller's own: exported, not exported, and said to be twice its size. */
static void check_wrapped(int fd, const char *path)
{
    (void)path;
    static char bytes[2 * MIB];
    struct cuda_properties properties = {CUDA_PINNED, CUDA_POSIX_FD,
                                         .location.type = CUDA_ON_DEVICE};
    struct cuda_access access = {properties.location, CUDA_READ_WRITE};
    uint64_t handle, address;
    int exported;
    EXPECT(!cuda->create(&handle, sizeof bytes, &properties, 0) &&
           !cuda->reserve(&address, sizeof bytes, 0, 0, 0) &&
           !cuda->map(address, sizeof bytes, 0, handle, 0) &&
           !cuda->set_access(address, sizeof bytes, &access, 1) &&
           !cuda->export_handle(&exported, handle, CUDA_POSIX_FD, 0));
    void *pointer = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    const char *reasons[] = {"", "", "stated size"};
    for (uint64_t i = 0; i < ARRAY_LEN(reasons); i++) {
        struct vramfs_memory *memory, *view;
        LIBRARY(
            vramfs_wrap_cuda(0, pointer, sizeof bytes << i / 2, i == 1 ? -1 : exported, &memory));
        LIBRARY(vramfs_wrap_cuda(0, pointer, sizeof bytes, -1, &view));
        random_fill(&(uint64_t){i}, bytes, sizeof bytes);
        write_at(fd, bytes, sizeof bytes, 0);
        wanted_path = *reasons[i] ? VRAMFS_PATH_COPY : VRAMFS_PATH_DEVICE;
        struct vramfs_range all = whole(view);
        EXPECT(moved(vramfs_read(fd, memory, &all, 1)) == sizeof bytes);
        EXPECT(strstr(vramfs_last_path_reason(), reasons[i]));
        memory_expect(view, bytes);
        vramfs_memory_free(memory);
        vramfs_memory_free(view);
    }
}

/* A child that frees its copy leaves the parent's working. */
static void check_fork(int fd, const char *path)
{
    (void)path;
    struct vramfs_memory *memory = memory_of(4);
    struct vramfs_range all = whole(memory);
    EXPECT(moved(vramfs_write(fd, memory, &all, 1)) == 4);
    write_at(fd, "fork", 4, 0);
    pid_t child = (pid_t)MUST(fork());
    if (!child) {
        moved(vramfs_read(fd, memory, &all, 1));
        vramfs_memory_free(memory);
        _exit(0);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && !status);
    memory_expect(memory, "fork");
    EXPECT(moved(vramfs_write(fd, memory, &all, 1)) == 4);
    vramfs_memory_free(memory);
}

/* After a fork, each process has its own copy of memory that is not shared. Both read at once. */
static void check_private_fork(int fd, const char *path)
{
    (void)path;
    static char bytes[2][MIB];
    struct vramfs_memory *memory = memory_of(MIB);
    struct vramfs_range range = whole(memory);
    random_fill(&(uint64_t){4}, bytes, sizeof bytes);
    write_at(fd, bytes, sizeof bytes, 0);
    EXPECT(moved(vramfs_read(fd, memory, &range, 1)) == MIB);
    pid_t child = (pid_t)MUST(fork());
    range.file_offset = child ? 0 : MIB;
    for (int turn = 0; turn < 100; turn++) {
        EXPECT(moved(vramfs_read(fd, memory, &range, 1)) == MIB);
        memory_expect(memory, bytes[!child]);
    }
    vramfs_memory_free(memory);
    if (!child)
        _exit(0);
    int status;
    EXPECT(waitpid(child, &status, 0) == child && !status);
}

/* What lies past the end of the file is left as it was, wherever it comes among the ranges. */
static void check_past_end(int fd, const char *path)
{
    (void)path;
    struct vramfs_memory *memory = memory_of(12);
    const struct vramfs_range ranges[] = {{9, 0, 2}, {4, 2, 4}, {0, 7, 2}, {6, 9, 1}, {5, 10, 2}};
    write_at(fd, "abcdef", 6, 0);
    memory_set(memory, "............");
    EXPECT(moved(vramfs_read(fd, memory, ranges, 1)) == 0);
    EXPECT(moved(vramfs_read(fd, memory, ranges + 1, 1)) == 2);
    memory_expect(memory, "..ef........");
    memory_set(memory, "------------");
    EXPECT(moved(vramfs_read(fd, memory, ranges, ARRAY_LEN(ranges))) == 5);
    memory_expect(memory, "--ef---ab-f-");
    vramfs_memory_free(memory);
}

static void check_detached(int fd, const char *path)
{
    (void)path;
    struct vramfs_memory *memory = memory_of(4);
    struct vramfs_range all = whole(memory);
    write_at(fd, "kept", 4, 0);
    EXPECT(moved(vramfs_read(fd, memory, &all, 1)) == 4);
    vramfs_memory_detach(memory);
    wanted_path = VRAMFS_PATH_COPY;
    all.file_offset = 4;
    EXPECT(moved(vramfs_write(fd, memory, &all, 1)) == 4);
    EXPECT(strstr(vramfs_last_path_reason(), "detached"));
    expect_bytes(fd, "keptkept", 8, 0);
    vramfs_memory_free(memory);
}

/* On another filesystem, O_DIRECT wants whole blocks. */
static void check_unbuffered(int fd, const char *path)
{
    static char bytes[9 * MIB + 5], wanted[sizeof bytes + 100];
    struct vramfs_memory *memory = memory_of(sizeof wanted);
    random_fill(&(uint64_t){3}, bytes, sizeof bytes);
    write_at(fd, bytes, sizeof bytes, 0);
    memory_set(memory, memset(wanted, 'm', sizeof wanted));
    int direct = MUST_FD(open(path, O_RDWR | O_DIRECT));
    const struct vramfs_range ranges[] = {{4095, 1, 2}, {7, 9, sizeof bytes}, {10 * MIB + 1, 0, 1}};
    EXPECT(moved(vramfs_read(direct, memory, ranges, 3)) == sizeof bytes - 5);
    memcpy(wanted + 1, bytes + 4095, 2);
    memcpy(wanted + 9, bytes + 7, sizeof bytes - 7);
    memory_expect(memory, wanted);
    EXPECT(moved(vramfs_write(direct, memory, &(struct vramfs_range){0, 3, CHUNK}, 1)) == CHUNK);
    expect_bytes(fd, wanted + 3, CHUNK, 0);
    int64_t result = vramfs_write(direct, memory, ranges, 1);
    if (result != 2) /* some filesystems allow it */
        expect_failure(result, EINVAL, "O_DIRECT");
    vramfs_memory_free(memory);
}

/* On a full volume. The kernel tells a descriptor of a failed write-back only once. */
static void check_lost_store(int fd, const char *path)
{
    (void)path;
    struct vramfs_memory *memory = memory_of(4);
    struct vramfs_range all = whole(memory);
    const size_t size = 33 * MIB; /* more than a small volume may go over its size */
    MUST(ftruncate(fd, (off_t)size));
    char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(mapped != MAP_FAILED);
    memset(mapped, 'M', size);
    int64_t result = vramfs_read(fd, memory, &all, 1);
    if (result < 0)
        expect_failure(result, ENOSPC, "mapping");
    else
        EXPECT(msync(mapped, size, MS_SYNC) && errno == ENOSPC);
    MUST(munmap(mapped, size));
    vramfs_memory_free(memory);
}

/* For each line of standard input, copies the file to the path on it; then prints the reason. */
static void copy_by_lines(int fd, const char *path)
{
    struct vramfs_memory *memory = memory_of((size_t)stat_of(fd).st_size);
    struct vramfs_range all = whole(memory);
    MUST(close(fd));
    for (char name[256]; scanf("%255s", name) == 1; fflush(stdout)) {
        int from = MUST_FD(open(path, O_RDONLY)),
            to = MUST_FD(open(name, O_WRONLY | O_CREAT, 0644));
        EXPECT(moved(vramfs_read(from, memory, &all, 1)) == all.length);
        EXPECT(moved(vramfs_write(to, memory, &all, 1)) == all.length);
        EXPECT(!close(from) && !close(to));
        printf("copied %s\n", vramfs_last_path_reason());
    }
    vramfs_memory_free(memory);
}

static void check_read(int fd, const char *path)
{
    (void)path;
    struct vramfs_memory *memory = memory_of((size_t)stat_of(fd).st_size);
    struct vramfs_range all = whole(memory);
    char *bytes = allocate(all.length);
    read_at(fd, bytes, all.length, 0);
    EXPECT(moved(vramfs_read(fd, memory, &all, 1)) == all.length);
    memory_expect(memory, bytes);
    free(bytes);
    vramfs_memory_free(memory);
}

static const struct {
    const char *name;
    void (*run)(int fd, const char *path);
} cases[] = {
    {"model", check_model},           {"coherence", check_coherence},
    {"refusals", check_refusals},     {"threads", check_threads},
    {"wrapped", check_wrapped},       {"fork", check_fork},
    {"copy", copy_by_lines},          {"read", check_read},
    {"detached", check_detached},     {"unbuffered", check_unbuffered},
    {"lost-store", check_lost_store}, {"private-fork", check_private_fork},
    {"past-end", check_past_end},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 5 && i < ARRAY_LEN(cases); i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        struct error error;
        own_memory = strstr(argv[2], "own-");
        if (!strstr(argv[2], "host")) {
            if (!(cuda = cuda_load(&error)))
                errx(1, "%s", error.text);
            cuda_device = !strcmp(argv[2], "cuda1");
            enter_cuda();
        }
        wanted_path = !strcmp(argv[3], "copy") ? VRAMFS_PATH_COPY
                      : cuda                   ? VRAMFS_PATH_DEVICE
                                               : VRAMFS_PATH_SHARED;
        int fd = strcmp(argv[4], "-") ? open(argv[4], O_RDWR | O_CREAT, 0644) : STDIN_FILENO;
        cases[i].run(fd < 0 ? MUST_FD(open(argv[4], O_RDONLY)) : fd, argv[4]);
        return 0;
    }
    errx(2, "usage: sharecheck CASE host|cuda|cuda1|own-host|own-cuda direct|copy FILE|-\n"
            "cases: model coherence refusals threads wrapped fork copy read detached unbuffered "
            "lost-store private-fork past-end");
}
