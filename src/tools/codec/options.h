/* The options of encode and decode. */
#pragma once

#include <stdint.h>

#include "proto/request.h"

enum codec {
    CODEC_BASE64,
    CODEC_HEX,
};

struct codec_options {
    enum codec codec;
    uint64_t columns; /* of a line; 0 for no lines */
};

const char *codec_name(enum codec codec);

extern const struct operation operation_encode, operation_decode;

static inline struct codec_options *codec_options(const struct request *request)
{
    return request->options;
}
