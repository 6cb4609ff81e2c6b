/* Giving the volume's device memory back, and taking it again. */
#include <stdlib.h>

#include "fs/backing/folder.h"
#include "fs/gpu_mapping.h"
#include "fs/internal.h"

int fs_release(struct fs *fs, struct store_release release, const struct store_progress *progress,
               struct error *error)
{
    room_await_deletions(fs);
    return store_release(fs->store, release, progress, error);
}

static void list_inode(const struct gpu_mapping *mapping, void *inos)
{
    BUF_PUSH(inos, mapping->ino);
}

/* A file that is left out is only on the card twice, until its mappers have gone. */
static void rejoin_exports(struct fs *fs)
{
    struct buf inos = {0};
    gpu_mappings_visit(fs, list_inode, &inos);
    for (size_t i = 0; i < BUF_COUNT(&inos, uint64_t); i++) {
        struct inode *inode = fs_acquire(fs, BUF_ITEMS(&inos, uint64_t)[i]);
        if (!inode)
            continue;
        inode_begin_change(fs, inode);
        store_export_rejoin(fs->store, &inode->file, inode->ino);
        inode_end_change(fs, inode);
        fs_forget(fs, inode, 1);
    }
    buf_free(&inos);
}

static int fetch_kept(struct fs *fs, const struct store_progress *progress, struct error *error)
{
    struct view *view;
    if (folder_view_kept(fs, &view))
        return error_no_memory(error);
    struct store_fetch *files = view_fetch_list(view);
    int status =
        files ? store_fetch(fs->store, files, view->count, progress) : error_no_memory(error);
    free(files);
    view_release(view);
    return status;
}

int fs_reclaim(struct fs *fs, bool sleep, const struct store_progress *progress,
               struct error *error)
{
    struct error ignored;
    if (!fs->backing && store_wake(fs->store))
        rejoin_exports(fs);
    int status = store_reclaim(fs->store, sleep, progress, error);
    int fetched = fs->backing ? fetch_kept(fs, progress, status ? &ignored : error) : 0;
    return status ? status : fetched;
}
