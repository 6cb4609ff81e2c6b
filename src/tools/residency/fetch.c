/* The fetch and evict jobs. */
#include <stdlib.h>
#include <string.h>

#include "fs/backing/folder.h"
#include "job/job.h"
#include "store/residency/cache.h"
#include "tools/residency/options.h"

/* Adds an entry for a file that the job could not deal with, and returns as job_flush() does. */
static int report(struct job *job, const struct view_entry *entry, int error)
{
    if (error == VIEW_LOOP)
        return 0;
    if (job->request.json) {
        document_open_object(&job->document, NULL);
        document_string(&job->document, "name", entry->name);
    }
    job_file_error(job, entry->name, error);
    if (job->request.json)
        document_close(&job->document);
    return job_flush_if_full(job);
}

static void begin_errors(struct job *job)
{
    if (job->request.json)
        document_open_array(&job->document, "errors");
}

static void end_errors(struct job *job)
{
    if (job->request.json)
        document_close(&job->document);
}

/* Fetching */

static int prepare_fetch(struct job *job, struct error *error)
{
    if (!residency_options(&job->request)->keep || folder_path(job->fs))
        return 0;
    return error_set(error, -EINVAL, "--keep needs a volume that was mounted with --backing");
}

/* Kept files that have left the folder should not take the room. */
static void forget_lost_files(struct job *job)
{
    struct view *view;
    if (store_usage(job->store).residency.kept_bytes && !folder_view_kept(job->fs, &view))
        view_release(view);
}

/* Keeps or lets go of the files that `chosen` marks. */
static void set_kept(struct job *job, const bool *chosen, bool kept)
{
    for (size_t i = 0; i < job->view->count; i++)
        if (chosen[i])
            folder_keep(job->view->entries[i].inode, job->caller.uid, true, kept);
}

static uint64_t absent_bytes(const struct job *job, const struct view_entry *entry)
{
    if (entry->file.cache)
        return store_absent_bytes(&entry->file);
    return entry->error ? entry->file.size : store_spilled_bytes(job->store, &entry->file);
}

static int conclude_fetch(struct job *job, const struct store_fetch *files)
{
    uint64_t total = 0, absent = 0;
    bool full = false;
    int status = 0;
    begin_errors(job);
    for (size_t i = 0; !status && i < job->view->count; i++) {
        const struct view_entry *entry = &job->view->entries[i];
        int error = entry->error ? entry->error : files[i].status;
        full |= error == -ENOSPC;
        total = min_u64(total + entry->file.size, INT64_MAX);
        absent = min_u64(absent + absent_bytes(job, entry), total);
        if (error && error != -ENOSPC)
            status = report(job, entry, error);
    }
    end_errors(job);
    if (job->request.json) {
        document_number(&job->document, "total_bytes", total);
        document_number(&job->document, "resident_bytes", total - absent);
    }
    if (status || !full)
        return status;
    struct size_text limit = size_format(store_usage(job->store).residency.limit_bytes);
    if (residency_options(&job->request)->keep)
        return error_set(&job->failure, -ENOSPC,
                         "cannot keep %s: the volume holds %s on the card, with what it keeps "
                         "already; evict some files, or resize it",
                         size_format(total).text, limit.text);
    job_complain(job, "warning: only %s of %s is on the card, where the volume holds %s",
                 size_format(total - absent).text, size_format(total).text, limit.text);
    return 0;
}

static int run_fetch(struct job *job)
{
    const struct view *view = job->view;
    struct store_fetch *files = view_fetch_list(view);
    bool *newly_kept = calloc(view->count + 1, sizeof *newly_kept);
    int status = files && newly_kept ? 0 : -ENOMEM;
    if (!status) {
        forget_lost_files(job);
        for (size_t i = 0; residency_options(&job->request)->keep && i < view->count; i++)
            newly_kept[i] = view->entries[i].inode && !folder_is_kept(view->entries[i].inode);
        set_kept(job, newly_kept, true);
        struct store_progress progress = job_store_progress(job);
        status = store_fetch(job->store, files, view->count, &progress);
        if (status || (status = conclude_fetch(job, files)))
            set_kept(job, newly_kept, false);
    }
    free(files);
    free(newly_kept);
    return status;
}

const struct job_type job_fetch = {
    .reads_files = true, .patient = true, .prepare = prepare_fetch, .run = run_fetch};

/* Evicting */

static int prepare_evict(struct job *job, struct error *error)
{
    if (folder_path(job->fs))
        return 0;
    return error_set(error, -EINVAL,
                     "the volume was not mounted with --backing: 'vramctl release' frees the card");
}

static int run_evict(struct job *job)
{
    uint64_t evicted = 0;
    int status = 0;
    forget_lost_files(job);
    begin_errors(job);
    for (size_t i = 0; !status && i < job->view->count; i++) {
        const struct view_entry *entry = &job->view->entries[i];
        int error = entry->error
                        ? entry->error
                        : folder_keep(entry->inode, job->caller.uid, job->privileged, false);
        uint64_t before = store_cached_bytes(&entry->file);
        if (!error)
            store_cache_evict(job->store, &entry->file);
        evicted += sub_or_zero(before, store_cached_bytes(&entry->file));
        job->done_bytes += entry->file.size;
        status = error ? report(job, entry, error) : job_stopped(job);
    }
    end_errors(job);
    if (job->request.json)
        document_number(&job->document, "evicted_bytes", evicted);
    return status;
}

const struct job_type job_evict = {.reads_files = true, .prepare = prepare_evict, .run = run_evict};
