/* The input is a Deflate64 stream. */
#include <errno.h>
#include <zlib.h>

#include "format/deflate64.h"
#include "fuzz.h"

#define MOST_OUTPUT (2 * MIB)

struct run {
    const uint8_t *input;
    size_t left, step;
    uint64_t bytes, crc;
    int status;
};

static ssize_t give(void *context, const void **data)
{
    struct run *run = context;
    size_t length = min_u64(run->step, run->left);
    *data = run->input;
    run->input += length;
    run->left -= length;
    return (ssize_t)length;
}

static int take(void *context, const void *data, size_t length)
{
    struct run *run = context;
    REQUIRE(length && run->bytes <= MOST_OUTPUT);
    run->crc = crc32_z(run->crc, data, length);
    return (run->bytes += length) > MOST_OUTPUT ? -ENOSPC : 0;
}

static struct run decompress(const uint8_t *data, size_t size, size_t step)
{
    struct run run = {.input = data, .left = size, .step = step};
    run.status = deflate64_decompress(&(struct deflate64_io){give, take, &run});
    REQUIRE(!run.status || run.status == (run.bytes > MOST_OUTPUT ? -ENOSPC : -EILSEQ));
    return run;
}

/* The portions in which the input comes must not matter. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct run whole = decompress(data, size, size), parts = decompress(data, size, 1 + size % 4);
    REQUIRE(whole.status == parts.status && whole.bytes == parts.bytes && whole.crc == parts.crc);
    return 0;
}
