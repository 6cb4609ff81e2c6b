/*
 * The tree_target for any mounted filesystem. Nodes are descriptors, most of them O_PATH, and are
 * changed through /proc/self/fd. So no name is resolved twice, and nobody can swap a symlink in
 * between.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cmd/extract/internal.h"
#include "cmd/extract/writer.h"
#include "os/io.h"
#include "proto/protocol.h"

#define CONTROL_INO_SHIFT 62
#define LARGE_FILE_BYTES MIB

struct name {
    char text[32];
};

static int fd_of(const void *node)
{
    return ((const struct host_node *)node)->fd;
}

static struct name temporary_name(void)
{
    static uint64_t serial;
    struct name name;
    if (!serial && getrandom(&serial, sizeof serial, 0) < 0)
        serial = (uint64_t)getpid() << 32;
    snprintf(name.text, sizeof name.text, ".vramfs-%016" PRIx64, ++serial);
    return name;
}

static int result(int returned)
{
    return returned < 0 ? -errno : 0;
}

static void release(void *context, void *opaque)
{
    (void)context;
    struct host_node *node = opaque;
    if (*node->temporary)
        unlinkat(node->dir, node->temporary, 0);
    if (node->dir >= 0)
        close(node->dir);
    if (node->fd >= 0)
        close(node->fd);
    free(node);
}

static struct host_node *new_node(void)
{
    struct host_node *node = malloc(sizeof *node);
    if (node)
        *node = (struct host_node){.fd = -1, .dir = -1};
    return node;
}

static int hand_over(struct host_node *node, int status, void **out)
{
    if (!status)
        *out = node;
    else if (node)
        release(NULL, node);
    return status;
}

static int open_path(struct host_node *node, int dir, const char *name)
{
    return result(node->fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

static int stat_node(void *context, void *node, struct stat *st)
{
    (void)context;
    return result(fstat(fd_of(node), st));
}

static int lookup(void *context, void *dir, const char *name, void **out)
{
    struct stat st;
    struct host_node *node = new_node();
    int status = node ? open_path(node, fd_of(dir), name) : -ENOMEM;
    /*
     * Refuse the control directory of a vramfs mount, where writing a member would run a command.
     */
    if (!status && !strcmp(name, ".vramfs") && !(status = stat_node(context, node, &st)) &&
        st.st_ino >> CONTROL_INO_SHIFT)
        status = -EPERM;
    return hand_over(node, status, out);
}

static int make_temporary(struct host_node *node, int dir, mode_t mode, const struct member *member)
{
    struct name name = temporary_name();
    struct stat st;
    int status = result(node->dir = dup(dir));
    if (!status && S_ISREG(mode))
        status = result(node->fd = openat(dir, name.text, O_WRONLY | O_CREAT | O_EXCL, mode));
    else if (!status)
        status = result(S_ISLNK(mode) ? symlinkat(member->link.data, dir, name.text)
                                      : mknodat(dir, name.text, mode, member->rdev));
    if (status)
        return status;
    memcpy(node->temporary, name.text, sizeof name.text);
    if (S_ISREG(mode) || (status = open_path(node, dir, name.text)) ||
        (status = stat_node(NULL, node, &st)))
        return status;
    return (st.st_mode ^ mode) & S_IFMT || st.st_nlink != 1 ? -EEXIST : 0;
}

static int make(void *context, void *dir, const char *name, mode_t mode,
                const struct member *member, void **out)
{
    if (S_ISDIR(mode))
        return mkdirat(fd_of(dir), name, mode & ALLPERMS) ? -errno
                                                          : lookup(context, dir, name, out);
    struct host_node *node = new_node();
    if (node)
        node->is_large = member->size >= LARGE_FILE_BYTES;
    if (node && S_ISREG(mode))
        node->fd = openat(fd_of(dir), ".", O_WRONLY | O_TMPFILE, mode & ALLPERMS);
    int status = !node          ? -ENOMEM
                 : node->fd < 0 ? make_temporary(node, fd_of(dir), mode, member)
                                : 0;
    return hand_over(node, status, out);
}

static int link_to(void *node, void *dir, const char *name)
{
    return result(linkat(AT_FDCWD, fd_path(fd_of(node)).text, fd_of(dir), name, AT_SYMLINK_FOLLOW));
}

