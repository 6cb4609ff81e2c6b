/* Views. Taking one runs with fs->volume held exclusively, so it needs no inode locks, unless the
 * volume is backed. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "fs/backing/backing.h"
#include "fs/backing/folder.h"

#define PREFETCH_ENTRIES 8
#define PATIENT_TIME (2100 * MILLISECOND) /* in all; the coarsest times have steps of 2 seconds */
#define BACKED_INODE_BYTES 640 /* about what each file of a backed volume takes meanwhile */

struct walk {
    struct fs *fs;
    const struct view_request *request;
    struct buf entries; /* of struct view_entry */
    struct buf name;
    struct buf path; /* in a tree with a filter, the whole path of the present name */
    struct tree_builder builder;
    struct resolver resolver; /* its `links` are those on the way to the present name */
    uint32_t parent;          /* in a tree, the entry of the current directory */
    uint64_t bytes, deadline, patient_until;
    size_t loops, skipped_links;
    bool descended;
};

/* Collecting entries */

/* A file that cannot be opened or described leaves an entry with that error. */
static int finish_backed_entry(struct walk *walk, struct view_entry *entry, struct inode *inode)
{
    const struct view_request *request = walk->request;
    struct inode copy = {0};
    walk->bytes += BACKED_INODE_BYTES;
    if (S_ISREG(inode->type))
        entry->error = backing_freeze(inode, request->caller, walk->patient_until, &entry->file);
    if (S_ISLNK(inode->type) && request->tree)
        entry->error = backing_read_link(inode);
    if (!entry->error && request->tree && (entry->error = backing_describe(inode, &copy)))
        store_file_release(walk->fs->store, &entry->file);
    if (!entry->error)
        fs_hold(entry->inode = inode);
    int status = request->tree ? tree_builder_add(&walk->builder, entry->error ? NULL : &copy,
                                                  walk->parent, request->caller)
                               : 0;
    xattr_remove_all(walk->fs, &copy);
    /* ENOSPC is a lack of memory for metadata, which is no more the file's fault than ENOMEM. */
    return entry->error == -ENOMEM || entry->error == -ENOSPC ? -ENOMEM : status;
}

