/* No other thread looks at the files, so none of this layer's locks is needed. */
#include "fs/restore.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "fs/internal.h"

/*
 * The largest table: 96 MiB, for 7 million different chunks. Further chunks can still share those
 * in the table, but are not added to it.
 */
#define MAX_SLOTS ((size_t)1 << 23)
#define FIRST_SLOTS ((size_t)1 << 14)

/*
 * How much metadata a volume needs depends on the order in which its files were made: a growing
 * table needs its old and its new memory at once, and ends with more or less to spare. So a load
 * may exceed what the saved volume could have had by 1/METADATA_LEEWAY.
 */
#define METADATA_LEEWAY 8

/* While the volume is over its size, the load stops to compress whenever this much is unsettled. */
#define UNSETTLED_BYTES (4 * MIB)

/* Names a chunk of a file. A chunk whose numbers do not fit in 32 bits is not remembered. */
struct chunk_name {
    uint32_t ino; /* 0 for none */
    uint32_t index;
};

struct known_chunk {
    uint32_t fingerprint;
    struct chunk_name name;
};

struct restore {
    struct fs *fs;
    bool may_exceed, across_owners;
    bool several_owners;
    uint64_t last_rights;
    uint64_t metadata_limit; /* the budget's limit before the load, to restore afterwards */
    uint64_t seed; /* for fingerprints, so that no image can be crafted to make them collide */

    /* A hash table with open addressing: one chunk for each content and owner. */
    struct known_chunk *known;
    size_t slots, known_count;
    char bytes[CHUNK_BYTES];
};

struct restore *restore_begin(struct fs *fs, bool may_exceed, bool across_owners)
{
    struct restore *restore = calloc(1, sizeof *restore);
    if (!restore)
        return NULL;
    restore->fs = fs;
    restore->may_exceed = may_exceed;
    restore->across_owners = across_owners;
    restore->metadata_limit = fs->budget.limit;
    fs->budget.limit = 4 * min_u64(restore->metadata_limit, UINT64_MAX / 4);
    store_allow_excess(fs->store, may_exceed ? UINT64_MAX : FS_SPARE_BYTES);
    restore->seed = clock_now();
    restore->slots = FIRST_SLOTS;
    restore->known = calloc(restore->slots, sizeof *restore->known);
    if (restore->known)
        return restore;
    restore_free(restore);
    return NULL;
}

void restore_free(struct restore *restore)
{
    if (!restore)
        return;
    restore->fs->budget.limit = restore->metadata_limit;
    store_allow_excess(restore->fs->store, 0);
    free(restore->known);
    free(restore);
}

static int read_chunk(struct fs *fs, const struct inode *inode, uint64_t index, char *bytes,
                      uint32_t length)
{
    struct device_wait wait = {0};
    store_read(fs->store, &inode->file, index * CHUNK_BYTES, bytes, length, &wait);
    return device_wait(store_device(fs->store), &wait);
}

static int cut(struct fs *fs, struct inode *inode, uint64_t index, uint32_t length)
{
    return store_clear(fs->store, &inode->file, index * CHUNK_BYTES + length, CHUNK_BYTES - length,
                       true);
}

/* Makes a chunk share the first `length` bytes of another. Sizes and times do not change. */
static int share_chunk(struct fs *fs, struct inode *to, uint64_t to_index,
                       const struct store_file *from, uint64_t from_index, uint32_t length)
{
    /*
     * store_copy() shares only a whole chunk, and only over one that is no longer. So share all of
     * it and then cut it to length, which copies nothing.
     */
    uint64_t size = to->file.size, offset = to_index * CHUNK_BYTES;
    ssize_t result = cut(fs, to, to_index, length);
    if (!result)
        result =
            store_copy(fs->store, &to->file, offset, from, from_index * CHUNK_BYTES, CHUNK_BYTES);
    to->file.size = size;
    return result < 0 ? (int)result : cut(fs, to, to_index, length);
}

static void insert(struct known_chunk *known, size_t slots, struct known_chunk chunk)
{
    size_t at = chunk.fingerprint % slots;
    while (known[at].name.ino)
        at = (at + 1) % slots;
    known[at] = chunk;
}

static int remember(struct restore *restore, struct known_chunk chunk)
{
    if (restore->known_count >= restore->slots / 8 * 7) {
        if (restore->slots == MAX_SLOTS)
            return 0;
        struct known_chunk *larger = calloc(2 * restore->slots, sizeof *larger);
        if (!larger)
            return -ENOMEM;
        for (size_t i = 0; i < restore->slots; i++)
            if (restore->known[i].name.ino)
                insert(larger, 2 * restore->slots, restore->known[i]);
        free(restore->known);
        restore->known = larger;
        restore->slots *= 2;
    }
    insert(restore->known, restore->slots, chunk);
    restore->known_count++;
    return 0;
}

/* Chunks are shared only between files for which this is equal. */
static uint64_t write_rights(const struct restore *restore, const struct inode *inode)
{
    return restore->across_owners ? 0 : (uint64_t)access_other_writers(inode) << 32 | inode->uid;
}

