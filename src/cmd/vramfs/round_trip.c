#include "cmd/vramfs/round_trip.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "cmd/vramfs/run.h"
#include "fuse/daemon.h"

#define SAMPLE_BYTES (4 * MIB)
#define DEADLINE_SECONDS 120 /* a first run compiles kernels */

static int report_fd = -1;
static volatile sig_atomic_t daemon_pid, timed_out;

/* In the child. It reports an empty text once the mount works, or else why it does not. */

static bool report(const struct error *error)
{
    return write(report_fd, error, sizeof *error) == sizeof *error;
}

static bool report_ready(void)
{
    return report(&(struct error){0});
}

static _Noreturn void serve(const struct options *given, const char *folder)
{
    struct options options;
    options_init(&options);
    options.mountpoint = folder;
    options.size.bytes = 2 * SAMPLE_BYTES;
    options.cache = CACHE_NONE; /* so that the bytes come back from the device */
    options.basic_fuse = given->basic_fuse;
    options.fs.root_mode = 0700;
    memcpy(options.device, given->device, sizeof options.device);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0) /* the parent gives the warnings */
        dup2(null, STDERR_FILENO);
    struct error error = {0};
    if (daemon_run(&options, report_ready, &error))
        report(&error);
    _exit(EXIT_SUCCESS);
}

/* In the parent */

/* Writes `data` to a file, and reads from it until `room` is full or it ends. */
static ssize_t write_then_read(const char *folder, const char *name, const void *data,
                               size_t length, char *answer, size_t room)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    errno = EIO; /* for a short write */
    ssize_t got = 0, step = write(fd, data, length) == (ssize_t)length ? 1 : -1;
    while (step > 0 && (size_t)got < room)
        got += step = pread(fd, answer + got, room - (size_t)got, got);
    got = step < 0 ? -errno : got;
    close(fd);
    return got;
}

static int explain_failure(struct error *error, const char *step, ssize_t status)
{
    return error_set(error, -EIO, "%s %s%s: do not trust this device with files; %s", step,
                     status < 0 ? "failed: " : "gave a wrong result",
                     status < 0 ? strerror((int)-status) : "",
                     "update its driver, or choose another with -d");
}

static int try_volume(const char *folder, uint64_t *sample, char *back, struct error *outcome)
{
    for (size_t i = 0; i < SAMPLE_BYTES / sizeof *sample; i++)
        sample[i] = (i + (uint64_t)getpid()) * 0x9e3779b97f4a7c15U;
    ssize_t got = write_then_read(folder, "sample", sample, SAMPLE_BYTES, back, SAMPLE_BYTES);
    if (got != SAMPLE_BYTES || memcmp(sample, back, SAMPLE_BYTES) != 0)
        return explain_failure(outcome, "writing a file and reading it back", got);

    static const char command[] = "-a xxh3 --untagged sample\n";
    char wanted[32];
    int length = snprintf(wanted, sizeof wanted, "%016llx  sample\n",
                          (unsigned long long)XXH3_64bits(sample, SAMPLE_BYTES));
    got = write_then_read(folder, FS_CONTROL_NAME "/hash", command, strlen(command), back,
                          SAMPLE_BYTES);
    if (got > 0 && !strncmp(back, "hash: ", (size_t)min_u64((uint64_t)got, strlen("hash: "))))
        return error_set(outcome, -EIO, "hashing a file was refused: %.*s",
                         (int)min_u64((uint64_t)got - 1, 400), back);
    if (got != length || memcmp(wanted, back, (size_t)length) != 0)
        return explain_failure(outcome, "hashing a file", got);
    return error_set(outcome, 0, "mounted a volume, wrote %s, read it back and hashed it there",
                     size_format(SAMPLE_BYTES).text);
}

static int use_daemon(int from_daemon, const char *folder, struct error *outcome)
{
    if (TEMP_FAILURE_RETRY(read(from_daemon, outcome, sizeof *outcome)) != sizeof *outcome)
        return error_set(outcome, -EIO,
                         "the daemon died while starting: update the driver, or choose another "
                         "device with -d");
    if (*outcome->text)
        return -EIO;
    char *memory = malloc(2 * SAMPLE_BYTES);
    int status = memory ? try_volume(folder, (void *)memory, memory + SAMPLE_BYTES, outcome)
                        : error_no_memory(outcome);
    free(memory);
    return status;
}

/* Kills the daemon, since nothing else ends a request that is stuck in a driver. */
static void give_up(int number)
{
    (void)number;
    timed_out = true;
    kill(daemon_pid, SIGKILL);
}

static int supervise(int from_daemon, const char *folder, struct error *outcome)
{
    signal(SIGALRM, give_up);
    alarm(DEADLINE_SECONDS);
    int status = use_daemon(from_daemon, folder, outcome);
    kill(daemon_pid, SIGTERM);
    TEMP_FAILURE_RETRY(waitpid(daemon_pid, NULL, 0));
    alarm(0);
    if (timed_out)
        return error_set(outcome, -ETIME,
                         "no answer in %d seconds: see whether 'dmesg' tells of a hung GPU",
                         DEADLINE_SECONDS);
    return status;
}

static int run_in(const struct options *options, const char *folder, struct error *outcome)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_set(outcome, -EMFILE, "cannot make a pipe: %s", strerror(errno));
    daemon_pid = fork();
    report_fd = ends[1];
    if (!daemon_pid)
        serve(options, folder);
    int cause = errno;
    close(ends[1]);
    int status = daemon_pid < 0 ? error_set(outcome, -cause, "cannot fork: %s", strerror(cause))
                                : supervise(ends[0], folder, outcome);
    close(ends[0]);
    return status;
}

int round_trip(const struct options *options, struct error *outcome)
{
    const char *parent = getenv("TMPDIR");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/vramfs-check.XXXXXX", parent && *parent ? parent : "/tmp");
    /* Ctrl-C reaches the daemon too, and takes effect here once the folder is gone. */
    sigset_t interrupt, before;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, &before);
    bool made = mkdtemp(folder);
    int status =
        made ? run_in(options, folder, outcome)
             : error_set(outcome, -EIO, "cannot make %.400s: %s; set TMPDIR to a folder of yours",
                         folder, strerror(errno));
    if (made && rmdir(folder))
        log_warning("%s is left behind: remove it, after 'fusermount3 -u' if need be", folder);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
