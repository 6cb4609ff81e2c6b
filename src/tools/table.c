#include "tools/table.h"

#include <string.h>

#define DECLARE_OPERATION(name) extern const struct operation operation_##name;
OPERATIONS(DECLARE_OPERATION)

#define LIST_OPERATION(name) &operation_##name,
const struct operation *const operations[OPERATION_COUNT] = {OPERATIONS(LIST_OPERATION)};

const struct operation *operation_find(const char *name)
{
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        if (!strcmp(name, operations[i]->name))
            return operations[i];
    return NULL;
}
