#include "base/budget.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/size.h"

/* What malloc really spends on a block: a header, and padding to 16 bytes. */
static uint64_t cost(size_t size)
{
    return round_up(size + sizeof(size_t), 16);
}

static void *alloc_within(struct budget *budget, size_t size, uint64_t limit)
{
    uint64_t used = atomic_fetch_add(&budget->used, cost(size)) + cost(size);
    void *memory = used <= limit ? calloc(1, size) : NULL;
    if (!memory)
        atomic_fetch_sub(&budget->used, cost(size));
    if (used > limit && budget->warns)
        log_warning_rarely(
            &budget->next_warning,
            "the limit of metadata_size=%s is reached: delete some files, or mount with more",
            size_format(budget->limit).text);
    return memory;
}

void *budget_alloc(struct budget *budget, size_t size)
{
    return budget->doubled ? budget_alloc_over_limit(budget, size)
                           : alloc_within(budget, size, budget->limit);
}

void *budget_alloc_over_limit(struct budget *budget, size_t size)
{
    return alloc_within(budget, size, 2 * min_u64(budget->limit, INT64_MAX));
}

void budget_free(struct budget *budget, void *memory, size_t size)
{
    if (!memory)
        return;
    free(memory);
    atomic_fetch_sub(&budget->used, cost(size));
}
