#include "base/trace.h"

#include <stdatomic.h>

#include "base/byte_counter.h"
#include "base/clock.h"

/* Four buckets to each power of two, from 4 ns to 2^40 ns. */
#define TIME_STEPS 4
#define TIME_BUCKETS (41 * TIME_STEPS)

static struct counters {
    _Alignas(64) struct byte_counter bytes;
    _Atomic uint64_t by_size[TRACE_SIZE_CLASSES];
    _Atomic uint64_t by_time[TIME_BUCKETS];
} counters[TRACE_PATH_COUNT];

static void add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

void trace_count(enum trace_path path, uint64_t bytes)
{
    unsigned size = 0;
    while (size < TRACE_SIZE_CLASSES - 1 && bytes > trace_size_limit(size))
        size++;
    add(&counters[path].by_size[size], 1);
    byte_counter_add(&counters[path].bytes, bytes);
}

void trace_timed(enum trace_path path, uint64_t bytes, uint64_t started)
{
    uint64_t elapsed = clamp_u64(clock_now() - started, TIME_STEPS, 1ULL << 40);
    unsigned power = 63 - (unsigned)__builtin_clzll(elapsed);
    unsigned step = (elapsed >> (power - 2)) % TIME_STEPS;
    add(&counters[path].by_time[power * TIME_STEPS + step], 1);
    trace_count(path, bytes);
}

static uint64_t percentile(const uint64_t *by_time, uint64_t total, unsigned thousandths)
{
    uint64_t seen = 0;
    for (unsigned i = 0; total && i < TIME_BUCKETS; i++) {
        seen += by_time[i];
        if (seen * 1000 >= total * thousandths)
            return ((uint64_t)(TIME_STEPS + i % TIME_STEPS + 1) << (i / TIME_STEPS)) / TIME_STEPS;
    }
    return 0;
}

struct trace_summary trace_summarize(enum trace_path path)
{
#define TRACE_BLANK(id, text, is_timed) {.name = (text), .timed = (is_timed)},
    static const struct trace_summary blanks[] = {TRACE_PATHS(TRACE_BLANK)};
    struct trace_summary summary = blanks[path];
    summary.bytes = counters[path].bytes.exact;
    summary.coarse_bytes = counters[path].bytes.coarse;
    for (unsigned i = 0; i < TRACE_SIZE_CLASSES; i++) {
        summary.by_size[i] = counters[path].by_size[i];
        summary.count += summary.by_size[i];
    }
    uint64_t by_time[TIME_BUCKETS], total = 0;
    for (unsigned i = 0; i < TIME_BUCKETS; i++) {
        by_time[i] = counters[path].by_time[i];
        total += by_time[i];
    }
    summary.p50 = percentile(by_time, total, 500);
    summary.p99 = percentile(by_time, total, 990);
    summary.p999 = percentile(by_time, total, 999);
    return summary;
}
