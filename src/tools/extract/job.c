/*
 * The extract tool. This file is its job, which tells what kind of archive it has. Plain tars,
 * the archives that vramfs wrote, and tar.zst files of many small frames are extracted on the
 * device. Anything else goes to the program vramfs-extract.
 *
 *   options.c          the command line
 *   tar.c, zip.c       walk through an archive of each format
 *   pieces.c           finds the pieces of a compressed file, and goes through them
 *   round.c            decompresses and checks pieces on the device
 *   headers.c          brings tar headers to the host, with the kernel in kernels.c
 *   files.c            writes the members' data, and queues them until they can be named
 *   selection.c        chooses members by their names
 *   listing.c          prints them
 *   tree.c             makes members safely under a directory, on any filesystem
 *   tree_attributes.c  sets their owners, modes, xattrs and times
 *   target.c           lets tree.c work on the volume
 *   extractor.c        starts vramfs-extract and follows its progress
 */
#include "tools/extract/job.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/tar_reader.h"
#include "fs/as_caller.h"
#include "job/registry.h"
#include "tools/extract/kernels.h"
#include "tools/extract/options.h"
#include "tools/extract/pieces.h"

int extract_read(void *context, uint64_t offset, void *data, size_t length)
{
    struct extraction *extraction = context;
    struct job *job = extraction->job;
    struct device_wait wait = {0};
    if (offset > extraction->archive->size || length > extraction->archive->size - offset)
        return -ENODATA;
    store_read(job->store, extraction->archive, offset, data, length, &wait);
    int status = device_wait(job->device, &wait);
    return status ? status : job_stopped(job);
}

int extract_damaged(struct extraction *extraction, const char *format, ...)
{
    char reason[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return error_set(&extraction->job->failure, -EBADMSG, "%.200s: damaged or truncated: %s",
                     extraction->job->request.paths[0], reason);
}

/* `*dir` is the parent of `path`. Makes `path` if it is missing, and replaces `*dir` with it. */
static int step_down(struct job *job, const char *path, struct inode **dir)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct inode *next;
    int status = fs_resolve_as(job->fs, &job->caller, path, &next);
    if (*name) /* an empty last part names the same directory again */
        extract_options(&job->request)->made_directory = false;
    if (status == -ENOENT && !(status = fs_may_name(job->fs, &job->caller, *dir, name))) {
        status = fs_make(job->fs, *dir, name, &job->caller,
                         (struct fs_node){.mode = S_IFDIR | ACCESSPERMS}, &next);
        extract_options(&job->request)->made_directory = !status;
        if (status == -EEXIST)
            status = fs_resolve_as(job->fs, &job->caller, path, &next);
        else if (!status)
            fs_notify(job->fs, *dir, name);
    }
    fs_forget(job->fs, *dir, 1);
    *dir = status ? NULL : next;
    return status;
}

static int make_directories(struct job *job, char *path, struct inode **dir)
{
    int status = fs_resolve_as(job->fs, &job->caller, "/", dir);
    for (char *end = path; !status && *end;) {
        end += 1 + strcspn(end + 1, "/");
        char kept = *end;
        *end = '\0';
        status = step_down(job, path, dir);
        *end = kept;
    }
    return status;
}

static int find_directory(struct job *job, struct inode **dir)
{
    int status =
        job->output_path ? fs_resolve_as(job->fs, &job->caller, job->output_path, dir) : -EXDEV;
    if (status == -ENOENT)
        status = make_directories(job, job->output_path, dir);
    /* Members may go to directories below it, so the caller need not be able to write to it. */
    int usable = status ? 0 : fs_may_name(job->fs, &job->caller, *dir, NULL);
    if (usable && usable != -EACCES) {
        fs_forget(job->fs, *dir, 1);
        status = usable;
    }
    return status ? error_set(&job->failure, status, "cannot extract to %.400s: %s",
                              job->request.output,
                              status == -EXDEV ? request_path_error(status) : strerror(-status))
                  : 0;
}

static int extract_indexed(struct extraction *extraction)
{
    struct piece_index index;
    enum piece_container container;
    int status = pieces_find(extraction, &index, &container);
    if (!status)
        status = extract_tar(extraction, &index, container);
    piece_index_free(&index);
    return status;
}

static int extract_any(struct extraction *extraction)
{
    char start[TAR_BLOCK_BYTES] = {0};
    uint64_t size = extraction->archive->size;
    int status = size ? extract_read(extraction, 0, start, min_u64(size, sizeof start)) : -ENODATA;
    if (status)
        return status;
    if (tar_is_header(start))
        return extract_tar(extraction, NULL, PIECES_IN_LZ4);
    return memcmp(start, "PK", 2) ? extract_indexed(extraction) : extract_zip(extraction);
}

static int charge_directories(void *claim, uint64_t bytes, struct error *error)
{
    return claim_set(claim, round_up(bytes, MIB), error);
}

