#include "job/window.h"

#include <errno.h>

/* Tiles for this many chunks cost about as much as starting a new round. */
#define LONG_HOLE_CHUNKS 64U

struct window window_begin(struct job *job)
{
    return (struct window){.job = job, .end = job->view->count};
}

void window_free(struct window *window)
{
    buf_free(&window->parts);
}

/* Iterates over all chunks of a file, including holes. */
struct tiler {
    struct workspace *workspace;
    const struct store_file *file;
    uint64_t size;
    struct store_iter iter;
    /* The next chunk that is not a hole; its index is UINT64_MAX if none is left. */
    struct store_chunk ahead;
};

static void look_ahead(struct tiler *tiler)
{
    if (!store_iter_next(&tiler->iter, &tiler->ahead))
        tiler->ahead.index = UINT64_MAX;
}

static void tiler_init(struct tiler *tiler, struct job *job, struct workspace *workspace,
                       const struct store_file *file, uint64_t index)
{
    tiler->workspace = workspace;
    tiler->size = file->size;
    tiler->file = file;
    store_iter_init(&tiler->iter, job->store, file, index);
    tiler->iter.reads = true;
    look_ahead(tiler);
}

static uint32_t tile_length(const struct tiler *tiler, uint64_t index)
{
    return (uint32_t)min_u64(tiler->size - index * CHUNK_BYTES, CHUNK_BYTES);
}

/*
 * Like device_locate(), for the chunk `ahead`. A chunk that is compressed, exported, on
 * another card or on the disk is first brought into the bounce buffer.
 */
static inline int locate(struct tiler *tiler, struct slab_set *slabs, uint32_t stored,
                         uint32_t *offset)
{
    struct workspace *workspace = tiler->workspace;
    unsigned card = device_card_of(tiler->ahead.address);
    if (card != workspace->card && workspace->follows_chunks &&
        store_is_resident(tiler->ahead.kind)) {
        if (slabs->count)
            return -1;
        workspace_use_card(workspace, card);
        slabs->card = card;
    }
    if (tiler->ahead.kind == STORE_RAW && card == workspace->card)
        return device_locate(workspace->device, slabs, tiler->ahead.address, offset);
    uint64_t bounce = workspace_next_bounce_address(workspace, stored);
    int slab = bounce ? device_locate(workspace->device, slabs, bounce, offset) : -1;
    if (slab >= 0)
        workspace_bounce_chunk(workspace, tiler->file, &tiler->ahead, stored);
    return slab;
}

/* Writes the fields straight into `*tile`: copying a tile just built would stall the processor. */
static inline bool make_tile(struct tiler *tiler, struct slab_set *slabs, uint64_t index,
                             uint32_t note, struct tile *tile)
{
    uint32_t length = tile_length(tiler, index), stored = 0, flags = index ? 0 : TILE_FIRST;
    tile->offset = 0;
    if (tiler->ahead.index == index) {
        stored =
            tiler->ahead.kind == STORE_ZERO ? 0 : (uint32_t)min_u64(tiler->ahead.stored, length);
        int slab = stored ? locate(tiler, slabs, stored, &tile->offset) : 0;
        if (slab < 0)
            return false;
        flags |= (uint32_t)slab;
        look_ahead(tiler);
    }
    tile->stored = stored;
    tile->length = length;
    tile->flags = flags | (index * CHUNK_BYTES + length == tiler->size ? TILE_LAST : 0);
    tile->note = note;
    return true;
}

bool window_tile(struct job *job, struct workspace *workspace, struct slab_set *slabs,
                 const struct store_file *file, uint64_t index, struct tile *tile)
{
    struct tiler tiler;
    tiler_init(&tiler, job, workspace, file, index);
    return make_tile(&tiler, slabs, index, 0, tile);
}

/* Starts a new segment for the chunk `ahead`, if its card has none in this window yet. */
static bool next_segment(struct window *window, const struct tiler *tiler)
{
    unsigned card = device_card_of(tiler->ahead.address);
    bool has = card == window->slabs.card;
    for (unsigned i = 0; i < window->segment_count; i++)
        has = has || card == window->segments[i].slabs.card;
    if (has || !window->spans_cards || !store_is_resident(tiler->ahead.kind))
        return false;
    window->segments[window->segment_count++] =
        (struct window_segment){window->slabs, window->tile_count};
    window->slabs = (struct slab_set){.card = card};
    workspace_use_card(window->workspace, card);
    return true;
}

/*
 * Adds up to `most` whole chunks that are contiguous on the device, from the current one on, and
 * returns whether there were any. Making each tile on its own takes the host longer than a GPU
 * takes to read it.
 */
