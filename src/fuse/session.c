/* Mounting, agreeing features with the kernel, and unmounting. */
#include "fuse/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "fuse/ops.h"
#include "fuse/wire.h"

#define READ_AHEAD_KIB 1024
#define LINUX_6_16_PROTOCOL 44

static void op_init(void *context, struct fuse_conn_info *connection)
{
    struct daemon *daemon = context;
    daemon->copies_write_backs = connection->proto_minor < LINUX_6_16_PROTOCOL;
    /*
     * FUSE_CAP_ATOMIC_O_TRUNC is left out: with it, an open would empty a file while the kernel let
     * writes go on.
     */
    unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_DONT_MASK | FUSE_CAP_POSIX_ACL |
                      FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO |
                      FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_EXPLICIT_INVAL_DATA;
    /*
     * When an asynchronous O_DIRECT write ends, the kernel invalidates its pages without the inode
     * lock. A cached write to such a page can then be missing from the page cache, and the daemon
     * cannot tell. So this is enabled only on request, or when no write goes through the cache.
     */
    if (daemon->options->async_dio || daemon->options->cache == CACHE_NONE)
        wanted |= FUSE_CAP_ASYNC_DIO;
    /*
     * Nothing may be cached of a backing folder but pages. Those must go when a file's size changes
     * there, or the zeros after its old end would be read.
     */
    if (folder_path(daemon->fs))
        wanted &= ~(unsigned)(FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO |
                              FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_EXPLICIT_INVAL_DATA);
    connection->want = connection->capable & wanted;
    connection->max_write = STAGING_BYTES;
    connection->max_background = connection->congestion_threshold = MAX_BACKGROUND;
}

static bool holds_control_directory(const char *path)
{
    int dir = open(path, O_PATH | O_CLOEXEC);
    if (dir < 0)
        return false;
    bool holds = faccessat(dir, FS_CONTROL_NAME "/ctl", F_OK, 0) == 0;
    close(dir);
    return holds;
}

static int check_mountpoint(struct daemon *daemon, struct error *error)
{
    const char *path = daemon->options->mountpoint;
    struct stat st;
    struct statvfs volume; /* a dead mount may still answer stat from the kernel's cache */
    if (stat(path, &st) || statvfs(path, &volume) || !(daemon->mountpoint = realpath(path, NULL))) {
        int cause = errno;
        if (cause == ENOENT)
            return error_set(error, -cause,
                             "mount point %s does not exist: create it with 'mkdir -p %s'", path,
                             path);
        if (cause == ENOTCONN)
            return error_set(
                error, -cause,
                "%s holds a mount whose daemon is gone: remove it with 'fusermount3 -u %s'", path,
                path);
        return error_set(error, -cause, "cannot use mount point %s: %s; choose another directory",
                         path, strerror(cause));
    }
    if (!S_ISDIR(st.st_mode))
        return error_set(error, -ENOTDIR, "mount point %s is not a directory: choose one that is",
                         path);
    if (st.st_ino == FS_ROOT_INO && holds_control_directory(path))
        return error_set(
            error, -EBUSY,
            "%s is a vramfs mount already: unmount it first, or choose another directory", path);
    if (geteuid() && access(path, W_OK))
        return error_set(error, -EACCES,
                         "you may not write to mount point %s: choose a directory of your own, or "
                         "mount as root",
                         path);
    return 0;
}

int session_probe(struct error *error)
{
    int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (fd >= 0) {
        close(fd);
        return 0;
    }
    int cause = errno;
    if (cause == EACCES || cause == EPERM)
        return error_set(error, -cause,
                         "cannot open /dev/fuse: %s; it should have mode 666, as the fuse3 package "
                         "sets it, or mount as root",
                         strerror(cause));
    return error_set(error, -cause,
                     "cannot open /dev/fuse: %s; load the module with 'modprobe fuse', or give the "
                     "container the device (--device /dev/fuse)",
                     strerror(cause));
}

int session_prepare(struct daemon *daemon, struct error *error)
{
    int status = check_mountpoint(daemon, error);
    return status ? status : session_probe(error);
}

static void build_mount_options(const struct options *options, struct buf *text)
{
    enum allowed_users allowed_users = options->allowed_users;
    if (allowed_users == ALLOW_DEFAULT && geteuid() == 0)
        allowed_users = ALLOW_ALL;
    const struct {
        bool on;
        const char *name;
    } flags[] = {
        {allowed_users == ALLOW_ALL, "allow_other"},
        {allowed_users == ALLOW_OWNER_AND_ROOT, "allow_root"},
        {options->auto_unmount, "auto_unmount"},
        {options->fs.read_only, "ro"},
        {options->no_exec, "noexec"},
        {options->suid, "suid"},
        {options->dev, "dev"},
        {options->sync, "sync"},
        {options->dirsync, "dirsync"},
        {options->fs.atime == FS_NOATIME, "noatime"},
    };
    buf_printf(text, "-odefault_permissions,subtype=vramfs,fsname=");
    for (const char *at = options->source; *at; at++)
        buf_printf(text, "%s%c", *at == ',' || *at == '\\' ? "\\" : "", *at);
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        if (flags[i].on)
            buf_printf(text, ",%s", flags[i].name);
}

