/*
 * The jobs of compress and decompress, for one file and one output. They use the rounds of archive
 * and extract. vramctl does the rest: the names, the attributes, and removing the original.
 */
#include <errno.h>
#include <stdlib.h>

#include "tools/archive/archive.h"
#include "tools/compress/options.h"
#include "tools/extract/pieces.h"

typedef int converter(struct job *job, const struct store_file *file, struct sink *sink);

static int compress_file(struct job *job, const struct store_file *file, struct sink *sink)
{
    return archive_compress(job, file, compress_options(&job->request)->format,
                            archive_to_sink(sink));
}

static int copy_round(void *context, struct round *round)
{
    struct sink *sink = context;
    sink->job->done_bytes = round->pieces[0].offset;
    int status = round->bytes ? sink_copy(sink, round->address, round->bytes) : 0;
    round_end(round);
    return status ? status : sink_flush(sink);
}

static int decompress_file(struct job *job, const struct store_file *file, struct sink *sink)
{
    struct extraction extraction = {job, .archive = file};
    struct piece_index index;
    enum piece_container container;
    struct piece_reader *reader = NULL;
    int status = pieces_find(&extraction, &index, &container);
    if (!status)
        status = (reader = malloc(sizeof *reader))
                     ? pieces_open(reader, &extraction, &index, container)
                     : -ENOMEM;
    if (!status)
        status = pieces_read_rest(reader, copy_round, sink);
    free(reader);
    piece_index_free(&index);
    /* What has been streamed cannot be taken back, so the host cannot start again. */
    return status == -ENODATA && !job->output_path && sink->size
               ? extract_damaged(&extraction, "a piece cannot be decompressed")
               : status;
}

static int convert(struct job *job, converter *write)
{
    if (job->view->count != 1 || !job->request.output)
        return error_set(&job->failure, -EINVAL, "the daemon takes one file and its output");
    const struct view_entry *entry = job->view->entries;
    if (entry->error) {
        job_file_error(job, entry->name, entry->error);
        return 0;
    }
    struct sink sink;
    int status = sink_open(&sink, job, 0600);
    if (!status)
        status = write(job, &entry->file, &sink);
    if (!status)
        status = sink_commit(&sink);
    sink_close(&sink);
    if (status == -ENODATA)
        return extract_leave_to_client(job);
    if (!status && job->request.json) {
        document_string(&job->document, "input", entry->name);
        document_string(&job->document, "output", job->request.output);
        document_number(&job->document, "input_bytes", entry->file.size);
        document_number(&job->document, "output_bytes", sink.size);
    }
    return status;
}

static int run_compress(struct job *job)
{
    return convert(job, compress_file);
}

static int run_decompress(struct job *job)
{
    return convert(job, decompress_file);
}

const struct job_type job_compress = {
    .reads_files = true, .uses_kernels = true, .run = run_compress};
const struct job_type job_decompress = {
    .reads_files = true, .uses_kernels = true, .run = run_decompress};
