#include "stats/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/size.h"
#include "base/tally.h"
#include "fs/backing/folder.h"
#include "image/image.h"
#include "job/registry.h"
#include "os/swap_safety.h"
#include "stats/age.h"
#include "stats/options.h"

#define IMAGE_FIGURES 5

static struct figure gauge(const char *key, uint64_t number, const char *help)
{
    return (struct figure){key, .number = number, .help = help};
}

static struct figure counter(const char *key, uint64_t number, const char *help)
{
    return (struct figure){key, .number = number, .help = help, .counter = true};
}

uint64_t stats_bytes_for(const struct jobs *jobs, uid_t reader, uint64_t exact, uint64_t coarse)
{
    return jobs_privileged(jobs, reader) ? exact : round_down(coarse, MIB);
}

/* fs_usage(), with its counts of bytes as `reader` may see them. */
static struct fs_usage usage_for(const struct jobs *jobs, uid_t reader)
{
    struct fs_usage usage = fs_usage(jobs->fs);
    struct store_usage *store = &usage.store;
    uint64_t *const counts[] = {&store->used_bytes,
                                &store->stranded_bytes,
                                &store->unsettled_bytes,
                                &store->savings.compress,
                                &store->savings.dedup,
                                &store->savings.zeros,
                                &usage.lost_bytes,
                                &usage.metadata_bytes,
                                &store->exports.bytes,
                                &store->exports.held_bytes,
                                &store->exports.holders_bytes,
                                &store->residency.resident_bytes,
                                &store->residency.spilled_bytes,
                                &store->residency.kept_bytes};
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        *counts[i] = stats_bytes_for(jobs, reader, *counts[i], *counts[i]);
    for (uint64_t *used = store->card_used_bytes; used < store->card_used_bytes + DEVICE_MAX_CARDS;
         used++)
        *used = stats_bytes_for(jobs, reader, *used, *used);
    usage.logical_bytes =
        stats_bytes_for(jobs, reader, usage.logical_bytes, usage.coarse_logical_bytes);
    return usage;
}

static struct device_stats traffic_for(const struct jobs *jobs, uid_t reader,
                                       struct device_stats stats)
{
    stats.bytes_to_device =
        stats_bytes_for(jobs, reader, stats.bytes_to_device, stats.coarse_bytes_to_device);
    stats.bytes_from_device =
        stats_bytes_for(jobs, reader, stats.bytes_from_device, stats.coarse_bytes_from_device);
    return stats;
}

static void take_card(const struct device_info *info, struct device_stats stats,
                      uint64_t used_bytes, struct figure *out)
{
    const struct figure figures[] = {
        {"name", .text = info->name},
        {"type", .text = info->gpu ? "gpu" : "cpu"},
        gauge("used_bytes", used_bytes, "Device memory in use"),
        gauge("reserved_bytes", stats.reserved_bytes, "Device memory held from the driver"),
        counter("bytes_to_device", stats.bytes_to_device, "Traffic to the device"),
        counter("bytes_from_device", stats.bytes_from_device, "Traffic from the device"),
        counter("kernel_launches", stats.kernel_launches, "Kernels launched"),
        counter("errors", stats.errors, "Failed OpenCL calls"),
    };
    _Static_assert(ARRAY_LEN(figures) < STATS_CARD_FIGURES, "the list must fit");
    memcpy(out, figures, sizeof figures);
}

/* Anybody may read these, so the error is only its kind: the whole message may name a file. */
static void take_image(struct image *image, struct figure *out)
{
    struct image_report report = image_report(image);
    const struct figure figures[] = {
        {"image", .text = image->path},
        counter("image_saves", report.saves, "Images saved"),
        gauge("image_saved_at", report.saved_at, "When the image was written, in Unix time"),
        {"image_error", .text = report.status ? strerror(-report.status) : "none"},
        gauge("image_save_failed", report.status != 0, "1 if the last save of the image failed"),
    };
    _Static_assert(ARRAY_LEN(figures) == IMAGE_FIGURES, "the list must fit");
    memcpy(out, figures, sizeof figures);
}

static uint64_t counted_for(const struct jobs *jobs, uid_t reader,
                            const struct byte_counter *counter)
{
    return stats_bytes_for(jobs, reader, counter->exact, counter->coarse);
}

