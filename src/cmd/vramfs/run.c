#include "cmd/vramfs/run.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sync.h"
#include "cmd/vramfs/spill_folders.h"
#include "cmd/vramfs/utab.h"
#include "control/share_socket.h"
#include "fs/as_caller.h"
#include "fuse/cache/cache.h"
#include "fuse/ops.h"
#include "image/image.h"
#include "image/saver.h"
#include "job/registry.h"
#include "os/swap_safety.h"
#include "tools/table.h"

/*
 * Raises the slab size that was asked for, if the volume would otherwise have too many slabs. A
 * slab is a power of two, and 0 leaves the choice to the device layer.
 */
static uint64_t choose_slab(uint64_t wanted, uint64_t volume_bytes)
{
    uint64_t least = CHUNK_BYTES;
    while (least * STORE_MAX_SLABS < volume_bytes && least < GIB)
        least *= 2;
    if (!wanted || wanted >= least)
        return wanted;
    log_warning("slab_size=%s would make over %d slabs, which is the limit: using %s",
                size_format(wanted).text, STORE_MAX_SLABS, size_format(least).text);
    return least;
}

static uint64_t resolve(struct size_spec size, const struct device *device)
{
    return round_up(size_spec_resolve(size, device_info(device)->memory), CHUNK_BYTES);
}

/* Also fills in the sizes of `residency`. */
static int take_memory(struct daemon *daemon, struct store_residency *residency,
                       struct error *error)
{
    const struct options *options = daemon->options;
    int status = device_open(options_device(options), &daemon->device, error);
    if (status)
        return status;
    const struct device_info *info = device_info(daemon->device);
    residency->total_bytes = resolve(options->size, daemon->device);
    residency->most_bytes = resolve(options->resident, daemon->device);
    residency->keep_free_bytes =
        size_spec_resolve(options->keep_free, device_card_info(daemon->device, 0)->memory);
    uint64_t bytes = residency->most_bytes ? min_u64(residency->total_bytes, residency->most_bytes)
                                           : residency->total_bytes;
    /* Such a volume takes what the card has, and keeps its size. */
    bool makes_do = residency->spills ||
                    (residency->keep_free_bytes && (options->fit || bytes <= info->memory));
    struct device_sizing sizing = {bytes,
                                   choose_slab(options->slab_bytes, min_u64(bytes, info->memory)),
                                   options->fit || makes_do,
                                   .elastic = options->elastic,
                                   .spare_bytes = residency->backed ? 0 : FS_SPARE_BYTES,
                                   .keep_free_bytes = residency->keep_free_bytes};
    sizing.extra_scratch = store_scratch_bytes(daemon->device, sizing, options->fs.features);
    status = device_commit(daemon->device, sizing, error);
    uint64_t got = status ? 0 : device_sizing(daemon->device).bytes;
    if (status || makes_do || got == bytes)
        return status;
    log_warning("%s does not fit on %s: mounting %s instead", size_format(bytes).text, info->name,
                size_format(got).text);
    residency->total_bytes = got;
    return 0;
}

static void invalidate_cached(void *context, uint64_t ino, const char *name)
{
    struct daemon *daemon = context;
    if (name)
        session_invalidate_name(daemon, ino, name);
    /* A directory whose name the kernel never looked up has new times all the same. */
    fuse_lowlevel_notify_inval_inode(daemon->session, ino, -1, 0);
}

static int create_volume(struct daemon *daemon, bool across_owners, struct error *error)
{
    const struct options *options = daemon->options;
    struct store_residency residency = {
        .backed = *options->backing != '\0',
        .spills = *options->spill != '\0',
        .folders = options->pin ? NULL : (const char *const *)daemon->spill_folders,
    };
    int status = take_memory(daemon, &residency, error);
    if (status)
        return status;
    tools_add_kernels(daemon->device);
    device_compile(daemon->device);
    daemon->fs = fs_create(daemon->device, &daemon->options->fs);
    if (!daemon->fs)
        return error_no_memory(error);
    status = store_set_residency(fs_store(daemon->fs), &residency, error);
    if (!status && residency.backed)
        status = folder_attach(daemon->fs, options->backing, daemon->mountpoint,
                               options->trust_times, error);
    if (status)
        return status;
    daemon->control = control_create(daemon->fs, geteuid());
    daemon->share_socket = share_socket_create(daemon->fs);
    if (!daemon->control || !daemon->share_socket)
        return error_no_memory(error);
    return saver_load(daemon->saver, daemon->fs, control_jobs(daemon->control), across_owners,
                      error);
}

