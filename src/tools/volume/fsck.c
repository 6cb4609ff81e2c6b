/* The fsck job: runs fs_check(), and prints the problems that it finds. */
#include <errno.h>
#include <string.h>

#include "job/job.h"
#include "text/json.h"

static int prepare(struct job *job, struct error *error)
{
    if (job->privileged)
        return 0;
    return error_set(error, -EPERM, "only root and the user who mounted the volume may check it");
}

static void print_json(struct document *document, const char *problems)
{
    document_bool(document, "clean", !*problems);
    document_open_array(document, "problems");
    while (*problems) {
        size_t length = strcspn(problems, "\n");
        document_open_string(document, NULL);
        json_add_escaped(document->out, problems, length);
        document_close(document);
        problems += length + (problems[length] == '\n');
    }
}

static int run(struct job *job)
{
    struct buf problems = {0};
    int status = fs_check(job->fs, &problems);
    if (problems.length) {
        job->exit_status = job->request.operation->failure_status;
        status = 0;
    } else if (problems.failed) {
        status = -ENOMEM;
    }
    if (!status && job->request.json)
        print_json(&job->document, buf_string(&problems));
    else if (!status)
        buf_add_string(&job->out, problems.length ? problems.data : "the volume is clean\n");
    buf_free(&problems);
    return status;
}

const struct job_type job_fsck = {.prepare = prepare, .run = run};
