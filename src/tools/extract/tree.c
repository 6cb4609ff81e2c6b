#include "tools/extract/tree.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "format/tar_names.h"
#include "tools/extract/tree_attributes.h"

#define MAX_DEFERRED_BYTES (512 * MIB)
/* Bounded, because making a path's directories cannot be cancelled. */
#define LONGEST_PATH (64 * KIB)

#define QUOTED_NAME_BYTES 300
#define OVER_MEMORY_LIMIT (-ENOBUFS) /* `error` has been set already */
#define KEPT_OLD (-EALREADY)         /* the name is taken, and old files are kept */
#define NO_LINKED_FILE (-ENOLINK)

/*
 * A directory whose attributes are still to be set. Its name has been through clean(). An exact
 * tree has no limit on memory, and the paths of a deep tree add up to far more than the tree holds,
 * so there `node` is kept open and the name is cut short.
 */
struct deferred {
    struct member member;
    size_t order;
    void *node;
};

static const char *cause_of(int status)
{
    return status == -EXDEV           ? "'..' could lead out of the directory"
           : status == -ELOOP         ? "the path leads through a symlink"
           : status == -ENAMETOOLONG  ? "File name too long (the limits are 64 KiB for a path, 255 "
                                        "bytes for each part, and 4,095 for a symlink's target)"
           : status == NO_LINKED_FILE ? "it is a hard link to a member that has not been extracted"
           : status == -E2BIG         ? "its extended attributes are too large"
                                      : strerror(-status);
}

int tree_fail(struct tree *tree, const struct member *member, int status)
{
    if (status == -EISDIR && !member->name.length)
        return error_set(tree->error, status, "cannot extract a member whose name is empty");
    struct buf shown = {0};
    tar_name_escape(&shown, buf_string(&member->name));
    error_format(tree->error, "cannot extract %.*s: %s", QUOTED_NAME_BYTES, buf_string(&shown),
                 cause_of(status));
    buf_free(&shown);
    return status;
}

void tree_select(struct tree *tree, struct selection *selection)
{
    tree->selection = selection;
    tree->strip = selection->rules->settings.strip;
    tree->keep = selection->rules->settings.keep;
}

/* What is left of a member's name or hard link; it is empty if nothing is. */
static const char *stripped(const struct tree *tree, const struct buf *name)
{
    const char *rest = tar_name_strip(buf_string(name), tree->strip);
    return rest ? rest : "";
}

/*
 * Explains an error. One that concerns this member alone is counted as a refusal and becomes 0,
 * unless the tree is exact. Any other is returned, and ends the extraction.
 */
static int handle_error(struct tree *tree, const struct member *member, int status)
{
    static const int refusals[] = {EXDEV,   ELOOP,  EPERM,        EACCES, ENOENT,
                                   ENOTDIR, EISDIR, EEXIST,       EINVAL, ENOTEMPTY,
                                   EMLINK,  EILSEQ, ENAMETOOLONG, E2BIG,  ENOLINK};
    if (status == KEPT_OLD && tree->keep) {
        if (tree->keep == KEEP_SILENTLY)
            return 0;
        if ((status = selection_note_exists(tree->selection, member)))
            return status;
        status = -EEXIST;
    }
    if (!status || status == OVER_MEMORY_LIMIT)
        return status;
    tree_fail(tree, member, status);
    for (size_t i = 0; !tree->exact && i < ARRAY_LEN(refusals); i++) {
        if (status != -refusals[i])
            continue;
        if (!tree->refused++) {
            tree->refusal = status;
            tree->reason = *tree->error;
        }
        tree->error->text[0] = '\0';
        return 0;
    }
    return status;
}

int tree_refuse(struct tree *tree, const struct member *member, int status)
{
    return handle_error(tree, member, status);
}

/* Leaves the name in `path`, with a slash before each part and no empty or "." parts. */
static int clean(struct buf *path, const char *name)
{
    buf_truncate(path, 0);
    char *out = buf_extend(path, strlen(name) + 1);
    if (!out)
        return -ENOMEM;
    for (; *name; name += *name == '/') {
        char *part = out;
        for (*out++ = '/'; *name && *name != '/';)
            *out++ = *name++;
        size_t length = (size_t)(out - part) - 1;
        if (length == 2 && part[1] == '.' && part[2] == '.')
            return -EXDEV;
        if (length > NAME_MAX)
            return -ENAMETOOLONG;
        if (!length || (length == 1 && part[1] == '.'))
            out = part;
    }
    buf_truncate(path, (size_t)(out - path->data));
    return 0;
}

static void release(struct tree *tree, void *node)
{
    if (node && node != tree->root)
        tree->target->release(tree->context, node);
}

