#include "cmd/vramctl/login/enable.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/vramctl/listeners.h"
#include "cmd/vramctl/login/record.h"
#include "cmd/vramctl/program.h"
#include "cmd/vramctl/volumes/volume_table.h"
#include "config/options.h"
#include "text/document.h"
#include "text/words.h"

#define SYSTEMCTL(said, ...)                                                                       \
    program_run((const char *const[]){"systemctl", "--user", __VA_ARGS__, NULL}, said)

#define EXIT_TIME (10 * SECOND)
#define EXIT_PAUSE (SECOND / 10)

struct unit {
    char mount[PATH_MAX];
    struct login_instance instance;
    char name[sizeof(struct login_instance) + sizeof "vramfs@.service"];
};

static bool repeats_record(const struct request *request)
{
    char mount[PATH_MAX];
    return request->path_count == 1 && !volume_real_path(*request->paths, mount) &&
           login_record_exists(mount);
}

/* Checks the arguments of vramfs, and keeps those after MOUNT in a form that works anywhere. */
static int finish_enable(struct request *request, struct error *error)
{
    if (!request->path_count || !**request->paths || **request->paths == '-')
        return error_set(error, -EINVAL, "give a mount point and a size, as in 'enable ~/vram 4G'");
    if (repeats_record(request))
        return 0;
    char **argv = calloc(request->path_count + 2, sizeof *argv);
    if (!argv)
        return error_no_memory(error);
    argv[0] = "vramfs";
    memcpy(argv + 1, request->paths, request->path_count * sizeof *argv);
    int status = options_record((int)request->path_count + 1, argv, request->options, error);
    free(argv);
    return status && status != -ENOMEM ? -EINVAL : status;
}

static void free_arguments(void *arguments)
{
    buf_free(arguments);
}

const struct operation operation_enable = {
    .name = "enable",
    .synopsis = "MOUNT [ARGUMENT]...",
    .summary = "mount a volume now and at every login, with these arguments of vramfs",
    .options = (const struct option_spec[]){COMMON_OPTIONS},
    .takes_command = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct buf),
    .free_options = free_arguments,
    .finish = finish_enable,
};

const struct operation operation_disable = {
    .name = "disable",
    .synopsis = "MOUNT",
    .summary = "no longer mount a volume at login; it stays mounted for now",
    .options = (const struct option_spec[]){COMMON_OPTIONS},
    .single_path = true,
    .failure_status = 1,
};

static int name_unit(const char *path, struct unit *unit, struct error *error)
{
    int status = volume_real_path(path, unit->mount);
    if (status)
        return error_set(error, status, "%.400s: %s", path, strerror(-status));
    unit->instance = login_instance_of(unit->mount);
    snprintf(unit->name, sizeof unit->name, "vramfs@%s.service", unit->instance.text);
    return 0;
}

/* Asks the user manager for one property of the unit. */
static int show(const struct unit *unit, const char *property, struct error *value,
                struct error *error)
{
    if (!SYSTEMCTL(value, "show", "--value", "--property", property, unit->name))
        return 0;
    return error_set(error, -ENOTSUP,
                     "there is no systemd user manager to mount volumes at login (%.300s): run "
                     "this from a login of your own, not under su or sudo, or use /etc/fstab",
                     value->text);
}

static int check_manager(const struct unit *unit, struct error *error)
{
    struct error state;
    int status = show(unit, "LoadState", &state, error);
    if (!status && !strcmp(state.text, "not-found"))
        return error_set(error, -ENOENT,
                         "systemd does not know the user unit vramfs@.service: install vramfs, "
                         "with its package or with 'make install'");
    return status;
}

/*
 * A unit is active until its daemon ends, which may be long after the unmount, and starting it
 * meanwhile does nothing. Stopping it could cost a save. Returns 1 if the unit has its mount.
 */
static int await_mounted_or_inactive(const struct unit *unit, struct error *error)
{
    struct volume_mount mount;
    struct error state;
    for (uint64_t deadline = clock_now() + EXIT_TIME;; clock_sleep(EXIT_PAUSE)) {
        int status = show(unit, "ActiveState", &state, error);
        if (status || strcmp(state.text, "active") != 0)
            return status;
        if (volume_table_find(unit->mount, &mount))
            return 1;
        if (clock_now() > deadline)
            return error_set(error, -EBUSY,
                             "the last daemon of %.400s has not ended: it is still saving, or the "
                             "volume has another mount; see 'vramctl list'",
                             unit->mount);
    }
}

