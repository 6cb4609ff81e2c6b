/* The mappings job: lists the GPU mappings that its caller may see, and what they save. */
#include "stats/mappings.h"

#include <stdio.h>
#include <string.h>

#include "base/size.h"
#include "text/json.h"

#define ROW "%7s  %5s  %7s  %-7s  "

struct listing {
    struct job *job;
    uint64_t saved_bytes;
};

static void print_object(struct job *job, const struct gpu_mapping *mapping)
{
    struct document *document = &job->document;
    document_open_object(document, NULL);
    document_number(document, "pid", (uint64_t)mapping->mapper.pid);
    document_number(document, "uid", mapping->mapper.uid);
    document_string(document, "program", mapping->mapper.program);
    document_string(document, "path", mapping->path);
    document_number(document, "inode", mapping->ino);
    document_number(document, "bytes", mapping->size);
    document_string(document, "state", gpu_mapping_state(job->fs, mapping));
    document_close(document);
}

/* Another user chose the two names, and they must not send escape codes to a terminal. */
static void print_row(struct job *job, const struct gpu_mapping *mapping)
{
    char pid[16], uid[16];
    snprintf(pid, sizeof pid, "%d", mapping->mapper.pid);
    snprintf(uid, sizeof uid, "%u", mapping->mapper.uid);
    buf_printf(&job->out, ROW, pid, uid, size_format(mapping->size).text,
               gpu_mapping_state(job->fs, mapping));
    size_t start = job->out.length;
    json_add_escaped(&job->out, mapping->mapper.program, strlen(mapping->mapper.program));
    buf_printf(&job->out, "%*s ",
               (int)sub_or_zero(GPU_MAPPING_PROGRAM_BYTES, job->out.length - start), "");
    json_add_escaped(&job->out, mapping->path, strlen(mapping->path));
    buf_add_char(&job->out, '\n');
}

static void list_mapping(const struct gpu_mapping *mapping, void *context)
{
    struct listing *listing = context;
    if (!mappings_may_see(listing->job, mapping))
        return;
    (listing->job->request.json ? print_object : print_row)(listing->job, mapping);
    listing->saved_bytes += mapping->size;
}

static int run(struct job *job)
{
    struct listing listing = {.job = job};
    if (job->request.json)
        document_open_array(&job->document, "mappings");
    else
        buf_printf(&job->out, ROW "%-*s FILE\n", "PID", "UID", "SIZE", "STATE",
                   GPU_MAPPING_PROGRAM_BYTES, "PROGRAM");
    gpu_mappings_visit(job->fs, list_mapping, &listing);
    if (job->request.json) {
        document_close(&job->document);
        document_number(&job->document, "saved_bytes", listing.saved_bytes);
    } else if (listing.saved_bytes) {
        buf_printf(&job->out, "Private copies of these files would take %s more.\n",
                   size_format(listing.saved_bytes).text);
    }
    return 0;
}

const struct job_type job_mappings = {.run = run};