/* Adds an entry under the walk's present name. */
static int add_entry(struct walk *walk, struct inode *inode, int error, bool operand)
{
    walk->bytes += sizeof(struct view_entry) + walk->name.length + 16;
    if (!walk->request->unlimited &&
        walk->bytes + walk->builder.nodes.length + walk->builder.xattrs.length > VIEW_MAX_BYTES)
        return -E2BIG;
    char *name = walk->name.failed || error == -ENOMEM ? NULL : strdup(buf_string(&walk->name));
    struct view_entry *entry = name ? buf_extend(&walk->entries, sizeof *entry) : NULL;
    if (!entry) {
        free(name);
        return -ENOMEM;
    }
    *entry = (struct view_entry){.name = name, .error = error, .operand = operand};
    if (!error && inode->backed)
        return finish_backed_entry(walk, entry, inode);
    if (!error) {
        if (S_ISREG(inode->type)) {
            store_begin_pass(&inode->file);
            entry->file = store_freeze(walk->fs->store, &inode->file);
        }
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
    size_t name_length, path_length;
    uint32_t entry; /* in a tree, the directory's own entry */
    unsigned links; /* the symlinks that were followed on the way here */
    bool searchable;

    /* On a backed volume: each entry's d_type, name and NUL, and how many bytes are done. */
    struct buf names;
    size_t names_done;
    size_t held; /* the resolver's `held.length` once it had found the directory */
};

static bool add_name(const struct fs_entry *entry, void *names)
{
    if (!strcmp(entry->name, ".") || !strcmp(entry->name, ".."))
        return true;
    buf_add_char(names, (char)IFTODT(entry->type));
    return buf_add(names, entry->name, strlen(entry->name) + 1);
}

static int list_backed(const struct walk *walk, struct inode *dir, struct buf *names)
{
    int status = backing_list(dir, walk->request->caller, 0, add_name, names);
    return names->failed ? -ENOMEM : status;
}

/* Fails with the error of a directory that cannot be listed. */
static int enter(struct walk *walk, struct buf *levels, struct inode *dir, size_t name_length,
                 uint32_t entry)
{
    int denial = path_check(&walk->resolver, dir, X_OK);
    if (denial && denial != -EACCES)
        return denial;
    struct level level = {
        .dir = dir,
        .position = dir->backed ? 0 : dir_position(&dir->dir, 0),
        .name_length = name_length,
        .path_length = walk->path.length,
        .entry = entry,
        .links = walk->resolver.links,
        .searchable = !denial,
        .held = walk->resolver.held.length,
    };
    int status = dir->backed ? list_backed(walk, dir, &level.names) : 0;
    if (!status && !BUF_PUSH(levels, level))
        status = -ENOMEM;
    if (status)
        buf_free(&level.names);
    walk->descended |= !status;
    return status;
}

static struct level *innermost(const struct buf *levels)
{
    return &BUF_ITEMS(levels, struct level)[BUF_COUNT(levels, struct level) - 1];
}

static void leave(struct buf *levels)
{
    buf_free(&innermost(levels)->names);
    buf_truncate(levels, levels->length - sizeof(struct level));
}

/* A backed regular file is checked when it is opened, in add_entry(). */
static int check_reading(const struct walk *walk, struct inode *inode)
{
    return inode->backed && S_ISREG(inode->type) ? 0 : path_check(&walk->resolver, inode, R_OK);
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
    return !request->wanted || request->tree ||
           request->wanted(name, directory, operand, walk->deadline, request->context);
}

/*
 * Adds `name` to the first `length` bytes of the walk's path. Returns 1 if the filter of a tree
 * leaves that out, and otherwise 0 or -ENOMEM.
 */
static int filter_path(struct walk *walk, size_t length, const char *name, bool operand)
{
    const struct view_request *request = walk->request;
    struct buf *path = &walk->path;
    if (!request->tree || !request->wanted)
        return 0;
    buf_truncate(path, length);
    if (length && path->data[length - 1] != '/')
        buf_add_char(path, '/');
    buf_add_string(path, name);
    if (path->failed)
        return -ENOMEM;
    while (path->length > 1 && path->data[path->length - 1] == '/')
        buf_truncate(path, path->length - 1);
    return !request->wanted(buf_string(path), false, operand, walk->deadline, request->context);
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
    int denial = directory || S_ISREG(inode->type) ? check_reading(walk, inode) : 0;
    if (denial)
        return add_entry(walk, NULL, denial, operand);
    uint32_t entry = (uint32_t)BUF_COUNT(&walk->entries, struct view_entry);
    int error = directory ? enter(walk, levels, inode, 0, entry) : 0;
    int status = error == -ENOMEM ? error : add_entry(walk, inode, error, operand);
    if (!status && directory && !error && BUF_ITEMS(&walk->entries, struct view_entry)[entry].error)
        leave(levels);
    return status;
}

/* Takes in one inode: as an entry or, for a directory, as a new level. */
static int visit(struct walk *walk, struct buf *levels, struct inode *inode, bool operand)
{
    const struct view_request *request = walk->request;
    if (request->tree)
        return visit_in_tree(walk, levels, inode, operand);
    int denial = check_reading(walk, inode);
    if (denial)
        return add_entry(walk, NULL, denial, operand);
    if (operand && !is_wanted(walk, buf_string(&walk->name), S_ISDIR(inode->type), true))
        return 0;
    if (!S_ISDIR(inode->type))
        return add_entry(walk, inode, S_ISREG(inode->type) ? 0 : -EINVAL, operand);
    if (!request->recursive)
        return add_entry(walk, NULL, -EISDIR, operand);
    if (operand)
        trim_slashes(&walk->name);
    size_t length = walk->name.length;
    if (walk->name.length && walk->name.data[walk->name.length - 1] != '/')
        buf_add_char(&walk->name, '/');
    int error = enter(walk, levels, inode, walk->name.length, 0);
    if (!error || error == -ENOMEM)
        return error;
    buf_truncate(&walk->name, length);
    return add_entry(walk, NULL, error, operand);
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
 * Adds an entry with the error, unless the filter leaves the name out. `type` is 0 if unknown. Such
 * a name may well be a directory of wanted files, so then both of the filter's answers count.
 */
static int add_failure(struct walk *walk, const char *name, mode_t type, int error)
{
    bool wanted = (!S_ISDIR(type) && is_wanted(walk, name, false, false)) ||
                  ((!type || S_ISDIR(type)) && is_wanted(walk, name, true, false));
    return wanted ? add_entry(walk, NULL, error, false) : 0;
}

/* Whether any program would fail so to follow the symlink. GNU grep then takes it for a file. */
static bool is_broken_link(int error)
{
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -EACCES ||
           error == -ENAMETOOLONG;
}

/*
 * Returns the directory's next entry, whose name is NULL at the end. `*error` says why it has no
 * inode, which on a backed volume can happen. Its type is then the listed one, or 0.
 */
static struct fs_entry next_in(struct walk *walk, struct level *level, int *error)
{
    struct fs_entry next = {0};
    *error = 0;
    if (!level->dir->backed) {
        prefetch_ahead(level);
        const struct dir_entry *entry = dir_next(&level->dir->dir, &level->position);
        return entry ? (struct fs_entry){.name = entry->name, .inode = entry->inode} : next;
    }
    path_release(&walk->resolver, level->held);
    if (level->names_done == level->names.length)
        return next;
    next.type = (mode_t)DTTOIF(level->names.data[level->names_done++]);
    next.name = level->names.data + level->names_done;
    level->names_done += strlen(next.name) + 1;
    *error = path_find(&walk->resolver, level->dir, next.name, &next.inode);
    return next;
}

static int visit_next(struct walk *walk, struct buf *levels)
{
    const struct view_request *request = walk->request;
    struct level *level = innermost(levels);
    int missing;
    struct fs_entry next = next_in(walk, level, &missing);
    const char *name = next.name;
    struct inode *inode = next.inode;
    if (!name) {
        leave(levels);
        return 0;
    }
    if (missing == -ENOENT || (!missing && !takes_type(request, inode->type))) {
        walk->skipped_links += !missing && S_ISLNK(inode->type);
        return 0;
    }
    int filtered = filter_path(walk, level->path_length, name, false);
    if (filtered)
        return filtered < 0 ? filtered : 0;
    walk->parent = level->entry;
    walk->resolver.links = level->links;
    buf_truncate(&walk->name, level->name_length);
    buf_add_string(&walk->name, name);
    if (missing)
        return add_failure(walk, name, request->follow && S_ISLNK(next.type) ? 0 : next.type,
                           missing);

    /* Without search permission, not even the type of a symlink's target may show. */
    bool searchable = level->searchable;
    if (searchable && request->follow && S_ISLNK(inode->type)) {
        int error = path_follow(&walk->resolver, level->dir, &inode);
        if (error)
            return add_failure(walk, name, is_broken_link(error) ? S_IFLNK : 0, error);
    }
    bool directory = S_ISDIR(inode->type);
    if (!takes_type(request, inode->type) || !is_wanted(walk, name, directory, false))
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
    int error = operand->error, filtered = filter_path(walk, 0, operand->name, true);
    if (filtered)
        return filtered < 0 ? filtered : 0;
    if (!error && strlen(operand->name) >= PATH_MAX)
        error = -ENAMETOOLONG;
    walk->resolver.links = 0;
    path_release(&walk->resolver, 0);
    if (!error && !operand->inode)
        error = path_resolve_with(&walk->resolver, operand->path,
                                  !walk->request->tree || walk->request->follow, &inode);
    buf_truncate(&walk->name, 0);
    buf_add_string(&walk->name, operand->name);
    if (walk->name.failed) /* the filter would judge an empty name */
        return -ENOMEM;
    if (error)
        return add_entry(walk, NULL, error, true);

    struct buf levels = {0};
    int status = visit(walk, &levels, inode, true);
    while (!status && levels.length)
        status = unless_late(walk, visit_next(walk, &levels));
    while (levels.length)
        leave(&levels);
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

    path_begin(&walk.resolver);
    walk.deadline =
        request->unlimited
            ? UINT64_MAX
            : clock_now() + (fs->backing ? VIEW_MAX_BACKED_SECONDS : VIEW_MAX_SECONDS) * SECOND;
    walk.patient_until = request->patient ? clock_now() + PATIENT_TIME : 0;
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
    path_end(&walk.resolver);

    buf_free(&walk.name);
    buf_free(&walk.path);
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
        if (fs->backing)
            backing_prune(fs);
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

struct store_fetch *view_fetch_list(const struct view *view)
{
    struct store_fetch *files = calloc(view->count + 1, sizeof *files);
    for (size_t i = 0; files && i < view->count; i++)
        files[i].file = &view->entries[i].file;
    return files;
}
