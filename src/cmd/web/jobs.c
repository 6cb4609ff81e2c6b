/*
 * The page's searches, hashes and archives are background jobs of the daemon, which keeps their
 * paths inside the volume. These requests pass the files of /.vramfs/jobs through; see vramfs(5).
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cmd/web/paths.h"
#include "cmd/web/routes.h"
#include "os/io.h"

#define JOBS ".vramfs/jobs"

/* Opens JOBS/BEFORE ID AFTER, where the ID is the argument "id". */
static int open_for_job(struct exchange *exchange, const char *before, const char *after, int flags)
{
    const char *id;
    int status = paths_require_name(exchange, "id", &id);
    if (status)
        return status;
    struct buf path = {0};
    buf_printf(&path, JOBS "/%s%s%s", before, id, after);
    int fd = path.failed ? error_no_memory(&exchange->error)
                         : paths_open_any(exchange, path.data, flags);
    buf_free(&path);
    return fd;
}

static int pass_on(struct exchange *exchange, const char *file)
{
    int fd = open_for_job(exchange, "", file, O_RDONLY);
    int status = exchange_slurp(fd, &exchange->json);
    return status && fd >= 0 ? exchange_fail(exchange, "the job", -status) : status;
}

static int answer_status(struct exchange *exchange)
{
    return pass_on(exchange, "/status.json");
}

static int answer_result(struct exchange *exchange)
{
    return pass_on(exchange, "/result.json");
}

/* The status of a job that is refused says why, so a failed write is no failure here. */
static int answer_start(struct exchange *exchange)
{
    int fd = open_for_job(exchange, "pending/", ".json", O_WRONLY | O_CREAT);
    if (fd < 0)
        return fd;
    int cause = -io_write_all(fd, exchange->body.data, exchange->body.length);
    close(fd);
    int status = answer_status(exchange);
    return status && cause ? exchange_fail(exchange, "the job", cause) : status;
}

static int answer_cancel(struct exchange *exchange)
{
    int fd = open_for_job(exchange, "", "/cancel", O_WRONLY);
    int status = fd < 0                   ? fd
                 : write(fd, "\n", 1) < 0 ? exchange_fail(exchange, "the job", errno)
                                          : 0;
    close_if_open(fd);
    return status;
}

static int answer_forget(struct exchange *exchange)
{
    const char *id;
    int dir = paths_require_name(exchange, "id", &id);
    if (dir || (dir = paths_open_any(exchange, JOBS, O_PATH | O_DIRECTORY)) < 0)
        return dir;
    int status = unlinkat(dir, id, AT_REMOVEDIR) ? exchange_fail(exchange, "the job", errno) : 0;
    close(dir);
    return status;
}

const struct route job_routes[] = {
    {"POST", "job", answer_start, .on_volume = true},
    {"GET", "job", answer_status, .on_volume = true},
    {"GET", "job-result", answer_result, .on_volume = true},
    {"POST", "job-cancel", answer_cancel, .on_volume = true},
    {"POST", "job-forget", answer_forget, .on_volume = true},
    {0},
};
