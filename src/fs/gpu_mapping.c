#include "fs/gpu_mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fs/internal.h"

/* The caller holds the inode's lock, as for a change. */
static int export_file(struct fs *fs, struct inode *inode, struct store_export_request request,
                       struct gpu_mapping *mapping, struct error *error)
{
    struct store_file *file = &inode->file;
    if (!file->size)
        return error_set(error, -ENODATA, "the file is empty");
    if (inode->backed && !file->cache)
        return error_no_memory(error);
    if (!inode->backed)
        file->other_writers = access_other_writers(inode);
    mapping->version = file->version;
    mapping->size = file->size;
    return store_export_acquire(fs->store, file, request, &mapping->export, error);
}

/* Moving the file in would read it too, but with one thread. */
static void fetch_first(struct fs *fs, struct inode *inode)
{
    pthread_rwlock_rdlock(&inode->lock);
    if (inode->file.size <= store_usage(fs->store).residency.limit_bytes)
        store_fetch(fs->store, &(struct store_fetch){.file = &inode->file}, 1, NULL);
    pthread_rwlock_unlock(&inode->lock);
}

/* Returns the link that points to `mapping`, or for NULL the end of the list. */
static struct gpu_mapping **link_to(struct fs *fs, const struct gpu_mapping *mapping)
{
    struct gpu_mapping **link = &fs->gpu_mappings;
    while (*link != mapping)
        link = &(*link)->next;
    return link;
}

int gpu_mapping_create(struct fs *fs, struct inode *inode,
                       const struct gpu_mapping_request *request,
                       const struct fs_cancel_check *cancel_check, struct gpu_mapping **out,
                       struct error *error)
{
    int card = device_export_card(store_device(fs->store), request->uuid, error);
    if (card < 0)
        return card;
    size_t path_bytes = strlen(request->path) + 1;
    struct gpu_mapping *mapping = malloc(sizeof *mapping + path_bytes);
    if (!mapping)
        return error_no_memory(error);
    *mapping = (struct gpu_mapping){request->mapper, .ino = inode->ino};
    memcpy(mapping->path, request->path, path_bytes);

    struct store_export_request wanted = {inode->ino, (unsigned)card, request->shift,
                                          request->least_alignment};
    struct room_search search = {.optional = true};
    if (inode->backed)
        fetch_first(fs, inode);
    int status;
    do {
        inode_begin_change(fs, inode);
        status = export_file(fs, inode, wanted, mapping, error);
        inode_end_change(fs, inode);
    } while (status == -ENOSPC && !(status = room_await(fs, inode, cancel_check, &search)));
    if (status) {
        free(mapping);
        return status;
    }
    pthread_mutex_lock(&fs->gpu_mappings_lock);
    *link_to(fs, NULL) = *out = mapping;
    pthread_mutex_unlock(&fs->gpu_mappings_lock);
    return 0;
}

void gpu_mapping_release(struct fs *fs, struct gpu_mapping *mapping)
{
    pthread_mutex_lock(&fs->gpu_mappings_lock);
    *link_to(fs, mapping) = mapping->next;
    pthread_mutex_unlock(&fs->gpu_mappings_lock);
    store_export_release(fs->store, mapping->export);
    free(mapping);
}

void gpu_mappings_visit(struct fs *fs,
                        void (*visit)(const struct gpu_mapping *mapping, void *context),
                        void *context)
{
    pthread_mutex_lock(&fs->gpu_mappings_lock);
    for (const struct gpu_mapping *mapping = fs->gpu_mappings; mapping; mapping = mapping->next)
        visit(mapping, context);
    pthread_mutex_unlock(&fs->gpu_mappings_lock);
}

const char *gpu_mapping_state(struct fs *fs, const struct gpu_mapping *mapping)
{
    struct inode *inode = fs_acquire(fs, mapping->ino);
    if (!inode)
        return "deleted";
    pthread_rwlock_rdlock(&inode->lock);
    const char *state = !inode->nlink                             ? "deleted"
                        : inode->file.version != mapping->version ? "changed"
                                                                  : "current";
    pthread_rwlock_unlock(&inode->lock);
    fs_forget(fs, inode, 1);
    return state;
}
