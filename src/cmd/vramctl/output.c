#include "cmd/vramctl/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/size.h"
#include "os/announce.h"

static int explain(const char *path, int status, struct error *error)
{
    return error_set(error, status, "cannot write %.400s: %s", path, strerror(-status));
}

/*
 * Returns the descriptor that a path such as /dev/stdout stands for, or -1. The file behind a
 * descriptor must not be replaced: the shell may be appending to it.
 */
static int named_descriptor(const char *path)
{
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return STDOUT_FILENO;
    for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
        size_t length = strlen(directories[i]);
        uint64_t fd;
        if (!strncmp(path, directories[i], length) && number_parse(path + length, 10, INT_MAX, &fd))
            return (int)fd;
    }
    return strcmp(path, "/dev/stderr") ? -1 : STDERR_FILENO;
}

bool output_names_descriptor(const char *path)
{
    return named_descriptor(path) >= 0;
}

static int open_in_place(struct output *output, const char *path, struct error *error)
{
    int named = named_descriptor(path);
    int fd =
        named < 0 ? open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY) : fcntl(named, F_DUPFD_CLOEXEC, 0);
    output->file = (struct newfile){.fd = fd, .path = path};
    output->open = output->in_place = true;
    return fd < 0 ? explain(path, -errno, error) : 0;
}

/*
 * Returns the file's path from the root of the locator's first mount. Returns NULL if its directory
 * is not on that mount, or is mounted read-only.
 */
static const char *path_on_mount(struct locator *locator, char *real_path)
{
    char *slash = strrchr(real_path, '/');
    *slash = '\0';
    const char *directory = *real_path ? real_path : "/";
    struct place place = mount_locate(locator, directory);
    bool usable = !place.binding.status && !place.mount && !mount_is_read_only(directory);
    *slash = '/';
    free(place.real_path);
    if (!usable)
        return NULL;
    return real_path + strlen(BUF_ITEMS(&locator->mounts, struct mount)->root);
}

int output_open(struct output *output, struct locator *locator, const struct request *request,
                struct error *error)
{
    const char *path = request->output;
    *output = (struct output){.binding.status = -EMEDIUMTYPE};
    struct stat st;
    bool exists = stat(path, &st) == 0;
    if (named_descriptor(path) >= 0 || (exists && !S_ISREG(st.st_mode)))
        return open_in_place(output, path, error);
    output->real_path = newfile_real_path(path);
    if (!output->real_path)
        return explain(path, -errno, error);
    const char *inside = locator ? path_on_mount(locator, output->real_path) : NULL;
    if (inside) {
        output->binding = (struct binding){0, inside};
        output->replaced_ino = exists ? st.st_ino : 0;
        return 0;
    }
    output->open = true;
    mode_t mode = request->private_output ? 0600 : 0666;
    if (exists) /* a private file stays private */
        mode &= st.st_mode | S_IRWXU;
    return newfile_open(&output->file, output->real_path, mode, error);
}

int output_take(struct output *output, const void *data, size_t length, struct error *error)
{
    if (!output->open)
        return error_set(error, -EBADMSG, "the daemon sent a file that was not asked for");
    if (length)
        return newfile_write(&output->file, data, length, error);
    return output->in_place ? 0 : newfile_commit(&output->file, error);
}

void output_close(struct output *output)
{
    if (output->open)
        newfile_close(&output->file);
    struct stat st;
    if (output->binding.path && !stat(output->real_path, &st) && st.st_ino != output->replaced_ino)
        announce_file(output->real_path);
    free(output->real_path);
}