static bool add_extent(struct window *window, struct tiler *tiler, uint64_t most, uint32_t note)
{
    const struct store_chunk *first = &tiler->ahead;
    if (!most || first->index != window->chunk || first->kind != STORE_RAW ||
        first->stored != CHUNK_BYTES)
        return false;
    uint32_t offset;
    int slab = device_locate(window->workspace->device, &window->slabs, first->address, &offset);
    if (slab < 0)
        return false;
    most = min_u64(most, device_slab_rest(window->workspace->device, first->address) / CHUNK_BYTES);
    uint32_t count =
        1 + store_iter_skip_extent(&tiler->iter, first->address + CHUNK_BYTES, (uint32_t)most - 1);
    struct tile *tiles = window->workspace->tiles + window->tile_count;
    for (uint32_t i = 0; i < count; i++, offset += CHUNK_BYTES)
        tiles[i] = (struct tile){offset, CHUNK_BYTES, CHUNK_BYTES, (uint32_t)slab, note};
    window->chunk += count;
    window->tile_count += count;
    window->bytes += (uint64_t)count * CHUNK_BYTES;
    look_ahead(tiler);
    return true;
}

/* Returns whether the file's end was reached. */
static bool add_tiles(struct window *window, struct window_part *part, uint64_t max_bytes,
                      uint32_t note)
{
    const struct store_file *file = &part->entry->file;
    struct tiler tiler;
    tiler_init(&tiler, window->job, window->workspace, file, window->chunk);
    for (uint64_t end = div_up(file->size, CHUNK_BYTES); window->chunk < end;) {
        uint64_t hole = min_u64(tiler.ahead.index, end - 1) - window->chunk;
        if (window->skip_holes && hole >= LONG_HOLE_CHUNKS) {
            part->hole_chunks = hole;
            window->chunk += hole;
            return false;
        }
        uint64_t bytes = window->bytes + round_up(tile_length(&tiler, window->chunk), WINDOW_GRAIN);
        struct tile *tile = &window->workspace->tiles[window->tile_count];
        if (window->tile_count == WORKSPACE_TILES || bytes > max_bytes)
            return false;
        /* A file's first and last tiles need flags, so add_extent() must not make them. */
        uint64_t room = min_u64(WORKSPACE_TILES - window->tile_count,
                                (max_bytes - window->bytes) / CHUNK_BYTES);
        if (window->chunk &&
            add_extent(window, &tiler, min_u64(room, end - 1 - window->chunk), note))
            continue;
        while (!make_tile(&tiler, &window->slabs, window->chunk, note, tile))
            if (!next_segment(window, &tiler))
                return false;
        window->chunk++;
        window->tile_count++;
        window->bytes = bytes;
    }
    return true;
}

static void next_file(struct window *window)
{
    window->entry++;
    window->chunk = 0;
}

static int add_parts(struct window *window, const struct window_part *begun, uint64_t max_bytes,
                     uint32_t note)
{
    for (; window_more(window) && window_part_count(window) < WINDOW_PARTS; begun = NULL) {
        const struct view_entry *entry = &window->job->view->entries[window->entry];
        struct window_part part = {
            .entry = entry,
            .first_chunk = begun ? begun->first_chunk : window->chunk,
            .first_tile = begun ? begun->first_tile : window->tile_count,
            .error = entry->error,
        };
        part.last = add_tiles(window, &part, max_bytes, note);
        part.tile_count = window->tile_count - part.first_tile;
        if ((part.last || part.tile_count || part.hole_chunks) && !BUF_PUSH(&window->parts, part))
            return -ENOMEM;
        if (!part.last)
            break;
        next_file(window);
    }
    window->segments[window->segment_count++] =
        (struct window_segment){window->slabs, window->tile_count};
    return 0;
}

int window_fill(struct window *window, struct workspace *workspace, uint64_t max_bytes,
                uint32_t note)
{
    window->workspace = workspace;
    window->tile_count = 0;
    window->bytes = 0;
    window->slabs = window->initial_slabs;
    window->slabs.card = workspace->card;
    window->segment_count = 0;
    buf_truncate(&window->parts, 0);
    return add_parts(window, NULL, max_bytes, note);
}

int window_grow(struct window *window, uint64_t max_bytes, uint32_t note)
{
    size_t count = window_part_count(window);
    struct window_part last = window_parts(window)[count - 1];
    if (last.hole_chunks)
        return 0;
    if (!last.last)
        buf_truncate(&window->parts, (count - 1) * sizeof last);
    window->segment_count--;
    return add_parts(window, last.last ? NULL : &last, max_bytes, note);
}

void window_skip_file(struct window *window)
{
    struct window_part *part = &window_parts(window)[window_part_count(window) - 1];
    if (!part->last)
        next_file(window);
    part->last = true;
}

void window_find_damage(struct window *window)
{
    if (!store_damage_epoch(window->job->store))
        return;
    struct window_part *parts = window_parts(window);
    for (size_t i = 0; i < window_part_count(window); i++) {
        if (!store_damaged(window->job->store, &parts[i].entry->file, parts[i].first_chunk,
                           parts[i].first_chunk + parts[i].tile_count))
            continue;
        const struct store_generator *generator = parts[i].entry->file.generator;
        parts[i].error = generator && generator->damaged ? -EBADMSG : -EIO;
        if (!parts[i].last)
            window_skip_file(window);
    }
}
