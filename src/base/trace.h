/* Process-wide counts of which path each request and transfer took, by size and by time. */
#pragma once

#include "base/base.h"

/*
 * Each row gives the identifier, the documented name, and whether it is counted with trace_timed().
 */
#define TRACE_PATHS(X)                                                                             \
    X(READ_CACHED, "read_cached", true)                                                            \
    X(READ_DIRECT, "read_direct", true)                                                            \
    X(READ_AHEAD_HIT, "read_ahead_hit", false)                                                     \
    X(WRITE_CACHED, "write_cached", true)                                                          \
    X(WRITE_DIRECT, "write_direct", true)                                                          \
    X(WRITE_MAPPED, "write_mapped", true)                                                          \
    X(READ_TO_GPU, "read_to_gpu", true)                                                            \
    X(READ_TO_SHARED, "read_to_shared", true)                                                      \
    X(WRITE_FROM_GPU, "write_from_gpu", true)                                                      \
    X(WRITE_FROM_SHARED, "write_from_shared", true)                                                \
    X(CACHE_EVICT, "cache_drop", false)                                                            \
    X(CACHE_PREFETCH, "cache_prefetch", false)                                                     \
    X(FETCH_AHEAD, "fetch_ahead", false)                                                           \
    X(COPY_SHARED, "copy_shared", false)                                                           \
    X(DEVICE_READ, "device_read", false)                                                           \
    X(DEVICE_GATHER, "device_gather", false)                                                       \
    X(DEVICE_WRITE, "device_write", false)                                                         \
    X(DEVICE_WRITE_MERGED, "device_write_merged", false)                                           \
    X(DEVICE_SCATTER, "device_scatter", false)                                                     \
    X(DEVICE_COPY, "device_copy", false)                                                           \
    X(DEVICE_CROSSING, "device_crossing", false)                                                   \
    X(DEVICE_ZERO, "device_zero", false)                                                           \
    X(DEVICE_DECOMPRESS, "device_unpack", false)                                                   \
    X(READ_DECOMPRESSED_ON_HOST, "read_unpacked_on_host", false)                                   \
    X(COMPRESS, "pack", true)                                                                      \
    X(COMPACT, "compact", false)                                                                   \
    X(JOB_LAUNCH, "job_launch", true)

#define TRACE_ENUM(id, name, timed) TRACE_##id,
enum trace_path {
    TRACE_PATHS(TRACE_ENUM) TRACE_PATH_COUNT
};
#undef TRACE_ENUM

/* Sizes are counted as up to 4K, 16K, 64K, 256K, 1M, and above. */
#define TRACE_SIZE_CLASSES 6

/* The largest size in any class but the last. */
static inline uint64_t trace_size_limit(unsigned size_class)
{
    return (4 * KIB) << (2 * size_class);
}

void trace_count(enum trace_path path, uint64_t bytes);

/* Like trace_count(), and also records the time since `started`, a value of clock_now(). */
void trace_timed(enum trace_path path, uint64_t bytes, uint64_t started);

struct trace_summary {
    const char *name;
    uint64_t count;
    uint64_t bytes, coarse_bytes; /* see coarse_size() */
    uint64_t by_size[TRACE_SIZE_CLASSES];
    bool timed;
    uint64_t p50, p99, p999; /* nanoseconds: upper bounds, at most a quarter too high */
};

struct trace_summary trace_summarize(enum trace_path path);
