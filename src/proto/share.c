#include "proto/share.h"

#include <errno.h>
#include <string.h>

int share_check_range(struct share_range range, uint64_t memory_bytes)
{
    if (range.memory_offset > memory_bytes || range.length > memory_bytes - range.memory_offset)
        return -ERANGE;
    return range.file_offset > INT64_MAX || range.length > INT64_MAX - range.file_offset ? -EFBIG
                                                                                         : 0;
}

int share_decode(const void *data, size_t length, struct share_transfer *transfer)
{
    size_t count = sub_or_zero(length, share_transfer_bytes(0)) / sizeof(struct share_range);
    if (count > SHARE_RANGES || length != share_transfer_bytes(count))
        return -EBADMSG;
    memcpy(transfer, data, length);
    return (int)count;
}

int share_check_ranges(const struct share_range *ranges, size_t count, uint64_t memory_bytes,
                       uint64_t most_bytes)
{
    for (size_t i = 0; i < count; most_bytes -= ranges[i++].length) {
        int status = share_check_range(ranges[i], memory_bytes);
        if (status || ranges[i].length > most_bytes)
            return status ? status : -E2BIG;
    }
    return 0;
}
