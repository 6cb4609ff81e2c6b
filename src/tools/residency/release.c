/* The release and reclaim jobs. */
#include <string.h>

#include "fs/gpu_mapping.h"
#include "job/registry.h"
#include "text/json.h"
#include "tools/residency/options.h"

static int prepare(struct job *job, struct error *error)
{
    if (!jobs_may_manage(job->jobs, job->caller.uid))
        return error_set(error, -EPERM, "only root and the volume's owner may %s its memory",
                         job->request.operation->name);
    /* Even a folder of their own would put the files of others on a disk that they control. */
    if (residency_options(&job->request)->spill && !job->privileged)
        return error_set(error, -EPERM,
                         "only root and the user who mounted the volume may choose the folder: "
                         "leave out --spill");
    return 0;
}

static uint64_t held_bytes(const struct job *job)
{
    return device_stats(job->device).reserved_bytes;
}

static void print_figures(struct job *job, const char *key, uint64_t change)
{
    struct store_residency_usage usage = store_usage(job->store).residency;
    document_number(&job->document, key, change);
    document_number(&job->document, "reserved_bytes", held_bytes(job));
    document_number(&job->document, "resident_limit_bytes", usage.limit_bytes);
    document_number(&job->document, "spilled_bytes",
                    job->privileged ? usage.spilled_bytes : round_down(usage.spilled_bytes, MIB));
}

/* Another user chose the two names, and they must not send escape codes to a terminal. */
static void name_mapping(const struct gpu_mapping *mapping, void *context)
{
    struct job *job = context;
    if (!job->privileged && mapping->mapper.uid != job->caller.uid)
        return;
    if (job->request.json) {
        document_open_object(&job->document, NULL);
        document_string(&job->document, "path", mapping->path);
        document_number(&job->document, "bytes", mapping->size);
        document_number(&job->document, "pid", (uint64_t)mapping->mapper.pid);
        document_string(&job->document, "program", mapping->mapper.program);
        document_close(&job->document);
        return;
    }
    buf_printf(&job->out, "%s stays, because ", size_format(mapping->size).text);
    json_add_escaped(&job->out, mapping->mapper.program, strlen(mapping->mapper.program));
    buf_printf(&job->out, " (process %d) has mapped ", mapping->mapper.pid);
    json_add_escaped(&job->out, mapping->path, strlen(mapping->path));
    buf_add_char(&job->out, '\n');
}

static int run_release(struct job *job)
{
    const struct residency_options *options = residency_options(&job->request);
    uint64_t bytes = size_spec_given(options->size)
                         ? size_spec_resolve(options->size, device_info(job->device)->memory)
                         : UINT64_MAX;
    uint64_t before = held_bytes(job);
    struct store_progress progress = job_store_progress(job);
    int status = fs_release(job->fs, (struct store_release){bytes, options->spill, options->sleep},
                            &progress, &job->failure);
    if (status)
        return status;
    uint64_t freed = sub_or_zero(before, held_bytes(job));
    struct store_usage usage = store_usage(job->store);
    if (job->request.json) {
        print_figures(job, "freed_bytes", freed);
        document_open_array(&job->document, "mapped");
    } else {
        buf_printf(&job->out, "Freed %s of device memory; the volume holds %s.\n",
                   size_format(freed).text, size_format(held_bytes(job)).text);
    }
    if (usage.exports.bytes > usage.residency.limit_bytes)
        gpu_mappings_visit(job->fs, name_mapping, job);
    if (job->request.json)
        document_close(&job->document);
    if (usage.residency.resident_bytes <= max_u64(usage.residency.limit_bytes, usage.exports.bytes))
        return 0;
    return error_set(&job->failure, -EIO,
                     "some chunks cannot be read from the device, so their memory stays: delete "
                     "the files that give EIO");
}

const struct job_type job_release = {.prepare = prepare, .run = run_release};

static int run_reclaim(struct job *job)
{
    uint64_t before = held_bytes(job);
    struct store_progress progress = job_store_progress(job);
    int status =
        fs_reclaim(job->fs, residency_options(&job->request)->sleep, &progress, &job->failure);
    uint64_t taken = sub_or_zero(held_bytes(job), before);
    if (job->request.json)
        print_figures(job, "taken_bytes", taken);
    else if (!status)
        buf_printf(&job->out, "Took %s of device memory; the volume holds %s.\n",
                   size_format(taken).text, size_format(held_bytes(job)).text);
    return status;
}

const struct job_type job_reclaim = {.prepare = prepare, .run = run_reclaim};
