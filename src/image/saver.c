#include "image/saver.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "fs/changes.h"
#include "image/claim.h"
#include "image/image.h"
#include "image/last_save.h"
#include "image/options.h"
#include "os/io.h"
#include "text/words.h"

#define NEVER UINT64_MAX
#define LEAST_RETRY_TIME SECOND
#define RETRY_REST 4 /* a retry waits this many times as long as the failed save took */

struct saver {
    struct options *options;
    struct fs *fs; /* this and `jobs` are set by the load */
    struct jobs *jobs;
    const char *mountpoint;
    char *path;
    struct image image;
    struct image_lock lock;
    int signal_fd;
    int record_fd; /* see last_save_publish() */
    int wake_fd;   /* an eventfd, signalled when the volume changes or `job` ends */

    struct job *job; /* the save under way */
    atomic_bool job_ended;
    uint64_t started, due; /* when the last save started, and the earliest time for the next */
    struct error failure;  /* the last failure that was logged; empty after a success */
};

int saver_open(struct options *options, const char *mountpoint, int signal_fd, struct saver **out,
               struct error *error)
{
    if (!*options->image)
        return 0;
    struct saver *saver = *out = calloc(1, sizeof *saver);
    if (!saver)
        return error_no_memory(error);
    saver->options = options;
    saver->mountpoint = mountpoint;
    saver->record_fd = -1;
    saver->signal_fd = signal_fd;
    saver->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int status =
        saver->wake_fd < 0
            ? error_set(error, -EMFILE, "cannot make an eventfd: %s", strerror(errno))
            : image_acquire(options, mountpoint, signal_fd, &saver->path, &saver->lock, error);
    image_init(&saver->image, saver->path, &saver->lock, options->fs.read_only);
    return status;
}

int saver_adopt_settings(struct saver *saver, struct error *error)
{
    struct options *options = saver->options;
    struct image_settings settings = {0};
    int status = image_read_settings(saver->path, &settings, error);
    if (status && status != -ENOENT)
        return status;
    if (!settings.size)
        return error_set(
            error, -EINVAL,
            "image %.400s %s: give a size, such as 4G, and later mounts will need none",
            saver->path, status ? "does not exist yet" : "does not record its volume's size");
    options->size.bytes = settings.size;
    options->fs.features.compress |= settings.compress;
    options->fs.features.dedup |= settings.dedup;
    options->elastic |= settings.elastic;
    return 0;
}

/* Applies the command line's mode and owner for the root directory, which override the image's. */
static int impose_root(struct fs *fs, const struct options *options, struct error *error)
{
    struct inode *root = fs_inode(fs, FS_ROOT_INO);
    struct stat st;
    fs_stat(root, &st);
    unsigned differing = ((st.st_mode & ALLPERMS) != options->fs.root_mode ? FS_SET_MODE : 0) |
                         (st.st_uid != options->fs.root_uid ? FS_SET_UID : 0) |
                         (st.st_gid != options->fs.root_gid ? FS_SET_GID : 0);
    st = (struct stat){.st_mode = options->fs.root_mode,
                       .st_uid = options->fs.root_uid,
                       .st_gid = options->fs.root_gid};
    unsigned fields = differing & options->root_fields;
    int status = fields ? fs_setattr(fs, root, &(struct caller){0}, fields, &st) : 0;
    return status ? error_set(error, status, "cannot set up the root: %s", strerror(-status)) : 0;
}

int saver_load(struct saver *saver, struct fs *fs, struct jobs *jobs, bool across_owners,
               struct error *error)
{
    if (!saver)
        return 0;
    saver->fs = fs;
    saver->jobs = jobs;
    jobs_set_image(saver->jobs, &saver->image);
    int status = image_load(&saver->image, saver->fs, across_owners, saver->signal_fd, error);
    if (!status)
        status = impose_root(saver->fs, saver->options, error);
    if (saver->options->fs.read_only) /* the change to the root is no reason to write the image */
        changes_take(saver->fs);
    return status;
}

/* Saving */

static void note_end(void *request, const void *data, ssize_t length)
{
    (void)data, (void)length;
    struct saver *saver = request;
    saver->job_ended = true;
    if (eventfd_write(saver->wake_fd, 1))
        log_error("cannot signal the end of a save: %s", strerror(errno));
}

static void start_save(struct saver *saver)
{
    struct buf words = {0};
    words_add(&words, "/");
    struct job_order order = {&operation_save, &words, .caller = &(struct caller){0}};
    saver->started = clock_now();
    job_start(saver->jobs, &order, &saver->job);
    buf_free(&words);
    saver->job_ended = false;
    if (saver->job) /* the job prints nothing before its end, so this read completes only then */
        pipe_read(job_pipe(saver->job), (struct pipe_read){saver, 1, .reply = note_end});
    else
        note_end(saver, NULL, 0);
}

/*
 * Returns why the job did not save, or NULL if it did. The job may still be running, if there was
 * no memory to park the read that waits for it.
 */
static const char *why_unsaved(const struct job *job)
{
    if (job && job_succeeded(job))
        return NULL;
    const char *failure = job ? job_failure(job) : NULL;
    return failure ? failure : "out of host memory";
}

