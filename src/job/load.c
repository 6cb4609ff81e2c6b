#include "job/load.h"

#include <errno.h>
#include <string.h>

#include "fs/view.h"

static int take_attachment(void *context, const char *path, size_t limit, struct buf *contents)
{
    (void)path;
    struct job_loader *loader = context;
    const struct buf *attachments = loader->order->attachments;
    if (loader->taken == BUF_COUNT(attachments, struct attachment))
        return -EBADMSG;
    struct attachment attachment = BUF_ITEMS(attachments, struct attachment)[loader->taken++];
    if (attachment.length > limit)
        return -EFBIG;
    return buf_add(contents, attachment.data, attachment.length) ? 0 : -ENOMEM;
}

static int read_file(struct store *store, const struct store_file *file, struct buf *contents)
{
    char *bytes = buf_extend(contents, file->size);
    if (!bytes)
        return -ENOMEM;
    struct device_wait wait = {0};
    store_read(store, file, 0, bytes, file->size, &wait);
    return device_wait(store_device(store), &wait);
}

static int read_volume(void *context, const char *path, size_t limit, struct buf *contents)
{
    struct job_loader *loader = context;
    if (!strcmp(path, "-"))
        return -ENOSTR;
    struct view_operand operand = {.path = path, .name = ""};
    struct view_request request = {loader->order->caller, &operand, .operand_count = 1};
    struct view *view;
    int status = view_take(loader->fs, &request, &view);
    if (status)
        return status;
    const struct view_entry *entry = view->entries;
    status = entry->file.size > limit ? -EFBIG : entry->error;
    if (!status)
        status = read_file(fs_store(loader->fs), &entry->file, contents);
    view_release(view);
    return status;
}

void job_loader_init(struct job_loader *loader, struct fs *fs, const struct job_order *order)
{
    *loader = (struct job_loader){
        .loader = {order->attachments ? take_attachment : read_volume, loader},
        .fs = fs,
        .order = order,
    };
}
