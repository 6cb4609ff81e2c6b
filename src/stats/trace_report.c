#include "stats/trace_report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "stats/stats.h"
#include "text/document.h"

static const char *const size_names[TRACE_SIZE_CLASSES] = {"to_4K",   "to_16K", "to_64K",
                                                           "to_256K", "to_1M",  "over_1M"};
static const char *const time_names[] = {"p50_us", "p99_us", "p999_us"};

static uint64_t microseconds(const struct trace_summary *summary, size_t which)
{
    const uint64_t times[] = {summary->p50, summary->p99, summary->p999};
    return div_up(times[which], MICROSECOND);
}

static void print_object(const struct trace_summary *summary, struct document *document)
{
    document_open_object(document, summary->name);
    document_number(document, "count", summary->count);
    document_number(document, "bytes", summary->bytes);
    for (size_t i = 0; i < TRACE_SIZE_CLASSES; i++)
        document_number(document, size_names[i], summary->by_size[i]);
    for (size_t i = 0; summary->timed && i < ARRAY_LEN(time_names); i++)
        document_number(document, time_names[i], microseconds(summary, i));
    document_close(document);
}

static void print_heading(struct buf *out)
{
    buf_printf(out, "%-19s %10s %14s", "path", "count", "bytes");
    for (size_t i = 0; i < TRACE_SIZE_CLASSES; i++)
        buf_printf(out, " %9s", size_names[i]);
    for (size_t i = 0; i < ARRAY_LEN(time_names); i++)
        buf_printf(out, " %7s", time_names[i]);
    buf_add_char(out, '\n');
}

static void print_row(const struct trace_summary *summary, struct buf *out)
{
    buf_printf(out, "%-19s %10" PRIu64 " %14" PRIu64, summary->name, summary->count,
               summary->bytes);
    for (size_t i = 0; i < TRACE_SIZE_CLASSES; i++)
        buf_printf(out, " %9" PRIu64, summary->by_size[i]);
    for (size_t i = 0; i < ARRAY_LEN(time_names); i++) {
        if (summary->timed)
            buf_printf(out, " %7" PRIu64, microseconds(summary, i));
        else
            buf_printf(out, " %7s", "-");
    }
    buf_add_char(out, '\n');
}

struct trace_summary trace_summary_for(const struct jobs *jobs, uid_t reader, enum trace_path path)
{
    struct trace_summary summary = trace_summarize(path);
    summary.bytes = stats_bytes_for(jobs, reader, summary.bytes, summary.coarse_bytes);
    return summary;
}

void trace_print(const struct jobs *jobs, uid_t reader, bool json, struct buf *out)
{
    struct document document = {.out = out};
    if (json)
        document_open_object(&document, NULL);
    else
        print_heading(out);
    for (enum trace_path path = 0; path < TRACE_PATH_COUNT; path++) {
        struct trace_summary summary = trace_summary_for(jobs, reader, path);
        if (json)
            print_object(&summary, &document);
        else
            print_row(&summary, out);
    }
    document_close_to(&document, 0);
}
