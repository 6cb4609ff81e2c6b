/*
 * Reads the headers of a v7, ustar, pax or GNU tar stream, from bytes that arrive in any portions.
 * It never needs the bodies, so they can stay on the device. All zeros is a reader at the start.
 *
 *     while ((event = tar_feed(&reader, bytes from reader.position on, ...)) != TAR_END) ...
 */
#pragma once

#include "base/log.h"
#include "format/member.h"
#include "format/tar_block.h"

/*
 * Limits that bound the reader's memory: on one extended header, and on the runs of a sparse file.
 */
#define TAR_MAX_HEADER_BYTES (64 * MIB)
#define TAR_MAX_RUNS ((uint64_t)1 << 22)

enum tar_event {
    TAR_MORE,   /* all the bytes were taken */
    TAR_GLOBAL, /* a global pax header was read; see tar_global() */
    TAR_MEMBER, /* a member's headers were read; see `member` and `body` */
    TAR_END,    /* two blocks of zeros; for input that ends sooner, see tar_may_end() */
};

struct tar_reader {
    /* Ignore the two limits above: an image must give back all that its volume held. */
    bool unlimited;
    /* The stream offset of the next byte to feed; it jumps over bodies and padding. */
    uint64_t position;

    /*
     * Valid after TAR_MEMBER, until the next tar_feed(). The data of the member's runs lies end to
     * end in the stream, from offset `body` on.
     */
    struct member member;
    uint64_t body, body_length;

    /* Private. */
    int state;
    char kind; /* the type flag of the extended header that is being collected */
    uint64_t wanted;
    struct buf part, local, global, long_name, long_link;
    struct {
        uint64_t numbers_left, number, offset, end, total;
        bool counted, has_digit;
    } map;
};

/*
 * `data` holds the stream from `position` on. Consumes it up to the next enum tar_event, and
 * returns that event. Fails with -EBADMSG for damage, -ENOTSUP for what is valid but left to
 * libarchive (GNU's older sparse formats, ACLs that give names without IDs), or -ENOMEM. After a
 * failure or TAR_END, only tar_reader_free() is allowed.
 */
int tar_feed(struct tar_reader *reader, const void *data, size_t length, struct error *error);

/*
 * Whether a stream of `size` bytes, all of which have been fed, lacks nothing but some or all of
 * its end marker. GNU tar accepts that, and some programs write it.
 */
bool tar_may_end(const struct tar_reader *reader, uint64_t size);

/* The value that global pax headers have so far given to `key`, until the next feed; or NULL. */
const char *tar_global(const struct tar_reader *reader, const char *key);

void tar_reader_free(struct tar_reader *reader);

/*
 * Whether a block has a valid header checksum. The magic is not checked: the oldest tars have none.
 */
bool tar_is_header(const void *block);

bool tar_is_zeros(const void *data, size_t length);
