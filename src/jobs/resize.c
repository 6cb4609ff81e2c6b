/* The resize job. */
#include <errno.h>

#include "jobs/job.h"

static int prepare(struct job *job, struct error *error)
{
    if (job->privileged)
        return 0;
    return error_set(error, -EPERM, "only root and the user who mounted the volume may resize it");
}

static int run(struct job *job)
{
    uint64_t bytes = size_spec_resolve(job->request.size, device_info(job->device)->memory);
    int status = fs_resize(job->fs, round_up(bytes, CHUNK_BYTES), &job->failure);
    if (!status && job->request.json)
        document_number(&job->document, "total_bytes", fs_usage(job->fs).store.total_bytes);
    return status;
}

const struct job_type job_resize = {.prepare = prepare, .run = run};
