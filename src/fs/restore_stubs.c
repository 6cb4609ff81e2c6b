/*
 * A copy that was cut short inside a chunk goes on sharing that chunk, so a volume can hold short
 * chunks, here called stubs, that take no room at all. Finding what they are the start of means
 * reading every chunk back, and is done only when a load runs out of room.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "fs/restore_internal.h"

#define MAX_STUBS ((size_t)1 << 20) /* 24 MiB */

/* A chunk that stubs may be the start of. Its bytes are in `restore->bytes`. */
struct host {
    const struct inode *inode;
    uint64_t index;
    uint32_t length;
};

static uint32_t fingerprint(const struct restore *restore, const char *data, uint32_t length)
{
    return (uint32_t)XXH3_64bits_withSeed(data, length, restore->seed);
}

/* One of its zeros lets a padded chunk take in its unpadded like. */
static uint32_t length_as_host(const char *data, uint32_t stored)
{
    return (uint32_t)min_u64(restore_unpadded(data, stored) + 1, stored);
}

void stubs_add(struct restore *restore, struct chunk_name name, const char *data, uint32_t stored)
{
    uint32_t length = restore_unpadded(data, stored);
    if (BUF_COUNT(&restore->stubs, struct stub) == MAX_STUBS)
        return;
    uint32_t head_bytes = 1U << (31 - __builtin_clz(length));
    struct stub stub = {fingerprint(restore, data, head_bytes), length,
                        fingerprint(restore, data, length), length_as_host(data, stored), name};
    BUF_PUSH(&restore->stubs, stub);
}

static int compare_stubs(const void *a, const void *b)
{
    const struct stub *x = a, *y = b;
    if (x->head != y->head)
        return x->head < y->head ? -1 : 1;
    if (x->length != y->length)
        return x->length < y->length ? -1 : 1;
    return (x->whole > y->whole) - (x->whole < y->whole);
}

static struct stub *stubs_end(const struct restore *restore)
{
    return BUF_ITEMS(&restore->stubs, struct stub) + BUF_COUNT(&restore->stubs, struct stub);
}

/* The first that does not sort before the key. */
static struct stub *seek(const struct restore *restore, const struct stub *key)
{
    struct stub *low = BUF_ITEMS(&restore->stubs, struct stub), *high = stubs_end(restore);
    while (low < high) {
        struct stub *middle = low + (high - low) / 2;
        if (compare_stubs(middle, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The two functions below return as stubs_graft() does. */
static int graft_one(struct restore *restore, struct stub *stub, const struct host *host)
{
    struct fs *fs = restore->fs;
    struct inode *inode = fs_inode(fs, stub->name.ino);
    if (!inode || stub->host_length >= host->length)
        return 0;
    int status = restore_read(fs, inode, stub->name.index, restore->other_bytes, stub->length);
    if (status || memcmp(restore->other_bytes, restore->bytes, stub->length) != 0)
        return status;
    stub->host_length = host->length;
    status =
        restore_share(fs, inode, stub->name.index, &host->inode->file, host->index, stub->length);
    return status ? status : 1;
}

/* For stubs whose head has that many bytes. */
static int graft_by_head(struct restore *restore, const struct host *host, uint32_t head_bytes)
{
    struct stub key = {fingerprint(restore, restore->bytes, head_bytes), .length = head_bytes};
    const struct stub *end = stubs_end(restore);
    int grafted = 0;
    for (struct stub *stub; (stub = seek(restore, &key)) < end && stub->head == key.head &&
                            stub->length < host->length;
         key.length++, key.whole = 0) {
        key.length = stub->length;
        key.whole = fingerprint(restore, restore->bytes, key.length);
        for (stub = seek(restore, &key); stub < end && !compare_stubs(stub, &key); stub++) {
            int status = graft_one(restore, stub, host);
            if (status < 0)
                return status;
            grafted += status;
        }
    }
    return grafted;
}

static int graft_onto(struct restore *restore, struct chunk_name name)
{
    struct fs *fs = restore->fs;
    const struct inode *inode = fs_inode(fs, name.ino);
    struct store_chunk chunk;
    store_pin(fs->store);
    bool found = inode && restore_locate(fs, &inode->file, name.index, &chunk);
    store_unpin(fs->store);
    if (!found)
        return 0;
    struct host host = {inode, name.index, chunk.stored};
    int status = restore_read(fs, inode, host.index, restore->bytes, host.length), grafted = 0;
    host.length = length_as_host(restore->bytes, host.length);
    for (uint32_t head_bytes = 1; status >= 0 && head_bytes < host.length; head_bytes *= 2) {
        status = graft_by_head(restore, &host, head_bytes);
        grafted += status;
    }
    return status < 0 ? status : grafted;
}

int stubs_graft(struct restore *restore)
{
    if (restore->stubs.failed || !restore->stubs.length)
        return restore->stubs.failed ? -ENOMEM : 0;
    qsort(restore->stubs.data, BUF_COUNT(&restore->stubs, struct stub), sizeof(struct stub),
          compare_stubs);
    int grafted = 0;
    for (size_t i = 0; i < restore->slots; i++) {
        struct chunk_name name = restore->known[i].name;
        int status = name.ino ? graft_onto(restore, name) : 0;
        if (status < 0)
            return status;
        grafted = (int)min_u64((uint64_t)grafted + (uint64_t)status, MAX_STUBS);
    }
    return grafted;
}