void stats_take(struct jobs *jobs, uid_t reader, struct stats *out)
{
    struct device *device = store_device(fs_store(jobs->fs));
    const struct device_info *info = device_info(device);
    struct fs_usage usage = usage_for(jobs, reader);
    struct device_stats stats = traffic_for(jobs, reader, device_stats(device));
    const struct figure figures[] = {
        {"version", .text = VRAMFS_VERSION},
        {"device", .text = info->name},
        {"device_type", .text = info->gpu ? "gpu" : "cpu"},
        gauge("pid", (uint64_t)getpid(), "The daemon's process"),
        {"state", .text = !stats.lost                      ? "ok"
                          : store_lost(fs_store(jobs->fs)) ? "lost"
                                                           : "degraded"},
        gauge("total_bytes", usage.store.total_bytes, "Device memory for file data"),
        gauge("used_bytes", usage.store.used_bytes, "Device memory in use"),
        gauge("free_bytes", sub_or_zero(usage.store.total_bytes, usage.store.used_bytes),
              "Device memory not in use"),
        gauge("logical_bytes", usage.logical_bytes, "The sum of all file sizes"),
        {"compress", .text = usage.store.features.compress ? "on" : "off"},
        {"dedup", .text = usage.store.features.dedup ? "on" : "off"},
        gauge("compress_saved_bytes", usage.store.savings.compress, "Saved by compression"),
        gauge("dedup_saved_bytes", usage.store.savings.dedup, "Saved by sharing equal chunks"),
        gauge("zero_saved_bytes", usage.store.savings.zeros, "Saved by dropping zeros"),
        gauge("unsettled_bytes", usage.store.unsettled_bytes,
              "Written, and not yet examined for packing"),
        gauge("stranded_bytes", usage.store.stranded_bytes, "Free, but in part-used chunks"),
        gauge("inodes", usage.inodes, "Files of all types"),
        gauge("max_inodes", usage.max_inodes, "The limit on files"),
        gauge("metadata_bytes", usage.metadata_bytes, "Host memory for metadata"),
        gauge("max_metadata_bytes", usage.max_metadata_bytes, "The limit on metadata"),
        gauge("reserved_bytes", stats.reserved_bytes, "Device memory held from the driver"),
        gauge("arenas", stats.arenas, "OpenCL allocations"),
        gauge("slabs", stats.slabs, "Sub-buffers of arenas"),
        counter("bytes_to_device", stats.bytes_to_device, "Traffic to the device"),
        counter("bytes_from_device", stats.bytes_from_device, "Traffic from the device"),
        counter("kernel_launches", stats.kernel_launches, "Kernels launched"),
        counter("device_errors", stats.errors, "Failed OpenCL calls"),
        counter("lost_bytes", usage.lost_bytes, "Pages of mappings that could not be stored"),
        counter("read_requests", tally_sum(TALLY_READ), "Reads that reached the daemon"),
        counter("write_requests", tally_sum(TALLY_WRITE), "Writes that reached the daemon"),
        counter("other_requests", tally_sum(TALLY_OTHER), "Other requests for files"),
        counter("run_bytes_on_device", counted_for(jobs, reader, &tally_run_copies()->on_device),
                "Copied inside the GPU for programs under vramctl run"),
        counter("run_bytes_from_host", counted_for(jobs, reader, &tally_run_copies()->from_host),
                "Copied from mapped files the ordinary way by those programs"),
        gauge("gpu_mappings", usage.store.exports.holders, "Mappings of files' own device memory"),
        gauge("gpu_mapped_files", usage.store.exports.held_files, "Files that have such a mapping"),
        gauge("gpu_mapped_bytes", usage.store.exports.held_bytes, "The sizes of those files"),
        gauge("gpu_mapping_saved_bytes", usage.store.exports.holders_bytes,
              "What private copies would take instead of the mappings"),
        gauge("exported_bytes", usage.store.exports.bytes, "Device memory that programs can map"),
        gauge("resident_bytes", usage.store.residency.resident_bytes,
              "The part of used_bytes that is on the card"),
        gauge("resident_limit_bytes", usage.store.residency.limit_bytes,
              "The most that may be on the card now"),
        gauge("spilled_bytes", usage.store.residency.spilled_bytes,
              "The part of used_bytes that is in the spill file"),
        gauge("kept_bytes", usage.store.residency.kept_bytes, "Held on the card by fetch --keep"),
        counter("cache_hits", usage.store.residency.hits, "Reads of a chunk that was on the card"),
        counter("cache_misses", usage.store.residency.misses, "Reads of a chunk from the disk"),
        {"elastic", .text = device_sizing(device).elastic ? "on" : "off"},
        {"pin", .text = swap_safety_enabled() ? "on" : "off"},
        gauge("devices", device_card_count(device), "Devices in the volume"),
    };
    _Static_assert(ARRAY_LEN(figures) + IMAGE_FIGURES < STATS_FIGURES, "the list must fit");
    *out = (struct stats){.card_count = device_card_count(device)};
    memcpy(out->volume, figures, sizeof figures);
    for (unsigned i = 0; i < out->card_count; i++)
        take_card(device_card_info(device, i),
                  traffic_for(jobs, reader, device_card_stats(device, i)),
                  usage.store.card_used_bytes[i], out->cards[i]);
    if (jobs->image)
        take_image(jobs->image, out->volume + ARRAY_LEN(figures));
    else if (folder_path(jobs->fs))
        out->volume[ARRAY_LEN(figures)] = (struct figure){"backing", .text = folder_path(jobs->fs)};
}

