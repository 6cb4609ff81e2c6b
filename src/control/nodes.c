/* The names in /.vramfs. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "control/internal.h"
#include "tools/table.h"

#define DIRECTORY NODE_FIXED

struct node {
    const char *name;
    uint64_t ino;
    const struct file_type *type; /* NULL for a directory */
    const struct operation *operation;
};

static const struct node plain_nodes[] = {
    {"help", NODE_FIXED + 1, &help_file, NULL},
    {"stats", NODE_FIXED + 2, &stats_file, NULL},
    {"stats.json", NODE_FIXED + 3, &stats_json_file, NULL},
    {"ctl", NODE_FIXED + 4, &ctl_file, NULL},
    {"trace", NODE_FIXED + 5, &trace_file, NULL},
    {"trace.json", NODE_FIXED + 6, &trace_json_file, NULL},
    {"metrics", NODE_FIXED + 7, &metrics_file, NULL},
    {"chunks", NODE_CHUNKS | FS_ROOT_INO, NULL, NULL},
    {"jobs", NODE_JOBS, NULL, NULL},
};

/* The directory has a slot for each plain node, and then one for each operation. */
#define SLOTS (ARRAY_LEN(plain_nodes) + OPERATION_COUNT)

/* Returns false if the slot is empty, because its operation has no command file. */
static bool node_at(size_t slot, struct node *node)
{
    if (slot < ARRAY_LEN(plain_nodes)) {
        *node = plain_nodes[slot];
        return true;
    }
    const struct operation *operation = operations[slot - ARRAY_LEN(plain_nodes)];
    *node = (struct node){operation->name, NODE_FIXED + 1 + slot, &command_file, operation};
    return operation->command_file;
}

static bool find_number(uint64_t ino, struct node *node)
{
    if (node_is_folder_ctl(ino)) {
        *node = (struct node){CTL_FOLDER_NAME, ino, &ctl_file, NULL};
        return true;
    }
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (node_at(slot, node) && node->ino == ino)
            return true;
    return false;
}

static int find_name(const char *name, uint64_t *ino)
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        struct node node;
        if (node_at(slot, &node) && !strcmp(node.name, name)) {
            *ino = node.ino;
            return 0;
        }
    }
    return -ENOENT;
}

int node_identify(struct control *control, struct control_handle *handle)
{
    if (node_in_jobs(handle->ino))
        return jobdir_identify(control, handle);
    struct node node = {.type = &layout_file};
    if (!(handle->ino & NODE_CHUNKS) && !find_number(handle->ino, &node))
        return handle->ino == DIRECTORY ? -EISDIR : -ENOENT;
    if (node_is_folder_ctl(handle->ino))
        handle->exchange.caller.folder = handle->ino & ~NODE_FOLDER_CTL;
    handle->type = node.type;
    handle->operation = node.operation;
    return 0;
}

/*
 * Returns 0 for no such node, or one under jobs/. The modes admit every user; what a caller may see
 * is decided when they look up, list, open or read a node.
 */
static mode_t mode_of(struct control *control, uint64_t ino)
{
    mode_t type = ino & NODE_CHUNKS ? chunkdir_type(control, ino) : 0;
    struct node node;
    if (ino == DIRECTORY || type == S_IFDIR)
        return S_IFDIR | 0555;
    if (type)
        return S_IFREG | 0444;
    if (!find_number(ino, &node) || !node.type)
        return 0;
    return S_IFREG | (node.type->write ? 0666 : 0444);
}

int control_stat(struct control *control, uint64_t ino, struct stat *st)
{
    *st = (struct stat){
        .st_ino = ino,
        .st_mode = mode_of(control, ino),
        .st_nlink = 1,
        .st_uid = control->owner,
        .st_blksize = CHUNK_BYTES,
        .st_atim = control->created,
        .st_mtim = control->created,
        .st_ctim = control->created,
    };
    if (node_in_jobs(ino))
        jobdir_stat(control, st);
    return st->st_mode ? 0 : -ENOENT;
}

_Static_assert(sizeof CTL_FOLDER_NAME - 1 > FS_NAME_MAX, "no file may have that name");

bool control_owns_name(uint64_t dir, const char *name)
{
    return !strcmp(name, dir == FS_ROOT_INO ? FS_CONTROL_NAME : CTL_FOLDER_NAME);
}

int control_lookup(struct control *control, uint64_t dir, const char *name,
                   const struct caller *caller, struct stat *st)
{
    control_sweep(control, clock_now());
    uint64_t ino = DIRECTORY;
    int status = 0;
    if (dir & NODE_CHUNKS)
        status = chunkdir_lookup(control, dir, name, caller, &ino);
    else if (node_in_jobs(dir))
        status = jobdir_lookup(control, dir, name, caller, &ino);
    else if (dir == DIRECTORY)
        status = find_name(name, &ino);
    else if (control_owns(dir) || !control_owns_name(dir, name))
        status = -ENOTDIR;
    else if (dir != FS_ROOT_INO)
        ino = NODE_FOLDER_CTL | dir;
    return status ? status : control_stat(control, ino, st);
}

int control_list(struct control *control, uint64_t dir, uint64_t cookie,
                 const struct caller *caller,
                 bool (*visit)(const struct fs_entry *entry, void *context), void *context)
{
    static const struct node dots[] = {{".", DIRECTORY, NULL, NULL},
                                       {"..", FS_ROOT_INO, NULL, NULL}};
    if (dir & NODE_CHUNKS)
        return chunkdir_list(control, dir, cookie, caller, visit, context);
    if (node_in_jobs(dir))
        return jobdir_list(control, dir, cookie, caller, visit, context);
    if (dir != DIRECTORY)
        return -ENOTDIR;
    for (; cookie < ARRAY_LEN(dots) + SLOTS; cookie++) {
        struct node node;
        if (cookie < ARRAY_LEN(dots))
            node = dots[cookie];
        else if (!node_at(cookie - ARRAY_LEN(dots), &node))
            continue;
        struct fs_entry entry = {
            .name = node.name,
            .ino = node.ino,
            .type = node.type ? S_IFREG : S_IFDIR,
            .cookie = cookie + 1,
        };
        if (!visit(&entry, context))
            break;
    }
    return 0;
}
