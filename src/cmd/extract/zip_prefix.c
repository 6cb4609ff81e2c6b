/*
 * Scans the bytes before a zip. A zip that is cut off may end in a jar that it stores, and that
 * looks just like a zip behind a launcher. Only the prefix tells them apart, since it holds the
 * outer member's local header. The same goes for a zip inside a tar whose first header is damaged,
 * or that lies behind a script.
 */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/le.h"
#include "cmd/extract/zip.h"
#include "format/tar_reader.h"

#define HAS_DESCRIPTOR 0x08
#define LATEST_VERSION 63
#define LOOK_BYTES (ZIP_LOCAL_BYTES + PATH_MAX) /* the most that is examined at one position */

struct scan {
    uint64_t next;    /* the next offset to look at; it jumps over members */
    uint64_t unsized; /* the start of a member's data whose size comes after it; or 0 */
    bool has_members;
    bool in_tar; /* the last jump was over a tar's member */
};

/* Checks more than the signature, which a self-extracting launcher also has among its code. */
static bool is_local_header(const uint8_t *at, size_t length)
{
    if (length < ZIP_LOCAL_BYTES || memcmp(at, "PK\3\4", 4) != 0)
        return false;
    size_t name_bytes = le_get(at + 26, 2);
    return at[4] <= LATEST_VERSION && !at[9] && name_bytes &&
           name_bytes <= length - ZIP_LOCAL_BYTES && !memchr(at + ZIP_LOCAL_BYTES, 0, name_bytes);
}

static bool is_octal(char digit)
{
    return digit >= '0' && digit <= '7';
}

/*
 * Returns the size of the tar header at `at` plus its body, or 0 if there is no header. At an
 * `aligned` offset the magic is enough, since this may be the damaged header. Elsewhere the
 * checksum must be right, and is computed only if that field looks like one.
 */
static uint64_t tar_member_bytes(const uint8_t *at, size_t length, bool aligned)
{
    const struct tar_block *header = (const struct tar_block *)at;
    char size[sizeof header->size + 1] = "";
    if (length < TAR_BLOCK_BYTES || !is_octal(header->size[sizeof header->size - 2]))
        return 0;
    if (!(aligned && !memcmp(header->magic, "ustar", strlen("ustar"))) &&
        !(is_octal(header->checksum[5]) && memchr(header->checksum, 0, sizeof header->checksum) &&
          tar_is_header(at)))
        return 0;
    memcpy(size, header->size, sizeof header->size);
    return TAR_BLOCK_BYTES + strtoull(size, NULL, 8);
}

static void look_at(struct scan *scan, const uint8_t *at, size_t length)
{
    uint64_t position = scan->next++, bytes;
    if (scan->unsized) {
        if (length >= 12 && !memcmp(at, "PK\7\10", 4) &&
            le_get(at + 8, 4) == (uint32_t)(position - scan->unsized))
            scan->unsized = 0;
    } else if (is_local_header(at, min_u64(length, LOOK_BYTES))) {
        scan->has_members = true;
        scan->in_tar = false;
        scan->next = position + ZIP_LOCAL_BYTES + le_get(at + 26, 2) + le_get(at + 28, 2);
        if (at[6] & HAS_DESCRIPTOR)
            scan->unsized = scan->next;
        else
            scan->next += le_get(at + 18, 4);
    } else if ((bytes = tar_member_bytes(at, length, position % TAR_BLOCK_BYTES == 0))) {
        scan->in_tar = true;
        scan->next = position + bytes;
    }
}

/* ar (and so deb), rpm, xar and WARC are not read here, but may store a zip as it is. */
static bool starts_as_other_archive(struct input *input)
{
    static const char *const magics[] = {"!<arch>\n", "\xed\xab\xee\xdb", "xar!", "WARC/"};
    for (size_t i = 0; i < ARRAY_LEN(magics); i++)
        if (input_has_magic(input, 0, magics[i]))
            return true;
    return false;
}

int zip_prefix_check(struct input *input, uint64_t prefix, bool *has_members)
{
    struct scan scan = {0};
    uint8_t *bytes = (uint8_t *)input->plain;
    if (starts_as_other_archive(input))
        return -ENODATA;
    while (scan.next < prefix) {
        uint64_t start = scan.next, end = min_u64(start + INPUT_BYTES, prefix);
        int status = report_progress(input, 0);
        if (status || (status = input_read_at(input, start, bytes, end - start)))
            return status;
        while (scan.next < (end == prefix ? end : end - LOOK_BYTES))
            look_at(&scan, bytes + (scan.next - start), end - scan.next);
    }
    *has_members = scan.has_members;
    return scan.unsized || scan.next > prefix
               ? input_damaged(input,
                               scan.in_tar
                                   ? "the tar's first header is bad, or other bytes come before it"
                                   : "the zip's directory is missing")
               : 0;
}