/* Looks up and stats a name. The caller must release `*node` only on success. */
static int find(struct tree *tree, void *dir, const char *name, void **node, struct stat *st)
{
    int status = tree->target->lookup(tree->context, dir, name, node);
    if (!status && (status = tree->target->stat(tree->context, *node, st)))
        release(tree, *node);
    return status;
}

static bool parent_is_new(const struct tree *tree)
{
    return tree->step_count ? tree->steps[tree->step_count - 1].is_new : !tree->keeps_root;
}

/* Adds the first `length` bytes of `path`, which name something in `parent`, to `made`. */
static void note_made(struct tree *tree, size_t length)
{
    if (!tree->made || parent_is_new(tree))
        return;
    buf_add(tree->made, tree->path.data + 1, length - 1);
    buf_add_char(tree->made, '\0');
}

/* Opens the directory `name`. If `mode` is not 0, a missing one is made, and `*is_new` is set. */
static int enter(struct tree *tree, void *dir, const char *name, mode_t mode, void **node,
                 bool *is_new)
{
    struct stat st;
    int status = find(tree, dir, name, node, &st);
    if (status == -ENOENT && mode) {
        status = tree->target->make(tree->context, dir, name, mode, &(struct member){0}, node);
        *is_new = !status;
        if (status != -EEXIST)
            return status;
        status = find(tree, dir, name, node, &st);
    }
    if (status || S_ISDIR(st.st_mode))
        return status;
    release(tree, *node);
    return S_ISLNK(st.st_mode) ? -ELOOP : -ENOTDIR;
}

/* Releases steps until the last one is an ancestor of `path`, and makes that the `parent`. */
static void climb_to(struct tree *tree, const char *path)
{
    size_t length = 0;
    for (; tree->step_count; tree->step_count--, length = 0) {
        length = tree->steps[tree->step_count - 1].path_length;
        if (!strncmp(path, tree->parent_path.data, length) && path[length] == '/')
            break;
        release(tree, tree->steps[tree->step_count - 1].node);
    }
    tree->parent = tree->step_count ? tree->steps[tree->step_count - 1].node : tree->root;
    buf_truncate(&tree->parent_path, length);
}

/*
 * Makes `node` the new `parent`. Starting from the root for each directory of a deep tree would
 * take quadratic time, and holding every ancestor would take a descriptor each. So one ancestor is
 * held for each power of two, sparser towards the root, and going all the way up takes a few
 * lookups a level.
 */
static void step_down(struct tree *tree, void *node, bool is_new)
{
    size_t depth = tree->step_count ? tree->steps[tree->step_count - 1].depth + 1 : 1, kept = 0;
    for (size_t i = 0; i < tree->step_count; i++) {
        struct tree_step step = tree->steps[i];
        if ((depth - step.depth) / 2 < (step.depth & -step.depth))
            tree->steps[kept++] = step;
        else
            release(tree, step.node);
    }
    tree->steps[kept] = (struct tree_step){node, depth, tree->parent_path.length, is_new};
    tree->step_count = kept + 1;
    tree->parent = node;
}

/*
 * Leaves in `parent` the directory that holds `name`, starting from the nearest that is held.
 * `*base` is the last part, or empty for the root itself.
 */
static int walk(struct tree *tree, const char *name, bool create, const char **base)
{
    int status =
        !tree->exact && strlen(name) > LONGEST_PATH ? -ENAMETOOLONG : clean(&tree->path, name);
    if (status)
        return status;
    const char *path = buf_string(&tree->path);
    struct buf *reached = &tree->parent_path;
    climb_to(tree, path);
    *base = path + reached->length + (*path != '\0');
    for (const char *slash; (slash = strchr(*base, '/')); *base = slash + 1) {
        size_t before = reached->length;
        void *next;
        bool is_new = false;
        if (!buf_add(reached, *base - 1, (size_t)(slash - *base) + 1))
            return -ENOMEM;
        status = enter(tree, tree->parent, reached->data + before + 1,
                       create ? S_IFDIR | ACCESSPERMS : 0, &next, &is_new);
        if (status) {
            buf_truncate(reached, before);
            return status;
        }
        if (is_new)
            note_made(tree, reached->length);
        step_down(tree, next, is_new);
    }
    return 0;
}

int tree_charge(struct tree *tree)
{
    uint64_t bytes = tree->deferred_bytes + (tree->selection ? tree->selection->records.length : 0);
    return tree->charge && tree->charge(tree->charge_context, bytes, tree->error)
               ? OVER_MEMORY_LIMIT
               : 0;
}

