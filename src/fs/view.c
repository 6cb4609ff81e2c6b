/* Views. Taking one runs with fs->volume held exclusively, so it needs no inode locks. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "fs/internal.h"

#define PREFETCH_ENTRIES 8

struct walk {
    struct fs *fs;
    const struct view_request *request;
    struct buf entries; /* of struct view_entry */
    struct buf name;
    struct tree_builder builder;
    struct resolver resolver; /* its `links` are those on the way to the present name */
    uint32_t parent;          /* in a tree, the entry of the current directory */
    uint64_t bytes, deadline;
    size_t loops, skipped_links;
    bool descended;
};

/* Collecting entries */

/* Adds an entry under the walk's present name. */
static int add_entry(struct walk *walk, struct inode *inode, int error, bool operand)
{
    walk->bytes += sizeof(struct view_entry) + walk->name.length + 16;
    if (!walk->request->unlimited &&
        walk->bytes + walk->builder.nodes.length + walk->builder.xattrs.length > VIEW_MAX_BYTES)
        return -E2BIG;
    char *name = walk->name.failed ? NULL : strdup(buf_string(&walk->name));
    struct view_entry *entry = name ? buf_extend(&walk->entries, sizeof *entry) : NULL;
    if (!entry) {
        free(name);
        return -ENOMEM;
    }
    *entry = (struct view_entry){.name = name, .error = error, .operand = operand};
    if (!error) {
        if (S_ISREG(inode->type))
            entry->file = store_freeze(walk->fs->store, &inode->file);
        entry->inode = inode;
        fs_hold(inode);
    }
    if (!walk->request->tree)
        return 0;
    return tree_builder_add(&walk->builder, entry->inode, walk->parent, walk->request->caller);
}

/* A directory that the walk is inside. These are kept on the heap, as trees can be very deep. */
struct level {
    struct inode *dir;
    uint32_t position;
    size_t name_length;
    uint32_t entry; /* in a tree, the directory's own entry */
    unsigned links; /* the symlinks that were followed on the way here */
};

static int enter(struct walk *walk, struct buf *levels, struct inode *dir, size_t name_length,
                 uint32_t entry)
{
    struct level level = {dir, dir_position(&dir->dir, 0), name_length, entry,
                          walk->resolver.links};
    walk->descended = true;
    return BUF_PUSH(levels, level) ? 0 : -ENOMEM;
}

/* Whether the walk is inside `dir` already, which it can be only after following a symlink. */
static bool is_loop(const struct walk *walk, const struct buf *levels, const struct inode *dir)
{
    if (!walk->request->follow || !walk->resolver.links)
        return false;
    for (size_t i = 0; i < BUF_COUNT(levels, struct level); i++)
        if (BUF_ITEMS(levels, struct level)[i].dir == dir)
            return true;
    return false;
}

static bool is_wanted(const struct walk *walk, const char *name, bool directory, bool operand)
{
    const struct view_request *request = walk->request;
    return !request->wanted ||
           request->wanted(name, directory, operand, walk->deadline, request->context);
}

/* Entries that are left out cost time but no memory, so VIEW_MAX_BYTES does not bound a walk. */
static int unless_late(const struct walk *walk, int status)
{
    return !status && clock_now() > walk->deadline ? -ETIME : status;
}

/* Reduces trailing slashes to one, as fts(3) does for GNU grep. The name "//" stays as it is. */
static void trim_slashes(struct buf *name)
{
    if (name->length <= 2)
        return;
    while (name->length > 1 && !strcmp(name->data + name->length - 2, "//"))
        buf_truncate(name, name->length - 1);
}

