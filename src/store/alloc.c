/*
 * A new extent starts at a roving cursor, which then skips the span that the file is expected to
 * grow into. That keeps files that grow at the same time from interleaving. Yet nothing is
 * reserved: the gaps stay free, and are used when the cursor wraps around.
 */
#include "store/alloc.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The most pages of a class to examine, so that a step costs the same on any volume. */
#define DRAIN_CANDIDATES 2048

int alloc_init(struct alloc *alloc, unsigned card, uint64_t span, struct alloc_limit *limit,
               struct budget *budget)
{
    uint64_t count = span / CHUNK_BYTES;
    *alloc = (struct alloc){
        .budget = budget,
        .limit = limit,
        .card = card,
        .absent = calloc(div_up(count, 64), sizeof(uint64_t)),
        .taken = calloc(div_up(count, 64), sizeof(uint64_t)),
        .pages = calloc(count, sizeof(struct class_page *)),
        .blob_bytes = calloc(count, sizeof(uint32_t)),
    };
    return alloc->absent && alloc->taken && alloc->pages && alloc->blob_bytes ? 0 : -ENOMEM;
}

void alloc_destroy(struct alloc *alloc)
{
    free(alloc->absent);
    free(alloc->taken);
    free(alloc->pages);
    free(alloc->blob_bytes);
}

/* `table` is the address of the pointer to it. */
static bool extend_table(void *table, size_t before, size_t bytes)
{
    char *items;
    memcpy(&items, table, sizeof items);
    if (!(items = realloc(items, bytes)))
        return false;
    memset(items + before, 0, bytes - before);
    memcpy(table, &items, sizeof items);
    return true;
}

bool alloc_extend(struct alloc *alloc, uint64_t before, uint64_t span)
{
    uint64_t old = before / CHUNK_BYTES, count = span / CHUNK_BYTES;
    size_t old_bits = div_up(old, 64) * sizeof(uint64_t),
           bits = div_up(count, 64) * sizeof(uint64_t);
    return extend_table(&alloc->absent, old_bits, bits) &&
           extend_table(&alloc->taken, old_bits, bits) &&
           extend_table(&alloc->pages, old * sizeof(void *), count * sizeof(void *));
}

uint32_t alloc_capacity_for(uint64_t bytes)
{
    uint32_t capacity = ALLOC_SMALLEST;
    while (capacity < min_u64(bytes, CHUNK_BYTES))
        capacity *= 2;
    return capacity;
}

/* Whole chunks */

/*
 * Returns the first chunk in [from, end) that is taken, if `taken`, or else the first that is free.
 * Returns `end` if there is none.
 */
static uint64_t find_chunk(const struct alloc *alloc, uint64_t from, uint64_t end, bool taken)
{
    for (; from < end; from = round_down(from, 64) + 64) {
        uint64_t word = taken ? alloc->taken[from / 64] : ~alloc->taken[from / 64];
        if (word >> from % 64)
            return min_u64(from + (uint64_t)__builtin_ctzll(word >> from % 64), end);
    }
    return end;
}

/* The first free run of `wanted` chunks from the cursor on, or else the longest. */
static uint64_t find_run(struct alloc *alloc, uint64_t wanted)
{
    uint64_t best = 0, best_length = 0;
    wanted = clamp_u64(wanted, 1, alloc->longest_run);
    for (int lap = 0; lap < 2; lap++) {
        uint64_t at = lap ? 0 : alloc->cursor, end = lap ? alloc->cursor : alloc->chunk_count;
        while ((at = find_chunk(alloc, at, end, false)) < end) {
            uint64_t stop = find_chunk(alloc, at, min_u64(at + wanted, alloc->chunk_count), true);
            if (stop - at == wanted)
                return at;
            if (stop - at > best_length) {
                best = at;
                best_length = stop - at;
            }
            at = stop;
        }
    }
    alloc->longest_run = best_length;
    return best;
}

