/* What encode and decode are asked. */
#pragma once

#include <stdint.h>

enum codec {
    CODEC_BASE64,
    CODEC_HEX,
};

struct codec_options {
    enum codec codec;
    uint64_t columns; /* of a line; 0 for no lines */
};

const char *codec_name(enum codec codec);
