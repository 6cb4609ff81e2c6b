#include "base/heap.h"

#include <malloc.h>
#include <stdatomic.h>

#include "base/base.h"
#include "base/clock.h"

/* Every allocation waits for a trim, so trims get at most this part of the time. */
#define TRIM_SHARE 200

static _Atomic uint64_t next_trim;

/* By default there are 8 heaps for each core, and only the first can be trimmed in full. */
void heap_init(void)
{
    mallopt(M_ARENA_MAX, 1);
    heap_trim(); /* under a sanitizer this starts glibc's allocator, which is not safe in threads */
}

void heap_trim(void)
{
    uint64_t started = clock_now();
    malloc_trim(0);
    next_trim = started + max_u64(SECOND, (clock_now() - started) * TRIM_SHARE);
}

void heap_trim_now_and_then(void)
{
    uint64_t due = next_trim;
    if (clock_now() >= due && atomic_compare_exchange_strong(&next_trim, &due, UINT64_MAX))
        heap_trim();
}