uint64_t alloc_take_chunk(struct alloc *alloc, struct alloc_hint hint)
{
    if (!alloc_room(alloc))
        return ALLOC_NONE;
    bool follows = alloc_follows(alloc, hint.after);
    uint64_t chunk = follows ? alloc_chunk_of(hint.after) + 1 : find_run(alloc, hint.span);
    if (!follows || chunk - alloc->cursor <= ALLOC_REORDER_CHUNKS) {
        uint64_t end = min_u64(chunk + max_u64(hint.span, 1), alloc->chunk_count);
        alloc->cursor = find_chunk(alloc, chunk, end, true);
    }
    alloc->taken[chunk / 64] |= (uint64_t)1 << chunk % 64;
    alloc->free_chunks--;
    alloc->limit->taken++;
    return chunk;
}

void alloc_give_chunk(struct alloc *alloc, uint64_t chunk)
{
    alloc->taken[chunk / 64] &= ~((uint64_t)1 << chunk % 64);
    alloc->longest_run = ++alloc->free_chunks;
    alloc->limit->taken--;
    if (alloc->free_chunks == alloc->present_chunks)
        alloc->cursor = 0;
}

void alloc_end_extent(struct alloc *alloc, uint64_t address)
{
    uint64_t next = alloc_chunk_of(address) + 1;
    if (next < alloc->cursor && find_chunk(alloc, next, alloc->cursor, true) == alloc->cursor)
        alloc->cursor = next;
}

/* Size classes */

static int class_of(uint32_t cell_bytes)
{
    return __builtin_ctz(cell_bytes / ALLOC_SMALLEST);
}

static struct class_page **open_pages(struct alloc *alloc, uint32_t cell_bytes)
{
    return &alloc->open_pages[class_of(cell_bytes)];
}

static unsigned cells_taken(const struct class_page *page)
{
    return (unsigned)__builtin_popcountll(page->taken);
}

static bool page_is_full(const struct class_page *page)
{
    return cells_taken(page) == CHUNK_BYTES / page->cell_bytes;
}

static struct class_page **list_of(struct alloc *alloc, const struct class_page *page)
{
    return page->draining ? &alloc->draining_pages : open_pages(alloc, page->cell_bytes);
}

static uint64_t *open_cells(struct alloc *alloc, uint32_t cell_bytes)
{
    return &alloc->open_cells[class_of(cell_bytes)];
}

static unsigned cells_offered(const struct class_page *page)
{
    return page->draining ? 0 : CHUNK_BYTES / page->cell_bytes - cells_taken(page);
}

static void open_page(struct alloc *alloc, struct class_page *page)
{
    struct class_page **head = list_of(alloc, page);
    page->previous = NULL;
    page->next = *head;
    if (*head)
        (*head)->previous = page;
    *head = page;
    *open_cells(alloc, page->cell_bytes) += cells_offered(page);
}

static void close_page(struct alloc *alloc, struct class_page *page)
{
    *(page->previous ? &page->previous->next : list_of(alloc, page)) = page->next;
    if (page->next)
        page->next->previous = page->previous;
    *open_cells(alloc, page->cell_bytes) -= cells_offered(page);
}

static size_t page_bytes(size_t cells)
{
    return offsetof(struct class_page, owners) + cells * sizeof(uint32_t);
}

static struct class_page *add_page(struct alloc *alloc, uint32_t cell_bytes)
{
    uint8_t cells = (uint8_t)(CHUNK_BYTES / cell_bytes);
    struct class_page *page =
        alloc_room(alloc) ? budget_alloc(alloc->budget, page_bytes(cells)) : NULL;
    if (!page)
        return NULL;
    page->chunk = alloc_take_chunk(alloc, (struct alloc_hint){ALLOC_NONE, 1});
    page->cell_bytes = cell_bytes;
    page->owner_count = cells;
    alloc->pages[page->chunk] = page;
    open_page(alloc, page);
    return page;
}

/* The page must not be in any list. Its chunk stays taken. */
static void remove_page(struct alloc *alloc, struct class_page *page)
{
    alloc->pages[page->chunk] = NULL;
    budget_free(alloc->budget, page, page_bytes(page->owner_count));
}

