#include "preload/mappings.h"

#include <stdatomic.h>

#define MAX_MAPPINGS 4096

/* Values of `end` that no mapping has. */
#define FREE 0
#define BEING_FILLED 1

/* Whoever changes `end` from FREE owns the entry, and publishes it by storing the true end. */
static struct entry {
    _Atomic uint64_t start, end, bias, device, inode;
} entries[MAX_MAPPINGS];

/* No entry from this index on has ever been used. */
static _Atomic size_t used;

bool mappings_add(struct mapping mapping)
{
    for (size_t i = 0; i < MAX_MAPPINGS; i++) {
        struct entry *entry = &entries[i];
        uint64_t expected = FREE;
        if (entry->end != FREE ||
            !atomic_compare_exchange_strong(&entry->end, &expected, BEING_FILLED))
            continue;
        for (size_t seen = used; seen <= i && !atomic_compare_exchange_weak(&used, &seen, i + 1);)
            continue;
        entry->start = mapping.start;
        entry->bias = mapping.bias;
        entry->device = mapping.device;
        entry->inode = mapping.inode;
        entry->end = mapping.end;
        return true;
    }
    return false;
}

/* A hole in the middle leaves the entry as it is. It then matches none of the kernel's ranges. */
void mappings_remove(uint64_t start, uint64_t end)
{
    for (struct entry *entry = entries, *last = entries + used; entry < last; entry++) {
        uint64_t old_end = entry->end, old_start = entry->start;
        if (old_end <= max_u64(start, BEING_FILLED) || end <= old_start)
            continue;
        if (end >= old_end)
            atomic_compare_exchange_strong(&entry->end, &old_end, start > old_start ? start : FREE);
        else if (start <= old_start)
            atomic_compare_exchange_strong(&entry->start, &old_start, end);
    }
}

/* Entries can overlap after a hole was mapped again. The shortest is then the newest. */
bool mappings_find(uint64_t start, uint64_t end, struct mapping *found)
{
    uint64_t shortest = UINT64_MAX;
    for (struct entry *entry = entries, *last = entries + used; entry < last; entry++) {
        uint64_t entry_end = entry->end;
        if (entry_end < end || entry_end <= BEING_FILLED)
            continue;
        struct mapping copy = {entry->start, entry_end, entry->bias, entry->device, entry->inode};
        if (copy.start <= start && entry->end == entry_end && copy.end - copy.start < shortest) {
            shortest = copy.end - copy.start;
            *found = copy;
        }
    }
    return shortest != UINT64_MAX;
}
