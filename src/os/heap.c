#include "os/heap.h"

#include <malloc.h>
#include <stdatomic.h>

#include "base/base.h"
#include "base/clock.h"

/* Every allocation blocks during a trim, so trims get at most 1/TRIM_SHARE of the time. */
#define TRIM_SHARE 200

static _Atomic uint64_t next_trim;

/* By default glibc makes up to 8 heaps for each core, and can trim only the first in full. */
void heap_init(void)
{
    mallopt(M_ARENA_MAX, 1);
    /*
     * Under a sanitizer this is the first use of glibc's allocator, whose start-up is not
     * thread-safe.
     */
    heap_trim();
}

void heap_trim(void)
{
    uint64_t started = clock_now();
    malloc_trim(0);
    next_trim = started + max_u64(SECOND, (clock_now() - started) * TRIM_SHARE);
}

void heap_trim_throttled(void)
{
    uint64_t due = next_trim;
    if (clock_now() >= due && atomic_compare_exchange_strong(&next_trim, &due, UINT64_MAX))
        heap_trim();
}
