#include "device/poison.h"

#include "base/log.h"

void poison_init(struct poison *poison)
{
    pthread_mutex_init(&poison->lock, NULL);
}

void poison_everything(struct poison *poison, const char *cause)
{
    poison->epoch++; /* first, because a reader that finds the epoch 0 checks nothing else */
    if (atomic_exchange(&poison->everything, true))
        return;
    if (poison->expendable)
        log_warning("%s; the files are on the disk, and nothing is lost", cause);
    else
        log_error("the volume is lost: %s; reads and writes now give EIO, and no image is saved",
                  cause);
}

void poison_clear(struct poison *poison)
{
    pthread_mutex_lock(&poison->lock);
    poison->count = 0;
    poison->everything = false;
    poison->epoch = 0;
    pthread_mutex_unlock(&poison->lock);
}

static void append(struct poison *poison, uint64_t start, uint64_t end)
{
    if (poison->count < POISON_RANGES) {
        poison->ranges[poison->count] = (struct poison_range){start, end};
        poison->count++;
    } else {
        poison_everything(poison, "too many transfers failed");
    }
}

void poison_add(struct poison *poison, uint64_t address, uint64_t length)
{
    uint64_t start = address, end = address + length;
    pthread_mutex_lock(&poison->lock);
    /* poison_touches() tests `count` without the lock, so it must never be 0 in between. */
    uint32_t kept = 0;
    for (uint32_t i = 0; i < poison->count; i++) {
        struct poison_range range = poison->ranges[i];
        if (range.start <= address + length && address <= range.end) {
            start = min_u64(start, range.start);
            end = max_u64(end, range.end);
        } else {
            poison->ranges[kept++] = range;
        }
    }
    if (kept < poison->count) {
        poison->ranges[kept] = (struct poison_range){start, end};
        poison->count = kept + 1;
    } else {
        append(poison, start, end);
    }
    poison->epoch++;
    pthread_mutex_unlock(&poison->lock);
}

void poison_remove(struct poison *poison, uint64_t address, uint64_t length)
{
    if (!poison->count)
        return;
    uint64_t end = address + length;
    pthread_mutex_lock(&poison->lock);
    for (uint32_t i = poison->count; i-- > 0;) {
        struct poison_range *range = &poison->ranges[i];
        if (range->end <= address || end <= range->start)
            continue;
        if (range->start < address && end < range->end)
            append(poison, end, range->end);
        if (range->start < address)
            range->end = address;
        else if (end < range->end)
            range->start = end;
        else
            *range = poison->ranges[--poison->count];
    }
    pthread_mutex_unlock(&poison->lock);
}

/* The lowest poisoned part of [start, end); empty if there is none. */
static struct poison_range first_within(struct poison *poison, uint64_t start, uint64_t end)
{
    struct poison_range first = {end, end};
    pthread_mutex_lock(&poison->lock);
    for (uint32_t i = 0; i < poison->count; i++) {
        struct poison_range range = poison->ranges[i];
        if (start < range.end && max_u64(start, range.start) < first.start)
            first = (struct poison_range){max_u64(start, range.start), min_u64(end, range.end)};
    }
    pthread_mutex_unlock(&poison->lock);
    return first;
}

void poison_copy(struct poison *poison, uint64_t address, uint64_t source, uint64_t length)
{
    for (uint64_t at = source, end = source + length; poison->count && at < end;) {
        struct poison_range bad = first_within(poison, at, end);
        if (at < bad.start)
            poison_remove(poison, address + (at - source), bad.start - at);
        if (bad.start < bad.end)
            poison_add(poison, address + (bad.start - source), bad.end - bad.start);
        at = bad.end;
    }
}

bool poison_touches(struct poison *poison, uint64_t address, uint64_t length)
{
    bool touches = poison->everything;
    if (touches || !poison->count || !length)
        return touches;
    pthread_mutex_lock(&poison->lock);
    for (uint32_t i = 0; i < poison->count && !touches; i++)
        touches = poison->ranges[i].start < address + length && address < poison->ranges[i].end;
    pthread_mutex_unlock(&poison->lock);
    return touches;
}