/* A chunk on its way in. */
struct incoming_chunk {
    struct inode *inode;
    uint64_t index;
    const char *data;
    uint32_t length, fingerprint;
};

/*
 * Shares an equal chunk that was loaded earlier. Returns 1 if it did, 0 if there is none, or a
 * negative errno.
 */
static int share_known(struct restore *restore, const struct incoming_chunk *chunk)
{
    struct fs *fs = restore->fs;
    for (size_t at = chunk->fingerprint % restore->slots; restore->known[at].name.ino;
         at = (at + 1) % restore->slots) {
        struct chunk_name name = restore->known[at].name;
        struct inode *source =
            restore->known[at].fingerprint == chunk->fingerprint ? fs_inode(fs, name.ino) : NULL;
        if (!source || write_rights(restore, source) != write_rights(restore, chunk->inode) ||
            source->file.size < (uint64_t)name.index * CHUNK_BYTES + chunk->length)
            continue;
        int status = read_chunk(fs, source, name.index, restore->bytes, chunk->length);
        if (status)
            return status;
        if (memcmp(restore->bytes, chunk->data, chunk->length) != 0)
            continue;
        source->file.shared_at_load = true; /* store_copy() passes this on */
        status =
            share_chunk(fs, chunk->inode, chunk->index, &source->file, name.index, chunk->length);
        return status ? status : 1;
    }
    return 0;
}

static int write_new(struct fs *fs, const struct incoming_chunk *chunk)
{
    struct fs_write write = {chunk->index * CHUNK_BYTES, chunk->data, .length = chunk->length};
    ssize_t written = fs_write(fs, chunk->inode, &write, NULL);
    if (written != (ssize_t)write.length)
        return written < 0 ? (int)written : -ENOSPC;
    if (chunk->length < CHUNK_BYTES) {
        /* store_trim() works on a file's last chunk, so shorten the file for the moment. */
        struct store_file *file = &chunk->inode->file;
        uint64_t size = file->size;
        file->size = write.offset + write.length;
        store_trim(fs->store, file, STORE_UNCONFIRMED);
        file->size = size;
    }
    return 0;
}

/*
 * If the volume is over its size and at least `unsettled_bytes` are unsettled, reclaims all the
 * room that it can. Returns how far the volume is still over its size.
 */
static uint64_t reduce_excess(struct store *store, uint64_t unsettled_bytes)
{
    struct store_usage usage = store_usage(store);
    if (usage.used_bytes + usage.stranded_bytes > usage.total_bytes &&
        usage.unsettled_bytes >= unsettled_bytes) {
        store_make_room(store, &(uint64_t){0}, true);
        usage = store_usage(store);
    }
    return sub_or_zero(usage.used_bytes + usage.stranded_bytes, usage.total_bytes);
}

/*
 * An image records holes only in whole blocks, so a chunk's last block may end in zeros that the
 * saved volume never stored. Returns the length without them.
 */
static uint32_t unpadded(const char *data, uint32_t length)
{
    while (length && length % STORE_BLOCK_BYTES != 1 && !data[length - 1])
        length--;
    return length;
}

int restore_chunk(struct restore *restore, struct inode *inode, uint64_t index, const char *data,
                  uint32_t length)
{
    /* A shortened whole chunk would just no longer move in one transfer with its neighbours. */
    if (length < CHUNK_BYTES)
        length = unpadded(data, length);
    uint64_t rights = write_rights(restore, inode);
    restore->several_owners |= restore->known_count && rights != restore->last_rights;
    restore->last_rights = rights;
    struct incoming_chunk chunk = {
        inode, index, data, length,
        (uint32_t)XXH3_64bits_withSeed(data, length, restore->seed + rights)};
    int status = share_known(restore, &chunk);
    if (status)
        return status < 0 ? status : 0;
    reduce_excess(restore->fs->store, UNSETTLED_BYTES);
    store_expect(restore->fs->store, CHUNK_BYTES);
    status = write_new(restore->fs, &chunk);
    if (status || inode->ino > UINT32_MAX || index > UINT32_MAX)
        return status;
    struct chunk_name name = {(uint32_t)inode->ino, (uint32_t)index};
    return remember(restore, (struct known_chunk){chunk.fingerprint, name});
}

bool restore_kept_owners_apart(const struct restore *restore)
{
    return restore->several_owners;
}

int restore_finish(struct restore *restore)
{
    struct device *device = store_device(restore->fs->store);
    restore->fs->loaded_excess = reduce_excess(restore->fs->store, 0);
    int status = restore->fs->loaded_excess && !restore->may_exceed ? -ENOSPC : 0;
    device_drain(device);
    uint64_t most = 2 * min_u64(restore->metadata_limit, INT64_MAX); /* see room_begin_try() */
    if (!status && sub_or_zero(restore->fs->budget.used, most) > most / METADATA_LEEWAY)
        return -ENOSPC;
    /* Files with a range that did not arrive could never be saved again. */
    return status || !device_poison_epoch(device) ? status : -EIO;
}
