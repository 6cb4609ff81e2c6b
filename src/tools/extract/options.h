/* The options of extract. Its directory is the request's `output`, unless it makes no files. */
#pragma once

#include "proto/request.h"
#include "tools/extract/selection.h"

struct extract_options {
    bool made_directory; /* the directory did not exist before, so the archive may set its mode */
    struct selection_rules rules;
};

extern const struct operation operation_extract;

static inline struct extract_options *extract_options(const struct request *request)
{
    return request->options;
}
