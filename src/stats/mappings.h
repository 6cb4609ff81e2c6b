/* Reports on GPU mappings; see fs/gpu_mapping.h. */
#pragma once

#include "fs/gpu_mapping.h"
#include "job/job.h"

/* A mapping names a file and a process, so only its own user sees it, beside a privileged one. */
static inline bool mappings_may_see(const struct job *job, const struct gpu_mapping *mapping)
{
    return job->privileged || mapping->mapper.uid == job->caller.uid;
}
