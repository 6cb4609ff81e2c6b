#include "cmd/vramctl/login/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/size.h"
#include "cmd/vramctl/login/record.h"
#include "cmd/vramctl/unmount/detach.h"
#include "cmd/vramctl/unmount/holders.h"
#include "cmd/vramctl/volumes/volumes.h"
#include "os/child.h"
#include "os/notify.h"
#include "os/sibling.h"
#include "text/words.h"

/* Well inside the 120 seconds that systemd gives a user manager, if our drop-in is missing. */
#define HOLDER_TIME (20 * SECOND)

/* The daemon reports whatever is still wrong with the mount point afterwards. */
static void prepare_mount_point(const char *path)
{
    struct statvfs volume;
    struct volume_mount mount;
    struct error ignored;
    if (!mkdir(path, ACCESSPERMS) || !statvfs(path, &volume))
        return;
    if (errno == ENOTCONN && volume_table_find(path, &mount))
        detach_mount(mount.path, true, &ignored);
}

static int become_daemon(const struct buf *words, struct error *error)
{
    char program[PATH_MAX];
    if (sibling_path("vramfs", program))
        return error_set(error, -ENOENT, "cannot find vramfs without /proc");
    struct buf line = {0};
    words_add(&line, "--foreground");
    buf_add(&line, words->data, words->length);
    int status = child_exec(program, "vramfs", &line);
    buf_free(&line);
    return error_set(error, status, "cannot run %.400s: %s", program, strerror(-status));
}

static int start(const char *instance, struct error *error)
{
    struct buf words = {0};
    int status = login_record_read(instance, &words, error);
    if (!status) {
        prepare_mount_point(words.data);
        status = become_daemon(&words, error);
    }
    buf_free(&words);
    return status;
}

static void await_holders(const char *path)
{
    struct holder_search search;
    if (!holder_search_init(&search, path))
        return;
    for (uint64_t end = clock_now() + HOLDER_TIME; holders_exist(&search) && clock_now() < end;)
        clock_sleep(HOLDERS_PAUSE);
}

/*
 * At a shutdown, a browser is told to end at the same time as this unit, and writes its profile on
 * the way out. The volume is found by its daemon, since `disable` may have removed the record.
 */
static int stop(struct error *error)
{
    const char *text = getenv("MAINPID");
    uint64_t daemon;
    if (!text || !number_parse(text, 10, INT_MAX, &daemon) || !daemon)
        return 0;
    struct buf volumes = {0};
    int status = volumes_find_mounted(&volumes, error);
    for (size_t i = 0; i < BUF_COUNT(&volumes, struct volume); i++)
        if (BUF_ITEMS(&volumes, struct volume)[i].pid == daemon)
            await_holders(BUF_ITEMS(&volumes, struct volume)[i].mount);
    buf_free(&volumes);
    return status;
}

void login_unit_main(int argc, char **argv)
{
    struct error error;
    bool starts = argc == 3 && !strcmp(argv[1], "--unit-start");
    if (!starts && !(argc == 2 && !strcmp(argv[1], "--unit-stop")))
        return;
    if (!(starts ? start(argv[2], &error) : stop(&error)))
        exit(EXIT_SUCCESS);
    fprintf(stderr, "vramctl: %s\n", error.text);
    if (starts)
        notify_failure(error.text);
    exit(EXIT_FAILURE);
}
