/*
 * The names under /.vramfs/jobs. A node's number combines a record's number with an enum part, so
 * nodes need no reference counts. pending/ always looks empty, so that every open there arrives as
 * a create, which can fail with EEXIST.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "control/record.h"

#define PART_BITS 3
#define PENDING_NAME "pending"
#define REQUEST_SUFFIX ".json"

enum part {
    PART_DIRECTORY,
    PART_REQUEST,
    PART_STATUS, /* this part and those after it are the files in jobs/ID */
    PART_RESULT,
    PART_WAIT,
    PART_CANCEL,
    PART_COUNT,
};

/* No record has the number 0. Its PART_DIRECTORY is jobs/ itself, and its PART_REQUEST pending/. */
#define NODE_PENDING (NODE_JOBS | PART_REQUEST)

static const struct {
    const char *name;
    const struct file_type *type;
    mode_t mode;
} parts[PART_COUNT] = {
    [PART_DIRECTORY] = {NULL, NULL, S_IFDIR | 0500},
    [PART_REQUEST] = {NULL, &pending_file, S_IFREG | 0600},
    [PART_STATUS] = {"status.json", &job_status_file, S_IFREG | 0400},
    [PART_RESULT] = {"result.json", &job_result_file, S_IFREG | 0400},
    [PART_WAIT] = {"wait", &job_wait_file, S_IFREG | 0400},
    [PART_CANCEL] = {"cancel", &job_cancel_file, S_IFREG | 0600},
};

static uint64_t node_of(const struct record *record, enum part part)
{
    return NODE_JOBS | record->number << PART_BITS | part;
}

static enum part part_of(uint64_t ino)
{
    return ino % (1 << PART_BITS);
}

/* With control->lock held */

static struct record *record_of(struct control *control, uint64_t ino)
{
    return record_numbered(control, (ino & ~NODE_JOBS) >> PART_BITS);
}

static int check_access(const struct record *record, const struct caller *caller)
{
    if (!record || !record_visible(record))
        return -ENOENT;
    return caller->uid == record->uid || caller->uid == 0 ? 0 : -EACCES;
}

static int find(struct control *control, uint64_t dir, const char *name,
                const struct caller *caller, uint64_t *ino)
{
    if (dir == NODE_JOBS && !strcmp(name, PENDING_NAME)) {
        *ino = NODE_PENDING;
        return 0;
    }
    struct record *record =
        dir == NODE_JOBS ? record_named(control, name) : record_of(control, dir);
    int status = check_access(record, caller);
    /*
     * Any user may look up jobs/ID itself. The kernel shares the name among users, so a failed
     * lookup by another user would cut the directory off from its owner too.
     */
    if (dir == NODE_JOBS && status != -ENOENT) {
        *ino = node_of(record, PART_DIRECTORY);
        return 0;
    }
    for (enum part part = PART_STATUS; !status && part < PART_COUNT; part++) {
        if (!strcmp(name, parts[part].name)) {
            *ino = node_of(record, part);
            return 0;
        }
    }
    return status ? status : -ENOENT;
}

struct listing {
    uint64_t cookie;
    bool (*visit)(const struct fs_entry *entry, void *context);
    void *context;
    bool full;
};

/* Entries must be added in rising order of `cookie`. */
static void add_entry(struct listing *listing, uint64_t cookie, const char *name, uint64_t ino)
{
    mode_t type = ino == NODE_PENDING ? S_IFDIR : parts[part_of(ino)].mode & S_IFMT;
    struct fs_entry entry = {.name = name, .ino = ino, .type = type, .cookie = cookie};
    if (!listing->full && cookie > listing->cookie)
        listing->full = !listing->visit(&entry, listing->context);
}

