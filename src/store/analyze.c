/*
 * Has the kernels examine a batch: which chunks are zeros, which are duplicates, and which
 * compress.
 */
#include <stddef.h>

#include "kernels/builtin.h"
#include "store/batch.h"

#define SAVING_SHIFT 3 /* a saving of less than an eighth is not worth decompressing */

static uint32_t table_offset(const struct store *store, size_t offset)
{
    return device_scratch_offset(store->device, store->reduction->tables + offset);
}

static struct job_params params_for(const struct store *store, uint32_t tile_count,
                                    size_t output_bytes)
{
    return (struct job_params){
        .tiles = table_offset(store, offsetof(struct tables, tiles)),
        .tile_count = tile_count,
        .input = table_offset(store, offsetof(struct tables, secret)),
        .output = table_offset(store, offsetof(struct tables, words)),
        .output_bytes = (uint32_t)output_bytes,
    };
}

/* Sends the tables, launches, and brings back the results. */
static bool run(struct store *store, const struct device_launch *launch, uint32_t tile_count,
                size_t result_bytes, struct device_wait *wait)
{
    struct tables *tables = store->reduction->batch->tables;
    uint64_t at = device_address_on(store->reduction->tables, launch->slabs->card);
    device_upload(store->device, at, tables,
                  offsetof(struct tables, tiles) + tile_count * sizeof(struct tile), wait);
    device_launch(store->device, launch, wait);
    device_read(store->device, at + offsetof(struct tables, words), tables->words, result_bytes,
                wait);
    return !device_wait(store->device, wait);
}

static void look_up(struct store *store, struct candidate *candidate, struct fingerprint print)
{
    const struct store_features *features = &store->reduction->features;
    if (!print.nonzero) {
        candidate->verdict = VERDICT_ZERO;
        return;
    }
    if (!features->dedup || detail_of(store, candidate->handle)->stage != STAGE_BATCHED)
        return;
    uint64_t value = ((uint64_t)print.high << 32 | print.low) & ~features->ignored_fingerprint_bits;
    uint32_t original = candidate->original =
        duplicates_find_or_add(store, candidate->handle, value);
    if (!original)
        return;
    candidate->original_compressed = placement_of(store, original)->kind == STORE_LZ4;
    candidate->original_place =
        candidate->original_compressed
            ? blob_of(store, original)
            : (struct device_blob){.head = placement_of(store, original)->address};
}

static void fingerprint(struct store *store, struct batch *batch)
{
    for (uint32_t i = 0; i < batch->count; i++)
        batch->tables->tiles[i] = batch->candidates[i].tile;
    size_t bytes = batch->count * sizeof(struct fingerprint);
    struct job_params params = params_for(store, batch->count, bytes);
    struct device_launch launch = {&kernel_fingerprint, &batch->slabs, &params,
                                   sizeof params,       batch->count,  FINGERPRINT_GROUP_SIZE,
                                   .local_bytes = 0};
    if (!run(store, &launch, batch->count, bytes, &(struct device_wait){0}))
        return;
    pthread_mutex_lock(&store->lock);
    for (uint32_t i = 0; i < batch->count; i++)
        look_up(store, &batch->candidates[i], batch->tables->fingerprints[i]);
    pthread_mutex_unlock(&store->lock);
}

/* The pairs of a candidate and its original that one launch compares. */
struct pairs {
    struct slab_set slabs;
    struct device_wait wait;
    uint32_t count;
    uint64_t decompressed;
};

static bool add_pair(struct store *store, struct pairs *pairs, struct candidate *candidate)
{
    struct batch *batch = store->reduction->batch;
    struct tile *tiles = &batch->tables->tiles[(size_t)2 * pairs->count];
    uint64_t addresses[] = {candidate->address, candidate->original_compressed
                                                    ? batch->work + pairs->decompressed
                                                    : candidate->original_place.head};
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++) {
        tiles[i] = candidate->tile;
        int slab = device_locate(store->device, &pairs->slabs, addresses[i], &tiles[i].offset);
        if (slab < 0)
            return false;
        tiles[i].flags = (uint32_t)slab;
    }
    if (candidate->original_compressed) {
        device_decompress(store->device, addresses[1], candidate->original_place, candidate->length,
                          &pairs->wait);
        pairs->decompressed += blob_capacity(candidate->length);
    }
    batch->chosen[pairs->count++] = candidate;
    return true;
}

static void compare(struct store *store, struct batch *batch)
{
    for (uint32_t next = 0; next < batch->count;) {
        struct pairs pairs = {.slabs.card = batch->slabs.card};
        for (; next < batch->count; next++)
            if (batch->candidates[next].original &&
                !add_pair(store, &pairs, &batch->candidates[next]))
                break;
        size_t bytes = pairs.count * sizeof(uint32_t);
        struct job_params params = params_for(store, 2 * pairs.count, bytes);
        struct device_launch launch = {&kernel_compare, &pairs.slabs, &params,
                                       sizeof params,   pairs.count,  FINGERPRINT_GROUP_SIZE,
                                       .local_bytes = 0};
        if (!pairs.count || !run(store, &launch, 2 * pairs.count, bytes, &pairs.wait))
            continue;
        for (uint32_t i = 0; i < pairs.count; i++)
            if (batch->tables->words[i] == 1)
                batch->chosen[i]->verdict = VERDICT_DUPLICATE;
    }
}

static void compress(struct store *store, struct batch *batch)
{
    uint32_t count = 0, room = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        struct candidate *candidate = &batch->candidates[i];
        if (candidate->verdict != VERDICT_RAW)
            continue;
        batch->tables->tiles[count] = candidate->tile;
        batch->tables->tiles[count].note = room;
        batch->chosen[count++] = candidate;
        candidate->compressed_at = batch->work + room;
        room += blob_capacity(candidate->length);
    }
    struct compress_params params = {params_for(store, count, room), .saving_shift = SAVING_SHIFT};
    params.sizes = params.job.output;
    params.job.output = device_scratch_offset(store->device, store->reduction->work);
    struct device_launch launch = {&kernel_lz4_compress, &batch->slabs, &params,
                                   sizeof params,        count,         LZ4_GROUP_SIZE,
                                   .local_bytes = 0};
    if (!count || !run(store, &launch, count, count * sizeof(uint32_t), &(struct device_wait){0}))
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct candidate *candidate = batch->chosen[i];
        candidate->compressed_bytes = batch->tables->words[i];
        if (candidate->compressed_bytes && candidate->compressed_bytes < candidate->length)
            candidate->verdict = VERDICT_COMPRESSED;
    }
}

void analyze_batch(struct store *store, struct batch *batch)
{
    fingerprint(store, batch);
    compare(store, batch);
    if (store->reduction->features.compress)
        compress(store, batch);
}