static void destroy_volume(struct daemon *daemon)
{
    share_socket_destroy(daemon->share_socket);
    control_destroy(daemon->control);
    fs_destroy(daemon->fs);
    device_close(daemon->device);
    daemon->share_socket = NULL;
    daemon->control = NULL;
    daemon->fs = NULL;
    daemon->device = NULL;
}

/*
 * Starts again after an image has fitted only with equal chunks shared between owners. That lets
 * users test guesses at each other's files, so the volume is then closed to other users.
 */
static int create_private_volume(struct daemon *daemon, struct error *error)
{
    destroy_volume(daemon);
    int status = create_volume(daemon, true, error);
    if (status)
        return status;
    if (daemon->options->allowed_users == ALLOW_ALL || geteuid() == 0)
        daemon->options->allowed_users = ALLOW_OWNER_AND_ROOT;
    log_warning("the files fit on %s only if those of different users share memory, so other users "
                "are kept out: delete some of their copies, and mount again",
                device_info(daemon->device)->name);
    return 0;
}

static int start(struct daemon *daemon, int signal_fd, struct error *error)
{
    int status = session_prepare(daemon, error);
    if (!status)
        status = spill_folders_choose(daemon->options->spill, daemon->mountpoint,
                                      daemon->spill_folders, error);
    if (!status && daemon->options->pin)
        status = swap_safety_enable(error);
    if (!status)
        status = saver_open(daemon->options, daemon->mountpoint, signal_fd, &daemon->saver, error);
    if (!status && !options_have_size(daemon->options))
        status = saver_adopt_settings(daemon->saver, error);
    if (!status)
        status = create_volume(daemon, false, error);
    if (status == IMAGE_OWNERS_APART)
        status = create_private_volume(daemon, error);
    if (status)
        return status;

    control_set_mountpoint(daemon->control, daemon->mountpoint);
    jobs_set_manager(control_jobs(daemon->control), daemon->options->fs.root_uid);
    fs_set_notifier(daemon->fs, (struct fs_notifier){invalidate_cached, daemon});
    status = session_mount(daemon, error);
    if (!status)
        status = cache_start(daemon, error);
    if (!status)
        status = workers_start(daemon, error);
    if (!status)
        status = session_confirm(daemon, error);
    if (status)
        return status;

    if (daemon->saver && !daemon->options->fs.read_only)
        utab_require_helper(daemon->mountpoint);
    device_warn_of_host_ram(daemon->device, device_log_fault, NULL);
    return 0;
}

static void stop(struct daemon *daemon)
{
    if (daemon->fs) /* before the workers stop: a notification may wait for one */
        fs_set_notifier(daemon->fs, (struct fs_notifier){0});
    if (daemon->saver || (daemon->workers && *daemon->options->backing))
        ops_write_back_mappings(daemon);
    cache_stop(daemon->cache);
    workers_stop(daemon->workers);
    if (daemon->control)
        control_end_jobs(daemon->control);
    session_end(daemon);
    unmounter_join(&daemon->unmounter);
    ops_close_handles(daemon);
    if (daemon->workers) /* otherwise the image may be only half loaded */
        saver_save_last(daemon->saver);
    cache_free(daemon->cache);
    destroy_volume(daemon);
    saver_free(daemon->saver);
    for (char **folder = daemon->spill_folders; *folder; folder++)
        free(*folder);
    free(daemon->mountpoint);
}

/*
 * Returns a signalfd for the signals that end the mount. Call it before any thread starts, so that
 * all inherit the mask.
 */
static int catch_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    /* A blocked signal is queued even if it is ignored, which would undo nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* an image over 'ulimit -f' is then only a failed save */
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Each connection to the share socket takes a descriptor. On failure fewer of them fit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int daemon_run(struct options *options, bool (*ready)(void), struct error *error)
{
    int signal_fd = catch_signals();
    if (signal_fd < 0)
        return error_set(error, -EMFILE, "cannot watch for signals: %s", strerror(errno));
    raise_descriptor_limit();
    struct daemon daemon = {.started = clock_now(), .options = options};
    sync_mutex_init_brief(&daemon.handles_lock);

    int status = start(&daemon, signal_fd, error);
    if (!status && ready())
        saver_serve(daemon.saver, signal_fd, workers_end_fd(daemon.workers));
    stop(&daemon);
    close(signal_fd);
    return status;
}
