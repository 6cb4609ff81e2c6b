/* A page that has been written to is anonymous, whether it is present or swapped out. */
#include "preload/pages.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Bits of an entry of /proc/self/pagemap; see proc_pid_pagemap(5). */
#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)
#define PAGE_OF_FILE (1ULL << 61)
#define PAGEMAP_BATCH 8192U

/* PAGEMAP_SCAN of Linux 6.7, which older headers lack; see PAGEMAP_SCAN(2const). */
struct page_scan {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};

#define SCAN_PAGES _IOWR('f', 16, struct page_scan)
#define SCAN_OF_FILE (1U << 2)
#define SCAN_PRESENT (1U << 3)
#define SCAN_SWAPPED (1U << 4)

/* This skips what was never touched, where reading the entries takes 2 ms for each GiB. */
static enum outcome scan(int pagemap, struct byte_range pages)
{
    uint64_t region[3];
    struct page_scan request = {sizeof request,
                                .start = pages.start,
                                .end = pages.end,
                                .regions = (uintptr_t)region,
                                .region_count = 1,
                                .max_pages = 1,
                                .inverted = SCAN_OF_FILE,
                                .all_of = SCAN_OF_FILE,
                                .any_of = SCAN_PRESENT | SCAN_SWAPPED,
                                .returned = SCAN_PRESENT | SCAN_SWAPPED};
    int found = ioctl(pagemap, SCAN_PAGES, &request);
    return found > 0                                 ? PAGES_CHANGED
           : !found && request.walk_end == pages.end ? ON_DEVICE
                                                     : PAGES_UNKNOWN;
}

static enum outcome read_entries(int pagemap, uint64_t page, uint64_t end)
{
    uint64_t *entries = malloc(PAGEMAP_BATCH * sizeof *entries);
    enum outcome outcome = entries ? ON_DEVICE : PAGES_UNKNOWN;
    for (size_t count; outcome == ON_DEVICE && page < end; page += count) {
        count = min_u64(end - page, PAGEMAP_BATCH);
        size_t bytes = count * sizeof *entries;
        if (pread(pagemap, entries, bytes, (off_t)(page * sizeof *entries)) != (ssize_t)bytes)
            outcome = PAGES_UNKNOWN;
        for (size_t i = 0; outcome == ON_DEVICE && i < count; i++)
            if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED) && !(entries[i] & PAGE_OF_FILE))
                outcome = PAGES_CHANGED;
    }
    free(entries);
    return outcome;
}

enum outcome pages_check(struct byte_range addresses)
{
    uint64_t page_bytes = (uint64_t)getpagesize();
    struct byte_range pages = {round_down(addresses.start, page_bytes),
                               round_up(addresses.end, page_bytes)};
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (pagemap < 0)
        return PAGES_UNKNOWN;
    enum outcome outcome = scan(pagemap, pages);
    if (outcome == PAGES_UNKNOWN)
        outcome = read_entries(pagemap, pages.start / page_bytes, pages.end / page_bytes);
    close(pagemap);
    return outcome;
}
