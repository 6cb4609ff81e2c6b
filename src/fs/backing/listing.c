/* Listing a backed directory. The folder's own offsets serve as cookies. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "fs/backing/internal.h"

struct folder_listing {
    const struct backing *backing;
    DIR *stream;
    dev_t device;
    bool is_root;
    uint64_t cookie;              /* of the last entry that was taken */
    const struct dirent *pending; /* read, but not taken yet */
};

int folder_open_listing(struct inode *dir, const struct caller *caller, struct folder_listing **out)
{
    struct node *node = node_of(dir);
    int fd = node_open(node, caller, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fd;
    struct folder_listing *listing = malloc(sizeof *listing);
    DIR *stream = listing ? fdopendir(fd) : NULL;
    if (!stream) {
        free(listing);
        close(fd);
        return -ENOMEM;
    }
    *listing = (struct folder_listing){node->backing, stream, node->device,
                                       .is_root = dir == node->backing->fs->root};
    *out = listing;
    return 0;
}

void folder_close_listing(struct folder_listing *listing)
{
    if (listing)
        closedir(listing->stream);
    free(listing);
}

static struct fs_entry describe(const struct folder_listing *listing, const struct dirent *found)
{
    struct stat st;
    mode_t type = (mode_t)DTTOIF(found->d_type);
    if (!type && !fstatat(dirfd(listing->stream), found->d_name, &st, AT_SYMLINK_NOFOLLOW))
        type = st.st_mode & S_IFMT;
    bool outside = listing->is_root && !strcmp(found->d_name, "..");
    return (struct fs_entry){
        found->d_name, NULL,
        outside ? FS_ROOT_INO : node_shown_number(listing->backing, listing->device, found->d_ino),
        type, (uint64_t)found->d_off};
}

int folder_list(struct folder_listing *listing, uint64_t cookie,
                bool (*visit)(const struct fs_entry *entry, void *context), void *context)
{
    if (cookie != listing->cookie || !cookie) {
        seekdir(listing->stream, (long)cookie);
        listing->cookie = cookie;
        listing->pending = NULL;
    }
    for (;; listing->pending = NULL) {
        errno = 0;
        if (!listing->pending && !(listing->pending = readdir(listing->stream)))
            return -errno;
        if (listing->is_root && !strcmp(listing->pending->d_name, FS_CONTROL_NAME))
            continue;
        struct fs_entry entry = describe(listing, listing->pending);
        if (!visit(&entry, context))
            return 0;
        listing->cookie = entry.cookie;
    }
}

int backing_list(struct inode *dir, const struct caller *caller, uint64_t cookie,
                 bool (*visit)(const struct fs_entry *entry, void *context), void *context)
{
    struct folder_listing *listing;
    int status = folder_open_listing(dir, caller, &listing);
    if (status)
        return status;
    status = folder_list(listing, cookie, visit, context);
    folder_close_listing(listing);
    return status;
}