/* A path may hold any byte, so control characters become "?": a newline would forge a line. */
static void print_text_line(const struct figure *figure, struct buf *out)
{
    buf_printf(out, "%s ", figure->key);
    for (const char *at = figure->text; *at; at++)
        buf_add(out, (unsigned char)*at < ' ' ? "?" : at, 1);
    buf_add_char(out, '\n');
}

void stats_print_figure(const struct figure *figure, bool json, struct document *document)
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

void stats_print_indexed(const char *group, unsigned index, struct figure figure, bool json,
                         struct document *document)
{
    char key[64];
    snprintf(key, sizeof key, "%s_%u_%s", group, index, figure.key);
    figure.key = key;
    stats_print_figure(&figure, json, document);
}

void stats_print_figures(struct jobs *jobs, uid_t reader, bool json, struct document *document)
{
    struct stats stats;
    stats_take(jobs, reader, &stats);
    for (const struct figure *figure = stats.volume; figure->key; figure++)
        stats_print_figure(figure, json, document);
    for (unsigned i = 0; i < stats.card_count; i++)
        for (const struct figure *figure = stats.cards[i]; figure->key; figure++)
            stats_print_indexed("device", i, *figure, json, document);
}

void stats_print(struct jobs *jobs, uid_t reader, bool json, struct buf *out)
{
    struct document document = {.out = out};
    if (json)
        document_open_object(&document, NULL);
    stats_print_figures(jobs, reader, json, &document);
    document_close_to(&document, 0);
}

/* A figure's key tells its unit. A new text is kept in `room`. */
static void humanize(struct figure *figure, struct age_text *room)
{
    if (figure->text)
        return;
    if (strstr(figure->key, "bytes"))
        snprintf(room->text, sizeof room->text, "%s", size_format(figure->number).text);
    else if (!strcmp(figure->key, "image_saved_at"))
        *room = age_format(figure->number);
    else
        return;
    figure->text = room->text;
}

static void print_for_people(struct job *job)
{
    struct stats stats;
    struct age_text room;
    stats_take(job->jobs, job->caller.uid, &stats);
    for (struct figure *figure = stats.volume; figure->key; figure++) {
        humanize(figure, &room);
        stats_print_figure(figure, false, &job->document);
    }
    for (unsigned i = 0; i < stats.card_count; i++) {
        for (struct figure *figure = stats.cards[i]; figure->key; figure++) {
            humanize(figure, &room);
            stats_print_indexed("device", i, *figure, false, &job->document);
        }
    }
}

static int run(struct job *job)
{
    if (report_options(&job->request)->human)
        print_for_people(job);
    else
        stats_print_figures(job->jobs, job->caller.uid, job->request.json, &job->document);
    return 0;
}

const struct job_type job_stats = {.run = run};