/* Only regular files and directories need read permission, since only they have contents. */
static int visit_in_tree(struct walk *walk, struct buf *levels, struct inode *inode, bool operand)
{
    bool directory = S_ISDIR(inode->type);
    if ((directory || S_ISREG(inode->type)) && !access_allowed(inode, walk->request->caller, R_OK))
        return add_entry(walk, NULL, -EACCES, operand);
    uint32_t entry = (uint32_t)BUF_COUNT(&walk->entries, struct view_entry);
    int status = add_entry(walk, inode, 0, operand);
    return status || !directory ? status : enter(walk, levels, inode, 0, entry);
}

/* Takes in one inode: as an entry or, for a directory, as a new level. */
static int visit(struct walk *walk, struct buf *levels, struct inode *inode, bool operand)
{
    const struct view_request *request = walk->request;
    if (request->tree)
        return visit_in_tree(walk, levels, inode, operand);
    if (!access_allowed(inode, request->caller, R_OK))
        return add_entry(walk, NULL, -EACCES, operand);
    if (operand && !is_wanted(walk, buf_string(&walk->name), S_ISDIR(inode->type), true))
        return 0;
    if (!S_ISDIR(inode->type))
        return add_entry(walk, inode, S_ISREG(inode->type) ? 0 : -EINVAL, operand);
    if (!request->recursive)
        return add_entry(walk, NULL, -EISDIR, operand);
    if (operand)
        trim_slashes(&walk->name);
    if (walk->name.length && walk->name.data[walk->name.length - 1] != '/')
        buf_add_char(&walk->name, '/');
    return enter(walk, levels, inode, walk->name.length, 0);
}

/* In a job over many small files, cache misses on their inodes take most of the time. */
static void prefetch_ahead(const struct level *level)
{
    const struct dir_place *places = level->dir->dir.places;
    if (level->position < 2 * PREFETCH_ENTRIES)
        return;
    __builtin_prefetch(places[level->position - 2 * PREFETCH_ENTRIES].entry);
    const struct dir_entry *entry = places[level->position - PREFETCH_ENTRIES].entry;
    if (entry) {
        __builtin_prefetch(&entry->inode->references, 1);
        __builtin_prefetch(&entry->inode->file);
        __builtin_prefetch(&entry->inode->file.version);
    }
}

/* Whether the view has a file of this type when it lies below an operand. */
static bool takes_type(const struct view_request *request, mode_t type)
{
    return request->tree || S_ISDIR(type) || S_ISREG(type) ||
           (S_ISLNK(type) ? request->follow : request->special_files);
}

/*
 * The filter takes a symlink that cannot be followed for a file, as GNU grep does. But a target out
 * of the daemon's reach may well be a directory of wanted files, so then both answers count.
 */
static bool is_failure_wanted(const struct walk *walk, const char *name, int error)
{
    bool out_of_reach = error == -EXDEV || error == -ENOLINK || error == -EPERM;
    return is_wanted(walk, name, false, false) ||
           (out_of_reach && is_wanted(walk, name, true, false));
}

static int visit_next(struct walk *walk, struct buf *levels)
{
    const struct view_request *request = walk->request;
    struct level *level = &BUF_ITEMS(levels, struct level)[BUF_COUNT(levels, struct level) - 1];
    prefetch_ahead(level);
    const struct dir_entry *entry = dir_next(&level->dir->dir, &level->position);
    if (!entry) {
        buf_truncate(levels, levels->length - sizeof *level);
        return 0;
    }
    struct inode *inode = entry->inode;
    if (!takes_type(request, inode->type)) {
        walk->skipped_links += S_ISLNK(inode->type);
        return 0;
    }
    walk->parent = level->entry;
    walk->resolver.links = level->links;
    buf_truncate(&walk->name, level->name_length);
    buf_add_string(&walk->name, entry->name);

    /* Without search permission, not even the type of a symlink's target may show. */
    bool searchable = access_allowed(level->dir, request->caller, X_OK);
    if (searchable && request->follow && S_ISLNK(inode->type)) {
        int error = path_follow(&walk->resolver, level->dir, &inode);
        if (error)
            return is_failure_wanted(walk, entry->name, error) ? add_entry(walk, NULL, error, false)
                                                               : 0;
    }
    bool directory = S_ISDIR(inode->type);
    if (!takes_type(request, inode->type) || !is_wanted(walk, entry->name, directory, false))
        return 0;
    if (!searchable)
        return add_entry(walk, NULL, -EACCES, false);
    if (directory && is_loop(walk, levels, inode)) {
        walk->loops++;
        return add_entry(walk, NULL, VIEW_LOOP, false);
    }
    return visit(walk, levels, inode, false);
}