static int link_temporary(struct host_node *node, void *dir)
{
    struct name name = temporary_name();
    int status = result(node->dir = dup(fd_of(dir)));
    if (!status && !(status = link_to(node, dir, name.text)))
        memcpy(node->temporary, name.text, sizeof name.text);
    return status;
}

/*
 * release() removes the temporary name if it is left over: rename() keeps both names when they
 * already belong to the same file.
 */
static int place(void *context, void *opaque, void *dir, const char *name)
{
    (void)context;
    struct host_node *node = opaque;
    if (!*node->temporary) {
        int status = link_to(node, dir, name);
        if (status != -EEXIST || (status = link_temporary(node, dir)))
            return status;
    }
    return result(renameat(node->dir, node->temporary, fd_of(dir), name));
}

static int remove_name(void *context, void *dir, const char *name, bool directory)
{
    (void)context;
    return result(unlinkat(fd_of(dir), name, directory ? AT_REMOVEDIR : 0));
}

static int set_owner(void *context, void *node, uid_t uid, gid_t gid)
{
    struct stat st;
    if (!stat_node(context, node, &st) && st.st_uid == uid && st.st_gid == gid)
        return 0; /* asking is cheaper than changing, above all on FUSE */
    return result(fchownat(fd_of(node), "", uid, gid, AT_EMPTY_PATH));
}

static int set_mode(void *context, void *node, mode_t mode)
{
    (void)context;
    return result(chmod(fd_path(fd_of(node)).text, mode));
}

/* ext4 and btrfs also say ENOSPC for xattrs that are merely too large for one file. */
static int set_xattr(void *context, void *node, struct member_xattr xattr)
{
    (void)context;
    struct statfs volume;
    int status =
        result(setxattr(fd_path(fd_of(node)).text, xattr.name, xattr.value, xattr.size, 0));
    bool has_room = status == -ENOSPC && !fstatfs(fd_of(node), &volume) &&
                    volume.f_type != FUSE_SUPER_MAGIC &&
                    (uint64_t)volume.f_bavail * (uint64_t)volume.f_bsize >= MIB;
    return has_room ? -E2BIG : status;
}

static int set_times(void *context, void *node, const struct timespec times[2])
{
    (void)context;
    return result(utimensat(AT_FDCWD, fd_path(fd_of(node)).text, times, 0));
}

const struct tree_target host_target = {lookup,    make,     place,     remove_name, stat_node,
                                        set_owner, set_mode, set_xattr, set_times,   release};

static bool is_on_fuse(int fd)
{
    struct statfs volume;
    return !fstatfs(fd, &volume) && volume.f_type == FUSE_SUPER_MAGIC;
}

/*
 * A volume takes direct writes of any alignment, and much faster than those through the page cache.
 * Only vramfs knows FILE_CONFIRM. If the flag cannot be set, the writes are merely slower.
 */
static void bypass_page_cache(int fd)
{
    if (is_on_fuse(fd) && !ioctl(fd, FILE_CONFIRM))
        fcntl(fd, F_SETFL, O_DIRECT);
}

int host_write(struct host_node *file, uint64_t offset, const void *data, size_t length)
{
    if (!file || !length)
        return 0;
    if (!file->uses_writer &&
        (file->is_large || length >= LARGE_FILE_BYTES || file->size >= LARGE_FILE_BYTES)) {
        file->uses_writer = true;
        bypass_page_cache(file->fd);
    }
    file->size = max_u64(file->size, offset + length);
    return (file->uses_writer ? writer_add : writer_write_now)(file->fd, offset, data, length);
}

/*
 * Sets the file's size, and collects delayed write errors. Some filesystems report those only when
 * a descriptor is closed, and vramfs reports them to FILE_CONFIRM.
 */
static int confirm_file(const struct host_node *file, uint64_t size)
{
    if (file->size && is_on_fuse(file->fd) && ioctl(file->fd, FILE_CONFIRM) && errno == EIO)
        return -EIO;
    int copy = file->size != size && ftruncate(file->fd, (off_t)size) ? -1 : dup(file->fd);
    return result(copy < 0 ? copy : close(copy));
}

int host_end_writes(struct host_node *file, uint64_t size, bool whole)
{
    int status = file->uses_writer ? writer_drain() : 0;
    return status || !whole ? status : confirm_file(file, size);
}
