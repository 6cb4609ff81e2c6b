#include "preload/mappings.h"

#include <stdatomic.h>

#define MAX_MAPPINGS 4096

/* Values of `end` that no mapping has. */
#define FREE 0
#define BEING_FILLED 1

/* Whoever changes `end` from FREE owns the entry, and publishes it by storing the true end. */
static struct entry {
    _Atomic uint64_t start, end;
} entries[MAX_MAPPINGS];

/* No entry from this index on has ever been used. */
static _Atomic size_t used;

void mappings_add(uint64_t start, uint64_t end)
{
    for (size_t i = 0; i < MAX_MAPPINGS; i++) {
        struct entry *entry = &entries[i];
        uint64_t expected = FREE;
        if (entry->end != FREE ||
            !atomic_compare_exchange_strong(&entry->end, &expected, BEING_FILLED))
            continue;
        for (size_t seen = used; seen <= i && !atomic_compare_exchange_weak(&used, &seen, i + 1);)
            continue;
        entry->start = start;
        entry->end = end;
        return;
    }
}

void mappings_remove(uint64_t start, uint64_t end)
{
    for (struct entry *entry = entries, *last = entries + used; entry < last; entry++) {
        uint64_t old_end = entry->end, old_start = entry->start;
        if (old_end <= max_u64(start, BEING_FILLED) || end <= max_u64(start, old_start))
            continue;
        if (start <= old_start && end < old_end) {
            atomic_compare_exchange_strong(&entry->start, &old_start, end);
            continue;
        }
        if (end < old_end) /* the part after a hole */
            mappings_add(end, old_end);
        atomic_compare_exchange_strong(&entry->end, &old_end, start > old_start ? start : FREE);
    }
}

bool mappings_hold(uint64_t start, uint64_t end)
{
    for (struct entry *entry = entries, *last = entries + used; entry < last; entry++) {
        uint64_t entry_end = entry->end;
        if (entry_end > BEING_FILLED && end <= entry_end && entry->start <= start)
            return true;
    }
    return false;
}
