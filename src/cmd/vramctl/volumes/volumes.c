#include "cmd/vramctl/volumes/volumes.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/vramctl/listeners.h"
#include "image/last_save.h"
#include "stats/options.h"
#include "text/words.h"

#define ANSWER_TIME SECOND

#define SET_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

static void take_figure(struct volume *volume, const char *key, const char *value)
{
#define TEXT(name)                                                                                 \
    {                                                                                              \
#name, volume->name, sizeof volume->name                                                   \
    }
#define NUMBER(name)                                                                               \
    {                                                                                              \
#name, &volume->name, 0                                                                    \
    }
    const struct {
        const char *key;
        void *field;
        size_t room; /* 0 for a number */
    } wanted[] = {TEXT(state),        TEXT(device),   TEXT(image),
                  TEXT(image_error),  TEXT(backing),  NUMBER(pid),
                  NUMBER(used_bytes), NUMBER(inodes), NUMBER(image_saved_at),
                  NUMBER(total_bytes)};
    for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
        if (strcmp(key, wanted[i].key) != 0)
            continue;
        if (wanted[i].room)
            snprintf(wanted[i].field, wanted[i].room, "%s", value);
        else
            *(uint64_t *)wanted[i].field = strtoull(value, NULL, 10);
    }
}

static int read_figures(FILE *stats, struct volume *volume)
{
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stats) > 0;) {
        char *value = line;
        line[strcspn(line, "\n")] = '\0';
        const char *key = strsep(&value, " ");
        take_figure(volume, key, value ? value : "");
    }
    int status = feof(stats) ? 0 : -errno;
    free(line);
    fclose(stats);
    if (!strcmp(volume->image_error, "none"))
        *volume->image_error = '\0';
    return status;
}

/* The mount of a folder has no stats file, so this runs the stats job. */
static int ask_through_folder(const char *root, struct volume *volume)
{
    struct locator locator = {0};
    struct place place = mount_locate(&locator, root);
    struct ctl_message message = {.operation = &operation_stats};
    struct collected_answer answer = {0};
    struct listener listener = collecting_listener(&answer);
    struct error error;
    words_add(&message.words, "/");
    int status = place.binding.status;
    if (!status && (!BUF_PUSH(&message.bindings, place.binding) || message.words.failed))
        status = -ENOMEM;
    if (!status)
        status =
            call_daemon(BUF_ITEMS(&locator.mounts, struct mount)->ctl, &message, &listener, &error);
    FILE *stats = status ? NULL : fmemopen(answer.output.data, answer.output.length, "r");
    status = stats ? read_figures(stats, volume) : status < 0 ? status : -EIO;
    buf_free(&answer.output);
    buf_free(&answer.messages);
    ctl_message_free(&message);
    free(place.real_path);
    mount_close_all(&locator);
    return status;
}

int volume_ask(const char *root, bool folder, struct volume *volume)
{
    if (folder)
        return ask_through_folder(root, volume);
    char path[PATH_MAX + sizeof "/.vramfs/stats"];
    snprintf(path, sizeof path, "%s/.vramfs/stats", root);
    FILE *stats = fopen(path, "re");
    return stats ? read_figures(stats, volume) : -errno;
}

/*
 * Each daemon is asked by a child. No signal ends a call that a stuck daemon has read, and a
 * process cannot exit while one of its threads is in such a call.
 */
struct probe {
    const struct volume_mount *mount;
    pid_t child;
    int status;
    _Atomic bool answered;
    struct volume volume;
};

static bool is_foreign(const struct volume_mount *mount)
{
    return !mount->allow_other && mount->uid != geteuid();
}

static bool become_owner(const struct volume_mount *mount)
{
    return !setgroups(0, NULL) && !setresgid(mount->gid, mount->gid, mount->gid) &&
           !setresuid(mount->uid, mount->uid, mount->uid);
}

/* It keeps only `ended` open, so that a child that is stuck holds up no reader of our output. */
static _Noreturn void probe_as_child(struct probe *probe, int ended)
{
    const struct volume_mount *mount = probe->mount;
    if (dup2(ended, STDIN_FILENO) < 0 || syscall(SYS_close_range, STDOUT_FILENO, ~0U, 0)) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
    }
    if (is_foreign(mount) && !become_owner(mount))
        probe->status = -EACCES;
    else
        probe->status = volume_ask(mount->path, mount->folder, &probe->volume);
    probe->answered = true;
    _exit(0);
}

