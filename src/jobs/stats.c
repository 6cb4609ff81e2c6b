#include "jobs/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jobs/image.h"
#include "jobs/registry.h"

struct figure {
    const char *key;
    const char *text; /* NULL for a number */
    uint64_t number;
};

/* A path may hold any byte, and must not pass for further lines. */
static void print_text_line(const struct figure *figure, struct buf *out)
{
    buf_printf(out, "%s ", figure->key);
    for (const char *at = figure->text; *at; at++)
        buf_add(out, (unsigned char)*at < ' ' ? "?" : at, 1);
    buf_add_char(out, '\n');
}

static void print_figure(const struct figure *figure, bool json, struct document *document)
{
    if (json && figure->text)
        document_string(document, figure->key, figure->text);
    else if (json)
        document_number(document, figure->key, figure->number);
    else if (figure->text)
        print_text_line(figure, document->out);
    else
        buf_printf(document->out, "%s %" PRIu64 "\n", figure->key, figure->number);
}

static void print_member(struct device *device, unsigned member, uint64_t used_bytes, bool json,
                         struct document *document)
{
    const struct device_info *info = device_member_info(device, member);
    struct device_stats stats = device_member_stats(device, member);
    const struct figure figures[] = {
        {"name", .text = info->name},
        {"type", .text = info->gpu ? "gpu" : "cpu"},
        {"used_bytes", .number = used_bytes},
        {"reserved_bytes", .number = stats.reserved_bytes},
        {"bytes_to_device", .number = stats.bytes_to_device},
        {"bytes_from_device", .number = stats.bytes_from_device},
        {"kernel_launches", .number = stats.kernel_launches},
        {"errors", .number = stats.errors},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
        char key[48];
        snprintf(key, sizeof key, "device_%u_%s", member, figures[i].key);
        print_figure(&(struct figure){key, figures[i].text, figures[i].number}, json, document);
    }
}

/* Anybody may read these, so the error is only its kind: the whole message may name a file. */
static void print_image(struct image *image, bool json, struct document *document)
{
    struct image_report report = image_report(image);
    const struct figure figures[] = {
        {"image", .text = image->path},
        {"image_saves", .number = report.saves},
        {"image_saved_at", .number = report.saved_at},
        {"image_error", .text = report.status ? strerror(-report.status) : "none"},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        print_figure(&figures[i], json, document);
}

static void print_figures(struct jobs *jobs, bool json, struct document *document)
{
    struct fs *fs = jobs->fs;
    struct device *device = store_device(fs_store(fs));
    const struct device_info *info = device_info(device);
    struct fs_usage usage = fs_usage(fs);
    struct device_stats stats = device_stats(device);
    const struct figure figures[] = {
        {"version", .text = VRAMFS_VERSION},
        {"device", .text = info->name},
        {"device_type", .text = info->gpu ? "gpu" : "cpu"},
        {"pid", .number = (uint64_t)getpid()},
        {"state", .text = stats.lost ? "lost" : "ok"},
        {"total_bytes", .number = usage.store.total_bytes},
        {"used_bytes", .number = usage.store.used_bytes},
        {"free_bytes", .number = sub_or_zero(usage.store.total_bytes, usage.store.used_bytes)},
        {"logical_bytes", .number = usage.logical_bytes},
        {"compress", .text = usage.store.features.compress ? "on" : "off"},
        {"dedup", .text = usage.store.features.dedup ? "on" : "off"},
        {"compress_saved_bytes", .number = usage.store.savings.compress},
        {"dedup_saved_bytes", .number = usage.store.savings.dedup},
        {"zero_saved_bytes", .number = usage.store.savings.zeros},
        {"unsettled_bytes", .number = usage.store.unsettled_bytes},
        {"stranded_bytes", .number = usage.store.stranded_bytes},
        {"inodes", .number = usage.inodes},
        {"max_inodes", .number = usage.max_inodes},
        {"metadata_bytes", .number = usage.metadata_bytes},
        {"max_metadata_bytes", .number = usage.max_metadata_bytes},
        {"reserved_bytes", .number = stats.reserved_bytes},
        {"arenas", .number = stats.arenas},
        {"slabs", .number = stats.slabs},
        {"bytes_to_device", .number = stats.bytes_to_device},
        {"bytes_from_device", .number = stats.bytes_from_device},
        {"kernel_launches", .number = stats.kernel_launches},
        {"device_errors", .number = stats.errors},
        {"elastic", .text = device_sizing(device).elastic ? "on" : "off"},
        {"devices", .number = device_members(device)},
    };
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        print_figure(&figures[i], json, document);
    for (unsigned i = 0; i < device_members(device); i++)
        print_member(device, i, usage.store.member_used_bytes[i], json, document);
    if (jobs->image)
        print_image(jobs->image, json, document);
}

void stats_print(struct jobs *jobs, bool json, struct buf *out)
{
    struct document document = {.out = out};
    if (json)
        document_open_object(&document, NULL);
    print_figures(jobs, json, &document);
    document_close_to(&document, 0);
}

static int run(struct job *job)
{
    print_figures(job->jobs, job->request.json, &job->document);
    return 0;
}

const struct job_type job_stats = {.run = run};
