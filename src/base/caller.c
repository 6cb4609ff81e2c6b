#include "base/caller.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int caller_copy(struct caller *copy, const struct caller *caller)
{
    gid_t *groups = calloc(caller->group_count + 1, sizeof *groups);
    *copy = *caller;
    copy->groups = groups;
    copy->group_count = groups ? caller->group_count : 0;
    if (copy->group_count)
        memcpy(groups, caller->groups, caller->group_count * sizeof *groups);
    return groups ? 0 : -ENOMEM;
}

void caller_free(struct caller *copy)
{
    free((void *)copy->groups);
}

bool caller_in_group(const struct caller *caller, gid_t gid)
{
    bool found = caller->gid == gid;
    for (size_t i = 0; !found && i < caller->group_count; i++)
        found = caller->groups[i] == gid;
    return found;
}
