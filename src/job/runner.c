/* The life of a job: admission, its view, its thread and its end. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/size.h"
#include "fs/backing/folder.h"
#include "job/load.h"
#include "job/registry.h"
#include "os/heap.h"

static const struct job_type *type_of(const struct job *job)
{
    return job->jobs->type_of(job->request.operation);
}

/* Creating and releasing */

static struct job *create(struct jobs *jobs, const struct operation *operation)
{
    struct job *job = malloc(sizeof *job);
    if (!job)
        return NULL;
    *job = (struct job){
        .fs = jobs->fs,
        .store = fs_store(jobs->fs),
        .device = store_device(fs_store(jobs->fs)),
        .workspaces = jobs->workspaces,
        .id = ++jobs->last_id,
        .request.operation = operation,
        .document.out = &job->out,
        .jobs = jobs,
        .references = 1,
        .started = clock_now(),
    };
    pipe_init(&job->pipe);
    return job;
}

static int admit(struct job *job, struct error *error)
{
    struct jobs *jobs = job->jobs;
    job->job_slot = claim_begin(&jobs->quota, job->caller.uid,
                                type_of(job)->reads_files ? QUOTA_JOBS : QUOTA_REPORTS);
    job->kept_slot = claim_begin(&jobs->quota, job->caller.uid, QUOTA_KEPT_JOBS);
    job->lists = claim_begin(&jobs->quota, job->caller.uid, QUOTA_LIST_BYTES);
    job->directories = claim_begin(&jobs->quota, job->caller.uid, QUOTA_LIST_BYTES);
    job->result = claim_begin(&jobs->quota, job->caller.uid, QUOTA_RESULT_BYTES);
    job->lines = claim_begin(&jobs->quota, job->caller.uid, QUOTA_LINE_BYTES);
    int status = claim_set(&job->kept_slot, job->name != NULL, error);
    if (!status)
        status = claim_set(&job->job_slot, 1, error);
    if (status)
        return status;
    job->admitted = true;
    registry_add(job);
    return 0;
}

static void put(struct job *job)
{
    if (--job->references)
        return;
    claim_drop(&job->job_slot);
    claim_drop(&job->kept_slot);
    claim_drop(&job->result);
    if (job->admitted)
        registry_remove(job);
    caller_free(&job->caller);
    pipe_destroy(&job->pipe);
    free(job->output_path);
    free(job->name);
    free(job);
}

struct pipe *job_pipe(struct job *job)
{
    return &job->pipe;
}

void job_cancel(struct job *job)
{
    pipe_stop(&job->pipe, -ECANCELED);
}

void job_close(struct job *job)
{
    if (!job)
        return;
    pipe_cancel(&job->pipe);
    put(job);
}

/* Running */

/* An exit status below the failure status, such as grep's "nothing found", counts as success. */
static enum job_state outcome(struct job *job, int status)
{
    if (status)
        return status == -ECANCELED ? JOB_CANCELLED : JOB_FAILED;
    if (job->exit_status < job->request.operation->failure_status)
        return JOB_DONE;
    if (!*job->final_error.text)
        error_format(&job->final_error, "it ended with status %d; the result says why",
                     job->exit_status);
    return JOB_FAILED;
}

/*
 * Ends the job. If `status` is an error, `job->final_error` must say why. The view is released
 * first, because a client that sees the end of the answer may count on the space that it held.
 */
static void end(struct job *job, int status)
{
    view_release(job->view);
    job->view = NULL;
    if (job->holds_scratch)
        store_put_scratch(job->store);
    if (type_of(job)->release)
        type_of(job)->release(job);
    claim_drop(&job->lists);
    claim_drop(&job->lines);
    claim_drop(&job->directories);
    if (job->name)
        claim_drop(&job->job_slot);
    job->ended = clock_now();
    job->state = outcome(job, status);
    if (!job->cause)
        job->cause = status;
    job_end_output(job, status ? job->final_error.text : NULL);
    request_free(&job->request);
}

