/*
 * The attributes that a view of a tree holds besides its entries. It stores base names and parent
 * indexes instead of paths, so that its size does not depend on the tree's depth.
 */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/le.h"
#include "fs/internal.h"

/* A node's xattrs are serialised as a name, a size and a value for each, and then an empty name. */
#define SIZE_BYTES 4
#define XATTRS_UNIT 8U /* view_node.xattrs is an offset in these units plus one, or 0 */

struct linked {
    uint64_t ino;
    uint32_t entry;
};

/*
 * Consecutive files often have the same xattrs, such as an inherited ACL, and then share one copy.
 */
static int add_xattrs(struct tree_builder *builder, struct inode *inode,
                      const struct caller *caller, uint32_t *place)
{
    struct buf *out = &builder->xattrs;
    size_t start = out->length, last = (builder->last_xattrs - (size_t)1) * XATTRS_UNIT;
    if (start / XATTRS_UNIT >= UINT32_MAX)
        return -E2BIG;
    for (struct xattr *xattr = inode->xattrs; xattr; xattr = xattr->next) {
        if (!xattr_listed(xattr, caller))
            continue;
        buf_add(out, xattr->bytes, xattr->name_size);
        le_add(out, xattr->size, SIZE_BYTES);
        buf_add(out, xattr_value(xattr), xattr->size);
    }
    le_add(out, 0, XATTRS_UNIT - out->length % XATTRS_UNIT);
    if (out->failed)
        return -ENOMEM;
    if (start && out->length - start == start - last &&
        !memcmp(out->data + last, out->data + start, start - last))
        buf_truncate(out, start);
    else
        builder->last_xattrs = (uint32_t)(start / XATTRS_UNIT + 1);
    *place = builder->last_xattrs;
    return 0;
}

struct linked_xattrs {
    uint64_t ino; /* first, for compare_u64() */
    uint32_t place;
};

/* Stores the xattrs of a file with hard links only once, instead of once for each name. */
static int add_linked_xattrs(struct tree_builder *builder, struct inode *inode,
                             const struct caller *caller, uint32_t *place)
{
    struct linked_xattrs **found = tfind(&inode->ino, &builder->linked_xattrs, compare_u64);
    if (found) {
        *place = (*found)->place;
        return 0;
    }
    struct linked_xattrs *known = malloc(sizeof *known);
    int status = known ? add_xattrs(builder, inode, caller, place) : -ENOMEM;
    if (!status) {
        *known = (struct linked_xattrs){inode->ino, *place};
        if (tsearch(known, &builder->linked_xattrs, compare_u64))
            return 0;
    }
    free(known);
    return status ? status : -ENOMEM;
}

int tree_builder_add(struct tree_builder *builder, struct inode *inode, uint32_t parent,
                     const struct caller *caller)
{
    size_t index = BUF_COUNT(&builder->nodes, struct view_node);
    struct view_node *node = buf_extend(&builder->nodes, sizeof *node);
    if (!node || index >= UINT32_MAX)
        return node ? -E2BIG : -ENOMEM;
    *node = (struct view_node){.parent = parent, .first_link = (uint32_t)index};
    if (!inode)
        return 0;
    node->mtime = inode->mtime.tv_sec;
    node->mtime_ns = (uint32_t)inode->mtime.tv_nsec;
    node->atime = inode->atime.tv_sec;
    node->atime_ns = (uint32_t)inode->atime.tv_nsec;
    node->mode = (mode_t)(inode->type | inode->permissions);
    node->uid = inode->uid;
    node->gid = inode->gid;
    struct linked linked = {inode->ino, (uint32_t)index};
    bool several_names =
        (inode->nlink > 1 && !S_ISDIR(inode->type)) || (builder->follows && S_ISREG(inode->type));
    if (several_names && !BUF_PUSH(&builder->linked, linked))
        return -ENOMEM;
    if (!inode->xattrs)
        return 0;
    return (several_names ? add_linked_xattrs : add_xattrs)(builder, inode, caller, &node->xattrs);
}

static int compare_linked(const void *a, const void *b)
{
    const struct linked *x = a, *y = b;
    return x->ino != y->ino ? compare_u64(&x->ino, &y->ino)
                            : (x->entry > y->entry) - (x->entry < y->entry);
}

void tree_builder_finish(struct tree_builder *builder, struct view *view)
{
    view->nodes = BUF_ITEMS(&builder->nodes, struct view_node);
    view->xattrs = builder->xattrs;
    view->node_bytes = builder->nodes.length + builder->xattrs.length;
    struct linked *list = BUF_ITEMS(&builder->linked, struct linked);
    size_t count = BUF_COUNT(&builder->linked, struct linked);
    if (count)
        qsort(list, count, sizeof *list, compare_linked);
    for (size_t i = 1; i < count; i++)
        if (list[i].ino == list[i - 1].ino)
            view->nodes[list[i].entry].first_link = view->nodes[list[i - 1].entry].first_link;
    buf_free(&builder->linked);
    tdestroy(builder->linked_xattrs, free);
}

void view_add_path(const struct view *view, size_t index, struct buf *out)
{
    size_t top = index, length = 0;
    for (; !view->entries[top].operand; top = view->nodes[top].parent)
        length += 1 + strlen(view->entries[top].name);
    const char *operand = view->entries[top].name;
    size_t kept = strlen(operand);
    while (length && kept && operand[kept - 1] == '/')
        kept--;
    buf_add(out, operand, kept);
    char *rest = buf_extend(out, length);
    for (size_t at = index; rest && at != top; at = view->nodes[at].parent) {
        size_t part = strlen(view->entries[at].name);
        length -= part + 1;
        rest[length] = '/';
        memcpy(rest + length + 1, view->entries[at].name, part);
    }
}

const char *view_target(const struct view_entry *symlink)
{
    return symlink->inode->target;
}

dev_t view_device(const struct view_entry *special)
{
    struct stat st;
    fs_stat(special->inode, &st);
    return st.st_rdev;
}

bool view_next_xattr(const struct view *view, size_t index, struct view_xattr *xattr)
{
    size_t place = view->nodes[index].xattrs;
    if (!place)
        return false;
    xattr->name =
        xattr->name ? xattr->value + xattr->size : view->xattrs.data + (place - 1) * XATTRS_UNIT;
    if (!*xattr->name)
        return false;
    xattr->value = xattr->name + strlen(xattr->name) + 1 + SIZE_BYTES;
    xattr->size = le_get(xattr->value - SIZE_BYTES, SIZE_BYTES);
    return true;
}
