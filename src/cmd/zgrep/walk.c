#include "cmd/zgrep/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/zgrep/formats.h"
#include "text/words.h"
#include "tools/grep/filter.h"

#define DEVICE_TASK_BYTES (256 * KIB) /* of names */

static struct task make_task(enum task_kind kind, const char *path, int error)
{
    struct task task = {.kind = kind, .error = error};
    words_add(&task.paths, path);
    return task;
}

static bool daemon_can_search(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return false;
    /* Reading ahead would bring bytes over from the device that nobody here needs. */
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    char magic[MAGIC_BYTES];
    ssize_t got = pread(fd, magic, sizeof magic, 0);
    bool can = got >= 0 && (!magic_compressor(magic, (size_t)got) || is_split_stream(fd));
    close(fd);
    return can;
}

static struct task file_task(struct walk *walk, const char *path, const struct stat *st)
{
    struct task task = make_task(TASK_HOST, path, 0);
    if (!S_ISREG(st->st_mode) || st->st_ino >> CONTROL_INO_SHIFT || !strcmp(path, "-") ||
        grep_options(walk->request)->host_only)
        return task;
    struct place place = mount_locate(&walk->locator, path);
    free(place.real_path);
    if (!place.binding.status && daemon_can_search(path)) {
        task.kind = TASK_DEVICE;
        task.mount = place.mount;
    }
    return task;
}

static bool admits(const struct walk *walk, const char *name, mode_t mode, bool operand)
{
    const struct grep_options *options = grep_options(walk->request);
    bool takes_special = !options->skip_devices && (operand || walk->request->special_files);
    return (S_ISREG(mode) || S_ISDIR(mode) || takes_special) &&
           grep_filter_admits(options, name, S_ISDIR(mode), operand, UINT64_MAX);
}

/* As GNU grep does, this keeps only one of several slashes at the end. */
static struct task enter_tree(struct walk *walk, const char *path)
{
    size_t length = strlen(path);
    while (length > 2 && path[length - 1] == '/' && path[length - 2] == '/')
        length--;
    char *roots[] = {strndup(path, length), NULL};
    int links = walk->request->follow ? FTS_LOGICAL : FTS_PHYSICAL | FTS_COMFOLLOW;
    walk->tree = *roots ? fts_open(roots, links | FTS_NOCHDIR, NULL) : NULL;
    free(*roots);
    return walk->tree ? (struct task){0} : make_task(TASK_ERROR, path, -ENOMEM);
}

static struct task visit_operand(struct walk *walk, const char *path)
{
    struct stat st;
    if (!strcmp(path, "-")) {
        struct task task = make_task(TASK_HOST, path, 0);
        task.standard_input = true;
        return task;
    }
    if (stat(path, &st))
        return make_task(TASK_ERROR, path, -errno);
    if (!admits(walk, walk->request->implied_path ? "" : path, st.st_mode, true))
        return (struct task){0};
    return S_ISDIR(st.st_mode) && walk->request->recursive ? enter_tree(walk, path)
                                                           : file_task(walk, path, &st);
}

static struct task visit_entry(struct walk *walk, FTSENT *entry)
{
    bool below = entry->fts_level > FTS_ROOTLEVEL;
    const char *path = entry->fts_path + (below && walk->request->implied_path ? strlen("./") : 0);
    int kind = entry->fts_info;
    if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
        return make_task(TASK_ERROR, path, -entry->fts_errno);
    if (!below || kind == FTS_DP || kind == FTS_SL)
        return (struct task){0};
    if (!admits(walk, entry->fts_name, entry->fts_statp->st_mode, false)) {
        fts_set(walk->tree, entry, FTS_SKIP);
        return (struct task){0};
    }
    if (kind == FTS_DC)
        return make_task(TASK_ERROR, path, -EDEADLK);
    return kind == FTS_D ? (struct task){0} : file_task(walk, path, entry->fts_statp);
}

static struct task descend(struct walk *walk)
{
    errno = 0;
    FTSENT *entry = fts_read(walk->tree);
    if (entry)
        return visit_entry(walk, entry);
    int cause = errno;
    fts_close(walk->tree);
    walk->tree = NULL;
    return cause ? make_task(TASK_ERROR, walk->request->paths[walk->next_operand - 1], -cause)
                 : (struct task){0};
}

static struct task next_file(struct walk *walk)
{
    struct task task = walk->ahead;
    walk->ahead = (struct task){0};
    while (!task.kind && (walk->tree || walk->next_operand < walk->request->path_count))
        task = walk->tree ? descend(walk)
                          : visit_operand(walk, walk->request->paths[walk->next_operand++]);
    return task;
}

struct task walk_next(struct walk *walk)
{
    struct task task = next_file(walk);
    while (task.kind == TASK_DEVICE && task.paths.length < DEVICE_TASK_BYTES) {
        struct task next = next_file(walk);
        if (next.kind != TASK_DEVICE || next.mount != task.mount || next.paths.failed) {
            walk->ahead = next;
            break;
        }
        buf_add(&task.paths, next.paths.data, next.paths.length);
        buf_free(&next.paths);
    }
    return task;
}

void walk_free(struct walk *walk)
{
    if (walk->tree)
        fts_close(walk->tree);
    buf_free(&walk->ahead.paths);
    mount_close_all(&walk->locator);
}
