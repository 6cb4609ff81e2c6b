/* The raw chunks that have been written and not yet settled. */
#include "base/clock.h"
#include "store/reduction.h"

#define HOT_REWRITES 2

void list_append(struct store *store, struct list *list, uint32_t handle)
{
    struct detail *detail = detail_of(store, handle);
    detail->previous = list->last;
    detail->next = 0;
    *(list->last ? &detail_of(store, list->last)->next : &list->first) = handle;
    list->last = handle;
}

void list_remove(struct store *store, struct list *list, uint32_t handle)
{
    const struct detail *detail = detail_of(store, handle);
    *(detail->previous ? &detail_of(store, detail->previous)->next : &list->first) = detail->next;
    *(detail->next ? &detail_of(store, detail->next)->previous : &list->last) = detail->previous;
}

uint32_t backlog_now(void)
{
    return (uint32_t)(clock_now() / MILLISECOND);
}

/*
 * The value comes from the file's address. A collision only makes two files' chunks settle
 * together.
 */
uint32_t backlog_writer(const struct store_file *file)
{
    return (uint32_t)((uintptr_t)file >> 3) | 1;
}

/*
 * Fresh chunks are also listed by writer, so that fsync need not scan what other files have
 * written.
 */
static struct list *writer_list(const struct store *store, unsigned card, uint32_t writer)
{
    return &store->reduction->lists[card].writers[writer * 0x9e3779b1U >> (32 - WRITER_LIST_BITS)];
}

static struct list *writer_list_of(const struct store *store, uint32_t handle)
{
    return writer_list(store, device_card_of(placement_of(store, handle)->address),
                       detail_of(store, handle)->writer);
}

/* Adds the placement to its writer's list. Does nothing unless it is fresh. */
static void join_writer(struct store *store, uint32_t handle)
{
    struct detail *detail = detail_of(store, handle);
    if (detail->stage != STAGE_FRESH)
        return;
    struct list *list = writer_list_of(store, handle);
    detail->earlier = list->last;
    detail->later = 0;
    *(list->last ? &detail_of(store, list->last)->later : &list->first) = handle;
    list->last = handle;
}

/* Removes the placement from its writer's list. Does nothing unless it is fresh. */
static void leave_writer(struct store *store, uint32_t handle)
{
    const struct detail *detail = detail_of(store, handle);
    if (detail->stage != STAGE_FRESH)
        return;
    struct list *list = writer_list_of(store, handle);
    *(detail->earlier ? &detail_of(store, detail->earlier)->later : &list->first) = detail->later;
    *(detail->later ? &detail_of(store, detail->later)->earlier : &list->last) = detail->earlier;
}

void backlog_set_stage(struct store *store, uint32_t handle, enum stage stage)
{
    struct reduction *reduction = store->reduction;
    struct detail *detail = detail_of(store, handle);
    leave_writer(store, handle);
    if (detail->stage >= STAGE_FRESH)
        list_remove(store, &lists_of(store, handle)->stages[detail->stage], handle);
    if (detail->stage != STAGE_SETTLED) {
        reduction->unsettled_bytes -= coarse_size(detail->length);
        reduction->unsettled_cell_bytes -= detail_cell_bytes(detail);
    }
    detail->stage = (uint8_t)stage;
    if (stage != STAGE_SETTLED) {
        reduction->unsettled_bytes += coarse_size(detail->length);
        reduction->unsettled_cell_bytes += detail_cell_bytes(detail);
    }
    if (stage >= STAGE_FRESH) {
        detail->written = backlog_now();
        list_append(store, &lists_of(store, handle)->stages[stage], handle);
        join_writer(store, handle);
        maintenance_poke(store);
    }
}

static bool is_due(const struct detail *detail, uint32_t until)
{
    return (int32_t)(detail->written - until) <= 0;
}

/*
 * backlog_share() appends old chunks to a writer's list, so the list is not sorted by time and must
 * be searched to its end.
 */
static uint32_t next_of_writer(const struct store *store, struct selection selection,
                               uint32_t handle)
{
    handle = handle ? detail_of(store, handle)->later
                    : writer_list(store, selection.card, selection.writer)->first;
    for (; handle; handle = detail_of(store, handle)->later) {
        const struct detail *detail = detail_of(store, handle);
        if (detail->writer == selection.writer && is_due(detail, selection.until))
            break;
    }
    return handle;
}

uint32_t backlog_next(const struct store *store, struct selection selection, uint32_t handle)
{
    if (selection.writer)
        return next_of_writer(store, selection, handle);
    handle = handle ? detail_of(store, handle)->next
                    : store->reduction->lists[selection.card].stages[selection.stage].first;
    return handle && is_due(detail_of(store, handle), selection.until) ? handle : 0;
}

unsigned backlog_rewrites(struct store *store, uint32_t handle)
{
    if (!store->reduction || !handle)
        return 0;
    pthread_mutex_lock(&store->lock);
    const struct detail *detail = detail_of(store, handle);
    unsigned rewrites = detail->rewrites + (detail->stage < STAGE_FRESH ? 1U : 0U);
    pthread_mutex_unlock(&store->lock);
    return rewrites;
}

void backlog_add(struct store *store, const struct store_file *file, struct slot slot,
                 unsigned rewrites)
{
    if (!store->reduction)
        return;
    struct detail *detail = detail_of(store, slot.placement);
    pthread_mutex_lock(&store->lock);
    duplicates_forget(store, slot.placement);
    backlog_set_stage(store, slot.placement, STAGE_SETTLED);
    detail->length = slot.stored;
    detail->writer = backlog_writer(file);
    detail->owner = file->owner;
    detail->other_writers = file->other_writers;
    detail->rewrites = (uint8_t)min_u64(rewrites, HOT_REWRITES);
    detail->reserved = slot.reserved;
    if (!slot.reserved && placement_of(store, slot.placement)->kind == STORE_RAW)
        backlog_set_stage(store, slot.placement, rewrites < HOT_REWRITES ? STAGE_FRESH : STAGE_HOT);
    pthread_mutex_unlock(&store->lock);
}

void backlog_share(struct store *store, uint32_t handle)
{
    if (!store->reduction || !handle)
        return;
    pthread_mutex_lock(&store->lock);
    if (detail_of(store, handle)->stage != STAGE_SETTLED) {
        leave_writer(store, handle);
        detail_of(store, handle)->writer = SEVERAL_WRITERS;
        join_writer(store, handle);
    }
    pthread_mutex_unlock(&store->lock);
}
