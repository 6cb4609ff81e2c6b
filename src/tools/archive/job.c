/*
 * The archive tool writes files and trees as a zip or a tar. This file is its job: it opens the
 * output, calls archive_write() and prints the result.
 *
 *   options.c      the command line, and the names of the formats
 *   operands.c     the paths that -C and -T lead to
 *   archive.c      archive_write(), which saving an image uses too
 *   members.c      which files become members, and under what names
 *   tar.c, zip.c   the order of the bytes in each format
 *   stream.c       compresses a tar, or a single file, as LZ4, gzip or zstd
 *   tar_header.c   tar's headers and sparse maps, made on the host
 *   zip_records.c  zip's headers and central directory, made on the host
 *   writer.c       the rounds on the device: compression, checksums and output
 *   gather.c       joins headers and file data on the device
 *   kernels.c      the kernel behind gather.c
 */
#include "format/tar_names.h"
#include "tools/archive/archive.h"
#include "tools/archive/kernels.h"

static bool wanted(const char *name, bool directory, bool operand, uint64_t deadline, void *context)
{
    (void)directory, (void)operand, (void)deadline;
    const struct job *job = context;
    return !tar_exclusions_match(&archive_options(&job->request)->exclusions, name);
}

static int report_left_out(struct job *job, const char *name, int error, const char *reason)
{
    struct document *document = &job->document;
    if (job->request.json) {
        document_open_object(document, NULL);
        document_string(document, "path", name);
        if (!error)
            document_string(document, "reason", reason);
    }
    if (error)
        job_file_error(job, name, error);
    else
        job_complain(job, "%s: left out: %s", name, reason);
    if (job->request.json)
        document_close(document);
    return job_flush_if_full(job);
}

static void report_totals(struct job *job, const struct archive_totals *totals)
{
    struct document *document = &job->document;
    document_close(document);
    document_number(document, "members", totals->members);
    document_number(document, "input_bytes", totals->content_bytes);
    document_number(document, "output_bytes", totals->archive_bytes);
}

static int write_to(struct job *job, struct sink *sink, struct archive_totals *totals)
{
    struct inode *replaced;
    if (!sink->dir || fs_lookup(job->fs, sink->dir, sink->name, &replaced))
        replaced = NULL;
    struct archive_order order = {
        .format = archive_options(&job->request)->format,
        .view = job->view,
        .output = archive_to_sink(sink),
        .replaced = replaced,
        .replaced_name = job->request.follow ? NULL : sink->name,
        .left_out = report_left_out,
    };
    int status = archive_write(job, &order, totals);
    if (replaced)
        fs_forget(job->fs, replaced, 1);
    return status ? status : sink_commit(sink);
}

static int run(struct job *job)
{
    if (job->request.json) {
        document_string(&job->document, "output", job->request.output);
        document_string(&job->document, "format",
                        archive_format_name(archive_options(&job->request)->format));
        document_open_array(&job->document, "left_out");
    }
    struct sink sink;
    struct archive_totals totals;
    int status = sink_open(&sink, job, 0666);
    if (!status)
        status = write_to(job, &sink, &totals);
    sink_close(&sink);
    if (!status && job->request.json)
        report_totals(job, &totals);
    return status;
}

const struct job_type job_archive = {.kernels = archive_kernels,
                                     .reads_files = true,
                                     .uses_kernels = true,
                                     .wanted = wanted,
                                     .run = run};
