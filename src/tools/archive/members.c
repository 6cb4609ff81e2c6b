#include "tools/archive/members.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define ZIP_NAME_MAX 65535U

/* Names */

/*
 * Removes everything up to the last "..", as tar does. A leading "./" stays in a tar, not in a zip.
 */
static void clean_name(struct buf *name, bool zip)
{
    size_t kept = 0;
    for (const char *part = name->data; *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        bool dot = length == 1 && *part == '.';
        if (length == 2 && !memcmp(part, "..", 2)) {
            kept = 0;
        } else if (!dot || (!zip && part == name->data)) {
            if (kept)
                name->data[kept++] = '/';
            memmove(name->data + kept, part, length);
            kept += length;
        }
        part += length;
    }
    buf_truncate(name, kept);
}

/* Moves the cache one level down, or any number up. Returns whether that reached `directory`. */
static bool move_prefix_cache(const struct view *view, struct members_prefix_cache *prefix_cache,
                              uint32_t directory)
{
    if (!prefix_cache->known || prefix_cache->prefix.failed)
        return false;
    if (!view->entries[directory].operand &&
        view->nodes[directory].parent == prefix_cache->directory) {
        buf_add_string(&prefix_cache->prefix, view->entries[directory].name);
        buf_add_char(&prefix_cache->prefix, '/');
        prefix_cache->directory = directory;
    }
    for (; prefix_cache->directory > directory && !view->entries[prefix_cache->directory].operand &&
           !prefix_cache->prefix.failed;
         prefix_cache->directory = view->nodes[prefix_cache->directory].parent)
        buf_truncate(&prefix_cache->prefix,
                     prefix_cache->prefix.length -
                         strlen(view->entries[prefix_cache->directory].name) - 1);
    return prefix_cache->directory == directory && !prefix_cache->prefix.failed;
}

static void add_clean_path(const struct members *members, size_t entry,
                           struct members_prefix_cache *prefix_cache, struct buf *name)
{
    const struct view *view = members->view;
    const char *base = view->entries[entry].name;
    bool below = prefix_cache && !view->entries[entry].operand;
    if (below && move_prefix_cache(view, prefix_cache, view->nodes[entry].parent)) {
        buf_add(name, prefix_cache->prefix.data, prefix_cache->prefix.length);
        buf_add_string(name, base);
        return;
    }
    view_add_path(view, entry, name);
    if (name->length)
        clean_name(name, members->zip);
    if (below && !name->failed) {
        prefix_cache->known = true;
        prefix_cache->directory = view->nodes[entry].parent;
        buf_truncate(&prefix_cache->prefix, 0);
        buf_add(&prefix_cache->prefix, name->data, name->length - strlen(base));
    }
}

void members_name(const struct members *members, size_t entry,
                  struct members_prefix_cache *prefix_cache, struct buf *name)
{
    buf_truncate(name, 0);
    add_clean_path(members, entry, prefix_cache, name);
    if (!name->length && !members->zip)
        buf_add_char(name, '.');
    if (name->length && S_ISDIR(members->view->nodes[entry].mode))
        buf_add_char(name, '/');
}

/* Choosing */

/*
 * The inode and member name of one operand. Where operands overlap, the subtree that would come
 * twice starts at such a root, so only roots need be remembered to leave out the repeat.
 */
struct root {
    const struct inode *inode;
    bool taken;
    char name[];
};

struct choice {
    struct members *members;
    struct job *job;
    const struct archive_order *order;
    void *roots; /* for tsearch() */
    struct buf name, key;
    struct members_prefix_cache prefix_cache;
};

static int compare_roots(const void *a, const void *b)
{
    const struct root *x = a, *y = b;
    uint64_t x_ino = fs_ino(x->inode), y_ino = fs_ino(y->inode);
    return x_ino != y_ino ? compare_u64(&x_ino, &y_ino) : strcmp(x->name, y->name);
}

/* Returns a search key for `roots`, or NULL without memory. Also sets `choice->name`. */
static struct root *make_key(struct choice *choice, size_t entry)
{
    members_name(choice->members, entry, &choice->prefix_cache, &choice->name);
    buf_truncate(&choice->key, 0);
    struct root *key = buf_extend(&choice->key, sizeof *key + choice->name.length + 1);
    if (!key || choice->name.failed)
        return NULL;
    *key = (struct root){choice->members->view->entries[entry].inode, false};
    memcpy(key->name, buf_string(&choice->name), choice->name.length + 1);
    return key;
}

