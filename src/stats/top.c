/*
 * The top job, from whose answers vramctl draws. An answer has the figures of `stats`, and then
 * these in the same form:
 *
 *   sampled_at_ns                    the daemon's clock_now(), for working out rates
 *   device_N_limit_WAY               the link's speed in bytes a second, once it is measured;
 *                                    WAY is to_device or from_device
 *   device_N_limit_disturbed_WAY     1 if other work shared the link during the measurement
 *   job_N_operation, _uid, _done_bytes, _total_bytes, _elapsed_ms
 *                                    the oldest running jobs that the caller may see
 *   job_N_id_hex                     a background job's ID, in hexadecimal as it may hold any byte
 *   running_jobs                     how many the caller may see, listed or not
 *   mapping_N_pid, _uid, _bytes, _program_hex, _path_hex
 *                                    the oldest GPU mappings that the caller may see; a long path
 *                                    keeps only its end
 *   visible_mappings                 how many the caller may see, listed or not
 *   device_N_map_bytes               the memory that the map covers
 *   device_N_map_USE                 for each cell of the map, how many of its chunks have that
 *                                    use; USE is free, raw, small or packed
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "job/registry.h"
#include "stats/mappings.h"
#include "stats/options.h"
#include "stats/stats.h"

static void print_number(struct job *job, const char *key, uint64_t number)
{
    stats_print_figure(&(struct figure){key, .number = number}, job->request.json, &job->document);
}

static void print_indexed(struct job *job, const char *group, unsigned index, struct figure figure)
{
    stats_print_indexed(group, index, figure, job->request.json, &job->document);
}

static void print_limits(struct job *job, unsigned card)
{
    const struct link_limit *in = &job->jobs->link.limits[card][LINK_TO_DEVICE];
    const struct link_limit *out = &job->jobs->link.limits[card][LINK_FROM_DEVICE];
    const struct figure figures[] = {
        {"limit_to_device", .number = in->bytes_per_second},
        {"limit_disturbed_to_device", .number = in->disturbed},
        {"limit_from_device", .number = out->bytes_per_second},
        {"limit_disturbed_from_device", .number = out->disturbed},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        print_indexed(job, "device", card, figures[i]);
}

struct listing {
    struct job *job;
    unsigned count;
};

struct hex_name {
    char text[2 * NAME_MAX + 1];
};

/* Encodes the last NAME_MAX bytes of a name, which may be NULL. */
static struct hex_name hex_of(const char *name)
{
    struct hex_name hex = {""};
    name = name ? name + sub_or_zero(strlen(name), NAME_MAX) : "";
    for (size_t i = 0; name[i]; i++)
        snprintf(hex.text + 2 * i, sizeof hex.text - 2 * i, "%02x", (unsigned char)name[i]);
    return hex;
}

static void print_job(const struct job *other, void *context)
{
    struct listing *listing = context;
    if (other->state >= JOB_DONE || other->request.operation == &operation_top ||
        !registry_may_see(listing->job, other))
        return;
    unsigned index = listing->count++;
    if (index >= TOP_MAX_JOBS)
        return;
    struct hex_name id = hex_of(other->name);
    struct ctl_progress progress = job_progress(other);
    const struct figure figures[] = {
        {"operation", .text = other->request.operation->name},
        {"id_hex", .text = id.text},
        {"uid", .number = other->caller.uid},
        {"done_bytes", .number = progress.done_bytes},
        {"total_bytes", .number = progress.total_bytes},
        {"elapsed_ms", .number = (clock_now() - other->started) / MILLISECOND},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        print_indexed(listing->job, "job", index, figures[i]);
}

static void print_mapping(const struct gpu_mapping *mapping, void *context)
{
    struct listing *listing = context;
    if (!mappings_may_see(listing->job, mapping))
        return;
    unsigned index = listing->count++;
    if (index >= TOP_MAX_MAPPINGS)
        return;
    struct hex_name program = hex_of(mapping->mapper.program), path = hex_of(mapping->path);
    const struct figure figures[] = {
        {"pid", .number = (uint64_t)mapping->mapper.pid},
        {"uid", .number = mapping->mapper.uid},
        {"bytes", .number = mapping->size},
        {"program_hex", .text = program.text},
        {"path_hex", .text = path.text},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        print_indexed(listing->job, "mapping", index, figures[i]);
}

static int print_map(struct job *job, unsigned card)
{
    static const char *const keys[MEMORY_USES] = {
        [MEMORY_FREE] = "map_free",
        [MEMORY_RAW] = "map_raw",
        [MEMORY_SMALL] = "map_small",
        [MEMORY_COMPRESSED] = "map_packed",
    };
    struct memory_map *map = malloc(sizeof *map);
    if (!map)
        return -ENOMEM;
    store_map_memory(job->store, card, map);
    print_indexed(job, "device", card, (struct figure){"map_bytes", .number = map->bytes});
    struct buf counts = {0};
    for (size_t use = 0; use < MEMORY_USES; use++) {
        buf_truncate(&counts, 0);
        for (size_t cell = 0; cell < map->cell_count; cell++) {
            if (cell)
                buf_add_char(&counts, ' ');
            buf_add_number(&counts, map->cells[cell].chunks[use]);
        }
        print_indexed(job, "device", card, (struct figure){keys[use], .text = buf_string(&counts)});
    }
    int status = counts.failed ? -ENOMEM : 0;
    buf_free(&counts);
    free(map);
    return status;
}

static int run(struct job *job)
{
    int status = link_measure_once(&job->jobs->link, job);
    if (status)
        return status;
    stats_print_figures(job->jobs, job->caller.uid, job->request.json, &job->document);
    print_number(job, "sampled_at_ns", clock_now());
    unsigned cards = device_card_count(job->device);
    for (unsigned i = 0; job->jobs->link.measured && i < cards; i++)
        print_limits(job, i);
    struct listing listing = {.job = job};
    registry_visit(job->jobs, print_job, &listing);
    print_number(job, "running_jobs", listing.count);
    listing.count = 0;
    gpu_mappings_visit(job->fs, print_mapping, &listing);
    print_number(job, "visible_mappings", listing.count);
    /* A map shows how large other users' files are, and how well they compress. */
    for (unsigned i = 0; !status && job->privileged && i < cards; i++)
        status = print_map(job, i);
    return status;
}

const struct job_type job_top = {.run = run};
