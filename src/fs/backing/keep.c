/* The files that users keep on the card. */
#include "fs/backing/internal.h"

int folder_keep(struct inode *inode, uid_t user, bool privileged, bool kept)
{
    struct node *node = node_of(inode);
    pthread_rwlock_wrlock(&inode->lock);
    pthread_mutex_lock(&node->backing->lock);
    bool allowed = kept || !node->kept || privileged || node->keeper == user;
    if (allowed && kept != node->kept) {
        node->kept = kept;
        node->keeper = user;
    }
    pthread_mutex_unlock(&node->backing->lock);
    if (inode->file.cache)
        store_cache_keep(node->backing->fs->store, &inode->file, node->kept);
    pthread_rwlock_unlock(&inode->lock);
    return allowed ? 0 : -EACCES;
}

bool folder_is_kept(struct inode *inode)
{
    pthread_rwlock_rdlock(&inode->lock);
    bool kept = node_of(inode)->kept;
    pthread_rwlock_unlock(&inode->lock);
    return kept;
}

static void list_kept(struct backing *backing, struct buf *operands)
{
    pthread_mutex_lock(&backing->lock);
    for (struct node *node = backing->oldest; node; node = node->newer) {
        struct view_operand operand = {.name = "", .inode = &node->inode};
        if (node->kept && BUF_PUSH(operands, operand))
            fs_hold(&node->inode);
    }
    pthread_mutex_unlock(&backing->lock);
}

int folder_view_kept(struct fs *fs, struct view **out)
{
    struct buf list = {0};
    list_kept(fs->backing, &list);
    struct caller daemon = {.uid = geteuid(), .gid = getegid()};
    struct view_request request = {&daemon, BUF_ITEMS(&list, struct view_operand),
                                   BUF_COUNT(&list, struct view_operand), .unlimited = true,
                                   .patient = true};
    for (size_t i = 0; i < request.operand_count; i++)
        recent_remove(node_of(request.operands[i].inode));
    int status = list.failed ? -ENOMEM : view_take(fs, &request, out);
    for (size_t i = 0; i < request.operand_count; i++) {
        struct inode *inode = request.operands[i].inode;
        if (!status && (*out)->entries[i].error == -ESTALE)
            folder_keep(inode, 0, true, false);
        fs_forget(fs, inode, 1);
    }
    buf_free(&list);
    return status;
}