static int run_probes(struct probe *probes, size_t count, struct error *error)
{
    int ends[2], cause = 0;
    if (pipe(ends))
        return error_set(error, -EMFILE, "cannot make a pipe: %s", strerror(errno));
    for (size_t i = 0; !cause && i < count; i++) {
        pid_t child = fork();
        if (!child)
            probe_as_child(&probes[i], ends[1]);
        probes[i].child = child;
        cause = child < 0 ? errno : 0;
    }
    close(ends[1]);
    bool all_ended = poll(&(struct pollfd){.fd = ends[0]}, 1, ANSWER_TIME / MILLISECOND) == 1;
    close(ends[0]);
    for (size_t i = 0; i < count && probes[i].child > 0; i++) {
        if (!all_ended)
            kill(probes[i].child, SIGKILL);
        waitpid(probes[i].child, NULL, all_ended ? 0 : WNOHANG);
    }
    return cause ? error_set(error, -cause, "cannot start a process: %s", strerror(cause)) : 0;
}

/* Leaves out a volume that keeps us out, or that has been unmounted meanwhile. */
static void add_answer(const struct probe *probe, struct buf *volumes)
{
    int status = probe->answered ? probe->status : -ETIMEDOUT;
    if (status == -EACCES || status == -ENOENT || status == -EMEDIUMTYPE || status == -EREMOTE)
        return;
    struct volume volume = status ? (struct volume){0} : probe->volume;
    if (status)
        SET_TEXT(volume.state, status == -ENOTCONN || status == -ECONNABORTED
                                   ? VOLUME_DEAD
                                   : VOLUME_UNRESPONSIVE);
    SET_TEXT(volume.mount, probe->mount->path);
    volume.foreign = is_foreign(probe->mount);
    BUF_PUSH(volumes, volume);
}

/* A volume goes by its first mount that shows all of it, or else by its first. */
static bool stands_for_volume(const struct volume_mount *mounts, size_t count, size_t index)
{
    const struct volume_mount *mount = &mounts[index];
    for (size_t i = 0; i < count; i++)
        if (mounts[i].device == mount->device &&
            (mounts[i].folder == mount->folder ? i < index : mount->folder))
            return false;
    return true;
}

static int ask_all(const struct volume_mount *mounts, size_t count, struct buf *volumes,
                   struct error *error)
{
    size_t bytes = count * sizeof(struct probe), asked = 0;
    struct probe *probes =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (probes == MAP_FAILED)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        if (stands_for_volume(mounts, count, i) && !(is_foreign(&mounts[i]) && geteuid()))
            probes[asked++].mount = &mounts[i];
    int status = run_probes(probes, asked, error);
    for (size_t i = 0; !status && i < asked; i++)
        add_answer(&probes[i], volumes);
    munmap(probes, bytes);
    return !status && volumes->failed ? error_no_memory(error) : status;
}

int volumes_find_mounted(struct buf *volumes, struct error *error)
{
    struct buf mounts = {0};
    int status = volume_table_read(&mounts, error);
    if (!status && mounts.length)
        status = ask_all(BUF_ITEMS(&mounts, struct volume_mount),
                         BUF_COUNT(&mounts, struct volume_mount), volumes, error);
    buf_free(&mounts);
    return status;
}

int volumes_find_saving(struct buf *volumes, struct error *error)
{
    struct buf records = {0};
    last_save_find_all(&records);
    for (size_t i = 0; i < BUF_COUNT(&records, struct last_save); i++) {
        const struct last_save *record = &BUF_ITEMS(&records, struct last_save)[i];
        struct volume volume = {.state = VOLUME_SAVING,
                                .pid = record->pid,
                                .total_bytes = record->total_bytes,
                                .used_bytes = record->used_bytes,
                                .image_saved_at = record->saved_at};
        SET_TEXT(volume.mount, record->mount);
        SET_TEXT(volume.device, record->device);
        SET_TEXT(volume.image, record->image);
        SET_TEXT(volume.image_error, record->failure);
        BUF_PUSH(volumes, volume);
    }
    bool failed = records.failed || volumes->failed;
    buf_free(&records);
    return failed ? error_no_memory(error) : 0;
}
