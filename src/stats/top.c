/* The top job: one sample of the volume, from which vramctl draws. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "image/image.h"
#include "job/registry.h"
#include "stats/options.h"
#include "stats/sample.h"
#include "stats/stats.h"

_Static_assert(DEVICE_MAX_CARDS <= SAMPLE_DEVICES, "every card must fit");

struct listing {
    const struct job *job;
    struct sample *sample;
};

static void list_job(const struct job *other, void *context)
{
    const struct listing *listing = context;
    struct sample *sample = listing->sample;
    if (other->state >= JOB_DONE || other->request.operation == &operation_top ||
        !registry_may_see(listing->job, other) || sample->running++ >= SAMPLE_JOBS)
        return;
    struct sample_job *row = &sample->jobs[sample->job_count++];
    snprintf(row->operation, sizeof row->operation, "%s", other->request.operation->name);
    snprintf(row->id, sizeof row->id, "%s", other->name ? other->name : "");
    row->uid = other->caller.uid;
    row->progress = job_progress(other);
    row->elapsed = clock_now() - other->started;
}

/* Field by field, so that no padding of the daemon's reaches the caller. */
static void sample_device(struct job *job, unsigned card, struct sample_device *out)
{
    const struct device_info *info = device_card_info(job->device, card);
    const struct link_meter *meter = &job->jobs->link;
    struct device_stats stats = stats_card_for(job->jobs, job->caller.uid, card);
    snprintf(out->name, sizeof out->name, "%s", info->name);
    out->gpu = info->gpu;
    out->traffic[LINK_TO_DEVICE] = stats.bytes_to_device;
    out->traffic[LINK_FROM_DEVICE] = stats.bytes_from_device;
    for (size_t way = 0; meter->measured && way < LINK_DIRECTIONS; way++) {
        out->limits[way].bytes_per_second = meter->limits[card][way].bytes_per_second;
        out->limits[way].disturbed = meter->limits[card][way].disturbed;
    }
}

static void sample_image(struct image *image, struct sample_image *out)
{
    struct image_report report = image_report(image);
    out->present = true;
    out->error = -report.status;
    out->saved_at = report.saved_at;
}

static void sample_volume(struct job *job, struct sample *sample)
{
    struct fs_usage usage = stats_usage_for(job->jobs, job->caller.uid);
    sample->time = clock_now();
    sample->pid = (uint32_t)getpid();
    sample->lost = device_stats(job->device).lost;
    sample->total_bytes = usage.store.total_bytes;
    sample->used_bytes = usage.store.used_bytes;
    sample->logical_bytes = usage.logical_bytes;
    sample->inodes = usage.inodes;
    sample->compress_saved_bytes = usage.store.savings.compress;
    sample->dedup_saved_bytes = usage.store.savings.dedup;
    sample->zero_saved_bytes = usage.store.savings.zeros;
    for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++)
        sample->requests[kind] = tally_sum(kind);
    sample->device_count = device_card_count(job->device);
    for (unsigned i = 0; i < sample->device_count; i++) {
        sample->devices[i].used_bytes = usage.store.card_used_bytes[i];
        sample_device(job, i, &sample->devices[i]);
    }
}

static int run(struct job *job)
{
    int status = link_measure_once(&job->jobs->link, job);
    if (status)
        return status;
    struct sample *sample = calloc(1, sizeof *sample);
    if (!sample)
        return -ENOMEM;
    sample_volume(job, sample);
    if (jobs_image(job->jobs))
        sample_image(jobs_image(job->jobs), &sample->image);
    registry_visit(job->jobs, list_job, &(struct listing){job, sample});
    /* The map shows how large others' files are, and how well they compress. */
    sample->mapped = job->privileged;
    for (unsigned i = 0; sample->mapped && i < sample->device_count; i++)
        store_map_memory(job->store, i, &sample->devices[i].map);
    status = buf_add(&job->out, sample, sample_bytes(sample->device_count)) ? 0 : -ENOMEM;
    free(sample);
    return status;
}

const struct job_type job_top = {.run = run};
