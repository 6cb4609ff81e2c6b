#include "os/newfile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "os/io.h"

#define MAX_LINKS 40

/* Like asprintf(), but always sets errno when it returns NULL. */
PRINTF_LIKE(1, 2) static char *format_path(const char *format, ...)
{
    struct buf path = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&path, format, arguments);
    va_end(arguments);
    if (!path.data)
        errno = ENOMEM;
    return path.data;
}

/* Resolves the directory part of `path`, and leaves its last component as it is. */
static char *in_real_directory(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *directory = slash ? strndup(path, (size_t)(name - path)) : strdup(".");
    char *real_directory = directory && *name ? realpath(directory, NULL) : NULL;
    char *real_path =
        real_directory ? format_path("%s/%s", real_directory[1] ? real_directory : "", name) : NULL;
    free(directory);
    free(real_directory);
    return real_path;
}

char *newfile_real_path(const char *path)
{
    /* stat() goes first: the kernel refuses some symlinks that realpath() follows. */
    struct stat st;
    if (stat(path, &st) == 0)
        return realpath(path, NULL);
    char *real_path = errno == ENOENT ? in_real_directory(path) : NULL;
    for (unsigned links = 0; real_path && links < MAX_LINKS; links++) {
        char target[PATH_MAX] = "";
        if (readlink(real_path, target, sizeof target - 1) < 0)
            break;
        strrchr(real_path, '/')[1] = '\0';
        char *next = format_path("%s%s", *target == '/' ? "" : real_path, target);
        free(real_path);
        if (!next)
            return NULL;
        real_path = in_real_directory(next);
        free(next);
    }
    return real_path;
}

static int explain(const struct newfile *file, struct error *error)
{
    int cause = errno;
    return error_set(error, -cause, "cannot write %.400s: %s", file->path, strerror(cause));
}

/* Returns NULL if memory runs out. */
static char *temporary_name(const struct newfile *file)
{
    if (!file->sole)
        return format_path("%s/.vramfs-%ld-%llx", file->directory, (long)getpid(),
                           (unsigned long long)clock_now());
    char *name = format_path("%s" NEWFILE_LOCKED_SUFFIX, file->path);
    if (name)
        unlink(name);
    return name;
}

/*
 * Takes over `name`. `made` is the result of the call that tried to create it, and is passed on. If
 * that succeeded, the name is recorded so that newfile_close() removes it.
 */
static int keep_name(struct newfile *file, char *name, int made)
{
    if (made < 0)
        free(name);
    else
        file->temporary = name;
    return made;
}

static int create(struct newfile *file, mode_t mode, struct error *error)
{
    const char *path = file->path, *slash = strrchr(path, '/');
    file->directory = slash ? strndup(path, (size_t)(slash + 1 - path)) : strdup(".");
    if (!file->directory)
        return error_no_memory(error);
    if (access("/proc/self/fd", X_OK) == 0)
        file->fd = open(file->directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    char *name = file->fd < 0 ? temporary_name(file) : NULL;
    if (name)
        file->fd = keep_name(file, name, open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    return file->fd < 0 ? explain(file, error) : 0;
}

int newfile_open(struct newfile *file, const char *path, mode_t mode, struct error *error)
{
    *file = (struct newfile){.fd = -1, .path = path};
    return create(file, mode, error);
}

int newfile_open_locked(struct newfile *file, const char *path, mode_t mode, struct error *error)
{
    *file = (struct newfile){.fd = -1, .path = path, .sole = true};
    return create(file, mode, error);
}

int newfile_write(struct newfile *file, const void *data, size_t length, struct error *error)
{
    return io_write_all(file->fd, data, length) ? explain(file, error) : 0;
}

static int give_name(struct newfile *file)
{
    char *name = temporary_name(file);
    struct fd_path self = fd_path(file->fd);
    return name ? keep_name(file, name,
                            linkat(AT_FDCWD, self.text, AT_FDCWD, name, AT_SYMLINK_FOLLOW))
                : -1;
}

int newfile_commit(struct newfile *file, struct error *error)
{
    if (fsync(file->fd) || (!file->temporary && give_name(file)) ||
        rename(file->temporary, file->path))
        return explain(file, error);
    free(file->temporary);
    file->temporary = NULL;
    /* A directory that may be written but not read cannot be synced. */
    int directory = open(file->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return 0;
    int status = fsync(directory) && errno != EINVAL ? explain(file, error) : 0;
    close(directory);
    return status;
}

void newfile_close(struct newfile *file)
{
    if (file->temporary)
        unlink(file->temporary);
    if (file->fd >= 0)
        close(file->fd);
    free(file->temporary);
    free(file->directory);
}
