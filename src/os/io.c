#include "os/io.h"

#include <errno.h>
#include <unistd.h>

#define READ_BYTES (128 * KIB)

ssize_t io_transfer_at(int fd, bool writes, void *data, size_t length, uint64_t offset)
{
    size_t done = 0;
    for (ssize_t count = 1; count && done < length; done += (size_t)count) {
        char *at = (char *)data + done;
        off_t place = (off_t)(offset + done);
        count = TEMP_FAILURE_RETRY(writes ? pwrite(fd, at, length - done, place)
                                          : pread(fd, at, length - done, place));
        if (count < 0)
            return -errno;
    }
    return (ssize_t)done;
}

int io_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, length - done));
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

int io_read_all(int fd, size_t limit, struct buf *bytes)
{
    for (;;) {
        size_t length = bytes->length;
        char *room = buf_extend(bytes, READ_BYTES);
        if (!room)
            return -ENOMEM;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, READ_BYTES));
        buf_truncate(bytes, length + (got > 0 ? (size_t)got : 0));
        if (got < 0)
            return -errno;
        if (bytes->length > limit)
            return -EFBIG;
        if (!got)
            return 0;
    }
}
