/* Requests about the files of a volume. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/web/paths.h"
#include "cmd/web/programs.h"
#include "cmd/web/routes.h"
#include "text/json.h"

/* Listing */

static void add_name(struct buf *list, const char *name)
{
    if (list->length)
        buf_add_char(list, ',');
    json_add_string(list, name);
}

/* A symlink to a folder of the volume counts as a folder. */
static bool is_folder(struct exchange *exchange, const char *folder, const struct dirent *entry)
{
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    struct buf path = {0};
    buf_printf(&path, "%s/%s", folder ? folder : ".", entry->d_name);
    int fd = path.failed ? -ENOMEM : paths_open(exchange, path.data, O_PATH | O_DIRECTORY);
    close_if_open(fd);
    buf_free(&path);
    return fd >= 0;
}

/* It gives only names, so that a huge folder is quick. The page asks about those that it shows. */
static int answer_list(struct exchange *exchange)
{
    const char *folder = exchange_argument(exchange, "folder");
    int fd = paths_open(exchange, folder, O_RDONLY | O_DIRECTORY);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        close_if_open(fd);
        return fd < 0 ? fd : error_no_memory(&exchange->error);
    }
    struct buf folders = {0}, files = {0};
    for (const struct dirent *entry; errno = 0, (entry = readdir(dir));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            add_name(is_folder(exchange, folder, entry) ? &folders : &files, entry->d_name);
    int cause = folders.failed || files.failed ? ENOMEM : errno;
    closedir(dir);
    buf_printf(&exchange->json, "{\"folders\": [%s], \"files\": [%s]}", buf_string(&folders),
               buf_string(&files));
    buf_free(&folders);
    buf_free(&files);
    return cause ? exchange_fail(exchange, folder ? folder : exchange->mount, cause) : 0;
}

/* The control directory knows a file only by its real path. */
static void add_residency(struct exchange *exchange, int fd)
{
    char *real = realpath(fd_path(fd).text, NULL);
    struct buf path = {0}, chunks = {0};
    size_t skipped = strlen(exchange->mount);
    if (real && !strncmp(real, exchange->mount, skipped))
        buf_printf(&path, ".vramfs/chunks/%s", real + skipped);
    if (path.length && !exchange_slurp(paths_open_any(exchange, path.data, O_RDONLY), &chunks)) {
        const char *after_extents = strrchr(buf_string(&chunks), ']');
        if (after_extents)
            buf_add(&exchange->json, after_extents + 1, strcspn(after_extents + 1, "}"));
    }
    buf_free(&chunks);
    buf_free(&path);
    free(real);
}

static void add_details(struct exchange *exchange, const char *path)
{
    struct stat st;
    int fd = paths_open(exchange, path, O_PATH);
    if (fd < 0 || fstat(fd, &st)) {
        buf_add_string(&exchange->json, "null");
    } else {
        buf_printf(
            &exchange->json, "{\"size\": %" PRId64 ", \"mtime\": %" PRId64 ", \"regular\": %s",
            (int64_t)st.st_size, (int64_t)st.st_mtime, S_ISREG(st.st_mode) ? "true" : "false");
        if (S_ISREG(st.st_mode) && exchange_argument(exchange, "residency"))
            add_residency(exchange, fd);
        buf_add_char(&exchange->json, '}');
    }
    close_if_open(fd);
}

/* The names are joined by slashes. One that cannot be reached gives null. */
static int answer_details(struct exchange *exchange)
{
    const char *folder = exchange_argument(exchange, "folder"), *names;
    int status = exchange_require(exchange, "names", &names);
    struct buf path = {0};
    buf_add_char(&exchange->json, '[');
    for (size_t length; !status && *names; names += length + !!names[length]) {
        length = strcspn(names, "/");
        if (path.length)
            buf_add_char(&exchange->json, ',');
        buf_truncate(&path, 0);
        buf_printf(&path, "%s/%.*s", folder ? folder : ".", (int)length, names);
        if (path.failed)
            status = error_no_memory(&exchange->error);
        else
            add_details(exchange, path.data);
    }
    buf_add_char(&exchange->json, ']');
    buf_free(&path);
    return status;
}

/* Downloading */

static bool mark_as_download(struct MHD_Response *response, const char *path)
{
    struct buf value = {0};
    buf_add_string(&value, "attachment; filename*=UTF-8''");
    for (const char *at = strrchr(path, '/') ? strrchr(path, '/') + 1 : path; *at; at++)
        buf_printf(&value, "%%%02X", (unsigned char)*at);
    bool marked = !value.failed &&
                  MHD_add_response_header(response, "Content-Disposition", value.data) &&
                  MHD_add_response_header(response, "Content-Type", "application/octet-stream") &&
                  MHD_add_response_header(response, "Content-Security-Policy", "sandbox");
    buf_free(&value);
    return marked;
}

/* The file is looked at before it is opened, since opening a FIFO or a device has effects. */
static int answer_download(struct exchange *exchange)
{
    const char *path;
    struct stat st;
    int place = exchange_require(exchange, "path", &path);
    if (place || (place = paths_open(exchange, path, O_PATH)) < 0)
        return place;
    bool regular = !fstat(place, &st) && S_ISREG(st.st_mode);
    int fd = regular ? open(fd_path(place).text, O_RDONLY | O_CLOEXEC) : -1, cause = errno;
    close(place);
    if (fd < 0)
        return regular ? exchange_fail(exchange, path, cause)
                       : error_set(&exchange->error, -EINVAL, "%.400s is not a regular file", path);
    exchange->response = MHD_create_response_from_fd64((uint64_t)st.st_size, fd);
    if (!exchange->response)
        close(fd);
    return exchange->response && mark_as_download(exchange->response, path)
               ? 0
               : error_no_memory(&exchange->error);
}

/* Changing */

static int answer_mkdir(struct exchange *exchange)
{
    const char *name;
    int dir = paths_open_parent(exchange, "name", &name);
    int status = dir < 0                           ? dir
                 : mkdirat(dir, name, ACCESSPERMS) ? exchange_fail(exchange, name, errno)
                                                   : 0;
    close_if_open(dir);
    return status;
}

static int answer_rename(struct exchange *exchange)
{
    const char *name, *to;
    int dir = paths_open_parent(exchange, "name", &name);
    int status = dir < 0 ? dir : paths_require_name(exchange, "to", &to);
    if (!status && renameat2(dir, name, dir, to, RENAME_NOREPLACE))
        status = exchange_fail(exchange, errno == ENOENT ? name : to, errno);
    close_if_open(dir);
    return status;
}

static int answer_remove(struct exchange *exchange)
{
    const char *name;
    int dir = paths_open_parent(exchange, "name", &name);
    int status = dir < 0 ? dir : unlinkat(dir, name, 0) ? exchange_fail(exchange, name, errno) : 0;
    if (dir >= 0 && status == -EISDIR) {
        const char *words[] = {"rm", "-rf", "--one-file-system", "--preserve-root=all", "--",
                               name, NULL};
        status = program_answer(exchange, words, dir, true);
    }
    close_if_open(dir);
    return status;
}

const struct route file_routes[] = {
    {"GET", "list", answer_list, .on_volume = true},
    {"GET", "details", answer_details, .on_volume = true},
    {"GET", "download", answer_download, .on_volume = true},
    {"POST", "mkdir", answer_mkdir, .on_volume = true},
    {"POST", "rename", answer_rename, .on_volume = true},
    {"POST", "remove", answer_remove, .on_volume = true},
    {0},
};
