#include "stats/options.h"

#include <errno.h>

#include "base/clock.h"
#include "base/size.h"

#define MIN_INTERVAL (100 * MILLISECOND)
#define MAX_INTERVAL (3600 * SECOND)

static const struct option_spec no_options[] = {COMMON_OPTIONS};

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct report_options *options = report_options(request);
    if (key == 'h')
        options->human = true;
    else if (duration_parse(value, &options->interval, error) || options->interval < MIN_INTERVAL ||
             options->interval > MAX_INTERVAL)
        return error_set(error, -EINVAL,
                         "bad interval '%.100s': give a time from 100ms to 1h, such as 2 or 0.5s",
                         value);
    return 0;
}

static int finish_stats(struct request *request, struct error *error)
{
    if (request->json && report_options(request)->human)
        return error_set(error, -EINVAL, "JSON has exact numbers: leave out -h or --json");
    return 0;
}

const struct operation operation_stats = {
    .name = "stats",
    .synopsis = "[OPTION]... [MOUNT]",
    .summary = "print the figures of a volume",
    .options = (const struct option_spec[]){{'h', "human-readable", NULL,
                                             "print sizes and times as in 1.5G and 5m ago"},
                                            COMMON_OPTIONS},
    .options_bytes = sizeof(struct report_options),
    .apply = apply,
    .finish = finish_stats,
    .single_path = true,
    .failure_status = 1,
};

const struct operation operation_top = {
    .name = "top",
    .synopsis = "[OPTION]... [MOUNT]",
    .summary = "watch space, device memory, link traffic and jobs; q quits",
    .options =
        (const struct option_spec[]){{'d', "interval", "TIME", "between samples; 1s by default"},
                                     COMMON_OPTIONS},
    .options_bytes = sizeof(struct report_options),
    .apply = apply,
    .single_path = true,
    .failure_status = 1,
};

const struct operation operation_jobs = {
    .name = "jobs",
    .synopsis = "[MOUNT]",
    .summary = "list your running and kept jobs, with their progress",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

const struct operation operation_mappings = {
    .name = "mappings",
    .synopsis = "[MOUNT]",
    .summary = "list the files whose device memory programs have mapped",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};