static int create_session(struct daemon *daemon)
{
    struct fuse_lowlevel_ops ops = {.init = op_init};
    ops_add_names(&ops);
    ops_add_listing(&ops);
    ops_add_attributes(&ops);
    ops_add_handles(&ops);
    ops_add_data(&ops);
    ops_add_control(&ops);
    if (folder_path(daemon->fs)) {
        ops_add_backed_listing(&ops);
        ops_add_backed_handles(&ops);
    }

    struct buf text = {0};
    build_mount_options(daemon->options, &text);
    char *argv[] = {"vramfs", text.data};
    struct fuse_args arguments = FUSE_ARGS_INIT(ARRAY_LEN(argv), argv);
    if (!text.failed)
        daemon->session = fuse_session_new(&arguments, &ops, sizeof ops, daemon);
    fuse_opt_free_args(&arguments);
    buf_free(&text);
    return daemon->session ? fuse_session_mount(daemon->session, daemon->mountpoint) : -1;
}

/*
 * libfuse and fusermount3 report errors only on standard error. This captures the first line in
 * `said`, so that the daemon's own message can quote it.
 */
static int create_session_quietly(struct daemon *daemon, char *said, size_t room)
{
    int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    int capture = memfd_create("stderr", MFD_CLOEXEC);
    bool captured = saved >= 0 && capture >= 0 && dup2(capture, STDERR_FILENO) >= 0;
    int status = create_session(daemon);
    ssize_t length =
        captured && dup2(saved, STDERR_FILENO) >= 0 ? pread(capture, said, room - 1, 0) : 0;
    said[length > 0 ? length : 0] = '\0';
    said[strcspn(said, "\n")] = '\0';
    if (saved >= 0)
        close(saved);
    if (capture >= 0)
        close(capture);
    return status;
}

/*
 * Returns the device number of the topmost mount at the mount point, or 0. The statx() asks for no
 * field, so no worker has to serve it.
 */
static dev_t volume_on_top(const struct daemon *daemon)
{
    struct statx top;
    if (statx(AT_FDCWD, daemon->mountpoint, AT_STATX_DONT_SYNC, 0, &top))
        return 0;
    return makedev(top.stx_dev_major, top.stx_dev_minor);
}

int session_mount(struct daemon *daemon, struct error *error)
{
    char said[256];
    watchdog_start(&daemon->watchdog);
    if (create_session_quietly(daemon, said, sizeof said))
        return error_set(error, -EIO,
                         "cannot mount %s (%s): a user needs fusermount3, from the fuse3 package, "
                         "and a container needs CAP_SYS_ADMIN",
                         daemon->mountpoint, *said ? said : "no reason given");
    if (*said)
        log_warning("%s", said);
    watchdog_attach(&daemon->watchdog, volume_on_top(daemon));
    if (!daemon->options->basic_fuse && wire_install(daemon->session))
        return error_no_memory(error);
    return 0;
}

/* The reply to INIT can only lower the read-ahead. Root may raise it in sysfs, for one mount. */
static void raise_read_ahead(dev_t volume)
{
    char path[64];
    snprintf(path, sizeof path, "/sys/class/bdi/%u:%u/read_ahead_kb", major(volume), minor(volume));
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "%d", READ_AHEAD_KIB);
        close(fd);
    }
}

int session_confirm(struct daemon *daemon, struct error *error)
{
    struct stat st;
    if (stat(daemon->mountpoint, &st)) {
        int cause = errno;
        return error_set(error, -cause, "the mount at %s does not answer: %s; try -o basic_fuse",
                         daemon->mountpoint, strerror(cause));
    }
    daemon->volume = st.st_dev;
    fs_follow_mount(daemon->fs, st.st_dev);
    if (st.st_ino == FS_ROOT_INO && major(st.st_dev) == 0)
        raise_read_ahead(st.st_dev);
    return 0;
}

void session_invalidate_pages(struct daemon *daemon, uint64_t ino, uint64_t offset, uint64_t length)
{
    watchdog_begin_wait(&daemon->watchdog);
    fuse_lowlevel_notify_inval_inode(daemon->session, ino, (off_t)offset,
                                     (off_t)min_u64(length, INT64_MAX - offset));
    watchdog_end_wait(&daemon->watchdog);
}

void session_invalidate_name(struct daemon *daemon, uint64_t directory, const char *name)
{
    watchdog_begin_wait(&daemon->watchdog);
    fuse_lowlevel_notify_inval_entry(daemon->session, directory, name, strlen(name));
    watchdog_end_wait(&daemon->watchdog);
}

bool session_fill_pages(struct daemon *daemon, uint64_t ino, uint64_t offset, void *data,
                        size_t length)
{
    struct fuse_bufvec bytes = FUSE_BUFVEC_INIT(length);
    bytes.buf[0].mem = data;
    watchdog_begin_wait(&daemon->watchdog);
    int status = fuse_lowlevel_notify_store(daemon->session, ino, (off_t)offset, &bytes, 0);
    watchdog_end_wait(&daemon->watchdog);
    return !status;
}

/*
 * libfuse unmounts by path, unless the connection has ended. After a lazy unmount, or another mount
 * on top of this one, that path may lead to somebody else's volume.
 */
static bool may_unmount(const struct daemon *daemon)
{
    struct pollfd connection = {.fd = fuse_session_fd(daemon->session)};
    return !daemon->volume || poll(&connection, 1, 0) == 1 ||
           volume_on_top(daemon) == daemon->volume;
}

void session_end(struct daemon *daemon)
{
    watchdog_stop(&daemon->watchdog);
    if (!daemon->session)
        return;
    if (may_unmount(daemon))
        fuse_session_unmount(daemon->session);
    fuse_session_destroy(daemon->session);
}
