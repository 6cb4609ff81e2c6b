/* What the volume's owner does beside the clients, through vramctl. */
#include <limits.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "soak.h"

#define LONGEST_REST (4 * SECOND)
#define TIDE_BYTES (96 * MIB) /* more than an arena of an elastic volume */

static bool vramctl(struct text *said, const char *command, const char *argument)
{
    int ends[2], status;
    MUST(pipe2(ends, O_CLOEXEC));
    pid_t child = fork_bound();
    if (!child) {
        MUST(dup2(ends[1], STDOUT_FILENO));
        MUST(dup2(ends[1], STDERR_FILENO));
        MUST(execlp("vramctl", "vramctl", command, ".", argument, NULL));
    }
    MUST(close(ends[1]));
    *said = read_and_close(ends[0]);
    MUST(waitpid(child, &status, 0));
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
        errx(1, "vramctl %s ended with wait status %#x: %s", command, status, said->text);
    return !status;
}

static void rest(struct client *client)
{
    usleep((useconds_t)pick(client, 1000000));
}

static bool save_to(const char *path)
{
    struct text said;
    bool saved = vramctl(&said, "save", path);
    if (!saved)
        expect_full(said.text);
    return saved;
}

static bool save_copy(const struct client *client)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/copy", client->outside);
    return save_to(path);
}

static bool save(struct client *client, struct model *file)
{
    (void)file;
    rest(client);
    uint64_t started = clock_now();
    bool saved = pick(client, 2) ? save_to(NULL) : save_copy(client);
    /* On a slow device, saves would otherwise leave the clients no time. */
    clock_sleep(min_u64(2 * (clock_now() - started), LONGEST_REST));
    return saved;
}

static bool run_fsck(struct client *client, struct model *file)
{
    (void)file;
    struct text said;
    rest(client);
    if (!vramctl(&said, "fsck", NULL))
        errx(1, "%s", said.text);
    return true;
}

/* Resizes the volume so that `bytes` are free. Returns false if writers took too much meanwhile. */
static bool leave_room(size_t bytes)
{
    struct statvfs volume;
    struct text said;
    char size[24];
    MUST(statvfs(".", &volume));
    bytes = round_up(bytes + (volume.f_blocks - volume.f_bfree) * volume.f_frsize, CHUNK);
    snprintf(size, sizeof size, "%zu", bytes);
    if (!vramctl(&said, "resize", size)) {
        if (!strstr(said.text, "delete some first"))
            errx(1, "%s", said.text);
        return false;
    }
    MUST(statvfs(".", &volume));
    EXPECT(volume.f_blocks * volume.f_frsize == bytes);
    return true;
}

static bool tighten(struct client *client, struct model *file)
{
    (void)file;
    bool resized = leave_room(CHUNK + pick(client, MIB));
    if (resized)
        rest(client);
    return resized;
}

/* Takes all the room that there is or that comes free, for a moment. */
static bool squeeze(struct client *client, struct model *file)
{
    (void)file;
    if (!leave_room(MIB))
        return false;
    int fd = MUST_FD(open(".", O_TMPFILE | O_WRONLY, 0600));
    uint64_t end = clock_now() + pick(client, SECOND);
    for (off_t taken = 0; clock_now() < end;) {
        if (!fallocate(fd, 0, taken, CHUNK)) {
            taken += (off_t)CHUNK;
        } else {
            EXPECT(errno == ENOSPC);
            clock_sleep(10 * MILLISECOND);
        }
    }
    MUST(close(fd));
    return true;
}

/* Has the volume take an arena and give it back. Meanwhile there is room for a save to finish. */
static bool raise_tide(struct client *client, struct model *file)
{
    (void)file;
    if (!leave_room(4 * TIDE_BYTES))
        return false;
    int fd = MUST_FD(open(".", O_TMPFILE | O_WRONLY, 0600));
    MUST(fallocate(fd, 0, 0, TIDE_BYTES));
    bool saved = save_copy(client);
    MUST(close(fd));
    sleep(2);
    return saved;
}

const struct action save_actions[] = {{"save", save, 2}, {0}};
const struct action check_actions[] = {{"fsck", run_fsck, 1}, {0}};
const struct action resize_actions[] = {
    {"tighten", tighten, 4}, {"squeeze", squeeze, 3}, {"tide", raise_tide, SELDOM}, {0}};
