/* The save job, and the daemon's part of unmount, which is to save. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "fs/changes.h"
#include "image/image.h"
#include "image/options.h"
#include "job/registry.h"
#include "tools/archive/archive.h"

#define TURN_POLL_TIME (50 * MILLISECOND)

static int take_view(struct job *job, bool streamed, struct view **view)
{
    /*
     * The image gets every file, even one of mode 000. What is streamed to the owner of uid= must
     * hold only what they could read anyway.
     */
    struct caller root = {0};
    struct view_request request = {
        .caller = streamed && !job->privileged ? &job->caller : &root,
        .operands = &(struct view_operand){.path = "/", .name = "."},
        .operand_count = 1,
        .tree = true,
        .unlimited = true,
        .progress = &job->done_bytes,
        .streamed = streamed,
    };
    int status = view_take(job->fs, &request, view);
    uint64_t total = 0;
    for (size_t i = 0; !status && i < (*view)->count; i++)
        total = min_u64(total + (*view)->entries[i].file.size, INT64_MAX);
    job->done_bytes = 0;
    job->total_bytes = total;
    return status;
}

static int note_left_out(struct job *job, const char *name, int error, const char *reason)
{
    if (error)
        return error_set(&job->failure, error, "cannot save %.400s: %s", name, strerror(-error));
    job_complain(job, "%s: left out: %s", name, reason);
    return job_flush_if_full(job);
}

/* Once the device is lost, what is left of the volume must not replace a good image. */
static int refuse_if_lost(struct job *job)
{
    return store_lost(job->store)
               ? error_set(&job->failure, -EIO,
                           "the volume is lost, so it is not saved; the daemon's log says why")
               : 0;
}

/* Writes the whole volume to `file` or, if that is NULL, to the request's output. */
static int write_volume(struct job *job, enum archive_format format, struct newfile *file)
{
    struct image_header header;
    image_header_init(&header, job->fs);
    struct view *view;
    int status = refuse_if_lost(job);
    if (!status)
        status = take_view(job, !file, &view);
    if (status)
        return status;
    struct sink sink = sink_on_host(job, file);
    struct archive_order order = {
        .format = format,
        .view = view,
        .output = archive_to_sink(&sink),
        .global_records = format == ARCHIVE_TAR_LZ4 ? header.records : NULL,
        .left_out = file ? NULL : note_left_out,
    };
    struct archive_totals totals;
    status = archive_write(job, &order, &totals);
    view_release(view); /* release the space that it holds before waiting for the disk */
    if (refuse_if_lost(job))
        status = -EIO;
    if (!status)
        status = sink_commit(&sink);
    sink_close(&sink);
    return status;
}

static int write_image(struct job *job, struct image *image, struct stat *written)
{
    int status = refuse_if_lost(job);
    if (!status)
        status = image_move_foreign_file(image, &job->failure);
    if (status)
        return status;
    struct newfile file;
    status = newfile_open_locked(&file, image->path, S_IRUSR | S_IWUSR, &job->failure);
    if (!status)
        status = write_volume(job, ARCHIVE_TAR_LZ4, &file);
    if (!status && fstat(file.fd, written))
        *written = (struct stat){0};
    if (!status) /* the point of the volume is to keep these bytes out of host RAM */
        posix_fadvise(file.fd, 0, 0, POSIX_FADV_DONTNEED);
    newfile_close(&file);
    return status;
}

static int save_image(struct job *job, struct image *image, bool only_if_stale)
{
    while (!image_begin_save(image, clock_now() + TURN_POLL_TIME))
        if (job_stopped(job))
            return job_stopped(job);
    bool changed = changes_take(job->fs);
    if (only_if_stale && !changed && image_in_place(image)) {
        image_end_save(image, -ECANCELED, NULL);
        return 0;
    }
    struct stat written;
    int status = write_image(job, image, &written);
    if (status && changed)
        changes_note(job->fs);
    image_end_save(image, status, &written);
    return status;
}

static int prepare(struct job *job, struct error *error)
{
    struct image *image = jobs_image(job->jobs);
    if (!jobs_may_manage(job->jobs, job->caller.uid))
        return error_set(error, -EPERM, "only root and the volume's owner may save or unmount it");
    if (job->output_path)
        return error_set(error, -EINVAL, "a volume cannot be saved into itself");
    if (job->request.output && job->caller.folder)
        return error_set(
            error, -EPERM,
            "this mount shows only a folder, and the file would hold the whole volume: "
            "save where all of it is mounted, or use 'vramctl archive'");
    if (job->request.output || job->request.operation == &operation_unmount)
        return 0;
    if (!image || !(save_options(&job->request)->if_changed || image_writable(image, job->fs)))
        return error_set(error, -EINVAL, "the volume was mounted %s: give a file to save to",
                         image ? "read-only, and never writes its image" : "without --image");
    return 0;
}

static int run(struct job *job)
{
    const struct request *request = &job->request;
    struct image *image = jobs_image(job->jobs);
    bool unmounting = request->operation == &operation_unmount;
    bool to_image = image && image_writable(image, job->fs) && (unmounting || !request->output);
    if (request->json && to_image)
        document_string(&job->document, "image", image->path);
    if (request->json && request->output) {
        document_string(&job->document, "output", request->output);
        document_string(&job->document, "format",
                        archive_format_name(save_options(request)->format));
    }
    if (request->output ? save_options(request)->format == ARCHIVE_TAR_ZST : !to_image)
        job->ran_on = "host";
    int status =
        to_image ? save_image(job, image, unmounting || save_options(request)->if_changed) : 0;
    if (status && unmounting && !request->output && store_lost(job->store)) {
        job_complain(job, "the volume is lost: %s stays as it was last saved", image->path);
        return 0;
    }
    return status || !request->output ? status
                                      : write_volume(job, save_options(request)->format, NULL);
}

const struct job_type job_save = {.uses_kernels = true, .prepare = prepare, .run = run};
const struct job_type job_unmount = {.uses_kernels = true, .prepare = prepare, .run = run};
