/* The resize job: changes the size of the mounted volume. */
#include <errno.h>

#include "job/registry.h"
#include "tools/volume/options.h"

static int prepare(struct job *job, struct error *error)
{
    if (jobs_may_manage(job->jobs, job->caller.uid))
        return 0;
    return error_set(error, -EPERM, "only root and the volume's owner may resize it");
}

/*
 * Warns if a volume that has shrunk still holds more device memory than its size. That does not
 * apply to an elastic volume, which holds only what its files need.
 */
static void warn_if_held(struct job *job, uint64_t size, uint64_t freed)
{
    struct device_sizing sizing = device_sizing(job->device);
    uint64_t held = sub_or_zero(device_capacity(job->device), sizing.spare_bytes);
    if (sizing.elastic || held <= size)
        return;
    job_complain(job,
                 "warning: the size is now %s, but %s device memory was freed: this volume "
                 "keeps room for %s until it is unmounted; one with --elastic gives memory back",
                 size_format(size).text, freed ? "not all the spare" : "no",
                 size_format(held).text);
}

static int run(struct job *job)
{
    uint64_t bytes =
        size_spec_resolve(*resize_size(&job->request), device_info(job->device)->memory);
    uint64_t old_size = store_usage(job->store).total_bytes;
    uint64_t old_capacity = device_capacity(job->device);
    int status = fs_resize(job->fs, round_up(bytes, CHUNK_BYTES), &job->failure);
    if (status)
        return status;
    uint64_t size = store_usage(job->store).total_bytes;
    uint64_t freed = sub_or_zero(old_capacity, device_capacity(job->device));
    if (size < old_size)
        warn_if_held(job, size, freed);
    if (job->request.json) {
        document_number(&job->document, "total_bytes", size);
        document_number(&job->document, "freed_bytes", freed);
    }
    return 0;
}

const struct job_type job_resize = {.prepare = prepare, .run = run};