static const char *explain(const struct job *job, int status)
{
    if (*job->failure.text && status != job_stopped(job))
        return job->failure.text;
    switch (-status) {
    case ENOSPC:
        return "volume full: a writer needed the room that this job held; free some and try again";
    case EIO:
        return folder_path(job->fs)
                   ? "a file changed while it was read, or the disk or the device failed "
                     "(Input/output error)"
                   : "the device failed (Input/output error); the daemon's log says more";
    case ETIMEDOUT:
        return "the answer expired before it was read";
    case ECANCELED:
        return "the job was cancelled";
    case ENOMEM:
        return "out of host memory";
    default:
        return strerror(-status);
    }
}

static void *run(void *argument)
{
    struct job *job = argument;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);

    job->state = JOB_RUNNING;
    job->ran_on = type_of(job)->uses_kernels ? job_device_type(job) : "host";
    job_begin_output(job);
    int status = type_of(job)->run(job);
    /* A result past its limit has been explained already. */
    if (status && job_stopped(job) != -EFBIG)
        error_format(&job->final_error, "%s", explain(job, status));
    if (job_reserve_result(job))
        status = -EFBIG;
    if (status)
        job->exit_status = job->request.operation->failure_status;
    end(job, status);
    put(job);
    heap_trim_throttled();
    return NULL;
}

static int spawn(struct job *job, struct error *error)
{
    pthread_t thread;
    job->references++;
    int code = pthread_create(&thread, NULL, run, job);
    if (code) {
        job->references--;
        return error_set(error, -code, "cannot start a thread: %s", strerror(code));
    }
    pthread_detach(thread);
    return 0;
}

/* Starting */

static void revoke_view(void *context)
{
    struct job *job = context;
    pipe_stop(&job->pipe, -ENOSPC);
}

static void bind_paths(const struct request *request, const struct job_order *order,
                       struct buf *operands)
{
    for (size_t i = 0; i < request->path_count; i++) {
        struct binding binding = {.path = request->paths[i]};
        if (order->bindings)
            binding = BUF_ITEMS(order->bindings, struct binding)[i];
        struct view_operand operand = {
            .path = binding.path,
            .name =
                request->implied_path ? "" : (request->names ? request->names : request->paths)[i],
            .inode = order->inode,
            .error = binding.status,
        };
        if (binding.status != BINDING_SKIP)
            BUF_PUSH(operands, operand);
    }
}

static size_t first_bound_path(const struct buf *bindings)
{
    size_t first = 0;
    while (bindings && first < BUF_COUNT(bindings, struct binding) &&
           BUF_ITEMS(bindings, struct binding)[first].status == BINDING_SKIP)
        first++;
    return first;
}

/* Where the client sees the mount, or NULL if it has not said. */
static const char *bound_mount_path(const struct request *request, const struct buf *bindings)
{
    if (!request->follow || !bindings)
        return NULL;
    const char *path =
        BUF_ITEMS(bindings, struct binding)[BUF_COUNT(bindings, struct binding) - 1].path;
    return strlen(path) < PATH_MAX ? path : NULL;
}

static int take_view(struct job *job, const struct job_order *order, struct error *error)
{
    job->first_path = first_bound_path(order->bindings);
    struct buf operands = {0};
    bind_paths(&job->request, order, &operands);
    struct view_request request = {
        .caller = order->caller,
        .operands = BUF_ITEMS(&operands, struct view_operand),
        .operand_count = BUF_COUNT(&operands, struct view_operand),
        .recursive = job->request.recursive,
        .tree = job->request.trees,
        .follow = job->request.follow,
        .mount_path = bound_mount_path(&job->request, order->bindings),
        .special_files = job->request.special_files,
        .patient = type_of(job)->patient,
        .wanted = type_of(job)->wanted,
        .revoke = revoke_view,
        .context = job,
    };
    int status = operands.failed ? -ENOMEM : view_take(job->fs, &request, &job->view);
    buf_free(&operands);
    const char *hint = job->request.follow ? ", or do not follow symlinks" : "";
    if (status == -E2BIG)
        return error_set(
            error, status,
            "too many files for one job (their list may take %s); give fewer at a time%s",
            size_format(VIEW_MAX_BYTES).text, hint);
    if (status == -ETIME)
        return error_set(error, -E2BIG,
                         "choosing the files took over %d seconds; give fewer paths or globs%s",
                         folder_path(job->fs) ? VIEW_MAX_BACKED_SECONDS : VIEW_MAX_SECONDS, hint);
    return status ? error_no_memory(error) : 0;
}