static int charge_deferred(struct tree *tree, const struct deferred *deferred)
{
    tree->deferred_bytes +=
        sizeof *deferred + deferred->member.name.capacity + deferred->member.xattrs.capacity;
    if (!tree->exact && tree->deferred_bytes > MAX_DEFERRED_BYTES)
        return error_set(
            tree->error, OVER_MEMORY_LIMIT,
            "the archive has too many directories (their paths and attributes may take %s)",
            size_format(MAX_DEFERRED_BYTES).text);
    return tree_charge(tree);
}

/* Saves a directory's attributes for tree_finish(). On success it takes over `node`, if any. */
static int defer(struct tree *tree, const struct member *member, void *node)
{
    struct deferred deferred = {.order = BUF_COUNT(&tree->directories, struct deferred),
                                .node = node};
    struct member cleaned = *member;
    if (node)
        buf_truncate(&tree->path, QUOTED_NAME_BYTES);
    cleaned.name = tree->path;
    cleaned.link = (struct buf){0};
    int status = member_copy(&deferred.member, &cleaned);
    if (!status)
        status = charge_deferred(tree, &deferred);
    if (!status && BUF_PUSH(&tree->directories, deferred))
        return 0;
    member_free(&deferred.member);
    return status ? status : -ENOMEM;
}

/*
 * Sets a directory's mode for the time of the extraction. One that existed before must let its
 * owner add members, and must not show them to others more than its `final` mode will.
 */
static int adjust_mode(struct tree *tree, void *dir, mode_t final)
{
    struct stat st;
    int status = tree->target->stat(tree->context, dir, &st);
    if (status)
        return status;
    mode_t now = st.st_mode & ALLPERMS, wanted = (now & (final | S_ISGID | S_ISVTX)) | S_IRWXU;
    status = wanted == now ? 0 : tree->target->set_mode(tree->context, dir, wanted);
    return status == -EPERM ? 0 : status;
}

/* Opens or makes the directory `base` in `parent`, in place of any other kind of file. */
static int open_directory(struct tree *tree, const char *base, mode_t mode, void **dir,
                          bool *is_new)
{
    int status = enter(tree, tree->parent, base, mode, dir, is_new);
    if ((status == -ELOOP || status == -ENOTDIR) &&
        !(status = tree->keep ? KEPT_OLD
                              : tree->target->remove(tree->context, tree->parent, base, false)))
        status = enter(tree, tree->parent, base, mode, dir, is_new);
    if (*is_new)
        note_made(tree, tree->path.length);
    return status;
}

/*
 * Makes the directory at `path` the `parent`, since its members are likely to come next.
 */
static int step_into(struct tree *tree, void *dir, bool is_new)
{
    struct buf *reached = &tree->parent_path;
    if (!buf_add(reached, tree->path.data + reached->length, tree->path.length - reached->length)) {
        release(tree, dir);
        return -ENOMEM;
    }
    step_down(tree, dir, is_new);
    return 0;
}

static int add_directory(struct tree *tree, const struct member *member)
{
    const char *base;
    void *dir = tree->root;
    bool is_new = false;
    mode_t mode = S_IFDIR | (member->has_mode ? S_IRWXU : ACCESSPERMS);
    int status = walk(tree, stripped(tree, &member->name), true, &base);
    if (status || (*base && (status = open_directory(tree, base, mode, &dir, &is_new))))
        return status;
    bool stays = *base ? tree->keep && !is_new : tree->keeps_root;
    if (!stays && member->has_mode)
        status = adjust_mode(tree, dir, member->mode);
    if (!stays && !status)
        status = defer(tree, member, tree->exact ? dir : NULL);
    tree->members += !status;
    if (status)
        release(tree, dir);
    return status || tree->exact || dir == tree->root ? status : step_into(tree, dir, is_new);
}

/* Fails with KEPT_OLD if `base` in `parent` must not be replaced by `node`, which may be NULL. */
static int check_old(struct tree *tree, const char *base, void *node)
{
    void *old;
    struct stat st, own;
    int status = tree->keep ? find(tree, tree->parent, base, &old, &st) : -ENOENT;
    if (status)
        return status == -ENOENT ? 0 : status;
    release(tree, old);
    bool same = node && !tree->target->stat(tree->context, node, &own) && own.st_ino == st.st_ino &&
                own.st_dev == st.st_dev;
    return same ? 0 : KEPT_OLD;
}