/* Returns whether the save succeeded. A failure is logged only if it differs from the last. */
static bool finish_save(struct saver *saver)
{
    const char *failure = why_unsaved(saver->job);
    if (failure && strcmp(failure, saver->failure.text) != 0)
        log_error("cannot save image %s: %s; %s", saver->path, failure,
                  store_lost(fs_store(saver->fs))
                      ? "it stays as it was last saved"
                      : "the files are kept, and saving is tried again");
    else if (!failure && *saver->failure.text)
        log_warning("image %s is saved after all", saver->path);
    error_format(&saver->failure, "%s", failure ? failure : "");
    job_close(saver->job);
    saver->job = NULL;
    saver->job_ended = false;
    return !failure;
}

static uint64_t retry_time(const struct saver *saver)
{
    return max_u64(LEAST_RETRY_TIME, RETRY_REST * (clock_now() - saver->started));
}

/*
 * Waits for any of the descriptors, each of which may be -1, or for the deadline. Returns whether
 * `signal_fd` or `end_fd` is readable.
 */
static bool await(int wake_fd, uint64_t deadline, int signal_fd, int end_fd)
{
    struct pollfd fds[] = {{wake_fd, POLLIN, 0}, {signal_fd, POLLIN, 0}, {end_fd, POLLIN, 0}};
    struct timespec time = clock_timespec(sub_or_zero(deadline, clock_now()));
    eventfd_t count;
    if (ppoll(fds, ARRAY_LEN(fds), deadline == NEVER ? NULL : &time, NULL) <= 0)
        return false;
    if (fds[0].revents)
        eventfd_read(wake_fd, &count);
    return fds[1].revents || fds[2].revents;
}

/* Finishes or starts a periodic save. Returns when to call it again if `wake_fd` stays quiet. */
static uint64_t save_if_due(struct saver *saver, uint64_t interval)
{
    if (saver->job_ended) {
        uint64_t pause = finish_save(saver) ? interval : min_u64(interval, retry_time(saver));
        saver->due = clock_now() + pause;
    }
    bool hopeless = *saver->failure.text && store_lost(fs_store(saver->fs));
    if (saver->job || hopeless || !changes_pending(saver->fs))
        return NEVER;
    if (clock_now() < saver->due)
        return saver->due;
    start_save(saver);
    return NEVER;
}

void saver_serve(struct saver *saver, int signal_fd, int end_fd)
{
    uint64_t interval = saver && saver->lock.path ? saver->options->save_every : 0;
    if (saver) {
        saver->due = clock_now() + interval;
        image_lock_advance(&saver->lock, IMAGE_MOUNTED);
    }
    if (interval)
        changes_watch(saver->fs, saver->wake_fd);
    while (!await(interval ? saver->wake_fd : -1, interval ? save_if_due(saver, interval) : NEVER,
                  signal_fd, end_fd))
        continue;
    if (saver) {
        image_lock_advance(&saver->lock, IMAGE_SAVING);
        changes_watch(saver->fs, -1);
        job_close(saver->job);
        saver->job = NULL;
    }
}

static bool needs_save(struct saver *saver)
{
    if (!image_writable(&saver->image, saver->fs))
        return false;
    /*
     * If the volume is sealed (fs/changes.h), vramctl has just saved it. The user may be moving the
     * image already, so its absence is then no reason to save.
     */
    return changes_pending(saver->fs) ||
           !(changes_sealed(saver->fs) || image_in_place(&saver->image));
}

static void publish(struct saver *saver)
{
    struct store_usage usage = store_usage(fs_store(saver->fs));
    struct last_save record = {.total_bytes = usage.total_bytes,
                               .used_bytes = usage.used_bytes,
                               .saved_at = image_report(&saver->image).saved_at};
    snprintf(record.mount, sizeof record.mount, "%s", saver->mountpoint);
    snprintf(record.image, sizeof record.image, "%s", saver->path);
    snprintf(record.device, sizeof record.device, "%.255s",
             device_info(store_device(fs_store(saver->fs)))->name);
    snprintf(record.failure, sizeof record.failure, "%s", saver->failure.text);
    last_save_publish(&saver->record_fd, &record);
}

static bool save_now(struct saver *saver)
{
    start_save(saver);
    while (!saver->job_ended)
        await(saver->wake_fd, NEVER, -1, -1);
    return finish_save(saver);
}

void saver_save_last(struct saver *saver)
{
    if (!saver || !needs_save(saver))
        return;
    *saver->failure.text = '\0';
    publish(saver);
    while (!save_now(saver) && !store_lost(fs_store(saver->fs))) {
        publish(saver);
        image_lock_advance(&saver->lock, IMAGE_SAVE_FAILED);
        /* A signal only brings the next try forward: it takes SIGKILL to lose the files. */
        struct signalfd_siginfo taken;
        if (await(-1, clock_now() + retry_time(saver), saver->signal_fd, -1) &&
            read(saver->signal_fd, &taken, sizeof taken) < 0)
            clock_sleep(LEAST_RETRY_TIME);
    }
}

void saver_free(struct saver *saver)
{
    if (!saver)
        return;
    close_if_open(saver->record_fd);
    image_lock_release(&saver->lock);
    image_destroy(&saver->image);
    if (saver->wake_fd >= 0)
        close(saver->wake_fd);
    free(saver->path);
    free(saver);
}
