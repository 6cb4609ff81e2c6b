/* The raw short chunks that a load has made, and the files that use each. */
#include <errno.h>
#include <stdlib.h>

#include "fs/restore_internal.h"

static int compare_uses(const void *a, const void *b)
{
    const struct use *x = a, *y = b;
    if (x->address != y->address)
        return x->address < y->address ? -1 : 1;
    return (x->stored < y->stored) - (x->stored > y->stored);
}

/* Under one pin, so that equal addresses mean one cell. */
int cells_list(struct restore *restore, struct buf *uses)
{
    struct fs *fs = restore->fs;
    store_pin(fs->store);
    for (size_t i = 0; i < BUF_COUNT(&restore->stubs, struct stub); i++) {
        const struct stub *stub = &BUF_ITEMS(&restore->stubs, struct stub)[i];
        struct chunk_name name = stub->name;
        const struct inode *inode = fs_inode(fs, name.ino);
        struct store_chunk chunk;
        if (inode && restore_locate(fs, &inode->file, name.index, &chunk) &&
            chunk.kind == STORE_RAW && stub->host_length < CHUNK_BYTES)
            BUF_PUSH(uses, ((struct use){chunk.address, chunk.capacity, chunk.stored, name}));
    }
    store_unpin(fs->store);
    if (uses->length)
        qsort(uses->data, BUF_COUNT(uses, struct use), sizeof(struct use), compare_uses);
    return uses->failed ? -ENOMEM : 0;
}

bool cell_next(const struct buf *uses, struct cell *cell)
{
    if (!uses->length)
        return false;
    const struct use *first = BUF_ITEMS(uses, struct use),
                     *end = first + BUF_COUNT(uses, struct use);
    cell->first = cell->end = cell->end ? cell->end : first;
    while (cell->end < end && cell->end->address == cell->first->address)
        cell->end++;
    return cell->first < end;
}

int cell_share(struct fs *fs, struct cell cell, const struct store_file *from, uint64_t index)
{
    int status = 0;
    for (const struct use *use = cell.first; !status && use != cell.end; use++)
        status = restore_share(fs, fs_inode(fs, use->name.ino), use->name.index, from, index,
                               use->stored);
    return status;
}
