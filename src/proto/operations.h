/* Shared by the files that define operations. */
#pragma once

#include "proto/request.h"

#define DECLARE_OPERATION(id, name) extern const struct operation operation_##name;
REQUEST_OPERATIONS(DECLARE_OPERATION)
#undef DECLARE_OPERATION

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_HELP,
};

/* Ends every table of options. */
/* clang-format off */
#define COMMON_OPTIONS                                                                             \
    {OPTION_JSON, "json", NULL, "print one JSON document"},                                        \
    {OPTION_HELP, "help", NULL, "print this help"},                                                \
    {0}
/* clang-format on */
