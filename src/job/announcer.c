#include "job/announcer.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "job/registry.h"
#include "os/announce.h"
#include "os/child.h"

#define NAME "vramfs-announce"
#define WATCH_MILLISECONDS 10

/* The groups, the directory's path and the list of paths follow it on the socket. */
struct setup {
    uint64_t directory_ino, group_count, directory_bytes, path_bytes;
    pid_t parent;
    uid_t uid;
    gid_t gid, unused;
};

void announcer_run(struct job *job, struct inode *dir, size_t length, const struct buf *paths)
{
    const struct caller *caller = &job->caller;
    char *arguments[] = {NAME, (char *)job->jobs->mountpoint, NULL};
    struct child child;
    if (!paths->length || !job->jobs->mountpoint || (geteuid() && geteuid() != caller->uid) ||
        child_start(&child, "/proc/self/exe", arguments, -1))
        return;
    struct setup setup = {.directory_ino = fs_ino(dir),
                          .group_count = caller->group_count,
                          .directory_bytes = length,
                          .path_bytes = paths->length,
                          .parent = getpid(),
                          .uid = caller->uid,
                          .gid = caller->gid};
    bool sent = child_send(child.socket, &setup, sizeof setup) &&
                child_send(child.socket, caller->groups, caller->group_count * sizeof(gid_t)) &&
                child_send(child.socket, job->output_path, length) &&
                child_send(child.socket, paths->data, paths->length);
    while (sent && !job_stopped(job) &&
           !poll(&(struct pollfd){child.socket, POLLIN, 0}, 1, WATCH_MILLISECONDS))
        continue;
    child_stop(&child);
}

/* The caller may be unable to reach the mount point, so it is opened before rights are dropped. */
void announcer_main(int argc, char *argv[])
{
    if (argc != 2 || strcmp(argv[0], NAME) != 0)
        return;
    prctl(PR_SET_NAME, NAME);
    struct setup setup;
    struct buf groups = {0}, directory = {0}, paths = {0};
    if (!child_receive(&setup, sizeof setup) ||
        !child_receive_into(&groups, setup.group_count * sizeof(gid_t)) ||
        !child_receive_into(&directory, setup.directory_bytes) ||
        !child_receive_into(&paths, setup.path_bytes))
        _exit(EXIT_FAILURE);
    struct child_rights rights = {setup.uid, setup.gid, BUF_ITEMS(&groups, gid_t),
                                  setup.group_count};
    int root = open(argv[1], O_PATH | O_DIRECTORY);
    if (root < 0 || !child_confine(setup.parent, &rights, SIGKILL))
        _exit(EXIT_FAILURE);
    int dir = child_open_on_mount(root, buf_string(&directory), O_PATH | O_DIRECTORY,
                                  setup.directory_ino);
    if (dir >= 0)
        announce_files(dir, &paths);
    _exit(EXIT_SUCCESS);
}