/* Returns the first path's error if every path has an error, and otherwise 0. */
static int nothing_readable(const struct view *view)
{
    if (!view || view->descended || !view->count)
        return 0;
    for (size_t i = 0; i < view->count; i++)
        if (!view->entries[i].error)
            return 0;
    return view->entries[0].error;
}

/* Sets `total_bytes`, and charges the user for the memory of the arguments and the file list. */
static int account_work(struct job *job, struct error *error)
{
    uint64_t total = 0, bytes = job->request.words.length + job->request.loaded_bytes;
    for (size_t i = 0; job->view && i < job->view->count; i++) {
        const struct view_entry *entry = &job->view->entries[i];
        total = min_u64(total + entry->file.size, INT64_MAX);
        job->absent_bytes = min_u64(
            job->absent_bytes + round_up(store_absent_bytes(&entry->file), CHUNK_BYTES), INT64_MAX);
        bytes += sizeof *entry + strlen(entry->name);
    }
    job->total_bytes = total;
    return claim_set(&job->lists, bytes + (job->view ? job->view->node_bytes : 0), error);
}

static int bind_output(struct job *job, const struct job_order *order, struct error *error)
{
    const struct request *request = &job->request;
    size_t expected = request->path_count + !!request->output + request->follow;
    if (order->bindings && BUF_COUNT(order->bindings, struct binding) != expected)
        return error_set(error, -EBADMSG, "the client and the daemon disagree about the paths");
    if (!order->bindings && request->output && !strcmp(request->output, "-"))
        return error_set(error, -EINVAL, "only vramctl can write to standard output; name a file");
    struct binding binding = {.path = request->output};
    if (order->bindings && request->output)
        binding = BUF_ITEMS(order->bindings, struct binding)[request->path_count];
    if (!request->output || binding.status)
        return 0;
    if (strlen(binding.path) >= PATH_MAX)
        return error_set(error, -ENAMETOOLONG,
                         "the output's path is too long (the limit is %d bytes)", PATH_MAX - 1);
    job->output_path = strdup(binding.path);
    return job->output_path ? 0 : error_no_memory(error);
}

static int prepare(struct job *job, const struct job_order *order, struct error *error)
{
    const struct job_type *type = type_of(job);
    int status = admit(job, error);
    if (!status)
        status = bind_output(job, order, error);
    if (!status && type->prepare)
        status = type->prepare(job, error);
    if (!status && type->reads_files)
        status = take_view(job, order, error);
    return status ? status : account_work(job, error);
}

static int refuse(struct job *job, int status, int exit_status, const char *message)
{
    job->exit_status = exit_status;
    job_begin_output(job);
    error_format(&job->final_error, "%s", message);
    end(job, status);
    return status;
}

static int read_order(struct job *job, const struct job_order *order, struct error *error)
{
    job->privileged = jobs_privileged(job->jobs, order->caller->uid);
    job->framed = order->framed;
    job->pipe.keeps_bytes = order->name != NULL;
    if (caller_copy(&job->caller, order->caller) ||
        (order->name && !(job->name = strdup(order->name))))
        return error_no_memory(error);
    struct job_loader files;
    job_loader_init(&files, job->fs, order);
    return request_parse(&job->request, order->operation, order->words, &files.loader, error);
}

int job_start(struct jobs *jobs, const struct job_order *order, struct job **out)
{
    struct job *job = *out = create(jobs, order->operation);
    if (!job)
        return -ENOMEM;
    struct error error;
    int status = read_order(job, order, &error);
    if (status)
        return refuse(job, status, request_failure_status(order->operation, status), error.text);
    if (job->request.help) {
        operation_describe(order->operation, &job->out);
        end(job, 0);
        return 0;
    }
    status = prepare(job, order, &error);
    int unreadable = job->name ? 0 : nothing_readable(job->view);
    if (!status)
        status = spawn(job, &error);
    return status ? refuse(job, status, order->operation->failure_status, error.text) : unreadable;
}

struct job *job_refuse(struct jobs *jobs, const struct operation *operation, const char *message)
{
    struct job *job = create(jobs, operation);
    if (job)
        refuse(job, -EINVAL, EXIT_USAGE, message);
    return job;
}
