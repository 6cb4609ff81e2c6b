#include "lib/registration.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/local_socket.h"

#define RETRY_DELAY SECOND /* for how long a refusal is remembered */
#define UNREGISTER_SECONDS 10

struct registration {
    dev_t volume;
    unsigned part;
    int socket; /* -1 after a refusal */
    pid_t pid;
    ino_t socket_inode;
    uint64_t refused_until;
    struct share_answer answer;
};

/* Other filesystems might mean something else by the ioctl's number. */
bool registration_find_address(int fd, struct share_address *address, struct error *reason)
{
    struct statfs system;
    if (fstatfs(fd, &system) || system.f_type != FUSE_SUPER_MAGIC)
        return error_set(reason, false, "the file is not on vramfs");
    if (ioctl(fd, SHARE_ADDRESS, address) < 0)
        return errno == ENOTTY || errno == ENOSYS
                   ? error_set(reason, false, "the file is not on vramfs")
                   : error_set(reason, false, "the mount offers no socket: %s", strerror(errno));
    address->name[sizeof address->name - 1] = '\0';
    return true;
}

/* Returns -1 if the name leads nowhere in this network namespace, or to somebody else. */
static int connect_by_name(const struct share_address *address)
{
    int socket = local_socket_connect(address->name);
    uid_t uid;
    if (socket < 0 || (!local_socket_peer(socket, &uid) && uid == address->uid))
        return socket < 0 ? -1 : socket;
    close(socket);
    return -1;
}

static int connect_through_file(int fd, struct error *reason)
{
    int32_t ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_set(reason, -1, "cannot make a socket: %s", strerror(errno));
    int cause = TEMP_FAILURE_RETRY(ioctl(fd, SHARE_CONNECT, &ends[1])) < 0 ? errno : 0;
    close(ends[1]);
    if (!cause)
        return ends[0];
    close(ends[0]);
    if (cause == EBUSY)
        return error_set(reason, -1, "too many pieces of memory are registered with the volume");
    return error_set(reason, -1,
                     "the daemon is in another network or user namespace, and may not take a "
                     "descriptor from this process (%s); mount the volume as root, on the host",
                     strerror(cause));
}

static ino_t inode_of(int socket)
{
    struct statx st;
    return statx(socket, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &st) ||
                   !S_ISSOCK(st.stx_mode)
               ? 0
               : st.stx_ino;
}

/* A refusal may come before the offer has been sent, so the answer is read whatever happened. */
static bool send_offer(const struct vramfs_memory *memory, const struct share_address *address,
                       int fd, struct registration *made)
{
    struct share_answer *answer = &made->answer;
    struct share_offer offer = {SHARE_VERSION, memory->kind, memory_part_bytes(memory, made->part),
                                address->secret};
    local_socket_send(made->socket, &offer, sizeof offer, fd);
    if (local_socket_receive(made->socket, answer, sizeof *answer, NULL, -1) != sizeof *answer)
        return error_set(&answer->error, false, "the daemon gave no answer that can be read");
    answer->error.text[sizeof answer->error.text - 1] = '\0';
    return !answer->status;
}

static struct registration register_part(const struct vramfs_memory *memory, struct route route,
                                         const struct share_address *address)
{
    struct registration made = {route.volume, route.part, -1, .pid = getpid()};
    int fd = memory_export(memory, route.part, &made.answer.error);
    if (fd >= 0) {
        made.socket = connect_by_name(address);
        if (made.socket < 0)
            made.socket = connect_through_file(route.fd, &made.answer.error);
        made.socket_inode = inode_of(made.socket);
        if (made.socket >= 0 && !send_offer(memory, address, fd, &made)) {
            close(made.socket);
            made.socket = -1;
        }
        close(fd);
    }
    made.refused_until = clock_now() + RETRY_DELAY;
    return made;
}

/*
 * Waits for the daemon to release the memory. A forked child shares the socket with its parent, so
 * it only closes its descriptor. A program that closes all its descriptors may have reused the
 * number.
 */
static void unregister(const struct registration *registration)
{
    if (registration->socket < 0 || inode_of(registration->socket) != registration->socket_inode)
        return;
    if (registration->pid == getpid() && !shutdown(registration->socket, SHUT_WR))
        local_socket_receive(registration->socket, NULL, 0, NULL, UNREGISTER_SECONDS);
    close(registration->socket);
}

static struct registration *find(const struct vramfs_memory *memory, struct route route)
{
    struct registration *list = BUF_ITEMS(&memory->registrations, struct registration);
    for (size_t i = 0; i < BUF_COUNT(&memory->registrations, struct registration); i++)
        if (list[i].volume == route.volume && list[i].part == route.part)
            return &list[i];
    return NULL;
}

static bool is_current(const struct registration *registration)
{
    return registration && (registration->socket >= 0 || clock_now() < registration->refused_until);
}

static bool renew(struct vramfs_memory *memory, struct route route, struct error *reason)
{
    struct share_address address;
    if (!registration_find_address(route.fd, &address, reason))
        return false;
    pthread_rwlock_wrlock(&memory->lock);
    struct registration *registration = find(memory, route);
    if (!is_current(registration)) {
        if (!registration)
            registration = buf_extend(&memory->registrations, sizeof *registration);
        memory->registrations.failed = false;
        if (registration)
            *registration = register_part(memory, route, &address);
    }
    pthread_rwlock_unlock(&memory->lock);
    return registration || error_set(reason, false, "out of host memory");
}

bool registration_begin(struct vramfs_memory *memory, struct route route, struct share_token *token,
                        struct error *reason)
{
    do {
        pthread_rwlock_rdlock(&memory->lock);
        const struct registration *registration = find(memory, route);
        if (registration && registration->socket >= 0) {
            *token = registration->answer.token;
            return true;
        }
        bool refused = is_current(registration);
        if (refused)
            *reason = registration->answer.error;
        pthread_rwlock_unlock(&memory->lock);
        if (refused)
            return false;
    } while (renew(memory, route, reason));
    return false;
}

void registration_end(struct vramfs_memory *memory)
{
    pthread_rwlock_unlock(&memory->lock);
}

void registration_forget(struct vramfs_memory *memory, struct route route,
                         const struct share_token *token)
{
    pthread_rwlock_wrlock(&memory->lock);
    struct registration *registration = find(memory, route);
    if (registration && !memcmp(&registration->answer.token, token, sizeof *token)) {
        unregister(registration);
        *registration = (struct registration){route.volume, route.part, .socket = -1};
    }
    pthread_rwlock_unlock(&memory->lock);
}

void registration_forget_all(struct vramfs_memory *memory)
{
    pthread_rwlock_wrlock(&memory->lock);
    for (size_t i = 0; i < BUF_COUNT(&memory->registrations, struct registration); i++)
        unregister(&BUF_ITEMS(&memory->registrations, struct registration)[i]);
    buf_free(&memory->registrations);
    pthread_rwlock_unlock(&memory->lock);
}