static int add_operand(struct walk *walk, const struct view_operand *operand)
{
    struct inode *inode = operand->inode;
    int error = operand->error;
    if (!error && strlen(operand->name) >= PATH_MAX)
        error = -ENAMETOOLONG;
    walk->resolver.links = 0;
    if (!error && !operand->inode)
        error = path_resolve_with(&walk->resolver, operand->path,
                                  !walk->request->tree || walk->request->follow, &inode);
    buf_truncate(&walk->name, 0);
    buf_add_string(&walk->name, operand->name);
    if (error)
        return add_entry(walk, NULL, error, true);

    struct buf levels = {0};
    int status = visit(walk, &levels, inode, true);
    while (!status && levels.length)
        status = unless_late(walk, visit_next(walk, &levels));
    buf_free(&levels);
    return status;
}

int view_take(struct fs *fs, const struct view_request *request, struct view **out)
{
    struct view *view = malloc(sizeof *view);
    if (!view)
        return -ENOMEM;
    struct walk walk = {
        .fs = fs,
        .request = request,
        .builder.follows = request->follow,
        .resolver = {fs, request->caller, request->mount_path,
                     .absolute_error = request->follow ? -ENOLINK : -EXDEV},
    };
    int status = 0;

    pthread_rwlock_wrlock(&fs->volume);
    walk.deadline = request->unlimited ? UINT64_MAX : clock_now() + VIEW_MAX_SECONDS * SECOND;
    for (size_t i = 0; !status && i < request->operand_count; i++)
        status = unless_late(&walk, add_operand(&walk, &request->operands[i]));
    pthread_mutex_lock(&fs->views_lock);
    *view = (struct view){
        .entries = BUF_ITEMS(&walk.entries, struct view_entry),
        .count = BUF_COUNT(&walk.entries, struct view_entry),
        .descended = walk.descended,
        .loops = walk.loops,
        .skipped_links = walk.skipped_links,
        .fs = fs,
        .revoke = status ? NULL : request->revoke,
        .context = request->context,
        .progress = request->progress,
        .streamed = request->streamed,
        .next = fs->views,
    };
    fs->views = view;
    pthread_mutex_unlock(&fs->views_lock);
    pthread_rwlock_unlock(&fs->volume);

    buf_free(&walk.name);
    tree_builder_finish(&walk.builder, view);
    if (status)
        view_release(view);
    else
        *out = view;
    return status;
}

void view_release(struct view *view)
{
    if (!view)
        return;
    struct fs *fs = view->fs;
    pthread_rwlock_rdlock(&fs->volume);
    for (size_t i = 0; i < view->count; i++) {
        struct view_entry *entry = &view->entries[i];
        if (i + PREFETCH_ENTRIES < view->count) {
            __builtin_prefetch(entry[PREFETCH_ENTRIES].inode, 1);
            __builtin_prefetch(entry[PREFETCH_ENTRIES].name);
        }
        store_file_release(fs->store, &entry->file);
        if (entry->inode)
            inode_put(fs, entry->inode);
        free(entry->name);
    }
    pthread_mutex_lock(&fs->views_lock);
    struct view **place = &fs->views;
    while (*place != view)
        place = &(*place)->next;
    *place = view->next;
    pthread_mutex_unlock(&fs->views_lock);
    pthread_rwlock_unlock(&fs->volume);
    free(view->entries);
    free(view->nodes);
    buf_free(&view->xattrs);
    free(view);
}
