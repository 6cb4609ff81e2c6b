/* A short benchmark of a volume beside tmpfs, on a generated log. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <vramfs/vramfs.h>

#include "base/clock.h"
#include "base/size.h"
#include "cmd/web/programs.h"
#include "cmd/web/routes.h"

#define TMPFS "/dev/shm"
#define MOST_BYTES (512 * MIB)
#define FEWEST_BYTES MIB
#define LINE_BYTES 64U
#define PATTERN "status=404"
#define MATCH_EVERY 8U

enum work {
    WRITE,
    READ,
    LOAD,
    SEARCH,
    CHECKSUM,
    WORKS
};

static const char *const work_names[WORKS] = {"write", "read", "load", "search", "checksum"};

struct trial {
    struct exchange *exchange;
    bool on_volume;
    struct vramfs_memory *log, *copy;
    size_t bytes;
    char *path;
    int fd;
};

static void fill_log(char *log, size_t bytes)
{
    static const char lines[2][LINE_BYTES + 1] = {
        "GET /api/items/00000000 from host 10.0.0.1 is done, status=200.\n",
        "GET /api/items/00000000 from host 10.0.0.2 is gone, " PATTERN ".\n"};
    uint32_t random = 1;
    for (size_t line = 0; line < bytes / LINE_BYTES; line++) {
        random = random * 1664525 + 1013904223;
        char *at = log + line * LINE_BYTES;
        memcpy(at, lines[line % MATCH_EVERY == 0], LINE_BYTES);
        for (unsigned digit = 0; digit < 8; digit++)
            at[strlen("GET /api/items/") + digit] = "0123456789abcdef"[random >> 4 * digit & 15];
    }
}

static int fail_in_library(struct trial *trial)
{
    return error_set(&trial->exchange->error, -EIO, "%.600s", vramfs_error());
}

/* As an ordinary program does it, a MiB at a time. */
static int transfer(struct trial *trial, bool writes)
{
    char *data = vramfs_memory_address(writes ? trial->log : trial->copy);
    for (size_t at = 0; at < trial->bytes; at += MIB) {
        ssize_t done = io_transfer_at(trial->fd, writes, data + at, MIB, at);
        if (done != MIB)
            return exchange_fail(trial->exchange, trial->path, done < 0 ? (int)-done : ENOSPC);
    }
    return writes && fsync(trial->fd) ? exchange_fail(trial->exchange, trial->path, errno) : 0;
}

/* Returns the number that the program prints first. */
static int64_t run_tool(struct trial *trial, const char *const *arguments)
{
    struct program_result result;
    int64_t number = program_capture(arguments, -1, &result, &trial->exchange->error);
    if (!number && result.exit_status)
        number = error_set(&trial->exchange->error, -EIO, "%.600s", buf_string(&result.errors));
    else if (!number)
        number = strtoll(buf_string(&result.output), NULL, 10);
    program_result_free(&result);
    return number;
}

static int search(struct trial *trial)
{
    const char *path = trial->path;
    int64_t count = trial->on_volume
                        ? vramfs_grep(PATTERN, VRAMFS_FIXED | VRAMFS_COUNT, &path, 1, NULL, NULL)
                        : run_tool(trial, (const char *[]){"grep", "-Fc", PATTERN, path, NULL});
    if (count < 0)
        return trial->on_volume ? fail_in_library(trial) : (int)count;
    return (size_t)count == trial->bytes / LINE_BYTES / MATCH_EVERY
               ? 0
               : error_set(&trial->exchange->error, -EIO, "a search gave the wrong count");
}

static int checksum(struct trial *trial)
{
    const char *path = trial->path;
    if (trial->on_volume)
        return vramfs_hash("crc32", 0, &path, 1, NULL, NULL) < 0 ? fail_in_library(trial) : 0;
    int64_t sum = run_tool(trial, (const char *[]){"cksum", path, NULL});
    return sum < 0 ? (int)sum : 0;
}

