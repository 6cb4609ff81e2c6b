/*
 * The filesystem's consistency check: compares names with link counts, and gives every file to the
 * store's own check.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "fs/internal.h"

struct check {
    struct store_check *store;
    struct buf *problems;
    struct buf named; /* of uint64_t: an inode's number for each name that it has */
    uint64_t logical_bytes;
};

static void report(struct check *check, const struct inode *inode, const char *fault)
{
    buf_printf(check->problems, "inode %" PRIu64 ": %s\n", inode->ino, fault);
}

static void check_directory(struct check *check, const struct inode *dir)
{
    uint32_t position = dir_position(&dir->dir, 0), entries = 0, subdirectories = 0;
    for (const struct dir_entry *entry; (entry = dir_next(&dir->dir, &position)); entries++) {
        BUF_PUSH(&check->named, entry->inode->ino);
        if (dir_find(&dir->dir, entry->name) != entry)
            report(check, dir, "lists a name that cannot be looked up");
        if (S_ISDIR(entry->inode->type) && entry->inode->dir.parent != dir)
            report(check, entry->inode, "has the wrong parent");
        subdirectories += S_ISDIR(entry->inode->type);
    }
    if (entries != dir->dir.names.count)
        report(check, dir, "has names that it does not list");
    if (dir->nlink ? dir->nlink != subdirectories + 2 : entries != 0)
        report(check, dir, "has a link count that its entries do not give");
}

static void check_contents(struct table_link *link, void *context)
{
    struct check *check = context;
    const struct inode *inode = (struct inode *)link;
    if (S_ISDIR(inode->type)) {
        check_directory(check, inode);
    } else if (S_ISREG(inode->type)) {
        store_check_file(check->store, &inode->file, inode->ino);
        check->logical_bytes += inode->file.size;
    }
}

/* How many of the sorted names lead to inodes numbered below `ino`. */
static size_t names_below(const struct buf *named, uint64_t ino)
{
    size_t low = 0, high = BUF_COUNT(named, uint64_t);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (BUF_ITEMS(named, uint64_t)[middle] < ino)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void check_links(struct table_link *link, void *context)
{
    struct check *check = context;
    const struct inode *inode = (struct inode *)link;
    size_t names =
        names_below(&check->named, inode->ino + 1) - names_below(&check->named, inode->ino);
    size_t expected =
        S_ISDIR(inode->type) ? inode->nlink && inode->ino != FS_ROOT_INO : inode->nlink;
    if (names != expected)
        report(check, inode, "has a link count that its names do not give");
}

static int check_all(struct fs *fs, struct buf *problems)
{
    struct check check = {.store = store_check_begin(fs->store, problems), .problems = problems};
    if (!check.store)
        return -ENOMEM;
    if (fs->backing) /* whose files are the folder's business */
        return store_check_end(check.store);
    inode_each(fs, check_contents, &check);
    for (const struct view *view = fs->views; view; view = view->next)
        for (size_t i = 0; i < view->count; i++)
            if (view->entries[i].inode)
                store_check_file(check.store, &view->entries[i].file, view->entries[i].inode->ino);
    if (check.logical_bytes != fs->logical_bytes.exact)
        buf_printf(problems, "the files have %" PRIu64 " bytes but %" PRIu64 " are counted\n",
                   check.logical_bytes, (uint64_t)fs->logical_bytes.exact);
    if (check.named.length)
        qsort(check.named.data, BUF_COUNT(&check.named, uint64_t), sizeof(uint64_t), compare_u64);
    bool complete = !check.named.failed;
    if (complete)
        inode_each(fs, check_links, &check);
    buf_free(&check.named);
    int status = store_check_end(check.store);
    return complete ? status : -ENOMEM;
}

int fs_check(struct fs *fs, struct buf *problems)
{
    pthread_rwlock_wrlock(&fs->volume);
    int status = check_all(fs, problems);
    pthread_rwlock_unlock(&fs->volume);
    return status;
}
