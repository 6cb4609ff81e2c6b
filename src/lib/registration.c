#include "lib/registration.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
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
    uint64_t refused_until;
    struct share_answer answer;
};

/* Other filesystems might mean something else by the ioctl's number. */
static bool find_address(int fd, struct share_address *address, struct error *reason)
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

static int connect_to(const struct share_address *address, struct error *reason)
{
    int socket = local_socket_connect(address->name);
    if (socket < 0)
        return error_set(reason, -1,
                         "cannot reach the daemon, which must be in this network namespace: %s",
                         strerror(-socket));
    uid_t uid;
    if (!local_socket_peer(socket, &uid) && uid == address->uid)
        return socket;
    close(socket);
    return error_set(reason, -1, "the socket is not the daemon's, or is in another user namespace");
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
        made.socket = connect_to(address, &made.answer.error);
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
 * it only closes its descriptor.
 */
static void unregister(const struct registration *registration)
{
    if (registration->socket < 0)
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
    if (!find_address(route.fd, &address, reason))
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

void vramfs_memory_unregister(struct vramfs_memory *memory)
{
    pthread_rwlock_wrlock(&memory->lock);
    for (size_t i = 0; i < BUF_COUNT(&memory->registrations, struct registration); i++)
        unregister(&BUF_ITEMS(&memory->registrations, struct registration)[i]);
    buf_free(&memory->registrations);
    pthread_rwlock_unlock(&memory->lock);
}