static int make_nameless(struct tree *tree, const struct member *member, void **node)
{
    const char *base;
    int status = walk(tree, stripped(tree, &member->name), true, &base);
    if (status || !*base)
        return status ? status : -EISDIR;
    if (S_ISLNK(member->mode) && (!member->link.length || member->link.length >= PATH_MAX))
        return member->link.length ? -ENAMETOOLONG : -EINVAL;
    if ((status = check_old(tree, base, NULL)))
        return status;
    mode_t mode = member->has_mode ? S_IRUSR | S_IWUSR : member->mode & ACCESSPERMS;
    return tree->target->make(tree->context, tree->parent, base, (member->mode & S_IFMT) | mode,
                              member, node);
}

static int find_linked(struct tree *tree, const struct member *member, void **node)
{
    const char *base;
    int status = walk(tree, stripped(tree, &member->link), false, &base);
    if (!status)
        status = *base         ? tree->target->lookup(tree->context, tree->parent, base, node)
                 : tree->strip ? -ENOENT
                               : -EPERM;
    return status == -ENOENT ? NO_LINKED_FILE : status;
}

static int give_name(struct tree *tree, const struct member *member, void *node)
{
    const char *base;
    int status = walk(tree, stripped(tree, &member->name), true, &base);
    if (status || !*base)
        return status ? status : -EISDIR;
    if ((status = check_old(tree, base, node)))
        return status;
    status = tree->target->place(tree->context, node, tree->parent, base);
    if (status == -EISDIR && !tree->target->remove(tree->context, tree->parent, base, true))
        status = tree->target->place(tree->context, node, tree->parent, base);
    if (!status)
        note_made(tree, tree->path.length);
    return status;
}

int tree_create(struct tree *tree, const struct member *member, void **file)
{
    int status = make_nameless(tree, member, file);
    if (status)
        *file = NULL;
    return handle_error(tree, member, status);
}

int tree_commit(struct tree *tree, const struct member *member, void *file)
{
    int status = member->hard_link ? 0 : tree_set_attributes(tree, file, member);
    if (!status && !(status = give_name(tree, member, file))) {
        tree->members++;
        tree->bytes += member_has_body(member) ? member->size : 0;
    }
    release(tree, file);
    return handle_error(tree, member, status);
}

void tree_discard(struct tree *tree, void *file)
{
    release(tree, file);
}

int tree_add(struct tree *tree, const struct member *member)
{
    if (S_ISDIR(member->mode) && !member->hard_link)
        return handle_error(tree, member, add_directory(tree, member));
    void *node;
    int status =
        member->hard_link ? find_linked(tree, member, &node) : make_nameless(tree, member, &node);
    return status ? handle_error(tree, member, status) : tree_commit(tree, member, node);
}

/*
 * Sorts children before their parents, whose modes may shut us out. Of two members with one name,
 * the later comes last and so wins.
 */
static int compare_deferred(const void *a, const void *b)
{
    const struct deferred *x = a, *y = b;
    int order = strcmp(buf_string(&y->member.name), buf_string(&x->member.name));
    return order ? order : (x->order > y->order) - (x->order < y->order);
}

static int finish_directory(struct tree *tree, const struct deferred *deferred)
{
    const struct member *member = &deferred->member;
    const char *base = "";
    void *dir = deferred->node ? deferred->node : tree->root;
    int status = deferred->node ? 0 : walk(tree, buf_string(&member->name), false, &base);
    if (!status && *base)
        status = enter(tree, tree->parent, base, 0, &dir, &(bool){false});
    if (status) /* a later member may have taken its place */
        return status == -ENOENT || status == -ENOTDIR || status == -ELOOP ? 0 : status;
    status = tree_set_attributes(tree, dir, member);
    release(tree, dir);
    return status;
}

void tree_start_over(struct tree *tree)
{
    tree->members = tree->bytes = tree->refused = 0;
    tree->error->text[0] = '\0';
}

int tree_finish(struct tree *tree, int status)
{
    struct deferred *directories = BUF_ITEMS(&tree->directories, struct deferred);
    size_t count = BUF_COUNT(&tree->directories, struct deferred);
    if (count)
        qsort(directories, count, sizeof *directories, compare_deferred);
    for (size_t i = 0; i < count; i++) {
        int result = finish_directory(tree, &directories[i]);
        if (!status)
            status = handle_error(tree, &directories[i].member, result);
        member_free(&directories[i].member);
    }
    climb_to(tree, "");
    buf_free(&tree->directories);
    buf_free(&tree->parent_path);
    buf_free(&tree->path);
    if (status)
        return status;
    status = tree->selection ? selection_check_found(tree->selection) : 0;
    if (!tree->refused)
        return status;
    return error_set(tree->error, tree->refusal,
                     "%.500s; %" PRIu64 " left out in all, and %" PRIu64 " extracted",
                     tree->reason.text, tree->refused, tree->members);
}