static int set_enabled(const struct unit *unit, const char *verb, struct error *error)
{
    struct error said;
    if (SYSTEMCTL(&said, verb, "--quiet", unit->name))
        return error_set(error, -EIO, "cannot %s %.230s: %.380s", verb, unit->name, said.text);
    return 0;
}

/* The daemon leaves its reason as the unit's status text. The journal may be closed to the user. */
static int start(const struct unit *unit, struct error *error)
{
    struct error said, reason;
    if (!SYSTEMCTL(&said, "start", unit->name))
        return 0;
    if (show(unit, "StatusText", &reason, error) || !*reason.text)
        error_format(error, "%.330s See: journalctl --user -u '%.230s'", said.text, unit->name);
    else
        *error = reason;
    SYSTEMCTL(&said, "reset-failed", unit->name);
    return -EIO;
}

/* Puts back the record that was there before, or with none disables the unit. */
static void roll_back(const struct unit *unit, const struct buf *before)
{
    struct error error;
    if (!before->length && set_enabled(unit, "disable", &error))
        fprintf(stderr, "enable: %s\n", error.text);
    if (before->length ? login_record_write(unit->instance.text, before, &error)
                       : login_record_remove(unit->instance.text, &error))
        fprintf(stderr, "enable: %s\n", error.text);
}

static int record_and_start(const struct unit *unit, const struct buf *arguments,
                            struct error *error)
{
    struct buf words = {0}, before = {0};
    words_add(&words, unit->mount);
    buf_add(&words, arguments->data, arguments->length);
    if (login_record_read(unit->instance.text, &before, error))
        buf_free(&before);
    int status = words.failed ? error_no_memory(error)
                              : login_record_write(unit->instance.text, &words, error);
    if (!status && ((status = set_enabled(unit, "enable", error)) || (status = start(unit, error))))
        roll_back(unit, &before);
    buf_free(&words);
    buf_free(&before);
    return status;
}

static int report(const struct request *request, const struct unit *unit, struct error *error)
{
    if (!request->json)
        return 0;
    struct buf out = {0};
    struct document document = {.out = &out};
    document_open_object(&document, NULL);
    document_string(&document, "operation", request->operation->name);
    document_string(&document, "mount", unit->mount);
    document_string(&document, "unit", unit->name);
    document_number(&document, "exit_status", 0);
    document_close(&document);
    int status = print_answer(&out, error);
    buf_free(&out);
    return status;
}

static bool is_own_backing(const char *mount, const struct buf *arguments)
{
    static const char option[] = "--backing=";
    char folder[PATH_MAX];
    for (size_t at = 0; at < arguments->length; at += strlen(arguments->data + at) + 1)
        if (!strncmp(arguments->data + at, option, strlen(option)) &&
            realpath(arguments->data + at + strlen(option), folder) && !strcmp(folder, mount))
            return true;
    return false;
}

/* Files that are hidden at every login, such as a browser's profile, look as if they were lost. */
static bool would_hide_files(const char *mount, const struct buf *arguments)
{
    struct volume_mount present;
    DIR *dir = volume_table_find(mount, &present) ? NULL : opendir(mount);
    if (!dir)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(dir));)
        found = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(dir);
    return found && !is_own_backing(mount, arguments);
}

int enable_command(const struct request *request, struct error *error)
{
    struct unit unit;
    int status = name_unit(request->paths[0], &unit, error);
    if (!status)
        status = check_manager(&unit, error);
    if (!status)
        status = await_mounted_or_inactive(&unit, error);
    if (status < 0)
        return status;
    bool was_mounted = status;
    bool made = !mkdir(unit.mount, ACCESSPERMS);
    bool repeats = repeats_record(request);
    bool hides = !repeats && would_hide_files(unit.mount, request->options);
    status = repeats ? start(&unit, error) : record_and_start(&unit, request->options, error);
    if (status && made)
        rmdir(unit.mount);
    if (!status && hides)
        fputs("enable: warning: the volume hides the files that were in its folder; they come "
              "back when it is unmounted\n",
              stderr);
    if (!status && !repeats && was_mounted)
        fputs("enable: the volume is mounted already; the arguments apply from its next mount\n",
              stderr);
    return status ? status : report(request, &unit, error);
}

int disable_command(const struct request *request, struct error *error)
{
    struct unit unit;
    int status = name_unit(request->paths[0], &unit, error);
    if (!status && !login_record_exists(unit.mount))
        return error_set(error, -ENOENT, "%.400s is not mounted at login", unit.mount);
    if (!status)
        status = check_manager(&unit, error);
    if (!status)
        status = set_enabled(&unit, "disable", error);
    if (!status)
        status = login_record_remove(unit.instance.text, error);
    return status ? status : report(request, &unit, error);
}
