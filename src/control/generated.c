/*
 * The generated files: help, stats, trace and metrics. A read at offset 0 generates the text, and
 * the handle keeps it for the reads that follow.
 */
#include "control/record.h"
#include "stats/metrics.h"
#include "stats/stats.h"
#include "stats/trace_report.h"
#include "tools/table.h"

static void read_generated(struct control *control, struct control_handle *handle,
                           struct control_read read)
{
    if (handle_needs_text(handle, read))
        handle->type->print(control, handle->exchange.caller.uid, &handle->text);
    handle_read_text(handle, read);
}

static void print_jobs_help(struct buf *out)
{
    buf_printf(
        out,
        "\nA JSON object written to jobs/pending/ID.json starts a background job. Its keys are\n"
        "\"op\", \"paths\", \"pattern\" or \"patterns\", and the command's long options. Then\n"
        "jobs/ID holds status.json (progress, or why the request was refused), result.json,\n"
        "wait (read it to block) and cancel (write to it to stop). rmdir forgets the job, as\n"
        "does waiting %d minutes after its end.\n\n"
        "  echo '{\"op\":\"search\",\"pattern\":\"x\",\"paths\":[\"/logs\"]}' > "
        "jobs/pending/a.json\n"
        "  cat jobs/a/wait jobs/a/result.json; rmdir jobs/a\n\n"
        "In place of \"paths\", encode takes \"codec\", \"direction\", \"input\" and \"output\".\n"
        "archive.extract takes \"archive\" and \"output_dir\".\n",
        RECORD_MINUTES);
}

static void print_help(struct control *control, uid_t reader, struct buf *out)
{
    (void)control, (void)reader;
    buf_add_string(out, "The control files of vramfs " VRAMFS_VERSION "\n\n"
                        "  help               this text\n"
                        "  stats, stats.json  the volume's figures, as lines and as JSON\n"
                        "  trace, trace.json  which paths reads and writes took, by size and time\n"
                        "  metrics            stats and trace in Prometheus text format\n"
                        "  chunks/PATH        where that file lies on the device, as JSON\n"
                        "  jobs/              background jobs\n"
                        "  ctl                the channel that vramctl uses\n");
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        if (operations[i]->command_file)
            buf_printf(out, "  %-18s command file: %s\n", operations[i]->name,
                       operations[i]->summary);
    buf_printf(out,
               "\nA command file takes one line: the arguments of the vramctl command of its\n"
               "name, quoted as in a shell but never expanded, with paths from the mount's root.\n"
               "A bad line fails the write, and the answer says why. Read the answer from the\n"
               "same descriptor or, if that was write-only, from your next read-only open within\n"
               "%d minutes. In this directory:\n\n"
               "  echo '-c status=500 logs/app.log' > grep; cat grep\n"
               "  exec 3<>hash; echo '-a xxh3 data.bin' >&3; cat <&3    # safe beside others\n",
               MAILBOX_MINUTES);
    print_jobs_help(out);
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        if (operations[i]->command_file) {
            buf_add_char(out, '\n');
            operation_describe(operations[i], out);
        }
    }
}

static void print_stats(struct control *control, uid_t reader, struct buf *out)
{
    stats_print(control->jobs, reader, false, out);
}

static void print_stats_json(struct control *control, uid_t reader, struct buf *out)
{
    stats_print(control->jobs, reader, true, out);
}

/* Draining the device's queue first makes every write that has returned count as a transfer. */
static void print_trace(struct control *control, uid_t reader, struct buf *out)
{
    device_drain(store_device(fs_store(control->fs)));
    trace_print(control->jobs, reader, false, out);
}

static void print_trace_json(struct control *control, uid_t reader, struct buf *out)
{
    device_drain(store_device(fs_store(control->fs)));
    trace_print(control->jobs, reader, true, out);
}

static void print_metrics(struct control *control, uid_t reader, struct buf *out)
{
    device_drain(store_device(fs_store(control->fs)));
    metrics_print(control->jobs, reader, out);
}

const struct file_type help_file = {.read = read_generated, .print = print_help};
const struct file_type stats_file = {.read = read_generated, .print = print_stats};
const struct file_type stats_json_file = {.read = read_generated, .print = print_stats_json};
const struct file_type trace_file = {.read = read_generated, .print = print_trace};
const struct file_type trace_json_file = {.read = read_generated, .print = print_trace_json};
const struct file_type metrics_file = {.read = read_generated, .print = print_metrics};