static int add_root(struct choice *choice, size_t entry)
{
    struct root *key = make_key(choice, entry), *root = key ? malloc(choice->key.length) : NULL;
    if (!root)
        return -ENOMEM;
    struct root **found =
        tsearch(memcpy(root, key, choice->key.length), &choice->roots, compare_roots);
    if (!found || *found != root)
        free(root);
    return found ? 0 : -ENOMEM;
}

static int leave_out(struct choice *choice, size_t entry, int error, const char *reason)
{
    struct buf *path = &choice->name;
    buf_truncate(path, 0);
    view_add_path(choice->members->view, entry, path);
    if (choice->order->left_out)
        return choice->order->left_out(choice->job, buf_string(path), error, reason);
    return error ? error_set(&choice->job->failure, error, "cannot read %.400s: %s",
                             buf_string(path), request_path_error(error))
                 : 0;
}

static const char *reason_against(const struct choice *choice, size_t index)
{
    const struct archive_order *order = choice->order;
    const struct view_entry *entry = &order->view->entries[index];
    const char *slash = strrchr(entry->name, '/');
    mode_t mode = order->view->nodes[index].mode;
    if (entry->inode == order->replaced &&
        (!order->replaced_name || !strcmp(slash ? slash + 1 : entry->name, order->replaced_name)))
        return "it is the archive itself";
    if (S_ISSOCK(mode))
        return "an archive cannot hold a socket";
    if (choice->members->zip && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return "a zip cannot hold a special file";
    return NULL;
}

/*
 * Adds the entry as a member, or leaves it out. Returns 0, a negative errno, or 1 if the entry was
 * met before, and so everything below it too.
 */
static int consider(struct choice *choice, uint32_t index)
{
    struct members *members = choice->members;
    const struct view_entry *entry = &members->view->entries[index];
    if (entry->error)
        return leave_out(choice, index, entry->error, NULL);
    struct root *key = make_key(choice, index);
    if (!key)
        return -ENOMEM;
    struct root **root = tfind(key, &choice->roots, compare_roots);
    if (root && (*root)->taken)
        return 1;
    if (root)
        (*root)->taken = true;
    const char *reason = reason_against(choice, index);
    if (reason || (members->zip && choice->name.length > ZIP_NAME_MAX))
        return leave_out(choice, index, reason ? 0 : -ENAMETOOLONG, reason);
    if (!choice->name.length) /* a zip has no member for its top directory */
        return 0;
    members->content_bytes = min_u64(members->content_bytes + entry->file.size, INT64_MAX);
    return BUF_PUSH(&members->list, index) ? 0 : -ENOMEM;
}

int members_choose(struct members *members, struct job *job, const struct archive_order *order)
{
    const struct view *view = order->view;
    *members = (struct members){.view = view, .zip = order->format == ARCHIVE_ZIP};
    struct choice choice = {.members = members, .job = job, .order = order};
    int status = 0;
    for (size_t i = 0; !status && i < view->count; i++)
        if (view->entries[i].operand && !view->entries[i].error)
            status = add_root(&choice, i);
    for (uint32_t next = 0; !status && next < view->count;) {
        uint32_t index = next++;
        status = consider(&choice, index);
        while (status > 0 && next < view->count && !view->entries[next].operand &&
               view->nodes[next].parent >= index)
            next++;
        status = status < 0 ? status : job_stopped(job);
    }
    tdestroy(choice.roots, free);
    buf_free(&choice.name);
    buf_free(&choice.key);
    buf_free(&choice.prefix_cache.prefix);
    return status;
}

void members_free(struct members *members)
{
    buf_free(&members->list);
}

static int compare_entries(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

size_t members_first_link(const struct members *members, size_t member)
{
    size_t entry = members_entry(members, member);
    uint32_t first = members->view->nodes[entry].first_link;
    bool linked = first != entry &&
                  bsearch(&first, members->list.data, member, sizeof first, compare_entries);
    return linked ? first : entry;
}

int members_check(const struct members *members, struct job *job)
{
    for (size_t i = 0; i < members_count(members); i++) {
        if (!store_damaged(job->store, members_file(members, i), 0, MAP_END))
            continue;
        struct buf path = {0};
        view_add_path(members->view, members_entry(members, i), &path);
        error_format(&job->failure, "cannot read %.400s: %s", buf_string(&path), strerror(EIO));
        buf_free(&path);
        return -EIO;
    }
    return 0;
}