static int read_archive(struct job *job, struct inode *dir, struct selection *selection,
                        struct extracted *result)
{
    struct buf made = {0};
    struct extraction extraction = {job, &job->view->entries->file,
                                    .target = {job->fs, &job->caller, .defers = true}};
    extraction.tree = extract_target_tree(&extraction.target, dir, &job->failure);
    extraction.tree.keeps_root = !extract_options(&job->request)->made_directory;
    extraction.tree.charge = charge_directories;
    extraction.tree.charge_context = &job->directories;
    extraction.tree.made = &made;
    tree_select(&extraction.tree, selection);
    int status = extract_any(&extraction);
    extract_discard_queue(&extraction);
    extract_target_notify(&extraction.target);
    extraction.target.defers = false;
    status = tree_finish(&extraction.tree, status);
    if (!job->framed)
        extract_announce(&extraction, true);
    buf_free(&made);
    extraction.warnings |= extraction.tree.lost_acl ? WARNING_LOST_ACL : 0;
    *result =
        (struct extracted){dir ? extraction.tree.members : selection->members,
                           dir ? extraction.tree.bytes : selection->bytes, extraction.warnings};
    return status;
}

/* `dir` is NULL if the rules make no files, and `listing` if nothing is to be printed. */
static int extract_here(struct job *job, struct inode *dir, const struct selection_rules *rules,
                        struct listing *listing, struct extracted *result)
{
    struct selection selection;
    int status = selection_init(&selection, rules, &job->failure);
    if (!status)
        status = read_archive(job, dir, &selection, result);
    int printed = listing && status != -ENODATA ? listing_print(listing, &selection.records) : 0;
    selection_free(&selection);
    return status ? status : printed;
}

/*
 * If vramfs-extract took over halfway, it would take the files made so far for old ones. So when
 * those are kept, a first pass makes nothing, and only finds out whether the device can do it all.
 */
static bool must_leave_at_once(struct job *job, const struct selection_rules *rules)
{
    struct selection_rules trial = *rules;
    if (!rules->settings.keep || !selection_makes_files(rules))
        return false;
    trial.settings.tests = true;
    trial.settings.verbosity +=
        rules->settings.keep == KEEP_WITH_ERROR; /* each error is a record */
    int status = extract_here(job, NULL, &trial, NULL, &(struct extracted){0});
    job->failure.text[0] = '\0';
    return status == -ENODATA;
}

static int flush_listing(void *job, const char *complaint)
{
    if (complaint)
        job_complain(job, "%s", complaint);
    return job_flush_if_full(job);
}

static int watch(void *context, struct ctl_progress progress)
{
    struct job *job = context;
    job->done_bytes = progress.done_bytes;
    return job_stopped(job);
}

static int extract_outside(struct job *job, struct inode *dir, struct listing *listing,
                           struct extracted *result)
{
    const struct caller *caller = &job->caller;
    struct extractor_order order = {
        .name = job->request.paths[0],
        .directory = dir ? job->output_path : "",
        .made_directory = extract_options(&job->request)->made_directory,
        .rules = &extract_options(&job->request)->rules,
        .listing = listing,
        .fd = -1,
        .mountpoint = job->jobs->mountpoint,
        .archive = job->request.paths[0],
        .archive_ino = fs_ino(job->view->entries->inode),
        .directory_ino = dir ? fs_ino(dir) : 0,
        .rights = {caller->uid, caller->gid, caller->groups, caller->group_count},
        .umask = caller->umask,
        .watch = watch,
        .context = job,
    };
    job->ran_on = "host";
    if (!order.mountpoint || (geteuid() && geteuid() != caller->uid))
        return error_set(&job->failure, -EPERM,
                         "%.400s: this mount cannot run " EXTRACTOR_NAME
                         " as you; use 'vramctl extract'",
                         order.name);
    return extractor_run(&order, result, &job->failure);
}

int extract_leave_to_client(struct job *job)
{
    buf_truncate(&job->out, 0);
    job->document = (struct document){.out = &job->out};
    job->exit_status = EXIT_NOT_OURS;
    return 0;
}

static void report(struct job *job, const struct extracted *result)
{
    struct error warning;
    bool warns = extracted_warning(result, job->request.paths[0], &warning);
    if (warns)
        job_complain(job, "%s", warning.text);
    if (!job->request.json)
        return;
    document_number(&job->document, "members", result->members);
    document_number(&job->document, "bytes", result->bytes);
    if (warns)
        document_string(&job->document, "warning", warning.text);
}

static int run(struct job *job)
{
    const struct selection_rules *rules = &extract_options(&job->request)->rules;
    struct listing listing = {&job->document, job->request.json, rules->settings.verbosity,
                              flush_listing, .context = job};
    struct extracted result = {0};
    struct inode *dir = NULL;
    if (!job->view->count || job->view->entries->error) {
        job_file_error(job, job->request.paths[0],
                       job->view->count ? job->view->entries->error : -ENOENT);
        return 0;
    }
    int status = selection_makes_files(rules) ? find_directory(job, &dir) : 0;
    if (status)
        return status;
    status = must_leave_at_once(job, rules) ? -ENODATA
                                            : extract_here(job, dir, rules, &listing, &result);
    bool foreign = status == -ENODATA;
    if (foreign && !job->framed)
        status = extract_outside(job, dir, &listing, &result);
    if (dir)
        fs_forget(job->fs, dir, 1);
    if (foreign && job->framed)
        return extract_leave_to_client(job);
    listing_end(&listing);
    report(job, &result);
    return status;
}

const struct job_type job_extract = {
    .kernels = extract_kernels, .reads_files = true, .uses_kernels = true, .run = run};
