#include "cmd/vramctl/attachments.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/io.h"

static int read_path(const char *path, size_t limit, struct buf *bytes)
{
    if (!strcmp(path, "-"))
        return io_read_all(STDIN_FILENO, limit, bytes);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int status = io_read_all(fd, limit, bytes);
    close(fd);
    return status;
}

static int load(void *context, const char *path, size_t limit, struct buf *contents)
{
    struct ctl_message *message = context;
    struct buf bytes = {0};
    int status = read_path(path, limit, &bytes);
    struct attachment attachment = {bytes.data, bytes.length};
    if (!status && !(buf_add(contents, bytes.data, bytes.length) &&
                     BUF_PUSH(&message->attachments, attachment)))
        status = -ENOMEM;
    if (status)
        buf_free(&bytes);
    return status;
}

struct request_loader attachments_loader(struct ctl_message *message)
{
    return (struct request_loader){load, message};
}

void attachments_free(struct ctl_message *message)
{
    for (size_t i = 0; i < BUF_COUNT(&message->attachments, struct attachment); i++)
        free((void *)BUF_ITEMS(&message->attachments, struct attachment)[i].data);
    buf_free(&message->attachments);
}