static bool take_cell(struct alloc *alloc, uint32_t capacity, struct alloc_block *block)
{
    struct class_page *page = *open_pages(alloc, capacity);
    if (!page)
        page = add_page(alloc, capacity);
    while (!page && (capacity *= 2) < CHUNK_BYTES)
        page = *open_pages(alloc, capacity);
    if (!page)
        return false;
    uint64_t cell = (uint64_t)__builtin_ctzll(~page->taken);
    page->taken |= (uint64_t)1 << cell;
    --*open_cells(alloc, capacity);
    if (page_is_full(page))
        close_page(alloc, page);
    *block = (struct alloc_block){alloc_address_of(alloc, page->chunk) + cell * capacity, capacity};
    return true;
}

bool alloc_take(struct alloc *alloc, uint32_t capacity, struct alloc_hint hint,
                struct alloc_block *block)
{
    if (capacity == CHUNK_BYTES) {
        uint64_t chunk = alloc_take_chunk(alloc, hint);
        if (chunk == ALLOC_NONE)
            return false;
        *block = (struct alloc_block){alloc_address_of(alloc, chunk), CHUNK_BYTES};
    } else if (!take_cell(alloc, capacity, block)) {
        return false;
    }
    alloc->used_bytes += block->capacity;
    return true;
}

void alloc_give(struct alloc *alloc, struct alloc_block block)
{
    uint64_t chunk = alloc_chunk_of(block.address);
    struct class_page *page = alloc->pages[chunk];
    alloc->used_bytes -= block.capacity;
    if (page) {
        if (page_is_full(page))
            open_page(alloc, page);
        page->taken &= ~((uint64_t)1 << block.address % CHUNK_BYTES / page->cell_bytes);
        *open_cells(alloc, page->cell_bytes) += !page->draining;
        if (page->taken)
            return;
        close_page(alloc, page);
        remove_page(alloc, page);
    }
    alloc_give_chunk(alloc, chunk);
}

bool alloc_widen(struct alloc *alloc, struct alloc_block *block, uint32_t capacity)
{
    struct class_page *page = alloc->pages[alloc_chunk_of(block->address)];
    if (!page || page->taken != 1)
        return false;
    close_page(alloc, page);
    page->cell_bytes = capacity;
    if (capacity == CHUNK_BYTES)
        remove_page(alloc, page);
    else
        open_page(alloc, page);
    alloc->used_bytes += capacity - block->capacity;
    block->capacity = capacity;
    return true;
}

unsigned alloc_neighbours(const struct alloc *alloc, uint64_t address)
{
    const struct class_page *page = alloc->pages[alloc_chunk_of(address)];
    return page ? cells_taken(page) : 1;
}

static void set_draining(struct alloc *alloc, struct class_page *page, bool draining)
{
    close_page(alloc, page);
    page->draining = draining;
    open_page(alloc, page);
}

/*
 * Marks pages of one class as draining: the emptiest among those that would be filled next. Returns
 * how many cells are in use in them.
 */
static uint64_t drain_class(struct alloc *alloc, uint32_t cell_bytes, uint64_t most)
{
    unsigned per_page = CHUNK_BYTES / cell_bytes;
    uint64_t spare = *open_cells(alloc, cell_bytes), cells = 0;
    for (unsigned limit = 1; limit <= per_page; limit *= 2) {
        struct class_page *page = *open_pages(alloc, cell_bytes), *next;
        for (unsigned seen = 0;
             page && seen < DRAIN_CANDIDATES && spare >= per_page && cells < most;
             page = next, seen++) {
            next = page->next;
            if (cells_taken(page) > limit)
                continue;
            cells += cells_taken(page);
            spare -= per_page;
            set_draining(alloc, page, true);
        }
    }
    return cells;
}

bool alloc_begin_drain(struct alloc *alloc, uint64_t most)
{
    uint64_t cells = 0;
    for (uint32_t cell_bytes = ALLOC_SMALLEST; cell_bytes < CHUNK_BYTES; cell_bytes *= 2)
        cells += drain_class(alloc, cell_bytes, sub_or_zero(most, cells));
    return cells;
}

void alloc_end_drain(struct alloc *alloc)
{
    while (alloc->draining_pages)
        set_draining(alloc, alloc->draining_pages, false);
}
