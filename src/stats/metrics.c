#include "stats/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "job/registry.h"
#include "stats/stats.h"
#include "stats/trace_report.h"
#include "text/utf8.h"

#define VOLUME "vramfs_"
#define CARD "vramfs_per_device_"
#define SIZES "vramfs_path_size_bytes"
#define TIMES "vramfs_path_latency_seconds"

#define REPLACEMENT "\xef\xbf\xbd" /* a scrape fails whole on a byte that is not UTF-8 */

static void add_label_value(struct buf *out, const char *text)
{
    for (size_t left = strlen(text); left;) {
        uint32_t code;
        size_t length = utf8_decode(text, left, &code);
        if (!length)
            buf_add_string(out, REPLACEMENT);
        else if (code == '\n' || code == '"' || code == '\\')
            buf_printf(out, "\\%c", code == '\n' ? 'n' : *text);
        else
            buf_add(out, text, length);
        length += !length;
        text += length;
        left -= length;
    }
}

static void declare(const char *name, const char *type, const char *help, struct buf *out)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Ends the line of an info metric, with a label for each figure that is text. */
static void end_info(const struct figure *figure, struct buf *out)
{
    for (; figure->key; figure++) {
        if (!figure->text)
            continue;
        buf_printf(out, ",%s=\"", figure->key);
        add_label_value(out, figure->text);
        buf_add_char(out, '"');
    }
    buf_add_string(out, "} 1\n");
}

struct name {
    char text[80];
};

static struct name declare_figure(const char *prefix, const struct figure *figure, struct buf *out)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", prefix, figure->key,
             figure->counter ? "_total" : "");
    declare(name.text, figure->counter ? "counter" : "gauge", figure->help, out);
    return name;
}

static void print_volume(const struct figure *figure, const char *mount, struct buf *out)
{
    declare(VOLUME "info", "gauge", "The volume's settings and state, as labels", out);
    buf_printf(out, VOLUME "info{%s", mount);
    end_info(figure, out);
    for (; figure->key; figure++) {
        if (figure->text)
            continue;
        struct name name = declare_figure(VOLUME, figure, out);
        buf_printf(out, "%s{%s} %" PRIu64 "\n", name.text, mount, figure->number);
    }
}

static void print_cards(const struct stats *stats, const char *mount, struct buf *out)
{
    declare(CARD "info", "gauge", "What each device is, as labels", out);
    for (unsigned i = 0; i < stats->card_count; i++) {
        buf_printf(out, CARD "info{%s,device=\"%u\"", mount, i);
        end_info(stats->cards[i], out);
    }
    for (size_t row = 0; stats->cards[0][row].key; row++) {
        if (stats->cards[0][row].text)
            continue;
        struct name name = declare_figure(CARD, &stats->cards[0][row], out);
        for (unsigned i = 0; i < stats->card_count; i++)
            buf_printf(out, "%s{%s,device=\"%u\"} %" PRIu64 "\n", name.text, mount, i,
                       stats->cards[i][row].number);
    }
}

static void print_sizes(const struct trace_summary *path, const char *mount, struct buf *out)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < TRACE_SIZE_CLASSES - 1; i++) {
        count += path->by_size[i];
        buf_printf(out, SIZES "_bucket{%s,path=\"%s\",le=\"%" PRIu64 "\"} %" PRIu64 "\n", mount,
                   path->name, trace_size_limit(i), count);
    }
    buf_printf(out, SIZES "_bucket{%s,path=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", mount, path->name,
               path->count);
    buf_printf(out, SIZES "_sum{%s,path=\"%s\"} %" PRIu64 "\n", mount, path->name, path->bytes);
    buf_printf(out, SIZES "_count{%s,path=\"%s\"} %" PRIu64 "\n", mount, path->name, path->count);
}

/* In whole numbers, so that no locale has a say in the decimal point. */
static void print_time(const char *mount, const char *path, const char *percentile, uint64_t time,
                       struct buf *out)
{
    buf_printf(out, TIMES "{%s,path=\"%s\",percentile=\"%s\"} %" PRIu64 ".%09" PRIu64 "\n", mount,
               path, percentile, time / SECOND, time % SECOND);
}

static void print_paths(const struct jobs *jobs, uid_t reader, const char *mount, struct buf *out)
{
    struct trace_summary paths[TRACE_PATH_COUNT];
    declare(SIZES, "histogram", "Requests and transfers by the path that they took", out);
    for (enum trace_path i = 0; i < TRACE_PATH_COUNT; i++) {
        paths[i] = trace_summary_for(jobs, reader, i);
        print_sizes(&paths[i], mount, out);
    }
    declare(TIMES, "gauge", "Time in the daemon, since mounting", out);
    for (const struct trace_summary *path = paths; path < paths + TRACE_PATH_COUNT; path++) {
        if (!path->timed)
            continue;
        print_time(mount, path->name, "50", path->p50, out);
        print_time(mount, path->name, "99", path->p99, out);
        print_time(mount, path->name, "99.9", path->p999, out);
    }
}

void metrics_print(struct jobs *jobs, uid_t reader, struct buf *out)
{
    struct stats stats;
    stats_take(jobs, reader, &stats);
    struct buf label = {0}; /* the first of every series, so that volumes can share a scrape */
    buf_add_string(&label, "mount=\"");
    add_label_value(&label, jobs->mountpoint ? jobs->mountpoint : "");
    buf_add_char(&label, '"');
    out->failed |= label.failed;
    print_volume(stats.volume, buf_string(&label), out);
    print_cards(&stats, buf_string(&label), out);
    print_paths(jobs, reader, buf_string(&label), out);
    buf_free(&label);
}
