/*
 * With --compress, a short chunk that does not pack takes a power of two. But on the volume that
 * was saved it may have been the start of a longer one that did pack, and so have taken about its
 * own length. Padding it with zeros makes it pack again, and it is then cut back.
 */
#include <errno.h>
#include <string.h>

#include "fs/restore_internal.h"

#define BATCH_CELLS (ELBOW_CHUNKS / 2)

struct batch {
    struct store_file carrier; /* a cell in every other chunk, so that none gets room to grow */
    struct cell cells[BATCH_CELLS];
    unsigned count;
    int packed; /* in all batches so far */
};

static bool worth_padding(const struct use *use)
{
    return use->stored + use->capacity / 16 < use->capacity;
}

static int add_padded(struct restore *restore, struct batch *batch, struct cell cell)
{
    struct fs *fs = restore->fs;
    const struct use *use = cell.first;
    size_t length = min_u64(2 * (uint64_t)use->capacity, CHUNK_BYTES);
    memset(restore->bytes, 0, length);
    int status =
        restore_read(fs, fs_inode(fs, use->name.ino), use->name.index, restore->bytes, use->stored);
    if (!status)
        status =
            restore_write(fs, &batch->carrier, 2 * (uint64_t)batch->count, restore->bytes, length);
    if (!status)
        batch->cells[batch->count++] = cell;
    return status;
}

/* Empties the batch. */
static int adopt_packed(struct fs *fs, struct batch *batch)
{
    int status = 0;
    store_settle(fs->store, &batch->carrier);
    for (uint64_t i = 0; !status && i < batch->count; i++) {
        struct store_chunk chunk;
        store_pin(fs->store);
        bool adopt = restore_locate(fs, &batch->carrier, 2 * i, &chunk) && chunk.kind != STORE_RAW;
        store_unpin(fs->store);
        status = adopt ? cell_share(fs, batch->cells[i], &batch->carrier, 2 * i) : 0;
        batch->packed += adopt;
    }
    store_drop(fs->store, &batch->carrier);
    batch->count = 0;
    return status;
}

int cells_pad(struct restore *restore)
{
    struct fs *fs = restore->fs;
    if (!fs->config.features.compress)
        return 0;
    struct buf uses = {0};
    struct batch batch = {0};
    int status = cells_list(restore, &uses);
    for (struct cell cell = {0}; !status && cell_next(&uses, &cell);) {
        if (worth_padding(cell.first))
            status = add_padded(restore, &batch, cell);
        if (!status && batch.count == BATCH_CELLS)
            status = adopt_packed(fs, &batch);
    }
    if (!status)
        status = adopt_packed(fs, &batch);
    store_drop(fs->store, &batch.carrier);
    buf_free(&uses);
    return status ? status : batch.packed;
}