static int list(struct control *control, uint64_t dir, const struct caller *caller,
                struct listing *listing)
{
    const struct record *own = record_of(control, dir);
    int status = dir == NODE_JOBS || dir == NODE_PENDING ? 0 : check_access(own, caller);
    if (status)
        return status;
    uint64_t cookie = 0;
    add_entry(listing, ++cookie, ".", dir);
    add_entry(listing, ++cookie, "..", dir == NODE_JOBS ? NODE_FIXED : NODE_JOBS);
    for (enum part part = PART_STATUS; own && part < PART_COUNT; part++)
        add_entry(listing, ++cookie, parts[part].name, node_of(own, part));
    if (dir != NODE_JOBS)
        return 0;
    add_entry(listing, ++cookie, PENDING_NAME, NODE_PENDING);
    for (const struct record *record = control->records; record; record = record->next)
        if (!check_access(record, caller))
            add_entry(listing, cookie + record->number, record->id,
                      node_of(record, PART_DIRECTORY));
    return 0;
}

static bool parse_id(const char *name, char id[FS_NAME_MAX + 1])
{
    size_t length = sub_or_zero(strlen(name), strlen(REQUEST_SUFFIX));
    if (!length || length > FS_NAME_MAX || strcasecmp(name + length, REQUEST_SUFFIX) != 0)
        return false;
    memcpy(id, name, length);
    id[length] = '\0';
    return strcmp(id, PENDING_NAME) != 0 && strcmp(id, ".") != 0 && strcmp(id, "..") != 0;
}

/* These take control->lock themselves */

int jobdir_lookup(struct control *control, uint64_t dir, const char *name,
                  const struct caller *caller, uint64_t *ino)
{
    pthread_mutex_lock(&control->lock);
    int status = find(control, dir, name, caller, ino);
    pthread_mutex_unlock(&control->lock);
    return status;
}

void jobdir_stat(struct control *control, struct stat *st)
{
    if (st->st_ino == NODE_JOBS || st->st_ino == NODE_PENDING) {
        st->st_mode = S_IFDIR | S_ISVTX | 0777;
        return;
    }
    enum part part = part_of(st->st_ino);
    st->st_mode = parts[part].mode;
    pthread_mutex_lock(&control->lock);
    const struct record *record = record_of(control, st->st_ino);
    if (record) /* a file may still be open after its record has been forgotten */
        st->st_uid = record->uid;
    if (record && record->job && part == PART_RESULT)
        st->st_size = (off_t)pipe_kept_bytes(job_pipe(record->job));
    pthread_mutex_unlock(&control->lock);
}

int jobdir_list(struct control *control, uint64_t dir, uint64_t cookie, const struct caller *caller,
                bool (*visit)(const struct fs_entry *entry, void *context), void *context)
{
    pthread_mutex_lock(&control->lock);
    int status = list(control, dir, caller, &(struct listing){cookie, visit, context, false});
    pthread_mutex_unlock(&control->lock);
    return status;
}

int jobdir_identify(struct control *control, struct control_handle *handle)
{
    enum part part = part_of(handle->ino);
    if (part < PART_STATUS)
        return -EACCES;
    pthread_mutex_lock(&control->lock);
    struct record *record = record_of(control, handle->ino);
    int status = check_access(record, &handle->exchange.caller);
    if (!status) {
        record->handles++;
        handle->record = record;
        handle->type = parts[part].type;
    }
    pthread_mutex_unlock(&control->lock);
    return status;
}

int jobdir_make(struct control *control, uint64_t dir, const char *name, int flags,
                struct control_handle *handle)
{
    char id[FS_NAME_MAX + 1];
    if (dir != NODE_PENDING)
        return -EACCES;
    if (!parse_id(name, id))
        return -EINVAL;
    pthread_mutex_lock(&control->lock);
    int status =
        record_create(control, id, handle->exchange.caller.uid, flags & O_APPEND, &handle->record);
    pthread_mutex_unlock(&control->lock);
    if (status)
        return status;
    handle->ino = node_of(handle->record, PART_REQUEST);
    handle->type = &pending_file;
    return 0;
}

int control_remove(struct control *control, uint64_t dir, const char *name, bool directory,
                   const struct caller *caller)
{
    if (dir != NODE_JOBS || !directory || !strcmp(name, PENDING_NAME))
        return -EPERM;
    pthread_mutex_lock(&control->lock);
    struct record *record = record_named(control, name);
    int status = check_access(record, caller);
    if (!status)
        record_forget(control, record);
    pthread_mutex_unlock(&control->lock);
    return status;
}
