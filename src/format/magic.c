#include "format/magic.h"

#include <string.h>

#define HAS_AT(offset, magic)                                                                      \
    (length >= (offset) + sizeof(magic) - 1 && !memcmp(bytes + (offset), magic, sizeof(magic) - 1))

const char *magic_compressor(const char *bytes, size_t length)
{
    if (HAS_AT(0, "\x1f\x8b"))
        return "gzip";
    /* LZ4 has the same skippable frames, but its program writes none. */
    if (HAS_AT(0, "\x28\xb5\x2f\xfd") || (HAS_AT(1, "\x2a\x4d\x18") && (*bytes & 0xf0) == 0x50))
        return "zstd";
    if (HAS_AT(0, "\x04\x22\x4d\x18") || HAS_AT(0, "\x02\x21\x4c\x18"))
        return "lz4";
    if (HAS_AT(0, "\3757zXZ\0"))
        return "xz";
    /* Text may start with "BZh", so the magic of the first block, or of the end, must follow. */
    if (HAS_AT(0, "BZh") && (HAS_AT(4, "1AY&SY") || HAS_AT(4, "\x17\x72\x45\x38\x50\x90")))
        return "bzip2";
    return NULL;
}