static int perform(struct trial *trial, enum work work)
{
    struct vramfs_range all = {.length = trial->bytes};
    if (work == WRITE || work == READ)
        return transfer(trial, work == WRITE);
    if (work == LOAD)
        return vramfs_read(trial->fd, trial->copy, &all, 1) < 0 ? fail_in_library(trial) : 0;
    return work == SEARCH ? search(trial) : checksum(trial);
}

/* All but the write run once off the clock, which compiles kernels and registers memory. */
static int time_work(struct trial *trial, enum work work)
{
    int status = work == WRITE ? 0 : perform(trial, work);
    void *copy = memset(vramfs_memory_address(trial->copy), 0, trial->bytes);
    posix_fadvise(trial->fd, 0, 0, POSIX_FADV_DONTNEED);
    uint64_t started = clock_now();
    if (status || (status = perform(trial, work)))
        return status;
    buf_printf(&trial->exchange->json, "%s\"%s\": %" PRIu64, work ? ", " : "", work_names[work],
               trial->bytes * SECOND / max_u64(clock_now() - started, 1));
    if ((work == READ || work == LOAD) &&
        memcmp(copy, vramfs_memory_address(trial->log), trial->bytes) != 0)
        return error_set(&trial->exchange->error, -EIO, "a read gave the wrong bytes");
    return 0;
}

/* Adds the bytes a second of each work. */
static int measure(struct trial trial, const char *folder)
{
    if (asprintf(&trial.path, "%s/.vramfs-benchmark-XXXXXX", folder) < 0)
        return error_no_memory(&trial.exchange->error);
    trial.fd = mkostemp(trial.path, O_CLOEXEC);
    int status = trial.fd < 0 ? exchange_fail(trial.exchange, folder, errno) : 0;
    buf_printf(&trial.exchange->json, ", \"%s\": {", trial.on_volume ? "volume" : "tmpfs");
    for (enum work work = 0; !status && work < WORKS; work++)
        status = time_work(&trial, work);
    buf_add_char(&trial.exchange->json, '}');
    if (trial.fd >= 0) {
        close(trial.fd);
        unlink(trial.path);
    }
    free(trial.path);
    return status;
}

/* It takes at most half of what is free in either place. */
static int choose_size(struct trial *trial, const char *folder)
{
    struct statvfs space;
    if (statvfs(folder, &space))
        return exchange_fail(trial->exchange, folder, errno);
    trial->bytes =
        min_u64(trial->bytes, round_down((uint64_t)space.f_bavail * space.f_frsize / 2, MIB));
    return trial->bytes >= FEWEST_BYTES ? 0
                                        : error_set(&trial->exchange->error, -ENOSPC,
                                                    "the benchmark needs %s free in %.400s",
                                                    size_format(2 * FEWEST_BYTES).text, folder);
}

static int answer_benchmark(struct exchange *exchange)
{
    struct trial trial = {exchange, .bytes = MOST_BYTES};
    int status = choose_size(&trial, exchange->mount);
    if (status || (status = choose_size(&trial, TMPFS)))
        return status;
    if (vramfs_alloc_host(trial.bytes, &trial.log) || vramfs_alloc_host(trial.bytes, &trial.copy)) {
        status = fail_in_library(&trial);
    } else {
        fill_log(vramfs_memory_address(trial.log), trial.bytes);
        buf_printf(&exchange->json, "{\"bytes\": %zu", trial.bytes);
        status = measure(trial, TMPFS);
        trial.on_volume = true;
        status = status ? status : measure(trial, exchange->mount);
        buf_add_char(&exchange->json, '}');
    }
    vramfs_memory_free(trial.log);
    vramfs_memory_free(trial.copy);
    return status;
}

const struct route benchmark_routes[] = {
    {"POST", "benchmark", answer_benchmark, .on_volume = true},
    {0},
};
